# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 16. Does it hold on photographed surfaces?
#
# *Beyond the paper.*
#
# The paper's objects are flat shapes with drawn patterns. Here the textures are photographs of brick,
# grass and gravel, tinted and cut to the silhouettes of everyday objects.
#
# **These are composites, not natural scenes.** There is still one object to a cell, on a white ground,
# with no clutter, lighting or occlusion, and objects with the same values are still the same picture. So
# this tests new materials, and not the variation that [notebook 12](12_design_sensitivity.ipynb) adds.
# The pictures come in through the `crops` setting, as your own would.
#
# The photographs are CC0, and come with scikit-image. The silhouettes are [Font Awesome
# Free](https://fontawesome.com) icons by Fonticons, Inc. (icons CC BY 4.0, font SIL OFL 1.1), filled and
# recoloured.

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
from cvu.analysis import contrast, replanning, validity
from cvu.display import marks
from cvu.display.prose import extent, how_many, whether
from cvu.experiment import stacked
from cvu.notebook import needs
from cvu.study import designs

run = start(**parameters_in(globals()))
photos = needs(run.vary(designs.photographs), "Photographs")

# %% [markdown]
# ## Can the encoders see them?
#
# The check is that of [notebook 1](01_setup_validity.ipynb). The pictures and probes were frozen before
# scoring, and are not changed if a view fails.

# %%
examples = photos.stimuli.isolated_examples() | {"together": photos.stimuli.sample(6, full=True)}
show_figure(plots.gallery(examples), "photographs", "The isolated views, and some whole objects.")

valid = validity.valid(photos)  # on these pictures, whatever it did on the main study's
selectivity = marks.marked(validity.selectivity(photos), valid)
own = selectivity[selectivity.intended].drop(columns=["probe", "intended"])
show(own, "photo_validity", "Each view on its own attribute.")
show(selectivity, "photo_selectivity", "Each view on every attribute.", fold=True)
show(validity.probe_leads(photos), "photo_confusion", "How close each value comes to being misread.", fold=True)

# %% [markdown]
# ## Confirmation
#
# The regimes are the paper's, with the object in the role of shape and the surface in that of texture.

# %%
main, composites = contrast.confirmation(run.under_t1()), contrast.confirmation(photos)
both = stacked({"main study": main, "composites": composites}, "pictures")
figure = plots.intervals(both, "gamma", ["backbone", "mode"], hue="pictures")
show_figure(figure, "photo_confirmation", "Γ in the main study and on the composites.")
show(both, "photo_confirmation", "The reversal contrast.", fold=True)

# %%
conclude(
    whether(
        composites,
        composites.low > 0,
        "On photographed surfaces, reversals follow the design",
        "On photographed surfaces, reversals do not follow the design",
    ),
    f"Γ is {extent(composites.gamma, 0)}, against {extent(main[main.backbone.isin(photos.scores)].gamma, 0)} on the drawings. In both, objects with the same values are the same picture.",
)

# %% [markdown]
# ## Replanning
#
# As in [notebook 6](06_replanning.ipynb), one condition chooses and another judges. Beating commit-once is easy,
# so we add two warnings from [notebook 10](10_reference_observers.ipynb). These scenes always make the surface
# decisive, which suits a rule that just takes it second. And a wrong query may gain too, though on another scale, so
# that only its sign counts.

# %%
rules = replanning.rules_judged_by_the_other_mode(photos)
show(rules, "photo_rules", "Gain (nats) over commit-once, judged by the other mode.", across="rule")
transfer = replanning.table5(photos)
show(transfer, "photo_replanning", "Replan minus commit-once, in every transfer.", fold=True)
paired = marks.marked(replanning.baselines(photos, wrong_queries=False), valid).query("transfer != 'same'")
show(paired, "photo_baselines", "The two rules, and replanning's paired difference from each.", fold=True)

fixed = paired[paired.rule.str.startswith("best first")]
beats_both = (fixed.gain_low > 0) & (fixed.low > 0)
conclude(
    whether(
        fixed,
        beats_both,
        "Replanning beats both commit-once and the fixed rule",
        "Replanning never beats both commit-once and the fixed rule",
    ),
    f"Judged by another condition, it gains {extent(fixed.gain, 2, ' nats')}, and taking the surface second gains {extent(fixed.baseline_gain, 2)}.",
)

# %%
wrong = needs(marks.marked(replanning.under_wrong_queries(photos), valid), "These scenes have no derangement.")

# %%
show(wrong, "photo_deranged_replanning", "Replan minus commit-once, with deranged queries.", fold=True)
conclude(
    whether(wrong, wrong.low > 0, "A wrong query gains too", "A wrong query is not shown to gain"),
    f"Its gain is clear in {how_many(wrong.low > 0, 'transfers')}.",
)
