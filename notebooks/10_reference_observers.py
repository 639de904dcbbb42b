# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 10. Why do cues swap places?
#
# An encoder scores each object on its own, and has no memory of earlier cues. So where can its reversals come from? We
# suspect counting. A cue is useful because it rules objects out, and an earlier cue may have ruled out the same ones.
# If that is the whole story, then counting objects should predict how far one cue leads another for a model.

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
import numpy as np
import pandas as pd

from cvu import lattice, parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast, inspection, tracking
from cvu.backbones import observers
from cvu.display.answers import range_of, verdict
from cvu.display.prose import extent
from cvu.experiment import Experiment
from cvu.notebook import ask
from cvu.scores import Scores
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Counting is enough
#
# Write n(S) for the number of objects that match the target on every cue in S. The oracle guesses among them, so its
# utility is −log n(S). The lead of cue i over cue j is then the log of a ratio of two counts, both at the start and
# after a history H:
#
# $$d(∅) = \log \frac{n(j)}{n(i)}, \qquad d(H) = \log \frac{n(j, H)}{n(i, H)}$$
#
# So the better cue is always the one that leaves fewer candidates. **A pair reverses when one cue leaves fewer at the
# start, and the other leaves fewer once H is known.** That happens when cues overlap. If i rules out much the same
# objects as H does, then little is left for i to do after H, and j overtakes it. Here is the scene of Figure 1.

# %% tags=["method"]
scene = inspection.first_reversal(run)
i, j, history = inspection.oracle_pair(scene)  # two cues by number, and a state
n = scene.counts[0]

# %%
rows = [(lattice.state_name(known, run.names), n[known | 1 << i], n[known | 1 << j]) for known in (0, history)]
case = pd.DataFrame(rows, columns=["known", f"left by {run.names[i]}", f"left by {run.names[j]}"])
case[f"lead of {run.names[i]} (nats)"] = np.log(case.iloc[:, 2] / case.iloc[:, 1])
show(case, "counting_case", "Four counts decide a reversal.")

# %% [markdown]
# ## A softmax does the counting
#
# A model need not know how to count. Take the **ideal detector**, which adds 5 to an object's logit for each visible
# attribute that matches the query. It scores each object separately.

# %% tags=["method"]
matches = scene.values[0] == scene.query[0]  # [object, attribute]


def utility(state: int) -> float:
    logits = 5.0 * matches[:, lattice.members(state)].sum(axis=1)
    return logits[scene.target[0]] - np.logaddexp.reduce(logits)


for known in (0, history):
    lead = utility(known | 1 << i) - utility(known | 1 << j)
    print(f"Known: {lattice.state_name(known, run.names)}. The lead of {run.names[i]} is {lead:.2f} nats.")

# %% [markdown]
# Those leads are close to the ones in the table. The reason is that the n objects which match on every visible cue
# share the top logit, and the rest are far behind. The softmax therefore gives each of those n a probability of about
# 1/n, just as the oracle does. **A softmax over good attribute detectors counts the candidates, without being told
# to.**
#
# We can run this formula through the whole study, like any backbone. For contrast we also run *noise*, which gives
# every crop and query a random logit.

# %%
synthetic = observers.labelled({name: observers.observe(name, "", run.stimuli) for name in ["ideal", "noise"]})
scale = contrast.confirmation(run.with_scores(run.scores | synthetic))

figure = plots.intervals(scale, "gamma", "backbone", hue="mode")
show_figure(figure, "reference_observers", "Γ of the backbones, and of two formulas that see no picture.")
rates = ["rr_positive", "rr_negative", "gamma"]
show(scale, "reference_observers", "The rates behind the figure.", values=rates, fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the ideal detector.** It reached Γ = 100, which is more than either SigLIP, and it has no memory
# and no plan. Noise could not be told from zero. So detecting the attributes well is enough for a large Γ. A large Γ
# does not show that a model reasons about what it has seen.

# %% [markdown]
# ## Does the backbone follow the counts?
#
# Counting *can* produce reversals, but does it produce a backbone's? If so, the counts should predict how large each
# lead is, and not only which cue is ahead. We test this on the **later lead** d(H), by correlating the backbone's with
# the oracle's.
#
# How high a correlation is high enough? For comparison, we make the ideal detector blind to one attribute at a time,
# and take the best of those detectors. The *pass mark* lies halfway between its correlation and 1. A backbone *follows
# the counts* if its correlation is clearly above that mark.

# %%
blind = observers.blind_to_each(run.stimuli)
tracked, of_blind = tracking.beside_gamma(run), tracking.beside_gamma(run.with_scores(blind))
best = of_blind.backbone[of_blind.later_correlation.fillna(-1).idxmax()]

points = tracking.points(run.with_scores(run.scores | {best: blind[best]})).query("mode == 'direct'")
points = points.merge(pd.concat([tracked, of_blind])[["backbone", "mode", "later_correlation"]])
points["title"] = points.backbone + ": r = " + points.later_correlation.map("{:.2f}".format)
labels = {"xlabel": "the later lead that the counts demand (nats)", "ylabel": "the backbone's (nats)"}
figure = plots.against_diagonal(points, "oracle_lead", "lead", panel="title", **labels)
caption = (
    "One point for each pair of cues in each scene, in direct mode. "
    "The dotted line is pure counting, and the last panel is the best blind detector."
)
show_figure(figure, "later_leads", caption)

# %% tags=["hide-input"]
ask(
    "Does counting objects closely predict how far one cue leads another?",
    verdict(tracked, tracked.follows),
    {
        "Correlation between the model's leads and the predicted ones": range_of(tracked, "later_correlation"),
        "The best correlation of a detector that is blind to one cue": extent([of_blind.later_correlation.max()], 2),
        "The correlation that is needed to pass": range_of(tracked, "pass_mark"),
    },
)

# %% [markdown]
# Our scenes were built to make this easy to see. If counting is the cause, it should also predict the reversals in
# *random* scenes, whose objects nobody arranged.

# %%
random = run.vary(designs.undesigned)
in_random_scenes = contrast.pair_level(random)
caption = "Pairs that the backbone reverses (%) in random scenes."
show(in_random_scenes, "random_pair_level", caption, across="oracle", values="rate", fold=True)

# %% tags=["hide-input"]
hit, stray = (in_random_scenes[in_random_scenes.oracle == label] for label in ["oracle reverses", "oracle does not"])
ask(
    "Does counting also predict the reversals in scenes of random objects?",
    verdict(hit, hit.low.to_numpy() > stray.high.to_numpy(), given=hit.rate.notna().any()),
    {
        "Random scenes in which counting predicts a reversal": f"{random.scenes.positive.mean():.0%}",
        "Predicted pairs that the model swaps": range_of(hit, "rate"),
        "Other pairs that it swaps": range_of(stray, "rate"),
    },
)


# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Their later leads correlated with the oracle's at about 0.9, where the best blind
# detector managed about 0.3. The counts predicted their reversals in random scenes too. And reversals turned out to be
# common there: the oracle had one in about 30% of random scenes.

# %% [markdown]
# ## What is left over?
#
# A backbone can depart from the counts in two ways. It may misread a single attribute, such as taking stripes for
# waves. Or the attributes may interfere with each other inside one picture.
#
# A regression tells these apart. We predict what each cue is worth in direct mode, first from the counts alone, and
# then also from the backbone's logits for single attributes. Whatever is still unexplained is interference, or some
# other error.


# %% tags=["hide-input"]
def explained_variance(run: Experiment, backbone: str) -> np.ndarray:
    """The R² (%) of direct-mode Δ after the first step: from the oracle's, and with two additive models beside that."""
    scores, U = run.scores[backbone], run.utilities()
    stimuli = scores.stimuli
    design = np.hstack([values[:, None] == np.unique(values) for values in stimuli.shown.T]).astype(float)
    fitted = design @ np.linalg.lstsq(design, scores.at(*stimuli.pairs_of(run.template)), rcond=1e-9)[0]
    main_effects = Scores.of_queries(stimuli, stimuli.queries_of([run.template]), fitted)

    stages = [run.scenes.oracle, U[backbone, "additive"], main_effects.utilities(run.scenes, "direct", run.template)]
    *X, y = (lattice.edge_deltas(u)[:, len(run.names) :].ravel() for u in [*stages, U[backbone, "direct"]])
    X, y = np.column_stack(X) - np.mean(X, axis=1), y - y.mean()
    predicted = [X[:, :k] @ np.linalg.lstsq(X[:, :k], y, rcond=1e-9)[0] for k in (1, 3)]
    return 100 * np.var(predicted, axis=1) / (y.var() if y.var() > 1e-12 else np.nan)


by_counts, by_both = np.transpose([explained_variance(run, backbone) for backbone in run.scores])
parts = {"the counts": by_counts, "added by attributes": by_both - by_counts, "unexplained": 100 - by_both}
explained = run.marked(pd.DataFrame({"backbone": list(run.scores)} | parts))
show(explained, "explained_variance", "What explains the variance of Δ after the first cue (%).")

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The counts explained over 85% of the variance. Misread attributes added about 3%,
# and about a tenth stayed unexplained. So their reversals are mostly counting.

# %% [markdown]
# The regression was [planned](../data/protocol/extensions.md). We chose the test of the later lead
# [after seeing the results](../data/protocol/fair_tests.md), and [notebook 17](17_counting.ipynb) looks for its limits.
#
# Next: [is it only about texture?](11_role_balance.ipynb) On the 30-minute path, go on to
# [the conclusions](99_conclusions.ipynb).
