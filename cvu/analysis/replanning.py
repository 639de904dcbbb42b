"""What it is worth to rank the cues again after the first.

Replanning reads the utilities that it is trying to raise, so judged by those it cannot lose. The paper therefore lets
one condition, the *source*, choose the cues, and another, the *evaluator*, score that choice.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.analysis.contrast import Utilities, side_by_side
from cvu.bootstrap import interval
from cvu.experiment import Condition, Experiment, per_scene, stacked
from cvu.scores import MODES, other_mode
from cvu.study.derangement import deranged
from cvu.study.scenes import Scenes


class Transfer(NamedTuple):
    """One condition chooses, and another judges."""

    transfer: str  # what differs between them: mode, wording or backbone; or they are the same
    source_backbone: str
    source_mode: str
    target_backbone: str
    target_mode: str

    @property
    def source(self) -> Condition:
        return self.source_backbone, self.source_mode

    @property
    def target(self) -> Condition:
        return self.target_backbone, self.target_mode

    def target_wordings(self, run: Experiment) -> list[str]:
        if self.transfer != "wording":
            return [run.template]
        return [template for template in run.scores[self.target_backbone].templates if template != run.template]


TRANSFER = list(Transfer._fields)
Transfers = dict[Transfer, tuple[np.ndarray, list[np.ndarray]]]  # the source's U, and its evaluators'
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (source, evaluator) → a number for each scene


def order_aucs(U: Utilities, names: tuple[str, ...]) -> pd.DataFrame:
    """`[scene, condition × order]`: the area under the utility curve of each fixed order."""
    orders = list(permutations(range(len(names))))
    columns = pd.Index([" > ".join(names[k] for k in order) for order in orders], name="order")
    return per_scene(U, fixed_order_aucs, columns)


def fixed_order_aucs(U: np.ndarray) -> np.ndarray:
    """`U[scene, state]` → `[scene, order]`."""
    return np.column_stack([policies.auc(policies.fixed(order, U), U) for order in policies.all_orders(U)])


def adaptive_advantage(run: Experiment) -> pd.DataFrame:
    """Appendix D: the greedy order against the fixed order that is best on average."""
    U = run.utilities()
    fixed = order_aucs(U, run.names)
    winners = fixed.mean().groupby(["backbone", "mode"], sort=False).idxmax()
    advantage = per_scene(U, lambda u: policies.auc(policies.greedy(u), u)) - fixed[list(winners)].to_numpy()
    table = interval(run.boot.mean(advantage), "advantage")
    table.insert(2, "best_order", [order for _, _, order in winners])
    interaction = interval(run.boot.contrast(advantage, run.scenes.positive), "interaction", prefix="interaction_")
    return run.marked(table.merge(interaction))


def transfer_pairs(run: Experiment) -> list[Transfer]:
    conditions = [(backbone, mode) for backbone in run.scores for mode in MODES]
    reworded = [(backbone, mode) for backbone, mode in conditions if len(run.scores[backbone].templates) > 1]
    return [
        *(Transfer("mode", backbone, mode, backbone, other_mode(mode)) for backbone, mode in conditions),
        *(Transfer("wording", *condition, *condition) for condition in reworded),
        *(Transfer("backbone", a, mode, b, mode) for a, b in permutations(run.scores, 2) for mode in MODES),
        *(Transfer("same", *condition, *condition) for condition in conditions),
    ]


def transfers(run: Experiment, scenes: Scenes | None = None) -> Transfers:
    """Pair each condition that chooses with the conditions that judge its choice."""
    U = cache(partial(run.utilities, scenes))  # by wording
    return {
        pair: (U(run.template)[pair.source], [U(wording)[pair.target] for wording in pair.target_wordings(run)])
        for pair in transfer_pairs(run)
    }


def measure(cells: Transfers, of: Measure) -> pd.DataFrame:
    """A row for each scene. Several evaluators are averaged within the scene."""
    means = {pair: np.mean([of(source, each) for each in judges], axis=0) for pair, (source, judges) in cells.items()}
    return per_scene(means, np.asarray, levels=TRANSFER)


def gain(source: np.ndarray, evaluator: np.ndarray) -> np.ndarray:
    """`[scene]`: replanning minus commit-once after two steps, from two `U[scene, state]`.

    The source makes every choice, and the evaluator only scores.
    """
    return _over_commit_once(source, evaluator, policies.greedy(source))


def _over_commit_once(source: np.ndarray, evaluator: np.ndarray, policy: np.ndarray) -> np.ndarray:
    first, commit = policies.first_action(source), policies.commit_once(source)
    return policies.second_step(first, policy, evaluator) - policies.second_step(first, commit, evaluator)


def agreement(source: np.ndarray, evaluator: np.ndarray) -> np.ndarray:
    """`[scene]`: 100 where, after the source's first action, the evaluator would take the same second one."""
    rows, state = np.arange(len(source)), 1 << policies.first_action(source)
    return 100.0 * (policies.greedy(source) == policies.greedy(evaluator))[rows, state]


def table5(run: Experiment, cells: Transfers | None = None, gain: Measure = gain) -> pd.DataFrame:
    """A row for each transfer: the gain of replanning, and how often the evaluator agrees with its second choice."""
    cells, boot = cells or transfers(run), run.replanning_boot
    table = boot.in_parts(lambda gains: interval(boot.mean(gains), "gain"), measure(cells, gain))
    return run.marked(table.assign(agreement=measure(cells, agreement).mean().to_numpy()))


def table2(table5: pd.DataFrame) -> pd.DataFrame:
    """The ranges of Table 5."""
    across = table5[table5["transfer"] != "same"].groupby("transfer", sort=False)
    return across.agg(
        cells=("gain", "size"),
        gain_min=("gain", "min"),
        gain_max=("gain", "max"),
        agreement_min=("agreement", "min"),
        agreement_max=("agreement", "max"),
    ).reset_index()


def switches(U: np.ndarray, epsilon: float) -> np.ndarray:
    """`[scene]`: whether a remaining pair reverses after the first action that the policy really takes."""
    history = np.array([comparison.history for comparison in lattice.comparisons(lattice.n_attributes(U))])
    after_first = 1 << policies.first_action(U)
    is_met = history == after_first[:, None]  # [scene, comparison]
    return (lattice.reversals(U, epsilon) & is_met).any(1)


def opportunity_draws(run: Experiment, gain: Measure = gain) -> pd.DataFrame:
    """The opportunity gain: each condition judges its own choice, which makes it an upper bound."""
    return run.replanning_boot.mean(per_scene(run.utilities(), lambda u: gain(u, u)))


def opportunity(run: Experiment, gain: Measure = gain) -> pd.DataFrame:
    """The opportunity gain, and how often the policy meets a reversal."""
    switched = run.replanning_boot.mean(per_scene(run.utilities(), lambda u: 100 * switches(u, run.epsilon)))
    table = interval(opportunity_draws(run, gain), "gain")
    rates = interval(switched, "switch_rate", prefix="switch_rate_", trials=len(run.scenes))
    return run.marked(table.merge(rates))


def gain_by_sign(run: Experiment, cells: Transfers | None = None, gain: Measure = gain) -> pd.DataFrame:
    """A row for each transfer: its gain in positive scenes, that in negative ones, and their difference."""
    gains, positive = measure(cells or transfers(run), gain), run.scenes.positive
    boot = run.replanning_boot
    table = boot.in_parts(lambda part: interval(boot.contrast(part, positive), "gain_contrast"), gains)
    table.insert(len(TRANSFER), "gain_positive", gains[positive].mean().to_numpy())
    table.insert(len(TRANSFER) + 1, "gain_negative", gains[~positive].mean().to_numpy())
    return run.marked(table)


def random_gain(source: np.ndarray, evaluator: np.ndarray) -> np.ndarray:
    """As `gain`, for a second cue that is taken at random."""
    first, commit = policies.first_action(source), policies.commit_once(source)
    return policies.random_second_step(first, evaluator) - policies.second_step(first, commit, evaluator)


def last_attribute_gain(source: np.ndarray, evaluator: np.ndarray) -> np.ndarray:
    """Best first, then the study's last attribute. If that came first, do as commit-once does."""
    priority = lattice.deltas(source)[:, :1].copy()
    priority[..., -1] = np.inf
    return _over_commit_once(source, evaluator, policies.by_priority(priority))


def baselines(run: Experiment, *, wrong_queries: bool = True) -> pd.DataFrame:
    """What trivial rules gain over commit-once, and replanning's paired advantage over each.

    Wrong queries are another task, on another scale: only the sign of their `baseline_gain` means something, and
    they get no difference.
    """
    cells = transfers(run)
    gains = {
        "random second action": measure(cells, random_gain),
        f"best first, then {run.names[-1]}": measure(cells, last_attribute_gain),
    }
    if wrong_queries and (control := deranged(run.study, run.scenes)) is not None:
        gains["deranged queries"] = measure(transfers(run, control), gain)
    replanned, boot = measure(cells, gain), run.replanning_boot

    def compare(*values: pd.DataFrame) -> pd.DataFrame:
        ours, theirs = map(boot.mean, values)
        return side_by_side({"gain": ours, "baseline_gain": theirs}).merge(interval(ours - theirs, "gain_difference"))

    table = stacked({name: boot.in_parts(compare, replanned, values) for name, values in gains.items()}, "rule")
    table.loc[table["rule"] == "deranged queries", ["gain_difference", "low", "high"]] = np.nan
    return run.marked(table)


def under_wrong_queries(run: Experiment, gain: Measure = gain) -> pd.DataFrame:
    """Both halves of the paper's evidence, with deranged queries: each transfer's `gain`, and its `gain_contrast`.

    Empty if the scenes have no derangement.
    """
    if (control := deranged(run.study, run.scenes)) is None:
        return pd.DataFrame()
    cells = transfers(run, control)
    return both_halves(table5(run, cells, gain), gain_by_sign(run, cells, gain))


def both_halves(gains: pd.DataFrame, by_sign: pd.DataFrame) -> pd.DataFrame:
    """`table5` beside `gain_by_sign`. The paper reports that each transfer gains, and more so in positive scenes."""
    by_sign = by_sign.rename(columns={"low": "gain_contrast_low", "high": "gain_contrast_high"})
    return gains.merge(by_sign).query("transfer != 'same'")
