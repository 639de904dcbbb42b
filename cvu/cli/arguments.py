"""Gather a command's parameters from -f and -p, and check them against the notebooks that are to run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from papermill.iorw import NoDatesSafeLoader

from cvu._io.errors import InputError, unknown
from cvu._io.files import read_text
from cvu._io.yaml_text import parse_settings
from cvu.backbones.kinds import expand
from cvu.cli.notebooks import declared_parameters, shipped
from cvu.parameters import Parameters

# Notebooks copied from the first release lack these, and would run without them.
_INSTEAD = {"seed": "put the seed in the study, as in -p study '{seed: 7}'", "wordings": "leave it out"}


def gather(files: Iterable[Path], pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A later file wins over an earlier one, and -p over them all."""
    given: dict[str, Any] = {}
    for path in files:
        text = read_text(path)
        # Ours are read as a study file is, so that `no` and `1e-3` mean what they say; others as papermill would.
        literal = parse_settings(text, path)
        for name, value in parse_settings(text, path, NoDatesSafeLoader).items():
            given[str(name)] = (
                literal.get(name, value) if name in Parameters.model_fields and value is not None else value
            )
    return given | dict(pairs)


def common_parameters(given: dict[str, Any], notebooks: Sequence[Path]) -> Parameters:
    """Check the parameters that all notebooks share, and that some chosen notebook declares each of the rest."""
    valid = set(Parameters.model_fields).union(*map(declared_parameters, notebooks))
    for name in given.keys() - valid:
        if owners := [path.stem for path in shipped() if name in declared_parameters(path)]:
            raise InputError(f"The parameter '{name}' belongs to {', '.join(owners)}, which is not being run.")
        raise unknown("parameter", name, sorted(valid))
    parameters = Parameters.of(**{name: value for name, value in given.items() if name in Parameters.model_fields})
    # Matched once, so that a checkpoint which is saved meanwhile does not join the later notebooks.
    matched = tuple(expand(parameters.backbones))
    return parameters if matched == parameters.backbones else parameters.model_copy(update={"backbones": matched})


def require_declared(parameters: Parameters, notebooks: Sequence[Path]) -> None:
    for name, instead in _INSTEAD.items():
        for path in notebooks if getattr(parameters, name) is not None else ():
            if name not in declared_parameters(path):
                raise InputError(
                    f"{path} has no parameter '{name}'. Add it to the parameter cell and to `start`, or {instead}."
                )
