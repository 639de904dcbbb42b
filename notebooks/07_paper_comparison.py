# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 7. Which of the paper's claims hold?
#
# We turned each of the paper's claims into a rule that a model passes or fails, and fixed those rules before our
# drawings were scored. Here we apply them, and then set the paper's numbers beside those of this run. The paper used
# two models, OpenCLIP ViT-B/32 and SigLIP. It did not publish its scenes or drawings, so the numbers need not match
# exactly.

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

from cvu import parameters_in, plots, show, show_figure, start
from cvu.analysis import paper, replanning
from cvu.backbones import observers
from cvu.display import marks
from cvu.display.answers import counted, verdict
from cvu.display.prose import extent, tally
from cvu.display.tables import beside_paper
from cvu.experiment import stacked
from cvu.notebook import ask, caution, needs, not_run

run = start(**parameters_in(globals()))

# %% tags=["hide-input"]
for preset in [preset for preset, name in paper.paper_backbones(run).items() if name is None]:
    not_run(
        f"{preset}, one of the paper's two models. No other model stands in for it. "
        "To run both: cvu run -p backbones openclip,siglip"
    )
if not run.is_replication:
    caution("This run's study, margin or wording is not the frozen one, so it is a variation and not a replication.")

# %% [markdown]
# ## The claims
#
# A claim holds for a backbone if its rule is met in every test, such as in both modes. Where the paper gives no
# threshold, the threshold is ours. The claims keep the paper's words, so *evidence* means a cue, *decoded* means read,
# and *localisation* means finding the target.
#
# The table adds **undecided** to a verdict that is too close to call. Usually that means that an interval includes the
# threshold. The claim about texture is also undecided if every cue is named perfectly. So is the claim that an adaptive
# order gains no more in positive scenes, if we too find no difference. Two claims are marked *later*, because we wrote
# their rules after seeing the SigLIPs' results. They are not counted in the answer.
#
# Two formulas serve as yardsticks. *Noise* scores at random, so a claim that holds for noise says nothing about a
# model. The **ideal detector** adds 5 to an object's logit for each visible attribute that matches the query. If a
# claim fails for it, then either our scenes are the cause, or the claim holds only for a model that makes mistakes.

# %%
ideal, noise = (
    run.with_scores(observers.labelled({name: observers.observe(name, "", run.stimuli)})) for name in ["ideal", "noise"]
)
results, of_ideal = paper.tables(run), paper.tables(ideal)  # everything from notebooks 1 to 6
measured = [(run, results), (ideal, of_ideal), (noise, paper.tables(noise))]
own, *yardsticks = (paper.verdicts_in_context(each, tables) for each, tables in measured)
# A yardstick may be among the backbones.
judged = pd.concat([own, *yardsticks]).drop_duplicates(["claim", "backbone"], keep="last")

wrong = replanning.under_wrong_queries(run)  # for the claims about replanning

# %% tags=["hide-input"]
misled = judged[:0]
if len(wrong):
    control = {"table5": wrong, "gain_by_sign": wrong.assign(low=wrong.gain_contrast_low)}
    on_replanning = paper.claims().query("table in @control").claim
    misled = paper.verdicts(run, results | control).query("claim in @on_replanning and verdict == @paper.HOLDS")
judged["wrong_query_too"] = judged.set_index(["claim", "backbone", "verdict"]).index.isin(
    list(misled.iloc[:, :3].itertuples(index=False))
)
notes = np.select([judged.wrong_query_too, ~judged.decided], [" (also for a wrong query)", " (undecided)"], "")
wide = judged.assign(verdict=judged.verdict + notes).pivot(index="claim", columns="backbone", values="verdict")
wide = wide.loc[judged.claim.unique(), judged.backbone.unique()].reset_index()
show(judged, "verdicts_in_context", "The verdict on each claim.", text=wide)

frozen, gaps = paper.verdicts(run, results), paper.order_gaps(run)
later = pd.concat(map(pd.DataFrame, paper.later_rules().values())).fillna("")
show(paper.claims(), "claims", "The frozen rules. “low” and “high” are the ends of an interval.", fold=True)
show(frozen, "verdicts", "Their verdicts alone.", across="backbone", values="verdict", fold=True)
show(later, "later_rules", "The two later claims, and the rules for “undecided”.", fold=True)
show(gaps, "order_gaps", "The AUC of the paper's best order, minus that of each other.", fold=True)


# %% tags=["hide-input"]
def tested_claims(verdicts: pd.DataFrame) -> pd.DataFrame:
    """The rows on the frozen claims that apply. An invalid backbone keeps its rows, so that the answer counts them."""
    frozen = verdicts[verdicts.claim.isin(paper.claims().claim)]
    return frozen[(frozen.verdict != paper.NOT_RUN) | marks.fails(frozen)]


tested = tested_claims(own)
by_noise = judged.claim[judged.backbone.isin(noise.scores) & (judged.verdict == paper.HOLDS)]
numbers = {}
for backbone, rows in tested[tested.valid].groupby("backbone", sort=False):
    held, failed = rows[rows.verdict == paper.HOLDS], rows[rows.verdict == paper.FAILS]
    numbers[f"Of {len(rows)} claims for {backbone}"] = (
        f"{len(held)} held, {failed.decided.sum()} failed, and {(~failed.decided).sum()} could not be decided. "
        f"Random scores also passed {held.claim.isin(by_noise).sum()} of those that held."
    )
ask("Does each of the paper's claims hold, for each model?", verdict(tested, tested.verdict == paper.HOLDS), numbers)

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** We could test 18 of the frozen claims, and the same 15 held for both encoders.
# Pure noise passes 3 of those as well, which leaves a dozen that tell us something. The remaining claims did not hold
# for the SigLIPs:
#
# - The paper's encoders read texture less well than colour and shape. Ours named all three perfectly, so we cannot
#   tell.
# - The paper's best fixed order is colour, texture, shape. For us it was a near tie with shape, texture, colour.
# - The paper found that an adaptive order helps no more in positive scenes than in negative ones. We found that it does
#   help more there, in one mode of each encoder. The authors had expected this effect, but did not find it.
#
# The ideal detector fails the same three claims as the SigLIPs. So the differences probably come from our scenes and
# drawings, and not from the encoders.

# %% [markdown]
# One claim is about transfer between OpenCLIP and SigLIP, and it is tested only if the run has both. Two other models
# cannot stand in for them, least of all two of one family. For the claim that gains are larger in positive scenes,
# every valid backbone judges the others' choices. So one weak judge can make that claim fail for every backbone.
#
# If a claim about replanning also holds for a wrong query, the table says so.
# [Notebook 6](06_replanning.ipynb#a-wrong-query) explains that control, and these are its numbers.

# %% tags=["hide-input"]
if len(wrong):
    right = replanning.both_halves(results["table5"], results["gain_by_sign"])
    by_query = stacked({"right query": right, "wrong query": wrong}, "query")
    caption = "Replanning's gain, with the right query and with one that describes nothing in the scene."
    show(by_query, "claims_by_query", caption, across="query", values=["gain", "gain_contrast"], fold=True)
else:
    not_run("These scenes have no derangement, so no claim was tried with a wrong query.")

# %% [markdown]
# ## The numbers
#
# Where the paper gives a number for one model, we compare it only with that same model. A few of its numbers are pooled
# over its models. We mark those *all*, and set them beside the numbers of this run, whichever models it uses. Our
# scenes and drawings are not the authors', so a difference is no sign of an error in their work.

# %%
comparison = paper.comparison(run, results)
headline = comparison[(comparison.source == "Table 1") & comparison.ours.notna()]
show(headline, "paper_table1", "Table 1, in the paper and in this run.", text=beside_paper(headline))
show(comparison, "paper_comparison", "Every number that the paper reports.", text=beside_paper(comparison), fold=True)
show(results["design"], "design", "The size of the study, for each backbone.", fold=True)
both = needs(paper.tested(comparison), "Comparing numbers needs one of the paper's models, with valid scores.")

# %% [markdown]
# Where the paper gives an interval, we can ask whether a difference is more than the luck of the scenes. We combine its
# interval with ours into one for the difference. If that misses zero, then sampling does not explain the difference.

# %%
show_figure(plots.against_paper(both), "against_paper", "This run's numbers minus the paper's.")

# %% tags=["hide-input"]
gains = both[both.unit == "nats"]
ask(
    "Do the numbers match the paper's, within sampling error?",
    counted(~both.differs, both.backbone),
    {
        "Gains from replanning that match": tally(~gains.differs),
        "How far those gains are from the paper's": extent(gains.ours - gains.paper, 2, " nats"),
    },
)

# %% [markdown] tags=["ours"]
# **What we found with SigLIP.** Its Γ matched the paper's within sampling error, in both modes. But of the 18 numbers
# that have an interval, 9 did not match, and those include every gain from replanning. Those gains differed clearly,
# but all were within 0.15 nats of the paper's.

# %% [markdown]
# ## Why the numbers can differ
#
# We ran the paper's *method* on other scenes and drawings. The intervals allow for the luck of the scenes, but for none
# of these three differences:
#
# - **Regimes.** The paper names its regimes, but does not say how many objects match the target in each. Those counts
#   set the size of every gain. We inferred ours from the names and from the paper's results, and tried them on both
#   SigLIPs in a prototype. So even a close match would **not** be an independent confirmation.
# - **Drawings.** The paper's encoders name an isolated texture with an accuracy of 74.86%, as if they misread one
#   texture in four. Such errors lower the agreement with the oracle, and can decide which fixed order is best.
# - **Wordings.** The paper gives one wording, and we wrote the other nine. The more alike they are, the better a gain
#   transfers between them.
#
# The ideal detector helps to tell the first cause from the second. It reads every drawing perfectly, so its gain
# depends on the counts alone. Whatever a backbone gains beyond that, or short of it, comes from how it scores the
# drawings.

# %% tags=["hide-input"]
beside_ideal = pd.concat([of_ideal["opportunity"], results["opportunity"]]).drop_duplicates(["backbone", "mode"])
theirs = [gain for model in paper.PAPER_BACKBONES for gain in paper.published("Opportunity gain", model).values()]
caption = f"The opportunity gain (nats). The paper reports {extent(theirs, 2)} for its models."
show(beside_ideal[["backbone", "mode", "gain", "low", "high", "valid"]], "ideal_opportunity", caption, across="mode")

# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** The ideal detector gained 0.70 nats in our scenes, which is about what the paper
# reports for its models. Both SigLIPs gained a little less. So our counts leave enough to gain, and the SigLIPs' lower
# opportunity gain comes from how the encoders score our drawings.

# %% [markdown]
# One number differs for another reason. The paper reports 384,000 *transitions*, or steps from one state to the next,
# for each backbone. Its own design gives 192,000, so it may have counted both of its backbones.
#
# After seeing the SigLIPs' results, we added the two yardsticks, the mark *undecided*, the wrong query and the two
# claims marked *later*. None of them changes a frozen verdict. The
# [method](../docs/method.md#departures-from-the-paper) lists every departure from the paper.
#
# That ends the reproduction. Next: [why do cues swap places?](10_reference_observers.ipynb)
