"""From a state as it is written to its mask. A list of cues, or a 0/1 column for each, first becomes names with +."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from cvu import lattice
from cvu._io.cells import FLAGS, UNCOMPUTED, normalise, tidy
from cvu._io.errors import InputError, first_few
from cvu._io.tables import Table
from cvu.evidence.graph import StateGraph
from cvu.evidence.signals import is_signal
from cvu.evidence.table import FOR_REVERSALS, NOTHING, CueLimit, check_cues

_NO_CUES = {"seed", "model", "run", "fold", "split", "repeat", "replicate", "trial"}  # which may be 0 and 1 too
_MASK = re.compile(r"(?i)(\W*(np\.\w*\(|np\.)?(0|1|true|false)_?){2,}\W*")  # as any library prints one
_SAMPLE = 20  # rows
_CELLS = 500_000  # that are held as Python objects at once


def cue_keys(state: str) -> frozenset[str]:
    return frozenset() if normalise(state) == NOTHING else frozenset(map(normalise, normalise(state).split("+")))


def cues_in(where: str, states: Sequence[str], known_keys: set[str]) -> list[str]:
    """As the states spell them. `known_keys` are cues for certain."""
    members = [*map(cue_keys, states)]
    if malformed := [name for name, cues in zip(states, members) if cues & {"", NOTHING}]:
        raise InputError(
            f"{where} has {len(malformed):,} states that are not none, or cues joined by + ({first_few(malformed)})."
        )
    keys = frozenset[str]().union(*members)
    certain = known_keys | {cue for cues in members if len(cues) > 1 for cue in cues}
    lonely = [name for name, cues in zip(states, members) if cues - certain]
    lacks_none = frozenset() not in members  # then it may go by another name
    if misspelt := [name for name in lonely if lacks_none or _means_several(name, keys)]:
        raise InputError(
            f"{where} has {len(misspelt):,} states that are never joined to another by + ({first_few(misspelt, 5)}), "
            "and each would be taken for a cue. The state with no cue is needed, as none. Write others as audio and "
            "audio+text, or else all as lists, or as a column of 0 and 1 for each cue. If it is a cue, rename it."
        )
    spelled = {normalise(cue): tidy(cue) for name in reversed(states) for cue in name.split("+")}
    return [spelled.get(key, key) for key in sorted(keys)]


def _means_several(state: str, cues: frozenset[str]) -> bool:
    """As `audio_text` or `all` do."""
    words = set(re.split(r"[\W_]+", normalise(state)))
    return (len(words) > 1 and words <= cues) or normalise(state) in ("all", "full")


def masks_of(states: Sequence[str], cues: Sequence[str]) -> np.ndarray:
    bit = {normalise(cue): 1 << k for k, cue in enumerate(cues)}
    return np.array([sum(bit[cue] for cue in cue_keys(state)) for state in states], np.int64)


def require_reachable(where: str, graph: StateGraph, cues: Sequence[str]) -> None:
    if graph.masks[0]:
        raise InputError(f"{where} has no state none, with no cue known. Every policy starts there.")
    if cut_off := [lattice.state_name(mask, cues) for mask in graph.masks[~graph.is_reachable].tolist()]:
        raise InputError(
            f"{where} has {len(cut_off):,} states that cannot be reached ({first_few(cut_off)}). A policy takes one "
            "cue at a time, so each state needs another in the table that has one cue less."
        )


def from_lists(where: str, states: list[str]) -> list[str]:
    """As Python, NumPy or JSON print a collection, or with bare commas. Beside a +, a comma is part of a name.

    >>> from_lists("The table", ["()", "('a',)", '["a", "b, c"]', "['a' 'b']", "a, b"])
    ['none', 'a', 'a+b, c', 'a+b', 'a+b']
    """
    if any("+" in normalise(state) for state in states):
        return states
    if all(map(_MASK.fullmatch, states)):  # which lists of numbered cues are not, since one of those is empty
        raise InputError(
            f"{where} has masks for states, such as {states[0]:.60}, and they do not name the cues. "
            "Give a column of 0 and 1 for each cue in their place, or the names, as in audio+text."
        )
    return ["+".join(filter(None, map(tidy, _members(state)))) or (state and NOTHING) for state in states]


def _members(state: str) -> list[str]:
    if not (listed := re.fullmatch(r"(?:set|frozenset)?[(\[{]+(.*?)[)\]}]+", state, re.DOTALL)):
        return state.split(",")
    if re.fullmatch(r"(np\.u?int\d+\(|[\d\s,)])*", listed[1]):  # cues by number
        return re.findall(r"\b\d+", listed[1])
    with suppress(ValueError, RecursionError):  # JSON escapes every letter beyond ASCII
        return [str(cue) for cue in json.loads(f"[{listed[1]}]")]
    return [cue for _, cue in re.findall(r"""(['"])(.*?)\1""", listed[1])] or listed[1].split(",")


def cue_columns(table: Table, taken: Sequence[str]) -> list[str]:
    """Among those that are not `taken`. A cue is known in the same share of each example's rows, unlike a result."""
    keys = [*map(normalise, table.header)]
    further = [k for k, key in enumerate(keys) if key not in ("", *taken) and not is_signal(key)]
    if "example" not in keys or not further:
        return []
    # A few rows rule out most columns, which then need not be read.
    sample = next(table.chunks(further, _SAMPLE)).head(_SAMPLE).to_numpy(object)
    held = {k: {str(cell).strip().lower() for cell in cells} for k, cells in zip(further, sample.T)}
    candidates = [k for k in further if held[k] & FLAGS.keys() or held[k] == {""}]
    formulas = [k for k in further if UNCOMPUTED in held[k]]

    examples, parts = [], []
    for rows in table.chunks([keys.index("example"), *candidates], max(1000, _CELLS // (1 + len(candidates)))):
        examples.append(rows.iloc[:, 0].astype(str))
        parts.append(pd.DataFrame(_as_flags(rows.iloc[:, 1:]), rows.index, candidates))
    flags = pd.concat(parts)
    flags = flags[flags.notna().any(axis=1)]
    by_example = flags.loc[:, flags.notna().mean() > 0.5].groupby(pd.concat(examples))
    shares, n_rows = by_example.mean(), by_example.size()
    found = list(shares.columns[(shares == 0.5).mean() > 0.5])  # as every cue is, in a whole lattice
    if len(found) < FOR_REVERSALS.fewest:  # then a message has to say what is wrong with the likeliest
        found = [*shares.columns[((shares > 0) & (shares < 1)).any()], *formulas]
    else:  # the cues of a partial one have other shares too, and tell further states apart
        whole = shares[n_rows == n_rows.mode()[0]]
        states = by_example.get_group(whole.index[0])
        steady = whole.columns[whole.nunique() == 1].difference(found)
        found += [k for k in steady if states.duplicated([*found, k]).sum() < states.duplicated(found).sum()]
    return [tidy(table.header[k]) for k in found]


def _as_flags(rows: pd.DataFrame) -> np.ndarray:
    """`[row, column]`: 0, 1 or NaN."""
    codes, texts = pd.factorize(rows.astype(str).to_numpy(object).ravel(), use_na_sentinel=False)
    return np.array([FLAGS.get(normalise(str(text)), np.nan) for text in texts], np.float32)[codes].reshape(rows.shape)


def from_flags(where: str, rows: pd.DataFrame, names: Sequence[str], limit: CueLimit) -> pd.Categorical:
    """Each row's state, from the columns of the cues."""
    if not names:
        raise InputError(f"{where} needs a column called state, or a column of 0 and 1 for each cue.")
    cues = check_cues(names, f"{where}, in its columns of 0 and 1:", limit)
    if runs := [cue for cue in cues if normalise(cue) in _NO_CUES]:
        raise InputError(f"{where}: its column {runs[0]} would be taken for a cue. Call it condition, or another name.")
    state = np.zeros(len(rows), np.int64)
    for k, cue in enumerate(cues):
        codes, found = pd.factorize(rows[cue], use_na_sentinel=False)
        flag = _as_flags(pd.DataFrame(found))[codes, 0]
        if len(wrong := rows.index[np.isnan(flag)]):
            raise InputError(f"{where}, line {wrong[0]}: {cue} should be 0 or 1 (got '{rows[cue][wrong[0]]}').")
        state += flag.astype(np.int64) << k
    codes, masks = pd.factorize(state)
    return pd.Categorical.from_codes(codes, [lattice.state_name(mask, cues) for mask in masks.tolist()])
