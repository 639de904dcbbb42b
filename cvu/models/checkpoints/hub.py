"""The Hugging Face hub. Where it does not answer, what was downloaded before will do."""

from collections.abc import Sequence
from pathlib import Path

from cvu._io.errors import InputError, first_few
from cvu._io.files import WRITE_ERRORS, fingerprint
from cvu._io.progress import tell
from cvu.models import notes

_SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.txt", "*.tiktoken", "adapter_model.*"]


def config_of(name: str) -> Path:
    """Of a transformers model in a folder or on the hub."""
    return (Path(name) if Path(name).is_dir() else fetch(name, commit_of(name, ""))) / "config.json"


def commit_of(repository: str, revision: str) -> str:
    """All the notebooks of a command get the same one."""
    return notes.once_a_command(fingerprint("commit", repository, revision), lambda: _look_up(repository, revision))


def _look_up(repository: str, revision: str) -> str:
    from huggingface_hub import HfApi

    try:
        return str(HfApi().model_info(repository, revision=revision or None, timeout=20).sha)
    except Exception as error:
        reason = hub_error(repository, error)
    cache = _cache(repository)
    if (ref := cache / "refs" / (revision or "main")).is_file():
        return ref.read_text().strip()
    # A download by commit, as ours are, records no branch.
    start = "" if revision == "main" else revision
    commits = sorted(path.name for path in cache.glob("snapshots/*") if path.name.startswith(start))
    if len(commits) > 1:
        raise InputError(
            f"The hub did not say which commit of {repository} is meant, and several are downloaded "
            f"({first_few(commits)}). Write @ and one of them after its name."
        )
    if not commits:
        raise reason
    tell(f"The hub did not answer for {repository}. Using the commit that is downloaded, {commits[0]}.")
    return commits[0]


def fetch(repository: str, commit: str, weight_files: Sequence[str] = ()) -> Path:
    """The folder with a commit's small files, and the first of these patterns that it has."""
    from huggingface_hub import snapshot_download

    for patterns in [[pattern] for pattern in weight_files] or [[]]:
        try:
            folder = Path(snapshot_download(repository, revision=commit, allow_patterns=[*_SMALL_FILES, *patterns]))
        except Exception as error:  # offline, the client refuses a download that left out any file, needed or not
            folder = _cache(repository) / "snapshots" / commit
            if not any(any(folder.glob(pattern)) for pattern in weight_files or _SMALL_FILES):
                raise hub_error(repository, error) from None
            break
        if any(any(folder.glob(pattern)) for pattern in patterns):
            break
    return folder


def _cache(repository: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")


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
        if status and status >= 400:
            return InputError(f"The hub answered HTTP {status} for {repository}. Try again later.")
        if isinstance(cause, OSError) and cause.errno in WRITE_ERRORS:
            return InputError(f"Cannot download {repository}: {cause.strerror}. HF_HOME moves the download folder.")
        cause = cause.__cause__ or cause.__context__
    return InputError(
        f"Cannot reach the hub for {repository}: it seems to be offline ({type(error).__name__}), and "
        "the model is not downloaded yet."
    )
