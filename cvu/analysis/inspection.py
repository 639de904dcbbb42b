"""The scene that the notebooks work by hand, and the leads in any one scene."""

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.experiment import Experiment, comparison_labels
from cvu.study.scenes import Scenes


def first_reversal(run: Experiment) -> Scenes:
    """The first scene that the oracle reverses. No model has a say in the choice."""
    return run.scenes[[int(run.scenes.positive.argmax())]]


def oracle_pair(scene: Scenes) -> lattice.Comparison | None:
    """The comparison that the oracle reverses by the widest margin, if it reverses any."""
    comparisons = lattice.comparisons(scene.values.shape[-1])
    return comparisons[int(policies.best(lattice.margins(scene.oracle[0])))] if scene.positive[0] else None


def isolated_views(scene: Scenes, names: tuple[str, ...]) -> dict[str, tuple[Scenes, int]]:
    return {"the scene": (scene, (1 << len(names)) - 1)} | {
        f"{name} only": (scene, 1 << k) for k, name in enumerate(names)
    }


def difference_table(
    utilities: dict[str, np.ndarray], names: tuple[str, ...], epsilon: float, only: lattice.Comparison | None = None
) -> pd.DataFrame:
    """Eq. 2 for each comparison, from one scene's `U[state]` for each observer.

    The oracle has no margin: any flip that is not a tie counts.
    """
    rows, labels = [], comparison_labels(names)
    for observer, U in utilities.items():
        before, after = lattice.differences(U)
        reverses = lattice.reversals(U, 0 if observer == "oracle" else epsilon)
        for k, comparison in enumerate(lattice.comparisons(len(names))):
            if only in (None, comparison):
                rows.append((observer, *labels[k], before[k], after[k], reverses[k]))
    return pd.DataFrame(rows, columns=["observer", "pair", "history", "before", "after", "reverses"])
