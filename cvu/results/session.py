"""What a kernel can find out for itself: which notebook it runs, and what papermill injected into it."""

import ast
import multiprocessing
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import psutil
from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionResult

from cvu._io.errors import InputError, unknown
from cvu._io.files import fingerprint
from cvu._io.progress import is_unattended
from cvu.parameters import SHARED
from cvu.results import private
from cvu.results.provenance import Entry

_INJECTED = "# Parameters\n"  # how papermill begins its cell
_ADDED = ("injected-parameters", "papermill-error-cell-tag")  # the tags of papermill's cells
_PATHS = ("PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH")  # what --inject-paths adds


def is_kernel() -> bool:
    """False in a script, and in a worker that a notebook has started."""
    return bool(get_ipython()) and not multiprocessing.parent_process()


def cells() -> list[str]:
    """The code that has been run, the present cell included."""
    shell = get_ipython()
    return [cell.strip() for cell in shell.history_manager.input_hist_raw[1:]] if shell else []


def injected() -> dict[str, Any]:
    """papermill only warns of a name that the notebook does not declare, and then runs it with the default."""
    run = cells()
    if not any(cell.startswith(_INJECTED) for cell in run):
        return {}
    source = _source()
    place, given = _find_injected(run, source)
    defaults = {name: value for cell in run[:place] for name, value in _assigned(cell).items()}
    given = {name: value for name, value in given.items() if name in defaults or name not in _PATHS}
    # papermill's cell follows the one that declares the parameters. Any other may be the notebook's own.
    follows_declarations = place > 0 and bool(_assigned(run[place - 1]))
    if (source or follows_declarations) and (strangers := sorted(given.keys() - defaults.keys())):
        if strangers[0] in SHARED:
            error = f"The notebook would ignore {strangers[0]}. Add it to the first cell tagged `parameters`."
        else:
            error = str(unknown("parameter", strangers[0], sorted(defaults)))
        if not source:
            error += f" If it is set by a cell of the notebook's own, change that cell's line `{_INJECTED.strip()}`."
        raise InputError(error)
    for name, value in given.items():
        if isinstance(defaults.get(name), bool) and isinstance(value, str) and value.lower() in ("false", "no", "off"):
            raise InputError(f"{name}: papermill passes {value} as text, which counts as true. Write False.")
    return given


def notebook(is_unattended: bool, saved: list[str]) -> tuple[str, Entry]:
    """Its name, and its entry before anything is loaded.

    Without a source it is known by its code or, if a person types that, by the first thing that it has `saved`.
    """
    given, source = injected(), _source()
    if source:
        path, digest = private.relative(source), fingerprint(own_cells(_read(source)))
        return source.stem, Entry(source=path, sha256=digest, parameters=given, reads=[path])
    digest = fingerprint([cell for cell in cells() if not cell.startswith(_INJECTED)] if is_unattended else saved[:1])
    return f"notebook-{digest[:8]}", Entry(source="", sha256=digest, parameters=given)


class LastCell(NamedTuple):
    code: str
    n_copies: int  # earlier cells may have the same code
    may_fail: bool

    def has_ended_with(self, result: ExecutionResult) -> bool:
        if result.info.raw_cell.strip() != self.code or 0 < cells().count(self.code) < self.n_copies:
            return False
        return result.success or (self.may_fail and not isinstance(result.error_in_exec, KeyboardInterrupt))


def last_cell() -> LastCell | None:
    """Of those that papermill executes. It is None if the source is not known."""
    if not (source := _source()):
        return None
    with_code = [cell for cell in _read(source).cells if cell.cell_type == "code" and cell.source.strip()]
    executed = [cell for cell in with_code if not has_tag(cell, "skip-execution", *_ADDED)]
    if not executed:
        return None
    code = [cell.source.strip() for cell in executed]
    return LastCell(code[-1], code.count(code[-1]), has_tag(executed[-1], "raises-exception"))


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
        words = [word for word in psutil.Process(os.getppid()).cmdline() if word.endswith(".ipynb")]
        paths = [Path(folder, word) for word in words for folder in ("", os.environ.get("PWD", ""))]  # before --cwd
        found = [str(path) for path in paths if run <= set(own_cells(_read(path)))]
    return next((Path(path) for path in found if Path(path).is_file()), None)


def _read(path: Path) -> Any:
    """One that cannot be read has no cells."""
    import jupytext  # it takes a moment, and only a kernel without a brief needs it

    with suppress(OSError, ValueError):
        return jupytext.read(path)
    return SimpleNamespace(cells=[])


def own_cells(notebook: Any) -> list[str]:
    """What its author wrote, whether or not it has been executed."""
    return [cell.source.strip() for cell in notebook.cells if not has_tag(cell, *_ADDED)]


def has_tag(cell: Any, *tags: str) -> bool:
    return any(tag in tags for tag in cell.metadata.get("tags", ()))


def _find_injected(run: list[str], source: Path | None) -> tuple[int, dict[str, Any]]:
    """The cell's place and its values. It is not in the source, and uses no name but `float`, as in `float('inf')`."""
    own = own_cells(_read(source)) if source else []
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
