"""What the tables of `summary` mean, in sentences that are chosen by the results."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.display.columns import Unit, decimals, number
from cvu.display.prose import answer, how_many, listed, span
from cvu.evidence import NOTHING, Evidence

FEWEST_CLUSTERS = 20
Finding = tuple[str, str]  # a lead and a text, for `conclude`
Tables = Mapping[str, pd.DataFrame]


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
    notes, U = [], evidence.U
    if len(U) == 1:
        notes.append(
            "There is one condition, so nothing can be replicated. Noise alone gives reversals, wrong Shapley rankings "
            "and a gain from replanning, so these cannot show that the best cue changes for any one example. Only the "
            "mean Δ and the mean Shapley values can be trusted. Add a second model, prompt or seed as a condition."
        )
    if twins := [f"{a} and {b}" for a, b in combinations(U, 2) if np.array_equal(U[a], U[b])]:
        notes.append(f"Some conditions have the same utilities ({'; '.join(twins)}), so their agreement shows nothing.")
    if falling := [name for name, each in U.items() if each[:, -1].mean() < each[:, 0].mean() - lattice.TIE]:
        notes.append(
            f"In {listed(falling)}, all the cues together are worth less than none. Higher has to be better: "
            "if these are losses, change their sign."
        )
    if (n := evidence.clusters.max() + 1) < FEWEST_CLUSTERS:
        notes.append(f"With only {n} independent examples or clusters, the intervals are too narrow to trust.")
    if 0 < (typical := typical_delta(evidence)) < epsilon:
        notes.append(
            f"A cue typically changes the utility by {typical:.2g}, which is less than the margin ε = {epsilon:g}, so "
            "most reversals are not counted. Give a smaller epsilon."
        )
    return notes


def across(table: pd.DataFrame) -> pd.DataFrame:
    """The rows in which another condition judges."""
    return table[table["source"] != table["target"]]


def fixed_order(evidence: Evidence, condition: str) -> str:
    path = policies.rollout(policies.best_order(evidence.U[condition].mean(0, keepdims=True)))[0]
    return " > ".join(lattice.state_name(int(step), evidence.cues) for step in np.diff(path))


def what_replicates(tables: Tables, unit: Unit, what: str = "example") -> list[Finding]:
    """The claims that need two conditions."""
    if len(tables["utility_replication"]):
        return [_reversals(tables, what), _replanning(tables, unit, what), _simpler_policy(tables, unit)]
    text = (
        f"With one condition, it cannot be concluded that the best cue changes for any {what}, or that replanning "
        "would pay: its reversals and its gain may be noise."
    )
    return [("Nothing was replicated.", text)]


def _reversals(tables: Tables, what: str) -> Finding:
    table = tables["utility_replication"].dropna(subset="recurring")
    if table.empty:
        return "Nothing reverses.", f"In no {what} do two cues change places by more than the margin."
    recurs = table["over_opposite_low"] > 0
    is_real = recurs & (table["over_steady_low"] > 0)
    if is_real.any():
        lead = answer(is_real, "Reversals replicate.", f"Reversals replicate in {how_many(is_real, 'directions')}.")
        is_own = (is_real & (table["over_shuffled_low"] > 0)).any()
        meaning = (
            f"So which cues swap depends on the {what}." if is_own else "A pattern common to all could explain them."
        )
    elif recurs.any():
        lead = "Some reversals recur, but noise is not ruled out."
        meaning = "Unless reversals recur more often than that, they could come from leads that only fade to a tie."
    else:
        lead, meaning = "The reversals may be noise.", ""
    recurring, shuffled, opposite, steady = (
        span(table[column], 0, "%") for column in ("recurring", "recurring_shuffled", "opposite", "steady")
    )
    text = (
        f"Some pair of cues reverses in {span(tables['utility_reversals']['rate'], 0, '%')} of the {what}s. Of one "
        f"condition's reversals, {recurring} recur in another, against {shuffled} with the {what}s shuffled. "
        f"{opposite} go the opposite way, and in at least {steady} the same cue stays ahead. {meaning}"
    )
    return lead, text.strip()


def _replanning(tables: Tables, unit: Unit, what: str) -> Finding:
    every, digits = tables["utility_replanning"], decimals("gain", unit)
    table, own = across(every), every[every["source"] == every["target"]]
    pays = table["low"] > 0
    lead = answer(
        pays,
        "Replanning pays.",
        f"Replanning pays in {how_many(pays, 'directions')}.",
        "Replanning is not shown to pay.",
    )
    needs = how_many(table["gain_over_shuffled_low"] > 0, "directions")
    return lead, (
        f"When another condition judges, reranking after the first cue gains {span(table['gain'], digits)} "
        f"{unit.name}. Judging itself, a condition would claim {span(own['gain'], digits)}. Choices made for another "
        f"{what} gain {span(table['gain_shuffled'], digits)}, and the {what}'s own do clearly better in {needs}."
    )


def _simpler_policy(tables: Tables, unit: Unit) -> Finding:
    policy, digits = dict(list(across(tables["utility_regret"]).groupby("policy"))), decimals("gain", unit)
    wins, loses = policy["greedy"]["auc_over_fixed_low"] > 0, policy["greedy"]["auc_over_fixed_high"] < 0
    otherwise = "A fixed order does better." if loses.all() else "Adapting is not shown to beat a fixed order."
    lead = answer(wins, "Adapting beats a fixed order.", "Adapting sometimes beats a fixed order.", otherwise)
    greedy, once = (span(policy[name]["auc_over_fixed"], digits) for name in ("greedy", "commit-once"))
    return lead, (
        f"Judged by another condition, greedy's lead in AUC over the best fixed order is {greedy} {unit.name} × steps, "
        f"and commit-once's {once}. Both have seen what a cue adds before they take it, which a system in use has not."
    )


def on_shapley(tables: Tables, unit: Unit, what: str = "example") -> Finding:
    clear, errors = tables["utility_best_cue"].query("clear"), tables["utility_shapley_errors"]
    wrong = span(errors.loc[errors["ranking"] != "the mean", "wrong"], 0, "%")
    single = f"In {wrong} of the {what}s, their own Shapley ranking is wrong in some state, noise included."
    if clear.empty:
        text = f"{single} In the means, though, no state has a clearly better cue than the one that it picks."
        return "On average, the Shapley ranking is not shown to mislead.", text
    worst = clear.loc[clear["loss"].idxmax()]
    known = "nothing" if worst["state"] == NOTHING else worst["state"]
    return "One Shapley ranking does not serve every state.", (
        f"{single} It fails in the means too. In {worst['condition']}, with {known} known, it picks "
        f"{worst['by_shapley']}, and {worst['best']} adds {number(worst['loss'], decimals('loss', unit))} "
        f"{unit.name} more."
    )


def on_groups(tables: Tables) -> list[Finding]:
    if (table := tables["utility_contrast"]).empty:
        return []
    text = (
        f"Their reversal rates are {span(tables['utility_groups']['rate'], 0, '%')}, and "
        f"{how_many(table['clear'], 'contrasts')} can be told from zero. More noise would also raise a group's rate."
    )
    return [("Groups differ." if table["clear"].any() else "The groups are not shown to differ.", text)]
