"""`cvu collect`: the tables of several runs, one below the other, each row with its run's parameters."""

import io
import json
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cvu._io.cells import guarded
from cvu._io.errors import InputError
from cvu._io.files import file_sha256, read_text, write_atomically
from cvu._io.progress import tell
from cvu.display.prose import listed
from cvu.runner.results import private, provenance
from cvu.runner.results.adding import COLLECTED
from cvu.runner.results.folder import settle, writing, written_to
from cvu.runner.results.provenance import Entry


def collect(out: Path, folders: Sequence[Path]) -> None:
    if (out / provenance.FILE_NAME).exists():
        raise InputError(
            f"{out} holds a run. The first argument is where the tables go, as in `cvu collect grid runs/*`."
        )
    runs = _runs(folders, out)
    parts: dict[str, dict[str, pd.DataFrame]] = {}
    settings, makers, ran = {}, {}, {}
    for run, folder in runs.items():
        entries, hashes = provenance.read(folder / provenance.FILE_NAME), written_to(folder, provenance.FILE_NAME)
        if failed := [name for name, entry in entries.items() if entry.has_failed]:
            raise InputError(f"In {folder}, {failed[0]} failed and may lack tables. Run it again, or leave it out.")
        if unfinished := [name for name, entry in entries.items() if entry.has_finished is False]:
            raise InputError(
                f"In {folder}, {unfinished[0]} was stopped before its end, or is still running, and may lack tables. "
                "Run it to its end, or leave it out."
            )
        ran[run] = entries
        made_by = {file: name for name, entry in reversed(entries.items()) for file in entry.files if file in hashes}
        for file, name in sorted(made_by.items()):
            if file.startswith("tables/") and file.endswith(".csv"):
                parts.setdefault(file, {})[run] = _read(folder / file, hashes[file])
                settings[run, file] = _parameters(entries[name])
                makers[run, file] = name if entries[name].sha256 and entries[name].source else ""
    if not parts:
        raise InputError("These runs saved no tables, so there is nothing to collect.")
    parameters = _differing(settings)
    with writing(out, COLLECTED) as destination:
        for file, tables in parts.items():
            labels, notebooks = parameters.xs(file, level=1), [makers[run, file] for run in tables]
            if len(set(notebooks) - {""}) > 1:  # these tables may have nothing in common but their name
                labels = pd.concat([labels, guarded(pd.DataFrame({"notebook": notebooks}, list(tables)))], axis=1)
            write_atomically(destination.stage / file, _stack(tables, labels))
        destination.commit({"runs": list(runs)})
    for run in _maybe_unfinished(ran):
        if lacking := [file for file in parts if run not in parts[file]]:
            tell(f"{runs[run]} may not have finished. It lacks what other runs have: {', '.join(lacking)}.")
    tell(f"Stacked {len(parts)} tables in {out / 'tables'}. Each row begins with its {listed(parameters)}.")


def _maybe_unfinished(runs: dict[str, dict[str, Entry]]) -> Iterator[str]:
    """Those with a notebook whose end is unknown, or with only some of another's: one may have left no record."""
    for run, entries in runs.items():
        has_fewer = any(entries.keys() < others.keys() for others in runs.values())
        if has_fewer or not all(entry.has_finished for entry in entries.values()):
            yield run


def _runs(folders: Sequence[Path], out: Path) -> dict[str, Path]:
    """Each run's folder, by the part of its path that tells it from the others."""
    runs = {Path(os.path.abspath(folder)): folder for folder in folders}  # noqa: PTH100 (a link keeps its own name)
    runs.pop(Path(os.path.abspath(out)), None)  # noqa: PTH100 (`sweep/*` matches an earlier `sweep/all`)
    if not runs:
        raise InputError(f"There is no run to collect: {out} is where the tables go.")
    for folder in runs.values():
        settle(folder)
        if not (folder / provenance.FILE_NAME).is_file():
            has_runs = any(folder.glob(f"*/{provenance.FILE_NAME}"))
            hint = f" Write {shlex.quote(str(folder))}/* for the runs inside it." if has_runs else ""
            raise InputError(f"{folder} has no {provenance.FILE_NAME}, so it holds no run.{hint}")
    parent = Path(os.path.commonpath([path.parent for path in runs]))
    return {Path(private.relative(path.parent, parent), path.name).as_posix(): folder for path, folder in runs.items()}


def _parameters(entry: Entry) -> dict[str, Any]:
    if not entry.runs:
        return entry.parameters
    run = entry.runs[0]
    backbones = ",".join(provenance.pinned(run.backbones, with_base=False)["backbones"])
    study = {key if key == "seed" else f"study.{key}": value for key, value in run.study.items()}
    return {"backbones": private.short_paths(backbones), **study, **run.parameters, **entry.own_parameters}


def _differing(parameters: dict[tuple[str, str], dict[str, Any]]) -> pd.DataFrame:
    """A row for each run and table: the run's name, and each parameter that is not the same in all. Unset is empty."""

    def cell(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value

    rows = [{name: cell(value) for name, value in given.items()} for given in parameters.values()]
    table = pd.DataFrame(rows, index=pd.MultiIndex.from_tuples(parameters), dtype=object).fillna("")
    by_table = table.astype(str).groupby(level=1)  # a parameter that only some notebooks have does not differ
    table = table.loc[:, (by_table.nunique() > 1).any() | (table.astype(str).mask(table == "").nunique() > 1)]
    table.insert(0, "run", table.index.get_level_values(0), allow_duplicates=True)
    return guarded(table)


def _read(path: Path, written: str | None) -> pd.DataFrame:
    """As text, so that every digit and every name is copied as it stands."""
    text = read_text(path)
    if written not in (None, file_sha256(path)):
        raise InputError(f"{path} is no longer the table that its run wrote. Move it away, and repeat that run.")
    try:
        return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    except ValueError as error:
        raise InputError(f"{path} is no longer the table that its run wrote: {error}".strip()) from None


def _stack(tables: dict[str, pd.DataFrame], parameters: pd.DataFrame) -> bytes:
    rows = pd.concat(tables).droplevel(1)
    # A table can have its own `epsilon`, which is not the run's.
    labels = parameters.loc[rows.index].rename(columns=lambda name: f"run_{name}" if name in rows else name)
    table = pd.concat([labels.reset_index(drop=True), rows.reset_index(drop=True)], axis=1)
    return table.to_csv(index=False, lineterminator="\n").encode()
