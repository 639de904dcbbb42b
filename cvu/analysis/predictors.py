"""Predict Δ without peeking: from the query, and the scores of the evidence already acquired."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, softmax
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvu import lattice
from cvu.experiment import Condition, Experiment
from cvu.scores import Scores, chunks
from cvu.study.scenes import Scenes

TOP_GAPS = 14  # how many runners-up get a feature: their gap to the best candidate
SUMMARIES = ("top probability", "entropy", "effective candidates")  # the features after the gaps
MIN_TRAINING_SCENES = 50


class Seen(NamedTuple):
    """All that a selector may see. It has no field for the target or the regime."""

    query: np.ndarray  # [scene, feature]: the values asked for, one-hot
    scores: np.ndarray  # [scene, state, feature]: each state's row describes that state's logits alone

    def seen_in(self, state: int) -> np.ndarray:
        """`[scene, feature]`. With no cue, there is only the query."""
        return np.hstack([self.query, self.scores[:, state]]) if state else self.query

    @property
    def top_probability(self) -> np.ndarray:
        """`[scene, state]`: how sure the model is of its best guess, right or wrong."""
        return self.scores[..., -len(SUMMARIES)]

    def of(self, scenes: slice) -> "Seen":
        return Seen(self.query[scenes], self.scores[scenes])

    def blinded(self) -> "Seen":
        return Seen(self.query, self.scores[..., :0])


def evidence_of(run: Experiment, condition: Condition) -> Seen:
    backbone, mode = condition
    return gather(run.scores[backbone], run.scenes, mode, run.template)


def gather(scores: Scores, scenes: Scenes, mode: str, template: str) -> Seen:
    query = np.hstack([np.eye(n)[asked] for n, asked in zip(scores.stimuli.study.n_values, scenes.query.T)])
    features = [ranking_features(scores.logits(part, mode, template)) for part in chunks(scenes)]
    return Seen(query, np.concatenate(features))


def ranking_features(logits: np.ndarray) -> np.ndarray:
    """`[scene, state, candidate]` → `[scene, state, feature]`: how crowded the top of the ranking is.

    Sorting removes the candidates' positions. A gap is capped, since a candidate that far behind is out either way.
    """
    ranked = -np.sort(-logits, axis=-1)
    gaps = np.minimum(ranked[..., :1] - ranked[..., 1 : TOP_GAPS + 1], 10)
    p = softmax(ranked, axis=-1)
    entropy = entr(p).sum(-1)
    return np.concatenate([gaps, np.stack([p[..., 0], entropy, np.exp(entropy)], axis=-1)], axis=-1)


def _regression(kind: str, n_features: int) -> Any:
    # Both have closed-form fits, so their results do not drift between library versions.
    bend = [RBFSampler(gamma=1 / n_features, n_components=300, random_state=0)] if kind == "non-linear" else []
    return make_pipeline(StandardScaler(), *bend, Ridge(alpha=1.0))


class Selector:
    """One regression for each state, from what is seen there to the Δ of each remaining attribute."""

    def __init__(self, kind: str, evidence: Seen, U: np.ndarray, first: np.ndarray | None = None) -> None:
        """With `first`, fit only the second step, each state on the scenes whose first action leads there."""
        self.n = lattice.n_attributes(U)
        deltas = np.nan_to_num(lattice.deltas(U))
        self.models = {}
        states = range(U.shape[1] - 1) if first is None else 1 << np.unique(first)
        for state in states:
            rows = slice(None) if first is None else training_rows(first, state)
            seen = evidence.seen_in(state)[rows]
            self.models[state] = _regression(kind, seen.shape[1]).fit(seen, deltas[rows, state])

    def predict(self, evidence: Seen) -> np.ndarray:
        """Predicted `Δ[scene, state, k]`."""
        predicted = np.zeros((len(evidence.query), 1 << self.n, self.n))
        for state, model in self.models.items():
            predicted[:, state] = model.predict(evidence.seen_in(state))
        return predicted


def training_rows(first: np.ndarray, state: int) -> np.ndarray:
    """The scenes whose first action leads to `state`; or all, where those are too few to learn from."""
    rows = (1 << first) == state
    return rows if rows.sum() >= MIN_TRAINING_SCENES else np.ones_like(rows)
