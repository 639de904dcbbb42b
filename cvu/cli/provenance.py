"""`provenance.json`: everything that it takes to repeat a run."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError
from cvu._io.files import fingerprint, read_text
from cvu.experiment import Experiment
from cvu.study.settings import spelled_out

FORMAT = 1
FILE_NAME = "provenance.json"
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pillow", "matplotlib", "seaborn", "papermill")


def describe(run: Experiment) -> dict[str, Any]:
    """The seed is part of `study`. `wordings` stands only if it was given, as records without it mean all."""
    unset = ["wordings"] if run.parameters.wordings is None else []
    return {
        "format": FORMAT,
        "cvu": version("cvu"),
        "parameters": run.parameters.model_dump(mode="json", exclude={"backbones", "study", "seed", *unset}),
        "study": spelled_out(run.study),
        "pictures": fingerprint(run.stimuli.design_keys, run.stimuli.made_from.tolist()),
        "backbones": [scorer.record() for scorer in run.sources],
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    }


def inputs(record: dict[str, Any]) -> dict[str, Any]:
    """The part of a record that decides the numbers."""
    settings = {name: value for name, value in record["parameters"].items() if name not in ("device", "batch_size")}
    backbones = [(each["name"], each["description"], each.get("identity")) for each in record["backbones"]]
    return {"parameters": settings, "study": record["study"], "pictures": record["pictures"], "backbones": backbones}


def read(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        record: dict[str, Any] = json.loads(text)
        is_newer = record["format"] > FORMAT
        if not is_newer:
            inputs(record), record["notebooks"], record["files"], record["notebook_parameters"]
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is not the {FILE_NAME} of a cvu run. Use another folder, or move that file."
        ) from None
    if is_newer:
        raise InputError(f"{path} has format {record['format']}, and this cvu reads up to {FORMAT}. Upgrade cvu.")
    return record


def parameters_of(record: dict[str, Any], path: Path) -> dict[str, Any]:
    """The parameters that repeat a run. The record itself serves as the study file."""
    named = [(each["name"], each["description"]) for each in record["backbones"]]
    backbones = [text if "=" in name else f"{name}={text}" for name, text in named]  # no label can hold a =
    return {**record["parameters"], **record["notebook_parameters"], "backbones": backbones, "study": str(path)}


def check_same_inputs(record: dict[str, Any], run: Experiment) -> None:
    now = describe(run)
    identities = {each["description"]: each.get("identity") for each in record["backbones"]}
    changed = [
        each["description"]
        for each in now["backbones"]
        if identities.get(each["description"], each.get("identity")) != each.get("identity")
    ]
    if now["pictures"] != record["pictures"]:
        changed.append("the pictures")
    if changed:
        raise InputError(
            f"Cannot repeat that run: {', '.join(changed)} changed since. Leave out --repeat to use what is there."
        )
