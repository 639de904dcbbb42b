# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 19. Tool: a policy for your own evidence
#
# Suppose that a model can be given several pieces of evidence, its *cues*, such as sensors, regions of an image or
# retrieved passages, and that each has a cost. For a new example, which cue should you get next, and when should you
# stop? This notebook starts from a table of past examples. For each example and set of cues, the table has a
# **utility**, which says how well the model did. It fits a few rules, or *policies*, tests them on held-out examples,
# and recommends the best one, or a simpler one that is about as good. A policy is judged by what it *nets*: its utility
# minus its cost or, if you set a budget, its utility within that budget. A policy may always take the same cues, or it
# may react to *signals* such as the model's confidence. A set of cues is called a **state**, and each model or prompt
# in the table is a **condition**.
#
# The utility U can be in any unit, so the tables just say *units*. You need not measure every set of cues, and
# `cvu.measure_utilities` can choose which to measure. To run this on [a table of yours](../docs/your-evidence.md),
# write `cvu run 19 -p utilities FILE -p costs 0.1`.

# %% tags=["parameters"]
# Settings for a rerun. None means the default. Only epsilon, n_boot and the seeds matter here: no backbone is run.
backbones: str = None  # the models to test, such as siglip or hf:./my-model, with commas between them
base: str = None  # the model that supplies what a checkpoint lacks
study: str = None  # a study file, or a mapping of its keys
seed: int = None  # the seed from which the scenes are drawn
epsilon: float = None  # the margin of a reversal, in the utility's unit; by default 0.05
template: str = "T1"  # the wording of the queries
wordings: str = None  # the wordings to score, such as T1,T4 or all
n_boot: int = 10_000  # the number of bootstrap resamples
device: str = "auto"  # auto, cpu, mps, cuda or cuda:N
precision: str = "float32"  # float32, bfloat16, float16 or tf32
batch_size: int = None  # pictures or texts in one forward pass
utilities: str = None  # a file; by default, the handwritten digits below
costs: float = None  # one number for all cues, or pairs of name and number. The digits have 0.1 of utility.
budget: float = None  # the most that any example may spend. The costs are then in its unit, and are not subtracted.
mean_budget: float = None  # the same, for the mean over the examples
cues_can_harm: bool = False  # true if your cues really lower the utility, so that the table is not taken for losses
trust_signals: bool = False  # true if a signal that follows the utility exactly can really be seen without the answer

# %%
from functools import partial

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import cvu
from cvu import Experiment, conclude, lattice, parameters_in, plots, recorder, say, show_figure
from cvu.analysis.costs import is_by_attribute
from cvu.display.columns import heading
from cvu.display.tables import readable
from cvu.evidence import findings
from cvu.evidence.planning import advice
from cvu.evidence.planning.judging import Trial
from cvu.evidence.planning.terms import Terms
from cvu.evidence.plots import delta_map, path_boxes, trade_off
from cvu.evidence.reading import read_evidence
from cvu.evidence.summary import require_margin, summarise
from cvu.notebook import ask, caution, describe_run, needs, save_table
from cvu.parameters import Parameters

settings = Experiment.unscored(Parameters.of(**parameters_in(globals()))).parameters

# %% [markdown]
# ## A table, from scratch
#
# If you gave a file, go on to [what to do](#what-to-do). Otherwise we make a table from scikit-learn's handwritten
# digits (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository). A digit has 8 × 8 pixels, and our cues are its
# four quadrants.

# %%
digits = load_digits()
QUADRANTS = ["top left", "top right", "bottom left", "bottom right"]
quadrant = np.kron([[0, 1], [2, 3]], np.ones((4, 4), int)).ravel()  # of each pixel


def visible(state: int) -> np.ndarray:
    """A state is a bit mask, with a bit for each cue that is known."""
    return np.isin(quadrant, lattice.members(state))


def view(k: int, state: int) -> Image.Image:
    pixels = np.where(visible(state), 255 - 15 * digits.data[k], 200).reshape(8, 8)
    return Image.fromarray(pixels.astype(np.uint8)).convert("RGB")


if utilities is None:
    shown = [0b0001, 0b0010, 0b0100, 0b1000, 0b0011, 0b1001, 0b1111]
    rows = {f"a {digits.target[k]}": [("", view(k, state)) for state in shown] for k in (3, 4)}
    show_figure(plots.gallery(rows), "digit_views", "Two digits in seven of the sixteen states. Grey is unseen.")


# %% [markdown]
# For each state, we fit a logistic regression to the pixels in view. The utility of a held-out digit is the
# log-probability of its true label. To compute that, we need the true label, which a system in use does not have. What
# it does have is its ten probabilities. Those are the **signals** that a policy may read, and the highest of them is
# the **confidence**.
#
# We fit two such models, on different thirds of the digits, so that we have two conditions which can check each other.
# We also label each example with its digit, as a *group* to compare with the rest.


# %% tags=["method"]
def digit_utilities(models: dict) -> pd.DataFrame:
    X, y, parts = digits.data / 16, digits.target, []
    *thirds, held_out = (rows for _, rows in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
    for (condition, model), fitted in zip(models.items(), thirds):
        for state in range(16):
            seen, p = X[:, visible(state)], np.full((len(held_out), 10), 0.1)
            if state:
                p = model.fit(seen[fitted], y[fitted]).predict_proba(seen[held_out])
            utility = np.log(0.99 * p[np.arange(len(p)), y[held_out]] + 0.001)  # trees can give exactly 0
            part = pd.DataFrame(p).add_prefix("signal_").assign(confidence=p.max(1), utility=utility)
            part["correct"] = p.argmax(1) == y[held_out]
            name = lattice.state_name(state, QUADRANTS)
            parts.append(part.assign(condition=condition, example=held_out, group=y[held_out], state=name))
    return pd.concat(parts)


# %%
table, has_budget = utilities, (budget, mean_budget) != (None, None)
if utilities is None:
    table = digit_utilities({"model A": LogisticRegression(), "model B": LogisticRegression()})
    if costs is None or is_by_attribute(costs, settings.load_study().names):  # those are for notebook 14
        costs = 1 if has_budget else 0.1

evidence = read_evidence(table, cues_can_harm=cues_can_harm, with_signals=True, any_states=True)
terms = Terms.for_table(evidence, costs, budget, mean_budget) if costs is not None or has_budget else None
if evidence.can_be_diagnosed:
    require_margin(evidence, settings)

# %% tags=["hide-input"]
source = "two classifiers of handwritten digits" if utilities is None else "your table of utilities"
describe_run(f"{source}. There are {findings.size_of(evidence)}")
margin = f" The margin is ε = {settings.epsilon:g}." if evidence.can_be_diagnosed else ""
say(advice.on_terms(evidence.cues, terms) + margin)

unit = findings.unit_of(evidence)  # whatever the utility is measured in
show = partial(cvu.show, unit=unit)

# %% [markdown]
# ## What to do
#
# A policy **nets** the utility at which it stops, minus the cost of the cues that it took. You can instead set a
# *budget*, a limit on the cost. The policy then gets the most utility that it can within that limit, and nothing is
# subtracted. We try four policies, starting with the simplest. None of them peeks: each has to pay for a cue before it
# learns anything from it.
#
# - **A fixed set** takes the same cues every time.
# - **A threshold** takes the cues in one order, and stops once the confidence is high enough.
# - **One step** predicts from the signals what each cue would add. It takes the best cue, as long as that is worth its
#   cost.
# - **The planner** also looks further ahead. So it can take a cue whose only use is to tell which cue should come next.
#
# Each policy is fitted on four fifths of the examples and judged on the other fifth, in turn. We recommend the one that
# nets the most. If a simpler one is within a quarter of a standard error of it, we recommend that one.
# `cvu.fit_planner(table, costs)` does the same.
#
# The recommended policy may win only narrowly. So the advice also says whether its lead is *clear*, which means that
# the lead's interval lies above zero. Brackets are 95% intervals, and they need at least ten examples.

# %%
counting = Terms(np.ones(len(evidence.cues)))
trials = [Trial(evidence, condition, terms or counting, trust_signals) for condition in evidence.U]
planners = [trial.planner(settings) for trial in trials] if terms else []
recommended = [planner for planner in planners if planner.report.recommended.any()]
paths = [trial.paths(planner.rule) for trial, planner in zip(trials, recommended)]

for finding in advice.findings(trials, terms, recommended, paths):
    conclude(*finding)
for planner in recommended:
    recorder.current().save("", "planner", {".json": planner.to_json()})

# %% [markdown]
# The comparison below adds two yardsticks. One takes *every cue*, if that state was measured. The other is the
# *optimal* policy, which peeks at the answer. It can even exploit the model's lucky errors, so no real policy can match
# it.

# %%
if planners:
    report = pd.concat([planner.report for planner in planners])
    rows = report.rename(columns={"accuracy": "top1"})
    if has_budget:  # whose unit may be of any size
        rows["spends"] = rows["cost"].map("{:.3g}".format)
    measures = [name for name in ["cues", "spends", "top1", "net", "over_fixed", "recommended"] if name in rows]
    text = readable(rows, values=measures, unit=findings.unit_of(evidence, terms.price * terms.costs))
    show(report, "utility_policies", "Each policy on held-out examples.", text=text)

# %% [markdown]
# What if the cues were cheaper, or dearer? We multiply the costs by a *price*, and fit every policy again at each
# price. That traces out how much utility each policy gets for what it spends. If you gave no costs, each cue counts as
# 1.

# %%
has_costs = terms is not None and terms.costs.any()
tariff = Terms(terms.costs, terms.budget) if has_costs else counting  # the curve shows every mean budget at once
prices = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.7, 1.1]) * evidence.most_added / tariff.costs.mean()
prices = np.union1d(prices, [terms.price] if has_costs else [])

points = []
for condition in evidence.U:
    trial = Trial(evidence, condition, tariff, trust_signals)
    for policy, ends in trial.ends(prices).items():  # the state in which each example stops
        for price, end in zip(prices, ends):
            points.append((condition, policy, price, *trial.outcomes(end)[["cost", "utility"]].mean()))
curve = pd.DataFrame(points, columns=["condition", "policy", "price", "cost", "utility"])

# %% tags=["hide-input"]
spending = "cost" if has_costs else "cues"
label = "spent, in the budget's unit" if has_costs and has_budget else heading(spending, unit)
show_figure(
    trade_off(curve, report.query("recommended") if has_costs else None, label, unit),
    "utility_curve",
    "What each policy gets for what it spends, on held-out examples. Higher and further left is better.",
)
show(curve.rename(columns={"cost": spending}), "utility_curve", "The points of that figure.", fold=True)

# %% tags=["hide-input"]
if paths:
    taken = pd.concat(paths)
    show_figure(
        path_boxes(taken, evidence.cues),
        "utility_paths",
        "The recommended policy's commonest paths, on this table's examples.",
    )
    taken = taken.drop(columns="steps")
    show(taken, "utility_paths", "The commonest paths.", fold=True, text=readable(taken.groupby("condition").head(6)))

# %% [markdown] tags=["ours"]
# **What we found on the digits.** The recommended policy looked at about 3 of the 4 quadrants, and was as accurate as a
# model that sees them all. It clearly beat the best fixed set of quadrants. A plain threshold came close behind it.

# %% [markdown]
# That is all that you need in order to use a policy. If the table has every subset of its cues, the rest of this
# notebook goes on to ask how the cues relate to each other.

# %% tags=["hide-input"]
reason = "The analysis of how the cues relate, which needs every subset scored, for 3 to 8 cues. No policy needs it."
every_subset = needs(evidence.can_be_diagnosed and evidence, reason)

# %% [markdown]
# ## Which cues say the same?
#
# What a cue adds is Δ = U(known + cue) − U(known). If a cue adds less once another is known, the two repeat each other.
# If it adds more, they need each other. We ignore any change that is within a small **margin** ε. From here on, the
# tables are those of `cvu.analyse_utilities(table)`.

# %%
tables = summarise(every_subset, settings)
for finding in findings.on_pairs(tables, unit):
    conclude(*finding)
interactions = tables["utility_interactions"]
measures = ["apart", "together", "shapley_interaction", "clear"]
text = readable(interactions.drop(columns="pair"), values=measures, unit=unit)
show(interactions, "utility_interactions", "What the weaker cue of each pair adds.", text=text, fold=True)

# %% [markdown]
# The usual way to rank cues is by their **Shapley values**. A cue's Shapley value is its Δ, averaged over every order
# in which the cues could arrive. Can that one ranking tell you the best next cue, whatever is already known?
#
# In the map below, each row is a state, and the columns are the cues in the order of their Shapley values. A dot is a
# cue that is already known, and a box marks the best of the others. If the ranking always held, the box in each row
# would be on the leftmost cue that is not yet known. A box is thick where its cue clearly beats the ranking's choice,
# by more than ε.

# %%
caption = "What each cue adds in each state, on average. With over five cues, only the smallest states are drawn."
show_figure(delta_map(tables, unit), "utility_deltas", caption)
show(tables["utility_deltas"], "utility_deltas", "Mean Δ in every state.", across="cue", fold=True)
show(tables["utility_shapley"], "utility_shapley", "Shapley values.", across="condition", fold=True)
conclude(*findings.on_shapley(tables, unit))

# %% [markdown]
# ## Does the best cue change?
#
# Two cues **reverse** in an example if one adds more at the start, and the other adds more later, each by more than ε.
# Noise alone will make some pairs reverse, so we look for a second opinion. We take the reversals of one condition, the
# *chooser*, and see what another condition, the *judge*, finds in the same places.
#
# The judge may find the same reversal, the opposite one, or a steady lead for one cue. We say that the reversals
# *replicate* if it finds the same one clearly more often than either of the other two. As a control, we also shuffle
# the judge's examples. Reversals that recur even after shuffling come from a pattern that all the examples share. In
# the table, *established* means that the reversals replicate.

# %%
for text in findings.cautions(every_subset, settings.epsilon):
    caution(text)
replication = tables["utility_replication"]  # empty if there is one condition
shares = ["recurring", "recurring_shuffled", "opposite", "steady"]
text = findings.in_words(replication, values=[*shares, "clear"])
show(replication, "utility_replication", "How often the judge finds the chooser's reversal too.", text=text)
ask(*findings.on_reversals(tables))

# %% tags=["hide-input"]
if utilities is None:
    first_pair = digit_utilities({"logistic": LogisticRegression(), "trees": ExtraTreesClassifier(random_state=0)})
    planned = summarise(read_evidence(first_pair), settings)
    caution(
        "That answer is only an illustration, since we chose these two logistic models knowing that they would agree. "
        "We had planned to compare a logistic model with an ensemble of trees. For that other pair, the answer is: "
        f"{findings.on_reversals(planned).verdict}"
    )
    for name, caption, values in [
        ("replication", "reversals", [*shares, "clear"]),
        ("replanning", "gains", ["gain", "gain_shuffled", "gain_over_shuffled", "clear"]),
        ("regret", "whole orders", ["regret", "auc_over_fixed", "clear"]),
    ]:
        rows = planned[f"utility_{name}"]
        text = findings.in_words(rows, values=values, unit=unit)
        show(rows, f"trees_{name}", f"The planned pair's {caption}.", text=text, fold=True)

# %% [markdown]
# Would it pay to act on those reversals, if one could peek? As in [notebook 6](06_replanning.ipynb), we compare
# *replanning*, which ranks the cues again after the first, with *commit-once*, which keeps its first ranking. We also
# compare a whole order for each example with the best single order for all of them.
#
# A gain is **established** if another condition confirms it, and if it is larger than ε. Where there are several tests,
# we allow for their number.

# %%
replanning = tables["utility_replanning"]
text = findings.in_words(replanning, values=["gain", "gain_shuffled", "gain_over_shuffled", "clear"], unit=unit)
show(replanning, "utility_replanning", "Replanning minus commit-once.", text=text, fold=True)
orders = tables["utility_regret"]
text = findings.in_words(orders, values=["regret", "auc_over_fixed", "clear"], unit=unit)
show(orders, "utility_regret", "Whole orders, by the area under their curve of utility.", text=text, fold=True)

ask(*findings.on_replanning(tables, unit))
for finding in findings.on_groups(tables):
    conclude(*finding)

# %% [markdown] tags=["ours"]
# **What we found on the digits.** We had planned to compare a logistic model with trees, and their reversals did not
# replicate. To show what a yes looks like, we then chose two logistic models, knowing that their reversals would
# replicate.
#
# On the digits, replanning was not worth having with either pair of models: it gained under 0.05, which is the margin.
# An order for each example did beat one order for all. But most of that came from peeking to choose the first cue, and
# not from ranking the cues again.

# %% [markdown]
# A second opinion rules out only the noise that two conditions do *not* share, and models of one kind share a lot. So
# [notebook 20](20_real_objects.ipynb) also checks whether two encoders agree on a query that fits nothing.
#
# `cvu run` also saves [some further tables](../docs/reference.md#python). We planned the
# [policies](../data/protocol/planner.md), the [rule that recommends one](../data/protocol/chains.md) and the
# [analysis of the cues](../data/protocol/evidence.md), and added
# [some stricter checks](../docs/method.md#what-was-planned) later.

# %% tags=["hide-input"]
shown_above = ["interactions", "deltas", "shapley", "replication", "replanning", "regret"]
for name in sorted(tables.keys() - {f"utility_{name}" for name in shown_above}):
    save_table(tables[name], name, name.removeprefix("utility_").replace("_", " ").capitalize(), unit=unit)
