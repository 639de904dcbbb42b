# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 13. Can the next cue be chosen without peeking?
#
# *Beyond the paper.*
#
# The paper's replanning picks a cue by reading the utility of evidence that it has not acquired, for a
# target that it is not supposed to know. A real system has only the query and the scores of what it has
# seen. Is that enough? That is two questions: whether the scenes hold anything to learn, and whether a
# selector finds it.

# %% tags=["parameters"]
# Settings for a rerun. None means the default.
backbones: str = None  # such as siglip or hf:./my-model, with commas between several
base: str = None  # the model that supplies what a checkpoint lacks
study: str = None  # a study file, or a mapping of its keys
seed: int = None  # of the scenes
epsilon: float = 0.05  # the margin of a reversal, in nats
template: str = "T1"  # the primary wording
wordings: str = None  # the wordings to score, such as T1,T4 or all
n_boot: int = 10_000  # bootstrap resamples
device: str = "auto"  # auto, cpu, mps, cuda or cuda:N
precision: str = "float32"  # float32, bfloat16, float16 or tf32
batch_size: int = None  # pictures or texts in one forward pass

# %%
from dataclasses import replace

import numpy as np
import pandas as pd

from cvu import conclude, lattice, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import headroom, selection
from cvu.analysis.predictors import SUMMARIES, Selector
from cvu.display.prose import extent, reliable, whether
from cvu.experiment import stacked
from cvu.notebook import announce, needs
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## One decision, in the open
#
# Take the first scene, and suppose that we have uncovered the first attribute. The selector gets the values
# that the query asks for, and a description of how crowded the top of the ranking is: the gaps from the best
# logit to the next 14, and three summaries. It never sees the target's position, the regime or another view.

# %%
condition, known = (next(iter(run.scores)), "direct"), 0b001
seen = selection.evidence_of(run, condition)

*gaps, top, entropy, effective = seen.scores[0, known]
say(
    f"The query is “{run.stimuli.query_text(run.scenes[:1], run.template)[0]}”, and {run.names[0]} leaves {run.scenes.counts[0, known]} candidates."
)
say(f"The gaps of {condition[0]} are {', '.join(f'{gap:.1f}' for gap in gaps)}.")
show(pd.DataFrame([[top, entropy, effective]], columns=SUMMARIES), "selector_features", "The three summaries.")

# %% [markdown]
# From those features, a regression predicts the Δ of each remaining cue, and the selector takes the largest.
# It is fitted on 4,000 scenes from another seed, with hyperparameters that were not tuned. We try a **linear**
# ridge regression, and a **non-linear** one on random Fourier features. Here is the second.

# %%
training = run.vary(designs.for_training)
selector = Selector("non-linear", selection.evidence_of(training, condition), training.utilities()[condition])

predicted, actual = selector.predict(seen)[0, known], lattice.deltas(run.utilities()[condition])[0, known]
case = pd.DataFrame({"cue": run.names, "predicted Δ": predicted, "actual Δ": actual}).dropna()
show(case, "selector_case", "Its prediction, and what peeking would have shown (nats).")
say(f"It takes {case.cue[case['predicted Δ'].idxmax()]}. The best cue was {case.cue[case['actual Δ'].idxmax()]}.")

# %% [markdown]
# ## What it has to beat
#
# A right choice may owe nothing to the scores: some cue may simply be best most of the time. So the opponent is
# the **best score-free rule**. That is whichever of these does best on held-out training scenes: one fixed order;
# a lookup from the first cue to the second; or either regression, given the query alone. (We added the non-linear
# one after seeing a selector “gain” on pure noise, by memorising the quirks of a score table.)
#
# Both sides get the same first cue. In the paper that cue *peeks*: it is each scene's best, in hindsight. We also
# run a first cue that does not, the one that is best on average. And we try three kinds of scene: the study's
# (*paper*), the role-balanced ones of [notebook 11](11_role_balance.ipynb), and random ones (*undesigned*).

# %%
kinds = {"paper": run, "role-balanced": run.vary(designs.role_balanced), "undesigned": run.vary(designs.undesigned)}
announce(kinds["role-balanced"], "Role-balanced scenes", validity_too=False)
kinds = {kind: scenes for kind, scenes in kinds.items() if scenes}

FIRST = {"first cue peeks": True, "first cue is fixed": False}
rules = {
    first: {kind: selection.train(kinds[kind], first_peeks=peeks) for kind in kinds} for first, peeks in FIRST.items()
}
gains = {
    first: stacked({kind: selection.gains(kinds[kind], rules[first][kind]) for kind in kinds}, "scenes")
    for first in FIRST
}

# %%
decisive = stacked(gains, "first").query("baseline == @selection.SCORE_FREE").drop(columns="baseline")
figure = plots.intervals(
    decisive[decisive.policy == "non-linear"],
    "gain",
    "scenes",
    hue=["backbone", "mode"],
    panel="first",
    xlabel="gain over the best score-free rule (nats)",
)
show_figure(figure, "selector_baselines", "What reading the scores adds, for the non-linear selector.")
show(decisive, "selector_over_score_free_rule", "The same for both selectors.", across="policy", fold=True)

caption = "Gain (nats) over every baseline, commit-once and peeking included, where the first cue peeks."
show(gains["first cue peeks"], "learned_selector", caption, across="policy", values="gain", fold=True)
by_regime = selection.gains_by_regime(run, rules["first cue peeks"]["paper"])
caption = "The non-linear selector's gain in each of the study's regimes, where the first cue peeks."
show(by_regime.query("policy == 'non-linear'").drop(columns="policy"), "selector_by_regime", caption, across="regime")

means = by_regime.query("policy == 'non-linear'").groupby("regime").gain.mean()
most = means.idxmax()
sign = "built to reverse" if run.scenes.positive[run.scenes.regime == most].any() else "not built to reverse"
say(f"Its highest mean gain is {extent([means[most]], 2, ' nats')}, in “{most}”, which is {sign}.")

# %% [markdown]
# ## Was there anything to find?
#
# With perfect perception, a cue tells one thing about the others: how many candidates it leaves. So the best
# policy that does not peek is a table from that count to the second cue. We know every count that a regime can
# produce, and so can compute exactly what that policy gains. (For random scenes, 200,000 draws stand in.) This
# and the next section were [planned after](../data/protocol/counting.md) the selector's first results were seen.

# %%
worth = pd.DataFrame(
    {"first": first, "scenes": kind} | headroom.worth(scenes.study, first_peeks=peeks)
    for first, peeks in FIRST.items()
    for kind, scenes in kinds.items()
)
show(worth, "selector_headroom", "What a perfect observer gains over the best rule that sees nothing.")

# %%
empty = (worth.by_counting < 0.01).all()
conclude(
    "These scenes hold next to nothing to learn." if empty else "Some of these scenes hold something to learn.",
    f"Read perfectly, the count is worth under {np.floor(1000 * worth.by_counting.max() + 1) / 1000:.3f} nats, where peeking is worth {extent(worth.by_peeking, 2)}. "
    f"The selectors gain {extent(decisive.gain, 2)}."
    + (" Such scenes cannot show what a selector could do." if empty else ""),
)

# %% [markdown]
# How can [notebook 6](06_replanning.ipynb) find a gain where little can be learned? It *peeks* at what each second cue
# would add, and it is set against commit-once, which the built scenes make wrong. Here a policy sees only what the
# first cue showed, and has to beat the best fixed rule. The best cue can change from scene to scene, while nothing in
# view says how.
#
# ## A world in which replanning can be learned
#
# So we build one. The first attribute is always the strongest. In half of the scenes it makes the second
# attribute redundant, and in the others the third. Its count is the tell: a low count points one way, and a high count the other.
# A **dial** sets how often the tell is right, from half of the time to always.

# %%
certain = needs(run.vary(designs.tell_tale, designs.TELL_TALE_OUT_OF), "The tell-tale world")

# %%
worlds = {
    100 * right / designs.TELL_TALE_OUT_OF: certain.vary(designs.tell_tale, right) for right in designs.TELL_TALE_DIAL
}
two = replace(certain.scenes[[0, -1]], regime=np.array([f"{cue} is redundant" for cue in run.names[1:]]))
caption = (
    "The two kinds of scene, with the dial at 100%. A bar marks the objects that share one of the target's values."
)
show_figure(plots.overlaps(certain.stimuli, two), "tell_tale_scenes", caption)

# %% [markdown]
# Nothing peeks now, not even the first cue. The selectors are the same as before.

# %%
fitted = {p: selection.train(world, first_peeks=False) for p, world in worlds.items()}
dial = stacked({p: selection.gains(world, fitted[p]) for p, world in worlds.items()}, "dial")
dial = dial.query("baseline == @selection.SCORE_FREE").drop(columns="baseline")
exact = {p: headroom.worth(world.study, first_peeks=False)["by_counting"] for p, world in worlds.items()}
dial["by_counting"] = dial.dial.map(exact)

# %%
best = dial.drop(columns=["low", "high"]).assign(policy="the best possible from counts", gain=dial.by_counting)
lines = pd.concat([dial, best.drop_duplicates(["dial", "backbone", "mode"])])
figure = plots.curves(
    lines, "dial", "gain", hue="policy", panel=["backbone", "mode"], xlabel="how often the tell is right (%)"
)
show_figure(figure, "learned_selector", "The gain over the best score-free rule, as the dial turns.")
show(dial, "selector_dial", "The gains (nats) in the figure.", fold=True)

# %%
at_chance, always = dial[dial.dial == 50], dial[dial.dial == 100]
finds = always.low > always.by_counting / 2
conclude(
    whether(
        always,
        finds,
        "Where there is something to learn, the selector finds most of it",
        "Even where there is something to learn, the selector is not shown to find it",
    ),
    f"With a sure tell it gains {extent(always.gain, 2, ' nats')}, of a possible {extent(always.by_counting, 2)}. With a tell at chance it gains {extent(at_chance.gain, 2)}.",
)

# %% [markdown]
# ## Does it transfer?
#
# Last, we keep the fitted rules, and run them on the scores of the other mode, the other wordings or another
# backbone, where the run has them. The comparison is again with the best score-free rule.

# %%
moved = stacked(
    {kind: selection.transferred_gains(kinds[kind], rules["first cue peeks"][kind]) for kind in kinds}, "scenes"
)
show(
    selection.ranges(moved),
    "selector_transfer_ranges",
    "In the three kinds of scene, where the first cue peeks.",
    fold=True,
)
show(moved, "selector_transfer", "Each of those transfers (nats).", across="policy", values="gain", fold=True)

# %%
carried = selection.transferred_gains(certain, fitted[100])
show(carried, "tell_tale_transfer", "Each transfer with a sure tell (nats).", across="policy", values="gain", fold=True)
conclude(
    whether(
        carried,
        carried.low > 0,
        "With a sure tell, the gain carries over to other scores",
        "With a sure tell, no gain carries over to other scores",
        given=reliable(always, always.low > 0),
    ),
    f"The gain is {extent(carried.gain, 2, ' nats')} after transfer, against {extent(moved.gain, 2)} in the three kinds of scene above.",
)
