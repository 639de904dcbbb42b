"""Everything that decides a model's scores: its own files, the settings that its name implies, and its base."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError
from cvu._io.files import file_sha256, fingerprint
from cvu.backbones.names import Backbone
from cvu.models.checkpoints import folders, hub

_WEIGHT_FILES = {  # the names that each library gives them, in order of preference
    "transformers": ("model*.safetensors", "pytorch_model*.bin", "adapter_model.*"),
    "open_clip": ("open_clip*.safetensors", "open_clip*.bin", "pytorch_model*.bin", "model*.safetensors"),
}


@dataclass(frozen=True)
class Weights:
    """`version` is a hub commit or the hash of a folder's files. Either covers the preprocessing too.

    The store's key hashes these fields with their names, so renaming one would orphan users' stores.
    """

    repository: str  # empty for a folder
    version: str


@dataclass(frozen=True)
class Traits:
    """What a checkpoint's small files and its name tell."""

    settings: dict[str, Any] = field(default_factory=dict)  # empty for most, which so keep the first release's key
    takes_base: bool = False  # whether it lacks something that the parameter `base` could supply
    own_base: str = ""  # the model that it names itself, for what it lacks


@dataclass(frozen=True)
class Checkpoint:
    backbone: Backbone
    weights: Weights
    traits: Traits | None = None  # unknown if it is not downloaded, and the hub does not answer
    base: "Checkpoint | None" = None

    @property
    def particulars(self) -> list[Any]:
        """What belongs in the store's key beside the weights."""
        settings = self.traits.settings if self.traits else {}
        return [each for each in (settings, self.base and self.base.identity) if each]

    @property
    def identity(self) -> str:
        return fingerprint(self.weights.version, *self.particulars) if self.particulars else self.weights.version

    @property
    def description(self) -> str:
        """Text that names these very weights. A hub's name gets its commit."""
        if self.backbone.local:
            return self.backbone.description
        return replace(self.backbone, option=self.weights.version, preset="").description

    @cached_property
    def folder(self) -> Path:
        """With the whole model, which is downloaded if need be."""
        return self._fetched(_WEIGHT_FILES[self.backbone.library])

    @cached_property
    def settings_folder(self) -> Path:
        """The same folder, where the weights may be left out."""
        return self._fetched(())

    def _fetched(self, weight_files: tuple[str, ...]) -> Path:
        if self.backbone.local:
            return folders.home(self.backbone)
        require_models_extra(self.backbone)
        return hub.fetch(self.weights.repository, self.weights.version, weight_files)

    def hash_unkeyed_files(self, towers: dict[str, str]) -> dict[str, str]:
        """What it reads that the store's key leaves out: further tokenizers, and the configs of the text `towers`.

        A config that is out of reach keeps the hash that is given.
        """
        hashes = towers | (self.base.hash_unkeyed_files({}) if self.base else {})
        for name in towers:
            with suppress(InputError):
                hashes[name] = file_sha256(hub.config_of(name))
        if folder := self.backbone.folder:
            hashes |= {name: file_sha256(path) for name, path in folders.further_tokenizers(folder).items()}
        return hashes


def pin_name(backbone: Backbone, revision: str) -> str:
    """Of the note that says which `Weights` a hub name stood for when it was scored."""
    return fingerprint(backbone.kind, backbone.source, revision)


def require_models_extra(backbone: Backbone) -> None:
    for package in ("torch", backbone.library, "huggingface_hub"):
        if find_spec(package) is None:
            raise InputError(
                f"{backbone.name} has to be scored, which needs the [models] extra ({package} is missing). "
                'In the repository, run `make models` or `pip install ".[models]"`.'
            )
