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
# We now have all of the paper's tests, and can set its claims and its numbers beside ours. The paper used OpenCLIP
# ViT-B/32 and SigLIP. Its figures below are quoted from it; all the others are computed in this run.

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

from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import paper, replanning, validity
from cvu.backbones import observers
from cvu.display.prose import extent, how_many, listed
from cvu.display.tables import beside_paper
from cvu.experiment import stacked
from cvu.notebook import caution, needs, not_run

run = start(**parameters_in(globals()))

# %% tags=["hide-input"]
for preset in [preset for preset, name in paper.paper_backbones(run).items() if name is None]:
    not_run(
        f"The paper's {preset} is not in this run, and no other model stands in for it. To run it: cvu run -p backbones openclip,siglip"
    )
if not run.is_replication:
    caution("This run's study, margin or wording is not the frozen one, so it is a variation and not a replication.")

# %% [markdown]
# ## The claims
#
# Each claim has a rule, frozen before any scoring, which must be true in all of a backbone's rows of some table. Where
# the paper gives no threshold, the threshold is ours. The claims keep its words: *evidence* for a cue, *decoded* for
# read, and *localisation* for finding the target. A verdict is **undecided** if it could as well be the opposite: its
# estimate is within its interval of the threshold, or its test is at the ceiling, or it holds only because nothing was
# found.
#
# Two synthetic backbones serve as yardsticks. The **ideal detector** gives an object 5 logits for each visible
# attribute that matches the query, and *noise* scores at random. A claim that holds for noise is no test of a model.
# One that fails for the ideal detector needs other scenes than ours, or drawings that are harder to read.

# %%
ideal, noise = (
    run.with_scores(observers.labelled({name: observers.observe(name, "", run.stimuli)})) for name in ["ideal", "noise"]
)
results, of_ideal = paper.tables(run), paper.tables(ideal)  # everything from notebooks 1 to 6
measured = [(run, results), (ideal, of_ideal), (noise, paper.tables(noise))]
judged = pd.concat(paper.verdicts_in_context(each, tables) for each, tables in measured)
judged = judged.drop_duplicates(["claim", "backbone"], keep="last")  # a yardstick may be among the backbones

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
tested = judged[judged.claim.isin(frozen.claim) & (judged.verdict != paper.NOT_RUN)]
failed, held = tested[tested.verdict == paper.FAILS], tested[tested.verdict != paper.FAILS]
by_ideal_too = failed.claim.isin(failed.claim[failed.backbone == "ideal (synthetic)"])
by_noise_too = held.claim.isin(held.claim[held.backbone == "noise (synthetic)"])

invalid = list(validity.failed_views(run))
summaries = {"No claim is tested, since the validity check fails.": invalid} if invalid else {}
for backbone in [name for name in run.scores if name not in invalid]:
    holds, fails = held.backbone == backbone, failed.backbone == backbone
    text = f"{holds.sum()} of the {holds.sum() + fails.sum()} frozen claims that could be tested hold. Pure noise passes {by_noise_too[holds].sum()} of those {holds.sum()}."
    if fails.any():
        text += f" The ideal detector shares {how_many(by_ideal_too[fails], 'failures')}."
        text += f" Failures that are undecided: {listed(failed.claim[fails & ~failed.decided].map('“{}”'.format))}."
    summaries.setdefault(text, []).append(backbone)
for text, names in summaries.items():
    conclude(f"{listed(names)}:", text)

# %% [markdown]
# The claim of transfer between OpenCLIP and SigLIP needs those two. Transfer between other models, above all between
# two of one family, does not confirm it. The rule on transferred gains covers every other valid backbone of the run, so
# a weak one can make it fail for all.
#
# The claims about replanning come in two halves: that every transfer gains, and that it gains more in positive scenes.
# The table marks those that hold for a wrong query too, and here are the numbers behind that.

# %% tags=["hide-input"]
if len(wrong):
    right = replanning.both_halves(results["table5"], results["gain_by_sign"])
    by_query = stacked({"right query": right, "wrong query": wrong}, "query")
    caption = "Both halves, with the right query and with one that describes nothing in the scene."
    show(by_query, "claims_by_query", caption, across="query", values=["gain", "gain_contrast"], fold=True)
    conclude(*replanning.on_wrong_queries(right, wrong))
else:
    not_run("These scenes have no derangement, so no claim was tried with a wrong query.")

# %% [markdown]
# ## The numbers
#
# A number of ours stands beside the paper's only for the same model. Our scenes and drawings are not the authors', so a
# difference is no sign of an error in their work.

# %%
comparison = paper.comparison(run, results)
headline = comparison[(comparison.source == "Table 1") & comparison.ours.notna()]
show(headline, "paper_table1", "Table 1, the paper's and ours.", text=beside_paper(headline))
show(comparison, "paper_comparison", "Every number that the paper reports.", text=beside_paper(comparison), fold=True)
show(results["design"], "design", "The size of the study, for each backbone.", fold=True)
both = needs(paper.tested(comparison), "Comparing numbers needs one of the paper's models, with valid scores.")

# %%
caption = "Our number minus the paper's, where the paper gives an interval. A bar combines the two intervals, so one that misses zero is a difference that sampling does not explain."
show_figure(plots.against_paper(both), "against_paper", caption)

# %% tags=["hide-input"]
gap, misses = both.ours - both.paper, both.differs
higher, lower = (both.quantity[misses & side].map("“{}”".format) for side in (gap > 0, gap < 0))
conclude(
    "Not all the numbers reproduce." if misses.any() else "The numbers are within sampling error of the paper's.",
    f"Ours differ by more than sampling can explain in {how_many(misses, 'cases')}, and in {how_many(misses[both.unit == 'nats'], 'gains')} from replanning. "
    f"Higher here: {listed(higher)}. Lower here: {listed(lower)}.",
)

# %% [markdown]
# ## Why the numbers can differ
#
# This is the paper's *method* on other scenes and drawings. The intervals cover the luck of the scenes, and none of the
# following.
#
# - **Regimes.** The paper names its regimes without giving their counts, and the counts set the size of every gain.
#   Ours were inferred from those names and from its results. They were tried beforehand on both SigLIPs, in a prototype
#   with other drawings. So similar numbers would **not** be an independent confirmation.
# - **Drawings.** The paper's encoders read isolated texture at 74.86%, which is about what misreading one texture in
#   four would give; [notebook 1](01_setup_validity.ipynb) has ours. Errors of perception lower the agreement with the
#   oracle, and can decide which fixed order is best.
# - **Wordings.** Nine of our ten are our own. The more alike they are, the less a gain loses between them.
#
# One count differs for another reason. The paper's scenes, wordings and modes give 192,000 transitions for a backbone,
# and it reports twice that. Its count of logits is the same as ours, so its transitions may be those of both backbones.
#
# To tell the regimes' part from the drawings', look at the ideal detector, whose gain depends on the counts alone.
# Whatever a backbone gains beyond that, or short of it, comes from how it scores the drawings.

# %% tags=["hide-input"]
theirs = [gain for model in paper.PAPER_BACKBONES for gain in paper.published("Opportunity gain", model).values()]
is_short = results["opportunity"].gain.max() < of_ideal["opportunity"].gain.min()
shortfall = (
    " So these backbones gain less than our counts allow, because of how they score the drawings." if is_short else ""
)
say(
    f"On our scenes the ideal detector's opportunity gain is {extent(of_ideal['opportunity'].gain, 2, ' nats')}, and that of {listed(run.scores)} {extent(results['opportunity'].gain, 2)}. "
    f"The paper reports {extent(theirs, 2)} for its models.{shortfall}"
)

# %% [markdown]
# The yardsticks, the rules for *undecided*, the wrong query and the two claims marked *later* came after the results,
# and change no frozen verdict. The [method](../docs/method.md#departures-from-the-paper) lists every departure from the
# paper.
#
# That ends the reproduction. Next: [why do cues swap places?](10_reference_observers.ipynb)
