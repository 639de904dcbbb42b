"""The two forms of a policy that does not peek. Each turns one state's `seen[example, signal]` into a cue or STOP."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvu.evidence.graph import ABSENT, StateGraph
from cvu.lattice import TIE
from cvu.policies import STOP, best


class InOrder(NamedTuple):
    """Take these cues one by one. With a `threshold`, stop early once the confidence reaches it."""

    order: list[int]
    threshold: float | None = None

    def act(self, graph: StateGraph, state: int, seen: np.ndarray) -> np.ndarray:
        action = np.full(len(seen), next(iter(self.may_take(graph, state)), STOP))
        return action if self.threshold is None else np.where(seen[:, 0] >= self.threshold, STOP, action)

    def may_take(self, graph: StateGraph, state: int) -> list[int]:
        return [cue for cue in self.order if graph.after[state, cue] != ABSENT][:1]


class Learned(NamedTuple):
    """Predict what each further cue will net, and take the best while that is positive."""

    knots: np.ndarray  # [state, signal, knot]
    weights: np.ndarray  # [state, ramp, cue]
    offsets: np.ndarray  # [state, cue]. That of a cue which cannot be taken is below zero, and it has no weights.

    def act(self, graph: StateGraph, state: int, seen: np.ndarray) -> np.ndarray:
        return choose(ramps(seen, self.knots[state]) @ self.weights[state] + self.offsets[state])

    def may_take(self, graph: StateGraph, state: int) -> list[int]:
        """Every cue but those that net nothing, or less than some one other cue, whatever the signals are."""
        n_signals, n_knots = self.knots[state].shape

        def most(weights: np.ndarray, offset: float) -> float:
            """A signal's curve is highest at one of its knots, and starts from 0."""
            return weights.reshape(n_signals, n_knots - 1).cumsum(1).max(1, initial=0).sum() + offset

        weights, offsets = self.weights[state].T, self.offsets[state]
        paying = [cue for cue in graph.steps(state) if most(weights[cue], offsets[cue]) > TIE]
        return [
            cue
            for cue in paying
            if all(most(weights[cue] - weights[other], offsets[cue] - offsets[other]) >= -TIE for other in paying)
        ]


def choose(gains: np.ndarray) -> np.ndarray:
    """From `gains[..., cue]`. Stopping gains nothing, and wins a tie."""
    return best(np.insert(gains, 0, 0, axis=-1)) - 1


def ramps(seen: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """`[example, ramp]`: each rises from 0 to 1 between two knots of one signal.

    Their weighted sum is a curve of any shape, which has no unit and stays flat beyond what was seen in training.

    >>> ramps(np.array([[3.0], [9.0]]), np.array([[0.0, 2.0, 4.0]])).tolist()
    [[1.0, 0.5], [1.0, 1.0]]
    """
    widths = np.diff(knots)
    rising = np.nan_to_num(seen)[..., None] - knots[:, :-1]
    rising /= np.where(widths > 0, widths, np.inf)
    return rising.clip(0, 1, out=rising).reshape(len(seen), -1)


Rule = InOrder | Learned
Look = Callable[[np.ndarray, int], np.ndarray]  # some examples and a state → `seen[example, signal]`


def walk(rule: Rule, graph: StateGraph, examples: np.ndarray, look: Look) -> tuple[np.ndarray, np.ndarray]:
    """Where each example stops, and the cues that it takes on the way: `[example, step]`, filled up with STOP."""
    end, taken = np.zeros(len(examples), int), np.full((len(examples), graph.sizes.max()), STOP, np.int8)
    moving = np.arange(len(examples))
    for step in range(taken.shape[1]):
        for state in np.unique(end[moving]):
            here = moving[end[moving] == state]
            taken[here, step] = rule.act(graph, state, look(examples[here], state))
        moving = moving[taken[moving, step] != STOP]
        end[moving] = graph.after[end[moving], taken[moving, step]]
    return end, taken
