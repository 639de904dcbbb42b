"""Call a user's `score`, check what it returns, and never ask for the same twice."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.cells import MISSING, normalise, tidy
from cvu._io.errors import InputError, first_few, without_secrets
from cvu.evidence.calls import CallFile
from cvu.evidence.mistakes import refuse_near_misses
from cvu.evidence.signals import is_signal
from cvu.evidence.table import CORRECT, MAX_UTILITY, NOTHING

BATCH = 256  # examples in one call of `score`, which is the most that a crash can lose

Score = Callable[[list[Any], tuple[str, ...]], pd.DataFrame | Mapping[str, Any]]


class Asker:
    """`ids` has the user's id of each example, by its name."""

    def __init__(self, score: Score, ids: dict[str, Any], file: CallFile, on_progress: Callable[[int], Any]) -> None:
        self.score, self.ids, self.file, self.on_progress = score, ids, file, on_progress
        self.by_state: dict[str, pd.DataFrame] = {}

    def rows(self, examples: list[str], known: tuple[str, ...]) -> pd.DataFrame:
        """Indexed by example."""
        state = "+".join(map(tidy, known)) or NOTHING
        if state not in self.by_state and state in self.file.by_state:
            self.by_state[state] = self.file.by_state[state].dropna(axis=1, how="all")
            self.on_progress(len(self.by_state[state]))
        parts = [self.by_state[state]] if state in self.by_state else []
        wanted = [name for name in examples if not parts or name not in parts[0].index]
        for start in range(0, len(wanted), BATCH):
            rows = self._call(wanted[start : start + BATCH], known, state)
            self.file.add(state, rows)
            self.on_progress(len(rows))
            parts.append(rows)
        self.by_state[state] = pd.concat(parts)
        return self.by_state[state].loc[examples]

    def _call(self, examples: list[str], known: tuple[str, ...], state: str) -> pd.DataFrame:
        where = f"In the state {state}, score"
        try:
            result = self.score([self.ids[name] for name in examples], known)
        except Exception as error:
            raise InputError(without_secrets(f"{where} raised {type(error).__name__}: {error}.")) from error
        rows = _values(where, _by_example(where, result, examples))
        if known:
            rows = _with_clusters_of(self.by_state[NOTHING].loc[examples], rows, where)
        return rows


def _by_example(where: str, result: Any, examples: list[str]) -> pd.DataFrame:
    """Rows that name their examples may come in any order. Others come in the order that was asked for."""
    if not isinstance(result, pd.DataFrame | Mapping):
        raise InputError(f"{where} returned {type(result).__name__}. Return a DataFrame, or {{'utility': values}}.")
    try:
        rows = pd.DataFrame(result if isinstance(result, pd.DataFrame) else dict(result))
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{where} should give each name one value for each example: {error}.") from None
    if len(rows) != len(examples):
        raise InputError(f"{where} returned {len(rows):,} rows for {len(examples):,} examples.")
    keys = pd.Index([normalise(str(name)) for name in rows])
    if keys.has_duplicates:
        raise InputError(f"{where} returned more than one column called {keys[keys.duplicated()][0]}.")
    rows = rows.set_axis([tidy(name) if key.startswith("signal") else key for name, key in zip(rows, keys)], axis=1)

    if "example" in rows or rows.index.name == "example":
        names = [tidy(str(each)) for each in rows.get("example", rows.index)]
        if lacking := sorted(set(examples) - set(names)):
            raise InputError(f"{where} returned the wrong rows: none is for the example {first_few(lacking)}.")
    else:
        names = [tidy(str(each)) for each in rows.index]
        if isinstance(rows.index, pd.RangeIndex) or set(names) != set(examples):  # it only numbers the rows
            names = examples
    return rows.set_axis(names).loc[examples]


def _values(where: str, rows: pd.DataFrame) -> pd.DataFrame:
    """The columns that a table has a use for. A signal may be empty, in a state that does not show it."""
    if "utility" not in rows:
        raise InputError(f"{where} returned no column utility. It has: {first_few(list(rows), 8)}.")
    numeric = ["utility", *(name for name in rows if name == CORRECT or is_signal(name))]
    refuse_near_misses(f"{where}'s result", list(rows), [*numeric, *{"cluster"} & set(rows)], with_signals=True)
    columns = {}
    for name in numeric:
        try:
            columns[name] = values = rows[name].astype(float).to_numpy()
        except (ValueError, TypeError):
            raise InputError(f"{where} returned a {name} that is no number ({first_few(list(rows[name]))}).") from None
        is_fit = np.isin(values, [0, 1]) if name == CORRECT else np.abs(values) < MAX_UTILITY
        if name != "utility" and np.isnan(values).all():
            del columns[name]
        elif not is_fit.all():
            first, wanted = is_fit.argmin(), "true or false" if name == CORRECT else "a finite number"
            found = f"{values[first]} as the {name} of the example {rows.index[first]}"
            raise InputError(f"{where} returned {found}. It should be {wanted}.")
    if "cluster" in rows:
        columns["cluster"] = clusters = [tidy(each) for each in rows["cluster"].astype(str).fillna("")]
        if lacking := [name for name, cluster in zip(rows.index, clusters) if cluster in ("", *MISSING)]:
            raise InputError(f"{where} returned no cluster for the example {first_few(lacking)}.")
    return pd.DataFrame(columns, rows.index)


def _with_clusters_of(start: pd.DataFrame, rows: pd.DataFrame, where: str) -> pd.DataFrame:
    """The pilot was drawn from the clusters of the empty state, so no later one may bring others."""
    if "cluster" in rows and list(rows["cluster"]) != list(start.get("cluster", [])):
        raise InputError(
            f"{where} returned other clusters than with no cue. Every call has to give an example the same cluster. "
            "If the one with no cue was wrong, delete the rows of the state none from the file of calls."
        )
    return rows.assign(cluster=start["cluster"]) if "cluster" in start else rows
