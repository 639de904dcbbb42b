"""How Γ depends on choices that the paper leaves open."""

from collections.abc import Iterable
from itertools import permutations

import numpy as np
import pandas as pd

from cvu import lattice
from cvu.analysis.comparison import scale_free
from cvu.analysis.contrast import confirmation, epsilon_sweep, gamma_interval, reversed_scenes
from cvu.bootstrap import interval, labels
from cvu.experiment import CONDITION, Experiment, per_scene, stacked
from cvu.study import designs
from cvu.study.scenes import Scenes

ROLES = ["strongest", "redundant", "comparator"]
MARGIN_BINS = {
    "below −0.6": -0.6,
    "−0.6 to −0.3": -0.3,
    "−0.3 to 0": -lattice.TIE,
    "tie": lattice.TIE,
    "0 to 0.3": 0.3,
    "0.3 to 0.6": 0.6,
    "above 0.6": np.inf,
}  # upper ends, in nats
REVERSING_BINS = [name for name, end in MARGIN_BINS.items() if end > lattice.TIE]


def role_rates(balanced: Experiment, sign: str) -> pd.DataFrame:
    """Draws of the reversal rate in the positive or the negative regime of each assignment of roles."""
    reverses, regime = reversed_scenes(balanced.utilities(), balanced.epsilon), balanced.scenes.regime
    boot = balanced.boot.within(regime)
    rates = {
        roles: boot.mean(reverses, regime == designs.role_name(sign, roles)) for roles in permutations(balanced.names)
    }
    return pd.concat(rates, axis=1, names=ROLES).reorder_levels([*CONDITION, *ROLES], axis=1)


def role_table(positive: pd.DataFrame, negative: pd.DataFrame, n_scenes: int = 0) -> pd.DataFrame:
    """`n_scenes` are those of one regime."""
    rates = labels(positive).assign(rr_positive=positive.iloc[0].to_numpy(), rr_negative=negative.iloc[0].to_numpy())
    return rates.merge(gamma_interval(positive - negative, n_scenes))


def role_deviations(gammas: pd.DataFrame) -> pd.DataFrame:
    """Each assignment's Γ minus the mean of all, with intervals that hold jointly at 95% (Bonferroni)."""
    by_condition = gammas.T.groupby(CONDITION, sort=False)
    return interval(
        gammas - by_condition.transform("mean").T, "gamma_difference", level=100 - 5 / by_condition.size().max()
    )


def comparator_effect(gammas: pd.DataFrame, comparator: str) -> pd.DataFrame:
    """Mean Γ with this comparator, minus mean Γ with another."""
    uses = gammas.columns.get_level_values("comparator") == comparator
    with_it, without = (gammas.loc[:, columns].T.groupby(CONDITION, sort=False).mean().T for columns in (uses, ~uses))
    return interval(with_it - without, "gamma_difference")


def style_reversals(styles: dict[str, Experiment], scenes: Scenes | None = None) -> pd.DataFrame:
    """The same scenes in every style that has scores."""
    reverses = {name: reversed_scenes(run.utilities(scenes), run.epsilon) for name, run in styles.items() if run}
    return pd.concat(reverses, axis=1, names=["style"])


def by_style(styles: dict[str, Experiment], scenes: Scenes | None = None) -> pd.DataFrame:
    """Table 1 for the same scenes in every style that has scores."""
    return stacked({name: confirmation(run, scenes) for name, run in styles.items() if run}, "style")


def over_styles(run: Experiment, reverses: pd.DataFrame) -> pd.DataFrame:
    """Γ averaged over the styles: resampling scenes alone, and resampling styles as well."""
    draws, tables = run.boot.contrast(reverses, run.scenes.positive), []
    for backbone in draws.columns.unique("backbone"):
        own = draws.loc[:, draws.columns.get_level_values("backbone") == backbone]
        if (n_styles := own.columns.unique("style").size) > 1:
            means = {
                "scenes": own.T.groupby(CONDITION, sort=False).mean().T,
                "styles and scenes": run.boot.across(own, "style"),
            }
            table = gamma_interval(pd.concat(means, axis=1, names=["resampled"]), run.scenes.n_scarcer)
            tables.append(table.assign(styles=n_styles))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def specifications(styles: dict[str, Experiment], readings: dict[str, Experiment]) -> pd.DataFrame:
    """Γ for every style under every reading of the regimes."""
    tables = {name: by_style(styles, run.scenes) for name, run in readings.items() if run}
    return stacked(tables, "reading").drop(columns="balanced_accuracy")


def temperature_grid(run: Experiment, temperatures: Iterable[float]) -> pd.DataFrame:
    """Γ for each ε after dividing every logit by a temperature."""
    cooled = {
        t: run.with_scores({name: scores.scaled(1 / t) for name, scores in run.scores.items()}) for t in temperatures
    }
    return stacked({t: epsilon_sweep(each) for t, each in cooled.items()}, "temperature")


def scale_free_gamma(run: Experiment) -> pd.DataFrame:
    return stacked({"as scored": confirmation(run), "scale-free": confirmation(scale_free(run))}, "logits")


def dose_response(run: Experiment) -> pd.DataFrame:
    """The share of comparisons that a model reverses, by the oracle's margin for that comparison."""
    bins = np.searchsorted(list(MARGIN_BINS.values()), lattice.margins(run.scenes.oracle))
    member = bins[..., None] == np.arange(len(MARGIN_BINS))  # [scene, comparison, bin]
    index, U = pd.Index(MARGIN_BINS, name="margin"), run.utilities()
    flips = per_scene(U, lambda u: 100 * (lattice.reversals(u, run.epsilon)[..., None] & member).sum(1), index)
    totals = per_scene(U, lambda _: member.sum(1), index)
    table = interval(run.boot.ratio(flips, totals), "rate", trials=(totals > 0).sum().to_numpy())
    table = table.assign(comparisons=totals.sum().to_numpy(int))
    return table[table["comparisons"] > 0]
