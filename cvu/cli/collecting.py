"""`cvu collect`: the tables of several runs, one below the other, each row with its run's parameters."""

import io
import json
import logging
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cvu._io.cells import guarded
from cvu._io.errors import InputError
from cvu._io.files import file_sha256, read_text, write_atomically
from cvu.cli import outputs, provenance

FILE_NAME = "collected.json"  # the runs, and the hash of each table that was written
log = logging.getLogger("cvu")


def collect(out: Path, folders: Sequence[Path]) -> None:
    if (out / provenance.FILE_NAME).exists():
        raise InputError(f"{out} holds a run. Name a new folder first, as in `cvu collect all sweep/*`.")
    records = _records(folders, out)
    parts: dict[str, dict[str, pd.DataFrame]] = {}
    settings, makers = {}, {}
    for run, (folder, record) in records.items():
        for file in record["files"]:
            if Path(file).parent == Path("tables") and file.endswith(".csv"):
                parts.setdefault(file, {})[run] = _read(folder / file, record.get("sha256", {}).get(file))
                makers[run, file], as_it_ran = _maker(record, file)
                settings[run, file] = _parameters(as_it_ran)
    if not parts:
        raise InputError("These runs saved no tables, so there is nothing to collect.")
    parameters = _differing(settings)
    with outputs.writing(out, FILE_NAME) as destination:
        destination.check(parts)
        for file, tables in parts.items():
            labels, notebooks = parameters.xs(file, level=1), [makers[run, file] for run in tables]
            if len(set(notebooks) - {""}) > 1:  # these tables may have nothing in common but their name
                labels = pd.concat([labels, guarded(pd.DataFrame({"notebook": notebooks}, list(tables)))], axis=1)
            write_atomically(destination.stage / file, _stack(tables, labels))
        destination.seal({"runs": list(records)})
        destination.commit()
    log.info("Stacked %d tables in %s, by %s.", len(parts), out / "tables", ", ".join(parameters))


def _maker(record: dict[str, Any], file: str) -> tuple[str, dict[str, Any]]:
    """The notebook that saved this file, if that is known, and the record with any settings of that notebook."""
    for name, entry in record.get("executed", {}).items():
        if file in (entry["files"] or ()):
            return name, provenance.as_it_ran(record, entry)
    return "", record


def _records(folders: Sequence[Path], out: Path) -> dict[str, tuple[Path, dict[str, Any]]]:
    """Each run's folder and provenance, by the part of its path that tells it from the others."""
    runs = {Path(os.path.abspath(folder)): folder for folder in folders}  # noqa: PTH100 (a link keeps its own name)
    runs.pop(Path(os.path.abspath(out)), None)  # noqa: PTH100 (`sweep/*` matches an earlier `sweep/all`)
    if not runs:
        raise InputError(f"There is no run to collect: {out} is where the tables go.")
    for folder in runs.values():
        outputs.settle(folder)
        if not (folder / provenance.FILE_NAME).is_file():
            runs_inside = f"{shlex.quote(str(folder))}/*"
            inside = (
                f" Write {runs_inside} for the runs inside it." if any(folder.glob(f"*/{provenance.FILE_NAME}")) else ""
            )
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


def _differing(parameters: dict[tuple[str, str], dict[str, Any]]) -> pd.DataFrame:
    """A row for each run and table: the run's name, and each parameter that is not the same in all. Unset is empty."""

    def cell(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value

    rows = [{name: cell(value) for name, value in given.items()} for given in parameters.values()]
    table = pd.DataFrame(rows, index=pd.MultiIndex.from_tuples(parameters), dtype=object).fillna("")
    table = table.loc[:, table.astype(str).nunique() > 1]
    table.insert(0, "run", table.index.get_level_values(0), allow_duplicates=True)
    return guarded(table)


def _read(path: Path, written: str | None) -> pd.DataFrame:
    """As text, so that every digit and every name is copied as it stands."""
    text = read_text(path)
    if written not in (None, file_sha256(path)):
        raise InputError(f"{path} is no longer the table that `cvu run` wrote. Move it away, and repeat that run.")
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
