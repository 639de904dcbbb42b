"""Oracle tracking: does a model's lead move with the oracle's? Unlike Γ, it has no margin and no rule for ties."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from cvu import lattice
from cvu.analysis.contrast import confirmation, side_by_side
from cvu.backbones import observers
from cvu.experiment import Experiment, per_scene, stacked
from cvu.study.scenes import Scenes


def draws(run: Experiment, scenes: Scenes | None = None) -> dict[str, pd.DataFrame]:
    """Draws of how each condition's shifts follow the oracle's, and of how its later leads d(H) do.

    A scene's comparisons are resampled together. A slope or a correlation is NaN where nothing varies.
    """
    U, oracle = run.utilities(scenes), (run.scenes if scenes is None else scenes).oracle

    def fit(measure: Callable[[np.ndarray], np.ndarray]) -> dict[str, pd.DataFrame]:
        """The regression of each condition's `y[scene, comparison]` on the oracle's `x`, from resampled means."""
        x, ys = measure(oracle), {condition: measure(u) for condition, u in U.items()}

        def mean_of(term: Callable[[np.ndarray], np.ndarray]) -> pd.DataFrame:
            return run.boot.mean(per_scene(ys, lambda y: term(y).mean(1)))

        mean_x, mean_xx = mean_of(lambda _: x), mean_of(lambda _: x * x)
        mean_y, mean_yy, mean_xy = mean_of(lambda y: y), mean_of(lambda y: y * y), mean_of(lambda y: x * y)
        var_x, var_y = mean_xx - mean_x**2, mean_yy - mean_y**2
        var_x, var_y = var_x.where(var_x > lattice.TIE), var_y.where(var_y > lattice.TIE)
        covariance = mean_xy - mean_x * mean_y
        squared_error = (mean_xx - 2 * mean_xy + mean_yy).clip(lower=0)
        return {
            "slope": covariance / var_x,
            "correlation": covariance / np.sqrt(var_x * var_y),
            "rms": squared_error**0.5,
        }

    shifts, later = fit(lattice.shifts), fit(later_leads)
    return {
        "slope": shifts["slope"],
        "correlation": shifts["correlation"],
        "later_correlation": later["correlation"],
        "rms": shifts["rms"],
    }


def later_leads(U: np.ndarray) -> np.ndarray:
    """`d(H)`, as `[..., comparison]`."""
    return lattice.differences(U)[1]


def pass_mark(run: Experiment, scenes: Scenes) -> float:
    """For the later correlation: halfway to 1 from the best detector that is blind to an attribute."""
    blind = [each.utilities(scenes, "direct", "T1") for each in observers.blind_to_each(run.stimuli).values()]
    return float(1 + _correlations(later_leads(scenes.oracle), map(later_leads, blind)).max()) / 2


def _correlations(oracle: np.ndarray, others: Iterable[np.ndarray]) -> pd.Series:
    """Of each other array of leads with the oracle's. Rounded first, so that constant leads give NaN."""
    leads = pd.DataFrame(np.column_stack([each.ravel() for each in [oracle, *others]]))
    return leads.round(9).corr().iloc[0, 1:]


def beside_gamma(run: Experiment, scenes: Scenes | None = None) -> pd.DataFrame:
    """The measures of tracking, whether each condition `follows` the counts, and then Table 1's columns."""
    table = side_by_side(draws(run, scenes)).rename(columns={"slope_low": "low", "slope_high": "high"})
    table["pass_mark"] = pass_mark(run, run.scenes if scenes is None else scenes)
    table["follows"] = table["later_correlation_low"] > table["pass_mark"]
    gamma = confirmation(run, scenes).rename(columns={"low": "gamma_low", "high": "gamma_high"})
    return table.merge(gamma.drop(columns="balanced_accuracy"))


def points(run: Experiment) -> pd.DataFrame:
    """The oracle's later lead and each condition's, in every comparison of every scene."""
    oracle = later_leads(run.scenes.oracle).ravel()
    frames = {
        condition: pd.DataFrame({"oracle_lead": oracle, "lead": later_leads(U).ravel()})
        for condition, U in run.utilities().items()
    }
    return stacked(frames, ["backbone", "mode"])
