"""Divide the pairs of pictures and texts into calls."""

from typing import NamedTuple

import numpy as np

from cvu.backbones.scorer import spaced
from cvu.study.stimuli import Stimuli


class Block(NamedTuple):
    """One call's work: these crops against these queries."""

    crops: list[int]
    queries: np.ndarray

    @property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """An index into `[crop, query]`."""
        return np.ix_(np.array(self.crops), self.queries)

    @property
    def size(self) -> int:
        return len(self.crops) * len(self.queries)


def blocks_for(stimuli: Stimuli, missing: np.ndarray, pictures_per_call: int) -> list[Block]:
    """Calls that cover `missing[crop, query]`, with each distinct picture once.

    Pictures that lack the same queries can share a call.
    """
    missing = missing.copy()
    first_with_pixels: dict[str, int] = {}
    for crop, pixels in enumerate(stimuli.pixel_hashes):
        first = first_with_pixels.setdefault(pixels, crop)
        missing[first] |= missing[crop]

    lacking_the_same: dict[bytes, list[int]] = {}
    for crop in first_with_pixels.values():
        if missing[crop].any():
            lacking_the_same.setdefault(missing[crop].tobytes(), []).append(crop)
    return [
        Block(crops[start : start + pictures_per_call], np.flatnonzero(missing[crops[0]]))
        for crops in lacking_the_same.values()
        for start in range(0, len(crops), pictures_per_call)
    ]


def few_pairs(among: np.ndarray) -> Block:
    """Up to three pictures and four queries, from all over the pairs that are true in `among[crop, query]`."""
    crops = spaced(np.flatnonzero(among.any(1)).tolist(), 3)
    counts = among[crops].sum(0)
    shared = np.flatnonzero(counts == counts.max()).tolist()
    n_queries = np.clip(len(shared) - 1, 1, 4)  # not all, so that they have new company
    return Block(crops, np.array(spaced(shared, n_queries)))
