"""Call a user's `score`, check what it returns, and never ask for the same twice."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.cells import MISSING, by_number, normalise, tidy
from cvu._io.errors import InputError, first_few, without_secrets
from cvu.evidence.calls import CallFile
from cvu.evidence.mistakes import refuse_near_misses
from cvu.evidence.signals import is_signal
from cvu.evidence.table import CORRECT, MAX_UTILITY, NOTHING
from cvu.lattice import joined

BATCH = 256  # examples in one call of `score`, which is the most that a crash can lose

Score = Callable[[list[Any], tuple[str, ...]], pd.DataFrame | Mapping[str, Any]]


class Asker:
    """`ids` has the user's id of each example, by its name."""

    def __init__(self, score: Score, ids: dict[str, Any], file: CallFile, on_progress: Callable[[int], Any]) -> None:
        self.score, self.ids, self.file, self.on_progress = score, ids, file, on_progress

    def rows(self, examples: list[str], known: tuple[str, ...]) -> pd.DataFrame:
        """Indexed by example."""
        state = joined(known)
        # In ascending order, an index of 0, 1, 2, … means the same whether it holds ids or only numbers the rows.
        wanted = sorted(set(examples).difference(self.file.rows(state).index), key=lambda name: (by_number(name), name))
        for start in range(0, len(wanted), BATCH):
            self._ask(wanted[start : start + BATCH], known, state)
        return self.file.rows(state).loc[examples]

    def _ask(self, examples: list[str], known: tuple[str, ...], state: str) -> None:
        where = f"In the state {state}, score"
        try:
            result = self.score([self.ids[name] for name in examples], known)
        except Exception as error:
            raise InputError(without_secrets(f"{where} raised {type(error).__name__}: {error}.")) from error
        rows = _values(where, _by_example(where, result, examples))
        if known:
            rows = _with_clusters_of(self.file.rows(NOTHING).loc[examples], rows, where)
        if len(earlier := self.file.rows(state)) and set(earlier) != set(rows):
            raise InputError(
                f"{where} returned {', '.join(rows)}, where it had returned {', '.join(earlier)} for other examples. "
                "If score has changed, give save_to another name."
            )
        is_unfit = _is_unfit(rows)
        self.file.add(state, rows[~is_unfit.any(axis=1)])  # one bad value does not waste the others
        self.on_progress(len(rows))
        if is_unfit.any(axis=None):
            example, name = is_unfit.stack().idxmax()
            wanted = "true or false" if name == CORRECT else "a finite number, so clip it or give a stand-in"
            found = f"{rows.at[example, name]} as the {name} of the example {example}"
            raise InputError(f"{where} returned {found}. It should be {wanted}.")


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

    names = [tidy(str(each)) for each in rows.get("example", rows.index)]
    if not (lacking := sorted(set(examples) - set(names))):
        return rows.set_axis(names).loc[examples]
    if "example" in rows or rows.index.name == "example" or not pd.api.types.is_integer_dtype(rows.index):
        raise InputError(
            f"{where} returned the wrong rows: none is for the example {first_few(lacking)}. A column example, or else "
            "an index that does not just number the rows, has to hold the ids."
        )
    return rows.set_axis(examples)


def _values(where: str, rows: pd.DataFrame) -> pd.DataFrame:
    """The columns that a table has a use for. A signal may be empty, in a state that does not show it."""
    if "utility" not in rows:
        raise InputError(f"{where} returned no column utility. It has: {first_few(list(rows), 8)}.")
    optional = [name for name in rows if name in (CORRECT, "cluster") or is_signal(name)]
    refuse_near_misses(f"{where}'s result", list(rows), optional, with_signals=True)
    columns = {}
    for name in ["utility", *optional]:
        if name == "cluster":
            columns[name] = [tidy(each) for each in rows[name].astype(str).fillna("")]
            if lacking := [example for example, label in zip(rows.index, columns[name]) if label in ("", *MISSING)]:
                raise InputError(f"{where} returned no cluster for the example {first_few(lacking)}.")
        elif name == "utility" or rows[name].notna().any():
            try:
                columns[name] = rows[name].astype(float)
            except (ValueError, TypeError):
                found = first_few(list(rows[name]))
                raise InputError(f"{where} returned a {name} that is no number ({found}).") from None
    return pd.DataFrame(columns, rows.index)


def _is_unfit(rows: pd.DataFrame) -> pd.DataFrame:
    """For each value that is a number."""
    numbers = rows.drop(columns="cluster", errors="ignore")
    is_fit = np.where(numbers.columns == CORRECT, np.isin(numbers, [0, 1]), np.abs(numbers.to_numpy()) < MAX_UTILITY)
    return pd.DataFrame(~is_fit, numbers.index, numbers.columns)


def _with_clusters_of(start: pd.DataFrame, rows: pd.DataFrame, where: str) -> pd.DataFrame:
    """The pilot was drawn from the clusters of the empty state, so no later one may bring others."""
    if "cluster" in rows and list(rows["cluster"]) != list(start.get("cluster", [])):
        raise InputError(
            f"{where} returned other clusters than with no cue. Every call has to give an example the same cluster. "
            "If the one with no cue was wrong, delete the rows of the state none from the file of calls."
        )
    return rows.assign(cluster=start["cluster"]) if "cluster" in start else rows
