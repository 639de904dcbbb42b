# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 18. Does it hold for a model that answers questions?
#
# *Beyond the paper.*
#
# An encoder gives a picture and a text one number, from two vectors that never meet before the end. A
# generative model reads both together, and replies in words. To study it in the same way, we ask it whether
# the picture shows the query, and look at the first token of its reply:
#
# $$\text{logit} = \log P(\text{yes}) - \log P(\text{no})$$
#
# Everything after that is unchanged. The model still sees one object at a time, and never a history.
#
# The default is SmolVLM-256M, whose scores are shipped. **Its vision tower is itself a SigLIP.** So it is
# another kind of model, but no stranger to our encoders, and agreement between them is *not* the paper's
# claim of transfer between OpenCLIP and SigLIP. The question and the [plan](../data/protocol/generative.md)
# were frozen before it was scored on these scenes.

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
generative: str = "smolvlm"  # the backbone to set beside the others, such as vlm:./my-model

# %%
import pandas as pd

from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import comparison, contrast, families, replanning, semantic, sensitivity, tracking, validity
from cvu.display import marks
from cvu.display.prose import answer, extent, how_many, listed
from cvu.notebook import include, needs

run = start(**parameters_in(globals()))
model = include(run, generative)

# %% [markdown]
# ## Can it see, and can it search?
#
# A reversal means nothing if the model cannot read the cues, so that comes first. Does it reply with yes
# or no at all? Can it name each cue, seen alone? The pass mark is halfway from chance to 100%.

# %%
for line in families.how_asked(model):
    say(line)

# %%
twins = families.with_centred(model)  # raw and centred, as the next section explains
encoders = {name: scores for name, scores in run.scores.items() if name not in twins}
raw = run.with_scores(model.scores | encoders)

selectivity = validity.selectivity(raw)
own_cue = selectivity[selectivity.intended].drop(columns=["probe", "intended"])
show(own_cue, "generative_validity", "Each isolated view, read with the probes of its own attribute.")
show(selectivity, "generative_selectivity", "Each view on every attribute.", fold=True)

# %% [markdown]
# Naming one cue is easier than finding an object by three. With all the evidence in view, how often does
# the target come first? We give this twice for the generative model, for a reason that follows at once.

# %%
everyone = run.with_scores(twins | encoders)
control = contrast.derangement(everyone)
intact = control[control.queries == "intact"].drop(columns="queries")
found = ["backbone", "mode", "top1", "top1_low", "top1_high"]
show(intact[found], "generative_accuracy", "Top-1 accuracy (%) with all the evidence.", across="mode")
say(f"Guessing would give {100 / run.study.candidates:.1f}%.")

# %% [markdown]
# ## Some pictures get a yes whatever is asked
#
# The search compares *different pictures* under one question. So it suffers if the model simply likes to
# say yes to some of them. Here is that **yes-bias** at its most extreme: the object with the lowest mean
# logit over all the queries, and the one with the highest. We ask each for itself, and for the other.
# The object that is asked for should lead the other, and by about as much in both cases.

# %%
name, scores = next(iter(raw.scores.items()))
logit = scores.of_whole_objects(run.template)  # [object, query]
is_own = run.stimuli.matches(run.template).all(axis=-1)  # where the query describes the object
queries = run.stimuli.queries["query"].to_numpy()[run.stimuli.queries_of([run.template])]

bias = logit.mean(axis=1)
centred = logit - bias[:, None]

objects = [bias.argmin(), bias.argmax()]
asked = is_own[objects].argmax(axis=1)
case = pd.DataFrame(
    [(queries[q], queries[is_own[o].argmax()], logit[o, q], bias[o], centred[o, q]) for q in asked for o in objects],
    columns=["asked for", "shown", "logit", "its mean", "centred"],
)
show(case, "yes_bias_case", f"Two objects and two questions, as {name} scores them.")

# %% [markdown]
# Subtracting each picture's mean is called **centring**, and `centred:` in front of any backbone does it.
# It uses no labels, but it does use every query of the wording, which a system that is asked one question
# would not have. So it is a second view of the model, and does not replace the first.

# %%
figure = plots.yes_bias(families.bias_by_object(everyone))
caption = "Each column is one whole object. The search is easiest where the orange dots stand above the grey bars. Each panel has its own scale."
show_figure(figure, "yes_bias", caption)
show(families.bias(raw), "yes_bias", "The objects' means, and how much of the difference between objects they explain.")

# %% [markdown]
# ## Do its reversals follow the design?
#
# This is the test of [notebook 2](02_confirmation.ipynb). R+ is the share of scenes with a reversal among
# those built to have one, R− among the others, and Γ is their difference.

# %%
gamma = contrast.confirmation(everyone)
show(gamma, "generative_gamma", "The reversal contrast, raw beside centred.")
figure = plots.intervals(gamma, "gamma", "backbone", panel="mode")
show_figure(figure, "generative_gamma", "Γ for each kind of model.")

# %% [markdown]
# Raw and centred scores share their scenes, so their difference has an interval of its own. A second
# wording tells whether the result hangs on the first.

# %%
effect = families.centring_effect(everyone)
show(effect, "centring_effect", "Γ centred minus Γ raw.", fold=True)

by_wording = contrast.wordings(everyone)
shared = by_wording[by_wording.template.isin(scores.templates)]
show(shared, "generative_wordings", "Γ (pp) under each wording.", across="template", values="gamma", fold=True)

# %% [markdown]
# One more doubt, **added after the results were seen**. A yes-or-no logit may have a smaller range than an
# encoder's, and Γ depends on that range ([notebook 12](12_design_sensitivity.ipynb)). So we also stretch
# every backbone's logits to the same spread. Beside Γ we put the oracle tracking of [notebook
# 17](17_counting.ipynb), whose slope is 1 if a model's leads move as the counts demand, and 0 if they ignore them.

# %%
stretched = sensitivity.scale_free_gamma(everyone)
show(stretched, "generative_scale_free", "Γ (pp) as scored, and scale-free.", across="logits", values="gamma")
tracked = tracking.beside_gamma(comparison.scale_free(everyone))
show(tracked, "generative_tracking", "Oracle tracking, scale-free.", values=["slope", "correlation"])

# %% [markdown]
# ## Are they the right reversals?
#
# Γ could be positive for a wrong reason, so the paper's three controls follow. First, the **pairs** of
# [notebook 3](03_pair_breakdown.ipynb): the oracle names the two cues that should swap.

# %%
pairs = contrast.pair_rates(everyone)
figure = plots.intervals(
    pairs, "rate", ["pair", "history"], hue="backbone", panel="mode", beside="oracle", joiner=" after "
)
show_figure(figure, "generative_pairs", "How often each pair of cues reverses.")
show(pairs, "generative_pairs", "The rates in the figure.", fold=True)

pair_level = contrast.pair_level(everyone)
show(pair_level, "generative_pair_level", "Pairs that the model reverses (%).", across="oracle", values="rate")

# %% [markdown]
# Second, the **semantic target** of [notebook 4](04_semantic_target.ipynb). In one scene, the best cue
# should change with what is sought. The baseline is the best that a rule can do without reading the query.

# %%
target = semantic.table4(everyone)
show(
    target,
    "generative_semantic_target",
    "Agreement with the oracle's action.",
    values=["agreement", "baseline", "improvement"],
)

# %% [markdown]
# Third, the **derangement** of [notebook 5](05_derangement.ipynb). With another scene's query, the contrast
# should vanish. A yes-bias is the same under any query, so this control matters more here than for an encoder.

# %%
deranged = control[control.queries == "deranged"].drop(columns="queries")
show(
    deranged,
    "generative_derangement",
    "With a query that describes nothing in the scene.",
    values=["rr_positive", "rr_negative", "gamma", "top1"],
)

# %% [markdown]
# ## Does replanning transfer between the two kinds?
#
# As in [notebook 6](06_replanning.ipynb), one model chooses the cues and another judges the choice. The
# gain is that of reranking after the first cue, over keeping the first ranking, in the *judge's* nats.
#
# That is easy to beat, so two baselines stand beside it: a random second cue, and a fixed rule that takes the
# last attribute second, which these scenes flatter. The table also has replanning under deranged queries. That is
# another task, on another scale, so only its sign can be compared.

# %%
transfer = needs(families.transfer(everyone, twins), "Transfer needs the generative model and one other backbone.")

# %%
gains = replanning.beside_baselines(transfer.query("rule != 'deranged queries'"))
layout = {"hue": "rule", "panel": "source_mode", "joiner": " → ", "xlabel": "gain over commit-once (the judge's nats)"}
figure = plots.intervals(gains, "gain", ["source_backbone", "target_backbone"], **layout)
show_figure(figure, "generative_replanning", "The model before the arrow chooses, and the one after it judges.")
show(transfer, "generative_replanning", "Each baseline, and replanning's paired difference from it.", fold=True)

# %% [markdown]
# ## What to believe

# %%
model = needs(model)


# %%
def ours(table):
    """The generative model's rows, raw and centred."""
    return table[table.backbone.isin(families.with_centred(model))]


def both_ways(table, column, unit=""):
    rows = ours(table)
    is_raw = rows.backbone == name
    return f"{extent(rows[column][is_raw], 1, unit)} raw and {extent(rows[column][~is_raw], 1, unit)} centred"


def beside(table, column, unit=""):
    rows = table[table.backbone.isin(encoders)]
    return f", against {extent(rows[column], 1, unit)} for {listed(encoders)}" if encoders else ""


# %%
checks = ours(own_cue)
sees = answer(checks.passes, "It can name each cue", "It cannot name every cue", "It cannot name the cues")
searches = (ours(intact).top1 >= 100 - validity.MOST_MISSES).all()
conclude(
    f"{sees if len(checks) else 'Its validity was not checked'}; it {'usually finds' if searches else 'often misses'} the target.",
    f"With all the evidence, {name} ranks it first in {both_ways(intact, 'top1', '%')}{beside(intact, 'top1', '%')}."
    + ("" if searches else " Its other results may therefore reflect its eyesight more than its kind."),
)

# %%
ours = needs(not validity.failed_views(model) and ours, f"{name} fails the validity check, so it gets no verdicts.")

# %%
follows = answer(
    ours(gamma).low > 0,
    "Its reversals follow the design.",
    "Its reversals do not reliably follow the design.",
    "Its reversals do not follow the design.",
)
conclude(
    follows,
    f"Γ is {both_ways(gamma, 'gamma')}{beside(gamma, 'gamma')}. It is clearly positive in {how_many(ours(gamma).low > 0)}, "
    f"and clearly negative in {(ours(gamma).high < 0).sum() or 'none'}. Centring clearly raises it in {how_many(ours(effect).low > 0, 'modes')}. "
    f"Stretched to a common scale, in the check that was added later, it is {both_ways(stretched[stretched.logits == 'scale-free'], 'gamma')}, "
    f"with a tracking slope of {extent(ours(tracked).slope, 2)}.",
)

# %%
hit, stray = (ours(pair_level[pair_level.oracle == label]) for label in ["oracle reverses", "oracle does not"])
conclude(
    answer(
        ours(target).low > 0,
        "Its choice of cue follows the target.",
        "Its choice of cue follows the target only in some conditions.",
        f"It chooses cues {'worse' if (ours(target).high < 0).all() else 'no better'} than a rule that ignores the query.",
    ),
    f"It agrees with the oracle in {extent(ours(target).agreement, 0, '%')} of cases, and the best such rule in {extent(target.baseline, 0, '%')}. "
    f"The pairs that the oracle names reverse clearly more often than the others in {how_many(hit.low.to_numpy() > stray.high.to_numpy())}. "
    + (f"With wrong queries, Γ is {extent(ours(deranged).gamma, 0)}." if len(deranged) else ""),
)

# %%
for direction, rows in transfer[~marks.fails(transfer)].groupby("transfer", sort=False):
    fixed, wrong = rows[rows.rule.str.startswith("best first")], rows[rows.rule == "deranged queries"]
    pays = answer(
        (fixed.gain_low > 0) & (fixed.low > 0),
        "replanning beats both commit-once and the fixed rule",
        "replanning beats both commit-once and the fixed rule only in places",
        "replanning never beats both commit-once and the fixed rule",
    )
    conclude(
        f"When {direction}, {pays}.",
        f"Replanning gains {extent(fixed.gain, 2, ' nats')}, clearly in {how_many(fixed.gain_low > 0, 'transfers')}. The fixed rule gains {extent(fixed.baseline_gain, 2)}."
        + (
            f" Wrong queries gain clearly in {how_many(wrong.baseline_gain_low > 0, 'transfers')}."
            if len(wrong)
            else ""
        ),
    )

# %% [markdown]
# This is one model, asked one question. It does not speak for generative models in general, least of all
# for larger ones. To try another: `cvu run 18 -p generative vlm:org/name`, as the
# [how-to](../docs/your-generative-model.md) explains.
