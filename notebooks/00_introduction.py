# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 0. The question
#
# You are looking for *the red striped triangle* among many objects. Each object has three *attributes*: a colour, a
# shape and a texture. You may uncover one attribute at a time, for all the objects at once, and we call that taking a
# **cue**. Which cue should you take next?
#
# The usual approach gives each cue one score for its importance, and ranks them once. Fang and Wang's paper
# *Conditional Visual Evidence Utility* argues that no single ranking can be right, because **what a cue is worth
# depends on the cues you already have**. They show this for pretrained vision-language encoders. This book repeats
# their study, explains its result, and asks what to do about it. You do not need to have read the paper.
#
# **In 30 minutes,** read five notebooks:
#
# | Notebook | It answers |
# | --- | --- |
# | 0, this one | What is a reversal? |
# | [1](01_setup_validity.ipynb) | How do a model's scores become the worth of a cue? |
# | [2](02_confirmation.ipynb) | How is the main result computed, and how sure is it? |
# | [10](10_reference_observers.ipynb) | Why does it happen? |
# | [99](99_conclusions.ipynb) | What held, what differed, and what should one do? |
#
# You can skip the settings at the top of each notebook. They let anyone rerun it on another model, and so a notebook
# holds two kinds of result. The tables, the figures and the answers marked **This run** are computed by the run that
# you are reading. The passages that begin **What we found** are fixed text about our own run, and they name the models
# that we used.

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
import numpy as np

from cvu import parameters_in, plots, show, show_figure, start
from cvu.analysis import inspection
from cvu.study import paper_study
from cvu.study.scenes import Scenes, count_table
from cvu.study.stimuli import Stimuli

# %% [markdown]
# ## A scene small enough to work by hand
#
# Here is a *scene* of nine objects. The words that we search for are the *query*, and the object that they name is the
# **target**. Each *view* shows some of the attributes, and replaces the others with something neutral: grey, a blob, a
# plain fill.

# %%
red, green, blue = 0, 1, 2
circle, square, triangle, star = 0, 1, 2, 3
striped, dotted, checkered = 0, 1, 2
objects = [
    (red, triangle, striped), (blue, circle, striped), (green, triangle, dotted),
    (green, star, striped), (red, triangle, checkered), (blue, square, striped),
    (blue, triangle, checkered), (green, circle, striped), (blue, star, dotted),
]  # fmt: skip
toy, toy_study = Scenes.single(objects, target=0), paper_study().but(candidates=9)

figure = plots.views(Stimuli(toy_study), inspection.isolated_views(toy, toy_study.names))
show_figure(figure, "toy_scene", "The search for the red striped triangle, in the box, and the view of each cue.")

# %% [markdown]
# Count the objects that could still be the target. Two are red, four are triangles and five are striped. Both red
# objects are triangles, but only one of them is striped. The cues that you have taken are your **state**, and each
# state leaves some number of *candidates*:

# %%
show(count_table(toy_study, toy), "toy_counts", "Candidates that match the target in each state.")

# %% [markdown]
# Someone who sees perfectly, and then guesses among the n candidates, finds the target with probability 1/n. We call
# that observer the **oracle**. The **utility** U of a state S is the log of the probability that the target gets. What
# a cue k is **worth**, Δ, is what it adds to that:
#
# $$U(S) = \log p(\text{target} \mid S)$$
#
# $$\Delta_k(S) = U(S \cup k) - U(S)$$
#
# Both are in *nats*, the unit of the natural logarithm: halving the candidates is worth log 2 ≈ 0.69. In code, a state
# has one bit for each cue, so `state | cue` takes a cue.

# %% tags=["method"]
NOTHING, COLOR, SHAPE, TEXTURE = 0b000, 0b001, 0b010, 0b100
U = -np.log(toy.counts[0])  # the oracle's utility in each of the eight states

for when, state in {"At the start": NOTHING, "After colour": COLOR}.items():
    shape, texture = U[state | SHAPE] - U[state], U[state | TEXTURE] - U[state]
    print(f"{when}, shape is worth {shape:.2f} and texture {texture:.2f}.")

# %% [markdown]
# At the start, shape is worth more than texture: log(9/4) against log(9/5). After colour, shape is worth nothing, and
# texture settles the matter. The two cues have swapped places. That is a **reversal**.
#
# The **lead** d of one cue over another is the difference between their worths. We compare it in two states: at the
# start, written ∅, and after a *history* H of other cues. The pair reverses if d(∅) and d(H) have opposite signs. For a
# model, both leads must also be larger than a small **margin** ε, so that a swap by a hair does not count.
#
# ## The same question, put to a model
#
# An encoder such as SigLIP does not count. It gives each object's picture a score, its *logit*, for how well it fits
# the query. A softmax over the objects turns those into p(target | S), and everything else stays as above. The encoder
# scores each object separately, and remembers nothing. Taking a cue only changes which attributes we draw.
#
# We call the model under test a **backbone**. The default ones are SigLIP, which the paper used too, and SigLIP 2, both
# as `base-patch16-224`.

# %%
run = start(**parameters_in(globals()))

# %% [markdown]
# Figure 1 shows a scene of the real study, which has a query of its own. Below the scene is its *lattice*: all the
# states, joined by steps of one cue. We took the first scene in which the oracle has a reversal, without looking at how
# any model does on it.

# %%
scene = inspection.first_reversal(run)
pair = inspection.oracle_pair(scene)
utilities = {"oracle": scene.oracle[0]} | {name: run.utilities(scene)[name, "direct"][0] for name in run.scores}

views, first_two = inspection.isolated_views(scene, run.names), dict(list(utilities.items())[:2])
figure = plots.overview(run.stimuli, views, first_two, pair)
figure.suptitle(f"Query: “{run.stimuli.query_text(scene, run.template)[0]}”", wrap=True)
caption = (
    "Figure 1. Above: a scene and the view of each cue. Below: U in each state and Δ on each edge, in nats. "
    "The thick edges belong to one pair of cues that the oracle reverses."
)
show_figure(figure, "figure1", caption)

leads = inspection.difference_table(utilities, run.names, run.epsilon, only=pair)
show(leads, "figure1_reversal", "The lead of that pair's first cue over its second, at the start and later.")

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Both reversed the same pair as the oracle: they preferred colour to texture at the
# start, and texture to colour once shape was known. But one scene proves nothing, so the next notebooks count over
# many.

# %% [markdown]
# ## The rest of the book
#
# Each notebook asks one question and runs on its own. The [README](../README.md#contents) lists them.
#
# - **Reproduce,** 1 to 7: the paper's tests, and then its claims and numbers beside ours.
# - **Explain,** 10 to 12: why cues swap places, and what else moves the paper's measure.
# - **Use and extend,** 13 to 18, 20 and 21: what to take next and when to stop; more attributes, a generative model,
#   real objects and real compute.
#
# Three more are **tools**, outside the reading order: [8](08_model_comparison.ipynb) compares backbones,
# [9](09_scene_inspector.ipynb) opens any one scene, and [19](19_your_evidence.ipynb) fits a policy to evidence of your
# own.
#
# ## Related work
#
# **Choosing the next feature.** That a feature's worth depends on those already seen is the premise of dynamic feature
# selection. [Covert et al. (2023)](https://arxiv.org/abs/2301.00557) learn to take the feature with the most
# conditional mutual information, and [Gadgil et al. (2024)](https://arxiv.org/abs/2306.03301) estimate that
# information, which allows for costs and for stopping. Both also train the model that makes the final prediction. We
# leave that model as it is, and measure what each cue is worth to it.
#
# **When the best next step is enough.** [Golovin and Krause (2011)](https://arxiv.org/abs/1003.3967) prove that always
# taking the best next observation does nearly as well as the best plan, provided that no observation becomes more
# useful as others are made. They call that adaptive submodularity. Our cues do not have it: in the small scene above,
# texture was worth *more* once colour was known.
#
# **Pruning visual tokens.** [FastV](https://arxiv.org/abs/2403.06764) saves time by dropping the parts of a picture
# that get little attention. [CDPruner](https://github.com/Theia-4869/CDPruner) objects that such a ranking keeps
# duplicates, and chooses a diverse set. [Notebook 21](21_token_pruning.ipynb) tests both ideas in a simple form.
#
# **Human search.** In Wolfe's *Guided Search 4.0*, a few attributes from early vision guide attention towards the
# objects that could be the target. The task here is of that kind, but we make no claim about people.
#
# Next: [from pixels to utility](01_setup_validity.ipynb).
