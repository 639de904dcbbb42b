# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 10. What would a trivial system score?
#
# *Beyond the paper.*
#
# A large Γ and a positive replanning gain sound like signs of something sophisticated. To know whether
# they are, we need the scores of systems that we understand completely.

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
from cvu.analysis import contrast, decomposition, replanning
from cvu.backbones import observers
from cvu.display.prose import answer, sides, span
from cvu.experiment import stacked
from cvu.study.derangement import misdirected

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Synthetic observers
#
# An observer is a score table made by a formula, with no pictures involved.
#
# - **Ideal** adds 5 to an object's logit for each visible attribute that matches the query. It has no
#   notion of state or of the other objects.
# - **Confused like** a backbone does the same, but misreads values as that backbone does in [notebook
#   1](01_setup_validity.ipynb). If the backbone makes no mistakes there, this is the ideal observer
#   again.
# - **Blind** prefers some crops at random and ignores the query.
# - **Noise** gives every crop and query a random logit, with an SD of 3.

# %%
references = {"ideal": observers.ideal(run.stimuli)}
references |= {
    f"confused like {name}": observers.confused(scores) for name, scores in run.scores.items() if scores.has_probes
}
references |= {"blind": observers.blind(run.stimuli), "noise": observers.noise(run.stimuli)}
everyone = run.with_scores(run.scores | observers.labelled(references))

# %%
scale = replanning.with_opportunity(everyone)
show(
    scale,
    "reference_observers",
    "Backbones among synthetic observers. “Gain” is the opportunity gain.",
    values=["rr_positive", "rr_negative", "gamma", "gain"],
)
show_figure(
    plots.measures(scale, ["gamma", "gain"], "backbone", hue="mode"),
    "reference_observers",
    "The reversal contrast, and the opportunity gain.",
)

# %% [markdown]
# Noise can earn an opportunity gain because replanning picks the larger of two random numbers and is then
# paid that same number: a winner's curse. The random observers are each a single draw of a table, and
# their intervals cover only the scenes.
#
# Between ideal and noise lies a scale. We add more and more noise to the ideal observer, and see where
# the backbones fall.

# %%
noisy = {
    sd: run.with_scores(observers.labelled({"ideal + noise": observers.noisy(run.stimuli, sd)}))
    for sd in [0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0]
}
sweep = stacked({sd: replanning.with_opportunity(each) for sd, each in noisy.items()}, "noise")
ours = scale[scale.backbone.isin(run.scores)]
show_figure(
    plots.curves(sweep, "noise", "gamma", hue="backbone", panel="mode", levels=ours),
    "noise_sweep",
    "Γ of a noisy detector. Dashed lines are the backbones.",
)
show(sweep, "noise_sweep", "The noisy detector.", values=["gamma", "gain"], fold=True)

# %% [markdown]
# ## What explains a backbone's Δ?
#
# We predict each direct-mode Δ after the first step in stages, and record how much of the variance each
# stage adds.
#
# 1. **The oracle's** Δ, which knows only the scene's counts.
# 2. **Independent detection**: Δ if the model scored each attribute separately and added up. We estimate
#    that in two ways and use both: the additive mode, and the best additive fit to the direct-mode
#    logits.
# 3. What is **left over** is explained by neither, and is where attributes interacting inside the picture
#    would show. An interaction that merely mimics the earlier stages is credited to them.

# %%
explained = decomposition.explained_variance(run)
show(explained, "explained_variance", "Share (%) of the variance of Δ.", across="part", values="variance")

# %% [markdown]
# Reversals do need an interaction, but in the *utility*, and the softmax supplies one even when the
# logits merely add. The pairwise Möbius interaction measures it:
#
# > m(i, j) = U(i and j) − U(i) − U(j) + U(∅)
#
# It is negative when two cues are redundant. After a cue h, the lead of i over j moves by exactly m(i, h)
# − m(j, h).

# %%
mobius = decomposition.mobius(run)
show_figure(
    plots.intervals(mobius, "mobius", "pair", hue="backbone", panel=["scenes", "mode"], beside="oracle_mobius", most=2),
    "mobius",
    "Mean interactions between pairs of cues.",
)
show(mobius, "mobius", "Mean Möbius interactions.", fold=True)

# %% [markdown]
# ## Baselines for the replanning gain
#
# [Notebook 6](06_replanning.ipynb) compares replanning with commit-once, in scenes built to make
# commit-once wrong. Here three other things face commit-once in the same transfers: a random second cue; a
# fixed rule that never looks at the state; and replanning itself under deranged queries. The *paired
# difference* is what real replanning adds to each.

# %%
baselines = replanning.baselines(run)
crossed = baselines[baselines.transfer != "same"]
show_figure(
    plots.transfers(replanning.beside_baselines(crossed), "gain", hue="rule", xlabel="gain over commit-once (nats)"),
    "replanning_baselines",
    "What gains against commit-once.",
)
show(baselines, "replanning_baselines", "Each baseline, and replanning's paired difference from it.", fold=True)

# %% [markdown]
# ## A harder derangement
#
# The paper's wrong query describes nothing in the scene. Ours now names another object that *is* there,
# while we still measure the original target.

# %%
other = misdirected(run.study, run.scenes)
harder = contrast.under_queries(run, {"intact": run.scenes, "names another object": other})
show(
    harder,
    "harder_derangement",
    "The original target under a query for another object.",
    values=["rr_positive", "rr_negative", "gamma", "top1"],
)

# %% [markdown]
# ## What to believe

# %%
ideal, noise = (scale[scale.backbone == f"{name} (synthetic)"] for name in ["ideal", "noise"])
part = {name: span(rows.variance, 0, "%") for name, rows in explained.groupby("part")}
lead = answer(
    ideal.gamma >= ours.gamma.max() - 1,
    "Γ needs nothing more than detecting attributes.",
    "Detecting attributes gives much of Γ.",
    "A plain detector does not match every backbone's Γ.",
)
conclude(
    lead,
    f"An ideal detector with no notion of state gets Γ = {span(ideal.gamma)}, and the backbones {span(ours.gamma)}. Of the variance of their Δ, "
    f"perfect detection (the oracle) explains {part['the oracle']}, their own reading of single attributes a further {part['independent detection']}, and {part['left over']} is left.",
)

# %%
direct_noise = noise.gain.max()
lead = answer(
    ours.gain < direct_noise,
    "An opportunity gain is no evidence of skill.",
    "Noise out-earns some backbones in opportunity gain.",
    "The opportunity gain exceeds that of noise.",
)
conclude(lead, f"Pure noise earns up to {direct_noise:.2f} nats, and the backbones {span(ours.gain, 2)}.")

# %%
for rule, rows in crossed.groupby("rule", sort=False):
    conclude(
        f"Against “{rule}”:",
        f"that baseline gains {span(rows.baseline_gain, 2, ' nats')} over commit-once, where replanning gains {span(rows.gain, 2)}. "
        f"Replanning's paired advantage is {span(rows.gain_difference, 2)}; {sides(rows, 'transfers')}.",
    )

# %%
deranged = crossed[crossed.rule == "deranged queries"]
if len(deranged):
    lead = answer(
        deranged.baseline_gain_low > 0,
        "A wrong query passes the paper's transfer test too.",
        "A wrong query passes the paper's transfer test in part.",
        "A wrong query fails the paper's transfer test.",
    )
    conclude(
        lead,
        f"That test asks only for a gain above zero. With deranged queries, {sides(deranged, 'transfers', 'baseline_gain_')}.",
    )

# %%
wrong = harder[harder.queries != "intact"]
conclude("With a query for another object in the scene,", f"Γ is {span(wrong.gamma, 1, ' pp')}; {sides(wrong)}.")
