"""Find the parameters that papermill has injected, and refuse those that would do nothing.

papermill only warns of a name that the notebook does not declare, and then runs it with the defaults. A sweep over
`epsilom` would be one run, many times. The kernel can see the mistake in its history: papermill's cell follows the one
that declares the parameters, and sets a name which no earlier cell has set.
"""

import ast
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from IPython import get_ipython

from cvu._io.errors import InputError, unknown
from cvu._io.progress import is_unattended
from cvu._kernel.history import PAPERMILLS_HEADING, assignments, cells_run, own_cells, read_cells, source_file
from cvu.parameters import SHARED

_PATHS = ("PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH")  # what --inject-paths adds


class InjectedCell(NamedTuple):
    place: int  # in the kernel's history
    values: dict[str, Any]


def parameters() -> dict[str, Any]:
    """What papermill has injected, if anything. It raises if one of them would do nothing."""
    history = cells_run()
    if not any(cell.startswith(PAPERMILLS_HEADING) for cell in history):
        return {}
    source = source_file()
    injected = find(history, source)
    if injected is None:
        return {}

    earlier = [_assigned_by(cell) for cell in history[: injected.place]]
    defaults = {name: value for cell in earlier for name, value in cell.items()}
    given = {name: value for name, value in injected.values.items() if name in defaults or name not in _PATHS}
    # Without the source, a cell that follows no declarations may as well be the notebook's own.
    follows_declarations = bool(earlier and earlier[-1])
    if source or follows_declarations:
        _refuse_undeclared(given, defaults, is_certain=source is not None)
    _refuse_false_as_text(given, defaults)
    return given


def find(history: list[str], source: Path | None) -> InjectedCell | None:
    """The last cell that has papermill's heading, is not in the source, and holds nothing but values."""
    if not is_unattended():
        return None
    own = own_cells(read_cells(source)) if source else []
    for place, cell in reversed(list(enumerate(history))):
        if cell.startswith(PAPERMILLS_HEADING) and cell not in own:
            with suppress(NameError, ImportError, SyntaxError):
                return InjectedCell(place, _values_in(cell))
    return None


def _values_in(cell: str) -> dict[str, Any]:
    """Run it again, apart. papermill writes literals and `float('inf')`, so a cell that needs more is not its own."""
    values: dict[str, Any] = {}
    exec(cell, {"__builtins__": {"float": float}}, values)
    return values


def _assigned_by(cell: str) -> dict[str, Any]:
    with suppress(SyntaxError):
        return assignments(ast.parse(get_ipython().transform_cell(cell)))
    return {}


def _refuse_undeclared(given: dict[str, Any], defaults: dict[str, Any], *, is_certain: bool) -> None:
    undeclared = sorted(given.keys() - defaults.keys())
    if not undeclared:
        return
    name = undeclared[0]
    if name in SHARED:
        message = f"The notebook would ignore {name}. Add it to the first cell tagged `parameters`."
    else:
        message = str(unknown("parameter", name, sorted(defaults)))
    if not is_certain:
        heading = PAPERMILLS_HEADING.strip()
        message += f" If it is set by a cell of the notebook's own, change that cell's line `{heading}`."
    raise InputError(message)


def _refuse_false_as_text(given: dict[str, Any], defaults: dict[str, Any]) -> None:
    for name, value in given.items():
        is_switch = isinstance(defaults.get(name), bool)
        if is_switch and isinstance(value, str) and value.lower() in ("false", "no", "off"):
            raise InputError(f"{name}: papermill passes {value} as text, which counts as true. Write False.")
