"""What the count after the first cue is worth, with perfect perception. It follows from a design, and needs no scores.

A perfect observer that does not peek learns one thing from a cue: how many candidates still match. The rest of the
view is independent of what the other cues would leave.
"""

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.study.regimes import feasible_counts
from cvu.study.scenes import uniform_counts
from cvu.study.settings import Study

UNIFORM_DRAWS = 200_000


def population(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Every `counts[tuple, state]` that a scene can have, and its probability. Draws stand in for uniform scenes."""
    pools = [
        uniform_counts(study, UNIFORM_DRAWS // len(study.all_regimes), seed)
        if regime.is_uniform
        else feasible_counts(regime, study.names, study.candidates)
        for seed, regime in enumerate(study.all_regimes.values())
    ]
    return np.concatenate(pools), np.concatenate([np.full(len(pool), 1 / len(pool) / len(pools)) for pool in pools])


def best_second_step(U: np.ndarray, weights: np.ndarray, first: np.ndarray, seen: np.ndarray | None = None) -> float:
    """The expected utility after two cues, of the best policy that knows its `first` cue and, if given, `seen`."""
    onward = U[np.arange(len(U))[:, None], 1 << first[:, None] | 1 << np.arange(lattice.n_attributes(U))]
    totals = pd.DataFrame(weights[:, None] * onward).groupby([first] if seen is None else [first, seen]).sum()
    return float(totals.max(axis=1).sum())


def worth(study: Study, *, first_peeks: bool) -> dict[str, float]:
    """What the best policy gains over the best rule that sees nothing: by reading the count, and by peeking.

    The first cue is the best in hindsight, or else whichever single cue serves each policy best.
    """
    counts, weights = population(study)
    U, rows = -np.log(counts), np.arange(len(counts))
    firsts = [policies.first_action(U)] if first_peeks else [np.full(len(U), k) for k in range(len(study.names))]
    blind = max(best_second_step(U, weights, first) for first in firsts)
    counting = max(best_second_step(U, weights, first, counts[rows, 1 << first]) for first in firsts)
    peeking = max(best_second_step(U, weights, first, rows) for first in firsts)
    return {"by_counting": counting - blind, "by_peeking": peeking - blind}
