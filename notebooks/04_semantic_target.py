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
# So far the state changed and the query stayed. Now the scene stays and the *target* changes. If one
# object has a rare colour and another a rare shape, a model that attends to the query should want colour
# for the first and shape for the second.
#
# As in the paper, this uses a separate set of scenes, with seeds of its own.

# %% tags=["parameters"]
# Settings for a rerun. None means the default.
backbones = None
base = None
study = None
seed = None
epsilon = 0.05
template = "T1"
wordings = None
n_boot = 10_000
device = "auto"
precision = "float32"
batch_size = None

# %%
from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import inspection, semantic
from cvu.display.prose import answer, sides, span
from cvu.study.scenes import generate

run = start(**parameters_in(globals()))

# %% [markdown]
# ## One scene, two targets
#
# Every object that is unique in its scene takes a turn as the target. The oracle's *action* is the cue
# that leaves the fewest candidates, and the model's is the cue with the largest Δ. We compare them at the
# start and after one cue, dropping the cases where the oracle has a tie.

# %%
scenes = generate(run.study, "semantic")
seen = semantic.observations(scenes)
say(f"{len(scenes):,} scenes give {len(seen.targets):,} targets and {len(seen.row):,} observations.")

# %%
example = semantic.example(seen)
if example is not None:
    queries = run.stimuli.query_text(example, run.template)
    shown = {query: (example[[k]], run.stimuli.state.max()) for k, query in enumerate(queries)}
    show_figure(
        plots.views(run.stimuli, shown),
        "two_targets",
        "The first scene in which two targets call for different first cues.",
    )
    show(
        inspection.first_choices(run, example),
        "two_targets",
        "Δ (nats) of each cue at the start, and the cue that wins.",
    )

# %% [markdown]
# ## All scenes
#
# A model could agree with the oracle often without reading the query, if one cue were best for most
# targets in a scene. So the **baseline** is the best that any query-blind rule could do: for each scene
# and state, always answer the oracle's most frequent action. We keep only the scenes and states in which
# targets disagree.

# %%
table4 = semantic.table4(run, seen)
show(
    table4,
    "table4",
    "Table 4. Agreement with the oracle's action.",
    values=["agreement", "baseline", "improvement", "observations"],
)

# %%
figure = plots.intervals(
    table4, "improvement", "backbone", hue="mode", xlabel="agreement above the query-blind baseline (pp)"
)
show_figure(figure, "semantic_target", "How much reading the query adds.")

# %% [markdown]
# A stricter view takes *pairs* of targets for which the oracle's action differs. **Switch** is how often
# the model's action differs too, and **direction** how often it matches the oracle for both.

# %%
show(table4, "switch_rates", "Pairs of targets that call for different cues.", values=["switch", "direction"])

# %% [markdown]
# ## Summary

# %%
lead = answer(
    table4.low > 0,
    "The preferred cue follows the target.",
    "It follows the target in some conditions.",
    "The preferred cue does not follow the target.",
)
conclude(
    lead,
    f"The models take the oracle's action in {span(table4.agreement, 1, '%')} of observations, against {span(table4.baseline, 1, '%')} "
    f"for the best query-blind rule. For the improvement, {sides(table4)}.",
)
