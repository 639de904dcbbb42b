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
# In the paper every policy ends up with all the cues, and only the order differs. When a cue has a cost, the real
# decision is whether the next one is worth having at all.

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
costs: float = 0.5  # nats for each cue, or a list with one for each attribute

# %%
import pandas as pd

from cvu import conclude, lattice, parameters_in, plots, policies, say, show, show_figure, start
from cvu.analysis import costs as costing
from cvu.analysis.predictors import evidence_of
from cvu.display.prose import extent, how_many, listed, reliable, whether
from cvu.experiment import CONDITION, stacked
from cvu.notebook import announce, needs
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## One search that stops
#
# A policy **nets** the utility of the state that it stops in, minus the cost of the cues that it took. Costs are in
# nats, so at 0.69 a cue must double the target's probability to be worth it.
#
# The **threshold** policy takes the cues in one order, and stops once the backbone is sure enough of *some* object,
# which needs no knowledge of the target. We choose its order and its threshold on other scenes.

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
    f"The costs are {listed(f'{value:g} for {name}' for name, value in zip(run.names, cost))}. For {condition[0]} in direct mode, "
    f"the best order is {' > '.join(run.names[k] for k in order)}, and the best threshold {threshold:.0%}."
)
case = pd.DataFrame({"state": [lattice.state_name(int(state), run.names) for state in path]})
case = case.assign(top_probability=100 * sure[path], utility=U[path], cost=costing.state_costs(cost)[path])
case = case.assign(net=case.utility - case.cost, stops=path == stop)
show(case, "cost_case", "The first scene, cue by cue. Any row after the stop is what it passed up.")

# %% [markdown]
# ## Is that all it takes?
#
# The baseline is the best **fixed** set, the same cues every time. The **learned** policy adapts the order too: it
# takes the cue whose Δ, as the selector of [notebook 13](13_learned_selector.ipynb) predicts it, most exceeds its cost.
# The **optimal** one peeks, and is the upper bound. We multiply every cost by a *price*, from free to prohibitive.

# %%
outcomes = costing.outcomes(run, cost, costing.PRICES)
given = outcomes[outcomes.price == 1].drop(columns="price")

drawn = outcomes[outcomes.policy.isin(["threshold", "learned", "optimal (peeks)"])]
figure = plots.curves(drawn, "price", "over_fixed", hue="policy", panel=CONDITION, most=2)
show_figure(figure, "cost_utility", "What each policy nets beyond the best fixed set. Price 1 is the given costs.")
measures = ["spent", "top1", "net", "shortfall", "over_fixed", "over_threshold"]
show(outcomes, "cost_curves", "Every price, with replanning and commit-once too.", values=measures, fold=True)

# %% tags=["hide-input"]
stops, learned = (given[given.policy == policy].reset_index() for policy in ["threshold", "learned"])
conclude(
    whether(
        stops,
        stops.over_fixed_low > 0,
        "In these scenes, at this price, it pays to stop when sure",
        "Stopping when sure is not shown to pay",
    ),
    f"At the given costs, the threshold nets {extent(stops.over_fixed, 2, ' nats')} more than the best fixed set. {costing.on_other_prices(outcomes)}",
)
conclude(
    whether(
        learned,
        (learned.over_fixed_low > 0) & (stops.over_fixed > learned.over_fixed / 2),
        "Stopping, and not a changing order, earns most of the learned policy's gain",
        "Stopping does not explain the learned policy's result",
        given=reliable(learned, learned.over_fixed_low > 0),
    ),
    f"The learned policy nets {extent(learned.over_fixed, 2, ' nats')} more than the fixed set, and is clearly ahead of the threshold in {how_many(learned.over_threshold_low > 0)}. Peeking could add {extent(learned.shortfall, 2)} more.",
)

# %% [markdown]
# ## When is one order not enough?
#
# The built-in scenes have no tell for an order to adapt to. So we also try random scenes, and notebook 13's tell-tale
# ones.

# %%
others = {"random": run.vary(designs.undesigned), "tell-tale": run.vary(designs.tell_tale, designs.TELL_TALE_OUT_OF)}
announce(others["tell-tale"], "Tell-tale scenes", validity_too=False)
priced = {kind: costing.outcomes(each, cost, [1.0]).drop(columns="price") for kind, each in others.items() if each}
by_scenes = stacked({"the study's": given} | priced, "scenes").query("policy in ['threshold', 'learned']")
caption = "What each nets beyond the fixed set, at the given costs (nats)."
show(by_scenes, "costs_by_scenes", caption, across=CONDITION, values="over_fixed")
in_random = by_scenes.query("scenes == 'random' and policy == 'threshold'")
say(f"In random scenes, the threshold nets {extent(in_random.over_fixed, 2, ' nats')} more than the best fixed set.")
told = needs(dict(list(by_scenes[by_scenes.scenes == "tell-tale"].groupby("policy"))))

# %% tags=["hide-input"]
conclude(
    whether(
        told["learned"],
        told["learned"].over_threshold_low > 0,
        "Where one cue tells the next, one order is not enough",
        "Even where one cue tells the next, a learned order is not shown to do better",
    ),
    f"In tell-tale scenes the learned policy nets {extent(told['learned'].over_fixed, 2, ' nats')} over the fixed set, and the threshold {extent(told['threshold'].over_fixed, 2)}.",
)

# %% [markdown]
# A learned policy can also gain by memorising the score table, which it shares with its training scenes. It was
# [planned](../data/protocol/extensions.md); the threshold and the other scenes came after its results. [Notebook
# 19](19_your_evidence.ipynb) fits such policies to evidence of your own.
#
# Next: [does it hold beyond three attributes?](15_more_evidence.ipynb)
