"""A kernel's account of what it runs. With `CVU_OUTPUT` set, that folder gets it, along with all that is shown."""

import os
import platform
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionResult
from pydantic import BaseModel

from cvu._io.errors import InputError, cannot_repeat
from cvu._io.files import OUTPUT_VARIABLE, fingerprint, inner_name, user_path, write_atomically
from cvu._io.progress import in_view, is_unattended
from cvu.backbones import notes
from cvu.backbones.opening import parse_all
from cvu.backbones.scorer import Samples, Scorer
from cvu.parameters import Parameters
from cvu.results import adding, private, provenance, session
from cvu.results.provenance import Entry, Run, Scored
from cvu.study.settings import read_settings, spelled_out
from cvu.study.stimuli import Stimuli

BRIEF_VARIABLE = "CVU_BRIEF"  # the file in which `cvu run` tells a kernel what it is running
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pillow", "matplotlib", "seaborn", "papermill")


class Brief(BaseModel, ser_json_inf_nan="constants"):
    """`cvu run` writes it before the notebook starts, and the kernel keeps its entry up to date."""

    name: str
    entry: Entry
    repeating: dict[str, Scored] = {}  # the backbones of the run that is repeated
    samples: dict[str, Samples] = {}  # and their scores then

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json().encode())


class Journal:
    def __init__(self, output: Path | None, brief_file: Path | None) -> None:
        self.output, self.brief_file, self.folder = output, brief_file, Path.cwd()
        brief = Brief.model_validate_json(brief_file.read_bytes()) if brief_file else None
        self.given = brief.entry.parameters if brief else session.injected()
        self.repeating = brief.repeating if brief else {}
        self.recorded = brief.samples if brief else {}
        self.samples: dict[str, Samples] = {}
        self.opening = (brief.name, brief.entry) if brief else None
        self.wanted = Parameters.among(self.given)
        # Read now: a pattern's matches and a study file may change, and the record is to outlive them.
        backbones = self.wanted.backbones if "backbones" in self.wanted.model_fields_set else ()
        self.given_backbones = [each.name for each in parse_all(backbones)]
        self.given_study = {"study": read_settings(self.wanted.study)} if isinstance(self.wanted.study, Path) else {}
        self.is_unattended = is_unattended()
        is_watching = output and not brief and self.is_unattended  # `cvu run` sees for itself how a notebook ends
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
        elif self.has_failed == of_cell.success and not self.has_finished:
            self.has_failed = not of_cell.success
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
            scorer.keep_samples(self.samples.setdefault(name, {}), self.recorded.get(name, {}))
        if not self.brief_file:
            return
        for scorer in scorers:
            now = Scored(**scorer.record())
            then = self.repeating.get(now.name, now)
            if any(a and b and a != b for a, b in [(then.identity, now.identity), (then.beside, now.beside)]):
                raise cannot_repeat([now.description])
            if scorer.files and now.name in self.given_backbones:
                first = notes.once_a_command(fingerprint("backbone", now.name, now.description), now.model_dump)
                if first["identity"] != now.identity:
                    raise InputError(f"{now.description} changed while the notebooks ran. Run again, once it rests.")

    def ran(self, parameters: Parameters, stimuli: Stimuli, scorers: Sequence[Scorer]) -> None:
        if not self.output:
            return
        self.check(scorers)
        cells = session.cells()
        if not self.is_unattended and cells != self.first_start and cells[-1:] == self.first_start[-1:]:
            self._begin()  # someone is running the notebook again
        self.first_start = self.first_start or cells
        self.started_with.append(parameters)
        if (run := describe(parameters, stimuli, scorers)) not in self.runs:
            self.runs.append(run)
        self.reads += [*stimuli.pictures.files[:1], *(file for scorer in scorers for file in scorer.files[:1])]
        self._write()

    def read(self, path: str | Path, identity: str) -> None:
        """Of a user's file or folder that is not part of a run. The identity changes whenever the results would."""
        self.inputs[private.relative(path, self.folder)] = identity
        self.reads.append(user_path(path))
        self._write()

    def save(self, kind: str, name: str, forms: Mapping[str, bytes]) -> None:
        """A table, a figure or, with no `kind`, another file, by suffix. A name that is taken gets a number."""
        for number in count(1):
            stem = inner_name(str(name)) + (f"-{number}" if number > 1 else "")
            files = {Path(kind, stem + suffix).as_posix(): content for suffix, content in forms.items()}
            if all(self.files.get(file, content) == content for file, content in files.items()):
                break
        self.files |= files
        if self.output and self.brief_file:  # a folder of this notebook's own, which the command adds to the results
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
        if self.brief_file and session.is_kernel():
            name, entry = self._entry()
            Brief(name=name, entry=entry, repeating=self.repeating, samples=self.recorded).save(self.brief_file)
        elif self.output and (self.files or self.last_cell) and not self.brief_file:
            adding.add_so_far(self.output, adding.Executed(*self._entry(), self.files))

    def _entry(self) -> tuple[str, Entry]:
        self.opening = name, entry = self.opening or session.notebook(self.is_unattended, list(self.files))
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


def current() -> Journal:
    """The first call refuses a parameter that papermill injected in vain."""
    return _journal(os.environ.get(OUTPUT_VARIABLE), os.environ.get(BRIEF_VARIABLE))


@cache
def _journal(output: str | None, brief: str | None) -> Journal:
    return Journal(user_path(output).absolute() if output else None, Path(brief) if brief else None)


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
