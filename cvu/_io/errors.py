"""The error for a user's mistake, and helpers that word its message."""

import difflib
import json
import os
import re
import shlex
from collections.abc import Iterable, Sequence

from pydantic import ValidationError

OUT_OF_MEMORY = "There is not enough memory. Lower n_boot, or use fewer backbones or scenes."
_SECRET = re.compile(r"(?<=header value).*|(?<=Bearer )\S+|(?<=key=)[^&\s]+|(?<=token=)[^&\s]+|(?<=://)[^/\s]+(?=@)")


class InputError(ValueError):
    """A mistake that the user can put right. The command prints its message, and exits with status 2.

    >>> from cvu import InputError, start
    >>> try:
    ...     start(n_boot=1)
    ... except InputError as error:
    ...     print(error)
    n_boot: Input should be greater than or equal to 10 (got 1)
    """


class UnreadableQueries(InputError):
    """A model would not read some texts as they are written."""


def first_few(items: Sequence[object], most: int = 3) -> str:
    shown = "; ".join(str(item)[:120] for item in items[:most])
    return shown + ("; …" if len(items) > most else "")


def as_argument(item: str) -> str:
    """An item of a list such as `backbones`, in a form that can be pasted after -p. A bare comma would split it."""
    return shlex.quote(json.dumps([item], ensure_ascii=False) if "," in item or item.startswith("[") else item)


def without_secrets(text: str) -> str:
    """An error from a user's code may quote a key: one of the environment's, or one in a header or an address.

    >>> without_secrets("Refused: Bearer abc123 at https://me:abc123@example.org")
    'Refused: Bearer … at https://…@example.org'
    """
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL", name.upper()) and len(value.strip()) >= 8:
            text = text.replace(value.strip(), "…")
    return _SECRET.sub("…", text)


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    choices = list(choices)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"Unknown {kind} '{name}'.{hint} Choices: {', '.join(choices)}.")


def cannot_repeat(changed: list[str]) -> InputError:
    return InputError(
        f"Cannot repeat that run: {', '.join(changed)} changed since. Leave out --repeat to use what is there."
    )


def not_utf8(name: str) -> str:
    return f"{name[:200]!a} is not valid UTF-8. Give it another name."


def explain(error: ValidationError) -> str:
    """One line for each of pydantic's first complaints, led by the name of the setting."""
    lines = []
    for problem in error.errors()[:4]:
        where = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "string_unicode":
            return not_utf8(problem["input"])
        if problem["type"] == "value_error":
            what = str(problem["ctx"]["error"])
        else:
            what = f"{problem['msg']} (got {problem['input']!r:.60})"
        lines.append(f"{where}: {what}" if where else what)
    return "\n".join(lines)
