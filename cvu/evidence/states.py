"""The other ways to write a state: as a list of cues, or as a 0/1 column for each. Both become cues joined by +."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from cvu import lattice
from cvu._io.cells import FLAGS, UNCOMPUTED, normalise, tidy
from cvu._io.errors import InputError
from cvu._io.tables import Table
from cvu.evidence import MIN_CUES, NOTHING, check_cues
from cvu.evidence.signals import is_signal

_NO_CUES = {"seed", "model", "run", "fold", "split", "repeat", "replicate", "trial"}  # which may be 0 and 1 too
_MASK = re.compile(r"(?i)(\W*(np\.\w*\(|np\.)?(0|1|true|false)_?){2,}\W*")  # as any library prints one
_SAMPLE = 20  # rows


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


def may_be_flags(table: Table, taken: Sequence[str]) -> list[str]:
    """The further columns that have a 0 or a 1 in their first rows. Only those have to be read to find the cues."""
    names = {k: tidy(name) for k, name in enumerate(table.header) if normalise(name) not in ("", *taken)}
    names = {k: name for k, name in names.items() if not is_signal(name)}
    sample = next(table.chunks(list(names), _SAMPLE)).head(_SAMPLE).to_numpy(object)
    held = {name: {str(cell).strip().lower() for cell in cells} for name, cells in zip(names.values(), sample.T)}
    flags = [name for name in held if held[name] & FLAGS.keys()]
    if len(flags) < MIN_CUES:  # then a column of formulas may be what is missing
        flags += [name for name in held if UNCOMPUTED in held[name]]
    return flags


def from_flags(where: str, rows: pd.DataFrame, names: Sequence[str]) -> pd.Categorical:
    """Among the columns of these `names`, a cue is known in half of an example's rows. One such as `correct` is not."""
    flags = {}
    for name in names:
        codes, found = pd.factorize(rows[name], use_na_sentinel=False)
        flag = np.array([FLAGS.get(normalise(str(text)), np.nan) for text in found.tolist()], np.float32)[codes]
        if np.isfinite(flag).mean() > 0.5:
            flags[name] = flag
    shares = pd.DataFrame(flags, rows.index).groupby(rows["example"]).mean()
    halved = list(shares.columns[(shares == 0.5).mean() > 0.5])
    varying = list(shares.columns[((shares > 0) & (shares < 1)).any()])
    if not varying:
        raise InputError(f"{where} needs a column called state, or a column of 0 and 1 for each cue.")
    cues = check_cues(halved if len(halved) >= MIN_CUES else varying, f"{where}, in its columns of 0 and 1:")
    if runs := [cue for cue in cues if normalise(cue) in _NO_CUES]:
        raise InputError(f"{where}: its column {runs[0]} would be taken for a cue. Call it condition, or another name.")
    state = np.zeros(len(rows), np.int16)
    for k, cue in enumerate(cues):
        if len(wrong := rows.index[np.isnan(flags[cue])]):
            raise InputError(f"{where}, line {wrong[0]}: {cue} should be 0 or 1 (got '{rows[cue][wrong[0]]}').")
        state += flags[cue].astype(np.int16) << k
    return pd.Categorical.from_codes(state, [lattice.state_name(each, cues) for each in range(1 << len(cues))])
