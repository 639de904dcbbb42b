"""A backbone as the user named it. Nothing here is loaded or scored."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError, as_argument
from cvu._io.files import TABLE_SUFFIX, user_path

LIBRARIES = {"hf": "transformers", "vlm": "transformers", "open_clip": "open_clip"}  # that load each kind of model
SYNTHETIC = " (synthetic)"
WRAPPERS = ("centred", "probes")  # prefixes that go in front of another backbone, and in front of its name
CENTRED = "centred "
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth", ".pt", ".ckpt")
FILE_NAME = re.compile(rf"(.+{TABLE_SUFFIX})/?(?:@([^/\\]*))?", re.IGNORECASE)  # a file of scores, and its suffix
FILE_FORMATS = ".csv, .tsv, .txt or .jsonl (also as .gz), .xlsx or .parquet"
PRESETS = {
    "openclip": "open_clip:ViT-B-32/laion2b_s34b_b79k",
    "siglip": "hf:google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "siglip2": "hf:google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "smolvlm": "vlm:HuggingFaceTB/SmolVLM-256M-Instruct@d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    "smolvlm500": "vlm:HuggingFaceTB/SmolVLM-500M-Instruct@753c1752602b5e739af7a7fa6947a635051897a3",
}


@dataclass(frozen=True)
class Backbone:
    """The parts of `NAME=KIND:SOURCE@OPTION@SUFFIX`."""

    name: str  # in tables
    kind: str  # its prefix. A model's is part of the store's key, and must never be renamed.
    source: str  # a hub name, a path or an observer
    option: str = ""  # what follows the @: a revision, a version, an activation or the observer's setting
    preset: str = ""
    function: Callable[..., Any] | None = None
    suffix: str = ""  # after a last @: how its scores become logits
    inner: "Backbone | None" = None  # of a wrapper
    wrapper_prefixes: str = ""  # such as `centred:probes:` for one that is inside those. Advice has to repeat them.

    @classmethod
    def of_preset(cls, preset: str) -> "Backbone":
        kind, _, rest = PRESETS[preset].partition(":")
        source, _, option = rest.partition("@")
        return cls(preset, kind, source, option, preset)

    @classmethod
    def of_model(cls, kind: str, text: str, label: str = "") -> "Backbone":
        """From what follows a library's prefix."""
        source, _, revision = text.partition("@")
        if not source:  # as from an unset shell variable. It must not stand for the current folder.
            raise InputError(f"backbones: write a model's name or folder after {kind}:.")
        for backbone in (cls(label, kind, text), cls(label, kind, source, revision)):  # a path may have an @ of its own
            if path := backbone.local:
                name = path.resolve().name if path.is_dir() else path.stem
                return replace(backbone, name=label or name)
        if (path := user_path(text)).is_file():
            folder = as_argument(f"{kind}:{path.absolute().parent}")
            raise InputError(f"backbones: {text} is a file. Write {folder} for its folder.")
        if source.startswith((".", "/", "~")) or source.endswith(WEIGHT_SUFFIXES):
            raise InputError(f"backbones: there is no model folder or file '{source}'.")
        name = source if kind == "open_clip" else Path(source).name
        return cls(label or name, kind, source, revision)

    def inside(self, wrapper: str) -> "Backbone":
        return Backbone(f"{wrapper} {self.name}", wrapper, self.description, inner=self)

    def is_same_as(self, other: "Backbone") -> bool:
        """Under any label."""
        return replace(self, name=other.name) == other

    @property
    def unwrapped(self) -> "Backbone":
        return self.inner.unwrapped if self.inner else self

    @property
    def is_generative(self) -> bool:
        return self.kind == "vlm"

    @property
    def library(self) -> str:
        """Empty unless it is a model."""
        return LIBRARIES.get(self.kind, "")

    @property
    def folder(self) -> Path | None:
        path = user_path(self.source)
        return path if self.library and not self.preset and path.is_dir() else None

    @property
    def file(self) -> Path | None:
        """One file of weights, as in `./run/epoch_1.pt` or `ViT-B-32/./run/epoch_1.pt`."""
        if self.kind != "open_clip" or not self.source.endswith(WEIGHT_SUFFIXES):
            return None
        path = user_path(self.source.partition("/")[2] if self.architecture else self.source)
        return path if path.is_file() else None

    @property
    def architecture(self) -> str:
        """The name in front of a `file`, if there is one."""
        name, _, rest = self.source.partition("/")
        is_one_path = not name.strip(".~") or Path(self.source).exists()
        return name if rest.endswith(WEIGHT_SUFFIXES) and not is_one_path else ""

    @property
    def local(self) -> Path | None:
        return self.folder or self.file

    @property
    def description(self) -> str:
        """Text that `parse` turns into this backbone again."""
        parts = [f"{self.kind}:{self.source}", self.option, self.suffix]
        text = "@".join(part for part in parts if part)
        return self.preset or text.removeprefix("file:")


def split_suffix(text: str) -> tuple[str, str]:
    """A backbone, and the suffix that says how its scores become logits.

    >>> split_suffix("scorer.py:score@v2@logit"), split_suffix("scorer.py:score@v2")
    (('scorer.py:score@v2', 'logit'), ('scorer.py:score@v2', ''))
    """
    match = re.fullmatch(r"(.+)@(log|logit|scale=[^@/]*)", text, re.IGNORECASE)
    return (match[1], match[2].lower()) if match else (text, "")


def is_parquet_folder(text: str) -> bool:
    source = text.partition("@")[0]
    if not source:
        return False
    folder = user_path(source)
    return any(folder.glob("*.parquet")) or any(folder.glob("*=*/**/*.parquet"))
