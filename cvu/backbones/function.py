"""A user's Python function as a backbone: `function(pictures, texts)` → `logit[picture, text]`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cvu._io.errors import InputError
from cvu.backbones.file import doubt_scale
from cvu.backbones.names import Backbone
from cvu.backbones.scorer import Scorer, Wordings
from cvu.scores import Scores
from cvu.study.stimuli import Stimuli


class Function(Scorer):
    """Called once for each design. Nothing is stored."""

    is_slow = True

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        raise InputError(f"backbones: pass the function itself, from Python, as in cvu.start(backbones=[{text}]).")

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        assert self.backbone.function is not None
        return score_with(self.backbone.function, stimuli, wordings)


def score_with(function: Callable[..., Any], stimuli: Stimuli, wordings: Wordings = None) -> Scores:
    asked = stimuli.queries_of(wordings)
    pictures, texts = [*map(stimuli.picture, range(len(stimuli.crops)))], list(stimuli.queries["query"].iloc[asked])
    result = function(pictures, texts)
    if hasattr(result, "detach"):  # a PyTorch tensor, on any device
        result = result.detach().float().cpu().numpy()
    try:
        logit = np.array(result, float)
    except (ValueError, TypeError):
        raise InputError(f"The function returned a {type(result).__name__} that is not a matrix of numbers.") from None
    if logit.shape != (len(pictures), len(texts)):
        raise InputError(
            f"The function returned shape {logit.shape}. It should be {(len(pictures), len(texts))}: "
            "a row for each picture and a column for each text."
        )
    crops, columns = np.nonzero(~np.isfinite(logit))
    if len(crops):
        examples = stimuli.name_pairs(crops, asked[columns])
        raise InputError(f"The function returned {len(crops):,} NaN or infinite logits ({examples}).")
    scores = Scores.of_queries(stimuli, asked, logit)
    doubt = doubt_scale(scores) if scores.templates else None
    return replace(scores, cautions=(doubt,)) if doubt else scores
