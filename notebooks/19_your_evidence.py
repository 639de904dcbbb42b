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
# Nothing in this book needs cues to be colours or shapes. They could be modalities, regions of an image, retrieved
# passages or sensors, each with a cost. For a new example, which should you get next, and when should you stop?
#
# All it takes is a table: how well each example went, its **utility** U, when only some of the cues were known. Such a
# subset of the cues is a **state**. U can be in any unit, so the tables just say *units*.
#
# A policy needs only a few states, which `cvu.measure_utilities` can choose for you.
# `cvu run 19 -p utilities FILE -p costs 0.1` runs this on [a table of yours](../docs/your-evidence.md).

# %% tags=["parameters"]
# Settings for a rerun. None means the default. Only epsilon, n_boot and the seeds matter here: no backbone is run.
backbones: str = None  # such as siglip or hf:./my-model, with commas between several
base: str = None  # the model that supplies what a checkpoint lacks
study: str = None  # a study file, or a mapping of its keys
seed: int = None  # of the scenes
epsilon: float = None  # the margin of a reversal, in the utility's unit; by default 0.05
template: str = "T1"  # the wording of the queries
wordings: str = None  # the wordings to score, such as T1,T4 or all
n_boot: int = 10_000  # bootstrap resamples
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
from cvu.notebook import caution, needs, save_table
from cvu.parameters import Parameters

settings = Experiment.unscored(Parameters.of(**parameters_in(globals()))).parameters

# %% [markdown]
# ## A table, from scratch
#
# If no file is given, we make one from scikit-learn's handwritten digits (E. Alpaydin and C. Kaynak, UCI
# Machine Learning Repository). A digit has 8 × 8 pixels, and our cues are its four quadrants.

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
# For each state we fit a logistic regression to the pixels in view. The utility of a held-out digit is the
# log-probability of its true label. That takes the answer, which a system in use does not have. What it does have is
# its ten probabilities, our **signals**, and the highest of them, its **confidence**.
#
# We do this twice, on different thirds of the digits, so that each of two **conditions** can check the other. Each kind
# of digit is a *group*, which is also compared with the rest.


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
margin = f" The margin is ε = {settings.epsilon:g}." if evidence.can_be_diagnosed else ""
say(f"{findings.size_of(evidence)} {advice.on_terms(evidence.cues, terms)}{margin}", lead="This run:")

unit = findings.unit_of(evidence)  # whatever the utility is measured in
show = partial(cvu.show, unit=unit)

# %% [markdown]
# ## What to do
#
# A policy **nets** the utility at which it stops, minus the cost of the cues that it took. Under a budget, it keeps to
# that instead, and nothing is subtracted. We try four policies, from the simplest. None of them peeks: it has to pay
# for a cue before it learns anything from it.
#
# - **A fixed set** takes the same cues every time.
# - **A threshold** takes them in one order, and stops once the confidence is high enough.
# - **One step** predicts from the signals what each cue would add, and takes the best while it is worth its cost.
# - **The planner** also predicts what a cue leads to, and so can take one that only tells which to take next.
#
# Each is fitted on four fifths of the examples and judged on the rest, in turn. We recommend the one that nets the most,
# or a simpler one that is within a quarter of a standard error of it, as `cvu.fit_planner(table, costs)` does.
#
# That is a decision, and it needs only the best estimate. To claim that a lead is *clear* takes more: its interval has
# to lie above zero. Brackets are 95% intervals; with under ten examples there are none.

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
# The yardsticks are taking *every cue*, if the table has that state, and the *optimal* policy. That one peeks, and so
# profits even from noise.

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
# What if cues were cheaper, or dearer? We multiply the costs by a *price*, subtract them, and fit every policy again.
# Without costs, each cue counts as 1.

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

# %% [markdown]
# That is all that it takes to use a policy. The rest of this chapter is a diagnosis of the cues themselves.

# %% tags=["hide-input"]
reason = "The diagnosis of pairs, Shapley values and reversals needs every subset of 3 to 8 cues. The policy does not."
every_subset = needs(evidence.can_be_diagnosed and evidence, reason)

# %% [markdown]
# ## Which cues say the same?
#
# What a cue adds is Δ = U(known + cue) − U(known). If another cue makes that smaller on average, the two repeat each
# other, and if larger, they need each other. The change counts if it is over a small **margin** ε. From here on, the
# tables are those of `cvu.analyse_utilities(table)`.

# %%
tables = summarise(every_subset, settings)
for finding in findings.on_pairs(tables, unit):
    conclude(*finding)
interactions = tables["utility_interactions"]
text = readable(
    interactions.drop(columns="pair"), values=["apart", "together", "shapley_interaction", "clear"], unit=unit
)
show(interactions, "utility_interactions", "What the weaker cue of each pair adds.", text=text, fold=True)

# %% [markdown]
# The usual way to rank cues is by their **Shapley values**: a cue's Δ, averaged over every order in which the cues
# could arrive. The map below has its columns in that order, and a box on each row's best cue. If that one ranking
# held, every box would be on the first number of its row.

# %%
caption = "Mean Δ. A thick box marks a cue that beats the Shapley ranking's pick by more than ε, allowing for the many tests. A dot is a cue that is already known. With over five cues, only the smallest states are drawn."
show_figure(delta_map(tables, unit), "utility_deltas", caption)
show(tables["utility_deltas"], "utility_deltas", "Mean Δ in every state.", across="cue", fold=True)
show(tables["utility_shapley"], "utility_shapley", "Shapley values.", across="condition", fold=True)
conclude(*findings.on_shapley(tables, unit))

# %% [markdown]
# ## Does the best cue change?
#
# Two cues **reverse** in an example when one adds more at the start and the other later, each by more than ε. But
# noise alone makes some pairs reverse. So we take the reversals of one condition, the *chooser*, and count how often
# another, the *judge*, finds them too. They *replicate* if that is more often than the judge finds the opposite
# reversal, or one cue steadily ahead. With the examples shuffled, only what all examples share can recur.
#
# For the digits we had planned a logistic model and trees as the two conditions, and their reversals did not replicate.
# We then chose two logistic models, knowing that theirs would, to show what a yes looks like. The planned pair comes
# first.

# %% tags=["hide-input"]
if utilities is None:
    first_pair = digit_utilities({"logistic": LogisticRegression(), "trees": ExtraTreesClassifier(random_state=0)})
    planned = summarise(read_evidence(first_pair), settings)
    on_reversals, on_replanning, on_orders = findings.what_replicates(planned, unit)
    leads = [on_reversals[0], *on_replanning, on_orders[0]]
    chosen = "The findings that follow are of two logistic models, which we chose because they replicate."
    conclude("With the planned pair, a logistic model and trees:", " ".join([*leads, chosen]))
    for name, caption in {"replication": "reversals", "replanning": "gains", "regret": "whole orders"}.items():
        rows = planned[f"utility_{name}"]
        show(rows, f"trees_{name}", f"That pair's {caption}.", text=findings.in_words(rows, unit=unit), fold=True)

# %%
for text in findings.cautions(every_subset, settings.epsilon):
    caution(text)
replication = tables["utility_replication"]  # empty if there is one condition
shares = ["recurring", "recurring_shuffled", "opposite", "steady"]
text = findings.in_words(replication, values=[*shares, "clear"])
show(replication, "utility_replication", "How often the judge finds the chooser's reversal too.", text=text)

# %% [markdown]
# Would it pay to act on them, if one could peek? These are the tests of [notebook 6](06_replanning.ipynb). A gain is
# **established** only if another condition finds it, allowing for the number of tests, and it is larger than ε.

# %%
replanning = tables["utility_replanning"]
text = findings.in_words(replanning, values=["gain", "gain_shuffled", "gain_over_shuffled", "clear"], unit=unit)
show(replanning, "utility_replanning", "Replanning minus commit-once.", text=text, fold=True)

for finding in [*findings.what_replicates(tables, unit), *findings.on_groups(tables)]:
    conclude(*finding)

# %% [markdown]
# Replication rules out only the noise that conditions do *not* share, and models of one kind share much: in [notebook
# 20](20_real_objects.ipynb), two SigLIPs can agree even on a wrong query.

# %% [markdown]
# `cvu run` also saves [the other tables](../docs/reference.md#python). The [policies](../data/protocol/planner.md), the
# [rule that recommends one](../data/protocol/chains.md) and the [diagnosis](../data/protocol/evidence.md) were planned,
# and [some stricter checks](../docs/method.md#the-freeze) came later.

# %% tags=["hide-input"]
shown_above = {f"utility_{name}" for name in ["interactions", "deltas", "shapley", "replication", "replanning"]}
for name in sorted(tables.keys() - shown_above):
    save_table(tables[name], name, name.removeprefix("utility_").replace("_", " ").capitalize(), unit=unit)
