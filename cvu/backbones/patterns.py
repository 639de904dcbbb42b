"""Wildcards in a backbone's path, as in `hf:./checkpoints/*` or `scores/*.csv@log`."""

import glob
import re
from pathlib import Path

from cvu._io.files import TABLE_SUFFIX, user_path
from cvu.backbones.names import WEIGHT_SUFFIXES, WRAPPERS

_SUFFIX = re.compile(rf"(?:{TABLE_SUFFIX}|{'|'.join(map(re.escape, WEIGHT_SUFFIXES))})$", re.IGNORECASE)
_KINDS = r"(?:\w\w+:)+"  # as in centred:hf:
_ARCHITECTURE = r"\w[\w.-]*/(?=\.{0,2}/|~)"  # as in open_clip:ViT-B-32/./epoch_*.pt
_OPTION = r"@[^/\\]*"
_WILDCARD = re.compile(r"[*?[]")
_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def _split(description: str) -> tuple[str, Path, str]:
    prefix, path, option = re.findall(rf"(?s)^({_KINDS}(?:{_ARCHITECTURE})?)?(.*?)({_OPTION})?\Z", description)[0]
    return prefix, user_path(path), option


def is_pattern(description: str) -> bool:
    """A path that exists is itself, whatever characters it has."""
    _, path, option = _split(description)
    return bool(_WILDCARD.search(str(path))) and not (path.exists() or Path(f"{path}{option}").exists())


def matches(description: str) -> list[tuple[str, str]]:
    """A name and a description for each match, in natural order. The name is what the wildcards' parts matched."""
    if not is_pattern(description):
        return []
    prefix, pattern, option = _split(description)
    paths = [Path(path) for path in sorted(glob.glob(str(pattern)), key=_natural)]  # noqa: PTH207
    wants_files = bool(_SUFFIX.search(pattern.name))
    folders = [] if wants_files else [path for path in paths if path.is_dir()]
    wrappers = [kind for kind in prefix.split(":") if kind in WRAPPERS]
    found = []
    for path in folders or paths:  # logs lie beside checkpoints
        named = path if folders else path.with_name(_SUFFIX.sub("", path.name) or path.name)
        matched = [part for part, wanted in zip(named.parts, pattern.parts) if _WILDCARD.search(wanted)]
        here = "./" if prefix.endswith("/") and not path.is_absolute() else ""  # after the name of an architecture
        found.append((" ".join([*wrappers, "/".join(matched)]), f"{prefix}{here}{path}{option}"))
    return found


def split_numbers(text: str) -> list[str]:
    """Text and numbers by turns: `step-500` is `["step-", "500", ""]`."""
    return _NUMBER.split(text)


def _natural(text: str) -> list[str | float]:
    return [float(part) if place % 2 else part for place, part in enumerate(split_numbers(text))]
