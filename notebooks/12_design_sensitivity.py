# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 12. How much is due to choices that nobody published?
#
# *Beyond the paper.*
#
# To repeat the study we had to invent its drawings and the counts of its regimes. If other reasonable
# choices gave another Γ, then the number describes the choices as much as the model. We vary one thing at
# a time.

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
from cvu.analysis import contrast, paper, replanning, sensitivity, validity
from cvu.display.prose import answer, listed, sides, span
from cvu.experiment import stacked
from cvu.notebook import announce
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Drawings
#
# All the scenes share one small set of crops, so resampling scenes says nothing about the drawings. We
# redraw the *same* scenes in other styles, and score them under T1, which this whole notebook uses. In
# the last style each object has one of eight poses, which differ in position, size and rotation.

# %%
run = run.under_t1()
styles = {"as in the study": run} | {name: run.vary(designs.restyled, name) for name in designs.STYLES}
for name, styled in list(styles.items())[1:]:
    announce(styled, f"Style “{name}”")

# %%
samples = {name: styled.stimuli.sample(8) for name, styled in styles.items() if styled}
show_figure(plots.gallery(samples), "styles", "The same eight crops in each style.")

# %% [markdown]
# Varied poses give the validity check more than a handful of pictures to stand on, so we repeat it there.

# %%
if styles["varied poses"]:
    show(validity.selectivity(styles["varied poses"]), "selectivity_varied_poses", "Selectivity with varied poses.")

# %%
reverses = sensitivity.style_reversals(styles)
by_style = contrast.gamma(reverses, run.scenes.positive, run.boot)
show(by_style, "style_gamma", "Γ (pp) in each style.", across=["backbone", "mode"], values="gamma")

# %% [markdown]
# Varied poses differ from the other styles in kind. Elsewhere, two objects with the same visible values
# are the same picture and get exactly the same logit. Poses add noise to each object's logit, which can
# flip any small lead. That would show in R−, and a wider margin would filter some of it out. (We added
# this check after seeing the table above.)

# %%
if styles["varied poses"]:
    margins = contrast.epsilon_sweep(styles["varied poses"], [0.05, 0.25, 0.5])
    show(margins, "varied_poses", "Varied poses at three margins.", values=["rr_positive", "rr_negative", "gamma"])

# %% [markdown]
# Now we average Γ over the styles, and put two intervals on that mean. One resamples scenes, as the paper
# does. The other also resamples styles, treating ours as a sample of those that someone might have drawn.
# They are few and were chosen by us, so even that interval is a lower bound on the doubt. Since one unusual
# style can dominate it, we also leave varied poses out (again after seeing the table above).

# %%
sets = {"all styles": reverses, "one pose only": reverses.drop(columns="varied poses", level="style", errors="ignore")}
pooled = stacked({name: sensitivity.over_styles(run, chosen) for name, chosen in sets.items()}, "set")
show(
    pooled, "style_intervals", "Mean Γ (pp) over the styles, by what is resampled.", across="resampled", values="gamma"
)

# %% [markdown]
# ## The generator
#
# The paper's description of its regimes allows several readings. All four of these keep its split into
# positive and negative scenes.
#
# - **Pairs free**, our main reading: in negative scenes, the counts of pairs of attributes are drawn
#   independently, and may tie.
# - **Pairs tied**: those counts are all equal.
# - **Strictly concordant**: negative scenes have no ties at all, and keep their order.
# - **Weaker positives**: the pair counts of positive scenes are free too, so that the reversals are
#   smaller. Any pair may then reverse, which departs from the paper's 0, 400 and 400.
#
# A *specification curve* shows Γ for every style under every reading, from lowest to highest.

# %%
readings = {name: run.vary(designs.reading, name) for name in designs.READINGS}
for name, reading in readings.items():
    announce(reading, f"Reading “{name}”", validity_too=False)

# %%
if any(readings.values()):
    predictions = stacked(
        {name: validity.oracle_predictions(reading) for name, reading in readings.items() if reading}, "reading"
    )
    show(
        predictions,
        "reading_predictions",
        "Scenes in which the oracle reverses each pair.",
        across=["pair", "history"],
        values="scenes",
    )

# %%
if any(readings.values()):
    specifications = sensitivity.specifications(styles, readings)
    show_figure(
        plots.specification_curve(specifications, paper.published("Γ", "siglip")),
        "specification_curve",
        "Γ under every combination of choices.",
    )
    show(
        specifications,
        "specification_curve",
        "Γ (pp) under every combination.",
        across=["backbone", "mode"],
        values="gamma",
        fold=True,
    )

# %% [markdown]
# ## Temperature and margin
#
# Dividing the logits by a *temperature* changes no ranking of objects, and so nothing about what the
# model sees. But it changes the size of every Δ, and with it what clears the margin ε.

# %%
grid = sensitivity.temperature_grid(run, [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0])
show_figure(
    plots.heatmaps(grid, "gamma", "temperature", "epsilon", panel=["backbone", "mode"]),
    "temperature_epsilon",
    "Γ by temperature and margin. The main analysis has temperature 1.",
)
show(grid, "temperature_epsilon", "Γ (pp) by temperature and ε.", across="epsilon", values="gamma", fold=True)

# %% [markdown]
# So two models with different logit scales cannot be compared fairly on Γ. The **scale-free Γ** first
# rescales each table so that a query's logits have a mean SD of 5 over the fully visible crops. Any
# temperature then cancels exactly.

# %%
fair = sensitivity.scale_free_gamma(run)
show(fair, "scale_free_gamma", "Γ (pp) as scored, and scale-free.", across="logits", values="gamma")

# %% [markdown]
# ## Scenes that nobody designed
#
# How often does any of this matter when objects are simply drawn at random?

# %%
wild = run.vary(designs.undesigned)
natural = stacked({"designed": replanning.prevalence(run), "undesigned": replanning.prevalence(wild)}, "scenes")
show(natural, "undesigned", "Scenes with a reversal, and what replanning gains when the other mode is the judge.")

# %% [markdown]
# ## Dose and response
#
# Random scenes also cover every size of reversal. The *oracle's margin* for a pair (not the fixed ε) is
# the smaller of its two leads: positive if the pair reverses, and negative if it keeps its order. Does a
# model reverse more often as it grows?

# %%
dose = sensitivity.dose_response(wild)
show_figure(
    plots.curves(dose, "margin", "rate", hue="backbone", panel="mode"),
    "dose_response",
    "The models' reversal rate by the oracle's margin, in undesigned scenes.",
)
show(dose, "dose_response", "Reversal rate by the oracle's margin.", fold=True)

# %% [markdown]
# ## What to believe

# %%
if any(readings.values()):
    lead = answer(
        specifications.low > 0,
        "Γ is positive under every style and reading that was run.",
        "The sign of Γ depends on the style and reading.",
        "Γ is not positive under any style and reading.",
    )
    one_pose = specifications[specifications["style"] != "varied poses"]
    ranges = [
        f"the {choice}s span {span(sensitivity.mean_ranges(one_pose, choice), 0, ' pp')}"
        for choice in ["reading", "style"]
        if one_pose[choice].nunique() > 1
    ]
    conclude(
        lead,
        f"It is {span(specifications.gamma, 1, ' pp')}; {sides(specifications, 'cases')}. "
        + (f"Varied poses aside, {listed(ranges)}." if ranges else ""),
    )

# %%
if styles["varied poses"]:
    posed, still = by_style[by_style["style"] == "varied poses"], by_style[by_style["style"] != "varied poses"]
    still = still[still.backbone.isin(posed.backbone)]
    lead = answer(
        sensitivity.lower_than_every_other(by_style, "varied poses"),
        "Γ is lower when identical objects stop being identical pictures.",
        "Varied poses lower Γ in some conditions.",
        "Varied poses do not clearly lower Γ.",
    )
    conclude(
        lead,
        f"With varied poses it is {span(posed.gamma, 1, ' pp')}, against {span(still.gamma)} in the other styles. R− is {span(posed.rr_negative, 0, '%')} against {span(still.rr_negative, 0, '%')}. "
        f"At ε = 0.5, Γ is {span(margins[margins.epsilon == 0.5].gamma)}.",
    )

# %%
if len(pooled):
    width = pooled.assign(width=pooled.high - pooled.low).pivot(
        index=["set", "backbone", "mode"], columns="resampled", values="width"
    )
    wider = width["styles and scenes"] / width["scenes"]
    conclude(
        "Drawings add uncertainty that scenes do not show." if (wider > 1).all() else "Drawings and intervals.",
        f"Resampling styles as well makes the interval {span(wider['all styles'], 1)} times as wide, or {span(wider.get('one pose only', []), 1)} times without varied poses.",
    )

# %%
usual = grid[grid.epsilon == 0.05]
conclude(
    "Temperature.",
    f"At ε = 0.05, rescaling the logits alone puts Γ anywhere from {span(usual.gamma, 0, ' pp')}. Compare models on the scale-free Γ, which is {span(fair[fair.logits == 'scale-free'].gamma)} at ε = {run.epsilon:g}.",
)

# %%
designed, random = natural[natural.scenes == "designed"], natural[natural.scenes == "undesigned"]
lead = answer(
    random.gain.to_numpy() < designed.gain.to_numpy(),
    "Replanning is worth less in random scenes.",
    "Replanning in random scenes.",
    "Replanning is worth no less in random scenes.",
)
conclude(
    lead,
    f"The oracle reverses in {span(random.oracle, 0, '%')} of them and the models in {span(random.rate, 0, '%')}. "
    f"Replanning gains {span(random.gain, 2, ' nats')} there, against {span(designed.gain, 2)} in the designed scenes.",
)

# %%
predicted = dose.margin.isin(sensitivity.REVERSING_BINS)
conclude(
    "Dose and response.",
    f"Where the oracle ties or keeps its order, the models reverse {span(dose[~predicted].rate, 0, '%')} of pairs. "
    f"Where it reverses, they reverse {span(dose[predicted].rate, 0, '%')}.",
)
