# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 1. Setup and validity
#
# Before asking how an encoder ranks its evidence, we should know what it is shown, and whether it can see
# that evidence at all.
#
# The paper does not publish its drawings, its vocabulary, nine of its ten wordings or the counts behind
# its scenes. Those below are this project's, or those of your study file.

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

# %%
import numpy as np
import pandas as pd

from cvu import conclude, parameters_in, plots, protocol, say, show, show_figure, start
from cvu.analysis import contrast, validity
from cvu.display.prose import extent, how_many, whether
from cvu.experiment import stacked
from cvu.notebook import needs
from cvu.study import is_frozen
from cvu.study.scenes import count_table

run = start(**parameters_in(globals()))

# %% [markdown]
# ## The vocabulary
#
# A *crop* is the picture of one object. These are the crops of the isolated views, each of which shows
# one attribute and hides the rest.

# %%
show_figure(
    plots.gallery(run.stimuli.isolated_examples()),
    "vocabulary",
    "Each value of each attribute, as its isolated view shows it.",
)

# %% [markdown]
# A crop depends only on the values that are visible, so there are few distinct crops, however many scenes
# there are. We score each crop against each query once. Every number in the study is then a look-up in
# that one **score table**.

# %%
say(f"The table has {len(run.stimuli.crops):,} crops and {len(run.stimuli.queries):,} queries.")
show(
    run.stimuli.queries.drop_duplicates("template")[["template", "query"]],
    "wording_examples",
    "One query in each wording, and one of the probes that test perception.",
)

# %% [markdown]
# That speed has a price. New scenes are new *arrangements* of the same pictures, so our intervals, which
# resample scenes, leave out any uncertainty due to the drawings. [Notebook
# 12](12_design_sensitivity.ipynb) measures that part.
#
# ## Regimes, and what the oracle predicts
#
# Scenes come from *regimes*, which set how many objects share each of the target's attributes. The
# built-in ones are these:
#
# - **Colour strongest**: few objects share the target's colour, and all of those share its shape too. So shape
#   looks good at first, and is useless once colour is known. **Shape strongest** is the reverse. These scenes are
#   built to reverse: they are **oracle-positive**.
# - **Matched singleton**: every attribute leaves equally many candidates, so there is no order to
#   reverse.
# - **Weak complementary**: each attribute leaves many candidates and each pair few, in an order that does
#   not flip. These last two are **oracle-negative**.

# %%
examples = run.scenes.first_of_each_regime()
caption = "The first scene of each regime, with its objects in a line and its target boxed. A bar marks the objects that share one of the target's values. Where one bar lies within another, the longer adds nothing after the shorter."
show_figure(plots.overlaps(run.stimuli, examples), "regimes", caption)

counts = count_table(run.study, examples).set_index(examples.regime).reset_index(names="regime")
show(counts, "regime_examples", "Candidates that match the target in each state of those scenes.", fold=True)

# %% [markdown]
# The oracle needs only these counts. For each pair of cues and each history, in how many scenes does it
# reverse the pair? In the paper it never reverses colour and shape, and reverses each pair with texture in
# 400 scenes.

# %%
show(validity.oracle_predictions(run), "oracle_predictions", "The oracle's reversals.")
say(f"{run.scenes.positive.sum():,} of the {len(run.scenes):,} scenes are oracle-positive.")

# %% [markdown]
# The regimes differ in more than their overlaps. A count for one cue may occur in only one kind of scene, and so give
# the label away. Then a model could seem to follow the design by reacting to that count. To see how much this matters,
# we also take the next notebook's measure, Γ, on just the scenes whose count occurs under both labels. It is the share
# of positive scenes in which a model has a reversal, minus that of negative ones. (This check came after the results.)

# %%
labels, unsettled, rows = pd.Series(run.scenes.positive), {}, []
for k, cue in enumerate(run.names):
    share_positive = labels.groupby(run.scenes.counts[:, 1 << k]).transform("mean")
    is_open = share_positive.between(0, 1, inclusive="neither").to_numpy()
    rows.append((cue, (~is_open).sum(), 100 * np.maximum(share_positive, 1 - share_positive).mean()))
    if is_open.any():
        unsettled[cue] = contrast.confirmation(run, run.scenes[is_open])
tells = pd.DataFrame(rows, columns=["count", "scenes whose label it settles", "labels_guessed"])
show(tells, "count_tells", "How far one count gives the label away.")
say(
    f"One count settles the label in {extent(tells.iloc[:, 1], 0)} of the {len(run.scenes):,} scenes, depending on the cue, "
    f"and guessing from it is right in {extent(tells.labels_guessed, 0, '%')}."
)
unsettled = needs(unsettled, "Each count settles every label, so no scenes are left to compare.")

# %%
rest = stacked(unsettled, "count")
show(
    rest,
    "gamma_where_unsettled",
    "Γ on the scenes that a count leaves open.",
    across="count",
    values="gamma",
    fold=True,
)
conclude(
    whether(
        rest,
        rest.low > 0,
        "The contrast does not rest on one count",
        "No contrast is shown where one count leaves the label open",
    ),
    f"Where a count occurs under both labels, Γ is {extent(rest.gamma, 0)}, against {extent(contrast.confirmation(run).gamma, 0)} in all the scenes.",
)

# %% [markdown]
# ## The freeze
#
# The scenes, the oracle's counts, the queries, the wrong queries of notebook 5 and the rules by which
# notebook 7 first judged the paper's claims were committed, with their SHA-256 hashes, before any encoder saw
# them. We check that those files are intact and that the code still generates them. `cvu verify` does the
# same from a shell.

# %%
checks = protocol.verify(extensions=False)
frozen = checks[checks["item"].str.contains("protocol/paper|protocol/claims")]
show(frozen.assign(sha256=frozen.sha256.str[:12]), "freeze", "The frozen protocol.", fold=True)
say(f"The hash matches for {how_many(frozen.status == 'ok', 'files')}.")
if not is_frozen(run.study):
    say("This run uses another study or seed, which the freeze does not cover.")

# %% [markdown]
# ## Can the encoders see the evidence?
#
# We classify every object of an isolated view by asking which *probe* fits it best: "the red object",
# "the green object" and so on. *Balanced accuracy* is the mean, over an attribute's values, of how often
# that value is recognised. Each view is tested against each attribute's probes.
#
# - On its own attribute, a view **passes** if it gets at least halfway from chance to 100%.
# - On a hidden attribute it should be at chance. It is flagged as **leaking** if its whole interval lies
#   more than 10 points above chance.

# %%
selectivity = needs(validity.selectivity(run), "The validity check needs scores for the probes.")

# %%
figure = plots.heatmaps(selectivity, "accuracy", "view", "probe", panel="backbone")
show_figure(figure, "selectivity", "The diagonal should be high, and the rest at chance.")
show(selectivity, "selectivity", "Selectivity. “Pictures” counts the distinct crops behind a view.", fold=True)

# %% [markdown]
# Drawn crops cannot leak, since a hidden attribute is simply not drawn. That flag matters for pictures of
# your own that were made from real objects.
#
# The diagonal rests on very few distinct pictures, so even 100% says little. It tells more to ask how close
# each picture comes to being misread.

# %%
own, hidden = selectivity[selectivity.intended], selectivity[~selectivity.intended]
leads = validity.probe_leads(run)
figure = plots.intervals(leads, "probe_lead", "shown", hue="backbone", panel="view", pitch=0.2)
show_figure(figure, "confusion", "How far the right probe leads the best wrong one. Left of zero is a misreading.")
show(leads, "confusion", "Each value, its closest rival, and the lead on its worst picture.", fold=True)

# %% [markdown]
# ## Two checks of the machinery
#
# A softmax is sensitive to the scale of its logits. Encoders spread them by about 5; cosines or
# probabilities passed off as logits spread far less, and flatten every utility.

# %%
show(validity.logit_spreads(run), "logit_spread", "The spread of a query's logits over the fully visible crops.")

# %% [markdown]
# Last, a uniformly drawn object should be the one that the query names once in as many draws as there are
# objects. This tests our bookkeeping, not a model.

# %%
uniform = validity.uniform_target(run)
show(uniform, "uniform_target", "The uniform-target check.")
say(
    f"The interval {'contains' if uniform.eval('low <= expected <= high').all() else 'misses'} the expected rate; a 95% interval misses by luck once in twenty. "
    f"Taking every object once, which involves no luck, gives {uniform.exhaustive[0]:.2f}%."
)

# %% [markdown]
# ## Summary

# %%
conclude(
    whether(own, own.passes, "The cues can be seen", "The cues cannot be seen"),
    f"Alone, they are named with a balanced accuracy of {extent(own.accuracy, 0, '%')}, on {extent(own.pictures, 0)} distinct pictures for each cue. "
    f"A hidden attribute leaks in {how_many(~hidden.passes, 'tests')}.",
)
