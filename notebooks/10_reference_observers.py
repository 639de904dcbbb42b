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
import pandas as pd
from scipy.special import log_softmax

from cvu import conclude, lattice, parameters_in, plots, show, show_figure, start
from cvu.analysis import contrast, decomposition, inspection, replanning
from cvu.backbones import observers
from cvu.display.prose import extent, how_many, listed, reliable, whether
from cvu.experiment import stacked
from cvu.notebook import announce, needs
from cvu.study import designs
from cvu.study.derangement import misdirected

run = start(**parameters_in(globals()))

# %% [markdown]
# ## A detector in three lines
#
# Give an object 5 logits for each visible attribute that matches the query. This **ideal** detector has no
# notion of state, or of the other objects. We try it on the first scene that was built to reverse.

# %%
scene = inspection.first_reversal(run)
matches = scene.values[0] == scene.query[0]  # [object, attribute]


def utility(state):
    logits = 5.0 * matches[:, lattice.members(state)].sum(axis=1)
    return log_softmax(logits)[scene.target[0]]


# %%
i, j, history = inspection.oracle_pair(scene)
case = pd.DataFrame(
    [
        (lattice.state_name(known, run.names), run.names[cue], utility(known | 1 << cue) - utility(known))
        for known in (0, history)
        for cue in (i, j)
    ],
    columns=["known", "cue", "delta"],
)
show(case, "ideal_case", "The ideal detector's Δ (nats) for the pair that the oracle reverses.", across="cue")

# %% [markdown]
# Each logit is a plain sum. The softmax does the rest: it makes the target compete with whatever still
# matches, so a cue is worth only the rivals that it removes.
#
# ## Synthetic observers
#
# Such a formula can fill a whole score table, with no pictures involved. We add two more. **Blind** prefers
# some crops at random and ignores the query. **Noise** gives every crop and query a random logit, with an SD of 3.

# %%
references = {name: observers.observe(name, "", run.stimuli) for name in ["ideal", "blind", "noise"]}
scale = replanning.with_opportunity(run.with_scores(run.scores | observers.labelled(references)))

figure = plots.measures(scale, ["gamma", "gain"], "backbone", hue="mode")
show_figure(figure, "reference_observers", "The reversal contrast, and the opportunity gain of notebook 6.")
caption = f"Backbones among synthetic observers, on {len(run.scenes):,} scenes."
show(scale, "reference_observers", caption, values=["rr_positive", "rr_negative", "gamma", "gain"], fold=True)

# %%
ideal, noise = (scale[scale.backbone == f"{name} (synthetic)"] for name in ["ideal", "noise"])
ours = scale[scale.backbone.isin(run.scores)]
enough, has_contrast = ours.gamma <= ideal.gamma.min(), reliable(ours, ours.low > 0)
conclude(
    whether(
        ours,
        enough,
        "Detecting attributes is enough for Γ",
        "A plain detector falls short of that Γ",
        given=has_contrast,
    ),
    f"The ideal detector gets Γ = {extent(ideal.gamma, 0)}, against {extent(ours.gamma, 0)} for {listed(run.scores)}.",
)
conclude(
    "An opportunity gain is no evidence of skill.",
    f"Pure noise earns up to {noise.gain.max():.2f} nats, because replanning picks the larger of two numbers, and is then paid that same number. This run's scores earn {extent(ours.gain, 2)}.",
)

# %% [markdown]
# Between ideal and noise lies a scale, and we can see where the backbones fall on it. The noise here belongs to a
# *picture*, so objects that look the same share it. That is forgiving: [notebook 17](17_counting.ipynb) gives
# each its own.

# %%
noisy = {
    sd: run.with_scores(observers.labelled({"ideal + noise": observers.noisy(run.stimuli, sd)}))
    for sd in [0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0]
}
sweep = stacked({sd: replanning.with_opportunity(each) for sd, each in noisy.items()}, "noise")
figure = plots.curves(sweep, "noise", "gamma", hue="backbone", panel="mode", levels=ours)
show_figure(figure, "noise_sweep", "Γ of a noisy detector. Dashed lines are the backbones.")
show(sweep, "noise_sweep", "The noisy detector.", values=["gamma", "gain"], fold=True)

# %% [markdown]
# ## What explains a backbone's Δ?
#
# We predict each direct-mode Δ after the first step in stages, and record how much of the variance each
# stage adds.
#
# 1. **The oracle's** Δ, which knows only the scene's counts.
# 2. **Independent detection**: Δ if the model scored each attribute separately and added up. We use both the
#    additive mode, and the best additive fit to the direct-mode logits.
# 3. What is **left over** is where attributes interacting inside the picture would show, as would noise.

# %%
explained = decomposition.explained_variance(run)
show(explained, "explained_variance", "Share (%) of the variance of Δ.", across="part", values="variance")
counted, left = (explained[explained.part == part] for part in ["the oracle", "left over"])
conclude(
    whether(
        counted,
        counted.low > 50,
        "A cue's worth is mostly a matter of counts",
        "A cue's worth is not mainly a matter of counts",
    ),
    f"They explain {extent(counted.variance, 0, '%')} of the variance of Δ, and {extent(left.variance, 0, '%')} is left unexplained by either stage.",
)

# %% [markdown]
# ## What else beats commit-once?
#
# [Notebook 6](06_replanning.ipynb) sets replanning against commit-once, in scenes built to make commit-once
# wrong. Two rules that never look at the state can face it too: a random second cue, and always the last
# attribute second. The built-in scenes flatter that second rule, since the last attribute is always the decisive one.
# So we also try scenes in which the roles rotate ([notebook 11](11_role_balance.ipynb)), and random ones.

# %%
kinds = {"the study's": run, "role-balanced": run.vary(designs.role_balanced), "random": run.vary(designs.undesigned)}
announce(kinds["role-balanced"], "Role-balanced scenes", validity_too=False)
rules = stacked(
    {kind: replanning.rules_judged_by_the_other_mode(each) for kind, each in kinds.items() if each}, "scenes"
)

figure = plots.intervals(
    rules, "gain", ["backbone", "mode"], hue="rule", panel="scenes", xlabel="gain over commit-once (nats)"
)
show_figure(figure, "replanning_baselines", "Three kinds of scene. One mode chooses, and the other judges.")
show(rules, "rules_by_scenes", "The gains (nats) in the figure.", across="rule", fold=True)
paired = replanning.baselines(run, wrong_queries=False)
show(paired, "replanning_baselines", "Every transfer in the study's scenes, with paired differences.", fold=True)

# %%
fixed, replan = (rules[rules.rule == rule].reset_index() for rule in [f"{run.names[-1]} second", "replanning"])
at_home = fixed.scenes == "the study's"
keeps_up = (replan.low > 0) & (fixed.gain > replan.gain / 2)
has_gain = reliable(replan[at_home], replan.low[at_home] > 0)
elsewhere = "and in some others" if keeps_up[~at_home].any() else "and only there"
lead = whether(
    fixed[at_home],
    keeps_up[at_home],
    f"In the study's scenes, {elsewhere}, a fixed rule earns most of the gain",
    "A fixed rule does not earn what replanning does",
    given=has_gain,
)
gains = [
    f"{extent(rows.gain, 2)} in {kind} scenes (replanning: {extent(replan.gain[rows.index], 2)})"
    for kind, rows in fixed.groupby("scenes", sort=False)
]
conclude(lead, f"In nats, taking {run.names[-1]} second gains {listed(gains)}.")

# %% [markdown]
# ## What does a wrong query gain?
#
# The paper's transfer test asks only for a gain above zero. Would the deranged queries of [notebook
# 5](05_derangement.ipynb) pass it? They make another task, whose Δ are on another scale, so only the *sign*
# of their gain can be compared with the real one.

# %%
wrong = needs(replanning.under_wrong_queries(run), "These scenes have no derangement.")

# %%
show(wrong, "deranged_replanning", "Replan minus commit-once, with deranged queries.", fold=True)
conclude(
    whether(
        wrong,
        wrong.low > 0,
        "A wrong query passes the transfer test",
        "A wrong query fails the transfer test",
        given=has_gain,
    ),
    f"The wrong query gains clearly in {how_many(wrong.low > 0, 'transfers')}. Passing that test can show only that two conditions score alike, and not that a cue helps the search.",
)

# %% [markdown]
# The paper's wrong query describes nothing in the scene. A harder one names another object that *is* there,
# while we still measure the original target.

# %%
harder = contrast.under_queries(run, {"names another object": misdirected(run.study, run.scenes)})
caption = "The original target under a query for another object."
show(harder, "harder_derangement", caption, values=["rr_positive", "rr_negative", "gamma", "top1"])
conclude(
    whether(
        harder,
        harder.gamma.abs() <= 10,
        "A query for another object gives no contrast",
        "Such a query leaves a contrast",
        given=has_contrast,
        decided=harder.eval("(low >= -10 and high <= 10) or low > 10 or high < -10"),
    ),
    f"With that query Γ is {extent(harder.gamma, 0)}; notebook 5's rule calls anything within 10 points of zero chance.",
)
