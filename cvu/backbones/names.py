"""A backbone as the user named it. Nothing here is loaded or scored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError, as_argument
from cvu._io.files import user_path

LIBRARIES = {"hf": "transformers", "vlm": "transformers", "open_clip": "open_clip"}  # that load each kind of model
SYNTHETIC = " (synthetic)"
WRAPPERS = ("centred", "probes")  # prefixes that go in front of another backbone, and in front of its name
CENTRED = "centred "
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth", ".pt", ".ckpt")
PRESETS = {
    "openclip": "open_clip:ViT-B-32/laion2b_s34b_b79k",
    "siglip": "hf:google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "siglip2": "hf:google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "smolvlm": "vlm:HuggingFaceTB/SmolVLM-256M-Instruct@d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    "smolvlm500": "vlm:HuggingFaceTB/SmolVLM-500M-Instruct@753c1752602b5e739af7a7fa6947a635051897a3",
}


@dataclass(frozen=True)
class Backbone:
    name: str  # in tables
    kind: str  # its prefix. A model's is part of the store's key, and must never be renamed.
    source: str  # a hub name, a path or an observer
    option: str = ""  # what follows the @: a revision, a version, an activation or the observer's setting
    preset: str = ""
    function: Callable[..., Any] | None = None
    suffix: str = ""  # after a last @: how its scores become logits
    inner: "Backbone | None" = None  # of a wrapper
    around: str = ""  # the prefixes of the wrappers that it is in, which advice has to repeat

    @classmethod
    def of_preset(cls, preset: str) -> "Backbone":
        kind, _, rest = PRESETS[preset].partition(":")
        source, _, option = rest.partition("@")
        return cls(preset, kind, source, option, preset)

    @classmethod
    def of_model(cls, kind: str, text: str, label: str = "") -> "Backbone":
        """From what follows a library's prefix."""
        whole, (source, _, revision) = cls(label, kind, text), text.partition("@")
        if not source:  # as from an unset shell variable. It must not stand for the current folder.
            raise InputError(f"backbones: write a model's name or folder after {kind}:.")
        for backbone in (whole, cls(label, kind, source, revision)):
            if path := backbone.local:
                return replace(backbone, name=label or (path.resolve().name if path.is_dir() else path.stem))
        if (path := user_path(text)).is_file():
            folder = as_argument(f"{kind}:{path.absolute().parent}")
            raise InputError(f"backbones: {text} is a file. Write {folder} for its folder.")
        if source.startswith((".", "/", "~")) or source.endswith(WEIGHT_SUFFIXES):
            raise InputError(f"backbones: there is no model folder or file '{source}'.")
        return cls(label or (source if kind == "open_clip" else Path(source).name), kind, source, revision)

    def inside(self, wrapper: str) -> "Backbone":
        return Backbone(f"{wrapper} {self.name}", wrapper, self.description, inner=self)

    @property
    def core(self) -> "Backbone":
        """Without its wrappers."""
        return self.inner.core if self.inner else self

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
        if self.kind == "open_clip" and self.source.endswith(WEIGHT_SUFFIXES):
            path = user_path(self.source.removeprefix(f"{self.architecture}/" if self.architecture else ""))
            return path if path.is_file() else None
        return None

    @property
    def architecture(self) -> str:
        """The name in front of a `file`, if there is one."""
        name, _, rest = self.source.partition("/")
        return name if name.strip(".~") and rest.endswith(WEIGHT_SUFFIXES) and not Path(self.source).exists() else ""

    @property
    def local(self) -> Path | None:
        return self.folder or self.file

    @property
    def description(self) -> str:
        """Text that `parse` turns into this backbone again."""
        text = "@".join(filter(None, [f"{self.kind}:{self.source}", self.option, self.suffix]))
        return self.preset or text.removeprefix("file:")
