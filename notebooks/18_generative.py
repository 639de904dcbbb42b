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
# A generative model reads a picture and a text together, and replies in words. To study it as we did the encoders, we
# ask it whether the picture shows the query, and look at the first token of its reply:
#
# $$\text{logit} = \log P(\text{yes}) - \log P(\text{no})$$
#
# Everything after that is unchanged, except that the *question* matters. The default model is SmolVLM-256M. Its vision
# tower is itself a SigLIP, so it is no stranger to our encoders.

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
generative: str = "smolvlm"  # the backbone to set beside the others, such as probes:vlm:./my-model

# %%
import numpy as np
import pandas as pd

from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import contrast, questions, replanning, semantic, tracking, validity
from cvu.display import marks
from cvu.display.prose import extent, how_many, listed
from cvu.experiment import Experiment
from cvu.extra_backbone import both_questions
from cvu.notebook import announce, needs

run = start(**parameters_in(globals()))
plain, fair = both_questions(run, generative)
for question, each in {"plain": plain, "fair": fair}.items():
    announce(each, f"The {question} question")
model = needs(plain or fair)

# %% tags=["hide-input"]
name, scores = next(iter(model.scores.items()))
selectivity = validity.selectivity(model.with_scores({name: scores}))
show(selectivity, "generative_selectivity", "The paper's own check, with probes.", fold=True)
if len(selectivity):
    say(
        f"Shown one cue alone, {name} names it with a balanced accuracy of {extent(selectivity.accuracy[selectivity.intended], 0, '%')}."
    )
if answers := model.scorers[0].record().get("model", {}).get("yes_or_no"):
    say(f"On average, yes and no take {answers:.2%} of the probability of its first token.")

# %% [markdown]
# ## The plain question is unfair
#
# The **plain question** names the whole query, whatever the picture shows. Shown a red blob, and asked for the red
# striped triangle, an honest model says no, just as it does to a green blob. An encoder only measures likeness, and so
# gives credit for a partial match. Call a picture *fitting* if all that it shows agrees with the query. The search
# needs those to stand out.


# %% tags=["method"]
def fitting_pictures(model: Experiment) -> pd.DataFrame:
    stimuli, asked = model.stimuli, model.stimuli.queries_of([model.template])
    logit, shown = next(iter(model.scores.values())).logit[:, asked], stimuli.shown  # −1 is a hidden attribute
    fits = ((shown[:, None] == stimuli.asked[asked]) | (shown[:, None] < 0)).all(axis=-1)  # [picture, query]
    rows = []
    for n_shown in range(1, len(model.names) + 1):
        among = (shown >= 0).sum(axis=1, keepdims=True) == n_shown
        fitting, others = logit[among & fits], logit[among & ~fits]
        rows.append((n_shown, 100 * (fitting > 0).mean(), fitting.mean() - others.mean()))
    return pd.DataFrame(rows, columns=["attributes shown", "says_yes", "fit_lead"])


# %%
plain_scores = needs(plain)

# %%
refusals = fitting_pictures(plain_scores)
show(refusals, "plain_question", "The plain question, put to fitting pictures.")

# %% tags=["hide-input"]
say(
    f"With one attribute in view, it says yes to {refusals.says_yes[0]:.0f}% of them, and they stand out by {extent(refusals.fit_lead[:1], 1, ' logits')}. Every reversal starts from such views."
)

# %% [markdown]
# ## Ask about what it can see
#
# The **fair question** asks about each visible attribute apart, with that attribute's probe, and adds up the logits.
# `probes:` in front of any backbone does this. Here is one picture, by hand.

# %%
fair_scores = needs(fair)

# %% tags=["method"]
summed, pictures, scene = next(iter(fair_scores.scores.values())), run.stimuli, run.scenes[:1]
crop = pictures.crop_index(scene, 0b011)[0, scene.target[0]]  # its target, with two attributes in view
probes = [pictures.probe_index(k)[scene.query[0, k]] for k in (0, 1)]

for probe in probes:
    print(f"“{pictures.queries['query'][probe]}”: {summed.logit[crop, probe]:.2f}")
assert np.isclose(summed.logit[crop, probes].sum(), summed.logit[crop, pictures.query_index(scene, run.template)[0]])

# %% tags=["hide-input"]
alone = fitting_pictures(fair_scores).iloc[0]
say(
    f"That picture shows only {listed(pictures.describe(pictures.shown[crop]).values())}, and its logit is the sum of the two. "
    f"Under this question, a fitting picture with one attribute in view stands out by {extent([alone.fit_lead], 1, ' logits')}."
)

# %% [markdown]
# Some pictures also get a yes more readily, whatever is asked. **Centring** subtracts each picture's mean over the
# queries. That uses every query, which a system that is asked just one would not have, so we give the *raw* scores too.
# Each of these forms has to pass the [validity check](01_setup_validity.ipynb#can-the-backbone-see-the-cues) by itself.

# %% tags=["hide-input"]
ours = run.with_scores(plain.scores | fair.scores)
CHECK = "The validity check: how often (%) a match outscores a mismatch. “Probes” marks the fair question."
if ours:
    show(validity.check(ours), "generative_validity", CHECK, across="cue", values="outscores")

# %%
results = needs(questions.results(plain, fair))

# %%
figure = plots.intervals(results, "gamma", ["question", "logits"], hue="queries", panel="mode")
show_figure(figure, "generative_gamma", "Γ under each question, with the scene's own query and with a wrong one.")
show(
    results,
    "generative_derangement",
    "Those values, and how often the target is found.",
    values=["gamma", "top1"],
    fold=True,
)

others = {other: each for other, each in run.scores.items() if other not in plain.scores | fair.scores}
everyone = run.with_scores(plain.scores | fair.scores | others)
show(
    contrast.confirmation(everyone),
    "generative_gamma",
    "Γ, beside the other backbones'.",
    across="mode",
    values="gamma",
)
conclude(*questions.finding(results))

# %% [markdown]
# The [first plan](../data/protocol/generative.md), which had only the plain question, also called for the tests of
# notebooks 3, 4 and 6.

# %% tags=["hide-input"]
centring = pd.concat(questions.gamma_difference(each, *reversed(each.scores)) for each in (plain, fair) if each)
table4, tracked = semantic.table4(ours), tracking.beside_gamma(everyone.scale_free())
gains = replanning.baselines(everyone)
gains = gains[gains.source_backbone.isin(others) != gains.target_backbone.isin(others)]

for question, each in {"plain": plain, "fair": fair}.items():
    if valid := [name for name, is_valid in each.valid.items() if is_valid]:
        picks, follows = table4[table4.backbone.isin(valid)], tracked[tracked.backbone.isin(valid)]
        fixed = gains[gains.rule.str.startswith("best first") & ~marks.fails(gains)]
        fixed = fixed[fixed.source_backbone.isin(valid) | fixed.target_backbone.isin(valid)]
        beats = f" Replanning beats both commit-once and a fixed rule in {how_many(fixed.eval('gain_low > 0 and low > 0'), 'transfers')}."
        say(
            f"For {listed(valid)}, the best cue follows the target in {how_many(picks.low > 0)}. Once rescaled, which we had not planned, the leads follow the counts in {how_many(follows.follows)}. "
            f"In direct mode they correlate with the counts at {extent(follows.later_correlation[follows['mode'] == 'direct'], 2)}."
            + (beats if len(fixed) else ""),
            lead=f"The {question} question.",
        )

show(centring, "centring_effect", "Γ centred minus Γ raw.", fold=True)
show(contrast.wordings(ours), "generative_wordings", "Γ (pp) by wording.", across="template", values="gamma", fold=True)
show(contrast.pair_level(ours), "generative_pair_level", "Pairs that it reverses (%).", across="oracle", fold=True)
show(table4, "generative_semantic_target", "Agreement with the oracle's best cue.", fold=True)
show(gains, "generative_replanning", "Replanning's gain, beside its controls.", fold=True)
show(
    tracked,
    "generative_tracking",
    "Oracle tracking, scale-free.",
    values=["later_correlation", "rms", "follows"],
    fold=True,
)

# %% [markdown]
# ## A model that nobody had looked at
#
# We thought of the fair question after the plain one had failed. That can explain, but cannot confirm. So we [froze
# three predictions](../data/protocol/fair_tests.md) for SmolVLM-500M, and only then scored it. Each is tested in both
# modes, and by that plan they count only if it passes the paper's own check, with probes.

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
show(confirmation, "generative_confirmation", "Its Γ under each question.", values=["gamma", "top1"], fold=True)

# %% tags=["hide-input"]
conclude(questions.verdict(predictions, unseen[1]), questions.finding(confirmation)[1])
raw, centred = unseen[1].scores
misread = validity.probe_leads(unseen[1].with_scores({raw: unseen[1].scores[raw]})).query("probe_lead < 0")
show(misread, "generative_misread", "The values that it misnames.", fold=True)

# %% [markdown]
# **Added later.** The paper's check compares probes on one picture, which the search never does. We have since moved
# every other verdict to a check in the search's own direction, and this is what that says.

# %% tags=["hide-input"]
checked = validity.check(run.with_scores(unseen[0].scores | unseen[1].scores))
show(checked, "generative_later_validity", CHECK, across="cue", values="outscores")
predicted = checked[checked.backbone == centred]
say(
    f"The scores that the prediction was about, those of {centred}, {'pass' if predicted.passes.all() else 'fail'} with {extent(predicted.outscores, 0, '%')}. "
    "But we chose this check after seeing them, so it changes nothing about the prediction."
)

# %% [markdown]
# Under the fair question *we* combine the attributes, by adding. So it can show that a model reads each cue well enough
# for the counts to matter, but not that the model combines them. The SmolVLMs are small, and of one family; the
# [how-to](../docs/your-generative-model.md) runs another.
#
# Next: [does it matter on real things?](20_real_objects.ipynb)
