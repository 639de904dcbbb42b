# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 19. Does the best cue change in your own evidence?
#
# *Beyond the paper.*
#
# The paper's advice is to judge a piece of evidence by what it adds to what is already known. Nothing in
# that is about colour or shape. The **cues** could be modalities, regions of an image, retrieved passages or
# sensors. All it takes is a table: how well each example went, its **utility** U, under every subset of
# three to eight cues. Such a subset is a **state**.
#
# `cvu run 19 -p utilities FILE` runs this notebook on [a table of yours](../docs/your-evidence.md). There is
# no oracle here to say where a reversal ought to be. In its place we ask what *replicates*: what two
# **conditions**, such as two models, prompts or seeds, find in the same example.

# %% tags=["parameters"]
# Settings for a rerun. None means the default. Only epsilon, n_boot and the seeds matter here: no backbone is run.
backbones: str = None  # such as siglip or hf:./my-model, with commas between several
base: str = None  # the model that supplies what a checkpoint lacks
study: str = None  # a study file, or a mapping of its keys
seed: int = None  # of the scenes
epsilon: float = None  # the margin of a reversal, in the utility's unit; by default 0.05
template: str = "T1"  # the primary wording
wordings: str = None  # the wordings to score, such as T1,T4 or all
n_boot: int = 10_000  # bootstrap resamples
device: str = "auto"  # auto, cpu, mps, cuda or cuda:N
precision: str = "float32"  # float32, bfloat16, float16 or tf32
batch_size: int = None  # pictures or texts in one forward pass
utilities: str = None  # a file; by default, the handwritten digits below
cues_can_harm: bool = False  # true if your cues really lower the utility, so that the table is not taken for losses

# %%
from functools import partial

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import cvu
from cvu import Experiment, conclude, lattice, parameters_in, plots, say, show_figure
from cvu.evidence import findings
from cvu.evidence.reading import read_evidence
from cvu.evidence.summary import require_margin, summarise
from cvu.notebook import caution
from cvu.parameters import Parameters

settings = Experiment.unscored(Parameters.of(**parameters_in(globals()))).parameters

# %% [markdown]
# ## A table, from scratch
#
# If no file is given, we make one from scikit-learn's handwritten digits (E. Alpaydin and C. Kaynak, UCI
# Machine Learning Repository). A digit has 8 × 8 pixels, and our cues are its four quadrants.

# %%
digits = load_digits()
QUADRANTS = ["top left", "top right", "bottom left", "bottom right"]
quadrant = np.kron([[0, 1], [2, 3]], np.ones((4, 4), int)).ravel()  # of each pixel


def visible(state):
    """A state is a bit mask, with a bit for each cue that is known."""
    return np.isin(quadrant, lattice.members(state))


def view(k, state):
    pixels = np.where(visible(state), 255 - 15 * digits.data[k], 200).reshape(8, 8)
    return Image.fromarray(pixels.astype(np.uint8)).convert("RGB")


if utilities is None:
    shown = [0b0001, 0b0010, 0b0100, 0b1000, 0b0011, 0b1001, 0b1111]
    rows = {f"a {digits.target[k]}": [("", view(k, state)) for state in shown] for k in (3, 4)}
    show_figure(plots.gallery(rows), "digit_views", "Two digits in seven of the sixteen states. Grey is unseen.")

# %% [markdown]
# For each state we fit a classifier to the pixels in view. The utility of a held-out digit is the
# log-probability of its true label. The conditions are two kinds of classifier, each fitted on a third of
# the digits, so that they do not share their accidents. The last third is held out.
#
# With `example`, `state` and `utility`, that is the whole format. `condition` and `group` are optional.


# %%
def digit_utilities():
    X, y = digits.data / 16, digits.target
    *thirds, held_out = (rows for _, rows in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
    models = {"logistic": LogisticRegression(), "trees": ExtraTreesClassifier(random_state=0)}
    for (condition, model), fitted in zip(models.items(), thirds):
        for state in range(16):
            seen, p = X[:, visible(state)], np.full((len(held_out), 10), 0.1)
            if state:
                p = model.fit(seen[fitted], y[fitted]).predict_proba(seen[held_out])
            utility = np.log(0.99 * p[np.arange(len(p)), y[held_out]] + 0.001)  # trees can give exactly 0
            labels = {"condition": condition, "example": held_out, "group": y[held_out]}
            yield pd.DataFrame(labels | {"state": lattice.state_name(state, QUADRANTS), "utility": utility})


evidence = read_evidence(pd.concat(digit_utilities()) if utilities is None else utilities, cues_can_harm=cues_can_harm)
require_margin(evidence, settings)
say(f"{findings.size_of(evidence)} The margin is ε = {settings.epsilon:g}.", lead="This run:")
for text in findings.cautions(evidence, settings.epsilon):
    caution(text)

unit = findings.unit_of(evidence)  # whatever the utility is measured in
show = partial(cvu.show, unit=unit)

# %% [markdown]
# ## One example, by hand
#
# What a cue adds is Δ = U(known + cue) − U(known). Two cues **reverse** when one leads at the start and the
# other later, each by more than the margin. Here is the clearest case in the first condition, among its
# first thousand examples. Does it look the same in the others?

# %%
first = next(iter(evidence.U.values()))  # U[example, state]
margins = lattice.margins(first[:1000])  # the smaller lead, and negative where the lead does not change hands
example, comparison = np.unravel_index(margins.round(9).argmax(), margins.shape)
i, j, history = lattice.comparisons(len(evidence.cues))[comparison]

case = pd.DataFrame(
    [
        (condition, evidence.states[known], evidence.cues[cue], U[example, known | 1 << cue] - U[example, known])
        for condition, U in evidence.U.items()
        for known in (0, history)
        for cue in (i, j)
    ],
    columns=["condition", "known", "cue", "delta"],
)
show(case, "utility_case", f"Δ of two cues, in example {evidence.examples.example[example]}.", across="cue")

# %% [markdown]
# One case proves little, and we picked this one. So we now do the same for every example, pair and state.
# From Python, that is `cvu.analyse_utilities(table)`. Brackets and bars are 95% intervals, from resampling
# the examples, or whole clusters if the table has any. They widen where those are few, and under ten there are
# none. No interval is corrected for multiple comparisons.
# Figures draw up to four conditions, and tables have them all.

# %%
tables = summarise(evidence, settings)

# %% [markdown]
# ## What replicates?
#
# Add noise to cues that never interact, and some pairs will reverse. Let the same noisy numbers choose a
# cue *and* judge the choice, and replanning will gain. So a **source** condition makes the claim, and a
# **target** checks it, in each direction. Take the source's reversals, and count how many the target has too.
# That share stands beside three others:
#
# - **With the examples shuffled.** This null keeps whatever all examples share, such as two cues that always
#   say the same. What recurs beyond it belongs to the single example.
# - **The opposite way round.** Pure noise gives that just as often as a recurrence.
# - **A steady lead,** where the target has one cue ahead both times. A lead that only fades to a tie is
#   flipped by noise in the *same* direction in both conditions, but it stays steady at least as often. We
#   count the first leader or the later one, whichever stays more often. (This check was added after the
#   digits' results were seen.)
#
# We say that reversals *replicate* if they recur more often than the last two. That is a strict test, and weak
# reversals can fail it. Passing shows that the conditions share them, and not that they are useful.

# %%
replication = tables["utility_replication"]  # empty if there is one condition
shares = ["recurring", "recurring_shuffled", "opposite", "steady"]
show(replication, "utility_replication", "The source's reversals, looked for in the target.", values=[*shares, "clear"])
gaps = replication.filter(regex="source|target|over_")
show(gaps, "utility_replication_gaps", "Recurrence minus each of the three.", fold=True)

# %% [markdown]
# Next, is it worth acting on? Two policies take the same first cue. *Commit-once* then keeps its first
# ranking, and *greedy* ranks again. The **gain** is greedy's lead after the second cue. Where source and
# target are the same it cannot be negative, so it is only an upper bound. A gain across conditions
# says that a second look pays. That may be because the cues interact, or only because the later utilities are
# less noisy. A gain is *clear* if an independent condition finds it, and it is larger than the margin.

# %%
replanning = tables["utility_replanning"]
gains = ["gain", "agreement", "gain_shuffled", "gain_over_shuffled", "clear"]
show(replanning, "utility_replanning", "Replan minus commit-once. Agreement is on the second cue.", values=gains)
show_figure(
    plots.beside_shuffled(replication, replanning, unit),
    "utility_replication",
    "What a source finds, as each target judges it: on the same example, and on a shuffled one.",
)

# %% [markdown]
# ## What each cue adds
#
# Read a row as "knowing this, what does each other cue add?" The box marks the best. The columns are in the
# order of the cues' Shapley values, the usual way to rank them. If that one ranking held, every box would
# be on the first number of its row. **A thick box beats that first number,** with an interval above zero.

# %%
deltas, shapley = tables["utility_deltas"], tables["utility_shapley"]
caption = "Mean Δ. A dot is a cue that is already known. With over five cues, only the smallest states are drawn."
show_figure(plots.delta_map(tables, unit), "utility_deltas", caption)
show(deltas, "utility_deltas", "Mean Δ in every state.", across="cue", fold=True)

# %% [markdown]
# ## Is one ranking enough?
#
# A **Shapley value** is a cue's Δ, averaged over every order in which the cues could arrive. That is a fair
# way to share out the credit, but the average removes the very thing that we are asking about. An
# **interaction** tells more: it is negative where two cues say the same, and positive where they need each
# other. Both are exact here, since every state is known.

# %%
show(shapley, "utility_shapley", "Shapley values.", across="condition")
show(tables["utility_interactions"], "utility_interactions", "Shapley interactions.", across="condition")

# %% [markdown]
# A ranking is *wrong* in a state if a lower cue adds more than a higher one, by over the margin. Noise adds
# to these rates too. The second table is about the means, and lists the states in which another cue is best.
# We picked them for their losses, so an interval above zero is not enough. A loss is *clear* only if it survives
# a correction for all the pairs and states that we could have picked. (This correction, and those for many
# groups and directions and for few clusters, were [added after the results were seen](../docs/method.md#the-freeze).)

# %%
errors, best_cue = tables["utility_shapley_errors"], tables["utility_best_cue"]
show(
    errors,
    "utility_shapley_errors",
    "Examples (%) in which the Shapley ranking is wrong in some state.",
    across="ranking",
)
show(best_cue, "utility_best_cue", "Where the mean Shapley values pick the wrong cue, and what that loses.")

# %% [markdown]
# ## Where the reversals are
#
# These are the shares of examples with a reversal, each within one condition, so they include noise. The
# **depth** is the number of cues that were known at the second look.

# %%
show(tables["utility_reversals"], "utility_reversals", "Examples in which some pair reverses.")
show(tables["utility_pairs"], "utility_pairs", "Reversal rate (%) by pair.", across="condition")
show(tables["utility_depths"], "utility_depths", "Reversal rate (%) by depth.", across="condition")

# %% [markdown]
# Groups, if the table has any, are reported apart, and each is set against the rest. A group's gain is judged
# by the other conditions, or by its own if there is no other. *Clear* allows for the number of contrasts.

# %%
show(tables["utility_groups"], "utility_groups", "Each group.", fold=True)
show(tables["utility_contrast"], "utility_contrast", "The contrast between groups.", fold=len(evidence.groups) > 2)
show(tables["utility_group_shapley"], "utility_group_shapley", "Shapley values by group.", across="cue", fold=True)

# %% [markdown]
# ## Which policy should one use?
#
# Now take all the cues, one by one. A good order raises the utility early, and so has a large area under its
# curve (AUC). A policy's **regret** is the area that it loses against the example's best order, as the target
# sees it. *The best fixed order* is the same for all examples, and *Shapley order* follows each example's own
# values. Every policy but the fixed one has seen the source's utilities for that very example.

# %%
regret = tables["utility_regret"]
show_figure(
    plots.regrets(regret, unit), "utility_regret", "Lower is better. Each panel is a source, and each colour a judge."
)
show(
    regret,
    "utility_regret",
    "Regret, and the paired lead over the best fixed order.",
    values=["regret", "auc_over_fixed", "clear"],
    fold=True,
)
for condition in evidence.U:
    say(f"The best fixed order in {condition} is {findings.fixed_order(evidence, condition)}.")

# %% [markdown]
# ## What to believe
#
# Replication rules out only the noise that conditions do *not* share. Two models that read the same smudge
# in the same way will replicate it, as the wrong-query control of [notebook 20](20_real_objects.ipynb) tests.

# %%
for finding in [
    *findings.what_replicates(tables, unit),
    findings.on_shapley(tables, unit),
    *findings.on_groups(tables),
]:
    conclude(*finding)
