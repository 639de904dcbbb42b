"""Presets, and their shipped tables: `data/scores/PRESET/DESIGN.parquet`, each beside a .json record.

A table is found by the design that it scores, not by its pixels, which may differ between Pillow versions.
"""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.errors import InputError
from cvu._io.files import DATA, read_bytes, safe_name, sha256, to_json, write_atomically
from cvu.backbones.names import Backbone
from cvu.backbones.scorer import Scorer, Wordings
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study.stimuli import Stimuli

FORMAT = 1
SCORES = DATA / "scores"


class Preset(Scorer):
    """Shipped scores where they will do. The model itself is opened only for what they lack."""

    is_slow = True

    def __init__(self, backbone: Backbone, parameters: Parameters, open_model: Callable[[], Scorer]) -> None:
        super().__init__(backbone, parameters)
        self._open_model = open_model  # which loads `cvu.models`, and may ask the hub
        self.model: Scorer | None = None
        self._has_added_to_shipped = False

    def look_up(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores | None:
        if self.parameters.precision != "float32":
            return None
        return find(self.backbone.preset, stimuli, wordings)

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        if not self.backbone.is_generative:
            return self.look_up(stimuli, wordings) or self._opened().score(stimuli, wordings)
        # Only some of its wordings are shipped, and it is too slow to score those again along with the others.
        shipped = self.look_up(stimuli, wordings=())
        self._has_added_to_shipped |= shipped is not None
        return self._opened().score_the_rest(shipped, stimuli, wordings)

    def _opened(self) -> Scorer:
        if self.model is None:
            self.model = self._open_model()
        return self.model

    def record(self) -> dict[str, Any]:
        shipped = list(records(self.backbone.preset).values())
        scored_for_itself = self.model and not self._has_added_to_shipped
        if scored_for_itself or not shipped:
            return self._opened().record()
        about = shipped[0]["model"]
        record = self.model.record() if self.model else super().record()
        return record | {"identity": about["weights"], "model": about}

    def close(self) -> None:
        if self.model:
            self.model.close()


def records(preset: str = "*") -> dict[Path, dict[str, Any]]:
    """Each table's record, the paper's first."""
    paths = sorted(SCORES.glob(f"{preset}/*.json"), key=lambda path: (path.stem != "paper", path))
    return {path.with_suffix(".parquet"): json.loads(path.read_bytes()) for path in paths}


def read(path: Path) -> pd.DataFrame:
    """A shipped table, as rows of `crop, query, logit`."""
    content = read_bytes(path)
    if sha256(content) != json.loads(path.with_suffix(".json").read_bytes())["sha256"]:
        raise InputError(f"{path} does not match its recorded hash. Restore it from the repository.")
    return pd.read_parquet(io.BytesIO(content))


def find(preset: str, stimuli: Stimuli, wordings: Wordings = None) -> Scores | None:
    """The scores of these stimuli, if a shipped table has every crop and all of `wordings`."""
    for path, record in records(preset).items():
        id_by_key = {entry["design"]: crop for crop, entry in record["crops"].items()}  # as in `Stimuli.design_keys`
        has_other_question = record["model"].get("question") not in (None, stimuli.study.question)
        if has_other_question or not all(key in id_by_key for key in stimuli.design_keys):
            continue
        table = _as_matrix(read(path))
        has_query = stimuli.queries["query"].isin(table.columns).to_numpy()
        if not has_query[stimuli.queries_of(wordings)].all():
            continue
        templates = stimuli.queries["template"]
        whole_wordings = set(templates) - set(templates[~has_query])
        queries = stimuli.queries_of(whole_wordings)
        crop_ids = [id_by_key[key] for key in stimuli.design_keys]
        logit = table.loc[crop_ids, stimuli.queries["query"].iloc[queries]]
        return Scores.of_queries(stimuli, queries, logit.to_numpy())
    return None


def _as_matrix(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `crop, query, logit` as `logit[crop's id, query's text]`."""
    crop, query = rows["crop"].cat, rows["query"].cat
    logit = np.full((len(crop.categories), len(query.categories)), np.nan)
    logit[crop.codes, query.codes] = rows["logit"]
    return pd.DataFrame(logit, index=crop.categories, columns=query.categories)


def write(preset: str, design: str, scores: Scores, about: dict[str, Any]) -> None:
    stimuli, path = scores.stimuli, SCORES / preset / f"{safe_name(design)}.parquet"
    content = (
        scores.to_frame()
        .assign(query=lambda frame: frame["query"].cat.remove_unused_categories())
        .astype({"logit": "float32"})
        .to_parquet(index=False, compression="zstd", use_dictionary=["crop", "query"])
    )
    crops = zip(stimuli.crops["crop"], stimuli.design_keys, stimuli.pixel_hashes)
    record = {
        "format": FORMAT,
        "sha256": sha256(content),
        "model": about,
        "crops": {crop: {"design": key, "pixels": pixels} for crop, key, pixels in crops},
    }
    write_atomically(path, content)
    write_atomically(path.with_suffix(".json"), to_json(record))
