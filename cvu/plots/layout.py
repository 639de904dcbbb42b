"""The look that all figures share: seaborn's theme for papers, in panels that fit the screen or a paper's column."""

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

from cvu.display._page import POINTS_PER_INCH, figure_points
from cvu.display.tables import as_columns

Columns = str | Sequence[str]

WIDTH = 8.0  # inches
_PALETTE = sns.color_palette("colorblind").as_hex()
# In an order in which neighbours differ most, and with black in place of the colours that are faint on white.
COLORS = [*(_PALETTE[k] for k in (0, 3, 2, 4, 1, 9)), "#000000", _PALETTE[7]]
MARKERS = "osD^vPX*"
BLUE, ORANGE, GREY = COLORS[0], COLORS[1], "#777777"

_OTHER_SCRIPTS = ["Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS", "Microsoft YaHei", "WenQuanYi Zen Hei"]
_SETTINGS: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "figure.labelsize": "medium",
    "font.family": ["DejaVu Sans", *(font for font in _OTHER_SCRIPTS if font in font_manager.get_font_names())],
    "image.cmap": "viridis",  # matplotlib's own, for a user's pictures of data
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a user's dollar signs are text
}
_SCREEN_TYPE, _PRINT_TYPE = 9, 7  # points
_SIZES = ["font.size", "axes.labelsize", "axes.titlesize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize"]
_PRINT = dict.fromkeys(_SIZES, _PRINT_TYPE) | {"xtick.major.size": 2.5, "ytick.major.size": 2.5, "axes.linewidth": 0.6}


def _column() -> float | None:
    """The width that figures are to have on paper, in inches."""
    points = figure_points()
    return points and points / POINTS_PER_INCH


def type_scale() -> float:
    """The size of the type, as a share of that on the screen. Whatever holds lines of text can shrink with it."""
    return _PRINT_TYPE / _SCREEN_TYPE if _column() else 1


def fit(n: int) -> int:
    """How many letters or panels go into a paper's column, where `n` go across the screen."""
    share = min(1, (_column() or WIDTH) / WIDTH / type_scale())
    return max(1, round(n * share))


def shrink(width: float = WIDTH) -> float:
    """The factor by which a picture of this width in inches has to shrink, to go into a paper's column."""
    return min(1, (_column() or width) / width)


@contextmanager
def style() -> Iterator[None]:
    """The study's look, for figures of your own. Outside the block, matplotlib's settings are as you left them.

    >>> import matplotlib as mpl
    >>> from cvu import plots
    >>> with plots.style():
    ...     mpl.rcParams["axes.spines.top"]
    False
    """
    width = _column()
    on_paper: dict[Any, Any] = _PRINT | {"figure.figsize": (width, 0.7 * width)} if width else {}
    with mpl.rc_context(_SETTINGS | on_paper), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        yield


class Figure(matplotlib.figure.Figure):
    """Keeps the style after it is returned: matplotlib makes ticks and reads some settings only when it draws."""

    def __init__(self, figsize: tuple[float, float] | None = None, **options: Any) -> None:
        super().__init__(figsize, **options)
        if width := _column():
            self.set_figwidth(width)

    draw = style()(matplotlib.figure.Figure.draw)
    savefig = style()(matplotlib.figure.Figure.savefig)
    suptitle = style()(matplotlib.figure.Figure.suptitle)


def panels(
    n: int, height: float, *, most: int = 4, extra: float = 0.7, is_square: bool = False, **share: bool | str
) -> tuple[Figure, list[Axes]]:
    """`n` axes in even rows of at most `most`. `height` is for one row.

    A paper's column gets fewer to a row. Those that should stay about square get smaller instead, down to two in a row.
    """
    in_a_row = max(fit(most), min(most, 2)) if is_square else fit(most)
    rows = math.ceil(n / in_a_row)
    columns = math.ceil(n / rows)
    if is_square and (width := _column()):
        height = min(height, 0.9 * width / columns)
    figure = Figure((WIDTH if n > 1 else 0.8 * WIDTH, rows * height + extra), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **share).flat)  # type: ignore[call-overload]
    for ax in axes[n:]:
        ax.remove()
    for ax in axes[max(0, n - columns) : n]:
        ax.tick_params(labelbottom=True)
    return figure, axes[:n]


def label_of(table: pd.DataFrame, columns: Columns, joiner: str = ", ") -> pd.Series:
    """One label for each row, from any number of columns."""
    parts = [table[column].map(_as_label) for column in as_columns(columns)]
    if not parts:
        return pd.Series("", table.index, str)
    return pd.Series([joiner.join(row) for row in zip(*parts)], table.index, str)


def _as_label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def groups(table: pd.DataFrame, columns: Columns) -> dict[str, pd.DataFrame]:
    """The table's rows by their label, in the order in which they come."""
    return dict(list(table.groupby(label_of(table, columns).to_numpy(), sort=False)))


def wrap(text: str, width: int = 26) -> str:
    """At `width` letters, or fewer in a paper's column. Only a word that is over `width` itself is broken."""
    longest = max(map(len, text.split()), default=0)
    return textwrap.fill(text, max(fit(width), min(width, longest)), break_on_hyphens=False)


def label_axes(figure: Figure, x: str = "", y: str = "") -> None:
    """One label for all panels, on each side that is given."""
    if x:
        figure.supxlabel(wrap(x, 100))
    if y:
        figure.supylabel(textwrap.fill(y, round(20 * figure.get_figheight())))


def look(index: int) -> dict[str, Any]:
    """Series differ in marker as well as colour, so that they survive a grey print."""
    return {"color": COLORS[index % len(COLORS)], "marker": MARKERS[(index + index // len(COLORS)) % len(MARKERS)]}


def legend(figure: Figure) -> None:
    """One for all panels, above them."""
    entries = {artist.get_label(): artist for ax in figure.axes for artist in [*ax.lines, *ax.collections]}
    # A leading space marks our labels: matplotlib would drop a user's name that starts with an underscore.
    named = {
        textwrap.fill(str(label).strip(), 40, break_on_hyphens=False): artist
        for label, artist in entries.items()
        if str(label).startswith(" ") and str(label).strip()
    }
    if named:
        longest = max(len(line) for label in named for line in label.splitlines())
        most = max(1, int(figure.get_figwidth() * 13 / type_scale() / (longest + 8)))
        rows = math.ceil(len(named) / most)
        figure.set_figheight(figure.get_figheight() + 0.2 * type_scale() * rows)
        labels, columns = [f" {label}" for label in named], math.ceil(len(named) / rows)
        figure.legend(named.values(), labels, loc="outside upper center", ncols=columns, handletextpad=0.2)
