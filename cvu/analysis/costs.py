"""Evidence has a price, and a policy may stop."""

import re
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu._io.cells import normalise, numbers
from cvu._io.errors import InputError, unknown
from cvu.analysis.contrast import side_by_side
from cvu.analysis.predictors import Selector, evidence_of
from cvu.experiment import CONDITION, Experiment, per_scene
from cvu.parameters import as_list
from cvu.study import designs

POLICIES = ("optimal (peeks)", "replanning (peeks)", "commit-once (peeks)", "fixed", "learned", "threshold")
PRICES = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0)  # multiples of the given costs
THRESHOLDS = np.linspace(0, 1, 21)


def parse_costs(given: Any, names: tuple[str, ...]) -> np.ndarray:
    """In nats, for the study's attributes. Those have an order, so a bare list will do too."""
    items = _items(given)
    if isinstance(items, list | tuple) and len(items) == len(names):
        items = dict(zip(names, items))
    if (costs := costs_of(items, names)).max() > 1000:
        raise InputError(f"costs: give nats from 0 to 1000 (got {given!r}).")
    return costs


def costs_of(given: Any, cues: tuple[str, ...], *, others_too: bool = False) -> np.ndarray:
    """From one number for all, or from a mapping or `name=number` pairs. With `others_too`, those may name more cues.

    >>> costs_of("text=0.5, audio=2", ("audio", "text")).tolist()
    [2.0, 0.5]
    """
    items = _items(given)
    if items is None or isinstance(items, list | tuple | np.ndarray):
        pairs = ",".join(f"{cue}=0.1" for cue in cues)
        raise InputError(f"costs: give one number, or each cue's by name, as in {pairs} (got {given!r:.60}).")
    costs, positions = np.full(len(cues), np.nan), {_key(cue): k for k, cue in enumerate(cues)}
    by_name = items if hasattr(items, "items") else dict.fromkeys(cues, items)
    for name, cost in by_name.items():
        if (k := positions.get(_key(name))) is None:
            if others_too:
                continue
            hint = " In YAML, put quotes around a name such as NO or ON." if _key(name) in ("true", "false") else ""
            raise InputError(f"costs: {unknown('cue', name, cues)}{hint}")
        if not np.isnan(costs[k]):
            raise InputError(f"costs: {name} has two costs. Keep one.")
        costs[k] = numbers(pd.Series([str(cost)]), "costs").iat[0]
        if not 0 <= costs[k] < np.inf:
            fault = "negative" if costs[k] < 0 else "missing, or not a finite number"
            raise InputError(f"costs: the cost of {name} is {fault} (got {cost!r:.60}).")
    if lacking := [cue for cue, cost in zip(cues, costs) if np.isnan(cost)]:
        raise InputError(f"costs: a cost is missing for {', '.join(lacking)}. Write 0 for a cue that is free.")
    return costs


def is_by_attribute(given: Any, names: tuple[str, ...]) -> bool:
    """Whether these are costs of the study's attributes, one by one."""
    items = _items(given)
    return set(items.keys()) == set(names) if hasattr(items, "keys") else np.shape(items) == (len(names),)


def _key(name: object) -> str:
    return normalise(str(name)).replace(", ", ",")


def _items(given: Any) -> Any:
    """What -p leaves as text, as one value, a list, or a Series by name."""
    items = as_list(given.strip().strip("{}")) if isinstance(given, str) else given
    if not isinstance(items, list) or not items:
        return items
    text = ", ".join(map(str, items))
    pairs = list(re.finditer("(.+?)[=:]([^,=:]*)(,|$)", text))  # a name may hold a comma
    if pairs and pairs[-1].end() == len(text):
        return pd.Series([pair[2] for pair in pairs], [pair[1].strip(" '\"") for pair in pairs])
    return items[0] if len(items) == 1 else items


def state_costs(costs: np.ndarray) -> np.ndarray:
    """`costs[cue]` → `[state]`: what it costs to have each state's cues."""
    return np.array([costs[lattice.members(state)].sum() for state in range(1 << len(costs))])


def until_sure(order: Sequence[int], threshold: float, top_probability: np.ndarray) -> np.ndarray:
    """Take the cues in a fixed order, and stop once `top_probability[scene, state]` reaches the threshold."""
    return np.where(top_probability >= threshold, policies.STOP, policies.fixed(order, top_probability))


def threshold_trials(U: np.ndarray, top_probability: np.ndarray, costs: np.ndarray) -> pd.DataFrame:
    """What `until_sure` gets and spends on average, with a row for each order and threshold.

    All scenes share an order's path, so it is rolled out once, and each threshold only cuts it short.
    """
    rows, by_state = [], state_costs(costs)
    for order in policies.all_orders(U):
        path = policies.rollout(policies.fixed(order, U[:1]))[0]
        for threshold in THRESHOLDS:
            is_sure = top_probability[:, path[:-1]] >= threshold
            last_step = np.where(is_sure.any(1), is_sure.argmax(1), len(path) - 1)
            end = path[last_step]
            rows.append((order, threshold, U[np.arange(len(U)), end].mean(), by_state[end].mean()))
    return pd.DataFrame(rows, columns=["order", "threshold", "utility", "spent"])


def best_threshold(trials: pd.DataFrame, price: float = 1) -> tuple[tuple[int, ...], float]:
    """The order and the threshold with the highest net utility."""
    best = trials.iloc[int(policies.best((trials["utility"] - price * trials["spent"]).to_numpy()))]
    return best["order"], best["threshold"]


def outcomes(run: Experiment, costs: np.ndarray, prices: Sequence[float]) -> pd.DataFrame:
    """What each policy spends and gets when every cost is multiplied by each price.

    `spent` is at the given costs, so that prices share one axis; `net` and `shortfall` are at the price paid.
    """
    training, hits, by_state = run.vary(designs.for_training), run.hits(), state_costs(costs)
    rows, results = np.arange(len(run.scenes)), {}
    for condition, U in run.utilities().items():
        training_U, training_seen = training.utilities()[condition], evidence_of(training, condition)
        seen = evidence_of(run, condition)
        predicted = Selector("non-linear", training_seen, training_U).predict(seen)
        trials = threshold_trials(training_U, training_seen.top_probability, costs)
        for price in prices:
            paid = price * costs
            best_set = int(policies.best(training_U.mean(0) - price * by_state))
            chosen = [
                policies.optimal(U, paid),
                policies.greedy(U, paid),
                policies.commit_once(U, paid),
                policies.fixed(lattice.members(best_set), U),
                policies.by_priority(predicted, paid),
                until_sure(*best_threshold(trials, price), seen.top_probability),
            ]
            ends = [policies.rollout(policy)[:, -1] for policy in chosen]
            net = [U[rows, end] - price * by_state[end] for end in ends]
            for k, (name, end) in enumerate(zip(POLICIES, ends)):
                results[*condition, price, name] = {
                    "spent": by_state[end],
                    "utility": U[rows, end],
                    "top1": hits[condition][rows, end],
                    "net": net[k],
                    "shortfall": net[0] - net[k],
                    "over_fixed": net[k] - net[POLICIES.index("fixed")],
                    "over_threshold": net[k] - net[POLICIES.index("threshold")],
                }
    levels = [*CONDITION, "price", "policy"]
    measures = next(iter(results.values()))
    values = [per_scene(results, itemgetter(name), levels=levels) for name in measures]

    def summarise(*parts: pd.DataFrame) -> pd.DataFrame:
        return side_by_side(dict(zip(measures, map(run.boot.mean, parts))), top1=len(rows))

    return run.marked(run.boot.in_parts(summarise, *values))
