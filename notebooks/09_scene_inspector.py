# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 9. Tool: inspect one scene
#
# Averages hide how a result comes about. This notebook follows a single scene, from its pictures to the cues that a
# model would take.
#
# Choose the scene as in `cvu run 09 -p scene 417`.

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
scene: int = 0  # the number of the scene to inspect

# %%
import numpy as np
import pandas as pd
from scipy.special import softmax

from cvu import InputError, lattice, parameters_in, plots, policies, say, show, show_figure, start
from cvu.analysis import inspection
from cvu.display.answers import counted
from cvu.notebook import ask
from cvu.study.scenes import count_table

run = start(**parameters_in(globals()))
if not str(scene).isdecimal() or int(scene) >= len(run.scenes):
    raise InputError(f"scene: should be a whole number from 0 to {len(run.scenes) - 1} (got '{scene}').")
chosen = run.scenes[[int(scene)]]

# %% [markdown]
# ## What is shown

# %% tags=["hide-input"]
query = run.stimuli.query_text(chosen, run.template)[0]
kind = "positive" if chosen.positive[0] else "negative"
say(f"Scene {chosen.id[0]} is from the regime “{chosen.regime[0]}” and is {kind}. The query is “{query}”.")

# %%
figure = plots.views(run.stimuli, inspection.isolated_views(chosen, run.names))
show_figure(figure, "scene_views", "The scene, and each cue alone, with the target boxed.")
show(count_table(run.study, chosen), "scene_counts", "Candidates that match the target in each state.")

# %% [markdown]
# ## Where each backbone looks
#
# Here is the view of every state, in direct mode. The objects that a backbone finds most probable are drawn in full,
# and the others fade. With every cue, only the one in the box should be left.

# %%
states = {lattice.state_name(state, run.names): state for state in lattice.states_by_size(len(run.names))}
in_view = dict(list(states.items())[1:])
rows = [
    (backbone, name, candidate, 100 * p)
    for backbone, scores in run.scores.items()
    for name, state in in_view.items()
    for candidate, p in enumerate(softmax(scores.logits(chosen, "direct", run.template)[0, state]))
]
probabilities = pd.DataFrame(rows, columns=["backbone", "state", "candidate", "probability"])

pictures = {name: run.stimuli.view(chosen, state, cell=48) for name, state in in_view.items()}
figure = plots.probability_grids(probabilities, chosen.target[0], pictures)
show_figure(figure, "scene_probabilities", "What each backbone still considers, and the probability of the target.")
caption = "Probability (%) of each object, numbered row by row from 0."
show(probabilities, "scene_probabilities", caption, across="state", values="probability", fold=True)

# %% [markdown]
# ## The lattice
#
# Each box is a state with its utility U, and each edge adds one cue and carries its Δ. If the oracle reverses a pair in
# this scene, that pair's four edges are in colour.

# %%
utilities = {"oracle": chosen.oracle[0]} | {
    ", ".join(condition): U[0] for condition, U in run.utilities(chosen).items()
}
direct = {observer: U for observer, U in utilities.items() if not observer.endswith(", additive")}
show_figure(plots.lattices(direct, run.names, inspection.oracle_pair(chosen)), "scene_lattice", "U and Δ, in nats.")

rows = [(observer, name, U[state]) for observer, U in utilities.items() for name, state in states.items()]
by_state = pd.DataFrame(rows, columns=["observer", "state", "utility"])
show(by_state, "scene_utilities", "U (nats) in both modes.", across="state", values="utility", fold=True)

rows = [
    (observer, lattice.state_name(state, run.names), run.names[cue], delta)
    for observer, U in utilities.items()
    for (state, cue), delta in zip(lattice.edges(len(run.names)), lattice.edge_deltas(U))
]
by_edge = pd.DataFrame(rows, columns=["observer", "state", "evidence", "delta"])
show(by_edge, "scene_deltas", "Δ (nats) in both modes.", across="observer", values="delta", fold=True)

leads = inspection.difference_table(utilities, run.names, run.epsilon)
show(leads, "scene_reversals", "The lead of a pair's first cue, before and after the history.", fold=True)

# %% [markdown]
# ## What each policy would do
#
# As in [notebook 6](06_replanning.ipynb), commit-once ranks the cues once, and replanning ranks them again after each
# one. The *best order* is the one that turns out best in hindsight. We score an order by the area under its curve of
# utility (AUC).

# %%
rules = {"commit-once": policies.commit_once, "replanning": policies.greedy, "best order": policies.best_order}
rows = []
for observer, U in utilities.items():
    for name, rule in rules.items():
        policy = rule(U[None])
        path = policies.rollout(policy)[0]  # the states that it visits
        order = " > ".join(lattice.state_name(int(cue), run.names) for cue in np.diff(path))
        rows.append((observer, name, order, U[path[2]], policies.auc(policy, U[None])[0]))
plans = pd.DataFrame(rows, columns=["observer", "policy", "order", "second_step", "auc"])
show(plans, "scene_policies", "Each policy's order, and what it earns.")

# %% tags=["hide-input"]
reverses = leads[leads.observer != "oracle"].groupby("observer", sort=False).reverses.any()
ask(
    f"Does the model have a reversal in scene {chosen.id[0]}?",
    counted(reverses, [backbone for backbone, _ in run.utilities(chosen)]),
    {"The scene was built to reverse": "yes" if chosen.positive[0] else "no"},
)
