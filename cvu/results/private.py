"""What results do not hold, since they are shared: secrets, and the path of the user's home folder."""

import os
import re
from pathlib import Path
from typing import Any

WITHHELD = "(withheld)"
_SECRET_NAME = re.compile(
    r"secret|passw|pwd|credential|authoriz|(access|auth|api|hf|bearer).?(token|key)", re.IGNORECASE
)
_MAYBE_SECRET_NAME = re.compile(r"(^|_)(key|token|auth)$", re.IGNORECASE)  # or a column to sort by, or a word
_OPAQUE = re.compile(r"(?=\S*\d)\S{12,}")
_SECRET_TEXT = re.compile(
    r"://[^/\s]+@|[?&]\w*(key|token)=|\bBearer \S|^(sk-[\w-]{20,}|hf_[a-z\d]{30,})$", re.IGNORECASE
)


def is_secret(name: str, value: Any) -> bool:
    """
    >>> is_secret("api_key", "abc"), is_secret("server", "https://me:abc@example.org"), is_secret("sort_key", "gamma")
    (True, True, False)
    """
    if isinstance(value, dict) and name != "study":  # whose keys are any words
        return any(is_secret(str(key), each) for key, each in value.items())
    if isinstance(value, list):
        return any(is_secret(name, each) for each in value)
    if not value or isinstance(value, bool):
        return False
    looks_like_one = _MAYBE_SECRET_NAME.search(name) and _OPAQUE.fullmatch(str(value))
    return value == WITHHELD or bool(looks_like_one or _SECRET_NAME.search(name) or _SECRET_TEXT.search(str(value)))


def without_secret_values(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: WITHHELD if is_secret(name, value) else value for name, value in parameters.items()}


def short_paths(text: str, current: Path | None = None) -> str:
    """With `./` for the `current` folder and `~/` for the home folder, wherever a path begins with one."""
    for folder, short in ((current or Path.cwd(), "."), (Path.home(), "~")):
        spellings = "|".join(map(re.escape, [str(folder), str(folder).encode("unicode_escape").decode()]))
        if folder.name:
            text = re.sub(rf"(?<![\w.~])({spellings})(?![^/\"'@,])", short, text)
    return text


def relative(path: str | Path, start: Path = Path()) -> str:
    """The way from `start` to `path`, which stays the same when both move. It leads into the home folder by `~`."""
    path, start, home = Path(path).expanduser().resolve(), start.resolve(), Path.home().resolve()
    if path.is_relative_to(home) and not start.is_relative_to(home):
        return str("~" / path.relative_to(home))
    return os.path.relpath(path, start)
