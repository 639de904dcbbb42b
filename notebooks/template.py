# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does my policy pick a good second cue?
#
# A notebook to start from. Every policy begins with the same cue, the best at the start, so that only the
# second choice is compared. The *gain* is the utility after two cues, minus that of commit-once, which keeps
# its first ranking.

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

import cvu
from cvu import conclude, interval, lattice, parameters_in, per_scene, plots, policies, show, show_figure, start

run = start(**parameters_in(globals()))

# %% [markdown]
# A policy is `action[scene, state]`: the cue to take next. This one takes the cue that rules out the most
# objects. It knows what is in the scene, and never sees a score. Put your own `priority` here. A policy has a
# row for each scene, so it is made from the run that it is scored on.


# %%
def my_policy(run: cvu.Experiment) -> np.ndarray:
    priority = lattice.deltas(run.scenes.oracle)  # [scene, state, cue]
    return policies.by_priority(priority)


# %% [markdown]
# We score it under each backbone's utilities, beside the paper's replanning, which peeks at those utilities
# and so is the most that any policy could gain.


# %%
def gains(U: np.ndarray, run: cvu.Experiment) -> np.ndarray:
    first, mine = policies.first_action(U), my_policy(run)
    commit_once = policies.second_step(first, policies.commit_once(U), U)
    return np.column_stack([policies.second_step(first, each, U) - commit_once for each in (mine, policies.greedy(U))])


values = per_scene(run.utilities(), lambda U: gains(U, run), pd.Index(["mine", "replanning"], name="policy"))
table = run.marked(interval(run.boot.mean(values), "gain"))  # adds the column `valid`

# %%
show(table, "my_policy", "Gain over commit-once (nats).", across="policy", values="gain")
show_figure(plots.intervals(table, "gain", ["backbone", "mode"], hue="policy"), "my_policy", "Gain over commit-once.")

# %%
ahead = table[(table.policy == "mine") & table.valid].low > 0
conclude("My policy", f"is clearly ahead of commit-once in {ahead.sum()} of the {len(ahead)} valid conditions.")
