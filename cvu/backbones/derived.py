"""Backbones that score no picture themselves: synthetic observers, and those that are made from another backbone."""

from dataclasses import replace
from typing import Any

import numpy as np

from cvu._io.errors import InputError
from cvu.backbones import observers
from cvu.backbones.names import Backbone
from cvu.backbones.scorer import Samples, Scorer, Wordings
from cvu.scores import Scores
from cvu.study.stimuli import EVERY_PROBE, PROBE, Stimuli


class Observer(Scorer):
    """`synthetic:NAME@SETTING`. Whatever its label, it cannot pass for an encoder."""

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        backbone = super().parse(kind, text, label)
        return replace(backbone, name=observers.synthetic_name(backbone.name))

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        return observers.observe(self.backbone.source, self.backbone.option, stimuli)


class Wrapper(Scorer):
    def __init__(self, backbone: Backbone, inner: Scorer) -> None:
        super().__init__(backbone, inner.parameters)
        self.inner, self.files, self.is_slow = inner, inner.files, inner.is_slow

    def keep_samples(self, samples: Samples, recorded: Samples) -> None:
        self.inner.keep_samples(samples, recorded)

    def close(self) -> None:
        self.inner.close()

    def _without_probes(self, stimuli: Stimuli) -> Scores:
        why = f"{self.backbone.name} is made from probes, and these pictures have none."
        return Scores(stimuli, np.full((len(stimuli.crops), len(stimuli.queries)), np.nan), why_unscored=why)


class Rereading(Wrapper):
    """The same model as its inner backbone, with its scores read in another way."""

    @property
    def origin(self) -> str:
        return self.inner.origin

    def record(self) -> dict[str, Any]:
        record = self.inner.record()
        return record | {"name": self.backbone.name, "description": f"{self.backbone.kind}:{record['description']}"}


class Centred(Rereading):
    """`centred:BACKBONE`: without its liking for some pictures whatever is asked."""

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        return self.inner.score(stimuli, wordings).centred()


class Probes(Rereading):
    """`probes:BACKBONE`: asked about each visible attribute apart.

    No wording reaches the model, so it fills only the primary one. Copies would pass every test of wordings.
    """

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        if not len(stimuli.queries_of([PROBE])):
            return self._without_probes(stimuli)
        asked = self.inner.score(stimuli, {PROBE, EVERY_PROBE})
        scores = asked.summed_probes(self.primary(stimuli))
        if scores.templates or scores.why_unscored:
            return scores
        crops, queries = np.nonzero(stimuli.needed_by([EVERY_PROBE]) & np.isnan(asked.logit))
        lacking = f"{self.inner.backbone.name} lacks {len(crops):,} ({stimuli.name_pairs(crops, queries)})"
        return replace(scores, why_unscored=f"probes: needs a score for every picture and each probe, and {lacking}.")


class Confused(Wrapper):
    """`synthetic:confused@BACKBONE`: a detector that misreads the probes as that backbone does."""

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        if not len(stimuli.queries_of([PROBE])):
            return self._without_probes(stimuli)
        copied = self.inner.score(stimuli, {"T1", PROBE})
        if copied.templates and not copied.has_probes:
            raise InputError(
                f"backbones: {self.backbone.option} has no scores for the probes, so its confusion is unknown."
            )
        return observers.confused(copied) if copied.templates else copied
