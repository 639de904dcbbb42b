"""An observer made of a signal and noise, fitted to a backbone's logits. It never sees a scene, or Γ."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cvu import lattice
from cvu.experiment import Experiment
from cvu.scores import MODES, Scores
from cvu.study.stimuli import Stimuli

TABLES = 5  # random tables behind a prediction


class Fit(NamedTuple):
    """All in logits."""

    signal: dict[str, float]  # for each visible attribute that matches the query
    object_noise: float  # an SD. Objects with the same visible values share this noise.
    pose_noise: float  # an SD. Each picture of such an object has its own.

    def observer(self, stimuli: Stimuli, template: str, table: int = 0) -> Scores:
        """One random table of scores. An attribute that it was not fitted on gets the mean signal."""
        signal = [self.signal.get(name, np.mean([*self.signal.values()])) for name in stimuli.study.names]
        queries, objects = stimuli.queries_of([template]), _objects(stimuli)
        rng = np.random.RandomState([stimuli.study.seed, 17, table])
        shared = rng.standard_normal((objects.max() + 1, len(queries)))[objects]
        logit = self.object_noise * shared + self.pose_noise * rng.standard_normal(shared.shape)
        for k, strength in enumerate(signal):
            logit += strength * (stimuli.shown[:, k, None] == stimuli.asked[queries, k])
        return Scores.of_queries(stimuli, queries, logit)


def _objects(stimuli: Stimuli) -> np.ndarray:
    """For each crop, a number that the crops with the same visible values share."""
    return np.unique(stimuli.shown, axis=0, return_inverse=True)[1].ravel()


def fit(scores: Scores, template: str) -> Fit:
    """Least squares. A softmax ignores what a whole view shares, so each query's mean in each view is removed first."""
    stimuli, objects = scores.stimuli, _objects(scores.stimuli)
    logit = pd.DataFrame(scores.at(*stimuli.pairs_of(template)))
    by_object, poses = logit.groupby(objects).mean(), np.bincount(objects)
    spare_poses = (len(logit) - len(by_object)) * logit.shape[1]
    pose_variance = np.square(logit.to_numpy() - by_object.to_numpy()[objects]).sum() / max(1, spare_poses)

    first = np.unique(objects, return_index=True)[1]
    view, shown, asked = stimuli.state[first], stimuli.shown[first], stimuli.asked[stimuli.queries_of([template])]

    def within_views(values: np.ndarray) -> np.ndarray:
        return (values - pd.DataFrame(values).groupby(view).transform("mean").to_numpy()).ravel()

    matches = np.column_stack([within_views(1.0 * (a[:, None] == b)) for a, b in zip(shown.T, asked.T)])
    observed = within_views(by_object.to_numpy())
    signal = np.linalg.lstsq(matches, observed)[0]
    variance = np.square(observed - matches @ signal).sum() / ((len(first) - len(set(view))) * len(asked))
    # An object's mean over its poses still holds some of their noise.
    object_variance = max(0, variance - pose_variance * np.mean(1 / poses))
    return Fit(dict(zip(stimuli.study.names, signal)), np.sqrt(object_variance), np.sqrt(pose_variance))


def fits(run: Experiment) -> dict[str, Fit]:
    return {name: fit(scores, run.template) for name, scores in run.scores.items()}


def describe(fitted: dict[str, Fit]) -> pd.DataFrame:
    rows = [
        {"backbone": name, **{f"{cue} signal": value for cue, value in each.signal.items()}}
        | {"object_noise": each.object_noise, "pose_noise": each.pose_noise}
        for name, each in fitted.items()
    ]
    return pd.DataFrame(rows)


def predicted_gamma(run: Experiment, fitted: dict[str, Fit]) -> pd.DataFrame:
    """The mean Γ of each backbone's observer on this experiment's scenes, for the backbones that it has."""
    rows, positive = [], run.scenes.positive
    for name in run.scores:
        tables = [fitted[name].observer(run.stimuli, run.template, table) for table in range(TABLES)]
        for mode in MODES:
            U = np.array([table.utilities(run.scenes, mode, run.template) for table in tables])
            rate = 100 * np.mean(lattice.reversals(U, run.epsilon).any(-1), axis=0)
            rows.append((name, mode, rate[positive].mean() - rate[~positive].mean()))
    return pd.DataFrame(rows, columns=["backbone", "mode", "predicted"])
