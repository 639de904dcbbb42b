# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The study in five minutes
#
# You are looking for the red striped triangle among many objects, and may uncover one **cue** at a time: every
# object's colour, or shape, or texture. A vision-language model, the *backbone*, gives each object a score (a *logit*)
# against those words. A cue's worth is how much it raises the log-probability of the right object, in *nats*.
#
# Fang and Wang found that the best next cue changes with the cues already uncovered: two cues can swap places, which is a
# **reversal** if both leads exceed a small margin, ε. Their measure is **Γ**, the percentage of scenes with a reversal among those built to have one, minus that
# among the others. The model never sees a history. It scores one picture at a time, either of all the known cues together
# (*direct*), or of each alone, and we add the scores up (*additive*).
#
# Each answer below is computed as this notebook runs. The [introduction](00_introduction.ipynb) starts from the beginning.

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
photos: str = None  # a folder with class folders or a metadata.csv; by default, the Tux Paint objects

# %%
import numpy as np

from cvu import conclude, parameters_in, plots, search_photos, show, show_figure, start
from cvu.analysis import comparison, contrast, costs, families, paper, tracking
from cvu.backbones import observers
from cvu.display import marks
from cvu.display.columns import NATS
from cvu.display.prose import NO_VERDICT, extent, listed, reliable, whether
from cvu.evidence import findings
from cvu.evidence.summary import summarise
from cvu.experiment import stacked
from cvu.notebook import needs
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## 1. Does the paper's result reproduce?
#
# The evidence: [the main test](02_confirmation.ipynb), and [each claim beside the paper](07_paper_comparison.ipynb).

# %%
main = tracking.beside_gamma(run)
reverses = contrast.reversed_scenes(run.utilities(), run.epsilon)
kind = np.where(run.scenes.positive, "scenes built to reverse", "the other scenes")
rates = contrast.by_group(reverses, kind, run.boot, "scenes")

figure = plots.intervals(rates, "rate", ["backbone", "mode"], hue="scenes", bars=True)
show_figure(figure, "conclusion_reproduces", "How often some pair of cues swaps places.")
show(main, "conclusion_reproduces", "The numbers.", fold=True)

# %%
claims = paper.verdicts(run, paper.tables(run)).query("verdict != @paper.NOT_RUN")
holding = (claims.verdict != paper.FAILS).groupby(claims.backbone)
tested = f"Of its {extent(holding.size(), 0)} claims that could be tested, {extent(holding.sum(), 0)} hold."
missing = [preset for preset, name in paper.paper_backbones(run).items() if name is None]
conclude(
    whether(
        main,
        main.gamma_low > 0,
        "The best cue changes where the scenes say it should",
        "The best cue does not change as the scenes say it should",
        decided=(main.gamma_low > 0) | (main.gamma_high < 50),
    ),
    f"A reversal appears in {extent(main.rr_positive, 0, '%')} of the scenes built for one, and in {extent(main.rr_negative, 0, '%')} of the others, so Γ is {extent(main.gamma, 0)}. "
    f"The paper reports {extent(paper.published('Γ', 'siglip').values(), 0)} for SigLIP. {tested if len(claims) else 'None of its claims was tested.'} "
    f"We inferred our scenes from its results, so agreement is no independent confirmation. Its models that were not run: {listed(missing)}.",
)

# %% [markdown]
# ## 2. What explains it?
#
# A cue is worth the rivals that it rules out, and an earlier cue may have ruled them out already. So the lead of one cue
# over another should *shift* by an amount that follows from counting objects. The evidence: [counting](17_counting.ipynb), and
# [trivial systems](10_reference_observers.ipynb).

# %%
ideal = contrast.confirmation(run.with_scores(observers.labelled({"ideal": observers.ideal(run.stimuli)})))
labels = {"xlabel": "the shift that the counts demand (nats)", "ylabel": "the model's shift (nats)"}
figure = plots.against_diagonal(tracking.points(run), "oracle_shift", "shift", panel=["backbone", "mode"], **labels)
show_figure(
    figure, "conclusion_counting", "One point for each pair of cues in each scene. The dotted line is pure counting."
)
conclude(
    whether(
        main, main.correlation_low > 0.7, "It is mostly counting", "These scores are not shown to follow the counts"
    ),
    f"The shifts correlate at {extent(main.correlation, 2)} with those from the counts, with a slope of {extent(main.slope, 2)}. A perfect counter is called the oracle, so we call these two numbers oracle tracking. "
    f"A formula that only matches attributes gets Γ = {extent(ideal.gamma, 0)}{', so a large Γ is no sign of memory or planning' if (ideal.low > 0).all() else ''}.",
)

# %% [markdown]
# ## 3. Where does it break?
#
# In the study, objects that share their attributes are the very same picture. We let them vary in position, size and rotation.
# We also replace the “other” scenes, in which cues are mostly tied or nearly so, with scenes in which one cue clearly stays ahead. The evidence:
# [other drawings](12_design_sensitivity.ipynb), and [ties](17_counting.ipynb).

# %%
posed = needs(run.vary(designs.restyled, "varied poses"), "Varied poses")
matched = needs(run.vary(designs.margin_matched), "Scenes with clear leads")

# %%
plain = run.with_scores({name: run.scores[name] for name in posed.scores}).under_t1()
cases = {
    "one pose": tracking.beside_gamma(plain),
    "varied poses": tracking.beside_gamma(posed),
    "one pose, clear leads": tracking.beside_gamma(plain, matched.scenes),
    "varied poses, clear leads": tracking.beside_gamma(posed, matched.scenes),
}
table = stacked(cases, "scenes")
figure = plots.measures(table, ["gamma", "slope", "correlation"], "scenes", hue=["backbone", "mode"])
show_figure(figure, "conclusion_breaks", "Γ, and the slope and correlation of oracle tracking.")
show(table, "conclusion_breaks", "The numbers.", fold=True)

still, varied, still_clear, varied_clear = (rows.reset_index() for rows in cases.values())
brittle = (varied.gamma_high < still.gamma_low) & (still.gamma - varied.gamma > still_clear.gamma - varied_clear.gamma)
conclude(
    whether(
        varied,
        brittle,
        "Γ overstates the harm of varied poses",
        "Γ is not shown to overstate the harm of varied poses",
        given=reliable(still, still.gamma_low > 0),
    ),
    f"With varied poses Γ is {extent(varied.gamma, 0)}, against {extent(still.gamma, 0)} with one pose. Where the other scenes have clear leads, which a little noise cannot swap, it is {extent(varied_clear.gamma, 0)} against {extent(still_clear.gamma, 0)}. "
    f"The tracking slope is {extent(varied.slope, 2)} against {extent(still.slope, 2)}, and the correlation {extent(varied.correlation, 2)} against {extent(still.correlation, 2)}.",
)

# %% [markdown]
# ## 4. Does it hold for a generative model?
#
# We ask one whether each picture shows the query, and score its odds of saying yes. *Centred* removes each picture's general
# tendency to get a yes. The evidence: [notebook 18](18_generative.ipynb).

# %%
model = needs(run.of_backbone(generative), "The generative model")

# %%
twins = families.with_centred(model)
everyone = run.with_scores(twins | run.scores)
found = contrast.under_queries(everyone, {"intact": run.scenes})[["backbone", "mode", "top1", "top1_low", "top1_high"]]
rescaled = tracking.beside_gamma(comparison.scale_free(everyone))
table = rescaled.merge(found)
figure = plots.measures(table, ["top1", "gamma", "slope"], "backbone", hue="mode")
show_figure(
    figure,
    "conclusion_generative",
    "Finding the target with every cue, Γ, and oracle tracking. All logits are stretched to one scale.",
)
show(table, "conclusion_generative", "The numbers.", fold=True)

own, name = table[table.backbone.isin(twins)], listed(model.scores)
as_scored = contrast.confirmation(run.with_scores(twins))
clear = (as_scored.low > 0).all() and (own.gamma_low > 0).all()
follows = f"reversals {'follow' if clear else 'do not reliably follow'} the design."
conclude(
    f"For {name}, {'there is ' + NO_VERDICT.lower() if marks.fails(own).any() else follows}",
    f"Raw or centred, its Γ is {extent(as_scored.gamma, 0)}. At the common scale, a check that was added later, Γ is {extent(own.gamma, 0)} and the tracking slope {extent(own.slope, 2)}. With every cue in view it finds the target in {extent(own.top1, 0, '%')} of scenes. "
    "That is one model, asked one question, and it does not speak for larger ones.",
)

# %% [markdown]
# ## 5. Does it matter on real objects?
#
# Here nothing is built to reverse. The objects are photographs, in random scenes, and we hide a cue by greying, blurring or
# shuffling. As a control, we also ask for something that is not the target.
#
# Then we *replan*: we choose the second cue afresh once the first is known. [Notebook 6](06_replanning.ipynb) tests that in the
# built scenes. Each backbone is a *condition*. One chooses and another judges the choice, in both *directions*. The evidence:
# [notebook 20](20_real_objects.ipynb), whose correction for several tests was added later.

# %%
search = needs(search_photos(photos, **parameters_in(globals())))

# %%
right, wrong = (summarise(search.evidence(wrong=is_wrong), search.parameters) for is_wrong in (False, True))
rates = stacked({"right query": right["utility_reversals"], "wrong query": wrong["utility_reversals"]}, "query")
figure = plots.measures(rates, ["rate"], "condition", hue="query")
show_figure(figure, "conclusion_objects", "How often some pair of cues swaps places, in direct mode.")
show(rates, "conclusion_objects", "The numbers.", fold=True)

lead, gain = findings.on_replanning(right, NATS, "scene")
shares = {query: extent(rows.rate, 0, "%") for query, rows in rates.groupby("query")}
conclude(
    f"On photographs, {lead[0].lower()}{lead[1:]}",
    f"Some pair reverses in {shares['right query']} of the scenes, and in {shares['wrong query']} with a wrong query. {gain}",
)

# %% [markdown]
# ## 6. What should a practitioner do?
#
# Back in the built scenes, suppose that each cue costs half a nat, and that we may not look at one before we pay. The evidence:
# [when to stop](14_acquisition_costs.ipynb), and [when an order can be learned](13_learned_selector.ipynb).

# %%
POLICIES = {
    "threshold": "one order, and stop when sure",
    "learned": "learn the order, and when to stop",
    "optimal (peeks)": "the best possible, by peeking",
}
priced = costs.outcomes(run, np.full(len(run.names), 0.5), prices=[0.5, 1.0, 2.0])
outcomes, elsewhere = priced[priced.price == 1], priced.query("price != 1 and policy == 'threshold'")
table = outcomes[outcomes.policy.isin(POLICIES)].sort_values(
    "policy", key=lambda names: names.map(list(POLICIES).index), kind="stable"
)
table = table.replace({"policy": POLICIES})
figure = plots.intervals(
    table, "over_fixed", "policy", hue=["backbone", "mode"], xlabel="net gain over always taking the same cues (nats)"
)
show_figure(figure, "conclusion_practice", "What adapting is worth, in the study's scenes.")
show(table, "conclusion_practice", "The numbers.", values="over_fixed", fold=True)

stops, learned = (outcomes[outcomes.policy == policy] for policy in ["threshold", "learned"])
conclude(
    whether(
        stops,
        stops.over_fixed_low > 0,
        "Start with one fixed order, and stop when the model is sure",
        "With these scores, stopping early is not shown to pay",
    ),
    f"It nets {extent(stops.over_fixed, 2, ' nats')}, and a learned policy {extent(learned.over_fixed, 2)}. At half or twice the cost, it nets {extent(elsewhere.over_fixed, 2)}. "
    "A learned order is most worth trying where one cue tells you which to take next. "
    "To test a model, report oracle tracking beside Γ, at a fixed scale of the logits. To test a gain, set it against a fixed rule and a wrong query.",
)

# %% [markdown]
# To ask these questions of your own model, photographs or table of utilities, start from the [README](../README.md).
