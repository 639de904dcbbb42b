"""Make the composites in this folder: `pip install ".[photographs]"`, then run this file."""

from importlib.metadata import distribution
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import skimage.data
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from cvu.study import paper_study
from cvu.study.designs import photographs
from cvu.study.drawing import PALETTE, Style, draw

HERE = Path(__file__).parent
SIDE = 224
GLYPHS = {"car": 0xF5E4, "house": 0xF015, "shirt": 0xF553, "bell": 0xF0F3, "airplane": 0xF072, "cup": 0xF0F4}


def silhouette(name: str | None) -> Image.Image:
    if name is None:
        return draw(Style(background="black", neutral_color="white", object_size=0.9), {}).convert("L")
    files = distribution("qtawesome").files or []
    font = next(file for file in files if file.match("fontawesome6-solid*.ttf"))
    canvas = Image.new("L", (1200, 1200))
    pen = ImageDraw.Draw(canvas)
    pen.text((600, 600), chr(GLYPHS[name]), 255, ImageFont.truetype(font.locate(), 800), anchor="mm")
    inner = ImageOps.pad(canvas.crop(canvas.getbbox()), (SIDE - 24, SIDE - 24), Image.Resampling.LANCZOS)
    return ImageOps.expand(inner, 12)


def surface(name: str | None, color: str | None) -> Image.Image:
    """The photograph's light and shade, tinted so that its middle grey becomes the colour."""
    tint = np.array(ImageColor.getrgb(PALETTE[color] if color else Style().neutral_color))
    grey = Image.new("L", (SIDE, SIDE), 128)
    if name:
        photograph = Image.fromarray(getattr(skimage.data, name)()).crop((96, 96, 416, 416))
        levels = np.asarray(photograph.resize((SIDE, SIDE), Image.Resampling.LANCZOS), float)
        grey = Image.fromarray(np.clip(128 + 50 * (levels - levels.mean()) / levels.std(), 0, 255).astype(np.uint8))
    return ImageOps.colorize(grey, tuple(tint // 4), tuple(tint + (255 - tint) * 2 // 3), tuple(tint))


def main() -> None:
    attributes = photographs(paper_study()).attributes
    rows = []
    (HERE / "crops").mkdir(exist_ok=True)
    for color, thing, material in list(product(*([None, *values] for values in attributes.values())))[1:]:
        crop = "-".join(filter(None, ["photo", color, thing, material]))
        picture = Image.composite(surface(material, color), Image.new("RGB", (SIDE, SIDE), "white"), silhouette(thing))
        picture.save(HERE / "crops" / f"{crop}.png", optimize=True)
        rows.append([crop, f"crops/{crop}.png", color, thing, material])
    pd.DataFrame(rows, columns=["crop", "file", *attributes]).to_csv(HERE / "crops.csv", index=False)


if __name__ == "__main__":
    main()
