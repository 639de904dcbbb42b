"""From the measures on each example to tables with intervals."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from cvu import lattice, policies
from cvu._io.errors import InputError
from cvu.bootstrap import Bootstrap, critical_value, effective_number, interval
from cvu.evidence import findings, measures, shapley
from cvu.evidence.measures import POLICIES, Measured
from cvu.evidence.reading import read_evidence
from cvu.evidence.table import Evidence, Tables
from cvu.parameters import Parameters

Draws = dict[str, np.ndarray]  # each `[1 + n_boot, ...]`


def analyse_utilities(
    table: pd.DataFrame | str | Path, *, epsilon: float | None = None, n_boot: int = 10_000, cues_can_harm: bool = False
) -> Tables:
    """Find out which cues overlap, and whether they swap places.

    It returns notebook 19's tables, by the names that `cvu run` saves them under.

    The table has the columns `example`, `state` and `utility`, or `example` and a column for each state. It may also
    have `condition`, `group` and `cluster`. A state is `none`, or cues joined by `+`, and the table needs every subset
    of 3 to 8 cues. The margin `epsilon` is in the utility's unit, and is 0.05 by default. Higher has to be better, so
    what looks like a loss is refused unless you say that `cues_can_harm`. Cautions are raised as warnings.

    >>> import pandas as pd
    >>> from cvu import analyse_utilities
    >>> U = {"none": 0, "a": 3, "b": 2, "c": 1, "a+b": 3, "a+c": 4, "b+c": 3, "a+b+c": 4}  # a makes b redundant
    >>> table = pd.DataFrame({"example": range(30), **U})
    >>> analyse_utilities(table, n_boot=100)["utility_shapley"][["cue", "shapley"]].round(9)
      cue  shapley
    0   a      2.0
    1   b      1.0
    2   c      1.0
    """
    parameters = Parameters.of(epsilon=epsilon, n_boot=n_boot)
    evidence = read_evidence(table, cues_can_harm=cues_can_harm)
    require_margin(evidence, parameters)
    for caution in findings.cautions(evidence, parameters.epsilon):
        warn(caution, stacklevel=2)
    if len(evidence.U) == 1:
        warn("There is one condition, so nothing can be replicated. Add a second model, prompt or seed.", stacklevel=2)
    return summarise(evidence, parameters)


def require_margin(evidence: Evidence, parameters: Parameters) -> None:
    """The default is meant for nats, and would hide the reversals of a much smaller unit."""
    if "epsilon" not in parameters.model_fields_set and evidence.scale < parameters.epsilon:
        raise InputError(
            f"A cue typically changes these utilities by {evidence.scale:.2g}, which is less than the default margin "
            f"of {parameters.epsilon:g}. Give epsilon in their unit, as in -p epsilon {evidence.scale / 20:.1g}"
        )


def summarise(evidence: Evidence, parameters: Parameters) -> Tables:
    """Every table has the same resamples. One that does not apply, as without groups, has its columns but no rows."""
    study, least = parameters.load_study(), max(parameters.epsilon, lattice.TIE * evidence.median_step)
    boot = Bootstrap(parameters.n_boot, study.bootstrap_seed).over(evidence.clusters)
    shuffles = measures.draw_shuffles(len(evidence.examples), study.seed)
    measured = {name: measures.measure(U, parameters.epsilon, evidence.median_step) for name, U in evidence.U.items()}
    parts = []
    for condition, source in measured.items():
        draws = _resampled(boot, _by_example(evidence, condition, measured, shuffles))
        within = _of_the_mean(evidence, draws, least) | _of_the_examples(evidence, draws)
        within |= _of_the_groups(evidence, condition, draws)
        between = _across(evidence, condition, source.n_reversals, draws)
        parts.append(_led_by(within, "condition", condition) | _led_by(between, "source", condition))
    tables = {f"utility_{name}": pd.concat([part[name] for part in parts], ignore_index=True) for name in parts[0]}
    return findings.with_verdicts(tables, least)


def _by_example(evidence: Evidence, condition: str, measured: dict[str, Measured], shuffles: np.ndarray) -> Draws:
    """Everything that is averaged for one source, as `[example, ...]`."""
    source = measured[condition]
    pairs = [measures.between(source, target, shuffles) for target in measured.values()]
    values = {name: np.stack([pair[name] for pair in pairs], axis=1) for name in pairs[0]}  # [example, target, ...]
    judges = [k for k, target in enumerate(measured) if evidence.are_independent(condition, target)]
    others = judges or [list(measured).index(condition)]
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
    sums /= sums[:, :1].copy()
    means = np.split(sums[:, 1:], np.cumsum([each.shape[1] for each in flat])[:-1], axis=1)
    return {name: mean.reshape(len(mean), *each.shape[1:]) for (name, each), mean in zip(values.items(), means)}


def _table(labels: Mapping[str, Iterable[Any]], n: Any, *, of_rates: bool = False, **draws: np.ndarray) -> pd.DataFrame:
    """A row for each label, from `n` clusters. The first interval is `low, high`; others are `NAME_low, NAME_high`."""
    parts = [pd.DataFrame({name: list(values) for name, values in labels.items()})]
    for name, each in draws.items():
        prefix = f"{name}_" if parts[1:] else ""
        frame = pd.DataFrame(each.reshape(len(each), -1), copy=False)
        ends = interval(frame, name, prefix=prefix, trials=n if of_rates else None, clusters=n)
        parts.append(ends.iloc[:, 1:])
    return pd.concat(parts, axis=1)


def _led_by(tables: Tables, column: str, value: str) -> Tables:
    return {name: table.assign(**{column: value})[[column, *table]] for name, table in tables.items()}


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > lattice.TIE, below, np.nan)


def _minus(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Zero where only rounding tells them apart."""
    return np.where(np.isclose(a, b, rtol=lattice.TIE, atol=0), 0, a - b)


def _stands_out(draws: np.ndarray, looks: int, n: Any) -> np.ndarray:
    """Whether each column differs from zero at 95%, when so many were looked at (Bonferroni)."""
    return np.abs(draws[0]) > critical_value(0.025 / looks, n) * pd.DataFrame(draws[1:]).std().to_numpy()


def _pairs(cues: Sequence[str]) -> list[str]:
    return [f"{a} – {b}" for a, b in combinations(cues, 2)]


def _of_the_mean(evidence: Evidence, draws: Draws, least: float) -> Tables:
    """What is linear in U follows from the draws of its mean. A loss of no more than `least` is negligible."""
    U, cues, states = draws["U"], np.array(evidence.cues, object), np.array(evidence.states, object)
    n, mean = evidence.n_clusters, U[:1] / evidence.median_step
    deltas = []
    for part in np.array_split(lattice.edges(len(cues)), len(states) // 8):  # all their draws would not fit in memory
        state, cue = part.T
        deltas.append(_table({"state": states[state], "cue": cues[cue]}, n, delta=U[:, state | 1 << cue] - U[:, state]))
    choosing = np.array([each for each in lattice.states_by_size(len(cues)) if each.bit_count() < len(cues) - 1])
    ranked = policies.by_priority(shapley.values(mean)[:, None])
    by_shapley, best = ranked[0, choosing], policies.by_priority(lattice.deltas(mean), prefer=ranked)[0, choosing]
    choosing, by_shapley, best = (each[by_shapley != best] for each in (choosing, by_shapley, best))
    loss = U[:, choosing | 1 << best]
    loss -= U[:, choosing | 1 << by_shapley]
    labels = {"state": states[choosing], "by_shapley": cues[by_shapley], "best": cues[best]}
    best_cue = _table(labels, n, loss=loss).astype(dict.fromkeys(labels, str))  # even if it has no rows
    looks = len(evidence.U) * (len(lattice.comparisons(len(cues))) + len(_pairs(evidence.cues)))
    return {
        "deltas": pd.concat(deltas),
        "shapley": _table({"cue": cues}, n, shapley=shapley.values(U)),
        "interactions": _of_the_pairs(evidence, U, least),
        "best_cue": best_cue.assign(clear=_stands_out(loss, looks, n) & (loss[0] > least)),
    }


def _of_the_pairs(evidence: Evidence, U: np.ndarray, least: float) -> pd.DataFrame:
    """Each interaction, and what the weaker `cue` adds `apart` from the `other` and `together` with it."""
    joint, apart, n = shapley.interactions(U), shapley.apart(U[0]), evidence.n_clusters
    weaker, pairs = policies.best(-apart / evidence.median_step), list(combinations(evidence.cues, 2))
    return _table({"pair": _pairs(evidence.cues)}, n, shapley_interaction=joint).assign(
        cue=[pair[k] for pair, k in zip(pairs, weaker)],
        other=[pair[1 - k] for pair, k in zip(pairs, weaker)],
        apart=apart.min(1),
        together=apart.min(1) + joint[0],
        clear=_stands_out(joint, len(evidence.U) * len(pairs), n) & (np.abs(joint[0]) > least),
    )


def _of_the_examples(evidence: Evidence, draws: Draws) -> Tables:
    table = partial(_table, n=evidence.n_clusters, of_rates=True)
    return {
        "shapley_errors": table({"ranking": ["each example's own", "the mean"]}, wrong=draws["misranked"]),
        "reversals": table({}, rate=draws["rate"]),
        "pairs": table({"pair": _pairs(evidence.cues)}, rate=draws["by_pair"]),
        "depths": table({"depth": range(1, len(evidence.cues) - 1)}, rate=draws["by_depth"]),
    }


def _of_the_groups(evidence: Evidence, condition: str, draws: Draws) -> Tables:
    groups, inside = evidence.groups, draws["by_group"]  # [resample, group, (share, rate, gain, each Shapley value)]
    outside = inside.sum(1, keepdims=True) - inside
    own, rest = (_ratio(each[..., 1:], each[..., :1]) for each in (inside, outside))
    members = [(evidence.examples["group"] == group).to_numpy() for group in groups]
    n_own = np.array([effective_number(evidence.clusters, rows) for rows in members])
    n_rest = np.array([effective_number(evidence.clusters, ~rows) for rows in members])
    minus = groups[::-1] if len(groups) == 2 else ["the rest"] * len(groups)
    gap, n_contrasts = own - rest, len(groups) if len(groups) > 2 else max(0, len(groups) - 1)
    n, looks = np.minimum(n_own, n_rest), max(1, len(evidence.U) * n_contrasts)
    contrast = _table({"group": groups, "minus": minus}, n, rate_difference=gap[..., 0], gain_gap=gap[..., 1])
    exact = np.array([_exact_p(*each) for each in zip(n_own, own[0, :, 0], n_rest, rest[0, :, 0])])
    contrast.insert(5, "clear", _stands_out(gap[..., 0], looks, n) & (exact < 0.05 / looks))
    rates = _table({"group": groups, "examples": [*map(np.sum, members)]}, n_own, of_rates=True, rate=own[..., 0])
    gains = _table({}, n_own, gain=own[..., 1]).rename(columns={"low": "gain_low", "high": "gain_high"})
    is_judged = any(evidence.are_independent(condition, other) for other in evidence.U)
    of_cues: dict[str, Any] = {"group": np.repeat(groups, len(evidence.cues)), "cue": evidence.cues * len(groups)}
    return {
        "groups": rates.join(gains).assign(independent=is_judged),
        "contrast": contrast[:n_contrasts].assign(independent=is_judged),
        "group_shapley": _table(of_cues, n_own.repeat(len(evidence.cues)), shapley=own[..., 2:]),
    }


def _exact_p(n_own: float, own_rate: float, n_rest: float, other_rate: float) -> float:
    """Fisher's test, with a cluster as one example. The bootstrap alone sees no doubt in a small group at 0 or 100%."""
    shares = np.nan_to_num([[own_rate, 100 - own_rate], [other_rate, 100 - other_rate]]) / 100
    return float(fisher_exact(np.rint(shares * [[n_own], [n_rest]])).pvalue)


def _across(evidence: Evidence, source: str, n_reversals: np.ndarray, draws: Draws) -> Tables:
    targets, n = list(evidence.U), evidence.n_clusters
    independent = np.array([evidence.are_independent(source, target) for target in targets])
    counts = [draws["recurring"], draws["recurring_shuffled"], draws["opposite"], draws["steady"].max(-1)]
    recurring, shuffled, opposite, steady = (100 * _ratio(each, draws["reversals"][:, None]) for each in counts)
    n_reversing = effective_number(evidence.clusters, n_reversals)
    replication = _table(
        {"target": targets},
        n_reversing,
        recurring=recurring,
        recurring_shuffled=shuffled,
        opposite=opposite,
        steady=steady,
        over_shuffled=_minus(recurring, shuffled),
        over_opposite=recurring - opposite,
        over_steady=recurring - steady,
        examples_with_one=draws["examples_with_one"],
    )
    replanning = _table(
        {"target": targets},
        n,
        gain=draws["gain"],
        gain_shuffled=draws["gain_shuffled"],
        gain_over_shuffled=_minus(draws["gain"], draws["gain_shuffled"]),
    )
    replanning.insert(4, "agreement", draws["agreement"][0])
    regret = _table(
        {"target": np.repeat(targets, len(POLICIES)), "policy": POLICIES * len(targets)},
        n,
        regret=draws["regret"],
        auc_over_fixed=draws["regret"][..., :1] - draws["regret"],
    )
    regret.loc[regret["policy"] == POLICIES[0], ["auc_over_fixed_low", "auc_over_fixed_high"]] = np.nan  # a constant
    return {
        "replication": replication.assign(reversals=n_reversals.sum(), clusters=n_reversing)[independent],
        "replanning": replanning.assign(clusters=n, independent=independent),
        "regret": regret.assign(clusters=n, independent=independent.repeat(len(POLICIES))),
    }
