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
# Γ asks only whether *some* pair of cues reverses in a scene. The oracle says more: it names the pair. In
# the paper's design it reverses the two pairs that involve texture, in every positive scene, and never
# colour against shape. An encoder that follows the scene's structure should do the same.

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
from cvu.analysis import contrast
from cvu.display.prose import extent, whether

run = start(**parameters_in(globals()))

# %% [markdown]
# ## What a reversal looks like
#
# For two cues, d(∅) is how much more the first is worth than the second at the start, and d(H) is the
# same after the history H. Plot one against the other. If rankings were fixed, every point would lie in
# the upper right or the lower left. A point in a shaded quadrant is a robust reversal. Where the oracle has a
# *tie*, with no lead at the start or none after H, a faithful model lands on an axis, right at the edge.

# %%
points = contrast.difference_points(run)
show_figure(
    plots.reversal_plane(points, run.epsilon),
    "reversal_plane",
    "One point for each pair of cues in each scene. The colour is the oracle's prediction, and the position is the model's behaviour. The axes leave out the few most extreme points.",
)

# %% [markdown]
# The share of the blue points that lands in the shaded quadrants, and that of the rest, are the pair-level
# versions of R+ and R−.

# %%
pair_level = contrast.pair_level(run)
show(
    pair_level,
    "pair_level_rates",
    "Pairs that the model reverses (%), among those that the oracle does and does not.",
    across="oracle",
    values="rate",
)

# %% [markdown]
# ## Pair by pair
#
# Now we take each pair over all scenes, positive and negative together, beside the oracle's own rate.

# %%
table3 = contrast.pair_rates(run)
show(table3, "table3", f"Table 3. Reversal rate of each pair of cues after its history, in {len(run.scenes):,} scenes.")

# %%
figure = plots.intervals(
    table3, "rate", ["pair", "history"], hue="backbone", panel="mode", beside="oracle", joiner=" after "
)
show_figure(figure, "pair_rates", "Table 3 as a picture.")

# %% [markdown]
# ## Summary

# %%
hit, stray = (pair_level[pair_level.oracle == label] for label in ["oracle reverses", "oracle does not"])
apart = hit.low.to_numpy() > stray.high.to_numpy()
conclude(
    whether(hit, apart, "The reversals favour the predicted pairs", "The reversals do not favour the predicted pairs"),
    f"A reversal appears in {extent(hit.rate, 0, '%')} of the pairs that the oracle reverses, and in {extent(stray.rate, 0, '%')} of the others.",
)

# %% [markdown]
# The paper's design always gives texture the same role, so this table cannot say whether texture is
# special. [Notebook 11](11_role_balance.ipynb) rotates the roles.
