# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 20. Does it matter on real things?
#
# *Beyond the paper.*
#
# So far we have *built* scenes so that the best cue would change. Nobody builds a zebra. Here the objects
# are photographs, the query is a caption, and the other objects in a scene are drawn at random. Does the best
# cue still change, and is that worth acting on?
#
# `cvu run 20 -p photos DIR` runs this notebook on [photographs of yours](../docs/your-photographs.md). The
# default ones are stamps from Tux Paint, with their own captions, by Bill Kendrick and
# [its contributors](../data/objects/README.md) (GPL-2). Their selection is model-labelled. It was frozen
# before scoring, with the hiding and the [plan](../data/protocol/evidence.md).

# %% tags=["parameters"]
# Settings for a rerun. None means the default. The captions take the place of template and wordings.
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
photos = None  # a folder with class folders or a metadata.csv; by default, the Tux Paint objects

# %%
import numpy as np
import pandas as pd
from scipy.special import softmax

from cvu import conclude, lattice, parameters_in, plots, say, search_photos, show, show_figure
from cvu.display.columns import NATS
from cvu.display.prose import span
from cvu.display.tables import readable
from cvu.evidence import findings
from cvu.experiment import stacked
from cvu.photos.views import NO_PICTURES
from cvu.scores import MODES

search = search_photos(photos, **parameters_in(globals()))
views, scenes = search.views, search.views.scenes

# %% [markdown]
# ## Hiding a cue
#
# A photograph cannot be redrawn without its shape, but it can be spoiled. Greyscale hides colour, a blur
# hides texture, and shuffling an 8 × 8 grid of patches hides shape. The view of a state is the photograph
# with every *other* cue hidden, so all the evidence is the photograph itself.
#
# **The hiding is imperfect.** A patch keeps some contour, a blur keeps coarse patterns, and grey keeps
# brightness. Read "shape" as "what survives a blur and greyscale", and so on.

# %%
if views.album.has_pictures:
    show_figure(
        plots.gallery(search.examples(5)),
        "object_views",
        "Five photographs. Each view is titled by what it still shows.",
    )
else:
    say(NO_PICTURES, lead="No pictures:")

# %% [markdown]
# ## One search, by hand
#
# The backbone scores each object's view against the caption, and a softmax turns the scores into a guess.
# The utility U is the log-probability of the target, as in the rest of the study. Here is the first scene.

# %%
if search:
    name, scores = next(iter(search.scores.items()))
    captions, target = views.queries["query"].to_numpy()[scenes.values[0, :, 0]], scenes.target[0]
    p = softmax(scores.logits(scenes[[0]], "direct", "T1")[0], axis=1)  # [state, object]
    case = pd.DataFrame(
        [
            (
                lattice.state_name(state, views.names),
                captions[p[state].argmax()],
                100 * p[state, target],
                np.log(p[state, target]),
            )
            for state in lattice.states_by_size(len(views.names))[1:]
        ],
        columns=["state", "best guess", "target_probability", "utility"],
    )
    show(case, "object_case", f"{name} looks for “{captions[target]}” among {len(captions)} objects.")

# %% [markdown]
# ## How much does each view give away?
#
# *Direct* scores the view of a state, as above. *Additive* sums the logits of its single cues, and so never
# sees the whole photograph. With nothing known, the accuracy is chance. Intervals are 95%, and resample
# targets together with all their scenes.

# %%
if search:
    accuracy = search.accuracy()
    figure = plots.intervals(
        accuracy,
        "accuracy",
        "state",
        hue="backbone",
        panel="mode",
        line=accuracy.accuracy[0],
        xlabel="top-1 accuracy (%)",
    )
    show_figure(figure, "object_accuracy", "How often the target comes first. The dotted line is chance.")
    show(accuracy, "object_accuracy", "Top-1 accuracy (%).", across=["backbone", "mode"])

# %% [markdown]
# ## From photographs to a table of utilities
#
# Every scene now has a utility in every state, and that is all that [notebook 19](19_your_evidence.ipynb)
# needs. We hand it the table, with the backbones as its conditions. The two modes of one backbone share their
# scores for single cues, so they cannot check each other, and we analyse them apart. Direct mode is primary.

# %%
if search:
    utilities = search.utilities(MODES)
    show(utilities, "object_utilities", f"The first of {len(utilities):,} rows.", text=readable(utilities.head(4)))

    tables = search.tables("direct")  # as cvu.analyse_utilities(search.utilities()) gives them
    deltas, shapley = tables["utility_deltas"], tables["utility_shapley"]
    caption = "Mean Δ in direct mode, with a box on the best cue. If one ranking held, it would always be the first number of its row."
    show_figure(plots.delta_map(deltas, shapley), "object_deltas", caption)
    show(deltas, "object_deltas", "Mean Δ (nats).", across="cue", fold=True)
    show(shapley, "object_shapley", "Shapley values (nats).", across="condition")

# %% [markdown]
# ## A reversal rate alone shows nothing
#
# Here is the control. Each scene keeps its objects and its target, but is asked for a caption that is not
# the target's, and if possible not in the scene at all. No cue can help with that. Do the cues still reverse?

# %%
if search:
    every = {
        (query, mode): search.tables(mode, wrong=query == "wrong")
        for query in ("right", "wrong")
        for mode in MODES[::-1]
    }

    def side_by_side(name):
        return (
            pd.concat({key: each[name] for key, each in every.items()}, names=["query", "mode"])
            .reset_index(["query", "mode"])
            .reset_index(drop=True)
        )

    rates = side_by_side("utility_reversals")
    show(rates, "object_reversals", "Scenes (%) in which some pair reverses, by query.", across="query")
    control = stacked({"right": accuracy, "wrong": search.accuracy(wrong=True)}, "query")
    show(
        control[control.state == control.state.iloc[-1]].drop(columns="state"),
        "object_control",
        "Top-1 accuracy (%) with all the evidence, by query.",
        across="query",
    )

# %% [markdown]
# ## What do the backbones agree on?
#
# So we ask what replicates. Of the reversals that one backbone has, how many does another have too, in the
# same scene? And if one chooses the second cue, does the other find that it gained? The nulls are those of
# notebook 19. Under a wrong query the utilities spread more widely, so compare only the *signs* of the gains.

# %%
if search:
    replication, replanning = side_by_side("utility_replication"), side_by_side("utility_replanning")
    direct = [
        table[table["mode"] == "direct"].assign(asked=lambda rows: rows["query"] + " query")
        for table in (replication, findings.across(replanning) if len(replication) else replanning)
    ]
    show_figure(
        plots.beside_shuffled(*direct, by="asked"),
        "object_replication",
        "Direct mode: one backbone's findings, checked by another.",
    )
    shares = ["recurring", "recurring_shuffled", "opposite", "steady"]
    show(replication, "object_replication", "The source's reversals, looked for in the target.", values=shares)
    show(replanning, "object_replanning", "Replan minus commit-once.", values=["gain", "gain_shuffled", "agreement"])
    show(
        side_by_side("utility_regret").query("query == 'right'"),
        "object_regret",
        "The regret of each policy.",
        fold=True,
    )

# %% [markdown]
# ## What to believe
#
# These are in direct mode. Backbones of one family share their mistakes, as the two SigLIPs do, so their
# agreement is weaker evidence than that of strangers.

# %%
if search:
    found = accuracy[accuracy["mode"] == "direct"].groupby("state").accuracy
    alone = ", ".join(f"{cue} {span(found.get_group(cue), 0, '%')}" for cue in views.names)
    conclude(
        "What each cue is worth alone.",
        f"The target is found by {alone}, and with nothing hidden {span(found.get_group(accuracy.state.iloc[-1]), 0, '%')}.",
    )
    for finding in [*findings.what_replicates(tables, NATS, "scene"), findings.on_shapley(tables, NATS, "scene")]:
        conclude(*finding)
