"""A photograph, and the tokens that each way of pruning keeps."""

from collections.abc import Mapping

import numpy as np

from cvu.plots.layout import Figure, panels, style, wrap
from cvu.plots.scenes import frame, mark_cell


@style()
def kept_tokens(picture: np.ndarray, side: int, kept: Mapping[str, np.ndarray]) -> Figure:
    """The picture, and for each title the same with all but its tokens faded. The first of them is boxed."""
    figure, (whole, *axes) = panels(1 + len(kept), 1.6, most=5, extra=0.25, is_square=True)
    for ax, title in zip([whole, *axes], ["all tokens", *kept]):
        ax.imshow(picture, extent=(0, side, side, 0))
        frame(ax, wrap(title, 22))
    for ax, tokens in zip(axes, kept.values()):
        veil = np.ones((side**2, 4)) * [1, 1, 1, 0.85]
        veil[tokens] = 0
        ax.imshow(veil.reshape(side, side, 4), extent=(0, side, side, 0), interpolation="nearest")
        mark_cell(ax, tokens[0], side**2, "magenta")
    return figure
