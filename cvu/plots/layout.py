"""The look that all figures share."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.figure
import pandas as pd
import seaborn as sns
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler

from cvu.display.tables import as_columns

Columns = str | Sequence[str]

WIDTH = 8.0  # inches
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c"]  # Okabe and Ito
MARKERS = "osD^vPX*"
BLUE, ORANGE, GREY = COLORS[0], COLORS[1], "#777777"

_OTHER_SCRIPTS = ["Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS", "Microsoft YaHei", "WenQuanYi Zen Hei"]
_SETTINGS = {
    **sns.plotting_context("paper"),
    **sns.axes_style("ticks"),
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "figure.labelsize": "medium",
    "font.family": ["DejaVu Sans", *(font for font in _OTHER_SCRIPTS if font in font_manager.get_font_names())],
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a user's dollar signs are text
}


@contextmanager
def style() -> Iterator[None]:
    """The study's look, for figures of your own. Outside the block, matplotlib's settings are as you left them.

    >>> with style():
    ...     mpl.rcParams["axes.spines.top"]
    False
    """
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        yield


class Figure(matplotlib.figure.Figure):
    """Keeps the style after it is returned: matplotlib makes ticks and reads some settings only when it draws."""

    draw = style()(matplotlib.figure.Figure.draw)
    savefig = style()(matplotlib.figure.Figure.savefig)
    suptitle = style()(matplotlib.figure.Figure.suptitle)


def panels(
    n: int, height: float, *, most: int = 4, extra: float = 0.7, **share: bool | str
) -> tuple[Figure, list[Axes]]:
    """`n` axes in even rows of at most `most`. `height` is for one row."""
    rows = math.ceil(n / most)
    columns = math.ceil(n / rows)
    figure = Figure((WIDTH if n > 1 else 0.8 * WIDTH, rows * height + extra), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **share).flat)  # type: ignore[call-overload]
    for ax in axes[n:]:
        ax.remove()
    for ax in axes[max(0, n - columns) : n]:
        ax.tick_params(labelbottom=True)
    return figure, axes[:n]


def label_of(table: pd.DataFrame, columns: Columns, joiner: str = ", ") -> pd.Series:
    """One label for each row, from any number of columns."""
    parts = [
        table[column].map(lambda v: f"{v:g}" if isinstance(v, float) else str(v)) for column in as_columns(columns)
    ]
    return pd.Series([joiner.join(row) for row in zip(*parts)] if parts else "", table.index, str)


def groups(table: pd.DataFrame, columns: Columns) -> dict[str, pd.DataFrame]:
    return dict(list(table.groupby(label_of(table, columns).to_numpy(), sort=False)))


def wrap(text: str, width: int = 26) -> str:
    return textwrap.fill(text, width, break_on_hyphens=False)


def look(index: int) -> dict[str, Any]:
    """Series differ in marker as well as colour, so that they survive a grey print."""
    return {"color": COLORS[index % len(COLORS)], "marker": MARKERS[(index + index // len(COLORS)) % len(MARKERS)]}


def legend(figure: Figure) -> None:
    entries = {artist.get_label(): artist for ax in figure.axes for artist in [*ax.lines, *ax.collections]}
    # A leading space marks our labels: matplotlib would drop a user's name that starts with an underscore.
    named = {
        wrap(str(label).strip(), 40): artist
        for label, artist in entries.items()
        if str(label).startswith(" ") and str(label).strip()
    }
    if named:
        longest = max(len(line) for label in named for line in label.splitlines())
        most = max(1, int(figure.get_figwidth() * 13 / (longest + 8)))
        rows = math.ceil(len(named) / most)
        figure.set_figheight(figure.get_figheight() + 0.2 * rows)
        figure.legend(
            named.values(),
            [f" {label}" for label in named],
            loc="outside upper center",
            ncols=math.ceil(len(named) / rows),
            handletextpad=0.2,
        )
