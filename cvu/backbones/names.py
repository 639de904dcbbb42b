"""A backbone as the user named it. Nothing here is loaded or scored."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cvu.backbones.libraries import LIBRARIES

Kind = str  # a key of `kinds.KINDS`. A model's is part of the store's key, and must never be renamed.
SYNTHETIC = " (synthetic)"
PRESETS = {
    "openclip": "open_clip:ViT-B-32/laion2b_s34b_b79k",
    "siglip": "hf:google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "siglip2": "hf:google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
}


@dataclass(frozen=True)
class Backbone:
    name: str  # in tables
    kind: Kind
    source: str  # a hub name, a path or an observer
    option: str = ""  # what follows the @: a revision, a transform or the observer's setting
    preset: str = ""
    function: Callable[..., Any] | None = None

    @classmethod
    def of_preset(cls, preset: str) -> "Backbone":
        kind, _, rest = PRESETS[preset].partition(":")
        source, _, option = rest.partition("@")
        return cls(preset, kind, source, option, preset)

    @property
    def is_encoder(self) -> bool:
        return self.kind in LIBRARIES

    @property
    def folder(self) -> Path | None:
        path = Path(self.source).expanduser()
        return path if self.is_encoder and not self.preset and path.is_dir() else None

    @property
    def description(self) -> str:
        """Text that `parse` turns into this backbone again."""
        text = f"{self.kind}:{self.source}" + (f"@{self.option}" if self.option else "")
        return self.preset or text.removeprefix("file:")
