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
# A model looks for one photograph among many, by its caption. We spoil the photographs so as to hide their colour,
# shape and texture, and uncover these *cues* one at a time. After the first cue, **commit-once** takes the cue that
# looked second best at the start, while **replanning** looks at what each remaining cue would now add, and takes the
# best. A third rule takes a *fixed second cue*, the one that is best on average. One model chooses the cues, and
# another judges what the choice gained. Gains are in *nats*, the change in the natural log of the right photograph's
# probability. A *scene* sets the right photograph among random others, or among the look-alikes that the model most
# easily takes for it. To check that the test can find a gain at all, we also run it on *control* scenes that were
# picked to favour replanning.
#
# Until now we have *built* our scenes so that the best cue would change. Real objects are not arranged for us, so here
# we ask whether replanning helps with them too.
#
# The default photographs are stamps from Tux Paint, with their own captions, by Bill Kendrick and
# [its contributors](../data/objects/README.md) (GPL-2). Their selection is model-labelled, and used no scores of the
# models under test. To use [your own](../docs/your-photographs.md), write `cvu run 20 -p photos DIR`.

# %% tags=["parameters"]
# Settings for a rerun. None means the default. The captions take the place of template and wordings.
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
photos: str = None  # a folder with class folders or a metadata.csv; by default, the Tux Paint objects

# %%
import numpy as np
import pandas as pd
from scipy.special import softmax

from cvu import lattice, parameters_in, plots, say, search_photos, show, show_figure
from cvu.display.tables import readable
from cvu.evidence import findings
from cvu.experiment import stacked
from cvu.notebook import ask, caution, needs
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
# the caption. Here is one scene, followed by the accuracy over all of them. We get the intervals by resampling
# captions, which takes at least ten captions.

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

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Unlike our drawn attributes, these cues are far from equal. Shape alone found the
# target about 80% of the time, texture about 60%, and colour under 20%. With nothing hidden, it was over 95%.

# %% [markdown]
# ## Does replanning pay?
#
# As in [notebook 6](06_replanning.ipynb), one backbone chooses the cues and another judges them. Then they swap roles,
# so each pair of backbones gives two tests.
#
# Among random objects, the first cue may already settle the search, which leaves nothing for the second to gain. So we
# try three kinds of scene. The judge has no part in picking any of them.
#
# - In **random** scenes, the target's rivals are drawn at random.
# - In **similar** scenes, the rivals are the target's look-alikes: the photographs that the chooser scores highest for
#   its caption.
# - For the **control** scenes, we make 200 random draws, and keep the one in which the chooser has a reversal and the
#   most to gain. The tables call these scenes *built to reverse*. If the judge finds no gain even here, then finding
#   none elsewhere means nothing.
#
# We compare replanning with two baselines. One is commit-once. The harder one is a *fixed second cue*: after a given
# first cue, it always takes the cue that is best on average for the chooser. A gain is **established** if it is larger
# than the margin ε, and its interval excludes zero once we allow for the number of tests.
#
# Finding no gain also means little if there was none to find. So the table gives the most that *could* be gained, which
# is what the judge would get by picking its own second cue. If even that gain is too small to pass the test, a "no"
# tells us nothing.

# %%
kinds = needs(harder.by_kind_of_scene(scored), "Judging a choice takes two unrelated sets of scores.")

# %%
drawn = kinds.assign(direction=kinds.source + " → " + kinds.target)
figure = plots.measures(drawn, ["gain", "over_fixed_cue"], "scenes", hue="direction")
caption = "What replanning gains over commit-once, and over a fixed second cue. The backbone before the arrow chooses."
show_figure(figure, "object_scenes", caption)
about = kinds[["scenes", "source", "target", "after_one_cue", "rate", "fixed_cues", "share"]]
caption = "How hard the scenes are for the judge; then the two cues that the fixed rule takes most, and how often."
show(kinds, "object_scenes", caption, text=findings.in_words(about))

gains = stacked({baseline: harder.over(kinds, baseline) for baseline in harder.BASELINES}, "baseline")
show(gains, "object_gains", "Each gain, and the room that there was for it.", text=findings.in_words(gains))

# %% tags=["hide-input"]
for baseline in harder.BASELINES:
    ask(*harder.answer(kinds, baseline))
choices = len(views.caption) - np.bincount(views.caption).max()
if choices < 2 * (views.n_candidates - 1):
    caution(
        f"A scene takes {views.n_candidates - 1} of as few as {choices} rivals, so the three kinds are much alike. "
        "Bring more photographs, or lower the study's candidates."
    )

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Among random objects there was almost nothing to gain, since one cue usually
# settled the search. Even a perfect choice would have gained under 0.1 nats. Among look-alikes, replanning beat
# commit-once when SigLIP 2 chose the cues and SigLIP judged them, but not clearly the other way round. In the control
# scenes it won both ways.
#
# With the SigLIPs, we could not tell whether replanning beats a fixed second cue, because it did not clearly do so even
# in the control scenes. That rule was hard to beat. It nearly always ended with shape and texture, which together are
# the whole photograph in grey. We had also picked the control scenes to beat commit-once, and not to beat this rule.

# %% [markdown]
# ## Why not just count the reversals?
#
# With real objects we do not know which scenes ought to reverse, so there is no Γ. We can still count reversals, but a
# bare rate needs a control. So we search each random scene a second time, with a caption that fits none of its objects.
#
# Our first plan also asked whether reversals *replicate*, as
# [notebook 19](19_your_evidence.ipynb#does-the-best-cue-change) explains. Where the chooser has a reversal, does the
# judge tend to have the same one? The folded tables have that test, and the others of that plan.

# %%
utilities, every = scored.utilities(MODES), scored.tables()  # the table for notebook 19, and its diagnosis
rates = every["utility_reversals"]
show(rates, "object_reversals", "Scenes (%) that reverse, with the right caption and a wrong one.", across="query")

# %% tags=["hide-input"]
for name, caption, values in [
    ("replication", "Reversals that recur.", ["recurring", "recurring_shuffled", "opposite", "steady", "clear"]),
    ("replanning", "Gains over commit-once.", ["gain", "gain_shuffled", "gain_over_shuffled", "clear"]),
    ("regret", "Whole orders, against the best fixed one.", ["regret", "auc_over_fixed", "clear"]),
]:
    table = every[f"utility_{name}"]
    show(table, f"object_{name}", caption, text=findings.in_words(table, values=values), fold=True)
top1 = stacked({"right": accuracy, "wrong": scored.accuracy(wrong=True)}, "query")
show(top1, "object_control", "Top-1 accuracy (%), by query.", across="query", fold=True)
head = readable(utilities[["condition", "example", "cluster", "state", "utility", "confidence"]].head(8))
show(utilities, "object_utilities", f"The first rows of {len(utilities):,} utilities.", text=head, fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Counting reversals would have misled us. In direct mode, about 70% of the scenes
# reversed under a wrong caption, against 15 to 20% under the right one. The wrong caption's reversals even replicated
# between the two encoders, and replanning gained from them, whereas the right caption's reversals did not replicate. So
# agreement between two models of one family may only show that they see alike.
#
# We also scored whole orders of the three cues, with the right caption. Replanning clearly beat the best fixed order
# when one SigLIP chose, but not when the other did. That test had enough room: the judge's own best orders would have
# gained more than twice the amount that is needed to pass.

# %% [markdown]
# The random scenes were [planned](../data/protocol/evidence.md) first, and
# [the harder ones](../data/protocol/fair_tests.md) after we had seen their results. We added the fixed second cue, and
# the most that could be gained, last of all.
#
# Next: [should tokens be ranked again?](21_token_pruning.ipynb)
