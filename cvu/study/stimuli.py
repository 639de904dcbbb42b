"""The distinct crops and queries of a study.

A crop shows one object, so its pixels depend only on the values that are visible, and on which of a few poses it has.
Every view of every scene is therefore a look-up into this short list, and so is every score.

A *conjunction* is one value for each attribute, such as the red striped triangle. A *wording*, or template, such as T1,
makes a query of each conjunction. A *probe* is a query that asks for one value alone.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import islice, product

import numpy as np
import pandas as pd
from PIL import Image

from cvu import lattice
from cvu._io.cells import normalised
from cvu._io.errors import InputError, first_few
from cvu._io.files import sha256
from cvu.study.pictures import Drawn, Listed
from cvu.study.scenes import Scenes, value_names
from cvu.study.settings import MAX_TABLE_CELLS, Study

PROBE = "probe"  # asked for like a wording: the probes, on the isolated views
EVERY_PROBE = "every probe"  # the same, on every crop


class Stimuli:
    """`shown[crop, attribute]` and `asked[query, attribute]` are positions in the vocabulary, or −1.

    `cvu.photos.views` has a subclass, for which `shipped_with_notebook`, `is_of` and `first_alike` say something else.
    """

    shipped_with_notebook = ""  # its number, for pictures of ours that are no design of the study

    def __init__(self, study: Study) -> None:
        self.study, self.n_values = study, study.n_values
        self.n_conjunctions = math.prod(study.n_values)
        self.pictures: Listed | Drawn = Listed(study, study.crops) if study.crops else Drawn(study)
        self.crops, self.shown, self.made_from = self.pictures.crops, self.pictures.shown, self.pictures.made_from
        self.queries, self.asked = _queries(study)
        check_size(len(self.crops), len(self.queries))
        self.state = (self.shown >= 0) @ (1 << np.arange(len(study.names)))  # [crop]: the cues that it shows
        self._choices, self._n_choices = self._index()

    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        """`choices[state, conjunction, k]` are the crops that can show an object, and `n_choices` says how many.

        There is more than one only where a study has several poses, or several pictures of the same values.
        """
        n_states = 1 << len(self.study.names)
        _, n_alike = np.unique(self.shown, axis=0, return_counts=True)
        n_choices = np.zeros((n_states, *self.n_values), int)
        choices = np.zeros((*n_choices.shape, n_alike.max(initial=1)), np.int32)
        for crop, (state, values) in enumerate(zip(self.state, self.made_from)):
            # An attribute that is hidden, and not known, could have any value.
            possible_values = [range(n) if value < 0 else [value] for value, n in zip(values, self.n_values)]
            objects = np.ix_([state], *possible_values)
            next_free = n_choices[objects]
            choices[(*objects, next_free)] = crop
            n_choices[objects] += 1
        self._refuse_gaps(n_choices)
        return choices.reshape(n_states, self.n_conjunctions, -1), n_choices.reshape(n_states, -1)

    def _refuse_gaps(self, n_choices: np.ndarray) -> None:
        gaps = np.argwhere(n_choices == 0)
        gaps = gaps[gaps[:, 0] > 0]  # the empty state needs no picture
        if not len(gaps):
            return
        states, values = gaps[:, 0], gaps[:, 1:]
        visible_values = np.where(lattice.membership(len(self.study.names))[states], values, -1)
        missing = [self.describe(each) for each in np.unique(visible_values, axis=0)]
        raise InputError(
            f"{self.study.crops} lacks a picture for {len(missing)} combinations of visible values "
            f"({first_few(missing)}). Each needs one, with the other attributes hidden. Ordinary photographs "
            "need no such list: notebook 20 makes their views, with `cvu run 20 -p photos DIR`."
        )

    def is_of(self, study: Study) -> bool:
        """Whether these are that study's own pictures and queries."""
        return self.study == study

    def describe(self, values: np.ndarray) -> dict[str, str]:
        return self.study.describe(values)

    def conjunction(self, values: np.ndarray) -> np.ndarray:
        """`values[..., attribute]` → `[...]`: the number of each combination of values."""
        return np.ravel_multi_index(tuple(np.moveaxis(values, -1, 0)), self.study.n_values)

    def crop_index(self, scenes: Scenes, state: int) -> np.ndarray:
        """`[row, candidate]`: the crop in each cell of the view that shows `state`."""
        conjunction = self.conjunction(scenes.values)
        return self._crop(state, conjunction, scenes.variant)

    def _crop(self, state: int, conjunction: np.ndarray, variant: np.ndarray | int) -> np.ndarray:
        choice = variant % self._n_choices[state, conjunction]
        return self._choices[state, conjunction, choice]

    def query_index(self, scenes: Scenes, template: str) -> np.ndarray:
        """`[row]`: the query that each scene asks. The list has every conjunction under T1, then T2, and so on."""
        first_of_wording = self.study.template_names.index(template) * self.n_conjunctions
        return first_of_wording + self.conjunction(scenes.query)

    def query_text(self, scenes: Scenes, template: str) -> list[str]:
        return list(self.queries["query"].iloc[self.query_index(scenes, template)])

    def queries_of(self, wordings: Iterable[str] | None) -> np.ndarray:
        """The positions of the queries in these wordings, or in all. The probes count as one more, `PROBE`."""
        if wordings is None:
            return np.arange(len(self.queries))
        wanted = [PROBE if name == EVERY_PROBE else name for name in wordings]
        return np.flatnonzero(self.queries["template"].isin(wanted))

    def pairs_of(self, wording: str) -> tuple[np.ndarray, ...]:
        """An index into `[crop, query]` for the pairs that a wording needs."""
        crops = np.arange(len(self.crops))
        if wording == PROBE:
            n_shown = (self.shown >= 0).sum(1)
            crops = crops[n_shown == 1]
        return np.ix_(crops, self.queries_of([wording]))

    def needed_by(self, wordings: Iterable[str]) -> np.ndarray:
        """`[crop, query]`: whether one of these wordings needs the pair."""
        needed = np.zeros((len(self.crops), len(self.queries)), bool)
        for wording in wordings:
            needed[self.pairs_of(wording)] = True
        return needed

    @property
    def whole_objects(self) -> np.ndarray:
        """The crops that show every attribute."""
        return np.flatnonzero((self.shown >= 0).all(1))

    def matches(self, template: str) -> np.ndarray:
        """`[whole object, query, attribute]`: whether the object has what the query asks for."""
        return self.shown[self.whole_objects, None] == self.asked[self.queries_of([template])]

    def name_pairs(self, crops: Iterable[int], queries: Iterable[int]) -> str:
        """The first few of these pairs, for a message."""
        pairs = islice(zip(crops, queries), 4)
        return first_few([f"{self.crops['crop'][crop]} × '{self.queries['query'][query]}'" for crop, query in pairs])

    def probe_index(self, attribute: int) -> np.ndarray:
        """`[value]`: the probe that asks for each value of this attribute."""
        return np.flatnonzero((self.queries["template"] == PROBE) & (self.asked[:, attribute] >= 0))

    def picture(self, crop: int) -> Image.Image:
        """A square RGB picture."""
        return self.pictures.picture(crop)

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
        examples = {}
        for k, (name, values) in enumerate(self.study.attributes.items()):
            objects = np.zeros((len(values), len(self.study.names)), int)
            objects[:, k] = range(len(values))
            crops = self._crop(1 << k, self.conjunction(objects), variant=0).tolist()
            examples[name] = [(value, self.picture(crop)) for value, crop in zip(values, crops)]
        return examples

    def sample(self, n: int, *, full: bool = False) -> list[tuple[str, Image.Image]]:
        """Some crops that are the same in every style: isolated views first, unless `full`, then whole objects."""
        n_attributes = len(self.study.names)
        isolated = [] if full else [1 << k for k in range(n_attributes)]
        states = isolated + [(1 << n_attributes) - 1] * n
        pictures = []
        for place, state in enumerate(states[:n]):
            values = (place + np.arange(n_attributes)) % self.study.n_values
            crop = self._crop(state, self.conjunction(values), variant=place)
            pictures.append(("", self.picture(int(crop))))
        return pictures

    @cached_property
    def pixel_hashes(self) -> list[str]:
        return [pixel_hash(self.picture(crop)) for crop in range(len(self.crops))]

    def first_alike(self) -> np.ndarray:
        """For each crop, the one whose scores it can take. A study's crops are all given to a function, in order."""
        return np.arange(len(self.crops))

    @cached_property
    def design_keys(self) -> list[str]:
        """What each crop is meant to be. Unlike its pixels, this is the same under every Pillow."""
        return self.pictures.design_keys()

    def crop_table(self) -> pd.DataFrame:
        """A row for each crop: its id, and the values that it shows."""
        table = self.crops[["crop"]].assign(**value_names(self.study, self.shown))
        if (self.made_from == self.shown).all():
            return table
        return table.join(pd.DataFrame(value_names(self.study, self.made_from)).add_prefix("actual_"))

    def query_table(self) -> pd.DataFrame:
        """A row for each query: its text, its wording, and the values that it asks for."""
        return self.queries.assign(**value_names(self.study, self.asked))


def pixel_hash(picture: Image.Image) -> str:
    return sha256(f"{picture.mode}{picture.size}".encode() + picture.tobytes())


def check_size(n_pictures: int, n_queries: int) -> None:
    if n_pictures * n_queries > MAX_TABLE_CELLS:
        raise InputError(
            f"{n_pictures:,} pictures × {n_queries:,} queries is over the limit of {MAX_TABLE_CELLS:,} scores."
        )


def grid_shape(candidates: int) -> tuple[int, int]:
    columns = math.ceil(math.sqrt(candidates))
    return math.ceil(candidates / columns), columns


def _queries(study: Study) -> tuple[pd.DataFrame, np.ndarray]:
    """Each query's text and wording, and `asked[query, attribute]`. The probes come last."""
    rows = []  # the wording's name, its text, and the values that are asked for
    for name, text in zip(study.template_names, study.templates):
        rows += [(name, text, values) for values in product(*map(range, study.n_values))]
    for k, attribute in enumerate(study.names):
        for value in range(study.n_values[k]):
            alone = tuple(value if other == k else -1 for other in range(len(study.names)))
            rows.append((PROBE, study.probe(attribute), alone))
    asked = np.array([values for _, _, values in rows])
    texts = [study.phrase(text, study.describe(values)) for _, text, values in rows]
    queries = pd.DataFrame({"query": texts, "template": [name for name, _, _ in rows]})
    repeated = queries["query"][normalised(queries["query"]).duplicated()]
    if len(repeated):
        raise InputError(
            f"{len(repeated)} texts stand for more than one query ({first_few(list(repeated))}). "
            "Change the `templates`, `probes` or `words` so that they differ."
        )
    return queries, asked
