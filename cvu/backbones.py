"""Read a backbone's description: a preset, a model, a file of scores or a synthetic observer."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cvu.errors import InputError, unknown
from cvu.files import safe_name

PRESETS = {
    "openclip": "open_clip:ViT-B-32/laion2b_s34b_b79k",
    "siglip": "hf:google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "siglip2": "hf:google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
}
SYNTHETIC = " (synthetic)"
_FILE = re.compile(r"(.+\.(?:csv|tsv|txt|parquet))(?:@([^/\\]*))?", re.IGNORECASE)

Kind = Literal["hf", "open_clip", "file", "synthetic"]


@dataclass(frozen=True)
class Backbone:
    name: str  # in tables
    kind: Kind
    source: str  # a hub name, a path or an observer
    option: str = ""  # what follows the @: a revision, a transform or the observer's setting
    preset: str = ""

    @property
    def is_encoder(self) -> bool:
        return self.kind in ("hf", "open_clip")

    @property
    def folder(self) -> Path | None:
        path = Path(self.source).expanduser()
        return path if self.is_encoder and not self.preset and path.is_dir() else None

    @property
    def description(self) -> str:
        """Text that `parse` turns into this backbone again."""
        prefix = "" if self.kind == "file" else f"{self.kind}:"
        return self.preset or prefix + self.source + (f"@{self.option}" if self.option else "")


def parse(text: str) -> Backbone:
    label, description = "", text.strip()
    before, equals, after = description.partition("=")
    # An equals sign inside a path or an option, as in hf:runs/lr=0.1, starts no label.
    is_path = re.match(r"(hf|open_clip|synthetic):|[./~]", before) or _FILE.fullmatch(before)
    if equals and not is_path and not Path(description).is_file():
        label, description = before.strip(), after.strip()
    backbone = _parse_unlabelled(description)
    name = label or backbone.name
    if backbone.kind == "synthetic":
        name = name.removesuffix(SYNTHETIC) + SYNTHETIC
    elif backbone.is_encoder and name.lower() in PRESETS and backbone.source != _parse_unlabelled(name).source:
        raise InputError(
            f"backbones: '{name}' is a preset's name, and {description} is another model. "
            f"Label it, as in mine={description}."
        )
    if len(name) > 80 or not name.isprintable():
        raise InputError(f"backbones: the name {name!r} should be one line of at most 80 characters.")
    return replace(backbone, name=name)


def _parse_unlabelled(description: str) -> Backbone:
    if (preset := description.lower()) in PRESETS:
        kind, source, option = _split(PRESETS[preset])
        return Backbone(preset, kind, source, option, preset)
    if description.startswith(("hf:", "open_clip:", "synthetic:")):
        kind, source, option = _split(description)
        if kind == "synthetic":
            return Backbone(f"{source} {option}".strip(), kind, source, option)
        path = Path(source).expanduser()
        if not source or (source.startswith((".", "/", "~")) and not path.is_dir()):
            raise InputError(f"backbones: there is no model folder '{source}'.")
        if path.is_dir():
            return Backbone(path.resolve().name, kind, source)
        return Backbone(source if kind == "open_clip" else path.name, kind, source, option)
    if match := _FILE.fullmatch(description):
        return Backbone(Path(match[1]).stem, "file", match[1], match[2] or "")
    raise InputError(
        f"backbones: {unknown('preset', description, PRESETS)} Other forms: hf:NAME_OR_FOLDER, "
        "open_clip:MODEL/TAG_OR_FOLDER, synthetic:OBSERVER, or a .csv or .parquet file."
    )


def _split(description: str) -> tuple[Kind, str, str]:
    prefix, _, rest = description.partition(":")
    kinds: dict[str, Kind] = {"hf": "hf", "open_clip": "open_clip", "synthetic": "synthetic"}
    source, _, option = (rest, "", "") if Path(rest).expanduser().is_dir() else rest.partition("@")
    return kinds[prefix], source, option


def parse_all(texts: Iterable[str]) -> list[Backbone]:
    backbones = [parse(text) for text in texts]
    file_names = [safe_name(backbone.name).lower() for backbone in backbones]
    for backbone, file_name in zip(backbones, file_names):
        if file_names.count(file_name) > 1:
            raise InputError(
                f"backbones: two are called '{backbone.name}', or nearly so. Label one, as in "
                f"other={backbone.description}."
            )
    return backbones
