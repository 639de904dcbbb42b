"""Gather a command's parameters from -f and -p, and check them against the notebooks that are to run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from papermill.iorw import NoDatesSafeLoader

from cvu._io.errors import InputError, unknown
from cvu._io.yaml_text import parse_settings, read_yaml
from cvu.backbones.kinds import expand
from cvu.cli.notebooks import declared_parameters, ignored_parameters, own_parameters_of_any, shipped
from cvu.cli.provenance import CHANGE_NO_NUMBER
from cvu.parameters import Parameters


def gather(files: Iterable[Path], pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A later file wins over an earlier one, and -p over them all."""
    given: dict[str, Any] = {}
    for path in files:
        text = read_yaml(path)
        # Ours are read as a study file is, so that `no` and `1e-3` mean what they say; others as papermill would.
        literal = parse_settings(text, path)
        for name, value in parse_settings(text, path, NoDatesSafeLoader).items():
            given[str(name)] = (
                literal.get(name, value) if name in Parameters.model_fields and value is not None else value
            )
    return given | dict(pairs)


def common_parameters(given: dict[str, Any], notebooks: Sequence[Path]) -> Parameters:
    """Check the parameters that all notebooks share, and that some chosen notebook declares each of the rest."""
    owned = own_parameters_of_any(notebooks)
    valid = owned | set(Parameters.model_fields)
    for name in given.keys() - valid:
        if owners := [path.stem for path in shipped() if name in declared_parameters(path)]:
            raise InputError(f"The parameter '{name}' belongs to {', '.join(owners)}, which is not being run.")
        raise unknown("parameter", name, sorted(valid))
    parameters = Parameters.of(**{name: value for name, value in given.items() if name not in owned})
    # Matched once, so that a checkpoint which is saved meanwhile does not join the later notebooks.
    matched = tuple(expand(parameters.backbones))
    return parameters if matched == parameters.backbones else parameters.model_copy(update={"backbones": matched})


def require_used(given: dict[str, Any], notebooks: Sequence[Path]) -> None:
    """A shared parameter that a notebook ignores would be recorded, though it was not what ran."""
    wanted = {name for name, value in given.items() if value is not None} - CHANGE_NO_NUMBER
    for path in notebooks:
        if ignored := sorted(ignored_parameters(path, wanted)):
            names = ", ".join(f"{name}={name}" for name in ignored)
            otherwise = " Or put the seed in the study, as in -p study '{seed: 7}'." if "seed" in ignored else ""
            raise InputError(
                f"{path} would ignore {', '.join(ignored)}. Each needs a line in the cell tagged `parameters`, "
                f"and to be passed on, as in start(…, {names}).{otherwise}"
            )
