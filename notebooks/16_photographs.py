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
from cvu.analysis import contrast, replanning, validity
from cvu.display.prose import answer, sides, span
from cvu.experiment import stacked
from cvu.notebook import announce
from cvu.study import designs

run = start(**parameters_in(globals()))

# %%
photos = run.vary(designs.photographs)
announce(photos, "Photographs")

# %% [markdown]
# ## Can the encoders see them?
#
# The check is that of [notebook 1](01_setup_validity.ipynb). The pictures and probes were frozen before
# scoring, and are not changed if a view fails.

# %%
if photos:
    show_figure(
        plots.gallery(photos.stimuli.isolated_examples() | {"together": photos.stimuli.sample(6, full=True)}),
        "photographs",
        "The isolated views, and some whole objects.",
    )
    selectivity = validity.selectivity(photos)
    show(selectivity, "photo_selectivity", "Selectivity on the composites.")

# %%
if photos and len(confusions := validity.confusion_matrices(photos)):
    show_figure(
        plots.heatmaps(confusions, "share", "shown", "read_as", panel=["backbone", "view"], most=3),
        "photo_confusion",
        "How each value is read.",
    )
    show(confusions[confusions.share > 0], "photo_confusion", "The cells that are not zero.", fold=True)

# %% [markdown]
# ## Confirmation
#
# The regimes are the paper's, with the object in the role of shape and the surface in that of texture.

# %%
if photos:
    both = stacked(
        {"main study": contrast.confirmation(run.under_t1()), "composites": contrast.confirmation(photos)}, "pictures"
    )
    show(both, "photo_confirmation", "The reversal contrast.")
    show_figure(
        plots.intervals(both, "gamma", ["backbone", "mode"], hue="pictures"),
        "photo_confirmation",
        "Γ in the main study and on the composites.",
    )

# %% [markdown]
# ## Replanning
#
# As in [notebook 6](06_replanning.ipynb), one condition chooses and another judges. We add the baselines
# of [notebook 10](10_reference_observers.ipynb), since beating commit-once is easy.

# %%
if photos:
    transfer = replanning.table5(photos)
    show(transfer, "photo_replanning", "Replan minus commit-once on the composites.")
    baselines = replanning.baselines(photos)
    show(baselines, "photo_baselines", "Baselines, and replanning's paired difference from each.", fold=True)

# %% [markdown]
# ## What to believe

# %%
if photos:
    table = both[both.pictures == "composites"]
    main = both[(both.pictures == "main study") & both.backbone.isin(table.backbone)]
    doubt = (
        " Some views fail the validity check, so those backbones' results cannot be interpreted."
        if validity.failed_views(photos)
        else ""
    )
    lead = answer(
        table.low > 0,
        "The contrast is positive on the composites.",
        "The contrast is positive in some conditions.",
        "The contrast is not positive on the composites.",
    )
    conclude(
        lead,
        f"Γ is {span(table.gamma, 1, ' pp')}, against {span(main.gamma)} in the main study; {sides(table)}.{doubt}",
    )

# %%
if photos:
    crossed = baselines[baselines.transfer != "same"]
    conclude("Replanning", f"gains {span(crossed.gain, 2, ' nats')} over commit-once when another condition judges.")
    for rule, rows in crossed.groupby("rule", sort=False):
        conclude(
            f"Against “{rule}”:",
            f"its paired advantage is {span(rows.gain_difference, 2, ' nats')}; {sides(rows, 'transfers')}.",
        )
