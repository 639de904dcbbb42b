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
# The paper's objects are flat shapes with drawn patterns. Here we use photographs of brick, grass and gravel as the
# textures, tint them, and cut them to the silhouettes of everyday objects. Then we repeat the main test.
#
# **These are composites, not natural scenes.** Each object still stands alone on a white ground, and two objects with
# the same values are still the same picture. So this tests new materials, and not varied poses.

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
from cvu import parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast, replanning, validity
from cvu.display.answers import range_of, verdict
from cvu.experiment import stacked
from cvu.notebook import ask, needs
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
# We keep the paper's regimes. The silhouette takes the role of shape, and the surface takes that of texture. We also
# repeat the test of replanning from [notebook 6](06_replanning.ipynb), with its controls.

# %%
main, composites = contrast.confirmation(run.under_t1()), contrast.confirmation(photos)
both = stacked({"main study": main, "composites": composites}, "pictures")
figure = plots.intervals(both, "gamma", ["backbone", "mode"], hue="pictures")
show_figure(figure, "photo_confirmation", "Γ in the main study and on the composites.")
show(both, "photo_confirmation", "The rates behind the figure.", fold=True)

gains = replanning.baselines(photos).query("transfer != 'same'")
show(gains, "photo_replanning", "Replanning in every transfer, beside the controls of notebook 6.", fold=True)

# %% tags=["hide-input"]
ask(
    "With photographed surfaces, does the model reverse clearly more often in the scenes built to reverse?",
    verdict(composites, composites.low > 0),
    {
        "Γ with photographed surfaces": range_of(composites, "gamma"),
        "Γ with the drawn patterns": range_of(main[main.backbone.isin(photos.scores)], "gamma"),
    },
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The effect was even stronger than on our drawings, with a Γ of over 80. Replanning
# gained about 0.7 nats. Two of notebook 6's controls gave the same result here: always taking the surface second earned
# most of that gain, and replanning gained in every transfer even with a wrong query.

# %% [markdown]
# The pictures and tests were [frozen](../data/protocol/extensions.md) before scoring. The photographs are CC0, and come
# with scikit-image. The silhouettes are [Font Awesome Free](https://fontawesome.com) icons by Fonticons, Inc. (icons CC
# BY 4.0, font SIL OFL 1.1), filled and recoloured.
#
# Next: [is there a steadier measure than Γ?](17_counting.ipynb)
