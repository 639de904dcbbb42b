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
# Γ turns each pair of leads into a yes or a no, which is why [ties and a little noise](12_design_sensitivity.ipynb) can
# halve it at the paper's margin. We can keep the numbers instead, and ask how closely they follow the counts, as
# [notebook 10](10_reference_observers.ipynb) began to. We call that **oracle tracking**. It needs no margin, no rule
# for ties and no negative scenes.

# %% tags=["parameters"]
# Settings for a rerun. None means the default.
backbones: str = None  # such as siglip or hf:./my-model, with commas between several
base: str = None  # the model that supplies what a checkpoint lacks
study: str = None  # a study file, or a mapping of its keys
seed: int = None  # of the scenes
epsilon: float = 0.05  # the margin of a reversal, in nats
template: str = "T1"  # the wording of the queries
wordings: str = None  # the wordings to score, such as T1,T4 or all
n_boot: int = 10_000  # bootstrap resamples
device: str = "auto"  # auto, cpu, mps, cuda or cuda:N
precision: str = "float32"  # float32, bfloat16, float16 or tf32
batch_size: int = None  # pictures or texts in one forward pass

# %%
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvu import conclude, lattice, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import contrast, tracking, validity
from cvu.backbones import observers
from cvu.display.prose import extent, how_many, listed, reliable, whether
from cvu.experiment import CONDITION, Experiment, stacked
from cvu.notebook import announce, needs
from cvu.scores import Scores
from cvu.study import designs
from cvu.study.scenes import Scenes
from cvu.study.stimuli import EVERY_PROBE, Stimuli

run = start(**parameters_in(globals())).under_t1()  # other drawings are scored in the first wording alone

# %% [markdown]
# ## The measure
#
# The **shift**, d(H) − d(∅), is how far a history moves a lead. If a backbone's shifts are the oracle's, a regression
# on them has a *slope* of 1, and the root mean square (*RMS*) of their error is 0. But d(∅) alone can carry the shift:
# a model that ranks single cues well, and combines them badly, still gets a fair slope. So the verdict rests on the
# *correlation of the later lead*, d(H).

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
# A backbone follows the counts if that correlation is clearly above the *pass mark*, halfway to 1 from the best
# detector that is blind to an attribute. We try it with varied poses too, and with the four attributes of [notebook
# 15](15_more_evidence.ipynb).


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
show_figure(
    figure, "tracking_baseline", "A backbone follows the counts where its whole bar lies to the right of the tick."
)

MEASURES = ["slope", "correlation", "later_correlation", "rms", "follows", "gamma"]
show(
    tested,
    "tracking_baseline",
    "Every measure, for the blind detectors too. “Correlation” is that of the shift.",
    values=MEASURES,
    fold=True,
)

# %% tags=["hide-input"]
for design, rows in tested.groupby("design", sort=False):
    ours, blind = rows[rows.backbone.isin(run.scores)], rows[~rows.backbone.isin(run.scores)]
    where = "In the study" if design == "as in the study" else f"With {design}"
    is_worse = (ours.later_correlation_high < blind.later_correlation.max()).all()
    no = "a blind detector follows the counts better" if is_worse else "the leads are not shown to follow the counts"
    verdict = whether(ours, ours.follows, "the leads follow the counts", no)
    conclude(
        f"{where}, {verdict[0].lower()}{verdict[1:]}",
        f"The later lead correlates at {extent(ours.later_correlation, 2)}, against {extent(blind.later_correlation, 2)} for the blind detectors. "
        f"The shift has a slope of {extent(ours.slope, 2)}, and an RMS error of {extent(ours.rms, 2, ' nats')}.",
    )

# %% [markdown]
# By our plan, the SigLIPs failed this test with four attributes. But a backbone can count only what it sees, and the
# validity check, which we adopted later, shows that they hardly use an outline that is shown alone. So we cannot tell
# whether counting or seeing is at fault, and give no verdict. We then looked in two more ways. One leaves out every
# comparison that involves the outline. The other asks about each attribute apart and centres the scores, as [notebook
# 18](18_generative.ipynb) explains.

# %%
outlined = needs(len(run.names) == 3 and four)

# %% tags=["hide-input"]
promised, worth = tracking.worth_alone(outlined, cue=-1)
say(
    f"Alone, the outline is worth {extent(worth, 2, ' nats')} here, where the counts promise {promised:.2f}. "
    f"Without its comparisons, the later lead correlates at {extent(tracking.correlation_without(outlined, cue=3), 2)}."
)

# %%
apart = {
    f"centred probes {name}": scores.summed_probes("T1").centred()
    for name, scores in outlined.scores.items()
    if scores.covers(EVERY_PROBE)
}
asked_apart = needs(apart and outlined.with_scores(apart), "" if apart else "Asking apart needs every probe's scores.")

# %% tags=["hide-input"]
by_probes = tracking.beside_gamma(asked_apart)
show(by_probes, "tracking_by_probes", "Four attributes, asked about apart.", values=MEASURES, fold=True)
say(
    f"Asked apart, a match outscores a mismatch in {extent(validity.check(asked_apart).outscores, 0, '%')} of pairs, and all comparisons give a correlation of {extent(by_probes.later_correlation, 2)}. "
    + whether(by_probes, by_probes.follows, "That clears the pass mark", "That does not clear the pass mark")
)

# %% [markdown]
# ## Beside Γ
#
# We put the two side by side under the styles, readings and temperatures of notebook 12.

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
passes = by_reading[by_reading.valid].groupby("style", sort=False).follows.all()
across = "Across styles and readings, the leads"
conclude(
    whether(
        by_reading, by_reading.follows, f"{across} follow the counts", f"{across} are not shown to follow the counts"
    ),
    f"The later lead correlates at {extent(by_reading.later_correlation, 2)}, while Γ is {extent(by_reading.gamma, 0)}. "
    f"Styles that miss the pass mark somewhere: {listed(passes.index[~passes])}.",
)
hot, free = (by_scale[by_scale.logits == name].reset_index() for name in ["temperature 4", "scale-free"])
conclude(
    whether(
        hot,
        ~hot.follows,
        "Tracking does not survive a change of scale",
        "Tracking survives that change of scale",
        given=reliable(free, free.follows),
    ),
    f"A flat softmax cannot count. At temperature 4 the correlation is {extent(hot.later_correlation, 2)} and Γ {extent(hot.gamma, 0)}; scale-free, they are {extent(free.later_correlation, 2)} and {extent(free.gamma, 0)}.",
)

# %% [markdown]
# So tracking removes one weakness of Γ, its yes or no at the edge of a tie, and shares its dependence on scale. Report both,
# on scale-free logits.
#
# We had also planned to predict Γ itself, by fitting each backbone's logits with a signal for each attribute and some
# normal noise, and drawing score tables from that fit. Where a backbone fails the validity check, its row stays in the
# table and out of the averages.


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

table = table[table.valid] if table.valid.any() else table
error = table[["own_fit", "carried_over", "main_study"]].sub(table.gamma, axis=0).abs()
conclude(
    whether(
        table,
        error.own_fit.groupby(table.backbone).transform("mean") < 5,
        "That simulated backbone predicts Γ closely",
        "That simulated backbone does not predict Γ closely",
        given=reliable(in_study, in_study.low > 0),
    ),
    f"Fitted anew to each design, it misses by {error.own_fit.mean():.0f} points on average, and is too low in {how_many(table.own_fit < table.gamma, 'cases')}. "
    f"Fitted once, to the main study, it misses by {error.carried_over.mean():.0f}, and simply repeating that study's Γ by {error.main_study.mean():.0f}.",
)

# %% [markdown]
# All of this came after the first results. Its [plan](../data/protocol/counting.md), and [that of the pass
# mark](../data/protocol/fair_tests.md), say what had been seen.
#
# Next: [does it hold for a model that answers questions?](18_generative.ipynb)
