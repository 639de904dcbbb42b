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
# Before asking how a backbone ranks its cues, we should know what it is shown, how its scores become a utility, and
# whether it can see the cues at all.
#
# The paper does not publish its drawings, its vocabulary, nine of its ten wordings or the counts behind its scenes.
# Those below are this project's, or those of your study file. We inferred the counts from the paper's results, and
# tried them on both SigLIPs with other drawings, before we fixed them.

# %% tags=["parameters"]
# Settings for a rerun. None means the default.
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

# %%
import numpy as np
import pandas as pd

from cvu import conclude, lattice, parameters_in, plots, protocol, say, show, show_figure, start
from cvu.analysis import inspection, validity
from cvu.backbones import observers
from cvu.display.prose import NO_VERDICT, answer, extent, how_many, listed
from cvu.notebook import needs, not_run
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
# - **Matched singleton** is negative. Every cue leaves equally many candidates, so there is no order to reverse.
# - **Weak complementary** is negative. Each cue leaves many candidates and each pair few, in an order that does not
#   flip.

# %%
caption = "The first scene of each regime, with its objects in a line and its target boxed. A bar marks the objects that share one of the target's values. Where one bar lies within another, the longer adds nothing after the shorter."
show_figure(plots.overlaps(run.stimuli, run.scenes.first_of_each_regime()), "regimes", caption)

# %% tags=["hide-input"]
by_regime = count_table(run.study, run.scenes).groupby(run.scenes.regime, sort=False)
ranges = by_regime.agg(lambda counts: extent(counts, 0)).iloc[:, 1:-1].rename_axis("regime")
show(ranges, "regime_counts", "The candidates that each state leaves, over a regime's scenes.")
show(
    validity.oracle_predictions(run), "oracle_predictions", "Scenes in which the oracle reverses each pair.", fold=True
)
say(f"{run.scenes.positive.sum():,} of the {len(run.scenes):,} scenes are positive.")

# %% [markdown]
# ## Can the backbone see the cues?
#
# The search compares pictures under one query, so our **validity check** does the same. In each scene we show one cue
# alone, and take every pair of objects in which one matches the query on that cue and the other does not. How often
# does the match get the higher logit? A tie counts as half, so chance is 50%. Each cue has to reach 75%, halfway to
# perfect, and a backbone that falls short gets no verdict.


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
passing = [name for name, is_valid in run.valid.items() if is_valid]
conclude(
    answer(run.valid.values(), "The cues can be seen.", f"Only {listed(passing)} can see every cue.", NO_VERDICT),
    f"With one cue in view, a match outscores a mismatch in {extent(checked.outscores, 0, '%')} of pairs.",
)

# %% [markdown]
# A check needs cases that fail it. Here are two kinds of formula that see no picture: random *noise*, and a detector
# that is perfect on every attribute but one.

# %%
failing = observers.labelled({"noise": observers.noise(run.stimuli)}) | observers.blind_to_each(run.stimuli)
controls = validity.check(run.with_scores(failing))
show(controls, "validity_controls", "The same check, on formulas that should fail.", across="cue", values="outscores")

# %% [markdown]
# ## The paper's own check
#
# The paper asks something else: can each cue be *named*? It gives neither its texts nor its threshold, so those here
# are ours. We classify every object of an isolated view by the **probe** that fits it best: "the red object", "the green
# object" and so on. *Balanced accuracy* is the mean, over an attribute's values, of how often that value is recognised.
# On a view's own attribute we ask for halfway from chance to 100%. On a hidden attribute it should be at chance, and the
# view *leaks* if it is clearly more than 10 points above. Drawn crops cannot leak, but pictures of your own may.
#
# The two checks can disagree, because this one compares texts on one picture, which the search never does. A model
# that likes one probe a little too much misnames every picture, and may still rank the pictures perfectly. And a model
# may name a cue when it is asked about that alone, yet lose it in a long query. The first happens in [notebook
# 18](18_generative.ipynb), and the second in [notebook 15](15_more_evidence.ipynb). We moved our verdicts to the check
# above only after seeing that. On the paper's three cues, both SigLIPs pass both.

# %%
selectivity = needs(validity.selectivity(run), "The paper's own check needs scores for the probes.")

# %%
figure = plots.heatmaps(selectivity, "accuracy", "view", "probe", panel="backbone")
show_figure(figure, "selectivity", "The diagonal should be high, and the rest at chance.")
show(selectivity, "selectivity", "Those accuracies. “Pictures” counts the distinct crops behind a view.", fold=True)
show(validity.probe_leads(run), "confusion", "How close each value comes to being misread.", fold=True)

# %% tags=["hide-input"]
own, hidden = selectivity[selectivity.intended], selectivity[~selectivity.intended]
conclude(
    f"The paper's own check is passed in {how_many(own.passes, 'cases')}.",
    f"Shown alone, a cue's values are named with a balanced accuracy of {extent(own.accuracy, 0, '%')}, though on only {extent(own.pictures, 0)} distinct pictures for each cue. "
    f"A hidden attribute leaks in {how_many(~hidden.passes, 'tests')}.",
)
if unprobed := [name for name, each in run.scores.items() if not each.has_probes]:
    not_run(f"The paper's own check, for {listed(unprobed)}. It needs scores for the probes.")

# %% [markdown]
# ## Three checks of the machinery
#
# These are for the record. The scenes, queries and rules were *frozen*: committed with their hashes before these
# drawings were scored. The logits should spread by about 5, since cosines or probabilities in their place would flatten
# every utility. And an object that is drawn at random should be the target as often as chance says.

# %% tags=["hide-input"]
checks = protocol.verify(extensions=False)
frozen = checks[checks["item"].str.contains("protocol/paper|protocol/claims")]
spreads, uniform = validity.logit_spreads(run), validity.uniform_target(run)
show(frozen.assign(sha256=frozen.sha256.str[:12]), "freeze", "The frozen files.", fold=True)
show(spreads, "logit_spread", "The spread of a query's logits over the fully visible crops.", fold=True)
show(uniform, "uniform_target", "How often a random object is the target.", fold=True)

covered = "" if is_frozen(run.study) else ", but this run has another study or seed"
luck = (
    ""
    if uniform.eval("low <= expected <= high").all()
    else ", which is outside the draw's 95% interval, as happens by luck once in twenty"
)
say(
    f"The hash matches for {how_many(frozen.status == 'ok', 'files')}{covered}. The logits spread by {extent(spreads.logit_sd, 1)}. "
    f"A random object is the target in {uniform.drawn[0]:.2f}% of draws, against {uniform.expected[0]:.2f}% expected{luck}. Taking every object once gives {uniform.exhaustive[0]:.2f}%."
)

# %% [markdown]
# Next: [do reversals happen where they should?](02_confirmation.ipynb)
