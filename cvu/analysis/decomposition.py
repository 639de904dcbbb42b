"""Where an encoder's Δ comes from: the scene's counts, independent detection, or the picture as a whole."""

import numpy as np
import pandas as pd

from cvu import lattice
from cvu.bootstrap import interval
from cvu.experiment import Experiment
from cvu.scores import Scores

PARTS = ["the oracle", "independent detection", "left over"]


def main_effects(scores: Scores, template: str) -> Scores:
    """The nearest table in which, for each query, every attribute adds its own amount to a crop's logit."""
    stimuli = scores.stimuli
    design = np.hstack([values[:, None] == np.unique(values) for values in stimuli.shown.T]).astype(float)
    fitted = design @ np.linalg.lstsq(design, scores.at(*stimuli.pairs_of(template)), rcond=1e-9)[0]
    return Scores.of_queries(stimuli, stimuli.queries_of([template]), fitted)


def explained_variance(run: Experiment) -> pd.DataFrame:
    """Nested R² for direct-mode Δ. The first step is left out, since there the modes are the same."""
    later = [index for index, (state, _) in enumerate(lattice.edges(len(run.names))) if state]
    U, draws = run.utilities(), {}
    for backbone, scores in run.scores.items():
        fitted = main_effects(scores, run.template).utilities(run.scenes, "direct", run.template)
        deltas = [
            lattice.edge_deltas(u)[:, later]
            for u in (run.scenes.oracle, U[backbone, "additive"], fitted, U[backbone, "direct"])
        ]
        columns = np.stack([np.ones_like(deltas[0]), *deltas], axis=-1)
        products = run.boot.sums(np.einsum("sei,sej->sij", columns, columns))
        total, after_oracle, after_detection = (_residual(products, n) for n in (1, 2, 4))
        shares = np.array([total - after_oracle, after_oracle - after_detection, after_detection]) / np.where(
            total > 1e-9, total, np.nan
        )
        draws[backbone] = pd.DataFrame(100 * shares.T, columns=PARTS)
    return interval(pd.concat(draws, axis=1, names=["backbone", "part"]), "variance")


def _residual(products: np.ndarray, n: int) -> np.ndarray:
    """The squared error of the last column regressed on the first `n`, from their sums of products."""
    xx, xy = products[:, :n, :n], products[:, :n, -1:]
    # For an ideal detector two predictors coincide; the pseudo-inverse allows that.
    return products[:, -1, -1] - (xy.mT @ np.linalg.pinv(xx, rtol=1e-10, hermitian=True) @ xy)[:, 0, 0]
