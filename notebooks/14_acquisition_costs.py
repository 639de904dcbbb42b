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
costs = 0.5  # nats for each cue: one number, one for each attribute, or "color=0.2,shape=0.5,texture=1"

# %%
from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import costs as costing
from cvu.display.prose import answer, listed, sides, span

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Five policies
#
# A policy may now *stop*. Its **net utility** is the utility of the state that it stops in, minus the
# cost of the cues that it took. Costs are in nats, so a cost of 0.69 says that a cue must double the
# target's probability to be worth it.
#
# Three policies **peek** at the true utilities, and so could not be deployed. The first is the upper bound.
#
# - **Optimal** works backwards through the lattice. A state is worth the larger of stopping there and
#   paying for the best next state.
# - **Greedy** takes the cue with the largest Δ minus cost, for as long as that is positive.
# - **Commit-once** takes every cue that looked worth its cost at the start.
#
# Two do not peek, even for the first cue, and are fitted on scenes from another seed:
#
# - **Fixed** always takes the same set of cues.
# - **Learned** is greedy on the Δ that the non-linear selector of [notebook
#   13](13_learned_selector.ipynb) predicts.

# %%
cost = costing.parse_costs(costs, run.names)
say(f"The costs, in nats, are {listed(f'{value:g} for {name}' for name, value in zip(run.names, cost))}.")
outcomes = costing.outcomes(run, cost, prices=[0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0])

# %%
given = outcomes[outcomes.price == 1].drop(columns="price")
show(given, "cost_policies", "Each policy at the given costs.", values=["spent", "top1", "net", "shortfall"])

# %% [markdown]
# ## Turning the price up
#
# Multiply every cost by a *price*, from free to prohibitive. Each policy then traces a curve, from taking
# everything to taking nothing. Higher and further left is better.

# %%
show_figure(
    plots.curves(outcomes, "spent", "utility", hue="policy", panel=["backbone", "mode"], most=2),
    "cost_utility",
    "Utility against the cost of the evidence taken, counted at price 1.",
)

# %%
show_figure(
    plots.curves(outcomes, "spent", "top1", hue="policy", panel=["backbone", "mode"], most=2),
    "cost_accuracy",
    "Accuracy against the same cost.",
)
show(outcomes, "cost_curves", "Every policy at every price.", values=["spent", "utility", "top1", "net"], fold=True)

# %% [markdown]
# ## What to believe

# %%
by = dict(list(given.groupby("policy")))
conclude(
    "Among the policies that peek,",
    f"greedy falls short of the optimum by {span(by['greedy (peeks)'].shortfall, 3, ' nats')} at these costs, "
    f"and commit-once by {span(by['commit-once (peeks)'].shortfall, 3)}.",
)

# %%
learned = by["learned"]
show(learned, "learned_over_fixed", "The two policies that do not peek, paired.", values="over_fixed")
lead = answer(
    learned.over_fixed_low > 0,
    "adapting beats a fixed set.",
    "adapting beats a fixed set in some conditions.",
    "adapting was not found to beat a fixed set.",
)
conclude(
    f"At these costs and without peeking, {lead}",
    f"The learned policy nets {span(learned.over_fixed, 3, ' nats')} more; {sides(learned, prefix='over_fixed_')}. It is {span(learned.shortfall, 2)} short of the optimum. "
    f"Over all the prices its advantage is {span(outcomes[outcomes.policy == 'learned'].over_fixed, 2)}.",
)

# %% [markdown]
# These are the designed scenes, in which one cue can give the regime away. [Notebook
# 13](13_learned_selector.ipynb) shows how far a learned policy depends on that.
