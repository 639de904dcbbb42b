# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 7. Beside the paper
#
# Which of the paper's claims hold here, and how close are the numbers? The paper used OpenCLIP ViT-B/32
# and SigLIP. Its figures below are quoted from it; all the others are computed in this run.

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
import numpy as np
import pandas as pd

from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import paper, replanning, validity, verdicts
from cvu.backbones import observers
from cvu.display.prose import extent, how_many, listed, whether
from cvu.display.tables import beside_paper
from cvu.notebook import caution, needs, not_run

run = start(**parameters_in(globals()))

# %%
for preset in [preset for preset, name in paper.paper_backbones(run).items() if name is None]:
    not_run(
        f"The paper's {preset} is not in this run, and no other model stands in for it. To run it: cvu run -p backbones openclip,siglip"
    )
if not run.is_replication:
    caution("This run's study, margin or wording is not the frozen one, so it is a variation and not a replication.")

# %% [markdown]
# ## The claims
#
# Each claim has a rule, written down and hashed before any scoring. Where the paper gives no threshold, the
# threshold is ours. Four things were **added after the results were seen**, and change none of those verdicts:
#
# - **Two yardsticks.** The *ideal* detector matches attributes perfectly, and *noise* scores at random. A claim
#   that holds for noise is no test of a model. One that fails for the ideal detector needs either other scenes
#   than ours, or drawings that are hard to read.
# - **Undecided** marks a verdict that could as well be the opposite: its estimate is within its interval of the
#   threshold, or its test is at the ceiling, or it holds only because nothing was found.
# - **A wrong query** goes through the test of transfer too. Where it passes, "holds" does not show that the cues were
#   chosen for the right reason.
# - **Two claims** that had no rule, marked *later*.

# %%
results = paper.tables(run)  # everything from notebooks 1 to 6
judged, of_yardstick = [verdicts.with_doubts(run, results)], {}
for name in ["ideal", "noise"]:  # each alone, since one rule looks at transfers to the run's other backbones
    yardstick = run.with_scores(observers.labelled({name: observers.observe(name, "", run.stimuli)}))
    of_yardstick[name] = paper.tables(yardstick)
    judged.append(verdicts.with_doubts(yardstick, of_yardstick[name]))
judged = pd.concat(judged).drop_duplicates(["claim", "backbone"], keep="last")  # a yardstick may be among the backbones

# %%
control = replanning.under_wrong_queries(run)  # Table 5, with each scene asked for something that it lacks
misled = paper.verdicts(run, results | {"table5": control}) if len(control) else judged[:0]
misled = misled[misled.claim.isin(paper.claims().query("table == 'table5'").claim) & (misled.verdict == paper.HOLDS)]
judged["wrong_query_too"] = judged.set_index(["claim", "backbone", "verdict"]).index.isin(
    list(misled.iloc[:, :3].itertuples(index=False))
)

notes = np.select([judged.wrong_query_too, ~judged.decided], [" (also for a wrong query)", " (undecided)"], "")
marked = judged.assign(verdict=judged.verdict + notes)
wide = marked.pivot(index="claim", columns="backbone", values="verdict")
wide = wide.loc[judged.claim.unique(), judged.backbone.unique()].reset_index()
show(judged, "verdicts_in_context", "The verdict on each claim.", text=wide)

# %% [markdown]
# Here are the rules as they are run. Each names a table of an earlier notebook, and must be true in all of
# a backbone's rows there. `low` and `high` are the ends of an interval.

# %%
frozen = paper.verdicts(run, results)
show(paper.claims(), "claims", "The frozen rules.", fold=True)
show(frozen, "verdicts", "Their verdicts alone.", across="backbone", values="verdict", fold=True)
show(
    pd.concat(verdicts.later_rules().values()).fillna(""),
    "later_rules",
    "The two later claims, and the tests of whether a verdict surely holds or surely fails.",
    fold=True,
)
show(results["design"], "design", "The size of the study, for each backbone.", fold=True)

# %% [markdown]
# One frozen rule simply asks which fixed order has the largest AUC, and so names a winner however close the
# race. Here is the paper's winner, colour > texture > shape, against the best of the others.

# %%
gaps = needs(verdicts.order_gaps(run), "The paper's best order needs its three attributes.")

# %%
closest = gaps.loc[gaps.groupby(["backbone", "mode"], sort=False).advantage.idxmin()]
show(closest, "order_gaps", "The AUC of the paper's best order, minus that of its closest rival.")
say(f"The two can be told apart in {how_many((closest.low > 0) | (closest.high < 0))}.")

# %% [markdown]
# The claim of transfer between OpenCLIP and SigLIP needs those two. Transfer between other models, above all
# between two of one family such as SigLIP and SigLIP 2, does not confirm it. The rule on transferred gains covers
# every other valid backbone of the run, so a weak one can make it fail for all.
#
# ## The numbers
#
# A number of ours stands beside the paper's only for the same model. In the folded table, *all* marks a number that
# is not tied to one backbone.

# %%
comparison = paper.comparison(run, results)
headline = comparison[comparison.source == "Table 1"]
show(headline, "paper_table1", "Table 1, the paper's and ours.", text=beside_paper(headline))
show(comparison, "paper_comparison", "Every number that the paper reports.", text=beside_paper(comparison), fold=True)
both = needs(paper.tested(comparison), "Comparing numbers needs one of the paper's models.")

# %%
caption = "Our number minus the paper's, where the paper gives an interval. A bar combines the two intervals, as for independent samples."
show_figure(plots.against_paper(both), "against_paper", caption)

# %%
gap, misses = both.ours - both.paper, both.differs
higher, lower = (both.quantity[misses & side].map("“{}”".format) for side in (gap > 0, gap < 0))
conclude(
    "Not all the numbers reproduce." if misses.any() else "The numbers are within sampling error of the paper's.",
    f"Ours differ by more than sampling can explain in {how_many(misses, 'comparisons')}, and in {how_many(misses[both.unit == 'nats'], 'replanning gains')}. "
    f"Higher here: {listed(higher)}. Lower here: {listed(lower)}.",
)

# %% [markdown]
# ## Why the numbers can differ
#
# This is the paper's *method* on other stimuli, none of which changed after it was scored. The intervals cover
# the drawing of scenes, and none of the following.
#
# - **Regimes.** The paper names its regimes without giving their counts, and the counts set the size of every
#   gain. Ours were inferred from those names, from its oracle counts and from its opportunity gain. They were
#   tried beforehand on both SigLIPs, in a prototype with other drawings. So similar numbers would **not** be an
#   independent confirmation. [Notebook 12](12_design_sensitivity.ipynb) tries other readings.
# - **Drawings.** The paper's encoders read isolated texture at 74.86%, which is about what misreading one
#   texture in four would give; [notebook 1](01_setup_validity.ipynb) has ours. Errors of perception lower the
#   agreement with the oracle, and can decide which fixed order is best.
# - **Wordings.** Nine of our ten are our own. The more alike they are, the less a gain loses between them.
# - **Bookkeeping.** The lattice has 12 edges, which makes 192,000 transition rows for a backbone in the
#   paper's design. The paper reports twice as many without saying why.
#
# To tell the first two apart, look at the ideal detector, whose gain depends on the counts alone. Whatever a
# backbone gains beyond that, or short of it, comes from how it scores the drawings. Worse perception need not mean
# less: a gain that peeks also grows with noise ([notebook 10](10_reference_observers.ipynb)).

# %%
ideal, ours = of_yardstick["ideal"]["opportunity"], results["opportunity"]
theirs = [gain for model in paper.PAPER_BACKBONES for gain in paper.published("Opportunity gain", model).values()]
say(
    f"On our scenes the ideal detector's opportunity gain is {extent(ideal.gain, 2, ' nats')}, and that of {listed(run.scores)} {extent(ours.gain, 2)}. "
    f"The paper reports {extent(theirs, 2)} for its models."
)

# %% [markdown]
# ## Summary
#
# These counts are of the frozen claims.

# %%
tested = judged[judged.claim.isin(frozen.claim) & (judged.verdict != paper.NOT_RUN)]
failed = tested[tested.verdict == paper.FAILS]
by_ideal_too = failed.claim.isin(failed.claim[failed.backbone == "ideal (synthetic)"])
held = tested[tested.verdict != paper.FAILS]
by_noise_too = held.claim.isin(held.claim[held.backbone == "noise (synthetic)"])

invalid = list(validity.failed_views(run))
summaries = {"No claim is tested, since the validity check fails.": invalid} if invalid else {}
for backbone, own in tested[~tested.backbone.isin(invalid)].groupby("backbone", sort=False):
    holds, fails = held.backbone == backbone, failed.backbone == backbone
    text = f"{holds.sum()} of the {len(own)} claims that could be tested hold."
    if backbone in run.scores:
        text += f" Pure noise passes {by_noise_too[holds].sum()} of those."
    if backbone in run.scores and fails.any():
        text += f" The ideal detector shares {how_many(by_ideal_too[fails], 'failures')}."
        text += f" Failures that are undecided: {listed(failed.claim[fails & ~failed.decided].map('“{}”'.format))}."
    summaries.setdefault(text, []).append(backbone)
for text, names in summaries.items():
    conclude(f"{listed(names)}:", text)

# %%
control = needs(control, "These scenes have no wrong queries to test the transfer with.")

# %%
conclude(
    whether(
        control,
        control.low > 0,
        "A wrong query passes the test of transfer too",
        "A wrong query does not pass the test of transfer",
    ),
    f"With a query that describes nothing in the scene, replanning gains clearly in {how_many(control.low > 0, 'transfers')}. The paper's test asks for no more than that.",
)
