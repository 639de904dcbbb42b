"""Small facts that are slow to find out, kept beside the store. Losing one costs only a look-up."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cvu._io.errors import InputError
from cvu._io.files import COMMAND_VARIABLE, cache_folder, fingerprint, to_json, write_atomically


def recall(name: str) -> Any:
    with suppress(OSError, ValueError, KeyError, TypeError):
        note = json.loads((cache_folder() / "notes" / f"{name}.json").read_bytes())
        if note["checksum"] == fingerprint(note["value"]):
            return note["value"]
    return None


def remember(name: str, value: Any) -> None:
    if recall(name) != value:
        with suppress(InputError):  # a read-only store can still be read
            note = {"value": value, "checksum": fingerprint(value)}
            write_atomically(cache_folder() / "notes" / f"{name}.json", to_json(note))


def once_a_command(name: str, find: Callable[[], Any]) -> Any:
    """What `find` gave earlier in this command, in any of its kernels. Outside a command it is called each time."""
    if not (command := os.environ.get(COMMAND_VARIABLE)):
        return find()
    noted_by, value = recall(name) or (None, None)
    if noted_by != command:
        value = find()
        remember(name, [command, value])
    return value
