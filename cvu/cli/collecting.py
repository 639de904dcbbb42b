"""`cvu collect`: the tables of several runs, one below the other, each row with its run's parameters."""

import io
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cvu._io.errors import InputError
from cvu._io.files import file_sha256, read_text, sha256, to_json, write_atomically
from cvu._io.spreadsheets import guarded
from cvu.cli import outputs, provenance

FILE_NAME = "collected.json"  # the runs, and the hash of each table that was written
log = logging.getLogger("cvu")


def collect(out: Path, folders: Sequence[Path]) -> None:
    if (out / provenance.FILE_NAME).exists():
        raise InputError(f"{out} holds a run. Name a new folder first, as in `cvu collect all sweep/*`.")
    records = _records(folders, out)
    parameters = _differing({run: _parameters(record) for run, (_, record) in records.items()})
    parts: dict[str, dict[str, pd.DataFrame]] = {}
    for run, (folder, record) in records.items():
        for file in record["files"]:
            if Path(file).parent == Path("tables") and file.endswith(".csv"):
                parts.setdefault(file, {})[run] = _read(folder / file)
    files = {file: _stack(tables, parameters) for file, tables in parts.items()}

    ours = _still_as_written(out)
    if taken := sorted(file for file in files.keys() - ours if (out / file).exists()):
        raise InputError(f"{out / taken[0]} is not as `cvu collect` left it, and would be lost. Use another folder.")
    with outputs.staging(out) as stage:
        for file, content in files.items():
            write_atomically(stage / file, content)
        hashes = {file: sha256(content) for file, content in files.items()}
        write_atomically(stage / FILE_NAME, to_json({"runs": list(records), "files": hashes}))
    for file in ours - files.keys():  # they would pass for tables of these runs
        (out / file).unlink()
    log.info("Stacked %d tables in %s, by %s.", len(files), out / "tables", ", ".join(parameters))


def _records(folders: Sequence[Path], out: Path) -> dict[str, tuple[Path, dict[str, Any]]]:
    """Each run's folder and provenance, by the part of its path that tells it from the others."""
    runs = {Path(os.path.abspath(folder)): folder for folder in folders}  # noqa: PTH100 (a link keeps its own name)
    runs.pop(Path(os.path.abspath(out)), None)  # noqa: PTH100 (`sweep/*` matches an earlier `sweep/all`)
    if not runs:
        raise InputError(f"There is no run to collect: {out} is where the tables go.")
    for folder in runs.values():
        if not (folder / provenance.FILE_NAME).is_file():
            inside = f" The runs inside it are {folder / '*'}." if any(folder.glob(f"*/{provenance.FILE_NAME}")) else ""
            raise InputError(f"{folder} has no {provenance.FILE_NAME}, so it is not a finished `cvu run`.{inside}")
    parent = os.path.commonpath([path.parent for path in runs])
    return {
        path.relative_to(parent).as_posix(): (folder, provenance.read(folder / provenance.FILE_NAME))
        for path, folder in runs.items()
    }


def _parameters(record: dict[str, Any]) -> dict[str, Any]:
    named = [(each["name"], each["description"]) for each in record["backbones"]]
    backbones = ",".join(name if name == text else f"{name}={text}" for name, text in named)
    study = {key if key == "seed" else f"study.{key}": value for key, value in record["study"].items()}
    return {"backbones": backbones, **study, **record["parameters"], **record["notebook_parameters"]}


def _differing(parameters: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """A row for each run: its name, and each parameter that is not the same in all. One left unset is empty."""

    def cell(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value

    rows = [{name: cell(value) for name, value in given.items()} for given in parameters.values()]
    table = pd.DataFrame(rows, index=list(parameters), dtype=object).fillna("")
    table = table.loc[:, table.astype(str).nunique() > 1]
    table.insert(0, "run", table.index, allow_duplicates=True)
    return guarded(table)


def _read(path: Path) -> pd.DataFrame:
    """As text, so that every digit and every name is copied as it stands."""
    text = read_text(path)
    try:
        return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"{path} is no longer the table that `cvu run` wrote: {error}".strip()) from None


def _stack(tables: dict[str, pd.DataFrame], parameters: pd.DataFrame) -> bytes:
    rows = pd.concat(tables).droplevel(1)
    # A table can have its own `epsilon`, which is not the run's.
    labels = parameters.loc[rows.index].rename(columns=lambda name: f"run_{name}" if name in rows else name)
    table = pd.concat([labels.reset_index(drop=True), rows.reset_index(drop=True)], axis=1)
    return table.to_csv(index=False, lineterminator="\n").encode()


def _still_as_written(out: Path) -> set[str]:
    """The tables of an earlier collection that nobody has changed."""
    if not (out / FILE_NAME).exists():
        return set()
    try:
        hashes = dict(json.loads(read_text(out / FILE_NAME))["files"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{out / FILE_NAME} was not written by `cvu collect`. Use another folder.") from None
    present = [file for file in outputs.listing(out) if file in hashes]
    return {file for file in present if file_sha256(out / file) == hashes[file]}
