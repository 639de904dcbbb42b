"""Reversal rates, and their contrast Γ between oracle-positive and oracle-negative scenes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.bootstrap import Bootstrap, exact_reach, interval, labels
from cvu.display.answers import Answer, range_of, verdict
from cvu.experiment import Condition, Experiment, comparison_labels, per_scene, stacked
from cvu.study.derangement import deranged
from cvu.study.scenes import Scenes

Utilities = dict[Condition, np.ndarray]
EPSILONS = (0, 0.05, 0.1, 0.25, 0.5)


def confirmation(run: Experiment, scenes: Scenes | None = None) -> pd.DataFrame:
    """Table 1, with a row for each backbone and mode. It is of the run's scenes, unless others are given."""
    positive = (run.scenes if scenes is None else scenes).positive
    reverses = reversed_scenes(run.utilities(scenes), run.epsilon)
    return run.marked(gamma(reverses, positive, run.boot))


def answer(table1: pd.DataFrame) -> Answer:
    """The study's main question. An interval that holds both zero and a large Γ decides nothing."""
    follows = table1["low"] > 0
    return Answer(
        "Does the model reverse clearly more often in the scenes built to reverse?",
        verdict(table1, follows, decided=follows | (table1["high"] < 50)),
        {
            "Its reversal rate in those scenes": range_of(table1, "rr_positive"),
            "Its reversal rate in the other scenes": range_of(table1, "rr_negative"),
            "The difference, Γ": range_of(table1, "gamma"),
        },
    )


def reversed_scenes(U: Utilities, epsilon: float) -> pd.DataFrame:
    """`[scene, condition]`: 100 where any pair reverses and 0 elsewhere, so that means are percentages."""
    return per_scene(U, lambda u: 100 * lattice.reversals(u, epsilon).any(-1))


def gamma(reverses: pd.DataFrame, positive: np.ndarray, boot: Bootstrap) -> pd.DataFrame:
    """Eq. 3: Γ is the reversal rate in positive scenes minus that in the others.

    From `reverses[scene, condition]` and `positive[scene]`, it gives a row of Table 1 for each condition.
    """
    table = labels(reverses)
    table["rr_positive"] = reverses[positive].mean().to_numpy()
    table["rr_negative"] = reverses[~positive].mean().to_numpy()
    n_scarcer = min(positive.sum(), (~positive).sum())
    estimates = gamma_interval(boot.contrast(reverses, positive), n_scarcer)
    table[["gamma", "low", "high"]] = estimates[["gamma", "low", "high"]]
    table["balanced_accuracy"] = (table["rr_positive"] + 100 - table["rr_negative"]) / 2
    return table


def gamma_interval(draws: pd.DataFrame, n: int, name: str = "gamma") -> pd.DataFrame:
    """As `interval`, for a difference of two rates, with at least `n` scenes of each kind.

    Where both rates are 0 or 100%, no resample differs, and the interval would have no width. It then gets exact
    binomial bounds. At 0, either rate could be off by the reach of `n` trials. At ±100, all 2n scenes went as designed,
    and a share p of exceptions among them would move each rate by p, and so Γ by 2p.
    """
    table = interval(draws, name)
    has_no_width = table["high"] - table["low"] < lattice.TIE
    is_zero = table[name].abs() < 50  # or else it is ±100
    reach = np.where(is_zero, exact_reach(n), 2 * exact_reach(2 * n))
    table["low"] = table["low"].mask(has_no_width, (table[name] - reach).clip(-100, 100))
    table["high"] = table["high"].mask(has_no_width, (table[name] + reach).clip(-100, 100))
    return table


def by_group(values: pd.DataFrame, groups: np.ndarray, boot: Bootstrap, column: str) -> pd.DataFrame:
    """The `rate` in each of `groups[scene]`, from `values[scene, ...]` of 0 and 100. `column` heads the groups."""
    stratified, tables = boot.within(groups), {}
    for group in pd.unique(groups):
        inside = groups == group
        tables[group] = interval(stratified.mean(values, inside), "rate", trials=inside.sum())
    return stacked(tables, column)


def signs(scenes: Scenes) -> np.ndarray:
    """`[scene]`: whether it is positive, in words."""
    return np.where(scenes.positive, "positive scenes", "negative scenes")


def overall_rates(run: Experiment) -> pd.DataFrame:
    """The share of scenes with any reversal, and the share of all comparisons that reverse."""
    U = run.utilities()
    rates = {
        "scenes": reversed_scenes(U, run.epsilon),
        "pairs": per_scene(U, lambda u: 100 * lattice.reversals(u, run.epsilon).mean(-1)),
    }
    tables = {unit: interval(run.boot.mean(values), "rate", trials=len(run.scenes)) for unit, values in rates.items()}
    return run.marked(stacked(tables, "unit"))


def epsilon_sweep(run: Experiment, epsilons: Iterable[float] = EPSILONS) -> pd.DataFrame:
    """Table 1 under each margin."""
    reverses = {float(epsilon): reversed_scenes(run.utilities(), epsilon) for epsilon in epsilons}
    return run.marked(gamma(pd.concat(reverses, axis=1, names=["epsilon"]), run.scenes.positive, run.boot))


def wordings(run: Experiment) -> pd.DataFrame:
    """Table 1 under each wording, for the backbones that have its scores."""
    U = {template: run.utilities(template=template) for template in run.study.template_names}
    reverses = {template: reversed_scenes(u, run.epsilon) for template, u in U.items() if u}
    return run.marked(gamma(pd.concat(reverses, axis=1, names=["template"]), run.scenes.positive, run.boot))


def mode_agreement(run: Experiment) -> pd.DataFrame:
    """Additive against direct. The modes share the first step by construction, so only later ones are compared."""
    U, n = run.utilities(), len(run.names)
    later = [index for index, (state, _) in enumerate(lattice.edges(n)) if state]
    with_a_choice = [state for state in range(1, 1 << n) if state.bit_count() < n - 1]
    rows = []
    for backbone in run.scores:
        both = U[backbone, "additive"], U[backbone, "direct"]
        reverses_a, reverses_b = (lattice.reversals(u, run.epsilon).any(-1) for u in both)
        action_a, action_b = (policies.greedy(u)[:, with_a_choice] for u in both)
        x, y = (lattice.edge_deltas(u)[:, later] for u in both)

        # κ and the correlation are functions of means over scenes. So the means are resampled, and those are not.
        per_scene_means = [reverses_a == reverses_b, reverses_a, reverses_b, (action_a == action_b).mean(1)]
        per_scene_means += [term.mean(1) for term in (x, y, x * x, y * y, x * y)]
        means = run.boot.sums(np.column_stack(per_scene_means)).T / len(run.scenes)
        same_label, rate_a, rate_b, same_action, mean_x, mean_y, mean_xx, mean_yy, mean_xy = means
        by_chance = rate_a * rate_b + (1 - rate_a) * (1 - rate_b)
        covariance, var_x, var_y = mean_xy - mean_x * mean_y, mean_xx - mean_x**2, mean_yy - mean_y**2
        with np.errstate(invalid="ignore", divide="ignore"):  # undefined where nothing varies
            draws = {
                "same_label": 100 * same_label,
                "kappa": (same_label - by_chance) / (1 - by_chance),
                "correlation": covariance / np.sqrt(var_x * var_y),
                "next_action": 100 * same_action,
            }
        column = pd.Index([backbone], name="backbone")
        frames = {name: pd.DataFrame(values, columns=column) for name, values in draws.items()}
        rows.append(side_by_side(frames, same_label=len(run.scenes)))
    return run.marked(pd.concat(rows, ignore_index=True))


def side_by_side(draws: dict[str, pd.DataFrame], **trials: int) -> pd.DataFrame:
    """Several statistics of the same columns in one table, each with its own `_low` and `_high`.

    A keyword gives a percentage its `trials`, as for `interval`.
    """
    tables = [interval(frame, name, prefix=f"{name}_", trials=trials.get(name)) for name, frame in draws.items()]
    return pd.concat([tables[0], *(table.iloc[:, -3:] for table in tables[1:])], axis=1)


def reversed_pairs(run: Experiment) -> pd.DataFrame:
    """`[scene, condition × comparison]`: 100 where that comparison reverses, and 0 elsewhere."""
    return per_scene(run.utilities(), lambda u: 100 * lattice.reversals(u, run.epsilon), comparison_labels(run.names))


def pair_rates(run: Experiment) -> pd.DataFrame:
    """Table 3, beside the oracle's rate."""
    table = interval(run.boot.mean(reversed_pairs(run)), "rate", trials=len(run.scenes))
    oracle = pd.Series(100 * lattice.oracle_reversals(run.scenes.counts).mean(0), comparison_labels(run.names))
    return run.marked(table.join(oracle.rename("oracle"), on=["pair", "history"]))


def pair_level(run: Experiment) -> pd.DataFrame:
    """The rate at which comparisons reverse, among those that the oracle does and does not reverse."""
    oracle, tables = lattice.oracle_reversals(run.scenes.counts), {}
    for name, among in {"oracle reverses": oracle, "oracle does not": ~oracle}.items():
        flips = per_scene(
            run.utilities(), lambda u, among=among: 100 * (lattice.reversals(u, run.epsilon) & among).sum(1)
        )
        tables[name] = interval(run.boot.ratio(flips, among.sum(1)), "rate", trials=among.any(1).sum())
    return run.marked(stacked(tables, "oracle"))


def difference_points(run: Experiment) -> pd.DataFrame:
    """d(∅) and d(H) of every comparison in every scene."""
    U, index = run.utilities(), comparison_labels(run.names)
    before = per_scene(U, lambda u: lattice.differences(u)[0], index)
    after = per_scene(U, lambda u: lattice.differences(u)[1], index)
    oracle = np.tile(lattice.oracle_reversals(run.scenes.counts), len(U))
    ties = np.tile(lattice.ties(run.scenes.oracle), len(U))
    n_scenes, n_columns = before.shape
    points = labels(before).loc[np.tile(np.arange(n_columns), n_scenes)].reset_index(drop=True)
    return points.assign(
        before=before.to_numpy().ravel(),
        after=after.to_numpy().ravel(),
        oracle_reverses=oracle.ravel(),
        oracle_ties=ties.ravel(),
    )


def under_queries(run: Experiment, variants: dict[str, Scenes]) -> pd.DataFrame:
    """Γ, and how well the target is found with all the evidence, for each way of pairing scenes and queries."""
    tables = {}
    for name, scenes in variants.items():
        top1 = run.boot.mean(per_scene(run.hits(scenes), lambda hits: hits[:, -1]))
        probability = run.boot.mean(per_scene(run.utilities(scenes), lambda u: 100 * np.exp(u[:, -1])))
        found = side_by_side({"top1": top1, "target_probability": probability}, top1=len(scenes))
        tables[name] = confirmation(run, scenes).merge(found)
    return stacked(tables, "queries")


def derangement(run: Experiment) -> pd.DataFrame:
    """`under_queries` with each scene's own query and, if the scenes have a derangement, with another scene's."""
    variants = {"intact": run.scenes}
    if (control := deranged(run.study, run.scenes)) is not None:
        variants["deranged"] = control
    return under_queries(run, variants)
