"""Where a study's pictures come from: they are drawn, or a user's own, from the list that `crops` names.

Either kind has a row in `crops` for each distinct crop, with its id in the column `crop`. `shown[crop, attribute]` is
the position of the visible value in the vocabulary, or −1. `made_from` has the hidden values too, where they are known.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from cvu._io.cells import normalise, normalised
from cvu._io.errors import InputError, first_few
from cvu._io.files import read_bytes, safe_name, sha256
from cvu._io.images import load_picture
from cvu.study.drawing import draw
from cvu.study.settings import Study

_HIDDEN = {"", "-", "na", "n/a", "nan", "null", "none"}


class Drawn:
    """A drawing for every combination of visible values, in every pose."""

    files: Sequence[Path] = ()

    def __init__(self, study: Study) -> None:
        self.study = study
        variants, style, order = study.style.variants, study.style.id, list(study.style.vocabulary())
        combinations = list(product(*(range(-1, n) for n in study.n_values)))[1:]
        rows = []
        for visible in map(study.describe, combinations):
            # An id lists the visible values in the renderer's order, so that it is the same in every study.
            crop = "-".join([style, *(safe_name(visible[name]) for name in order if name in visible)])
            rows += [(f"{crop}-{variant}" if variants > 1 else crop, variant) for variant in range(variants)]
        self.crops = pd.DataFrame(rows, columns=["crop", "variant"])
        self.shown = self.made_from = np.array(combinations).repeat(variants, axis=0)
        if not self.crops["crop"].is_unique:
            raise InputError("style.palette: a colour has the name of another attribute's value. Rename it.")

    def picture(self, crop: int) -> Image.Image:
        return draw(self.study.style, self.study.describe(self.shown[crop]), int(self.crops["variant"].iat[crop]))

    def design_keys(self) -> list[str]:
        return list(self.crops["crop"])


class Listed:
    def __init__(self, study: Study, path: Path) -> None:
        self.study = study
        self.crops, self.shown, self.made_from = read_picture_list(study, path)
        self.files = [path, *self.crops["file"]]  # what is read, and so must not be overwritten

    def picture(self, crop: int) -> Image.Image:
        return load_picture(self.crops["file"].iat[crop], self.study.style.background)

    def design_keys(self) -> list[str]:
        return [sha256(self.study.style.background.encode() + read_bytes(file)) for file in self.crops["file"]]


def read_picture_list(study: Study, path: Path) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The crops' ids and files, what each shows, and what it was made from: `[crop, attribute]`, −1 for none."""
    from cvu._io.tables import read_table  # which the paper's own study does not need

    origins = [f"actual_{name}" for name in study.names]
    table = read_table(path, ["file", *study.names], ["crop", *origins]).drop_duplicates()
    table["file"] = table["file"].str.replace("\\", "/")
    table["crop"] = table.get("crop", table["file"])
    table = table.reindex(columns=["crop", "file", *study.names, *origins], fill_value="")
    ids = normalised(table["crop"])
    _refuse(path, table["crop"][ids.duplicated() | (ids == "")], "crop ids are empty or repeated")
    files = pd.Series([path.parent / name for name in table["file"]], table.index)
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
