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
# Reversals matter only if acting on them helps. So we compare two rules for choosing cues, or *policies*. Both start
# with the cue that is worth most. **Commit-once** then keeps its first ranking, and takes the cue that was second.
# **Replanning** ranks the remaining cues again, and takes the one that is best now. Its **gain** is how much better off
# it is after those two cues. Both policies **peek**, which means that they see what a cue would add before they take
# it.
#
# A real system cannot peek. So this measures what replanning could be worth, and is not a method that one could deploy.
# The paper's authors added this test after seeing their results, and call it *exploratory*. So do we.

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
import pandas as pd

from cvu import interval, lattice, parameters_in, per_scene, plots, policies, show, show_figure, start
from cvu.analysis import inspection, replanning
from cvu.backbones import observers
from cvu.display.answers import counting, range_of, verdict
from cvu.display.prose import tally
from cvu.experiment import Experiment, stacked
from cvu.notebook import announce, ask, needs, not_run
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
# In that example, one condition both chose the cues and said what they were worth. Replanning cannot lose there,
# because it is scored on the same utilities that it used to choose. A fair test separates the two roles: a **chooser**
# picks the cues, and a **judge** says what they were worth. This function does so for all scenes at once. In the
# package, replanning is called `greedy`.


# %% tags=["method"]
def gain(chooser: np.ndarray, judge: np.ndarray) -> np.ndarray:
    """For each scene, from two conditions' `U[scene, state]`."""
    first = policies.first_action(chooser)
    replanned = policies.second_step(first, policies.greedy(chooser), judge)
    committed = policies.second_step(first, policies.commit_once(chooser), judge)
    return replanned - committed


assert np.isclose(gain(U[None], U[None])[0], U[replanned] - U[committed], atol=1e-8)  # as by hand

# %% [markdown]
# ## The paper's test
#
# The paper lets one condition choose, and another judge. The judge is the same backbone in the other mode, or the same
# backbone under the other wordings, or another backbone. Each such pairing of a chooser and a judge is a **transfer**.
# The tables also give the *agreement*, which is how often the judge would have taken the same second cue. For reference
# they show what a condition gains when it judges itself, its *opportunity gain*.
#
# The paper then makes two claims. The first is that replanning gains in every transfer, on average over all scenes. The
# second is that it gains much more in positive scenes than in negative ones.

# %%
transfers = replanning.transfers(run)
table5 = replanning.table5(run, transfers, gain)

figure = plots.transfers(table5, "gain", xlabel="replanning minus commit-once, after two cues (nats)")
show_figure(figure, "figure3", "Figure 3. The gain from replanning, by who judges it (exploratory).")
caption = "Table 2. The lowest and highest results of each kind. A “cell” is one transfer (exploratory)."
show(replanning.table2(table5), "table2", caption)
show(table5, "table5", "Table 5. The gain in each transfer (exploratory).", fold=True)

by_sign = replanning.gain_by_sign(run, transfers, gain)
show(by_sign, "gain_by_sign", "The gain in positive and in negative scenes (exploratory).", fold=True)
opportunity = replanning.opportunity(run, gain)
show(opportunity, "opportunity", "Opportunity gains, and reversals after the first cue taken (exploratory).", fold=True)

# %% tags=["hide-input"]
right = replanning.both_halves(table5, by_sign)
ask(
    "Does replanning clearly beat commit-once?",
    verdict(right, right.low > 0),
    {
        "Gain when another mode, wording or model scores the choice": range_of(right, "gain"),
        "Gain in the scenes built to reverse": range_of(right, "gain_positive"),
        "Gain in the other scenes": range_of(right, "gain_negative"),
        "Tests in which replanning clearly loses": tally(counting(right).high < 0),
    },
)
if len(run.scores) < 2:
    not_run("Transfer between backbones needs a second backbone.")
if "wording" not in set(table5.transfer):
    not_run("Transfer between wordings needs a second wording.")


# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Both claims held. Replanning gained about 0.6 nats in every transfer, which nearly
# doubles the probability of the target. Most of that came from the positive scenes, where it gained about 1.1 nats,
# against under 0.2 in the negative ones.

# %% [markdown]
# ## What else gains?
#
# Positive scenes are built so that commit-once goes wrong, so beating it may be easy. We add three controls of our own,
# to see what else can do it.
#
# ### A rule that never looks
#
# In the built-in positive scenes, texture is always the right second cue. A rule that always takes texture second
# should therefore do well, without any replanning. The paper names this limit itself. So we try that rule, and also a
# random second cue.
#
# We then repeat the comparison in two other kinds of scene. In *role-balanced* scenes, the attributes take turns at
# being the right second cue. In *random* scenes, nobody arranged the objects at all.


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
announce(kinds["role-balanced"], "Role-balanced scenes", validity_too=False)
rules = stacked({kind: gains_of_each_rule(each) for kind, each in kinds.items() if each}, "scenes")

label = "gain over commit-once (nats)"
figure = plots.intervals(rules, "gain", ["backbone", "mode"], hue="rule", panel="scenes", xlabel=label)
caption = "Replanning beside two rules that never look, as the other mode judges them."
show_figure(figure, "replanning_baselines", caption)
show(rules, "rules_by_scenes", "The gains (nats) in the figure.", across="rule", fold=True)
paired = replanning.baselines(run, wrong_queries=False)
show(paired, "replanning_baselines", "Replanning minus each rule, in every transfer of the study's scenes.", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** In the study's own scenes, always taking texture second gained about 0.5 nats,
# which is most of what replanning gained. Elsewhere that rule gained little, or lost. In role-balanced scenes it gained
# under 0.15 nats, while replanning gained over 0.5. In random scenes it did worse than commit-once, and replanning
# gained about 0.1. So replanning does something that no rule of this kind can do, though there is little to gain unless
# the scenes were built for it.

# %% [markdown]
# ### Pure noise
#
# How much does a condition flatter itself when it is its own judge? To see, we give every crop and query a random
# logit, and compute the opportunity gain.

# %%
noise = run.with_scores(observers.labelled({"noise": observers.noise(run.stimuli)}))
show(replanning.opportunity(noise, gain), "noise_opportunity", "The opportunity gain of pure noise.", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with noise.** It earned up to 2.2 nats, which is far more than either SigLIP did. So an opportunity
# gain is only an upper bound, as the paper says, and is no evidence that replanning helps.

# %% [markdown]
# ### A wrong query
#
# Last, we ask for an object that is not in the scene, as in [notebook 5](05_derangement.ipynb). There is then no search
# for replanning to help with, so if the gains come from the search, they should disappear. A wrong query changes the
# size of all the utilities, so look at whether a bar clears zero, and not at how long it is.

# %%
under_wrong_queries = replanning.under_wrong_queries(run, gain)
wrong = needs(under_wrong_queries, "These scenes have no derangement.")

# %%
by_query = stacked({"right query": right, "wrong query": wrong}, "query")
label = "gain in positive scenes minus gain in negative ones (nats)"
figure = plots.transfers(by_query, "gain_contrast", xlabel=label, hue="query")
show_figure(figure, "replanning_by_query", "How much more replanning gains in positive scenes, with each query.")
caption = "The gain, and how much larger it is in positive scenes, in each transfer."
show(by_query, "replanning_by_query", caption, across="query", values=["gain", "gain_contrast"], fold=True)
show(wrong, "deranged_replanning", "Every measure, with wrong queries.", fold=True)

# %% tags=["hide-input"]
numbers = {"Extra gain in those scenes": range_of(right, "gain_contrast")}
if len(control := counting(under_wrong_queries)):
    numbers["Extra gain with a wrong query, one that fits no object"] = range_of(control, "gain_contrast")
    numbers["With a wrong query, tests with a clear extra gain"] = tally(control.gain_contrast_low > 0)
    numbers["With a wrong query, tests in which replanning still clearly gains overall"] = tally(control.low > 0)
ask("Is the gain clearly larger in the scenes built to reverse?", verdict(right, right.gain_contrast_low > 0), numbers)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Even with a wrong query, replanning still gained in all 12 transfers. So an
# overall gain, which is the paper's first claim, does not show that replanning helps the search. Two conditions that
# score pictures alike will agree on the better cue, whether or not the query makes sense. The second claim did need the
# right query. With a wrong one, the gain was clearly larger in positive scenes in only 1 of the 12 transfers. So it is
# the second claim that ties the gain to the search.
#
# The two SigLIPs are of one family, and may score more alike than the paper's OpenCLIP and SigLIP do. Between those
# two, replanning might gain nothing under a wrong query.

# %% [markdown]
# ## The test that the paper had planned
#
# Before its authors turned to the second cue, they had planned to compare whole orders. As a search takes its cues, the
# utility climbs from no cue to all of them. The area under that curve (AUC) is larger for an order that finds the
# target early.
#
# The *adaptive order* replans at every step. Its *advantage* is how much more AUC it gets than the best order that is
# the same for all scenes. If that advantage came from reversals, it would be larger in positive scenes than in negative
# ones. That difference is the *interaction*, and the paper found none.

# %%
adaptive = replanning.adaptive_advantage(run)
show(adaptive, "adaptive_advantage", "The adaptive order minus the best fixed one (the paper's Appendix D).")
orders = interval(run.boot.mean(replanning.order_aucs(run.utilities(), run.names)), "auc")
show(orders, "fixed_orders", "The mean AUC of each fixed order.", across=["backbone", "mode"], values="auc", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The adaptive order beat the best fixed one by about 0.4 in AUC. That alone shows
# little, since an order that peeks wins even on random scores. Unlike the paper, we found some sign of the interaction:
# it was clearly above zero in 2 of the 4 conditions.

# %% [markdown]
# The adaptive order also gets to pick a better *first* cue for each scene, which has nothing to do with reversals. That
# is why the paper went on to give both policies the same first cue.
#
# We added the role-balanced and random scenes, and the test of the second claim under a wrong query, [after seeing the
# SigLIPs' results](../docs/method.md#what-was-planned). [Notebook 13](13_learned_selector.ipynb) asks what is left
# for a policy that cannot peek.
#
# Next: [which of the paper's claims hold?](07_paper_comparison.ipynb)
