"""The text that lets nbval see a figure's data."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from cvu import plots, show_figure
from cvu.display.figures import drawn

TABLE = pd.DataFrame({"x": [1.0, 2, 1, 2], "kind": list("aabb"), "gain": [0.1, 0.3, 0.2, 0.7]})
TABLE = TABLE.assign(low=TABLE.gain - 0.05, high=TABLE.gain + 0.05)
CHARTS = {
    "intervals": lambda table: plots.intervals(table, "gain", "x", hue="kind"),
    "bars": lambda table: plots.intervals(table.drop(columns=["low", "high"]), "gain", "x", hue="kind", bars=True),
    "curves": lambda table: plots.curves(table, "x", "gain", hue="kind"),
    "heatmaps": lambda table: plots.heatmaps(table, "gain", "x", "kind"),
}


@pytest.mark.parametrize("chart", CHARTS.values(), ids=CHARTS)
def test_a_change_of_the_data_shows_and_rounding_error_does_not(chart):
    usual = drawn(chart(TABLE))
    assert drawn(chart(TABLE.assign(gain=TABLE.gain + 1e-13))).equals(usual)
    for gain in ([0.1, 0.3, 0.2, 0.701], [0.3, 0.1, 0.2, 0.7], -TABLE.gain):
        assert not drawn(chart(TABLE.assign(gain=gain))).equals(usual)


@pytest.mark.parametrize("change", [{"high": 1.0}, {"kind": list("bbaa")}, {"x": [3.0, 2, 3, 2]}])
def test_so_does_an_interval_or_a_name(change):
    assert not drawn(CHARTS["intervals"](TABLE.assign(**change))).equals(drawn(CHARTS["intervals"](TABLE)))


def test_a_figure_of_your_own_may_hold_anything(capsys):
    figure = Figure()
    axes, grid = [*figure.subplots(2, 3).flat, figure.add_subplot(projection="3d")], np.arange(9.0).reshape(3, 3)
    axes[0].plot(pd.date_range("2026", periods=3), [1, np.nan, np.inf])
    axes[1].scatter(["a", "b"], np.ma.masked_equal([1, 2], 2))
    axes[2].pie([1, 2])
    axes[3].contourf(grid)
    figure.colorbar(axes[4].imshow(grid))
    axes[5].violinplot(grid)
    axes[6].scatter(*grid)
    axes[6].plot_wireframe(grid, grid, grid)
    show_figure(figure, "mine", "Mine.")
    assert capsys.readouterr().out == "Mine.\n"
    assert len(drawn(figure)) >= 5


def segments(ax):
    return sorted(line.get_xydata().tolist() for line in ax.lines if len(line.get_xydata()))


@pytest.mark.parametrize("middle", [(2, np.nan), (2, -np.inf), (np.nan, 5)])
def test_a_curve_has_a_gap_where_a_point_is_missing(middle):
    table = pd.DataFrame([(0, 0), (1, 1), middle, (3, 2)], columns=["x", "y"])
    assert segments(plots.curves(table, "x", "y").axes[0]) == [[[0, 0], [1, 1]], [[3, 2]]]


@pytest.mark.parametrize("kind", [list, pd.Categorical])
def test_a_curve_over_words_keeps_the_order_of_its_rows(kind):
    words = ["small", "medium", "large"]
    ax = plots.curves(pd.DataFrame({"x": kind(words), "y": [1.0, 2, 3]}), "x", "y").axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == words
    assert segments(ax) == [[[0, 1], [1, 2], [2, 3]]]


@pytest.mark.parametrize("kind", ["float64", "Float64"])
def test_a_missing_cell_of_a_heat_map_does_not_pass_for_zero(kind):
    table = TABLE.assign(gain=pd.array([90, None, 0, 100], kind))
    cells = {text.get_position(): text.get_text() for text in plots.heatmaps(table, "gain", "kind", "x").axes[0].texts}
    assert cells == {(0.5, 0.5): "90", (1.5, 0.5): "n/a", (0.5, 1.5): "0", (1.5, 1.5): "100"}


@pytest.mark.filterwarnings("ignore:Ignoring `palette`")  # with no draws
@pytest.mark.parametrize("n_values", [0, 1, 30, 1000])
def test_a_histogram_of_even_steps_is_even_and_has_every_draw(n_values):
    draws = np.append(np.arange(n_values) / 4, np.nan)
    heights = [bar.get_height() for bar in plots.resamples(draws, 0, 1000, "gamma").axes[0].patches]
    heights = [height for height in heights if height]
    assert sum(heights) == n_values and len(set(heights[:-1])) <= 1
