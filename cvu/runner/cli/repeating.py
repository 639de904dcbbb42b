"""`cvu run --repeat`: give each notebook what it was given before, and refuse if it does not run as it did."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError, cannot_repeat
from cvu._io.progress import tell
from cvu.parameters import SHARED
from cvu.runner.cli.notebooks import Notebook, select
from cvu.runner.results import private, provenance
from cvu.runner.results.provenance import Entry, Scored

_NO_PATHS = SHARED - {"backbones", "base", "study"}
_ADVICE = "An earlier cvu made that run. CHANGELOG.md has the upgrade step, and says how to repeat it."


@dataclass(frozen=True)
class Task:
    """A notebook to run in a folder and, if this is a repeat, its entry from `before`."""

    notebook: Notebook
    folder: Path = field(default_factory=Path.cwd)
    before: Entry | None = None

    def parameters(self, given: dict[str, Any]) -> dict[str, Any]:
        taken = self.notebook.taking(given)
        if not self.before:
            return taken
        may_be_paths = [
            name for name, value in taken.items() if name not in _NO_PATHS and isinstance(value, str | list)
        ]
        if may_be_paths and self.folder != Path.cwd():
            raise InputError(f"That run's files are in {self.folder}. Go there to give it another {may_be_paths[0]}.")
        home = json.dumps(f"{Path.home()}/")[:-1]
        recorded = json.loads(json.dumps(self.before.parameters).replace('"~/', home))
        if self.before.is_upgraded:
            return self.notebook.taking(recorded) | taken
        return {name: value for name, value in recorded.items() if name in self.notebook.defaults} | taken

    def backbones(self, given: dict[str, Any]) -> dict[str, Scored]:
        """As they have to be. A slow one brings whichever wordings are stored, so it is held to those that it had."""
        recorded = self.before.backbones if self.before else {}
        free = {"wordings": None} if given.keys() & {"wordings", "template", "study"} else {}
        return {name: each.model_copy(update=free) for name, each in recorded.items()}

    def check(self, now: Entry, given: dict[str, Any]) -> None:
        """Its kernel has checked the backbones. What is `given` is meant to differ."""
        if not (before := self.before):
            return
        named = {private.relative(value) for value in given.values() if isinstance(value, str)}
        changed = _changed_inputs(before.inputs, now.inputs, named)
        if before.runs and now.runs:
            free = {"backbones", *given, *(["seed"] if "study" in given else [])}
            differing = min((before.runs[0].differs_from(run) - free for run in now.runs), key=len)
            if "backbones" not in given and {each.name for each in before.runs[0].backbones} - now.backbones.keys():
                differing.add("backbones")
            what = {"study": "study or its pictures"}
            changed += [f"the {what.get(name, name)} of {self.notebook.name}" for name in sorted(differing)]
        if changed:
            raise cannot_repeat(changed)
        is_comparable = before.source == now.source != "" and not (self.notebook.is_shipped or before.is_upgraded)
        if is_comparable and before.sha256 != now.sha256:
            tell(f"{self.notebook.path} was edited since that run.")

    @contextmanager
    def advising(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self.before and self.before.is_upgraded and not str(error).startswith("Cannot repeat"):
                raise InputError(f"{error}\n{_ADVICE}") from None
            raise


def _changed_inputs(then: dict[str, str], now: dict[str, str], named: set[str]) -> list[str]:
    """By path. A new path that the user has not `named` is held to the namesakes that are gone, as after a move."""
    changed = []
    for path, digest in now.items():
        earlier = [then[path]] if path in then else []
        if not earlier and path not in named:
            earlier = [then[old] for old in then.keys() - now.keys() if Path(old).name == Path(path).name]
        if earlier and not digest.startswith(tuple(earlier)):  # it begins with the hash that earlier releases took
            changed.append(path)
    return changed


def tasks(record: Path, wanted: Sequence[str]) -> list[Task]:
    """For the notebooks of a record, or the `wanted` ones. One that it lacks gets the settings of its first run."""
    entries = {name: _where_it_is_now(entry) for name, entry in provenance.read(record).items()}
    if not entries:
        raise InputError(f"{record} has no notebook to repeat.")
    notebooks = select(wanted) if wanted else [_notebook(name, entry) for name, entry in entries.items()]
    other = next((entry for entry in entries.values() if entry.runs), next(iter(entries.values())))
    own = {name: value for entry in entries.values() for name, value in entry.parameters.items() if name not in SHARED}
    shared = other.runs[0].as_parameters() if other.runs else other.parameters
    other = other.model_copy(update={"parameters": own | shared})
    found = [(notebook, entries.get(notebook.name, other)) for notebook in notebooks]
    return [Task(notebook, Path(entry.folder), entry) for notebook, entry in found]


def _notebook(name: str, entry: Entry) -> Notebook:
    if entry.code:
        return Notebook(Path(entry.folder, f"{name}.py"), entry.code)
    if not entry.source:
        raise InputError(
            f"The code of {name} was typed by hand, which is not recorded, so it cannot be repeated. Save it as a "
            "notebook, and give its path before --repeat."
        )
    return select([str(entry.path) if entry.path.suffix else entry.source])[0]


def _where_it_is_now(entry: Entry) -> Entry:
    """Its paths start from the current folder, unless only the folder that it ran in has its files."""
    is_here, is_there = (all(path.exists() for path in entry.paths(start)) for start in (Path.cwd(), None))
    return entry.model_copy(update={"folder": entry.folder if is_there and not is_here else str(Path.cwd())})
