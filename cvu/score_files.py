"""Scores that a user computed elsewhere: a table of `crop, query, logit`."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from cvu.backbones import Backbone
from cvu.designs import with_new_pictures
from cvu.errors import InputError, first_few
from cvu.scores import Scores
from cvu.spreadsheets import normalised, numbers, read_table
from cvu.stimuli import PROBE, Stimuli


def read_scores(backbone: Backbone, stimuli: Stimuli, *, further: bool = False) -> Scores:
    """Each wording must be there whole or not at all.

    The file may also score the designs that go beyond the paper. Any other crop is refused, except while
    reading one of those `further` designs.
    """
    path = Path(backbone.source).expanduser()
    if not path.is_file():
        raise InputError(f"backbones: there is no file {path}.")
    rows = _read_rows(path, path.stat().st_mtime_ns, path.stat().st_size)
    crop = pd.Index(normalised(stimuli.crops["crop"])).get_indexer(rows["crop"])
    query = pd.Index(normalised(stimuli.queries["query"])).get_indexer(rows["query"])
    cautions = []
    if not further and ((crop < 0) | (query < 0)).any():
        designs = [stimuli, *map(Stimuli, with_new_pictures(stimuli.study).values())]
        strangers = _not_among(rows["crop"], [design.crops["crop"] for design in designs])
        if strangers:
            raise InputError(
                f"{path} has {len(strangers)} unknown crops ({first_few(strangers)}). "
                "Was it exported with another study file?"
            )
        if strangers := _not_among(rows["query"], [design.queries["query"] for design in designs]):
            cautions.append(
                f"{len(strangers)} queries are not in this study and were skipped ({first_few(strangers, 2)})."
            )

    known = (crop >= 0) & (query >= 0)
    logit = np.full((len(stimuli.crops), len(stimuli.queries)), np.nan)
    logit[crop[known], query[known]] = rows["logit"][known]
    if not Scores(stimuli, logit).templates:
        return Scores(stimuli, logit)
    _refuse_gaps(path, stimuli, logit)

    logit, floored = _transform(path, logit, backbone.option)
    scores = Scores(stimuli, logit)
    if floored:
        cautions.append(
            f"{floored:,} probabilities of exactly 0 or 1 were moved to the nearest other value in the file."
        )
    if skipped := [name for name in stimuli.study.template_names if not scores.covers(name)]:
        cautions.append(f"The file does not cover {', '.join(skipped)}; those wordings were skipped.")
    if backbone.option != "scale=1" and (doubt := doubt_scale(scores, backbone.source)):
        cautions.append(doubt)
    return Scores(stimuli, logit, tuple(cautions))


def _not_among(names: pd.Series, known: list[pd.Series]) -> list[str]:
    return list(names[~names.isin(normalised(pd.concat(known)))].unique())


@lru_cache(maxsize=8)
def _read_rows(path: Path, *_version: int) -> pd.DataFrame:
    table = read_table(path, ["crop", "query", "logit"])
    if table.empty:
        raise InputError(f"{path} has a header but no scores.")
    rows = pd.DataFrame(
        {"crop": normalised(table["crop"]), "query": normalised(table["query"]), "logit": numbers(table["logit"])}
    )

    def refuse(wrong: pd.Series, problem: str) -> None:
        if wrong.any():
            examples = [
                f"line {line}: {crop}, {query}, '{logit}'" for line, crop, query, logit in table[wrong][:4].itertuples()
            ]
            raise InputError(f"{path} has {wrong.sum():,} {problem} ({first_few(examples)}).")

    refuse(~np.isfinite(rows["logit"]), "logits that are empty, NaN, infinite or not numbers")
    repeats = rows.duplicated()
    refuse(rows.duplicated(["crop", "query"]) & ~repeats, "duplicates that conflict with an earlier line")
    return rows[~repeats]


def _refuse_gaps(path: Path, stimuli: Stimuli, logit: np.ndarray) -> None:
    templates = stimuli.queries["template"]
    present = np.isfinite(logit)
    is_started = templates.isin(templates[present.any(0)]).to_numpy()
    is_isolated = (stimuli.shown >= 0).sum(1) == 1
    needed = is_started & (is_isolated[:, None] | (templates != PROBE).to_numpy())  # probes only see isolated views
    gaps = np.argwhere(needed & ~present)
    if len(gaps):
        examples = [f"{stimuli.crops['crop'][crop]} × '{stimuli.queries['query'][query]}'" for crop, query in gaps[:4]]
        raise InputError(
            f"{path} is missing {len(gaps):,} pairs ({first_few(examples)}). "
            "A wording needs a score for every crop and each of its queries."
        )


def _transform(path: Path, scores: np.ndarray, option: str) -> tuple[np.ndarray, int]:
    """The logits, and how many scores had to be moved off 0 or 1."""
    if not option:
        return scores, 0
    if option in ("log", "logit"):
        given = scores[np.isfinite(scores)]
        top = 100 if given.max() > 1 else 1  # percentages
        usable = given[(given > 0) & ((given < top) | (option == "log"))]
        if given.min() < 0 or not len(usable) or (option == "logit" and given.max() > top):
            raise InputError(
                f"{path}@{option} needs probabilities, and the scores run from {given.min():g} to {given.max():g}."
            )
        p = np.clip(scores, usable.min(), usable.max()) / top
        return np.log(p) - (np.log1p(-p) if option == "logit" else 0), len(given) - len(usable)
    try:
        factor = float(option.removeprefix("scale="))
    except ValueError:
        factor = math.nan
    if not 0 < factor < math.inf:
        raise InputError(
            f"backbones: after {path}@ write log, logit, or scale= and a positive number (got '{option}')."
        )
    return scores * factor, 0


def doubt_scale(scores: Scores, file: str | None = None) -> str | None:
    """Scores that are not logits flatten the softmax, and Γ collapses. Say so, with the remedy for a `file`."""
    values = scores.logit[np.isfinite(scores.logit)]
    spread = np.median(scores.spreads(scores.templates[0]))
    rescale = f"use {file}@scale=100, or your model's own logit scale"
    if values.min() >= 0 and values.max() <= 100 and np.median(values) < 0.02 * values.max():
        looks, remedy = "like probabilities", f"use {file}@log after a softmax, or {file}@logit after a sigmoid"
    elif np.abs(values).max() <= 1:
        looks, remedy = "like cosines", rescale
    elif spread < 1:
        looks, remedy = (
            "suspiciously flat",
            f"use {file}@scale={5 / (spread or 1):.2g}, or your model's own logit scale",
        )
    else:
        return None
    advice = (
        f"To correct it, {remedy}. If they are logits, {file}@scale=1 says so." if file else "Convert them to logits."
    )
    return (
        f"The scores look {looks}, not like logits (median within-query SD {spread:.2g}; an encoder's is about 5), "
        f"which distorts Γ. {advice}"
    )
