"""Everything about one scene."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from cvu import lattice, policies
from cvu._io.errors import InputError
from cvu.experiment import Experiment, comparison_labels
from cvu.scores import MODES
from cvu.study.scenes import Scenes


def pick(run: Experiment, scene: object) -> Scenes:
    if not str(scene).isdecimal() or int(str(scene)) >= len(run.scenes):
        raise InputError(f"scene: should be a whole number from 0 to {len(run.scenes) - 1} (got '{scene}').")
    return run.scenes[[int(str(scene))]]


def first_reversal(run: Experiment) -> Scenes:
    """The first scene that the oracle reverses. No model has a say in the choice."""
    return run.scenes[[int(run.scenes.positive.argmax())]]


def utilities_of(run: Experiment, scene: Scenes, modes: Sequence[str] = MODES) -> dict[str, np.ndarray]:
    """`U[state]` of one scene for the oracle and each condition."""
    found = {f"{name}, {mode}": U[0] for (name, mode), U in run.utilities(scene).items() if mode in modes}
    return {"oracle": scene.oracle[0]} | found


def oracle_pair(scene: Scenes) -> lattice.Comparison | None:
    """The comparison that the oracle reverses by the widest margin, if it reverses any."""
    comparisons = lattice.comparisons(scene.values.shape[-1])
    return comparisons[int(policies.best(lattice.margins(scene.oracle[0])))] if scene.positive[0] else None


def isolated_views(scene: Scenes, names: tuple[str, ...]) -> dict[str, tuple[Scenes, int]]:
    return {"the scene": (scene, (1 << len(names)) - 1)} | {
        f"{name} only": (scene, 1 << k) for k, name in enumerate(names)
    }


def utility_table(utilities: dict[str, np.ndarray], names: tuple[str, ...]) -> pd.DataFrame:
    rows = [
        (observer, lattice.state_name(state, names), U[state])
        for observer, U in utilities.items()
        for state in lattice.states_by_size(len(names))
    ]
    return pd.DataFrame(rows, columns=["observer", "state", "utility"])


def delta_table(utilities: dict[str, np.ndarray], names: tuple[str, ...]) -> pd.DataFrame:
    rows = [
        (observer, lattice.state_name(state, names), names[k], delta)
        for observer, U in utilities.items()
        for (state, k), delta in zip(lattice.edges(len(names)), lattice.edge_deltas(U))
    ]
    return pd.DataFrame(rows, columns=["observer", "state", "evidence", "delta"])


def difference_table(
    utilities: dict[str, np.ndarray], names: tuple[str, ...], epsilon: float, only: lattice.Comparison | None = None
) -> pd.DataFrame:
    """Eq. 2 for each comparison. The oracle has no margin: any flip that is not a tie counts."""
    rows = [
        (observer, *label, before, after, reverses)
        for observer, U in utilities.items()
        for comparison, label, before, after, reverses in zip(
            lattice.comparisons(len(names)),
            comparison_labels(names),
            *lattice.differences(U),
            lattice.reversals(U, 0 if observer == "oracle" else epsilon),
        )
        if only in (None, comparison)
    ]
    return pd.DataFrame(rows, columns=["observer", "pair", "history", "before", "after", "reverses"])


def probabilities(run: Experiment, scene: Scenes, mode: str) -> pd.DataFrame:
    """Each candidate's probability in each non-empty state."""
    rows = [
        (backbone, lattice.state_name(state, run.names), candidate, 100 * p)
        for backbone, scores in run.scores.items()
        for by_state in softmax(scores.logits(scene, mode, run.template), axis=-1)
        for state in lattice.states_by_size(len(run.names))[1:]
        for candidate, p in enumerate(by_state[state])
    ]
    return pd.DataFrame(rows, columns=["backbone", "state", "candidate", "probability"])


def plans(utilities: dict[str, np.ndarray], names: tuple[str, ...]) -> pd.DataFrame:
    """The order that each policy takes, and what it earns."""
    rows = []
    for observer, by_state in utilities.items():
        U = by_state[None]
        plans = {"commit-once": policies.commit_once, "replan": policies.greedy, "best order": policies.best_order}
        for name, plan in plans.items():
            policy = plan(U)
            order = " > ".join(lattice.state_name(int(cue), names) for cue in np.diff(policies.rollout(policy)[0]))
            rows.append((observer, name, order, policies.along(policy, U)[0, 2], policies.auc(policy, U)[0]))
    return pd.DataFrame(rows, columns=["observer", "policy", "order", "second_step", "auc"])
