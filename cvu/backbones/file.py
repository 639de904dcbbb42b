"""Scores that a user computed elsewhere: a table of `crop, query, logit`."""

import math
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.errors import InputError, first_few
from cvu._io.files import file_sha256
from cvu._io.spreadsheets import normalised, numbers, read_table
from cvu.backbones.names import Backbone
from cvu.backbones.scorer import Scorer, Wordings
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study.designs import to_score
from cvu.study.stimuli import PROBE, Stimuli

FILE_NAME = re.compile(r"(.+\.(?:csv|tsv|txt|parquet))(?:@([^/\\]*))?", re.IGNORECASE)


class ScoreFile(Scorer):
    """A file gives the wordings that it has. It may score the built-in further designs too, and no other crops."""

    def __init__(self, backbone: Backbone, parameters: Parameters, *, refresh: bool = False) -> None:
        super().__init__(backbone, parameters, refresh=refresh)
        self.path = Path(backbone.source).expanduser()
        self.files = [self.path]
        if not self.path.is_file():
            raise InputError(f"backbones: there is no file {self.path}.")

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        if not (match := FILE_NAME.fullmatch(text)):
            raise InputError(f"backbones: {text} should be a .csv, .tsv, .txt or .parquet file.")
        return Backbone(label or Path(match[1]).stem, kind, match[1], match[2] or "")

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        return self.read(stimuli, is_main_study=stimuli.study == self.parameters.load_study())

    def read(self, stimuli: Stimuli, *, is_main_study: bool) -> Scores:
        """The main study has to account for every row, once. A further design takes only its own."""
        stat = self.path.stat()
        rows = _read_rows(self.path, stat.st_mtime_ns, stat.st_size)
        crop = pd.Index(normalised(stimuli.crops["crop"])).get_indexer(rows["crop"])
        query = pd.Index(normalised(stimuli.queries["query"])).get_indexer(rows["query"])
        known, cautions = (crop >= 0) & (query >= 0), []
        if is_main_study and not known.all():
            cautions += _account_for_other_rows(self.path, rows, stimuli)

        logit = np.full((len(stimuli.crops), len(stimuli.queries)), np.nan)
        logit[crop[known], query[known]] = rows["logit"][known]
        started = set(stimuli.queries["template"].iloc[np.unique(query[known])])
        if not started - {PROBE}:  # designs share probes, so those alone are no attempt at this one
            return Scores(stimuli, logit)
        _refuse_gaps(self.path, Scores(stimuli, logit), started)

        logit, floored = _transform(self.path, logit, self.backbone.option)
        if floored:
            cautions.append(
                f"{floored:,} probabilities of exactly 0 or 1 were moved to the nearest other value in the file."
            )
        if skipped := [name for name in stimuli.study.template_names if name not in started]:
            cautions.append(f"The file does not cover {', '.join(skipped)}; those wordings were skipped.")
        if self.backbone.option != "scale=1" and (doubt := doubt_scale(Scores(stimuli, logit), self.backbone.source)):
            cautions.append(doubt)
        return Scores(stimuli, logit, tuple(cautions))

    def record(self) -> dict[str, Any]:
        anywhere = replace(self.backbone, source=str(self.path.resolve()))
        return super().record() | {"description": anywhere.description, "identity": file_sha256(self.path)}


def _account_for_other_rows(path: Path, rows: pd.DataFrame, stimuli: Stimuli) -> list[str]:
    """Refuse crops that belong to no design of this study, and caution about such queries."""
    designs = [stimuli, *map(Stimuli, to_score(stimuli.study).values())]
    if strangers := _not_among(rows["crop"], [design.crops["crop"] for design in designs]):
        raise InputError(
            f"{path} has {len(strangers)} unknown crops ({first_few(strangers)}). "
            "Was it exported with another study file?"
        )
    if strangers := _not_among(rows["query"], [design.queries["query"] for design in designs]):
        return [f"{len(strangers)} queries are not in this study and were skipped ({first_few(strangers, 2)})."]
    return []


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


def _refuse_gaps(path: Path, scores: Scores, started: set[str]) -> None:
    stimuli = scores.stimuli
    needed = np.zeros(scores.logit.shape, bool)
    for wording in started:
        needed[stimuli.pairs_of(wording)] = True
    crops, queries = np.nonzero(needed & np.isnan(scores.logit))
    if len(crops):
        raise InputError(
            f"{path} is missing {len(crops):,} pairs ({stimuli.name_pairs(crops, queries)}). "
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
