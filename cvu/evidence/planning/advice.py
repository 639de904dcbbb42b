"""What a planner's report means, in the user's own names."""

import numpy as np
import pandas as pd

from cvu.bootstrap import FEWEST_CLUSTERS
from cvu.display.columns import Unit, decimals, number
from cvu.display.prose import listed
from cvu.display.tables import with_interval
from cvu.evidence.findings import Finding, too_few, unit_of
from cvu.evidence.planning.judging import EVERY_CUE, FIXED, ONE_STEP, PLANNER, THRESHOLD, TO_ADAPT, Trial
from cvu.evidence.planning.planner import Planner
from cvu.evidence.planning.rules import InOrder


def on_costs(cues: tuple[str, ...], costs: np.ndarray | None) -> str:
    if costs is None:
        return "There are no costs."
    each = listed(f"{cost:g} for {cue}" for cue, cost in zip(cues, costs))
    return f"The costs are {each}." if np.ptp(costs) else f"A cue costs {costs[0]:g}."


def findings(
    trials: list[Trial], costs: np.ndarray | None, recommended: list[Planner], paths: list[pd.DataFrame]
) -> list[Finding]:
    """What to do in each condition, or why nothing is recommended. Then the columns that would allow more."""
    evidence, said = trials[0].evidence, []
    for k, (planner, taken) in enumerate(zip(recommended, paths), 1):
        lead = f"For {planner.condition}, " if len(trials) > 1 else "For a new example, "
        file = "planner.json" if k == 1 else f"planner-{k}.json"
        outcome = _outcome(planner, unit_of(evidence, costs))
        text = f"{on_costs(evidence.cues, costs)} {outcome} The policy is saved as {file}."
        said.append((lead + _instruction(planner, taken), text))
    if costs is None:
        text = "The curve shows what each further cue buys. For a policy, give costs in the utility's unit, as in"
        text += f" -p costs {evidence.most_added / 10:.1g}, or as name=number pairs."
        said.append(("Without costs, nothing is recommended.", text))
    if evidence.n_clusters < FEWEST_CLUSTERS:
        said.append(("The sample is too small to recommend a policy.", too_few([evidence.n_clusters])))
    blind = [trial.condition for trial in trials if trial.policies == [FIXED]]
    unsure = [trial.condition for trial in trials if THRESHOLD not in trial.policies and trial.policies != [FIXED]]
    for names, lead, text in [
        (blind, "No policy could adapt to the example", f"Only fixed sets were tried. {TO_ADAPT}"),
        (unsure, "No threshold was tried", "That simple policy needs a column confidence."),
    ]:
        if names:
            said.append((f"{lead}." if len(names) == len(trials) else f"{lead} in {listed(names)}.", text))
    return said


def _outcome(planner: Planner, unit: Unit) -> str:
    rows, policy, digits = planner.report.set_index("policy"), planner.policy, decimals("loss", unit)
    own, whole = rows.loc[policy], rows["cost"][EVERY_CUE]

    def amount(row: pd.Series, name: str, sign: int = 1) -> str:
        low, high = sorted(sign * row[[f"{name}_low", f"{name}_high"]])
        return with_interval(sign * row[name], low, high, digits)

    def saving(cost: float) -> str:
        return f"{number(100 * (1 - cost / whole) if whole else 0, 0)}% of the cost ({number(whole - cost, digits)})"

    loss = f"loses {amount(own, 'loss')}" if own["loss"] >= 0 else f"even gains {amount(own, 'loss', -1)}"
    outcome = f"saves {saving(own['cost'])} and {loss} in utility, against taking every cue"
    said = [f"On held-out examples it takes {number(own['cues'], 1)} of the {len(planner.cues)} cues. That {outcome}."]
    if isinstance(rule := planner.rule, InOrder) and rule.threshold is None:
        cost = sum(planner.costs[planner.cues[k]] for k in rule.order)
        if not np.allclose([cost / (whole or 1), len(rule.order)], [own["cost"] / (whole or 1), own["cues"]]):
            said = [
                f"That saves {saving(cost)}. But it is a close call: what was chosen for held-out examples {outcome}."
            ]
        elif len(rule.order) == len(planner.cues):
            said = ["To leave one out would lose more than it saves."]
    if policy != FIXED:
        said.append(f"As “{policy}” in the table, it nets {amount(own, 'over_fixed')} more than the best fixed set.")
    if policy in (ONE_STEP, PLANNER) and THRESHOLD in rows.index:
        said.append(f"Its lead over a threshold is {amount(own, 'over_threshold')}.")
    if policy in (FIXED, THRESHOLD) and PLANNER in rows.index:
        rival = rows["net"][[ONE_STEP, PLANNER]].round(digits + 6).idxmax()
        lead = amount(rows.loc[rival], "over_fixed" if policy == FIXED else "over_threshold")
        said.append(f"No learned policy is clearly better: the lead of “{rival}” is {lead}.")
    said.append(f"A policy that peeks at the answer could add at most {number(own['shortfall'], digits)}.")
    return " ".join(said)


def _instruction(planner: Planner, paths: pd.DataFrame) -> str:
    if not isinstance(rule := planner.rule, InOrder):
        path, share = paths.iloc[0][["path", "share"]]
        return f"let the signals choose each cue, and when to stop. Most often ({share:.0f}%) that is {path}."
    cues = [planner.cues[k] for k in rule.order]
    if rule.threshold is not None:
        return f"take {', then '.join(cues)}, but stop once the confidence reaches {rule.threshold:.10g}."
    if not cues:
        return "take no cue: none is worth its cost."
    left = [cue for cue in planner.cues if cue not in cues]
    return f"always take {listed(cues)}, and leave out {listed(left)}." if left else "always take every cue."
