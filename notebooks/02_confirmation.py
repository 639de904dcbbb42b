# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 2. Do reversals happen where they should?
#
# Any noisy model flips some pair somewhere, so counting reversals shows little. The paper's test is
# sharper: an encoder should reverse in the scenes that were *built* to reverse, and not in the others.
# This is its main result. Numbered tables and figures are numbered as in the paper; the values are ours.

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
from cvu import conclude, lattice, parameters_in, per_scene, plots, show, show_figure, start
from cvu.analysis import contrast
from cvu.display.prose import extent, listed, whether

run = start(**parameters_in(globals()))

# %% [markdown]
# ## From utilities to one number
#
# For each condition (a backbone, and a mode of combining cues) we have the utility of every state of
# every scene. A scene *reverses* if any pair of cues swaps places, with a lead of more than ε both before
# and after.

# %%
U = run.utilities()  # {(backbone, mode): U[scene, state]}
reverses = per_scene(U, lambda u: 100 * lattice.reversals(u, run.epsilon).any(-1))

# %% [markdown]
# R+ is the percentage of oracle-positive scenes that reverse, and R− that of oracle-negative scenes.
# Their difference is the **reversal contrast**, in percentage points (pp):
#
# $$\Gamma = R^+ - R^-$$
#
# The oracle itself has Γ = 100. A model whose reversals are unrelated to the scene has Γ = 0. *Balanced
# accuracy* says the same on another scale: it is how well "this scene reverses" predicts the oracle's
# label, and equals 50 + Γ/2.

# %%
table1 = contrast.gamma(reverses, run.scenes.positive, run.boot)
show(table1, "table1", "Table 1. Reversal rates and their contrast.")

# %%
by_sign = contrast.by_group(reverses, contrast.signs(run.scenes), run.boot, "scenes")
figure = plots.intervals(by_sign, "rate", ["backbone", "mode"], hue="scenes", bars=True)
show_figure(figure, "figure2", "Figure 2. Reversal rates in oracle-positive and oracle-negative scenes.")
show(by_sign, "figure2", "The rates (%) in Figure 2.", across="scenes", values="rate", fold=True)

# %% [markdown]
# Where every scene gives the same answer, resampling shows no doubt. A rate of 0 or 100% therefore gets an
# exact binomial bound: 400 out of 400 is compatible with a true rate of 99.1%. Brackets are left out where
# both ends round to the same number, and on supporting columns such as Table 1's two rates.
#
# ## Regime by regime
#
# A contrast between two pools could be carried by a single regime, so we look at each.

# %%
by_regime = contrast.by_group(reverses, run.scenes.regime, run.boot, "regime")
show(by_regime, "regime_rates", "Reversal rate (%) in each regime.", across="regime", values="rate")

# %% [markdown]
# The overall rates give only a sense of scale, since they mostly reflect how the regimes were mixed.

# %%
show(
    contrast.overall_rates(run),
    "overall_rates",
    "Reversal rate (%) over all scenes, and over all pairs of cues.",
    across="unit",
    values="rate",
    fold=True,
)

# %% [markdown]
# ## Does the margin matter?
#
# The paper fixed ε = 0.05 in advance, and reports other margins as a check. Expect ε = 0 to be a special
# case. The built-in negative scenes have many exact ties between cues. A model may break such a tie by a hair,
# one way or the other, and with no margin that counts as a reversal ([notebook 17](17_counting.ipynb)).

# %%
sweep = contrast.epsilon_sweep(run)
show(sweep, "epsilon_sweep", "Γ (pp) at each margin ε.", across="epsilon", values="gamma", fold=True)
show_figure(
    plots.curves(sweep, "epsilon", "gamma", hue="backbone", panel="mode"), "epsilon_sweep", "Γ against the margin."
)

# %% [markdown]
# ## Does the wording matter?
#
# The wordings say the same thing in different ways. [Notebook 1](01_setup_validity.ipynb) lists them.

# %%
by_wording = contrast.wordings(run)
show_figure(
    plots.intervals(by_wording, "gamma", "template", hue="backbone", panel="mode"), "wordings", "Γ under each wording."
)
show(by_wording, "wordings", "Γ (pp) under each wording.", across=["backbone", "mode"], values="gamma", fold=True)

# %% [markdown]
# ## Does the mode matter?
#
# If summing isolated views made the effect, drawing the cues together would remove it. We compare the two
# modes on which scenes reverse (Cohen's κ is 0 for chance agreement and 1 for perfect), on Δ, and on
# which cue they would take next. The first step is left out, because there the modes are identical by
# construction.

# %%
agreement = contrast.mode_agreement(run)
show(agreement, "mode_agreement", "Additive against direct.")

# %% [markdown]
# ## Summary

# %%
follows = table1.low > 0
decided = follows | (table1.high < 50)  # an interval that holds both zero and a large Γ shows nothing
conclude(
    whether(table1, follows, "Reversals follow the design", "Reversals do not follow the design", decided=decided),
    f"One appears in {extent(table1.rr_positive, 0, '%')} of the scenes that were built for it, and in {extent(table1.rr_negative, 0, '%')} of the others (Γ = {extent(table1.gamma, 0)}).",
)

# %%
with_margin, without = sweep[sweep.epsilon > 0], sweep[sweep.epsilon == 0]
reworded = by_wording[by_wording.groupby("backbone").template.transform("nunique") > 1]
lead = "Rewording was not tested, since that takes two wordings."
if len(reworded):
    lead = whether(reworded, reworded.low > 0, "The contrast survives rewording", "No wording gives a contrast")
    if reworded.backbone.nunique() < len(run.scores):
        lead += f" Only {listed(reworded.backbone)} had a second wording."
conclude(
    lead,
    f"Γ is {f'{extent(reworded.gamma, 0)} over the wordings, ' if len(reworded) else ''}{extent(with_margin.gamma, 0)} over the positive margins, and {extent(without.gamma, 0)} with no margin. "
    f"The two modes agree on whether a scene reverses in {extent(agreement.same_label, 0, '%')} of scenes.",
)
