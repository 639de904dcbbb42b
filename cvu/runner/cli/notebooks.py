"""Find notebooks, and read which parameters they take."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jupytext
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode
from pydantic import TypeAdapter

from cvu._io.errors import InputError, unknown
from cvu._io.files import NOTEBOOKS, fingerprint, read_text
from cvu._kernel.history import assignments, has_tag, own_cells
from cvu.runner.results import private
from cvu.runner.results.provenance import Entry

LAST_OF_THE_PAPER = 7
_FORMATS = {".ipynb": "ipynb", ".py": "py"}
_READERS: dict[type, TypeAdapter] = {bool: TypeAdapter(bool), int: TypeAdapter(int | float), float: TypeAdapter(float)}


@dataclass(frozen=True)
class Notebook:
    path: Path  # of an .ipynb file, or a jupytext source
    text: str
    is_shipped: bool = False

    @property
    def name(self) -> str:
        return self.path.stem

    def read(self) -> NotebookNode:
        """Without any parameters that papermill injected in an earlier run."""
        try:
            node = jupytext.reads(self.text, fmt=_FORMATS[self.path.suffix.lower()], as_version=4)
        except Exception as error:  # JSON, YAML, nbformat and jupytext each have errors of their own
            raise InputError(f"{self.path} is not a readable notebook: {' '.join(str(error).split())[:200]}") from None
        node.cells = [cell for cell in node.cells if not has_tag(cell, "injected-parameters")]
        return node

    @property
    def own_cells(self) -> list[str]:
        return own_cells(self.read().cells)

    @cached_property
    def _code(self) -> list[tuple[NotebookNode, ast.Module]]:
        code = []
        for cell in (cell for cell in self.read().cells if cell.cell_type == "code"):
            try:
                code.append((cell, ast.parse(TransformerManager().transform_cell(cell.source))))
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                if has_tag(cell, "parameters"):  # elsewhere the kernel will report it, with its cell
                    raise InputError(
                        f"{self.path}: the cell tagged `parameters` is not valid Python: {error}."
                    ) from None
        return code

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Of the parameters that it declares."""
        trees = [tree for cell, tree in self._code if has_tag(cell, "parameters")]
        return {name: value for tree in trees for name, value in assignments(tree).items()}

    @property
    def syntax(self) -> list[ast.AST]:
        return [node for _, tree in self._code for node in ast.walk(tree)]

    def taking(self, given: dict[str, Any]) -> dict[str, Any]:
        """Those that it declares. Text from -p becomes a number or a truth value where the default is one."""
        taken = {name: value for name, value in given.items() if name in self.defaults}
        for name, value in taken.items():
            if isinstance(value, str) and (reader := _READERS.get(type(self.defaults[name]))):
                with suppress(ValueError):  # it stays text
                    taken[name] = reader.validate_python(value)
        return taken

    def entry(self, parameters: dict[str, Any], folder: Path) -> Entry:
        """For a run in `folder`, before anything is loaded."""
        path = private.relative(self.path, folder)
        entry = Entry(source=path, sha256=fingerprint(self.own_cells), folder=str(folder), parameters=parameters)
        if self.is_shipped:
            return entry.model_copy(update={"source": self.name})
        return entry.model_copy(update={"reads": [path]} if self.path.exists() else {"source": "", "code": self.text})


def shipped() -> list[Notebook]:
    return [Notebook(path, read_text(path), is_shipped=True) for path in sorted(NOTEBOOKS.glob("[0-9]*.py"))]


def select(wanted: Iterable[str]) -> list[Notebook]:
    """By number, name or path. Nothing means the paper's, and `all` every one."""
    known = shipped()
    chosen: dict[str, Notebook] = {}
    for text in wanted:
        for notebook in _matches(text, known):
            if (first := chosen.setdefault(notebook.name, notebook).path).resolve() != notebook.path.resolve():
                raise InputError(f"{first} and {notebook.path} would be saved under one name. Rename one of them.")
    notebooks = [chosen[name] for name in sorted(chosen)] or known[: LAST_OF_THE_PAPER + 1]
    for notebook in notebooks:
        if notebook.is_shipped:
            _refuse_drift(notebook)
    return notebooks


def _matches(text: str, known: list[Notebook]) -> list[Notebook]:
    path = Path(text)
    if path.suffix.lower() not in ("", *_FORMATS) and path.is_file():
        raise InputError(
            f"{text} is not an .ipynb or .py notebook. A file of scores goes after -p backbones. "
            "If the shell expanded a pattern, put it in quotes."
        )
    matches = [each for each in known if text == "all" or path.stem.zfill(2) in (each.name, *each.name.split("_", 1))]
    if path.suffix.lower() in _FORMATS and (path.is_file() or path.name != text or not matches):
        return [Notebook(path, read_text(path))]
    if not matches:
        raise unknown("notebook", text, [each.name for each in known] + ["all"])
    return matches


def _refuse_drift(source: Notebook) -> None:
    """A number stands for the source and its executed notebook alike, and either may be the one that was edited."""
    paired = source.path.with_suffix(".ipynb")
    if paired.exists() and source.own_cells != Notebook(paired, read_text(paired)).own_cells:
        raise InputError(f"{source.path} and {paired.name} differ. Give the path of the one that you edited.")
