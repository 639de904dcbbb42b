"""Gather executed notebooks into a results folder, so that it holds one run and its provenance is true."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError
from cvu._io.files import file_sha256, fingerprint, write_atomically
from cvu.cli import outputs, provenance, report
from cvu.cli.notebooks import name_of
from cvu.cli.provenance import Record

REPORT = "report.html"
_DESCRIBED = ("cvu", "parameters", "study", "pictures", "backbones", "versions")
log = logging.getLogger("cvu")


@dataclass
class Executed:
    path: Path
    sha256: str  # of the source
    parameters: dict[str, Any]  # its own, with None for those left at their default
    runs: list[Record]  # what its kernel loaded, the main run first
    output: Path  # what it saved
    inputs: dict[str, str] = field(default_factory=dict)  # the tables and photographs that it read, with their hashes
    set_by_notebook: set[str] = field(default_factory=set)  # the shared parameters that it chose for itself


def save(executed: Sequence[Executed], command: Record, earlier: Record | None, to: outputs.Destination) -> None:
    """Join an `earlier` run on the same inputs. Any other moves aside, since it must not pass for this one."""
    record = _what_ran(executed, command)
    stays = _staying(earlier, record, executed) if earlier else None
    kept = _kept_files(earlier, executed, to) if earlier and stays is not None else {}
    entries = {
        each.path.stem: {
            "sha256": each.sha256,
            "parameters": each.parameters,
            "set_by_notebook": sorted(each.set_by_notebook),
            "files": _gather(each, kept, to.stage),
            "runs": [_beside(record, run) for run in each.runs],
            **({"inputs": each.inputs} if each.inputs else {}),
        }
        for each in executed
    }
    record = record | {
        "notebooks": [name_of(each.path) for each in executed],
        "notebook_parameters": {
            name: value for each in executed for name, value in each.parameters.items() if value is not None
        },
        "files": outputs.listing(to.stage),
        "executed": entries,
    }
    try:
        to.check([*record["files"], REPORT])
    except InputError as error:  # a name that is computed, or a file that was saved meanwhile
        _write_report(record, to)
        to.seal(record)
        raise InputError(f"{error} The new results are in {to.rescue()}.") from None
    if earlier and stays is not None:
        record = _joined(record, earlier, stays, kept)
    _write_report(record, to, is_joined=stays is not None)
    to.seal(record, kept)
    to.commit(kept, archive=earlier is not None and stays is None)


def _what_ran(executed: Sequence[Executed], command: Record) -> Record:
    """A notebook may set what the command leaves open. If all agree on that, it is the run's setting."""
    loading = [each for each in executed if each.runs]
    first = loading[0].runs[0] if loading else command
    if any(provenance.differences(first, each.runs[0]) for each in loading):
        for each in loading:
            if own := sorted(provenance.differences(command, each.runs[0])):
                log.warning("%s ran with its own %s, as provenance.json says.", each.path.stem, ", ".join(own))
        return command
    if any("backbones" in each.set_by_notebook for each in loading):
        return first
    asked = {each["name"] for each in command["backbones"]}
    backbones = [each if each["name"] in asked else each | {"added_by_notebook": True} for each in first["backbones"]]
    return first | {"backbones": backbones}


def _beside(record: Record, run: Record) -> Record:
    """Only what differs from the record."""
    same = {"backbones"} if provenance.inputs(run)["backbones"] == provenance.inputs(record)["backbones"] else set()
    return {key: run[key] for key in _DESCRIBED if key in run and key not in same and run[key] != record[key]}


def _entries(record: Record) -> dict[str, Record]:
    """The first release did not say which notebook made which file, or took which parameter."""
    unknown: Record = {"sha256": None, "parameters": record["notebook_parameters"], "files": None, "runs": [{}]}
    return {Path(name).stem: unknown for name in record["notebooks"]} | record.get("executed", {})


def _staying(earlier: Record, record: Record, executed: Sequence[Executed]) -> dict[str, Record] | None:
    """The earlier notebooks that were not run again; or None, if they had other settings."""
    if fingerprint(provenance.inputs(earlier)) != fingerprint(provenance.inputs(record)):
        return None
    rerun = {each.path.stem for each in executed}
    stays = {stem: entry for stem, entry in _entries(earlier).items() if stem not in rerun}
    now = {name: value for each in executed for name, value in each.parameters.items()}
    known = [entry["parameters"] for entry in stays.values() if entry["sha256"]]
    return stays if all(now.get(name, value) == value for own in known for name, value in own.items()) else None


def _kept_files(earlier: Record, executed: Sequence[Executed], to: outputs.Destination) -> dict[str, str]:
    """The earlier files that stay, with their hashes."""
    entries, rerun = _entries(earlier), {each.path.stem for each in executed}
    gone = set()
    for each in executed:
        if each.path.stem in entries:
            files = entries[each.path.stem]["files"]
            gone |= set(outputs.listing(each.output) if files is None else files)
    gone -= {name for stem, entry in entries.items() if stem not in rerun for name in entry["files"] or ()}
    return {name: file_sha256(to.folder / name) for name in earlier["files"] if name in to.written and name not in gone}


def _gather(notebook: Executed, kept: dict[str, str], stage: Path) -> list[str]:
    """Move a notebook's files to the stage. A table or figure whose name is taken gets the notebook's name too."""
    taken = {name.casefold(): digest for name, digest in kept.items()}
    taken |= {name.casefold(): file_sha256(stage / name) for name in outputs.listing(stage)}
    items: dict[str, dict[str, str]] = {}
    for name in outputs.listing(notebook.output):
        suffix = Path(name).suffix
        items.setdefault(name.removesuffix(suffix), {})[suffix] = file_sha256(notebook.output / name)
    files = []
    for item, forms in items.items():
        name = item
        while any(taken.get(f"{name}{suffix}".casefold(), digest) != digest for suffix, digest in forms.items()):
            name = f"{name}-{notebook.path.stem}"
        if name != item:
            log.warning("Another notebook saved %s too. That of %s is %s.", item, notebook.path.stem, name)
        for suffix, digest in forms.items():
            taken[f"{name}{suffix}".casefold()] = digest
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (notebook.output / f"{item}{suffix}").replace(stage / f"{name}{suffix}")
            files.append(f"{name}{suffix}")
    return files


def _joined(record: Record, earlier: Record, stays: dict[str, Record], kept: Collection[str]) -> Record:
    rebased = {
        stem: entry | {"runs": [_beside(record, earlier | run) for run in entry["runs"]]}
        for stem, entry in stays.items()
    }
    names = {Path(name).stem: name for name in [*earlier["notebooks"], *record["notebooks"]]}
    superseded = {name for entry in record["executed"].values() for name in entry["parameters"]}
    own = {name: value for name, value in earlier["notebook_parameters"].items() if name not in superseded}
    return record | {
        "notebooks": [name for _, name in sorted(names.items())],
        "notebook_parameters": (own if stays else {}) | record["notebook_parameters"],
        "files": sorted({*kept, *record["files"]}),
        "executed": dict(sorted((rebased | record["executed"]).items())),
    }


def _write_report(record: Record, to: outputs.Destination, is_joined: bool = False) -> None:
    pages = []
    for name in record["files"]:
        is_new = (to.stage / name).exists()
        if not is_new and (to.is_edited(name) or (name.endswith(".ipynb") and not report.can_show(to.folder / name))):
            log.warning("%s has changed since it was written. It stays, but is not in the report.", to.folder / name)
        elif name.endswith(".ipynb"):
            pages.append((to.stage if is_new else to.folder) / name)
    # A picture may lie among the results, beside the source, or in the folder that the notebook ran in.
    results = [to.stage, to.folder] if is_joined else [to.stage]
    folders = {Path(name).stem: [*results, Path(name).parent, Path()] for name in record["notebooks"]}
    write_atomically(to.stage / REPORT, report.build(pages, folders=folders).encode())
