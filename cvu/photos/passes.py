"""Compare the passes of a pruned tower, as notebooks 21 and 99 do. Every resample is of whole captions."""

import numpy as np
import pandas as pd

from cvu.bootstrap import FEWEST_CLUSTERS, Bootstrap, critical_value, effective_number, interval
from cvu.display.prose import answer, extent, how_many, listed
from cvu.display.tables import with_interval

PASS = ["backbone", "rule", "ranking", "layer", "kept"]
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
        """Conditional minus static: `gain` in utility, and `improvement` in accuracy."""
        tables = []
        for draws, name in [(self.utility, "gain"), (self.accuracy, "improvement")]:
            again, once = (draws.xs(how, axis=1, level="ranking") for how in ("conditional", "static"))
            tables.append(interval(again - once[again.columns], name, prefix=f"{name}_", clusters=self.clusters))
        return pd.merge(*tables)

    def over_smaller(self, draws: pd.DataFrame) -> pd.DataFrame:
        """Each ranked pass's `lead` over a smaller picture, whose line is read at the time that the pass takes.

        It is `ahead` or `behind` if the lead exceeds what is `needed` after Bonferroni's correction.
        """
        leads = {}
        for ranked, time in self.time[self.time.index.isin(RULES, "rule")].items():
            sizes = self.time.loc[[ranked[0]], ["resolution", "all"]].sort_values()
            weights = [np.interp(time, sizes, one) for one in np.eye(len(sizes))]
            leads[ranked] = draws[ranked] - draws[sizes.index] @ weights
        lead = pd.concat(leads, axis=1, names=PASS).round(9)  # equal accuracies have to give exactly 0
        table = interval(lead, "lead", clusters=self.clusters)
        needed = critical_value(0.025 / len(table), self.clusters) * lead.std().to_numpy()
        return table.assign(needed=needed, ahead=table.lead > needed, behind=table.lead < -needed)

    def findings(self, *, briefly: bool = False) -> list[tuple[str, str]]:
        """On ranking again, and on whether pruning is worth its time. `briefly` keeps to the primary setting."""
        if self.has_intervals and (names := self.at_chance()):
            chance = f"Among these captions, chance is {100 / self.scores.caption.nunique():.2g}%."
            tested = self.testable()
            others = tested.findings(briefly=briefly) if tested else []
            return [(f"No verdict for {listed(names)}.", f"{AT_CHANCE} {chance}"), *others]
        found = [self._on_ranking_again(briefly), self._on_time(briefly)]
        return found if self.has_intervals else [(f"No verdict. {TOO_FEW}", text) for _, text in found]

    def _on_ranking_again(self, briefly: bool) -> tuple[str, str]:
        gains = self.gains()
        main, control = (self.primary(gains[gains.rule == rule]) for rule in RULES)
        helps = main.gain_low > 0
        only = f"In the main test, the gain from ranking again excludes zero only for {listed(main.backbone[helps])}."
        lead = answer(
            helps,
            "Ranking again beats ranking once in the main test.",
            only,
            "The main test shows no gain from ranking again.",
        )
        if not helps.any() and not (control.gain_low > 0).any():
            lead = "No verdict on ranking again, since the positive control does not gain either."
        each = [f"{with_interval(r.gain, r.gain_low, r.gain_high, 2)} nats for {r.backbone}" for r in main.itertuples()]
        if briefly:
            return lead, f"It gains {listed(each)}."
        by_layer = gains.query("rule == 'attention'").groupby("layer").gain
        return lead, (
            f"With {extent(main.kept, 0)} tokens kept by attention after layer {extent(main.layer, 0)}, it gains "
            f"{listed(each)}. Over all numbers of tokens, it gains "
            f"{listed(f'{extent(gain, 2)} after layer {layer}' for layer, gain in by_layer)}."
        )

    def _on_time(self, briefly: bool) -> tuple[str, str]:
        table = self.table()
        ranked = table.merge(self.over_smaller(self.accuracy), on=PASS)
        main = self.primary(ranked.query("rule == 'attention' and ranking == 'conditional'")).set_index("backbone")
        best = ranked[ranked.time <= ranked.backbone.map(main.time)].groupby("backbone").accuracy.max()
        text = (
            f"Unpruned, the accuracy is {extent(table.accuracy[table.rule == 'all'], 0, '%')}. Given "
            f"{extent(100 * main.time, 0, '%')} of that running time, a smaller picture reaches "
            f"{extent(main.accuracy - main.lead, 0, '%')}, and the best pruning at any setting {extent(best, 0, '%')}."
        )
        if self.has_intervals:
            attention, wins = ranked[ranked.rule == "attention"], ranked[ranked.ahead]
            if not briefly:
                text += (
                    f" Pruning is clearly behind in {how_many(ranked.behind, 'cases')}, {attention.behind.sum()} of "
                    f"them by attention. For that rule, a clear lead takes {extent(attention.needed, 0, ' points')}."
                )
            if len(wins):
                time, right = extent(100 * wins.time, 0, "%"), extent(wins.accuracy, 0, "%")
                return (
                    f"Pruning is more accurate than a smaller picture in {how_many(ranked.ahead, 'cases')}.",
                    f"{text} Pruning wins at {time} of the running time, with {right} right.",
                )
        return answer(
            ranked.behind,
            yes="A smaller picture is more accurate than every way of pruning.",
            partly="No way of pruning is clearly more accurate than a smaller picture.",
            no="No difference between pruning and a smaller picture survives the correction.",
        ), text
