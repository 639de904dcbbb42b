"""The score table, crop × query, and the candidate logits and utilities that are looked up in it.

The paper has two *modes* of putting cues together. In `direct` mode the model sees one picture with all the known cues.
In `additive` mode it sees each cue alone, and the logits are summed.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax

from cvu import lattice
from cvu._io.errors import InputError
from cvu.study.scenes import Scenes, generate
from cvu.study.stimuli import EVERY_PROBE, PROBE, Stimuli

MODES = ("additive", "direct")
STANDARD_SPREAD = 5.0
PASS_MARK = 75  # percent, for each cue in the validity check: halfway from chance to 100
_CHUNK = 2_000_000  # logits held at once


@dataclass(frozen=True)
class Scores:
    """`logit[crop, query]`, with NaN for the pairs that were not scored. Using one of those raises.

    An encoder's logit is its own: the cosine of the two embeddings times its learned scale, plus any bias.
    """

    stimuli: Stimuli
    logit: np.ndarray
    cautions: tuple[str, ...] = ()
    why_unscored: str = ""  # from a backbone that could score what is missing, but was not asked to

    @classmethod
    def of_queries(cls, stimuli: Stimuli, queries: np.ndarray, logit: np.ndarray) -> "Scores":
        """From `logit[crop, k]` for the queries at positions `queries[k]`. The others stay unscored."""
        whole = np.full((len(stimuli.crops), len(stimuli.queries)), np.nan)
        whole[:, queries] = logit
        return cls(stimuli, whole)

    def at(self, crop: np.ndarray, query: np.ndarray) -> np.ndarray:
        """`logit[crop, query]`, for arrays of positions that broadcast together."""
        logit = self.logit[crop, query]
        if not (scored := np.isfinite(logit)).all():
            crops, queries = np.broadcast_arrays(crop, query)
            pairs = np.unique([crops[~scored], queries[~scored]], axis=1)
            raise InputError(
                f"{pairs.shape[1]:,} pairs are used but have no score ({self.stimuli.name_pairs(*pairs)})."
            )
        return logit

    def covers(self, template: str) -> bool:
        """Whether every pair of this wording has a score."""
        logit = self.logit[self.stimuli.pairs_of(template)]
        return bool(logit.size and np.isfinite(logit).all())

    def lacks(self, template: str) -> bool:
        """Whether no pair of this wording has a score."""
        return bool(np.isnan(self.logit[self.stimuli.pairs_of(template)]).all())

    @property
    def templates(self) -> list[str]:
        """The wordings that were scored whole."""
        return [template for template in self.stimuli.study.template_names if self.covers(template)]

    def logits(self, scenes: Scenes, mode: str, template: str) -> np.ndarray:
        """`[scene, state, candidate]`. With no cue, all candidates have the same logit, zero."""
        query = self.stimuli.query_index(scenes, template)[:, None]
        n_scenes, n_candidates, n_attributes = scenes.values.shape
        logits = np.zeros((n_scenes, 1 << n_attributes, n_candidates))
        for state in range(1, 1 << n_attributes):
            if mode == "direct" or state.bit_count() == 1:
                logits[:, state] = self.at(self.stimuli.crop_index(scenes, state), query)
            else:  # additive: one of its cues, plus the others. Both are smaller states, and so are already there.
                one_cue = 1 << lattice.members(state)[0]
                logits[:, state] = logits[:, state - one_cue] + logits[:, one_cue]
        return logits

    def utilities(self, scenes: Scenes, mode: str, template: str) -> np.ndarray:
        """`U[scene, state]`: the log-probability of the target, under a softmax over the scene's candidates."""
        parts = []
        for part in chunks(scenes):
            log_probability = log_softmax(self.logits(part, mode, template), axis=-1)
            parts.append(log_probability[np.arange(len(part)), :, part.target])
        return np.concatenate(parts)

    def confidence(self, scenes: Scenes, mode: str, template: str) -> np.ndarray:
        """`[scene, state]`: the probability of the top candidate, right or wrong."""
        return np.concatenate([softmax(self.logits(part, mode, template), axis=-1).max(-1) for part in chunks(scenes)])

    def hits(self, scenes: Scenes, mode: str, template: str) -> np.ndarray:
        """`[scene, state]`: the chance that the top candidate is the target. Identical crops share the credit."""
        parts = []
        for part in chunks(scenes):
            logits = self.logits(part, mode, template)
            top = logits >= logits.max(-1, keepdims=True) - lattice.TIE
            parts.append(top[np.arange(len(part)), :, part.target] / top.sum(-1))
        return np.concatenate(parts)

    def outscoring(self, template: str) -> np.ndarray:
        """The validity check, `[cue]`: with that cue alone in view, how often (%) a match outscores a mismatch.

        It pools the pairs of objects in the scenes that these pictures were scored for, and a tie counts as half.
        A cue on which all objects match has no pairs, and gives NaN.
        """
        scenes = generate(self.stimuli.study)
        query = self.stimuli.query_index(scenes, template)[:, None]
        shares = []
        for cue in range(len(self.stimuli.study.names)):
            logit = self.at(self.stimuli.crop_index(scenes, 1 << cue), query).round(9)  # rounding error wins nothing
            is_match = scenes.values[..., cue] == scenes.query[:, [cue]]
            matches, mismatches = is_match.sum(1), (~is_match).sum(1)
            # Mann and Whitney's count: what the matches' ranks add up to, beyond their ranks among themselves.
            ranks = pd.DataFrame(logit).rank(axis=1).to_numpy()
            wins = ranks[is_match].sum() - (matches * (matches + 1) / 2).sum()
            pairs = (matches * mismatches).sum()
            shares.append(100 * wins / pairs if pairs else np.nan)
        return np.array(shares)

    def is_valid(self, template: str) -> bool | None:
        """Whether no cue is under the pass mark. None if the wording was not scored."""
        return not (self.outscoring(template) < PASS_MARK).any() if self.covers(template) else None

    def of_whole_objects(self, template: str) -> np.ndarray:
        """`logit[object, query]`, for the fully visible crops and the queries of a wording."""
        return self.at(self.stimuli.whole_objects[:, None], self.stimuli.queries_of([template]))

    def spreads(self, template: str) -> np.ndarray:
        """For each query of a wording, the SD of its logits over the fully visible crops."""
        return self.of_whole_objects(template).std(0)

    def scaled(self, factor: float) -> "Scores":
        return replace(self, logit=self.logit * factor)

    def centred(self) -> "Scores":
        """Each picture's mean over a wording's queries subtracted. That removes its liking for any query at all."""
        logit = self.logit.copy()
        for wording in self.stimuli.queries["template"].unique():
            queries = self.stimuli.queries_of([wording])
            logit[:, queries] -= logit[:, queries].mean(1, keepdims=True)
        return replace(self, logit=logit)

    def summed_probes(self, template: str) -> "Scores":
        """The probes and this one wording, whose logit is now the sum of the probes' over what a picture shows.

        The wording stays unscored unless every picture has the probes' scores.
        """
        stimuli, logit = self.stimuli, np.full_like(self.logit, np.nan)
        probes, queries = stimuli.queries_of([PROBE]), stimuli.queries_of([template])
        logit[:, probes] = self.logit[:, probes]
        if self.covers(EVERY_PROBE):
            logit[:, queries] = 0
            for k in range(len(stimuli.study.names)):
                is_shown = stimuli.shown[:, k] >= 0  # [crop]
                probe_of_query = stimuli.probe_index(k)[
                    stimuli.asked[queries, k]
                ]  # [query]: for the value that it asks
                logit[:, queries] += is_shown[:, None] * logit[:, probe_of_query]
        return replace(self, logit=logit)

    def scale_free(self, template: str) -> "Scores":
        """Rescaled to a standard spread, so that a model's temperature cannot help or hurt it."""
        spread = self.spreads(template).mean()
        return self.scaled(STANDARD_SPREAD / spread if spread else 1)

    def to_frame(self) -> pd.DataFrame:
        """`crop, query, logit`: the format that is shipped, exported and brought by users."""
        crop, query = np.nonzero(np.isfinite(self.logit))
        crops = pd.Categorical.from_codes(crop, self.stimuli.crops["crop"])
        queries = pd.Categorical.from_codes(query, self.stimuli.queries["query"])
        return pd.DataFrame({"crop": crops, "query": queries, "logit": self.logit[crop, query]})

    @property
    def depends_on_pictures(self) -> bool:
        """False if each query has one score for them all."""
        return any(np.ptp(self.logit[self.stimuli.pairs_of(template)], axis=0).any() for template in self.templates)

    @property
    def has_probes(self) -> bool:
        return self.covers(PROBE)


def other_mode(mode: str) -> str:
    return "direct" if mode == "additive" else "additive"


def chunks(scenes: Scenes) -> list[Scenes]:
    """A few scenes at a time, since the logits of a large study would not fit into memory at once."""
    _, n_candidates, n_attributes = scenes.values.shape
    size = max(1, _CHUNK // (n_candidates * 2**n_attributes))
    return [scenes[start : start + size] for start in range(0, len(scenes), size)]
