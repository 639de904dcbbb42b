"""From a user's function to a table of utilities: choose one chain of states, and pay only for those."""

import shutil
import tempfile
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from cvu._io.cells import MISSING, tidy
from cvu._io.errors import InputError, first_few
from cvu._io.files import user_path
from cvu._io.progress import in_view, tell
from cvu.evidence.asking import Asker, Score
from cvu.evidence.calls import CallFile
from cvu.evidence.planning.terms import Terms
from cvu.evidence.table import CORRECT, FOR_POLICIES, PILOT, check_cues
from cvu.lattice import joined

PILOT_SHARE = 3  # one example in so many


def measure_utilities(
    score: Score,
    examples: Iterable[Hashable],
    cues: Iterable[str],
    *,
    costs: float | Mapping[str, float] | None = None,
    budget: float | None = None,
    save_to: str | Path | None = None,
) -> pd.DataFrame:
    """Choose the states that are worth scoring, and return their table for `fit_planner` or notebook 19.

    `score(examples, known)` gets a list of up to 256 of your ids, and a tuple of the cues that are known, which may be
    empty. It returns a DataFrame, or a mapping from names to arrays, with a row for each id: `utility`, and any of
    `confidence`, `signal_NAME`, `correct` and `cluster`.

    The states are one chain. Each step adds the cue that gains most for its cost, until the `budget` can pay for no
    other. Without `costs`, each cue counts 1. A third of the examples try the cues, and are marked `pilot`.

    With `save_to`, every call is kept in that CSV file, and a second run goes on from it.

    >>> from cvu import measure_utilities
    >>> def score(examples, known):
    ...     worth = {"x-ray": 2, "blood test": 1, "scan": 3}
    ...     return {"utility": [sum(worth[cue] for cue in known)] * len(examples)}
    >>> costs = {"x-ray": 4, "blood test": 1, "scan": 9}
    >>> list(measure_utilities(score, range(30), costs.keys(), costs=costs, budget=10).state.unique())
    ['none', 'blood test', 'blood test+x-ray']
    """
    if not callable(score):
        raise InputError(f"score should be a function of some examples and the known cues (got {score!r:.60}).")
    if not isinstance(save_to, str | Path | None):
        raise InputError(f"save_to should be the path of a file, such as calls.csv (got {save_to!r:.60}).")
    ids, names = _by_name(_listed("examples", examples)), check_cues(_listed("cues", cues), "cues:", FOR_POLICIES)
    terms = Terms.of(names, 1 if costs is None else costs, budget)
    terms.require_one_of(range(len(names)), names)

    # Without a file of the user's, a temporary one keeps the calls until the table is whole.
    path = Path(tempfile.mkdtemp(prefix="cvu-"), "calls.csv") if save_to is None else user_path(save_to)
    file, most = CallFile(path, names, list(ids)), most_calls(len(ids), terms)
    tell(
        f"Measuring takes at most {most:,} calls of your model, or {most / len(ids):.0f} for each example. We count "
        "one call for each example and set of cues." + (f" {path} has {len(file):,} already." if len(file) else "")
    )
    try:
        with in_view(), tqdm(total=most, initial=len(file), desc="Measuring", unit=" calls", mininterval=1) as progress:
            table = _measure(Asker(score, ids, file, progress.update), names, terms)
            progress.total = progress.n  # the bound may not have been needed
    except BaseException as error:
        if len(file):
            kept = f"The calls so far are kept. To go on from them, run it again with save_to={str(path)!r}."
            if isinstance(error, InputError):
                raise InputError(f"{error} {kept}") from error.__cause__
            tell(kept)
        raise
    if save_to is None:
        shutil.rmtree(path.parent)
    return table


def _listed(what: str, given: Iterable[Any]) -> list[Any]:
    if isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable):
        raise InputError(f"{what} should be a list, with a name or an id for each (got {type(given).__name__}).")
    return given.tolist() if isinstance(given, np.ndarray) else list(given)


def _by_name(examples: list[Any]) -> dict[str, Any]:
    """A table knows an example by its id as text."""
    if unfit := [each for each in examples if not isinstance(each, Hashable) or tidy(str(each)) in ("", *MISSING)]:
        raise InputError(f"examples should be ids, such as numbers or file names (got {unfit[0]!r:.60}).")
    names = pd.Index([tidy(str(each)) for each in examples])
    if names.has_duplicates:
        raise InputError(f"examples has some ids more than once ({first_few(names[names.duplicated()].unique())}).")
    if len(names) < PILOT_SHARE:
        raise InputError(
            f"There are {len(names)} examples. Measuring needs {PILOT_SHARE}, and a recommendation needs 15."
        )
    return dict(zip(names, examples))


def most_calls(n_examples: int, terms: Terms) -> int:
    """For the longest chain that the budget allows, which is that of the cheapest cues."""
    by_cost = np.argsort(terms.costs).tolist()
    n_affordable = sum(terms.affords([cue]) for cue in by_cost)
    length = sum(terms.affords(by_cost[: k + 1]) for k in range(len(by_cost)))
    n_rejected = sum(n_affordable - 1 - step for step in range(length))
    return n_examples * (1 + length) + n_examples // PILOT_SHARE * n_rejected


def _measure(asker: Asker, cues: tuple[str, ...], terms: Terms) -> pd.DataFrame:
    everyone = list(asker.ids)
    start = asker.rows(everyone, ())  # which also tells the clusters
    is_pilot = _pilot(start["cluster"] if "cluster" in start else start.index.to_series())
    pilot = list(start.index[is_pilot])
    chain = forward_selection(lambda order: asker.rows(pilot, tuple(cues[k] for k in order))["utility"].mean(), terms)

    parts = []
    for length in range(len(chain) + 1):
        known = tuple(cues[k] for k in chain[:length])
        labels = {"example": list(asker.ids.values()), "state": joined(known), PILOT: is_pilot}
        parts.append(pd.DataFrame({**labels, **asker.rows(everyone, known)}))
    table = pd.concat(parts, ignore_index=True)
    return table.astype({CORRECT: "boolean"}) if CORRECT in table else table


def _pilot(clusters: pd.Series) -> np.ndarray:
    """`[example]`: whole clusters at random, up to a third of the examples and a third of the clusters."""
    sizes = clusters.value_counts().sort_index()  # so that the order of the examples changes nothing
    if len(sizes) < PILOT_SHARE:
        raise InputError(
            f"There are {len(sizes)} clusters. Measuring needs {PILOT_SHARE}, and a recommendation needs 15."
        )
    chosen: list[str] = []
    room = len(clusters) // PILOT_SHARE
    for cluster, size in sizes.iloc[np.random.RandomState(0).permutation(len(sizes))].items():
        if size <= room and len(chosen) < len(sizes) // PILOT_SHARE:
            chosen.append(cluster)
            room -= size
    return clusters.isin(chosen).to_numpy()


def forward_selection(mean_utility: Callable[[list[int]], float], terms: Terms) -> list[int]:
    """The cues in order. Each is the one that adds most to those before it, for what it costs."""
    order: list[int] = []
    while left := [cue for cue in range(len(terms.costs)) if cue not in order and terms.affords([*order, cue])]:
        now = mean_utility(order)
        gains = {cue: mean_utility([*order, cue]) - now for cue in left}
        if not order and max(gains.values()) < 0:
            tell("Every cue lowers the pilot's utility. If score gives losses, stop now: higher has to be better.")
        merits = {cue: _merit(gain, terms.costs[cue]) for cue, gain in gains.items()}
        order.append(max(merits, key=merits.__getitem__))
    return order


def _merit(gain: float, cost: float) -> tuple[float, float, float]:
    """A free gain beats any other. Where no cue helps, a high cost must not make a loss look small."""
    for_its_cost = 0.0
    if gain > 0:
        for_its_cost = gain / cost if cost else np.inf
    return for_its_cost, gain, -cost
