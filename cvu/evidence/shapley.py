"""Exact Shapley values and interactions of `U[..., state]`. Each is a weighted sum over the states."""

from functools import cache
from itertools import combinations
from math import factorial

import numpy as np

from cvu import lattice


def values(U: np.ndarray) -> np.ndarray:
    """`[..., cue]`: its Δ, averaged over every order in which the cues could come.

    >>> values(np.array([0, 1, 1, 1, 2, 3, 3, 3])).round(9).tolist()  # two cues say the same, and share the credit
    [0.5, 0.5, 2.0]
    """
    return U @ _weights(lattice.n_attributes(U), 1)


def interactions(U: np.ndarray) -> np.ndarray:
    """`[..., pair]`: the Shapley interaction index. It is negative where two cues make each other redundant.

    >>> interactions(np.array([0, 1, 1, 1, 2, 3, 3, 3])).round(9).tolist()
    [-1.0, 0.0, 0.0]
    """
    return U @ _weights(lattice.n_attributes(U), 2)


def apart(U: np.ndarray) -> np.ndarray:
    """`[..., pair, 2]`: what each of the two adds while the other is unknown. With it, it adds their interaction too.

    >>> apart(np.array([0, 1, 1, 1, 2, 3, 3, 3])).round(9).tolist()
    [[1.0, 1.0], [0.5, 2.0], [0.5, 2.0]]
    """
    n = lattice.n_attributes(U)
    others = np.array(list(combinations(range(n), 2)))[:, ::-1]
    lacks_other = np.arange(1 << n)[:, None, None] >> others & 1 == 0
    return -np.tensordot(U, _weights(n, 2)[..., None] * lacks_other, 1)


@cache
def _weights(n: int, size: int) -> np.ndarray:
    """`[state, set of cues]`. A set's joint effect in a history counts by the share of orders with that history."""
    sets = [sum(1 << k for k in cues) for cues in combinations(range(n), size)]
    weights = np.zeros((1 << n, len(sets)))
    for state, column in np.ndindex(weights.shape):
        before, lacking = (state & ~sets[column]).bit_count(), (sets[column] & ~state).bit_count()
        share = factorial(before) * factorial(n - size - before) / factorial(n - size + 1)
        weights[state, column] = (-1) ** lacking * share
    return weights


def misranks(U: np.ndarray, ranking: np.ndarray, epsilon: float) -> np.ndarray:
    """`[...]`: whether in some state a cue adds over `epsilon` more than one with a higher `ranking[..., cue]`.

    Cues that tie in the ranking may stand either way round, so they count only if they reverse.
    """
    i, j, _ = np.transpose(lattice.comparisons(lattice.n_attributes(U)))
    gap, (before, after) = ranking[..., i] - ranking[..., j], lattice.differences(U)
    least = max(epsilon, lattice.TIE)
    i_first_fails = (gap < -lattice.TIE) | (np.minimum(before, after) < -least)
    j_first_fails = (gap > lattice.TIE) | (np.maximum(before, after) > least)
    return (i_first_fails & j_first_fails).any(-1)
