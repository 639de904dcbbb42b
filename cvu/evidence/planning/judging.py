"""Judge the policies on held-out examples, and recommend the one that nets the most."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from cvu import lattice, policies
from cvu._io.cells import normalise
from cvu._io.errors import InputError, unknown
from cvu.bootstrap import interval
from cvu.evidence import findings
from cvu.evidence.graph import ABSENT
from cvu.evidence.planning import fitting
from cvu.evidence.planning.outcomes import outcomes, resampling
from cvu.evidence.planning.planner import Planner
from cvu.evidence.planning.rules import Rule, walk
from cvu.evidence.planning.terms import Terms
from cvu.evidence.reading import read_evidence
from cvu.evidence.signals import gives_away
from cvu.evidence.table import CONFIDENCE, Evidence
from cvu.parameters import Parameters

FIXED, THRESHOLD, ONE_STEP, PLANNER = "fixed set", "threshold", "one step", "planner"
EVERY_CUE, PEEKING = "every cue", "optimal (peeks)"
FITS: dict[str, Any] = {  # from the simplest
    FIXED: fitting.fixed_set,
    THRESHOLD: fitting.threshold,
    ONE_STEP: partial(fitting.learned, looks_ahead=False),
    PLANNER: partial(fitting.learned, looks_ahead=True),
}
N_FOLDS = 5
NEAR = 0.25  # standard errors. A simpler policy that trails by no more is recommended.
HOPELESS = 1e5  # typical steps below every example's best state
TOO_DEAR = "No cue is worth its cost. If your costs are not in the utility's unit, give a budget."
TO_ADAPT = "Add a column confidence, or columns signal_NAME, with what can be seen in each state without the answer."


def fit_planner(
    table: pd.DataFrame | str | Path,
    costs: float | Mapping[str, float] | None = None,
    *,
    budget: float | None = None,
    mean_budget: float | None = None,
    condition: str | None = None,
    policy: str | None = None,
    n_boot: int = 10_000,
    cues_can_harm: bool = False,
    trust_signals: bool = False,
) -> Planner:
    """Learn which cue to get next and when to stop, from a table of utilities with a `confidence` or `signal_` columns.

    The table has 2 to 32 cues, and any states that are the same for every example. If it has several conditions, choose
    one with `condition`.

    `costs` is one number, or one for each cue by name. The costs are in the utility's unit, and are subtracted from it.
    You can instead give a `budget` that no example may exceed, or a `mean_budget`. The costs are then in the budget's
    unit and are not subtracted, and each cue counts 1 by default.

    The result follows the recommended policy, unless you choose a `policy`: `fixed set`, `threshold`, `one step` or
    `planner`. Its `report` compares them all on held-out examples. A signal that is a monotone function of the utility
    is taken for a leak and refused, unless you `trust_signals`.

    >>> import pandas as pd
    >>> from cvu import fit_planner
    >>> U = {"none": 0, "a": 3, "b": 2, "c": 1, "a+b": 3, "a+c": 4, "b+c": 3, "a+b+c": 4}  # a makes b redundant
    >>> planner = fit_planner(pd.DataFrame({"example": range(30), **U}), costs=0.5)
    >>> planner.policy, planner.next([], {}), planner.next(["a"], {}), planner.next(["a", "c"], {})
    ('fixed set', 'a', 'c', None)
    """
    parameters = Parameters.of(n_boot=n_boot)
    evidence = read_evidence(table, cues_can_harm=cues_can_harm, with_signals=True, any_states=True)
    names = {normalise(name): name for name in evidence.U}
    if condition is None and len(names) > 1:
        raise InputError(f"A planner serves one condition. Pass one of these as `condition`: {', '.join(evidence.U)}.")
    if (key := next(iter(names)) if condition is None else normalise(str(condition))) not in names:
        raise unknown("condition", condition, evidence.U)
    trial = Trial(evidence, names[key], Terms.for_table(evidence, costs, budget, mean_budget), trust_signals)
    planner = trial.planner(parameters, policy)
    if trial.policies == [FIXED]:
        warn(f"Only fixed sets were tried. {TO_ADAPT}", stacklevel=2)
    if planner.is_priced_out:
        warn(TOO_DEAR, stacklevel=2)
    if not planner.report["recommended"].any():
        warn(f"The sample is too small to recommend a policy. {findings.too_few([evidence.n_clusters])}", stacklevel=2)
    return planner


class Trial:
    """One condition of the evidence on some terms, and the policies that its signals allow."""

    def __init__(self, evidence: Evidence, condition: str, terms: Terms, trust_signals: bool = False) -> None:
        self.evidence, self.condition, self.terms = evidence, condition, terms
        self.U, self.seen = evidence.U[condition], evidence.seen[condition]
        self.graph = evidence.graph.within(terms.budget, terms.costs)
        self.unit = replace(evidence, U={condition: self.U}).median_step  # so that other conditions change nothing
        has_a_choice = (self.graph.after != ABSENT).any(1, keepdims=True)
        self.is_shown = ~np.isnan(self.seen[0]) & has_a_choice  # [state, signal]
        shown = [normalise(name) for name, has in zip(evidence.signals, self.is_shown.any(0)) if has]
        self.policies = [name for name in FITS if name != THRESHOLD or CONFIDENCE in shown] if shown else [FIXED]
        for k, name in enumerate(evidence.signals):
            if not trust_signals and gives_away(self.seen[..., k], self.U):
                raise InputError(
                    f"{name} is a monotone function of the utility in every row of the condition '{condition}', so it "
                    "gives the answer away. Drop it. A confidence is the probability of the model's own best guess, "
                    "and not of the right answer. If this one can really be seen without the answer, say so with "
                    "-p trust_signals true, or trust_signals=True from Python."
                )

    def planner(self, parameters: Parameters, policy: str | None = None) -> Planner:
        """Judged on held-out examples, and then fitted on them all."""
        if policy not in (None, *FITS):
            raise unknown("policy", policy, FITS)
        if policy not in (None, *self.policies):
            wanted = CONFIDENCE if policy == THRESHOLD else f"{CONFIDENCE} or signal_NAME"
            raise InputError(f"The policy '{policy}' needs a column {wanted}, with what can be seen in each state.")
        report, terms = self._report(parameters), self.terms
        policy = policy or next(iter(report["policy"][report["recommended"]]), FIXED)
        (rule,) = self._fit(policy, np.arange(len(self.U)), np.array([terms.price]))
        n_read = {FIXED: 0, THRESHOLD: 1}.get(policy)
        return Planner(
            policy=policy,
            condition=self.condition,
            cues=list(self.evidence.cues),
            costs=dict(zip(self.evidence.cues, terms.costs.tolist())),
            budget=terms.budget,
            mean_budget=terms.mean_budget,
            signals=list(self.evidence.signals),
            report=report,
            scored=self.graph.masks.tolist(),
            reads=[np.flatnonzero(shown[:n_read]).tolist() for shown in self.is_shown],
            rule=rule,
        )

    def paths(self, rule: Rule) -> pd.DataFrame:
        """The cues that it takes on this table's examples, from the commonest path to the rarest."""
        found, counts = np.unique(self._walk(rule, np.arange(len(self.U)))[1], axis=0, return_counts=True)
        steps = [[self.evidence.cues[cue] for cue in path if cue != policies.STOP] for path in found]
        paths = [" → ".join(path) or "no cue" for path in steps]
        table = pd.DataFrame({"condition": self.condition, "path": paths, "share": 100 * counts / len(self.U)})
        return table.assign(steps=steps).sort_values("share", ascending=False, kind="stable")

    def _training(self, rows: np.ndarray) -> fitting.Training:
        mean_budget = math.inf if self.terms.mean_budget is None else self.terms.mean_budget
        return fitting.Training(self.U[rows] / self.unit, self.seen, rows, self.graph, self.terms.costs, mean_budget)

    def _fit(self, policy: str, rows: np.ndarray, prices: np.ndarray) -> list[Rule]:
        data, prices = self._training(rows), prices / self.unit
        # A mask such as −1e9 would round the other states' differences away. At this floor it is still hopeless.
        floor = data.U.max(1).min() - HOPELESS * (1 + prices.max() * data.costs.sum())
        np.maximum(data.U, floor, out=data.U)
        return FITS[policy](data, prices)

    def _walk(self, rule: Rule, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return walk(rule, self.graph, rows, lambda rows, state: self.seen[rows, state])

    def ends(self, prices: np.ndarray) -> dict[str, np.ndarray]:
        """Where each policy stops, `[price, judged example]`, when it is fitted without that example's cluster."""
        clusters, judged = self.evidence.clusters, self.evidence.judged
        ends = {name: np.zeros((len(prices), len(self.U)), int) for name in self.policies}
        to_judge = np.unique(clusters[judged])
        for _, fold in KFold(min(N_FOLDS, len(to_judge)), shuffle=True, random_state=0).split(to_judge):
            is_held_out = np.isin(clusters, to_judge[fold])
            for name in self.policies:
                rules = self._fit(name, np.flatnonzero(~is_held_out), prices)
                ends[name][:, is_held_out] = [self._walk(rule, np.flatnonzero(is_held_out))[0] for rule in rules]
        ends = {name: end[:, judged] for name, end in ends.items()}
        ends[PEEKING] = np.array([fitting.peeking(self._training(judged), price / self.unit) for price in prices])
        return ends

    def outcomes(self, end: np.ndarray) -> pd.DataFrame:
        return outcomes(self.evidence, self.condition, end, self.terms.costs, self.terms.price)

    def _report(self, parameters: Parameters) -> pd.DataFrame:
        ends = {name: end[0] for name, end in self.ends(np.array([self.terms.price])).items()}
        if self.graph.has[-1].all():
            ends = {EVERY_CUE: np.full(len(self.evidence.judged), len(self.graph) - 1)} | ends
        by_example = pd.concat({name: self.outcomes(end) for name, end in ends.items()}, axis=1).swaplevel(axis=1)
        by_example.columns.names = ["measure", "policy"]
        draws = resampling(self.evidence, parameters).mean(by_example[["utility", "net"]])
        net, stops = draws["net"], {policy: set(np.unique(end).tolist()) for policy, end in ends.items()}

        def with_interval(draws: pd.DataFrame, name: str, prefix: str) -> pd.DataFrame:
            return interval(draws, name, prefix=prefix, clusters=self.evidence.n_clusters).set_index("policy")

        leads = {"over_fixed": self._lead(net, FIXED, stops), "over_threshold": self._lead(net, THRESHOLD, stops)}
        if EVERY_CUE in ends:
            leads["loss"] = self._lead(-draws["utility"], EVERY_CUE, stops)
        leads["shortfall"] = self._lead(-net, PEEKING, stops)
        fitted = _with_shared_training(net[self.policies])  # the yardsticks were trained on nothing
        parts = [
            with_interval(net.assign(**fitted), "net", ""),
            by_example.mean(skipna=False).unstack("measure", sort=False).drop(columns="net"),
            *(with_interval(lead, name, f"{name}_") for name, lead in leads.items()),
        ]
        report = pd.concat(parts, axis=1).rename_axis(columns=None).reset_index(names="policy")
        report.insert(0, "condition", self.condition)
        best = net[self.policies].iloc[0].idxmax()
        chosen = recommend(self._lead(net[self.policies], best, stops))
        return report.assign(recommended=(report["policy"] == chosen) & report["low"].notna())

    def _lead(self, draws: pd.DataFrame, over: str, stops: dict[str, set[int]]) -> pd.DataFrame:
        """Draws of each policy minus the one called `over`, which allow for two things that resampling cannot see.

        `draws` is `[1 + n_boot, policy]`, and `stops` has the states in which each policy has stopped.
        """
        gap = draws.sub(draws.get(over, np.nan), axis=0)
        gap = gap.mask(gap.abs() < lattice.TIE * self.unit, 0)
        stakes = [self._at_stake(stops[policy] | stops.get(over, set())) for policy in gap]
        return _with_shared_training(_with_unseen_examples(gap, stakes, len(self.evidence.judged)))

    def _at_stake(self, states: set[int]) -> float:
        """What an example typically gains or loses by stopping in another of these states than the fullest.

        Each difference is weighted by its size, so that the many examples with nothing to lose do not hide the few.
        """
        fullest = max(sorted(states), key=self.graph.sizes.__getitem__)
        total = squares = 0.0
        for state in states:
            difference = np.abs(self.U[:, state] - self.U[:, fullest])
            total, squares = total + difference.sum(), squares + difference @ difference
        return squares / total if total else 0


def _with_unseen_examples(gap: pd.DataFrame, stakes: list[float], n_examples: int) -> pd.DataFrame:
    """Widen the draws for rare examples that the sample has missed.

    To skip a cue is a sure saving and a rare loss. A sample without that loss makes the saving look certain, and so
    does every resample of it. So each resample gets about one gain and one loss more, of the size that is at stake.
    """
    n_gains, n_losses = np.random.RandomState(0).poisson(size=(len(gap) - 1, 2)).T
    differs = gap.any()  # a policy that always does the same as the other has nothing at stake
    widened = gap.copy()
    widened.iloc[1:] += np.outer(n_gains - n_losses, stakes * differs) / n_examples
    return widened


def _with_shared_training(draws: pd.DataFrame) -> pd.DataFrame:
    """Double the variance of the draws.

    Resampling takes the examples for independent, but each fold has trained the policies that the others judge. Where
    the fits are unstable, that can double the variance.
    """
    estimate = draws.iloc[0]
    return estimate + np.sqrt(2) * (draws - estimate)


def recommend(leads: pd.DataFrame) -> str:
    """The simplest policy that is near the best. `leads[1 + n_boot, policy]` are draws of each one minus the best."""
    estimate, standard_error = leads.iloc[0], leads.iloc[1:].std()
    return (-estimate <= NEAR * standard_error).idxmax()
