# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 11. Is it only about texture?
#
# In the paper's scenes, the cue that is worth least at the start and later overtakes the others is always texture. The
# paper names this as its main limit, since the effect could be something peculiar to texture. If reversals come from
# counting, any attribute should do. So we rebuild the scenes, and let the attributes trade roles.
#
# A positive scene has three roles to fill:
#
# - The **strongest** attribute leaves the fewest candidates at the start.
# - The **redundant** one comes second, but adds nothing once the strongest is known.
# - The **comparator** is the weakest at the start, and the most useful afterwards. In the paper, this is texture.
#
# There are six ways to assign three attributes to these roles, and we try them all.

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

# %%
from itertools import permutations

import pandas as pd

from cvu import interval, parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast
from cvu.display.answers import range_of, verdict
from cvu.experiment import CONDITION, Experiment
from cvu.notebook import ask, needs
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Γ for each assignment
#
# Each assignment gets positive and negative scenes of its own. A given cue leaves about as many candidates in the
# positive scenes as in the negative ones, and only the overlap between the cues differs. In the paper's design, those
# counts differ too. So compare these values of Γ with each other, and not with Table 1.

# %% tags=["method"]
ROLES = ["strongest", "redundant", "comparator"]


def role_rates(balanced: Experiment, sign: str) -> pd.DataFrame:
    """The reversal rate in each assignment's positive or negative scenes, with a row for each resample."""
    reverses, regime = contrast.reversed_scenes(balanced.utilities(), balanced.epsilon), balanced.scenes.regime
    boot = balanced.boot.within(regime)
    rates = {
        roles: boot.mean(reverses, regime == designs.role_name(sign, roles)) for roles in permutations(balanced.names)
    }
    return pd.concat(rates, axis=1, names=ROLES).reorder_levels([*CONDITION, *ROLES], axis=1)


# %%
balanced = needs(run.vary(designs.role_balanced), "Role balance")

# %%
caption = (
    "A positive and a negative scene of one assignment, which is written strongest > redundant > comparator. "
    "A bar marks the objects that share one of the target's values."
)
show_figure(plots.overlaps(balanced.stimuli, balanced.scenes.first_of_each_regime()[-2:]), "role_examples", caption)

positive, negative = role_rates(balanced, "positive"), role_rates(balanced, "negative")
gammas = positive - negative
table = contrast.gamma_interval(gammas, balanced.study.scenes_per_regime)
table.insert(5, "rr_positive", positive.iloc[0].to_numpy())
table.insert(6, "rr_negative", negative.iloc[0].to_numpy())

figure = plots.intervals(table, "gamma", ROLES, hue="backbone", panel="mode", joiner=" > ")
show_figure(figure, "role_balance", "Γ for each assignment: strongest > redundant > comparator.")
show(table, "role_balance", f"Those values, from {balanced.study.scenes_per_regime:,} scenes of each kind.", fold=True)

# %% tags=["hide-input"]
ask(
    "Is Γ clearly above zero, whichever attribute has which role?",
    verdict(table, table.low > 0),
    {"Γ over the six ways to assign the roles": range_of(table, "gamma")},
)


# %% [markdown]
# ## Is the paper's assignment a lucky one?
#
# We compare the two assignments that have the paper's comparator with the other four. Our
# [plan](../data/protocol/extensions.md) also sets each assignment against the mean of all six. With six comparisons,
# one could stand out by luck, so we widen those intervals by Bonferroni's correction.


# %% tags=["method"]
def comparator_effect(gammas: pd.DataFrame, comparator: str) -> pd.DataFrame:
    uses = gammas.columns.get_level_values("comparator") == comparator
    with_it, without = (gammas.loc[:, columns].T.groupby(CONDITION, sort=False).mean().T for columns in (uses, ~uses))
    return interval(with_it - without, "gamma_difference")


def deviations(gammas: pd.DataFrame) -> pd.DataFrame:
    means = gammas.T.groupby(CONDITION, sort=False).transform("mean").T
    return interval(gammas - means, "gamma_difference", level=100 - 5 / 6)


# %%
effect, apart = comparator_effect(gammas, run.names[-1]), deviations(gammas)
show(effect, "comparator_effect", f"Γ with {run.names[-1]} as the comparator, minus Γ with another.")
show(apart, "role_deviations", "Γ minus the mean of the six (pp).", across=CONDITION, fold=True)

# %% tags=["hide-input"]
ask(
    f"Is Γ clearly higher when the cue that overtakes is {run.names[-1]}?",
    verdict(effect, effect.low > 0),
    {"How much higher it is than with another attribute in that role": range_of(effect, "gamma_difference")},
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The effect is not about texture: Γ was above 60 in every assignment. The paper's
# assignment is a favourable one, though. With texture as the comparator, Γ was 8 to 19 points higher than with colour
# or shape. It was lowest when texture had to be the strongest cue.

# %% [markdown]
# Next: [what else moves Γ?](12_design_sensitivity.ipynb)
