# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 17. Is there a steadier measure than Γ?
#
# Γ reduces each scene to a yes or a no, so a little noise near a tie can change it a lot. We could use the sizes of the
# leads instead. Counting objects predicts how far each cue should lead another, and we can ask how closely a model's
# leads follow those counts. We call that **oracle tracking**. It needs no margin, and no second kind of scene.
#
# [Notebook 10](10_reference_observers.ipynb) used this measure once. Here we look for its limits, under the same
# changes that [notebook 12](12_design_sensitivity.ipynb) tried on Γ.

# %% tags=["parameters"]
# Settings for a rerun. None means the default.
backbones: str = None  # the models to test, such as siglip or hf:./my-model, with commas between them
base: str = None  # the model that supplies what a checkpoint lacks
study: str = None  # a study file, or a mapping of its keys
seed: int = None  # the seed from which the scenes are drawn
epsilon: float = 0.05  # the margin of a reversal, in nats
template: str = "T1"  # the wording of the queries
wordings: str = None  # the wordings to score, such as T1,T4 or all
n_boot: int = 10_000  # the number of bootstrap resamples
device: str = "auto"  # auto, cpu, mps, cuda or cuda:N
precision: str = "float32"  # float32, bfloat16, float16 or tf32
batch_size: int = None  # pictures or texts in one forward pass

# %%
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvu import lattice, parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast, tracking, validity
from cvu.backbones import observers
from cvu.display.answers import counting, range_of, reliable, verdict
from cvu.experiment import CONDITION, Experiment, stacked
from cvu.notebook import announce, ask, needs
from cvu.scores import Scores
from cvu.study import designs
from cvu.study.scenes import Scenes
from cvu.study.stimuli import EVERY_PROBE, Stimuli

run = start(**parameters_in(globals())).under_t1()  # other drawings are scored in the first wording alone

# %% [markdown]
# ## The measure
#
# We first planned to use the **shift**, d(H) − d(∅), which is how far a history moves a lead. We regress a backbone's
# shifts on the oracle's. If they are the same, the *slope* is 1, and the root mean square (*RMS*) error is 0.
#
# But that test is too easy. One of the shift's two terms is d(∅), which a model gets right just by reading single cues.
# It can do that, combine cues badly, and still have a fair slope. So we report the slope and the error, but base the
# verdict on the other term: the *correlation of the later lead* d(H) with the oracle's.

# %% tags=["method"]
condition, U = next(iter(run.utilities().items()))
before, after = (leads.ravel() for leads in lattice.differences(U))
oracle_before, oracle_after = (leads.ravel() for leads in lattice.differences(run.scenes.oracle))
shift, oracle_shift = after - before, oracle_after - oracle_before

by_hand = {
    "slope": np.polyfit(oracle_shift, shift, deg=1)[0],
    "rms": np.sqrt(np.mean((shift - oracle_shift) ** 2)),
    "later_correlation": pd.DataFrame({"ours": after, "oracle": oracle_after}).round(9).corr().iloc[0, 1],
}
of_the_package = tracking.beside_gamma(run).iloc[0]
assert np.allclose([*by_hand.values()], [*of_the_package[[*by_hand]]], atol=1e-6, equal_nan=True)


# %% [markdown]
# ## Where does it hold?
#
# As in notebook 10, a backbone has to be clearly above a *pass mark*. That mark lies halfway between 1 and the best
# correlation of a detector that is blind to one attribute. We try the study as it is, then with varied poses, and then
# with the four attributes of [notebook 15](15_more_evidence.ipynb).


# %%
def tracked(runs: dict[str, Experiment], level: str, scenes: Scenes | None = None) -> pd.DataFrame:
    return stacked({name: tracking.beside_gamma(each, scenes) for name, each in runs.items() if each}, level)


styles = {"as in the study": run} | {name: run.vary(designs.restyled, name) for name in designs.STYLES}
four = run.vary(designs.more_attributes)
trials = {name: styles[name] for name in ["as in the study", "varied poses"]}
trials |= {"four attributes": four} if len(run.names) == 3 else {}
announce(run, "Under the first wording", validity_too=run.template != run.parameters.template)
for name, each in (styles | trials).items():
    announce(each, name.capitalize(), validity_too=each is not run)

with_blind = {
    name: each.with_scores(each.scores | observers.blind_to_each(each.stimuli)) for name, each in trials.items() if each
}
tested = tracked(with_blind, "design")
figure = plots.intervals(tested, "later_correlation", "backbone", hue="mode", panel="design", beside="pass_mark")
caption = "A backbone follows the counts where its whole bar lies to the right of the tick."
show_figure(figure, "tracking_baseline", caption)

MEASURES = ["slope", "correlation", "later_correlation", "rms", "follows", "gamma"]
caption = "Every measure, for the blind detectors too. The plain “correlation” is the shift's, and decides nothing."
show(tested, "tracking_baseline", caption, values=MEASURES, fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** In the study itself, both passed easily, with a correlation of about 0.9. Varied
# poses lowered it to about 0.7. SigLIP 2 still passed there, and SigLIP did not. With four attributes it fell to under
# 0.35, which is less than the best blind detector gets.
#
# Our plan would call that last result a failure of counting. But a model can only count what it sees, and on the
# outline both SigLIPs failed the validity check that we adopted afterwards. So we give it no verdict.

# %% [markdown]
# ## A closer look at the outline
#
# If a backbone has trouble only with the outline, its other three attributes should still follow the counts. So we
# leave out every comparison that involves the outline, and correlate again. We also look at what the outline is worth
# as a first cue.

# %%
outlined = needs(len(run.names) == 3 and four)


# %% tags=["hide-input"]
def last_cue_apart(run: Experiment) -> pd.DataFrame:
    """What the last cue is worth at the start, and the later lead's correlation in the comparisons that lack it."""
    last = len(run.names) - 1
    kept = [last not in (i, j, *lattice.members(history)) for i, j, history in lattice.comparisons(len(run.names))]

    def worth(U: np.ndarray) -> float:
        return lattice.deltas(U)[:, 0, last].mean()

    def leads(U: np.ndarray) -> np.ndarray:
        return tracking.later_leads(U)[:, kept].ravel().round(9)

    rows, oracle = [], run.scenes.oracle
    for condition, U in run.utilities().items():
        correlation = pd.DataFrame({"ours": leads(U), "oracle": leads(oracle)}).corr().iloc[0, 1]
        rows.append((*condition, worth(U), worth(oracle), correlation))
    columns = [*CONDITION, "worth (nats)", "worth to the oracle", "correlation without it"]
    return run.marked(pd.DataFrame(rows, columns=columns))


show(last_cue_apart(outlined), "outline_alone", "The outline as a first cue, and the later lead without it.")

# %% [markdown]
# Perhaps a backbone can see the outline, but overlooks it in a long query. So we ask about each attribute with a short
# probe of its own, and add up the scores. We also *centre* them, by subtracting each picture's mean score.
# [Notebook 18](18_generative.ipynb) explains both steps.

# %%
apart = {
    f"centred probes {name}": scores.summed_probes("T1").centred()
    for name, scores in outlined.scores.items()
    if scores.covers(EVERY_PROBE)
}
asked_apart = needs(apart and outlined.with_scores(apart), "" if apart else "Asking apart needs every probe's scores.")

# %% tags=["hide-input"]
by_probes = tracking.beside_gamma(asked_apart)
caption = "Four attributes, each asked about with a probe of its own."
show(by_probes, "tracking_by_probes", caption, values=MEASURES, fold=True)
caption = "The validity check for those scores (%)."
show(validity.check(asked_apart), "probes_validity", caption, across="cue", values="outscores", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The encoders misread outlines, so showing only the outline was worse than showing
# nothing. Without the comparisons that involve the outline, the correlation was back above 0.8. When we asked about
# each attribute separately, they saw the outline perfectly, and they passed the test of counting in additive mode,
# though not in direct mode. So the trouble lies mostly in reading the outline under a long query.

# %% [markdown]
# ## Beside Γ
#
# Now we put the two measures side by side, under every style, reading and temperature of notebook 12.

# %%
by_style = tracked(styles, "style")
figure = plots.measures(by_style, ["gamma", "later_correlation"], "style", hue=CONDITION)
show_figure(figure, "tracking_beside_gamma", "What each style does to Γ, and to the correlation.")

readings = {name: run.vary(designs.reading, name) for name in designs.READINGS}
crossed = {name: tracked(styles, "style", each.scenes) for name, each in readings.items() if each}
by_reading = stacked(crossed or {"the study's": by_style}, "reading")
scaled = {f"temperature {t:g}": run.at_temperature(t) for t in [0.25, 0.5, 2, 4, 8, 16]}
by_scale = tracked(scaled | {"scale-free": run.scale_free()}, "logits")

show(by_style, "oracle_tracking", "Oracle tracking and Γ in each style.", values=MEASURES, fold=True)
show(by_reading, "tracking_by_reading", "The same under every reading.", values=MEASURES, fold=True)
show(by_scale, "tracking_by_scale", "The same at each scale.", values=MEASURES, fold=True)

# %% tags=["hide-input"]
ask(
    "Do the model's leads closely follow the counts under every style of drawing and every recipe for scenes?",
    verdict(by_reading, by_reading.follows),
    {
        "Correlation between its leads and the predicted ones": range_of(by_reading, "later_correlation"),
        "The correlation that is needed to pass": range_of(by_reading, "pass_mark"),
        "Γ over the same tests": range_of(by_reading, "gamma"),
    },
)


# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Tracking was the steadier measure. Varied poses lowered Γ by about half, but the
# correlation by only about a fifth. The encoders passed in about 90% of the combinations of style and reading, and most
# of the misses came with varied poses.
#
# Like Γ, though, tracking depends on the scale. When we divided the SigLIPs' logits by 4, the correlation fell to under
# 0.35. The softmax is then too flat to single out the matching objects, and so it no longer counts them. We suggest
# reporting both measures, on scale-free logits.

# %% [markdown]
# ## Can a simple simulation predict Γ?
#
# Our plan had one more test. If a backbone is just a noisy detector, then a simulated detector with the same signal and
# the same noise should have the same Γ. So we fit such a detector to each backbone's logits, draw random score tables
# from it, and compute their Γ.
#
# We compare three predictions for each design. *Own fit* fits the detector to that design's logits. *Carried over* fits
# it once, to the main study. *Main study* simply repeats the main study's Γ. Rows that fail the validity check stay out
# of the mean errors.


# %% tags=["hide-input"]
class Fit(NamedTuple):
    """All in logits."""

    signal: dict[str, float]  # for each visible attribute that matches the query
    object_noise: float  # an SD. Objects with the same visible values share this noise.
    pose_noise: float  # an SD. Each picture of such an object has its own.


def objects_of(stimuli: Stimuli) -> np.ndarray:
    """For each crop, a number that the crops with the same visible values share."""
    return np.unique(stimuli.shown, axis=0, return_inverse=True)[1].ravel()


def fit(scores: Scores, template: str) -> Fit:
    """Least squares. A softmax ignores what a whole view shares, so each query's mean in each view is removed first."""
    stimuli, objects = scores.stimuli, objects_of(scores.stimuli)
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
    object_variance = max(0, variance - pose_variance * np.mean(1 / poses))  # a mean over poses keeps some of theirs
    return Fit(dict(zip(stimuli.study.names, signal)), np.sqrt(object_variance), np.sqrt(pose_variance))


def random_table(fitted: Fit, stimuli: Stimuli, template: str, seed: int) -> Scores:
    """An attribute that it was not fitted on gets the mean signal."""
    queries, objects = stimuli.queries_of([template]), objects_of(stimuli)
    rng = np.random.RandomState([stimuli.study.seed, 17, seed])
    shared = rng.standard_normal((objects.max() + 1, len(queries)))[objects]
    logit = fitted.object_noise * shared + fitted.pose_noise * rng.standard_normal(shared.shape)
    for k, name in enumerate(stimuli.study.names):
        signal = fitted.signal.get(name, np.mean([*fitted.signal.values()]))
        logit += signal * (stimuli.shown[:, k, None] == stimuli.asked[queries, k])
    return Scores.of_queries(stimuli, queries, logit)


def predicted_gamma(design: Experiment, fitted_on: Experiment) -> np.ndarray:
    """For each of a design's conditions, the mean Γ of five random tables."""
    fits = {name: fit(fitted_on.scores[name], fitted_on.template) for name in design.scores}
    gammas, positive = [], design.scenes.positive
    for seed in range(5):
        tables = {name: random_table(each, design.stimuli, design.template, seed) for name, each in fits.items()}
        reverses = contrast.reversed_scenes(design.with_scores(tables).utilities(), design.epsilon)
        gammas.append(reverses[positive].mean() - reverses[~positive].mean())
    return np.mean(gammas, axis=0)


further = styles | {"role balance": run.vary(designs.role_balanced), "four attributes": four}
others = {name: each for name, each in further.items() if each and each is not run}
others = needs(others, "Predicting Γ needs a second design.")

# %% tags=["hide-input"]
in_study = contrast.confirmation(run)
predictions = {
    name: contrast.confirmation(design)[[*CONDITION, "gamma", "valid"]]
    .assign(own_fit=predicted_gamma(design, design), carried_over=predicted_gamma(design, run))
    .merge(in_study[[*CONDITION, "gamma"]].rename(columns={"gamma": "main_study"}))
    for name, design in others.items()
}
table = stacked(predictions, "design")
show(table, "predicted_gamma", "Γ in each design, and three predictions of it.", fold=True)

table = counting(table)
error = table[["own_fit", "carried_over", "main_study"]].sub(table.gamma, axis=0).abs()
own_error = table.assign(error=error.own_fit).groupby("backbone", as_index=False).agg({"error": "mean", "valid": "all"})
ask(
    "Can a simulated noisy detector predict the model's Γ to within 5 points?",
    verdict(own_error, own_error.error < 5, given=reliable(in_study, in_study.low > 0)),
    {
        "Its mean error when it is fitted to each design": f"{error.own_fit.mean():.0f} points",
        "Its mean error when it is fitted only to the main study": f"{error.carried_over.mean():.0f} points",
        "The mean error of just repeating the main study's Γ": f"{error.main_study.mean():.0f} points",
    },
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The simulation missed by about 8 points, and it was nearly always too low. That is
# no better than guessing the main study's Γ every time. So an encoder's errors are not simply independent noise.

# %% [markdown]
# Everything in this notebook came after our first results. Its [plan](../data/protocol/counting.md), and
# [the plan for the pass mark](../data/protocol/fair_tests.md), say what we had already seen.
#
# Next: [does it hold for a model that answers questions?](18_generative.ipynb)
