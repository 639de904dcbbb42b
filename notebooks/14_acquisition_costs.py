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
# *Beyond the paper.*
#
# In the paper every policy ends up with all the evidence, and only the order differs. When evidence has a
# cost, the real decision is whether the next cue is worth having at all.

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
costs: float = 0.5  # nats for each cue, or a list with one for each attribute

# %%
import pandas as pd

from cvu import conclude, lattice, parameters_in, plots, policies, say, show, show_figure, start
from cvu.analysis import costs as costing
from cvu.analysis.selection import evidence_of
from cvu.display.prose import extent, how_many, listed, reliable, whether
from cvu.experiment import stacked
from cvu.notebook import announce, needs
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## One search that stops
#
# A policy may now *stop*. Its **net utility** is the utility of the state that it stops in, minus the
# cost of the cues that it took. Costs are in nats, so a cost of 0.69 says that a cue must double the
# target's probability to be worth it.
#
# The simplest such policy takes the cues in one fixed order, and stops once the model is sure enough of *some*
# object. It needs no knowledge of the target. We choose its order and its **threshold** on scenes from another seed.

# %%
cost = costing.parse_costs(costs, run.names)
condition = next(iter(run.scores)), "direct"

training = run.vary(designs.for_training)
trials = costing.threshold_trials(
    training.utilities()[condition], evidence_of(training, condition).top_probability, cost
)
order, threshold = costing.best_threshold(trials)
say(
    f"The costs are {listed(f'{value:g} for {name}' for name, value in zip(run.names, cost))}. For {condition[0]} in direct mode, "
    f"the best order is {' > '.join(run.names[k] for k in order)}, and the best threshold {threshold:.0%}."
)

# %%
U, sure = run.utilities()[condition][:1], evidence_of(run, condition).top_probability[:1]  # the first scene
path = policies.rollout(policies.fixed(order, U))[0]
end = policies.rollout(costing.until_sure(order, threshold, sure))[0, -1]
spent = costing.state_costs(cost)

case = pd.DataFrame({"state": [lattice.state_name(int(state), run.names) for state in path]})
case = case.assign(top_probability=100 * sure[0, path], utility=U[0, path], spent=spent[path])
case = case.assign(net=case.utility - case.spent, stops=path == end)
show(case, "cost_case", "The first scene, cue by cue. Any row after the stop is what it passed up.")

# %% [markdown]
# ## Six policies
#
# Three do not peek, even for the first cue, and are fitted on the other seed:
#
# - **Fixed** always takes the same set of cues.
# - **Threshold** is the policy above. It adapts *when to stop*, and never the order. (It was added after the
#   others' results were seen.)
# - **Learned** adapts both. It takes the cue with the largest Δ minus cost, as the non-linear selector of [notebook
#   13](13_learned_selector.ipynb) predicts it, for as long as that is positive.
#
# Three **peek** at the true utilities, and so could not be deployed:
#
# - **Optimal** works backwards through the lattice, and is the upper bound.
# - **Greedy** is the learned policy with the true Δ.
# - **Commit-once** takes every cue that looked worth its cost at the start.
#
# We multiply every cost by a *price*, from free to prohibitive, and measure each policy against the fixed set.

# %%
outcomes = costing.outcomes(run, cost, prices=[0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0])
given = outcomes[outcomes.price == 1].drop(columns="price")

drawn = outcomes[outcomes.policy.isin(["threshold", "learned", "optimal (peeks)"])]
figure = plots.curves(drawn, "price", "over_fixed", hue="policy", panel=["backbone", "mode"], most=2)
show_figure(figure, "cost_utility", "What each policy nets beyond the best fixed set. Price 1 is the given costs.")

# %%
caption = "Net gain (nats) over the fixed set, at the given costs."
show(given.query("policy != 'fixed'"), "learned_over_fixed", caption, across=["backbone", "mode"], values="over_fixed")
measures = ["spent", "top1", "net", "shortfall", "over_threshold"]
show(given, "cost_policies", "Each policy at the given costs.", values=measures, fold=True)
show(
    outcomes,
    "cost_curves",
    "Every policy at every price.",
    values=["spent", "utility", "top1", "net", "over_fixed"],
    fold=True,
)

# %% [markdown]
# ## When is one order not enough?
#
# In the built-in scenes, one cue's count says nothing about which to take next ([notebook 13](13_learned_selector.ipynb)),
# so an order has little to adapt to. We also try random scenes, and that notebook's *tell-tale* ones, in which the first
# cue always tells. (This was added after the results above were seen.)

# %%
tell_tale = run.vary(designs.tell_tale, designs.TELL_TALE_OUT_OF)
announce(tell_tale, "Tell-tale scenes", validity_too=False)
others = {"random": run.vary(designs.undesigned), "tell-tale": tell_tale}
priced = {kind: costing.outcomes(each, cost, [1.0]).drop(columns="price") for kind, each in others.items() if each}
by_scenes = stacked({"the study's": given} | priced, "scenes").query("policy in ['threshold', 'learned']")
caption = "Net gain (nats) over the fixed set, in each kind of scene."
show(by_scenes, "costs_by_scenes", caption, across=["backbone", "mode"], values="over_fixed")

# %% [markdown]
# ## What to believe
#
# All of this is at the given costs, and in the study's scenes unless it says otherwise.

# %%
by = {policy: rows.reset_index() for policy, rows in given.groupby("policy")}
stops, learned = by["threshold"], by["learned"]
conclude(
    whether(stops, stops.over_fixed_low > 0, "It pays to stop when sure", "Stopping when sure is not shown to pay"),
    f"A fixed order with a threshold nets {extent(stops.over_fixed, 2, ' nats')} more than the best fixed set of cues.",
)

# %%
is_stopping = (learned.over_fixed_low > 0) & (stops.over_fixed > learned.over_fixed / 2)
conclude(
    whether(
        learned,
        is_stopping,
        "Early stopping, and not a changing order, earns most of the learned policy's gain",
        "Early stopping does not explain the learned policy's result",
        given=reliable(learned, learned.over_fixed_low > 0),
    ),
    f"The learned policy nets {extent(learned.over_fixed, 2, ' nats')} over the fixed set, and is clearly ahead of the threshold in {how_many(learned.over_threshold_low > 0)}. "
    f"Peeking could add {extent(learned.shortfall, 2)} more.",
)

# %%
told = needs(dict(list(by_scenes[by_scenes.scenes == "tell-tale"].groupby("policy"))))

# %%
conclude(
    whether(
        told["learned"],
        told["learned"].over_threshold_low > 0,
        "Where one cue tells which to take next, one order is not enough",
        "Even where one cue tells which to take next, a learned order is not shown to do better",
    ),
    f"In tell-tale scenes the learned policy nets {extent(told['learned'].over_fixed, 2, ' nats')} over the fixed set, and the threshold {extent(told['threshold'].over_fixed, 2)}.",
)

# %% [markdown]
# A learned policy can also gain by memorising the score table, which it shares with its training scenes.
