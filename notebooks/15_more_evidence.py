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
# *Beyond the paper.*
#
# With three cues, a pair can be compared only after one other. With four, a history can be two cues long,
# an ordering can drift step by step, and the greedy choice has more room to go wrong. We add an
# **outline** to the paper's objects. (A study file that already has four or five attributes is used as it
# is.)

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
import pandas as pd

from cvu import conclude, lattice, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import contrast, depth, tracking, validity
from cvu.backbones import observers
from cvu.display import marks
from cvu.display.prose import extent, listed, whether
from cvu.notebook import needs
from cvu.study import designs

run = start(**parameters_in(globals()))
more = needs(run.vary(designs.more_attributes), "More attributes")

# %% [markdown]
# ## Can the encoders see the new attribute?
#
# The drawings and probes were frozen before scoring. If a view fails this check, it stays as it is and is
# reported as failed.

# %%
examples = more.stimuli.isolated_examples() | {"together": more.stimuli.sample(6, full=True)}
show_figure(plots.gallery(examples), "more_vocabulary", "The isolated views, and some whole objects.")

valid = validity.valid(more)  # on these pictures, whatever it did on the main study's
selectivity = marks.marked(validity.selectivity(more), valid)
own = selectivity[selectivity.intended].drop(columns=["probe", "intended"])
show(own, "more_validity", "Each view on its own attribute.")
show(selectivity, "more_selectivity", "Each view on every attribute.", fold=True)
for row in own[own.passes & (own.accuracy < 90)].itertuples():
    say(
        f"{row.backbone} passes on {row.view} with only {row.accuracy:.1f}%; the mark is {(100 + row.chance) / 2:.1f}%."
    )

# %% [markdown]
# ## Reversals at any depth
#
# A pair now reverses if it swaps places after *any* history that excludes it: 18 comparisons for four
# attributes. The regimes have to control the new attribute too, because a random one would make most
# negative scenes positive. In positive scenes it is a second comparator. A fifth regime, **late**,
# reverses only after two cues.
#
# More comparisons give more chances of a stray reversal, so R− is not comparable with Table 1.

# %%
table = contrast.confirmation(more)
show(table, "more_confirmation", "The reversal contrast.", values=["rr_positive", "rr_negative", "gamma"])
conclude(
    whether(
        table,
        table.low > 0,
        f"With {len(more.names)} attributes, reversals follow the design",
        f"With {len(more.names)} attributes, reversals do not follow the design",
    ),
    f"Γ is {extent(table.gamma, 0)}, with a reversal in {extent(table.rr_negative, 0, '%')} of the scenes that should have none.",
)

# %% [markdown]
# Now we split the reversals by the length of the history.

# %%
by_depth = depth.reversals_by_depth(more)
labelled = by_depth.assign(history=by_depth.depth.map("history of {}".format))
figure = plots.intervals(labelled, "rate", "regime", hue=["backbone", "mode"], panel="history", beside="oracle")
show_figure(figure, "reversals_by_depth", "Scenes with a reversal, by the length of the history.")
show(by_depth, "reversals_by_depth", "The rates in the figure.", fold=True)

# %% [markdown]
# A tick at zero does not mean that the oracle keeps its order. Once two cues have singled out the target, it rates
# all the remaining cues at zero. That is a *tie*, on which it predicts nothing, and a model that is still a little unsure
# will break it one way or the other. How many of the comparisons after two cues are ties? (This, and the contrast for
# late scenes below, were added after the scores were seen.)

# %%
after_two = lattice.at_depth(len(more.names), 2)
is_tie = lattice.ties(more.scenes.oracle)[:, after_two]
ties = pd.Series(100 * is_tie.mean(axis=1), name="ties").groupby(more.scenes.regime, sort=False).mean()
show(
    ties.rename_axis("regime"),
    "late_ties",
    f"Comparisons after two cues, in {more.study.scenes_per_regime:,} scenes of each regime.",
)

# %%
unpredicted = after_two & ~lattice.oracle_reversals(more.scenes.counts)
strays = marks.marked(tracking.on_ties(more, unpredicted), valid)
show(strays, "late_strays", "Reversals after two cues that the oracle does not have.", fold=True)

never = by_depth.query("depth == 2 and oracle == 0")
conclude(
    whether(
        strays,
        strays.on_ties > 50,
        "Most stray reversals after two cues fall on the oracle's ties",
        "Ties do not account for the stray reversals after two cues",
        given=strays.reversals.any(),
    ),
    f"Where the oracle has no such reversal, one appears in {extent(never.rate, 0, '%')} of scenes. Of those reversals {extent(strays.on_ties, 0, '%')} are on a tie, as are {is_tie.mean():.0%} of all these comparisons. "
    f"Regimes that offer nothing but ties, and so can test nothing here: {listed(ties.index[ties == 100])}.",
)

# %%
late = needs(marks.marked(depth.late_contrast(more), valid), "No scene of this study reverses only after two cues.")

# %%
caption = "Reversals after two cues, ties included: late scenes against oracle-negative ones."
show(late, "late_contrast", caption, values=["rr_positive", "rr_negative", "gamma"])
conclude(
    whether(
        late,
        late.low > 0,
        "Late scenes reverse after two cues more often than negative ones",
        "Late scenes do not stand out from negative ones",
    ),
    f"After two cues, {extent(late.rr_positive, 0, '%')} of the late scenes reverse, and {extent(late.rr_negative, 0, '%')} of the negative ones. "
    f"Scenes in which the oracle has no such reversal reach {extent([never.rate.max()], 0, '%')} in one regime, so read this beside the figure.",
)

# %% [markdown]
# ## What a stale ranking costs
#
# *Regret* is the area under the utility curve that a policy loses against the scene's best order. Both policies
# peek. The *Kendall distance* is the share of the remaining pairs whose order differs, robustly, from their order
# at the start.

# %%
regrets = marks.marked(depth.regrets(more), valid)
show(regrets, "regret", "Regret (nats × steps) against the best order.", across="policy", values="regret")
show(depth.kendall_distances(more), "kendall_distance", "Distance from the first ordering.", fold=True)

by = dict(list(regrets.groupby("policy")))
gap = by["commit-once minus greedy"]
conclude(
    whether(
        gap, gap.low > 0, "Judged by its own utilities, reranking loses less", "Reranking is not shown to lose less"
    ),
    f"Its regret is {extent(by['greedy'].regret, 2)}, and that of keeping the first ranking {extent(by['commit-once'].regret, 2)}. Noise would show such a gap too, so this is an upper bound.",
)

# %% [markdown]
# ## Five attributes, on synthetic observers
#
# No encoder is scored here. This checks that the design and the measures carry over, using the ideal and
# noisy detectors of [notebook 10](10_reference_observers.ipynb).

# %%
detectors = {"ideal": observers.ideal, "ideal + noise 0.5": lambda stimuli: observers.noisy(stimuli, 0.5)}
five = needs(run.observed_by(designs.five_attributes, detectors), "Five attributes")

# %%
caption = f"The reversal contrast with five attributes, on {len(five.scenes):,} scenes."
show(contrast.confirmation(five), "five_attributes", caption, values=["rr_positive", "rr_negative", "gamma"])
