"""Hold the scene fixed and change the target: does the preferred evidence change with it?"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.analysis.contrast import side_by_side
from cvu.bootstrap import interval
from cvu.experiment import Experiment, per_scene
from cvu.study.scenes import Scenes, generate


@dataclass(frozen=True)
class Observations:
    """The (target, state) pairs on which the oracle has one best action, in units where targets differ on it."""

    targets: Scenes
    row: np.ndarray  # in `targets`
    state: np.ndarray
    oracle_action: np.ndarray
    n_scenes: int

    def tally(self, action: np.ndarray) -> np.ndarray:
        """`[scene, state, oracle's action, chosen action]`: the number of targets."""
        n = self.targets.values.shape[-1]
        counts = np.zeros((self.n_scenes, 1 + n, n, n), int)
        slot = np.searchsorted(_first_states(n), self.state)
        np.add.at(counts, (self.targets.id[self.row], slot, self.oracle_action, action), 1)
        return counts

    def actions(self, U: np.ndarray) -> np.ndarray:
        """`U[target, state]` → `[observation]`: the cue that is worth most there."""
        return policies.best(lattice.deltas(U)[self.row, self.state])


def _first_states(n: int) -> np.ndarray:
    """The empty state, and those of one cue."""
    return np.r_[0, 1 << np.arange(n)]


def observations(scenes: Scenes) -> Observations:
    """Each unique object is the target in turn. A *unit* is one scene in one state."""
    targets = scenes.every_target()
    states = _first_states(scenes.values.shape[-1])
    removed = lattice.deltas(-targets.counts)[:, states]  # candidates that each action rules out
    is_best = removed == np.nanmax(removed, axis=-1, keepdims=True)
    row, slot = np.nonzero(is_best.sum(-1) == 1)
    action = is_best[row, slot].argmax(-1)
    by_unit = pd.Series(action).groupby([targets.id[row], slot])
    varies = by_unit.transform("nunique").to_numpy() > 1
    return Observations(targets, row[varies], states[slot[varies]], action[varies], len(scenes))


class PairCounts(NamedTuple):
    """Each is `[scene]`, and counts pairs of targets in one unit whose oracle actions differ."""

    pairs: np.ndarray
    switched: np.ndarray  # the model's choices differ too
    both_right: np.ndarray


def pair_counts(tally: np.ndarray) -> PairCounts:
    """From a tally `[scene, state, oracle's action, chosen action]`."""

    def mixed_pairs(n: np.ndarray) -> np.ndarray:
        """From `n[scene, state, oracle's action, ...]` targets. Pairs from different groups number ((Σn)² − Σn²)/2."""
        return (n.sum(2) ** 2 - (n**2).sum(2)) / 2

    pairs = mixed_pairs(tally.sum(3))
    same_choice = mixed_pairs(tally).sum(-1)
    both_right = mixed_pairs(tally.diagonal(axis1=2, axis2=3))
    return PairCounts(pairs.sum(1), (pairs - same_choice).sum(1), both_right.sum(1))


def table4(run: Experiment, seen: Observations | None = None) -> pd.DataFrame:
    """How often each condition chooses as the oracle does, beside the best rule that ignores the query."""
    seen = seen or observations(generate(run.study, "semantic"))
    tallies = {condition: seen.tally(seen.actions(U)) for condition, U in run.utilities(seen.targets).items()}
    by_oracle_action = seen.tally(seen.oracle_action).sum(3)
    total = by_oracle_action.sum((1, 2))
    # A tally's diagonal counts agreements. A rule that ignores the query does best with each unit's commonest action.
    right = per_scene(tallies, lambda tally: 100 * tally.trace(axis1=2, axis2=3).sum(1))
    modal = per_scene(tallies, lambda _: 100 * by_oracle_action.max(2).sum(1))
    agreement, baseline = run.boot.ratio(right, total), run.boot.ratio(modal, total)

    pairs = per_scene(tallies, lambda tally: pair_counts(tally).pairs)
    switched = per_scene(tallies, lambda tally: pair_counts(tally).switched)
    directed = per_scene(tallies, lambda tally: pair_counts(tally).both_right)
    draws = {"switch": run.boot.ratio(100 * switched, pairs), "direction": run.boot.ratio(100 * directed, pairs)}
    n_scenes_with_pairs = int((pairs.iloc[:, 0] > 0).sum())
    rates = side_by_side(draws, switch=n_scenes_with_pairs, direction=n_scenes_with_pairs)
    table = interval(agreement - baseline, "improvement").assign(observations=total.sum())
    table.insert(2, "agreement", agreement.iloc[0].to_numpy())
    table.insert(3, "baseline", baseline.iloc[0].to_numpy())
    return run.marked(table.merge(rates))


def by_action(run: Experiment, seen: Observations) -> pd.DataFrame:
    """Agreement for each state and oracle action, beside that of the query-blind rule."""
    states = _first_states(len(run.names))
    total = seen.tally(seen.oracle_action).sum(3)  # [scene, state, oracle's action]
    is_modal = total == total.max(2, keepdims=True)
    blind = total * is_modal / is_modal.sum(2, keepdims=True)
    slot, action = np.nonzero(total.any(0))
    cases = pd.MultiIndex.from_arrays(
        [[lattice.state_name(int(state), run.names) for state in states[slot]], np.array(run.names)[action]],
        names=["state", "best_cue"],
    )
    tallies = {condition: seen.tally(seen.actions(U)) for condition, U in run.utilities(seen.targets).items()}
    right = per_scene(tallies, lambda tally: 100 * tally[:, slot, action, action], cases)
    totals = per_scene(tallies, lambda _: total[:, slot, action], cases)
    table = interval(run.boot.ratio(right, totals), "agreement").assign(observations=totals.sum().to_numpy(int))
    baseline = pd.Series(100 * blind.sum(0)[slot, action] / total.sum(0)[slot, action], cases, name="baseline")
    return run.marked(table.join(baseline, on=["state", "best_cue"]))


def example(seen: Observations) -> Scenes | None:
    """Two targets of the first scene whose oracle starts with different attributes. No model has a say."""
    at_start = seen.state == 0
    rows, actions = seen.row[at_start], seen.oracle_action[at_start]
    if not len(rows):
        return None
    differing = rows[actions != actions[0]]
    return seen.targets[[rows[0], differing[0]]]
