"""Policies, and the one rollout that scores them all.

A policy is `action[scene, state]`: the attribute to acquire next, or STOP. It can be made from one set of
utilities and scored under another.
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from cvu import lattice
from cvu.lattice import TIE

STOP = -1


def best(values: np.ndarray, prefer: np.ndarray | None = None) -> np.ndarray:
    """Argmax over the last axis, skipping NaN. A tie goes to `prefer`, or else to the earlier attribute."""
    values = np.where(np.isnan(values), -np.inf, values)
    top = values.max(-1, keepdims=True)
    tied = values >= top - TIE
    choice = tied.argmax(-1)
    if prefer is not None:
        choice = np.where(np.take_along_axis(tied, prefer[..., None], -1)[..., 0], prefer, choice)
    return np.where(np.isneginf(top[..., 0]), STOP, choice)


def by_priority(priority: np.ndarray, costs: np.ndarray | None = None, prefer: np.ndarray | None = None) -> np.ndarray:
    """Take the remaining attribute of highest `priority[scene, state, k]`; with costs, only while it pays."""
    n = priority.shape[-1]
    acquired = np.arange(1 << n)[:, None] >> np.arange(n) & 1
    priority = np.where(acquired, np.nan, priority)
    if costs is not None:
        priority = np.where(priority - costs > TIE, priority - costs, np.nan)
    return best(priority, prefer)


def commit_once(U: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
    """Rank the evidence at the start, and never look again."""
    return by_priority(lattice.deltas(U)[:, :1], costs)


def greedy(U: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
    """Rerank in every state. On a tie it keeps commit-once's choice, so that only real changes count."""
    return by_priority(lattice.deltas(U), costs, prefer=commit_once(U))


def fixed(order: Sequence[int], U: np.ndarray) -> np.ndarray:
    """The same order in every scene of `U`. It stops at the end of `order`."""
    priority = np.full(lattice.n_attributes(U), np.nan)
    priority[list(order)] = -np.arange(len(order))
    return by_priority(priority[None, None]).repeat(len(U), axis=0)


def all_orders(U: np.ndarray) -> list[tuple[int, ...]]:
    return list(permutations(range(lattice.n_attributes(U))))


def optimal(U: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The exact best policy for final utility minus costs, by backward induction."""
    n = lattice.n_attributes(U)
    value, action = U.copy(), np.full(U.shape, STOP)
    for state in reversed(range(U.shape[1] - 1)):
        onward = np.column_stack([value[:, state | 1 << k] - costs[k] for k in range(n)])
        onward[:, lattice.members(state)] = np.nan
        pays = np.nanmax(onward, axis=1) > U[:, state] + TIE
        action[pays, state], value[pays, state] = best(onward)[pays], np.nanmax(onward, axis=1)[pays]
    return action


def first_action(U: np.ndarray) -> np.ndarray:
    """Eq. 4."""
    return best(lattice.deltas(U)[:, 0])


def starting_with(first: np.ndarray, policy: np.ndarray) -> np.ndarray:
    return np.column_stack([first, policy[:, 1:]])


def rollout(policy: np.ndarray) -> np.ndarray:
    """The states that a policy visits, `[scene, step]`. After STOP it stays where it is."""
    rows, path = np.arange(len(policy)), [np.zeros(len(policy), int)]
    for _ in range(lattice.n_attributes(policy)):
        action = policy[rows, path[-1]]
        path.append(path[-1] | np.where(action == STOP, 0, 1 << np.maximum(action, 0)))
    return np.column_stack(path)


def along(policy: np.ndarray, U: np.ndarray) -> np.ndarray:
    """`U[scene, step]` on a policy's path. Any quantity laid out by state will do for `U`."""
    return np.take_along_axis(U, rollout(policy), axis=1)


def auc(policy: np.ndarray, U: np.ndarray) -> np.ndarray:
    return np.trapezoid(along(policy, U), axis=1)


def second_step(first: np.ndarray, policy: np.ndarray, U: np.ndarray) -> np.ndarray:
    """The utility after a given first action and the policy's second."""
    return along(starting_with(first, policy), U)[:, 2]


def random_second_step(first: np.ndarray, U: np.ndarray) -> np.ndarray:
    """The exact expectation of `second_step` when the second action is uniform."""
    rows = np.arange(len(U))
    return U[rows, 1 << first] + np.nanmean(lattice.deltas(U)[rows, 1 << first], axis=1)
