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
# seen. Is that enough?

# %% tags=["parameters"]
# Settings for a rerun. None means the default.
backbones = None
base = None
study = None
seed = None
epsilon = 0.05
template = "T1"
wordings = None
n_boot = 10_000
device = "auto"
precision = "float32"
batch_size = None

# %%
from cvu import conclude, parameters_in, plots, show, show_figure, start
from cvu.analysis import selection
from cvu.display.prose import answer, sides, span
from cvu.experiment import stacked
from cvu.notebook import announce, not_run
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## What the selector sees
#
# After the first cue, the selector gets the values that the query asks for, and a description of how
# crowded the top of the ranking is: the gaps between the best logit and the next ones, the top
# probability and the entropy. From those it predicts Δ for each remaining cue, and takes the largest.
# There are two predictors: a **linear** ridge regression, and a **non-linear** one on random Fourier
# features.
#
# It never sees the target's position, the regime or an unacquired view. One thing does peek: the *first*
# cue is the paper's matched first action, the best in hindsight. It is the same for every policy, and
# every policy may use it as a clue.
#
# ## What it has to beat
#
# Commit-once peeks at what each cue is worth at the start. Even so it is a weak opponent in positive
# scenes, which are built to make it wrong. So we add rules that ignore the scores:
#
# - **random**: any remaining cue;
# - **best fixed order**: one order for all scenes;
# - **best lookup**: the best second cue for each first cue;
# - **query only**: either predictor, given the query and no scores. Training and test scenes share their
#   crops, so the non-linear one can memorise the quirks of a score table. (We added it after seeing a
#   selector “gain” on pure noise in that way.)
#
# Of all but the first, the one that does best on held-out training scenes is the **best score-free rule**.
# Only a gain over that rule shows that the *acquired scores* were used. **Peeking**, the paper's
# replanning, is the upper bound.
#
# Everything is fitted on scenes from another seed, with hyperparameters that were not tuned.

# %%
kinds = {"paper": run, "role-balanced": run.vary(designs.role_balanced), "undesigned": run.vary(designs.undesigned)}
announce(kinds["role-balanced"], "Role-balanced scenes", validity_too=False)
rules = {kind: selection.train(scenes) for kind, scenes in kinds.items() if scenes}

# %%
gains = stacked({kind: selection.gains(kinds[kind], fitted) for kind, fitted in rules.items()}, "scenes")
figure = plots.intervals(
    gains[gains.policy == "non-linear"].sort_values("mode", kind="stable"),
    "gain",
    "baseline",
    hue="backbone",
    panel=["mode", "scenes"],
    most=len(rules),
    xlabel="non-linear selector minus the baseline (nats)",
)
show_figure(
    figure,
    "selector_baselines",
    "The non-linear selector against each baseline. Right of zero, the selector is better.",
)
show(
    gains,
    "learned_selector",
    "Each selector's paired gain (nats) over each baseline.",
    across="policy",
    values="gain",
    fold=True,
)

# %% [markdown]
# ## The comparison that counts

# %%
decisive = gains[gains.baseline == selection.SCORE_FREE].drop(columns="baseline")
show(
    decisive,
    "selector_over_score_free_rule",
    "Gain (nats) over the best score-free rule.",
    across="policy",
    values="gain",
)
figure = plots.intervals(
    decisive,
    "gain",
    ["backbone", "mode"],
    hue="policy",
    panel="scenes",
    xlabel="gain over the best score-free rule (nats)",
)
show_figure(figure, "learned_selector", "What reading the acquired scores adds.")

# %% [markdown]
# ## Does it transfer?
#
# We keep the fitted rules, and run them on the scores of the other mode, the other wordings or another
# backbone. The comparison is again with the best score-free rule, fitted in the same place.

# %%
moved = stacked({kind: selection.transferred_gains(kinds[kind], fitted) for kind, fitted in rules.items()}, "scenes")
show(selection.ranges(moved), "selector_transfer_ranges", "Gain over the best score-free rule after transfer.")
show(moved, "selector_transfer", "Every transfer (nats).", across="policy", values="gain", fold=True)
if len(run.scores) < 2:
    not_run("Transfer between backbones needs a second backbone.")

# %% [markdown]
# ## What to believe

# %%
for kind in rules:
    rows = gains[gains.scenes == kind]
    over = dict(list(rows.groupby("baseline")))
    lead = answer(
        over[selection.SCORE_FREE].low > 0,
        "the acquired scores help.",
        "the acquired scores help in some cases.",
        "no benefit from the acquired scores was found.",
    )
    conclude(
        f"In the {'study’s own' if kind == 'paper' else kind} scenes, {lead}",
        f"The selectors gain {span(over['commit-once'].gain, 2, ' nats')} over commit-once, and {span(over[selection.SCORE_FREE].gain, 3)} over the best score-free rule; "
        f"for the latter, {sides(over[selection.SCORE_FREE], 'cases')}. Peeking is ahead by {span(-over['peeking'].gain, 2)}.",
    )

# %% [markdown]
# A gain in designed scenes can come from learning the generator, where the count after one cue gives the
# regime away. The undesigned scenes are the test that has no such structure.
