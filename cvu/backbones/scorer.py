"""What every kind of backbone has to offer, and the one loop that scores them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cvu._io.errors import as_argument
from cvu._io.progress import in_view
from cvu.backbones.names import Backbone
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study.stimuli import PROBE, Stimuli

Wordings = Collection[str] | None  # names such as T1, or None for all
Samples = dict[str, list[list[float]]]  # a few scores of each design, by a hash of their pictures and texts


class Scorer(ABC):
    """One backbone, ready to score any number of designs. A kind has to define only `score`."""

    is_slow = False  # slow ones go last, so that a mistake in a quick one is reported at once
    files: Sequence[Path] = ()  # what it reads, and so must not be overwritten

    def __init__(self, backbone: Backbone, parameters: Parameters) -> None:
        self.backbone, self.parameters = backbone, parameters

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        """Read what follows the prefix. `label` is the user's name for it, or empty."""
        source, _, option = text.partition("@")
        return Backbone(label or f"{source} {option}".strip(), kind, source, option)

    @abstractmethod
    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        """Every crop against the queries of `wordings`. Further wordings may come too, if they cost nothing.

        A wording is scored whole, or left as NaN by a backbone that cannot give it.
        """

    def score_the_rest(self, known: Scores | None, stimuli: Stimuli, wordings: Wordings) -> Scores:
        """As `score`, where some wordings are `known` already. Only a kind that pays for each pair gains by that."""
        return self.score(stimuli, wordings)

    def primary(self, stimuli: Stimuli) -> str:
        """The wording that these pictures are analysed under."""
        return self.parameters.template if stimuli.is_of(self.parameters.load_study()) else "T1"

    @property
    def origin(self) -> str:
        """The model behind it, under any label, suffix or wrapper."""
        return replace(self.backbone, preset="", suffix="").description

    def written(self, suffix: str, **changes: Any) -> str:
        """For advice: this backbone with another suffix, under its present name, and ready to paste."""
        kind, name = self.backbone.kind, self.backbone.name
        text = replace(self.backbone, suffix=suffix, preset="", **changes).description
        is_labelled = self.parse(kind, text.removeprefix(f"{kind}:"), "").name != name
        return as_argument(f"{name}={text}" if is_labelled else self.backbone.wrapper_prefixes + text)

    def record(self) -> dict[str, Any]:
        """For provenance.json. If it has an `identity`, that changes whenever the scores would."""
        return {"name": self.backbone.name, "description": self.backbone.description}

    def keep_samples(self, samples: Samples, recorded: Samples) -> None:  # noqa: B027 (most kinds need none)
        """For a kind whose `identity` can miss a change: add to `samples`, and refuse to depart from `recorded`."""

    def close(self) -> None:  # noqa: B027 (most kinds hold nothing)
        """Free what is large. It is loaded again if more scores are needed."""


def score_all(
    scorers: Sequence[Scorer], designs: Sequence[Stimuli], wordings: Wordings, by_name: Mapping[str, Wordings] = {}
) -> dict[str, list[Scores]]:
    """For each backbone by name, a table for each design, with the probes. One model is in memory at a time.

    `by_name` gives some backbones other wordings.
    """
    found = {}
    for scorer in sorted(scorers, key=lambda scorer: scorer.is_slow):
        wanted = by_name.get(scorer.backbone.name) or wordings
        if wanted is not None:
            wanted = {*wanted, PROBE}
        with closing(scorer), in_view():
            found[scorer] = [scorer.score(stimuli, wanted) for stimuli in designs]
    return {scorer.backbone.name: found[scorer] for scorer in scorers}


def score_design(
    scorers: Sequence[Scorer], stimuli: Stimuli, wordings: Wordings, by_name: Mapping[str, Wordings] = {}
) -> dict[str, Scores]:
    """As `score_all`, for one design."""
    return {name: tables[0] for name, tables in score_all(scorers, [stimuli], wordings, by_name).items()}


def score_one(scorer: Scorer, stimuli: Stimuli, wordings: Wordings) -> Scores:
    """As `score_all`, for one backbone and one design."""
    return score_design([scorer], stimuli, wordings)[scorer.backbone.name]


def spaced(items: Sequence[int], most: int) -> list[int]:
    """At `most` so many items, from the first to the last at even steps.

    >>> spaced(range(10), 3), spaced([7], 3)
    ([0, 4, 9], [7])
    """
    return [items[k] for k in np.linspace(0, len(items) - 1, min(most, len(items)), dtype=int)]
