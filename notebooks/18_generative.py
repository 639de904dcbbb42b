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
# A generative model reads a picture and a text together, and replies in words. We can run the same search with it, by
# asking whether each picture shows what we are looking for, and scoring how much it prefers "yes" to "no". But a
# picture with hidden attributes never shows the whole query. So we also ask about each visible attribute separately,
# with a short *probe*, and add up the answers. We also *centre* the scores, which removes the model's tendency to say
# yes to some pictures whatever is asked. We devised this on a small model, and then predicted that it would work on a
# larger one.
#
# The score is read from the first token of the reply:
#
# $$\text{logit} = \log P(\text{yes}) - \log P(\text{no})$$
#
# The default model is SmolVLM-256M. It sees pictures through a SigLIP, so it is a relative of our encoders.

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
generative: str = "smolvlm"  # the backbone to set beside the others, such as probes:vlm:./my-model

# %%
import numpy as np
import pandas as pd

from cvu import parameters_in, plots, say, show, show_figure, start
from cvu.analysis import contrast, questions, replanning, semantic, tracking, validity
from cvu.display.answers import range_of
from cvu.display.prose import tally
from cvu.experiment import Experiment
from cvu.extra_backbone import both_questions
from cvu.notebook import announce, ask, describe_run, needs

run = start(**parameters_in(globals()))
plain, fair = both_questions(run, generative)
for question, each in {"plain": plain, "fair": fair}.items():
    announce(each, f"The {question} question")
model = needs(plain or fair)

# %% [markdown]
# First we check that the model can name each cue, and that it really answers yes or no.

# %% tags=["hide-input"]
name, scores = next(iter(model.scores.items()))
describe_run(f"the generative model is {name}. The other models are here for comparison.")
selectivity = validity.selectivity(model.with_scores({name: scores}))
show(selectivity, "generative_selectivity", "The paper's own check, with probes.", fold=True)
if answers := model.scorers[0].record().get("model", {}).get("yes_or_no"):
    say(f"On average, yes and no together take {answers:.2%} of the probability of the first token of {name}.")


# %% [markdown]
# ## Why the plain question may fail
#
# The **plain question** names the whole query, whatever the picture shows. Suppose that the picture is a red blob, and
# we ask whether it shows the red striped triangle. An honest model says no, just as it does for a green blob. An
# encoder measures likeness instead, and so gives credit for a partial match.
#
# The search depends on that credit. Call a picture *fitting* if everything that it shows agrees with the query, as the
# red blob does. Fitting pictures have to score well above the others, even with one attribute in view.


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

# %% [markdown] tags=["ours"]
# **What we found with SmolVLM-256M.** With one attribute in view, it never said yes to a fitting picture, and it scored
# those less than 1 logit above the others. Every reversal depends on the lead at the start, which comes from such
# views. So the plain question leaves the search almost nothing to work with.

# %% [markdown]
# ## Ask about what it can see
#
# The **fair question** asks about each visible attribute separately, as in "Does this picture show the red object?" We
# then add up the logits. Writing `probes:` in front of any backbone does this. Here it is by hand, for one picture that
# shows two attributes.

# %%
fair_scores = needs(fair)

# %% tags=["method"]
summed, pictures, scene = next(iter(fair_scores.scores.values())), run.stimuli, run.scenes[:1]
crop = pictures.crop_index(scene, 0b011)[0, scene.target[0]]  # its target, with two attributes in view
probes = [pictures.probe_index(k)[scene.query[0, k]] for k in (0, 1)]

for probe in probes:
    print(f"“{pictures.queries['query'][probe]}”: {summed.logit[crop, probe]:.2f}")
assert np.isclose(summed.logit[crop, probes].sum(), summed.logit[crop, pictures.query_index(scene, run.template)[0]])

# %%
show(fitting_pictures(fair_scores), "fair_question", "The fair question, put to fitting pictures.", fold=True)

# %% [markdown]
# There is one more obstacle. A generative model may say yes more readily to some pictures than to others, whatever is
# asked. **Centring** removes that bias, by subtracting each picture's mean logit over all the queries. A system that is
# asked only one query could not do this, so we also give the *raw* scores.
#
# That makes four forms of the model: two questions, each raw or centred. Each form has to pass the
# [validity check](01_setup_validity.ipynb#can-the-backbone-see-the-cues) by itself. Our verdict rests on the centred
# scores under the fair question.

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
caption = "Those values, and how often the target is found."
show(results, "generative_derangement", caption, values=["gamma", "top1"], fold=True)

others = {other: each for other, each in run.scores.items() if other not in plain.scores | fair.scores}
everyone = run.with_scores(plain.scores | fair.scores | others)
caption = "Γ, beside that of the other backbones."
show(contrast.confirmation(everyone), "generative_gamma", caption, across="mode", values="gamma")
ask(*questions.answer(results))

# %% [markdown] tags=["ours"]
# **What we found with SmolVLM-256M.** Under the plain question, Γ stayed within 15 points of zero. Under the fair
# question its reversals followed the design, with a centred Γ of 28 to 52, and a wrong query removed the effect. That
# is still well below the SigLIPs.

# %% [markdown]
# Our [first plan](../data/protocol/generative.md) had only the plain question. It also called for the tests of
# notebooks 3, 4 and 6, which are in these tables. We added oracle tracking later.

# %% tags=["hide-input"]
centring = pd.concat(questions.gamma_difference(each, *reversed(each.scores)) for each in (plain, fair) if each)
show(centring, "centring_effect", "Γ centred minus Γ raw.", fold=True)
show(contrast.wordings(ours), "generative_wordings", "Γ (pp) by wording.", across="template", values="gamma", fold=True)
show(contrast.pair_level(ours), "generative_pair_level", "Pairs that it reverses (%).", across="oracle", fold=True)
show(semantic.table4(ours), "generative_semantic_target", "Agreement with the oracle's best cue.", fold=True)

gains = replanning.baselines(everyone)
gains = gains[gains.source_backbone.isin(others) != gains.target_backbone.isin(others)]
show(gains, "generative_replanning", "Replanning's gain, beside its controls.", fold=True)

tracked, measures = tracking.beside_gamma(everyone.scale_free()), ["later_correlation", "rms", "follows"]
show(tracked, "generative_tracking", "Oracle tracking, scale-free.", values=measures, fold=True)

# %% [markdown] tags=["ours"]
# **What we found with SmolVLM-256M.** Under the plain question, its choice of cue did not follow the target, and
# replanning never beat both commit-once and a fixed rule. Under the fair question, its choice did follow the target,
# and replanning beat both in 10 of the 16 transfers between this model and the SigLIPs.
#
# The leads of SmolVLM-256M followed the counts in only one form: under the fair question, centred, and in additive
# mode. In direct mode, the correlation was under 0.35.

# %% [markdown]
# ## A model that we had not yet scored
#
# We thought of the fair question only after the plain one had failed on SmolVLM-256M. So our result on that model is
# exploratory, since an idea that was fitted to some data cannot be confirmed by the same data. We therefore
# [froze three predictions](../data/protocol/fair_tests.md) for a larger model, SmolVLM-500M, and only then scored it.
# Under the fair question, with centred scores:
#
# 1. Γ is above zero.
# 2. With a wrong query, Γ is within 10 points of zero.
# 3. Γ is higher than under the plain question.
#
# Each is tested in both modes. The plan also set a condition: the results count only if the model passes the paper's
# own check, by naming each cue.

# %%
unseen = both_questions(run, questions.CONFIRMING)
predictions = needs(questions.predictions(*unseen), questions.OFF_PLAN)

# %%
caption = "The frozen predictions. For the last one, the number is the rise in Γ."
show(predictions, "generative_predictions", caption, across="mode")
confirmation = questions.results(*unseen)
show(confirmation, "generative_confirmation", "Its Γ under each question.", values=["gamma", "top1"], fold=True)

raw = next(iter(unseen[1].scores))
misread = validity.probe_leads(unseen[1].with_scores({raw: unseen[1].scores[raw]})).query("probe_lead < 0")
show(misread, "generative_misread", "The values that it misnames.", fold=True)
ask(
    "Is the prediction for the larger model confirmed?",
    questions.verdict(predictions, unseen[1]),
    {
        "Tests of the prediction that it passes": tally(predictions.holds),
        "Γ when it is asked about each visible attribute": range_of(predictions[:2], "gamma"),
    },
)

# %% [markdown]
# All the other verdicts in this book use our own validity check. This one keeps the paper's check, because we froze it
# that way. For comparison, here is what our own check says about the same scores.

# %% tags=["hide-input"]
checked = validity.check(run.with_scores(unseen[0].scores | unseen[1].scores))
show(checked, "generative_later_validity", CHECK, across="cue", values="outscores")

# %% [markdown] tags=["ours"]
# **What we found with SmolVLM-500M.** All three predictions came true, in both modes. But the model took stripes and
# dots for a checkered pattern, and so it failed the condition that we had set. Its centred scores do pass our own
# check. We chose that check after seeing them, though, so we cannot use it to rescue the prediction, which gets no
# verdict.

# %% [markdown]
# Under the fair question it is *we* who combine the attributes, by adding. So the question can show that a model reads
# each cue well enough for the counts to matter. It cannot show that the model would combine the cues itself. The
# SmolVLMs are also small, and of one family. The [manual](../docs/your-generative-model.md) shows how to run another.
#
# Next: [does it matter on real things?](20_real_objects.ipynb)
