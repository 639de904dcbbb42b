# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 8. How do the backbones differ?
#
# *Beyond the paper.*
#
# Two intervals that overlap can hide a real difference. All backbones see the same scenes, so we can
# compare them scene by scene, which cancels the luck of the draw.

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
from cvu import conclude, interval, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import comparison, validity
from cvu.display.prose import answer, listed, sides, span
from cvu.experiment import stacked
from cvu.notebook import not_run

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Four measures
#
# Γ depends on how sharp a model's softmax is as well as on what it sees. The **scale-free Γ** removes
# that, by first rescaling each model's logits to the same spread. Beside the two we put plain accuracy,
# and the opportunity gain of [notebook 6](06_replanning.ipynb).

# %%
draws = comparison.headline_draws(run)  # {measure: one row for each resample}
measures = comparison.summarise(draws)
show(measures, "model_measures", "Each backbone on four measures.", across="measure", values="estimate")
show_figure(
    plots.intervals(
        measures, "estimate", "backbone", hue="mode", panel="measure", own_scales=True, line=None, xlabel="", most=2
    ),
    "model_measures",
    "The four measures.",
)

# %% [markdown]
# ## Along a sweep
#
# Backbones whose names differ only in a number, such as `checkpoint-500` and `checkpoint-1000`, are points on
# a curve. Any other backbone in the run is a level to read that curve against.

# %%
sweep = comparison.numbered(run.scores)
if len(sweep):
    gammas = interval(draws["Γ (pp)"], "gamma")
    curve, others = sweep.merge(gammas), gammas[~gammas.backbone.isin(sweep.backbone)]
    figure = plots.curves(
        curve,
        "number",
        "gamma",
        hue="series",
        panel="mode",
        levels=others,
        xlabel="the number (#) in the backbone's name",
        log_x=comparison.grows_by_factors(sweep.number),
    )
    invalid = [name for name in validity.failed_views(run) if name in set(sweep.backbone)]
    doubt = f" It cannot be interpreted at {listed(invalid)}: see the cautions above." if invalid else ""
    show_figure(figure, "gamma_by_label", f"Γ along the sweep.{doubt}")
    show(curve.drop(columns="series"), "gamma_by_label", "Γ (pp) along the sweep.", across="mode", values="gamma")
else:
    say("These backbones are no such series, so there is no curve to draw.")

# %% [markdown]
# ## Paired differences
#
# Each resample holds the same scenes for every backbone, so subtracting resample by resample gives a
# paired interval. The intervals are not corrected for the number of comparisons.

# %%
several = len(run.scores) > 1
if several:
    differences = stacked({name: comparison.paired_differences(values) for name, values in draws.items()}, "measure")
    show(differences, "model_differences", "One backbone minus another.", across="measure", values="difference")
else:
    not_run("Paired differences and disagreements need a second backbone.")

# %%
if several:
    first = next(iter(run.scores))
    figure = plots.intervals(
        differences[differences.minus == first],
        "difference",
        "backbone",
        hue="mode",
        panel="measure",
        own_scales=True,
        xlabel=f"difference from {first}",
        most=2,
    )
    show_figure(figure, "model_differences", f"Each backbone minus {first}.")

# %% [markdown]
# ## Accuracy, state by state
#
# How often is the target ranked first? With part of the evidence, several objects look exactly like the
# target and share the credit, so even the oracle is well below 100%.

# %%
accuracy = comparison.accuracy_by_state(run)
show_figure(
    plots.intervals(accuracy, "top1", "state", hue="backbone", panel="mode", beside="oracle"),
    "accuracy_by_state",
    "Top-1 accuracy in each state.",
)
show(accuracy, "accuracy_by_state", "Top-1 accuracy in each state.", fold=True)

# %% [markdown]
# ## Where they disagree most
#
# These scenes have the largest mean gap between two backbones' Δ, in direct mode. Open one with `cvu run
# 09 -p scene NUMBER`.

# %%
if several:
    disputed = comparison.disagreements(run)
    show(disputed, "disagreements", "The scenes of greatest disagreement.")
    shown = {
        f"scene {row.scene}: {row.query}": (run.scenes[[row.scene]], run.stimuli.state.max())
        for row in disputed[:4].itertuples()
    }
    show_figure(plots.views(run.stimuli, shown), "disagreements", "The first four of them.")

# %% [markdown]
# ## Summary

# %%
for measure, rows in differences.groupby("measure", sort=False) if several else []:
    name, unit = measure.removesuffix(")").split(" (")
    gap = span(rows.difference, 2, " nats") if unit == "nats" else span(rows.difference, 1, " pp")
    subject = (
        f"{rows.backbone.iat[0]} minus {first}" if len(run.scores) == 2 else "A later backbone minus an earlier one"
    )
    conclude(
        f"Do they differ in {name}? {answer((rows.low > 0) | (rows.high < 0), no='Not clearly.')}",
        f"{subject} is {gap}; {sides(rows, 'comparisons')}.",
    )
