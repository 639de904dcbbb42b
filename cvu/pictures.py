"""A user's own pictures: the list that describes them, and their pixels."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from cvu.errors import InputError, first_few
from cvu.files import read_bytes
from cvu.spreadsheets import normalise, normalised, read_table
from cvu.study import Study

MAX_SIDE = 1024  # larger than any encoder's input
_HIDDEN = {"", "-", "na", "n/a", "nan", "null", "none"}


def read_picture_list(study: Study, path: Path) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The crops' ids and files, what each shows, and what it was made from: `[crop, attribute]`, −1 for none."""
    origins = [f"actual_{name}" for name in study.names]
    table = read_table(path, ["crop", "file", *study.names], origins).drop_duplicates()
    table = table.reindex(columns=["crop", "file", *study.names, *origins], fill_value="")
    ids = normalised(table["crop"])
    _refuse(path, table["crop"][ids.duplicated() | (ids == "")], "crop ids are empty or repeated")
    files = pd.Series([path.parent / name.replace("\\", "/") for name in table["file"]], table.index)
    _refuse(path, table["file"][[not file.is_file() for file in files]], "files do not exist")

    def positions(column: str, values: tuple[str, ...]) -> pd.Series:
        known = dict.fromkeys(_HIDDEN, -1) | {normalise(value): index for index, value in enumerate(values)}
        position = normalised(table[column]).map(known)
        _refuse(path, table[column][position.isna()], f"values of {column} are not among {', '.join(values)}")
        return position.astype(int)

    shown, made_from = (
        np.column_stack([positions(column, values) for column, values in zip(columns, study.attributes.values())])
        for columns in (study.names, origins)
    )
    # The order of the list must not decide which picture a candidate gets. The empty state needs no picture.
    order = [row for row in np.argsort(ids.to_numpy()) if (shown[row] >= 0).any()]
    crops = pd.DataFrame({"crop": table["crop"].str.lstrip("'"), "file": files}).iloc[order].reset_index(drop=True)
    return crops, shown[order], np.where(shown >= 0, shown, made_from)[order]


def _refuse(path: Path, wrong: pd.Series, problem: str) -> None:
    if len(wrong):
        examples = [f"line {line}: '{value}'" for line, value in wrong.items()]
        raise InputError(f"{path}: {len(wrong)} {problem} ({first_few(examples)}).")


def load_picture(path: Path, background: str) -> Image.Image:
    """Upright, opaque, RGB and square. Padding keeps an encoder's centre crop from cutting the object."""
    content = read_bytes(path)
    try:
        picture = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        if picture.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        picture = picture.convert("RGBA")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{path} is not a readable picture ({reason}). Save it as PNG or JPEG.") from None
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    side = max(picture.size)
    square = Image.new("RGB", (side, side), background)
    square.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2), mask=picture)
    return square
