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
backbones = None
base = None
study = None
seed = None
epsilon = 0.05
template = "T1"
wordings = None
n_boot = 10_000
device = "auto"
precision = "float32"
batch_size = None

# %%
from cvu import conclude, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import paper
from cvu.display.prose import listed, span
from cvu.display.tables import beside_paper
from cvu.notebook import caution, not_run
from cvu.study import is_frozen

run = start(**parameters_in(globals()))

# %%
known = paper.paper_backbones(run)
for preset in [preset for preset, name in known.items() if name is None]:
    not_run(
        f"The paper's {preset} is not in this run, and no other model stands in for it. To run it: cvu run -p backbones openclip,siglip"
    )
if not is_frozen(run.study) or (run.epsilon, run.template) != (0.05, "T1"):
    caution(
        "This run's study, margin or wording is not the frozen one, so it is a variation on the paper and not a replication."
    )

# %% [markdown]
# ## The claims
#
# Each claim has a rule, written down and hashed before any scoring. Many ask that a 95% interval lie above
# zero. Where the paper gives no threshold, the threshold is ours.

# %%
results = paper.tables(run)  # everything from notebooks 1 to 6
verdicts = paper.verdicts(run, results)
show(verdicts, "verdicts", "The verdict on each claim.", across="backbone", values="verdict")

# %% [markdown]
# Here are the rules as they are run. Each names a table of an earlier notebook, and must be true in all of
# a backbone's rows there. `low` and `high` are the ends of an interval.

# %%
show(paper.claims(), "claims", "The frozen rules.", fold=True)
show(results["design"], "design", "The size of the study, for each backbone.", fold=True)

# %%
between = results["table5"].query("transfer == 'backbone'")
if len(between) and not all(known.values()):
    family = (
        " SigLIP and SigLIP 2 are one family of models."
        if {"siglip", "siglip2"} <= {scorer.backbone.preset for scorer in run.sources}
        else ""
    )
    say(
        f"Replanning gains {span(between.gain, 2, ' nats')} between {listed(run.scores)}.{family} "
        "That does not confirm the paper's claim of transfer between OpenCLIP and SigLIP."
    )

# %% [markdown]
# ## The numbers
#
# A number of ours stands beside the paper's only for the same model. Rows marked *all* pool the
# backbones, so there the paper's two are compared with those of this run.

# %%
comparison = paper.comparison(run, results)
show_figure(
    plots.against_paper(comparison),
    "against_paper",
    "Our number minus the paper's. Where the paper gives an interval, the bar combines it with ours, as for independent samples.",
)

# %%
headline = comparison[comparison.source == "Table 1"]
show(headline, "paper_table1", "Table 1, the paper's and ours.", text=beside_paper(headline))
show(comparison, "paper_comparison", "Every number that the paper reports.", text=beside_paper(comparison))

# %% [markdown]
# ## Why the numbers differ
#
# They should differ. This is the paper's *method* on other stimuli, none of which changed after it was
# scored.
#
# - **Drawings and words.** The paper gives neither. Its encoders read isolated texture at 74.86%, which
#   is about what misreading one texture in four would give; [notebook 1](01_setup_validity.ipynb) has
#   ours. Errors of perception feed into R− and into which fixed order is best. The built-in regimes treat
#   colour and shape alike, so the design does not say which of the two is better taken first.
# - **Regimes.** The paper names its regimes without giving their counts. Ours were inferred from those
#   names, from its oracle counts and from its opportunity gain. They were tried beforehand on both SigLIPs,
#   in a prototype with other drawings. So similar numbers are **not** an independent confirmation. The
#   counts also set how much a good first cue is worth in each regime, and with that the interaction of
#   notebook 6. [Notebook 12](12_design_sensitivity.ipynb) shows how far other readings move Γ.
# - **Sampling.** Our scenes are other random draws. The intervals cover this, and only this.
# - **Bookkeeping.** The lattice has 12 edges, which makes 192,000 transition rows for a backbone in the
#   paper's design. The paper reports twice as many without saying why.
#
# ## Summary

# %%
for backbone in run.scores:
    own = verdicts[(verdicts.backbone == backbone) & (verdicts.verdict != paper.NOT_RUN)]
    failed = own.claim[own.verdict == paper.FAILS]
    exceptions = f" These do not hold: {listed(f'“{claim}”' for claim in failed)}." if len(failed) else ""
    conclude(
        f"{backbone}:", f"{len(own) - len(failed)} of the {len(own)} claims that could be tested hold.{exceptions}"
    )
