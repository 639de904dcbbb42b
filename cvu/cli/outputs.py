"""Write a command's results so that a failure leaves the earlier ones as they were."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cvu._io.errors import InputError
from cvu._io.files import WRITE_ERRORS, cannot_write


@contextmanager
def staging(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """An empty folder to fill. Its files move into `folder` only when the block succeeds, and never over `inputs`."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=folder)).resolve()
    except OSError as error:
        raise cannot_write(folder, error) from None
    try:
        yield stage
        names = listing(stage)
        if clash := {(folder / name).resolve() for name in names} & {path.expanduser().resolve() for path in inputs}:
            raise InputError(f"Writing to {folder} would replace {min(clash)}, which is an input. Use another folder.")
        move(stage, folder, names)
    except OSError as error:
        if error.errno not in WRITE_ERRORS:
            raise
        raise cannot_write(folder, error) from None
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        for path in created:
            with suppress(OSError):
                path.rmdir()  # only if it is still empty


def listing(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def move(source: Path, target: Path, names: list[str]) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
    for name in names:
        (source / name).replace(target / name)
