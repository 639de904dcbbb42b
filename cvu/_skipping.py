"""Pass over the cells of a notebook that need something which was not run."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from IPython import get_ipython

from cvu._io.errors import InputError


class NotRun:
    """Stands in for a result. It is false, and any other use of it raises."""

    def __bool__(self) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # IPython and copy probe for such names
            raise AttributeError(name)
        raise InputError("This needs something that was not run. A notebook skips the cells after the one with needs.")


class _Skipper(ast.NodeTransformer):
    """Empties a cell that reads a `NotRun`, and makes one of each name that the cell would have set.

    It keeps no state outside the notebook's variables, so running the cells again with other settings works.
    """

    def __init__(self, variables: dict[str, Any], on_skip: Callable[[], None]) -> None:
        self.variables, self.on_skip = variables, on_skip

    def visit_Module(self, node: ast.Module) -> ast.Module:
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        own = {each.id for each in names if isinstance(each.ctx, ast.Store)}
        own |= {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)} | set(_globals_set(node))
        if not any(isinstance(self.variables.get(each.id), NotRun) for each in names if each.id not in own):
            return node
        self.variables.update(dict.fromkeys(_globals_set(node), NotRun()))
        self.on_skip()
        return ast.Module([], [])


def _globals_set(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.alias(name, asname):
            yield asname or name.partition(".")[0]
        case ast.comprehension():  # its variables are its own
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _globals_set(child)


def skip_what_uses_it(on_skip: Callable[[], None]) -> NotRun:
    shell = get_ipython()
    if shell and not any(isinstance(each, _Skipper) for each in shell.ast_transformers):
        shell.ast_transformers.append(_Skipper(shell.user_ns, on_skip))
    return NotRun()
