"""Compare the passes of a pruned tower, as notebooks 21 and 99 do. Every resample is of whole captions."""

import numpy as np
import pandas as pd

from cvu.bootstrap import FEWEST_CLUSTERS, Bootstrap, critical_value, effective_number, interval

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
            interval(again_minus_once(draws), name, prefix=f"{name}_", clusters=self.clusters)
            for draws, name in [(self.utility, "gain"), (self.accuracy, "improvement")]
        ]
        table, means = pd.merge(*tables), self.utility.iloc[0]
        once = means.xs("static", level="ranking")[pd.MultiIndex.from_frame(table[SETTING])].to_numpy()
        return table.assign(
            possible=table.backbone.map(_unpruned(self.utility)) - once, needed=table.gain - table.gain_low
        )

    def depth_effect(self) -> pd.DataFrame:
        """For attention, the `gain` after each tower's latest cut minus that after its earliest, over all budgets."""
        by_layer = again_minus_once(self.utility).xs("attention", axis=1, level="rule").T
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


def _unpruned(draws: pd.DataFrame) -> pd.Series:
    """The estimate for each backbone's unpruned pass."""
    return draws.iloc[0].xs("all", level="rule").groupby("backbone").first()


def again_minus_once(draws: pd.DataFrame) -> pd.DataFrame:
    """Draws of each conditional ranking, minus those of the static one with the same `SETTING`."""
    again, once = (draws.xs(how, axis=1, level="ranking") for how in ("conditional", "static"))
    return again - once[again.columns]
