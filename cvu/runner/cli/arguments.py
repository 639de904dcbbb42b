"""Gather a command's parameters from -f and -p, and check them against the notebooks that are to run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError, unknown
from cvu._io.yaml_text import NamesAsWritten, parse_settings, read_yaml
from cvu.backbones.opening import expand
from cvu.parameters import SHARED, Parameters
from cvu.runner.cli.notebooks import Notebook, shipped
from cvu.study.settings import Study


def gather(files: Iterable[Path], pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A later file wins over an earlier one, and -p over them all."""
    given: dict[str, Any] = {}
    for path in files:
        text = read_yaml(path)
        # Ours are read as a study file is, so that `no` and `1e-3` mean what they say; others as papermill would.
        literal = parse_settings(text, path)
        for name, value in parse_settings(text, path, NamesAsWritten).items():
            given[name] = literal.get(name, value) if name in SHARED and value is not None else value
    return given | dict(pairs)


def checked(given: dict[str, Any], notebooks: Sequence[Notebook]) -> dict[str, Any]:
    """The shared parameters in their own types. Each of the rest has to be one of a chosen notebook's."""
    valid = SHARED.union(*(notebook.defaults for notebook in notebooks))
    for name in sorted(given.keys() - valid):
        if owners := [notebook.name for notebook in shipped() if name in notebook.defaults]:
            raise InputError(
                f"The parameter '{name}' belongs to {', '.join(owners)}, which is not being run. "
                f"Add the notebook's number to the command, such as {owners[0][:2]}."
            )
        if name in Study.model_fields:
            raise InputError(f"'{name}' belongs in a study file, and is not a parameter. Give that file with -p study.")
        raise unknown("parameter", name, sorted(valid))
    typed = Parameters.among(given).model_dump(mode="json", exclude_unset=True)
    if "backbones" in typed:  # matched once, so that a checkpoint which is saved meanwhile joins no later notebook
        typed["backbones"] = expand(typed["backbones"])
    return {name: value for name, value in given.items() if name not in SHARED} | typed
