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
# *Beyond the paper.*
#
# The paper names this as its main limit. A positive scene gives the attributes three roles:
#
# - the **strongest** leaves the fewest candidates at the start;
# - the **redundant** one comes second, but adds nothing once the strongest is known;
# - the **comparator** is weakest at the start, and decisive afterwards.
#
# In the paper, texture is always the comparator. So its result might say something about texture, and not
# about evidence in general. We try all six assignments.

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

# %%
from cvu import conclude, parameters_in, plots, show, show_figure, start
from cvu.analysis import sensitivity
from cvu.display.prose import extent, how_many, whether
from cvu.notebook import needs
from cvu.study import designs
from cvu.study.scenes import count_table

run = start(**parameters_in(globals()))

# %% [markdown]
# ## The design
#
# Each assignment gets a positive regime and a *matched* negative one. Both draw their single-attribute
# counts from the same ranges; they differ only in how the attributes overlap. This is a closer match than
# the paper's negatives, so these values of Γ are comparable with each other, and not with Table 1.

# %%
balanced = needs(run.vary(designs.role_balanced), "Role balance")

# %%
examples = balanced.scenes.first_of_each_regime()
caption = "The last assignment, named strongest > redundant > comparator. A bar marks the objects that share one of the target's values."
show_figure(plots.overlaps(balanced.stimuli, examples[-2:]), "role_examples", caption)
counts = count_table(balanced.study, examples).set_index(examples.regime).reset_index(names="regime")
show(counts, "role_examples", "The counts of each regime's first scene.", fold=True)

# %% [markdown]
# ## Γ for each assignment

# %%
positive, negative = (sensitivity.role_rates(balanced, sign) for sign in ["positive", "negative"])
gammas = positive - negative  # a row for each resample
table = sensitivity.role_table(positive, negative, balanced.study.scenes_per_regime)

figure = plots.intervals(table, "gamma", sensitivity.ROLES, hue="backbone", panel="mode", joiner=" > ")
show_figure(figure, "role_balance", "Γ for each assignment: strongest > redundant > comparator.")
caption = f"Γ under each assignment, from {balanced.study.scenes_per_regime:,} scenes of each kind."
show(table, "role_balance", caption, fold=True)

# %% [markdown]
# ## Do they differ?
#
# We subtract the mean of the six from each Γ. With six comparisons, one could stand out by luck, so these
# intervals are widened to hold jointly at 95% within a condition.

# %%
deviations = sensitivity.role_deviations(gammas)
caption = "Γ minus the mean of the six (pp)."
show(deviations, "role_deviations", caption, across=["backbone", "mode"], values="gamma_difference")

# %% [markdown]
# The paper's worry is more specific: is Γ higher when its comparator has that role?

# %%
effect = sensitivity.comparator_effect(gammas, run.names[-1])
show(effect, "comparator_effect", f"Γ with {run.names[-1]} as the comparator, minus Γ with another.")

# %% [markdown]
# ## What to believe

# %%
conclude(
    whether(table, table.low > 0, "The effect survives a change of roles", "There is no effect in any role"),
    f"Over the six assignments, Γ is {extent(table.gamma, 0)}.",
)
stands_out = deviations.eval("low > 0 or high < 0").groupby([deviations.backbone, deviations["mode"]]).any()
conclude(
    whether(
        effect,
        effect.low > 0,
        "The paper's assignment is a favourable one",
        "The paper's assignment is not shown to be favourable",
    ),
    f"Making {run.names[-1]} the comparator changes Γ by {extent(effect.gamma_difference, 0, ' points')}. Some assignment stands out from the mean in {how_many(stands_out)}.",
)
