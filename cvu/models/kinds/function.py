"""A user's Python function as a backbone: `function(pictures, texts)` → `logit[picture, text]`."""

from typing import Any

import numpy as np

from cvu._io.errors import InputError
from cvu.backbones.names import Backbone
from cvu.backbones.scorer import Scorer, Wordings
from cvu.models.kinds import scales
from cvu.scores import Scores
from cvu.study.stimuli import Stimuli


class Function(Scorer):
    """Called once for each design. Nothing is stored."""

    is_slow = True

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        raise InputError(
            f"backbones: pass the function itself, from Python, as in cvu.start(backbones=[{text}]); "
            f"or name its file, as in py:scorer.py:{text}."
        )

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        assert self.backbone.function is not None
        asked = stimuli.queries_of(wordings)
        crops, place = np.unique(stimuli.first_alike(), return_inverse=True)
        pictures, texts = [*map(stimuli.picture, crops.tolist())], list(stimuli.queries["query"].iloc[asked])
        logit = checked_logits(self.backbone.function(pictures, texts), stimuli, crops, asked)[place]
        return scales.as_logits(Scores.of_queries(stimuli, asked, logit), self.backbone.suffix, self.written)

    def written(self, suffix: str, **changes: Any) -> str:
        """The suffix goes on its name: the `name` of `analyse`, or its label in `backbones`."""
        return f"name={'@'.join(filter(None, [self.backbone.name, suffix]))!r}"


def checked_logits(result: Any, stimuli: Stimuli, crops: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """What a function returned for these crops and queries."""
    if hasattr(result, "detach"):  # a PyTorch tensor, on any device
        result = result.detach().float().cpu().numpy()
    try:
        logit = np.array(result, float)
    except (ValueError, TypeError):
        raise InputError(f"The function returned a {type(result).__name__} that is not a matrix of numbers.") from None
    if logit.shape != (len(crops), len(queries)):
        raise InputError(
            f"The function returned shape {logit.shape}. It should be {(len(crops), len(queries))}: "
            "a row for each picture and a column for each text."
        )
    rows, columns = np.nonzero(~np.isfinite(logit))
    if len(rows):
        examples = stimuli.name_pairs(crops[rows], queries[columns])
        raise InputError(f"The function returned {len(rows):,} NaN or infinite logits ({examples}).")
    return logit
