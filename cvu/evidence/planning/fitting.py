"""Choose each policy on training examples. Every function gives a rule for each row of `costs[price, cue]`."""

import math
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import RidgeCV

from cvu import lattice, policies
from cvu.analysis.costs import state_costs
from cvu.evidence.planning.rules import InOrder, Learned, choose, ramps

N_KNOTS, N_THRESHOLDS = 9, 41
PENALTIES = [0.1, 3, 100, 3_000, 100_000]  # the last is a flat line, for signals that say nothing
BEAM = 120  # orders that are kept at each length. Of five cues, that is all of them.


class Training(NamedTuple):
    """Utilities and costs are in units of a typical Δ, so that a tie is the same in any unit."""

    U: np.ndarray  # [training example, state]
    seen: np.ndarray  # [example, state, signal], which is too large to copy
    rows: np.ndarray  # of `seen`


def fixed_set(data: Training, costs: np.ndarray) -> list[InOrder]:
    """A tie goes to the smaller set."""
    states, mean = lattice.states_by_size(costs.shape[1]), data.U.mean(0)
    return [InOrder(lattice.members(states[policies.best((mean - state_costs(paid))[states])])) for paid in costs]


def threshold(data: Training, costs: np.ndarray) -> list[InOrder]:
    """The best order and threshold together. An order may leave cues out, so every fixed set is one of them."""
    U, confidence = data.U.T.copy(), np.nan_to_num(data.seen[data.rows, :, 0].T, nan=-np.inf)
    thresholds = _thresholds(confidence[np.isfinite(confidence)])
    reached = np.searchsorted(thresholds, confidence, side="right").astype(np.uint8)  # how many, in each state

    @cache
    def last_step(order: tuple[int, ...]) -> list[np.ndarray]:
        """For each threshold, and last for none: what an order's last cue adds, and the share that pays for it."""
        *before, after = np.cumsum([0, *(1 << cue for cue in order)])
        surest, delta = reached[before].max(0), U[after] - U[before[-1]]
        return [np.bincount(surest, each, len(thresholds) + 1).cumsum() / len(delta) for each in (delta, None)]

    def search(paid: np.ndarray) -> InOrder:
        beam: dict[tuple[int, ...], np.ndarray] = {(): np.zeros(len(thresholds) + 1)}  # net utility, by threshold
        tried = beam.copy()
        for _ in paid:
            longer = {}
            for order, net in beam.items():
                for cue in (cue for cue in range(len(paid)) if cue not in order):
                    adds, pays = last_step((*order, cue))
                    longer[*order, cue] = net + adds - pays * paid[cue]
            beam = dict(sorted(longer.items(), key=lambda item: -round(item[1].max(), 9))[:BEAM])
            tried |= beam
        order = list(tried)[policies.best(np.max(list(tried.values()), axis=1))]
        equals = np.flatnonzero(tried[order] >= tried[order].max() - lattice.TIE)
        is_needed = equals[-1] < len(thresholds)
        return InOrder(list(order), thresholds[equals[len(equals) // 2]] if is_needed else None)

    return [search(paid) for paid in costs]


def _thresholds(confidence: np.ndarray) -> list[float]:
    """Round numbers between its quantiles, and between evenly spaced values, which find any gap."""
    quantiles = np.quantile(confidence, np.linspace(0, 1, N_THRESHOLDS), method="nearest")
    edges = np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1], N_THRESHOLDS)).tolist()
    apart = [(a, b) for a, b in pairwise(edges) if b - a > lattice.TIE * max(abs(a), abs(b))]
    return [round((a + b) / 2, math.ceil(math.log10(2 / (b - a)))) for a, b in apart]


def learned(data: Training, costs: np.ndarray, *, looks_ahead: bool) -> list[Learned]:
    """Fitted Q-iteration. From the full state backwards, regress on the signals what each further cue will add.

    That is its Δ and, if the policy `looks_ahead`, whatever it goes on to net from there.
    """
    (n_prices, n_cues), (_, n_states, n_signals) = costs.shape, data.seen.shape
    knots = np.zeros((n_states, n_signals, N_KNOTS))
    weights = np.zeros((n_prices, n_states, n_signals * (N_KNOTS - 1), n_cues))
    offsets = np.full((n_prices, n_states, n_cues), -1.0)
    worth = data.U.T[..., None].repeat(n_prices if looks_ahead else 1, axis=2)  # [state, example, price]
    for state in reversed(range(n_states - 1)):
        left, seen = [cue for cue in range(n_cues) if not state >> cue & 1], data.seen[data.rows, state]
        knots[state] = [_knots(values) for values in seen.T]
        X = ramps(seen, knots[state])
        adds = np.stack([worth[state | 1 << cue] - worth[state] for cue in left], axis=2)  # [example, price, cue]
        slopes, intercepts = _ridge(X, adds)
        weights[:, state][..., left], offsets[:, state, left] = slopes, intercepts - costs[:, left]
        if looks_ahead:
            choice = choose((X @ slopes).swapaxes(0, 1) + offsets[:, state, left])
            nets = np.take_along_axis(adds - costs[:, left], choice[..., None], axis=2)[..., 0]
            worth[state] += np.where(choice == policies.STOP, 0, nets)
    return [Learned(knots, *each) for each in zip(weights, offsets)]


def _knots(values: np.ndarray) -> np.ndarray:
    """Quantiles of the distinct values, so that a signal with few of them gets a knot at each."""
    distinct = np.unique(np.nan_to_num(values))
    return distinct[np.linspace(0, len(distinct) - 1, N_KNOTS).round().astype(int)]


def _ridge(X: np.ndarray, adds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`slopes[price, ramp, cue]` and `intercepts[price, cue]`, each with the penalty that predicts best."""
    y, varies = adds.reshape(len(adds), -1), X.any(0)
    slopes = np.zeros((X.shape[1], y.shape[1]))
    if varies.any():
        slopes[varies] = RidgeCV(PENALTIES, alpha_per_target=True).fit(X[:, varies], y).coef_.reshape(y.shape[1], -1).T
    intercepts = y.mean(0) - X.mean(0) @ slopes
    return slopes.reshape(-1, *adds.shape[1:]).swapaxes(0, 1), intercepts.reshape(adds.shape[1:])
