# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 9. One scene, close up
#
# *Beyond the paper.*
#
# Averages hide how a result comes about. This notebook follows a single scene from its pictures to each
# policy's decision. Choose it with the `scene` parameter, as in `cvu run 09 -p scene 417`.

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
scene: int = 0  # the number of the scene to inspect

# %%
from cvu import conclude, lattice, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import inspection
from cvu.display.prose import how_many
from cvu.study.scenes import count_table

run = start(**parameters_in(globals()))

# %% [markdown]
# ## What is shown

# %%
chosen = inspection.pick(run, scene)
query = run.stimuli.query_text(chosen, run.template)[0]
say(
    f"Scene {chosen.id[0]} is from the regime “{chosen.regime[0]}” and is oracle-{'positive' if chosen.positive[0] else 'negative'}. The query is “{query}”."
)

# %%
figure = plots.views(run.stimuli, inspection.isolated_views(chosen, run.names))
show_figure(figure, "scene_views", "The scene, and each cue alone, with the target boxed.")
show(count_table(run.study, chosen), "scene_counts", "Candidates that match the target in each state.")

# %% [markdown]
# ## Where each model looks
#
# Here is the view of every state, as direct mode scores it. The objects that a model finds most probable are drawn in
# full, and the others fade. As evidence accumulates, only the one in the box should be left.

# %%
probabilities = inspection.probabilities(run, chosen, "direct")
states = lattice.states_by_size(len(run.names))[1:]
pictures = {lattice.state_name(state, run.names): run.stimuli.view(chosen, state, cell=48) for state in states}
figure = plots.probability_grids(probabilities, chosen.target[0], pictures)
show_figure(figure, "scene_probabilities", "What each model still considers, and the probability of the target.")
show(
    probabilities,
    "scene_probabilities",
    "Probability (%) of each object, numbered row by row from 0.",
    across="state",
    values="probability",
    fold=True,
)

# %% [markdown]
# ## The lattice
#
# Each box is a state with its utility U, and each edge adds one cue and carries its Δ. If the oracle
# reverses a pair in this scene, that pair's four edges are in colour.

# %%
direct = inspection.utilities_of(run, chosen, modes=["direct"])
show_figure(plots.lattices(direct, run.names, inspection.oracle_pair(chosen)), "scene_lattice", "U and Δ, in nats.")

# %%
utilities = inspection.utilities_of(run, chosen)
show(
    inspection.utility_table(utilities, run.names),
    "scene_utilities",
    "U (nats) in both modes.",
    across="state",
    values="utility",
    fold=True,
)
show(
    inspection.delta_table(utilities, run.names),
    "scene_deltas",
    "Δ (nats) in both modes.",
    across="observer",
    values="delta",
    fold=True,
)
differences = inspection.difference_table(utilities, run.names, run.epsilon)
show(
    differences,
    "scene_reversals",
    "The lead of the first cue over the second, before and after the history.",
    fold=True,
)

# %% [markdown]
# ## What each policy would do
#
# *Commit-once* keeps the ranking that it had at the start. *Replan* takes the best cue at each step.
# *Best order* is the best in hindsight, by the area under the utility curve (AUC).

# %%
plans = inspection.plans(utilities, run.names)
show(plans, "scene_policies", "Each policy's order, and what it earns.")

# %%
models = differences[differences.observer != "oracle"].groupby("observer").reverses.any()
conclude(
    f"Scene {chosen.id[0]}.",
    f"The oracle has {'a' if chosen.positive[0] else 'no'} reversal here. There is a robust one in {how_many(models)}.",
)
