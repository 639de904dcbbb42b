"""From a model's name to its `Checkpoint`. What has been scored is remembered, so that it reruns offline."""

import os
import re
import time
from dataclasses import asdict, replace
from pathlib import Path

from cvu._io.errors import InputError
from cvu._io.files import file_sha256, fingerprint
from cvu.backbones.names import LIBRARIES, PRESETS, Backbone
from cvu.models import notes
from cvu.models.checkpoints import folders, hub, open_clip, transformers
from cvu.models.checkpoints.checkpoint import Checkpoint, Traits, Weights, pin_name, require_models_extra


def resolve(backbone: Backbone, weights: Weights, base: str | None) -> Checkpoint:
    """The parameter `base` wins over the checkpoint's own word. It is passed over if it is of another library."""
    checkpoint = _with_traits(backbone, weights)
    if not (traits := checkpoint.traits):
        return checkpoint
    prefix = PRESETS.get(str(base).lower(), str(base)).partition(":")[0]
    suits = prefix == backbone.kind or prefix not in LIBRARIES
    text = base if base and suits and traits.takes_base else traits.own_base
    if not text:
        return checkpoint
    try:
        if text.lower() in PRESETS:
            named = Backbone.of_preset(text.lower())
        else:
            named = Backbone.of_model(backbone.kind, text.removeprefix(f"{backbone.kind}:"))
        its_weights = identify(named)
    except InputError as error:
        advice = "" if text == base else " If it is elsewhere, give its name or folder as the parameter `base`."
        cause = str(error).removeprefix("backbones: ")
        raise InputError(f"{backbone.description} needs {text} as its base: {cause}{advice}") from None
    return replace(checkpoint, base=_with_traits(named, its_weights))


def identify(backbone: Backbone) -> Weights:
    """A hub name follows the hub. Where that does not answer, it keeps the commit that it last had."""
    if backbone.local:
        return Weights("", fingerprint({path.name: _remembered_sha256(path) for path in folders.identifying(backbone)}))
    known = notes.recall(pin_name(backbone, backbone.option))
    repository = backbone.source
    if backbone.library == "open_clip":
        repository = known["repository"] if known else ""  # to look it up would import PyTorch
    if repository and re.fullmatch(r"[0-9a-f]{40}", backbone.option):
        return Weights(repository, backbone.option)
    try:
        require_models_extra(backbone)
        repository = repository or open_clip.hub_repository(backbone.source)
        return Weights(repository, hub.commit_of(repository, backbone.option))
    except InputError:
        if not known:
            raise
        return Weights(**known)


def remember(checkpoint: Checkpoint) -> None:
    """Once it has been scored, so that it reruns offline and without PyTorch."""
    backbone, weights = checkpoint.backbone, checkpoint.weights
    if weights.repository:
        for revision in {backbone.option, weights.version}:
            notes.remember(pin_name(backbone, revision), asdict(weights))
    if checkpoint.traits and not (backbone.folder or backbone.preset):
        notes.remember(_traits_name(backbone, weights), asdict(checkpoint.traits))
    if checkpoint.base:
        remember(checkpoint.base)


def _with_traits(backbone: Backbone, weights: Weights) -> Checkpoint:
    if backbone.preset:
        return Checkpoint(backbone, weights, Traits())
    if not backbone.folder and (known := notes.recall(_traits_name(backbone, weights))):
        return Checkpoint(backbone, weights, Traits(**known))
    bare = Checkpoint(backbone, weights)
    try:
        folder = bare.settings_folder
    except InputError:  # the store may have all that is needed
        return bare
    traits = open_clip.traits if backbone.library == "open_clip" else transformers.traits
    return replace(bare, traits=traits(backbone, folder))


def _traits_name(backbone: Backbone, weights: Weights) -> str:
    source = backbone.description if backbone.file and backbone.option else backbone.source  # with its activation
    return fingerprint("traits", backbone.kind, source, weights.version)


def _remembered_sha256(path: Path) -> str:
    """Weights take seconds to hash. Any write changes a file's ctime, so the hash is kept until then."""
    stat = path.stat()
    settled = time.time() - stat.st_ctime > 2 and os.name == "posix"  # timestamps are coarse
    if stat.st_size < 50_000_000 or not settled:
        return file_sha256(path)
    name = fingerprint(str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    digest = notes.recall(name) or file_sha256(path)
    notes.remember(name, digest)
    return str(digest)
