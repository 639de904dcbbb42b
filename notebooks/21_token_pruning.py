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
# A vision encoder cuts a picture into patches, its *tokens*, and spends time on each of them in every layer. To save
# time, *token pruning* ranks the tokens once, after some layer, and drops all but the best. But a token adds little if
# a similar one has already been kept. So we try ranking the tokens again after each one that is kept. The task is to
# pick a photograph's caption from a list. A gain is in *nats*, the change in the natural log of the right caption's
# probability. We also ask whether pruning is worth its time, when one could simply use a smaller picture.
#
# This is the paper's idea, put to work: the cues are now tokens, the pictures are natural, and the cost is measured
# with a clock.
#
# The default photographs were taken in shops. They are a sample of the
# [Grocery Store Dataset](../data/groceries/README.md) by Marcus Klasson, Cheng Zhang and Hedvig Kjellström (MIT
# licence), and we froze our [plan and its predictions](../data/protocol/pruning.md) before we saw them. To use
# [your own](../docs/your-photographs.md#pruning-tokens), write `cvu run 21 -p photos DIR`.

# %% tags=["parameters"]
# Settings for a rerun. None means the default. Seed, epsilon and the wordings change nothing here.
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
photos: str = None  # a folder with class folders or a metadata.csv; by default, the shop photographs

# %%
import numpy as np
import pandas as pd

from cvu import interval, parameters_in, plots, say, show, show_figure
from cvu.display.prose import listed
from cvu.display.tables import readable
from cvu.experiment import stacked
from cvu.notebook import ask, caution, describe_run, needs
from cvu.photos import verdicts
from cvu.photos.passes import AT_CHANCE, RULES, SETTING, TOO_FEW, again_minus_once
from cvu.photos.plots import kept_tokens
from cvu.photos.pruning import prune_photos

passes = needs(prune_photos(photos, **parameters_in(globals())))

# %% tags=["hide-input"]
scores = passes.scores
size = f"{scores.photo.nunique():,} photographs with {scores.caption.nunique():,} captions"
describe_run(f"{listed(scores.backbone)}, on {size}.")
say(
    f"The times were taken on {listed(scores.machine)}. Brackets and bars are 95% intervals. They resample the "
    "captions, each with all its photographs, and they need at least ten captions of about equal size."
)
if passes.has_intervals and (guessing := passes.at_chance()):
    caution(f"No verdict for {listed(guessing)}. {AT_CHANCE}")


# %% [markdown]
# ## Rank once, or again
#
# The first layers see every token. Then comes the *cut*: a rule keeps a few tokens, and only those go on. A SigLIP has
# 12 layers and 196 tokens. We cut it after layer 3, 6 or 9, and keep 24, 48 or 96 tokens, which makes nine *settings*.
# The plan's *primary* setting is the middle one, with 48 tokens kept after layer 6.
#
# A rule does not know the right caption, so it cannot compute what a token is really worth. It has to estimate that
# worth, Δ, from the tokens themselves. Both of our rules use the *similarity* of two tokens. That is their cosine,
# after we subtract the picture's mean token, and we count a negative cosine as 0. A token's *cover* is its largest
# similarity to any token that has been kept.
#
# - The **attention** rule values a token by the attention that it receives in that layer, times 1 minus its cover.
# - The **coverage** rule values a token by how much keeping it would raise the total cover, summed over all the tokens.
#
# A *static* ranking computes Δ once, before anything has been kept. A *conditional* ranking computes it again after
# each token. These are commit-once and replanning under other names, and again both take the same token first.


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
caption = f"The {k} of {n} tokens that each ranking keeps after layer {seen['layer']} of {name}. The first is boxed."
show_figure(kept_tokens(seen["picture"], round(n**0.5), kept), "token_pruning_kept", caption)

# %% [markdown]
# ## Does ranking again help?
#
# As before, the utility is the log-probability of the right answer. The *gain* is the conditional ranking's utility
# minus the static one's, on the same photograph. Our main test is the gain of the attention rule, at the primary
# setting.
#
# Coverage serves as the *positive control*. When it ranks only once, it tends to keep many tokens that are nearly the
# same, since similar tokens all get the same high score. Ranking again should easily mend that. So a gain for coverage
# shows only that our test can detect a gain.

# %%
gains = passes.gains()
drawn = gains.assign(setting=[f"layer {layer}, {budget} kept" for layer, budget in zip(gains.layer, gains.kept)])
figure = plots.intervals(drawn, "gain", "setting", hue="backbone", panel="rule", own_scales=True)
show_figure(figure, "token_pruning_gains", "The gain of conditional over static. Each rule has its own scale.")
caption = "Those gains, in utility and accuracy. At best, ranking again would match the unpruned encoder."
show(gains, "token_pruning_gains", caption, fold=True)
ask(*verdicts.on_ranking_again(passes))

# %% [markdown]
# After seeing the SigLIPs' results, we added two comparisons. The first is between a late cut and an early one. The
# second is between the backbones. A clear gain for one model and an unclear gain for another do not show that they
# differ, so we test the difference itself.

# %% tags=["hide-input"]
caption = "Attention's gain after the latest cut, minus that after the earliest."
show(passes.depth_effect(), "token_pruning_depth", caption, fold=True)

main = passes.primary(gains[gains.rule == "attention"])
draws = again_minus_once(passes.utility)[pd.MultiIndex.from_frame(main[SETTING])].droplevel(SETTING[1:], axis=1)
first, *others = draws.columns
compared = {"the mean of all": draws.mean(axis=1)} | {f"{first} minus {o}": draws[first] - draws[o] for o in others}
compared = interval(pd.DataFrame(compared).rename_axis(columns="of"), "gain", clusters=passes.clusters)
show(compared, "token_pruning_pooled", "The gain in the main test, across the backbones.", fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** We had predicted a gain for both encoders in the main test. Each gained about 0.1
# nats, but only SigLIP's interval excluded zero. The two did not clearly differ, and their mean gain was just clear of
# zero.
#
# The depth of the cut mattered much more for the SigLIPs, which we had not predicted. After layer 9, ranking again by
# attention helped in all 6 tests. After layer 3 it helped in none, and in 2 it clearly hurt.

# %% [markdown]
# ## Is it worth its time?
#
# A *pass* is one run of the encoder on a picture. We give its *time* as a share of the unpruned pass, and that includes
# the first layers and the ranking itself.
#
# Ranking is only worth having if it beats ways of saving time that need no ranking. We try three: keeping *random*
# tokens, keeping an even *grid* of them, and using a *smaller picture*, which has fewer tokens from the start. These
# are serious rivals. In large multimodal models, published methods often lose to random tokens
# ([Wen et al., 2025](https://arxiv.org/abs/2502.11501)) and to a smaller picture
# ([Liao et al., 2025](https://arxiv.org/abs/2510.07143)).

# %% tags=["hide-input"]
table = passes.table()
way = table.rule.mask(table.rule.isin(RULES), table.rule + ", " + table.ranking)
ways = table.assign(way=way.replace({"all": "unpruned", "resolution": "smaller picture"}), top1=table.accuracy)
pruned, sizes = ways[ways.layer > 0], ways[ways.layer == 0].sort_values("kept")

in_every_panel = pruned[["backbone", "layer"]].drop_duplicates().merge(sizes.drop(columns="layer"))
lines = pd.concat([pruned, in_every_panel.assign(way="smaller picture")])
lines["cut"] = "after layer " + lines.layer.astype(str)
label = "time, as a share of the unpruned pass"
figure = plots.curves(lines, "time", "top1", hue="way", panel=["backbone", "cut"], most=3, xlabel=label)
caption = (
    "Accuracy against time: up and to the left is better. Along a line, more tokens are kept. "
    "The black line is the smaller picture, which ends at full size."
)
show_figure(figure, "token_pruning", caption)

rows = pd.concat([passes.primary(pruned), sizes])[["way", "kept", "backbone", "top1", "low", "high", "time"]]
caption = "The primary setting, and each size of picture."
show(rows, "token_pruning_primary", caption, across="backbone", values=["top1", "time"])
every = readable(table.rename(columns={"accuracy": "top1"}))
caption = "Every pass. The rule “all” is unpruned, and “resolution” is a smaller picture."
show(table, "token_pruning", caption, text=every, fold=True)

# %% [markdown]
# To compare at equal cost, we take the time of each pruned pass, and read the smaller picture's accuracy off the black
# line at that time. The difference is the pass's *lead*. There are many such comparisons, so a pass counts as ahead or
# behind only if its lead survives Bonferroni's correction.
#
# How large could a lead be? At best, pruning loses nothing, and is as accurate as the unpruned pass. Its lead in that
# case is the *possible lead*. If even that is less than the test needs, the test cannot show a win. This slightly
# understates the chance of a win, since a pass with no loss would have a narrower interval, and so would need a smaller
# lead. So the last table puts such imaginary passes through the test itself.

# %% tags=["hide-input"]
ask(*verdicts.on_time(passes))
tested = needs(passes.testable(), AT_CHANCE if passes.has_intervals else TOO_FEW)

# %%
leads, in_utility = tested.over_smaller(tested.accuracy), tested.over_smaller(tested.utility)
caption = "A pass's lead over a smaller picture, in {}. Only “ahead” and “behind” use the correction."
show(leads, "token_pruning_leads", caption.format("points of accuracy"), fold=True)
show(in_utility, "token_pruning_utility_leads", caption.format("nats"), fold=True)

# Let every ranked pass answer as the unpruned one does.
unpruned = tested.accuracy.xs("all", axis=1, level="rule").droplevel(["ranking", "layer", "kept"], axis=1)
lossless = tested.accuracy.apply(lambda draws: unpruned[draws.name[0]] if draws.name[1] in RULES else draws)
caption = "The same test in points of accuracy, for imaginary passes that answer exactly as the unpruned one does."
show(tested.over_smaller(lossless), "token_pruning_lossless", caption, values=["lead", "ahead"], fold=True)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Pruning was never clearly more accurate than a smaller picture, and in nearly half
# of the comparisons it was clearly worse. Most of those losses were the coverage rule's.
#
# That does not show that good pruning cannot win, because there was little room to win in. For the SigLIPs, a smaller
# picture that took as long as the primary setting lost only 4 to 5 points of accuracy, and the test needed a lead of 7
# to 8. Even the imaginary passes with no loss won only about a third of the comparisons.
#
# Measured in utility instead of accuracy, pruning the SigLIPs did win 2 of the 72 comparisons. Both were at the
# shortest times, where fewer than 30% of the answers were right.

# %% [markdown]
# ## The four tests
#
# Our plan had four tests, and predicted that both SigLIPs would pass each of them on the shop photographs. The first
# three are at the primary setting. The fourth predicts that there is no lead, so it is also passed wherever the test is
# too weak to show one. For that test we show the largest lead. Its interval is not corrected, so it may exclude zero
# even though the test holds.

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
    test="4. No pass beats a smaller picture (points)", holds=~largest.backbone.isin(leads.backbone[leads.ahead])
)
tests = pd.concat([tests, largest])[["test", "backbone", "lead", "low", "high", "holds"]]
show(tests, "token_pruning_tests", "The plan's tests.")

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Every prediction held, except the first one for SigLIP 2.

# %% [markdown]
# These results have limits. The shop photographs are one task, in which the object usually fills the frame. Small print
# or small objects would suffer more in a smaller picture. The SigLIPs were not trained for pruning, and we drop tokens
# where other methods merge them. The times will also differ on another machine. Where accuracy rises steeply with the
# size of the picture, a timing error of 1% can decide a comparison, and the intervals do not allow for that.
#
# After seeing the results, we added the comparison in utility and the possible lead. We also added the rule that a
# model gets a verdict only if it clearly beats chance before it is pruned.
#
# Next: [the conclusions](99_conclusions.ipynb).
