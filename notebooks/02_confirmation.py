# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 2. Do reversals happen where they should?
#
# Any noisy model swaps some pair of cues somewhere, so counting reversals shows little. The paper's test is sharper.
# Some scenes are built so that a perfect observer has a reversal in them, and the others so that it has none. A model
# should reverse in the first kind, and not in the second.
#
# Those are the positive and the negative scenes of [notebook 1](01_setup_validity.ipynb). This is the paper's main
# result, and we compute it by hand first. Labels such as "Table 1" follow the paper's numbering, but the values are
# from this run.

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
from itertools import combinations

import numpy as np
import pandas as pd

from cvu import parameters_in, plots, say, show, show_figure, start
from cvu.analysis import contrast
from cvu.display.answers import no_verdict, range_of, verdict
from cvu.experiment import Experiment, stacked
from cvu.notebook import ask

run = start(**parameters_in(globals()))


# %% [markdown]
# ## From U to Γ
#
# Notebook 1 gave us `U[scene, state]` for each condition. A scene *reverses* if some pair of cues swaps places after
# some history, with a lead of more than the margin ε both times. The lead of cue a over cue b is the utility after
# taking a, minus the utility after taking b.


# %% tags=["method"]
def reverses(U: np.ndarray, epsilon: float) -> np.ndarray:
    """For each scene, whether some pair of cues swaps places."""
    states = range(1, U.shape[1])
    cues = [state for state in states if state.bit_count() == 1]
    margin = max(epsilon, 1e-9)  # rounding error is no lead
    found = np.zeros(len(U), bool)
    for a, b in combinations(cues, 2):
        for history in (state for state in states if not state & (a | b)):
            before, after = U[:, a] - U[:, b], U[:, history | a] - U[:, history | b]
            is_large = np.minimum(abs(before), abs(after)) > margin
            found |= (before * after < 0) & is_large
    return found


# %% [markdown]
# R+ is the percentage of positive scenes that reverse, and R− that of negative scenes. Their difference is the
# **reversal contrast** Γ (gamma), in percentage points (pp):
#
# $$\Gamma = R^+ - R^-$$
#
# The oracle has Γ = 100. A model whose reversals are unrelated to the scene has Γ = 0, however many it has.

# %% tags=["method"]
condition, U = next(iter(run.utilities().items()))  # the first backbone, in additive mode
flips = 100 * reverses(U, run.epsilon)
positive, negative = flips[run.scenes.positive], flips[~run.scenes.positive]

gamma = positive.mean() - negative.mean()
print(*condition, sep=", ")
print(f"Γ = {positive.mean():.2f} − {negative.mean():.2f} = {gamma:.2f}")

# %% [markdown]
# ## How sure is that? The bootstrap
#
# Other scenes would have given another Γ. To see how much it would vary, we let our scenes stand in for all possible
# ones. We draw as many as we have, with replacement, and compute Γ again. Doing that many times is the **bootstrap**,
# and the middle 95% of the results is our interval.
#
# The numbers of positive and negative scenes were set by design, and not by chance. So each kind is resampled on its
# own, which makes this a *stratified* bootstrap.


# %% tags=["method"]
def resampled_rates(flips: np.ndarray, n_boot: int, seed: list[int]) -> np.ndarray:
    rng, n = np.random.RandomState(seed), len(flips)
    return np.array([flips[rng.randint(n, size=n)].mean() for _ in range(n_boot)])


n, its_seed = run.boot.n_boot, run.boot.seed
r_plus = resampled_rates(positive, n, [its_seed, 1])
r_minus = resampled_rates(negative, n, [its_seed, 0])
gammas = r_plus - r_minus
low, high = np.percentile(gammas, [2.5, 97.5])

# %%
caption = f"Γ in {n:,} resamples of the scenes. The middle 95%, in blue, is {low:.2f} to {high:.2f}."
show_figure(plots.resamples(gammas, low, high, "gamma"), "bootstrap", caption)

# %% [markdown]
# The package does the same for every condition. With the same seeds, it has to give the very same numbers.

# %% tags=["method"]
table1 = contrast.confirmation(run)

assert np.isclose(gamma, table1.gamma[0])
if low < high:  # if no resample differs, the package gives exact binomial bounds
    assert np.allclose([low, high], [table1.low[0], table1.high[0]])

# %% [markdown]
# ## The result
#
# Table 1 has both rates and their contrast, for each condition. The paper also reports a balanced accuracy, which is
# only Γ on another scale: 50 + Γ/2.
#
# We answer yes if Γ's interval lies above zero. An interval that includes both zero and a large Γ of 50 is too wide for
# a verdict, which can happen with very few scenes.

# %%
show(table1, "table1", "Table 1. Reversal rates and their contrast.")

by_scene = contrast.reversed_scenes(run.utilities(), run.epsilon)
by_sign = contrast.by_group(by_scene, contrast.signs(run.scenes), run.boot, "scenes")
figure = plots.intervals(by_sign, "rate", ["backbone", "mode"], hue="scenes", bars=True)
show_figure(figure, "figure2", "Figure 2. Reversal rates in the scenes that the oracle does and does not reverse.")
show(by_sign, "figure2", "The rates (%) in Figure 2.", across="scenes", values="rate", fold=True)

# %% tags=["hide-input"]
ask(*contrast.answer(table1))

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Both reversed in nearly every scene that was built for it, and in about a fifth of
# the others. That makes Γ close to 80, and so the paper's main result reproduces.

# %% [markdown]
# On the 30-minute path, go on to [why cues swap places](10_reference_observers.ipynb). The rest of this notebook asks
# whether the result hangs on any one of our choices.
#
# ## Does it hang on the margin, the wording or the mode?
#
# The paper fixed the margin at ε = 0.05 in advance. We try other margins, and then other wordings of the query.
#
# Even a good model may lose much of its Γ when the margin is zero. In the built-in negative scenes, many cues are worth
# exactly the same to the oracle. A model may score them slightly differently, one way or the other, and without a
# margin that can count as a reversal.

# %%
sweep = contrast.epsilon_sweep(run)
figure = plots.curves(sweep, "epsilon", "gamma", hue="backbone", panel="mode")
show_figure(figure, "epsilon_sweep", "Γ against the margin.")
show(sweep, "epsilon_sweep", "Γ (pp) at each margin ε.", across="epsilon", values="gamma", fold=True)

by_wording = contrast.wordings(run)
figure = plots.intervals(by_wording, "gamma", "template", hue="backbone", panel="mode")
show_figure(figure, "wordings", "Γ under each of the wordings that notebook 1 lists.")
show(by_wording, "wordings", "Γ (pp) under each wording.", across=["backbone", "mode"], values="gamma", fold=True)

# %% [markdown]
# The effect might also come from adding up isolated views. In that case it would vanish in direct mode, where the cues
# are drawn together. So we compare the two modes in three ways:
#
# - Do the same scenes reverse? We give the percentage of scenes in which both modes reverse or neither does, and
#   Cohen's κ, which is 0 for chance agreement and 1 for perfect agreement.
# - Is each cue worth the same? We give the correlation of Δ.
# - Would they take the same cue next?
#
# The last two comparisons use only the steps after the first, since with one cue the modes are identical.

# %%
agreement = contrast.mode_agreement(run)
show(agreement, "mode_agreement", "Additive against direct.")

# %% tags=["hide-input"]
reworded = by_wording[by_wording.groupby("backbone").template.transform("nunique") > 1]
ask(
    "Is Γ clearly above zero under every wording of the query?",
    verdict(reworded, reworded.low > 0) if len(reworded) else no_verdict("This needs two wordings.", run.scores),
    {
        "Wordings that were scored": str(by_wording.template.nunique()),
        "Γ under those wordings": range_of(reworded if len(reworded) else by_wording, "gamma"),
    },
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The effect did not depend on any one of these choices. Γ stayed above 55 under all
# ten wordings, and wider margins raised it. With no margin it fell to about 30, for the reason given above. The two
# modes agreed on whether a scene reverses in over 90% of scenes.

# %% [markdown]
# ## Does it hang on the scenes?
#
# Γ pools the positive regimes and pools the negative ones. One regime could be doing all the work, so we look at each.

# %%
by_regime = contrast.by_group(by_scene, run.scenes.regime, run.boot, "regime")
show(by_regime, "regime_rates", "Reversal rate (%) in each regime.", across="regime", values="rate")
overall = contrast.overall_rates(run)
show(overall, "overall_rates", "The rate (%) over all scenes, and all pairs.", across="unit", fold=True)


# %% [markdown]
# Two doubts remain. The first is about the interval. Scenes with the same query also share a backbone's mistakes on
# that query, so they are not quite independent. To allow for that, we resample whole queries in place of scenes.
#
# The second is about a shortcut. Suppose that only positive scenes ever have exactly three objects of the target's
# colour. A model could then seem to follow the design just by reacting to that number. To close the shortcut, we keep a
# scene only if its count of such objects occurs in both positive and negative scenes, and compute Γ again. We do the
# same for each of the other cues.


# %%
def over_queries(run: Experiment) -> pd.DataFrame:
    boot = run.boot.over(run.stimuli.query_index(run.scenes, run.template))
    flips, positive = contrast.reversed_scenes(run.utilities(), run.epsilon), run.scenes.positive
    return contrast.gamma_interval(boot.mean(flips, positive) - boot.mean(flips, ~positive), run.scenes.n_scarcer)


def occurs_in_both(count: np.ndarray, positive: np.ndarray) -> np.ndarray:
    return np.isin(count, count[positive]) & np.isin(count, count[~positive])


by_query = over_queries(run)
kept = {cue: occurs_in_both(run.scenes.counts[:, 1 << k], run.scenes.positive) for k, cue in enumerate(run.names)}
unsettled = {cue: contrast.confirmation(run, run.scenes[rows]) for cue, rows in kept.items() if rows.any()}

# %% tags=["hide-input"]
show(by_query, "gamma_over_queries", "Γ, with queries resampled.", fold=True)
if unsettled:
    caption = "Γ (pp) in the scenes whose count for a cue occurs in both kinds."
    show(stacked(unsettled, "count"), "gamma_where_unsettled", caption, across="count", values="gamma", fold=True)
else:
    say("Any one count tells a scene's kind, so no scenes are left for that check.")

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The two positive regimes behaved alike, and each negative regime reversed in under
# 30% of its scenes. Resampling queries widened the intervals only a little, from about 8 points to about 10. The
# shortcut does exist: in over a third of the scenes, the number of objects that share one attribute with the target
# already gives the kind of scene away. But the SigLIPs did not need it, since Γ was at least 75 in the scenes that were
# left.

# %% [markdown]
# We added those last two checks after seeing the SigLIPs' results. The rest was
# [frozen](../docs/method.md#what-was-planned) beforehand. No interval here allows for our choice of drawings, which
# [notebook 12](12_design_sensitivity.ipynb) varies.
#
# Next: [are they the predicted pairs?](03_pair_breakdown.ipynb)
