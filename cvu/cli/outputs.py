"""How every command writes a folder: in turn, over nothing but its own unedited files, and wholly or not at all.

The new files are made in a hidden folder inside it. Then a plan is saved there, and carried out. If that is cut short,
the next command finishes it.
"""

import json
import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError, first_few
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

_UNFINISHED = ".unfinished-"
_ANY_UNFINISHED = _UNFINISHED + "?" * 8
log = logging.getLogger("cvu")

Written = dict[str, str | None]  # each file's hash as it was written. The first release recorded none.


class Destination:
    """A folder that is being written. Fill `stage`, then `commit`."""

    def __init__(self, folder: Path, work: Path, record_name: str) -> None:
        self.folder, self.work, self.record_name = folder, work, record_name
        self.stage = work / "new"
        self.stage.mkdir()
        self.recorded = _recorded(folder, record_name)
        self.written = {name: digest for name, digest in self.recorded.items() if (folder / name).is_file()}

    def is_edited(self, name: str) -> bool:
        """Of a file that was written here."""
        path = self.folder / name
        return path.is_symlink() or self.written[name] not in (None, file_sha256(path))

    def check(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        """Refuse if writing these files would destroy anything."""
        names, reasons = sorted({*names, self.record_name}), []
        if clash := {(self.folder / name).resolve() for name in names} & {path.resolve() for path in inputs}:
            raise InputError(
                f"Writing to {self.folder} would replace {min(clash)}, which is an input. Use another folder."
            )
        for name in names:
            if name in self.written and self.is_edited(name):
                reasons.append(f"{name} was edited since cvu wrote it")
            elif name not in self.written and _is_there(self.folder / name):
                reasons.append(f"{name} was not written by this command")
        parents = sorted({parent for name in names for parent in Path(name).parents})
        reasons += [
            f"{parent} is not a folder"
            for parent in parents
            if _is_there(self.folder / parent) and not (self.folder / parent).is_dir()
        ]
        if reasons:
            can_move = self.record_name not in self.written or not self.is_edited(self.record_name)
            raise InputError(
                f"Writing to {self.folder} would replace files of yours ({first_few(reasons)}). "
                f"Use another folder{', or move them away' if can_move else ''}."
            )

    def seal(self, record: dict[str, Any], kept: Iterable[str] = ()) -> None:
        """Save the record, with the hash of each file that is new or `kept`, and a checksum of itself."""
        hashes = {name: self.written[name] for name in kept if self.written[name]}
        hashes |= {name: file_sha256(self.stage / name) for name in listing(self.stage) if name != self.record_name}
        record = json.loads(to_json(record | {"sha256": dict(sorted(hashes.items()))}))
        write_atomically(self.stage / self.record_name, to_json(record | {"checksum": fingerprint(record)}))

    def commit(self, kept: Iterable[str] = (), *, archive: bool = False) -> None:
        """Put the stage in place of what was written before, except for the files that are `kept`.

        With `archive`, all of that moves to earlier/. Otherwise it is deleted, if it is known to be unedited.
        """
        new = listing(self.stage)
        self.check(new)
        leaving = sorted(self.written.keys() - (set(kept) - {*new}), key=lambda name: (name != self.record_name, name))
        disposable = {
            name: None if archive else self.written[name] or (file_sha256(self.stage / name) if name in new else None)
            for name in leaving
        }
        name = fingerprint(self.written)[:8]
        aside = _free(self.folder / ("earlier" if archive else "replaced") / name).relative_to(self.folder)
        if leaving and _is_there(self.folder / aside.parent) and not (self.folder / aside.parent).is_dir():
            aside = _free(self.folder / f"{aside.parent}-{name}").relative_to(self.folder)
        plan = {"record": self.record_name, "aside": aside.as_posix(), "disposable": disposable}
        write_atomically(self.work / "clearing.json", to_json(plan))
        _finish(self.folder, self.work)
        if (self.folder / aside).exists():
            what = "Results made with other settings" if archive else "Earlier files that may have been edited"
            log.info("%s are now in %s.", what, self.folder / aside)

    def rescue(self) -> Path:
        """Keep a stage that cannot be committed."""
        return self.stage.rename(_free(self.folder / "new"))


@contextmanager
def writing(folder: Path, record_name: str) -> Iterator[Destination]:
    """`record_name` is the file in which this command lists what it wrote."""
    with _turn(folder):
        work = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=folder)).resolve()
        try:
            yield Destination(folder, work, record_name)
        finally:
            _finish(folder, work)


def settle(folder: Path) -> None:
    """Before a folder is read: finish a move into it that was cut short."""
    if any(folder.glob(f"{_ANY_UNFINISHED}/*.json")):
        with _turn(folder):
            pass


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
            Path(lock.lock_file).unlink(missing_ok=True)  # a waiting FileLock notices, and makes another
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
    clearing, filling = work / "clearing.json", work / "filling.json"
    if clearing.exists():
        plan = json.loads(clearing.read_bytes())
        for name, expected in plan["disposable"].items():
            if _is_inside(name) and (folder / name).is_file():
                if not (folder / name).is_symlink() and file_sha256(folder / name) == expected:
                    (folder / name).unlink()
                else:
                    _move(folder / name, _free(folder / plan["aside"] / name))
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (folder / parent).rmdir()
        clearing.replace(filling)
    if filling.exists():
        plan = json.loads(filling.read_bytes())
        for name in sorted(listing(work / "new"), key=lambda name: name == plan["record"]):
            if _is_there(folder / name):  # put there since the plan was made
                _move(folder / name, _free(folder / plan["aside"] / name))
            _move(work / "new" / name, folder / name)
    shutil.rmtree(work, ignore_errors=True)


def _recorded(folder: Path, record_name: str) -> Written:
    """The files that the record lists, whether or not they are still there, with the record itself."""
    path = folder / record_name
    if not path.exists():
        return {}
    text = read_text(path)
    try:
        record = dict(json.loads(text))
        checksum = record.pop("checksum", None)
        if checksum is None:
            written: Written = dict.fromkeys([*record["files"], "report.html", record_name])
        else:
            own = file_sha256(path) if checksum == fingerprint(record) else "edited"
            written = dict.fromkeys(record.get("files", ())) | record["sha256"] | {record_name: own}
        return {name: digest for name, digest in written.items() if _is_inside(name)}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} was not written by cvu. Use another folder, or move that file.") from None


def listing(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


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
