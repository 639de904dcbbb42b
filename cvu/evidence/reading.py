"""Read a table of utilities, long or wide. A state is known by its name, and never by its position."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow

from cvu import lattice, recorder
from cvu._io import tables
from cvu._io.cells import by_number, normalise, numbers_or_truths, tidy
from cvu._io.errors import InputError, first_few
from cvu._io.files import fingerprint, sha256, user_path
from cvu.evidence.calls import refuse_calls
from cvu.evidence.graph import StateGraph
from cvu.evidence.labels import Column, as_text, cues_of, examples_of, read_labels
from cvu.evidence.mistakes import refuse_losses, refuse_near_misses
from cvu.evidence.signals import by_state, is_signal, read_signal, read_truths
from cvu.evidence.states import cue_columns, cue_keys, from_flags, masks_of, require_reachable
from cvu.evidence.table import (
    CORRECT,
    FOR_POLICIES,
    FOR_REVERSALS,
    LABELS,
    MAX_UTILITY,
    NOTHING,
    PILOT,
    CueLimit,
    Evidence,
)

MAX_UTILITIES = 20_000_000
MAX_SIGNALS, MAX_SEEN = 128, 100_000_000  # columns, and values in them all
MOST = {"condition": 32, "group": 20}
ONLY_CONDITION = "all"
_LONG = ["example", "state", "utility"]
_FEWER_WILL_DO = (
    f"fit_planner does not need that: it takes any states of {FOR_POLICIES.fewest} to {FOR_POLICIES.most} cues."
)


class _Arrays(NamedTuple):
    cues: tuple[str, ...]
    U: dict[str, np.ndarray]


class Utilities(_Arrays):
    """It unpacks as `cues, U`. The rows of each `U[condition]` belong to the `examples`."""

    examples: list[str]


def read_utilities(table: pd.DataFrame | str | Path, *, cues_can_harm: bool = False) -> Utilities:
    """Read a table of utilities into arrays, as `lattice` and `policies` take them.

    It returns the cues, and `U[example, state]` for each condition. Bit k of a state says whether cue k is known. The
    cues are sorted by name, and so are the examples, with 2 before 10; the result's `examples` has their ids. A table
    without conditions has one, called `all`. The table needs every subset of 3 to 8 cues.

    >>> import pandas as pd
    >>> from cvu import read_utilities
    >>> U = {"none": 0, "a": 3, "b": 2, "c": 1, "a+b": 3, "a+c": 4, "b+c": 3, "a+b+c": 4}
    >>> cues, U = read_utilities(pd.DataFrame({"example": range(30), **U}))
    >>> cues, U["all"].shape, float(U["all"][0, 0b101])
    (('a', 'b', 'c'), (30, 8), 4.0)
    """
    evidence = read_evidence(table, cues_can_harm=cues_can_harm)
    ids = evidence.examples["example"].sort_values(key=lambda names: names.map(by_number), kind="stable")
    arrays = Utilities(evidence.cues, {condition: U[ids.index] for condition, U in evidence.U.items()})
    arrays.examples = list(ids)
    return arrays


def read_evidence(
    table: pd.DataFrame | str | Path,
    *,
    cues_can_harm: bool = False,
    with_signals: bool = False,
    any_states: bool = False,
    known_cues: Sequence[str] = (),
) -> Evidence:
    """From a DataFrame or a file. It raises unless every example has one number for each condition and state.

    `with_signals` reads all that a policy needs, which is also `pilot` and `correct`. Without `any_states`, the states
    have to be every subset. `known_cues` are a planner's: they keep their bits, whether or not the table has them.
    """
    where, source = _opened(table)
    header, decimal = source.header, source.decimal
    signals = sorted(filter(is_signal, map(tidy, header)), key=normalise) if with_signals else []
    limit = _cue_limit(header, any_states, known_cues)
    rows = _long(where, source, signals, [PILOT, CORRECT] if with_signals else [], limit, known_cues)
    del source  # it holds the whole file
    utility, lines = _utilities(where, rows, decimal), rows.index.to_numpy()
    readings = {name: read_signal(where, rows.pop(name), decimal) for name in signals if name in rows}
    truths = {name: read_truths(where, rows.pop(name)) for name in (PILOT, CORRECT) if name in rows}
    signals, columns = list(readings), read_labels(where, rows.drop(columns="utility"))
    del rows  # as text, a large table takes most of the memory
    pyarrow.default_memory_pool().release_unused()
    labels = list(columns)
    columns.setdefault("condition", Column(np.zeros(len(lines), np.int32), [ONLY_CONDITION]))
    for name, most in MOST.items():
        if name in columns and len(names := columns[name].names) > most:
            raise InputError(f"{where} has {len(names):,} {name}s ({first_few(names)}), and the limit is {most}.")

    cues = cues_of(where, columns, limit, known_cues)
    refuse_near_misses(where, header, [*labels, *cues, *signals], with_signals)
    masks = masks_of(columns["state"].names, cues)
    graph = StateGraph.of(np.unique(masks) if any_states else range(1 << len(cues)), len(cues))
    examples = examples_of(where, columns, truths.get(PILOT))
    remedy = "Every example needs the same states, in every condition."
    if not any_states:
        remedy = f"Each example needs every subset of {', '.join(cues)}, and none, in every condition. {_FEWER_WILL_DO}"
    row, copy_of = _placed(where, columns, cues, graph, graph.find(masks), utility, lines, remedy)
    require_reachable(where, graph, cues)

    U, seen = utility[row], np.empty((*row.shape, len(signals)))
    for k, name in enumerate(signals):
        seen[..., k] = by_state(where, readings.pop(name), row, copy_of)
    correct = by_state(where, truths[CORRECT], row, copy_of) if CORRECT in truths else np.empty(0)
    names = columns["condition"].names
    evidence = Evidence(
        cues,
        dict(zip(names, U)),
        examples,
        signals=tuple(signals),
        seen=dict(zip(names, seen)),
        correct=dict(zip(names, correct)) if np.isfinite(correct).any() else {},
        masks=graph.masks,
    )
    _require_several(where, evidence)
    if not cues_can_harm:
        refuse_losses(where, evidence)
    if not isinstance(table, pd.DataFrame):
        # A record of an earlier release has only the first of these hashes, and is compared with those alone.
        hashes = [fingerprint(cues, names, examples.to_csv(), sha256(U.tobytes()))]
        if with_signals:
            hashes.append(fingerprint(signals, [sha256(each.tobytes()) for part in seen for each in part.T]))
            hashes.append(fingerprint(graph.masks.tolist(), sha256(correct.tobytes())))
        recorder.current().read(table, "".join(hashes))
    return evidence


def _opened(table: pd.DataFrame | str | Path) -> tuple[str, tables.Table]:
    """What to call it in a message, and its columns."""
    if not isinstance(table, pd.DataFrame | str | Path) or (isinstance(table, str) and not table):
        raise InputError(f"utilities: give a DataFrame or the path of a file (got {table!r:.60}).")
    refuse_calls(table)
    if isinstance(table, pd.DataFrame):
        return "The table", tables.of_frame(table)
    path = user_path(table)
    return str(path), tables.load(path, [_LONG, ["example", "utility"], ["example", NOTHING]])


def _cue_limit(header: list[str], any_states: bool, known_cues: Sequence[str]) -> CueLimit:
    if not any_states:
        return FOR_REVERSALS._replace(note=f"{FOR_REVERSALS.note} {_FEWER_WILL_DO}")
    if known_cues:  # a policy may take none of them
        return FOR_POLICIES._replace(fewest=0)
    if PILOT in map(normalise, header):  # a budget may have ended the chain at its first cue
        return FOR_POLICIES._replace(fewest=1)
    return FOR_POLICIES


def _long(
    where: str, source: tables.Table, signals: list[str], truths: list[str], limit: CueLimit, known_cues: Sequence[str]
) -> pd.DataFrame:
    """A row for each utility."""
    keys, optional = {*map(normalise, source.header)}, [*LABELS, *truths, *signals]
    if "utility" not in keys or ("state" not in keys and NOTHING in keys):
        return _from_wide(where, source, signals, [*LABELS, PILOT] if truths else [*LABELS], known_cues)
    _check_size(where, 0, len(signals))
    if "state" in keys:
        rows = tables.select(source, where, _LONG, optional)
    else:
        flags = cue_columns(source, [*_LONG, *LABELS, PILOT, CORRECT])
        flags = flags or [cue for cue in known_cues if normalise(cue) in keys]  # in a table of one state, none varies
        rows = tables.select(source, where, ["example", "utility"], [*optional, *flags])
        rows = rows.drop(columns=flags).assign(state=from_flags(where, rows, flags, limit))
    _check_size(where, len(rows), len(signals))
    return rows


def _from_wide(
    where: str, source: tables.Table, signals: list[str], labels: list[str], known_cues: Sequence[str]
) -> pd.DataFrame:
    header, keys = source.header, {*map(normalise, source.header)}
    # A heading with a + is a state only if one of its parts has a column too.
    joined = [cue_keys(name) for name in header if "+" in normalise(name)]
    cues = {cue for parts in joined if parts & keys and "" not in parts for cue in parts}
    if NOTHING in keys:
        cues |= {*map(normalise, known_cues)}
    if not cues:
        raise InputError(
            f"{where} needs the columns example, state and utility; or example and a column for each state, "
            "such as none, audio and audio+text. Columns of 0 and 1 can take the place of state. "
            f"The closest header has: {first_few([name for name in header if name], 8) or 'nothing'}."
        )
    if taken := sorted(cues & {*_LONG, *labels}):
        raise InputError(f"{where}: in a wide table, a cue cannot be called {taken[0]}. Rename it.")
    if unplaced := [name for name in signals if normalise(name) not in cues]:
        raise InputError(
            f"{where} is wide, so its column {unplaced[0]} belongs to no state. Drop it, or give a row for each "
            f"example and state, with the columns example, state, utility and {unplaced[0]}."
        )
    states = [name for name in header if cue_keys(name) <= cues]
    wide = tables.select(source, where, ["example", *states], labels)
    _check_size(where, len(wide) * len(states))
    values = wide[states] if (wide[states].dtypes == "float64").all() else wide[states].astype(str).fillna("")
    row, state = np.divmod(np.arange(values.size), len(states))
    utility = pd.concat([values[name] for name in states]).array[state * len(wide) + row]
    of_examples = wide.drop(columns=states).apply(as_text).astype("category")
    return of_examples.iloc[row].assign(state=pd.Categorical(states)[state], utility=utility)


def _check_size(where: str, n_utilities: int, n_signals: int = 0) -> None:
    if n_utilities > MAX_UTILITIES:
        raise InputError(f"{where} is over the limit of {MAX_UTILITIES:,} utilities.")
    if n_signals > MAX_SIGNALS or n_signals * n_utilities > MAX_SEEN:
        raise InputError(f"{where} is over the limit of {MAX_SIGNALS} signals, with {MAX_SEEN:,} values in all.")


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


def _require_several(where: str, evidence: Evidence) -> None:
    if (n := len(np.unique(evidence.clusters[evidence.judged]))) < 2:
        unit = "cluster" if "cluster" in evidence.examples else "example"
        outside = " outside the pilot" if PILOT in evidence.examples else ""
        raise InputError(f"{where} has {'only one' if n else 'no'} {unit}{outside}. Bring more.")


def _placed(
    where: str,
    columns: dict[str, Column],
    cues: tuple[str, ...],
    graph: StateGraph,
    position: np.ndarray,  # of each of the states' names
    utility: np.ndarray,
    lines: np.ndarray,
    remedy: str,
) -> tuple[np.ndarray, np.ndarray]:
    """The row that has each `[condition, example, state]`, and for each row the first that has the same."""
    condition, example = columns["condition"], columns["example"]
    shape = len(condition.names), len(example.names), len(graph)

    def describe(cell: int) -> str:
        c, e, s = map(int, np.unravel_index(cell, shape))
        under = f" under {condition.names[c]}" if shape[0] > 1 else ""
        return f"example {example.names[e]}{under}, {lattice.state_name(int(graph.masks[s]), cues)}"

    cell = np.ravel_multi_index((condition.codes, example.codes, position[columns["state"].codes]), shape)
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
            f"{where} is missing {n_missing:,} utilities ({first_few([*map(describe, missing[:4])])}). {remedy}"
        )
    return first.reshape(shape), first[place]
