"""What the tables of `summary` mean, in sentences that are chosen by the results."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.errors import first_few
from cvu.bootstrap import FEWEST_CLUSTERS, critical_value
from cvu.display.columns import Unit, decimals, interval_columns, number
from cvu.display.prose import answer, extent, how_many, listed
from cvu.display.tables import readable
from cvu.evidence.table import NOTHING, Evidence, Tables

MOST_PAIRS = 3  # that a sentence names
Finding = tuple[str, str]  # a lead and a text, for `conclude`


def unit_of(evidence: Evidence, costs: np.ndarray | None = None) -> Unit:
    """A user's utilities have no known unit, and small ones need more decimals. So do small costs."""
    size = min(evidence.scale, 10 * costs.max()) if costs is not None and costs.any() else evidence.scale
    return Unit("units", max(0, -1 - math.floor(math.log10(size))))


def size_of(evidence: Evidence) -> str:
    examples = evidence.examples
    parts = [f"{examples[name].nunique():,} {name}s" for name in ("group", "cluster") if name in examples]
    signals = f" Seen without the answer: {first_few(evidence.signals, 4)}." if evidence.signals else ""
    return (
        f"{len(examples):,} examples{f' in {listed(parts)}' if parts else ''}. The cues are {listed(evidence.cues)}. "
        f"Conditions: {'; '.join(evidence.U)}.{signals}"
    )


def cautions(evidence: Evidence, epsilon: float) -> list[str]:
    """What a reader has to know before any result."""
    notes = on_independence(evidence)
    if evidence.scale < epsilon:
        notes.append(f"The margin ε = {epsilon:g} is more than a cue typically changes, which is {evidence.scale:.2g}.")
    return notes


def on_independence(evidence: Evidence) -> list[str]:
    notes = []
    if twins := [f"{a} and {b}" for a, b in evidence.twins]:
        notes.append(f"Some conditions are twins, which share their noise and confirm nothing ({first_few(twins)}).")
    if evidence.n_clusters < FEWEST_CLUSTERS:
        notes.append(f"The sample is too small for intervals or verdicts. {too_few([evidence.n_clusters])}")
    return notes


def too_few(clusters: Iterable[float]) -> str:
    counted = extent(map(math.floor, clusters), 0)
    return f"In independent clusters of equal size that is worth {counted}, and a test takes {FEWEST_CLUSTERS}."


def across(table: pd.DataFrame) -> pd.DataFrame:
    """The rows in which another condition judges, which is no twin."""
    return table[table["independent"]]


def in_words(table: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """A table between conditions as `readable` gives it, under the names that the notebooks use."""
    renamed = table.rename(columns={"source": "chooser", "target": "judge"})
    return readable(renamed.replace({"policy": {"greedy": "replanning"}}), **options)


def found(table: pd.DataFrame, column: str) -> pd.Series:
    """The directions in which a measure is above zero. Unless that is all of them, the intervals are first widened.

    Among many directions, some would be above zero by chance (Bonferroni).
    """
    low, _ = interval_columns(list(table), column) or (column, column)
    plain = table[low] > 0
    return plain if plain.all() else table[column] > needed(table, column)


def needed(table: pd.DataFrame, column: str) -> pd.Series:
    """What a measure has to exceed in one direction, whatever it is in the table's others."""
    low, _ = interval_columns(list(table), column) or (column, column)
    n, looks = table["clusters"], max(1, len(table))
    return (table[column] - table[low]) * critical_value(0.025 / looks, n) / critical_value(0.025, n)


def with_verdicts(tables: Tables, least: float) -> Tables:
    """Mark a gain of at most `least` as `negligible`, and one that an independent condition confirms as `clear`."""
    replication, replanning, regret = (tables[f"utility_{name}"] for name in ("replication", "replanning", "regret"))
    replication["clear"] = found(replication, "over_opposite") & found(replication, "over_steady")
    for table, column in [(replanning, "gain"), (regret, "auc_over_fixed")]:
        table["negligible"], table["clear"] = table[column].abs() <= least, False
        judged = across(table)
        for _, rows in judged.groupby("policy") if "policy" in table else [("", judged)]:
            table.loc[rows.index, "clear"] = found(rows, column) & ~rows["negligible"]
    return tables


def what_replicates(tables: Tables, unit: Unit, what: str = "example") -> list[Finding]:
    """The claims that need two conditions."""
    if reason := _without_verdict(tables, what):
        return [reason]
    return [_reversals(tables, what), _replanning(tables, unit, what), _simpler_policy(tables, unit, what)]


def _without_verdict(tables: Tables, what: str) -> Finding | None:
    table = across(tables["utility_replanning"])
    if table.empty:
        return "Nothing was replicated.", (
            "That takes two conditions that are not twins, such as two models or prompts. Without them, it cannot be "
            f"concluded that the best cue changes for any {what}, or that replanning would pay: both may be noise."
        )
    if table["low"].isna().all():
        return "Too few to tell.", f"The sample gives means alone. {too_few(table['clusters'])}"
    return None


def _reversals(tables: Tables, what: str) -> Finding:
    table = tables["utility_replication"].dropna(subset="recurring")
    if table.empty:
        return "Nothing reverses.", f"In no {what} do two cues change places by more than the margin."
    if table["low"].isna().all():
        count = extent(table["reversals"], 0)
        return (
            "The reversals are too few to tell.",
            f"Each condition has {count} of them. {too_few(table['clusters'])}",
        )
    recurs, is_real = found(table, "over_opposite"), table["clear"]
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
        is_own = (is_real & found(table, "over_shuffled")).any()
        return lead, f"{text} {f'Which cues swap depends on the {what}.' if is_own else 'They may share one pattern.'}"
    if recurs.any():
        return "Some reversals recur, but noise is not ruled out.", (
            f"{text} But the other condition sees a steady lead in {steady}, so these could be leads that only fade."
        )
    return "The reversals may be noise.", text


def _replanning(tables: Tables, unit: Unit, what: str) -> Finding:
    every, digits = tables["utility_replanning"], decimals("gain", unit)
    table, own = across(every), every[every["source"] == every["target"]]
    pays, above = table["clear"], table["low"] > 0
    partly = f"Replanning pays in {how_many(pays, 'directions')}."
    lead = answer(pays, "Replanning pays.", partly, "Replanning is not shown to pay.")
    text = (
        f"When another condition judges, replanning after the first cue gains {extent(table['gain'], digits)} "
        f"{unit.name}. Judging itself, a condition would claim {extent(own['gain'], digits)}."
    )
    if pays.any():
        text += (
            f" Choices made for another {what} gain {extent(table['gain_shuffled'], digits)}, and the {what}'s own do "
            f"better in {how_many(found(table, 'gain_over_shuffled'), 'directions')}, allowing for their number."
        )
    elif above.any() and table["negligible"][above].all():
        lead, text = "Replanning's gain is negligible.", f"{text} Where a gain shows, it is less than the margin ε."
    elif above.any():
        text += f" A gain shows in {how_many(above, 'directions')}, but not once we correct for testing several."
    return lead, text


def _simpler_policy(tables: Tables, unit: Unit, what: str) -> Finding:
    policy, digits = dict(list(across(tables["utility_regret"]).groupby("policy"))), decimals("gain", unit)
    wins, beats = policy["greedy"]["clear"], f"An order for each {what} beats one for all"
    otherwise = f"An order for each {what} is not shown to be better."
    if policy["greedy"].eval("negligible and auc_over_fixed_low > 0").any():
        otherwise = f"An order for each {what} gains a negligible amount."
    elif policy["greedy"].eval("not negligible and auc_over_fixed_high < 0").all():
        otherwise = "One fixed order does better."
    lead = answer(wins, f"{beats}, by peeking.", f"{beats} in {how_many(wins, 'directions')}, by peeking.", otherwise)
    greedy, once = (extent(policy[name]["auc_over_fixed"], digits) for name in ("greedy", "commit-once"))
    return lead, (
        f"Judged by another condition, replanning's advantage in AUC over the best fixed order is {greedy} "
        f"{unit.name} × steps, and commit-once's {once}. Both see what a cue adds before they take it, which a system "
        "in use cannot."
    )


def on_pairs(tables: Tables, unit: Unit) -> list[Finding]:
    """Which cues say the same, and which need each other. Each kind names its strongest pairs."""
    table = tables["utility_interactions"]
    if table["low"].isna().all():
        return [("Pairs of cues were not tested.", "The sample is too small to tell which say the same.")]
    clear = table[table["clear"]].sort_values("shapley_interaction", key=lambda x: -x.abs(), kind="stable")
    said = []
    overlapping, n_pairs = clear.query("together < apart"), table["pair"].nunique()
    if (n := overlapping["pair"].nunique()) > max(MOST_PAIRS, n_pairs / 2):
        # Cues that bear on one answer all overlap. To call each pair redundant would advise dropping them all.
        strongest = overlapping[overlapping["pair"] == overlapping["pair"].iat[0]]
        pairs = f"all {n} pairs" if n == n_pairs else f"{n} of the {n_pairs} pairs"
        text = f"In {pairs}, a cue adds less once the other is known. The overlap is largest for "
        text += f"{strongest['cue'].iat[0]} and {strongest['other'].iat[0]}. {_what_it_adds(strongest, unit)}"
        said.append(("The cues have diminishing returns.", text))
        clear = clear.drop(overlapping.index)
    kinds = {
        "{cue} is redundant with {other}": "together < apart and together <= apart / 10",
        "{cue} is partly redundant with {other}": "together < apart and together > apart / 10",
        "{cue} helps only together with {other}": "together > apart and together > 0 and apart <= together / 10",
        "{cue} adds more together with {other}": "together > apart and (together <= 0 or apart > together / 10)",
    }
    for claim, rule in kinds.items():
        if of_kind := [rows for _, rows in clear.query(rule).groupby("pair", sort=False)]:
            claims = [claim.format(**rows.iloc[0]) + _only_in(rows, table) for rows in of_kind]
            if sum(map(len, of_kind)) == len(table):
                claims = [claim.format(cue="the weaker of every pair", other="the stronger")]
            more = f"; and so for {len(claims) - MOST_PAIRS} more of the pairs" if claims[MOST_PAIRS:] else ""
            said.append((f"Of the cues, {'; '.join(claims[:MOST_PAIRS])}{more}.", _what_it_adds(of_kind[0], unit)))
    return said or [("No cue is shown to repeat another, or to need one.", "No interaction over ε is established.")]


def _what_it_adds(rows: pd.DataFrame, unit: Unit) -> str:
    """The weaker cue of one pair."""
    apart, together = (extent(rows[name], decimals(name, unit)) for name in ("apart", "together"))
    cue, other = rows.iloc[0][["cue", "other"]]
    return f"On average, {cue} adds {apart} {unit.name} without {other}, and {together} with it."


def _only_in(rows: pd.DataFrame, table: pd.DataFrame) -> str:
    return "" if len(rows) == table["condition"].nunique() else f" (in {listed(rows['condition'])})"


def on_shapley(tables: Tables, unit: Unit, what: str = "example") -> Finding:
    clear, errors = tables["utility_best_cue"].query("clear"), tables["utility_shapley_errors"]
    wrong = extent(errors.loc[errors["ranking"] != "the mean", "wrong"], 0, "%")
    single = f"In {wrong} of the {what}s, their own Shapley ranking is wrong in some state, noise included."
    if errors["low"].isna().all():
        return "The Shapley ranking was not tested.", f"{single} The sample is too small to test the means."
    if clear.empty:
        text = f"{single} In the means, no cue is shown to beat its pick, allowing for the many tests."
        return "On average, the Shapley ranking is not shown to mislead.", text
    worst = clear.loc[clear["loss"].idxmax()]
    known = "nothing" if worst["state"] == NOTHING else worst["state"]
    where = f" ({worst['condition']})" if errors["condition"].nunique() > 1 else ""
    return "One Shapley ranking does not serve every state.", (
        f"{single} The mean ranking errs too. With {known} known{where}, it picks "
        f"{worst['by_shapley']}, and {worst['best']} adds {number(worst['loss'], decimals('loss', unit))} "
        f"{unit.name} more."
    )


def on_groups(tables: Tables) -> list[Finding]:
    if (table := tables["utility_contrast"]).empty:
        return []
    rates = f"Their reversal rates are {extent(tables['utility_groups']['rate'], 0, '%')}"
    if table["low"].isna().all():
        return [("The groups are too small to compare.", f"{rates}. Each needs {FEWEST_CLUSTERS} clusters' worth.")]
    text = (
        f"{rates}, and {how_many(table['clear'], 'contrasts')} can be told from zero, allowing for their number. "
        "More noise would also raise a group's rate."
    )
    return [("Groups differ." if table["clear"].any() else "The groups are not shown to differ.", text)]
