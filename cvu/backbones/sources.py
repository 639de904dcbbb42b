"""The Python source behind a user's function: found and hashed without running it, and then imported afresh."""

import ast
import importlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from cvu._io.errors import InputError
from cvu._io.files import MAX_TEXT_BYTES, fingerprint, read_bytes, user_path

_INSTALLED = [
    Path(folder).resolve()
    for folder in (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
]


@dataclass(frozen=True)
class Source:
    name: str  # the module's
    file: Path
    root: Path  # the folder that it is imported from

    @classmethod
    def find(cls, text: str) -> "Source":
        """From `scorer.py` or `package.module`."""
        if text.endswith(".py"):
            if not (file := user_path(text).resolve()).is_file():
                raise InputError(f"backbones: there is no file {text}.")
            return cls(f"_cvu_{fingerprint(str(file))[:12]}", file, file.parent)
        if all(map(str.isidentifier, parts := text.split("."))):
            for root in [Path.cwd(), *_homes(parts[0])]:
                if found := _file_of(root, parts):
                    return cls(text, found, root)
        raise InputError(f"backbones: there is no Python module '{text}', in this folder or installed.")

    def code(self) -> dict[Path, str]:
        """This file and, in turn, the user's own files that it imports. Comments and layout are left out."""
        roots = [self.root, Path.cwd(), *(Path(folder).resolve() for folder in sys.path)]
        own = [root for root in roots if not any(map(root.is_relative_to, _INSTALLED))]
        package = self.name.split(".")
        found: dict[Path, str] = {}
        waiting = [self.file, *_files_on_the_way(self.root, package)]
        while waiting:
            if (file := waiting.pop()) in found:
                continue
            tree = _parsed(file)
            found[file] = ast.unparse(tree)
            for level, parts in _imports(tree):
                if level:
                    homes = list(file.parents[level - 1 : level])
                else:  # of an installed library, only the function's own package counts
                    homes = [self.root] if parts[0] == package[0] else [] if parts[0] == "cvu" else own
                waiting += next(filter(None, (_files_on_the_way(home, parts) for home in homes)), [])
        return found

    @property
    def identity(self) -> str:
        """It does not depend on where the files lie."""
        code = self.code()
        return fingerprint(code.pop(self.file), sorted((file.name, text) for file, text in code.items()))

    def load(self) -> ModuleType:
        """Run it as it is on disk now, though an earlier state of it was imported or compiled."""
        files = self.code()
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if name != "__main__" and isinstance(file, str) and Path(file).resolve() in files:
                del sys.modules[name]
        for file in files:
            with suppress(OSError):  # bytecode goes by size and whole seconds, so it can miss a quick edit
                Path(importlib.util.cache_from_source(str(file))).unlink()
        # These stay, as for a script, since the function may import more when it is called.
        first = [*dict.fromkeys(str(root) for root in (self.root, Path.cwd()) if root not in _INSTALLED)]
        sys.path[:] = [*first, *(folder for folder in sys.path if folder not in first)]
        importlib.invalidate_caches()
        if not self.name.startswith("_cvu_"):
            return importlib.import_module(self.name)
        spec = importlib.util.spec_from_file_location(self.name, self.file)
        assert spec and spec.loader
        sys.modules[self.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def _homes(top: str) -> list[Path]:
    """The folders from which Python would import this top-level name. Nothing is run."""
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            return [Path(each).resolve().parent for each in spec.submodule_search_locations or [spec.origin or ""]]
    return []


def _file_of(root: Path, parts: list[str]) -> Path | None:
    path = root.joinpath(*parts)
    return next((file.resolve() for file in (path / "__init__.py", Path(f"{path}.py")) if file.is_file()), None)


def _files_on_the_way(root: Path, parts: list[str]) -> list[Path]:
    """Importing `a.b` runs `a` too."""
    return [file for end in range(len(parts)) if (file := _file_of(root, parts[: end + 1]))]


def _imports(tree: ast.AST) -> Iterator[tuple[int, list[str]]]:
    """The leading dots and the parts of each name that may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            yield from ((node.level, [*module, alias.name]) for alias in node.names)


def _parsed(file: Path) -> ast.AST:
    content = read_bytes(file, MAX_TEXT_BYTES)
    try:
        return ast.parse(content, file.name)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid Python in UTF-8: {error}.") from None
