"""Functions for `measure_utilities`, and tables of some states, for tests and for the benchmark."""

import contextlib
import io
import zlib
from functools import cache

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import cvu


class Counted:
    """A `score` that notes each example and state that it is asked for."""

    def __init__(self, score):
        self.score, self.calls = score, []

    def __call__(self, examples, known):
        result = self.score(examples, known)
        self.calls += [(example, known) for example in examples]
        return result


def scored(score, examples, states):
    """The table of these states."""
    parts = [pd.DataFrame(score(list(examples), state)).assign(example=examples) for state in states]
    named = (part.assign(state="+".join(state) or "none") for part, state in zip(parts, states))
    return pd.concat(named, ignore_index=True)


def chain(cues):
    return [tuple(cues[:k]) for k in range(len(cues) + 1)]


def normal(examples, *key):
    """The same for an example and a key, in any batch. Examples are numbers under 5,000."""
    return _normals(repr(key))[examples]


@cache
def _normals(key):
    return np.random.RandomState(zlib.crc32(key.encode())).normal(size=5000)


def settling(worth):
    """Cues add their `worth` until an example has had enough, and the model knows when that is."""

    def score(examples, known):
        enough, gained = np.exp(normal(examples, "enough")), sum(worth[cue] for cue in known)
        is_settled = gained >= enough
        return {
            "utility": np.minimum(gained, enough) + 0.05 * normal(examples, sorted(known)),
            "confidence": 0.3 + 0.5 * is_settled + 0.05 * normal(examples, "sure", sorted(known)),
            "correct": is_settled,
        }

    return score


def long_chain(rng, n, n_cues=32):
    """As `settling`, with three signals, for any number of examples."""
    enough, gained = rng.uniform(0, n_cues, (n, 1)), np.arange(n_cues + 1)
    names = ["+".join(state) or "none" for state in chain([f"c{k:02}" for k in range(n_cues)])]
    table = pd.DataFrame({"example": np.arange(n)}).merge(pd.DataFrame({"state": names}), how="cross")
    utility, confidence, first, second = rng.normal(0, 0.1, (4, n, n_cues + 1))
    utility, confidence = utility + np.minimum(gained, enough), confidence + (gained >= enough)
    columns = {"utility": utility, "confidence": confidence, "signal_1": first, "signal_2": second}
    return table.assign(**{name: values.ravel().round(6) for name, values in columns.items()})


def digits_trial(seed, cost=0.05):
    """Calls for each example, the recommended policy, and its lead over the best fixed set on each fresh digit."""
    pixels, labels = load_digits(return_X_y=True)
    folds = StratifiedKFold(3, shuffle=True, random_state=seed).split(pixels, labels)
    training, measured, fresh = (rows for _, rows in folds)
    patch = np.kron(np.arange(16).reshape(4, 4), np.ones((2, 2), int)).ravel()

    @cache
    def probabilities(known):
        if not known:
            return np.full((len(pixels), 10), 0.1)
        seen = pixels[:, np.isin(patch, [int(cue) for cue in known])] / 16
        return LogisticRegression(max_iter=1000).fit(seen[training], labels[training]).predict_proba(seen)

    def score(examples, known):
        p = probabilities(known)[examples]
        utility = np.log(0.99 * p[np.arange(len(p)), labels[examples]] + 0.001)
        return pd.DataFrame(p).add_prefix("signal_").assign(confidence=p.max(1), utility=utility)

    counted = Counted(score)
    table = cvu.measure_utilities(counted, measured, [f"{k:02}" for k in range(16)], costs=cost)
    planners = [cvu.fit_planner(table, cost, policy=policy) for policy in (None, "fixed set")]
    recommended, fixed = (np.array([net_of(planner, score, k) for k in fresh]) for planner in planners)
    return len(counted.calls) / len(measured), planners[0].policy, recommended - fixed


def net_of(planner, score, example):
    """As in use: the model is asked one step at a time."""
    known = ()
    while cue := planner.next(known, seen := pd.DataFrame(score([example], known)).iloc[0]):
        known += (cue,)
    return seen["utility"] - sum(planner.costs[cue] for cue in known)


NOISES = {
    "Every utility is noise": lambda examples, known, seed: normal(examples, seed, sorted(known)),
    "Every cue adds noise": lambda examples, known, seed: sum(
        (normal(examples, seed, cue) for cue in known), np.zeros(len(examples))
    ),
}


def noise_trial(utility, seed, n_cues=30, cost=0.01):
    """Whether the recommended policy's interval holds its net on fresh examples; and the same with the pilot judged.

    No cue is worth anything, so that net is minus what the policy spends.
    """

    def score(examples, known):
        return {"utility": utility(examples, known, seed), "confidence": normal(examples, seed, "sure", sorted(known))}

    with contextlib.redirect_stderr(io.StringIO()):
        table = cvu.measure_utilities(score, range(300), [f"c{k}" for k in range(n_cues)])
    holds = []
    for each in (table, table.drop(columns="pilot")):
        planner = cvu.fit_planner(each, cost, n_boot=1000, cues_can_harm=True)
        fresh = -planner.evaluate(scored(score, range(300, 1300), planner.states)).cost[0]
        (row,) = planner.report.query("recommended").itertuples()
        holds.append(row.low - 1e-12 <= fresh <= row.high + 1e-12)
    _normals.cache_clear()
    return holds
