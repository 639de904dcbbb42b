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

# %%
from cvu import conclude, parameters_in, plots, show, show_figure, start
from cvu.analysis import sensitivity
from cvu.display.prose import answer, how_many, sides, span
from cvu.notebook import announce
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
balanced = run.vary(designs.role_balanced)
announce(balanced, "Role balance")
if balanced:
    examples = balanced.scenes.first_of_each_regime()
    counts = count_table(balanced.study, examples).set_index(examples.regime).reset_index(names="regime")
    show(
        counts,
        "role_examples",
        "The counts of each regime's first scene. A regime is named strongest > redundant > comparator.",
    )

# %% [markdown]
# ## Γ for each assignment

# %%
if balanced:
    positive, negative = (sensitivity.role_rates(balanced, sign) for sign in ["positive", "negative"])
    gammas = positive - negative  # a row for each resample
    table = sensitivity.role_table(positive, negative)
    show(table, "role_balance", "The reversal contrast under each assignment of roles.")

# %%
if balanced:
    figure = plots.intervals(table, "gamma", sensitivity.ROLES, hue="backbone", panel="mode", joiner=" > ", line=None)
    show_figure(figure, "role_balance", "Γ for each assignment: strongest > redundant > comparator.")

# %% [markdown]
# ## Do they differ?
#
# We subtract the mean of the six from each Γ. With six comparisons, one could stand out by luck, so these
# intervals are widened to hold jointly at 95% within a condition.

# %%
if balanced:
    deviations = sensitivity.role_deviations(gammas)
    show(
        deviations,
        "role_deviations",
        "Γ minus the mean of the six (pp).",
        across=["backbone", "mode"],
        values="gamma_difference",
    )

# %% [markdown]
# The paper's worry is more specific: is Γ higher when its comparator has that role?

# %%
if balanced:
    effect = sensitivity.comparator_effect(gammas, run.names[-1])
    show(effect, "comparator_effect", f"Γ with {run.names[-1]} as the comparator, minus Γ with another.")

# %% [markdown]
# ## What to believe

# %%
if balanced:
    lead = answer(
        table.low > 0,
        "The effect appears whichever attribute plays which role.",
        "The effect holds for only some roles.",
        "There is no effect in any role.",
    )
    conclude(lead, f"Over the six assignments Γ is {span(table.gamma, 1, ' pp')}; {sides(table, 'cases')}.")

# %%
if balanced:
    differ = deviations.assign(out=(deviations.low > 0) | (deviations.high < 0)).groupby(["backbone", "mode"]).out.any()
    conclude(
        answer(
            differ,
            "Its size depends on the roles.",
            "Its size depends on the roles in some conditions.",
            "No difference between the roles was found.",
        ),
        f"Some assignment differs from the mean in {how_many(differ)}. Making {run.names[-1]} the comparator changes Γ by {span(effect.gamma_difference, 1, ' pp')}; {sides(effect)}.",
    )
