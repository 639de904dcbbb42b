# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 5. Does the effect need the right query?
#
# Positive and negative scenes differ in their layout. Perhaps layout alone produces reversals, whatever
# is asked. The control is a **derangement**: every scene receives another scene's query, one that
# describes none of its objects. The pictures, the target's position and the oracle's label all stay.
#
# If Γ measures a search for the query, it should now fall to zero.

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
import pandas as pd

from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import contrast
from cvu.display.prose import extent, reliable, whether
from cvu.notebook import needs
from cvu.study.derangement import deranged

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Swapping the queries
#
# Shuffling until no scene gets a query that it contains would take for ever, so the permutation is found
# as a maximum flow. A very small study, or one with very few values, may have none.

# %%
control = deranged(run.study, run.scenes)
variants = {"intact": run.scenes} if control is None else {"intact": run.scenes, "deranged": control}
texts = {name: run.stimuli.query_text(scenes[:3], run.template) for name, scenes in variants.items()}
show(pd.DataFrame(texts).reset_index(names="scene"), "derangement_examples", "The queries of the first three scenes.")

# %% [markdown]
# ## Intact beside deranged
#
# First, the swap should destroy the search itself. With all the evidence in view, how often is the
# original target ranked first, and how much probability does it get?

# %%
table = contrast.under_queries(run, variants)
show(
    table,
    "derangement_search",
    "Finding the original target with all the evidence.",
    values=["top1", "target_probability"],
)
say(f"Guessing would give {100 / run.study.candidates:.1f}% for both.")

# %% [markdown]
# Then the contrast. Watch R+ and R− as well as their difference: a wrong query need not stop reversals.
# It should only make them equally common in both kinds of scene.

# %%
show(table, "derangement", "The reversal contrast.", values=["rr_positive", "rr_negative", "gamma"])
show_figure(
    plots.intervals(table, "gamma", ["backbone", "mode"], hue="queries"),
    "derangement",
    "Γ with each scene's own query, and with another's.",
)

# %% [markdown]
# ## Summary
#
# The rule, fixed before scoring, calls a contrast *at chance* when it is within 10 points of zero. An interval
# that crosses that line decides nothing.

# %%
intact, swapped = table[table.queries == "intact"], table[table.queries == "deranged"]
swapped = needs(swapped, "No derangement exists: too few queries are absent from these scenes.")

# %%
conclude(
    whether(
        swapped,
        swapped.gamma.abs() <= 10,
        "A wrong query gives no contrast",
        "A wrong query leaves a contrast",
        given=reliable(intact, intact.low > 0),
        decided=swapped.eval("(low >= -10 and high <= 10) or low > 10 or high < -10"),
    ),
    f"Γ is {extent(swapped.gamma, 0)} with another scene's query, and {extent(intact.gamma, 0)} with the scene's own. "
    f"With the wrong one, some pair reverses in {extent(swapped.rr_positive, 0, '%')} of the positive scenes and in {extent(swapped.rr_negative, 0, '%')} of the negative ones.",
)

# %% [markdown]
# [Notebook 10](10_reference_observers.ipynb) tries a harder control, in which the wrong query names an
# object that *is* there.
