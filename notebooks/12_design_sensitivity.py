# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 12. What else moves Γ?
#
# To repeat the study, we had to invent its drawings and the counts of its regimes. If other reasonable choices give
# another Γ, then the number describes those choices as much as the backbone.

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
from functools import partial

import numpy as np
import pandas as pd

from cvu import conclude, lattice, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import contrast, paper
from cvu.backbones import observers
from cvu.display.prose import extent, reliable, whether
from cvu.experiment import CONDITION, Experiment, stacked
from cvu.notebook import announce, needs
from cvu.study import designs
from cvu.study.scenes import Scenes

run = start(**parameters_in(globals())).under_t1()  # other drawings are scored in the first wording alone

# %% [markdown]
# ## The drawings
#
# We redraw the *same* scenes in other styles. The last, **varied poses**, differs in kind: each object has one of eight
# positions, sizes and rotations. So look-alikes are no longer the very same picture, and get slightly different logits.


# %%
def by_style(styles: dict[str, Experiment], scenes: Scenes | None = None) -> pd.DataFrame:
    return stacked({name: contrast.confirmation(each, scenes) for name, each in styles.items() if each}, "style")


styles = {"as in the study": run} | {name: run.vary(designs.restyled, name) for name in designs.STYLES}
announce(run, "Under the first wording", validity_too=run.template != run.parameters.template)
for name in designs.STYLES:
    announce(styles[name], f"Style “{name}”")

samples = {name: styled.stimuli.sample(8) for name, styled in styles.items() if styled}
show_figure(plots.gallery(samples), "styles", "The same eight crops in each style.")
show(by_style(styles), "style_gamma", "Γ (pp) in each style.", across=CONDITION, values="gamma")
posed = needs(styles["varied poses"])

# %% tags=["hide-input"]
one_pose = run.with_scores({name: run.scores[name] for name in posed.scores})
varied, usual = contrast.confirmation(posed), contrast.confirmation(one_pose)
varied["valid"] &= usual.valid  # a comparison needs both
conclude(
    whether(varied, varied.high < usual.low, "Varied poses lower Γ", "Varied poses are not shown to lower Γ"),
    f"At this margin, Γ is {extent(varied.gamma, 0)} with varied poses, against {extent(usual.gamma, 0)}. R− is {extent(varied.rr_negative, 0, '%')} against {extent(usual.rr_negative, 0, '%')}, "
    f"and R+ is {extent(varied.rr_positive, 0, '%')} against {extent(usual.rr_positive, 0, '%')}.",
)

# %% [markdown]
# A wider margin ignores small swaps, so the loss may depend on ε. We try the paper's other margins.

# %%
margins = stacked({"one": contrast.epsilon_sweep(one_pose), "varied": contrast.epsilon_sweep(posed)}, "poses")
show(margins, "poses_by_margin", "Γ (pp) at each margin.", across=CONDITION, values="gamma", fold=True)

# %% tags=["hide-input"]
widest = margins[margins.epsilon == margins.epsilon.max()].groupby("poses").gamma.agg(lambda gamma: extent(gamma, 0))
say(f"At ε = {margins.epsilon.max():g}, Γ is {widest['varied']} with varied poses, against {widest['one']}.")

# %% [markdown]
# ## Ties, and near-ties
#
# A backbone's leads are the oracle's plus some error. To make a false reversal, that error has to outweigh the smaller
# of the oracle's two leads. But at a *tie*, where two counts are equal, anything over ε will do. How much room do our
# negative scenes leave? For comparison, we build negatives with **wide leads**, in which each count is about twice the
# one before.

# %%
wide = run.vary(designs.margin_matched)
announce(wide, "Negatives with wide leads", validity_too=False)
negatives = {name: each.scenes for name, each in {"the study's": run, "wide leads": wide}.items() if each}

smaller = {name: -lattice.margins(scenes.oracle)[~scenes.positive] for name, scenes in negatives.items()}
rows = [(name, 100 * (m < lattice.TIE).mean(), pd.Series(m[m > lattice.TIE]).median()) for name, m in smaller.items()]
room = pd.DataFrame(rows, columns=["negative scenes", "ties", "smaller_lead"])
show(room, "oracle_margins", "How far the comparisons in negative scenes are from reversing.")

# %% [markdown]
# If that lack of room is to blame, even the ideal detector should lose Γ to a trace of noise on each pose, and wide
# leads should give it back.

# %%
NOISE = [0.0, 0.05, 0.1, 0.25, 0.5, 1.0]
detectors = {f"ideal + noise {sd:g}": partial(observers.noisy, sd=sd) for sd in NOISE}
noisy = needs(run.observed_by(partial(designs.restyled, name="varied poses"), detectors), "Noisy poses")

# %%
sweep = stacked({name: contrast.confirmation(noisy, scenes) for name, scenes in negatives.items()}, "negatives")
sweep.insert(1, "noise", sweep.backbone.map(dict(zip(noisy.scores, NOISE))))

lines = sweep.assign(negatives="negatives: " + sweep.negatives)
figure = plots.curves(
    lines, "noise", "gamma", hue="negatives", panel="mode", xlabel="noise for each pose (SD, in logits)"
)
show_figure(figure, "pose_noise", "Γ of the ideal detector, whose signal is 5 logits, as noise is added.")
show(sweep, "pose_noise", "Those values.", fold=True)

# %% tags=["hide-input"]
clean, trace = (sweep[(sweep.negatives == "the study's") & (sweep.noise == sd)] for sd in [0, 0.1])
conclude(
    whether(
        trace,
        (trace.gamma < clean.gamma.min() - 20) & (trace.high < clean.low.min()),
        "Γ is brittle even for an ideal detector",
        "An ideal detector is not shown to lose much of its Γ",
        given=reliable(clean, clean.low > 0),
    ),
    f"Noise of 0.1 logits, a fiftieth of its signal, takes it from {extent(clean.gamma, 0)} to {extent(trace.gamma, 0)}. "
    f"In the study's negative scenes, {room.ties[0]:.0f}% of the comparisons are exact ties.",
)

# %% [markdown]
# Now the same test on the backbones. The positive scenes stay as they were.

# %%
looks = {name: styles[name] for name in ["as in the study", "varied poses"]}
by_negatives = stacked({name: by_style(looks, scenes) for name, scenes in negatives.items()}, "negatives")
show(by_negatives, "matched_negatives", "Γ (pp) against each kind of negative scene.", across=CONDITION, values="gamma")
comparable = needs(wide and styles["varied poses"])

# %% tags=["hide-input"]
edge, away = (contrast.confirmation(comparable, scenes) for scenes in negatives.values())
conclude(
    whether(
        away,
        away.low > edge.high,
        "Under varied poses, wide leads raise Γ again",
        "Under varied poses, wide leads are not shown to raise Γ",
    ),
    f"With varied poses Γ is {extent(edge.gamma, 0)} against the study's negative scenes, and {extent(away.gamma, 0)} against those with wide leads, of which {extent(away.rr_negative, 0, '%')} still reverse.",
)

# %% [markdown]
# ## The scale of the logits
#
# Dividing the logits by a *temperature* changes no ranking of objects. But it changes the size of every Δ, and so what
# clears ε. The **scale-free Γ** first gives every backbone's logits the same spread, so that any temperature cancels.

# %%
scaled = {f"temperature {t:g}": run.at_temperature(t) for t in [0.25, 0.5, 1, 2, 4, 8, 16]}
by_scale = stacked({name: contrast.confirmation(each) for name, each in scaled.items()}, "logits")
scale_free = contrast.confirmation(run.scale_free()).assign(logits="scale-free")
show(
    pd.concat([by_scale, scale_free]),
    "scale_free_gamma",
    "Γ (pp) at each scale.",
    across=CONDITION,
    values="gamma",
    fold=True,
)

# %% tags=["hide-input"]
moves = by_scale.groupby(CONDITION).gamma.transform("nunique") > 1
conclude(
    whether(by_scale, moves, "Compare backbones at one scale", "Rescaling does not move Γ"),
    f"Temperatures from 0.25 to 16 give a Γ of {extent(by_scale.gamma, 0)}. The scale-free Γ is {extent(scale_free.gamma, 0)}.",
)

# %% [markdown]
# ## All the choices together
#
# The paper's description of its regimes allows four *readings*. In ours, *pairs free*, the counts that pairs of cues
# leave in negative scenes may tie. With *pairs tied* they always do, *strictly concordant* negatives have no ties, and
# *weaker positives* have smaller reversals. We try every style under every reading.

# %%
readings = {name: run.vary(designs.reading, name) for name in designs.READINGS}
for name, reading in readings.items():
    announce(reading, f"Reading “{name}”", validity_too=False)
readings = needs({name: reading for name, reading in readings.items() if reading})

# %%
curve = stacked({name: by_style(styles, reading.scenes) for name, reading in readings.items()}, "reading")
figure = plots.specification_curve(curve, paper.published("Γ", "siglip"))
show_figure(
    figure, "specification_curve", "Γ under every combination, from lowest to highest, and the two rates behind it."
)
show(curve, "specification_curve", "Every combination.", across=CONDITION, values="gamma", fold=True)

# %% tags=["hide-input"]
conclude(
    whether(curve, curve.low > 0, "The sign of Γ survives our choices", "No choice gives a contrast"),
    f"Γ is {extent(curve.gamma, 0)}, or {extent(curve.gamma[curve['style'] != 'varied poses'], 0)} without varied poses. Always quote a Γ together with its scenes and drawings.",
)


# %% tags=["hide-input"]
def over_styles(draws: pd.DataFrame, seed: int) -> np.ndarray:
    """The mean of `draws[resample, style]`, with the styles resampled too. Row 0 is the estimate, and keeps them all."""
    n_draws, n = draws.shape
    picks = np.vstack([np.arange(n), np.random.RandomState([seed, 0]).randint(n, size=(n_draws - 1, n))])
    return np.take_along_axis(draws.to_numpy(), picks, axis=1).mean(axis=1)


reverses = {name: contrast.reversed_scenes(each.utilities(), run.epsilon) for name, each in styles.items() if each}
draws = run.boot.contrast(pd.concat(reverses, axis=1, names=["style"]), run.scenes.positive)
own = {condition: draws.xs(condition, axis=1, level=CONDITION) for condition in run.utilities()}
if means := {key: over_styles(each, (run.boot.seed + 1) % 2**32) for key, each in own.items() if each.shape[1] > 1}:
    pooled = contrast.gamma_interval(pd.DataFrame(means).rename_axis(columns=CONDITION), run.scenes.n_scarcer)
    say(
        f"Averaged over the styles, Γ is {extent(pooled.gamma, 0)}. If the styles are resampled as well as the scenes, its intervals are {extent(pooled.high - pooled.low, 0)} points wide, and start at {extent(pooled.low, 0)}."
    )

# %% [markdown]
# The styles and readings were [planned](../data/protocol/extensions.md); the ties and wide leads came [after their
# results](../data/protocol/counting.md), and the other margins later still.
#
# That ends the explanation. Next: [can the next cue be chosen without peeking?](13_learned_selector.ipynb)
