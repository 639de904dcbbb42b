"""Can each backbone use the evidence at all?

Verdicts rest on `Scores.is_valid`, whose figures `check` shows. `selectivity` is the paper's own check.
"""

import numpy as np
import pandas as pd

from cvu import lattice
from cvu.bootstrap import interval
from cvu.display.prose import listed
from cvu.experiment import Experiment, comparison_labels
from cvu.scores import PASS_MARK, Scores
from cvu.study.scenes import Scenes
from cvu.study.settings import Stream

LEAK_MARGIN = 10  # points above chance
MOST_MISSES = 20  # percent of scenes, with all the evidence
MOST_BIAS = 25  # percent of the variance between whole objects. Both SigLIPs have 5.
UNIFORM_DRAWS = 8000
SELECTIVITY = ["backbone", "view", "probe", "intended", "accuracy", "low", "high", "chance", "pictures", "passes"]


def check(run: Experiment) -> pd.DataFrame:
    """Whether each backbone `passes` the validity check, and how often a match `outscores` a mismatch for each cue."""
    rows = [
        (backbone, run.valid[backbone], cue, share)
        for backbone, scores in run.scores.items()
        for cue, share in zip(run.names, scores.outscoring(run.template))
    ]
    return run.marked(pd.DataFrame(rows, columns=["backbone", "passes", "cue", "outscores"]))


def failed_views(run: Experiment) -> dict[str, str]:
    """For each backbone that fails the validity check, the reason."""
    reasons = {}
    for backbone, rows in check(run).query("outscores < @PASS_MARK").groupby("backbone", sort=False):
        shares = rows["outscores"].clip(upper=PASS_MARK - 0.1)  # a near miss must not round to the pass mark
        misses = listed(f"{share:.1f}% of pairs for {cue}" for cue, share in zip(rows["cue"], shares))
        reasons[str(backbone)] = f"a match outscores a mismatch in only {misses}; each cue needs {PASS_MARK}%"
    return reasons


def confusion(scores: Scores, scenes: Scenes, view: int, probe: int) -> np.ndarray:
    """`[scene, true, read]`: candidates of the isolated `view`, classified by the probes of attribute `probe`."""
    stimuli, n = scores.stimuli, scores.stimuli.study.n_values[probe]
    crops, place = np.unique(stimuli.crop_index(scenes, 1 << view), return_inverse=True)
    read = scores.at(crops[:, None], stimuli.probe_index(probe)).argmax(1)[place]  # [scene, candidate]
    counts = np.zeros((len(scenes), n, n), int)
    np.add.at(counts, (np.arange(len(scenes))[:, None], scenes.values[..., probe], read), 1)
    return counts


def balanced_accuracy(correct: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Mean recall over the values that occur, from counts `[..., value]`."""
    return 100 * (correct / np.maximum(total, 1)).sum(-1) / (total > 0).sum(-1)


def selectivity(run: Experiment) -> pd.DataFrame:
    """Each view against each attribute's probes. A cell passes if its own attribute shows, or another does not leak."""
    rows = []
    for backbone, scores in _with_probes(run).items():
        for view, probe in np.ndindex(len(run.names), len(run.names)):
            counts = confusion(scores, run.scenes, view, probe)
            correct = run.boot.sums(counts.diagonal(axis1=1, axis2=2))  # [draw, true value]
            total = run.boot.sums(counts.sum(2))
            draws = pd.DataFrame(balanced_accuracy(correct, total))
            accuracy, low, high = interval(draws, "accuracy").loc[0, ["accuracy", "low", "high"]]
            chance = 100 / counts.shape[1]
            pictures = len(np.unique(run.stimuli.crop_index(run.scenes, 1 << view)))
            shows = accuracy >= (100 + chance) / 2 - lattice.TIE
            does_not_leak = low <= chance + LEAK_MARGIN
            passes = shows if view == probe else does_not_leak
            cell = [backbone, run.names[view], run.names[probe], view == probe]
            rows.append([*cell, accuracy, low, high, chance, pictures, passes])
    return run.marked(pd.DataFrame(rows, columns=SELECTIVITY).astype({"intended": bool, "passes": bool}))


def probe_leads(run: Experiment) -> pd.DataFrame:
    """How far the right probe leads its closest `rival`, on each value's worst picture. Below zero, it is misread."""
    rows = []
    for backbone, scores in _with_probes(run).items():
        stimuli = scores.stimuli
        for k, (view, values) in enumerate(run.study.attributes.items()):
            for v, value in enumerate(values):
                crops = np.flatnonzero((stimuli.state == 1 << k) & (stimuli.shown[:, k] == v))
                logit = scores.at(crops[:, None], stimuli.probe_index(k))
                leads = np.where(np.arange(len(values)) == v, np.inf, logit[:, [v]] - logit)
                rows.append([backbone, view, value, values[leads.min(0).argmin()], leads.min()])
    return run.marked(pd.DataFrame(rows, columns=["backbone", "view", "shown", "rival", "probe_lead"]))


def _with_probes(run: Experiment) -> dict[str, Scores]:
    return {backbone: scores for backbone, scores in run.scores.items() if scores.has_probes}


def _frequent_misses(run: Experiment) -> dict[str, str]:
    rates: dict[str, list[str]] = {}
    for (backbone, mode), hits in run.hits().items():
        if (missed := 100 - hits[:, -1].mean()) > MOST_MISSES:
            rates.setdefault(backbone, []).append(f"{missed:.0f}% ({mode})")
    return {backbone: " and ".join(texts) for backbone, texts in rates.items()}


def bias_share(logit: np.ndarray) -> float:
    """Of the variance between pictures in `[picture, query]`, the percentage that is the same for every query."""
    between = logit - logit.mean(0)
    return float(100 * between.mean(1).var() / between.var()) if np.ptp(logit, axis=0).any() else 0.0


def cautions(run: Experiment) -> list[str]:
    """What a reader has to know before any result."""
    failed = failed_views(run)
    notes = [
        f"The results of {backbone} cannot be interpreted: it fails the validity check ({reason})."
        for backbone, reason in failed.items()
    ]
    notes += [
        f"Even with all the evidence, {backbone} misses the target in {rates} of scenes. "
        "Its reversals may be errors of perception."
        for backbone, rates in _frequent_misses(run).items()
        if backbone not in failed
    ]
    for backbone, scores in run.scores.items():
        share = bias_share(scores.of_whole_objects(run.template))
        is_worth_centring = backbone not in failed or scores.centred().is_valid(run.template)
        if share > MOST_BIAS and is_worth_centring:
            notes.append(
                f"{backbone} favours some pictures whatever is asked: that is {share:.0f}% of the variance between "
                "objects, and it can distort Γ. Set its centred scores beside it, with the prefix centred:."
            )
        notes += [f"{backbone}: {caution}" for caution in scores.cautions]
    return notes


def oracle_predictions(run: Experiment) -> pd.DataFrame:
    """For each comparison, the number of `scenes` in which the oracle reverses it."""
    reversing = lattice.oracle_reversals(run.scenes.counts).sum(0)
    return comparison_labels(run.names).to_frame(index=False).assign(scenes=reversing)


def logit_spreads(run: Experiment) -> pd.DataFrame:
    """For each backbone, how far its logits spread over whole objects, for the median query."""
    rows = [(backbone, np.median(scores.spreads(run.template))) for backbone, scores in run.scores.items()]
    return run.marked(pd.DataFrame(rows, columns=["backbone", "logit_sd"]))


def uniform_target(run: Experiment) -> pd.DataFrame:
    """How often a uniformly drawn candidate is the target. It checks the bookkeeping, not a model."""
    scenes, candidates = run.scenes, run.study.candidates
    scene = np.arange(UNIFORM_DRAWS) % len(scenes)
    drawn = run.study.rng(Stream.UNIFORM_TARGET).randint(candidates, size=UNIFORM_DRAWS)
    named = (scenes.values == scenes.query[:, None]).all(-1)
    is_target = named[scene, drawn]
    n_hits = np.bincount(scene, is_target, len(scenes))
    hits = pd.DataFrame(100.0 * n_hits, columns=pd.Index([UNIFORM_DRAWS], name="draws"))
    rate = run.boot.ratio(hits, np.bincount(scene, minlength=len(scenes)))
    return interval(rate, "drawn").assign(expected=100 / candidates, exhaustive=100 * named.mean())
