# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 15. Does it hold beyond three attributes?
#
# With three cues, a pair can swap places at only one moment, which is when the third cue is known. With four, a pair
# can also swap later in a search, after two other cues. So we give the objects a fourth attribute, an **outline** that
# is solid, dashed or double. If a study already has more than three attributes, we use it as it is.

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

from cvu import interval, lattice, parameters_in, per_scene, plots, policies, show, show_figure, start
from cvu.analysis import contrast, validity
from cvu.backbones import observers
from cvu.display.answers import range_of, verdict
from cvu.display.prose import extent
from cvu.experiment import CONDITION, Experiment
from cvu.notebook import ask, needs
from cvu.study import designs

run = start(**parameters_in(globals()))
more = needs(run.vary(designs.more_attributes), "More attributes")

# %%
examples = more.stimuli.isolated_examples() | {"together": more.stimuli.sample(6, full=True)}
show_figure(plots.gallery(examples), "more_vocabulary", "The isolated views, and some whole objects.")

# %% [markdown]
# ## Can the backbone see the new cue?
#
# New pictures need a [validity check](01_setup_validity.ipynb#can-the-backbone-see-the-cues) of their own.

# %%
caption = "The validity check: how often (%) a match outscores a mismatch. Each cue needs 75%."
show(validity.check(more), "more_validity", caption, across="cue", values="outscores")
show(validity.selectivity(more), "more_selectivity", "The paper's own check, with probes.", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Both failed the check on the outline. When they were shown outlines alone and
# asked the whole query, they ranked the objects hardly better than chance. So this chapter gives their numbers, but no
# verdict.
#
# We adopted that check only after seeing these results. Our plan relied on the paper's own check, which both SigLIPs
# passed, since they can name an outline when they are asked about nothing else. We say below what the plan would have
# concluded.

# %% [markdown]
# ## Γ with more attributes
#
# A scene now reverses if a pair swaps places after *any* history, of one cue or of two. That gives more chances of a
# stray reversal, so R− may be higher than in Table 1 for that reason alone. We also add a fifth regime, **late**, in
# which the oracle reverses only after two cues.

# %%
table = contrast.confirmation(more)
show(table, "more_confirmation", "The reversal contrast.", values=["rr_positive", "rr_negative", "gamma"])

# %% tags=["hide-input"]
ask(
    f"With {len(more.names)} attributes, does the model reverse clearly more often in the scenes built to reverse?",
    verdict(table, table.low > 0),
    {"Γ": range_of(table, "gamma"), "Its reversal rate in the other scenes": range_of(table, "rr_negative")},
)


# %% [markdown]
# ## After one cue, and after two
#
# Now we split the reversals by the length of the history, which we call its *depth*. In the figure, a black tick shows
# how often the oracle reverses.
#
# Expect many stray reversals at depth 2. Two cues often single out the target, and then the oracle finds every other
# cue worth exactly nothing. That is a tie, which a backbone will break one way or the other.


# %% tags=["method"]
def by_depth(flips: np.ndarray, n: int) -> np.ndarray:
    """From `[scene, comparison]` to `[scene, depth]`: 100 where some pair reverses after a history of that length."""
    return 100 * np.column_stack([flips[:, lattice.at_depth(n, depth)].any(1) for depth in range(1, n - 1)])


def reversals_by_depth(run: Experiment) -> pd.DataFrame:
    n, regime = len(run.names), run.scenes.regime
    depths = pd.Index(range(1, n - 1), name="depth")
    ours = per_scene(run.utilities(), lambda U: by_depth(lattice.reversals(U, run.epsilon), n), depths)
    oracle = pd.DataFrame(by_depth(lattice.oracle_reversals(run.scenes.counts), n), columns=depths)
    oracle = oracle.groupby(regime).mean().rename_axis("regime").stack().rename("oracle")
    return run.marked(contrast.by_group(ours, regime, run.boot, "regime").join(oracle, on=["regime", "depth"]))


# %%
rates = reversals_by_depth(more)
drawn = rates.assign(history=rates.depth.map("history of {}".format))
figure = plots.intervals(drawn, "rate", "regime", hue=CONDITION, panel="history", beside="oracle")
caption = "Scenes with a reversal, beside the oracle's ticks, by the length of the history."
show_figure(figure, "reversals_by_depth", caption)
show(rates, "reversals_by_depth", "Those rates.", fold=True)

# %% tags=["hide-input"]
never, late = (rates.query(f"depth == 2 and oracle {test}") for test in ["== 0", "> 0"])
stands_out = late.low > late.join(never.groupby(CONDITION).high.max().rename("most"), on=CONDITION).most
tied = lattice.ties(more.scenes.oracle)[:, lattice.at_depth(len(more.names), 2)].mean()
ask(
    "Are reversals after two cues clearly most common in the scenes that were built for such late ones?",
    verdict(late, stands_out, given=len(late) and len(never)),
    {
        "Its reversal rate in those scenes": range_of(late, "rate"),
        "Its reversal rate in the other kinds of scene": range_of(never, "rate"),
        "Pairs of cues that a perfect observer finds tied by then": f"{tied:.0%}",
    },
)


# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Γ was 33 to 52, which our original plan would have counted as a pass. It would
# have counted the test after two cues as a failure, since some regimes that should have no such reversal had more of
# them than the late regime did. The oracle has a tie in over 80% of those comparisons. But the encoders misread the
# outline under the whole query, so this does not tell us what a model that sees all four attributes would do.

# %% [markdown]
# ## What a stale ranking costs
#
# A longer search gives a first ranking more time to go stale. We measure that by *regret*: how much area under the
# utility curve a policy loses against the best order for that scene. Each condition judges itself here, which flatters
# replanning. So the gap between the two policies is only an upper bound.


# %% tags=["method"]
def regrets(U: np.ndarray) -> np.ndarray:
    """`[scene, policy]`, for commit-once and replanning."""
    best = policies.auc(policies.best_order(U), U)
    return np.column_stack([best - policies.auc(policy(U), U) for policy in (policies.commit_once, policies.greedy)])


# %% tags=["hide-input"]
lost = per_scene(more.utilities(), regrets, pd.Index(["commit-once", "replanning"], name="policy"))
regret = more.marked(interval(more.boot.mean(lost), "regret"))
show(regret, "regret", "Regret (nats × steps).", across="policy", values="regret", fold=True)

depths = pd.Index(range(1, len(more.names) - 1), name="depth")
masks = np.array([lattice.at_depth(len(more.names), depth) for depth in depths])  # [depth, comparison]
flips = {condition: 100 * lattice.reversals(U, more.epsilon) for condition, U in more.utilities().items()}
swapped = per_scene(flips, lambda each: each @ masks.T / masks.sum(1), depths)
distance = more.marked(interval(more.boot.mean(swapped), "rate"))
caption = "The remaining pairs of cues (%) that have swapped places at each depth. This is Kendall's distance."
show(distance, "kendall_distance", caption, across="depth", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Commit-once had a regret of 0.6 to 0.7, and replanning of about 0.05, in nats ×
# steps. So if one can peek, ranking again after each cue comes close to the best order.

# %% [markdown]
# ## Five attributes
#
# We score no backbone on five attributes. We only check that the design still works at that size, with the ideal
# detector and a noisy copy of it.

# %%
detectors = {"ideal": observers.ideal, "ideal + noise 0.5": lambda stimuli: observers.noisy(stimuli, 0.5)}
five = needs(run.observed_by(designs.five_attributes, detectors), "Five attributes")

# %%
of_five = contrast.confirmation(five)
caption = f"With five attributes, those two detectors have Γ = {extent(of_five.gamma, 0)}."
show(of_five, "five_attributes", caption, fold=True)

# %% [markdown]
# We added the validity check and the count of ties after seeing the results, and the rest was
# [planned](../data/protocol/extensions.md). [Notebook 17](17_counting.ipynb) looks more closely at the outline.
#
# Next: [does it hold on photographed surfaces?](16_photographs.ipynb)
