"""From the measures on each example to tables with intervals."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact, norm

from cvu import lattice, policies, shapley
from cvu.bootstrap import Bootstrap, interval
from cvu.evidence import Evidence, Tables, findings, measures
from cvu.evidence.measures import POLICIES, Measured
from cvu.evidence.reading import read_evidence
from cvu.parameters import Parameters

Draws = dict[str, np.ndarray]  # each `[1 + n_boot, ...]`


def analyse_utilities(table: pd.DataFrame | str | Path, *, epsilon: float = 0.05, n_boot: int = 10_000) -> Tables:
    """Notebook 19's tables, by the names that `cvu run` saves them under. Its cautions are raised as warnings.

    The table has `example, state, utility`, or `example` and a column for each state, and optionally `condition`,
    `group` and `cluster`. A state is `none`, or cues joined by `+`. Higher is better, and `epsilon` is in its unit.

    >>> U = {"none": 0, "a": 3, "b": 2, "c": 1, "a+b": 3, "a+c": 4, "b+c": 3, "a+b+c": 4}  # a makes b redundant
    >>> table = pd.DataFrame({"example": range(30), **U})
    >>> analyse_utilities(table, n_boot=100)["utility_shapley"][["cue", "shapley"]].round(9)
      cue  shapley
    0   a      2.0
    1   b      1.0
    2   c      1.0
    """
    parameters, evidence = Parameters.of(epsilon=epsilon, n_boot=n_boot), read_evidence(table)
    for caution in findings.cautions(evidence, parameters.epsilon):
        warn(caution, stacklevel=2)
    return summarise(evidence, parameters)


def summarise(evidence: Evidence, parameters: Parameters) -> Tables:
    """Every table has the same resamples. One that does not apply, as without groups, has its columns but no rows."""
    study = parameters.load_study()
    boot = Bootstrap(parameters.n_boot, study.bootstrap_seed).over(evidence.clusters)
    shuffles = measures.draw_shuffles(len(evidence.examples), study.seed)
    measured = {condition: measures.measure(U, parameters.epsilon) for condition, U in evidence.U.items()}
    parts = []
    for condition, source in measured.items():
        draws = _resampled(boot, _by_example(evidence, source, [*measured.values()], shuffles))
        within = _of_the_mean(evidence, draws) | _of_the_examples(evidence, draws) | _of_the_groups(evidence, draws)
        parts.append(
            _led_by(within, "condition", condition) | _led_by(_across(evidence, condition, draws), "source", condition)
        )
    return {f"utility_{name}": pd.concat([part[name] for part in parts], ignore_index=True) for name in parts[0]}


def _by_example(evidence: Evidence, source: Measured, targets: list[Measured], shuffles: np.ndarray) -> Draws:
    """Everything that is averaged for one source, as `[example, ...]`."""
    pairs = [measures.between(source, target, shuffles) for target in targets]
    values = {name: np.stack([pair[name] for pair in pairs], axis=1) for name in pairs[0]}  # [example, target, ...]
    others = [k for k, target in enumerate(targets) if target is not source] or [0]
    rate = 100 * source.by_pair.any(1)
    is_in = evidence.examples.reindex(columns=["group"]).to_numpy() == np.array(evidence.groups, object)
    of_a_group = np.column_stack(
        [np.ones(len(source.U)), rate, values["gain"][:, others].mean(1), shapley.values(source.U)]
    )
    return values | {
        "U": source.U,
        "reversals": source.n_reversals,
        "rate": rate,
        "by_pair": 100 * source.by_pair,
        "by_depth": 100 * source.by_depth,
        "misranked": 100 * source.misranked,
        "by_group": is_in[:, :, None] * of_a_group[:, None],
    }


def _resampled(boot: Bootstrap, values: Mapping[str, np.ndarray]) -> Draws:
    """Draws of each mean, in one pass, since drawing the resamples of many examples takes most of the time."""
    flat = [each.reshape(len(each), -1) for each in values.values()]
    sums = boot.sums(np.column_stack([np.ones(len(flat[0])), *flat]))
    means = np.split(sums[:, 1:] / sums[:, :1], np.cumsum([each.shape[1] for each in flat])[:-1], axis=1)
    return {name: mean.reshape(len(mean), *each.shape[1:]) for (name, each), mean in zip(values.items(), means)}


def _table(labels: Mapping[str, Iterable[Any]], trials: int | None = None, **draws: np.ndarray) -> pd.DataFrame:
    """A row for each label. The first measure's interval is `low, high`, and a later one's `NAME_low, NAME_high`."""
    parts = [pd.DataFrame({name: list(values) for name, values in labels.items()})]
    for name, each in draws.items():
        prefix = f"{name}_" if parts[1:] else ""
        ends = interval(pd.DataFrame(each.reshape(len(each), -1)), name, prefix=prefix, trials=trials)
        parts.append(ends.iloc[:, 1:])
    return pd.concat(parts, axis=1)


def _led_by(tables: Tables, column: str, value: str) -> Tables:
    return {name: table.assign(**{column: value})[[column, *table]] for name, table in tables.items()}


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > lattice.TIE, below, np.nan)


def _stands_out(draws: np.ndarray, looks: int) -> np.ndarray:
    """Whether each column differs from zero at 95%, when so many were looked at (Bonferroni)."""
    return np.abs(draws[0]) > norm.isf(0.025 / looks) * pd.DataFrame(draws[1:]).std().to_numpy() + lattice.TIE


def _pairs(cues: Sequence[str]) -> list[str]:
    return [f"{a} – {b}" for a, b in combinations(cues, 2)]


def _of_the_mean(evidence: Evidence, draws: Draws) -> Tables:
    """What is linear in U follows from the draws of its mean."""
    U, cues, states = draws["U"], np.array(evidence.cues, object), np.array(evidence.states, object)
    state, cue = np.transpose(lattice.edges(len(cues)))
    choosing = np.array([each for each in lattice.states_by_size(len(cues)) if each.bit_count() < len(cues) - 1])
    ranked = policies.by_priority(shapley.values(U[:1])[:, None])
    by_shapley, best = ranked[0, choosing], policies.by_priority(lattice.deltas(U[:1]), prefer=ranked)[0, choosing]
    loss = U[:, choosing | 1 << best] - U[:, choosing | 1 << by_shapley]
    best_cue = _table({"state": states[choosing], "by_shapley": cues[by_shapley], "best": cues[best]}, loss=loss)
    looks = len(evidence.U) * (len(lattice.comparisons(len(cues))) + len(_pairs(evidence.cues)))
    return {
        "deltas": _table({"state": states[state], "cue": cues[cue]}, delta=lattice.edge_deltas(U)),
        "shapley": _table({"cue": cues}, shapley=shapley.values(U)),
        "interactions": _table({"pair": _pairs(evidence.cues)}, shapley_interaction=shapley.interactions(U)),
        "best_cue": best_cue.assign(clear=_stands_out(loss, looks))[by_shapley != best],
    }


def _of_the_examples(evidence: Evidence, draws: Draws) -> Tables:
    n = evidence.clusters.max() + 1
    return {
        "shapley_errors": _table({"ranking": ["each example's own", "the mean"]}, n, wrong=draws["misranked"]),
        "reversals": _table({}, n, rate=draws["rate"]),
        "pairs": _table({"pair": _pairs(evidence.cues)}, n, rate=draws["by_pair"]),
        "depths": _table({"depth": range(1, len(evidence.cues) - 1)}, n, rate=draws["by_depth"]),
    }


def _of_the_groups(evidence: Evidence, draws: Draws) -> Tables:
    groups, inside = evidence.groups, draws["by_group"]  # [resample, group, (share, rate, gain, each Shapley value)]
    outside = inside.sum(1, keepdims=True) - inside
    own, rest = (_ratio(each[..., 1:], each[..., :1]) for each in (inside, outside))
    sizes = [int((evidence.examples["group"] == group).sum()) for group in groups]
    minus = groups[::-1] if len(groups) == 2 else ["the rest"] * len(groups)
    gap, n_contrasts = own - rest, len(groups) if len(groups) > 2 else max(0, len(groups) - 1)
    contrast = _table({"group": groups, "minus": minus}, rate_difference=gap[..., 0], gain_gap=gap[..., 1])
    looks = max(1, len(evidence.U) * n_contrasts)
    exact = np.array([_exact_p(evidence, *each) for each in zip(groups, own[0, :, 0], rest[0, :, 0])])
    contrast.insert(5, "clear", _stands_out(gap[..., 0], looks) & (exact < 0.05 / looks))
    return {
        "groups": _table({"group": groups, "examples": sizes}, rate=own[..., 0], gain=own[..., 1]),
        "contrast": contrast[:n_contrasts],
        "group_shapley": _table(
            {"group": np.repeat(groups, len(evidence.cues)), "cue": evidence.cues * len(groups)}, shapley=own[..., 2:]
        ),
    }


def _exact_p(evidence: Evidence, group: str, own_rate: float, other_rate: float) -> float:
    """Fisher's test, with a cluster as one example. The bootstrap alone sees no doubt in a small group at 0 or 100%."""
    inside, counts = (evidence.examples["group"] == group).to_numpy(), []
    for rows, rate in ((inside, own_rate), (~inside, other_rate)):
        n = len(np.unique(evidence.clusters[rows]))
        counts.append([reversing := round(n * rate / 100) if n else 0, n - reversing])
    return float(fisher_exact(counts).pvalue)


def _across(evidence: Evidence, source: str, draws: Draws) -> Tables:
    targets = list(evidence.U)
    counts = [draws["recurring"], draws["recurring_shuffled"], draws["opposite"], draws["steady"].max(-1)]
    recurring, shuffled, opposite, steady = (100 * _ratio(each, draws["reversals"][:, None]) for each in counts)
    replication = _table(
        {"target": targets},
        recurring=recurring,
        recurring_shuffled=shuffled,
        opposite=opposite,
        steady=steady,
        over_shuffled=recurring - shuffled,
        over_opposite=recurring - opposite,
        over_steady=recurring - steady,
        examples_with_one=draws["examples_with_one"],
    )
    replanning = _table(
        {"target": targets},
        gain=draws["gain"],
        gain_shuffled=draws["gain_shuffled"],
        gain_over_shuffled=draws["gain"] - draws["gain_shuffled"],
    )
    replanning.insert(4, "agreement", draws["agreement"][0])
    regret = _table(
        {"target": np.repeat(targets, len(POLICIES)), "policy": POLICIES * len(targets)},
        regret=draws["regret"],
        auc_over_fixed=draws["regret"][..., :1] - draws["regret"],
    )
    regret.loc[regret["policy"] == POLICIES[0], ["auc_over_fixed_low", "auc_over_fixed_high"]] = np.nan  # a constant
    return {"replication": replication[replication["target"] != source], "replanning": replanning, "regret": regret}
