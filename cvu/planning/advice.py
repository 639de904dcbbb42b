"""What a planner's report means, in the user's own names."""

import numpy as np
import pandas as pd

from cvu.bootstrap import FEWEST_CLUSTERS
from cvu.display.columns import Unit, decimals, number
from cvu.display.prose import listed
from cvu.display.tables import with_interval
from cvu.evidence.findings import Finding, too_few, unit_of
from cvu.planning.judging import EVERY_CUE, FIXED, PEEKING, THRESHOLD, Trial
from cvu.planning.planner import Planner
from cvu.planning.rules import InOrder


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
        text = f"{on_costs(evidence.cues, costs)} {_outcome(planner, unit_of(evidence))} The policy is saved as {file}."
        said.append((lead + _instruction(planner, taken), text))
    if costs is None:
        text = "The curve shows what each further cue buys. For a policy, give costs in the utility's unit, as in"
        text += f" -p costs {evidence.scale / 10:.1g}, or as name=number pairs."
        said.append(("Without costs, nothing is recommended.", text))
    if evidence.n_clusters < FEWEST_CLUSTERS:
        said.append(("The sample is too small to recommend a policy.", too_few([evidence.n_clusters])))
    blind = [trial.condition for trial in trials if trial.policies == [FIXED]]
    unsure = [trial.condition for trial in trials if THRESHOLD not in trial.policies and trial.policies != [FIXED]]
    wanted = "Add a column confidence, or columns signal_NAME, with what can be seen in each state without the answer."
    for names, lead, text in [
        (blind, "No policy could adapt to the example", f"Only fixed sets were tried. {wanted}"),
        (unsure, "No threshold was tried", "That simple policy needs a column confidence."),
    ]:
        if names:
            said.append((f"{lead}." if len(names) == len(trials) else f"{lead} in {listed(names)}.", text))
    return said


def _outcome(planner: Planner, unit: Unit) -> str:
    rows = planner.report.set_index("policy")
    own, all_cues = rows.loc[planner.policy], rows.loc[EVERY_CUE]

    def amount(row: pd.Series, name: str) -> str:
        return with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"], decimals(name, unit))

    saved = number(100 * (1 - own["cost"] / all_cues["cost"]) if all_cues["cost"] else 0, 0)
    text = (
        f"This is the {planner.policy} policy{', the simplest that no other clearly beats' if len(rows) > 3 else ''}. "
        f"On held-out examples it takes {number(own['cues'], 1)} of the {len(planner.cues)} cues. Against taking "
        f"them all, it saves {saved}% of the cost, or {number(all_cues['cost'] - own['cost'], decimals('loss', unit))} "
        f"{unit.name}, and loses {amount(own, 'loss')} in utility."
    )
    if planner.policy != FIXED:
        text += f" It nets {amount(own, 'over_fixed')} more than the best fixed set"
        is_over_threshold = planner.policy != THRESHOLD and THRESHOLD in rows.index
        text += f", and {amount(own, 'over_threshold')} more than a threshold." if is_over_threshold else "."
    if planner.policy != "planner" and "planner" in rows.index:
        lead = {FIXED: "over_fixed", THRESHOLD: "over_threshold"}.get(planner.policy)
        by = f": its lead is {amount(rows.loc['planner'], lead)}" if lead else ""
        text += f" A planner that looks ahead is not clearly better{by}."
    most = number(rows.loc[PEEKING, "net"] - own["net"], decimals("loss", unit))
    return f"{text} A policy that peeks at the answer could add at most {most}."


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
