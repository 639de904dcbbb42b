"""Oracle tracking: does a model's lead move with the oracle's? Unlike Γ, it has no margin and no rule for ties."""

import numpy as np
import pandas as pd

from cvu import lattice
from cvu.analysis.contrast import confirmation, side_by_side
from cvu.bootstrap import interval
from cvu.experiment import Experiment, per_scene, stacked
from cvu.study.scenes import Scenes


def draws(run: Experiment, scenes: Scenes | None = None) -> dict[str, pd.DataFrame]:
    """Draws of the `slope` and the `correlation` of each condition's shifts against the oracle's.

    A scene's comparisons are resampled together. Both are NaN where the oracle's shifts do not vary.
    """
    U, x = run.utilities(scenes), lattice.shifts((run.scenes if scenes is None else scenes).oracle)
    y = {condition: lattice.shifts(u) for condition, u in U.items()}
    terms = [lambda _: x, lambda y: y, lambda _: x * x, lambda y: y * y, lambda y: x * y]
    mx, my, mxx, myy, mxy = (run.boot.mean(per_scene(y, lambda y, f=term: f(y).mean(1))) for term in terms)
    var_x, var_y = (variance.where(variance > lattice.TIE) for variance in (mxx - mx**2, myy - my**2))
    covariance = mxy - mx * my
    return {"slope": covariance / var_x, "correlation": covariance / np.sqrt(var_x * var_y)}


def beside_gamma(run: Experiment, scenes: Scenes | None = None) -> pd.DataFrame:
    """The slope and the correlation, then Table 1's columns."""
    table = side_by_side(draws(run, scenes)).rename(columns={"slope_low": "low", "slope_high": "high"})
    gamma = confirmation(run, scenes).rename(columns={"low": "gamma_low", "high": "gamma_high"})
    return table.merge(gamma.drop(columns="balanced_accuracy"))


def over(runs: dict[str, Experiment], level: str, scenes: Scenes | None = None) -> pd.DataFrame:
    """`beside_gamma` for each of the experiments that was run."""
    return stacked({name: beside_gamma(run, scenes) for name, run in runs.items() if run}, level)


def points(run: Experiment) -> pd.DataFrame:
    """The oracle's shift and each condition's, in every comparison of every scene."""
    oracle = lattice.shifts(run.scenes.oracle).ravel()
    frames = {
        condition: pd.DataFrame({"oracle_shift": oracle, "shift": lattice.shifts(U).ravel()})
        for condition, U in run.utilities().items()
    }
    return stacked(frames, ["backbone", "mode"])


def on_ties(run: Experiment, among: np.ndarray) -> pd.DataFrame:
    """Of each condition's reversals in the comparisons `among[scene, comparison]`, those where the oracle has a tie."""
    flips = {condition: lattice.reversals(U, run.epsilon) & among for condition, U in run.utilities().items()}
    ties = lattice.ties(run.scenes.oracle)
    total, tied = per_scene(flips, lambda flip: flip.sum(1)), per_scene(flips, lambda flip: (flip & ties).sum(1))
    table = interval(run.boot.ratio(100 * tied, total), "on_ties")
    return table.assign(reversals=total.sum().to_numpy(int))
