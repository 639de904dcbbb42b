"""Draw one object. A hidden attribute gets a neutral value from outside the vocabulary."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from pydantic import AfterValidator, Field

from cvu._io.files import fingerprint
from cvu._io.schema import Settings

VERSION = 1  # part of every crop's id: raise it whenever a drawing changes
OVERSAMPLING = 4

PALETTE = {
    "red": "#e02020",
    "green": "#1fa035",
    "blue": "#1f55e0",
    "yellow": "#f2d000",
    "purple": "#8a2bc0",
    "orange": "#fa8010",
    "pink": "#fa7fc0",
    "brown": "#80502a",
    "cyan": "#10c8dc",
}
OUTLINES = ("solid", "dashed", "double")
SIZES = {"small": 0.6, "large": 1.18}


def _check_color(color: str) -> str:
    try:
        return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(color))
    except ValueError:
        raise ValueError(f"'{color}' is not a colour. Write a name, or \"#rrggbb\" in quotes.") from None


Color = Annotated[str, AfterValidator(_check_color)]


class Style(Settings):
    """How objects look. Sizes are fractions of the crop's width."""

    resolution: int = Field(default=224, ge=32, le=1024)
    background: Color = "#ffffff"
    ink: Color = "#ffffff"
    palette: dict[str, Color] = {}
    neutral_color: Color = "#8c8c8c"
    neutral_shape: Literal["blob", "pebble", "splat"] = "blob"
    object_size: float = Field(default=0.8, ge=0.2, le=0.95)
    pattern_size: float = Field(default=0.11, ge=0.03, le=0.4)
    variants: int = Field(default=1, ge=1, le=16)

    @property
    def id(self) -> str:
        return fingerprint(VERSION, self.model_dump(exclude_defaults=True))[:6]

    def vocabulary(self) -> dict[str, list[str]]:
        """Every attribute and value that can be drawn."""
        return {
            "color": list(PALETTE | self.palette),
            "shape": list(SHAPES),
            "texture": list(PATTERNS),
            "outline": list(OUTLINES),
            "size": list(SIZES),
        }


# A shape is a closed path of complex points within the unit square, with +i pointing up.
_ANGLE = np.linspace(0, 2 * np.pi, 240, endpoint=False)


def _polygon(corners: int) -> np.ndarray:
    return 1j * np.exp(2j * np.pi * np.arange(corners) / corners)


def _wobble(*waves: tuple[int, float, float]) -> np.ndarray:
    return (1 + sum(size * np.sin(lobes * _ANGLE + phase) for lobes, size, phase in waves)) * np.exp(1j * _ANGLE)


def _heart() -> np.ndarray:
    height = sum(weight * np.cos(k * _ANGLE) for k, weight in enumerate([13, -5, -2, -1], start=1))
    return 16 * np.sin(_ANGLE) ** 3 + 1j * height


def _fit(path: np.ndarray, size: float = 1) -> np.ndarray:
    path = path - complex(path.real.max() + path.real.min(), path.imag.max() + path.imag.min()) / 2
    return size * path / max(path.real.max(), path.imag.max())


SHAPES = {
    "circle": _fit(_polygon(240), 0.95),
    "square": _fit(_polygon(4) * (1 + 1j), 0.85),
    "triangle": _fit(_polygon(3)),
    "star": _fit(_polygon(10) * np.tile([1, 0.48], 5)),
    "heart": _fit(_heart()),
    "cross": _fit(np.outer(1j ** np.arange(4), [1 - 0.36j, 1 + 0.36j, 0.36 + 0.36j]).ravel(), 0.95),
    "diamond": _fit(np.array([1j, -0.7, -1j, 0.7])),
    "pentagon": _fit(_polygon(5)),
    "hexagon": _fit(_polygon(6)),
}
NEUTRAL_SHAPES = {
    "blob": _fit(_wobble((2, 0.14, 0.6), (3, 0.11, 2.2), (5, 0.06, 0.9)), 0.95),
    "pebble": _fit(_wobble((2, 0.2, 0.5), (3, 0.06, 1.0)), 0.95),
    "splat": _fit(_wobble((2, 0.08, 2.0), (4, 0.09, 0.3), (7, 0.11, 1.4), (9, 0.05, 0.0)), 0.95),
}

# A pattern says where the ink is, at coordinates measured in periods.
PATTERNS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "striped": lambda x, y: (x + 0.2) % 1 < 0.4,
    "dotted": lambda x, y: np.hypot((x + np.floor(y) / 2) % 1 - 0.5, y % 1 - 0.5) < 0.28,
    "checkered": lambda x, y: (np.floor(x * 1.25) + np.floor(y * 1.25)) % 2 == 0,
    "wavy": lambda x, y: (y + 0.28 * np.sin(2 * np.pi * x / 1.6)) % 1 < 0.36,
}


def draw(style: Style, visible: Mapping[str, str], variant: int = 0) -> Image.Image:
    """The crop of an object of which only the attributes in `visible` show."""
    color = (PALETTE | style.palette)[visible["color"]] if "color" in visible else style.neutral_color
    body = (style, visible.get("shape"), visible.get("size"), variant)
    picture = Image.new("RGB", (style.resolution,) * 2, color)
    if "texture" in visible:
        picture.paste(style.ink, mask=_pattern_mask(style, visible["texture"], variant))
    picture = Image.composite(picture, Image.new("RGB", picture.size, style.background), _shape_mask(*body))
    picture.paste(color, mask=_shape_mask(*body, stroke=0.016))  # a rim keeps the ink from cutting the silhouette
    outline = visible.get("outline")
    if outline == "double":  # a wide line with a gap along its middle
        picture.paste("black", mask=_shape_mask(*body, stroke=0.05))
        picture.paste(style.background, mask=_shape_mask(*body, stroke=0.02))
    elif outline:
        picture.paste("black", mask=_shape_mask(*body, stroke=0.028, dashed=outline == "dashed"))
    return picture


def _pose(style: Style, variant: int) -> tuple[complex, complex]:
    """An object's centre, and its size and rotation as one complex factor."""
    if style.variants == 1:
        return 0, 1
    x, y, size, turn = np.random.RandomState(variant).uniform([-1, -1, 0.6, -25], [1, 1, 0.9, 25])
    room = max(0, 0.5 - 0.6 * size * style.object_size)
    return room * complex(x, y), size * np.exp(1j * np.radians(turn))


@lru_cache(maxsize=1024)
def _shape_mask(
    style: Style, shape: str | None, size: str | None, variant: int, stroke: float = 0, dashed: bool = False
) -> Image.Image:
    """The filled silhouette, or with `stroke` a line of that width along its edge."""
    side = style.resolution * OVERSAMPLING
    centre, factor = _pose(style, variant)
    path = SHAPES[shape] if shape else NEUTRAL_SHAPES[style.neutral_shape]
    path = centre + factor * path * style.object_size * SIZES.get(size or "", 1) / 2
    path = side * (np.r_[path, path[:1]].conjugate() + 0.5 + 0.5j)
    mask = Image.new("L", (side, side))
    pen = ImageDraw.Draw(mask)
    if stroke:
        distance = np.r_[0, np.abs(np.diff(path)).cumsum()]
        along = np.linspace(0, distance[-1], 1200)
        if dashed:
            n_dashes = round(distance[-1] / side / 0.13)
            phase = along / distance[-1] * n_dashes % 1
            along = along[phase < 0.42]
        for dot in np.interp(along, distance, path):
            pen.circle((round(dot.real), round(dot.imag)), round(stroke * side / 2), fill=255)
    else:
        pen.polygon([(round(point.real), round(point.imag)) for point in path], fill=255)
    return mask.reduce(OVERSAMPLING)


@lru_cache(maxsize=256)
def _pattern_mask(style: Style, texture: str, variant: int) -> Image.Image:
    side = style.resolution * OVERSAMPLING
    centre, factor = _pose(style, variant)
    axis = (np.arange(side) + 0.5) / side - 0.5
    points = (axis[None, :] - 1j * axis[:, None] - centre) / (factor * style.pattern_size)
    inked = PATTERNS[texture](points.real, points.imag)
    return Image.fromarray(inked.astype(np.uint8) * 255).reduce(OVERSAMPLING)
