# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 13. Can the next cue be chosen without peeking?
#
# A real system cannot see what a cue is worth before it takes it. It has only the query, and the model's scores for the
# cues that it has taken so far. We train a small **selector** to choose the second cue from those scores, and compare
# it with the best rule that ignores them. The selector can only win if something in the first cue's result gives away
# which cue will help next.
#
# That is the difference from [notebook 6](06_replanning.ipynb), where replanning peeked. We begin with scenes in which
# the first cue does give the answer away, to check that the selector can learn at all.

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
from dataclasses import replace

import numpy as np
import pandas as pd

from cvu import interval, lattice, parameters_in, per_scene, plots, policies, show, show_figure, start
from cvu.analysis.predictors import Seen, Selector, evidence_of, training_rows
from cvu.display.answers import range_of, verdict
from cvu.display.tables import readable
from cvu.experiment import CONDITION, Condition, Experiment, stacked
from cvu.notebook import announce, ask, needs
from cvu.study import Study, designs
from cvu.study.regimes import feasible_counts
from cvu.study.scenes import uniform_counts

run = start(**parameters_in(globals()))

# %% [markdown]
# ## A world in which one cue tells the next
#
# In **tell-tale** scenes, colour is always the best first cue. In half of them it makes shape redundant, so that
# texture should come second. In the other half it makes texture redundant. The number of objects that have the target's
# colour is the *tell*: a low number points to one half, and a high number to the other. We can set how often the tell
# is right. If your study has other attributes, its first one plays the part of colour.

# %%
certain = needs(run.vary(designs.tell_tale, designs.TELL_TALE_OUT_OF), "The tell-tale world")

# %%
two = replace(certain.scenes[[0, -1]], regime=np.array([f"{cue} is redundant" for cue in run.names[1:]]))
caption = "The two kinds of tell-tale scene. A bar marks the objects that share one of the target's values."
show_figure(plots.overlaps(certain.stimuli, two), "tell_tale_scenes", caption)

# %% [markdown]
# The selector sees the query, and the backbone's logits after the first cue. We sort those logits, so it can tell how
# many objects are near the top, but not which. From those, a ridge regression predicts what each remaining cue is
# worth, and the selector takes the best. We fit a *linear* regression, and a *non-linear* one on random Fourier
# features. Both learn from 4,000 other scenes, and nothing is tuned. The figures show the non-linear one.
#
# A selector might choose well without using the scores, since one cue may simply be best most of the time. So its
# opponent is the best **score-free rule**. We try three such rules: a fixed order, a look-up table that gives a second
# cue for each first cue, and the same regression on the query alone.

# %% tags=["method"]
KINDS, SCORE_FREE = ["linear", "non-linear"], "best score-free rule"


def learned(kind: str, seen: Seen, U: np.ndarray, first: np.ndarray, new: Seen) -> np.ndarray:
    """A policy for the `new` scenes, from training scenes with these utilities and first cues."""
    return policies.by_priority(Selector(kind, seen, U, first).predict(new))


def earned(first: np.ndarray, policy: np.ndarray, U: np.ndarray) -> float:
    return policies.second_step(first, policy, U).mean().round(9)


def score_free(seen: Seen, U: np.ndarray, first: np.ndarray, new: Seen) -> dict[str, np.ndarray]:
    orders = [policies.fixed(order, U[:1]) for order in policies.all_orders(U)]
    means = [lattice.deltas(U)[training_rows(first, state), state].mean(0) for state in range(U.shape[1])]
    return {
        "best fixed order": max(orders, key=lambda policy: earned(first, policy, U)),
        "best lookup": policies.by_priority(np.array([means])),
        **{f"query only, {kind}": learned(kind, seen.blinded(), U, first, new.blinded()) for kind in KINDS},
    }


# %% [markdown]
# Every policy gets the same first cue, so that only the second choice differs. That first cue is normally the one that
# is best on average. Further down we also pick it by peeking, as the paper does.
#
# To choose among the score-free rules, we fit them on half of the training scenes and compare them on the other half.
# Otherwise the most flexible rule would always seem best.


# %%
def second_steps(seen: Seen, known: np.ndarray, new: Seen, U: np.ndarray, first_peeks: bool) -> pd.DataFrame:
    """Each policy's utility after two cues, in the `new` scenes. It is fitted on those whose utilities are `known`."""
    usual = policies.first_action(known.mean(0, keepdims=True))
    then, first = (policies.first_action(u) if first_peeks else usual.repeat(len(u)) for u in (known, U))

    fitted, held_out = slice(0, None, 2), slice(1, None, 2)
    trial = score_free(seen.of(fitted), known[fitted], then[fitted], seen.of(held_out))
    best = max(trial, key=lambda name: earned(then[held_out], trial[name], known[held_out]))

    chosen = score_free(seen, known, then, new)
    chosen |= {SCORE_FREE: chosen[best], "commit-once": policies.commit_once(U), "peeking": policies.greedy(U)}
    chosen |= {kind: learned(kind, seen, known, then, new) for kind in KINDS}
    steps = {name: policies.second_step(first, policy, U) for name, policy in chosen.items()}
    return pd.DataFrame(steps | {"random": policies.random_second_step(first, U)})


def gains(run: Experiment, first_peeks: bool) -> pd.DataFrame:
    """Each selector minus each other policy."""
    training = run.vary(designs.for_training)

    def steps(condition: Condition) -> pd.DataFrame:
        fitted_on = evidence_of(training, condition), training.utilities()[condition]
        return second_steps(*fitted_on, evidence_of(run, condition), run.utilities()[condition], first_peeks)

    found = {condition: steps(condition) for condition in run.utilities()}
    pairs = pd.MultiIndex.from_product(
        [KINDS, next(iter(found.values())).columns.drop(KINDS)], names=["policy", "baseline"]
    )
    differences = per_scene(found, lambda by: np.column_stack([by[ours] - by[other] for ours, other in pairs]), pairs)
    return interval(run.replanning_boot.mean(differences), "gain")


# %% [markdown]
# To judge a gain, we need to know how much there was to gain. For the oracle, all that the first cue reveals is how
# many candidates it leaves. So the best that it can do without peeking is to look up the best second cue for that
# count. We know every count that a regime can produce, so we can compute the gain of that look-up exactly. For random
# scenes, we estimate it from 200,000 draws.


# %%
def population(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Every `counts[scene, state]` that a scene can have, and its probability."""
    pools = [
        uniform_counts(study, 200_000 // len(study.all_regimes), seed)
        if regime.is_uniform
        else feasible_counts(regime, study.names, study.candidates)
        for seed, regime in enumerate(study.all_regimes.values())
    ]
    return np.concatenate(pools), np.concatenate([np.full(len(pool), 1 / len(pool) / len(pools)) for pool in pools])


def headroom(study: Study, first_peeks: bool) -> dict[str, float]:
    """What the oracle gains over the best rule that sees nothing: by reading the count, and by peeking."""
    counts, weights = population(study)
    U, rows, cues = -np.log(counts), np.arange(len(counts)), np.arange(len(study.names))

    def best(first: np.ndarray, *seen: np.ndarray) -> float:
        onward = weights[:, None] * U[rows[:, None], 1 << first[:, None] | 1 << cues]  # [scene, second cue]
        return pd.DataFrame(onward).groupby([first, *seen]).sum().max(axis=1).sum()

    firsts = [policies.first_action(U)] if first_peeks else [np.full(len(U), cue) for cue in cues]
    blind, counting, peeking = np.max([[best(k), best(k, counts[rows, 1 << k]), best(k, rows)] for k in firsts], axis=0)
    return {"by_counting": counting - blind, "by_peeking": peeking - blind}


# %%
worlds = {
    100 * right / designs.TELL_TALE_OUT_OF: certain.vary(designs.tell_tale, right) for right in designs.TELL_TALE_DIAL
}
dial = stacked({share: gains(world, first_peeks=False) for share, world in worlds.items()}, "dial")
dial = dial.query("baseline == @SCORE_FREE").drop(columns="baseline")
dial["by_counting"] = dial.dial.map(
    {share: headroom(world.study, False)["by_counting"] for share, world in worlds.items()}
)

selector = dial.query("policy == 'non-linear'").assign(policy="the selector")
limit = selector.drop(columns=["low", "high"]).assign(policy="the best possible from counts", gain=selector.by_counting)
label = "how often the tell is right (%)"
figure = plots.curves(pd.concat([selector, limit]), "dial", "gain", hue="policy", panel=CONDITION, xlabel=label)
show_figure(figure, "learned_selector", "The gain over the best score-free rule, as the tell gets more reliable.")
show(dial, "selector_dial", "Those gains, for a linear regression and for the non-linear one that is drawn.", fold=True)

# %% tags=["hide-input"]
at_chance, always = dial[dial.dial == 50], dial[dial.dial == 100]
ask(
    "In scenes where the first cue gives away the best second one, does a selector learn to use that?",
    verdict(always, always.low > always.by_counting / 2),
    {
        "Its gain over the best rule that ignores the scores": range_of(always, "gain"),
        "A perfect observer's gain (the selector has to clearly exceed half of this)": range_of(always, "by_counting"),
        "Its gain when the first cue gives nothing away": range_of(at_chance, "gain"),
    },
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The selector works. When the tell was always right, it gained about 0.5 nats,
# which is over 80% of what the oracle could gain. When the tell was no better than a coin, it gained under 0.05.

# %% [markdown]
# ## Do the study's scenes have a tell?
#
# Now we try the selector where we built no tell: in the study's own scenes, and in the role-balanced and random scenes
# of notebook 6. We do so with a fixed first cue, and again with a first cue that is chosen by peeking.

# %%
kinds = {"paper": run, "role-balanced": run.vary(designs.role_balanced), "undesigned": run.vary(designs.undesigned)}
announce(kinds["role-balanced"], "Role-balanced scenes", validity_too=False)
cases = {
    (first, kind): (scenes, first == "peeks")
    for first in ["peeks", "is fixed"]
    for kind, scenes in kinds.items()
    if scenes
}
every = stacked({case: gains(scenes, peeks) for case, (scenes, peeks) in cases.items()}, ["first cue", "scenes"])
rooms = {case: pd.DataFrame([headroom(scenes.study, peeks)]) for case, (scenes, peeks) in cases.items()}
room = stacked(rooms, ["first cue", "scenes"])

# %% tags=["hide-input"]
in_words = {"scenes": {"paper": "the study's", "undesigned": "random"}, "first cue": {"peeks": "is chosen by peeking"}}
decisive = every.query("baseline == @SCORE_FREE").drop(columns="baseline").replace(in_words)
drawn = decisive.query("policy == 'non-linear'").assign(title="the first cue " + decisive["first cue"])
label = "gain over the best score-free rule (nats)"
figure = plots.intervals(drawn, "gain", "scenes", hue=CONDITION, panel="title", xlabel=label)
show_figure(figure, "selector_baselines", "What reading the scores adds, where no tell was built in.")
caption = "What the oracle could gain over the best score-free rule, by reading the count and by peeking."
show(room.replace(in_words), "selector_headroom", caption)

show(decisive, "selector_over_score_free_rule", "The figure's gains, for both regressions.", across="policy", fold=True)
peeking = every[every["first cue"] == "peeks"].drop(columns="first cue")
caption = "The gain (nats) over every baseline, when the first cue is chosen by peeking."
text = readable(peeking.replace(in_words), across="policy", values="gain")
show(peeking, "learned_selector", caption, text=text, fold=True)

# %% tags=["hide-input"]
ask(
    "Does the selector clearly gain in scenes that were not built to give anything away?",
    verdict(decisive, decisive.low > 0),
    {
        "Its gain over the best rule that ignores the scores": range_of(decisive, "gain"),
        "What a perfect observer could gain without peeking": range_of(room, "by_counting"),
        "What it could gain by peeking": range_of(room, "by_peeking"),
    },
)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The counts held nothing to learn. In all three kinds of scene, even the oracle
# would gain under 0.001 nats from the first cue's count. By peeking, it would gain up to 0.43. The selectors gained at
# most 0.05. The few gains that were clearly above zero all came in the study's own scenes. They may come from quirks of
# the score table, which the training scenes share.
#
# So the best cue can change from scene to scene while nothing in view says how. That is why, with the SigLIPs, peeking
# beat the best score-free rule and a selector barely did.

# %% [markdown]
# The selectors were [planned](../data/protocol/extensions.md). We added the tell-tale scenes and the oracle's exact
# gains [after seeing the results of that plan](../data/protocol/counting.md).
#
# Next: [when should one stop?](14_acquisition_costs.ipynb)
