"""Add notebooks to a folder of results, so that it holds one run, and its provenance is true."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cvu._io.errors import InputError
from cvu._io.files import sha256, user_path, write_atomically
from cvu._io.progress import tell
from cvu.results import folder, provenance
from cvu.results.provenance import Entry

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


def add(to: folder.Destination, earlier: dict[str, Entry], executed: list[Executed], *, finished: bool) -> None:
    """Earlier notebooks stay, or give way to their reruns. Those with other settings move aside, with their record.

    A kernel adds all that it has so far, each time. Until it has `finished`, it replaces only what it has made again.
    """
    outdated = {name: entry for name, entry in earlier.items() if _is_outdated(name, earlier, executed)}
    staying = {name: entry for name, entry in earlier.items() if name not in {*outdated, *(e.name for e in executed)}}
    hashes = {file: to.written.get(file) for entry in staying.values() for file in entry.files}
    kept, entries = set(hashes), dict(staying)
    for name, entry, files in executed:
        files = _under_free_names(name, files, hashes)
        hashes |= {file: sha256(content) for file, content in files.items()}
        entries[name] = entry.model_copy(update={"files": sorted(files)})
        if not finished and name in earlier and name not in outdated:
            before = _results(earlier[name], {file: to.written[file] for file in to.written if to.is_intact(file)})
            now = _results(entries[name], hashes)
            if now < before and entry.sha256 == earlier[name].sha256:
                return
            if not before <= now:
                outdated[name] = earlier[name]
        for file, content in files.items():
            write_atomically(to.stage / file, content)

    moving = {file for entry in outdated.values() for file in entry.files} - kept
    pages = [file for entry in entries.values() for file in entry.files if file.startswith("notebooks/")]
    if set(pages) <= kept and set(pages) == {file for file in to.written if file.startswith("notebooks/")}:
        kept |= {REPORT} & to.written.keys()
    elif pages:
        _write_report(to, entries, pages)
    if outdated:
        moving |= {REPORT} & to.written.keys() - kept
        record = provenance.to_record(outdated, to.folder / to.aside)
        sealed = folder.sealed(record, {file: to.written.get(file) for file in moving})
        write_atomically(to.stage / to.aside / provenance.FILE_NAME, sealed)
    inputs = [path for each in executed for path in each.entry.paths()]
    to.commit(provenance.to_record(entries, to.folder), kept, moving, inputs)


def _is_outdated(name: str, earlier: dict[str, Entry], executed: list[Executed]) -> bool:
    """Whether it had other settings than its own rerun or, without one, than a notebook that is new here."""
    entry = earlier[name]
    if entry.sha256 is None:  # of the first release, which did not say whose each file is
        return True
    if reruns := [each.entry for each in executed if each.name == name]:
        return _disagree(entry, reruns[0]) or entry.own_parameters.keys() != reruns[0].own_parameters.keys()
    new = [each for each in executed if each.name not in earlier or _is_outdated(each.name, earlier, executed)]
    return any(_disagree(entry, each.entry) for each in new)


def _disagree(a: Entry, b: Entry) -> bool:
    if a.runs and b.runs and a.runs[0].differs_from(b.runs[0]):
        return True
    ours, theirs = (
        {**each.own_parameters, **{Path(path).name: digest for path, digest in each.inputs.items()}} for each in (a, b)
    )
    return any(str(ours[key]) != str(theirs[key]) for key in ours.keys() & theirs.keys())


def _results(entry: Entry, hashes: folder.Hashes) -> set[tuple[str, str | None]]:
    return {*entry.inputs.items(), *((file, hashes.get(file)) for file in entry.files if "notebooks/" not in file)}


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
    from cvu.results import report  # which a kernel seldom needs

    paths = []
    for page in sorted(pages):
        if (to.stage / page).exists() or to.is_intact(page):
            paths.append(to.stage / page if (to.stage / page).exists() else to.folder / page)
        else:
            tell(f"{to.folder / page} has changed since it was written, so it is not in the report.")
    # A picture may lie among the results, beside the source, or in the folder that the notebook ran in.
    places = {
        name: [to.stage, to.folder, Path(entry.folder, user_path(entry.source)).parent, Path(entry.folder)]
        for name, entry in entries.items()
    }
    write_atomically(to.stage / REPORT, report.build(paths, folders=places).encode())
