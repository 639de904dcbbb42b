"""Find a model's weights and identify them, without loading them."""

import json
import os
import re
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from cvu._io.errors import InputError
from cvu._io.files import WRITE_ERRORS, cache_folder, file_sha256, fingerprint, to_json, write_atomically
from cvu.backbones.libraries import LIBRARIES
from cvu.backbones.names import Backbone

_SMALL_FILES = ["*.json", "*.model", "*.txt"]
_MODEL_SUFFIXES = {".json", ".model", ".txt", ".safetensors", ".bin", ".pth", ".tiktoken"}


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
    if folder := backbone.folder:
        files = sorted(path for path in folder.iterdir() if path.suffix in _MODEL_SUFFIXES and path.is_file())
        return Weights("", fingerprint({path.name: _remembered_sha256(path) for path in files}))
    is_commit = re.fullmatch(r"[0-9a-f]{40}", backbone.option)
    if is_commit and not LIBRARIES[backbone.kind].catalogue:
        return Weights(backbone.source, backbone.option)
    known = _recall(_pin_name(backbone, backbone.option))
    if known and (is_commit or not refresh):
        return Weights(**known)
    try:
        return _ask_hub(backbone)
    except InputError:
        if known:
            return Weights(**known)
        raise


def pin(backbone: Backbone, weights: Weights) -> None:
    """Remember what a hub name stood for, once it has been scored."""
    if weights.repository:
        for revision in {backbone.option, weights.version}:
            _remember(_pin_name(backbone, revision), asdict(weights))


def _pin_name(backbone: Backbone, revision: str) -> str:
    return fingerprint(backbone.kind, backbone.source, revision)


def _ask_hub(backbone: Backbone) -> Weights:
    require_models_extra(backbone)
    from huggingface_hub import HfApi, snapshot_download

    repository = backbone.source
    if catalogue := LIBRARIES[backbone.kind].catalogue:
        repository = resolve_name(catalogue)(backbone.source)
    revision = backbone.option or None
    try:
        return Weights(repository, HfApi().model_info(repository, revision=revision, timeout=20).sha)
    except Exception as error:
        with suppress(Exception):  # it may have been downloaded by another program
            return Weights(
                repository, Path(snapshot_download(repository, revision=revision, local_files_only=True)).name
            )
        raise hub_error(repository, error) from None


def download(backbone: Backbone, weights: Weights) -> Path:
    """The folder that holds the model."""
    if backbone.folder:
        return backbone.folder
    from huggingface_hub import snapshot_download

    for pattern in LIBRARIES[backbone.kind].weight_files:
        try:
            folder = Path(
                snapshot_download(weights.repository, revision=weights.version, allow_patterns=[*_SMALL_FILES, pattern])
            )
        except Exception as error:
            raise hub_error(weights.repository, error) from None
        if any(folder.glob(pattern)):
            break
    return folder


def hub_error(repository: str, error: BaseException) -> InputError:
    """The hub's client reports a refusal as a failed connection; the real cause is down the chain."""
    from huggingface_hub import errors

    cause: BaseException | None = error
    while cause is not None:
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, errors.GatedRepoError) or status == 403:
            return InputError(
                f"Access to {repository} is forbidden (HTTP {status}). If it is gated, accept its terms "
                "and run `hf auth login`; or download it elsewhere and give its folder."
            )
        if isinstance(cause, errors.RevisionNotFoundError):
            return InputError(f"{repository} has no such revision.")
        if isinstance(cause, errors.RepositoryNotFoundError | errors.HFValidationError) or status in (401, 404):
            return InputError(f"{repository} was not found: it is no folder, and on the hub it is missing or private.")
        if isinstance(cause, OSError) and cause.errno in WRITE_ERRORS:
            return InputError(f"Cannot download {repository}: {cause.strerror}. HF_HOME moves the download folder.")
        cause = cause.__cause__ or cause.__context__
    return InputError(
        f"Cannot reach the hub for {repository}: it seems to be offline ({type(error).__name__}), and "
        "the model is not downloaded yet."
    )


def _remembered_sha256(path: Path) -> str:
    """Weights take seconds to hash. Any write changes a file's ctime, so the hash is kept until then."""
    stat = path.stat()
    settled = time.time() - stat.st_ctime > 2 and os.name == "posix"  # timestamps are coarse
    if stat.st_size < 50_000_000 or not settled:
        return file_sha256(path)
    name = fingerprint(str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    digest = _recall(name) or file_sha256(path)
    _remember(name, digest)
    return str(digest)


def _recall(name: str) -> Any:
    with suppress(OSError, ValueError, KeyError, TypeError):  # a damaged note is only a look-up to repeat
        note = json.loads((cache_folder() / "notes" / f"{name}.json").read_bytes())
        if note["checksum"] == fingerprint(note["value"]):
            return note["value"]
    return None


def _remember(name: str, value: Any) -> None:
    if _recall(name) != value:
        with suppress(InputError):  # a read-only store can still be read
            note = {"value": value, "checksum": fingerprint(value)}
            write_atomically(cache_folder() / "notes" / f"{name}.json", to_json(note))
