"""Backbones that pay for every pair of a picture and a text. They score little unasked, and store as they go."""

import json
import math
import os
import shlex
import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from cvu._io.errors import InputError, as_argument
from cvu._io.files import UNCHECKED_VARIABLE
from cvu._io.progress import tell
from cvu.backbones.scorer import Scorer, Wordings, spaced
from cvu.backbones.store import PairStore
from cvu.scores import Scores
from cvu.study.designs import to_score
from cvu.study.settings import Study
from cvu.study.stimuli import EVERY_PROBE, PROBE, Stimuli

FIRST_FEW = 8  # pictures that are paid for before a new backbone is vetted


class Block(NamedTuple):
    """One call's work: these crops against these queries."""

    crops: list[int]
    queries: np.ndarray

    @property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """An index into `[crop, query]`."""
        return np.ix_(np.array(self.crops), self.queries)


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

    def score(self, stimuli: Stimuli, wordings: Wordings = None, known: Scores | None = None) -> Scores:
        """Score the wordings that are wanted and not `known`. By default, any that are stored come too."""
        study, main = stimuli.study, self.parameters.load_study()
        every = [name for name in [*study.template_names, PROBE, EVERY_PROBE] if not (known and known.covers(name))]
        wanted = wordings
        if wanted is None:
            wanted = [PROBE, *(study.template_names if self.parameters.wordings == "all" else [self.primary(stimuli)])]
        values, is_unchecked = self._stored(stimuli), bool(os.environ.get(UNCHECKED_VARIABLE))
        if np.isfinite(values).any() and not is_unchecked:
            self._vet(stimuli, values)
        needed, values = stimuli.needed_by(name for name in every if name in wanted), self._stored(stimuli)
        reason = ""
        if n_missing := (needed & np.isnan(values[..., 0])).sum():
            if command := self._command_if_unasked(stimuli, main):
                reason = f"{self.backbone.name} is slow, and has {n_missing:,} pairs to score. To start: {command}"
            elif is_unchecked:
                raise InputError(f"{self.backbone.name} has {n_missing:,} pairs to score. Unset {UNCHECKED_VARIABLE}.")
            else:
                self._fill(stimuli, needed)
                values = self._stored(stimuli)
        whole = [name for name in every if np.isfinite(values[stimuli.pairs_of(name)]).all()]
        used = stimuli.needed_by(name for name in whole if wordings is None or name in wordings)
        values[~used] = np.nan
        scores = replace(self._scores(stimuli, values), why_unscored=reason)
        if known:
            scores = replace(scores, logit=np.where(used, scores.logit, known.logit))
        if stimuli.is_of(main):
            self.wordings_used = scores.templates
        return scores

    def _stored(self, stimuli: Stimuli) -> np.ndarray:
        store, shape = self._store_for(stimuli.study), (len(stimuli.crops), len(stimuli.queries), self.n_values)
        if not store.blocks:  # then no picture has to be drawn
            return np.full(shape, np.nan)
        return store.table(stimuli.pixel_hashes, list(stimuli.queries["query"]))

    def _command_if_unasked(self, stimuli: Stimuli, main: Study) -> str:
        """Pictures that the user brings are a request. Those that a notebook of ours brings along are not."""
        parameters = self.parameters
        name = next((name for name, each in to_score(main).items() if stimuli.is_of(each) and each != main), "")
        design = f"--design {shlex.quote(name)}" if name else stimuli.brought_by
        if parameters.may_score == "everything" or (parameters.may_score == "the study" and not design):
            return ""
        words = [f"cvu score {design}".strip()]
        words += ["-p backbones", as_argument(self.backbone.around + self.backbone.description)]
        shown = {"study", "base", "precision", "device", "batch_size", *(() if design else ("template", "wordings"))}
        for name, value in parameters.model_dump(mode="json", include=shown, exclude_defaults=True).items():
            text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
            words += ["-p", name, shlex.quote(text)]
        return " ".join(words)

    def _fill(self, stimuli: Stimuli, needed: np.ndarray) -> None:
        queries, name, store = stimuli.queries["query"], self.backbone.name, self._store_for(stimuli.study)
        with store.writing():  # before the model is loaded, since its work may be done
            is_missing = np.isnan(self._stored(stimuli)[..., 0])
            if not (blocks := self._blocks(stimuli, needed & is_missing)):
                return
            # A sample from all over the design goes first, so that a wrong backbone is refused at little cost.
            sample = spaced(range(len(blocks)), math.ceil(FIRST_FEW / self.pictures_per_call))
            blocks = [blocks[k] for k in dict.fromkeys([*sample, *range(len(blocks))])]
            sizes = [len(block.crops) * len(block.queries) for block in blocks]
            tell(f"{name} has {sum(sizes):,} pairs to score. The first call will tell how long that takes.")
            self._load_for(stimuli, blocks[0].crops[0], list(queries[needed.any(0)]))

            with tqdm(total=sum(sizes), desc=name, unit=" pairs", mininterval=1) as progress:
                for number, (block, size) in enumerate(zip(blocks, sizes), start=1):
                    started = time.monotonic()
                    values, about = self._call(stimuli, block)
                    pictures = [stimuli.pixel_hashes[crop] for crop in block.crops]
                    store.add(pictures, list(queries.iloc[block.queries]), values, about)
                    if number == 1:
                        rest = duration((time.monotonic() - started) * sum(sizes[1:]) / size)
                        tell(f"{name} will take {rest}. It saves as it goes, so you can stop it and resume.")
                    progress.update(size)
                    if number == len(sample) and is_missing.all():
                        self._vet(stimuli, self._stored(stimuli))

    def _blocks(self, stimuli: Stimuli, missing: np.ndarray) -> list[Block]:
        """Each distinct picture once. Those that lack the same queries can share a call."""
        first_with: dict[str, int] = {}
        for crop, key in enumerate(stimuli.pixel_hashes):
            missing[first_with.setdefault(key, crop)] |= missing[crop]
        alike: dict[bytes, list[int]] = {}
        for crop in first_with.values():
            if missing[crop].any():
                alike.setdefault(missing[crop].tobytes(), []).append(crop)
        size = self.pictures_per_call
        return [
            Block(crops[start : start + size], np.flatnonzero(missing[crops[0]]))
            for crops in alike.values()
            for start in range(0, len(crops), size)
        ]

    def record(self) -> dict[str, Any]:
        return super().record() | {"wordings": list(self.wordings_used)}


def few_pairs(among: np.ndarray) -> Block:
    """Up to three pictures and four queries, from all over the pairs that are true in `among[crop, query]`."""
    crops = spaced(np.flatnonzero(among.any(1)).tolist(), 3)
    counts = among[crops].sum(0)
    shared = np.flatnonzero(counts == counts.max()).tolist()
    return Block(crops, np.array(spaced(shared, np.clip(len(shared) - 1, 1, 4))))  # not all, so they have new company


def duration(seconds: float) -> str:
    """
    >>> duration(20), duration(1500), duration(9000)
    ('under two minutes', 'about 25 minutes', 'about 2.5 hours')
    """
    if seconds < 120:
        return "under two minutes"
    return f"about {seconds / 60:.0f} minutes" if seconds < 7200 else f"about {seconds / 3600:,.1f} hours"
