# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 8. Tool: compare backbones
#
# Two models can differ even when their intervals overlap. All the models see the same scenes, so this notebook compares
# them scene by scene, which cancels the luck of the draw. It sets each model against the first.
#
# Name your models as in `cvu run 08 -p backbones hf:./my-model,siglip`.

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
from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from cvu import interval, lattice, parameters_in, per_scene, plots, show, show_figure, start
from cvu.analysis import contrast, replanning, tracking, validity
from cvu.backbones.patterns import split_numbers
from cvu.display.answers import counting, verdict
from cvu.display.prose import extent, listed
from cvu.experiment import Experiment, stacked
from cvu.notebook import ask, needs

run = start(**parameters_in(globals()))


# %% [markdown]
# ## Six measures
#
# - **Γ** is the reversal contrast of [notebook 2](02_confirmation.ipynb).
# - The **scale-free Γ** first gives every backbone's logits the same spread, as in
#   [notebook 12](12_design_sensitivity.ipynb).
# - **Top-1 accuracy** is how often the target comes first when every cue is in view.
# - The **opportunity gain** is what replanning earns when a backbone judges itself, as in
#   [notebook 6](06_replanning.ipynb).
# - The **later lead** is how far one cue leads another once a third is known. We correlate it with the oracle's.
# - The **RMS error** compares how far a history moves each lead, for the backbone and for the oracle. Lower is better.
#   [Notebook 17](17_counting.ipynb) explains these last two.


# %%
def measures(run: Experiment) -> dict[str, pd.DataFrame]:
    """Each has a row for each resample, and a column for each condition."""

    def gamma(of: Experiment) -> pd.DataFrame:
        return run.boot.contrast(contrast.reversed_scenes(of.utilities(), run.epsilon), run.scenes.positive)

    tracked = tracking.draws(run)
    return {
        "Γ (pp)": gamma(run),
        "scale-free Γ (pp)": gamma(run.scale_free()),
        "top-1 with all evidence (%)": run.boot.mean(per_scene(run.hits(), lambda hits: hits[:, -1])),
        "opportunity gain (nats)": replanning.opportunity_draws(run),
        "later lead (correlation)": tracked["later_correlation"],
        "RMS error (nats)": tracked["rms"],
    }


draws = measures(run)
estimates = {
    name: contrast.gamma_interval(values, run.scenes.n_scarcer, "estimate")
    if "Γ" in name
    else interval(values, "estimate", trials=len(run.scenes) if "%" in name else None)
    for name, values in draws.items()
}
show(stacked(estimates, "measure"), "model_measures", "Each backbone on each measure.", across=["backbone", "mode"])

# %% [markdown]
# ## Where they go wrong
#
# With only some of the cues, several objects may look exactly like the target, so even the oracle cannot always pick
# it. The black ticks show the oracle's accuracy. A backbone that falls short of a tick misreads something in that
# state.

# %%
states = lattice.states_by_size(len(run.names))[1:]
labels = pd.Index([lattice.state_name(state, run.names) for state in states], name="state")
hits = per_scene(run.hits(), lambda hits: hits[:, states], labels)
oracle = pd.Series((100 / run.scenes.counts[:, states]).mean(0), labels, name="oracle")
accuracy = interval(run.boot.mean(hits), "top1", trials=len(run.scenes)).join(oracle, on="state")

figure = plots.intervals(accuracy, "top1", "state", hue="backbone", panel="mode", beside="oracle")
show_figure(figure, "accuracy_by_state", "How often the target comes first, in each state.")
show(accuracy, "accuracy_by_state", "Those accuracies.", fold=True)


# %% [markdown]
# ## Paired differences
#
# Each resample holds the same scenes for every backbone. So we can subtract one backbone's result from another's in
# each resample, and get a *paired* interval for the difference. These intervals are not corrected for the number of
# comparisons.


# %% tags=["method"]
def paired_differences(draws: pd.DataFrame) -> pd.DataFrame:
    """Each backbone minus each earlier one."""
    pairs = combinations(draws.columns.unique("backbone"), 2)
    differences = {(later, earlier): draws[later] - draws[earlier] for earlier, later in pairs}
    return interval(pd.concat(differences, axis=1, names=["backbone", "minus"]), "difference")


# %%
first = needs(len(run.scores) > 1 and next(iter(run.scores)), "Comparing backbones needs a second backbone.")

# %%
differences = stacked({name: paired_differences(values) for name, values in draws.items()}, "measure")
from_first = differences[differences.minus == first].replace({"measure": {r"\(%\)": "(pp)"}}, regex=True)

layout = {"hue": "mode", "panel": "measure", "own_scales": True, "most": 3}
figure = plots.intervals(from_first, "difference", "backbone", xlabel=f"difference from {first}", **layout)
show_figure(figure, "model_differences", f"A bar that misses the dotted line is a clear difference from {first}.")
show(differences, "model_differences", "One backbone minus another.", across="mode", fold=True)

# %% tags=["hide-input"]
gaps = from_first[from_first.measure == "Γ (pp)"]
numbers = {"The difference in Γ": extent(counting(gaps).difference, 1, " points")}
for backbone, rows in counting(from_first).groupby("backbone", sort=False):
    names = rows.measure.str.replace(r" \(.*", "", regex=True)
    numbers[f"Clearly higher for {backbone}, in some test"] = listed(names[rows.low > 0])
    numbers[f"Clearly lower for {backbone} (for an error, lower is better)"] = listed(names[rows.high < 0])
ask(f"Does Γ clearly differ from that of {first}?", verdict(gaps, (gaps.low > 0) | (gaps.high < 0)), numbers)


# %% [markdown] tags=["ours"]
# **What we found with the SigLIPs.** Their values of Γ were less than 1 point apart, so Γ alone would call them the
# same. The finer measures did tell them apart: SigLIP 2's leads were closer to the oracle's in both modes.

# %% [markdown]
# If your backbones' names differ only in a number, as `checkpoint-500` and `checkpoint-1000` do, this notebook also
# plots [Γ against that number](../docs/your-sweep.md#comparing-checkpoints).


# %% tags=["hide-input"]
def readings(name: str) -> Iterator[tuple[str, str, float]]:
    """A name with each of its numbers taken out in turn, the last first."""
    parts = split_numbers(name)
    for place in reversed(range(1, len(parts), 2)):
        sign = -1 if place == 1 and parts[0] == "-" else 1  # elsewhere a hyphen only joins
        yield name, "".join([*parts[:place], "#", *parts[place + 1 :]]).removeprefix("-"), sign * float(parts[place])


def numbered(names: Iterable[str]) -> pd.DataFrame:
    """The longest series of such names, and any other along the same axis, as a second training run is."""
    found = pd.DataFrame([row for name in names for row in readings(name)], columns=["backbone", "series", "number"])
    candidates = [rows for _, rows in found.groupby("series", sort=False) if rows.number.nunique() > 1]
    kept = found[:0]
    for rows in sorted(candidates, key=len, reverse=True):
        overlaps = rows.number.min() <= kept.number.max() and rows.number.max() >= kept.number.min()
        if kept.empty or (overlaps and not rows.backbone.isin(kept.backbone).any()):
            kept = pd.concat([kept, rows.sort_values("number", kind="stable")], ignore_index=True)
    return kept


def grows_by_factors(numbers: pd.Series) -> bool:
    """Whether these span a decade, and are spread more evenly on a logarithmic axis, as learning rates are."""
    values = np.unique(numbers)
    if values[0] <= 0 or values[-1] < 10 * values[0]:
        return False
    linear, logarithmic = (np.diff(axis).max() / np.ptp(axis) for axis in (values, np.log(values)))
    return bool(logarithmic < linear)


sweep = numbered(run.scores)
if len(sweep):
    gammas = contrast.gamma_interval(draws["Γ (pp)"], run.scenes.n_scarcer)
    curve, others = sweep.merge(gammas), gammas[~gammas.backbone.isin(sweep.backbone)]
    axis = {"xlabel": "the number (#) in the backbone's name", "log_x": grows_by_factors(sweep.number)}
    figure = plots.curves(curve, "number", "gamma", hue="series", panel="mode", levels=others, **axis)

    invalid = [name for name in validity.failed_views(run) if name in set(sweep.backbone)]
    doubt = f" It cannot be interpreted at {listed(invalid)}: see the cautions above." if invalid else ""
    show_figure(figure, "gamma_by_label", f"Γ along the sweep. Any other backbone is a dashed level.{doubt}")
    show(curve.drop(columns="series"), "gamma_by_label", "Γ (pp) along the sweep.", across="mode", values="gamma")
