"""The file in which `measure_utilities` keeps what each call of a user's model gave.

It is CSV, with a row for each example and state. New rows go at its end, so a killed process leaves at most half a
line. The first column says which cues and examples they belong to.
"""

import io
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cvu._io.cells import guarded, normalise, normalised, tidy
from cvu._io.errors import InputError
from cvu._io.files import as_utf8, fingerprint, read_bytes, reading, user_path, write_atomically

MARK = "calls_for"  # the first heading. Another format would get another.
TEXT = [MARK, "example", "state", "cluster"]


class CallFile:
    def __init__(self, path: Path, cues: Sequence[str], examples: Sequence[str]) -> None:
        self.path = path
        self.marks = {
            "cues": fingerprint(sorted(map(normalise, cues)))[:8],
            "examples": fingerprint(sorted(examples))[:8],
        }
        self.columns: list[str] = []
        self._by_state: dict[str, pd.DataFrame] = {}
        if path.exists() and not path.is_file():
            raise InputError(f"save_to: {path} is no file. Give the name of one, such as calls.csv.")
        self._append(b"")  # so that a path which cannot be written is found before any call is paid for
        if content := read_bytes(path):
            self._resume(content)

    def __len__(self) -> int:
        return sum(map(len, self._by_state.values()))

    def rows(self, state: str) -> pd.DataFrame:
        """Those that it has so far, indexed by example."""
        return self._by_state.get(normalise(state), pd.DataFrame())

    def _resume(self, saved: bytes) -> None:
        content = as_utf8(saved, self.path)
        if not _has_mark(content):
            raise InputError(f"{self.path} is there already, and is no file of calls. Give save_to another name.")
        whole_lines = content[: content.rfind(b"\n") + 1]
        rows = self._parsed(whole_lines)
        for mark in rows[MARK].unique():
            if other := [name for name, own in self.marks.items() if own not in str(mark).split("/")]:
                raise InputError(
                    f"{self.path} has the calls for other {' and '.join(other)}. Give the same as then, to go on from "
                    "it, or give save_to another name."
                )
        if whole_lines != saved:
            write_atomically(self.path, whole_lines)
        self.columns = list(rows)
        rows = rows.assign(state=normalised(rows["state"])).drop_duplicates(["example", "state"]).set_index("example")
        for state, part in rows.drop(columns=MARK).groupby("state"):
            self._by_state[state] = part.drop(columns="state").dropna(axis=1, how="all")

    def _parsed(self, content: bytes) -> pd.DataFrame:
        try:
            rows = pd.read_csv(io.BytesIO(content), dtype=str, na_filter=False)
            names, numbers = rows.columns.intersection(TEXT), rows.columns.difference(TEXT)
            rows[names] = rows[names].map(tidy)  # without the apostrophe that keeps a name from running as a formula
            rows[numbers] = rows[numbers].replace("", None).astype(float)
            return rows
        except (ValueError, KeyError) as error:
            raise InputError(f"{self.path} is damaged: {error}. Mend it, or give save_to another name.") from None

    def add(self, state: str, rows: pd.DataFrame) -> None:
        """`rows` are indexed by example."""
        if rows.empty:
            return
        lines = pd.DataFrame({MARK: "/".join(self.marks.values()), "example": rows.index, "state": tidy(state), **rows})
        if set(lines) <= set(self.columns):
            self._append(_as_csv(lines.reindex(columns=self.columns), header=False))
        else:
            if self.columns:  # a signal that no earlier state showed
                lines = pd.concat([self._parsed(read_bytes(self.path)), lines])
            write_atomically(self.path, _as_csv(lines, header=True))
            self.columns = list(lines)
        self._by_state[normalise(state)] = pd.concat([self.rows(state), rows])

    def _append(self, content: bytes) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(content)
        except OSError as error:
            raise InputError(f"save_to: cannot write {self.path}: {error.strerror}.") from None


def _as_csv(rows: pd.DataFrame, header: bool) -> bytes:
    return guarded(rows).to_csv(index=False, header=header, lineterminator="\n").encode()


def _has_mark(content: bytes) -> bool:
    return content.startswith(f"{MARK},example,state,utility".encode())


def refuse_calls(table: pd.DataFrame | str | Path) -> None:
    """Where a table of utilities is wanted. The file is known by its content, since it may have any name."""
    if isinstance(table, pd.DataFrame):
        where, is_calls = "The table", MARK in table
    elif (path := user_path(table)).is_file():
        with reading(path), path.open("rb") as file:
            where, is_calls = str(path), _has_mark(file.read(100))
    else:
        return
    if is_calls:
        raise InputError(
            f"{where} is what measure_utilities keeps in save_to. It has the trials of states that were not chosen, so "
            "it is no table of utilities. Use the table that measure_utilities returns: with the same save_to, it "
            "gives that again without a new call."
        )
