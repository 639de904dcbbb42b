"""Compare the passes of a pruned tower, as notebooks 21 and 99 do. Every resample is of whole captions."""

import numpy as np
import pandas as pd

from cvu.bootstrap import FEWEST_CLUSTERS, Bootstrap, critical_value, effective_number, interval
from cvu.display.prose import answer, extent, how_many, listed
from cvu.display.tables import with_interval
from cvu.evidence.findings import Finding

PASS = ["backbone", "rule", "ranking", "layer", "kept"]
SETTING = ["backbone", "rule", "layer", "kept"]
RULES = ["attention", "coverage"]
TOO_FEW = f"Intervals take {FEWEST_CLUSTERS} captions, with about as many photographs each."
AT_CHANCE = "A verdict takes a model that clearly beats chance before it is pruned."


class Passes:
    """`scores` has a row for each pass and photograph. `examples` has each tower's view of one photograph."""

    def __init__(self, scores: pd.DataFrame, examples: dict[str, np.ndarray], boot: Bootstrap) -> None:
        self.scores, self.examples, self.boot = scores, examples, boot
        self.time = scores.groupby(PASS, sort=False)["time"].median().astype(float)
        wide = scores.pivot(index=["caption", "photo"], columns=PASS, values=["utility", "correct"]).astype(float)
        captions = wide.index.codes[0]
        self.clusters = effective_number(captions)
        self.has_intervals = self.clusters >= FEWEST_CLUSTERS
        # Draws `[1 + n_boot, pass]`, from the same resamples. So the difference of two columns is paired.
        self.utility = boot.over(captions).mean(wide["utility"][self.time.index])
        self.accuracy = boot.over(captions).mean(100 * wide["correct"][self.time.index])

    def table(self) -> pd.DataFrame:
        table = interval(self.accuracy, "accuracy", clusters=self.clusters, trials=self.clusters)
        table.insert(len(PASS), "utility", self.utility.iloc[0].to_numpy())
        return table.assign(time=self.time.to_numpy())

    def at_chance(self) -> list[str]:
        """The backbones whose unpruned accuracy is not clearly above that of guessing."""
        unpruned = self.table().query("rule == 'all'")
        return list(unpruned.backbone[~(unpruned.low > 100 / self.scores.caption.nunique())])

    def testable(self) -> "Passes | None":
        """The backbones that can get a verdict. In a model that only guesses, a gain says nothing about the picture."""
        others = self.at_chance()
        if not others:
            return self
        examples = {name: example for name, example in self.examples.items() if name not in others}
        return Passes(self.scores[~self.scores.backbone.isin(others)], examples, self.boot) if examples else None

    def primary(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of each tower's middle layer and budget."""
        middle = [(name, each["layer"].item(), len(each["coverage, static"])) for name, each in self.examples.items()]
        return table[pd.MultiIndex.from_frame(table[["backbone", "layer", "kept"]]).isin(middle)]

    def gains(self) -> pd.DataFrame:
        """Conditional minus static: `gain` in utility, and `improvement` in accuracy.

        What is `possible` is the gain of a ranking that loses nothing against the unpruned pass. What is `needed` is
        the gain at which the interval would just reach zero.
        """
        tables = [
            interval(_again_minus_once(draws), name, prefix=f"{name}_", clusters=self.clusters)
            for draws, name in [(self.utility, "gain"), (self.accuracy, "improvement")]
        ]
        table, means = pd.merge(*tables), self.utility.iloc[0]
        once = means.xs("static", level="ranking")[pd.MultiIndex.from_frame(table[SETTING])].to_numpy()
        return table.assign(
            possible=table.backbone.map(_unpruned(self.utility)) - once, needed=table.gain - table.gain_low
        )

    def depth_effect(self) -> pd.DataFrame:
        """For attention, the `gain` after each tower's latest cut minus that after its earliest, over all budgets."""
        by_layer = _again_minus_once(self.utility).xs("attention", axis=1, level="rule").T
        by_layer = by_layer.groupby(["backbone", "layer"]).mean().groupby("backbone")
        return interval((by_layer.last() - by_layer.first()).T, "gain", clusters=self.clusters)

    def over_smaller(self, draws: pd.DataFrame) -> pd.DataFrame:
        """Each ranked pass's `lead` over a smaller picture, whose line is read at the time that the pass takes.

        It is `ahead` or `behind` if the lead exceeds the `needed_lead`, after Bonferroni's correction. The
        `possible_lead` is what it would have if pruning lost nothing.
        """
        leads, possible, unpruned = {}, [], _unpruned(draws)
        for ranked, time in self.time[self.time.index.isin(RULES, "rule")].items():
            sizes = self.time.loc[[ranked[0]], ["resolution", "all"]].sort_values()
            weights = [np.interp(time, sizes, one) for one in np.eye(len(sizes))]
            smaller = draws[sizes.index] @ weights
            leads[ranked] = draws[ranked] - smaller
            possible.append(unpruned[ranked[0]] - smaller.iloc[0])
        lead = pd.concat(leads, axis=1, names=PASS).round(9)  # equal accuracies have to give exactly 0
        table = interval(lead, "lead", clusters=self.clusters).assign(possible_lead=possible)
        needed = critical_value(0.025 / len(table), self.clusters) * lead.std().to_numpy()
        return table.assign(needed_lead=needed, ahead=table.lead > needed, behind=table.lead < -needed)

    def findings(self) -> list[Finding]:
        """Which models get no verdict, and then what ranking again does for the others."""
        if not self.has_intervals:
            return [(f"No verdict. {TOO_FEW}", text) for _, text in (self._on_depth(), self._on_ranking_again())]
        found = []
        if names := self.at_chance():
            chance = f"Among these captions, chance is {100 / self.scores.caption.nunique():.2g}%."
            found.append((f"No verdict for {listed(names)}.", f"{AT_CHANCE} {chance}"))
        if tested := self.testable():
            found += [tested._on_depth(), tested._on_ranking_again()]
        return found

    def _on_depth(self) -> Finding:
        effect = self.depth_effect()
        is_later_better = effect.low > 0
        claim = "Ranking by attention again gains more after a late cut than after an early one"
        only = f"{claim}, for {listed(effect.backbone[is_later_better])}."
        lead = answer(
            is_later_better, f"{claim}.", only, "The gain from ranking again is not shown to grow with depth."
        )
        layers = []
        for layer, rows in self.gains().query("rule == 'attention'").groupby("layer"):
            text = f"After layer {layer} it gains {extent(rows.gain, 2)}"
            if self.has_intervals:
                text += f", and clearly helps in {how_many(rows.gain_low > 0, 'settings')}"
            if (rows.gain_high < 0).any():
                text += f"; in {(rows.gain_high < 0).sum()} it clearly hurts"
            layers.append(f"{text}.")
        return lead, (
            f"Between the latest cut and the earliest, the gain differs by {_each(effect)}. {' '.join(layers)} "
            "We added this comparison after seeing the results on the shop photographs."
        )

    def _on_ranking_again(self) -> Finding:
        gains = self.gains()
        main, control = (self.primary(gains[gains.rule == rule]) for rule in RULES)
        helps, can_tell = main.gain_low > 0, main.possible >= main.needed
        only = f"In the main test, ranking again clearly gains for {listed(main.backbone[helps])}"
        lead = answer(
            helps,
            "Ranking again beats ranking once in the main test.",
            f"{only}, and is not shown to for {listed(main.backbone[~helps])}.",
            "The main test shows no gain from ranking again.",
        )
        if not helps.any() and not can_tell.any():
            lead = "The main test cannot tell whether ranking again gains."
        elif not helps.any() and not (control.gain_low > 0).any():
            lead = "No verdict on ranking again, since the positive control does not gain either."
        text = (
            f"With {extent(main.kept, 0)} tokens kept by attention after layer {extent(main.layer, 0)}, it gains "
            f"{_each(main.rename(columns={'gain_low': 'low', 'gain_high': 'high'}))}. A ranking that lost nothing "
            f"would gain {extent(main.possible, 2)}"
        )
        text += f", and the test needs {extent(main.needed, 2)}." if self.has_intervals else "."
        return lead, text + (self._on_disagreement(main) if helps.any() and not helps.all() else "")

    def _on_disagreement(self, main: pd.DataFrame) -> str:
        """One interval that excludes zero and another that does not are no evidence of a difference."""
        draws = _again_minus_once(self.utility)[pd.MultiIndex.from_frame(main[SETTING])]
        is_helped = (main.gain_low > 0).to_numpy()
        apart = draws.loc[:, is_helped].mean(axis=1) - draws.loc[:, ~is_helped].mean(axis=1)
        both = pd.DataFrame({"apart": apart, "pooled": draws.mean(axis=1)})
        gap, pooled = (
            with_interval(row.gain, row.low, row.high, 2)
            for row in interval(both, "gain", clusters=self.clusters).itertuples()
        )
        return f" Compared afterwards, the models differ by {gap}, and pooled they gain {pooled}."

    def on_time(self) -> Finding:
        """Whether pruning is worth its time. Ask this of the `testable` passes, or of all if there are no intervals."""
        table = self.table()
        ranked = table.merge(self.over_smaller(self.accuracy), on=PASS)
        main = self.primary(ranked.query("rule == 'attention' and ranking == 'conditional'")).set_index("backbone")
        best = ranked[ranked.time <= ranked.backbone.map(main.time)].groupby("backbone").accuracy.max()
        text = (
            f"Unpruned, the accuracy is {extent(table.accuracy[table.rule == 'all'], 0, '%')}. Given "
            f"{extent(100 * main.time, 0, '%')} of that running time, a smaller picture reaches "
            f"{extent(main.accuracy - main.lead, 0, '%')}, and the best pruning at any setting {extent(best, 0, '%')}."
        )
        if not self.has_intervals:
            return f"No verdict. {TOO_FEW}", text
        is_cramped, wins = ranked.possible_lead < ranked.needed_lead, ranked[ranked.ahead]
        behind = ranked[ranked.behind]
        text += (
            f" At that time, pruning that lost nothing would lead by {extent(main.possible_lead, 0, ' points')}, and "
            f"the test needs {extent(main.needed_lead, 0)}. In {how_many(is_cramped, 'comparisons')} it needs more "
            f"than such a lead. After the correction, pruning is ahead in {len(wins) or 'none'}, and behind in "
            f"{len(behind) or 'none'}."
        )
        if len(behind):
            text += f" Attention accounts for {(behind.rule == 'attention').sum() or 'none'} of those losses."
        if len(wins):
            time, right = extent(100 * wins.time, 0, "%"), extent(wins.accuracy, 0, "%")
            return (
                f"Pruning is more accurate than a smaller picture in {how_many(ranked.ahead, 'comparisons')}.",
                f"{text} Pruning wins at {time} of the running time, with {right} right.",
            )
        if ranked.behind.all():
            return "A smaller picture is more accurate than every way of pruning.", text
        if (is_open := is_cramped[~ranked.behind]).mean() > 0.5:
            return (
                "Where pruning is not behind a smaller picture, the test mostly cannot tell which is better.",
                f"{text} In {is_open.sum()} of the other {len(is_open)}, there was too little room to tell.",
            )
        return "No way of pruning is shown to be more accurate than a smaller picture.", text


def _unpruned(draws: pd.DataFrame) -> pd.Series:
    """The estimate for each backbone's unpruned pass."""
    return draws.iloc[0].xs("all", level="rule").groupby("backbone").first()


def _again_minus_once(draws: pd.DataFrame) -> pd.DataFrame:
    again, once = (draws.xs(how, axis=1, level="ranking") for how in ("conditional", "static"))
    return again - once[again.columns]


def _each(table: pd.DataFrame) -> str:
    return listed(
        f"{with_interval(row.gain, row.low, row.high, 2)} nats for {row.backbone}" for row in table.itertuples()
    )
