# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 3. Are they the predicted pairs?
#
# Γ asks only whether *some* pair of cues swaps places in a scene. But the way in which a scene was built also predicts
# *which* pairs should swap. Here we check whether a model swaps those pairs, and leaves the others alone.
#
# In the paper's design, the oracle reverses texture against colour and texture against shape in every positive scene.
# It never reverses colour against shape.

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
from cvu import parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast
from cvu.display.answers import range_of, verdict
from cvu.notebook import ask

run = start(**parameters_in(globals()))

# %% [markdown]
# ## What a reversal looks like
#
# A *comparison* is one pair of cues together with one history H, such as colour against texture once shape is known.
# The figure has a point for each comparison in each scene. Its position gives the backbone's lead at the start, d(∅),
# and its lead after the history, d(H). If rankings never changed, every point would lie in the upper right or the lower
# left. A point in a shaded quadrant is a reversal.
#
# A point is blue if the oracle reverses that pair. Sometimes the oracle finds both cues worth the same, at the start or
# after the history, and we call that a **tie**. A model that matches the oracle then has a lead near zero, so a small
# error can look like a reversal.

# %%
points = contrast.difference_points(run)
caption = "Blue points should lie in the shade, and the others outside it. The few most extreme points are left out."
show_figure(plots.reversal_plane(points, run.epsilon), "reversal_plane", caption)

# %% [markdown]
# Now we count. What share of the blue points lands in the shade, and what share of the others?

# %%
pair_level = contrast.pair_level(run)
caption = "Comparisons that the backbone reverses (%), among those that the oracle does and does not."
show(pair_level, "pair_level_rates", caption, across="oracle", values="rate")

# %% [markdown]
# ## Pair by pair
#
# Now we take each pair over all scenes, positive and negative together, beside the oracle's own rate.

# %%
table3 = contrast.pair_rates(run)
show(table3, "table3", f"Table 3. Reversal rate of each pair of cues after its history, in {len(run.scenes):,} scenes.")

# %% tags=["hide-input"]
hit, stray = (pair_level[pair_level.oracle == label] for label in ["oracle reverses", "oracle does not"])
ask(
    "Does the model swap the predicted pairs clearly more often than the others?",
    verdict(hit, hit.low.to_numpy() > stray.high.to_numpy()),
    {"Predicted pairs that it swaps": range_of(hit, "rate"), "Other pairs that it swaps": range_of(stray, "rate")},
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** They swapped over 90% of the pairs that the oracle swaps, and under 20% of the
# others. Each pair with texture reversed in about half of all scenes, as it does for the oracle. Colour against shape,
# which should never reverse, did so more often in direct mode than in additive mode.

# %% [markdown]
# The paper's design always gives texture the same role, so this cannot say whether texture is special. [Notebook
# 11](11_role_balance.ipynb) rotates the roles.
#
# Next: [does the best cue depend on what is sought?](04_semantic_target.ipynb)
