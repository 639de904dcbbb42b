"""The states that a table has, and the steps between them. The lattice of every subset is one such graph.

A state's *mask* has a bit for each cue that is known. Arrays are laid out by a state's position among the masks, which
ascend. So the empty state is first, and every step leads to a later one. In a whole lattice, position and mask agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cvu.lattice import TIE

ABSENT = -1


@dataclass(frozen=True, eq=False)
class StateGraph:
    """A chain of three cues has four states, and one step from each but the last:

    >>> chain = StateGraph.of([0b000, 0b010, 0b011, 0b111], n_cues=3)
    >>> chain.steps(1), chain.route(3), chain.costs(np.array([5, 1, 2])).tolist()
    ([0], [1, 0, 2], [0, 1, 6, 8])
    """

    masks: np.ndarray  # [state]
    has: np.ndarray  # [state, cue]: whether the cue is known
    after: np.ndarray  # [state, cue]: the state that taking the cue leads to, or ABSENT

    @classmethod
    def of(cls, masks: Sequence[int] | np.ndarray, n_cues: int) -> Self:
        masks, bits = np.asarray(masks, np.int64), 1 << np.arange(n_cues, dtype=np.int64)
        has = (masks[:, None] & bits) > 0
        return cls(masks, has, np.where(has, ABSENT, _positions(masks, masks[:, None] | bits)))

    def __len__(self) -> int:
        return len(self.masks)

    def find(self, masks: ArrayLike) -> np.ndarray:
        """The state that has each mask, or ABSENT."""
        return _positions(self.masks, masks)

    @property
    def sizes(self) -> np.ndarray:
        """`[state]`: how many cues it has."""
        return self.has.sum(1)

    @property
    def is_reachable(self) -> np.ndarray:
        """`[state]`: whether it is the empty one, or some step leads to it."""
        return (self.masks == 0) | np.isin(np.arange(len(self)), self.after)

    def steps(self, state: int) -> list[int]:
        """The cues that can be taken next."""
        return np.flatnonzero(self.after[state] != ABSENT).tolist()

    def route(self, state: int) -> list[int]:
        """An order in which to take its cues, which passes only through states of the graph."""
        order: list[int] = []
        while state:
            # Of the states that lead here, the earliest lacks the latest cue.
            state, cue = np.argwhere(self.after == state)[0].tolist()
            order.insert(0, cue)
        return order

    def deltas(self, U: np.ndarray, *, first_only: bool = False) -> np.ndarray:
        """`U[..., state]` → `Δ[..., step]`, for every step or for those from the empty state."""
        state, cue = np.nonzero(self.after[: 1 if first_only else None] != ABSENT)
        return U[..., self.after[state, cue]] - U[..., state]

    def costs(self, costs: np.ndarray) -> np.ndarray:
        """`costs[cue]` → `[state]`."""
        return self.has @ costs

    def within(self, budget: float | None, costs: np.ndarray) -> Self:
        """Without the steps that would take an example over the budget."""
        if budget is None:
            return self
        return replace(self, after=np.where(can_afford(self.costs(costs), budget)[self.after], self.after, ABSENT))


def can_afford(cost: ArrayLike, budget: float) -> np.ndarray:
    """A budget of 0.3 buys 0.1 and 0.2, whatever their sum's last bit says."""
    return np.less_equal(cost, budget * (1 + TIE))


def _positions(masks: np.ndarray, wanted: ArrayLike) -> np.ndarray:
    nearest = np.searchsorted(masks, wanted).clip(max=len(masks) - 1)
    return np.where(masks[nearest] == wanted, nearest, ABSENT)
