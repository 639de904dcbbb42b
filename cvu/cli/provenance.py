"""`provenance.json`: what ran, and everything that it takes to repeat it."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from cvu._io.errors import InputError, explain
from cvu._io.files import read_text
from cvu._record import FORMAT as FORMAT
from cvu._record import describe as describe
from cvu.cli import outputs
from cvu.experiment import Experiment

FILE_NAME = "provenance.json"
CHANGE_NO_NUMBER = {"device", "batch_size"}
Record = dict[str, Any]


class _Backbone(BaseModel):
    name: str
    description: str
    base: str = ""


class _Notebook(BaseModel):
    sha256: str | None
    parameters: dict[str, Any]
    files: list[str] | None
    runs: list[dict[str, Any]]
    set_by_notebook: list[str] = []
    inputs: dict[str, str] = {}


class _Shape(BaseModel):
    """What reading relies on. The first release wrote none of the fields that have a default."""

    format: int
    parameters: dict[str, Any]
    study: dict[str, Any]
    pictures: str
    backbones: list[_Backbone]
    notebooks: list[str]
    notebook_parameters: dict[str, Any]
    files: list[str]
    executed: dict[str, _Notebook] = {}
    sha256: dict[str, str] = {}


def read(path: Path) -> Record:
    outputs.settle(path.parent)
    text = read_text(path)
    try:
        record: Record = dict(json.loads(text))
        if not (isinstance(record.get("format"), int) and record["format"] > FORMAT):
            _Shape.model_validate(record, strict=True)
            return record
    except (ValueError, TypeError, RecursionError) as error:
        cause = explain(error).splitlines()[0] if isinstance(error, ValidationError) else error
        raise InputError(
            f"{path} is not the {FILE_NAME} of a cvu run ({cause}). Use another folder, or restore that file."
        ) from None
    raise InputError(f"{path} has format {record['format']}, and this cvu reads up to {FORMAT}. Upgrade cvu.")


def entry_of(record: Record | None, notebook: Path) -> Record:
    """What the record says of one notebook. Those of the first release say nothing."""
    return (record or {}).get("executed", {}).get(notebook.stem, {})


def as_it_ran(record: Record, entry: Record) -> Record:
    """The record, with whatever differed in the main run of that entry's notebook."""
    return record | next(iter(entry.get("runs", ())), {})


def inputs(record: Record) -> dict[str, Any]:
    """The part of a record that decides the numbers. A `base` that is used is part of a backbone's identity."""
    unused = {*CHANGE_NO_NUMBER, "base"}
    settings = {name: value for name, value in record["parameters"].items() if name not in unused}
    backbones = [(each["name"], each["description"], each.get("identity")) for each in record["backbones"]]
    return {"parameters": settings, "study": record["study"], "pictures": record["pictures"], "backbones": backbones}


def differences(a: Record, b: Record) -> set[str]:
    """The parameters in which two runs differ."""

    def by_parameter(record: Record) -> dict[str, Any]:
        study = json.dumps([record["study"] | {"seed": None}, record["pictures"]])
        return record["parameters"] | {
            "backbones": inputs(record)["backbones"],
            "study": study,
            "seed": record["study"]["seed"],
        }

    first, second = by_parameter(a), by_parameter(b)
    return {name for name in first | second if first.get(name) != second.get(name)} - CHANGE_NO_NUMBER


def main_run(command: Record, runs: list[Record], given: Collection[str], notebook: Path) -> Record:
    """The first of a notebook's runs that had what the command was `given`.

    It may have further backbones. A notebook may also load them one at a time, and then those runs count as one.
    """
    for run in runs:
        refuse_changed(changed_backbones(command, run))
    ignored = []
    for run in [*runs, *(_with_all_backbones(run, runs) for run in runs)]:
        has_all = set(inputs(command)["backbones"]) <= set(inputs(run)["backbones"])
        ignored.append(sorted(differences(command, run) & set(given) - ({"backbones"} if has_all else set())))
        if not ignored[-1]:
            return run
    fewest = min(ignored, key=len)
    raise InputError(
        f"{notebook} did not run with the {', '.join(fewest)} that it was given. Either it sets its own after the "
        "cell tagged `parameters`, or a file changed meanwhile."
    )


def refuse_changed(backbones: list[str]) -> None:
    if backbones:
        raise InputError(f"{', '.join(backbones)} changed while the notebooks ran. Run again, when it is at rest.")


def _with_all_backbones(run: Record, runs: list[Record]) -> Record:
    alike = [other for other in runs if differences(run, other) <= {"backbones"}]
    return run | {"backbones": list({each["name"]: each for other in alike for each in other["backbones"]}.values())}


def parameters_of(record: Record, path: Path) -> dict[str, Any]:
    """The parameters that repeat a run. The record itself serves as the study file."""
    listed = [each for each in record["backbones"] if not each.get("added_by_notebook")]
    named = [(each["name"], each["description"]) for each in listed]
    backbones = [text if "=" in name else f"{name}={text}" for name, text in named]  # no label can hold a =
    given = {**record["parameters"], **record["notebook_parameters"], "backbones": backbones, "study": str(path)}
    if "base" in given and len(bases := {each["base"] for each in listed if "base" in each}) == 1:
        given["base"] = bases.pop()  # with its commit or its full path
    return given


def check_same_inputs(record: Record, run: Experiment) -> None:
    now = describe(run)
    has_other_pictures = run.parameters.study is not None and now["pictures"] != record["pictures"]
    refuse_to_repeat([*changed_backbones(record, now), *(["the pictures"] if has_other_pictures else [])])


def refuse_to_repeat(changed: list[str]) -> None:
    if changed:
        raise InputError(
            f"Cannot repeat that run: {', '.join(changed)} changed since. Leave out --repeat to use what is there."
        )


def changed_backbones(before: Record, now: Record) -> list[str]:
    """A model on another base is another model, and not a changed one."""
    earlier = {(each["description"], each.get("base")): each for each in before["backbones"]}
    pairs = [(earlier.get((each["description"], each.get("base")), each), each) for each in now["backbones"]]
    return [
        new["description"]
        for old, new in pairs
        if any(old[key] != new[key] for key in {"identity", "beside"} & old.keys() & new.keys())
    ]
