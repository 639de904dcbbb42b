"""Figures that each serve one result."""

import math
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns

from cvu.display.columns import heading
from cvu.plots.charts import intervals
from cvu.plots.layout import (
    BLUE,
    GREY,
    ORANGE,
    WIDTH,
    Columns,
    Figure,
    groups,
    label_axes,
    label_of,
    legend,
    look,
    panels,
    style,
    wrap,
)


@style()
def reversal_plane(points: pd.DataFrame, epsilon: float, panel: Columns = ("backbone", "mode")) -> Figure:
    """d(∅) against d(H). A reversal is a point in one of the two shaded quadrants. Ties get a colour of their own."""
    ties = points.get("oracle_ties", False)
    kinds = np.select([points["oracle_reverses"], ties], ["reverses this pair", "has a tie"], "keeps its order")
    parts = groups(points.assign(_oracle=kinds), panel)
    # Blue is "built to reverse" and orange "not", as in Figure 2.
    looks = {"reverses this pair": (BLUE, "^"), "keeps its order": (ORANGE, "s"), "has a tie": ("#222222", "o")}
    height, most = (2.1, 4) if len(parts) > 4 else (3.0, 2)
    figure, axes = panels(len(parts), height, most=most, is_square=True, sharex=True, sharey=True)
    reach = max(1.15 * points[["before", "after"]].abs().quantile(0.998).max(), 2 * epsilon, 0.1)
    for ax, (title, part) in zip(axes, parts.items()):
        for sign in (1, -1):
            ax.fill_between([sign * epsilon, sign * reach], -sign * epsilon, -sign * reach, color="#eeeeee", lw=0)
        for kind, (color, marker) in looks.items():
            chosen = part[part["_oracle"] == kind]
            ax.plot(chosen["before"], chosen["after"], marker, ms=2.4, mew=0, alpha=0.5, color=color, rasterized=True)
            ax.plot([], [], marker, color=color, label=f" the oracle {kind}" if len(chosen) else "")
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach), title=wrap(title, 22 if len(parts) > 4 else 44))
    label_axes(
        figure, "d(∅): lead of one attribute over the other at the start (nats)", "d(H): the lead after H (nats)"
    )
    legend(figure)
    return figure


@style()
def resamples(draws: np.ndarray, low: float, high: float, name: str) -> Figure:
    """A histogram of a statistic's draws. Those inside the interval are blue."""
    figure, (ax,) = panels(1, 1.5)
    draws = draws[np.isfinite(draws)].round(9)
    is_inside = (draws >= round(low, 9)) & (draws <= round(high, 9))
    colors = {True: BLUE, False: "#bbbbbb"}
    options = {"multiple": "stack", "alpha": 1, "shrink": 0.85, "linewidth": 0, "legend": False}
    sns.histplot(x=draws, hue=is_inside, palette=colors, bins=_whole_steps(draws), ax=ax, **options)
    ax.set(xlabel=heading(name), ylabel="resamples", ylim=(0, None))
    return figure


def _whole_steps(draws: np.ndarray, most: int = 80) -> list[float]:
    """The edges of bins. A rate moves in steps, and bins that held unequal numbers of steps would look ragged."""
    if not len(draws):
        return [0, 1]
    step = min(np.diff(np.unique(draws)), default=1)
    width = step * max(1, math.ceil(np.ptp(draws) / step / most))
    return np.arange(draws.min() - step / 2, draws.max() + width, width).tolist()


def transfers(table: pd.DataFrame, x: str, *, xlabel: str, hue: Columns = ()) -> Figure:
    """A panel for each kind of transfer. Of many backbones, it keeps the pairs that include the first."""
    backbones = table["source_backbone"].unique()
    titles = {
        "mode": "judged by the other mode",
        "wording": "judged by the other wordings",
        "backbone": "judged by another backbone",
        "same": "judged by itself",
    }
    crowded = len(backbones) > 3
    if crowded:
        with_first = (table[["source_backbone", "target_backbone"]] == backbones[0]).any(axis=1)
        table = table[(table["transfer"] != "backbone") | with_first]
        titles["backbone"] = f"to and from {backbones[0]}"
    if crowded and not hue:  # colour is free to show the source's mode, which halves the rows
        pairs = label_of(table, ["source_backbone", "target_backbone"], " → ")
        rows, hue = pairs.where(table["transfer"] == "backbone", table["source_backbone"]), "source_mode"
    else:
        source = label_of(table, ["source_backbone", "source_mode"])
        target = table["target_backbone"].where(table["transfer"] == "backbone", table["target_mode"])
        rows = source.where(table["transfer"].isin(["wording", "same"]), source + " → " + target)
    table = table.assign(_cell=rows, _title=table["transfer"].map(titles))
    return intervals(table, x, "_cell", hue=hue, panel="_title", xlabel=xlabel)


def against_paper(comparison: pd.DataFrame) -> Figure:
    """A row for each quantity: ours minus the paper's, with the two intervals' half-widths added in quadrature."""
    both = comparison[comparison["ours"].notna() & (comparison["unit"] != "count")]
    gap = both["ours"] - both["paper"]
    reach = np.hypot(both["ours_high"] - both["ours_low"], both["paper_high"] - both["paper_low"]) / 2
    unit, series = both["unit"].replace({"%": "pp"}).map("in {}".format), label_of(both, ["backbone", "mode"], " ")
    table = both.assign(gap=gap, gap_low=gap - reach, gap_high=gap + reach, unit=unit, series=series)
    label = "this run minus the paper"
    return intervals(table, "gap", "quantity", hue="series", panel="unit", own_scales=True, xlabel=label, pitch=0.2)


@style()
def specification_curve(table: pd.DataFrame, published: dict[str, float]) -> Figure:
    """Γ for each style and reading, in ascending order of their mean, over the two rates and a key to the choices."""
    table = table.assign(_choice=label_of(table, ["style", "reading"]))
    order = list(table.groupby("_choice")["gamma"].mean().round(9).sort_values(kind="stable").index)
    table["_x"] = table["_choice"].map(order.index)
    options = [(column, option) for column in ("reading", "style") for option in table[column].unique()]
    heights = [1.5, 1.5, 1.5, 0.17 * len(options)]
    figure = Figure((WIDTH, sum(heights) + 0.9), layout="constrained")
    *tops, rates, key = axes = figure.subplots(4, sharex=True, height_ratios=heights)
    tops[1].sharey(tops[0])
    for ax, (mode, part) in zip(tops, groups(table, "mode").items()):
        series = groups(part, "backbone")
        for k, (name, rows) in enumerate(series.items()):
            at = rows["_x"] + 0.6 * ((k + 0.5) / len(series) - 0.5)
            ax.vlines(at, rows["low"], rows["high"], color=look(k)["color"], lw=1)
            ax.plot(at, rows["gamma"], ls="", ms=3.5, label=f" {name}", **look(k))
        ax.axhline(published[mode], color="black", ls="--", lw=0.9, label=" the paper's SigLIP")
        ax.set_ylabel(f"Γ, {mode} (pp)")
    for column, marks in {"rr_positive": "k^", "rr_negative": "kv"}.items():
        hollow = "white" if column == "rr_negative" else "black"
        rates.plot(table["_x"], table[column], marks, ms=3.5, mew=0.6, mfc=hollow, label=f" {heading(column)[:2]}")
    rates.set(ylabel="R+ and R− (%),\nevery condition", ylim=(-5, 105))
    choices = table.drop_duplicates("_choice")
    for row, (column, option) in enumerate(options):
        used = choices.loc[choices[column] == option, "_x"]
        key.plot(used, np.full(len(used), row), "s", ms=4, color="black" if column == "reading" else GREY)
    key.set_yticks(range(len(options)), [option for _, option in options])
    key.set(
        xlim=(-0.5, len(order) - 0.5),
        ylim=(len(options) - 0.5, -0.5),
        xticks=[],
        xlabel=wrap("specification: one reading of the regimes (black) and one style (grey)", 72),
    )
    for ax in axes:
        ax.grid(axis="y", color="#dddddd", lw=0.6)
        for place in range(0, len(order), 2):
            ax.axvspan(place - 0.5, place + 0.5, color="#f1f1f1", lw=0, zorder=0)
    legend(figure)
    return figure


@style()
def against_diagonal(
    table: pd.DataFrame, x: str, y: str, *, xlabel: str, ylabel: str, hue: Columns = (), panel: Columns = ()
) -> Figure:
    """`y` against an `x` that it would equal if all were well."""
    parts, hues, is_dense = groups(table, panel), list(groups(table, hue)), len(table) > 500
    figure, axes = panels(len(parts), 3.2 if len(parts) <= 2 else 2.1, is_square=True, sharex=True, sharey=True)
    low, high = table[[x, y]].quantile([0.002, 0.998] if is_dense else [0, 1]).stack().agg(["min", "max"])
    ends = np.array([low, high]) + 0.06 * max(high - low, 1) * np.array([-1, 1])
    dots: dict[str, Any] = {"ms": 2, "mew": 0, "alpha": 0.15, "rasterized": True} if is_dense else {"ms": 4}
    for ax, (title, part) in zip(axes, parts.items()):
        ax.plot(ends, ends, color=GREY, lw=0.8, ls=":")
        for name, series in groups(part, hue).items():
            ax.plot(series[x], series[y], ls="", label=f" {name}", **dots, **look(hues.index(name)))
        ax.set(xlim=ends, ylim=ends, title=wrap(title, 44 if len(parts) <= 2 else 22))
    label_axes(figure, xlabel, ylabel)
    legend(figure)
    return figure
