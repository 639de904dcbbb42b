# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 17. Is it all just counting?
#
# *Beyond the paper.*
#
# An encoder scores each object on its own, and knows nothing of states or histories. So where do its reversals
# come from? This notebook derives them from the counts, shows why Γ is a brittle way to detect them, and tests how
# closely a model follows the counts. All of it came after the first results. Its [plan](../data/protocol/counting.md),
# and [that of the tracking test](../data/protocol/fair_tests.md), say what had been seen by then.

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
from functools import partial

import numpy as np
import pandas as pd

from cvu import conclude, lattice, parameters_in, plots, say, show, show_figure, start
from cvu.analysis import comparison, contrast, inspection, signal_noise, tracking
from cvu.backbones import observers
from cvu.display.prose import extent, how_many, listed, reliable, whether
from cvu.experiment import stacked
from cvu.notebook import announce, needs
from cvu.study import designs

run = start(**parameters_in(globals())).under_t1()

# %% [markdown]
# ## When counts force a reversal
#
# Write n(S) for the number of objects that match the target on every cue in S. A perfect matcher guesses among them,
# so its utility is −log n(S). The lead of cue i over cue j is then a ratio of two counts, at the start and after a
# history H:
#
# $$d(∅) = \log \frac{n(j)}{n(i)}, \qquad d(H) = \log \frac{n(j, H)}{n(i, H)}$$
#
# So **the pair reverses exactly when the rarer cue at the start is the commoner one among the survivors of H.**
# Overlap is what forces it. If the matches of i lie within those of H, or the other way round, then n(i, H) is as
# large as it can be, and any cue that leaves fewer survivors overtakes i. Here is the first scene that was built to reverse.

# %%
scene = inspection.first_reversal(run)
n = scene.counts[0]
i, j, history = inspection.oracle_pair(scene)

case = pd.DataFrame(
    [
        (
            lattice.state_name(known, run.names),
            n[known | 1 << i],
            n[known | 1 << j],
            np.log(n[known | 1 << j] / n[known | 1 << i]),
        )
        for known in (0, history)
    ],
    columns=["known", f"left by {run.names[i]}", f"left by {run.names[j]}", f"lead of {run.names[i]} (nats)"],
)
show(case, "counting_case", "Four counts decide a reversal.")

# %% [markdown]
# ## Γ's negatives sit on the edge
#
# A model's leads are the oracle's plus some error. The **oracle's margin** is the smaller of its two leads. To lose a
# reversal, or to make a false one, an error has to be as large as that margin, give or take ε. But where two counts are
# equal, a **tie**, the oracle's margin is zero, and an error of just over ε can make a reversal.
#
# How much room do the study's scenes leave? For comparison we build **margin-matched** negatives. Each of their counts is
# about twice the one before, so they keep their order about as clearly as the positives reverse it.

# %%
matched = run.vary(designs.margin_matched)
announce(matched, "Margin-matched negatives", validity_too=False)
negatives = {name: each.scenes for name, each in {"the study's": run, "margin-matched": matched}.items() if each}

margins = {"designed reversals": lattice.margins(run.scenes.oracle)[lattice.oracle_reversals(run.scenes.counts)]}
margins |= {f"{name} negatives": -lattice.margins(each.oracle)[~each.positive] for name, each in negatives.items()}
room = pd.DataFrame(
    [(name, 100 * (m < lattice.TIE).mean(), pd.Series(m[m > lattice.TIE]).median()) for name, m in margins.items()],
    columns=["comparisons", "ties", "median_margin"],
)
show(room, "oracle_margins", "How far the comparisons are from changing sides.")

# %% [markdown]
# With one picture for each object, look-alikes get exactly the same logit, which lets a good model land right on a
# tie. The *varied poses* of [notebook 12](12_design_sensitivity.ipynb) end that. Watch the black points.

# %%
styles = {"as in the study": run} | {name: run.vary(designs.restyled, name) for name in designs.STYLES}
for name in designs.STYLES:
    announce(styles[name], f"Style “{name}”", validity_too=False)
looks = {name: styles[name] for name in ["as in the study", "varied poses"] if styles[name]}

# %%
points = stacked({name: contrast.difference_points(each) for name, each in looks.items()}, "style")
backbone = next(iter((styles["varied poses"] or run).scores))
ONE = "backbone == @backbone and mode == 'direct'"
figure = plots.reversal_plane(points.query(ONE), run.epsilon, panel=["backbone", "style"])
show_figure(
    figure, "ties_on_the_plane", "Every comparison, in direct mode. A point in a shaded quadrant is a reversal."
)

in_negatives = ~run.scenes.positive[:, None]
false = stacked({name: tracking.on_ties(each, in_negatives) for name, each in looks.items()}, "style")
show(false, "false_reversals", "The reversals in negative scenes, and how many of them are on a tie.")

# %% [markdown]
# Set those shares beside the share of ties above. Where they are alike, a small lead flips about as readily as a tie: the
# whole edge is at fault, and not the ties alone.
#
# If the edge is to blame, two things follow. A detector that is ideal but for a trace of noise on each pose should lose
# much of its Γ. And moving the negatives away from the edge should give it back.

# %%
NOISE = [0.0, 0.05, 0.1, 0.25, 0.5, 1.0]
detectors = {f"ideal + noise {sd:g}": partial(observers.noisy, sd=sd) for sd in NOISE}
noisy = needs(run.observed_by(partial(designs.restyled, name="varied poses"), detectors), "Noisy poses")

# %%
sweep = stacked({name: tracking.beside_gamma(noisy, scenes) for name, scenes in negatives.items()}, "negatives")
sweep.insert(1, "noise", sweep.backbone.map(dict(zip(noisy.scores, NOISE))))
lines = sweep.assign(negatives=sweep.negatives + " negatives")
figure = plots.curves(
    lines, "noise", "gamma", hue="negatives", panel="mode", xlabel="noise for each pose (SD, in logits)"
)
show_figure(figure, "pose_noise", "Γ of a synthetic detector, whose signal is 5 logits for each attribute.")
show(sweep, "pose_noise", f"That detector, on {len(run.scenes):,} scenes.", fold=True)

clean, trace = (sweep[(sweep.negatives == "the study's") & (sweep.noise == sd)] for sd in [0, 0.1])
conclude(
    whether(
        trace,
        (trace.gamma < clean.gamma.min() - 20) & (trace.gamma_high < clean.gamma_low.min()),
        "Γ is brittle even for an ideal detector",
        "An ideal detector is not shown to lose much of its Γ",
        given=reliable(clean, clean.gamma_low > 0),
    ),
    f"Noise of 0.1 logits, a fiftieth of its signal, takes it from {extent(clean.gamma, 0)} to {extent(trace.gamma, 0)}. "
    f"In the study's negative scenes, {room.ties[1]:.0f}% of the comparisons are exact ties.",
)

# %% [markdown]
# Now the same test on the backbones. As a step between the two, the *strictly concordant* negatives of notebook 12 have
# no ties, but do have small leads. The positive regimes are the same throughout.

# %%
readings = {name: run.vary(designs.reading, name) for name in designs.READINGS}
steps = {"the study's": run, "strictly concordant": readings["strictly concordant"], "margin-matched": matched}
by_negatives = stacked(
    {name: tracking.over(looks, "style", each.scenes) for name, each in steps.items() if each}, "negatives"
)
caption = "Γ (pp) against each kind of negative scene."
show(
    by_negatives[["style", "negatives", "backbone", "mode", "gamma", "gamma_low", "gamma_high"]],
    "matched_negatives",
    caption,
    across=["backbone", "mode"],
)
posed = needs(matched and styles["varied poses"])

# %%
edge, away = (tracking.beside_gamma(posed, scenes) for scenes in negatives.values())
hits = [
    contrast.pair_level(each).query("oracle == 'oracle reverses'")
    for each in (run.with_scores({name: run.scores[name] for name in posed.scores}), posed)
]
conclude(
    whether(
        away,
        away.gamma_low > edge.gamma_high,
        "Under varied poses, Γ rises once the negatives are off the edge",
        "Under varied poses, moving the negatives does not clearly raise Γ",
    ),
    f"It is {extent(edge.gamma, 0)} against the study's negatives, and {extent(away.gamma, 0)} against margin-matched ones, of which {extent(away.rr_negative, 0, '%')} still reverse. "
    f"The pairs that should reverse are another matter: {extent(hits[0].rate, 0, '%')} of those do in the study's style, and {extent(hits[1].rate, 0, '%')} with varied poses.",
)

# %% [markdown]
# ## Keeping the numbers: oracle tracking
#
# Γ turns each pair of leads into a yes or a no. We can keep the numbers instead. The **shift** is how far the history moves
# a lead. For the oracle it compares how the two cues' matches survive H:
#
# $$d(H) - d(∅) = \log \frac{n(j, H)}{n(j)} - \log \frac{n(i, H)}{n(i)}$$
#
# It is zero if H is no more redundant with one cue than with the other, and a reversal is just a shift that carries a lead
# across zero. **Oracle tracking** regresses a model's shifts on the oracle's, over all scenes and comparisons. It needs
# no ε, no rule for ties and no negative scenes.

# %%
condition, U = next(iter(run.utilities().items()))
before, after = lattice.differences(U)
oracle_before, oracle_after = lattice.differences(run.scenes.oracle)
x, y = (oracle_after - oracle_before).ravel(), (after - before).ravel()

slope, intercept = np.polyfit(x, y, deg=1)
say(f"For {', '.join(condition)}, the slope is {extent([slope], 2)}, from {len(x):,} comparisons.")

# %% [markdown]
# A **slope** of 1 says that the model's leads move as far as the counts demand. But a shift has two ends, and d(∅) alone
# can carry it: a model that ranks single cues well, and combines them badly, still gets a fair slope and correlation. Noise
# can even raise the slope. So we add the root mean square (**RMS**) of the shift's error, and the correlation of the
# **later lead**, d(H), with the oracle's.
#
# A measure also needs a case that fails it. Ours is the ideal detector, made *blind* to one attribute, which cannot be
# counting what it does not see. A backbone **follows the counts** if the interval of its later correlation lies above a
# pass mark, halfway from the best blind detector to 1. Will that hold with varied poses, and with the four attributes of
# [notebook 15](15_more_evidence.ipynb)?

# %%
four = run.vary(designs.more_attributes)
announce(four, "Four attributes", validity_too=False)
trials = looks | ({"four attributes": four} if four and len(run.names) == 3 else {})
beside_blind = {
    name: each.with_scores(each.scores | observers.blind_to_each(each.stimuli)) for name, each in trials.items()
}
tested = tracking.over(beside_blind, "design")

MEASURES = ["slope", "correlation", "later_correlation", "rms"]
figure = plots.intervals(tested, "later_correlation", "backbone", hue="mode", panel="design", beside="pass_mark")
show_figure(
    figure, "tracking_baseline", "The later lead of each backbone, and of detectors that are blind to an attribute."
)
in_the_study = tested[tested.design == "as in the study"].drop(columns="design")
show(
    in_the_study.query("mode == 'direct'"),
    "tracking_in_the_study",
    "The four measures in the study's own scenes.",
    values=MEASURES,
)
show(
    tested,
    "tracking_baseline",
    "Every design and mode.",
    values=[*MEASURES, "pass_mark", "follows", "gamma"],
    fold=True,
)

# %%
for design, rows in tested.groupby("design", sort=False):
    ours, blind = rows[rows.backbone.isin(run.scores)], rows[~rows.backbone.isin(run.scores)]
    where = "In the study" if design == "as in the study" else f"With {design}"
    verdict = whether(ours, ours.follows, "the leads follow the counts", "the leads are not shown to follow the counts")
    conclude(
        f"{where}, {verdict[0].lower()}{verdict[1:]}",
        f"The later lead correlates at {extent(ours.later_correlation, 2)}, against {extent(blind.later_correlation, 2)} for the blind detectors and a pass mark of {extent(rows.pass_mark, 2)}. "
        f"The shift has a slope of {extent(ours.slope, 2)} and an RMS error of {extent(ours.rms, 2, ' nats')}; the blind detectors' error is {extent(blind.rms, 2)}.",
    )

# %%
leads = stacked({name: tracking.points(each) for name, each in trials.items()}, "style")
labels = {"xlabel": "the oracle's later lead (nats)", "ylabel": "the model's (nats)"}
figure = plots.against_diagonal(leads.query(ONE), "oracle_lead", "lead", panel=["backbone", "style"], **labels)
show_figure(figure, "oracle_tracking", "Every comparison, in direct mode. The dotted line is perfect tracking.")

# %% [markdown]
# Is it steadier than Γ? We put the two side by side under every style and reading of notebook 12, and at other
# temperatures, which divide the logits.

# %%
by_style = tracking.over(styles, "style")
crossed = {name: tracking.over(styles, "style", each.scenes) for name, each in readings.items() if each}
by_reading = stacked(crossed or {"the study's": by_style}, "reading")

cooled = {t: {name: scores.scaled(1 / t) for name, scores in run.scores.items()} for t in [0.25, 0.5, 2, 4, 8, 16]}
scaled = {f"temperature {t:g}": run.with_scores(tables) for t, tables in cooled.items()}
by_scale = tracking.over(scaled | {"scale-free": comparison.scale_free(run)}, "logits")

# %%
parts = {"style": by_style, "reading": by_reading[by_reading["style"] == "as in the study"], "logits": by_scale}
choices = pd.concat(table.assign(choice=table[column]) for column, table in parts.items())
figure = plots.measures(
    choices,
    ["gamma", "later_correlation", "rms"],
    "choice",
    hue=["backbone", "mode"],
    pitch=0.2 + 0.07 * len(run.scores),
)
show_figure(
    figure,
    "tracking_beside_gamma",
    "One change at a time: the styles, then the readings, then the scale of the logits.",
)

columns = [*MEASURES, "follows", "gamma"]
show(by_style, "oracle_tracking", "Oracle tracking and Γ in each style.", values=columns, fold=True)
show(by_reading, "tracking_by_reading", "The same for every style under every reading.", values=columns, fold=True)
show(by_scale, "tracking_by_scale", "The same at each scale.", values=columns, fold=True)

# %%
passes = by_reading.groupby("style", sort=False).follows.all()
conclude(
    whether(
        by_reading,
        by_reading.follows,
        "Across styles and readings, the leads follow the counts",
        "Across styles and readings, the leads are not shown to follow the counts",
    ),
    f"The later lead correlates at {extent(by_reading.later_correlation, 2)}, while Γ is {extent(by_reading.gamma, 0)}. "
    f"Styles that miss the pass mark somewhere: {listed(passes.index[~passes])}.",
)
hot, free = (by_scale[by_scale.logits == name].reset_index() for name in ["temperature 16", "scale-free"])
conclude(
    whether(
        hot,
        hot.high < free.low,
        "The slope does depend on the scale of the logits",
        "Rescaling does not clearly change the slope",
        given=reliable(free, free.low > 0),
    ),
    f"At temperature 16 the slope is {extent(hot.slope, 2)}, and the later lead correlates at {extent(hot.later_correlation, 2)}. "
    f"A flat softmax cannot count, so compare models at one scale: the scale-free slope is {extent(free.slope, 2)}.",
)

# %% [markdown]
# ## Can a signal and some noise predict Γ?
#
# If counting is the whole story, a model should be no more than a noisy detector. We describe each backbone's logits
# with a **signal** for each visible attribute that matches the query, a **noise for each object**, which look-alikes share, and a further **noise
# for each pose**. Least squares fits these to the score table. The fit never sees a scene, a reversal or Γ.

# %%
fitted = signal_noise.fits(run)
fits = stacked({name: signal_noise.describe(signal_noise.fits(each)) for name, each in looks.items()}, "style")
show(fits, "fitted_observers", "Each backbone as a noisy detector, in logits.")

# %% [markdown]
# Then we draw random score tables from those few numbers, and compute their Γ on each design. There are two ways to predict.
# We can fit the observer to the design's own logits, or carry over the one from the main study, which has never
# seen a pose and gives a new attribute the mean signal. The yardstick is simply to repeat the main study's Γ.

# %%
further = {"role balance": run.vary(designs.role_balanced), "four attributes": four}
announce(further["role balance"], "Role balance", validity_too=False)
others = needs({name: each for name, each in (styles | further).items() if each and each is not run})

# %%
in_study = contrast.confirmation(run)
main = in_study[["backbone", "mode", "gamma"]].rename(columns={"gamma": "predicted"})


def predictions(design):
    ways = {
        "its own logits": signal_noise.predicted_gamma(design, signal_noise.fits(design)),
        "the main study's logits": signal_noise.predicted_gamma(design, fitted),
        "the main study's Γ": main,
    }
    observed = contrast.confirmation(design)[["backbone", "mode", "gamma", "low", "high"]]
    return stacked(ways, "predicted from").merge(observed)


table = stacked({name: predictions(design) for name, design in others.items()}, "design")
table["kind"] = table.design.where(table.design.isin(["varied poses", *further]), "other styles")

# %%
labels = {"xlabel": "predicted Γ (pp)", "ylabel": "observed Γ (pp)"}
drawn = table.assign(title="from " + table["predicted from"])
figure = plots.against_diagonal(drawn, "predicted", "gamma", hue="kind", panel="title", **labels)
show_figure(
    figure, "predicted_gamma", "A point is one condition in one design. On the dotted line, the prediction is exact."
)
show(table.drop(columns="kind"), "predicted_gamma", "Every prediction.", fold=True)
own_fits = stacked({name: signal_noise.describe(signal_noise.fits(each)) for name, each in others.items()}, "design")
show(own_fits, "fitted_by_design", "The observers that were fitted to each design's own logits.", fold=True)

table["mean_error"] = (table.predicted - table.gamma).abs()
errors = table.groupby(["kind", "predicted from"], sort=False).mean_error.mean()
show(errors, "prediction_errors", "Mean absolute error (pp), by what Γ is predicted from.", across="predicted from")

# %%
own, carried, repeated = (rows for _, rows in table.groupby("predicted from", sort=False))
halved = errors.xs("its own logits", level=1) < errors.xs("the main study's Γ", level=1) / 2
conclude(
    whether(
        own,
        own.groupby("backbone").mean_error.transform("mean") < 5,
        "A signal and some noise predict Γ closely",
        "A signal and some noise do not predict Γ closely",
        given=reliable(in_study, in_study.low > 0),
    ),
    f"Fitted to each design's own logits, the observer misses by {own.mean_error.mean():.0f} points on average, and is too low in {how_many(own.predicted < own.gamma, 'cases')}. "
    f"Carried over, it misses by {carried.mean_error.mean():.0f}, and the yardstick by {repeated.mean_error.mean():.0f}. "
    f"Where its own fit halves the yardstick's error: {listed(halved.index[halved])}.",
)

signals = own_fits.filter(like="signal")
weakest = signals.mean().idxmin()
say(
    f"A carried-over observer can be right by luck. It cannot know how well a model reads a new attribute: the weakest fitted "
    f"signal is the {weakest}, at {extent(signals[weakest].dropna(), 1, ' logits')}, against {extent(signals.drop(columns=weakest).stack().dropna(), 1)} for the others."
)

# %% [markdown]
# The observer's noise is normal, independent and the same in every view, which a real model's need not be. So a model can
# follow the counts closely, as oracle tracking asks, and still have a Γ that these few numbers miss.
