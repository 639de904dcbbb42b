"""Backbones against each other, on the same scenes."""

from itertools import combinations

import numpy as np
import pandas as pd

from cvu import lattice
from cvu.analysis import replanning
from cvu.analysis.contrast import reversed_scenes
from cvu.bootstrap import interval
from cvu.experiment import Experiment, per_scene, stacked


def scale_free(run: Experiment) -> Experiment:
    return run.with_scores({name: scores.scale_free(run.template) for name, scores in run.scores.items()})


def headline_draws(run: Experiment) -> dict[str, pd.DataFrame]:
    """Draws of four measures. Every backbone sees the same resamples, so their differences are paired."""
    U, positive = run.utilities(), run.scenes.positive
    return {
        "Γ (pp)": run.boot.contrast(reversed_scenes(U, run.epsilon), positive),
        "scale-free Γ (pp)": run.boot.contrast(reversed_scenes(scale_free(run).utilities(), run.epsilon), positive),
        "top-1 with all evidence (%)": run.boot.mean(per_scene(run.hits(), lambda hits: hits[:, -1])),
        "opportunity gain (nats)": run.replanning_boot.mean(per_scene(U, lambda u: replanning.gain(u, u))),
    }


def paired_differences(draws: pd.DataFrame) -> pd.DataFrame:
    """Each backbone minus each earlier one."""
    pairs = combinations(draws.columns.unique("backbone"), 2)
    differences = {(later, earlier): draws[later] - draws[earlier] for earlier, later in pairs}
    return interval(pd.concat(differences, axis=1, names=["backbone", "minus"]), "difference")


def accuracy_by_state(run: Experiment) -> pd.DataFrame:
    """Top-1 accuracy, beside the oracle's: one over the number of candidates that still match."""
    states = lattice.states_by_size(len(run.names))
    names = pd.Index([lattice.state_name(state, run.names) for state in states], name="state")
    table = interval(run.boot.mean(per_scene(run.hits(), lambda hits: hits[:, states], names)), "top1")
    return table.assign(oracle=np.resize((100 / run.scenes.counts[:, states]).mean(0), len(table)))


def disagreements(run: Experiment, most: int = 6) -> pd.DataFrame:
    """The scenes whose direct-mode Δ differ most between two backbones, as a mean over the lattice's edges."""
    U = run.utilities()
    deltas = {name: lattice.edge_deltas(U[name, "direct"]) for name in run.scores}
    gaps = pd.DataFrame({f"{a} and {b}": np.abs(deltas[a] - deltas[b]).mean(1) for a, b in combinations(deltas, 2)})
    table = pd.DataFrame(
        {
            "scene": run.scenes.id,
            "regime": run.scenes.regime,
            "query": run.stimuli.query_text(run.scenes, run.template),
            "between": gaps.idxmax(axis=1),
            "delta_gap": gaps.max(axis=1),
        }
    )
    return table.sort_values("delta_gap", ascending=False, key=lambda gap: gap.round(9), kind="stable").head(most)


def summarise(draws: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return stacked({name: interval(values, "estimate") for name, values in draws.items()}, "measure")
