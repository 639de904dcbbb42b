"""What the tables of `summary` show: which effects are established, and what to say about the user's own cues."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.errors import first_few
from cvu.bootstrap import FEWEST_CLUSTERS, critical_value
from cvu.display.answers import Answer, Verdict, counted, no_verdict
from cvu.display.columns import Unit, decimals, interval_columns, number
from cvu.display.prose import extent, listed, tally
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
    signals = f" Signals: {first_few(evidence.signals, 4)}." if evidence.signals else ""
    conditions = f" Conditions: {'; '.join(evidence.U)}." if len(evidence.U) > 1 else ""
    return (
        f"{len(examples):,} examples{f' in {listed(parts)}' if parts else ''}. The cues are {listed(evidence.cues)}."
        f"{conditions}{signals}"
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
    return f"A test needs {FEWEST_CLUSTERS} independent examples or equal clusters, and these count as only {counted}."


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


def on_reversals(tables: Tables) -> Answer:
    """Whether the reversals of one condition replicate in another."""
    question = "Do two conditions clearly agree on where cues swap places?"
    numbers = {"Examples in which some pair of cues swaps places": extent(tables["utility_reversals"]["rate"], 0, "%")}
    table = tables["utility_replication"].dropna(subset="recurring")
    if undecided := _without_verdict(tables):
        return Answer(question, undecided, numbers)
    if table.empty:
        return Answer(question, no_verdict("No cues swap places by more than the margin."), numbers)
    if table["low"].isna().all():
        numbers["Swaps in each condition"] = extent(table["reversals"], 0)
        return Answer(question, no_verdict(f"The swaps are too few. {too_few(table['clusters'])}"), numbers)
    shares = {
        "Of one condition's swaps, those that the other has too": "recurring",
        "Those that it has too if its examples are shuffled": "recurring_shuffled",
        "Swaps where the other condition has the opposite swap": "opposite",
        "Swaps where the other condition keeps one order": "steady",
    }
    numbers |= {label: extent(table[column], 0, "%") for label, column in shares.items()}
    if table["clear"].any():
        is_own = found(table, "over_shuffled")
        numbers["Tests in which swaps recur clearly more often than after shuffling"] = tally(is_own)
    return Answer(question, counted(table["clear"]), numbers)


def on_replanning(tables: Tables, unit: Unit) -> Answer:
    """Whether one condition's choices gain when another judges them."""
    question = "If one could see what each cue adds, would ranking again after the first cue help enough to matter?"
    if undecided := _without_verdict(tables):
        return Answer(question, undecided, {})
    every, orders = tables["utility_replanning"], across(tables["utility_regret"]).query("policy == 'greedy'")
    table, own = across(every), every[every["source"] == every["target"]]
    amount = partial(extent, digits=decimals("gain", unit), unit=f" {unit.name}")
    numbers = {
        "Gain when one condition chooses the cues and another scores them": amount(table["gain"]),
        "Gain when a condition scores its own choice, which noise inflates": amount(own["gain"]),
        "Tests in which the gain is too small to count (at most the margin ε)": tally(table["negligible"]),
        "Tests in which a whole order for each example beats one order for all": tally(orders["clear"]),
    }
    return Answer(question, counted(table["clear"]), numbers)


def _without_verdict(tables: Tables) -> Verdict | None:
    table = across(tables["utility_replanning"])
    if table.empty:
        return no_verdict("A verdict needs two conditions with independent noise, such as two models or two prompts.")
    if table["low"].isna().all():
        return no_verdict(f"The sample is too small. {too_few(table['clusters'])}")
    return None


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


def on_shapley(tables: Tables, unit: Unit) -> Finding:
    clear, errors = tables["utility_best_cue"].query("clear"), tables["utility_shapley_errors"]
    wrong = extent(errors.loc[errors["ranking"] != "the mean", "wrong"], 0, "%")
    single = (
        f"Single examples are less regular than their mean: in {wrong} of the examples, even their own "
        "Shapley ranking picks the wrong cue in some state. Noise explains some of that."
    )
    if errors["low"].isna().all():
        return "The Shapley ranking was not tested.", f"The sample is too small to test the means. {single}"
    if clear.empty:
        text = (
            "We ranked the cues by their Shapley value, which is what each adds on average over all orders. Once we "
            "allow for the many tests, no other cue clearly beats its pick by more than the margin ε."
        )
        return "As far as we can tell, a single ranking of the cues is good enough in every state.", f"{text} {single}"
    worst = clear.loc[clear["loss"].idxmax()]
    known = "nothing" if worst["state"] == NOTHING else worst["state"]
    where = f" ({worst['condition']})" if errors["condition"].nunique() > 1 else ""
    return "One ranking of the cues, by Shapley value, does not serve every state.", (
        f"With {known} known{where}, the ranking picks {worst['by_shapley']}, but {worst['best']} adds "
        f"{number(worst['loss'], decimals('loss', unit))} {unit.name} more on average. {single}"
    )


def on_groups(tables: Tables) -> list[Finding]:
    if (table := tables["utility_contrast"]).empty:
        return []
    share = extent(tables["utility_groups"]["rate"], 0, "%")
    rates = f"Depending on the group, cues swap places in {share} of the examples"
    if table["low"].isna().all():
        return [("The groups are too small to compare.", f"{rates}. Each needs {FEWEST_CLUSTERS} clusters' worth.")]
    text = (
        f"{rates}. A group clearly differs from the rest in {tally(table['clear'])} tests, after correcting for "
        "multiple comparisons. A high rate may only mean that the group's utilities are noisier."
    )
    return [("Groups differ." if table["clear"].any() else "The groups are not shown to differ.", text)]
