"""The two forms of a policy that does not peek. Each turns one state's `seen[example, signal]` into a cue or STOP."""

from typing import NamedTuple

import numpy as np

from cvu.policies import STOP, best


class InOrder(NamedTuple):
    """Take these cues one by one. With a `threshold`, stop early once the confidence reaches it."""

    order: list[int]
    threshold: float | None = None

    def act(self, state: int, seen: np.ndarray) -> np.ndarray:
        action = np.full(len(seen), next((cue for cue in self.order if not state >> cue & 1), STOP))
        return action if self.threshold is None else np.where(seen[:, 0] >= self.threshold, STOP, action)


class Learned(NamedTuple):
    """Predict what each further cue will net, and take the best while that is positive."""

    knots: np.ndarray  # [state, signal, knot]
    weights: np.ndarray  # [state, ramp, cue]
    offsets: np.ndarray  # [state, cue]. A known cue's is below zero, and it has no weights.

    def act(self, state: int, seen: np.ndarray) -> np.ndarray:
        return choose(ramps(seen, self.knots[state]) @ self.weights[state] + self.offsets[state])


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
