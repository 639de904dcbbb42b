"""What the tables of `summary` mean, in sentences that are chosen by the results."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import norm

from cvu import lattice
from cvu._io.errors import first_few
from cvu.display.columns import Unit, decimals, interval_columns, number
from cvu.display.prose import answer, extent, how_many, listed
from cvu.evidence import NOTHING, Evidence, Tables, measures

FEWEST_CLUSTERS = 20
Finding = tuple[str, str]  # a lead and a text, for `conclude`


def typical_delta(evidence: Evidence) -> float:
    return float(np.mean([np.abs(lattice.edge_deltas(U[:: len(U) // 1000 + 1])).mean() for U in evidence.U.values()]))


def unit_of(evidence: Evidence) -> Unit:
    """A user's utilities have no known unit, and small ones need more decimals."""
    return Unit("units", min(9, max(0, -1 - math.floor(math.log10(typical_delta(evidence) or 1)))))


def size_of(evidence: Evidence) -> str:
    examples = evidence.examples
    parts = [f"{examples[name].nunique():,} {name}s" for name in ("group", "cluster") if name in examples]
    return (
        f"{len(examples):,} examples{f' in {listed(parts)}' if parts else ''}. The cues are {listed(evidence.cues)}. "
        f"Conditions: {'; '.join(evidence.U)}."
    )


def cautions(evidence: Evidence, epsilon: float) -> list[str]:
    """What a reader has to know before any result."""
    notes, U, typical = [], evidence.U, typical_delta(evidence)
    if len(U) == 1:
        notes.append(
            "There is one condition, so nothing can be replicated. Noise alone gives reversals, wrong Shapley rankings "
            "and a gain from replanning, so these cannot show that the best cue changes for any one example. Only the "
            "mean Δ and the mean Shapley values can be trusted. Add a second model, prompt or seed as a condition."
        )
    alone = {name: lattice.deltas(each[:1000])[:, 0] for name, each in U.items()}
    if twins := [f"{a} and {b}" for a, b in combinations(U, 2) if np.allclose(alone[a], alone[b], atol=typical / 100)]:
        notes.append(
            f"Some conditions give single cues the same utilities ({first_few(twins)}). They share their noise, so "
            "their agreement shows little."
        )
    if evidence.unread:
        notes.append(f"Not read: {listed(evidence.unread)}. Labels have to be called condition, group or cluster.")
    if falling := [name for name, each in U.items() if each[:, -1].mean() < each[:, 0].mean() - lattice.TIE]:
        notes.append(
            f"In {listed(falling)}, all the cues together are worth less than none. Higher has to be better: "
            "if these are losses, change their sign."
        )
    if (n := evidence.clusters.max() + 1) < FEWEST_CLUSTERS:
        notes.append(f"With only {n} independent examples or clusters, the intervals are too narrow to trust.")
    elif small := [
        g for g in evidence.groups if len(set(evidence.clusters[evidence.examples["group"] == g])) < FEWEST_CLUSTERS
    ]:
        notes.append(f"Some groups are too small for their intervals to be trusted ({first_few(small)}).")
    if 0 < typical < epsilon:
        notes.append(
            f"A cue typically changes the utility by {typical:.2g}, which is less than the margin ε = {epsilon:g}, so "
            "most reversals are not counted. Give a smaller epsilon."
        )
    return notes


def across(table: pd.DataFrame) -> pd.DataFrame:
    """The rows in which another condition judges."""
    return table[table["source"] != table["target"]]


def fixed_order(evidence: Evidence, condition: str) -> str:
    return " > ".join(evidence.cues[k] for k in measures.fixed_order(evidence.U[condition]))


def _found(table: pd.DataFrame, column: str) -> pd.Series:
    """The directions in which a measure is above zero. Unless that is all of them, the intervals are first widened.

    Among many directions, some would be above zero by chance (Bonferroni).
    """
    low, _ = interval_columns(list(table), column) or (column, column)
    reach = table[column] - table[low]
    plain, widened = (
        table[column] - factor * reach > lattice.TIE for factor in (1, norm.isf(0.025 / len(table)) / norm.isf(0.025))
    )
    return plain if plain.all() else widened


def what_replicates(tables: Tables, unit: Unit, what: str = "example") -> list[Finding]:
    """The claims that need two conditions."""
    if len(tables["utility_replication"]):
        return [_reversals(tables, what), _replanning(tables, unit, what), _simpler_policy(tables, unit, what)]
    return [_unreplicated(what)]


def on_replanning(tables: Tables, unit: Unit, what: str = "example") -> Finding:
    return _replanning(tables, unit, what) if len(tables["utility_replication"]) else _unreplicated(what)


def _unreplicated(what: str) -> Finding:
    text = (
        f"Replication takes two conditions. With one, it cannot be concluded that the best cue changes for any {what}, "
        "or that replanning would pay: its reversals and its gain may be noise."
    )
    return "Nothing was replicated.", text


def _reversals(tables: Tables, what: str) -> Finding:
    table = tables["utility_replication"].dropna(subset="recurring")
    if table.empty:
        return "Nothing reverses.", f"In no {what} do two cues change places by more than the margin."
    recurs = _found(table, "over_opposite")
    is_real = recurs & _found(table, "over_steady")
    recurring, shuffled, opposite, steady = (
        extent(table[column], 0, "%") for column in ("recurring", "recurring_shuffled", "opposite", "steady")
    )
    text = (
        f"Some pair of cues reverses in {extent(tables['utility_reversals']['rate'], 0, '%')} of the {what}s. Of one "
        f"condition's reversals, {recurring} recur in another, against {shuffled} with the {what}s shuffled, and "
        f"{opposite} go the opposite way."
    )
    if is_real.any():
        lead = answer(is_real, "Reversals replicate.", f"Reversals replicate in {how_many(is_real, 'directions')}.")
        is_own = (is_real & _found(table, "over_shuffled")).any()
        return lead, f"{text} {f'Which cues swap depends on the {what}.' if is_own else 'They may share one pattern.'}"
    if recurs.any():
        return "Some reversals recur, but noise is not ruled out.", (
            f"{text} But the other condition sees a steady lead in {steady}, so these could be leads that only fade."
        )
    return "The reversals may be noise.", text


def _replanning(tables: Tables, unit: Unit, what: str) -> Finding:
    every, digits = tables["utility_replanning"], decimals("gain", unit)
    table, own = across(every), every[every["source"] == every["target"]]
    pays = _found(table, "gain")
    partly = f"Replanning pays in {how_many(pays, 'directions')}."
    lead = answer(pays, "Replanning pays.", partly, "Replanning is not shown to pay.")
    text = (
        f"When another condition judges, reranking after the first cue gains {extent(table['gain'], digits)} "
        f"{unit.name}. Judging itself, a condition would claim {extent(own['gain'], digits)}."
    )
    if pays.any():
        text += (
            f" Choices made for another {what} gain {extent(table['gain_shuffled'], digits)}, and the {what}'s own do "
            f"clearly better in {how_many(_found(table, 'gain_over_shuffled'), 'directions')}."
        )
    elif (above := table["low"] > lattice.TIE).any():
        text += f" A gain shows in {how_many(above, 'directions')}, but not once we correct for testing several."
    return lead, text


def _simpler_policy(tables: Tables, unit: Unit, what: str) -> Finding:
    policy, digits = dict(list(across(tables["utility_regret"]).groupby("policy"))), decimals("gain", unit)
    wins, loses = _found(policy["greedy"], "auc_over_fixed"), policy["greedy"]["auc_over_fixed_high"] < 0
    beats = f"An order for each {what} beats one for all"
    otherwise = (
        "One fixed order does better." if loses.all() else f"An order for each {what} is not shown to be better."
    )
    lead = answer(wins, f"{beats}.", f"{beats} in {how_many(wins, 'directions')}.", otherwise)
    greedy, once = (extent(policy[name]["auc_over_fixed"], digits) for name in ("greedy", "commit-once"))
    return lead, (
        f"Judged by another condition, greedy's lead in AUC over the best fixed order is {greedy} {unit.name} × steps. "
        f"Commit-once, which never reranks, has {once}. Both have seen what a cue adds before they take it, which a "
        "system in use has not."
    )


def on_shapley(tables: Tables, unit: Unit, what: str = "example") -> Finding:
    clear, errors = tables["utility_best_cue"].query("clear"), tables["utility_shapley_errors"]
    wrong = extent(errors.loc[errors["ranking"] != "the mean", "wrong"], 0, "%")
    single = f"In {wrong} of the {what}s, their own Shapley ranking is wrong in some state, noise included."
    if clear.empty:
        text = f"{single} In the means, though, no cue is clearly better than its pick, allowing for the many tests."
        return "On average, the Shapley ranking is not shown to mislead.", text
    worst = clear.loc[clear["loss"].idxmax()]
    known = "nothing" if worst["state"] == NOTHING else worst["state"]
    where = f" ({worst['condition']})" if errors["condition"].nunique() > 1 else ""
    return "One Shapley ranking does not serve every state.", (
        f"{single} It fails in the means too. With {known} known{where}, it picks "
        f"{worst['by_shapley']}, and {worst['best']} adds {number(worst['loss'], decimals('loss', unit))} "
        f"{unit.name} more."
    )


def on_groups(tables: Tables) -> list[Finding]:
    if (table := tables["utility_contrast"]).empty:
        return []
    text = (
        f"Their reversal rates are {extent(tables['utility_groups']['rate'], 0, '%')}, and "
        f"{how_many(table['clear'], 'contrasts')} can be told from zero, allowing for their number. More noise would "
        "also raise a group's rate."
    )
    return [("Groups differ." if table["clear"].any() else "The groups are not shown to differ.", text)]
