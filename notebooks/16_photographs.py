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
# The paper's objects are flat shapes with drawn patterns. Here the textures are photographs of brick, grass and gravel,
# tinted and cut to the silhouettes of everyday objects.
#
# **These are composites, not natural scenes.** There is still one object to a cell, on a white ground, and objects with
# the same values are still the same picture. So this tests new materials, and not varied poses.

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

# %%
from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import contrast, replanning, validity
from cvu.display.prose import extent, how_many, whether
from cvu.experiment import stacked
from cvu.notebook import needs
from cvu.study import designs

run = start(**parameters_in(globals()))
photos = needs(run.vary(designs.photographs), "Photographs")

# %%
examples = photos.stimuli.isolated_examples() | {"together": photos.stimuli.sample(6, full=True)}
show_figure(plots.gallery(examples), "photographs", "The isolated views, and some whole objects.")

caption = "The validity check on these pictures: how often (%) a match outscores a mismatch."
show(validity.check(photos), "photo_validity", caption, across="cue", values="outscores", fold=True)
show(validity.selectivity(photos), "photo_selectivity", "The paper's own check, with probes.", fold=True)

# %% [markdown]
# The regimes are the paper's, with the object in the role of shape and the surface in that of texture.

# %%
main, composites = contrast.confirmation(run.under_t1()), contrast.confirmation(photos)
both = stacked({"main study": main, "composites": composites}, "pictures")
figure = plots.intervals(both, "gamma", ["backbone", "mode"], hue="pictures")
show_figure(figure, "photo_confirmation", "Γ in the main study and on the composites.")
show(both, "photo_confirmation", "The rates behind the figure.", fold=True)

gains = replanning.baselines(photos).query("transfer != 'same'")
show(gains, "photo_replanning", "Replanning in every transfer, beside the controls of notebook 6.", fold=True)

# %% tags=["hide-input"]
on_them = "On photographed surfaces, reversals"
conclude(
    whether(composites, composites.low > 0, f"{on_them} follow the design", f"{on_them} do not follow the design"),
    f"On the composites Γ is {extent(composites.gamma, 0)}, against {extent(main[main.backbone.isin(photos.scores)].gamma, 0)} in the main study.",
)
fixed, wrong = gains[gains.rule.str.startswith("best first")], gains[gains.rule == "deranged queries"]
control = f" A wrong query gains clearly in {how_many(wrong.baseline_gain_low > 0, 'transfers')}." if len(wrong) else ""
say(
    f"Judged by another condition, replanning gains {extent(fixed.gain, 2, ' nats')}, and always taking the surface second {extent(fixed.baseline_gain, 2)}.{control}"
)

# %% [markdown]
# The pictures and tests were [frozen](../data/protocol/extensions.md) before scoring. The photographs are CC0, and come
# with scikit-image. The silhouettes are [Font Awesome Free](https://fontawesome.com) icons by Fonticons, Inc. (icons CC
# BY 4.0, font SIL OFL 1.1), filled and recoloured.
#
# Next: [is there a steadier measure than Γ?](17_counting.ipynb)
