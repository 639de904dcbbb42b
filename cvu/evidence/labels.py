"""The columns of a table that hold names, and the cues and examples that they tell of."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvu._io.cells import MISSING, normalise, tidy
from cvu._io.errors import InputError, first_few
from cvu.evidence.states import cue_keys, cues_in, from_lists
from cvu.evidence.table import LABELS, PILOT, CueLimit, check_cues


class Column(NamedTuple):
    """Sorted, so that the order of the rows changes nothing."""

    codes: np.ndarray
    names: list[str]


def read_labels(where: str, rows: pd.DataFrame) -> dict[str, Column]:
    columns = {}
    for name, labels in rows.items():
        codes, found = pd.factorize(labels, use_na_sentinel=False)
        spellings = ["" if text in MISSING and name != "state" else text for text in as_text(pd.Series(found))]
        if name == "state":
            spellings = from_lists(where, spellings)
        # An id may differ from another only in its case, as those in base 64 do.
        column = _column(codes, spellings, tidy if name in ("example", "cluster") else normalise)
        if column.names == [""] and name in LABELS:
            continue
        if column.names[0] == "":
            empty = [f"line {number}" for number in rows.index[column.codes == 0].unique()]
            hint = " With no cue known, the state is none." if name == "state" else " NA counts as empty."
            raise InputError(f"{where} has {len(empty):,} rows with no {name} ({first_few(empty)}).{hint}")
        columns[name] = column
    return columns


def as_text(labels: pd.Series) -> pd.Series:
    """Whole numbers read alike, whether or not the file holds them as floats."""
    text = labels.astype(str).fillna("")
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(labels) else text


def _column(codes: np.ndarray, spellings: list[str], key: Callable[[str], str]) -> Column:
    keys = [*map(key, spellings)]
    names = {same: tidy(text) for text, same in sorted(zip(spellings, keys))}
    order = sorted(names, key=lambda same: (same.casefold(), same))
    return Column(pd.Index(order).get_indexer(keys).astype(np.int32)[codes], [names[same] for same in order])


def cues_of(where: str, columns: dict[str, Column], limit: CueLimit, known_cues: Sequence[str]) -> tuple[str, ...]:
    """In the order of their bits."""
    state, condition = columns["state"], columns["condition"]
    known_keys = {*map(normalise, known_cues)}
    found = cues_in(where, state.names, known_keys)
    used = [
        frozenset[str]().union(*(cue_keys(state.names[code]) for code in np.unique(state.codes[condition.codes == k])))
        for k in range(len(condition.names))
    ]
    if differing := sorted(frozenset.union(*used) - frozenset.intersection(*used)):
        lacking = [
            f"{name} lacks {cue}" for cue in differing for name, own in zip(condition.names, used) if cue not in own
        ]
        raise InputError(f"{where} has {len(differing):,} cues that differ between conditions ({first_few(lacking)}).")
    further = [cue for cue in found if normalise(cue) not in known_keys]
    in_order = check_cues([*known_cues, *further], f"{where}:", limit)
    return (*known_cues, *further) if known_cues else in_order


def examples_of(where: str, columns: dict[str, Column], pilot: pd.Series | None) -> pd.DataFrame:
    example = columns["example"]
    table = pd.DataFrame({"example": example.names})
    for name in ("group", "cluster"):
        if name in columns:
            codes, names = columns[name]
            own = np.zeros(len(table), int)
            own[example.codes] = codes
            if torn := [example.names[k] for k in np.unique(example.codes[own[example.codes] != codes])]:
                raise InputError(
                    f"{where} has {len(torn):,} examples in more than one {name} ({first_few(torn)}). "
                    "If those are different examples, give each a name of its own."
                )
            table[name] = np.array(names, object)[own]
    if pilot is not None and pilot.notna().any():
        unit, is_pilot = "cluster" if "cluster" in columns else "example", pilot.to_numpy() == 1
        codes, names = columns[unit]
        if torn := [names[k] for k in np.intersect1d(codes[is_pilot], codes[~is_pilot])]:
            raise InputError(
                f"{where} has {len(torn):,} {unit}s in which pilot is true in only some rows ({first_few(torn)}). "
                f"Mark whole {unit}s, since what chose the states would flatter a policy."
            )
        table[PILOT] = table.index.isin(example.codes[is_pilot])
    return table
