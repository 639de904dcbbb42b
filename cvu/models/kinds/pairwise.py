"""Backbones that pay for every pair of a picture and a text: `vlm:` and `py:`.

A whole study may take them hours. So they score only the wordings that are asked for, they wait for `permission` before
any further design, and they store each call as it returns.
"""

import math
import os
import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from cvu._io.errors import InputError
from cvu._io.files import UNCHECKED_VARIABLE
from cvu._io.progress import duration, tell
from cvu.backbones.scorer import Scorer, Wordings, spaced
from cvu.models.kinds import permission
from cvu.models.kinds.blocks import Block, blocks_for
from cvu.models.store import PairStore
from cvu.scores import Scores
from cvu.study.settings import Study
from cvu.study.stimuli import EVERY_PROBE, PROBE, Stimuli

FIRST_FEW = 8  # pictures that are paid for before a new backbone is vetted


class Pairwise(Scorer):
    is_slow = True
    pictures_per_call = 1
    n_values = 1  # stored for each pair
    wordings_used: Sequence[str] = ()  # on the main study

    @abstractmethod
    def _store_for(self, study: Study) -> PairStore: ...

    @abstractmethod
    def _load_for(self, stimuli: Stimuli, crop: int, texts: list[str]) -> None:
        """Do what is slow only once, so that the first call tells how long the others take."""

    @abstractmethod
    def _call(self, stimuli: Stimuli, block: Block) -> tuple[np.ndarray, dict[str, Any]]:
        """`[crop, query, value]`, and what made them."""

    @abstractmethod
    def _scores(self, stimuli: Stimuli, values: np.ndarray) -> Scores:
        """From `[crop, query, value]`, with NaN for the pairs that are left out."""

    @abstractmethod
    def _vet(self, stimuli: Stimuli, values: np.ndarray) -> None:
        """Refuse or discard the stored `values`, of which there are some, unless they are this backbone's logits."""

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        """With no `wordings`, it pays for the usual ones, and any others that are stored come too."""
        return self.score_the_rest(None, stimuli, wordings)

    def score_the_rest(self, known: Scores | None, stimuli: Stimuli, wordings: Wordings) -> Scores:
        self._vet_stored(stimuli)
        every_wording = [*stimuli.study.template_names, PROBE, EVERY_PROBE]
        the_rest = [name for name in every_wording if not (known and known.covers(name))]
        wanted = self._usual_wordings(stimuli) if wordings is None else wordings
        why_unscored = self._fill_if_allowed(stimuli, stimuli.needed_by(name for name in the_rest if name in wanted))

        values = self._stored(stimuli)
        whole = [name for name in the_rest if np.isfinite(values[stimuli.pairs_of(name)]).all()]
        is_used = stimuli.needed_by(name for name in whole if wordings is None or name in wordings)
        values[~is_used] = np.nan
        scores = replace(self._scores(stimuli, values), why_unscored=why_unscored)
        if known:
            scores = replace(scores, logit=np.where(is_used, scores.logit, known.logit))
        if stimuli.is_of(self.parameters.load_study()):
            self.wordings_used = scores.templates
        return scores

    def _usual_wordings(self, stimuli: Stimuli) -> list[str]:
        if self.parameters.wordings == "all":
            return [PROBE, *stimuli.study.template_names]
        return [PROBE, self.primary(stimuli)]

    def _stored(self, stimuli: Stimuli) -> np.ndarray:
        store, shape = self._store_for(stimuli.study), (len(stimuli.crops), len(stimuli.queries), self.n_values)
        if not store.blocks:  # then no picture has to be drawn
            return np.full(shape, np.nan)
        return store.table(stimuli.pixel_hashes, list(stimuli.queries["query"]))

    def _vet_stored(self, stimuli: Stimuli) -> None:
        values = self._stored(stimuli)
        if np.isfinite(values).any() and not os.environ.get(UNCHECKED_VARIABLE):
            self._vet(stimuli, values)

    def _fill_if_allowed(self, stimuli: Stimuli, needed: np.ndarray) -> str:
        """Score what the store lacks of `needed[crop, query]`, or else return the reason why not."""
        name = self.backbone.name
        n_missing = (needed & np.isnan(self._stored(stimuli)[..., 0])).sum()
        if not n_missing:
            return ""
        if not permission.may_start(self.parameters, stimuli):
            command = permission.command_to_start(self.backbone, self.parameters, stimuli)
            return f"{name} has {n_missing:,} pairs to score. That is slow, so it was not started. To start: {command}"
        if os.environ.get(UNCHECKED_VARIABLE):
            raise InputError(f"{name} has {n_missing:,} pairs to score. Unset {UNCHECKED_VARIABLE}.")
        self._fill(stimuli, needed)
        return ""

    def _fill(self, stimuli: Stimuli, needed: np.ndarray) -> None:
        queries, name, store = stimuli.queries["query"], self.backbone.name, self._store_for(stimuli.study)
        with store.writing():  # before the model is loaded, since another process may have done its work
            is_missing = np.isnan(self._stored(stimuli)[..., 0])
            blocks = blocks_for(stimuli, needed & is_missing, self.pictures_per_call)
            if not blocks:
                return
            # A sample from all over the design goes first, so that a wrong backbone is refused at little cost.
            sample = spaced(range(len(blocks)), math.ceil(FIRST_FEW / self.pictures_per_call))
            others = [k for k in range(len(blocks)) if k not in sample]
            blocks = [blocks[k] for k in sample + others]
            n_pairs = sum(block.size for block in blocks)
            tell(f"{name} has {n_pairs:,} pairs to score. The first call will tell how long that takes.")
            self._load_for(stimuli, blocks[0].crops[0], list(queries[needed.any(0)]))

            with tqdm(total=n_pairs, desc=name, unit=" pairs", mininterval=1) as progress:
                for number, block in enumerate(blocks, start=1):
                    started = time.monotonic()
                    values, about = self._call(stimuli, block)
                    pictures = [stimuli.pixel_hashes[crop] for crop in block.crops]
                    store.add(pictures, list(queries.iloc[block.queries]), values, about)
                    if number == 1:
                        seconds_per_pair = (time.monotonic() - started) / block.size
                        rest = duration(seconds_per_pair * (n_pairs - block.size))
                        tell(f"{name} will take {rest}. It saves as it goes, so you can stop it and resume.")
                    progress.update(block.size)
                    if number == len(sample) and is_missing.all():
                        self._vet(stimuli, self._stored(stimuli))

    def record(self) -> dict[str, Any]:
        return super().record() | {"wordings": list(self.wordings_used)}
