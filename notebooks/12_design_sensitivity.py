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
# To repeat the study, we had to invent its drawings and the exact make-up of its scenes. If other reasonable choices
# give another Γ, then that number describes our choices as much as it describes the model. So we redraw the scenes in
# other styles, and rebuild them by other recipes.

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
from functools import partial

import numpy as np
import pandas as pd

from cvu import lattice, parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast, paper
from cvu.backbones import observers
from cvu.display.answers import range_of, verdict
from cvu.experiment import CONDITION, Experiment, stacked
from cvu.notebook import announce, ask, needs
from cvu.study import designs
from cvu.study.scenes import Scenes

run = start(**parameters_in(globals())).under_t1()  # other drawings are scored in the first wording alone


# %% [markdown]
# ## The drawings
#
# We redraw the *same* scenes in six other styles. Five of them only change the look. The sixth, **varied poses**, gives
# each object one of eight positions, sizes and rotations. Until now, two objects that look alike in a view have been
# the very same picture, and so have had the very same logit. With varied poses, their logits can differ.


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
varied["valid"] = usual["valid"] = varied.valid & usual.valid  # a comparison needs both
show(stacked({"one": usual, "varied": varied}, "poses"), "pose_rates", "The two rates behind Γ.", fold=True)
ask(
    "Does Γ clearly fall when objects vary in position, size and rotation?",
    verdict(varied, varied.high < usual.low),
    {"Γ when they vary": range_of(varied, "gamma"), "Γ when they do not": range_of(usual, "gamma")},
)

# %% [markdown]
# A wider margin ignores small swaps, so any such fall may depend on ε. We try the paper's other margins.

# %%
margins = stacked({"one": contrast.epsilon_sweep(one_pose), "varied": contrast.epsilon_sweep(posed)}, "poses")
show(margins, "poses_by_margin", "Γ (pp) at each margin.", across=CONDITION, values="gamma", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Each of the five new looks moved Γ by under 10 points, but varied poses roughly
# halved Γ. The encoders still reversed in at least 90% of the positive scenes. What changed is that they now also
# reversed in half or more of the negative ones. Many of those false reversals were small: with a margin of 0.5 nats, Γ
# recovered to over 60.

# %% [markdown]
# ## Ties, and near-ties
#
# How could a small change in the logits cause false reversals? A backbone's lead is the oracle's lead plus some error.
# If the oracle's lead is large, it takes a large error to flip it. But at a *tie*, where two cues leave equally many
# candidates, the oracle's lead is zero, and any error above ε can look like a swap.
#
# So we count the ties in our negative scenes. For comparison, we also build negative scenes with **wide leads**. In
# those, each cue leaves about twice as many candidates as the next better one.

# %%
wide = run.vary(designs.margin_matched)
announce(wide, "Negatives with wide leads", validity_too=False)
negatives = {name: each.scenes for name, each in {"the study's": run, "wide leads": wide}.items() if each}

smaller = {name: -lattice.margins(scenes.oracle)[~scenes.positive] for name, scenes in negatives.items()}
rows = [(name, 100 * (m < lattice.TIE).mean(), pd.Series(m[m > lattice.TIE]).median()) for name, m in smaller.items()]
room = pd.DataFrame(rows, columns=["negative scenes", "ties", "smaller_lead"])
show(room, "oracle_margins", "How far the comparisons in negative scenes are from reversing.")

# %% [markdown]
# If ties are to blame, two things should follow. Even the ideal detector should lose much of its Γ when we mimic varied
# poses, by adding a little random noise to each object's logit. And wide leads should give that Γ back.

# %%
NOISE = [0.0, 0.05, 0.1, 0.25, 0.5, 1.0]
detectors = {f"ideal + noise {sd:g}": partial(observers.noisy, sd=sd) for sd in NOISE}
noisy = needs(run.observed_by(partial(designs.restyled, name="varied poses"), detectors), "Noisy poses")

# %%
sweep = stacked({name: contrast.confirmation(noisy, scenes) for name, scenes in negatives.items()}, "negatives")
sweep.insert(1, "noise", sweep.backbone.map(dict(zip(noisy.scores, NOISE))))

lines = sweep.assign(negatives="negatives: " + sweep.negatives)
label = "noise for each pose (SD, in logits)"
figure = plots.curves(lines, "noise", "gamma", hue="negatives", panel="mode", xlabel=label)
show_figure(figure, "pose_noise", "Γ of the ideal detector as noise is added. A match adds 5 to its logit.")
show(sweep, "pose_noise", "Those values.", fold=True)

# %% [markdown]
# Now we put the same test to the backbones. We replace the negative scenes, and keep the positive ones as they were.

# %%
looks = {name: styles[name] for name in ["as in the study", "varied poses"]}
by_negatives = stacked({name: by_style(looks, scenes) for name, scenes in negatives.items()}, "negatives")
show(by_negatives, "matched_negatives", "Γ (pp) against each kind of negative scene.", across=CONDITION, values="gamma")

# %% [markdown] tags=["ours"]
# **What we found with the ideal detector and the SigLIPs.** Ties were indeed to blame. They make up about 80% of the
# comparisons in our negative scenes. Noise of just 0.1 logits cut the ideal detector's Γ from 100 to about 50, and with
# wide leads the same noise cost it nothing. The SigLIPs behaved in the same way: with wide leads, their Γ under varied
# poses rose to over 70.

# %% [markdown]
# ## The scale of the logits
#
# Dividing all the logits by a number, the *temperature*, does not change which object comes first. But it changes the
# size of every Δ, and so it changes which swaps clear the margin. Two models may therefore differ in Γ only because one
# has larger logits. The **scale-free Γ** removes that difference, by first rescaling every backbone's logits to a
# standard deviation of 5.

# %%
scaled = {f"temperature {t:g}": run.at_temperature(t) for t in [0.25, 0.5, 1, 2, 4, 8, 16]}
by_scale = stacked({name: contrast.confirmation(each) for name, each in scaled.items()}, "logits")
scale_free = contrast.confirmation(run.scale_free()).assign(logits="scale-free")
every_scale = pd.concat([by_scale, scale_free])
show(every_scale, "scale_free_gamma", "Γ (pp) at each scale.", across=CONDITION, values="gamma", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The temperature alone could move Γ from over 90 down to about zero. So compare two
# models by their scale-free Γ. For the SigLIPs it was within 4 points of the plain one, since their logits already have
# about that spread.

# %% [markdown]
# ## All the choices together
#
# The paper describes its regimes in words, and we can think of four ways to turn those words into counts. We call them
# *readings*:
#
# - *Pairs free* is the one that we have used so far. In a negative scene, colour with shape, colour with texture, and
#   shape with texture may leave different numbers of candidates.
# - In *pairs tied*, those three pairs always leave equally many.
# - In *strictly concordant*, negative scenes have no ties at all.
# - In *weaker positives*, the reversals in the positive scenes are smaller.
#
# We try every style under every reading.

# %%
readings = {name: run.vary(designs.reading, name) for name in designs.READINGS}
for name, reading in readings.items():
    announce(reading, f"Reading “{name}”", validity_too=False)
readings = needs({name: reading for name, reading in readings.items() if reading})

# %%
curve = stacked({name: by_style(styles, reading.scenes) for name, reading in readings.items()}, "reading")
figure = plots.specification_curve(curve, paper.published("Γ", "siglip"))
caption = "Γ under every combination, from lowest to highest, and the two rates behind it."
show_figure(figure, "specification_curve", caption)
show(curve, "specification_curve", "Every combination.", across=CONDITION, values="gamma", fold=True)

# %% tags=["hide-input"]
ask(
    "Is Γ clearly above zero under every style of drawing and every recipe for scenes?",
    verdict(curve, curve.low > 0),
    {
        "Γ over all the combinations": range_of(curve, "gamma"),
        "Γ where objects do not vary in pose": range_of(curve[curve["style"] != "varied poses"], "gamma"),
    },
)


# %% [markdown]
# The intervals in notebook 2 allow only for the luck of the scenes. To allow for our choice of drawings as well, we
# average Γ over the styles, and resample the styles along with the scenes.


# %% tags=["hide-input"]
def over_styles(draws: pd.DataFrame, seed: int) -> np.ndarray:
    """The mean of `draws[resample, style]`, with the styles resampled too. Row 0, the estimate, keeps them all."""
    n_draws, n = draws.shape
    picks = np.vstack([np.arange(n), np.random.RandomState([seed, 0]).randint(n, size=(n_draws - 1, n))])
    return np.take_along_axis(draws.to_numpy(), picks, axis=1).mean(axis=1)


reverses = {name: contrast.reversed_scenes(each.utilities(), run.epsilon) for name, each in styles.items() if each}
draws = run.boot.contrast(pd.concat(reverses, axis=1, names=["style"]), run.scenes.positive)
own = {condition: draws.xs(condition, axis=1, level=CONDITION) for condition in run.utilities()}
if means := {key: over_styles(each, (run.boot.seed + 1) % 2**32) for key, each in own.items() if each.shape[1] > 1}:
    pooled = contrast.gamma_interval(pd.DataFrame(means).rename_axis(columns=CONDITION), run.scenes.n_scarcer)
    show(pooled, "gamma_over_styles", "Γ averaged over the styles, with the styles resampled too.", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Γ was clearly above zero in every combination, but its size ran from under 20 to
# nearly a hundred. Once the styles were resampled too, the intervals were more than twice as wide as in Table 1. So the
# effect is robust, and the number is not. Always quote a Γ together with its scenes and drawings.

# %% [markdown]
# The styles and the readings were [planned](../data/protocol/extensions.md). We added the ties and the wide leads
# [after seeing the results of that plan](../data/protocol/counting.md), and the other margins later still.
#
# That ends the explanation. Next: [can the next cue be chosen without peeking?](13_learned_selector.ipynb)
