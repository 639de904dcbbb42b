"""Policies, and the one rollout that scores them all.

A policy is `action[scene, state]`: the attribute to acquire next, or STOP (−1). It can be made from one set of
utilities and scored under another. The examples use the nine objects of `lattice`, as one scene.
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from cvu import lattice
from cvu._io.errors import InputError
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
    """Make a policy that takes the remaining cue with the highest `priority[scene, state, cue]`.

    With `costs`, it goes on only while that pays. A priority that is the same in all states can have length 1 on that
    axis, and NaN means never. A tie goes to the action of the policy `prefer`, or else to the earlier cue.

    >>> import numpy as np
    >>> from cvu import policies
    >>> policies.by_priority(np.array([[[1, 3, 2]]])).tolist()  # shape, then texture, then color
    [[1, 1, 2, 2, 1, 1, 0, -1]]
    """
    n = priority.shape[-1]
    priority = np.where(lattice.membership(n), np.nan, priority)
    if costs is not None:
        priority = np.where(priority - costs > TIE, priority - costs, np.nan)
    return best(priority, prefer)


def commit_once(U: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
    """Rank the evidence at the start, and never look again: `U[scene, state]` → `action[scene, state]`.

    >>> import numpy as np
    >>> from cvu import policies
    >>> U = -np.log([[9, 2, 4, 2, 5, 1, 1, 1]])
    >>> int(policies.commit_once(U)[0, 0b001])  # after color it takes shape, which is now worth nothing
    1
    """
    return by_priority(lattice.deltas(U)[:, :1], costs)


def greedy(U: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
    """Replan: rank the cues again in every state. It turns `U[scene, state]` into `action[scene, state]`.

    On a tie it keeps commit-once's choice, so that only real changes count.

    >>> import numpy as np
    >>> from cvu import policies
    >>> U = -np.log([[9, 2, 4, 2, 5, 1, 1, 1]])
    >>> int(policies.greedy(U)[0, 0b001])  # after color it takes texture
    2
    """
    return by_priority(lattice.deltas(U), costs, prefer=commit_once(U))


def fixed(order: Sequence[int], U: np.ndarray) -> np.ndarray:
    """The same order in every scene, as `action[scene, state]` in the shape of `U`. It stops at the end of `order`.

    `order` holds positions in `run.names`.

    >>> import numpy as np
    >>> from cvu import policies
    >>> policies.fixed([2, 0], np.zeros((1, 8))).tolist()
    [[2, 2, 2, 2, 0, -1, 0, -1]]
    """
    priority = np.full(lattice.n_attributes(U), np.nan)
    priority[list(order)] = -np.arange(len(order))
    return by_priority(priority[None, None]).repeat(len(U), axis=0)


def all_orders(U: np.ndarray) -> list[tuple[int, ...]]:
    """Every order of the cues of `U[..., state]`, as `fixed` takes them."""
    return list(permutations(range(lattice.n_attributes(U))))


def optimal(U: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """`U[scene, state]` and `costs[k]` → the policy that is exactly best for final utility minus costs.

    It works backward from the full state. A state's `value` is the better of stopping there and going on.
    """
    n = lattice.n_attributes(U)
    value, action = U.copy(), np.full(U.shape, STOP)
    for state in reversed(range(U.shape[1] - 1)):
        onward = np.column_stack([value[:, state | 1 << k] - costs[k] for k in range(n)])
        onward[:, lattice.members(state)] = np.nan
        most = np.nanmax(onward, axis=1)
        pays = most > U[:, state] + TIE
        action[pays, state] = best(onward)[pays]
        value[pays, state] = most[pays]
    return action


def best_order(U: np.ndarray) -> np.ndarray:
    """The policy with the highest `auc` in each scene. Backward induction finds it without trying every order.

    >>> U = -np.log([[9, 2, 4, 2, 5, 1, 1, 1]])
    >>> rollout(best_order(U)).tolist()
    [[0, 1, 5, 7]]
    """
    n = lattice.n_attributes(U)
    ahead = U.astype(float)  # the most that a path from each state on can add up to
    for state in reversed(range(U.shape[1] - 1)):
        next_states = [state | 1 << k for k in range(n) if k not in lattice.members(state)]
        ahead[:, state] += ahead[:, next_states].max(1)
    return by_priority(lattice.deltas(ahead))


def first_action(U: np.ndarray) -> np.ndarray:
    """For each scene, the cue that is worth most at the start (Eq. 4). Policies are compared after this same step.

    >>> import numpy as np
    >>> from cvu import policies
    >>> U = -np.log([[9, 2, 4, 2, 5, 1, 1, 1]])
    >>> policies.first_action(U).tolist()
    [0]
    """
    return best(lattice.deltas(U)[:, 0])


def starting_with(first: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """The policy, with `first[scene]` in place of its own first action."""
    every_scene = np.broadcast_to(policy, (len(first), policy.shape[1]))
    return np.column_stack([first, every_scene[:, 1:]])


def rollout(policy: np.ndarray, steps: int | None = None) -> np.ndarray:
    """The states that a policy visits, `[scene, step]`. After STOP it stays where it is."""
    rows, path = np.arange(len(policy)), [np.zeros(len(policy), int)]
    for _ in range(steps or lattice.n_attributes(policy)):
        action = policy[rows, path[-1]]
        taken = np.where(action == STOP, 0, 1 << np.maximum(action, 0))  # no shift by STOP, which is negative
        if (path[-1] & taken).any():
            raise InputError("The policy takes a cue that it already has. Make it with by_priority.")
        path.append(path[-1] | taken)
    return np.column_stack(path)


def along(policy: np.ndarray, U: np.ndarray) -> np.ndarray:
    """`U[scene, step]` on a policy's path. Any quantity laid out by state will do for `U`."""
    return np.take_along_axis(U, rollout(policy), axis=1)


def auc(policy: np.ndarray, U: np.ndarray) -> np.ndarray:
    """For each scene, the area under a policy's curve of utility, from no cue to all of them.

    >>> import numpy as np
    >>> from cvu import policies
    >>> U = -np.log([[9, 2, 4, 2, 5, 1, 1, 1]])
    >>> policies.auc(policies.greedy(U), U).round(2).tolist()
    [-1.79]
    """
    return np.trapezoid(along(policy, U), axis=1)


def second_step(first: np.ndarray, policy: np.ndarray, U: np.ndarray) -> np.ndarray:
    """For each scene, the utility after the cue `first[scene]` and the cue that the policy takes next.

    >>> import numpy as np
    >>> from cvu import policies
    >>> U = -np.log([[9, 2, 4, 2, 5, 1, 1, 1]])
    >>> first = policies.first_action(U)
    >>> replanned = policies.second_step(first, policies.greedy(U), U)
    >>> committed = policies.second_step(first, policies.commit_once(U), U)
    >>> (replanned - committed).round(2).tolist()
    [0.69]
    """
    after_two = rollout(starting_with(first, policy), steps=2)[:, 2]
    return U[np.arange(len(U)), after_two]


def random_second_step(first: np.ndarray, U: np.ndarray) -> np.ndarray:
    """`[scene]`: the exact expectation of `second_step` when the second action is uniform."""
    rows = np.arange(len(U))
    return U[rows, 1 << first] + np.nanmean(lattice.deltas(U)[rows, 1 << first], axis=1)
