# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 6. Does it pay to rerank?
#
# Reversals matter only if acting on them helps. This notebook has two parts. The first is the comparison
# that the paper planned. The second is the one that its authors added after seeing their results, which
# they mark as **exploratory**, and so do we.
#
# Every adaptive policy here *peeks*: it picks a cue by looking at the Δ that the cue would give. These
# are measurements of what reranking is worth, and not methods that one could deploy. [Notebook
# 13](13_learned_selector.ipynb) stops peeking.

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
from cvu import conclude, interval, parameters_in, plots, policies, show, show_figure, start
from cvu.analysis import replanning
from cvu.display.prose import extent, whether
from cvu.notebook import not_run

run = start(**parameters_in(globals()))

# %% [markdown]
# ## Planned: an adaptive order against the best fixed one
#
# An order of cues traces a curve of utility, from no evidence to all of it. The area under that curve
# (AUC) rewards finding the target early; it is negative, and closer to zero is better. First, every order
# that is the same for all scenes:

# %%
U = run.utilities()
fixed = interval(run.boot.mean(replanning.order_aucs(U, run.names)), "auc")
show(fixed, "fixed_orders", "Mean AUC (nats × steps) of each fixed order.", across=["backbone", "mode"], values="auc")

# %% [markdown]
# The adaptive order takes the cue with the largest Δ at every step. If its *advantage* over the best
# fixed order came from reversals, it would be larger in oracle-positive scenes. The *interaction* is that
# difference, positive minus negative. The paper found none.

# %%
adaptive = replanning.adaptive_advantage(run)
show(adaptive, "adaptive_advantage", "Adaptive minus the best fixed order (the paper's Appendix D).")

# %% [markdown]
# The advantage mixes two things. An adaptive order can pick a better *first* cue for each scene, which
# has nothing to do with reversals. The next part removes that.
#
# ## Exploratory: the same first cue, then replan or not
#
# Two policies both start with the cue that is best at the start. **Commit-once** then takes the cue that
# was second best at the start. **Replan** takes the cue that is best now. The *gain* is the difference in
# utility after two steps, averaged over all scenes, including those in which the policies agree.


# %%
def gain(source, evaluator):
    first = policies.first_action(source)
    replan = policies.second_step(first, policies.greedy(source), evaluator)
    commit = policies.second_step(first, policies.commit_once(source), evaluator)
    return replan - commit


# %% [markdown]
# When one condition is both the *source* of the choices and their *evaluator*, the gain cannot be
# negative. It is the most that this evaluator could gain, and is called the **opportunity gain**. A
# *switch* is a robust reversal on the path that the policy really takes.

# %%
opportunity = replanning.opportunity(run, gain)
show(opportunity, "opportunity", "Opportunity gains and on-policy switches (exploratory).")

# %% [markdown]
# The stricter test lets one condition choose and another judge: the other mode, the other wordings, or
# another backbone. We call each such pairing a *transfer*, and the tables call its evaluator the *target*
# condition. *Agreement* is how often the evaluator would have made the same second choice.

# %%
cells = replanning.transfers(run)
table5 = replanning.table5(run, cells, gain)
show(table5, "table5", "Table 5. Replan minus commit-once, for each transfer (exploratory).", fold=True)
show(replanning.table2(table5), "table2", "Table 2. The ranges of Table 5 (exploratory).")

# %%
if len(run.scores) < 2:
    not_run("Transfer between backbones needs a second backbone.")
if "wording" not in set(table5.transfer):
    not_run("Transfer between wordings needs a second wording.")

# %%
figure = plots.transfers(table5, "gain", xlabel="replan minus commit-once, after two steps (nats)")
show_figure(figure, "figure3", "Figure 3. The value of replanning (exploratory).")

# %% [markdown]
# If the gain comes from the designed reversals, it should sit in the oracle-positive scenes.

# %%
by_sign = replanning.gain_by_sign(run, cells, gain)
show(by_sign, "gain_by_sign", "The gain in oracle-positive and oracle-negative scenes (exploratory).", fold=True)

# %% [markdown]
# ## Summary

# %%
ahead = whether(adaptive, adaptive.low > 0, "an order for each scene beats one for all", "no order beats a fixed one")
conclude(
    f"Planned: {ahead}",
    f"By peeking, it gains {extent(adaptive.advantage, 2)} in AUC, but peeking gains on pure noise too. "
    + whether(
        adaptive,
        adaptive.interaction_low > 0,
        "The gain is larger in the scenes built to reverse",
        "The gain is not clearly larger in the scenes built to reverse",
    ),
)

# %%
crossed, signed = table5[table5.transfer != "same"], by_sign[by_sign.transfer != "same"]
pays = whether(crossed, crossed.low > 0, "reranking beats keeping the first ranking", "reranking does not pay")
conclude(
    f"Exploratory: {pays}",
    f"Judged by another condition, it gains {extent(crossed.gain, 2, ' nats')}: {extent(signed.gain_positive, 2)} in the scenes built to reverse, and {extent(signed.gain_negative, 2)} in the others.",
)

# %% [markdown]
# Read these gains with care. Positive scenes are built so that commit-once is wrong, which makes it easy
# to beat. [Notebook 10](10_reference_observers.ipynb) shows what a coin flip, a fixed rule and a wrong
# query gain against it. Both policies here also *peek*: they see what each cue would add before they take it.
# [Notebook 13](13_learned_selector.ipynb) asks what is left for a policy that cannot.
