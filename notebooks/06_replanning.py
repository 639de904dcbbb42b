# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 6. Does it pay to replan?
#
# Reversals matter only if acting on them helps. A *policy* is a rule for which cue to take next, and here are two. Both
# start with the cue that is worth most. **Commit-once** then keeps its first ranking, and takes the cue that was
# second. **Replanning** ranks the cues again, and takes the one that is best now. Its **gain** is the difference in
# utility after those two cues.
#
# Both policies **peek**: they see what a cue would add before they take it. So this measures what replanning could be
# worth, and is no method that one could deploy. The paper's authors added this test after seeing their results, and
# call it *exploratory*. So do we.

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
import numpy as np
import pandas as pd

from cvu import conclude, interval, lattice, parameters_in, per_scene, plots, policies, show, show_figure, start
from cvu.analysis import inspection, replanning
from cvu.backbones import observers
from cvu.display.prose import NO_VERDICT, extent, how_many, listed, reliable, whether
from cvu.experiment import Experiment, stacked
from cvu.notebook import announce, needs, not_run
from cvu.scores import other_mode
from cvu.study import designs

run = start(**parameters_in(globals()))

# %% [markdown]
# ## One scene, by hand
#
# We take the scene of Figure 1, and the first backbone in direct mode.

# %% tags=["method"]
name, scene = next(iter(run.scores)), inspection.first_reversal(run)
U = run.utilities(scene)[name, "direct"][0].round(9)  # rounding error decides nothing
cues = 1 << np.arange(len(run.names))

ranking = cues[np.argsort(-U[cues], kind="stable")]  # by worth at the start
first, rest = ranking[0], ranking[1:]
committed = first | rest[0]
replanned = first | rest[np.argmax(U[first | rest])]

reached = {"The first cue": first, "Commit-once": committed, "Replanning": replanned}
for policy, state in reached.items():
    print(f"{policy}: {lattice.state_name(int(state), run.names)}, with U = {U[state]:.2f}")
print(f"The gain is {U[replanned] - U[committed]:.2f} nats.")

# %% [markdown]
# Here one condition both made the choice and scored it, so the gain could not be negative. We can part those roles: a
# **chooser** picks the cues, and a **judge** says what they were worth. This does so for all scenes at once. The
# package calls replanning `greedy`.


# %% tags=["method"]
def gain(chooser: np.ndarray, judge: np.ndarray) -> np.ndarray:
    """For each scene, from two conditions' `U[scene, state]`."""
    first = policies.first_action(chooser)
    replanned = policies.second_step(first, policies.greedy(chooser), judge)
    committed = policies.second_step(first, policies.commit_once(chooser), judge)
    return replanned - committed


# %% tags=["method"]
assert np.isclose(gain(U[None], U[None])[0], U[replanned] - U[committed], atol=1e-8)

# %% [markdown]
# ## The paper's test
#
# No chooser can earn more from a judge than the judge's own choices do. That upper bound is its *opportunity gain*. The
# stricter test lets another condition judge: the other mode, the other wordings or another backbone. Each such pairing
# is a **transfer**. *Agreement* is how often the judge would have taken the same second cue. Gains are means over all
# scenes, including those in which the two policies agree.
#
# The paper's evidence has two halves. Every transfer gains, and the gain is much larger in positive scenes than in
# negative ones. We test both.

# %%
transfers = replanning.transfers(run)
table5 = replanning.table5(run, transfers, gain)

figure = plots.transfers(table5, "gain", xlabel="replanning minus commit-once, after two cues (nats)")
show_figure(figure, "figure3", "Figure 3. The gain from replanning, by who judges it (exploratory).")
show(
    replanning.table2(table5), "table2", "Table 2. The ranges over the transfers, or cells, of each kind (exploratory)."
)
show(table5, "table5", "Table 5. The gain in each transfer (exploratory).", fold=True)

by_sign = replanning.gain_by_sign(run, transfers, gain)
show(by_sign, "gain_by_sign", "The gain in positive and in negative scenes (exploratory).", fold=True)
opportunity = replanning.opportunity(run, gain)
show(opportunity, "opportunity", "Opportunity gains, and reversals after the first cue taken (exploratory).", fold=True)

# %% tags=["hide-input"]
if len(run.scores) < 2:
    not_run("Transfer between backbones needs a second backbone.")
if "wording" not in set(table5.transfer):
    not_run("Transfer between wordings needs a second wording.")
right = replanning.both_halves(table5, by_sign)
conclude(
    whether(right, right.low > 0, "Replanning beats commit-once", "Replanning is not shown to beat commit-once"),
    f"Judged by another condition, replanning gains {extent(right.gain, 2, ' nats')}: {extent(right.gain_positive, 2)} in positive scenes, and {extent(right.gain_negative, 2)} in negative ones. "
    f"It is clearly larger in the positive scenes in {how_many(right.gain_contrast_low > 0, 'transfers')}. This test is exploratory.",
)

# %% [markdown]
# ## What else gains?
#
# We add three controls of our own. Positive scenes are built so that commit-once is wrong, so something simpler than
# replanning might beat it too.
#
# **A rule that never looks.** It can take a random second cue, or always the last attribute second. The built-in scenes
# flatter that fixed rule, since in the positive ones the last attribute, texture, is always decisive. The paper names
# that limit itself. So we also try *role-balanced* scenes, in which the attributes take turns at being decisive, and
# *random* ones, whose objects nobody arranged.


# %%
def gains_of_each_rule(run: Experiment) -> pd.DataFrame:
    """One mode chooses, and the other judges."""
    rules = {"replanning": gain, f"{run.names[-1]} second": replanning.last_attribute_gain}
    rules["a random second cue"] = replanning.random_gain
    U = run.utilities()
    pairs = {(backbone, mode): (U[backbone, mode], U[backbone, other_mode(mode)]) for backbone, mode in U}
    gains = per_scene(
        pairs, lambda pair: np.column_stack([rule(*pair) for rule in rules.values()]), pd.Index(rules, name="rule")
    )
    return run.marked(interval(run.replanning_boot.mean(gains), "gain"))


kinds = {"the study's": run, "role-balanced": run.vary(designs.role_balanced), "random": run.vary(designs.undesigned)}
rules = stacked({kind: gains_of_each_rule(each) for kind, each in kinds.items() if each}, "scenes")

label = "gain over commit-once (nats)"
figure = plots.intervals(rules, "gain", ["backbone", "mode"], hue="rule", panel="scenes", xlabel=label)
show_figure(
    figure, "replanning_baselines", "Replanning beside two rules that never look, as the other mode judges them."
)
show(rules, "rules_by_scenes", "The gains (nats) in the figure.", across="rule", fold=True)
paired = replanning.baselines(run, wrong_queries=False)
show(paired, "replanning_baselines", "Replanning minus each rule, in every transfer of the study's scenes.", fold=True)

# %% tags=["hide-input"]
announce(kinds["role-balanced"], "Role-balanced scenes", validity_too=False)
fixed, replan = (rules[rules.rule == rule].reset_index() for rule in [f"{run.names[-1]} second", "replanning"])
at_home = fixed.scenes == "the study's"
keeps_up = (replan.low > 0) & (fixed.gain > replan.gain / 2)
has_gain = reliable(replan[at_home], replan.low[at_home] > 0)
elsewhere = "and in some others" if keeps_up[~at_home & fixed.valid].any() else "and only there"
earns = f"In the study's scenes, {elsewhere}, a fixed rule earns most of the gain"
gains = [
    f"{extent(rows.gain, 2)} in {kind} scenes (replanning: {extent(replan.gain[rows.index], 2)})"
    for kind, rows in fixed.groupby("scenes", sort=False)
]
conclude(
    whether(
        fixed[at_home], keeps_up[at_home], earns, "A fixed rule does not earn what replanning does", given=has_gain
    ),
    f"In nats, taking {run.names[-1]} second gains {listed(gains)}.",
)

# %% [markdown]
# **Pure noise** gives every crop and query a random logit, and judges itself.

# %%
noise = run.with_scores(observers.labelled({"noise": observers.noise(run.stimuli)}))
by_luck = replanning.opportunity(noise, gain)

# %% tags=["hide-input"]
conclude(
    "An opportunity gain is only an upper bound, as the paper says.",
    f"Pure noise earns up to {by_luck.gain.max():.2f} nats, because replanning picks the larger of two numbers, and is then paid that same number. This run's scores earn {extent(opportunity.gain, 2)}.",
)

# %% [markdown]
# **A wrong query,** as in [notebook 5](05_derangement.ipynb), describes nothing in the scene. We put it to both halves
# of the paper's evidence. It makes another task, on another scale, so what can be compared is whether a bar clears zero.

# %%
wrong = needs(replanning.under_wrong_queries(run, gain), "These scenes have no derangement.")

# %%
by_query = stacked({"right query": right, "wrong query": wrong}, "query")
label = "gain in positive scenes minus gain in negative ones (nats)"
figure = plots.transfers(by_query, "gain_contrast", xlabel=label, hue="query")
show_figure(figure, "replanning_by_query", "The second half of the paper's evidence, with each query.")
halves = ["gain", "gain_contrast"]
show(by_query, "replanning_by_query", "Both halves, in each transfer.", across="query", values=halves, fold=True)
show(wrong, "deranged_replanning", "Every measure, with wrong queries.", fold=True)

# %% tags=["hide-input"]
conclude(*replanning.on_wrong_queries(right, wrong))

# %% [markdown]
# So a gain alone can mean just that two conditions score alike. It is the second half, the contrast between the two
# kinds of scene, that can tie the gain to the search. Models of one family may also score more alike than the paper's
# two did, so a wrong query need not pass its transfer between OpenCLIP and SigLIP.

# %% [markdown]
# ## The test that the paper had planned
#
# It compared whole orders. An order of cues traces a curve of utility, from no cue to all of them, and the area under
# that curve (AUC) rewards finding the target early. Replanning at every step, the *adaptive order*, faces the best
# order that is the same for all scenes. If its *advantage* came from reversals, it would be larger in positive scenes
# than in negative ones. That difference is the *interaction*, and the paper found none.

# %%
adaptive = replanning.adaptive_advantage(run)
show(adaptive, "adaptive_advantage", "The adaptive order minus the best fixed one (the paper's Appendix D).")
orders = interval(run.boot.mean(replanning.order_aucs(run.utilities(), run.names)), "auc")
show(orders, "fixed_orders", "The mean AUC of each fixed order.", across=["backbone", "mode"], values="auc", fold=True)

# %% tags=["hide-input"]
interaction = whether(
    adaptive,
    adaptive.interaction_low > 0,
    "The advantage is larger in positive scenes",
    "The advantage is not clearly larger in positive scenes",
)
conclude(
    whether(
        adaptive,
        adaptive.low > 0,
        "An adaptive order beats the best fixed one",
        "No order is shown to beat a fixed one",
    ),
    f"The adaptive order's advantage is {extent(adaptive.advantage, 2)} in AUC, though peeking gains on pure noise too. "
    + interaction.removeprefix(NO_VERDICT),
)

# %% [markdown]
# That advantage also includes a better *first* cue for each scene, which has nothing to do with reversals. This is why
# the paper went on to give both policies the same one. Of our controls, the other kinds of scene and the wrong query's
# contrast came after the results; see [the freeze](../docs/method.md#the-freeze). [Notebook
# 13](13_learned_selector.ipynb) asks what is left for a policy that cannot peek.
#
# Next: [which of the paper's claims hold?](07_paper_comparison.ipynb)
