"""The score tables that come with the project: `data/scores/PRESET/DESIGN.parquet`, each beside a .json record.

A table is found by the design that it scores, not by its pixels, which may differ between Pillow versions.
"""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvu.errors import InputError
from cvu.files import DATA, read_bytes, safe_name, sha256, to_json, write_atomically
from cvu.scores import Scores
from cvu.stimuli import Stimuli

FORMAT = 1
SCORES = DATA / "scores"


def records(preset: str = "*") -> dict[Path, dict[str, Any]]:
    """Each table's record, the paper's first."""
    paths = sorted(SCORES.glob(f"{preset}/*.json"), key=lambda path: (path.stem != "paper", path))
    return {path.with_suffix(".parquet"): json.loads(path.read_bytes()) for path in paths}


def find(preset: str, stimuli: Stimuli) -> Scores | None:
    """The scores of these stimuli, if a shipped table has them all."""
    for path, record in records(preset).items():
        crops = {entry["design"]: crop for crop, entry in record["crops"].items()}
        if not all(key in crops for key in stimuli.design_keys):
            continue
        content = read_bytes(path)
        if sha256(content) != record["sha256"]:
            raise InputError(f"{path} does not match its recorded hash. Restore it from the repository.")
        frame = pd.read_parquet(io.BytesIO(content))
        crop, query = frame["crop"].cat, frame["query"].cat
        columns = query.categories.get_indexer(stimuli.queries["query"])
        if (columns >= 0).all():
            logit = np.empty((len(crop.categories), len(query.categories)))
            logit[crop.codes, query.codes] = frame["logit"]
            rows = crop.categories.get_indexer([crops[key] for key in stimuli.design_keys])
            return Scores(stimuli, logit[np.ix_(rows, columns)])
    return None


def write(preset: str, design: str, scores: Scores, about: dict[str, Any]) -> None:
    stimuli, path = scores.stimuli, SCORES / preset / f"{safe_name(design)}.parquet"
    content = (
        scores.to_frame()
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
