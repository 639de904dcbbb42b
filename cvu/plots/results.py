"""Figures that each serve one result."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cvu.plots.charts import intervals
from cvu.plots.layout import BLUE, GREY, ORANGE, WIDTH, Columns, groups, label_of, legend, look, panels, wrap


def reversal_plane(points: pd.DataFrame, epsilon: float) -> Figure:
    """d(∅) against d(H). A reversal is a point in one of the two shaded quadrants."""
    parts = groups(points, ["backbone", "mode"])
    figure, axes = panels(
        len(parts), 2.1 if len(parts) > 4 else 3.0, most=4 if len(parts) > 4 else 2, sharex=True, sharey=True
    )
    reach = max(1.15 * points[["before", "after"]].abs().quantile(0.998).max(), 2 * epsilon, 0.1)
    for ax, (title, part) in zip(axes, parts.items()):
        for sign in (1, -1):
            ax.fill_between([sign * epsilon, sign * reach], -sign * epsilon, -sign * reach, color="#eeeeee", lw=0)
        for reverses, color, marker, name in [(False, BLUE, "o", "does not reverse"), (True, ORANGE, "^", "reverses")]:
            chosen = part[part["oracle_reverses"] == reverses]
            ax.plot(chosen["before"], chosen["after"], marker, ms=2.4, mew=0, alpha=0.5, color=color, rasterized=True)
            ax.plot([], [], marker, color=color, label=f" the oracle {name} this pair")
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach), title=wrap(title))
    figure.supxlabel("d(∅): lead of one attribute over the other at the start (nats)")
    figure.supylabel("d(H): the lead after H (nats)")
    legend(figure)
    return figure


def transfers(table: pd.DataFrame, x: str, *, xlabel: str, hue: Columns = ()) -> Figure:
    """A panel for each kind of transfer. Of many backbones, it keeps the pairs that include the first."""
    backbones = table["source_backbone"].unique()
    titles = {
        "mode": "judged by the other mode",
        "wording": "judged by the other wordings",
        "backbone": "judged by another backbone",
        "same": "judged by itself",
    }
    if len(backbones) > 3:
        with_first = (table[["source_backbone", "target_backbone"]] == backbones[0]).any(axis=1)
        table = table[(table["transfer"] != "backbone") | with_first]
        titles["backbone"] = f"to and from {backbones[0]}"
    source = label_of(table, ["source_backbone", "source_mode"])
    target = table["target_backbone"].where(table["transfer"] == "backbone", table["target_mode"])
    rows = source.where(table["transfer"].isin(["wording", "same"]), source + " → " + target)
    return intervals(
        table.assign(_cell=rows, _title=table["transfer"].map(titles)),
        x,
        "_cell",
        hue=hue,
        panel="_title",
        xlabel=xlabel,
    )


def against_paper(comparison: pd.DataFrame) -> Figure:
    """Ours against the paper's, for percentages and for nats. Points on the diagonal agree."""
    figure, axes = panels(2, 3.6)
    both = comparison.dropna(subset="ours")
    sources = list(both.loc[both["unit"] != "count", "source"].unique())
    for ax, (unit, name) in zip(axes, {"%": "% or pp", "nats": "nats"}.items()):
        for source, part in groups(both[both["unit"] == unit], "source").items():
            style = look(sources.index(source))
            ax.hlines(part["ours"], part["paper_low"], part["paper_high"], color=style["color"], lw=0.8)
            ax.vlines(part["paper"], part["ours_low"], part["ours_high"], color=style["color"], lw=0.8)
            pooled, own = part[part["backbone"] == "all"], part[part["backbone"] != "all"]
            ax.plot(pooled["paper"], pooled["ours"], ls="", ms=7, mfc="none", mew=0.8, label=f" {source}", **style)
            ax.plot(own["paper"], own["ours"], ls="", ms=4.5, label=f" {source}" if len(own) else "", **style)
        ends = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
        ax.axline((0, 0), slope=1, color=GREY, lw=0.8, ls=":", zorder=0)
        ax.set(xlim=ends, ylim=ends, xlabel=f"the paper ({name})", ylabel=f"this run ({name})")
    legend(figure)
    return figure


def specification_curve(table: pd.DataFrame, published: dict[str, float]) -> Figure:
    """Γ for each style and reading, in ascending order of their mean, over a key to the choices."""
    table = table.assign(_choice=label_of(table, ["style", "reading"]))
    order = list(table.groupby("_choice")["gamma"].mean().round(9).sort_values(kind="stable").index)
    table["_x"] = table["_choice"].map(order.index)
    options = [(column, option) for column in ("reading", "style") for option in table[column].unique()]
    heights = [1.9, 1.9, 0.18 * len(options)]
    figure = Figure((WIDTH, sum(heights) + 0.9), layout="constrained")
    *tops, key = figure.subplots(3, sharex=True, height_ratios=heights)
    tops[1].sharey(tops[0])
    for ax, (mode, part) in zip(tops, groups(table, "mode").items()):
        series = groups(part, "backbone")
        for k, (name, rows) in enumerate(series.items()):
            at = rows["_x"] + 0.6 * ((k + 0.5) / len(series) - 0.5)
            ax.vlines(at, rows["low"], rows["high"], color=look(k)["color"], lw=1)
            ax.plot(at, rows["gamma"], ls="", ms=3.5, label=f" {name}", **look(k))
        ax.axhline(published[mode], color="black", ls="--", lw=0.9, label=" the paper's SigLIP")
        ax.set_ylabel(f"Γ, {mode} (pp)")
    choices = table.drop_duplicates("_choice")
    for row, (column, option) in enumerate(options):
        used = choices.loc[choices[column] == option, "_x"]
        key.plot(used, np.full(len(used), row), "s", ms=4, color="black" if column == "reading" else GREY)
    key.set_yticks(range(len(options)), [option for _, option in options])
    key.set(
        ylim=(len(options) - 0.5, -0.5),
        xticks=[],
        xlabel="specification: one reading of the regimes (black) and one style (grey)",
    )
    key.grid(axis="y", color="#ececec", lw=0.6)
    legend(figure)
    return figure
