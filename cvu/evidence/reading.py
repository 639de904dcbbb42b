"""Read a table of utilities, long or wide. A state is known by its name, and never by its position."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow
from scipy.special import stdtrit

from cvu import lattice, recorder
from cvu._io import tables
from cvu._io.cells import MISSING, normalise, numbers_or_truths, tidy
from cvu._io.errors import InputError, first_few
from cvu._io.files import fingerprint, sha256, user_path
from cvu.evidence.signals import by_state, is_signal, read_signal
from cvu.evidence.states import cue_columns, from_flags, from_lists
from cvu.evidence.table import CONFIDENCE, MAX_UTILITY, NOTHING, Evidence, check_cues

MAX_UTILITIES = 20_000_000
MAX_SIGNALS, MAX_SEEN = 128, 100_000_000  # columns, and values in them all
MOST = {"condition": 32, "group": 20}
ONLY_CONDITION = "all"
_LONG, _OPTIONAL = ["example", "state", "utility"], ["condition", "group", "cluster"]


class Column(NamedTuple):
    """Sorted, so that the order of the rows changes nothing."""

    codes: np.ndarray
    names: list[str]


class _Arrays(NamedTuple):
    cues: tuple[str, ...]
    U: dict[str, np.ndarray]


class Utilities(_Arrays):
    """It unpacks as `cues, U`. The rows of each `U[condition]` belong to the `examples`."""

    examples: list[str]


def read_utilities(table: pd.DataFrame | str | Path, *, cues_can_harm: bool = False) -> Utilities:
    """The cues, and `U[example, state]` for each condition, as `lattice` and `policies` take it.

    Bit k of a state says whether cue k is known. The cues are sorted by name, and so are the examples, with 2 before
    10; the result's `examples` has their ids. A table without conditions has one, called `all`.

    >>> U = {"none": 0, "a": 3, "b": 2, "c": 1, "a+b": 3, "a+c": 4, "b+c": 3, "a+b+c": 4}
    >>> cues, U = read_utilities(pd.DataFrame({"example": range(30), **U}))
    >>> cues, U["all"].shape, float(U["all"][0, 0b101])
    (('a', 'b', 'c'), (30, 8), 4.0)
    """
    evidence = read_evidence(table, cues_can_harm=cues_can_harm)
    ids = evidence.examples["example"]
    ids = ids.sort_values(
        key=lambda text: text.str.replace("[0-9]+", lambda n: n[0].zfill(30), regex=True), kind="stable"
    )
    arrays = Utilities(evidence.cues, {condition: U[ids.index] for condition, U in evidence.U.items()})
    arrays.examples = list(ids)
    return arrays


def read_evidence(
    table: pd.DataFrame | str | Path, *, cues_can_harm: bool = False, with_signals: bool = False
) -> Evidence:
    """From a DataFrame or a file. It raises unless every example has one number for each condition and state."""
    if not isinstance(table, pd.DataFrame | str | Path) or (isinstance(table, str) and not table):
        raise InputError(f"utilities: give a DataFrame or the path of a file (got {table!r:.60}).")
    if isinstance(table, pd.DataFrame):
        where, source = "The table", tables.of_frame(table)
    else:
        where = str(user_path(table))
        source = tables.load(user_path(table), [_LONG, ["example", "utility"], ["example", NOTHING]])
    header, decimal = source.header, source.decimal
    signals = sorted(filter(is_signal, map(tidy, header)), key=normalise) if with_signals else []
    rows = _long(where, source, signals)
    del source  # it holds the whole file
    utility, lines = _utilities(where, rows, decimal), rows.index.to_numpy()
    readings = {name: read_signal(where, rows.pop(name), decimal) for name in signals if name in rows}
    signals, columns = list(readings), _labels(where, rows.drop(columns="utility"))
    del rows  # as text, a large table takes most of the memory
    pyarrow.default_memory_pool().release_unused()
    labels = list(columns)
    columns.setdefault("condition", Column(np.zeros(len(lines), np.int32), [ONLY_CONDITION]))
    for name, most in MOST.items():
        if name in columns and len(names := columns[name].names) > most:
            raise InputError(f"{where} has {len(names):,} {name}s ({first_few(names)}), and the limit is {most}.")
    cues, state = _states(where, columns["state"], columns["condition"])
    _refuse_near_misses(where, header, [*labels, *cues, *signals], with_signals)
    examples = _examples(where, columns)
    row, copy_of = _placed(where, columns, cues, state, utility, lines)
    U, seen = utility[row], np.empty((*row.shape, len(signals)))
    for k, name in enumerate(signals):
        seen[..., k] = by_state(where, readings.pop(name), row, copy_of)
    names = columns["condition"].names
    evidence = Evidence(cues, dict(zip(names, U)), examples, signals=tuple(signals), seen=dict(zip(names, seen)))
    if evidence.clusters.max() < 1:
        raise InputError(f"{where} has only one {'cluster' if 'cluster' in examples else 'example'}. Bring more.")
    if not cues_can_harm:
        _refuse_losses(where, evidence)
    if not isinstance(table, pd.DataFrame):
        identity = fingerprint(cues, names, examples.to_csv(), sha256(U.tobytes()))
        of_signals = fingerprint(signals, [sha256(each.tobytes()) for part in seen for each in part.T])
        recorder.current().read(table, identity + (of_signals if with_signals else ""))
    return evidence


def _refuse_near_misses(where: str, header: list[str], used: list[str], with_signals: bool) -> None:
    """A column that was meant to be read, and is not, would change the result in silence."""
    used = [*map(normalise, used)]
    meant = {label: rf"(?i){label}(s|.?(ids?|name|label|index|idx|number|no))" for label in _OPTIONAL}
    if with_signals:
        meant[CONFIDENCE] = "(?i)conf(idence)?(s|.?(score|level))?"
        meant["signal_NAME"] = "(?i:signals?)(?![a-z]{2}|[A-Z]{2})[^+]*"  # but no other word, such as signalling
    for name in (name for name in header if normalise(name) not in used):
        for label, pattern in meant.items():
            if label not in used and re.fullmatch(pattern, tidy(name)):
                advice = f"Rename it to {label}" if label in _OPTIONAL else f"Call it {label}"
                raise InputError(f"{where} has a column {name}, which would not be read. {advice}, or drop it.")


def _refuse_losses(where: str, evidence: Evidence) -> None:
    """Log-probabilities may fall, as under a wrong query, and noise may by chance."""
    for condition, U in evidence.U.items():
        lost = U[:, 0] - U[:, -1]
        means = pd.Series(lost).groupby(evidence.clusters).mean()
        clearly_falls = means.mean() > stdtrit(len(means) - 1, 0.999) * means.sem()
        if U.max() > 1e-6 * evidence.scale and (clearly_falls or (U.min() >= 0 and np.mean(lost > 0) > 0.9)):
            raise InputError(
                f"{where} looks like losses: in the condition '{condition}', all the cues together are worth "
                f"{lost.mean():.3g} less than none. Higher has to be better, so change the sign. If the cues really "
                "do harm, say so with -p cues_can_harm true, or cues_can_harm=True from Python."
            )


def _long(where: str, source: tables.Table, signals: list[str]) -> pd.DataFrame:
    """A row for each utility."""
    header, keys = source.header, {*map(normalise, source.header)}
    if "utility" in keys and ("state" in keys or NOTHING not in keys):
        _check_size(where, 0, len(signals))
        if "state" in keys:
            rows = tables.select(source, where, _LONG, [*_OPTIONAL, *signals])
        else:
            flags = cue_columns(source, [*_LONG, *_OPTIONAL])
            rows = tables.select(source, where, ["example", "utility"], [*_OPTIONAL, *signals, *flags])
            rows = rows.drop(columns=flags).assign(state=from_flags(where, rows, flags))
        _check_size(where, len(rows), len(signals))
        return rows
    # A heading with a + is a state only if one of its parts has a column too.
    joined = [_cue_keys(name) for name in header if "+" in normalise(name)]
    cues = {cue for parts in joined if parts & keys and "" not in parts for cue in parts}
    if not cues:
        raise InputError(
            f"{where} needs the columns example, state and utility; or example and a column for each state, "
            "such as none, audio and audio+text. Columns of 0 and 1 can take the place of state. "
            f"The closest header has: {first_few(header, 8) or 'nothing'}."
        )
    if taken := sorted(cues & {*_LONG, *_OPTIONAL}):
        raise InputError(f"{where}: in a wide table, a cue cannot be called {taken[0]}. Rename it.")
    if unplaced := [name for name in signals if normalise(name) not in cues]:
        raise InputError(
            f"{where} is wide, so its column {unplaced[0]} belongs to no state. Drop it, or give a row for each "
            f"example and state, with the columns example, state, utility and {unplaced[0]}."
        )
    states = [name for name in header if _cue_keys(name) <= cues]
    wide = tables.select(source, where, ["example", *states], _OPTIONAL)
    _check_size(where, len(wide) * len(states))
    values = wide[states] if (wide[states].dtypes == "float64").all() else wide[states].astype(str).fillna("")
    row, state = np.divmod(np.arange(values.size), len(states))
    utility = pd.concat([values[name] for name in states]).array[state * len(wide) + row]
    labels = wide.drop(columns=states).apply(_as_text).astype("category")
    return labels.iloc[row].assign(state=pd.Categorical(states)[state], utility=utility)


def _check_size(where: str, n_utilities: int, n_signals: int = 0) -> None:
    if n_utilities > MAX_UTILITIES:
        raise InputError(f"{where} is over the limit of {MAX_UTILITIES:,} utilities.")
    if n_signals > MAX_SIGNALS or n_signals * n_utilities > MAX_SEEN:
        raise InputError(f"{where} is over the limit of {MAX_SIGNALS} signals, with {MAX_SEEN:,} values in all.")


def _cue_keys(state: str) -> frozenset[str]:
    return frozenset() if normalise(state) == NOTHING else frozenset(map(normalise, normalise(state).split("+")))


def _utilities(where: str, rows: pd.DataFrame, decimal: str) -> np.ndarray:
    if rows.empty:
        raise InputError(f"{where} has a header but no utilities.")
    utility = numbers_or_truths(rows["utility"], where, decimal)
    if len(wrong := rows.loc[~(np.abs(utility) < MAX_UTILITY), _LONG]):
        examples = [
            f"line {line}: {example}, {state}, '{text}'" for line, example, state, text in wrong[:4].itertuples()
        ]
        raise InputError(
            f"{where} has {len(wrong):,} utilities that are empty, NaN, infinite or not numbers "
            f"({first_few(examples)})."
        )
    return utility


def _labels(where: str, rows: pd.DataFrame) -> dict[str, Column]:
    columns = {}
    for name, labels in rows.items():
        codes, found = pd.factorize(labels, use_na_sentinel=False)
        spellings = ["" if text in MISSING and name != "state" else text for text in _as_text(pd.Series(found))]
        if name == "state":
            spellings = from_lists(where, spellings)
        # An id may differ from another only in its case, as those in base 64 do.
        column = _column(codes, spellings, tidy if name in ("example", "cluster") else normalise)
        if column.names == [""] and name in _OPTIONAL:
            continue
        if column.names[0] == "":
            empty = [f"line {number}" for number in rows.index[column.codes == 0].unique()]
            hint = " With no cue known, the state is none." if name == "state" else " NA counts as empty."
            raise InputError(f"{where} has {len(empty):,} rows with no {name} ({first_few(empty)}).{hint}")
        columns[name] = column
    return columns


def _as_text(labels: pd.Series) -> pd.Series:
    """Whole numbers read alike, whether or not the file holds them as floats."""
    text = labels.astype(str).fillna("")
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(labels) else text


def _column(codes: np.ndarray, spellings: list[str], key: Callable[[str], str]) -> Column:
    keys = [*map(key, spellings)]
    names = {same: tidy(text) for text, same in sorted(zip(spellings, keys))}
    order = sorted(names, key=lambda same: (same.casefold(), same))
    return Column(pd.Index(order).get_indexer(keys).astype(np.int32)[codes], [names[same] for same in order])


def _states(where: str, state: Column, condition: Column) -> tuple[tuple[str, ...], np.ndarray]:
    """The cues, and each row's state as a bit mask."""
    members = [*map(_cue_keys, state.names)]
    if malformed := [name for name, cues in zip(state.names, members) if cues & {"", NOTHING}]:
        raise InputError(
            f"{where} has {len(malformed):,} states that are not none, or cues joined by + ({first_few(malformed)})."
        )
    joined = {cue for cues in members if len(cues) > 1 for cue in cues}
    if lonely := [name for name, cues in zip(state.names, members) if cues - joined]:
        raise InputError(
            f"{where} has {len(lonely):,} states that are never joined to another by + ({first_few(lonely, 5)}). "
            "Every subset of the cues is needed, written as none, audio and audio+text, or else all as lists, or as a "
            "column of 0 and 1 for each cue. A cue's name cannot hold a +."
        )
    used = [
        frozenset[str]().union(*(members[code] for code in np.unique(state.codes[condition.codes == k])))
        for k in range(len(condition.names))
    ]
    if differing := sorted(frozenset.union(*used) - frozenset.intersection(*used)):
        lacking = [
            f"{name} lacks {cue}" for cue in differing for name, own in zip(condition.names, used) if cue not in own
        ]
        raise InputError(f"{where} has {len(differing):,} cues that differ between conditions ({first_few(lacking)}).")
    spelled = {normalise(cue): tidy(cue) for name in reversed(state.names) for cue in name.split("+")}
    cues = check_cues([spelled.get(key, key) for key in sorted(used[0])], f"{where}:")
    bit = {normalise(cue): 1 << k for k, cue in enumerate(cues)}
    return cues, np.array([sum(bit[cue] for cue in each) for each in members])[state.codes]


def _examples(where: str, columns: dict[str, Column]) -> pd.DataFrame:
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
    return table


def _placed(
    where: str,
    columns: dict[str, Column],
    cues: tuple[str, ...],
    state: np.ndarray,
    utility: np.ndarray,
    lines: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The row that has each `[condition, example, state]`, and for each row the first that has the same."""
    condition, example = columns["condition"], columns["example"]
    shape = len(condition.names), len(example.names), 1 << len(cues)

    def describe(cell: int) -> str:
        c, e, s = map(int, np.unravel_index(cell, shape))
        under = f" under {condition.names[c]}" if shape[0] > 1 else ""
        return f"example {example.names[e]}{under}, {lattice.state_name(s, cues)}"

    cell = np.ravel_multi_index((condition.codes, example.codes, state), shape)
    present, first, place = np.unique(cell, return_index=True, return_inverse=True)
    if len(wrong := np.flatnonzero(utility != utility[first][place])):
        raise InputError(
            f"{where} has {len(wrong):,} duplicates that conflict with an earlier value "
            f"({first_few([f'line {lines[row]}: {describe(cell[row])}' for row in wrong[:4]])}). "
            "Other models, prompts or seeds are told apart by a column called condition, and a state needs every cue."
        )
    if n_missing := math.prod(shape) - len(present):
        missing = np.setdiff1d(np.arange(len(present) + min(n_missing, 4)), present)
        raise InputError(
            f"{where} is missing {n_missing:,} utilities ({first_few([*map(describe, missing[:4])])}). "
            f"Each example needs one for every subset of {', '.join(cues)}, and for none, in every condition."
        )
    return first.reshape(shape), first[place]
