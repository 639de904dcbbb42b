"""Worlds whose truth is known, and how often each verdict is announced in them: for the benchmark and the tests."""

import io
import tempfile
import warnings
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.optimize import brentq
from utility_tables import long_table

import cvu
from cvu.analysis.replanning import gain
from cvu.display.answers import MIXED, YES
from cvu.display.columns import NATS
from cvu.evidence import findings

N_BOOT = 1000
SIZE = np.array([0, 1, 1, 2, 1, 2, 2, 3])  # of each state


def clustered_noise(rng, sizes):
    """Most of it is shared by a cluster."""
    return rng.normal(size=(len(sizes), 8)).repeat(sizes, axis=0) + rng.normal(0, 0.5, (sum(sizes), 8))


def noise(rng, sizes, conditions="xy"):
    """Every cue adds 1 in every state. The clusters fall into two groups by turns."""
    cluster = np.arange(len(sizes)).repeat(sizes)
    U = {name: SIZE + clustered_noise(rng, sizes) for name in conditions}
    return long_table(U, cluster=cluster, group=cluster % 2)


def twins(rng):
    U = SIZE + clustered_noise(rng, [5] * 40)
    return long_table({"x": U.round(2), "y": (3 * U - 1).round(2)}, cluster=np.arange(200) // 5)


@cache
def _folder(classes, each):
    """A photograph's grey level is its class."""
    folder = tempfile.TemporaryDirectory()
    for kind, k in np.ndindex(classes, each):
        Path(folder.name, f"kind {kind}").mkdir(exist_ok=True)
        picture = Image.new("RGB", (32, 32), (kind + 1,) * 3)
        picture.putpixel((31, 31), (k + 1,) * 3)
        picture.save(Path(folder.name, f"kind {kind}", f"{k}.png"))
    return folder


def class_folders(rng, classes, each):
    """Two unrelated backbones, whose random logits mostly go by a photograph's class. A cue is a colour channel."""

    def hide(picture, channel):
        return Image.fromarray(np.asarray(picture) * (np.arange(3) != channel).astype(np.uint8))

    def score(pictures, texts):
        corners = np.array([picture.getpixel((0, 0)) for picture in pictures])
        by_class = rng.normal(0, 2, (classes + 1, 8, len(texts)))[corners.max(1), (corners > 0) @ [1, 2, 4]]
        return by_class + rng.normal(size=by_class.shape)

    cues = {name: partial(hide, channel=k) for k, name in enumerate(["red", "green", "blue"])}
    study = {"style": {"resolution": 32}, "scenes_per_regime": 50}
    with redirect_stdout(io.StringIO()):
        backbones = {"x@scale=1": score, "y@scale=1": score}
        return cvu.search_photos(_folder(classes, each).name, cues=cues, backbones=backbones, study=study).utilities()


def _with_lift(rng, sizes, lift):
    """Once a is known, c is worth `lift` more than b, which led it at the start."""
    return {name: np.array([0, 8, 4, 10, 2, 10 + lift, 8, 14]) + clustered_noise(rng, sizes) for name in "xy"}


@cache
def _lift_for(effect):
    def standardised_gain(lift):
        means = gain(*_with_lift(np.random.RandomState(0), [5] * 20_000, lift).values()).reshape(-1, 5).mean(1)
        return means.mean() / means.std()

    return brentq(lambda lift: standardised_gain(lift) - effect, 0, 5, xtol=1e-3)


def planted(rng):
    """Replanning gains half an SD of its cluster means, in 40 clusters."""
    return long_table(_with_lift(rng, [5] * 40, _lift_for(0.5)), cluster=np.arange(200) // 5)


NULLS = {
    **{f"{n} clusters": partial(noise, sizes=[10] * n) for n in (2, 3, 5, 10, 20, 40)},
    "20 single examples": partial(noise, sizes=[1] * 20),
    "10 clusters, 5 conditions": partial(noise, sizes=[10] * 10, conditions="uvwxy"),
    "In each group, one cluster of 100 and 19 of one": partial(noise, sizes=[100] * 2 + [1] * 38),
    "In each group, one cluster of 8 and 29 of one": partial(noise, sizes=[8] * 2 + [1] * 58),
    "Two clusters of 15 and 50 of one": partial(noise, sizes=[15] * 2 + [1] * 50),
    "40 clusters of 1 to 40": partial(noise, sizes=list(range(1, 41))),
    "5 class folders of 20": partial(class_folders, classes=5, each=20),
    "10 class folders of 5": partial(class_folders, classes=10, each=5),
    "20 class folders of 3": partial(class_folders, classes=20, each=3),
    "Twin conditions": twins,
}


def shares(world, runs):
    """The percentage of runs with each verdict, and of those in which one gain's 95% interval excludes zero."""
    rows = []
    for seed in range(runs):
        with warnings.catch_warnings(action="ignore"):
            tables = cvu.analyse_utilities(world(np.random.RandomState(seed)), n_boot=N_BOOT)
        first = findings.across(tables["utility_replanning"])[:1]
        rows.append(
            {
                "replicate": findings.on_reversals(tables).verdict.word in (YES, MIXED),
                "pays": findings.on_replanning(tables, NATS).verdict.word in (YES, MIXED),
                "an order each": tables["utility_regret"].query("policy == 'greedy'").clear.any(),
                "Shapley": findings.on_shapley(tables, NATS)[0].startswith("One ranking of the cues"),
                "groups": any(lead == "Groups differ." for lead, _ in findings.on_groups(tables)),
                "interval": (first.low > 0).any() or (first.high < 0).any(),
            }
        )
    return 100 * pd.DataFrame(rows).mean()
