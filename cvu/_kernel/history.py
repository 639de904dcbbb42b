"""Which cells a kernel has run, and from which file.

A kernel is sent one cell at a time, and is never told whose they are. So the file has to be inferred. A script knows
its own path, and JupyterLab sets a variable. Under papermill, the path is on the command line of the kernel's parent.
"""

import ast
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from IPython import get_ipython

from cvu._io.progress import is_unattended

PAPERMILLS_HEADING = "# Parameters\n"  # how papermill begins the cell that it injects
PAPERMILLS_TAGS = ("injected-parameters", "papermill-error-cell-tag")


def cells_run() -> list[str]:
    """The code that has been run, the present cell included."""
    shell = get_ipython()
    if not shell:
        return []
    return [cell.strip() for cell in shell.history_manager.input_hist_raw[1:]]


def own_cells_run() -> list[str]:
    """The same, without any cell that may be papermill's."""
    return [cell for cell in cells_run() if not cell.startswith(PAPERMILLS_HEADING)]


def source_file() -> Path | None:
    """The script or notebook that is running, if that can be told."""
    if not get_ipython():
        candidates = [Path(getattr(sys.modules["__main__"], "__file__", ""))]
    elif is_unattended():
        candidates = _notebooks_on_the_command_line()
    else:
        candidates = [Path(Path(os.environ.get("JPY_SESSION_NAME", "")).name)]
    return next((path for path in candidates if path.is_file()), None)


def _notebooks_on_the_command_line() -> list[Path]:
    """Of the kernel's parent. It may name other notebooks too, so one counts only if it has every cell that has run."""
    names = [word for word in psutil.Process(os.getppid()).cmdline() if word.endswith(".ipynb")]
    folders = ["", os.environ.get("PWD", "")]  # the second is where papermill was, before --cwd
    paths = [Path(folder, name) for name in names for folder in folders]
    has_run = set(own_cells_run())
    return [path for path in paths if has_run.issubset(own_cells(read_cells(path)))]


def read_cells(path: Path) -> list[Any]:
    """A file that cannot be read has none."""
    import jupytext  # it takes a moment, and a kernel of `cvu run` does not need it

    with suppress(OSError, ValueError):
        return jupytext.read(path).cells
    return []


def own_cells(cells: list[Any]) -> list[str]:
    """What the author wrote, whether or not papermill has executed it since."""
    return [cell.source.strip() for cell in cells if not has_tag(cell, *PAPERMILLS_TAGS)]


def has_tag(cell: Any, *tags: str) -> bool:
    return any(tag in tags for tag in cell.metadata.get("tags", ()))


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
