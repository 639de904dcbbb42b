"""Pass over the cells of a notebook that need something which was not run.

What was not computed does not exist. So a cell that reads a `NotRun` is not executed, and every variable that it would
have set becomes a `NotRun` too, even one that had a value. Only its imports are carried out.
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

    def visit_Module(self, node: ast.Module) -> ast.Module:
        lacking = [name for name in _reads(node) if isinstance(self.variables.get(name), NotRun)]
        if not lacking:
            return node
        missing = self.variables[lacking[0]]
        for name in _globals_set(node, self.variables):
            if not isinstance(self.variables.get(name), ModuleType):  # as in `plt.rcParams[…] = …`
                self.variables[name] = missing
        for alias in (each for each in ast.walk(node) if isinstance(each, ast.alias)):
            self.variables.setdefault(alias.asname or alias.name.partition(".")[0], missing)
        for statement in node.body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                with suppress(ImportError):  # only what is skipped may have needed it
                    exec(ast.unparse(statement), self.variables)
        if not missing.was_reported:
            missing.was_reported = True
            self.on_skip(lacking[0])
        return ast.Module([], [])


def _reads(cell: ast.Module) -> list[str]:
    """The variables that a cell reads before it has set them. Python's compiler knows their order and their scopes."""
    try:
        with warnings.catch_warnings(action="ignore"):  # IPython compiles it again, and reports what is wrong
            code = compile(ast.fix_missing_locations(cell), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError:
        return []
    own, read, read_when_called = set(), [], list[str]()
    for step in dis.get_instructions(code):
        if step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            own.add(step.argval)
        elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL") and step.argval not in own:
            read.append(step.argval)
        elif isinstance(inner := step.argval, CodeType) and inner.co_name.isidentifier():  # a function or a class
            read_when_called += _globals_read(inner)
        elif isinstance(inner, CodeType):  # a comprehension or a lambda
            read += [name for name in _globals_read(inner) if name not in own]
    return read + [name for name in read_when_called if name not in own]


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
