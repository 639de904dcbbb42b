"""What results do not hold, since they are shared: secrets, and the path of the user's home folder."""

import os
import re
from pathlib import Path
from typing import Any

from cvu._io.files import user_path

WITHHELD = "(withheld)"
# Whole words of a name. `pass` counts only as the last, and of a text: db_pass is a secret, and pass_rate is not.
_SECRET_WORDS = re.compile(
    r"\b(\w*password|passwd|passphrase|pwd|secret|credential|authorization"
    r"|(api|access|auth|private) ?key|(api|access|auth|bearer|hf) ?token(?!s))s?\b"
)
# A key may be a column to sort by, and a token a word. Neither of those has a long run of letters and digits.
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{12}")
_SECRET_TEXT = re.compile(r"://[^/\s]+@|://\S+[?&]\w*(key|token)=|Bearer \S+$|^(sk-[\w-]{20,}|hf_[a-zA-Z\d]{30,})$")


def is_secret(name: str, value: Any) -> bool:
    """Whether a parameter is named as a secret, or has the standard form of one.

    >>> is_secret("dbPass", "abc"), is_secret("server", "https://me:abc@example.org"), is_secret("sort_key", "gamma")
    (True, True, False)
    """
    if isinstance(value, dict) and name not in ("study", "costs"):  # whose keys are any words
        return any(is_secret(str(key), each) for key, each in value.items())
    if isinstance(value, list):
        return any(is_secret(name, each) for each in value)
    if not value or isinstance(value, bool):
        return False
    words = " ".join(re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    last, text = words.rpartition(" ")[2], str(value)
    if _SECRET_WORDS.search(words) or (last == "pass" and isinstance(value, str)):
        return True
    if last in ("key", "token", "auth") and _RANDOM.search(text):
        return True
    return text == WITHHELD or bool(_SECRET_TEXT.search(text))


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
    path, start, home = user_path(path).resolve(), start.resolve(), Path.home().resolve()
    if path.is_relative_to(home) and not start.is_relative_to(home):
        return str("~" / path.relative_to(home))
    return os.path.relpath(path, start) if path.drive == start.drive else str(path)  # no way leads between drives
