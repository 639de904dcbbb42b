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
# With three cues, a pair can be compared only after one other. With four, a history can be two cues long. We add an
# **outline** to the paper's objects, unless the study already has more than three attributes.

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
import numpy as np
import pandas as pd

from cvu import conclude, interval, lattice, parameters_in, per_scene, plots, policies, say, show, show_figure, start
from cvu.analysis import contrast, validity
from cvu.backbones import observers
from cvu.display.prose import extent, whether
from cvu.experiment import CONDITION, Experiment
from cvu.notebook import needs
from cvu.study import designs

run = start(**parameters_in(globals()))
more = needs(run.vary(designs.more_attributes), "More attributes")

# %%
examples = more.stimuli.isolated_examples() | {"together": more.stimuli.sample(6, full=True)}
show_figure(plots.gallery(examples), "more_vocabulary", "The isolated views, and some whole objects.")

# %% [markdown]
# New pictures need a [validity check](01_setup_validity.ipynb#can-the-backbone-see-the-cues) of their own. **Both
# SigLIPs fail it on the outline:** shown that alone, under the whole query, they rank the objects at about chance. So we
# give their numbers below, and no verdict.
#
# We adopted that check after the results. Our plan relied on the paper's own check, which both pass, SigLIP 2 only just.
# By that plan, their reversals followed the design overall, but not after two cues.

# %%
caption = "The validity check: how often (%) a match outscores a mismatch. Each cue needs 75%."
show(validity.check(more), "more_validity", caption, across="cue", values="outscores")
show(validity.selectivity(more), "more_selectivity", "The paper's own check, with probes.", fold=True)

# %% [markdown]
# ## Γ with more attributes
#
# A scene now reverses if a pair swaps places after *any* history. More comparisons give more chances of a stray
# reversal, so R− is not comparable with Table 1. A fifth regime, **late**, reverses only after two cues.

# %%
table = contrast.confirmation(more)
show(table, "more_confirmation", "The reversal contrast.", values=["rr_positive", "rr_negative", "gamma"])

# %% tags=["hide-input"]
with_more = f"With {len(more.names)} attributes, reversals"
conclude(
    whether(table, table.low > 0, f"{with_more} follow the design", f"{with_more} do not follow the design"),
    f"Γ is {extent(table.gamma, 0)}, with a reversal in {extent(table.rr_negative, 0, '%')} of the negative scenes.",
)

# %% [markdown]
# ## After one cue, and after two
#
# We split the reversals by the length of the history, its *depth*. Once two cues have singled out the target, the
# oracle rates all the others at zero. So where its rate, the black tick, is zero, that often stands for a tie, which a
# backbone will break one way or the other.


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
show_figure(
    figure, "reversals_by_depth", "Scenes with a reversal, beside the oracle's ticks, by the length of the history."
)
show(rates, "reversals_by_depth", "Those rates.", fold=True)

# %% tags=["hide-input"]
after_two, ties = lattice.at_depth(len(more.names), 2), lattice.ties(more.scenes.oracle)
unpredicted = after_two & ~lattice.oracle_reversals(more.scenes.counts)
strays = [lattice.reversals(U, more.epsilon) & unpredicted for U in more.utilities().values()]
never, late = (rates.query(f"depth == 2 and oracle {test}") for test in ["== 0", "> 0"])
stands_out = late.low > late.join(never.groupby(CONDITION).high.max().rename("most"), on=CONDITION).most
conclude(
    whether(
        late,
        stands_out,
        "After two cues, reversals still follow the design",
        "After two cues, reversals no longer follow the design",
        given=len(late) and len(never),
    ),
    f"Where the oracle has such a reversal, {extent(late.rate, 0, '%')} of scenes do, against up to {extent([never.rate.max()], 0, '%')} in a regime where it has none. "
    f"Its ties make up {ties[:, after_two].mean():.0%} of these comparisons, and take {extent([100 * ties[each].mean() for each in strays if each.any()], 0, '%')} of the reversals that it lacks.",
)

# %% [markdown]
# ## What a stale ranking costs
#
# *Regret* is the area under the utility curve that a policy loses against the scene's best order. Here each condition
# judges itself, so noise would show a gap too, and this is an upper bound.


# %% tags=["method"]
def regrets(U: np.ndarray) -> np.ndarray:
    """`[scene, policy]`, for commit-once and replanning."""
    best = policies.auc(policies.best_order(U), U)
    return np.column_stack([best - policies.auc(policy(U), U) for policy in (policies.commit_once, policies.greedy)])


# %% tags=["hide-input"]
lost = per_scene(more.utilities(), regrets, pd.Index(["commit-once", "replanning"], name="policy"))
regret = more.marked(interval(more.boot.mean(lost), "regret"))
show(regret, "regret", "Regret (nats × steps).", across="policy", values="regret", fold=True)

stale, fresh = (regret.regret[regret.policy == policy] for policy in ["commit-once", "replanning"])
depths = pd.Index(range(1, len(more.names) - 1), name="depth")
masks = np.array([lattice.at_depth(len(more.names), depth) for depth in depths])  # [depth, comparison]
swapped = per_scene(
    more.utilities(), lambda U: 100 * lattice.reversals(U, more.epsilon) @ masks.T / masks.sum(1), depths
)
distance = more.marked(interval(more.boot.mean(swapped), "rate"))
caption = "The remaining pairs (%) that have left their first order by more than ε: Kendall's distance, with a margin."
show(distance, "kendall_distance", caption, across="depth", fold=True)
say(f"Commit-once has a regret of {extent(stale, 2)}, and replanning {extent(fresh, 2)}.")

# %% [markdown]
# No backbone is scored on five attributes. Two synthetic detectors check that the design carries over.

# %%
detectors = {"ideal": observers.ideal, "ideal + noise 0.5": lambda stimuli: observers.noisy(stimuli, 0.5)}
five = needs(run.observed_by(designs.five_attributes, detectors), "Five attributes")

# %%
of_five = contrast.confirmation(five)
show(of_five, "five_attributes", f"With five attributes, their Γ is {extent(of_five.gamma, 0)}.", fold=True)

# %% [markdown]
# The validity check and the count of ties came after the results; the rest was
# [planned](../data/protocol/extensions.md). [Notebook 17](17_counting.ipynb) sets these leads against the counts.
#
# Next: [does it hold on photographed surfaces?](16_photographs.ipynb)
