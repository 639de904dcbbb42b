# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 21. Should tokens be ranked again?
#
# A vision encoder cuts a picture into patches, its *tokens*, and pays for each of them in every layer. To save time, *token pruning*
# ranks them once and drops the rest. That habit is what the paper set out to question: if a cue's worth depends on what is known,
# so should a token's. So here the cues are tokens, the pictures are natural, and the cost is measured with a clock.
# **With the same first token, does ranking again after each token beat ranking once, and is either worth its time?**
#
# For the two SigLIPs on our photographs, it depends on depth. Ranking by attention again helps after a late layer, and not after an early one. We had not
# predicted that, and saw it only afterwards. Whether good pruning could beat a smaller picture, this experiment mostly cannot tell.
#
# The task is to name a photograph: to choose its caption from those of all the photographs. The default ones were taken in shops, and are a sample of the
# [Grocery Store Dataset](../data/groceries/README.md) by Marcus Klasson, Cheng Zhang and Hedvig Kjellström (MIT licence). The
# [plan and its predictions](../data/protocol/pruning.md) were frozen before we saw them.
# `cvu run 21 -p photos DIR` does the same on [photographs of yours](../docs/your-photographs.md#pruning-tokens).

# %% tags=["parameters"]
# Settings for a rerun. None means the default. There are no scenes here, so seed, epsilon and the wordings change nothing.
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
photos: str = None  # a folder with class folders or a metadata.csv; by default, the shop photographs

# %%
import numpy as np
import pandas as pd

from cvu import conclude, interval, parameters_in, plots, say, show, show_figure
from cvu.display.prose import answer, extent, how_many, listed
from cvu.display.tables import readable
from cvu.experiment import stacked
from cvu.notebook import needs
from cvu.photos.passes import AT_CHANCE, PASS, RULES, TOO_FEW
from cvu.photos.plots import kept_tokens
from cvu.photos.pruning import prune_photos

passes = needs(prune_photos(photos, **parameters_in(globals())))

# %% tags=["hide-input"]
scores = passes.scores
say(
    f"{listed(scores.backbone)}, on {scores.photo.nunique():,} photographs with {scores.caption.nunique():,} captions. Timed on {listed(scores.machine)}. "
    "Brackets and bars are 95% intervals. They resample captions, each with all its photographs; with under ten captions, or very uneven ones, there are none.",
    lead="This run:",
)

# %% [markdown]
# ## Rank once, or again
#
# The first layers see every token. Then a rule keeps a few, and only those go on. In a SigLIP we cut after layer 3, 6 or 9 of 12,
# and keep 24, 48 or 96 tokens of 196. The middle *setting*, layer 6 with 48 kept, is the plan's primary one.
#
# A rule cannot know the answer, so its Δ, the worth of a token, is a *proxy*, and not the paper's gain in log-probability. The *similarity* of two tokens
# is their cosine once the picture's mean token is subtracted, or 0 if that is negative. A token is *covered* by its largest similarity to a kept one. We try two rules:
#
# - **Attention**: Δ is the attention that the token receives in that layer, times 1 − how far it is covered.
# - **Coverage**: Δ is how much the token would add to the cover of all tokens.
#
# A *static* ranking computes Δ once, with nothing covered. A *conditional* one computes it again after each token. These are
# commit-once and replanning again, and they too take the same token first.


# %% tags=["method"]
def delta(rule: str, attention: np.ndarray, similarity: np.ndarray, kept: list[int]) -> np.ndarray:
    covered = similarity[kept].max(axis=0, initial=0)  # similarity[token, token] runs from 0 to 1
    if rule == "attention":
        return attention * (1 - covered)
    return np.maximum(similarity - covered, 0).sum(axis=1)


def rank_once(rule: str, attention: np.ndarray, similarity: np.ndarray, k: int) -> list[int]:
    return list(np.argsort(-delta(rule, attention, similarity, []), kind="stable")[:k])


def rank_again(rule: str, attention: np.ndarray, similarity: np.ndarray, k: int) -> list[int]:
    kept = []
    while len(kept) < k:
        worth = delta(rule, attention, similarity, kept)
        worth[kept] = -np.inf
        kept.append(worth.argmax())
    return kept


# %%
name, seen = next(iter(passes.examples.items()))  # what the first backbone makes of one photograph
n, k = len(seen["attention"]), len(seen["attention, static"])
kept = {
    f"{rule}, {ranking}": rank(rule, seen["attention"], seen["similarity"], k)
    for rule in RULES
    for ranking, rank in [("static", rank_once), ("conditional", rank_again)]
}
assert all(tokens == list(seen[title]) for title, tokens in kept.items())  # the package's rules chose the same
show_figure(
    kept_tokens(seen["picture"], round(n**0.5), kept),
    "token_pruning_kept",
    f"The {k} of {n} tokens that each ranking keeps after layer {seen['layer']} of {name}. The box is on the rule's first token.",
)

# %% [markdown]
# ## Does ranking again help?
#
# As everywhere in this study, the utility is the log-probability of the right answer. The *gain* is the conditional ranking's utility
# minus the static one's, on the same photograph. The main test is of attention.
#
# Coverage is the *positive control*. Ranked once, it takes tokens that are much alike, since it cannot see that they cover the same others.
# Mending that is easy, so a gain there shows only that we can detect one.

# %%
gains = passes.gains()
drawn = gains.assign(setting=[f"layer {layer}, {budget} kept" for layer, budget in zip(gains.layer, gains.kept)])
figure = plots.intervals(drawn, "gain", "setting", hue="backbone", panel="rule", own_scales=True)
show_figure(figure, "token_pruning_gains", "The paired gain of conditional over static. Each rule has its own scale.")
caption = "Conditional minus static, in utility and in accuracy. The most that could be gained is all that the static ranking loses by pruning."
show(gains, "token_pruning_gains", caption, fold=True)
show(
    passes.depth_effect(),
    "token_pruning_depth",
    "Attention's gain after the latest cut, minus that after the earliest.",
    fold=True,
)

# %% tags=["hide-input"]
for finding in passes.findings():  # a range runs over the backbones
    conclude(*finding)

# %% [markdown]
# ## Is it worth its time?
#
# A *pass* is one run of the encoder on a picture. Its *time* includes the first layers and the choosing, and is a share of the unpruned
# pass on the same photographs. Three controls need no ranking at all: *random* tokens, an even *grid* of them, and a *smaller picture*, which has
# fewer tokens from the start. In large multimodal models, published methods often lose to random tokens ([Wen et al., 2025](https://arxiv.org/abs/2502.11501)) and
# to a smaller picture ([Liao et al., 2025](https://arxiv.org/abs/2510.07143)).

# %% tags=["hide-input"]
table = passes.table()
way = table.rule.mask(table.rule.isin(RULES), table.rule + ", " + table.ranking)
ways = table.assign(way=way.replace({"all": "unpruned", "resolution": "smaller picture"}), top1=table.accuracy)
pruned, sizes = ways[ways.layer > 0], ways[ways.layer == 0].sort_values("kept")

in_every_panel = pruned[["backbone", "layer"]].drop_duplicates().merge(sizes.drop(columns="layer"))
lines = pd.concat([pruned, in_every_panel.assign(way="smaller picture")])
lines["cut"] = "after layer " + lines.layer.astype(str)
figure = plots.curves(
    lines, "time", "top1", hue="way", panel=["backbone", "cut"], most=3, xlabel="time, as a share of the unpruned pass"
)
caption = "Accuracy against time: up and to the left is better. Along a line, more tokens are kept. The black line ends at the unpruned pass."
show_figure(figure, "token_pruning", caption)

rows = pd.concat([passes.primary(pruned), sizes])[["way", "kept", "backbone", "top1", "low", "high", "time"]]
caption = "The primary setting, and each size of picture."
show(rows, "token_pruning_primary", caption, across="backbone", values=["top1", "time"])
every = readable(table.rename(columns={"accuracy": "top1"}))
show(
    table,
    "token_pruning",
    "Every pass. The rule “all” is unpruned, and “resolution” is a smaller picture.",
    text=every,
    fold=True,
)

# %% [markdown]
# To compare at equal cost, we read the smaller picture's accuracy off its line, at the time that a ranked pass takes. That is many
# comparisons, so a pass counts as ahead or behind only if its lead survives Bonferroni's correction.
#
# We added three things after seeing the results. We compare the utility in the same way. We test a model only if it clearly beats chance when it is not pruned.
# And we ask how much there was to find: if pruning lost nothing, it would be as accurate as the unpruned pass. Where even that *possible lead* is less than the
# test needs, the test cannot tell.

# %% tags=["hide-input"]
if not passes.has_intervals:
    conclude(*passes.on_time())

# %%
tested = needs(passes.testable(), AT_CHANCE if passes.has_intervals else TOO_FEW)

# %%
leads, in_utility = tested.over_smaller(tested.accuracy), tested.over_smaller(tested.utility)
caption = "A pass's lead over a smaller picture, in {}. The brackets are not corrected; ahead and behind are."
show(leads, "token_pruning_leads", caption.format("points of accuracy"), fold=True)
show(in_utility, "token_pruning_utility_leads", caption.format("nats"), fold=True)

# Let every ranked pass answer as the unpruned one does.
unpruned = tested.accuracy.xs("all", axis=1, level="rule").droplevel(["ranking", "layer", "kept"], axis=1)
lossless = tested.accuracy.apply(lambda draws: unpruned[draws.name[0]] if draws.name[1] in RULES else draws)
would_win = tested.over_smaller(lossless).ahead

# %% tags=["hide-input"]
conclude(*tested.on_time())
say(
    f"A pass that lost nothing would also be less noisy than a real one. Put through this test, it would be ahead in {how_many(would_win, 'comparisons')}."
)

# %% [markdown]
# ## The four tests
#
# The plan has four tests. It predicted that each would hold on the shop photographs, for both SigLIPs. The first three are at the primary setting. The fourth predicts
# a null, so it holds too wherever the test cannot tell.

# %% tags=["hide-input"]
ours = tested.accuracy.xs(("attention", "conditional"), axis=1, level=["rule", "ranking"])
over_static = gains.rename(columns={"gain": "lead", "gain_low": "low", "gain_high": "high"})
ahead_of = {
    "1. Attention gains from ranking again (nats)": over_static.query("rule == 'attention'"),
    "2. So does coverage, the positive control (nats)": over_static.query("rule == 'coverage'"),
}
for rule, control in {"random": "random tokens", "grid": "the grid"}.items():
    draws = ours - tested.accuracy.xs((rule, "static"), axis=1, level=["rule", "ranking"])
    ahead_of[f"3. Conditional attention beats {control} (points)"] = interval(draws, "lead", clusters=tested.clusters)

tests = tested.primary(stacked(ahead_of, "test")).eval("holds = low > 0")
largest = leads.loc[leads.groupby("backbone", sort=False).lead.idxmax()]
largest = largest.assign(
    test="4. No lead over a smaller picture survives the correction (the largest, in points)",
    holds=~largest.backbone.isin(leads.backbone[leads.ahead]),
)
tests = pd.concat([tests, largest])[["test", "backbone", "lead", "low", "high", "holds"]]
show(tests, "token_pruning_tests", "The plan's tests.")

# %% tags=["hide-input"]
wins = table.merge(in_utility[in_utility.ahead], on=PASS)
where = (
    f" Those wins are at {extent(100 * wins.time, 0, '%')} of the running time, where the accuracy is {extent(wins.accuracy, 0, '%')}."
    if len(wins)
    else ""
)
conclude(
    "In utility, which the plan did not test,",
    f"pruning is ahead of a smaller picture in {how_many(in_utility.ahead, 'comparisons')}, and behind in {in_utility.behind.sum() or 'none'}, after the correction.{where} "
    f"The test needs more than the possible lead in {(in_utility.possible_lead < in_utility.needed_lead).sum() or 'none'}.",
)
failed = [f"{test[0]} for {backbone}" for test, backbone in tests[~tests.holds][["test", "backbone"]].to_numpy()]
conclude(
    answer(
        tests.holds, "Every test of the plan holds.", "Not every test of the plan holds.", "No test of the plan holds."
    ),
    f"What fails: test {listed(failed)}." if failed else f"This run covers {listed(tests.backbone)}.",
)

# %% [markdown]
# The shop photographs are one task, in which the object usually fills the frame; small print or small objects would cost a smaller picture more. The SigLIPs were
# not trained for pruning, and we drop tokens without merging them into the others. The shares of time will differ on another machine. Where the black line is steep,
# a hundredth of a pass can decide a comparison, and the intervals do not allow for that.
#
# Next: [the report](99_conclusions.ipynb).
