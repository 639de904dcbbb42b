"""From what the user wrote, `LABEL=PREFIX:TEXT`, to backbones and their scorers."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from cvu._io.errors import InputError, as_argument, unknown
from cvu._io.files import safe_name
from cvu._io.progress import in_view
from cvu.backbones import patterns
from cvu.backbones.derived import Centred, Confused, Observer, Probes
from cvu.backbones.names import FILE_FORMATS, FILE_NAME, PRESETS, WRAPPERS, Backbone, is_parquet_folder, split_suffix
from cvu.backbones.scorer import Scorer
from cvu.backbones.shipped import Preset
from cvu.parameters import MAX_BACKBONES, NamedFunction, Parameters

# By prefix. A kind that stands here as text is imported when a user names it, so the core runs without `cvu.models`.
KINDS: dict[str, type[Scorer] | str] = {
    "centred": Centred,
    "probes": Probes,
    "synthetic": Observer,
    "hf": "cvu.models.kinds.model:StoredEncoder",
    "open_clip": "cvu.models.kinds.model:StoredEncoder",
    "vlm": "cvu.models.kinds.generative:Generative",
    "py": "cvu.models.kinds.script:Script",
    "file": "cvu.models.kinds.file:ScoreFile",  # known by its suffix, so the prefix can be left out
    "function": "cvu.models.kinds.function:Function",
}

Given = str | NamedFunction


def scorer_class(kind: str) -> type[Scorer]:
    found = KINDS[kind]
    return resolve_name(found) if isinstance(found, str) else found


def open_all(parameters: Parameters, *, shipped: bool = True) -> tuple[Scorer, ...]:
    return tuple(open_one(backbone, parameters, shipped=shipped) for backbone in parse_all(parameters.backbones))


@in_view()  # it may ask the hub
def open_one(backbone: Backbone, parameters: Parameters, *, shipped: bool = True) -> Scorer:
    """Without `shipped`, a preset is scored as any other model is."""
    if backbone.preset and shipped:
        return Preset(backbone, parameters, open_model=partial(open_one, backbone, parameters, shipped=False))
    if backbone.inner:
        inner = replace(backbone.inner, wrapper_prefixes=f"{backbone.wrapper_prefixes}{backbone.kind}:")
        wrapper = Centred if backbone.kind == "centred" else Probes
        return wrapper(backbone, open_one(inner, parameters, shipped=shipped))
    if (backbone.kind, backbone.source) == ("synthetic", "confused"):
        if not backbone.option:
            raise InputError("backbones: name the backbone whose confusion to copy, as in synthetic:confused@siglip.")
        return Confused(backbone, open_one(parse(backbone.option), parameters))
    return scorer_class(backbone.kind)(backbone, parameters)


def parse_all(texts: Iterable[Given]) -> list[Backbone]:
    backbones = [parse(text) for text in expand(texts)]
    require_distinct_names(backbones)
    return backbones


def require_distinct_names(backbones: list[Backbone]) -> None:
    """Also as the names of files, on a system that ignores case."""
    file_names = [safe_name(backbone.name).lower() for backbone in backbones]
    for backbone, file_name in zip(backbones, file_names):
        if file_names.count(file_name) > 1:
            example = as_argument(f"other={backbone.description}")
            if backbone.function:
                example = "backbones={'other': function}"
            raise InputError(
                f"backbones: two are called '{backbone.name}', or nearly so. Write {example} for one of them."
            )


def parse(text: Given) -> Backbone:
    if isinstance(text, NamedFunction):
        name, suffix = split_suffix(text.name)
        return Backbone(name, "function", name, function=text.function, suffix=suffix)
    backbone = parse_description(*_split_label(text))
    name, preset = backbone.name, backbone.name.lower()
    if preset in PRESETS and backbone.library and backbone.source != Backbone.of_preset(preset).source:
        raise InputError(
            f"backbones: '{name}' is a preset's name, and {backbone.description} is another model. "
            f"Write {as_argument(f'mine={backbone.description}')} to label it."
        )
    if len(name) > 80 or not name.isprintable():
        raise InputError(f"backbones: the name {name!r} should be one line of at most 80 characters.")
    return backbone


def parse_description(label: str, description: str) -> Backbone:
    if (preset := description.lower()) in PRESETS:
        return replace(Backbone.of_preset(preset), name=label or preset)
    kind, colon, text = description.partition(":")
    if colon and kind in WRAPPERS:
        if not text or text.startswith(f"{kind}:"):
            raise InputError(f"backbones: write one other backbone after {kind}:, as in {kind}:smolvlm.")
        wrapper = parse_description("", text).inside(kind)
        if not label:
            return wrapper
        return replace(wrapper, name=parse_description(label, text).name)  # which marks an observer as synthetic
    if colon and kind in KINDS:
        return scorer_class(kind).parse(kind, text, label)
    if FILE_NAME.fullmatch(description) or is_parquet_folder(description):
        return scorer_class("file").parse("file", description, label)
    raise InputError(
        f"backbones: {unknown('preset', description, PRESETS)} A model of your own needs a prefix that says how to "
        "load it: hf:NAME_OR_FOLDER, open_clip:MODEL/TAG_OR_FOLDER, vlm:NAME_OR_FOLDER or py:FILE:FUNCTION. The other "
        "prefixes are probes:, centred: and synthetic:. Scores can be a folder of Parquet files, or a file that "
        f"ends in {FILE_FORMATS}."
    )


def _split_label(text: str) -> tuple[str, str]:
    text = text.strip()
    before, equals, after = text.partition("=")
    if not equals or _is_in_a_path(before, text):
        return "", text
    return before.strip(), after.strip()


def _is_in_a_path(before: str, text: str) -> bool:
    """Whether the equals sign after `before` belongs to a path or an option, and so ends no label."""
    if re.match(rf"({'|'.join(KINDS)}):|[./~]", before) or FILE_NAME.fullmatch(before):
        return True  # hf:runs/lr=0.1, ./lr=0.1.csv, mine.csv@scale=2
    file = FILE_NAME.fullmatch(text)
    return bool((file and Path(file[1]).exists()) or patterns.matches(text))  # lr=0.1.csv, if that file is there


def expand(texts: Iterable[Given]) -> list[Given]:
    """Replace each pattern by its matches, as text, which a notebook can be given as a parameter."""
    expanded = [match for text in texts for match in _expand_one(text)]
    if len(expanded) > MAX_BACKBONES:
        raise InputError(f"backbones: these are {len(expanded):,}, and the limit is {MAX_BACKBONES}. Match fewer.")
    return expanded


def _expand_one(text: Given) -> list[Given]:
    if isinstance(text, NamedFunction):
        return [text]
    label, description = _split_label(text)
    if not patterns.is_pattern(description):
        return [text]
    matches = patterns.matches(description)
    if not matches:
        raise InputError(f"backbones: nothing matches {description}.")
    return [_called(f"{label} {name}".strip(), match) for name, match in matches]


def _called(name: str, description: str) -> str:
    """With a label, unless that is its name anyway. A label cannot hold an equals sign, though a folder's name can."""
    if parse_description("", description).name == name:
        return description
    return f"{name.replace('=', ' ')}={description}"
