"""What a planner's report means, in the user's own names."""

import math
from itertools import combinations

import numpy as np
import pandas as pd

from cvu import lattice
from cvu._io.errors import first_few
from cvu.bootstrap import FEWEST_CLUSTERS
from cvu.display.columns import Unit, decimals, number
from cvu.display.prose import listed
from cvu.display.tables import with_interval
from cvu.evidence.findings import Finding, too_few, unit_of
from cvu.evidence.planning.judging import (
    EVERY_CUE,
    FITS,
    FIXED,
    ONE_STEP,
    PLANNER,
    THRESHOLD,
    TO_ADAPT,
    TOO_DEAR,
    Trial,
)
from cvu.evidence.planning.planner import Planner
from cvu.evidence.planning.rules import InOrder
from cvu.evidence.planning.terms import Terms
from cvu.evidence.table import Evidence

MOST_STATES = 10  # of one size, that a sentence names


def on_terms(cues: tuple[str, ...], terms: Terms | None) -> str:
    if terms is None:
        return "There are no costs."
    each = listed(f"{cost:g} for {cue}" for cue, cost in zip(cues, terms.costs))
    costs = f"The costs are {each}." if np.ptp(terms.costs) else f"A cue costs {terms.costs[0]:g}."
    if terms.budget is not None:
        return f"{costs} No example may spend more than {terms.budget:g}. Costs are not subtracted from the utility."
    if terms.mean_budget is not None:
        return (
            f"{costs} An example may spend {terms.mean_budget:g} on average. Costs are not subtracted from the utility."
        )
    return costs


def on_states(evidence: Evidence) -> Finding:
    """Which states the policies could choose from, so that a missing one is noticed."""
    graph, n_cues = evidence.graph, len(evidence.cues)
    pilot = ""
    if n_pilot := len(evidence.examples) - len(evidence.judged):
        pilot = (
            f" These states were chosen on {n_pilot:,} of the examples, the pilot, so policies are judged only on the "
            f"other {len(evidence.judged):,}."
        )
    if len(graph) == graph.sizes.max() + 1:
        chain = ", then ".join(evidence.cues[cue] for cue in graph.route(len(graph) - 1))
        return f"The table has one chain of {len(graph)} states.", f"They start from none and add {chain}.{pilot}"
    if evidence.has_every_subset:
        return f"The table has all {len(graph):,} states.", f"They are every subset of {listed(evidence.cues)}.{pilot}"
    by_size = " ".join(_states_of_size(evidence, size) for size in range(1, graph.sizes.max() + 1))
    larger = " No state has more." if graph.sizes.max() < n_cues else ""
    return f"The table has {len(graph):,} of the {1 << n_cues:,} states.", f"One is none. {by_size}{larger}{pilot}"


def _states_of_size(evidence: Evidence, size: int) -> str:
    """It names those that are there, or those that are not if they are fewer."""
    masks, cues = evidence.graph.masks[evidence.graph.sizes == size].tolist(), evidence.cues
    start, possible = f"With {size} {'cue' if size == 1 else 'cues'}:", math.comb(len(cues), size)
    if len(masks) == possible:
        return f"{start} all {possible:,}." if possible > 1 else f"{start} the full state."
    if len(masks) <= possible / 2:
        named = [lattice.state_name(mask, cues) for mask in masks]
        return f"{start} {len(masks):,} of {possible:,} ({first_few(named, MOST_STATES)})."
    every = {sum(1 << cue for cue in members) for members in combinations(range(len(cues)), size)}
    lacking = [lattice.state_name(mask, cues) for mask in sorted(every - set(masks))]
    return f"{start} all but {len(lacking):,} ({first_few(lacking, MOST_STATES)})."


def findings(
    trials: list[Trial], terms: Terms | None, recommended: list[Planner], paths: list[pd.DataFrame]
) -> list[Finding]:
    """What to do in each condition, or why nothing is recommended. Then what would allow more, and the states."""
    evidence, said = trials[0].evidence, []
    unit = unit_of(evidence, terms.price * terms.costs if terms else None)
    for k, (planner, taken) in enumerate(zip(recommended, paths), 1):
        lead = f"For {planner.condition}, " if len(trials) > 1 else "For a new example, "
        file = "planner.json" if k == 1 else f"planner-{k}.json"
        outcome = [on_terms(evidence.cues, terms), *_outcome(planner, unit), f"The policy is saved as {file}."]
        if not isinstance(planner.rule, InOrder):
            outcome.append("To follow it, load that file with cvu.load_planner, and call .next() after each cue.")
        if planner.is_priced_out:
            outcome.insert(1, TOO_DEAR)
        said.append((lead + _instruction(planner, taken), " ".join(outcome)))
        said.append(("How it compares.", " ".join(_reasons(planner, unit))))
    if terms is None:
        text = "The curve shows what each further cue buys. For a policy, give costs in the utility's unit, as in"
        text += f" -p costs {evidence.most_added / 10:.1g}, or a number of cues, as in -p mean_budget 1.5."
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
    return [*said, on_states(evidence)]


def _amount(row: pd.Series, name: str, unit: Unit, sign: int = 1) -> str:
    low, high = sorted(sign * row[[f"{name}_low", f"{name}_high"]])
    return with_interval(sign * row[name], low, high, decimals(name, unit))


def _outcome(planner: Planner, unit: Unit) -> list[str]:
    """What it spends and gets on held-out examples."""
    rows, digits = planner.report.set_index("policy"), decimals("loss", unit)
    own, n_cues = rows.loc[planner.policy], len(planner.cues)
    is_right = "accuracy" in own and pd.notna(own["accuracy"])
    said = [
        f"On held-out examples the policy takes {number(own['cues'], 1)} of the table's {n_cues} cues"
        + (f" and is right {number(own['accuracy'], 1)}% of the time" if is_right else "")
        + f", for a cost of {own['cost']:.3g} and a utility of {number(own['utility'], digits)}."
    ]
    if EVERY_CUE in rows.index and own["cues"] < n_cues:
        whole = rows["cost"][EVERY_CUE]
        saving = number(100 * (1 - own["cost"] / whole) if whole else 0, 0)
        loss = f"loses {_amount(own, 'loss', unit)}"
        if own["loss"] < 0:
            loss = f"even gains {_amount(own, 'loss', unit, -1)}"
        said.append(f"That saves {saving}% of the cost and {loss} in utility, against taking them all.")
    if isinstance(rule := planner.rule, InOrder) and rule.threshold is None:
        cost = sum(planner.costs[planner.cues[k]] for k in rule.order)
        if not np.allclose([cost, len(rule.order)], [own["cost"], own["cues"]], atol=0):
            said.insert(0, f"This set costs {cost:.3g}. But it is a close call, and some folds chose another.")
    return said


def _reasons(planner: Planner, unit: Unit) -> list[str]:
    """Why this policy was chosen and, apart from that, whether its lead is clear."""
    rows, policy, digits = planner.report.set_index("policy"), planner.policy, decimals("net", unit) + 1
    own, nets, said = rows.loc[policy], rows["net"][rows.index.isin(FITS)], []
    if len(nets) > 1:
        reason = "no other policy nets more"
        if not np.isclose(nets.max(), own["net"], rtol=lattice.TIE, atol=0):
            reason = f"it is simpler than “{nets.idxmax()}”, and trails it by under a quarter of a standard error"
        said.append(
            f"In the comparison below, this kind of policy is called “{policy}”. It is recommended because {reason}."
        )
    if policy != FIXED:
        verdict = "clear" if own["over_fixed_low"] > 0 else "not clear"
        said.append(f"Its lead over the best fixed set is {verdict}: {_amount(own, 'over_fixed', unit)}.")
    elif len(nets) > 1:
        rival = nets.drop(FIXED).round(digits + 6).idxmax()
        lead = _amount(rows.loc[rival], "over_fixed", unit)
        verdict = "a clear" if rows["over_fixed_low"][rival] > 0 else "no clear"
        said.append(f"The best of those that adapt, “{rival}”, has {verdict} lead over it. The difference is {lead}.")
    if policy in (ONE_STEP, PLANNER) and THRESHOLD in rows.index:
        lead = _amount(own, "over_threshold", unit)
        said.append(f"Its lead over “threshold”, which keeps one order and stops when confident, is {lead}.")
    # On held-out examples, a policy may overspend a mean budget that the one which peeks keeps.
    shortfall = number(max(0, own["shortfall"]), digits)
    return [*said, f"A policy that peeks at the answer would net at most {shortfall} more."]


def _instruction(planner: Planner, paths: pd.DataFrame) -> str:
    if not isinstance(rule := planner.rule, InOrder):
        longest = planner.states[-1]
        if longest and len(planner.states) == len(longest) + 1:  # it has only one order
            return f"take {', then '.join(longest)}, and stop once the signals predict too little further gain."
        path, share = paths.iloc[0][["path", "share"]]
        return f"let the signals choose each cue, and when to stop. The commonest path ({share:.0f}%) is {path}."
    cues = [planner.cues[k] for k in rule.order]
    if rule.threshold is not None:
        return f"take {', then '.join(cues)}, but stop once the confidence reaches {rule.threshold:.10g}."
    if not cues:
        return "take no cue."
    left = [cue for cue in planner.cues if cue not in cues]
    return f"always take {listed(cues)}" + (f", and leave out {listed(left)}." if left else ".")
