"""Tables with signals, whose best policy is known: for the tests and the benchmark of the planner."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from utility_tables import long_table

import cvu
from cvu import lattice

DOORS = ["a", "b", "c", "map"]
PRIZE, TREASURE_COSTS = 2, {"a": 0.5, "b": 0.5, "c": 0.5, "map": 0.1}
TREASURE_BEST = PRIZE - 0.5 - 0.1  # the map, and one door


def knows(n_cues):
    """`[state, cue]`."""
    return np.arange(1 << n_cues)[:, None] >> np.arange(n_cues) & 1


def with_signals(U, cues="abcdefgh", cluster=None, **seen):
    labels = {} if cluster is None else {"cluster": cluster}
    return long_table({"all": U}, cues, **labels).assign(**{name: values.ravel() for name, values in seen.items()})


def treasure(rng, n, is_continuous=False):
    """A prize lies behind one of three doors. The map is worth nothing, but its signal tells which: a third of it each.

    With no foresight one opens doors until the prize shows, which takes two of them on average.
    """
    place = rng.uniform(0, 3, n)
    door, known = place.astype(int), knows(4)
    is_found = known[:, door].T
    U = PRIZE * is_found + rng.normal(0, 0.5, (n, 16))
    tell = np.where(known[:, 3], (place if is_continuous else door)[:, None], np.nan)
    return with_signals(U, DOORS, confidence=0.3 + 0.5 * is_found + rng.normal(0, 0.05, U.shape), signal_map=tell)


def easy_or_hard(rng, n):
    """Half of the examples are settled by any cue, and the model knows it. The others gain from every cue."""
    size, is_easy = knows(3).sum(1), rng.rand(n, 1) < 0.5
    U = np.where(is_easy, 3 * (size > 0), size) + rng.normal(0, 0.5, (n, 8))
    return with_signals(U, confidence=0.3 + 0.6 * is_easy * (size > 0) + rng.normal(0, 0.05, U.shape))


def noise(rng, sizes, worth=(1, 0.6, 0.1), n_signals=3, shared=0.0):
    """Cues add their `worth`, and no signal says anything. A share of the noise in both is a cluster's."""

    def draw():
        own, common = (rng.normal(size=(n, 1 << len(worth))) for n in (sum(sizes), len(sizes)))
        return np.sqrt(1 - shared) * own + np.sqrt(shared) * common.repeat(sizes, axis=0)

    seen = {f"signal_{k}" if k else "confidence": draw() for k in range(n_signals)}
    return with_signals(knows(len(worth)) @ worth + draw(), cluster=np.arange(len(sizes)).repeat(sizes), **seen)


def rare_rescues(rng, n, rate=0.02):
    """Right or wrong. Cue a nearly always does. Each of b and c rescues so few that it just earns its cost."""
    needs = rng.choice(3, n, p=[1 - 2 * rate, rate, rate])
    U = (knows(3)[:, needs] * knows(3)[:, :1]).T * NOISE_COST / rate
    return with_signals(U, confidence=rng.rand(n, 8))


NOISE_COST = 0.3
NULLS = {
    "30 examples": partial(noise, sizes=[1] * 30),
    "300 examples": partial(noise, sizes=[1] * 300),
    "300 examples, each cue worth just its cost": partial(noise, sizes=[1] * 300, worth=[NOISE_COST] * 3),
    "300 examples, 4 such cues and 10 signals": partial(noise, sizes=[1] * 300, worth=[NOISE_COST] * 4, n_signals=10),
    **{f"{n} examples, right or wrong, with rare losses": partial(rare_rescues, n=n) for n in (100, 400)},
    "10 clusters of 20, which share their signals": partial(noise, sizes=[20] * 10, shared=0.9),
    "40 clusters of 1 to 40, likewise": partial(noise, sizes=list(range(1, 41)), shared=0.9),
}
CONTROLS = {f"A planted threshold, in {n} examples": partial(easy_or_hard, n=n) for n in (30, 100)}


def claims(world, runs):
    """The percentages of tables in which a policy that adapts is recommended, and in which its lead is also clear."""
    with warnings.catch_warnings(action="ignore"):
        tables = (world(np.random.RandomState(seed)) for seed in range(runs))
        reports = pd.concat(cvu.fit_planner(table, NOISE_COST, n_boot=1000).report for table in tables)
    adapting = reports.query("recommended and policy != 'fixed set'")
    return 100 * len(adapting) / runs, 100 * (adapting.over_fixed_low > 0).sum() / runs


def follow(planner, table):
    """Each example's net utility, by asking the planner one step at a time."""
    nets = []
    for _, rows in table.groupby("example"):
        states, known = rows.set_index("state").to_dict("index"), []

        def here(known=known, states=states):
            return states[lattice.state_name((1 << len(known)) - 1, sorted(known))]

        while cue := planner.next(known, here()):
            known.append(cue)
        nets.append(here()["utility"] - sum(planner.costs[cue] for cue in known))
    return np.array(nets)
