"""Find a model's weights and identify them, without loading them."""

import os
import re
import time
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

from cvu._io.errors import InputError
from cvu._io.files import file_sha256, fingerprint
from cvu.backbones import folders, hub, notes
from cvu.backbones.libraries import LIBRARIES
from cvu.backbones.names import Backbone


@dataclass(frozen=True)
class Weights:
    """`version` is a hub commit or the hash of a folder's files. Either covers the preprocessing too.

    The store's key hashes these fields with their names, so renaming one would orphan users' stores.
    """

    repository: str  # empty for a folder
    version: str


def require_models_extra(backbone: Backbone) -> None:
    for package in ("torch", LIBRARIES[backbone.kind].package, "huggingface_hub"):
        if find_spec(package) is None:
            raise InputError(
                f"{backbone.name} has to be scored, which needs the [models] extra ({package} is missing). "
                'In the repository, run `make models` or `pip install ".[models]"`.'
            )


def identify(backbone: Backbone, *, refresh: bool = False) -> Weights:
    """A hub name keeps the commit that it last had, so that it reruns offline. `refresh` asks the hub first."""
    if backbone.local:
        return Weights("", fingerprint({path.name: _remembered_sha256(path) for path in folders.identifying(backbone)}))
    is_commit = re.fullmatch(r"[0-9a-f]{40}", backbone.option)
    if is_commit and not LIBRARIES[backbone.kind].catalogue:
        return Weights(backbone.source, backbone.option)
    known = notes.recall(_pin_name(backbone, backbone.option))
    if known and (is_commit or not refresh):
        return Weights(**known)
    try:
        return _ask_hub(backbone, known["repository"] if known else "")
    except InputError:
        if known:
            return Weights(**known)
        raise


def pin(backbone: Backbone, weights: Weights) -> None:
    """Remember what a hub name stood for, once it has been scored."""
    if weights.repository:
        for revision in {backbone.option, weights.version}:
            notes.remember(_pin_name(backbone, revision), asdict(weights))


def was_scored(backbone: Backbone, version: str) -> bool:
    return bool(notes.recall(_pin_name(backbone, version)))


def _pin_name(backbone: Backbone, revision: str) -> str:
    return fingerprint(backbone.kind, backbone.source, revision)


def _ask_hub(backbone: Backbone, repository: str) -> Weights:
    require_models_extra(backbone)
    catalogue = LIBRARIES[backbone.kind].catalogue
    if not repository:  # the catalogue imports PyTorch
        repository = resolve_name(catalogue)(backbone.source) if catalogue else backbone.source
    return Weights(repository, hub.commit_of(repository, backbone.option))


def download(backbone: Backbone, weights: Weights, *, whole: bool = True) -> Path:
    """The folder that holds the model. Unless it is wanted `whole`, its weights may be left out."""
    if backbone.local:
        return folders.home(backbone)
    require_models_extra(backbone)
    return hub.fetch(weights.repository, weights.version, LIBRARIES[backbone.kind].weight_files if whole else ())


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
