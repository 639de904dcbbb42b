"""Synthetic observers: score tables that come from a formula, to put encoders on a scale."""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from cvu._io.errors import InputError, unknown
from cvu.backbones.names import SYNTHETIC
from cvu.scores import Scores
from cvu.study.stimuli import Stimuli

BETA = 5.0  # logit for each visible attribute that matches the query
NOISE = 3.0


def detector(stimuli: Stimuli, confusions: Sequence[np.ndarray], beta: float = BETA) -> Scores:
    """Reads each attribute on its own. `confusions[k][true, read]` is how often it reads a value as another."""
    logit = np.zeros((len(stimuli.shown), len(stimuli.asked)))
    for k, confusion in enumerate(confusions):
        padded = np.pad(confusion, (0, 1))  # position −1, hidden or not asked, adds nothing
        logit += beta * padded[np.ix_(stimuli.shown[:, k], stimuli.asked[:, k])]
    return Scores(stimuli, logit)


def ideal(stimuli: Stimuli, beta: float = BETA) -> Scores:
    """Never misreads. As `beta` grows, its utilities approach the oracle's."""
    return detector(stimuli, [np.eye(n) for n in stimuli.n_values], beta)


def blind_to_each(stimuli: Stimuli) -> dict[str, Scores]:
    """The ideal detector, with one attribute taken away in turn."""
    return {
        synthetic_name(f"blind to {name}"): detector(
            stimuli, [np.eye(n) * (j != k) for j, n in enumerate(stimuli.n_values)]
        )
        for k, name in enumerate(stimuli.study.names)
    }


def confused(encoder: Scores) -> Scores:
    """An independent detector that mistakes values for each other exactly as `encoder` does in isolated views."""
    stimuli = encoder.stimuli
    confusions = []
    for k, n in enumerate(stimuli.study.n_values):
        crops = np.flatnonzero(stimuli.state == 1 << k)
        counts = np.zeros((n, n))
        read = encoder.at(crops[:, None], stimuli.probe_index(k)).argmax(1)
        np.add.at(counts, (stimuli.shown[crops, k], read), 1)
        confusions.append(counts / counts.sum(1, keepdims=True))
    return detector(stimuli, confusions)


def _normal(stimuli: Stimuli, texts: Sequence[str]) -> np.ndarray:
    """`[crop, text]`. Each text seeds its own column, so that adding a wording changes no other."""
    rng, drawings = np.random.RandomState(), zlib.crc32(stimuli.crops["crop"].iat[0].encode())
    columns = []
    for text in texts:
        rng.seed([stimuli.study.seed, drawings, zlib.crc32(text.encode())])
        columns.append(rng.standard_normal(len(stimuli.shown)))
    return np.column_stack(columns)


def noise(stimuli: Stimuli, sd: float = NOISE) -> Scores:
    return Scores(stimuli, sd * _normal(stimuli, list(stimuli.queries["query"])))


def noisy(stimuli: Stimuli, sd: float = NOISE) -> Scores:
    return Scores(stimuli, ideal(stimuli).logit + noise(stimuli, sd).logit)


def blind(stimuli: Stimuli, sd: float = NOISE) -> Scores:
    """Likes some crops more than others, whatever the query."""
    return Scores(stimuli, sd * _normal(stimuli, [""]).repeat(len(stimuli.asked), axis=1))


def labelled(tables: dict[str, Scores]) -> dict[str, Scores]:
    return {synthetic_name(name): scores for name, scores in tables.items()}


def synthetic_name(name: str) -> str:
    return name.removesuffix(SYNTHETIC) + SYNTHETIC


def observe(name: str, setting: str, stimuli: Stimuli) -> Scores:
    observers = {"ideal": ideal, "noisy": noisy, "blind": blind, "noise": noise}
    if name not in observers:
        raise unknown("synthetic observer", name, [*observers, "confused"])
    try:
        arguments = [float(setting)] if setting else []
    except ValueError:
        arguments = [math.nan]
    if arguments and not 0 <= arguments[0] <= 1000:
        raise InputError(f"backbones: after synthetic:{name}@ write a number from 0 to 1000 (got '{setting}').")
    return observers[name](stimuli, *arguments)
