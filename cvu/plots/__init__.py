"""Figures. Each function draws the table or the scenes that it is given, and returns the figure."""

from cvu.plots.charts import curves, heatmaps, intervals, measures
from cvu.plots.layout import style
from cvu.plots.results import against_diagonal, against_paper, resamples, reversal_plane, specification_curve, transfers
from cvu.plots.scenes import gallery, lattices, overlaps, overview, probability_grids, views

__all__ = [
    "against_diagonal", "against_paper", "curves", "gallery", "heatmaps", "intervals", "lattices", "measures",
    "overlaps", "overview", "probability_grids", "resamples", "reversal_plane", "specification_curve", "style",
    "transfers", "views",
]  # fmt: skip
