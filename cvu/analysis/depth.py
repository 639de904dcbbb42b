"""Measures for lattices of more than three attributes, where a history can be long."""

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.analysis.contrast import by_group, gamma
from cvu.bootstrap import interval
from cvu.experiment import Experiment, per_scene


def _depths(run: Experiment) -> pd.Index:
    return pd.Index(range(1, len(run.names) - 1), name="depth")


def reversals_by_depth(run: Experiment) -> pd.DataFrame:
    """The share of scenes in which some pair reverses after a history of each length, by regime."""

    def reverses(flips: np.ndarray) -> np.ndarray:
        return 100 * np.column_stack(
            [flips[:, lattice.at_depth(len(run.names), depth)].any(1) for depth in _depths(run)]
        )

    models = per_scene(run.utilities(), lambda u: reverses(lattice.reversals(u, run.epsilon)), _depths(run))
    oracle = pd.DataFrame(reverses(lattice.oracle_reversals(run.scenes.counts)), columns=_depths(run))
    oracle_rates = oracle.groupby(run.scenes.regime).mean().rename_axis("regime").stack().rename("oracle")
    return by_group(models, run.scenes.regime, run.boot, "regime").join(oracle_rates, on=["regime", "depth"])


def kendall_distances(run: Experiment) -> pd.DataFrame:
    """How far the ordering of the remaining evidence has moved from the first one, from 0 to 1."""

    def distances(U: np.ndarray, epsilon: float = run.epsilon) -> np.ndarray:
        return np.column_stack([lattice.kendall_distance(U, epsilon, depth) for depth in _depths(run)])

    table = interval(run.boot.mean(per_scene(run.utilities(), distances, _depths(run))), "kendall")
    oracle = pd.Series(distances(-run.scenes.counts, 0).mean(0), _depths(run), name="oracle_kendall")
    return table.join(oracle, on="depth")


def regrets(run: Experiment) -> pd.DataFrame:
    """The AUC lost against each scene's best order."""

    def regret(U: np.ndarray) -> np.ndarray:
        best = policies.auc(policies.best_order(U), U)
        commit, greedy = (best - policies.auc(policy(U), U) for policy in (policies.commit_once, policies.greedy))
        return np.column_stack([commit, greedy, commit - greedy])

    columns = pd.Index(["commit-once", "greedy", "commit-once minus greedy"], name="policy")
    return interval(run.boot.mean(per_scene(run.utilities(), regret, columns)), "regret")


def late_contrast(run: Experiment) -> pd.DataFrame:
    """Γ from histories of two attributes alone: scenes that the oracle reverses only later, against its negatives."""
    n, positive = len(run.names), run.scenes.positive
    kept = ~lattice.oracle_reversals(run.scenes.counts)[:, lattice.at_depth(n, 1)].any(1)
    if not (kept & positive).any():
        return pd.DataFrame()
    reverses = per_scene(
        run.utilities(), lambda u: 100 * lattice.reversals(u, run.epsilon)[kept][:, lattice.at_depth(n, 2)].any(1)
    )
    return gamma(reverses, positive[kept], run.boot)
