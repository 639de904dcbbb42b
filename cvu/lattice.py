"""The subset lattice of evidence.

A state is a bit mask of the attributes acquired so far: with color, shape and texture, 0b101 is color+texture.
Utilities have the state as their last axis, `U[..., state]`, so the same functions serve encoders and the oracle.
The examples use nine objects, of which this many match the target in each state:

    none  color  shape  color+shape  texture  color+texture  shape+texture  all
    9     2      4      2            5        1              1              1
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cvu._io.errors import InputError

TIE = 1e-9  # smaller differences are rounding error


class Comparison(NamedTuple):
    """Attribute `i` against attribute `j`: at the start, and after the state `history`."""

    i: int
    j: int
    history: int


def n_attributes(U: np.ndarray) -> int:
    """`U[..., state]` has 2ⁿ states for n attributes."""
    return int(U.shape[-1]).bit_length() - 1


def _n_checked(U: np.ndarray) -> int:
    """The number of attributes, if `U` is whole. A NaN would otherwise pass for a tie or for a cue already taken."""
    if U.shape[-1].bit_count() != 1:
        raise InputError(f"U needs a state for every subset of the cues on its last axis, and has shape {U.shape}.")
    if missing := np.isnan(U).sum():
        raise InputError(f"U has {missing:,} NaN values. Every state needs a utility.")
    return n_attributes(U)


def members(state: int) -> list[int]:
    """The attributes that a state has: 0b101 has 0 and 2."""
    return [k for k in range(state.bit_length()) if state >> k & 1]


def membership(n: int) -> np.ndarray:
    """`[state, k]`: whether the state has attribute `k`."""
    states, bits = np.arange(1 << n), 1 << np.arange(n)
    return (states[:, None] & bits) > 0


def by_size(state: int) -> tuple[int, list[int]]:
    """A key that sorts smaller states first."""
    return state.bit_count(), members(state)


def states_by_size(n: int) -> list[int]:
    """Every state of `n` attributes, from the empty one to the full one."""
    return sorted(range(1 << n), key=by_size)


def state_name(state: int, names: Sequence[str]) -> str:
    """A state in words.

    >>> from cvu import lattice
    >>> lattice.state_name(0b101, ["color", "shape", "texture"])
    'color+texture'
    """
    return joined([names[k] for k in members(state)])


def joined(known: Sequence[str]) -> str:
    """The name of the state that has these attributes."""
    return "+".join(known) or "none"


def edges(n: int) -> list[tuple[int, int]]:
    """Every (state, attribute not yet acquired)."""
    return [(state, k) for state in states_by_size(n) for k in range(n) if not state >> k & 1]


@cache
def comparisons(n: int) -> tuple[Comparison, ...]:
    """Each pair of `n` cues, with each non-empty history of the others. Three cues have 3 of these, and four have 18.

    >>> from cvu import lattice
    >>> lattice.comparisons(3)[2]  # shape against texture, after color
    Comparison(i=1, j=2, history=1)
    """
    return tuple(
        Comparison(i, j, history)
        for i, j in combinations(range(n), 2)
        for history in states_by_size(n)[1:]
        if not history & (1 << i | 1 << j)
    )


def deltas(U: np.ndarray) -> np.ndarray:
    """What each cue adds (Eq. 1): `Δ[..., state, k] = U(state ∪ k) − U(state)`, or NaN if `k` is known already.

    >>> import numpy as np
    >>> from cvu import lattice
    >>> U = -np.log([9, 2, 4, 2, 5, 1, 1, 1])
    >>> lattice.deltas(U)[[0b000, 0b001]].round(2).tolist()  # at the start, and after color
    [[1.5, 0.81, 0.59], [nan, 0.0, 0.69]]
    """
    n = _n_checked(U)
    state, bit = np.arange(1 << n)[:, None], 1 << np.arange(n)
    return np.where(state & bit, np.nan, U[..., state | bit] - U[..., state])


def edge_deltas(U: np.ndarray) -> np.ndarray:
    """`Δ[..., edge]`, in the order of `edges`."""
    state, k = np.transpose(edges(_n_checked(U)))
    return U[..., state | 1 << k] - U[..., state]


def differences(U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`d(∅)` and `d(H)`, each `[..., comparison]`, where `d(S) = Δ_i(S) − Δ_j(S)`. In that, U(S) cancels."""
    i, j, history = np.transpose(comparisons(_n_checked(U)))
    return U[..., 1 << i] - U[..., 1 << j], U[..., history | 1 << i] - U[..., history | 1 << j]


def shifts(U: np.ndarray) -> np.ndarray:
    """`d(H) − d(∅)`, as `[..., comparison]`: how far the history moves the lead."""
    before, after = differences(U)
    return after - before


def ties(U: np.ndarray) -> np.ndarray:
    """`[..., comparison]`: whether neither cue leads, at the start or after the history."""
    return np.abs(margins(U)) <= TIE


def margins(U: np.ndarray) -> np.ndarray:
    """`[..., comparison]`: the largest ε at which it would count as a reversal. Negative if the lead keeps its sign."""
    before, after = differences(U)
    flips = -np.sign(before) * np.sign(after)  # 1 or −1, and 0 for a tie
    smaller_lead = np.minimum(np.abs(before), np.abs(after))
    return flips * smaller_lead


def reversals(U: np.ndarray, epsilon: float) -> np.ndarray:
    """Which pairs of cues swap places (Eq. 2), as `[..., comparison]` in the order of `comparisons`.

    The lead has to change its sign, and to exceed `epsilon` both times.

    >>> import numpy as np
    >>> from cvu import lattice
    >>> U = -np.log([9, 2, 4, 2, 5, 1, 1, 1])
    >>> lattice.reversals(U, epsilon=0.05).tolist()
    [False, True, True]
    """
    return margins(U) > max(epsilon, TIE)


def oracle_reversals(counts: np.ndarray) -> np.ndarray:
    """`counts[..., state]` → `[..., comparison]`: the reversals of the oracle's utility, `−log counts`.

    Any decreasing function of the counts has the same ones, so the integers decide, and rounding cannot.
    """
    return reversals(-counts, epsilon=0)


def at_depth(n: int, depth: int) -> np.ndarray:
    """`[comparison]`: whether its history has `depth` attributes."""
    return np.array([comparison.history.bit_count() == depth for comparison in comparisons(n)])
