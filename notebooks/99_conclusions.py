# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The conclusions
#
# A vision-language model is looking for the red striped triangle among many objects. At first it can see nothing of
# them. We then uncover one **cue** at a time: every object's colour, or shape, or texture. Which cue should come next?
#
# A cue is worth what it adds to the log-probability that the model gives to the right object. The unit is the *nat*,
# and 0.69 nats is a doubling. Fang and Wang found that no single ranking of the cues is right. Shape may be worth more
# than texture at the start, and less once colour is known. Such a swap is a **reversal**.
#
# We rebuilt their study, looked for the cause of its result, and asked what one should do about it. This notebook first
# repeats the main test on the models of this run. It then tells what we found with our own models, and it ends with a
# table of this run's other answers.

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
photos: str = None  # a folder with class folders or a metadata.csv; by default, those of notebooks 20 and 21

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

from cvu import parameters_in, plots, search_photos, show, show_figure, start
from cvu.analysis import contrast, costs, questions, replanning, tracking
from cvu.display.answers import Answer, range_of, verdict
from cvu.display.prose import listed
from cvu.extra_backbone import both_questions
from cvu.notebook import announce, ask, not_run
from cvu.photos import harder, verdicts
from cvu.photos.pruning import prune_photos
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## The main test
#
# Any noisy model has some reversals. So the paper builds two kinds of scene: some in which a perfect observer has a
# reversal, and others in which it has none. Its measure, **Γ**, is the percentage of the first kind in which the model
# reverses, minus that of the second.
#
# Each model is tested in two *modes*. In direct mode we draw the cues together in one picture, and in additive mode we
# show them apart and add up the scores. A model gets a verdict only if it passes a *validity check*, which asks whether
# it can see each cue at all.

# %% tags=["hide-input"]
kind = np.where(run.scenes.positive, "scenes built to reverse", "the other scenes")
rates = contrast.by_group(contrast.reversed_scenes(run.utilities(), run.epsilon), kind, run.boot, "scenes")
figure = plots.intervals(rates, "rate", ["backbone", "mode"], hue="scenes", bars=True)
caption = "How often some pair of cues swaps places. Γ is the gap between the two bars."
show_figure(figure, "conclusion_reproduces", caption)
ask(*contrast.answer(contrast.confirmation(run)))

# %% [markdown]
# ## What we found with our own models
#
# This part is fixed text about our own run, and it does not change when the notebook is rerun on other models.
#
# ### What held

# %% [markdown] tags=["ours"]
# **The paper's main result reproduces.** We ran SigLIP, which the paper also used, and SigLIP 2. Both reversed in
# nearly every scene that was built for it, and in about a fifth of the others. That gave a Γ of 76 to 80, where the
# paper has about 73 for SigLIP ([notebook 2](02_confirmation.ipynb)). They swapped the pairs of cues that they should
# ([3](03_pair_breakdown.ipynb)), and their best cue changed with the object that was sought
# ([4](04_semantic_target.ipynb)). When we asked for an object that was not there, Γ fell to about zero
# ([5](05_derangement.ipynb)).
#
# **It pays to rank the cues again, if one can peek.** After the first cue, a search can keep its first ranking, which
# we call *commit-once*. Or it can *replan*: look at what each remaining cue would now add, and take the best. With the
# SigLIPs, replanning gained about 0.6 nats, even when another model scored its choices ([6](06_replanning.ipynb)). The
# paper's authors call this test exploratory, and we added two warnings to it. In these scenes, simply always taking
# texture second earns most of the gain. And replanning seems to gain even when the object sought is not there. What
# does need the right object is the paper's other finding, that replanning gains more in the scenes built to reverse
# than in the others.

# %% [markdown]
# ### What differed

# %% [markdown] tags=["ours"]
# **One of the paper's claims failed, and two were undecided.** We could test 18 claims in all, and 15 held for both
# SigLIPs, though a few of those hold for random scores too ([notebook 7](07_paper_comparison.ipynb)). Our data could
# not decide two claims: that texture is the hardest cue to read, and that one particular order of cues is best. The
# claim that failed is that choosing an order for each scene helps about equally in both kinds of scene. In half of our
# tests it helped more in the scenes built to reverse, as the authors had first expected.
#
# **Half of its numbers differed from ours.** The paper gives an interval for 18 of its numbers on SigLIP, and ours
# differed by more than chance for 9. That is no sign of an error. The paper does not publish its drawings, nor how many
# objects share each attribute in a scene, and those counts set the size of every gain. We inferred those counts from
# the paper's results, so agreement is no independent confirmation either. We could not run its other model, OpenCLIP.

# %% [markdown]
# ### Why it happens

# %% [markdown] tags=["ours"]
# **Reversals are mostly counting.** A cue helps by ruling objects out, and an earlier cue may have ruled out the same
# ones. So we counted the objects that each cue would leave, and predicted from that how far one cue should lead
# another. The SigLIPs' leads correlated with those predictions at about 0.9
# ([notebook 10](10_reference_observers.ipynb)). A simple formula that only detects attributes reached Γ = 100. So a
# large Γ is no sign of memory or planning. In the paper's scenes, the cue that overtakes the others is always texture,
# but the effect also held with colour or shape in that role ([11](11_role_balance.ipynb)).
#
# **The size of Γ says as much about the scenes as about the model.** When we let the objects vary in position, size and
# rotation, the SigLIPs' Γ roughly halved ([12](12_design_sensitivity.ipynb)). In our scenes that should not reverse,
# many cues are exactly tied, and a little noise breaks a tie either way. That creates false reversals, which lower Γ.
# The correlation with the counts was steadier ([17](17_counting.ipynb)). Both measures change if a model's scores are
# rescaled.

# %% [markdown]
# ### How far it carries

# %% [markdown] tags=["ours"]
# **It carried over to photographed surfaces, but a fourth attribute left us without a verdict.** With brick, grass and
# gravel in place of our patterns, the SigLIPs' Γ was over 80 ([notebook 16](16_photographs.ipynb)). With an outline as
# a fourth attribute, their leads no longer followed the counts ([17](17_counting.ipynb)). But they misread the outline
# whenever we asked for the whole object, so we draw no conclusion from that ([15](15_more_evidence.ipynb)).
#
# **A generative model's Γ was much higher when we asked about each attribute separately.** We asked SmolVLM-256M
# whether each picture shows the object sought, and its Γ stayed within 15 points of zero. We then asked about each
# visible attribute with a short *probe*, and added up the answers ourselves. We also *centred* the scores, to remove
# the model's bias towards some pictures. That gave a Γ of 28 to 52. Having seen that, we predicted that the method
# would also work for SmolVLM-500M. The prediction came true, but that model misnamed some textures. Our plan required
# it to name every cue, so the prediction gets no verdict ([18](18_generative.ipynb)).
#
# **On real objects, replanning had little to gain unless they looked alike.** We hid the colour, shape and texture of
# photographs, and searched for them by their captions. Among random objects, one cue usually settled the search. Among
# look-alikes, replanning helped when SigLIP 2 chose the cues and SigLIP scored them, but not clearly the other way
# round. We could not tell whether it beats always taking the same second cue ([20](20_real_objects.ipynb)).
#
# **Inside an encoder, ranking by attention again helped only in later layers.** *Token pruning* saves time by ranking a
# picture's patches once, by the attention that they get, and dropping most of them. We ranked them again after each
# patch that was kept. For the SigLIPs, that helped in every test when we pruned at layer 9, and in none when we pruned
# at layer 3. We noticed this only afterwards. We had predicted a gain at layer 6, and it was clear for only one of the
# two. No way of pruning was clearly more accurate than a smaller picture, though our test left little room to show that
# ([21](21_token_pruning.ipynb)).

# %% [markdown]
# ### What to do about it

# %% [markdown] tags=["ours"]
# **Keep one order, and stop when the model is sure.** A real system cannot peek at a cue before it pays for it. In our
# scenes, the SigLIPs' scores after one cue said almost nothing about which cue should come next
# ([notebook 13](13_learned_selector.ipynb)). But they did say when to stop. With each cue costing half a nat, stopping
# once the model was sure gained about 0.2 nats over always taking the same cues. Of the costs that we tried, half a nat
# was the one at which stopping gained most. In random scenes the gain was about half as large
# ([14](14_acquisition_costs.ipynb)).
#
# **Learn an order only if the first cue's result predicts which cue will help next.** We built scenes in which it does.
# There, choosing the next cue from the SigLIPs' scores gained about twice as much as keeping one order.

# %% [markdown]
# **To test a model,** report its correlation with the counts beside Γ, and say which scenes and drawings you used. **To
# test a gain,** compare it with a fixed rule and with a wrong query, and say how much there was to gain. The
# [README](../README.md#use-your-own-model-or-data) shows how to do all this with your own model, photographs or
# evidence.
#
# ## This run's other answers
#
# The table below is computed for the models of this run. Each question is tested several times, such as once for each
# model and mode, and a range runs from the lowest result to the highest. The notebooks that it names have the details.
# The photographs that are mentioned next are those of notebook 20.

# %% tags=["hide-input"]
gains, tracked = replanning.table5(run).query("transfer != 'same'"), tracking.beside_gamma(run)
stops = costs.outcomes(run, np.full(len(run.names), 0.5), prices=[1.0]).query("policy == 'threshold'")
answers = {
    6: Answer("Does replanning clearly gain?", verdict(gains, gains.low > 0), {"Gain": range_of(gains, "gain")}),
    10: Answer(
        "Do the leads closely follow the counts?",
        verdict(tracked, tracked.follows),
        {"Correlation": range_of(tracked, "later_correlation")},
    ),
    14: Answer(
        "At half a nat for each cue, does it clearly pay to stop when sure?",
        verdict(stops, stops.over_fixed_low > 0),
        {"Gain": range_of(stops, "over_fixed")},
    ),
}
posed, four = run.vary(designs.restyled, "varied poses"), run.vary(designs.more_attributes)
plain, fair = both_questions(run, generative)
further = {"Varied poses": posed, "More attributes": four, "The plain question": plain, "The fair question": fair}
for name, each in further.items():
    announce(each, name, validity_too=False)  # the table says where that check fails

if posed:
    varied = contrast.confirmation(posed)
    usual = contrast.confirmation(run.with_scores({name: run.scores[name] for name in posed.scores}).under_t1())
    varied["valid"] &= usual.valid  # a comparison needs both
    falls, numbers = verdict(varied, varied.high < usual.low), {"Γ with varied poses": range_of(varied, "gamma")}
    answers[12] = Answer("Does Γ clearly fall when objects vary in pose?", falls, numbers)
if four:
    more, question = contrast.confirmation(four), f"Is Γ clearly above zero with {len(four.names)} attributes?"
    answers[15] = Answer(question, verdict(more, more.low > 0), {"Γ": range_of(more, "gamma")})
if plain or fair:
    answers[18] = questions.answer(questions.results(plain, fair))
if search := search_photos(photos, **parameters_in(globals())):
    if len(kinds := harder.by_kind_of_scene(search)):
        answers[20] = harder.answer(kinds)
    else:
        not_run("Judging a choice among photographs takes two unrelated sets of scores.")
if passes := prune_photos(photos, **parameters_in(globals())):
    answers[21] = verdicts.on_ranking_again(passes)

rows = []
for notebook, (question, found, numbers) in sorted(answers.items()):
    label, value = next(iter(numbers.items()))
    rows.append((notebook, question, listed(found.backbones), str(found), f"{label}: {value}"))
table = pd.DataFrame(rows, columns=["notebook", "question", "models", "answer", "measured"])
show(table, "answers", "The answers for this run.")
