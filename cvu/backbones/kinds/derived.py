"""Backbones that score no picture themselves: synthetic observers, and those that are made from another backbone."""

from dataclasses import replace
from typing import Any

import numpy as np

from cvu._io.errors import InputError
from cvu.backbones import observers
from cvu.backbones.names import Backbone
from cvu.backbones.scorer import Scorer, Wordings
from cvu.scores import Scores
from cvu.study.stimuli import PROBE, Stimuli


class Observer(Scorer):
    """`synthetic:NAME@SETTING`. Whatever its label, it cannot pass for an encoder."""

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        backbone = super().parse(kind, text, label)
        return replace(backbone, name=observers.marked(backbone.name))

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        return observers.observe(self.backbone.source, self.backbone.option, stimuli)


class Wrapper(Scorer):
    def __init__(self, backbone: Backbone, inner: Scorer) -> None:
        super().__init__(backbone, inner.parameters)
        self.inner, self.files, self.is_slow = inner, inner.files, inner.is_slow

    def close(self) -> None:
        self.inner.close()


class Centred(Wrapper):
    """`centred:BACKBONE`: without its liking for some pictures whatever is asked."""

    @property
    def origin(self) -> str:
        return self.inner.origin

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        return self.inner.score(stimuli, wordings).centred()

    def record(self) -> dict[str, Any]:
        record = self.inner.record()
        return record | {"name": self.backbone.name, "description": f"{self.backbone.kind}:{record['description']}"}


class Confused(Wrapper):
    """`synthetic:confused@BACKBONE`: a detector that misreads the probes as that backbone does."""

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        if not len(stimuli.queries_of([PROBE])):
            why = f"{self.backbone.name} is made from probes, and these pictures have none."
            return Scores(stimuli, np.full((len(stimuli.crops), len(stimuli.queries)), np.nan), why_unscored=why)
        copied = self.inner.score(stimuli, {"T1", PROBE})
        if copied.templates and not copied.has_probes:
            raise InputError(
                f"backbones: {self.backbone.option} has no scores for the probes, so its confusion is unknown."
            )
        return observers.confused(copied) if copied.templates else copied
