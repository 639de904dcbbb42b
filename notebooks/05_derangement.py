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
# The scenes that were built to reverse differ from the others in their mix of objects. Perhaps that mix alone produces
# reversals, whatever is asked. To find out, we keep the pictures and the target, but give the model a **wrong query**.
# If Γ comes from a real search for the query, it should now fall to zero.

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
import pandas as pd

from cvu import parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast
from cvu.display.answers import range_of, reliable, verdict
from cvu.notebook import ask, not_run
from cvu.study.derangement import deranged, misdirected

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Two ways to be wrong
#
# We call a scene's own query *intact*. In the paper's control, every scene receives the query of another scene, chosen
# so that it describes none of the objects. That reshuffle is a *derangement*, and it is what later notebooks mean by "a
# wrong query". We add a second control, in which the query names another object that *is* in the scene.

# %%
variants = {"intact": run.scenes, "deranged": deranged(run.study, run.scenes)}
variants["names another object"] = misdirected(run.study, run.scenes)
variants = {name: scenes for name, scenes in variants.items() if scenes}  # a tiny study may have no derangement

texts = {name: run.stimuli.query_text(scenes[:3], run.template) for name, scenes in variants.items()}
show(pd.DataFrame(texts).reset_index(names="scene"), "derangement_examples", "The queries of the first three scenes.")

# %% [markdown]
# First, a wrong query should ruin the search itself. With every cue in view, how often does the original target still
# get the highest score? That is the *top-1 accuracy*.

# %%
table = contrast.under_queries(run, variants)
caption = f"Finding the original target. Guessing would give {100 / run.study.candidates:.0f}%."
show(table, "derangement_search", caption, values=["top1", "target_probability"], fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** With the right query, they found the target in over 95% of scenes. With either
# kind of wrong query, they did no better than guessing.

# %% [markdown]
# ## Γ under a wrong query
#
# A wrong query need not stop reversals. It should only make them equally common in both kinds of scene, so watch R+ and
# R− as well as their difference.
#
# By our frozen rule, the contrast has vanished if Γ is within 10 points of zero. A test decides nothing if its interval
# lies partly inside that band and partly outside.

# %%
figure = plots.intervals(table, "gamma", ["backbone", "mode"], hue="queries")
show_figure(figure, "derangement", "Γ with each scene's own query, and with two kinds of wrong one.")
rates, is_ours = ["rr_positive", "rr_negative", "gamma"], table.queries == "names another object"
show(table[~is_ours], "derangement", "The two rates behind each Γ, in the paper's control.", values=rates)
show(table[is_ours], "harder_derangement", "The same when the query names another object.", values=rates, fold=True)

# %% tags=["hide-input"]
intact = table[table.queries == "intact"]
questions = {
    "deranged": "Is Γ within 10 points of zero when the query fits no object?",
    "names another object": "Is Γ within 10 points of zero when the query names another object of the scene?",
}
for queries, question in questions.items():
    wrong = table[table.queries == queries]
    if wrong.empty:
        not_run("No derangement exists: too few queries are absent from these scenes.")
        continue
    is_decided = wrong.eval("(low >= -10 and high <= 10) or low > 10 or high < -10")
    ask(
        question,
        verdict(wrong, wrong.gamma.abs() <= 10, given=reliable(intact, intact.low > 0), decided=is_decided),
        {"Γ with such a query": range_of(wrong, "gamma"), "Γ with the right query": range_of(intact, "gamma")},
    )

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Under both kinds of wrong query, Γ fell to within 4 points of zero. The reversals
# themselves did not go away: with a deranged query, between a third and a half of all scenes still had one. They just
# no longer depended on the kind of scene. This is why a bare rate of reversals means little, and why the paper uses a
# contrast.

# %% [markdown]
# Next: [does it pay to replan?](06_replanning.ipynb)
