"""A kernel's account of what it runs and shows: the recorder that saves. It works in one of two ways.

Under `cvu run`, the kernel has a folder of its own and an `EntryFile`. It keeps both up to date, and the command adds
them to the results once every notebook has finished.

With only `CVU_OUTPUT` set, nobody will finish the job for it, and it may be stopped at any time. So it adds all that it
has to the results whenever it has more, and watches for its own last cell.
"""

import os
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Self

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionResult
from pydantic import BaseModel

from cvu._io.errors import InputError, cannot_repeat
from cvu._io.files import fingerprint, inner_name, user_path, write_atomically
from cvu._io.progress import in_view, is_unattended
from cvu._kernel import history, injected
from cvu.backbones.opening import parse_all
from cvu.backbones.scorer import Samples, Scorer
from cvu.models import notes
from cvu.parameters import Parameters
from cvu.recorder import Recorder
from cvu.runner.results import adding, private, provenance, session
from cvu.runner.results.provenance import Entry, Run, Scored
from cvu.study.settings import read_settings, spelled_out
from cvu.study.stimuli import Stimuli

ENTRY_FILE_VARIABLE = "CVU_ENTRY_FILE"
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pillow", "matplotlib", "seaborn", "papermill")


class EntryFile(BaseModel, ser_json_inf_nan="constants"):
    """How `cvu run` and a kernel share a notebook's entry. The command writes it first, and the kernel fills it in."""

    name: str
    entry: Entry
    repeating: dict[str, Scored] = {}  # the backbones of the run that is repeated
    samples: dict[str, Samples] = {}  # and their scores then

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json().encode())


class Journal(Recorder):
    is_saving = True

    def __init__(self, output: Path) -> None:
        self.output, self.folder = output, Path.cwd()
        self.entry_file: Path | None = None  # only under `cvu run`
        self.opening: tuple[str, Entry] | None = None  # its name, and its entry before anything is loaded
        self.repeating: dict[str, Scored] = {}
        self.recorded_samples: dict[str, Samples] = {}
        self.samples: dict[str, Samples] = {}
        if path := os.environ.get(ENTRY_FILE_VARIABLE):
            self.entry_file = Path(path)
            shared = EntryFile.read(self.entry_file)
            super().__init__(shared.entry.parameters)
            self.opening = shared.name, shared.entry
            self.repeating, self.recorded_samples = shared.repeating, shared.samples
            self.repeated_wordings = {name: backbone.wordings for name, backbone in shared.repeating.items()}
        else:
            super().__init__(injected.parameters())

        # Read now: a pattern's matches and a study file may change, and the record is to outlive them.
        backbones = self.wanted.backbones if "backbones" in self.wanted.model_fields_set else ()
        self.given_backbones = [each.name for each in parse_all(backbones)]
        self.given_study = {"study": read_settings(self.wanted.study)} if isinstance(self.wanted.study, Path) else {}

        self.is_unattended = is_unattended()
        is_watching = self.is_unattended and not self.entry_file  # `cvu run` sees for itself how a notebook ends
        self.last_cell = session.last_cell() if is_watching else None
        self.has_failed = False
        self.has_finished = False if self.last_cell else None  # unknown without one
        self._begin()
        if is_watching:
            get_ipython().events.register("post_run_cell", self._note_outcome)
            self._write()

    def _note_outcome(self, of_cell: ExecutionResult) -> None:
        """Only its last cell tells that a run has finished. A kernel exits politely when its job is stopped, too."""
        if self.last_cell and self.last_cell.has_ended_with(of_cell):
            self.has_failed, self.has_finished = False, True
            self._write()
        elif not self.has_finished:
            had_failed, self.has_failed = self.has_failed, not of_cell.success
            if self.has_failed != had_failed:
                self._write()

    def _begin(self) -> None:
        self.runs: list[Run] = []
        self.started_with: list[Parameters] = []
        self.inputs: dict[str, str] = {}
        self.reads: list[Path] = []
        self.files: dict[str, bytes] = {}
        self.first_start: list[str] = []  # the cells up to it

    @in_view()
    def check(self, scorers: Sequence[Scorer]) -> None:
        """Refuse a backbone that is not what it was in the run that is repeated, or earlier in this command."""
        for scorer in scorers:
            name = scorer.backbone.name
            scorer.keep_samples(self.samples.setdefault(name, {}), self.recorded_samples.get(name, {}))
        if not self.entry_file:
            return
        for scorer in scorers:
            now = Scored(**scorer.record())
            then = self.repeating.get(now.name, now)
            if any(a and b and a != b for a, b in [(then.identity, now.identity), (then.beside, now.beside)]):
                raise cannot_repeat([now.description])
            if scorer.files and now.name in self.given_backbones:
                first = notes.once_a_command(fingerprint("backbone", now.name, now.description), now.model_dump)
                if first["identity"] != now.identity:
                    raise InputError(
                        f"{now.description} changed while the notebooks ran. Run again when it has stopped changing."
                    )

    def ran(self, parameters: Parameters, stimuli: Stimuli, scorers: Sequence[Scorer]) -> None:
        self.check(scorers)
        cells = history.cells_run()
        is_first_start_again = cells != self.first_start and cells[-1:] == self.first_start[-1:]
        if is_first_start_again and not self.is_unattended:  # someone is running the notebook again
            self._begin()
        self.first_start = self.first_start or cells
        self.started_with.append(parameters)
        if (run := describe(parameters, stimuli, scorers)) not in self.runs:
            self.runs.append(run)
        self.reads += [*stimuli.pictures.files[:1], *(file for scorer in scorers for file in scorer.files[:1])]
        self._write()

    def read(self, path: str | Path, identity: str) -> None:
        self.inputs[private.relative(path, self.folder)] = identity
        self.reads.append(user_path(path))
        self._write()

    def save(self, kind: str, name: str, forms: Mapping[str, bytes]) -> None:
        """A name that is taken gets a number."""
        for number in count(1):
            stem = inner_name(str(name)) + (f"-{number}" if number > 1 else "")
            files = {Path(kind, stem + suffix).as_posix(): content for suffix, content in forms.items()}
            if all(self.files.get(file, content) == content for file, content in files.items()):
                break
        self.files |= files
        if self.entry_file:  # a folder of this notebook's own, which the command adds to the results
            for file, content in files.items():
                write_atomically(self.output / file, content)
        self._write()

    def _unused(self) -> list[str]:
        """The shared parameters that were given, and reached no run. Backbones may be loaded one at a time."""
        used = {name for run in self.started_with for name, value in run if value == getattr(self.wanted, name)}
        named = {each for run in self.started_with if "backbones" in run.model_fields_set for each in run.backbones}
        if named >= set(self.wanted.backbones):
            used.add("backbones")
        return sorted(self.wanted.model_fields_set - used) if self.runs else []

    def _write(self) -> None:
        if not self.entry_file:
            if self.files or self.last_cell:
                adding.add_so_far(self.output, adding.Executed(*self._entry(), self.files))
        elif session.is_kernel():
            name, entry = self._entry()
            shared = EntryFile(name=name, entry=entry, repeating=self.repeating, samples=self.recorded_samples)
            shared.save(self.entry_file)

    def _entry(self) -> tuple[str, Entry]:
        if self.opening is None:
            self.opening = session.notebook(self.is_unattended, list(self.files))
        name, entry = self.opening
        entry = entry.model_copy(update={"runs": self.runs, "inputs": self.inputs, "folder": str(self.folder)})
        entry.reads = sorted({*entry.reads, *(private.relative(path, self.folder) for path in self.reads)})
        entry.unused, entry.has_failed, entry.has_finished = self._unused(), self.has_failed, self.has_finished
        entry.samples = {name: samples for name, samples in self.samples.items() if samples}
        if self.is_unattended and not (entry.source or entry.code):  # what a person types is private
            entry.code = session.code()
        entry.parameters = private.without_secret_values(self.given) | self.given_study
        if self.given_backbones and set(self.given_backbones) <= entry.backbones.keys():
            backbones = [entry.backbones[each] for each in self.given_backbones]
            entry.parameters |= provenance.pinned(backbones, "base" in self.given)
        return name, entry


def describe(parameters: Parameters, stimuli: Stimuli, scorers: Sequence[Scorer]) -> Run:
    """`wordings` and `base` stand only if they were given, as in format 1."""
    unset = [name for name in ("wordings", "base") if getattr(parameters, name) is None]
    study = stimuli.study
    return Run(
        cvu=version("cvu"),
        parameters=parameters.model_dump(mode="json", exclude={"backbones", "study", "seed", *unset}),
        study=spelled_out(study) | ({"crops": private.relative(study.crops)} if study.crops else {}),
        pictures=fingerprint(stimuli.design_keys, stimuli.made_from.tolist()),
        backbones=[Scored(**scorer.record()) for scorer in scorers],
        versions={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    )
