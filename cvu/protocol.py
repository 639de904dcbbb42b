"""The frozen protocol: what was fixed before any scoring, and the check that it still holds."""

import json
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import yaml

from cvu._io.cells import to_csv
from cvu._io.files import DATA, file_sha256, safe_name, sha256, to_json, write_atomically
from cvu.backbones import shipped
from cvu.study import designs
from cvu.study.derangement import donors
from cvu.study.scenes import Scenes, count_table, generate
from cvu.study.settings import Study, paper_study, spelled_out
from cvu.study.stimuli import Stimuli

MANIFEST = "protocol/manifest.json"
_PLANS = (
    "claims.yaml", "extensions.md", "generative.md", "evidence.md", "counting.md", "later.yaml", "objects.csv",
    "fair_tests.md", "planner.md", "pruning.md", "groceries.csv", "chains.md",
)  # fmt: skip
NOT_GENERATED = ("study.yaml", *(f"protocol/{name}" for name in _PLANS), "photographs/crops.csv")


def _scene_list(scenes: Scenes) -> bytes:
    """A line for each scene. An object is its positions in the vocabulary: 203 is colour 2, shape 0, texture 3."""
    objects = [" ".join("".join(map(str, values)) for values in scene) for scene in scenes.values.tolist()]
    return to_csv(
        pd.DataFrame({"scene": scenes.id, "regime": scenes.regime, "target": scenes.target, "objects": objects})
    )


def _settings(study: Study) -> bytes:
    """As a study file in protocol/designs, with its paths relative to there."""
    paths = {key: path for key, path in study if isinstance(path, Path)}
    settings = spelled_out(study) | {key: f"../../{path.relative_to(DATA).as_posix()}" for key, path in paths.items()}
    return yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, width=110).encode()


def _extensions(study: Study) -> dict[str, Study]:
    return {
        "role balance": designs.role_balanced(study),
        "undesigned": designs.undesigned(study),
        **{f"reading {name}": designs.reading(study, name) for name in designs.READINGS},
        **{f"style {name}": designs.restyled(study, name) for name in designs.STYLES},
        "margin matched": designs.margin_matched(study),
        **{f"tell-tale {right}": designs.tell_tale(study, right) for right in designs.TELL_TALE_DIAL},
        "more attributes": designs.more_attributes(study),
        "photographs": designs.photographs(study),
    }


def _paper_files() -> Iterator[tuple[str, bytes]]:
    study = paper_study()
    stimuli = Stimuli(study)
    yield "study.yaml", _settings(study)
    yield "crops.csv", to_csv(stimuli.crop_table())
    yield "queries.csv", to_csv(stimuli.query_table())
    for split in ("confirmation", "semantic"):
        scenes = generate(study, split)
        yield f"{split}_scenes.csv", _scene_list(scenes)
        yield f"{split}_oracle.csv", to_csv(count_table(study, scenes).reset_index())
    scenes = generate(study)
    yield "derangement.csv", to_csv(pd.DataFrame({"scene": scenes.id, "donor": donors(study, scenes)}))


def _generated(extensions: bool) -> tuple[dict[str, bytes], dict[str, str]]:
    """What the code generates today: files to keep, and hashes of the stimuli that are too long to keep."""
    files = {f"protocol/paper/{name}": content for name, content in _paper_files()}
    hashes: dict[str, str] = {}
    if not extensions:
        return files, hashes
    for name, design in _extensions(paper_study()).items():
        files[f"protocol/designs/{safe_name(name)}.yaml"] = _settings(design)
        scenes, stimuli = generate(design), Stimuli(design)
        hashes[f"{name}: scenes"] = sha256(_scene_list(scenes) + scenes.variant.astype("<i4").tobytes())
        hashes[f"{name}: crops and queries"] = sha256(to_json(stimuli.design_keys) + to_csv(stimuli.query_table()))
    of_photographs = resolve_name("cvu.photos.views:frozen_hashes")  # by name, so that notebook 01 loads no tool
    return files, hashes | of_photographs()


def freeze() -> None:
    files, hashes = _generated(extensions=True)
    for name, content in files.items():
        write_atomically(DATA / name, content)
    kept = {name: file_sha256(DATA / name) for name in [*NOT_GENERATED, *files]}
    write_atomically(DATA / MANIFEST, to_json({"files": kept, "generated": hashes}))


def verify(*, extensions: bool = True) -> pd.DataFrame:
    """A row for each hash. A frozen file must be intact, and must be what the code generates today."""
    manifest = json.loads((DATA / MANIFEST).read_bytes())
    records = shipped.records()
    expected = manifest["files"] | {path.relative_to(DATA).as_posix(): r["sha256"] for path, r in records.items()}
    unrecorded = [path for path in shipped.SCORES.glob("*/*.parquet") if path not in records]
    rows = [(path.relative_to(DATA).as_posix(), "", "has no record") for path in unrecorded]
    for name, digest in expected.items():
        if (DATA / name).is_file():
            rows.append((name, digest, "ok" if file_sha256(DATA / name) == digest else "changed"))
        else:
            rows.append((name, digest, "is missing"))
    if all(status == "ok" for _, _, status in rows):
        files, hashes = _generated(extensions)
        today = {name: sha256(content) for name, content in files.items()} | hashes
        frozen = expected | manifest["generated"]
        rows = [row for row in rows if row[0] not in today]
        rows += [
            (name, frozen.get(name, ""), "ok" if frozen.get(name) == digest else "is generated differently now")
            for name, digest in today.items()
        ]
    return pd.DataFrame(sorted(rows), columns=["item", "sha256", "status"])
