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
from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import comparison, contrast, tracking, validity
from cvu.display import marks
from cvu.display.prose import NO_VERDICT, extent, listed
from cvu.experiment import stacked
from cvu.notebook import needs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Six measures
#
# Γ depends on how sharp a model's softmax is as well as on what it sees. The **scale-free Γ** removes
# that, by first rescaling each model's logits to the same spread. Beside the two we put plain accuracy, the
# opportunity gain of [notebook 6](06_replanning.ipynb), and the **oracle tracking** of [notebook
# 17](17_counting.ipynb): the correlation of a model's later leads with the oracle's, and the error in how far they move.

# %%
draws = comparison.headline_draws(run)  # {measure: one row for each resample}
tracked = tracking.draws(run)
draws |= {"later lead (correlation)": tracked["later_correlation"], "RMS error (nats)": tracked["rms"]}
measures = comparison.summarise(draws, len(run.scenes), run.scenes.n_scarcer)

layout = {"hue": "mode", "panel": "measure", "own_scales": True, "most": 3}
figure = plots.intervals(measures, "estimate", "backbone", line=None, xlabel="", **layout)
show_figure(figure, "model_measures", "The six measures.")
show(measures, "model_measures", "Each backbone on each measure.", across=["backbone", "mode"], fold=True)

# %% [markdown]
# ## Paired differences
#
# Each resample holds the same scenes for every backbone, so subtracting resample by resample gives a
# paired interval. The intervals are not corrected for the number of comparisons.

# %%
several = needs(len(run.scores) > 1 and run, "Comparing backbones needs a second backbone.")

# %%
first = next(iter(several.scores))
differences = stacked({name: comparison.paired_differences(values) for name, values in draws.items()}, "measure")
from_first = differences[differences.minus == first].replace({"measure": {r"\(%\)": "(pp)"}}, regex=True)

figure = plots.intervals(from_first, "difference", "backbone", xlabel=f"difference from {first}", **layout)
show_figure(figure, "model_differences", f"Each backbone minus {first}.")
show(differences, "model_differences", "One backbone minus another.", across="mode", fold=True)

# %% [markdown]
# ## Where they go wrong
#
# How often is the target ranked first? With part of the evidence, several objects look exactly like the
# target and share the credit, so even the oracle is well below 100%.

# %%
accuracy = comparison.accuracy_by_state(run).query("state != 'none'")
figure = plots.intervals(accuracy, "top1", "state", hue="backbone", panel="mode", beside="oracle")
show_figure(figure, "accuracy_by_state", "Top-1 accuracy in each state.")
show(accuracy, "accuracy_by_state", "Top-1 accuracy in each state.", fold=True)

# %% [markdown]
# Scenes share their pictures and their queries, so one misread object can be behind many misses. If so, the
# scenes are less independent than our intervals assume. We can check by resampling whole *queries*. (This was
# added after the results were seen.)

# %%
show(comparison.misses(run), "misses", "Scenes in which the target is missed with all the evidence, if there are any.")
by_scene, by_query = contrast.confirmation(run), contrast.over_queries(run)
both = stacked({"scenes": by_scene[by_query.columns], "queries": by_query}, "resampled")
show(both, "gamma_over_queries", "Γ (pp), by what is resampled.", across="resampled")
widths = {name: extent(rows.high - rows.low, 1) for name, rows in both.groupby("resampled")}
say(f"The intervals are {widths['scenes']} points wide over scenes, and {widths['queries']} over queries.")

# %% [markdown]
# Last, we look for the scenes with the largest mean gap between two backbones' Δ, in direct mode. `cvu run
# 09 -p scene NUMBER` opens any scene.

# %%
disputed = comparison.disagreements(several, most=4)
everything = run.stimuli.state.max()
shown = {f"scene {row.scene}: {row.query}": (run.scenes[[row.scene]], everything) for row in disputed.itertuples()}
show_figure(plots.views(run.stimuli, shown), "disagreements", "The scenes of greatest disagreement.")
show(disputed, "disagreements", "Those scenes.", fold=True)

# %% [markdown]
# ## Along a sweep
#
# Backbones whose names differ only in a number, such as `checkpoint-500` and `checkpoint-1000`, are points on
# a curve. Any other backbone in the run is a level to read that curve against.

# %%
sweep = needs(comparison.numbered(run.scores), "A curve needs backbones whose names differ only in a number.")

# %%
gammas = contrast.gamma_interval(draws["Γ (pp)"], run.scenes.n_scarcer)
curve, others = sweep.merge(gammas), gammas[~gammas.backbone.isin(sweep.backbone)]
axis = {"xlabel": "the number (#) in the backbone's name", "log_x": comparison.grows_by_factors(sweep.number)}
figure = plots.curves(curve, "number", "gamma", hue="series", panel="mode", levels=others, **axis)

invalid = [name for name in validity.failed_views(run) if name in set(sweep.backbone)]
doubt = f" It cannot be interpreted at {listed(invalid)}: see the cautions above." if invalid else ""
show_figure(figure, "gamma_by_label", f"Γ along the sweep.{doubt}")
show(curve.drop(columns="series"), "gamma_by_label", "Γ (pp) along the sweep.", across="mode", values="gamma")

# %% [markdown]
# ## Summary

# %%
for backbone, rows in from_first.groupby("backbone", sort=False):
    rows = rows.assign(measure=rows.measure.str.replace(r" \(.*", "", regex=True))
    higher, lower = (
        listed(f"{measure} ({listed(modes)})" for measure, modes in rows[side].groupby("measure", sort=False)["mode"])
        for side in (rows.low > 0, rows.high < 0)
    )
    gamma = rows[rows.measure == "Γ"]
    differs = ((gamma.low > 0) | (gamma.high < 0)).any()
    lead = f"Γ {'tells' if differs else 'does not tell'} {backbone} from {first}."
    conclude(
        f"{backbone} against {first}: {NO_VERDICT.lower()}" if marks.fails(gamma).any() else lead,
        f"The difference is {extent(gamma.difference, 1, ' points')}. Measures on which {backbone} is clearly higher: {higher}. Clearly lower: {lower}.",
    )
