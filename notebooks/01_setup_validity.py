# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 1. From pixels to utility
#
# Before we ask how a model ranks its cues, we should know whether it can see them at all. So we show it one cue at a
# time, and check that the objects which match the query get higher scores than those which do not.
#
# On the way there, this notebook shows what a backbone is given, and how its scores become a utility.
#
# The paper does not publish its drawings or its vocabulary, and it gives only one of its ten wordings of the query. Nor
# does it say how many objects in a scene share each of the target's attributes. So we chose those ourselves, and you
# can replace them with [a file of your own](../docs/your-design.md). We inferred the counts of objects from the paper's
# results. We also tried them on both SigLIPs, with other drawings, before we settled on them, so they were not chosen
# blind.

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

from cvu import lattice, parameters_in, plots, protocol, say, show, show_figure, start
from cvu.analysis import inspection, validity
from cvu.backbones import observers
from cvu.display.answers import counted
from cvu.display.prose import extent, listed, tally
from cvu.notebook import ask, needs, not_run
from cvu.scores import Scores
from cvu.study import is_frozen
from cvu.study.scenes import count_table

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Pictures and queries
#
# A *crop* is the picture of one object. A view that shows a single cue is *isolated*, and these are its crops.

# %%
show_figure(plots.gallery(run.stimuli.isolated_examples()), "vocabulary", "Each value of each attribute, alone.")

# %% [markdown]
# A crop depends only on the values that are visible, so there are few distinct crops, however many scenes there are. A
# query can be put in several *wordings*, called T1, T2 and so on; we use the first unless we say otherwise. The
# backbone scores each crop against each query once, and every number in the study is then a look-up in that **score
# table**.

# %% tags=["hide-input"]
say(f"The table has {len(run.stimuli.crops):,} crops and {len(run.stimuli.queries):,} queries.")
examples = run.stimuli.queries.drop_duplicates("template")[["template", "query"]]
show(examples, "wording_examples", "One query in each wording.", fold=True)

# %% [markdown]
# ## One scene, from logits to U
#
# An encoder's logit is the cosine between its embeddings of the crop and of the query, times a scale that it has
# learned. With one cue, we look up each object's crop in that view. With several, there are two ways, called **modes**:
#
# - **direct**: draw the cues together, and look up that crop;
# - **additive**: add up the logits of the isolated views.
#
# A backbone in one mode is a **condition**. Here are both modes, for the scene of Figure 1 and the first two cues.

# %% tags=["method"]
# `run` holds the study, and each backbone's score table.
name, scores = next(iter(run.scores.items()))
scene = inspection.first_reversal(run)
query, target = run.stimuli.query_index(scene, run.template)[0], scene.target[0]


def direct(state: int) -> np.ndarray:
    """Each object's logit in the view of a state. With nothing to see, they are all alike."""
    if state == 0:
        return np.zeros(len(scene.values[0]))
    return scores.logit[run.stimuli.crop_index(scene, state)[0], query]


def additive(state: int) -> np.ndarray:
    """The sum over the state's cues. Cue k alone is the state `1 << k`."""
    return direct(0) + sum(direct(1 << cue) for cue in lattice.members(state))


# %% tags=["hide-input"]
first, second = run.names[:2]
columns = {f"{first} alone": direct(0b01), f"{second} alone": direct(0b10)}
logits = pd.DataFrame(columns | {"both, additive": additive(0b11), "both, direct": direct(0b11)})
logits.insert(0, "object", [", ".join(run.stimuli.describe(values).values()) for values in scene.values[0]])
rivals = logits.drop(target).sort_values("both, direct", ascending=False, kind="stable")[:6]
caption = f"The logits of {name} for “{run.stimuli.queries['query'][query]}”: the target, and then its closest rivals."
show(pd.concat([logits.loc[[target]], rivals]), "scene_logits", caption)

# %% [markdown]
# The softmax gives each object a probability in proportion to the exponential of its logit. So only the differences
# between logits matter, and objects that look the same in a view share their probability equally. The utility is the
# log of the target's share:
#
# $$U = \text{logit}_{\text{target}} - \log \sum_{\text{objects}} e^{\text{logit}}$$


# %% tags=["method"]
def utility(logits: np.ndarray, target: int) -> float:
    return logits[target] - np.logaddexp.reduce(logits)


states = lattice.states_by_size(len(run.names))
by_hand = {
    "additive": [utility(additive(state), target) for state in states],
    "direct": [utility(direct(state), target) for state in states],
}

for mode, U in by_hand.items():  # the package gives the same
    assert np.allclose(U, run.utilities(scene)[name, mode][0, states])

# %% tags=["hide-input"]
labels = pd.Index([lattice.state_name(state, run.names) for state in states], name="state")
oracle = {"candidates": scene.counts[0, states], "the oracle": scene.oracle[0, states]}
table = pd.DataFrame(oracle | {f"{name}, {mode}": U for mode, U in by_hand.items()}, labels)
show(table, "scene_by_hand", "U in each state of that scene, in nats. Zero is certainty.")

# %% [markdown]
# From here on, `run.utilities()` does this for every scene and condition.
#
# ## Scenes that are built to reverse, and scenes that are not
#
# Scenes come from *regimes*, which set how many objects share each of the target's values. A scene is **positive** if
# the oracle has a reversal in it, and **negative** otherwise; the paper says *oracle-positive* and *oracle-negative*.
# There are four built-in regimes:
#
# - **Colour strongest** is positive. Few objects share the target's colour, and all of those share its shape too. So
#   shape looks good at first, and is useless once colour is known. **Shape strongest** swaps those two.
# - **Matched singleton** is negative. Each single cue leaves equally many candidates, so there is no order to reverse.
# - **Weak complementary** is negative. Each cue alone leaves many candidates, and any two together leave few. The cues
#   may differ in worth, but none overtakes another.
#
# The figure shows one scene of each regime, with its objects in a line. Each bar marks the objects that share one of
# the target's values. If the bar for colour lies inside the bar for shape, then shape adds nothing once colour is
# known.

# %%
figure = plots.overlaps(run.stimuli, run.scenes.first_of_each_regime())
show_figure(figure, "regimes", "The first scene of each regime, with its target boxed.")

# %% tags=["hide-input"]
by_regime = count_table(run.study, run.scenes).groupby(run.scenes.regime, sort=False)
ranges = by_regime.agg(lambda counts: extent(counts, 0)).iloc[:, 1:-1].rename_axis("regime")
show(ranges, "regime_counts", "The candidates that each state leaves, over a regime's scenes.")
predicted = validity.oracle_predictions(run)
show(predicted, "oracle_predictions", "Scenes in which the oracle reverses each pair.", fold=True)
say(f"{run.scenes.positive.sum():,} of the {len(run.scenes):,} scenes are positive.")


# %% [markdown]
# ## Can the backbone see the cues?
#
# A backbone that cannot tell red from green has nothing to say about what colour is worth. So each backbone has to pass
# a **validity check**. In each scene we show one cue alone. We then take every pair of objects in which one matches the
# query on that cue and the other does not, and count how often the match gets the higher logit.
#
# A tie counts as half, so guessing gives 50%. Each cue has to reach 75%, which is halfway to perfect. If a backbone
# falls short, the later notebooks still show its numbers, but give it no verdict.


# %% tags=["method"]
def outscores(scores: Scores, cue: int) -> float:
    """In percent, over the pairs of all scenes."""
    queries = run.stimuli.query_index(run.scenes, run.template)[:, None]
    logits = scores.logit[run.stimuli.crop_index(run.scenes, 1 << cue), queries].round(9)  # [scene, object]
    matches = run.scenes.values[..., cue] == run.scenes.query[:, [cue]]
    wins = pairs = 0
    for logit, is_match in zip(logits, matches):
        leads = logit[is_match, None] - logit[~is_match]
        wins += (leads > 0).sum() + (leads == 0).sum() / 2
        pairs += leads.size
    return 100 * wins / pairs if pairs else np.nan


by_hand = [outscores(scores, cue) for cue in range(len(run.names))]
assert np.allclose(by_hand, scores.outscoring(run.template), equal_nan=True)  # the package gives the same

# %% tags=["hide-input"]
checked = validity.check(run)
caption = "The validity check: how often (%) a match outscores a mismatch."
show(checked, "validity", caption, across="cue", values="outscores")
ask(
    "Can the model see every cue?",
    counted(run.valid.values(), run.valid),
    {"How often a matching object gets the higher score (75% is needed)": extent(checked.outscores, 0, "%")},
)

# %% [markdown]
# That is the form of every answer in this book. A question is tested several times, here once for each backbone. The
# answer is **yes** if every test shows the effect, **no** if none does, and **mixed** otherwise. There is **no
# verdict** if the tests cannot tell. A range such as 90–95% runs from the lowest result to the highest.
#
# A check is only useful if something can fail it. So we try it on formulas that see no picture. One scores at random,
# and we call it *noise*. The others detect every attribute perfectly, except for one.

# %%
failing = observers.labelled({"noise": observers.noise(run.stimuli)}) | observers.blind_to_each(run.stimuli)
controls = validity.check(run.with_scores(failing))
show(controls, "validity_controls", "The same check, on formulas that should fail.", across="cue", values="outscores")

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Both passed easily: for every cue, the match won in over 97% of pairs. Noise
# failed on every cue, and each of the other formulas failed on just the cue that it is blind to.

# %% [markdown]
# ## The paper's own check
#
# The paper checks something slightly different: can the backbone *name* each cue? It gives neither its texts nor its
# threshold, so those here are ours.
#
# We show an object with one cue in view, and offer a **probe** for each value: "the red object", "the green object" and
# so on. The probe with the highest logit is the backbone's answer. *Balanced accuracy* is how often that answer is
# right, with each value counted equally. For the cue in view, it has to be at least halfway from chance to 100%.
#
# We also ask about the hidden attributes, where the backbone should only be guessing. A view *leaks* if the backbone
# names a hidden attribute clearly more than 10 points above chance. Our drawn crops cannot leak, but pictures of your
# own may.

# %%
selectivity = needs(validity.selectivity(run), "The paper's own check needs scores for the probes.")

# %%
figure = plots.heatmaps(selectivity, "accuracy", "view", "probe", panel="backbone")
show_figure(figure, "selectivity", "The diagonal should be high, and the rest at chance.")
show(selectivity, "selectivity", "Those accuracies. “Pictures” counts the distinct crops behind a view.", fold=True)
show(validity.probe_leads(run), "confusion", "How close each value comes to being misread.", fold=True)

# %% tags=["hide-input"]
own, hidden = selectivity[selectivity.intended], selectivity[~selectivity.intended]
ask(
    "Can it also name what it sees, such as “red”, as the paper requires?",
    counted(own.passes, own.backbone),
    {
        "Accuracy at naming the cue in view": extent(own.accuracy, 0, "%"),
        "Distinct pictures behind each accuracy": extent(own.pictures, 0),
        "Of the attributes that those pictures hide, those that it can name (it should name none)": tally(
            ~hidden.passes
        ),
    },
)
if unprobed := [name for name, each in run.scores.items() if not each.has_probes]:
    not_run(f"The paper's own check, for {listed(unprobed)}. It needs scores for the probes.")

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Both named every value correctly, and nothing leaked. That is less impressive than
# it sounds, since each cue has at most 6 distinct pictures.

# %% [markdown]
# Why have two checks? The paper's check compares several texts on one picture, whereas the search compares several
# pictures under one text. A model that is too fond of one probe misnames many pictures, and may still rank them
# perfectly. A model may also name a cue when it is asked about that alone, and overlook it in a long query. We had
# planned to rely on the paper's check. We changed to our own after SmolVLM-500M misnamed pictures that it could rank
# ([notebook 18](18_generative.ipynb)), and the SigLIPs overlooked a cue that they could name
# ([notebook 15](15_more_evidence.ipynb)).
#
# ## Three checks of the machinery
#
# The first check is that nobody has changed the design. The scenes, queries and rules were *frozen* before these
# drawings were scored, which means that we committed them with their hashes.
#
# The second is the size of the logits. A softmax picks out an object only if its logit leads by several units. Cosines
# or probabilities differ by less than 1, so if they were passed as logits, every object would look about equally
# likely.
#
# The third is the bookkeeping. If each scene has exactly one target, then an object that is drawn at random should be
# the target as often as chance says.

# %% tags=["hide-input"]
checks = protocol.verify(extensions=False)
frozen = checks[checks["item"].str.contains("protocol/paper|protocol/claims")]
spreads, uniform = validity.logit_spreads(run), validity.uniform_target(run)
caption = f"The frozen files, of which {tally(frozen.status == 'ok')} match their hashes."
show(frozen.assign(sha256=frozen.sha256.str[:12]), "freeze", caption, fold=True)
show(spreads, "logit_spread", "The spread of a query's logits over the fully visible crops.", fold=True)
show(uniform, "uniform_target", "How often a random object is the target.", fold=True)
if not is_frozen(run.study):
    say("This run has another study or seed than the frozen one.")

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The hashes matched, and the logits had a standard deviation of about 5. The third
# check gave us a scare: our random draws hit the target 3.5% of the time, and their interval missed the expected 4%. So
# we also checked every object, in place of a random sample. That gave exactly 4%, which shows that the scenes are right
# and the sample was unlucky.

# %% [markdown]
# Next: [do reversals happen where they should?](02_confirmation.ipynb)
