"""Wildcards in a backbone's path, as in `hf:./checkpoints/*` or `scores/*.csv@log`."""

import glob
import re
from pathlib import Path

_WILDCARD = re.compile(r"[*?[]")
_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def _split(description: str) -> tuple[str, Path, str]:
    prefix, path, option = re.findall(r"(?s)^(\w\w+:)?(.*?)(@[^/\\]*)?\Z", description)[0]
    return prefix, Path(path).expanduser(), option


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
    found = []
    for path in [path for path in paths if path.is_dir()] or paths:  # logs lie beside checkpoint folders
        parts = (path if path.is_dir() else path.with_suffix("")).parts
        name = "/".join(part for part, wanted in zip(parts, pattern.parts) if _WILDCARD.search(wanted))
        found.append((name, f"{prefix}{path}{option}"))
    return found


def split_numbers(text: str) -> list[str]:
    """Text and numbers by turns: `step-500` is `["step-", "500", ""]`."""
    return _NUMBER.split(text)


def _natural(text: str) -> list[str | float]:
    return [float(part) if place % 2 else part for place, part in enumerate(split_numbers(text))]
