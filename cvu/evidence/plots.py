"""Figures for a table of utilities: what policies do, and each cue's Δ in each state."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from cvu.display.columns import NATS, Unit, decimals, heading
from cvu.plots.charts import draw_grid, draw_lines
from cvu.plots.layout import (
    BLUE,
    GREY,
    ORANGE,
    WIDTH,
    Figure,
    fit,
    groups,
    label_axes,
    legend,
    look,
    panels,
    style,
    type_scale,
    wrap,
)

MOST_STATES, MOST_CONDITIONS, MOST_PATHS, MOST_STEPS = 40, 4, 6, 8  # that are drawn; the tables have them all
_COLORS = sns.blend_palette([ORANGE, "white", BLUE], as_cmap=True)


@style()
def delta_map(tables: Mapping[str, pd.DataFrame], unit: Unit = NATS) -> Figure:
    """A row for each state and a column for each cue, with a box on the best. The cues stand in Shapley order.

    The box is thick where the interval of its lead over the Shapley ranking's pick is above zero. A large lattice is
    cut to its smallest states, and only the first four conditions are drawn. `tables` are from `analyse_utilities`.
    """
    deltas, shapley = tables["utility_deltas"], tables["utility_shapley"]
    wrong = tables["utility_best_cue"].query("low > 0")
    size = deltas["state"].str.count(r"\+") + (deltas["state"] != "none")
    n_states = deltas["state"].groupby(size).nunique().cumsum()
    deltas = deltas[size.map(n_states) <= MOST_STATES]
    parts, n_cues = dict(list(groups(deltas, "condition").items())[:MOST_CONDITIONS]), deltas["cue"].nunique()
    height = 0.24 * deltas["state"].nunique() + 0.8
    figure, axes = panels(len(parts), height, most=2 if n_cues <= 5 else 1, extra=0.3, sharey=True)
    figure.set_layout_engine("constrained", wspace=0.06)
    reach = deltas["delta"].abs().max() or 1
    for ax, (condition, part) in zip(axes, parts.items()):
        order = groups(shapley, "condition")[condition].sort_values("shapley", ascending=False, kind="stable")["cue"]
        grid = part.pivot(index="state", columns="cue", values="delta").loc[part["state"].unique(), order]
        grid = grid.rename(columns=lambda cue: wrap(cue, 9 if len(parts) > 1 else 12))
        is_thick = grid.index.isin(wrong.loc[wrong["condition"] == condition, "state"])
        mesh = draw_grid(ax, grid.rename(index=_known), _COLORS, (-reach, reach), decimals("delta", unit), missing="·")
        _box_the_best(ax, grid.to_numpy() / reach, is_thick)
        ax.set_title(wrap(condition, 36))
        ax.tick_params(labeltop=True, labelbottom=False)
    place: dict[str, Any] = (
        {"shrink": min(0.9, 2.2 / figure.get_figheight())} if fit(2) == 2 else {"location": "top", "pad": 0.01}
    )
    figure.colorbar(mesh, ax=axes, label=heading("delta", unit), **place)
    label_axes(figure, "the cue that is added, from the highest Shapley value to the lowest", "already known")
    return figure


def _known(state: str) -> str:
    text = "nothing" if state == "none" else state.replace("+", " + ")
    return wrap(text if len(text) <= 48 else f"{text[:23]}…{text[-24:]}", 48)


def _box_the_best(ax: Axes, grid: np.ndarray, is_thick: np.ndarray) -> None:
    for row, values in enumerate(grid):
        if np.isfinite(values).sum() > 1:
            corner = int(np.nanargmax(values.round(9))) + 0.04, row + 0.07
            ax.add_patch(Rectangle(corner, 0.92, 0.86, fill=False, color="black", lw=2.2 if is_thick[row] else 0.6))


@style()
def trade_off(curve: pd.DataFrame, chosen: pd.DataFrame | None, cost_label: str, unit: Unit = NATS) -> Figure:
    """A panel of `utility` against `cost` for each condition, with a star on each `chosen` row."""
    parts, names = list(groups(curve, "condition").items())[:MOST_CONDITIONS], list(curve["policy"].unique())
    figure, axes = panels(len(parts), 3 * type_scale(), most=2, sharex=True)
    for ax, (condition, part) in zip(axes, parts):
        peeks = part["policy"].str.contains("peeks")
        draw_lines(ax, part[~peeks], "cost", "utility", "policy", {name: look(k) for k, name in enumerate(names)})
        for policy, bound in groups(part[peeks], "policy").items():
            ax.plot(bound["cost"], bound["utility"], color=GREY, ls="--", lw=1.1, label=f" {policy}")
        if chosen is not None and len(star := chosen[chosen["condition"] == condition]):
            ax.plot(star["cost"], star["utility"], "*", color="black", mfc="none", ms=16, label=" recommended")
        ax.set_title(wrap(condition, 36))
        ax.grid(color="#ececec", lw=0.6)
    label_axes(figure, cost_label, heading("utility", unit))
    legend(figure)
    return figure


@style()
def path_boxes(table: pd.DataFrame, cues: Sequence[str]) -> Figure:
    """A row of boxes for each of a condition's commonest paths, whose `steps` are cues, and a bar for its `share`."""
    parts = [part[:MOST_PATHS] for part in groups(table, "condition").values()][:MOST_CONDITIONS]
    longest, heights = max(3, *(len(steps) for part in parts for steps in part["steps"])), [*map(len, parts)]
    room = 1.07 if longest <= MOST_STEPS else 1.2  # for the words after the last box
    longest = min(longest, MOST_STEPS)
    figure = Figure((WIDTH, 0.36 * sum(heights) + 0.3 * len(parts) + 0.5), layout="constrained")
    rows = figure.subplots(
        len(parts), 2, sharex="col", sharey="row", squeeze=False, width_ratios=[3, 1], height_ratios=heights
    )
    letters = max(3, fit(76) // longest)
    for (boxes, bars), part in zip(rows, parts):
        for row, steps in enumerate(part["steps"]):
            for step, cue in enumerate(steps[:longest]):
                boxes.barh(row, 0.94, 0.84, step, color=look(cues.index(cue))["color"], alpha=0.3)
                label = cue if len(cue) <= 2 * letters else f"{cue[: letters - 1]}…{cue[-letters:]}"
                boxes.text(step + 0.47, row, textwrap.fill(label, letters), ha="center", va="center", size=7.5)
            ending = f"{len(steps) - longest} more" if steps[longest:] else "stop"
            boxes.text(len(steps[:longest]) + 0.02, row, ending, va="center", size=7.5, color=GREY)
        boxes.set(xlim=(0, longest * room), ylim=(len(part) - 0.5, -0.5))
        boxes.set_title(wrap(part["condition"].iat[0], 60), loc="left")
        boxes.axis("off")
        bars.bar_label(bars.barh(range(len(part)), part["share"], 0.6, color=GREY), fmt="%.0f", padding=2, size=7.5)
        bars.set(xlim=(0, 1.2 * table["share"].max()), yticks=[])
    bars.set_xlabel("examples (%)")
    return figure
