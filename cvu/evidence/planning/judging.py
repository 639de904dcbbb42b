"""Judge the policies on held-out examples, and recommend the simplest that is not clearly worse than another."""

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
from cvu.analysis.costs import costs_of, state_costs
from cvu.bootstrap import Bootstrap, interval
from cvu.evidence import findings
from cvu.evidence.planning import fitting
from cvu.evidence.planning.planner import Planner
from cvu.evidence.planning.rules import Rule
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
HOPELESS = 1e5  # typical steps below every example's best state
TO_ADAPT = "Add a column confidence, or columns signal_NAME, with what can be seen in each state without the answer."


def fit_planner(
    table: pd.DataFrame | str | Path,
    costs: float | Mapping[str, float],
    *,
    condition: str | None = None,
    policy: str | None = None,
    n_boot: int = 10_000,
    cues_can_harm: bool = False,
) -> Planner:
    """Learn what to acquire next and when to stop, from a table of utilities with a `confidence` or `signal_` columns.

    `costs` are in the utility's unit: one number, or one for each cue by name. A table of several conditions needs one
    named. The result follows the recommended policy, or the `policy` that is given: `fixed set`, `threshold`,
    `one step` or `planner`. Its `report` compares them on held-out examples.

    >>> U = {"none": 0, "a": 3, "b": 2, "c": 1, "a+b": 3, "a+c": 4, "b+c": 3, "a+b+c": 4}  # a makes b redundant
    >>> planner = fit_planner(pd.DataFrame({"example": range(30), **U}), costs=0.5)
    >>> planner.policy, planner.next([], {}), planner.next(["a"], {}), planner.next(["a", "c"], {})
    ('fixed set', 'a', 'c', None)
    """
    parameters = Parameters.of(n_boot=n_boot)
    evidence = read_evidence(table, cues_can_harm=cues_can_harm, with_signals=True)
    names = {normalise(name): name for name in evidence.U}
    if condition is None and len(names) > 1:
        raise InputError(f"A planner serves one condition. Give condition, as one of {', '.join(evidence.U)}.")
    if (key := next(iter(names)) if condition is None else normalise(str(condition))) not in names:
        raise unknown("condition", condition, evidence.U)
    trial = Trial(evidence, names[key])
    planner = trial.planner(costs_of(costs, evidence.cues), parameters, policy)
    if trial.policies == [FIXED]:
        warn(f"Only fixed sets were tried. {TO_ADAPT}", stacklevel=2)
    if not planner.report["recommended"].any():
        warn(f"The sample is too small to recommend a policy. {findings.too_few([evidence.n_clusters])}", stacklevel=2)
    return planner


class Trial:
    """One condition of the evidence, and the policies that its signals allow."""

    def __init__(self, evidence: Evidence, condition: str) -> None:
        self.evidence, self.condition = evidence, condition
        self.U, self.seen = evidence.U[condition], evidence.seen[condition]
        self.unit = replace(evidence, U={condition: self.U}).median_step  # so that other conditions change nothing
        self.is_shown = ~np.isnan(self.seen[0])  # [state, signal]
        self.is_shown[-1] = False  # with every cue, nothing is left to decide
        shown = [normalise(name) for name, has in zip(evidence.signals, self.is_shown.any(0)) if has]
        self.policies = [name for name in FITS if name != THRESHOLD or CONFIDENCE in shown] if shown else [FIXED]
        for k, name in enumerate(evidence.signals):
            if gives_away(self.seen[..., k], self.U):
                raise InputError(
                    f"{name} is a monotone function of the utility in every row of the condition '{condition}', so it "
                    "gives the answer away. Drop it. A confidence is the probability of the model's own best guess, "
                    "and not of the right answer."
                )

    def planner(self, costs: np.ndarray, parameters: Parameters, policy: str | None = None) -> Planner:
        """Judged on held-out examples, and then fitted on them all."""
        if policy not in (None, *FITS):
            raise unknown("policy", policy, FITS)
        if policy not in (None, *self.policies):
            wanted = CONFIDENCE if policy == THRESHOLD else f"{CONFIDENCE} or signal_NAME"
            raise InputError(f"The policy '{policy}' needs a column {wanted}, with what can be seen in each state.")
        report = self._report(costs, parameters)
        policy = policy or next(iter(report["policy"][report["recommended"]]), FIXED)
        (rule,) = self._fit(policy, np.arange(len(self.U)), costs[None])
        n_read = {FIXED: 0, THRESHOLD: 1}.get(policy)
        reads = [np.flatnonzero(shown[:n_read]).tolist() for shown in self.is_shown]
        cues, signals = list(self.evidence.cues), list(self.evidence.signals)
        return Planner(policy, self.condition, cues, dict(zip(cues, costs.tolist())), signals, report, reads, rule)

    def paths(self, rule: Rule) -> pd.DataFrame:
        """The cues that it takes on this table's examples, from the commonest path to the rarest."""
        actions = self._actions(rule, np.arange(len(self.U)))
        found, counts = np.unique(policies.along(actions, actions), axis=0, return_counts=True)
        steps = [[self.evidence.cues[cue] for cue in path if cue != policies.STOP] for path in found]
        paths = [" → ".join(path) or "no cue" for path in steps]
        table = pd.DataFrame({"condition": self.condition, "path": paths, "share": 100 * counts / len(self.U)})
        return table.assign(steps=steps).sort_values("share", ascending=False, kind="stable")

    def _fit(self, policy: str, rows: np.ndarray, costs: np.ndarray) -> list[Rule]:
        U, costs = self.U[rows] / self.unit, costs / self.unit
        # A mask such as −1e9 would round the other states' differences away. At this floor it is still hopeless.
        floor = U.max(1).min() - HOPELESS * (1 + costs.sum(1).max())
        return FITS[policy](fitting.Training(np.maximum(U, floor, out=U), self.seen, rows), costs)

    def _actions(self, rule: Rule, rows: np.ndarray) -> np.ndarray:
        """`action[example, state]`, as `policies` takes it."""
        return np.column_stack([rule.act(state, self.seen[rows, state]) for state in range(self.U.shape[1])])

    def ends(self, costs: np.ndarray) -> dict[str, np.ndarray]:
        """From `costs[price, cue]`, where each policy stops, `[price, example]`, when fitted without that cluster."""
        clusters = self.evidence.clusters
        ends = {name: np.full((len(costs), len(self.U)), self.U.shape[1] - 1) for name in [EVERY_CUE, *self.policies]}
        folds = KFold(min(N_FOLDS, clusters.max() + 1), shuffle=True, random_state=0)
        for fold in folds.split(np.unique(clusters)):
            training, held_out = (np.flatnonzero(np.isin(clusters, part)) for part in fold)
            for name in self.policies:
                rules = self._fit(name, training, costs)
                ends[name][:, held_out] = [policies.rollout(self._actions(rule, held_out))[:, -1] for rule in rules]
        ends[PEEKING] = np.array([policies.best((self.U - state_costs(paid)) / self.unit) for paid in costs])
        return ends

    def utility(self, end: np.ndarray) -> np.ndarray:
        return self.U[np.arange(len(end)), end]

    def _report(self, costs: np.ndarray, parameters: Parameters) -> pd.DataFrame:
        ends = pd.DataFrame({name: end[0] for name, end in self.ends(costs[None]).items()})
        utility, spent = ends.apply(self.utility), ends.apply(state_costs(costs).take)
        boot = Bootstrap(parameters.n_boot, parameters.load_study().bootstrap_seed).over(self.evidence.clusters)
        draws = boot.mean(pd.concat({"utility": utility, "net": utility - spent}, axis=1, names=["measure", "policy"]))
        net, stops = draws["net"], {policy: set(ends[policy].unique().tolist()) for policy in ends}
        parts = [
            interval(net, "net", clusters=self.evidence.n_clusters).set_index("policy"),
            pd.DataFrame(
                {"cues": ends.apply(np.bitwise_count).mean(), "cost": spent.mean(), "utility": utility.mean()}
            ),
            self._lead(net, FIXED, "over_fixed", stops),
            self._lead(net, THRESHOLD, "over_threshold", stops),
            self._lead(-draws["utility"], EVERY_CUE, "loss", stops),
            self._lead(-net, PEEKING, "shortfall", stops),
        ]
        report = pd.concat(parts, axis=1).reset_index(names="policy")
        report.insert(0, "condition", self.condition)
        leads = {name: self._lead(net[self.policies], name, "lead", stops) for name in self.policies}
        return report.assign(recommended=(report["policy"] == recommend(leads)) & report["low"].notna())

    def _lead(self, draws: pd.DataFrame, over: str, name: str, stops: dict[str, set[int]]) -> pd.DataFrame:
        """Each policy minus the one called `over`. Its interval allows for two things that resampling cannot see.

        `draws` is `[1 + n_boot, policy]`, and `stops` has the states in which each policy has stopped.
        """
        gap = draws.sub(draws.get(over, np.nan), axis=0)
        gap = gap.mask(gap.abs() < lattice.TIE * self.unit, 0)
        stakes = [self._at_stake(stops[policy] | stops.get(over, set())) for policy in gap]
        gap = _with_unseen_examples(gap, stakes, len(self.U))
        gap = _with_shared_training(gap)
        return interval(gap, name, prefix=f"{name}_", clusters=self.evidence.n_clusters).set_index("policy")

    def _at_stake(self, states: set[int]) -> float:
        """What an example typically gains or loses by stopping in another of these states than the fullest.

        Each difference is weighted by its size, so that the many examples with nothing to lose do not hide the few.
        """
        fullest = max(sorted(states), key=int.bit_count)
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


def _with_shared_training(gap: pd.DataFrame) -> pd.DataFrame:
    """Double the variance of the draws.

    Resampling takes the examples for independent, but each fold has trained the policies that the others judge. Where
    the fits are unstable, that can double the variance.
    """
    estimate = gap.iloc[0]
    return estimate + np.sqrt(2) * (gap - estimate)


def recommend(leads: Mapping[str, pd.DataFrame]) -> str:
    """The simplest policy that none clearly leads, and no simpler one leads at all. `leads[x]` are those over x."""

    def is_beaten(name: str) -> bool:
        any_leads_clearly = (leads[name]["lead_low"] > 0).any()
        a_simpler_one_leads = (leads[name]["lead"][:name] > 0).any()
        return any_leads_clearly or a_simpler_one_leads

    return next(name for name in leads if not is_beaten(name))
