"""Learned selectors against rules that ignore the scores, all with the same first action."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.analysis.contrast import by_group
from cvu.analysis.predictors import Seen, Selector, gather, training_rows
from cvu.analysis.replanning import TRANSFER, Transfer, transfer_pairs
from cvu.bootstrap import interval
from cvu.experiment import Condition, Experiment, per_scene
from cvu.study import designs

LEARNED = ("linear", "non-linear")
SCORE_FREE = "best score-free rule"
OPENING = "opening"  # the rule for the first cue, where that does not peek
BASELINES = (
    "commit-once",
    "random",
    "best fixed order",
    "best lookup",
    *(f"query only, {kind}" for kind in LEARNED),
    SCORE_FREE,
    "peeking",
)

Rule = Callable[[Seen, np.ndarray], np.ndarray]  # makes a policy; a fair rule takes only its shape from U
Rules = dict[str, Rule]


def evidence_of(run: Experiment, condition: Condition, template: str | None = None) -> Seen:
    backbone, mode = condition
    return gather(run.scores[backbone], run.scenes, mode, template or run.template)


def train(run: Experiment, *, first_peeks: bool = True) -> dict[Condition, Rules]:
    """Fit every rule, for each condition, on scenes from another seed."""
    training = run.vary(designs.for_training)
    return {
        condition: fit_rules(evidence_of(training, condition), U, first_peeks=first_peeks)
        for condition, U in training.utilities().items()
    }


def fit_rules(evidence: Seen, U: np.ndarray, *, first_peeks: bool = True) -> Rules:
    """The first cue is each scene's best, in hindsight; or else always the one that is best on average here."""
    always = None if first_peeks else int(policies.best(lattice.deltas(U)[:, 0].mean(0)))
    score_free = _score_free_rules(evidence, U, always)
    # Judged on the scenes that it was fitted on, the most flexible rule would always win.
    fitted, held_out = slice(0, None, 2), slice(1, None, 2)
    trial = _score_free_rules(evidence.of(fitted), U[fitted], always)
    best = max(trial, key=lambda name: _earned(trial[name](evidence.of(held_out), U[held_out]), U[held_out], always))
    learned = {kind: _learned(kind, evidence, U, always) for kind in LEARNED}
    opening: Rules = {} if always is None else {OPENING: lambda _, u: policies.fixed([always], u)}
    return score_free | {SCORE_FREE: score_free[best]} | learned | opening


def _first(U: np.ndarray, always: int | None) -> np.ndarray:
    return policies.first_action(U) if always is None else np.full(len(U), always)


def _score_free_rules(evidence: Seen, U: np.ndarray, always: int | None) -> Rules:
    first, deltas = _first(U, always), lattice.deltas(U)
    order = max(policies.all_orders(U), key=lambda order: _earned(policies.fixed(order, U), U, always))
    mean_deltas = np.array([deltas[training_rows(first, state), state].mean(0) for state in range(U.shape[1])])
    return {
        "best fixed order": lambda _, u: policies.fixed(order, u),
        "best lookup": lambda _, u: policies.by_priority(mean_deltas[None]).repeat(len(u), axis=0),
        **{f"query only, {kind}": _learned(kind, evidence, U, always, Seen.blinded) for kind in LEARNED},
    }


def _learned(
    kind: str, evidence: Seen, U: np.ndarray, always: int | None, see: Callable[[Seen], Seen] = lambda seen: seen
) -> Rule:
    selector = Selector(kind, see(evidence), U, _first(U, always), after=None if always is None else [always])
    return lambda seen, _: policies.by_priority(selector.predict(see(seen)))


def _earned(policy: np.ndarray, U: np.ndarray, always: int | None) -> float:
    return round(float(policies.second_step(_first(U, always), policy, U).mean()), 9)


def second_steps(rules: Rules, evidence: Seen, U: np.ndarray) -> dict[str, np.ndarray]:
    """Each policy's utility after the shared first action and its own second."""
    chosen = {name: rule(evidence, U) for name, rule in rules.items()}
    first = chosen.pop(OPENING)[:, 0] if OPENING in chosen else policies.first_action(U)
    chosen |= {"commit-once": policies.commit_once(U), "peeking": policies.greedy(U)}
    earned = {name: policies.second_step(first, policy, U) for name, policy in chosen.items()}
    return earned | {"random": policies.random_second_step(first, U)}


def _differences(run: Experiment, rules: dict[Condition, Rules], baselines: Sequence[str]) -> pd.DataFrame:
    pairs = pd.MultiIndex.from_product([LEARNED, baselines], names=["policy", "baseline"])
    earned = {key: second_steps(rules[key], evidence_of(run, key), U) for key, U in run.utilities().items()}
    return per_scene(earned, lambda by: np.column_stack([by[policy] - by[other] for policy, other in pairs]), pairs)


def gains(run: Experiment, rules: dict[Condition, Rules]) -> pd.DataFrame:
    """Each learned policy minus each baseline, scene by scene."""
    return interval(run.replanning_boot.mean(_differences(run, rules, BASELINES)), "gain")


def gains_by_regime(run: Experiment, rules: dict[Condition, Rules]) -> pd.DataFrame:
    """Each learned policy minus the best score-free rule, within each regime."""
    differences = _differences(run, rules, [SCORE_FREE]).droplevel("baseline", axis=1)
    return by_group(differences, run.scenes.regime, run.replanning_boot, "regime", "gain")


def transferred_gains(run: Experiment, rules: dict[Condition, Rules]) -> pd.DataFrame:
    """Rules fitted in one condition and run on another's scores: the gain over the best score-free rule."""

    def gain(pair: Transfer) -> np.ndarray:
        chosen = {name: rule for name, rule in rules[pair.source].items() if name in (*LEARNED, SCORE_FREE, OPENING)}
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
