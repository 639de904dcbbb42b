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
from cvu import conclude, parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast, paper, replanning, sensitivity, validity
from cvu.display.prose import extent, reliable, whether
from cvu.experiment import stacked
from cvu.notebook import announce, needs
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
for name in designs.STYLES:
    announce(styles[name], f"Style “{name}”")
posed = needs(styles["varied poses"])

# %%
samples = {name: styled.stimuli.sample(8) for name, styled in styles.items() if styled}
show_figure(plots.gallery(samples), "styles", "The same eight crops in each style.")

by_style = sensitivity.by_style(styles)
show(by_style, "style_gamma", "Γ (pp) in each style.", across=["backbone", "mode"], values="gamma")

# %% [markdown]
# Varied poses differ from the other styles in kind. Elsewhere, two objects with the same visible values are
# the same picture, and get exactly the same logit. Poses make them differ a little. That can lower Γ in two
# ways: the model may lose reversals that it should have, or gain some that it should not. So we look at R+
# and R− apart, and at wider margins. (We added this after seeing the table above.)

# %%
margins = contrast.epsilon_sweep(posed, [0.05, 0.25, 0.5])
show(margins, "varied_poses", "Varied poses at three margins.", values=["rr_positive", "rr_negative", "gamma"])
show(validity.selectivity(posed), "selectivity_varied_poses", "The validity check with varied poses.", fold=True)

# %%
varied = by_style[by_style["style"] == "varied poses"].reset_index()
usual = by_style[(by_style["style"] == "as in the study") & by_style.backbone.isin(posed.scores)].reset_index()
gained, lost = varied.rr_negative - usual.rr_negative, usual.rr_positive - varied.rr_positive
lead = whether(varied, varied.high < usual.low, "Varied poses lower Γ", "Varied poses do not clearly lower Γ")
cause = (
    " Most of the fall is false reversals in the negative scenes."
    if ((varied.high < usual.low) & (gained > lost)).all()
    else ""
)
conclude(
    lead,
    f"With them it is {extent(varied.gamma, 0)}, against {extent(usual.gamma, 0)}.{cause} R− is {extent(varied.rr_negative, 0, '%')} against {extent(usual.rr_negative, 0, '%')}, "
    f"and R+ is {extent(varied.rr_positive, 0, '%')} against {extent(usual.rr_positive, 0, '%')}.",
)

# %% [markdown]
# If Γ falls here, the model may still cope with poses. The built-in negative scenes sit on the very edge of
# reversing, and [notebook 17](17_counting.ipynb) shows that an ideal detector with a little noise loses Γ there too.
#
# Next we average Γ over the styles, and put two intervals on that mean. One resamples scenes, as the paper
# does. The other also resamples styles, as if ours were a sample of those that someone might have drawn. They
# are few and were chosen by us, so even that understates the doubt. One unusual style can dominate it, so we also
# leave varied poses out (again after seeing the table above).

# %%
reverses = sensitivity.style_reversals(styles)
sets = {"all styles": reverses, "one pose only": reverses.drop(columns="varied poses", level="style", errors="ignore")}
pooled = stacked({name: sensitivity.over_styles(run, chosen) for name, chosen in sets.items()}, "set")
pooled = needs(pooled, "Resampling styles needs a second style.")

# %%
show(pooled, "style_intervals", "Mean Γ (pp), by what is resampled.", across="resampled", values="gamma")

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
#   smaller. Any pair may then reverse, whereas in the paper colour and shape never do.
#
# A *specification curve* shows Γ for every style under every reading, from lowest to highest.

# %%
readings = {name: run.vary(designs.reading, name) for name in designs.READINGS}
for name, reading in readings.items():
    announce(reading, f"Reading “{name}”", validity_too=False)
readings = needs({name: reading for name, reading in readings.items() if reading})

# %%
curve = sensitivity.specifications(styles, readings)
figure = plots.specification_curve(curve, paper.published("Γ", "siglip"))
show_figure(figure, "specification_curve", "Γ under every combination of choices, and the two rates behind it.")
show(curve, "specification_curve", "Every combination.", across=["backbone", "mode"], values="gamma", fold=True)

predictions = stacked({name: validity.oracle_predictions(reading) for name, reading in readings.items()}, "reading")
caption = "Scenes in which the oracle reverses each pair."
show(predictions, "reading_predictions", caption, across=["pair", "history"], values="scenes", fold=True)

# %%
one_pose = curve[curve["style"] != "varied poses"]
conclude(
    whether(curve, curve.low > 0, "The sign of Γ survives our choices", "No choice gives a contrast"),
    f"Γ is {extent(curve.gamma, 0)}, or {extent(one_pose.gamma, 0)} without varied poses. Always quote a Γ together with its scenes and drawings.",
)

# %% [markdown]
# ## Temperature and margin
#
# Dividing the logits by a *temperature* changes no ranking of objects, and so nothing about what the
# model sees. But it changes the size of every Δ, and with it what clears the margin ε.

# %%
grid = sensitivity.temperature_grid(run, [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0])
figure = plots.heatmaps(grid, "gamma", "temperature", "epsilon", panel=["backbone", "mode"])
show_figure(figure, "temperature_epsilon", "Γ by temperature and margin. The main analysis has temperature 1.")
show(grid, "temperature_epsilon", "Γ (pp) by temperature and ε.", across="epsilon", values="gamma", fold=True)

# %% [markdown]
# So two models with different logit scales cannot be compared fairly on Γ. The **scale-free Γ** first
# rescales each table so that a query's logits have a mean SD of 5 over the fully visible crops. Any
# temperature then cancels exactly.

# %%
fair = sensitivity.scale_free_gamma(run)
show(fair, "scale_free_gamma", "Γ (pp) as scored, and scale-free.", across="logits", values="gamma")
rescaled = grid[grid.epsilon == 0.05]
moves = rescaled.groupby(["backbone", "mode"]).gamma.transform("nunique") > 1
conclude(
    whether(rescaled, moves, "Compare models at one scale", "Rescaling does not move Γ"),
    f"At ε = 0.05, rescaling the logits alone gives a Γ of {extent(rescaled.gamma, 0)}.",
)

# %% [markdown]
# ## Scenes that nobody designed
#
# How often does any of this matter when objects are simply drawn at random? The tables call such scenes *undesigned*.

# %%
wild = run.vary(designs.undesigned)
natural = stacked({"designed": replanning.prevalence(run), "undesigned": replanning.prevalence(wild)}, "scenes")
show(natural, "undesigned", "Scenes with a reversal, and what replanning gains when the other mode is the judge.")

designed, random = (natural[natural.scenes == kind].reset_index() for kind in ["designed", "undesigned"])
less = random.gain_high < designed.gain_low
conclude(
    whether(
        random,
        less,
        "Replanning is worth less in random scenes",
        "Replanning is not clearly worth less in random scenes",
        given=reliable(designed, designed.gain_low > 0),
    ),
    f"Replanning gains {extent(random.gain, 2, ' nats')} in random scenes, against {extent(designed.gain, 2)} in the designed ones. The oracle reverses in {extent(random.oracle, 0, '%')} of the random scenes.",
)

# %% [markdown]
# Random scenes also cover every size of reversal. The *oracle's margin* for a pair (not the fixed ε) is
# the smaller of its two leads: positive if the pair reverses, and negative if it keeps its order. Does a
# model reverse more often as it grows?

# %%
dose = sensitivity.dose_response(wild)
figure = plots.curves(dose, "margin", "rate", hue="backbone", panel="mode")
show_figure(figure, "dose_response", "The reversal rate by the oracle's margin, in undesigned scenes.")
show(dose, "dose_response", "Reversal rate by the oracle's margin.", fold=True)

predicted = dose.margin.isin(sensitivity.REVERSING_BINS)
bounds = dose.assign(least=dose.low.where(predicted), most=dose.high.mask(predicted))
steps = bounds.groupby(["backbone", "mode"], as_index=False).agg({"least": "min", "most": "max"})
conclude(
    whether(
        steps,
        steps.least > steps.most,
        "Reversals follow the oracle in random scenes",
        "Reversals do not clearly follow the oracle in random scenes",
        given=predicted.any(),
    ),
    f"A reversal appears in {extent(dose[predicted].rate, 0, '%')} of the pairs that it reverses, and in {extent(dose[~predicted].rate, 0, '%')} of the others.",
)
