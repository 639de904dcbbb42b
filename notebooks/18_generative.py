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
# Everything after that is unchanged, except that the *question* turns out to matter. Our [first
# plan](../data/protocol/generative.md) asked an unfair one, and found next to nothing. This notebook shows why, asks a
# fair one, and then tries that on a model which nobody had looked at, under a [second plan](../data/protocol/fair_tests.md).
#
# The default is SmolVLM-256M, whose scores are shipped. **Its vision tower is itself a SigLIP**, so it is another kind
# of model, but no stranger to our encoders.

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
generative: str = "smolvlm"  # the backbone to set beside the others, such as probes:vlm:./my-model

# %%
import numpy as np
import pandas as pd

from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import comparison, contrast, questions, replanning, semantic, tracking, validity
from cvu.display import marks
from cvu.display.prose import extent, how_many, listed
from cvu.notebook import announce, both_questions, needs

run = start(**parameters_in(globals()))
plain, fair = both_questions(run, generative)  # each has the model's scores, raw and centred, if they are at hand
for question, each in {"plain": plain, "fair": fair}.items():
    announce(each, f"The {question} question", validity_too=False)
model = needs(plain or fair)

# %% [markdown]
# ## Can it see?
#
# A reversal means nothing if the model cannot read the cues. So, as in [notebook 1](01_setup_validity.ipynb), we show it
# each cue alone, and see which *probe* it prefers: "the red object", "the green object" and so on.

# %%
name, scores = next(iter(model.scores.items()))
selectivity = validity.selectivity(model.with_scores({name: scores}))
own_cue = selectivity[selectivity.intended].drop(columns=["probe", "intended"])
show(own_cue, "generative_validity", "A view passes if it gets halfway from chance to 100%.")
show(selectivity, "generative_selectivity", "Each view on every attribute.", fold=True)

if answers := model.scorers[0].record().get("model", {}).get("yes_or_no"):
    say(f"On average, yes and no take {answers:.2%} of the probability of its first token.")

# %% [markdown]
# ## Why the plain question fails
#
# The **plain question** names the whole query, whatever the picture shows. But most pictures hide something. Shown a red
# blob, and asked for the red striped triangle, an honest model says no, just as it does to a green blob. An encoder cannot
# say no: it only measures likeness, and so gives credit for a partial match.
#
# Call a picture *fitting* if all that it shows agrees with the query. The search needs those to stand out.


# %%
def fitting_pictures(model):
    """How the model's raw logits treat the pictures that fit a query, by the number of attributes in view."""
    asked, shown = run.stimuli.queries_of([run.template]), run.stimuli.shown
    logit = next(iter(model.scores.values())).logit[:, asked]  # [picture, query]
    fits = ((shown[:, None] == run.stimuli.asked[asked]) | (shown[:, None] < 0)).all(axis=-1)
    rows = []
    for n_shown in range(1, len(run.names) + 1):
        among = (shown >= 0).sum(axis=1, keepdims=True) == n_shown
        fitting, others = logit[among & fits], logit[among & ~fits]
        rows.append((n_shown, 100 * (fitting > 0).mean(), fitting.mean() - others.mean()))
    return pd.DataFrame(rows, columns=["attributes shown", "says_yes", "fit_lead"])


plain_scores = needs(plain)

# %%
refusals = fitting_pictures(plain_scores)
show(refusals, "plain_question", "The plain question, put to fitting pictures.")
say(
    f"With one attribute in view, it says yes to {refusals.says_yes.iloc[0]:.0f}% of the fitting pictures, and they lead the others by "
    f"{extent(refusals.fit_lead[:1], 1, ' logits')}. With all in view, that is {refusals.says_yes.iloc[-1]:.0f}% and {extent(refusals.fit_lead[-1:], 1)}."
)

# %% [markdown]
# Every reversal starts from what single cues are worth. If those views barely differ, Γ has little to measure, however well
# the model sees.
#
# ## Ask about what it can see
#
# The **fair question** asks about each visible attribute apart, with that attribute's probe, and adds up the logits. A
# hidden attribute is not asked about. `probes:` in front of any backbone does this. Here is one picture, by hand.

# %%
fair_scores = needs(fair)

# %%
summed, pictures = next(iter(fair_scores.scores.values())), run.stimuli
scene = run.scenes[:1]
crop = pictures.crop_index(scene, 0b011)[0, scene.target[0]]  # its target, with two attributes in view
query = pictures.query_index(scene, run.template)[0]

probes = [pictures.probe_index(k)[scene.query[0, k]] for k in (0, 1)]
case = pd.DataFrame({"probe": pictures.queries["query"][probes], "logit": summed.logit[crop, probes]})
assert np.isclose(case.logit.sum(), summed.logit[crop, query])

seen = listed(pictures.describe(pictures.shown[crop]).values())
show(
    case,
    "fair_question",
    f"The search is for “{pictures.queries['query'][query]}”, and this picture shows only {seen}.",
)
alone = fitting_pictures(fair_scores).iloc[0]
say(
    f"So its score is {extent([case.logit.sum()], 2)}. With one attribute in view, the model now says yes to {alone.says_yes:.0f}% of the fitting pictures, and they "
    f"lead by {extent([alone.fit_lead], 1, ' logits')}. Only that lead matters to the search, since a softmax ignores the level."
)

# %% [markdown]
# One nuisance remains. The search compares *different pictures* under one query, and some pictures get a yes more readily
# whatever is asked. **Centring** subtracts each picture's mean over the queries, and `centred:` in front of a backbone
# does it. It uses no labels, but it does use every query, which a system that is asked just one would not have. So we
# give the raw scores too.
#
# Now the test of [notebook 2](02_confirmation.ipynb). Γ is the share of scenes with a reversal among those built to have
# one, minus that among the others. Its control is that of [notebook 5](05_derangement.ipynb): with a *deranged* query,
# which describes nothing in the scene, the contrast should vanish.

# %%
results = needs(questions.results(plain, fair))

# %%
figure = plots.intervals(results, "gamma", ["question", "logits"], hue="queries", panel="mode")
show_figure(
    figure, "generative_gamma", f"Γ for {name.removeprefix('probes ')} under each question, beside its control."
)

others = {other: each for other, each in run.scores.items() if other not in plain.scores | fair.scores}
everyone = run.with_scores(plain.scores | fair.scores | others)
show(
    contrast.confirmation(everyone),
    "generative_gamma",
    "Γ, beside that of the other backbones.",
    across="mode",
    values="gamma",
)
show(
    results,
    "generative_derangement",
    "The figure's numbers, and how often the target is found.",
    values=["gamma", "top1"],
    fold=True,
)

# %% [markdown]
# ## Does it hold for a model that nobody had looked at?
#
# We thought of the fair question after the plain one had failed, and tried it on the same model. That can find an
# explanation, but cannot confirm it. So we froze three predictions for SmolVLM-500M's centred scores, and only then scored
# it. All three have to hold in both modes, and the model has to pass the validity check, or there is no verdict.

# %%
unseen = both_questions(run, questions.CONFIRMING)
predictions = needs(questions.predictions(*unseen), questions.OFF_PLAN)

# %%
show(
    predictions,
    "generative_predictions",
    "The frozen predictions. In the last, the number is the rise in Γ.",
    across="mode",
)
confirmation = questions.results(*unseen)
figure = plots.intervals(confirmation, "gamma", ["question", "logits"], hue="queries", panel="mode")
show_figure(figure, "generative_confirmation", f"The same figure for {questions.CONFIRMING}.")
show(confirmation, "generative_confirmation", "Its numbers.", values=["gamma", "top1"], fold=True)

# %% [markdown]
# And can it see? Here are the single cues that it misreads, if there are any.

# %%
raw = confirmation.query("question == 'fair'").backbone.iloc[0]
checked = run.with_scores({raw: unseen[1].scores[raw]})
misread = validity.probe_leads(checked).query("probe_lead < 0")
show(misread, "generative_misread", "Each value whose own probe loses to a rival.")
for failure in validity.failed_views(checked).values():
    say(
        f"It fails the validity check ({'; '.join(failure)}). That check compares probes on one picture, while the search compares pictures under one probe, "
        "so a liking for one probe can fail it and do the search no harm. But we saw that only afterwards, and the rule stands."
    )

# %% [markdown]
# ## The first plan's other tests
#
# It also called for the paper's further tests, which are folded here under each question: the pairs of [notebook
# 3](03_pair_breakdown.ipynb), the targets of [4](04_semantic_target.ipynb), and the replanning of [6](06_replanning.ipynb),
# where one kind of model chooses and the other judges. The last table came later. It stretches all logits to one scale, and
# applies the oracle tracking of [notebook 17](17_counting.ipynb).

# %%
ours = everyone.with_scores(plain.scores | fair.scores)
centring = pd.concat(questions.gamma_difference(each, *reversed(each.scores)) for each in (plain, fair) if each)
show(centring, "centring_effect", "Γ centred minus Γ raw.", fold=True)
show(
    contrast.wordings(ours),
    "generative_wordings",
    "Γ (pp) under each wording.",
    across="template",
    values="gamma",
    fold=True,
)
show(
    contrast.pair_level(ours),
    "generative_pair_level",
    "Pairs that it reverses (%).",
    across="oracle",
    values="rate",
    fold=True,
)

target = semantic.table4(ours)
columns = ["agreement", "baseline", "improvement"]
show(target, "generative_semantic_target", "Agreement with the oracle's best cue.", values=columns, fold=True)

gains = replanning.baselines(everyone)
gains = gains[gains.source_backbone.isin(others) != gains.target_backbone.isin(others)]
is_wrong = gains.rule == "deranged queries"  # another task, on another scale, so only its sign can be compared
gains.loc[is_wrong, ["gain_difference", "low", "high"]] = np.nan
show(gains, "generative_replanning", "Replanning's gain, and its lead over each baseline.", fold=True)

tracked = tracking.beside_gamma(comparison.scale_free(everyone))
columns = ["gamma", "later_correlation", "rms", "follows"]
show(tracked, "generative_tracking", "Γ and oracle tracking, scale-free.", values=columns, fold=True)

# %%
for question, each in {"plain": plain, "fair": fair}.items():
    if each and not validity.failed_views(each):
        picks, follows = target[target.backbone.isin(each.scores)], tracked.follows[tracked.backbone.isin(each.scores)]
        fixed = gains[gains.rule.str.startswith("best first") & ~marks.fails(gains)]
        fixed = fixed[fixed.source_backbone.isin(each.scores) | fixed.target_backbone.isin(each.scores)]
        beats = f" Replanning beats both commit-once and a fixed rule in {how_many(fixed.eval('gain_low > 0 and low > 0'), 'transfers')}."
        say(
            f"Its best cue follows the target in {how_many(picks.low > 0)}, and its leads follow the counts in {follows.sum() or 'none'}."
            + (beats if len(fixed) else ""),
            lead=f"The {question} question.",
        )

# %% [markdown]
# ## What to believe

# %%
conclude(*questions.finding(results))

# %%
_, numbers = questions.finding(confirmation)
conclude(questions.verdict(predictions), numbers)

# %% [markdown]
# The fair question has a price. *We* combine the attributes, by adding, so it shows that a model reads each cue well enough
# for the counts to matter, and not that the model combines them. And the two SmolVLMs are small, and of one family.
#
# To try another: `cvu run 18 -p generative probes:vlm:org/name`, as the [how-to](../docs/your-generative-model.md) explains.
