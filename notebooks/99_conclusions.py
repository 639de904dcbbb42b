# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The report
#
# You are looking for the red striped triangle among many objects, and may uncover one **cue** at a time: every object's
# colour, or shape, or texture. A vision-language model, the *backbone*, scores each object against those words. A cue
# is worth what it adds to the log-probability of the right object, in *nats*. Fang and Wang found that two cues can
# swap places once a third is known, which is a **reversal**.
#
# Every finding below is computed as this page runs. A range runs over the backbones, and over two *modes* of combining
# cues: drawing them together (direct), or adding up their scores (additive). A backbone gets no verdict if it fails the
# *validity check*: with any one cue in view, it has to score the objects that match the query above those that do not.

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
photos: str = None  # a folder with class folders or a metadata.csv; by default, those of notebooks 20 and 21

# %% tags=["hide-input"]
import numpy as np

from cvu import conclude, parameters_in, plots, say, search_photos, show_figure, start
from cvu.analysis import contrast, costs, paper, questions, replanning, tracking
from cvu.backbones import observers
from cvu.display.prose import extent, how_many, listed, reliable, whether
from cvu.extra_backbone import both_questions
from cvu.notebook import announce, needs
from cvu.photos import harder
from cvu.photos.pruning import prune_photos
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## What held
#
# The paper's measure, **Γ**, is the percentage of scenes with a reversal among those built to have one, minus that
# among the others ([notebook 2](02_confirmation.ipynb)). To **replan** is to peek at what each remaining cue would add
# once the first is known, and take the best, in place of keeping the first ranking. The paper's evidence for it has two
# halves. Replanning gains when another mode, wording or backbone scores the choice, which is a *transfer*. And it gains
# more in the *positive* scenes, those built to reverse, than in the others. The authors call this test exploratory. We
# added the other kinds of scene, and a wrong query's second half, after our results ([notebook
# 6](06_replanning.ipynb)).

# %% tags=["hide-input"]
results, main = paper.tables(run), tracking.beside_gamma(run)
kind = np.where(run.scenes.positive, "scenes built to reverse", "the other scenes")
rates = contrast.by_group(contrast.reversed_scenes(run.utilities(), run.epsilon), kind, run.boot, "scenes")
figure = plots.intervals(rates, "rate", ["backbone", "mode"], hue="scenes", bars=True)
show_figure(
    figure, "conclusion_reproduces", "How often some pair of cues swaps places. Γ is the gap between the two bars."
)

claims = paper.verdicts_in_context(run, results)
claims = claims[claims.claim.isin(paper.claims().claim) & (claims.verdict != paper.NOT_RUN)]
holding = (claims.verdict != paper.FAILS).groupby(claims.backbone)
tested = f"Of the paper's {extent(holding.size(), 0)} claims that could be tested, {extent(holding.sum(), 0)} hold."
is_close = ((claims.verdict == paper.FAILS) & ~claims.decided).groupby(claims.backbone).sum()
tested += f" Of the others, {extent(is_close, 0)} cannot be decided by our data." if is_close.any() else ""
conclude(
    whether(
        main,
        main.gamma_low > 0,
        "Cues swap places where they should",
        "Cues do not swap places as the scenes say they should",
        decided=(main.gamma_low > 0) | (main.gamma_high < 50),
    ),
    f"Γ is {extent(main.gamma, 0)}, where the paper has {extent(paper.published('Γ', 'siglip').values(), 0)} for SigLIP. {tested if len(claims) else 'None of its claims was tested.'}",
)

right = replanning.both_halves(results["table5"], results["gain_by_sign"])
wrong = replanning.under_wrong_queries(run)
kinds_of_scene = {
    "these scenes": run,
    "scenes in which the cues take turns at being decisive": run.vary(designs.role_balanced),
    "random scenes": run.vary(designs.undesigned),
}
rules = []
for kind, each in kinds_of_scene.items():
    if each:
        fixed = replanning.baselines(each, wrong_queries=False).query(
            "transfer == 'mode' and rule.str.startswith('best first')"
        )
        rules.append(f"{extent(fixed.baseline_gain, 2)} in {kind} (replanning: {extent(fixed.gain, 2)})")
conclude(
    whether(
        right,
        right.low > 0,
        "Replanning beats keeping the first ranking",
        "Replanning is not shown to beat the first ranking",
    ),
    f"The gain is {extent(right.gain, 2, ' nats')}. As the other mode judges it, always taking {run.names[-1]} second gains {listed(rules)}.",
)
if len(wrong):
    conclude(*replanning.on_wrong_queries(right, wrong))

# %% [markdown]
# ## What differed, and why
#
# The paper publishes neither its drawings nor the counts behind its scenes, and those counts set the size of every
# gain. We inferred ours from its results, so agreement is no independent confirmation, and a difference is no sign of
# an error in the paper. To tell the scenes' part from the backbone's, we also run an *ideal detector*, a formula that
# matches attributes perfectly. [Notebook 7](07_paper_comparison.ipynb) has every claim and number, and marks the
# verdicts that are too close to call.

# %% tags=["hide-input"]
ideal = run.with_scores(observers.labelled({"ideal": observers.ideal(run.stimuli)}))
failing = claims.claim[claims.verdict == paper.FAILS].drop_duplicates()
if len(failing):
    of_ideal = paper.verdicts(ideal, paper.tables(ideal)).query("verdict == @paper.FAILS").claim
    plainly = {
        "Texture is decoded less well than colour and shape": "texture is harder to read than colour and shape",
        "The best fixed order is colour, texture, shape": "the best fixed order is colour → texture → shape",
        "That advantage is no larger in oracle-positive regimes": "choosing an order for each scene helps no more where reversals were built in",
    }
    is_decided = claims[claims.verdict == paper.FAILS].groupby("claim").decided.any()
    sentences = []
    for opening, some in {
        "Our data do not bear out its finding": failing[failing.map(is_decided)],
        "Our data cannot decide its claims": failing[~failing.map(is_decided)],
    }.items():
        if len(some):
            sentences.append(
                f"{opening} {listed(f'that {plainly.get(claim, claim[0].lower() + claim[1:])}' for claim in some)}."
            )
    if (failing == "That advantage is no larger in oracle-positive regimes").any():
        larger = how_many(results["adaptive_advantage"].interaction_low > 0)
        sentences.insert(
            1, f"Such an order helps more there in {larger}, which is what the authors had set out to show."
        )
    shared = failing.isin(of_ideal)
    cause = (
        ", which points to our scenes, or to drawings that are easier to read than the paper's" if shared.all() else ""
    )
    conclude(
        "Not every claim holds here.",
        f"{' '.join(sentences)} The ideal detector fails {how_many(shared, 'tests')} too{cause}.",
    )

numbers = paper.tested(paper.comparison(run, results))
missing = [preset for preset, name in paper.paper_backbones(run).items() if name is None]
absent = f" Its models that were not run: {listed(missing)}." if missing else ""
if len(numbers):
    gains = numbers[numbers.unit == "nats"]
    conclude(
        "Not all of its numbers reproduce." if numbers.differs.any() else "Its numbers are within sampling error.",
        f"We can compare {len(numbers)} that have an interval, and ours differ by more than sampling explains in {numbers.differs.sum()}. That is so for {how_many(gains.differs, 'gains')} from replanning, which are off by up to {(gains.ours - gains.paper).abs().max():.2f} nats."
        + ("" if run.is_replication else " But this run has another study, margin or wording than the frozen one.")
        + absent,
    )
else:
    conclude("No number was compared with the paper's.", absent.strip())

# %% [markdown]
# ## What explains it
#
# A cue is worth the share of the remaining objects that it rules out, and an earlier cue may have ruled out the same
# ones. So counting objects should predict how far one remaining cue leads another ([notebook
# 10](10_reference_observers.ipynb), and its limits in [12](12_design_sensitivity.ipynb) and [17](17_counting.ipynb)).
# With a fourth attribute the SigLIPs failed that test, by its planned rule. They also fail our later validity check
# there, so we draw no conclusion from that.

# %% tags=["hide-input"]
blind = tracking.beside_gamma(run.with_scores(observers.blind_to_each(run.stimuli)))
of_formula = contrast.confirmation(ideal)
conclude(
    whether(
        main,
        main.follows,
        f"With {len(run.names)} attributes, it is mostly counting",
        "These scores are not shown to follow the counts",
    ),
    f"The leads correlate at {extent(main.later_correlation, 2)} with the counts' prediction, against {extent([blind.later_correlation.max()], 2)} at best for a detector that is blind to one attribute. "
    f"The ideal detector has Γ = {extent(of_formula.gamma, 0)}{', so a large Γ is no sign of memory or planning' if (of_formula.low > 0).all() else ''}.",
)
if len(run.names) == 3:
    four = needs(run.vary(designs.more_attributes), "Four attributes")
else:
    four = needs(None, "Adding a fourth attribute. This study has one already.")

# %% tags=["hide-input"]
more = tracking.beside_gamma(four)
conclude(
    whether(
        more, more.follows, "That test is passed with a fourth attribute", "That test fails with a fourth attribute"
    ),
    f"When objects also have a solid, dashed or double outline, the correlation is {extent(more.later_correlation, 2)}. Without the comparisons that involve the outline, it is {extent(tracking.correlation_without(four, cue=3), 2)}.",
)

# %% tags=["hide-input"]
posed = needs(run.vary(designs.restyled, "varied poses"), "Varied poses")
clear = needs(run.vary(designs.margin_matched), "Scenes with wide leads")

# %% tags=["hide-input"]
one_pose = run.with_scores({name: run.scores[name] for name in posed.scores}).under_t1()
still, varied = contrast.confirmation(one_pose), contrast.confirmation(posed)
still_clear, varied_clear = (contrast.confirmation(each, clear.scenes) for each in (one_pose, posed))
varied["valid"] &= still.valid  # a comparison needs both
still_wide, varied_wide = (contrast.epsilon_sweep(each, [0.5]) for each in (one_pose, posed))
is_brittle = (varied.high < still.low) & (still.gamma - varied.gamma > still_clear.gamma - varied_clear.gamma)
conclude(
    whether(
        varied,
        is_brittle,
        "At this margin, Γ is brittle",
        "Γ is not shown to be brittle",
        given=reliable(still, still.low > 0),
    ),
    f"Letting objects vary in position, size and rotation takes Γ from {extent(still.gamma, 0)} to {extent(varied.gamma, 0)}. "
    f"With a margin of 0.5 nats, it goes from {extent(still_wide.gamma, 0)} to {extent(varied_wide.gamma, 0)}. "
    f"Without the near-ties that a little noise can swap, it goes from {extent(still_clear.gamma, 0)} to {extent(varied_clear.gamma, 0)}.",
)

# %% [markdown]
# ## How far it carries
#
# A [generative model](18_generative.ipynb) can be asked whether a picture shows the query. That is unfair to a picture
# which hides an attribute, so we also ask about each visible attribute and add up the answers ourselves. This shows
# whether it reads the cues, and not whether it combines them. The verdict rests on *centred* scores, from which each
# picture's mean has been subtracted. We found that way of asking on one small SmolVLM, after the fact, and then fixed a
# prediction for a larger one before scoring it.

# %% tags=["hide-input"]
asked = both_questions(run, generative)
for question, each in zip(["plain", "fair"], asked):
    announce(each, f"The {question} question")
answers = needs(questions.results(*asked))

# %% tags=["hide-input"]
unseen = both_questions(run, questions.CONFIRMING)
confirming, fair = questions.predictions(*unseen), asked[1]
by_question = answers.query("queries == 'intact'").groupby("question").gamma
about = {"fair": "each visible attribute", "plain": "the whole query"}
gammas = listed(f"{extent(gamma, 0)} when it is asked about {about[question]}" for question, gamma in by_question)
counting = ""
if fair:
    direct = tracking.beside_gamma(fair.scale_free()).query("mode == 'direct'").later_correlation
    counting = f" Asked about each attribute in direct mode, and rescaled, its leads correlate with the counts at {extent(direct, 2)}."
conclude(
    questions.finding(answers)[0],
    f"Γ is {gammas}.{counting} {questions.verdict(confirming, unseen[1]) if len(confirming) else questions.OFF_PLAN}",
)

# %% [markdown]
# Among [photographs of real objects](20_real_objects.ipynb), one backbone chooses the cues and another judges them, in
# each direction. The *positive control* is a set of scenes that were picked to favour replanning. A gain is
# *established* if it exceeds the margin and its interval excludes zero, allowing for the number of directions. Our
# first plan also asked whether one SigLIP's reversals replicate in the other among random objects, and they were not
# shown to.

# %% tags=["hide-input"]
search = needs(search_photos(photos, **parameters_in(globals())))

# %% tags=["hide-input"]
kinds = needs(harder.by_kind_of_scene(search), "Judging a choice takes two unrelated sets of scores.")

# %% tags=["hide-input"]
conclude(*harder.finding(kinds))
lead, text = harder.finding(kinds, "a fixed second cue")
say(text, lead=lead)

# %% [markdown]
# [Pruning](21_token_pruning.ipynb) saves time by ranking an encoder's patches, its *tokens*, and dropping most of them
# after some layer, the *cut*. In the *main test*, we predicted that both SigLIPs would name shop photographs better if
# the tokens were ranked again after each one that is kept.

# %% tags=["hide-input"]
passes = needs(prune_photos(photos, **parameters_in(globals())))

# %% tags=["hide-input"]
for finding in passes.findings():
    conclude(*finding)
if timed := passes.testable():
    lead, text = timed.on_time()
    say(text, lead=lead)

# %% [markdown]
# ## Choosing cues without peeking
#
# Suppose that each cue costs half a nat, and that we may not peek at one before we pay. The baseline always takes the
# same cues, and never stops early ([notebooks 13](13_learned_selector.ipynb) and [14](14_acquisition_costs.ipynb)).

# %% tags=["hide-input"]
cost = np.full(len(run.names), 0.5)
outcomes = costs.outcomes(run, cost, costs.PRICES)
stops, learned = (outcomes[(outcomes.price == 1) & (outcomes.policy == name)] for name in ["threshold", "learned"])
in_random = costs.outcomes(run.vary(designs.undesigned), cost, prices=[1.0]).query("policy == 'threshold'")
conclude(
    whether(
        stops,
        stops.over_fixed_low > 0,
        "In our scenes, it pays to keep one order and stop when the backbone is sure",
        "With these scores, stopping early is not shown to pay",
    ),
    f"Stopping once the top object's probability passes a fitted threshold nets {extent(stops.over_fixed, 2, ' nats')} more than the baseline, and a policy that also learns the order {extent(learned.over_fixed, 2)}. "
    f"{costs.on_other_prices(outcomes)} In random scenes, at this price, it nets {extent(in_random.over_fixed, 2)}.",
)
tell_tale = needs(run.vary(designs.tell_tale, designs.TELL_TALE_OUT_OF), "Tell-tale scenes")

# %% tags=["hide-input"]
told = dict(list(costs.outcomes(tell_tale, cost, prices=[1.0]).groupby("policy")))
conclude(
    whether(
        told["learned"],
        told["learned"].over_threshold_low > 0,
        "Where what one cue shows tells which to take next, learn the order",
        "Even where one cue tells the next, a learned order is not shown to do better",
    ),
    f"In scenes with such a tell, the learned policy nets {extent(told['learned'].over_fixed, 2, ' nats')} more than the baseline, against {extent(told['threshold'].over_fixed, 2)} for one order with a threshold.",
)

# %% [markdown]
# **To test a backbone,** report the correlation with the counts beside Γ, and say which scenes and drawings you used.
# **To test a gain,** set it against a fixed rule and a wrong query, and say how much there was to gain. The
# [README](../README.md#point-it-at-your-own) shows how to do all this with your own model, photographs or evidence.
