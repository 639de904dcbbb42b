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
from cvu import conclude, lattice, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import contrast, depth, inspection, tracking, validity
from cvu.backbones import observers
from cvu.display.prose import span, whether
from cvu.experiment import stacked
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

selectivity = validity.selectivity(more)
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
    f"Γ is {span(table.gamma, 0)}, with a reversal in {span(table.rr_negative, 0, '%')} of the scenes that should have none.",
)

# %% [markdown]
# Longer histories bring a new kind of stray. Once two cues have singled out the target, the oracle rates all the
# remaining cues at zero. That is a *tie*, and a model that is still a little unsure will break it one way or the other.
# Here is the first scene with a tie after two cues.

# %%
comparisons = lattice.comparisons(len(more.names))
after_two = lattice.at_depth(len(more.names), 2)
row, which = divmod((lattice.ties(more.scenes.oracle) & after_two).argmax(), len(comparisons))
history = comparisons[which].history

scene = more.scenes[[row]]
leads = inspection.difference_table(inspection.utilities_of(more, scene), more.names, more.epsilon, comparisons[which])
show(leads, "tie_case", f"Scene {row}, where that history leaves {scene.counts[0, history]} of the candidates.")

# %% [markdown]
# So we count the reversals twice: on all comparisons, and leaving out those on which the oracle has a tie. (The
# second count, and the contrast for late scenes below, were added after the scores were seen.)

# %%
counted = {"all comparisons": True, "ties left out": False}
by_depth = stacked({name: depth.reversals_by_depth(more, ties=ties) for name, ties in counted.items()}, "counting")
drawn = by_depth[by_depth.depth == 2]
figure = plots.intervals(drawn, "rate", "regime", hue=["backbone", "mode"], panel="counting", beside="oracle")
show_figure(figure, "reversals_by_depth", "Scenes with a reversal after two cues.")
show(by_depth, "reversals_by_depth", "Reversal rates at every depth.", fold=True)

# %%
unpredicted = ~lattice.oracle_reversals(more.scenes.counts) & after_two
strays = tracking.on_ties(more, unpredicted)
show(strays, "late_ties", "Reversals after two cues that the oracle does not predict.", fold=True)

never = {name: rows.rate for name, rows in drawn[drawn.oracle == 0].groupby("counting")}
share = 100 * lattice.ties(more.scenes.oracle)[unpredicted].mean()
conclude(
    whether(
        strays,
        strays.low > share,
        "Stray reversals after two cues gather on the oracle's ties",
        "Stray reversals after two cues do not favour the oracle's ties",
    ),
    f"Ties are {share:.0f}% of those comparisons, and take {span(strays.on_ties, 0, '%')} of the strays. In the regimes where the oracle never reverses after two cues, "
    f"the models do in {span(never.get('all comparisons', []), 0, '%')} of scenes, and in {span(never.get('ties left out', []), 0, '%')} once ties are left out.",
)

# %%
late = needs(depth.late_contrast(more), "No scene of this study reverses only after two cues.")

# %%
caption = "Reversals after two cues, ties included: late scenes against oracle-negative ones."
show(late, "late_contrast", caption, values=["rr_positive", "rr_negative", "gamma"])
conclude(
    whether(
        late, late.low > 0, "The reversals that come late are found too", "The reversals that come late are not found"
    ),
    f"After two cues, {span(late.rr_positive, 0, '%')} of the late scenes reverse, and {span(late.rr_negative, 0, '%')} of the negative ones.",
)

# %% [markdown]
# ## What a stale ranking costs
#
# *Regret* is the area under the utility curve that a policy loses against the scene's best order. Both policies
# peek. The *Kendall distance* is the share of the remaining pairs whose order differs, robustly, from their order
# at the start.

# %%
regrets = depth.regrets(more)
show(regrets, "regret", "Regret (nats × steps) against the best order.", across="policy", values="regret")
show(depth.kendall_distances(more), "kendall_distance", "Distance from the first ordering.", fold=True)

by = dict(list(regrets.groupby("policy")))
gap = by["commit-once minus greedy"]
conclude(
    whether(
        gap, gap.low > 0, "Judged by its own utilities, reranking loses less", "Reranking is not shown to lose less"
    ),
    f"Its regret is {span(by['greedy'].regret, 2)}, and that of keeping the first ranking {span(by['commit-once'].regret, 2)}. Noise would show such a gap too, so this is an upper bound.",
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
