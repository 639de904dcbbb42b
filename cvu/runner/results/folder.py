"""How a folder is written: in turn, wholly or not at all, and with nothing lost.

The new files are made in a hidden folder inside it. Then a plan is saved there, and carried out. If that is cut short,
the next writer finishes it. Whatever is in the way, and is no unedited file of our own, moves to earlier/N.
"""

import json
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError
from cvu._io.files import (
    WRITE_ERRORS,
    cannot_write,
    file_sha256,
    fingerprint,
    locked,
    read_text,
    to_json,
    write_atomically,
)
from cvu._io.progress import tell

_UNFINISHED = ".unfinished-"
_ANY_UNFINISHED = _UNFINISHED + "?" * 8

Hashes = dict[str, str | None]  # of files by name, as they were written. The first release recorded none.


class Destination:
    """A folder that is being written. Fill `stage`, then `commit`."""

    def __init__(self, folder: Path, work: Path, record_name: str) -> None:
        self.folder, self.work, self.stage, self.record_name = folder, work, work / "new", record_name
        self.stage.mkdir()
        self.written = written_to(folder, record_name)
        earlier = folder / "earlier" if (folder / "earlier").is_dir() else _free(folder / "earlier")
        self.aside = next(f"{earlier.name}/{n}" for n in count(1) if not _is_there(earlier / str(n)))

    @property
    def files(self) -> set[str]:
        """Those that were written before, without the record."""
        return self.written.keys() - {self.record_name}

    def is_intact(self, name: str) -> bool:
        return _has(self.folder / name, self.written.get(name))

    def commit(
        self,
        record: dict[str, Any],
        kept: Collection[str] = (),
        outdated: Collection[str] = (),
        inputs: Iterable[Path] = (),
    ) -> None:
        """Put the stage in place of what was written before and is not `kept`. What is `outdated` moves aside."""
        new = {name: file_sha256(self.stage / name) for name in listing(self.stage) if not name.startswith(self.aside)}
        hashes = {name: self.written.get(name) for name in kept} | new
        write_atomically(self.stage / self.record_name, sealed(record, hashes))
        parents = {parent.as_posix() for name in new for parent in Path(name).parents}
        blocked = {parent for parent in parents if not (self.folder / parent).is_dir()}
        leaving = [self.record_name, *sorted({*new, *blocked, *self.files - {*kept}})]
        leaving = [name for name in leaving if _is_there(self.folder / name)]
        if clash := {(self.folder / name).resolve() for name in leaving} & {path.resolve() for path in inputs}:
            raise InputError(
                f"Writing to {self.folder} would move {min(clash)}, which is an input. Use another folder."
            )
        disposable = {name: None if name in outdated else self.written.get(name) or new.get(name) for name in leaving}
        arriving = sorted(listing(self.stage), key=lambda name: name == self.record_name)
        write_atomically(self.work / "plan.json", to_json([self.aside, disposable, arriving]))
        _finish(self.folder, self.work)
        if (self.folder / self.aside).exists():
            what = "results that were made with other settings" if outdated else "files that were edited or in the way"
            tell(f"The folder {self.folder} held {what}. They are now in {self.folder / self.aside}.")


@contextmanager
def writing(folder: Path, record_name: str) -> Iterator[Destination]:
    """`record_name` is the file that lists what was written. The folder is ours alone until the block ends."""
    with _turn(folder):
        work = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=folder)).resolve()
        try:
            yield Destination(folder, work, record_name)
        finally:
            _finish(folder, work)


def settle(folder: Path) -> None:
    """Before a folder is read: finish a move into it that was cut short."""
    if any(folder.glob(f"{_ANY_UNFINISHED}/plan.json")):
        with _turn(folder):
            pass


def sealed(record: dict[str, Any], hashes: Hashes) -> bytes:
    """With the hash of each file, and a checksum that shows an edit to the record itself."""
    record = json.loads(to_json(record | {"sha256": dict(sorted(hashes.items()))}))
    return to_json(record | {"checksum": fingerprint(record)})


def written_to(folder: Path, record_name: str) -> Hashes:
    """The files that a record lists, whether or not they are still there, with the record itself."""
    path = folder / record_name
    if not path.exists():
        return {}
    text = read_text(path)
    try:
        record = dict(json.loads(text))
        is_intact = record.pop("checksum", None) == fingerprint(record)
        listed = record["sha256"] if "sha256" in record else dict.fromkeys([*record["files"], "report.html"])
        hashes = dict.fromkeys(record.get("files", ())) | listed
        return {name: digest for name, digest in hashes.items() if _is_inside(name)} | {
            record_name: file_sha256(path) if is_intact else None
        }
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} was not written by cvu. Use another folder, or move that file.") from None


def listing(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        lock = locked(folder / ".cvu.lock", f"Waiting for another command that is writing to {folder}.")
        try:
            for work in folder.glob(_ANY_UNFINISHED):  # of a killed command, since a living one would hold the lock
                _finish(folder, work)
            yield
        finally:
            with suppress(OSError):  # Windows refuses while it is held, and there the release removes it
                Path(lock.lock_file).unlink()  # a waiting FileLock notices, and makes another
            lock.release()
    except OSError as error:
        if error.errno not in WRITE_ERRORS:
            raise
        raise cannot_write(folder, error) from None
    finally:
        for path in created:
            with suppress(OSError):
                path.rmdir()  # only if it is still empty


def _finish(folder: Path, work: Path) -> None:
    """Carry out the plan, if there is one. Any step can be repeated, and the record goes first and returns last."""
    if (work / "plan.json").exists():
        aside, disposable, arriving = json.loads((work / "plan.json").read_bytes())
        waiting = [name for name in arriving if _is_inside(name) and (work / "new" / name).exists()]
        if waiting == arriving:
            for name in filter(_is_inside, disposable):
                _clear(folder, name, disposable[name], aside)
        for name in waiting:
            _clear(folder, name, None, aside)  # put there since the plan was made
            _move(work / "new" / name, folder / name)
    shutil.rmtree(work, ignore_errors=True)


def _clear(folder: Path, name: str, disposable: str | None, aside: str) -> None:
    if _has(folder / name, disposable):
        (folder / name).unlink()
    elif _is_there(folder / name):
        _move(folder / name, _free(folder / aside / name.removeprefix(f"{aside}/")))
    for parent in Path(name).parents[:-1]:
        with suppress(OSError):
            (folder / parent).rmdir()  # only if it is now empty


def _has(path: Path, digest: str | None) -> bool:
    return path.is_file() and not path.is_symlink() and file_sha256(path) == digest


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _is_there(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _free(path: Path) -> Path:
    """This path, or the first numbered one that is not taken."""
    candidates = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(each for each in candidates if not _is_there(each))


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)
