"""Choose each policy on training examples.

Every function gives a rule for each of some `prices`, which are the utility that a unit of cost takes away.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import RidgeCV

from cvu import lattice, policies
from cvu.evidence.graph import StateGraph, can_afford
from cvu.evidence.planning.rules import InOrder, Learned, choose, ramps, walk

N_KNOTS = 9
N_LEVELS, N_FINE_LEVELS = 41, 127  # a threshold can use a mean budget only to within one level, and so gets more
PENALTIES = [0.1, 3, 100, 3_000, 100_000]  # the last is a flat line, for signals that say nothing
BEAM = 120  # orders that are kept at each length. Of five cues, that is all of them.
N_PRICES = 9  # that are tried at once, in the search for the one that keeps a mean budget


class Training(NamedTuple):
    """Utilities and prices are in units of a typical Δ, so that a tie is the same in any unit."""

    U: np.ndarray  # [training example, state]
    seen: np.ndarray  # [example, state, signal], which is too large to copy
    rows: np.ndarray  # of `seen`
    graph: StateGraph  # with only the steps that the budget allows
    costs: np.ndarray  # [cue]
    mean_budget: float = math.inf

    def net(self, utility: np.ndarray, cost: np.ndarray, price: float) -> np.ndarray:
        """From means over the examples. What overspends is worth nothing."""
        return np.where(can_afford(cost, self.mean_budget), utility - price * cost, -np.inf)


def fixed_set(data: Training, prices: np.ndarray) -> list[InOrder]:
    """A tie goes to the smaller set."""
    graph = data.graph
    states = graph.find(sorted(graph.masks[graph.is_reachable].tolist(), key=lattice.by_size)).tolist()
    utility, cost = data.U.mean(0)[states], graph.costs(data.costs)[states]
    return [InOrder(graph.route(states[policies.best(data.net(utility, cost, price))])) for price in prices]


class _Order(NamedTuple):
    """The means have a value for each threshold, and a last one for none."""

    states: list[int]  # that it passes, from the empty one
    utility: np.ndarray  # over that of the empty state
    cost: np.ndarray


def threshold(data: Training, prices: np.ndarray) -> list[InOrder]:
    """The best order and threshold together. An order may leave cues out, so every fixed set is one of them."""
    U, confidence = data.U.T.copy(), np.nan_to_num(data.seen[data.rows, :, 0].T, nan=-np.inf)
    n_levels = N_LEVELS if data.mean_budget == math.inf else N_FINE_LEVELS
    thresholds = _thresholds(confidence[np.isfinite(confidence)], n_levels)
    reached = np.searchsorted(thresholds, confidence, side="right").astype(np.uint8)  # how many, in each state

    @cache
    def follow(order: tuple[int, ...]) -> _Order:
        if not order:
            return _Order([0], *np.zeros((2, len(thresholds) + 1)))
        before = follow(order[:-1])
        here = before.states[-1]
        there = data.graph.after[here, order[-1]]
        surest = reached[before.states].max(0)  # an example takes the last cue under every threshold above this

        def mean_of_takers(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(surest, values, len(thresholds) + 1).cumsum() / len(surest)

        adds, share = mean_of_takers(U[there] - U[here]), mean_of_takers(None)
        return _Order([*before.states, there], before.utility + adds, before.cost + share * data.costs[order[-1]])

    def search(price: float) -> InOrder:
        def net(order: tuple[int, ...]) -> np.ndarray:
            return data.net(follow(order).utility, follow(order).cost, price)

        beam: list[tuple[int, ...]] = [()]
        tried = beam.copy()
        while longer := [(*order, cue) for order in beam for cue in data.graph.steps(follow(order).states[-1])]:
            beam = sorted(longer, key=lambda order: -round(net(order).max(), 9))[:BEAM]
            tried += beam
        order = tried[policies.best(np.array([net(order).max() for order in tried]))]
        equals = np.flatnonzero(net(order) >= net(order).max() - lattice.TIE)
        is_needed = equals[-1] < len(thresholds)
        return InOrder(list(order), thresholds[equals[len(equals) // 2]] if is_needed else None)

    return [search(price) for price in prices]


def _thresholds(confidence: np.ndarray, n_levels: int) -> list[float]:
    """Round numbers between its quantiles, and between evenly spaced values, which find any gap."""
    quantiles = np.quantile(confidence, np.linspace(0, 1, n_levels), method="nearest")
    edges = np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1], n_levels)).tolist()
    apart = [(a, b) for a, b in pairwise(edges) if b - a > lattice.TIE * max(abs(a), abs(b))]
    return [round((a + b) / 2, math.ceil(math.log10(2 / (b - a)))) for a, b in apart]


def learned(data: Training, prices: np.ndarray, *, looks_ahead: bool) -> list[Learned]:
    """It keeps a mean budget by charging itself a higher price."""
    cost = data.graph.costs(data.costs)

    def spends(prices: np.ndarray) -> list[float]:
        rules = _q_iteration(data, prices, looks_ahead)
        ends = (walk(rule, data.graph, data.rows, lambda rows, state: data.seen[rows, state])[0] for rule in rules)
        return [cost[end].mean() for end in ends]

    if data.mean_budget < math.inf:
        prices = np.maximum(prices, prices_around_budget(data, spends, precision=0.01)[1])
    return _q_iteration(data, prices, looks_ahead)


def prices_around_budget(
    data: Training, spends: Callable[[np.ndarray], list[float]], precision: float
) -> tuple[float, float]:
    """The lowest price at which a policy `spends` no more than the mean budget, after one that is just too low."""
    if can_afford(spends(np.zeros(1))[0], data.mean_budget):
        return 0, 0
    # Between a price that only breaks ties, and one at which no cue pays
    low, high = 100 * lattice.TIE / data.costs.max(), 1000 * (1 + np.ptp(data.U)) / data.costs[data.costs > 0].min()
    while high > low * (1 + precision):
        prices = np.geomspace(low, high, N_PRICES + 2)
        first = 1 + np.argmax([*can_afford(spends(prices[1:-1]), data.mean_budget), True])
        low, high = prices[first - 1], prices[first]
    return low, high


def _q_iteration(data: Training, prices: np.ndarray, looks_ahead: bool) -> list[Learned]:
    """From the last states backwards, regress on the signals what each further cue will add.

    That is its Δ and, if the policy `looks_ahead`, whatever it goes on to net from there.
    """
    charges = np.outer(prices, data.costs)
    (n_prices, n_cues), (_, n_states, n_signals) = charges.shape, data.seen.shape
    knots = np.zeros((n_states, n_signals, N_KNOTS))
    weights = np.zeros((n_prices, n_states, n_signals * (N_KNOTS - 1), n_cues))
    offsets = np.full((n_prices, n_states, n_cues), -1.0)
    worth = data.U.T[..., None].repeat(n_prices if looks_ahead else 1, axis=2)  # [state, example, price]
    for state in reversed(range(n_states)):
        if not (cues := data.graph.steps(state)):
            continue
        seen = data.seen[data.rows, state]
        knots[state] = [_knots(values) for values in seen.T]
        X = ramps(seen, knots[state])
        adds = np.stack([worth[data.graph.after[state, cue]] - worth[state] for cue in cues], axis=2)
        slopes, intercepts = _ridge(X, adds)
        weights[:, state][..., cues], offsets[:, state, cues] = slopes, intercepts - charges[:, cues]
        if looks_ahead:
            choice = choose((X @ slopes).swapaxes(0, 1) + offsets[:, state, cues])
            nets = np.take_along_axis(adds - charges[:, cues], choice[..., None], axis=2)[..., 0]
            worth[state] += np.where(choice == policies.STOP, 0, nets)
    return [Learned(knots, *each) for each in zip(weights, offsets)]


def peeking(data: Training, price: float) -> np.ndarray:
    """`[example]`: the best of the states that it can afford, for a policy that knows every utility."""
    U, cost = np.where(data.graph.is_reachable, data.U, np.nan), data.graph.costs(data.costs)

    def ends(price: float) -> np.ndarray:
        return policies.best(U - price * cost)

    if data.mean_budget == math.inf:
        return ends(price)
    around = prices_around_budget(data, lambda prices: [cost[ends(each)].mean() for each in prices], precision=1e-6)
    generous, frugal = map(ends, np.maximum(price, around))
    # Many examples may change their mind at the same price. As many as the budget allows keep the dearer state.
    spent = cost[frugal].mean() + np.cumsum(cost[generous] - cost[frugal]) / len(U)
    return np.where(can_afford(spent, data.mean_budget), generous, frugal)


def _knots(values: np.ndarray) -> np.ndarray:
    """Quantiles of the distinct values, so that a signal with few of them gets a knot at each."""
    distinct = np.unique(np.nan_to_num(values))
    return distinct[np.linspace(0, len(distinct) - 1, N_KNOTS).round().astype(int)]


def _ridge(X: np.ndarray, adds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `adds[example, price, cue]`, `slopes[price, ramp, cue]` and `intercepts[price, cue]`.

    Each has the penalty that predicts best.
    """
    y, varies = adds.reshape(len(adds), -1), X.any(0)
    slopes = np.zeros((X.shape[1], y.shape[1]))
    if varies.any():
        slopes[varies] = RidgeCV(PENALTIES, alpha_per_target=True).fit(X[:, varies], y).coef_.reshape(y.shape[1], -1).T
    intercepts = y.mean(0) - X.mean(0) @ slopes
    return slopes.reshape(-1, *adds.shape[1:]).swapaxes(0, 1), intercepts.reshape(adds.shape[1:])
