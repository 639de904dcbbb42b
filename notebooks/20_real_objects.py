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
# are photographs, and the query is a caption. Does the best cue still change, and is that worth
# acting on? We start with scenes of random objects, and then make the search harder.
#
# `cvu run 20 -p photos DIR` runs this notebook on [photographs of yours](../docs/your-photographs.md). The
# default ones are stamps from Tux Paint, with their own captions, by Bill Kendrick and
# [its contributors](../data/objects/README.md) (GPL-2). Their selection is model-labelled. It was frozen
# before scoring, with the hiding and the scenes, and the [plan](../data/protocol/evidence.md) before any score
# was seen. The harder scenes have a [later plan](../data/protocol/fair_tests.md).

# %% tags=["parameters"]
# Settings for a rerun. None means the default. The captions take the place of template and wordings.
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
photos: str = None  # a folder with class folders or a metadata.csv; by default, the Tux Paint objects

# %%
import numpy as np
import pandas as pd
from scipy.special import softmax

from cvu import conclude, lattice, parameters_in, plots, say, search_photos, show, show_figure
from cvu.display.columns import NATS
from cvu.display.prose import extent, listed
from cvu.display.tables import readable
from cvu.evidence import findings
from cvu.experiment import stacked
from cvu.notebook import caution, needs
from cvu.photos import harder
from cvu.photos.views import NO_PICTURES
from cvu.scores import MODES

search = search_photos(photos, **parameters_in(globals()))
views, scenes = search.views, search.views.scenes
scored = needs(search)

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
    show_figure(plots.gallery(search.examples(4), scale=1.3), "object_views", "Four photographs and their views.")
else:
    say(NO_PICTURES, lead="No pictures:")

# %% [markdown]
# ## One search, by hand
#
# The backbone scores each object's view against the caption, and a softmax turns the scores into a guess.
# The utility U is the log-probability of the target, as in the rest of the study. Here is the first scene.

# %%
name, scores = next(iter(scored.scores.items()))
objects, target = scenes.variant[0], scenes.target[0]
captions = [views.album.photos[photo].caption for photo in objects]
rows = []
for state in lattice.states_by_size(len(views.names))[1:]:
    p = softmax(scores.at(views.crop_of(objects, state), views.caption[objects[target]]))
    rows.append((lattice.state_name(state, views.names), captions[p.argmax()], 100 * p[target], np.log(p[target])))
case = pd.DataFrame(rows, columns=["state", "best guess", "target_probability", "utility"])
show(case, "object_case", f"{name} looks for “{captions[target]}” among {len(captions)} objects.")

# %% [markdown]
# ## How much does each view give away?
#
# *Direct* scores the view of a state, as above. *Additive* sums the logits of its single cues, and so never
# sees the whole photograph. With nothing known, the accuracy is chance. Intervals are 95%, and resample
# captions, each with all the scenes in which it is sought. With under ten captions there are none.

# %%
accuracy, chance = scored.accuracy(), 100 / len(objects)
seen = accuracy[accuracy.state != "none"]
figure = plots.intervals(
    seen, "accuracy", "state", hue="backbone", panel="mode", line=chance, xlabel="top-1 accuracy (%)"
)
show_figure(figure, "object_accuracy", f"How often the target comes first. The dotted line is chance, {chance:.1f}%.")
show(accuracy, "object_accuracy", "Top-1 accuracy (%).", text=readable(seen, across=["mode", "backbone"]))

# %% [markdown]
# ## From photographs to a table of utilities
#
# Every scene now has a utility in every state, and a *confidence*: the top object's probability. That is all that
# [notebook 19](19_your_evidence.ipynb) needs. We hand it the table, with the backbones as its conditions.
# The two modes of one backbone share their scores for single cues, so they cannot check each other, and we analyse them apart. Direct mode is primary.

# %%
utilities = scored.utilities(MODES)
head = readable(utilities[["condition", "example", "cluster", "state", "utility", "confidence"]].head(4))
show(utilities, "object_utilities", f"The first of {len(utilities):,} rows.", text=head)

every = scored.tables()  # `cvu.analyse_utilities` for each mode, and for the control below
PRIMARY = "query == 'right' and mode == 'direct'"
tables = {name: table.query(PRIMARY).drop(columns=["query", "mode"]) for name, table in every.items()}

# %%
deltas, shapley = tables["utility_deltas"], tables["utility_shapley"]
caption = (
    "Mean Δ, with a box on the best cue. A thick box marks a state in which the Shapley ranking picks a worse one."
)
show_figure(plots.delta_map(tables), "object_deltas", caption)
show(deltas, "object_deltas", "Mean Δ (nats).", across="cue", fold=True)
show(shapley, "object_shapley", "Shapley values (nats).", across="condition")

# %% [markdown]
# ## Does a wrong query reverse too?
#
# Those were means, and single scenes can still differ. Before we count their reversals, we need a control.
# Each scene keeps its objects and its target, but is asked for a caption that is not the target's, and if
# possible not in the scene at all. No cue can help with that, so whatever it shows is no sign of useful evidence.

# %%
top1 = stacked({"right": accuracy, "wrong": scored.accuracy(wrong=True)}, "query")
top1 = top1[top1.state == accuracy.state.iloc[-1]].drop(columns="state")
show(top1, "object_control", "Top-1 accuracy (%) with all the evidence, by query.", across="query")
rates = every["utility_reversals"]
show(rates, "object_reversals", "Scenes (%) in which some pair reverses, by query.", across="query")

# %% [markdown]
# ## Does replanning pay?
#
# To *replan* is to choose the second cue afresh, once the first is known. Its *gain* is over keeping the first ranking, as in
# [notebook 6](06_replanning.ipynb). A backbone that judges its own choice always gains, so one backbone, the *source*, chooses,
# and another is the *judge*. But among random objects one cue may already settle the search, and then nothing is left to gain.
# So we try three kinds of scene:
#
# - **Random**, as so far.
# - **Similar**: the distractors are the photographs that the source scores highest for the caption, seen whole.
# - **Built to reverse**: of 200 random draws, the one that reverses for the source with the most to gain. This is the
#   *positive control*. If the judge finds no gain even there, its finding none elsewhere says nothing.
#
# The judge's scores never choose a scene, and every number below is the judge's. After seeing the gains we added a
# harder baseline: a *fixed second cue*, the one that serves the source best on average after that first cue.

# %%
kinds = needs(harder.by_kind_of_scene(scored), "Judging a choice takes two backbones that are not twins.")

# %%
drawn = kinds.assign(direction=kinds.source + " → " + kinds.target)
figure = plots.measures(drawn, ["after_one_cue", "rate", "gain"], "direction", hue="scenes", pitch=0.7)
show_figure(
    figure,
    "object_scenes",
    "The probability P of the right object, how often cues swap, and what replanning gains. The backbone before the arrow chooses.",
)
shown = readable(kinds.drop(columns="clusters").rename(columns={"target": "judge"}))
show(kinds, "object_scenes", "The three kinds of scene. The saved table calls the judge the target.", text=shown)

choices = len(views.caption) - np.bincount(views.caption).max()
if choices < 2 * (views.n_candidates - 1):
    caution(
        f"A scene takes {views.n_candidates - 1} of as few as {choices} distractors, so the three kinds are much alike. Bring more photographs, or lower the study's candidates."
    )

# %% [markdown]
# The first plan had only the random scenes. Its other tests, which [notebook 19](19_your_evidence.ipynb) explains, are folded
# here. Under a wrong query the utilities spread differently, so compare only the *signs* of the gains.

# %%
replication, replanning = every["utility_replication"], every["utility_replanning"]
shares = ["recurring", "recurring_shuffled", "opposite", "steady"]
show(replication, "object_replication", "How often the judge finds a reversal too.", values=shares, fold=True)
show(replanning, "object_replanning", "Replan minus commit-once.", fold=True)
show(every["utility_regret"].query("query == 'right'"), "object_regret", "The regret of each policy.", fold=True)
say(" ".join(lead for lead, _ in findings.what_replicates(tables, NATS, "scene")), lead="In random scenes:")

# %% [markdown]
# ## What to believe
#
# All of this is in direct mode, and a range runs over the backbones. Backbones of one family, such as the two SigLIPs,
# are likely to share their mistakes. A gain counts if it is above the margin ε and, where it shows in only some
# directions, survives a correction for their number.

# %%
conclude(*harder.finding(kinds))

# %%
found = accuracy.query("mode == 'direct'").groupby("state").accuracy.agg(lambda each: extent(each, 0, "%"))
alone = listed(f"{found[cue]} by {cue}" for cue in views.names)
worth = extent(shapley.groupby("condition").shapley.sum(), 1, " nats")
conclude(
    "What the cues are worth.",
    f"In random scenes, the target is found in {alone}, and in {found[accuracy.state.iloc[-1]]} by all; chance is {chance:.0f}%. Together the cues change U by {worth}, which is the scale for any gain.",
)
conclude(*findings.on_shapley(tables, NATS, "scene"))

# %%
right, wrong = (rates.query(f"mode == 'direct' and query == '{query}'").reset_index() for query in ("right", "wrong"))
lead = "The reversal rate does not reliably tell the two queries apart."
if right.low.isna().all():
    lead = "The two queries were not compared."
elif (wrong.low > right.high).all():
    lead = "A reversal rate alone shows nothing."
elif (wrong.high < right.low).all():
    lead = "A wrong query reverses less."
text = f"With a wrong query, some pair reverses in {extent(wrong.rate, 0, '%')} of the random scenes, against {extent(right.rate, 0, '%')}."
control = findings.across(replanning).query("mode == 'direct' and query == 'wrong'")
if len(control) and control.clear.all():
    text += " Replanning even gains across backbones there, so agreement alone shows only that they see alike."
conclude(lead, text)
