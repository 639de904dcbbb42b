"""Every view of every photograph, and the scenes that are drawn from them.

A state shows a photograph with every other cue hidden. These are `Stimuli`, so any backbone can score them: a
photograph's value on each cue is its caption, and a query asks for one caption on all of them.
"""

import inspect
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from cvu import lattice
from cvu._io.errors import InputError
from cvu._io.files import fingerprint
from cvu.evidence.table import check_cues
from cvu.photos import hiding
from cvu.photos.folder import Album, read_album
from cvu.study.designs import NotApplicable
from cvu.study.scenes import Scenes
from cvu.study.settings import Stream, Study, paper_study
from cvu.study.stimuli import Stimuli, check_size, pixel_hash

WORDING = "T1"  # the captions are the only one
MOST_SCENES = 10  # for one target
NO_PICTURES = (
    "The photographs are under the GPL, so an installed copy has their scores but not the pictures. "
    "They are in data/objects, in a clone of the repository."
)


class Views(Stimuli):
    """`caption[photo]` is the position of its query, and `names` are the cues in the order of their bits."""

    def __init__(self, album: Album, study: Study, cues: Mapping[str, hiding.Hide] = hiding.CUES) -> None:
        self.album, self.cues, self.names = album, dict(cues), _checked(cues)
        self.study = study.but(templates=study.templates[:1])
        self.shipped_with_notebook = "20" if album.is_shipped else ""
        self.caption, captions = pd.factorize(pd.Series([photo.caption for photo in album.photos]))
        self.n_states, self.n_values = 2 ** len(cues) - 1, (len(captions),) * len(cues)
        check_size(len(album.photos) * self.n_states, len(captions))

        states = [lattice.state_name(state, self.names) for state in range(1, self.n_states + 1)]
        self.crops = pd.DataFrame({"crop": [f"{photo.name} ({state})" for photo in album.photos for state in states]})
        self.state = np.tile(np.arange(1, self.n_states + 1), len(album.photos))
        is_visible = self.state[:, None] >> np.arange(len(cues)) & 1
        self.shown = self.made_from = np.where(is_visible, self.caption.repeat(self.n_states)[:, None], -1)
        self.queries = pd.DataFrame({"query": captions, "template": WORDING})
        self.asked = self._on_every_cue(np.arange(len(captions)))

    def _on_every_cue(self, captions: np.ndarray) -> np.ndarray:
        return captions[..., None].repeat(len(self.names), axis=-1)

    def is_of(self, study: Study) -> bool:
        return False

    def crop_index(self, scenes: Scenes, state: int) -> np.ndarray:
        return self.crop_of(scenes.variant, state)

    def crop_of(self, photo: Any, state: int) -> Any:
        """For one photograph, or an array of them. The empty state has no crop."""
        return photo * self.n_states + state - 1

    def query_index(self, scenes: Scenes, template: str) -> np.ndarray:
        return scenes.query[:, 0]

    def picture(self, crop: int) -> Image.Image:
        photo = self.album.photos[crop // self.n_states]
        if photo.picture is None:
            raise NotApplicable(NO_PICTURES)
        picture = photo.picture.copy()  # a user's function may draw on it
        for name, hide in self.cues.items():
            if not self.state[crop] >> self.names.index(name) & 1:
                picture.info = {"file": self.album.folder / photo.name, "seed": int(photo.pixels[:8], 16)}
                hidden = hide(picture)
                if not isinstance(hidden, Image.Image) or hidden.size != picture.size:
                    raise InputError(
                        f"cues: the function for {name} should return a PIL image of the size that it gets, "
                        f"{picture.size}. For {photo.name} it returned {hidden!r:.80}."
                    )
                picture = hidden.convert("RGB")
        return picture

    @cached_property
    def pixel_hashes(self) -> list[str]:
        hashes = [pixel_hash(self.picture(crop)) for crop in range(len(self.crops))]
        if hashes[: self.n_states] != [pixel_hash(self.picture(crop)) for crop in range(self.n_states)]:
            raise InputError('cues: a function gives another picture each time. Seed it with picture.info["seed"].')
        return hashes

    def first_alike(self) -> np.ndarray:
        """A grey photograph, for one, looks the same with its colour hidden."""
        _, first, place = np.unique(self.pixel_hashes, return_index=True, return_inverse=True)
        return first[place]

    @cached_property
    def design_keys(self) -> list[str]:
        if list(self.cues.items()) != list(hiding.CUES.items()):
            return self.pixel_hashes
        views = [(photo.pixels, state) for photo in self.album.photos for state in range(1, self.n_states + 1)]
        return [fingerprint(hiding.VERSION, self.study.style.resolution, *view)[:32] for view in views]

    @property
    def n_candidates(self) -> int:
        """As many as the study has, if every target has enough photographs with other captions."""
        return min(self.study.candidates, 1 + len(self.caption) - int(np.bincount(self.caption).max()))

    @cached_property
    def scenes(self) -> Scenes:
        """Each photograph is the target equally often, among random others that have other captions.

        There are about as many scenes as the study has.
        """
        n, study = len(self.caption), self.study
        each = min(MOST_SCENES, math.ceil(study.scenes_per_regime * len(study.all_regimes) / n))
        rng, sought, size = study.rng(Stream.PHOTO_SCENES), np.arange(n).repeat(each), self.n_candidates
        photos = np.array(
            [
                rng.permutation([photo, *rng.choice(np.flatnonzero(self.caption != caption), size - 1, replace=False)])
                for photo, caption in zip(sought, self.caption[sought])
            ]
        )
        return self.arranged(photos, (photos == sought[:, None]).argmax(1))

    def arranged(self, photos: np.ndarray, target: np.ndarray | int = 0) -> Scenes:
        """Scenes of `photos[scene, candidate]`, which become their `variant`. The first is sought, unless told."""
        rows, values = np.arange(len(photos)), self._on_every_cue(self.caption[photos])
        regime, places = np.full(len(rows), "photographs"), np.full(len(rows), target)
        return Scenes(id=rows, regime=regime, values=values, variant=photos, target=places, query=values[rows, places])

    @property
    def sought(self) -> np.ndarray:
        """`[scene]`: the photograph that is its target."""
        return self.scenes.variant[np.arange(len(self.scenes)), self.scenes.target]

    @cached_property
    def wrongly_asked(self) -> Scenes:
        """The control: each scene is asked for a caption that it lacks or, if it has them all, for a distractor's."""
        rng, every = self.study.rng(Stream.WRONG_CAPTIONS), np.arange(len(self.queries))
        wrong = []
        for present, right in zip(self.scenes.values[..., 0], self.scenes.query[:, 0]):
            absent = np.setdiff1d(every, present)
            wrong.append(rng.choice(absent if len(absent) else every[every != right]))
        return replace(self.scenes, query=self.asked[wrong])


def _checked(cues: Mapping[str, hiding.Hide]) -> tuple[str, ...]:
    """The cues' names, in the order of their bits."""
    for name, hide in cues.items():
        try:
            inspect.signature(hide).bind("picture")
        except TypeError:
            raise InputError(f"cues: {name} should be a function that takes one picture, and hides that cue.") from None
    return check_cues(list(cues), "cues:")


def frozen_hashes() -> dict[str, str]:
    """Of the design on the shipped photographs, for `cvu verify`."""
    study = paper_study()
    views = Views(read_album(None, study.style.resolution), study)
    drawn = [views.scenes.variant, views.scenes.target, views.wrongly_asked.query]
    return {
        "objects: scenes": fingerprint([each.tolist() for each in drawn]),
        "objects: views and captions": fingerprint(views.design_keys, list(views.queries["query"])),
    }
