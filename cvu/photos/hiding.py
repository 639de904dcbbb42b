"""A cue is a function that hides it: `hide(picture)` → a picture of the same size.

The picture is square and RGB. `picture.info["file"]` is its file, and `picture.info["seed"]` a number that is the same
in all of its views.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np
from PIL import Image, ImageFilter

Hide = Callable[[Image.Image], Image.Image]

VERSION = 1  # shipped scores are found by it: raise it whenever one of these functions changes
BLUR = 5 / 224  # the SD, as a share of the width
GRID = 8


def hide_color(picture: Image.Image) -> Image.Image:
    return picture.convert("L")


def hide_texture(picture: Image.Image) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(BLUR * picture.width))


def hide_shape(picture: Image.Image) -> Image.Image:
    """Cut into a grid of patches, and shuffled."""
    patch = picture.width // GRID
    rows = np.asarray(picture.resize((GRID * patch,) * 2)).reshape(GRID, patch, GRID, patch, 3)
    patches = rows.swapaxes(1, 2).reshape(GRID * GRID, patch, patch, 3)
    shuffled = np.random.RandomState(picture.info["seed"]).permutation(patches)
    rows = shuffled.reshape(GRID, GRID, patch, patch, 3).swapaxes(1, 2)
    return Image.fromarray(rows.reshape(GRID * patch, GRID * patch, 3)).resize(picture.size)


# In the order in which they are applied. Shape comes last, so that the others see the picture in one piece.
CUES: Mapping[str, Hide] = MappingProxyType({"color": hide_color, "texture": hide_texture, "shape": hide_shape})
