"""Pictures of crops and scenes, and the lattice of one scene."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Rectangle
from PIL import Image

from cvu import lattice
from cvu.display.columns import number
from cvu.plots.layout import BLUE, GREY, ORANGE, WIDTH, Figure, fit, groups, shrink, style, wrap
from cvu.study.scenes import Scenes
from cvu.study.stimuli import Stimuli, grid_shape

View = tuple[Scenes, int]  # one scene, and the state to show


def frame(ax: Axes, title: str = "") -> None:
    ax.set(xticks=[], yticks=[], title=title)
    ax.spines[:].set(visible=True, color="#cccccc", lw=0.6)


def mark_cell(ax: Axes, cell: int, n_cells: int, color: str = "black") -> None:
    row, column = divmod(int(cell), grid_shape(n_cells)[1])
    ax.add_patch(Rectangle((column, row), 1, 1, fill=False, color=color, lw=1.5, clip_on=False, zorder=5))


@style()
def gallery(rows: Mapping[str, Sequence[tuple[str, Image.Image]]], most: int = 10, scale: float = 1) -> Figure:
    """Rows of (title, picture)."""
    most = fit(most)
    lines = [
        (name if start == 0 else "", row[start : start + most])
        for name, row in rows.items()
        for start in range(0, len(row), most)
    ]
    columns = max(len(line) for _, line in lines)
    titled = any(title for _, line in lines for title, _ in line)
    width = scale * 0.72 * columns + 1.3
    height = (0.92 if titled else 0.7) + 0.7 * (scale * shrink(width) - 1)
    figure = Figure((width, len(lines) * height), layout="constrained")
    for axes, (name, line) in zip(figure.subplots(len(lines), columns, squeeze=False), lines):
        axes[0].set_ylabel(wrap(name if len(name) <= 60 else f"{name[:59]}…", 14), rotation=0, ha="right", va="center")
        for ax, (title, picture) in zip(axes, line):
            ax.imshow(picture)
            frame(ax)
            ax.set_title(wrap(title, 11), size=7.5, pad=3)
        for ax in axes[len(line) :]:
            ax.remove()
    return figure


def _draw_views(figure: Figure | SubFigure, stimuli: Stimuli, shown: Mapping[str, View], most: int) -> None:
    rows, columns = grid_shape(stimuli.study.candidates)
    for place, (title, (scene, state)) in enumerate(shown.items(), start=1):
        ax = figure.add_subplot(math.ceil(len(shown) / most), min(most, len(shown)), place)
        ax.imshow(stimuli.view(scene, state, cell=max(24, 480 // columns)), extent=(0, columns, rows, 0))
        is_dark = Image.new("RGB", (1, 1), stimuli.study.style.background).convert("L").tobytes()[0] < 128
        mark_cell(ax, scene.target[0], stimuli.study.candidates, "white" if is_dark else "black")
        frame(ax, wrap(title, 26 if len(shown) > 2 else 40))


@style()
def views(stimuli: Stimuli, shown: Mapping[str, View], most: int = 4) -> Figure:
    """Scenes by title, each with its target boxed."""
    lines = max(len(wrap(title).splitlines()) for title in shown)
    most, side = fit(most), 2.0 if len(shown) > 2 else 2.8
    side *= shrink(side * min(most, len(shown)))
    figure = Figure(
        (side * min(most, len(shown)), (side + 0.15 + 0.17 * lines) * math.ceil(len(shown) / most)), layout="compressed"
    )
    _draw_views(figure, stimuli, shown, most)
    return figure


def _draw_lattice(ax: Axes, U: np.ndarray, names: Sequence[str], marked: lattice.Comparison | None) -> None:
    n = len(names)
    layers = [[state for state in lattice.states_by_size(n) if state.bit_count() == size] for size in range(n + 1)]
    at = {
        state: np.array([size, (len(layer) - 1) / 2 - place])
        for size, layer in enumerate(layers)
        for place, state in enumerate(layer)
    }
    colors = {}
    if marked:
        colors = {(state, k): color for state in (0, marked.history) for k, color in zip(marked[:2], (BLUE, ORANGE))}
    for (state, k), delta in zip(lattice.edges(n), lattice.edge_deltas(U)):
        start, end, color = at[state], at[state | 1 << k], colors.get((state, k))
        ax.plot(
            *np.transpose([start, end]), color=color or "#cccccc", lw=2.2 if color else 0.8, zorder=2 if color else 1
        )
        if color or n == 3:  # a larger lattice has no room for every label
            crosses = 0 < state.bit_count() < n - 1 and start[1] != end[1]
            x, y = start + (0.32 if crosses else 0.5) * (end - start)
            text, box = ("+" if round(delta, 2) > 0 else "") + number(delta, 2), {"fc": "white", "lw": 0, "pad": 0.6}
            weight = "bold" if color else "normal"
            ax.text(x, y, text, size=7, ha="center", va="center", color=color or GREY, weight=weight, bbox=box)
    for state, (x, y) in at.items():
        name = "all" if state == len(U) - 1 else lattice.state_name(state, names)
        text = "\n".join([name.replace("+", "+" if n > 3 else "\n+"), number(U[state], 2)])
        node = {"boxstyle": "round,pad=0.25", "fc": "white", "ec": GREY, "lw": 0.6}
        ax.text(x, y, text, size=7 if n == 3 else 6, ha="center", va="center", zorder=4, bbox=node)
    reach = max(map(len, layers)) / 2 - 0.2
    ax.set(xlim=(-0.3, n + 0.3), ylim=(-reach, reach))
    ax.axis("off")


def _lattice_grid(count: int, n: int) -> tuple[int, int, float]:
    columns = min(count, fit(2) if n == 3 else 1)
    rows = math.ceil(count / columns)
    return rows, columns, rows * (3.2 * max(0.75, shrink()) if n == 3 else 0.45 * math.comb(n, n // 2) + 0.5)


def _draw_lattices(
    figure: Figure | SubFigure,
    utilities: Mapping[str, np.ndarray],
    names: Sequence[str],
    marked: lattice.Comparison | None,
) -> None:
    rows, columns, _ = _lattice_grid(len(utilities), len(names))
    for place, (title, U) in enumerate(utilities.items(), start=1):
        ax = figure.add_subplot(rows, columns, place, title=wrap(title, 50))
        _draw_lattice(ax, U, names, marked)
    if marked:
        for k, color in zip(marked[:2], (BLUE, ORANGE)):
            label = f" Δ of {names[k]}, at the start and after {lattice.state_name(marked.history, names)}"
            ax.plot([], [], color=color, lw=2.2, label=label)
        figure.legend(loc="outside lower center", ncols=fit(2), fontsize=7 if shrink() < 1 else 8)


@style()
def lattices(utilities: Mapping[str, np.ndarray], names: Sequence[str], marked: lattice.Comparison | None) -> Figure:
    """For each `U[state]` of one scene: U on the nodes and Δ on the edges, with the `marked` comparison in colour."""
    figure = Figure((WIDTH, _lattice_grid(len(utilities), len(names))[2] + 0.3), layout="constrained")
    _draw_lattices(figure, utilities, names, marked)
    return figure


@style()
def overview(
    stimuli: Stimuli, shown: Mapping[str, View], utilities: Mapping[str, np.ndarray], marked: lattice.Comparison | None
) -> Figure:
    """`views` above, and `lattices` below."""
    heights = [shrink() * WIDTH / len(shown) + 0.4, _lattice_grid(len(utilities), len(stimuli.study.names))[2] + 0.3]
    figure = Figure((WIDTH, sum(heights)), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=heights, squeeze=False).flat
    _draw_views(top, stimuli, shown, most=len(shown))
    _draw_lattices(bottom, utilities, stimuli.study.names, marked)
    return figure


@style()
def probability_grids(table: pd.DataFrame, target: int, pictures: Mapping[str, Image.Image] | None = None) -> Figure:
    """A row for each backbone and a column for each state, laid out as the scene is.

    Each state's picture, or plain blue, fades as an object's probability falls below that of the best.
    """
    candidates, states = table["candidate"].nunique(), table["state"].nunique()
    (rows, columns), parts, across = grid_shape(candidates), groups(table, ["backbone", "state"]), min(states, fit(7))
    lines, extent = math.ceil(states / across), (0, columns, rows, 0)
    figure = Figure((WIDTH, table["backbone"].nunique() * lines * 1.65 * max(0.75, shrink())), layout="constrained")
    for place, part in enumerate(parts.values()):
        block, slot = divmod(place, states)
        ax = figure.add_subplot(len(parts) // states * lines, across, block * lines * across + slot + 1)
        state, p = part["state"].iat[0], part["probability"].to_numpy()
        veil = np.ones((rows * columns, 4))
        veil[:candidates, 3] = 0.92 * (1 - p / p.max())
        ax.imshow(pictures[state] if pictures else Image.new("RGB", (1, 1), BLUE), extent=extent)
        ax.imshow(veil.reshape(rows, columns, 4), extent=extent, interpolation="nearest")
        mark_cell(ax, target, candidates)
        frame(ax)
        ax.set_title(wrap(state.replace("+", " +"), 15), size=7.5)
        ax.set_xlabel(f"target: {number(p[target], 0)}%", size=7.5)
        ax.set_ylabel(wrap(part["backbone"].iat[0], 14) if slot == 0 else "", size=8)
    return figure


@style()
def overlaps(stimuli: Stimuli, scenes: Scenes) -> Figure:
    """Each scene's objects in a line, sorted so that a bar can show which of them share each of the target's values."""
    names, candidates = stimuli.study.names, stimuli.study.candidates
    everything, bar = (1 << len(names)) - 1, 0.6 * candidates / 25 / shrink()
    figure = Figure((WIDTH, len(scenes) * (0.65 - 0.4 * (1 - shrink()) + 0.17 * len(names))), layout="constrained")
    for row, ax in enumerate(figure.subplots(len(scenes), squeeze=False).flat):
        shares = scenes.values[row] == scenes.target_values[row]  # [object, attribute]
        order = np.lexsort(~shares.T[np.argsort(shares.sum(0), kind="stable")[::-1]])  # by the rarest value first
        crops, size = stimuli.crop_index(scenes[[row]], everything)[0, order], max(12, 1200 // candidates)
        strip = np.hstack([np.asarray(stimuli.picture(crop).resize((size, size))) for crop in crops])
        ax.imshow(strip, extent=(0, candidates, 1, 0))
        ax.add_patch(Rectangle((shares[order].all(1).argmax(), 0), 1, 1, fill=False, lw=1.5, ec="black", clip_on=False))
        at = 1 + bar * (np.arange(len(names)) + 0.7)
        for k, y in enumerate(at):
            ax.barh(y, 1, 0.7 * bar, np.flatnonzero(shares[order, k]), color=GREY, lw=0)
        ax.set_yticks(at, [f"same {name}: {n}" for name, n in zip(names, shares.sum(0))], size=8)
        ax.set(xlim=(0, candidates), ylim=(at[-1] + bar / 2, 0), xticks=[])
        ax.set_title(scenes.regime[row], loc="left")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    return figure
