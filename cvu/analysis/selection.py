"""Learned selectors against rules that ignore the scores, all with the paper's matched first action."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.analysis.predictors import Evidence, Selector, gather, training_rows
from cvu.analysis.replanning import TRANSFER, Transfer, transfer_pairs
from cvu.bootstrap import interval
from cvu.experiment import Condition, Experiment, per_scene
from cvu.study import designs

LEARNED = ("linear", "non-linear")
SCORE_FREE = "best score-free rule"
BASELINES = (
    "commit-once",
    "random",
    "best fixed order",
    "best lookup",
    *(f"query only, {kind}" for kind in LEARNED),
    SCORE_FREE,
    "peeking",
)

Rule = Callable[[Evidence, np.ndarray], np.ndarray]  # makes a policy; a fair rule takes only its shape from U
Rules = dict[str, Rule]


def evidence_of(run: Experiment, condition: Condition, template: str | None = None) -> Evidence:
    backbone, mode = condition
    return gather(run.scores[backbone], run.scenes, mode, template or run.template)


def train(run: Experiment) -> dict[Condition, Rules]:
    """Fit every rule, for each condition, on scenes from another seed."""
    training = run.vary(designs.for_training)
    return {condition: fit_rules(evidence_of(training, condition), U) for condition, U in training.utilities().items()}


def fit_rules(evidence: Evidence, U: np.ndarray) -> Rules:
    score_free = _score_free_rules(evidence, U)
    # Judged on the scenes that it was fitted on, the most flexible rule would always win.
    fitted, held_out = slice(0, None, 2), slice(1, None, 2)
    trial = _score_free_rules(evidence.of(fitted), U[fitted])
    best = max(trial, key=lambda name: _earned(trial[name](evidence.of(held_out), U[held_out]), U[held_out]))
    return score_free | {SCORE_FREE: score_free[best]} | {kind: _learned(kind, evidence, U) for kind in LEARNED}


def _score_free_rules(evidence: Evidence, U: np.ndarray) -> Rules:
    first, deltas = policies.first_action(U), lattice.deltas(U)
    order = max(policies.all_orders(U), key=lambda order: _earned(policies.fixed(order, U), U))
    mean_deltas = np.array([deltas[training_rows(first, state), state].mean(0) for state in range(U.shape[1])])
    return {
        "best fixed order": lambda _, u: policies.fixed(order, u),
        "best lookup": lambda _, u: policies.by_priority(mean_deltas[None]).repeat(len(u), axis=0),
        **{f"query only, {kind}": _learned(kind, evidence, U, Evidence.blinded) for kind in LEARNED},
    }


def _learned(
    kind: str, evidence: Evidence, U: np.ndarray, see: Callable[[Evidence], Evidence] = lambda seen: seen
) -> Rule:
    selector = Selector(kind, see(evidence), U, policies.first_action(U))
    return lambda seen, _: policies.by_priority(selector.predict(see(seen)))


def _earned(policy: np.ndarray, U: np.ndarray) -> float:
    return round(float(policies.second_step(policies.first_action(U), policy, U).mean()), 9)


def second_steps(rules: Rules, evidence: Evidence, U: np.ndarray) -> dict[str, np.ndarray]:
    """Each policy's utility after the shared first action and its own second."""
    first = policies.first_action(U)
    chosen = {name: rule(evidence, U) for name, rule in rules.items()}
    chosen |= {"commit-once": policies.commit_once(U), "peeking": policies.greedy(U)}
    earned = {name: policies.second_step(first, policy, U) for name, policy in chosen.items()}
    return earned | {"random": policies.random_second_step(first, U)}


def gains(run: Experiment, rules: dict[Condition, Rules]) -> pd.DataFrame:
    """Each learned policy minus each baseline, scene by scene."""
    pairs = pd.MultiIndex.from_product([LEARNED, BASELINES], names=["policy", "baseline"])
    earned = {key: second_steps(rules[key], evidence_of(run, key), U) for key, U in run.utilities().items()}
    differences = per_scene(
        earned, lambda by: np.column_stack([by[policy] - by[baseline] for policy, baseline in pairs]), pairs
    )
    return interval(run.replanning_boot.mean(differences), "gain")


def transferred_gains(run: Experiment, rules: dict[Condition, Rules]) -> pd.DataFrame:
    """Rules fitted in one condition and run on another's scores: the gain over the best score-free rule."""

    def gain(pair: Transfer) -> np.ndarray:
        chosen = {name: rules[pair.source][name] for name in (*LEARNED, SCORE_FREE)}
        earned = [
            second_steps(chosen, evidence_of(run, pair.target, template), run.utilities(template=template)[pair.target])
            for template in pair.target_wordings(run)
        ]
        return np.mean([np.column_stack([by[policy] - by[SCORE_FREE] for policy in LEARNED]) for by in earned], axis=0)

    cells = {pair: pair for pair in transfer_pairs(run) if pair.transfer != "same"}
    return interval(
        run.replanning_boot.mean(per_scene(cells, gain, pd.Index(LEARNED, name="policy"), TRANSFER)), "gain"
    )


def ranges(transferred: pd.DataFrame) -> pd.DataFrame:
    groups = transferred.assign(found=transferred["low"] > 0).groupby(["scenes", "transfer"], sort=False)
    return groups.agg(
        cells=("gain", "size"), gain_min=("gain", "min"), gain_max=("gain", "max"), above_zero=("found", "sum")
    ).reset_index()
