"""Find notebooks, and read from their code which parameters they take and which designs they need."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from IPython.core.inputtransformer2 import TransformerManager
from pydantic import TypeAdapter

from cvu._io.errors import InputError, unknown
from cvu._io.files import NOTEBOOKS, file_sha256, inner_name, read_text
from cvu.parameters import Parameters

LAST_OF_THE_PAPER = 7
_STARTS = {"start", "cvu.start", "notebook.start", "cvu.notebook.start"}
_SHARED_LATER = {"seed", "wordings", "base"}  # in the first release, a notebook could use these names for its own
_FORMATS = {".ipynb": "ipynb", ".py": "py"}
_SAVED = {"show": ("tables", (".csv", ".tex")), "show_figure": ("figures", (".png", ".pdf"))}
_READERS: dict[type, TypeAdapter] = {bool: TypeAdapter(bool), int: TypeAdapter(int | float), float: TypeAdapter(float)}


def shipped() -> list[Path]:
    """Executed, or as its source where the wheel leaves that out."""
    executed = [path.with_suffix(".ipynb") for path in sorted(NOTEBOOKS.glob("[0-9]*.py"))]
    return [path if path.exists() else path.with_suffix(".py") for path in executed]


def select(wanted: Iterable[str]) -> list[Path]:
    """By number, name or path. Nothing means the paper's, and `all` every one."""
    known = shipped()
    chosen: dict[str, Path] = {}
    for text in wanted:
        given = Path(text)
        if given.suffix.lower() not in ("", *_FORMATS) and given.is_file():
            raise InputError(f"{text} is no .ipynb or .py notebook. If the shell expanded a pattern, put it in quotes.")
        matches = [
            path for path in known if text == "all" or given.stem.zfill(2) in (path.stem, path.stem[:2], path.stem[3:])
        ]
        if given.suffix.lower() in _FORMATS and (given.is_file() or given.name != text or not matches):
            matches = [given]
        if not matches:
            raise unknown("notebook", text, [path.stem for path in known] + ["all"])
        for path in matches:
            if chosen.setdefault(path.stem, path).resolve() != path.resolve():
                raise InputError(f"{chosen[path.stem]} and {path} would be saved under one name. Rename one of them.")
    return sorted(chosen.values(), key=lambda path: path.name) or known[: LAST_OF_THE_PAPER + 1]


def name_of(path: Path) -> str:
    """Text that `select` turns into this notebook again, in any folder."""
    return path.stem if path in shipped() else str(path.resolve())


def read(path: Path) -> nbformat.NotebookNode:
    """An .ipynb file, or a jupytext source."""
    text = read_text(path)
    try:
        return jupytext.reads(text, fmt=_FORMATS.get(path.suffix.lower(), "ipynb"), as_version=4)
    except Exception as error:  # JSON, YAML, nbformat and jupytext each have errors of their own
        raise InputError(f"{path} is not a readable notebook: {' '.join(str(error).split())[:200]}") from None


def _syntax(path: Path, tag: str | None = None) -> list[ast.AST]:
    """Every node of the code cells, or of those with a tag. A command asks a dozen times, so they are kept."""
    return _kept_syntax(path, tag, file_sha256(path))


@lru_cache(maxsize=128)
def _kept_syntax(path: Path, tag: str | None, _: str) -> list[ast.AST]:
    nodes: list[ast.AST] = []
    for cell in read(path).cells:
        if cell.cell_type == "code" and (tag is None or tag in cell.metadata.get("tags", [])):
            try:
                nodes += ast.walk(ast.parse(TransformerManager().transform_cell(cell.source)))
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                if tag:  # elsewhere the kernel will report it, with its cell
                    raise InputError(f"{path}: the cell tagged `{tag}` is not valid Python: {error}.") from None
    return nodes


def declared_parameters(path: Path) -> set[str]:
    nodes = _syntax(path, "parameters")
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def own_parameters(path: Path) -> set[str]:
    """Those that are not shared, or that the notebook reads for a purpose of its own and keeps from `start`."""
    declared, nodes = declared_parameters(path), _syntax(path)
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) in _STARTS]
    keywords = {keyword.arg for call in calls for keyword in call.keywords}  # None stands for **
    kept = set() if None in keywords else _SHARED_LATER & _names_read(nodes) - keywords
    return declared - (set(Parameters.model_fields) - kept)


def own_parameters_of_any(paths: Iterable[Path]) -> set[str]:
    return {name for path in paths for name in own_parameters(path)}


def ignored_parameters(path: Path, names: set[str]) -> set[str]:
    """Those of `names` that a notebook which calls `start` does not declare, or never reads."""
    nodes = _syntax(path)
    calls = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    if not calls & _STARTS:
        return set()
    reads_all = calls & {"globals", "locals", "vars"}
    return names - (declared_parameters(path) if reads_all else declared_parameters(path) & _names_read(nodes))


def _names_read(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def parameters_for(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    """Those that the notebook declares. Text from -p becomes a number or a truth value where the default is one."""
    declared = declared_parameters(path)
    taken = {name: value for name, value in given.items() if name in declared}
    for node in _syntax(path, "parameters"):
        match node:
            case ast.Assign([ast.Name(name)], default) | ast.AnnAssign(ast.Name(name), _, ast.expr() as default):
                if isinstance(taken.get(name), str):
                    taken[name] = _like(default, taken[name])
    return taken


def _like(default: ast.expr, text: str) -> Any:
    with suppress(ValueError, TypeError, KeyError):  # it stays text
        return _READERS[type(ast.literal_eval(default))].validate_python(text)
    return text


def declared_designs(path: Path) -> list[list[str]]:
    """A notebook declares a design by passing it to `run.vary`. Each is its name, then its literal arguments."""
    calls = []
    for node in _syntax(path):
        match node:
            case ast.Call(ast.Attribute(attr="vary"), [ast.Attribute(attr=design) | ast.Name(design), *arguments]):
                calls.append([design, *(str(each.value) for each in arguments if isinstance(each, ast.Constant))])
    return calls


def declared_backbones(paths: Iterable[Path], given: dict[str, Any]) -> list[Any]:
    """Those of the `given` parameters that a notebook passes to `include`."""
    calls = (call.args for path in paths for call in _calls(path, "include"))
    names = [arguments[1].id for arguments in calls if len(arguments) == 2 and isinstance(arguments[1], ast.Name)]
    return [given[name] for name in names if given.get(name)]


def declared_photos(paths: Iterable[Path], given: dict[str, Any]) -> list[Any]:
    """The parameters that notebooks pass to `search_photos`, with the built-in cues. None is the shipped folder."""
    found = []
    for path in paths:
        for call in _calls(path, "search_photos"):
            match call:
                case ast.Call(args=[ast.Name(name)]) if name in declared_parameters(path) and not _has_cues(call):
                    found += [given[name]] if name in given else [None] if _default_is_none(path, name) else []
    return list(dict.fromkeys(found))


def _has_cues(call: ast.Call) -> bool:
    return any(keyword.arg == "cues" for keyword in call.keywords)


def _default_is_none(path: Path, name: str) -> bool:
    return any(
        isinstance(node, ast.Assign) and ast.unparse(node) == f"{name} = None" for node in _syntax(path, "parameters")
    )


def needs_the_study(path: Path) -> bool:
    """False for a notebook that brings evidence of its own and starts no run, so that nothing is scored in vain."""
    return any(_calls(path, "start")) or not any(_calls(path, "search_photos", "read_evidence", "analyse_utilities"))


def _calls(path: Path, *functions: str) -> Iterator[ast.Call]:
    calls = (node for node in _syntax(path) if isinstance(node, ast.Call))
    return (call for call in calls if ast.unparse(call.func).rpartition(".")[2] in functions)


def declared_files(path: Path) -> list[str]:
    """The tables and figures that a notebook saves under names that stand in its code."""
    files = []
    for node in _syntax(path):
        match node:
            case ast.Call(ast.Attribute(attr=function) | ast.Name(function), arguments, keywords) if function in _SAVED:
                folder, suffixes = _SAVED[function]
                for name in [*arguments[1:2], *(each.value for each in keywords if each.arg == "name")]:
                    if isinstance(name, ast.Constant):
                        files += [f"{folder}/{inner_name(str(name.value))}{suffix}" for suffix in suffixes]
    return files
