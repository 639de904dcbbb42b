"""The one place where the core meets the runner.

Every run, input, table and figure is reported to the `current` recorder. As a rule that keeps nothing, and a notebook
only shows its results. When `cvu run` or `CVU_OUTPUT` names a folder, the runner's journal takes its place.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from cvu._io.files import OUTPUT_VARIABLE, user_path
from cvu._kernel import injected
from cvu.backbones.scorer import Scorer, Wordings
from cvu.parameters import Parameters
from cvu.study.stimuli import Stimuli


class Recorder:
    is_saving = False

    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given  # the parameters that the user has passed to this notebook
        self.wanted = Parameters.among(given)  # the shared ones, checked even if they never reach `start`
        self.repeated_wordings: dict[str, Wordings] = {}  # of each backbone, in the run that `--repeat` names

    def check(self, scorers: Sequence[Scorer]) -> None:
        """These backbones are about to be scored."""

    def ran(self, parameters: Parameters, stimuli: Stimuli, scorers: Sequence[Scorer]) -> None:
        """A run has been loaded."""

    def read(self, path: str | Path, identity: str) -> None:
        """A user's file or folder has been read. The identity changes whenever the results would."""

    def save(self, kind: str, name: str, forms: Mapping[str, bytes]) -> None:
        """A table, a figure or, with no `kind`, another file has been made. `forms` has its content by suffix."""


def current() -> Recorder:
    """The first call refuses a parameter that papermill injected in vain."""
    return _recorder_for(os.environ.get(OUTPUT_VARIABLE))


@cache
def _recorder_for(output: str | None) -> Recorder:
    if not output:
        return Recorder(injected.parameters())
    journal = resolve_name("cvu.runner.results.journal:Journal")
    return journal(user_path(output).absolute())
