"""Where the site's files came from: their commit, and a repository that has it or else an archive of them."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from zipfile import ZIP_DEFLATED, ZipFile

# What a copy without git holds of the project. A user's models and results may lie beside these.
PARTS = [".ci", ".github", "cvu", "data", "docs", "figures", "notebooks", "tests"]
PARTS += [".gitattributes", ".gitignore", "CHANGELOG.md", "CITATION.cff", "LICENSE", "Makefile", "README.md"]
PARTS += ["constraints.txt", "environment.yml", "pyproject.toml"]


@dataclass(frozen=True)
class Origin:
    root: Path
    commit: str = ""
    is_edited: bool = False
    repository: str = ""

    @classmethod
    def of(cls, root: Path) -> "Origin":
        try:  # the folder is named, or git would answer for a repository further up
            commit = git(root, "--git-dir=.git", "rev-parse", "--verify", "HEAD")
        except (OSError, subprocess.CalledProcessError):
            return cls(root)
        is_edited = bool(git(root, "status", "--porcelain", "--untracked-files=no"))
        is_pushed = bool(git(root, "for-each-ref", "--contains=HEAD", "refs/remotes/origin"))
        remote = git(root, "config", "--default=", "--get", "remote.origin.url")
        return cls(root, commit, is_edited, public(remote) if is_pushed and not is_edited else "")

    @property
    def folder(self) -> str:
        return "-".join(filter(None, ["cvu", self.commit[:7], "edited" * self.is_edited]))

    def files(self) -> list[Path]:
        if self.commit:
            paths = [self.root / name for name in git(self.root, "ls-files", "-z").split("\0")]
        else:
            paths = [path for part in PARTS for path in [self.root / part, *sorted((self.root / part).rglob("*"))]]
        return [path for path in paths if path.is_file() and not {"__pycache__", ".ipynb_checkpoints"} & {*path.parts}]

    def write_archive(self, path: Path) -> None:
        with ZipFile(path, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in self.files():
                archive.write(file, self.folder / file.relative_to(self.root))


def git(root: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=root, stderr=subprocess.PIPE, encoding="utf-8").strip()


def public(remote: str) -> str:
    """The address without any credentials. Nothing for a folder, or for someone's own account on a machine."""
    if remote.startswith(("https://", "http://")):
        parts = urlsplit(remote)
        remote = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return remote if re.fullmatch(r"(https?://|(ssh://)?git@)[\w.:/~%+-]+", remote) else ""
