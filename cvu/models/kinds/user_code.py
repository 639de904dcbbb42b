"""The Python source behind a user's function: found and hashed without running it, and then imported afresh."""

import ast
import importlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from cvu._io.errors import InputError
from cvu._io.files import MAX_TEXT_BYTES, fingerprint, read_bytes, user_path

_INSTALLED = [
    Path(folder).resolve()
    for folder in (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
]
_NOT_THE_USERS = ("cvu.", "__main__", "__mp_main__", "_remote_module")


class Code(NamedTuple):
    texts: dict[Path, str]  # without comments and layout
    packages: set[str]  # the top-level names under which they are imported


class UserModule:
    """`scorer.py` or `package.module`."""

    def __init__(self, text: str) -> None:
        self.is_script = text.endswith(".py")
        if self.is_script:
            self.file = user_path(text).resolve()
            if not self.file.is_file():
                raise InputError(f"backbones: there is no file {text}.")
            self.name, self.root = self.file.stem, self.file.parent
        else:
            parts = text.split(".")
            roots = [Path.cwd(), *_homes(parts[0])] if all(map(str.isidentifier, parts)) else []
            if not (found := [(root, file) for root in roots if (file := _file_of(root, parts))]):
                raise InputError(f"backbones: there is no Python module '{text}', in this folder or installed.")
            self.name, (self.root, self.file) = text, found[0]
        # Fixed now, since the code may change the path or the current folder.
        self._first = [root for root in dict.fromkeys([self.root, Path.cwd()]) if not _is_installed(root)]
        on_the_path = [Path(each).resolve() for each in sys.path]
        self._roots = [*self._first, *(root for root in on_the_path if not _is_installed(root))]

    def read(self) -> Code:
        """This file and, in turn, the user's own files that its import statements name."""
        package = [] if self.is_script else self.name.split(".")
        code, waiting = Code({}, set(package[:1])), [self.file, *_files_on_the_way(self.root, package)]
        while waiting:
            if (file := waiting.pop()) in code.texts:
                continue
            tree = _parsed(file)
            code.texts[file] = ast.unparse(tree)
            for level, parts in _imports(tree):
                if level:
                    homes = list(file.parents[level - 1 : level])
                elif parts[:1] == package[:1]:  # of an installed library, only the function's own package counts
                    homes = [self.root]
                else:
                    homes = [] if parts[0] == "cvu" else self._roots
                files = next(filter(None, (_files_on_the_way(home, parts) for home in homes)), [])
                waiting += files
                if files and not level:
                    code.packages.add(parts[0])
        return code

    @property
    def identity(self) -> str:
        texts = self.read().texts
        return fingerprint(texts.pop(self.file), sorted((file.name, text) for file, text in texts.items()))

    @contextmanager
    def imported(self) -> Iterator[ModuleType]:
        """The module as it is on disk now, whatever was imported under its names before. Afterwards it is forgotten."""
        code, path = self.read(), list(sys.path)
        for file in code.texts:
            with suppress(OSError):  # bytecode goes by size and whole seconds, so it can miss a quick edit
                Path(importlib.util.cache_from_source(str(file))).unlink()
        aside = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in code.packages}
        before = set(sys.modules)
        sys.path[:0] = map(str, self._first)
        importlib.invalidate_caches()
        try:
            yield self._run()
        finally:
            for name in set(sys.modules) - before:
                if name.partition(".")[0] in code.packages or _is_users_own(name):
                    del sys.modules[name]
            sys.modules.update(aside)
            sys.path[:] = path

    def _run(self) -> ModuleType:
        if not self.is_script:
            return importlib.import_module(self.name)
        # Under its own name where that is free, so that a worker process can import it too.
        name = f"_cvu_{self.name}" if self.name in sys.modules else self.name
        spec = importlib.util.spec_from_file_location(name, self.file)
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def _is_installed(path: Path) -> bool:
    return any(map(path.is_relative_to, _INSTALLED))


def _is_users_own(module: str) -> bool:
    """Whether it is one of the user's own Python files. Libraries also generate some, in passing."""
    file = getattr(sys.modules[module], "__dict__", {}).get("__file__")
    if not isinstance(file, str) or module.startswith(_NOT_THE_USERS):
        return False
    path = Path(file).resolve()
    return path.suffix == ".py" and path.is_file() and not _is_installed(path)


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
