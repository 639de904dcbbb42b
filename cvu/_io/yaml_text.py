"""Read settings from YAML as they are written."""

from typing import Any

import yaml

from cvu._io.errors import InputError


class _Literal(yaml.BaseLoader):
    """Leaves every value a string, so that `no` and `1e-3` mean what they say, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key, _ in reversed(node.value):
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' appears twice", problem_mark=key.start_mark)
        mapping = super().construct_mapping(node, deep)
        return {key: value for key, value in mapping.items() if value not in ("null", "~")}


def parse_settings(text: str, where: object, loader: Any = _Literal) -> dict[str, Any]:
    """The mapping that `text` holds. `where` names the text in errors."""
    try:
        settings = yaml.load(text.replace("\xa0", " "), loader) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{where}{f', line {mark.line + 1}' if mark else ''}: {getattr(error, 'problem', 'not YAML')}. "
            "Indent with spaces, and put wordings in straight quotes."
        ) from None
    if not isinstance(settings, dict):
        raise InputError(f"{where} should hold settings such as `seed: 7`, one on each line.")
    return settings
