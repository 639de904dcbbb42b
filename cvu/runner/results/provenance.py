"""`provenance.json`: an entry for each notebook, with everything that it takes to repeat it."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from cvu._io.errors import InputError, explain
from cvu._io.files import read_text, user_path
from cvu.backbones.scorer import Samples
from cvu.parameters import SHARED
from cvu.runner.results import folder, private
from cvu.study import paper_study

FORMAT = 2
FILE_NAME = "provenance.json"
CHANGE_NO_NUMBER = {"device", "batch_size"}


class Scored(BaseModel, extra="allow"):
    """A backbone, from `Scorer.record`."""

    name: str
    description: str
    identity: str | None = None
    base: str | None = None
    wordings: list[str] | None = None
    beside: dict[str, str] | None = None  # hashes of the files that a model reads, and its identity leaves out


class Run(BaseModel):
    """What one call of `start` loaded. The seed is part of `study`."""

    cvu: str
    parameters: dict[str, Any]
    study: dict[str, Any]
    pictures: str
    backbones: list[Scored]
    versions: dict[str, str]

    def settings(self) -> dict[str, Any]:
        """What decides its numbers, by parameter. Files count by their content, wherever they lie."""
        backbones = [(each.name, re.sub(r"[^:@]*/", "", each.description), each.identity) for each in self.backbones]
        study = json.dumps([self.study | {"seed": None, "crops": None}, self.pictures])
        numbers = {name: value for name, value in self.parameters.items() if name not in {*CHANGE_NO_NUMBER, "base"}}
        return numbers | {"backbones": backbones, "study": study, "seed": self.study["seed"]}

    def differs_from(self, other: "Run") -> set[str]:
        first, second = self.settings(), other.settings()
        return {name for name in first | second if first.get(name) != second.get(name)}

    def as_parameters(self) -> dict[str, Any]:
        return self.parameters | {"study": self.study} | pinned(self.backbones, "base" in self.parameters)


class Entry(BaseModel, ser_json_inf_nan="constants"):
    """One notebook. Its paths start from `folder`."""

    source: str  # a path, or the name of a notebook of ours
    sha256: str | None  # of its cells. The first release recorded none.
    is_upgraded: bool = False  # from format 1, which hashed the whole file, and kept parameters as text
    has_failed: bool = False  # and so may lack some of its files
    has_finished: bool | None = None  # None where its end cannot be known
    code: str | None = None  # what ran, where the kernel could not tell its source and nobody typed into it
    folder: str = "."
    parameters: dict[str, Any]  # those that it was given
    unused: list[str] = []  # of those, the shared ones that it did not pass to `start`
    runs: list[Run] = []
    inputs: dict[str, str] = {}  # hashes of the utilities or photographs that it read
    samples: dict[str, Samples] = {}  # by backbone, of those whose identity can miss a change
    reads: list[str] = []  # the user's files, of any kind
    files: list[str] = []

    @property
    def own_parameters(self) -> dict[str, Any]:
        """What it was given, and no run of it shows. A notebook may have a use of its own for a seed."""
        shown = SHARED - {"seed"}.intersection(self.unused) if self.runs else CHANGE_NO_NUMBER
        return {name: value for name, value in self.parameters.items() if name not in shown}

    @property
    def path(self) -> Path:
        return Path(self.folder, user_path(self.source))

    @property
    def backbones(self) -> dict[str, Scored]:
        """By name, each as it was first loaded."""
        return {each.name: each for run in reversed(self.runs) for each in run.backbones}

    def paths(self, start: Path | None = None) -> list[Path]:
        return [(start or Path(self.folder)) / user_path(path) for path in self.reads]


def pinned(backbones: list[Scored], with_base: bool) -> dict[str, Any]:
    """The parameters that give these very backbones, where a pattern or a hub's name might now give others."""
    labelled = [
        each.description if "=" in each.name or each.name == each.description else f"{each.name}={each.description}"
        for each in backbones
    ]
    bases = {each.base for each in backbones if each.base}
    return {"backbones": labelled} | ({"base": bases.pop()} if with_base and len(bases) == 1 else {})


def to_record(entries: dict[str, Entry], place: Path) -> dict[str, Any]:
    """For a file in the folder `place`. The first run stands at the top, and every run gives only what differs."""
    executed = {}
    for name, entry in sorted(entries.items()):
        text = private.short_paths(entry.model_dump_json(exclude_defaults=True), Path(entry.folder))
        executed[name] = json.loads(text) | {"folder": private.relative(entry.folder, place)}
    first: dict[str, Any] = next((entry["runs"][0] for entry in executed.values() if "runs" in entry), {})
    for entry in executed.values():
        entry["runs"] = [
            {key: part for key, part in run.items() if part != first[key]} for run in entry.get("runs", [])
        ]
    return {"format": FORMAT, **first, "executed": executed}


def read(path: Path) -> dict[str, Entry]:
    """Of any format, by notebook. An entry's `folder` becomes absolute, and an old one loses any secret."""
    folder.settle(path.parent)
    text = read_text(path)
    try:
        record = dict(json.loads(text))
        if (record.get("format") or 0) > FORMAT:
            raise InputError(f"{path} has format {record['format']}, and this cvu reads up to {FORMAT}. Upgrade cvu.")
        entries = {}
        for name, entry in (record if record.get("format") == FORMAT else upgrade(record))["executed"].items():
            place = (path.parent / user_path(entry["folder"])).resolve()
            runs = [record | run for run in entry["runs"]]
            entries[name] = Entry.model_validate(entry | {"runs": runs, "folder": str(place)})
            entries[name].parameters = private.without_secret_values(entries[name].parameters)
        return entries
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        cause = explain(error).splitlines()[0] if isinstance(error, ValidationError) else repr(error)
        raise InputError(
            f"{path} is not the {FILE_NAME} of a cvu run ({cause}). Use another folder, or restore that file."
        ) from None


class _Format1(Run):
    format: int
    notebooks: list[str]
    notebook_parameters: dict[str, Any]
    files: list[str]


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    """From format 1, which had one set of parameters for all notebooks. Its first release had no entries at all."""
    shared = _Format1.model_validate(record)
    shared.backbones = [each for each in shared.backbones if not getattr(each, "added_by_notebook", False)]
    parameters = shared.as_parameters()
    paths = {key: parameters[key] for key in parameters.keys() & {"backbones", "base"}}
    paths, crops, sources = _found_again([paths, shared.study.get("crops"), shared.notebooks])
    parameters |= paths | {"study": shared.study | ({"crops": crops} if crops else {})}
    known = record.get("executed", {})
    claimed = {file for entry in known.values() for file in entry["files"] or ()}
    unknown: dict[str, Any] = {"sha256": None, "parameters": record["notebook_parameters"], "files": None, "runs": []}
    executed = {}
    for source in sources:
        name = Path(source).stem
        entry = known.get(name, unknown)
        left_to_it = entry.get("set_by_notebook", [])
        given = {key: value for key, value in parameters.items() if key not in left_to_it}
        if "study" in left_to_it and "seed" not in left_to_it and shared.study["seed"] != paper_study().seed:
            given["seed"] = shared.study["seed"]
        executed[name] = entry | {
            "source": source,
            "is_upgraded": True,
            "folder": "..",  # unknown, and right for the usual --out
            "parameters": {key: value for key, value in (given | entry["parameters"]).items() if value is not None},
            "runs": entry["runs"] or [{}],
            "files": entry["files"] or [file for file in record["files"] if file not in claimed],
        }
    return record | {"format": FORMAT, "executed": executed}


def _found_again(values: list[Any]) -> list[Any]:
    """Format 1 has absolute paths. Where a project has moved, their ends lead on from the current folder."""

    def found(match: re.Match[str]) -> str:
        parts = Path(match[0]).parts
        ends = [Path(*parts[start:]).absolute() for start in range(len(parts))]
        return next((str(end) for end in ends if end.exists()), match[0])

    return list(json.loads(re.sub(r'(?<=["=:/])/[^":@]+', found, json.dumps(values, ensure_ascii=False))))
