"""The distinct crops and queries of a study.

A crop shows one object, so its pixels depend only on the values that are visible. Every view of every scene
is therefore a look-up into this short list, and so is every score.
"""

import math
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from PIL import Image

from cvu.drawing import draw
from cvu.errors import InputError, first_few
from cvu.files import read_bytes, safe_name, sha256
from cvu.pictures import load_picture, read_picture_list
from cvu.scenes import Scenes, value_names
from cvu.spreadsheets import normalised
from cvu.study import MAX_TABLE_CELLS, Study

PROBE = "probe"


class Stimuli:
    """`shown[crop, attribute]` and `asked[query, attribute]` are positions in the vocabulary, or −1."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.n_conjunctions = math.prod(study.n_values)
        if study.crops:
            self.crops, self.shown, self.made_from = read_picture_list(study, study.crops)
        else:
            self.crops, self.shown = _drawn_crops(study)
            self.made_from = self.shown
        self.queries, self.asked = _queries(study)
        if len(self.crops) * len(self.queries) > MAX_TABLE_CELLS:
            raise InputError(
                f"{len(self.crops):,} pictures × {len(self.queries):,} queries is over the limit of "
                f"{MAX_TABLE_CELLS:,} scores."
            )
        self.state = (self.shown >= 0) @ (1 << np.arange(len(study.names)))
        self._choices, self._n_choices = self._index()

    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        """For each state and conjunction, the crops that can show it, and how many there are."""
        shape = (1 << len(self.study.names), *self.study.n_values)
        n_choices = np.zeros(shape, int)
        choices = np.zeros((*shape, np.unique(self.shown, axis=0, return_counts=True)[1].max(initial=1)), np.int32)
        for crop, (state, values) in enumerate(zip(self.state, self.made_from)):
            fits = np.ix_([state], *(range(n) if v < 0 else [v] for v, n in zip(values, self.study.n_values)))
            choices[(*fits, n_choices[fits])] = crop
            n_choices[fits] += 1
        uncovered = np.argwhere(n_choices[1:] == 0)
        if len(uncovered):
            visible = (uncovered[:, :1] + 1) >> np.arange(len(self.study.names)) & 1
            missing = [self.describe(values) for values in np.unique(np.where(visible, uncovered[:, 1:], -1), axis=0)]
            raise InputError(
                f"{self.study.crops} lacks a picture for {len(missing)} combinations of visible values "
                f"({first_few(missing)}). Each needs one, with the other attributes hidden."
            )
        return choices.reshape(shape[0], self.n_conjunctions, -1), n_choices.reshape(shape[0], -1)

    def describe(self, values: np.ndarray) -> dict[str, str]:
        return {name: words[v] for (name, words), v in zip(self.study.attributes.items(), values) if v >= 0}

    def conjunction(self, values: np.ndarray) -> np.ndarray:
        return np.ravel_multi_index(tuple(np.moveaxis(values, -1, 0)), self.study.n_values)

    def crop_index(self, scenes: Scenes, state: int) -> np.ndarray:
        """`[row, candidate]`: the crop in each cell of the view that shows `state`."""
        conjunction = self.conjunction(scenes.values)
        return self._choices[state, conjunction, scenes.variant % self._n_choices[state, conjunction]]

    def query_index(self, scenes: Scenes, template: str) -> np.ndarray:
        return self.study.template_names.index(template) * self.n_conjunctions + self.conjunction(scenes.query)

    def query_text(self, scenes: Scenes, template: str) -> list[str]:
        return list(self.queries["query"].iloc[self.query_index(scenes, template)])

    def probe_index(self, attribute: int) -> np.ndarray:
        return np.flatnonzero((self.queries["template"] == PROBE) & (self.asked[:, attribute] >= 0))

    def picture(self, crop: int) -> Image.Image:
        if self.study.crops:
            return load_picture(self.crops["file"].iat[crop], self.study.style.background)
        return draw(self.study.style, self.describe(self.shown[crop]), int(self.crops["variant"].iat[crop]))

    def view(self, scene: Scenes, state: int, cell: int | None = None) -> Image.Image:
        """A scene's picture: its crops, tiled. Cutting it up gives exactly the crops that were scored."""
        cell = cell or self.study.style.resolution
        rows, columns = grid_shape(self.study.candidates)
        canvas = Image.new("RGB", (columns * cell, rows * cell), self.study.style.background)
        for place, crop in enumerate(self.crop_index(scene, state)[0]):
            tile = self.picture(crop).resize((cell, cell), Image.Resampling.LANCZOS)
            canvas.paste(tile, (place % columns * cell, place // columns * cell))
        return canvas

    def isolated_examples(self) -> dict[str, list[tuple[str, Image.Image]]]:
        """For each attribute, a titled picture of each of its values."""
        return {
            name: [
                (value, self.picture(int(self._choices[1 << k, self.conjunction(v * axis), 0])))
                for v, value in enumerate(values)
            ]
            for k, ((name, values), axis) in enumerate(
                zip(self.study.attributes.items(), np.eye(len(self.study.names), dtype=int))
            )
        }

    def sample(self, n: int, *, full: bool = False) -> list[tuple[str, Image.Image]]:
        """Some crops that are the same in every style: isolated views first, unless `full`, then whole objects."""
        n_attributes = len(self.study.names)
        states = ([] if full else [1 << k for k in range(n_attributes)]) + [(1 << n_attributes) - 1] * n
        conjunctions = self.conjunction((np.arange(n)[:, None] + np.arange(n_attributes)) % self.study.n_values)
        return [
            ("", self.picture(int(self._choices[state, kind, place % self._n_choices[state, kind]])))
            for place, (state, kind) in enumerate(zip(states, conjunctions))
        ]

    @cached_property
    def pixel_hashes(self) -> list[str]:
        pictures = map(self.picture, range(len(self.crops)))
        return [sha256(f"{picture.mode}{picture.size}".encode() + picture.tobytes()) for picture in pictures]

    @cached_property
    def design_keys(self) -> list[str]:
        """What each crop is meant to be. Unlike its pixels, this is the same under every Pillow."""
        if self.study.crops:
            return [sha256(self.study.style.background.encode() + read_bytes(file)) for file in self.crops["file"]]
        return list(self.crops["crop"])

    def crop_table(self) -> pd.DataFrame:
        table = self.crops[["crop"]].assign(**value_names(self.study, self.shown))
        if (self.made_from == self.shown).all():
            return table
        return table.join(pd.DataFrame(value_names(self.study, self.made_from)).add_prefix("actual_"))

    def query_table(self) -> pd.DataFrame:
        return self.queries.assign(**value_names(self.study, self.asked))


def grid_shape(candidates: int) -> tuple[int, int]:
    columns = math.ceil(math.sqrt(candidates))
    return math.ceil(candidates / columns), columns


def _drawn_crops(study: Study) -> tuple[pd.DataFrame, np.ndarray]:
    variants, style = study.style.variants, study.style.id
    shown = np.array(list(product(*(range(-1, n) for n in study.n_values)))[1:]).repeat(variants, axis=0)
    variant = np.arange(len(shown)) % variants
    names = value_names(study, shown)
    # An id lists the visible values in the renderer's order, so that it is the same in every study.
    parts = zip(*(names[name] for name in study.style.vocabulary() if name in names))
    ids = ["-".join([style, *map(safe_name, filter(None, words))]) for words in parts]
    if variants > 1:
        ids = [f"{crop}-{number}" for crop, number in zip(ids, variant)]
    if len(set(ids)) < len(ids):
        raise InputError("style.palette: a colour has the name of another attribute's value. Rename it.")
    return pd.DataFrame({"crop": ids, "variant": variant}), shown


def _queries(study: Study) -> tuple[pd.DataFrame, np.ndarray]:
    conjunctions = list(product(*map(range, study.n_values)))
    wanted = [
        (name, text, values) for name, text in zip(study.template_names, study.templates) for values in conjunctions
    ]
    for k, name in enumerate(study.names):
        alone = np.where(np.arange(len(study.names)) == k, np.arange(study.n_values[k])[:, None], -1)
        wanted += [(PROBE, study.probe(name), tuple(values)) for values in alone]
    asked = np.array([values for _, _, values in wanted])
    words = pd.DataFrame(value_names(study, asked)).to_dict("records")
    queries = pd.DataFrame(
        {
            "query": [study.phrase(text, values) for (_, text, _), values in zip(wanted, words)],
            "template": [name for name, _, _ in wanted],
        }
    )
    repeated = queries["query"][normalised(queries["query"]).duplicated()]
    if len(repeated):
        raise InputError(
            f"{len(repeated)} texts stand for more than one query ({first_few(list(repeated))}). "
            "Change the `templates`, `probes` or `words` so that they differ."
        )
    return queries, asked
