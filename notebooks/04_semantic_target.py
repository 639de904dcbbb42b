# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 4. Does the best cue depend on what is sought?
#
# Here we keep a scene as it is, and change the target. If one object has a rare colour and another a rare shape, then
# colour is the best cue for finding the first, and shape for finding the second. A model that attends to the query
# should change its choice of cue in the same way.
#
# As in the paper, this uses a separate set of scenes, with seeds of its own.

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
import numpy as np
import pandas as pd

from cvu import lattice, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import semantic
from cvu.display.answers import range_of, verdict
from cvu.display.prose import listed
from cvu.notebook import ask, needs
from cvu.study.scenes import generate

run = start(**parameters_in(globals()))

# %% [markdown]
# ## One scene, two targets
#
# Every object that is unique in its scene takes a turn as the target. Here are two of them, in the first scene where
# the choice matters.

# %%
scenes = generate(run.study, "semantic")
seen = semantic.observations(scenes)
example = needs(semantic.example(seen), "In no scene do two targets call for different first cues.")

# %%
queries = run.stimuli.query_text(example, run.template)
shown = {query: (example[[k]], run.stimuli.state.max()) for k, query in enumerate(queries)}
show_figure(plots.views(run.stimuli, shown), "two_targets", "The same scene, searched for two objects.")

# %% [markdown]
# The oracle takes the cue that leaves the fewest candidates. A backbone takes the one with the largest Δ.

# %% tags=["method"]
name = next(iter(run.scores))
left = example.counts[:, 1 << np.arange(len(run.names))]  # [target, cue]
delta = lattice.deltas(run.utilities(example)[name, "direct"])[:, 0]

for query, oracle, backbone in zip(queries, left.argmin(1), delta.argmax(1)):
    print(f"For “{query}” the oracle takes {run.names[oracle]}, and {name} takes {run.names[backbone]}.")

# %% tags=["hide-input"]
case = pd.DataFrame({"candidates left": left.ravel(), "delta": delta.ravel()})
case.index = pd.MultiIndex.from_product([queries, run.names], names=["query", "cue"])
show(case, "two_targets", f"What each cue leaves, and what it is worth to {name}.")

# %% [markdown]
# Agreeing with the oracle is not enough. If one cue is best for most of a scene's targets, a backbone could always take
# that cue, and be right most of the time without reading the query. So we need a **baseline**: the best that a rule can
# do if it ignores the query. In each scene and state, that rule takes the cue that is best for the largest number of
# the scene's targets. Here it is for the first step in this scene.

# %% tags=["hide-input"]
wanted = seen.tally(seen.oracle_action)[example.id[0], 0].sum(1)  # targets, by the oracle's choice
say(
    f"Of the {wanted.sum()} targets, the oracle takes {listed(f'{cue} for {n}' for cue, n in zip(run.names, wanted))}. "
    f"Always taking {run.names[wanted.argmax()]} would be right for {wanted.max() / wanted.sum():.0%} of them."
)

# %% [markdown]
# ## All scenes
#
# We now compare the backbone's choice with the oracle's for every target, both at the start and after each single cue.
# Each such choice is an *observation*. We leave out the choices where the oracle has two equally good cues. We also
# leave out a state in which all of a scene's targets call for the same cue, since the query cannot matter there.

# %%
table4 = semantic.table4(run, seen)
caption = f"Table 4. Agreement with the oracle's choice, for {len(seen.targets):,} targets in {len(scenes):,} scenes."
show(table4, "table4", caption, values=["agreement", "baseline", "improvement", "observations"])
show(semantic.by_action(run, seen), "semantic_target", "The same for each state and best cue.", fold=True)

# %% [markdown]
# A stricter test takes *pairs* of targets that call for different cues, like the two above. The paper measures how
# often a backbone also picks different cues for them, which it calls **switch**. It also measures how often both picks
# are right, which it calls **direction**.

# %%
show(table4, "switch_rates", "Pairs of targets that call for different cues.", values=["switch", "direction"])

# %% tags=["hide-input"]
ask(
    "Does the model pick the best cue clearly more often than a rule that ignores the query?",
    verdict(table4, table4.low > 0),
    {
        "How often it picks the best cue": range_of(table4, "agreement"),
        "The most that a rule which ignores the query can reach": range_of(table4, "baseline"),
    },
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** They picked the oracle's cue in over 95% of observations, whereas a rule that
# ignores the query can manage about 60% at most. Where two targets called for different cues, they got both right about
# nine times in ten, or more. So the best cue depends on what is sought, as well as on what has been seen.

# %% [markdown]
# Next: [does the effect need the right query?](05_derangement.ipynb)
