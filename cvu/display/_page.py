"""The width of a paper's column, where figures are to be laid out for one."""

import os
from contextlib import suppress

from cvu._io.errors import InputError

WIDTH_VARIABLE = "CVU_FIGURE_WIDTH"
POINTS_PER_INCH = 72.27  # TeX's
_NARROWEST, _WIDEST = 200, 600


def figure_points(given: str | None = None) -> float | None:
    """The width that is given, or else the environment's. None means that figures are for the screen."""
    text = os.environ.get(WIDTH_VARIABLE, "") if given is None else given
    if not text:
        return None
    with suppress(ValueError):
        if _NARROWEST <= (points := float(text.removesuffix("pt"))) <= _WIDEST:
            return points
    raise InputError(f"The figure width should be {_NARROWEST} to {_WIDEST} points, such as 237 (got {text!r:.40}).")
