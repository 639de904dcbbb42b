"""What a kernel can find out for itself: which notebook it runs, and what papermill injected into it."""

import ast
import json
import multiprocessing
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from IPython import get_ipython

from cvu._io.errors import InputError, unknown
from cvu._io.files import file_sha256, fingerprint
from cvu._io.progress import is_unattended
from cvu.parameters import SHARED
from cvu.results import private
from cvu.results.provenance import Entry

_INJECTED = "# Parameters\n"  # how papermill begins its cell


def is_kernel() -> bool:
    """False in a script, and in a worker that a notebook has started."""
    return bool(get_ipython()) and not multiprocessing.parent_process()


def cells() -> list[str]:
    """The code that has been run, the present cell included."""
    shell = get_ipython()
    return [cell.strip() for cell in shell.history_manager.input_hist_raw[1:]] if shell else []


def injected() -> dict[str, Any]:
    """papermill only warns of a name that the notebook does not declare, and then runs it with the default."""
    run, source = cells(), _source()
    place, given = _find_injected(run, source)
    declared = {name for cell in run[:place] for name in _assigned(cell)}
    # Without the source, a cell that only looks like papermill's may be the notebook's own.
    if (source or declared & SHARED) and (strangers := sorted(given.keys() - declared)):
        if strangers[0] in SHARED:
            raise InputError(f"The notebook would ignore {strangers[0]}. Add it to the first cell tagged `parameters`.")
        raise unknown("parameter", strangers[0], sorted(declared))
    return given


def notebook() -> tuple[str, Entry]:
    """Its name, and its entry before anything is loaded. Without a source, the code that ran stands in for it."""
    given, source = injected(), _source()
    if source:
        path = private.relative(source)
        return source.stem, Entry(source=path, sha256=file_sha256(source), parameters=given, reads=[path])
    digest = fingerprint([cell for cell in cells() if not cell.startswith(_INJECTED)])
    return f"notebook-{digest[:8]}", Entry(source="", sha256=digest, parameters=given)


def code() -> str:
    """What has been run, as a jupytext source that takes the same parameters."""
    run = cells()
    place, given = _find_injected(run, None)
    if not given:
        return "".join(f"# %%\n{cell}\n\n" for cell in run)
    run[place] = "\n".join(f"{name} = {value!r}" for name, value in private.without_secret_values(given).items())
    markers = ['# %% tags=["parameters"]'] * (place + 1) + ["# %%"] * len(run)
    return "".join(f"{marker}\n{cell}\n\n" for marker, cell in zip(markers, run))


def _source() -> Path | None:
    """A script, JupyterLab's notebook, or the one on the command line of the program that started the kernel."""
    if not get_ipython():
        found = [getattr(sys.modules["__main__"], "__file__", "")]
    elif not is_unattended():
        found = [Path(os.environ.get("JPY_SESSION_NAME", "")).name]
    else:
        run = {cell for cell in cells() if not cell.startswith(_INJECTED)}
        words = psutil.Process(os.getppid()).cmdline()
        found = [word for word in words if word.endswith(".ipynb") and run <= _own_cells(Path(word))]
    return next((Path(path) for path in found if Path(path).is_file()), None)


def _own_cells(path: Path) -> set[str]:
    with suppress(OSError, ValueError, KeyError):
        every = json.loads(path.read_bytes())["cells"]
        own = [cell for cell in every if "injected-parameters" not in cell["metadata"].get("tags", ())]
        return {"".join(cell["source"]).strip() for cell in own}
    return set()


def _find_injected(run: list[str], source: Path | None) -> tuple[int, dict[str, Any]]:
    """The cell's place and its values. It is not in the source, and uses no name but `float`, as in `float('inf')`."""
    own = _own_cells(source) if source else set()
    for place, cell in reversed(list(enumerate(run))):
        if is_unattended() and cell.startswith(_INJECTED) and cell not in own:
            with suppress(NameError, ImportError, SyntaxError):
                given: dict[str, Any] = {}
                exec(cell, {"__builtins__": {"float": float}}, given)
                return place, given
    return 0, {}


def _assigned(cell: str) -> dict[str, Any]:
    with suppress(SyntaxError):
        return assignments(ast.parse(get_ipython().transform_cell(cell)))
    return {}


def assignments(tree: ast.Module) -> dict[str, Any]:
    """The names that a cell sets, with their values where those are literals.

    >>> assignments(ast.parse("k: int = 3\\nlow, high = bounds()"))
    {'k': 3, 'low': None, 'high': None}
    """
    found = {node.id: None for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                with suppress(ValueError, TypeError):
                    found[name] = ast.literal_eval(value)
    return found
