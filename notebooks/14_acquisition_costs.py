# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 14. When should one stop?
#
# In the paper, every search ends up with all the cues, and only their order differs. But if each cue has a cost, the
# real decision is whether to take another one at all. We try a simple rule, which takes the cues in one order and stops
# once the model is sure. We compare it with always taking the same set of cues, and with a policy that learns which cue
# to take next. None of these peeks.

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
costs: float = 0.5  # nats for each cue, or a list with one for each attribute

# %%
import pandas as pd

from cvu import lattice, parameters_in, plots, policies, say, show, show_figure, start
from cvu.analysis import costs as costing
from cvu.analysis.predictors import evidence_of
from cvu.display.answers import range_of, verdict
from cvu.display.prose import extent, listed
from cvu.experiment import CONDITION, stacked
from cvu.notebook import announce, ask, needs
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## One search that stops
#
# A policy **nets** the utility of the state that it stops in, minus the cost of the cues that it took. Costs are in
# nats. For example, a cue that costs 0.69 has to double the target's probability to pay for itself.
#
# The **threshold** policy takes the cues in one order, and stops once the backbone gives *some* object a high enough
# probability. That needs no knowledge of which object is the target. We choose the order and the threshold on other
# scenes.

# %% tags=["method"]
cost, condition = costing.parse_costs(costs, run.names), (next(iter(run.scores)), "direct")
training = run.vary(designs.for_training)
trials = costing.threshold_trials(
    training.utilities()[condition], evidence_of(training, condition).top_probability, cost
)
order, threshold = costing.best_threshold(trials)

U, sure = run.utilities()[condition][0], evidence_of(run, condition).top_probability[0]  # the first scene
path = policies.rollout(policies.fixed(order, U[None]))[0]
stop = next((state for state in path if sure[state] >= threshold), path[-1])

# %% tags=["hide-input"]
say(
    f"The costs are {listed(f'{value:g} for {name}' for name, value in zip(run.names, cost))}. "
    f"For {condition[0]} in direct mode, the best order is {' > '.join(run.names[k] for k in order)}, "
    f"and the best threshold is {threshold:.0%}."
)
case = pd.DataFrame({"state": [lattice.state_name(int(state), run.names) for state in path]})
case = case.assign(top_probability=100 * sure[path], utility=U[path], cost=costing.state_costs(cost)[path])
case = case.assign(net=case.utility - case.cost, stops=path == stop)
show(case, "cost_case", "The first scene, cue by cue. Rows after the stop show what more cues would give.")

# %% [markdown]
# ## Is that all it takes?
#
# We compare the threshold with three other policies:
#
# - The best **fixed** set takes the same cues in every scene. It is our baseline.
# - The **learned** policy also adapts the order. It uses the selector of [notebook 13](13_learned_selector.ipynb) to
#   predict what each cue is worth, and takes the cue whose worth exceeds its cost by most. If none does, it stops.
# - The **optimal** policy peeks, and so shows the most that could be gained.
#
# The answer may depend on how dear the cues are. So we multiply every cost by a *price*, from 0 to 4.

# %%
outcomes = costing.outcomes(run, cost, costing.PRICES)
given = outcomes[outcomes.price == 1].drop(columns="price")

drawn = outcomes[outcomes.policy.isin(["threshold", "learned", "optimal (peeks)"])]
figure = plots.curves(drawn, "price", "over_fixed", hue="policy", panel=CONDITION, most=2)
show_figure(figure, "cost_utility", "What each policy nets beyond the best fixed set. Price 1 is the given costs.")
measures = ["spent", "top1", "net", "shortfall", "over_fixed", "over_threshold"]
show(outcomes, "cost_curves", "Every price, with replanning and commit-once too.", values=measures, fold=True)

# %% tags=["hide-input"]
stops, learned = (given[given.policy == policy] for policy in ["threshold", "learned"])
at_other_prices = outcomes.query("policy == 'threshold' and price != 1")
ask(
    "Does stopping when sure clearly beat always taking the same cues?",
    verdict(stops, stops.over_fixed_low > 0),
    {
        "The cost of a cue": extent(cost, 2, " nats"),
        "Gain from stopping when sure, after costs": range_of(stops, "over_fixed"),
        "That gain at the higher and lower costs that were tried": range_of(at_other_prices, "over_fixed"),
        "Gain of the policy that also learns the order": range_of(learned, "over_fixed"),
    },
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** At half a nat for each cue, the threshold netted about 0.2 nats more than the best
# fixed set. The learned policy netted about the same, so nearly all of its gain came from knowing when to stop, and not
# from changing the order. Peeking would have added about 0.1 more.
#
# For the SigLIPs, that cost was the most favourable of the eight that we tried. When cues were free, or very dear, the
# threshold gained nothing.

# %% [markdown]
# ## When is one order not enough?
#
# In the built-in scenes, the first cue gives the oracle no hint of which should come next, as notebook 13 computed. A
# learned order has little to work with there. So we also try that notebook's tell-tale scenes, in which the first cue
# does give a hint, and we try random scenes.

# %%
others = {"random": run.vary(designs.undesigned), "tell-tale": run.vary(designs.tell_tale, designs.TELL_TALE_OUT_OF)}
announce(others["tell-tale"], "Tell-tale scenes", validity_too=False)
priced = {kind: costing.outcomes(each, cost, [1.0]).drop(columns="price") for kind, each in others.items() if each}
by_scenes = stacked({"the study's": given} | priced, "scenes").query("policy in ['threshold', 'learned']")
caption = "What each nets beyond the fixed set, at the given costs (nats)."
show(by_scenes, "costs_by_scenes", caption, across=CONDITION, values="over_fixed")
told = needs(dict(list(by_scenes[by_scenes.scenes == "tell-tale"].groupby("policy"))))

# %% tags=["hide-input"]
ask(
    "Where the first cue gives away the best second one, does a learned order clearly beat a single order?",
    verdict(told["learned"], told["learned"].over_threshold_low > 0),
    {
        "Gain of the learned order over always taking the same cues": range_of(told["learned"], "over_fixed"),
        "Gain of a single order that stops when sure": range_of(told["threshold"], "over_fixed"),
    },
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** In random scenes, stopping still paid, though only by about 0.1 nats. In tell-tale
# scenes, the learned policy gained about twice as much as the threshold. So start with one order and a threshold. Learn
# an order only if the first cue's result predicts which cue will help next.

# %% [markdown]
# The training scenes and the test scenes use the same score table, so the learned policy may also gain by memorising
# it. That policy was [planned](../data/protocol/extensions.md), and we added the threshold and the other scenes after
# seeing its results. [Notebook 19](19_your_evidence.ipynb) fits such policies to evidence of your own.
#
# Next: [does it hold beyond three attributes?](15_more_evidence.ipynb)
