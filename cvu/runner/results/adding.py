"""Add notebooks to a folder of results, so that it holds one run, and its provenance is true.

Each notebook that is there already meets one of three fates:

- It is *replaced* by a rerun with the same settings.
- It is *set aside*, in `earlier/N/`, if it had other settings than what is being added.
- Otherwise it *stays*.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cvu._io.errors import InputError
from cvu._io.files import sha256, user_path, write_atomically
from cvu._io.progress import tell
from cvu.runner.results import folder, private, provenance
from cvu.runner.results.provenance import Entry

REPORT = "report.html"
COLLECTED = "collected.json"


class Executed(NamedTuple):
    name: str
    entry: Entry
    files: Mapping[str, bytes]


@contextmanager
def opened(path: Path) -> Iterator[tuple[folder.Destination, dict[str, Entry]]]:
    """A folder to add to, and the notebooks that it has."""
    record = path / provenance.FILE_NAME
    if record.exists():
        provenance.read(record)  # to name a fault in it without waiting for a turn
    if (path / COLLECTED).exists():
        raise InputError(f"{path} holds the tables of `cvu collect`. Use another folder.")
    with folder.writing(path, record.name) as destination:
        yield destination, provenance.read(record) if record.exists() else {}


def add(
    to: folder.Destination, earlier: dict[str, Entry], executed: list[Executed], also_set_aside: Collection[str] = ()
) -> None:
    """Add the `executed` notebooks to the `earlier` ones, in one step that happens whole or not at all."""
    rerun = {each.name for each in executed}
    staying, set_aside = {}, {}
    earlier = {name: entry for name, entry in earlier.items() if entry.files or name not in rerun}  # or it only began
    for name, entry in earlier.items():
        if name in also_set_aside or _is_outdated(name, earlier, executed):
            set_aside[name] = entry
        elif name not in rerun:
            staying[name] = entry

    entries = dict(staying)
    kept = {file for entry in staying.values() for file in entry.files}
    hashes = {file: to.written.get(file) for file in kept}
    for name, entry, files in executed:
        files = _under_free_names(name, files, hashes)
        entries[name] = entry.model_copy(update={"files": sorted(files)})
        for file, content in files.items():
            write_atomically(to.stage / file, content)
            hashes[file] = sha256(content)

    is_report_current = _pages(hashes) == _pages(to.written) == _pages(kept)
    if is_report_current and REPORT in to.written:
        kept.add(REPORT)
    elif not is_report_current and _pages(hashes):
        _write_report(to, entries, _pages(hashes))
    moving = _prepare_to_set_aside(to, set_aside, kept)
    inputs = [path for each in executed for path in each.entry.paths()]
    to.commit(provenance.to_record(entries, to.folder), kept, moving, inputs)


def _prepare_to_set_aside(to: folder.Destination, entries: dict[str, Entry], kept: set[str]) -> set[str]:
    """Give these notebooks a record of their own, to be collected and repeated by. It returns their files."""
    if not entries:
        return set()
    theirs = [REPORT, *(file for entry in entries.values() for file in entry.files)]
    moving = {file for file in theirs if file in to.written and file not in kept}
    record = provenance.to_record(entries, to.folder / to.aside)
    sealed = folder.sealed(record, {file: to.written[file] for file in moving})
    write_atomically(to.stage / to.aside / provenance.FILE_NAME, sealed)
    return moving


def add_so_far(path: Path, running: Executed) -> None:
    """For a kernel, which may be stopped at any time. So it deletes no result that it has not made again."""
    with opened(path) as (to, earlier):
        before = earlier.get(running.name)
        if before and not before.files:  # it had only begun
            before = None
        if not running.files:  # earlier results stay until there are new ones, but the record says that it has begun
            if not before:
                to.commit(provenance.to_record(earlier | {running.name: running.entry}, to.folder), kept=to.files)
            return

        # A run is compared by the hashes of what it has read and made.
        hashes_now = {*running.entry.inputs.values(), *map(sha256, running.files.values())}
        set_aside = []
        if not running.entry.source:  # after an edit it has another name, but its tables have theirs
            changed = {file for file in running.files if to.written.get(file) not in hashes_now}
            set_aside = [name for name, entry in earlier.items() if changed.intersection(entry.files)]
        if before and not _is_outdated(running.name, earlier, [running]):
            intact = [to.written[file] for file in before.files if to.is_intact(file)]
            hashes_before = {*before.inputs.values(), *intact}
            has_nothing_new = hashes_now.issubset(hashes_before)
            has_all = hashes_now.issuperset(hashes_before)
            if has_nothing_new and _is_catching_up(running.entry, before, has_all=has_all):
                return
            if not has_all:
                set_aside.append(running.name)
        add(to, earlier, [running], set_aside)


def _is_catching_up(now: Entry, before: Entry, *, has_all: bool) -> bool:
    """Of a rerun that has made nothing new: whether the record of the run before is still the better one."""
    was_cut_short = before.has_failed or before.has_finished is False
    if now.sha256 != before.sha256 or (now.has_finished and was_cut_short):
        return False
    is_yet_to_finish = now.has_finished is False and before.has_finished is True
    return not has_all or is_yet_to_finish


def _pages(files: Iterable[str]) -> list[str]:
    return sorted(file for file in files if file.startswith("notebooks/"))


def _is_outdated(name: str, earlier: dict[str, Entry], executed: list[Executed]) -> bool:
    """Whether it had other settings than its own rerun or, without one, than a notebook that is new here."""
    entry = earlier[name]
    if entry.sha256 is None:  # of the first release, which did not say whose each file is
        return True
    for each in executed:
        if each.name == name:
            return not _is_rerun_of(entry, each.entry)
    new = [each for each in executed if each.name not in earlier or _is_outdated(each.name, earlier, executed)]
    return any(_disagree(entry, each.entry) for each in new)


def _is_rerun_of(before: Entry, now: Entry) -> bool:
    """For two notebooks of one name: whether they are the same notebook, with the same settings."""
    is_elsewhere = before.path.resolve().parent != now.path.resolve().parent
    if is_elsewhere and before.sha256 != now.sha256:
        return False
    # A kernel may not have read all its inputs yet, so it is enough if one run has those of the other.
    read_before, read_now = set(before.inputs.values()), set(now.inputs.values())
    has_same_inputs = read_now.issubset(read_before) or read_now.issuperset(read_before)
    has_same_parameters = before.own_parameters.keys() == now.own_parameters.keys()
    return has_same_inputs and has_same_parameters and not _disagree(before, now)


def _disagree(a: Entry, b: Entry) -> bool:
    if a.runs and b.runs and a.runs[0].differs_from(b.runs[0]):
        return True
    ours, theirs = _particulars(a), _particulars(b)
    return any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())


def _particulars(entry: Entry) -> dict[str, str | None]:
    """What decides a notebook's numbers, beside the settings of its first run."""
    own = {name: private.short_paths(str(value), Path(entry.folder)) for name, value in entry.own_parameters.items()}
    return {
        **own,
        **{f"input {Path(entry.folder, user_path(path)).resolve()}": digest for path, digest in entry.inputs.items()},
        **{f"sample {name} {key}": str(each) for name in entry.samples for key, each in entry.samples[name].items()},
        **{f"backbone {name}": each.identity for name, each in entry.backbones.items()},
    }


def _under_free_names(notebook: str, files: Mapping[str, bytes], hashes: folder.Hashes) -> dict[str, bytes]:
    """A table or figure whose name another notebook has taken, for something else, gets this notebook's name too."""
    taken = {file.casefold(): digest for file, digest in hashes.items()}
    renamed: dict[str, bytes] = {}
    for item in sorted({file.rpartition(".")[0] for file in files}):
        forms = {Path(file).suffix: content for file, content in files.items() if file.rpartition(".")[0] == item}
        digests, name = {suffix: sha256(content) for suffix, content in forms.items()}, item
        while any(taken.get(f"{name}{suffix}".casefold(), digest) != digest for suffix, digest in digests.items()):
            name = f"{name}-{notebook}"
        if name != item:
            tell(f"Another notebook saved {item} too. That of {notebook} is {name}.")
        taken |= {f"{name}{suffix}".casefold(): digest for suffix, digest in digests.items()}
        renamed |= {f"{name}{suffix}": content for suffix, content in forms.items()}
    return renamed


def _write_report(to: folder.Destination, entries: dict[str, Entry], pages: list[str]) -> None:
    from cvu.runner.results import report  # which a kernel seldom needs

    paths = []
    for page in pages:
        if (to.stage / page).exists() or to.is_intact(page):
            paths.append(to.stage / page if (to.stage / page).exists() else to.folder / page)
        else:
            tell(f"{to.folder / page} has changed since it was written, so it is not in the report.")
    # A picture may lie among the results, beside the source, or in the folder that the notebook ran in.
    places = {name: [to.stage, to.folder, entry.path.parent, Path(entry.folder)] for name, entry in entries.items()}
    write_atomically(to.stage / REPORT, report.build(paths, folders=places).encode())
