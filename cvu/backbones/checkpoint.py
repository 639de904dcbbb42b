"""Everything that decides a model's embeddings: its own files, the settings that its name implies, and its base."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from cvu._io.errors import InputError
from cvu._io.files import file_sha256, fingerprint
from cvu.backbones import folders, hub, notes, weights
from cvu.backbones.libraries import LIBRARIES
from cvu.backbones.names import PRESETS, Backbone
from cvu.backbones.weights import Weights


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
    traits: Traits | None  # unknown if it is not downloaded, and the hub does not answer
    base: "Checkpoint | None" = None

    @classmethod
    def of(
        cls, backbone: Backbone, version: Weights, base: str | None, refresh: bool, folder: Path | None = None
    ) -> "Checkpoint":
        traits = _traits(backbone, version, folder)
        return cls(backbone, version, traits, find_base(backbone, traits, base, refresh=refresh) if traits else None)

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
        """Text that names these very weights, from any folder."""
        backbone = self.backbone
        if not (path := backbone.local):
            return replace(backbone, option=self.weights.version, preset="").description
        path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name  # settings lie beside a link
        return replace(backbone, source=f"{backbone.architecture and backbone.architecture + '/'}{path}").description

    def read_beside(self, towers: dict[str, str]) -> dict[str, str]:
        """Hashes of its further tokenizers, and of the configs of `towers`. One out of reach keeps the hash given."""
        hashes = towers | (self.base.read_beside({}) if self.base else {})
        for name in towers:
            with suppress(InputError):
                hashes[name] = file_sha256(hub.config_of(name))
        if folder := self.backbone.folder:
            hashes |= {name: file_sha256(path) for name, path in folders.further_tokenizers(folder).items()}
        return hashes

    def folder(self, *, whole: bool) -> Path:
        return weights.download(self.backbone, self.weights, whole=whole)

    def remember(self) -> None:
        """Once it has been scored, so that it reruns offline and without PyTorch."""
        weights.pin(self.backbone, self.weights)
        if self.traits and not (self.backbone.folder or self.backbone.preset):
            notes.remember(_note(self.backbone, self.weights), asdict(self.traits))
        if self.base:
            self.base.remember()


def find_base(backbone: Backbone, traits: Traits, given: str | None, *, refresh: bool = False) -> Checkpoint | None:
    """The parameter wins over the checkpoint's own word. It is passed over if it is of another library."""
    text = given if given and traits.takes_base and _kind(given) in ("", backbone.kind) else traits.own_base
    if not text:
        return None
    try:
        if text.lower() in PRESETS:
            base = Backbone.of_preset(text.lower())
        else:
            base = Backbone.of_model(backbone.kind, text.removeprefix(f"{backbone.kind}:"))
        version = weights.identify(base, refresh=refresh)
    except InputError as error:
        advice = "" if text == given else " If it is elsewhere, give its name or folder as the parameter `base`."
        cause = str(error).removeprefix("backbones: ")
        raise InputError(f"{backbone.description} needs {text} as its base: {cause}{advice}") from None
    return Checkpoint(base, version, _traits(base, version))


def _kind(text: str) -> str:
    prefix = PRESETS.get(text.lower(), text).partition(":")[0]
    return prefix if prefix in LIBRARIES else ""


def _traits(backbone: Backbone, version: Weights, folder: Path | None = None) -> Traits | None:
    if backbone.preset:
        return Traits()
    if not backbone.folder and (known := notes.recall(_note(backbone, version))):
        return Traits(**known)
    with suppress(InputError):  # the store may have all that is needed
        folder = folder or weights.download(backbone, version, whole=False)
    return resolve_name(LIBRARIES[backbone.kind].inspector)(backbone, folder) if folder else None


def _note(backbone: Backbone, version: Weights) -> str:
    source = backbone.description if backbone.file and backbone.option else backbone.source  # with its activation
    return fingerprint("traits", backbone.kind, source, version.version)
