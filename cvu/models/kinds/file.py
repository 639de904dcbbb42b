"""Scores that a user computed elsewhere: a table of `crop, query, logit`."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.cells import normalise, normalised, numbers
from cvu._io.errors import InputError, first_few
from cvu._io.files import TABLE_SUFFIX, file_sha256, fingerprint, user_path
from cvu._io.tables import files_of, load, select
from cvu.backbones.names import FILE_FORMATS, FILE_NAME, Backbone, is_parquet_folder
from cvu.backbones.scorer import Scorer, Wordings
from cvu.models.kinds import scales
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study.designs import to_score
from cvu.study.stimuli import EVERY_PROBE, PROBE, Stimuli

COLUMNS = ["crop", "query", "logit"]
MAX_SCORE = 1e39  # beyond float32, whose extremes serve as masks


class ScoreFile(Scorer):
    """A file gives the wordings that it has. It may score the built-in further designs too, and no other crops."""

    def __init__(self, backbone: Backbone, parameters: Parameters) -> None:
        super().__init__(backbone, parameters)
        self.path = user_path(backbone.source)
        if not (self.path.is_file() or self.path.is_dir()):
            raise InputError(f"backbones: there is no file {self.path}.")
        self.files = files_of(self.path)

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        if match := FILE_NAME.fullmatch(text):
            name = re.sub(rf"{TABLE_SUFFIX}$", "", Path(match[1]).name, flags=re.IGNORECASE)
            return Backbone(label or name or Path(match[1]).name, kind, match[1], suffix=match[2] or "")
        if not is_parquet_folder(text):
            raise InputError(f"backbones: {text} should be a {FILE_FORMATS} file, or a folder of Parquet files.")
        source, _, suffix = text.partition("@")
        return Backbone(label or Path(source).resolve().name, kind, source, suffix=suffix)

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        return self.read(stimuli, is_main_study=stimuli.is_of(self.parameters.load_study()))

    def read(self, stimuli: Stimuli, *, is_main_study: bool) -> Scores:
        """The main study has to account for every row, once. A further design takes only its own."""
        rows = _read_rows(self.path, *((file.stat().st_mtime_ns, file.stat().st_size) for file in self.files))
        crop = _positions(rows["crop"], stimuli.crops["crop"])
        query = _positions(rows["query"], stimuli.queries["query"])
        known, cautions = (crop >= 0) & (query >= 0), []
        if is_main_study and not known.all():
            cautions += _account_for_other_rows(self.path, rows, stimuli)

        given = Scores(stimuli, np.full((len(stimuli.crops), len(stimuli.queries)), np.nan))
        given.logit[crop[known], query[known]] = rows["logit"].to_numpy()[known]
        started = set(stimuli.queries["template"][~np.isnan(given.logit).all(0)])
        if not (started - {PROBE} or given.covers(EVERY_PROBE)):  # designs share the isolated views and their probes
            return given
        _refuse_gaps(self.path, given, started)

        skipped = [name for name in stimuli.study.template_names if name not in started]
        if skipped and "probes:" not in self.backbone.wrapper_prefixes:
            cautions.append(f"The file does not cover {', '.join(skipped)}; those wordings were skipped.")
        scores = scales.as_logits(given, self.backbone.suffix, self.written)
        return replace(scores, cautions=(*cautions, *scores.cautions))

    @cached_property
    def _identity(self) -> str:
        if self.path.is_file():
            return file_sha256(self.path)
        return fingerprint({file.relative_to(self.path).as_posix(): file_sha256(file) for file in self.files})

    def record(self) -> dict[str, Any]:
        return super().record() | {"identity": self._identity}


def _positions(names: pd.Series, among: pd.Series) -> np.ndarray:
    return pd.Index(normalised(among)).get_indexer(names.cat.categories).astype(np.int32)[names.cat.codes]


def _account_for_other_rows(path: Path, rows: pd.DataFrame, stimuli: Stimuli) -> list[str]:
    """Refuse crops that belong to no design of this study, and caution about such queries."""
    designs = [stimuli, *map(Stimuli, to_score(stimuli.study).values())]
    if strangers := _not_among(rows["crop"], [design.crops["crop"] for design in designs]):
        raise InputError(
            f"{path} has {len(strangers)} unknown crops ({first_few(strangers)}). "
            "Each has to be an id from the column crop of crops.csv. If you exported with -p study, give the same here."
        )
    if strangers := _not_among(rows["query"], [design.queries["query"] for design in designs]):
        return [f"{len(strangers)} queries are not in this study and were skipped ({first_few(strangers, 2)})."]
    return []


def _not_among(names: pd.Series, known: Iterable[pd.Series]) -> list[str]:
    return list(names.cat.categories.difference(normalised(pd.concat(known)), sort=False))


@lru_cache(maxsize=8)
def _read_rows(path: Path, *_version: object) -> pd.DataFrame:
    """Names are held as categories, so that a row takes about 20 bytes."""
    table = load(path, [COLUMNS])
    rows, decimal = select(table, path, COLUMNS), table.decimal
    del table  # it holds the whole file
    if rows.empty:
        raise InputError(f"{path} has a header but no scores.")
    for name in ("crop", "query"):
        codes, spellings = pd.factorize(rows[name].astype(str).fillna(""))
        rows[name] = pd.Categorical([normalise(text) for text in spellings])[codes]
    logit = numbers(rows["logit"], path, decimal)
    if len(wrong := rows[~(logit.abs() < MAX_SCORE)]):
        are_answers = wrong["logit"].astype(str).str.lower().isin(["yes", "no", "true", "false"]).any()
        raise InputError(
            f"{path} has {len(wrong):,} logits that are empty, NaN, infinite or not numbers ({_describe(wrong)})."
            + (f" {scales.YES_OR_NO}" if are_answers else "")
        )
    rows = rows.assign(logit=logit)
    distinct = rows.drop_duplicates()
    if len(wrong := distinct[distinct.duplicated(["crop", "query"])]):
        raise InputError(
            f"{path} has {len(wrong):,} duplicates that conflict with an earlier line ({_describe(wrong)})."
        )
    return distinct


def _describe(rows: pd.DataFrame) -> str:
    return first_few([f"line {line}: {crop}, {query}, '{logit}'" for line, crop, query, logit in rows[:4].itertuples()])


def _refuse_gaps(path: Path, scores: Scores, started: set[str]) -> None:
    stimuli = scores.stimuli
    crops, queries = np.nonzero(stimuli.needed_by(started) & np.isnan(scores.logit))
    if len(crops):
        raise InputError(
            f"{path} is missing {len(crops):,} pairs ({stimuli.name_pairs(crops, queries)}). "
            "If the file has any query of a wording, it needs all of them, each with every crop. "
            "If you exported the pictures with -p study, give the same study here."
        )
