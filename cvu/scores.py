"""The score table, crop × query, and the candidate logits and utilities that are looked up in it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from cvu import lattice
from cvu.scenes import Scenes
from cvu.stimuli import PROBE, Stimuli

MODES = ("additive", "direct")
STANDARD_SPREAD = 5.0
_CHUNK = 2_000_000  # logits held at once


@dataclass(frozen=True)
class Scores:
    """`logit[crop, query]`. A file of scores may leave whole wordings, or the probes, as NaN."""

    stimuli: Stimuli
    logit: np.ndarray
    cautions: tuple[str, ...] = ()

    def covers(self, template: str) -> bool:
        columns = (self.stimuli.queries["template"] == template).to_numpy()
        return bool(np.isfinite(self.logit[:, columns]).any())

    @property
    def templates(self) -> list[str]:
        return [template for template in self.stimuli.study.template_names if self.covers(template)]

    def logits(self, scenes: Scenes, mode: str, template: str) -> np.ndarray:
        """`[row, state, candidate]`. Additive sums the isolated views; direct scores the joint view."""
        query = self.stimuli.query_index(scenes, template)[:, None]
        n_rows, n_candidates, n_attributes = scenes.values.shape
        logits = np.zeros((n_rows, 1 << n_attributes, n_candidates))
        for state in range(1, 1 << n_attributes):
            lowest = state & -state
            if mode == "direct" or state == lowest:
                logits[:, state] = self.logit[self.stimuli.crop_index(scenes, state), query]
            else:
                logits[:, state] = logits[:, state - lowest] + logits[:, lowest]
        return logits

    def utilities(self, scenes: Scenes, mode: str, template: str) -> np.ndarray:
        """`U[row, state]`: the log-probability of the target."""
        return np.concatenate(
            [
                log_softmax(self.logits(part, mode, template), axis=-1)[np.arange(len(part)), :, part.target]
                for part in chunks(scenes)
            ]
        )

    def hits(self, scenes: Scenes, mode: str, template: str) -> np.ndarray:
        """`[row, state]`: the chance that the top candidate is the target. Identical crops share the credit."""
        parts = []
        for part in chunks(scenes):
            logits = self.logits(part, mode, template)
            top = logits >= logits.max(-1, keepdims=True) - lattice.TIE
            parts.append(top[np.arange(len(part)), :, part.target] / top.sum(-1))
        return np.concatenate(parts)

    def spreads(self, template: str) -> np.ndarray:
        """For each query of a wording, the SD of its logits over the fully visible crops."""
        full = (self.stimuli.shown >= 0).all(1)
        return self.logit[np.ix_(full, self.stimuli.queries["template"] == template)].std(0)

    def scaled(self, factor: float) -> "Scores":
        return replace(self, logit=self.logit * factor)

    def scale_free(self, template: str) -> "Scores":
        """Rescaled to a standard spread, so that a model's temperature cannot help or hurt it."""
        spread = self.spreads(template).mean()
        return self.scaled(STANDARD_SPREAD / spread if spread else 1)

    def to_frame(self) -> pd.DataFrame:
        """`crop, query, logit`: the format that is shipped, exported and brought by users."""
        crop, query = np.nonzero(np.isfinite(self.logit))
        return pd.DataFrame(
            {
                "crop": pd.Categorical.from_codes(crop, self.stimuli.crops["crop"]),
                "query": pd.Categorical.from_codes(query, self.stimuli.queries["query"]),
                "logit": self.logit[crop, query],
            }
        )

    @property
    def has_probes(self) -> bool:
        return self.covers(PROBE)


def chunks(scenes: Scenes) -> list[Scenes]:
    _, n_candidates, n_attributes = scenes.values.shape
    size = max(1, _CHUNK // (n_candidates << n_attributes))
    return [scenes[start : start + size] for start in range(0, len(scenes), size)]
