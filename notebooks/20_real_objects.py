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
# So far we have *built* scenes so that the best cue would change. Nobody builds a zebra. Here the objects are
# photographs, and the query is a caption. Does the best cue still change, and is that worth acting on?
#
# The default photographs are stamps from Tux Paint, with their own captions, by Bill Kendrick and [its
# contributors](../data/objects/README.md) (GPL-2). Their selection is model-labelled. `cvu run 20 -p photos DIR` uses
# [yours](../docs/your-photographs.md).

# %% tags=["parameters"]
# Settings for a rerun. None means the default. The captions take the place of template and wordings.
backbones: str = None  # such as siglip or hf:./my-model, with commas between several
base: str = None  # the model that supplies what a checkpoint lacks
study: str = None  # a study file, or a mapping of its keys
seed: int = None  # of the scenes
epsilon: float = 0.05  # the margin of a reversal, in nats
template: str = "T1"  # the wording of the queries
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
from cvu.display.prose import extent, how_many, listed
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
# A photograph cannot be redrawn without its shape, but it can be spoiled. Greyscale hides colour, a blur hides texture,
# and shuffling an 8 × 8 grid of patches hides shape. **The hiding is imperfect,** so read "shape" as "what survives a
# blur and greyscale", and so on.

# %%
if views.album.has_pictures:
    show_figure(plots.gallery(search.examples(4), scale=1.3), "object_views", "Four photographs and their views.")
else:
    say(NO_PICTURES, lead="No pictures:")

# %% [markdown]
# The search is that of [notebook 1](01_setup_validity.ipynb), in direct mode: a softmax over the objects' logits for
# the caption. Here is the first scene, and then all of them. Intervals resample the captions; with under ten there are
# none.

# %% tags=["method"]
name, scores = next(iter(scored.scores.items()))
objects, target = scenes.variant[0], scenes.target[0]
captions = [views.album.photos[photo].caption for photo in objects]
rows = []
for state in lattice.states_by_size(len(views.names))[1:]:
    p = softmax(scores.at(views.crop_of(objects, state), views.caption[objects[target]]))
    rows.append((lattice.state_name(state, views.names), captions[p.argmax()], 100 * p[target], np.log(p[target])))
case = pd.DataFrame(rows, columns=["state", "best guess", "target_probability", "utility"])
show(case, "object_case", f"{name} looks for “{captions[target]}” among {len(captions)} objects.")

# %%
accuracy, chance = scored.accuracy(), 100 / len(objects)
seen = accuracy[accuracy.state != "none"]
label = "top-1 accuracy (%)"
figure = plots.intervals(seen, "accuracy", "state", hue="backbone", panel="mode", line=chance, xlabel=label)
show_figure(figure, "object_accuracy", f"How often the target comes first. The dotted line is chance, {chance:.1f}%.")
show(accuracy, "object_accuracy", "Top-1 accuracy (%).", text=readable(seen, across=["mode", "backbone"]), fold=True)

# %% tags=["hide-input"]
found = accuracy.query("mode == 'direct'").groupby("state").accuracy.agg(lambda each: extent(each, 0, "%"))
say(
    f"Among random objects, the target is found in {listed(f'{found[cue]} by {cue}' for cue in views.names)}, and in {found[accuracy.state.iloc[-1]]} by all."
)

# %% [markdown]
# ## Does replanning pay?
#
# As in [notebook 6](06_replanning.ipynb), one backbone chooses the cues and another judges them, in each *direction*.
# But among random objects, one cue may already settle the search. So we try three kinds of scene, and the judge has no
# part in picking them:
#
# - **random**, as so far;
# - **similar**, in which the rivals are the photographs that the chooser scores highest for the caption;
# - **built to reverse**: of 200 random draws, the one in which the chooser has most to gain. This is the positive
#   control. If the judge finds no gain even there, its finding none elsewhere says nothing.
#
# One baseline is commit-once. The harder one is a *fixed second cue*, the one that serves the chooser best on average.
# A gain is **established** if it exceeds ε and its interval excludes zero, allowing for the number of directions.
#
# Finding no gain means little unless there was one to find. So beside each we give the most that *could* be gained,
# which the judge would get by picking its own second cue, and what a gain needs in order to be established.

# %%
kinds = needs(harder.by_kind_of_scene(scored), "Judging a choice takes two unrelated sets of scores.")

# %%
drawn = kinds.assign(direction=kinds.source + " → " + kinds.target)
figure = plots.measures(drawn, ["gain", "over_fixed_cue"], "scenes", hue="direction")
show_figure(
    figure,
    "object_scenes",
    "What replanning gains over commit-once, and over a fixed second cue. The backbone before the arrow chooses.",
)
about = kinds[["scenes", "source", "target", "after_one_cue", "rate", "fixed_cues", "share"]]
caption = (
    "The three kinds of scene, as the judge finds them, and the two cues that the fixed rule most often ends with."
)
show(kinds, "object_scenes", caption, text=findings.in_words(about))

gains = stacked({baseline: harder.over(kinds, baseline) for baseline in harder.BASELINES}, "baseline")
show(gains, "object_gains", "Each gain, and the room that there was for it.", text=findings.in_words(gains))

# %% tags=["hide-input"]
for baseline in harder.BASELINES:
    conclude(*harder.finding(kinds, baseline))
cramped = gains[gains.possible < gains.needed]
say(
    f"In {how_many(gains.possible < gains.needed, 'comparisons')}, even a perfect choice would gain less than the test needs, so the test cannot tell"
    + (f"; that is among {listed(cramped.scenes)} scenes. " if len(cramped) else ". ")
    + f"The fixed rule ends with {listed(kinds.fixed_cues)} in {extent(kinds.share, 0, '%')} of scenes."
)

# %% [markdown]
# For the Tux Paint objects, shape and texture together are the whole photograph in grey. That nearly settles the search,
# so a rule that ends there leaves less for any other to gain. Our control scenes were picked for a gain over
# commit-once, so we have none that was built to beat the fixed rule.

# %% tags=["hide-input"]
choices = len(views.caption) - np.bincount(views.caption).max()
if choices < 2 * (views.n_candidates - 1):
    caution(
        f"A scene takes {views.n_candidates - 1} of as few as {choices} rivals, so the three kinds are much alike. Bring more photographs, or lower the study's candidates."
    )

# %% [markdown]
# ## Why not just count the reversals?
#
# There is no oracle here, and so no Γ. A bare rate of reversals needs a control, so we ask each random scene for a
# caption that is not its target's. The first plan also asked whether reversals *replicate*: whether the judge repeats
# the chooser's more often than it finds the opposite, or one cue ahead throughout.

# %%
utilities, every = scored.utilities(MODES), scored.tables()  # the table for notebook 19, and its diagnosis
rates = every["utility_reversals"]
show(rates, "object_reversals", "Scenes (%) in which some pair reverses, by query.", across="query")

# %% tags=["hide-input"]
right, wrong = (rates.query(f"mode == 'direct' and query == '{query}'").reset_index() for query in ("right", "wrong"))
lead = "The reversal rate does not reliably tell the two queries apart."
if right.low.isna().all():
    lead = "The two queries were not compared."
elif (wrong.low > right.high).all():
    lead = "A reversal rate alone shows nothing."
elif (wrong.high < right.low).all():
    lead = "A wrong query reverses less."
text = f"In direct mode, some pair reverses in {extent(wrong.rate, 0, '%')} of the scenes with a wrong query, against {extent(right.rate, 0, '%')}."
control = findings.across(every["utility_replanning"]).query("mode == 'direct' and query == 'wrong'")
if len(control) and control.clear.all():
    text += " Replanning even gains across backbones there, so agreement alone shows only that they see alike."
conclude(lead, text)

for query, rows in every["utility_replication"].query("mode == 'direct'").groupby("query"):
    say(
        f"With the {query} query, the judge repeats {extent(rows.recurring, 0, '%')} of the chooser's reversals. They replicate in {how_many(rows.clear, 'directions')}."
    )
whole = findings.across(every["utility_regret"]).query("query == 'right' and mode == 'direct' and policy == 'greedy'")
if len(whole):
    possible, needed = whole.auc_over_fixed + whole.regret, findings.needed(whole, "auc_over_fixed")
    say(
        f"Over a whole search, replanning gains {extent(whole.auc_over_fixed, 2)} in AUC over the best fixed order, which is established in {how_many(whole.clear, 'directions')}. "
        f"Perfect orders would gain {extent(possible, 2)}, and the test needs {extent(needed.clip(lower=search.parameters.epsilon), 2)}."
    )
else:
    say("That takes two unrelated sets of scores.", lead="Nothing was replicated.")

for name, caption in {
    "replication": "Reversals that recur.",
    "replanning": "Gains.",
    "regret": "Whole orders.",
}.items():
    table = every[f"utility_{name}"]
    show(table, f"object_{name}", caption, text=findings.in_words(table.drop(columns="clusters")), fold=True)
top1 = stacked({"right": accuracy, "wrong": scored.accuracy(wrong=True)}, "query")
show(top1, "object_control", "Top-1 accuracy (%), by query.", across="query", fold=True)
head = readable(utilities[["condition", "example", "cluster", "state", "utility", "confidence"]].head(8))
show(utilities, "object_utilities", f"The first of {len(utilities):,} utilities.", text=head, fold=True)

# %% [markdown]
# Backbones of one family, such as the two SigLIPs, are likely to share their mistakes. The random scenes were
# [planned](../data/protocol/evidence.md) first, [the harder ones](../data/protocol/fair_tests.md) after their results,
# and the fixed second cue and the room for a gain came last.
#
# Next: [should tokens be ranked again?](21_token_pruning.ipynb)
