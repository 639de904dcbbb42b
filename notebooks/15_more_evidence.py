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
from cvu import conclude, parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast, depth, validity
from cvu.backbones import observers
from cvu.display.prose import answer, sides, span
from cvu.notebook import announce
from cvu.study import designs

run = start(**parameters_in(globals()))

# %%
more = run.vary(designs.more_attributes)
announce(more, "More attributes")

# %% [markdown]
# ## Can the encoders see the new attribute?
#
# The drawings and probes were frozen before scoring. If a view fails this check, it stays as it is and is
# reported as failed.

# %%
if more:
    show_figure(
        plots.gallery(more.stimuli.isolated_examples() | {"together": more.stimuli.sample(6, full=True)}),
        "more_vocabulary",
        "The isolated views, and some whole objects.",
    )
    selectivity = validity.selectivity(more)
    show(
        selectivity[selectivity.intended].drop(columns=["probe", "intended"]),
        "more_validity",
        "Each view on its own attribute.",
    )
    show(selectivity, "more_selectivity", "Each view on every attribute.", fold=True)

# %% [markdown]
# ## Reversals at any depth
#
# A pair now reverses if it swaps places after *any* history that excludes it: 18 comparisons for four
# attributes. The regimes have to control the new attribute too, because a random one would make most
# negative scenes positive. In positive scenes it is a second comparator. A fifth regime, **late**,
# reverses only after two cues.
#
# More comparisons give more chances of a stray reversal, so R− is not comparable with Table 1. There is a
# second source of strays. Once two cues have singled out the target, the oracle rates all the remaining
# cues at zero, a tie; an encoder that is still unsure gains unequally from them.

# %%
if more:
    table = contrast.confirmation(more)
    show(table, "more_confirmation", "The reversal contrast.")

# %%
if more:
    by_depth = depth.reversals_by_depth(more)
    labelled = by_depth.assign(history=by_depth.depth.map("history of {}".format)).sort_values("mode", kind="stable")
    show_figure(
        plots.intervals(
            labelled,
            "rate",
            "regime",
            hue="backbone",
            panel=["mode", "history"],
            beside="oracle",
            most=by_depth.depth.max(),
        ),
        "reversals_by_depth",
        "Scenes with a reversal, by the length of the history.",
    )
    show(by_depth, "reversals_by_depth", "Reversal rates by depth.", fold=True)

# %% [markdown]
# ## How far the ordering drifts, and what that costs
#
# The *Kendall distance* is the share of the remaining pairs whose order differs, robustly, from their
# order at the start. *Regret* is the area under the utility curve that a policy loses against the scene's
# best order. Both policies peek.

# %%
if more:
    show(depth.kendall_distances(more), "kendall_distance", "Distance from the first ordering.")
    regrets = depth.regrets(more)
    show(regrets, "regret", "Regret (nats × steps) against the best order.", across="policy", values="regret")

# %% [markdown]
# ## Five attributes, on synthetic observers
#
# No encoder is scored here. This checks that the design and the measures carry over, using the ideal and
# noisy detectors of [notebook 10](10_reference_observers.ipynb).

# %%
five = run.observed_by(
    designs.five_attributes,
    {"ideal": observers.ideal, "ideal + noise 0.5": lambda stimuli: observers.noisy(stimuli, 0.5)},
)
announce(five, "Five attributes", validity_too=False)
if five:
    show(contrast.confirmation(five), "five_attributes", "The reversal contrast with five attributes.")

# %% [markdown]
# ## What to believe

# %%
if more:
    lead = answer(
        table.low > 0,
        "The contrast is positive",
        "The contrast is positive in some conditions",
        "The contrast is not positive",
    )
    doubt = (
        " Some views fail the validity check, so this does not show that every attribute is used."
        if validity.failed_views(more)
        else ""
    )
    for row in selectivity[selectivity.intended & selectivity.passes & (selectivity.accuracy < 90)].itertuples():
        doubt += f" {row.backbone} reads {row.view} at only {row.accuracy:.1f}%; the pass mark is {(100 + row.chance) / 2:.1f}%."
    conclude(
        f"{lead} with {len(more.names)} attributes.",
        f"Γ is {span(table.gamma, 1, ' pp')}, with R− at {span(table.rr_negative, 0, '%')}; {sides(table)}.{doubt}",
    )

# %%
if more and len(late := depth.late_contrast(more)):
    caption = "Reversals after two cues: late scenes minus oracle-negative scenes (added after the scores were seen)."
    show(late, "late_contrast", caption)
    after_two = by_depth[by_depth.depth == 2]
    expected, stray = after_two[after_two.oracle == 100], after_two[after_two.oracle == 0]
    conclude(
        answer(
            late.low > 0,
            "Late scenes stand out from negative ones.",
            "Late scenes stand out from negative ones in some conditions.",
            "Late scenes do not stand out from negative ones.",
        ),
        f"After two cues they reverse more often by {span(late.gamma, 1, ' pp')}; {sides(late)}.",
    )
    if len(expected) and len(stray):
        condition = ["backbone", "mode"]
        conclude(
            answer(
                expected.groupby(condition).rate.min() > stray.groupby(condition).rate.max(),
                "After two cues, reversals follow the oracle regime by regime.",
                "After two cues, reversals follow the oracle regime by regime in some conditions.",
                "After two cues, reversals do not follow the oracle regime by regime.",
            ),
            f"The rate is {span(expected.rate, 0, '%')} where the oracle always reverses, and {span(stray.rate, 0, '%')} in the regimes where it never does.",
        )

# %%
if more:
    by = dict(list(regrets.groupby("policy")))
    conclude(
        "Regret.",
        f"Commit-once loses {span(by['commit-once'].regret, 2)} and greedy {span(by['greedy'].regret, 2)} against the best order. For their difference, {sides(by['commit-once minus greedy'])}.",
    )
