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
# object's colour, or shape, or texture. A vision-language model scores each object against those words. A cue's worth is how
# much it raises the log-probability of the right object, in *nats*.
#
# Fang and Wang found that the best next cue changes with the cues already uncovered: two cues can swap places, which is a
# **reversal**. Their measure is **Γ**, the percentage of scenes with a reversal among those built to have one, minus that
# among the others. The model never sees a history. It scores one picture at a time, either of all the known cues together
# (*direct*), or of each alone, and we add the scores up (*additive*).
#
# Each answer below is computed as this notebook runs. The [introduction](00_introduction.ipynb) starts from the beginning.

# %% tags=["parameters"]
# Settings for a rerun. None means the default.
backbones = None
base = None
study = None
seed = None
epsilon = 0.05
template = "T1"
wordings = None
n_boot = 10_000
device = "auto"
precision = "float32"
batch_size = None
generative = "smolvlm"  # as in notebook 18
photos = None  # as in notebook 20

# %%
import numpy as np

from cvu import conclude, interval, parameters_in, plots, search_photos, show, show_figure, start
from cvu.analysis import comparison, contrast, costs, families, paper, tracking
from cvu.backbones import observers
from cvu.display.columns import NATS
from cvu.display.prose import extent, listed, whether
from cvu.evidence import findings
from cvu.evidence.summary import summarise
from cvu.experiment import stacked
from cvu.notebook import include, needs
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
conclude(
    whether(
        main,
        main.gamma_low > 0,
        "The best cue changes where the scenes say it should",
        "The best cue does not change as the scenes say it should",
    ),
    f"A reversal appears in {extent(main.rr_positive, 0, '%')} of the scenes built for one, and in {extent(main.rr_negative, 0, '%')} of the others, so Γ is {extent(main.gamma, 0)}. "
    f"The paper reports {extent(paper.published('Γ', 'siglip').values(), 0)} for SigLIP. It published no scenes, and we inferred ours from its results, so this is no independent confirmation.",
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
        main, main.correlation_low > 0.7, "It is mostly counting", "Counting is not what mostly moves these scores"
    ),
    f"The models' shifts correlate at {extent(main.correlation, 2)} with those from the counts, with a slope of {extent(main.slope, 2)}. We call that oracle tracking. "
    f"A formula that only matches attributes gets Γ = {extent(ideal.gamma, 0)}, so a large Γ is no sign of memory or planning.",
)

# %% [markdown]
# ## 3. Where does it break?
#
# In the study, objects that share their attributes are the very same picture. We let them vary in position, size and rotation.
# We also replace the “other” scenes, whose counts often tie, with scenes in which one cue clearly stays ahead. The evidence:
# [other drawings](12_design_sensitivity.ipynb), and [ties](17_counting.ipynb).

# %%
posed = needs(run.vary(designs.restyled, "varied poses"), "Varied poses")
matched = needs(run.vary(designs.margin_matched), "Scenes with clear leads")

# %%
cases = {
    "one pose": tracking.beside_gamma(run.with_scores({name: run.scores[name] for name in posed.scores}).under_t1()),
    "varied poses": tracking.beside_gamma(posed),
    "varied poses, clear leads": tracking.beside_gamma(posed, matched.scenes),
}
table = stacked(cases, "scenes")
figure = plots.measures(table, ["gamma", "slope"], "scenes", hue=["backbone", "mode"])
show_figure(figure, "conclusion_breaks", "Γ, and the slope of oracle tracking.")
show(table, "conclusion_breaks", "The numbers.", fold=True)

still, varied, clear = (rows.reset_index() for rows in cases.values())
brittle = (varied.gamma_high < still.gamma_low) & (varied.low > 0.5)
conclude(
    whether(varied, brittle, "Γ breaks before the model does", "Γ and oracle tracking do not part ways here"),
    f"With varied poses Γ is {extent(varied.gamma, 0)}, against {extent(still.gamma, 0)} with one pose. The tracking slope is {extent(varied.slope, 2)}, against {extent(still.slope, 2)}. "
    f"Where two counts tie, a trace of noise is enough for a false reversal. When the other scenes have clear leads, Γ is {extent(clear.gamma, 0)}.",
)

# %% [markdown]
# ## 4. Does it hold for a generative model?
#
# We ask one whether each picture shows the query, and score its odds of saying yes. *Centred* removes each picture's general
# tendency to get a yes. The evidence: [notebook 18](18_generative.ipynb).

# %%
model = needs(include(run, generative))

# %%
twins = families.with_centred(model)
everyone = run.with_scores(twins | run.scores)
found = contrast.under_queries(everyone, {"intact": run.scenes})[["backbone", "mode", "top1", "top1_low", "top1_high"]]
slopes = interval(tracking.draws(comparison.scale_free(everyone))["slope"], "slope", prefix="slope_")
table = contrast.confirmation(everyone).merge(found).merge(slopes)
figure = plots.measures(table, ["top1", "gamma", "slope"], "backbone", hue="mode")
show_figure(
    figure,
    "conclusion_generative",
    "Finding the target with every cue, Γ, and oracle tracking with all logits at one scale.",
)
show(table, "conclusion_generative", "The numbers.", fold=True)

own, name = table[table.backbone.isin(twins)], listed(model.scores)
conclude(
    f"For {name}, reversals {'follow' if (own.low > 0).all() else 'do not reliably follow'} the design.",
    f"Raw or centred, its Γ is {extent(own.gamma, 0)} and its tracking slope {extent(own.slope, 2)}. With every cue in view it finds the target in {extent(own.top1, 0, '%')} of scenes. "
    "That is one model, asked one question, and it does not speak for larger ones.",
)

# %% [markdown]
# ## 5. Does it matter on real objects?
#
# Here nothing is built to reverse. The objects are photographs, in random scenes, and we hide a cue by greying, blurring or
# shuffling. As a control, we also ask for something that is not the target. The evidence: [notebook 20](20_real_objects.ipynb).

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
    lead,
    f"Some pair reverses in {shares['right query']} of the scenes, and in {shares['wrong query']} with a wrong query. {gain}",
)

# %% [markdown]
# ## 6. What should a practitioner do?
#
# Suppose that each cue costs half a nat, and that we may not look at a cue before we pay for it. The evidence:
# [when to stop](14_acquisition_costs.ipynb), and [when an order can be learned](13_learned_selector.ipynb).

# %%
POLICIES = {
    "threshold": "one order, and stop when sure",
    "learned": "learn the order, and when to stop",
    "optimal (peeks)": "the best possible, by peeking",
}
outcomes = costs.outcomes(run, np.full(len(run.names), 0.5), prices=[1.0])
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
    f"That nets {extent(stops.over_fixed, 2, ' nats')}, and a learned policy {extent(learned.over_fixed, 2)}. Learn an order only if one cue tells you which to take next. "
    "To test a model, report oracle tracking beside Γ, at a fixed scale of the logits. To test a gain, set it against a fixed rule and a wrong query.",
)

# %% [markdown]
# To ask these questions of your own model, photographs or table of utilities, start from the [README](../README.md).
