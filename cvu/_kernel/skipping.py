"""Pass over the cells of a notebook that need something which was not run.

What was not computed does not exist. So a cell that reads a `NotRun` is not executed, and every variable that it would
have set becomes a `NotRun` too, even one that had a value. Only its imports are carried out.

The alternative is an `if` at the top of every later cell. IPython offers each cell's syntax tree for rewriting before
it runs, and that is where `_Skipper` puts an empty cell in its place.
"""

import ast
import dis
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

from IPython import get_ipython

from cvu._io.errors import InputError


class NotRun:
    """Stands in for a result, and for all that would follow from it. It is false, and any other use of it raises."""

    was_reported = False

    def __bool__(self) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # IPython and copy probe for such names
            raise AttributeError(name)
        raise InputError("This needs something that was not run. A notebook skips the cells after the one with needs.")


class _Skipper(ast.NodeTransformer):
    def __init__(self, variables: dict[str, Any], on_skip: Callable[[str], None]) -> None:
        self.variables, self.on_skip = variables, on_skip

    def visit_Module(self, cell: ast.Module) -> ast.Module:
        lacking = [name for name in _reads(cell) if isinstance(self.variables.get(name), NotRun)]
        if not lacking:
            return cell
        missing = self.variables[lacking[0]]
        self._mark_results_as(missing, cell)
        self._run_imports(missing, cell)
        if not missing.was_reported:
            missing.was_reported = True
            self.on_skip(lacking[0])
        return ast.Module(body=[], type_ignores=[])

    def _mark_results_as(self, missing: NotRun, cell: ast.Module) -> None:
        for name in _globals_set(cell, self.variables):
            is_module = isinstance(self.variables.get(name), ModuleType)  # as in `plt.rcParams[…] = …`
            if not is_module:
                self.variables[name] = missing

    def _run_imports(self, missing: NotRun, cell: ast.Module) -> None:
        """Later cells may count on them. One that fails, or stands inside a block, leaves its name `missing`."""
        for node in ast.walk(cell):
            if isinstance(node, ast.alias):
                name = node.asname or node.name.partition(".")[0]
                self.variables.setdefault(name, missing)
        for statement in cell.body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                with suppress(ImportError):
                    exec(ast.unparse(statement), self.variables)


def _reads(cell: ast.Module) -> list[str]:
    """The variables that a cell reads before it has set them. Python's compiler knows their order and their scopes."""
    try:
        with warnings.catch_warnings(action="ignore"):  # IPython compiles it again, and reports what is wrong
            code = compile(ast.fix_missing_locations(cell), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError:
        return []
    set_so_far: set[str] = set()
    read: list[str] = []
    read_when_called: list[str] = []
    for step in dis.get_instructions(code):
        operand = step.argval
        if step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            set_so_far.add(operand)
        elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL") and operand not in set_so_far:
            read.append(operand)
        elif isinstance(operand, CodeType) and operand.co_name.isidentifier():  # a function or a class
            read_when_called += _globals_read(operand)
        elif isinstance(operand, CodeType):  # a comprehension or a lambda
            read += [name for name in _globals_read(operand) if name not in set_so_far]
    # A function may use a variable that the cell sets only after defining it.
    return read + [name for name in read_when_called if name not in set_so_far]


def _globals_read(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _globals_read(step.argval)


def _globals_set(node: ast.AST, variables: dict[str, Any]) -> Iterator[str]:
    """The variables that it assigns, whole or in part."""
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            yield name
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.Subscript(ast.Name(name), ast.Constant(key), ast.Store()) if isinstance(variables.get(name), dict):
            if key in variables[name]:  # or it only stays without that entry
                yield name
        case ast.Subscript(whole, ctx=ast.Store()) | ast.Attribute(whole, ctx=ast.Store()):
            while isinstance(whole, ast.Subscript | ast.Attribute):
                whole = whole.value
            if isinstance(whole, ast.Name):
                yield whole.id
        case ast.comprehension():  # its variables are its own
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _globals_set(child, variables)


def watch_cells(on_skip: Callable[[str], None]) -> None:
    """From now on. `on_skip` gets the name of a missing variable, at the first cell that it stops."""
    shell = get_ipython()
    if shell and not any(isinstance(each, _Skipper) for each in shell.ast_transformers):
        shell.ast_transformers.append(_Skipper(shell.user_ns, on_skip))
