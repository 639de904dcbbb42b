"""Read settings from YAML as they are written."""

from pathlib import Path
from typing import Any

import yaml

from cvu._io.errors import InputError
from cvu._io.files import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
_VALUE = 50  # what a value counts for beside its characters, so that there are at most 20,000


class _Literal(yaml.BaseLoader):
    """Leaves every value a string, so that `no` and `1e-3` mean what they say, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' appears twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return {key: value for key, value in mapping.items() if value not in ("null", "~")}


class NamesAsWritten(yaml.SafeLoader):
    """Types values as papermill's -f does, which leaves a date as text. A key is a name, even if it is NO or 007."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {self.construct_scalar(key): self.construct_object(value, deep) for key, value in node.value}


NamesAsWritten.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_yaml(path: Path) -> str:
    return read_text(path, MAX_BYTES)


def parse_settings(text: str, where: object, loader: Any = _Literal) -> dict[str, Any]:
    """The mapping that `text` holds. `where` names the text in errors."""
    settings = parse(text, where, loader) or {}
    if not isinstance(settings, dict):
        raise InputError(f"{where} should hold settings such as `seed: 7`, one on each line.")
    return settings


def parse(text: str, where: object, loader: Any = _Literal) -> Any:
    text = text.replace("\xa0", " ")
    try:
        _check_limits(text, where)
        return yaml.load(text, loader)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, KeyError) as error:  # the last two from a tag such as !!int
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{where}{f', line {mark.line + 1}' if mark else ''}: {getattr(error, 'problem', 'not YAML')}. "
            "Indent with spaces, and put wordings in straight quotes."
        ) from None


def _check_limits(text: str, where: object) -> None:
    """Measure the document from its events, before anything is built. An alias counts for all that it repeats."""
    size, anchors = 0, {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            anchors[event.anchor] = MAX_BYTES  # until it is closed, an alias of it would hold itself
            size += _VALUE
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchors[anchor] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:  # as in "data\01.csv"
                raise InputError(f"{where} has \\0 in double quotes, which is a NUL character. Use single quotes.")
            anchors[event.anchor] = _VALUE + len(event.value)
            size += anchors[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += anchors.get(event.anchor, 0)
        if len(opened) > MAX_DEPTH:
            raise InputError(f"{where} is nested too deeply: the limit is {MAX_DEPTH} levels.")
        if size > MAX_BYTES:
            raise InputError(
                f"{where} is too large. With its aliases written out, the limit is 1 MB or about 20,000 values."
            )
