"""What is measured on each example: in one condition, and between a source that chooses and a target that judges."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvu import lattice, policies
from cvu.evidence import shapley
from cvu.study.settings import Stream

POLICIES = ("best fixed order", "Shapley order", "commit-once", "greedy")
COMMIT_ONCE, GREEDY = 2, 3
N_SHUFFLES = 20
_CHUNK = 200_000  # utilities at once, since each makes several comparisons


class Measured(NamedTuple):
    """One condition. Every array has a row for each example."""

    U: np.ndarray  # [state]
    leads: np.ndarray  # [first leader, later leader], as packed bits over the comparisons: 0 is cue i, and 1 cue j
    by_pair: np.ndarray  # [pair], whether it reverses after some history
    by_depth: np.ndarray  # [depth], whether some pair does after a history of 1, 2, … cues
    misranked: np.ndarray  # by its own Shapley values, and by the mean ones
    paths: np.ndarray  # [policy, step], the states visited
    next_cue: np.ndarray  # [state], greedy's choice
    best_auc: np.ndarray

    @property
    def n_reversals(self) -> np.ndarray:
        return count(self.leads[:, 0, 1] | self.leads[:, 1, 0])


def measure(U: np.ndarray, epsilon: float, scale: float) -> Measured:
    """Choices are made in units of `scale`, so that what counts as a tie is the same in any unit."""
    mean, step = U.mean(0, keepdims=True) / scale, max(1, _CHUNK // U.shape[1])
    margin = epsilon / scale + lattice.TIE  # in a rounded table, a lead can equal the margin
    parts = [_measure(U[start : start + step] / scale, mean, margin) for start in range(0, len(U), step)]
    scaled = Measured(*map(np.concatenate, zip(*parts)))
    return scaled._replace(U=U, best_auc=scale * scaled.best_auc)


def _measure(U: np.ndarray, mean: np.ndarray, epsilon: float) -> Measured:
    n, reverses, least = lattice.n_attributes(U), lattice.reversals(U, epsilon), max(epsilon, lattice.TIE)
    first, later = (np.packbits(np.stack([d > least, d < -least], 1), -1) for d in lattice.differences(U))
    plans = _plans(U, mean)
    return Measured(
        U=U,
        leads=first[:, :, None] & later[:, None],
        by_pair=np.any(reverses.reshape(len(U), math.comb(n, 2), -1), axis=2),
        by_depth=np.column_stack([reverses[:, lattice.at_depth(n, depth)].any(1) for depth in range(1, n - 1)]),
        misranked=np.column_stack([shapley.misranks(U, shapley.values(of), epsilon) for of in (U, mean)]),
        paths=np.stack([policies.rollout(plan) for plan in plans], axis=1).astype(np.uint8),
        next_cue=plans[GREEDY].astype(np.int8),
        best_auc=policies.auc(policies.best_order(U), U),
    )


def _plans(U: np.ndarray, mean: np.ndarray) -> list[np.ndarray]:
    """The `POLICIES`. A tie goes to the earlier cue, so the cues are first put in the order of their mean Δ.

    Otherwise their names would decide, and with utilities of 0 and 1 most choices are ties.
    """
    order = np.argsort(-lattice.deltas(mean)[0, 0], kind="stable")
    states = np.array([sum(1 << order[k] for k in lattice.members(state)) for state in range(U.shape[1])])
    U, mean = U[:, states], mean[:, states]
    fixed = policies.best_order(mean).repeat(len(U), axis=0)  # the AUC is linear, so the mean decides
    plans = [fixed, policies.by_priority(shapley.values(U)[:, None]), policies.commit_once(U), policies.greedy(U)]
    return [np.append(order, policies.STOP)[plan][:, np.argsort(states)] for plan in plans]


def between(source: Measured, target: Measured, shuffles: np.ndarray) -> dict[str, np.ndarray]:
    """Reversals are counted, since with many cues nearly every example has some."""
    rows = np.arange(len(source.U))

    def found(leads: np.ndarray, first: int, later: int) -> np.ndarray:
        """How many of the source's reversals have these leaders in the target. 0 is the source's first, 1 its later."""
        return count(source.leads[:, 0, 1] & leads[:, first, later]) + count(
            source.leads[:, 1, 0] & leads[:, 1 - first, 1 - later]
        )

    def recurring(partner: np.ndarray) -> np.ndarray:
        return found(target.leads[partner], 0, 1)

    def gain(partner: np.ndarray) -> np.ndarray:
        """Both policies take the same first step, so only the second differs."""
        return target.U[partner, source.paths[:, GREEDY, 2]] - target.U[partner, source.paths[:, COMMIT_ONCE, 2]]

    after_one, n_recurring = source.paths[:, GREEDY, 1], recurring(rows)
    return {
        "recurring": n_recurring,
        "recurring_shuffled": shuffled(recurring, shuffles),
        "opposite": found(target.leads, 1, 0),
        "steady": np.column_stack([found(target.leads, 0, 0), found(target.leads, 1, 1)]),
        "examples_with_one": 100 * (n_recurring > 0),
        "gain": gain(rows),
        "gain_shuffled": shuffled(gain, shuffles),
        "agreement": 100 * (source.next_cue[rows, after_one] == target.next_cue[rows, after_one]),
        "regret": target.best_auc[:, None] - np.trapezoid(target.U[rows[:, None, None], source.paths]),
    }


def count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(1, dtype=int)


def shuffled(of_pairs: Callable[[np.ndarray], np.ndarray], shuffles: np.ndarray) -> np.ndarray:
    """The null: each example's part in a measure, when the target has another example in its place.

    A pair counts for both of its members, so that resampling examples gives the right interval. The mean is the pairs'.
    """
    total = np.zeros(shuffles.shape[1])
    for partner in shuffles:
        values = of_pairs(partner)
        total += values - values.mean()
        total[partner] += values
    return total / len(shuffles)


def draw_shuffles(n: int, seed: int) -> np.ndarray:
    """`[shuffle, example]`: its partner."""
    rng = np.random.RandomState([seed, Stream.SHUFFLED_EXAMPLES])
    return np.array([rng.permutation(n) for _ in range(N_SHUFFLES)])
