"""Three general charts of tidy tables: estimates with intervals, curves and heat maps.

seaborn draws the curves and the heat maps. It can only compute intervals from raw rows, and ours come from a paired
bootstrap, so those are drawn here.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

from cvu.display.columns import heading, interval_columns, number
from cvu.display.tables import require_columns
from cvu.plots.layout import (
    GREY,
    Columns,
    Figure,
    fit,
    groups,
    label_axes,
    label_of,
    legend,
    look,
    panels,
    style,
    type_scale,
    wrap,
)


@style()
def intervals(
    table: pd.DataFrame,
    x: str,
    y: Columns,
    *,
    hue: Columns = (),
    panel: Columns = (),
    line: float | None = 0,
    beside: str | None = None,
    xlabel: str | None = None,
    own_scales: bool = False,
    most: int = 4,
    joiner: str = ", ",
    bars: bool = False,
    pitch: float | None = None,
) -> Figure:
    """Draw a row for each `y`, with the estimate `x` and its interval, from a tidy table.

    `y`, `hue` and `panel` each name one column or several. `beside` names a reference column, which is drawn as a black
    tick, and a dotted `line` marks one value. A row has up to `most` panels, and they share their scale
    unless you ask for `own_scales`. `pitch` is the height of a row in inches, and `joiner` goes between the parts of
    its label.

    >>> import pandas as pd
    >>> from cvu import plots
    >>> table = pd.DataFrame({"policy": ["mine", "random"], "gain": [0.5, 0.2], "low": [0.4, 0.1], "high": [0.6, 0.3]})
    >>> plots.intervals(table, "gain", "policy").axes[0].get_xlabel()
    'gain (nats)'
    """
    require_columns(table, x, y, hue, panel, beside or ())
    table = table.assign(_row=label_of(table, y, joiner)).reset_index(drop=True)
    parts, hues = groups(table, panel), list(groups(table, hue))
    rows = {title: list(part["_row"].unique()) for title, part in parts.items()}
    same_rows = len({tuple(labels) for labels in rows.values()}) == 1
    lines = max(wrap(label, 34).count("\n") + 1 for label in table["_row"])
    if not pitch or type_scale() < 1:  # on paper, labels wrap otherwise
        for_labels = 0.16 * lines + 0.06
        for_series = (0.17 if bars else 0.085) * len(hues) + 0.14
        pitch = type_scale() * max(for_labels, for_series)
    if same_rows:
        figure, axes = panels(
            len(parts), pitch * len(rows[next(iter(rows))]) + 0.4, most=most, sharex=not own_scales, sharey=True
        )
    else:
        heights = [len(labels) + 0.3 for labels in rows.values()]
        figure = Figure((6.4, pitch * sum(heights) + 0.35 * len(parts) + 0.6), layout="constrained")
        axes = list(figure.subplots(len(parts), sharex=not own_scales, height_ratios=heights))
        for ax in axes:
            ax.tick_params(labelbottom=True)
    ends = interval_columns(list(table), x)
    for ax, (title, part) in zip(axes, parts.items()):
        # Only the series that a row has share its height.
        hues_by_row = label_of(part, hue).map(hues.index).groupby(part["_row"])
        place_in_row = (hues_by_row.rank(method="dense") - 0.5) / hues_by_row.transform("nunique")  # from 0 to 1
        part = part.assign(_shift=0.7 * (place_in_row - 0.5))
        for name, series in groups(part, hue).items():
            k = hues.index(name)
            at = series["_row"].map(rows[title].index) + series["_shift"]
            if ends:
                ax.hlines(at, series[ends[0]], series[ends[1]], color="black" if bars else look(k)["color"], lw=1.4)
            if bars:
                ax.barh(at, series[x], 0.66 / len(hues), color=look(k)["color"], lw=0)
                ax.plot([], [], "s", color=look(k)["color"], label=f" {name}")
            else:
                ax.plot(series[x], at, ls="", ms=4, label=f" {name}", **look(k))
        if beside:
            marks = part.drop_duplicates("_row")
            label = f" {heading(beside).partition(' (')[0]}"
            ax.plot(marks[beside], marks["_row"].map(rows[title].index), "k|", ms=13, mew=1.4, zorder=1, label=label)
        if line is not None:
            ax.axvline(line, color=GREY, lw=0.8, ls=":")
        _label_rows(ax, rows[title])
        ax.set_title(wrap(title, 28 if same_rows and len(parts) > fit(2) else 50))
        ax.locator_params(axis="x", nbins=max(3, fit(5)))
    _label_x(figure, axes, heading(x) if xlabel is None else xlabel)
    legend(figure)
    return figure


def measures(
    table: pd.DataFrame, columns: list[str], y: Columns, *, hue: Columns = (), pitch: float | None = None
) -> Figure:
    """Several measures of one table, side by side, each on its own scale."""
    parts = []
    for column in columns:
        low, high = interval_columns(list(table), column) or (column, column)
        parts.append(table.assign(_title=heading(column), _x=table[column], _x_low=table[low], _x_high=table[high]))
    return intervals(
        pd.concat(parts, ignore_index=True), "_x", y, hue=hue, panel="_title", own_scales=True, xlabel="", pitch=pitch
    )


def _label_rows(ax: Axes, rows: list[str]) -> None:
    ax.set_yticks(range(len(rows)), [wrap(row, 34) for row in rows])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color="#e8e8e8", lw=0.6)
    for row in range(0, len(rows), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f5f5f5", lw=0, zorder=0)


def _label_x(figure: Figure, axes: list[Axes], label: str) -> None:
    if len({ax.get_position().x0 for ax in axes}) == 1:
        axes[-1].set_xlabel(wrap(label, 70))
    else:
        label_axes(figure, label)


@style()
def curves(
    table: pd.DataFrame,
    x: str,
    y: str,
    *,
    hue: Columns = (),
    panel: Columns = (),
    levels: pd.DataFrame | None = None,
    most: int = 4,
    xlabel: str | None = None,
    log_x: bool = False,
) -> Figure:
    """Draw `y` against `x` with its intervals, from a tidy table.

    Each `hue` gets a line, and each `panel` its own axes.
    Each row of `levels` adds a dashed horizontal line for its backbone.

    >>> import pandas as pd
    >>> from cvu import plots
    >>> table = pd.DataFrame({"step": [500, 1000] * 2, "gamma": [40.0, 70, 35, 60], "mode": list("aabb")})
    >>> len(plots.curves(table, "step", "gamma", panel="mode").axes)
    2
    """
    require_columns(table, x, y, hue, panel)
    parts, hues = groups(table, panel), list(groups(table, hue))
    figure, axes = panels(len(parts), 2.5, most=most, is_square=True, sharex=True, sharey=True)
    looks, ends = {name: look(k) for k, name in enumerate(hues)}, interval_columns(list(table), y)
    for ax, (title, part) in zip(axes, parts.items()):
        draw_lines(ax, part, x, y, hue, looks)
        if ends:
            for name, series in groups(part, hue).items():
                ax.vlines(series[x], series[ends[0]], series[ends[1]], color=looks[name]["color"], lw=1, zorder=1)
        if levels is not None and len(levels):
            of_backbone = groups(groups(levels, panel)[title], "backbone")
            for k, (name, row) in enumerate(of_backbone.items(), start=len(hues)):
                ax.axhline(row[y].iat[0], color=look(k)["color"], ls=(3 * k, (3, 3)), lw=1.2, label=f" {name}")
        if not pd.api.types.is_numeric_dtype(table[x]):
            _slant_x_labels(ax)
        elif log_x:
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter("{x:g}")  # the style draws no mathematics
            ax.xaxis.set_major_locator(FixedLocator(sorted(set(table[x])), nbins=fit(6)))
            ax.minorticks_off()
        elif table[x].abs().max() >= 10_000:  # long labels would touch
            ax.locator_params(axis="x", nbins=fit(5))
        ax.set_title(wrap(title))
        ax.grid(color="#ececec", lw=0.6)
    _label_x(figure, axes, heading(x) if xlabel is None else xlabel)
    label_axes(figure, y=heading(y))
    legend(figure)
    return figure


def draw_lines(
    ax: Axes, table: pd.DataFrame, x: str, y: str, hue: Columns, looks: Mapping[str, dict[str, Any]]
) -> None:
    """A line for each `hue`, through its rows in their order. `looks` has the colour and marker of each."""
    table = table.reset_index(drop=True)
    series = " " + label_of(table, hue)  # as `legend` expects
    is_gap = table[x].isna() | ~np.isfinite(table[y].astype(float))
    stretch = is_gap.groupby(series).cumsum()  # seaborn would draw a line across a missing value
    if isinstance(table[x].dtype, pd.CategoricalDtype):  # and would put categories in their own order
        table[x] = table[x].astype(object)
    sns.lineplot(
        x=table[x],
        y=table[y],
        hue=series,
        style=series,
        units=stretch,
        palette={f" {name}": each["color"] for name, each in looks.items()},
        markers={f" {name}": each["marker"] for name, each in looks.items()},
        dashes=False,
        estimator=None,
        sort=False,
        markeredgewidth=0,
        markersize=4.6,
        linewidth=1.1,
        ax=ax,
    )
    ax.set(xlabel="", ylabel="")
    ax.legend_ = None  # the figure has one for all its panels


def _slant_x_labels(ax: Axes) -> None:
    ax.tick_params(axis="x", labelrotation=40)
    for label in ax.get_xticklabels():
        label.set(ha="right", rotation_mode="anchor")


@style()
def heatmaps(
    table: pd.DataFrame,
    value: str,
    row: str,
    column: str,
    *,
    panel: Columns = (),
    limits: Sequence[float] = (0, 100),
    most: int = 4,
) -> Figure:
    """Draw `value` as a colour between `limits`. The table has one entry for each `row` and `column` of a `panel`.

    >>> import pandas as pd
    >>> from cvu import plots
    >>> table = pd.DataFrame({"shown": list("aabb"), "read": list("abab"), "share": [90.0, 10, 0, 100]})
    >>> [text.get_text() for text in plots.heatmaps(table, "share", "shown", "read").axes[0].texts]
    ['90', '10', '0', '100']
    """
    require_columns(table, value, row, column, panel)
    parts = groups(table.assign(_row=label_of(table, row), _column=label_of(table, column)), panel)
    height = type_scale() * (0.23 * max(part["_row"].nunique() for part in parts.values()) + 1)
    most = most if fit(most) == most else 2  # in a narrow column each needs a row, for the numbers in its cells
    figure, axes = panels(len(parts), height, most=most)
    for ax, (title, part) in zip(axes, parts.items()):
        grid = part.pivot(index="_row", columns="_column", values=value)
        grid = grid.loc[part["_row"].unique(), part["_column"].unique()].astype(float)
        mesh = draw_grid(ax, grid, "Blues", limits, digits=0 if grid.shape[1] <= 10 else None)
        letters_in_a_row = (max(map(len, grid)) + 1) * grid.shape[1] * min(len(parts), fit(most))
        if letters_in_a_row > fit(100):
            _slant_x_labels(ax)
        ax.set_title(wrap(title, 22 if fit(most) == most else 44))
    figure.colorbar(mesh, ax=axes, label=heading(value), shrink=min(1, 2.4 / figure.get_figheight()), aspect=18)
    label_axes(figure, heading(column), heading(row))
    return figure


def draw_grid(
    ax: Axes, grid: pd.DataFrame, colors: Any, limits: Sequence[float], digits: int | None, missing: str = "n/a"
) -> Any:
    """A heat map, with its values written in unless `digits` is None. It returns what a colour bar takes."""
    numbers = False if digits is None else grid.map(number, digits=digits)
    sns.heatmap(
        grid,
        cmap=colors,
        vmin=limits[0],
        vmax=limits[1],
        annot=numbers,
        fmt="",
        annot_kws={"size": 7.5},
        linewidths=0.5,
        xticklabels=True,
        yticklabels=True,
        cbar=False,
        ax=ax,
    )
    if digits is not None:
        for row, column in np.argwhere(~np.isfinite(grid.to_numpy())):  # left blank, it would look like zero
            ax.text(column + 0.5, row + 0.5, missing, ha="center", va="center", size=7.5, color=GREY)
    ax.set(xlabel="", ylabel="")
    ax.tick_params(length=0, labelsize=7.5, labelrotation=0)
    return ax.collections[0]
