"""Backbones against each other, on the same scenes."""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from cvu import lattice
from cvu.analysis import replanning
from cvu.analysis.contrast import gamma_interval, reversed_scenes
from cvu.backbones.patterns import split_numbers
from cvu.bootstrap import interval
from cvu.experiment import Experiment, per_scene, stacked
from cvu.study.scenes import value_names


def scale_free(run: Experiment) -> Experiment:
    return run.with_scores({name: scores.scale_free(run.template) for name, scores in run.scores.items()})


def headline_draws(run: Experiment) -> dict[str, pd.DataFrame]:
    """Draws of four measures. Every backbone sees the same resamples, so their differences are paired."""
    U, positive = run.utilities(), run.scenes.positive
    return {
        "Γ (pp)": run.boot.contrast(reversed_scenes(U, run.epsilon), positive),
        "scale-free Γ (pp)": run.boot.contrast(reversed_scenes(scale_free(run).utilities(), run.epsilon), positive),
        "top-1 with all evidence (%)": run.boot.mean(per_scene(run.hits(), lambda hits: hits[:, -1])),
        "opportunity gain (nats)": replanning.opportunity_draws(run),
    }


def paired_differences(draws: pd.DataFrame) -> pd.DataFrame:
    """Each backbone minus each earlier one."""
    pairs = combinations(draws.columns.unique("backbone"), 2)
    differences = {(later, earlier): draws[later] - draws[earlier] for earlier, later in pairs}
    return interval(pd.concat(differences, axis=1, names=["backbone", "minus"]), "difference")


def numbered(names: Iterable[str]) -> pd.DataFrame:
    """The backbones whose names differ only in one number: the `series` that they share, and the `number` of each.

    The longest series comes first. Another is kept if it lies along the same axis, as a second training run does.

    >>> numbered(["siglip2", "checkpoint-500", "checkpoint-1000"]).values.tolist()
    [['checkpoint-500', 'checkpoint-#', 500.0], ['checkpoint-1000', 'checkpoint-#', 1000.0]]
    """
    readings = pd.DataFrame(
        [row for name in names for row in _readings(name)], columns=["backbone", "series", "number"]
    )
    candidates = [rows for _, rows in readings.groupby("series", sort=False) if rows.number.nunique() > 1]
    kept = readings[:0]
    for rows in sorted(candidates, key=len, reverse=True):
        overlaps = rows.number.min() <= kept.number.max() and rows.number.max() >= kept.number.min()
        if kept.empty or (overlaps and not rows.backbone.isin(kept.backbone).any()):
            kept = pd.concat([kept, rows.sort_values("number", kind="stable")], ignore_index=True)
    return kept


def _readings(name: str) -> Iterator[tuple[str, str, float]]:
    """A name with each of its numbers taken out in turn, the last first."""
    parts = split_numbers(name)
    for place in reversed(range(1, len(parts), 2)):
        sign = -1 if place == 1 and parts[0] == "-" else 1  # elsewhere a hyphen only joins
        yield name, "".join([*parts[:place], "#", *parts[place + 1 :]]).removeprefix("-"), sign * float(parts[place])


def grows_by_factors(numbers: pd.Series) -> bool:
    """Whether these span a decade, and are spread more evenly on a logarithmic axis, as learning rates are."""
    values = np.unique(numbers)
    if values[0] <= 0 or values[-1] < 10 * values[0]:
        return False
    linear, logarithmic = (np.diff(axis).max() / np.ptp(axis) for axis in (values, np.log(values)))
    return bool(logarithmic < linear)


def accuracy_by_state(run: Experiment) -> pd.DataFrame:
    """Top-1 accuracy, beside the oracle's: one over the number of candidates that still match."""
    states = lattice.states_by_size(len(run.names))
    names = pd.Index([lattice.state_name(state, run.names) for state in states], name="state")
    draws = run.boot.mean(per_scene(run.hits(), lambda hits: hits[:, states], names))
    table = interval(draws, "top1", trials=len(run.scenes))
    return table.join(pd.Series((100 / run.scenes.counts[:, states]).mean(0), names, name="oracle"), on="state")


def misses(run: Experiment) -> pd.DataFrame:
    """How often each condition misses the target with all the evidence, and the commonest pairs of values then."""
    targets, rows = pd.DataFrame(value_names(run.study, run.scenes.target_values)), []
    for condition, hits in run.hits().items():
        if len(missed := targets[hits[:, -1] < 100]):
            tops = [missed.value_counts(list(pair)).sort_index().nlargest(2) for pair in combinations(run.names, 2)]
            top = max(tops, key=sum)
            rows.append((*condition, len(missed), "; ".join(f"{' + '.join(key)} ({n})" for key, n in top.items())))
    return pd.DataFrame(rows, columns=["backbone", "mode", "misses", "commonest targets"])


def disagreements(run: Experiment, most: int = 6) -> pd.DataFrame:
    """The scenes whose direct-mode Δ differ most between two backbones, as a mean over the lattice's edges."""
    U = run.utilities()
    deltas = {name: lattice.edge_deltas(U[name, "direct"]) for name in run.scores}
    gaps = pd.DataFrame({f"{a} and {b}": np.abs(deltas[a] - deltas[b]).mean(1) for a, b in combinations(deltas, 2)})
    queries = run.stimuli.query_text(run.scenes, run.template)
    table = pd.DataFrame({"scene": run.scenes.id, "regime": run.scenes.regime, "query": queries})
    table = table.assign(between=gaps.idxmax(axis=1), delta_gap=gaps.max(axis=1))
    return table.sort_values("delta_gap", ascending=False, key=lambda gap: gap.round(9), kind="stable").head(most)


def summarise(draws: dict[str, pd.DataFrame], n_scenes: int | None = None, n_scarcer: int = 0) -> pd.DataFrame:
    """With the numbers of scenes, a percentage or a Γ gets exact bounds where no resample differs."""
    tables = {
        name: gamma_interval(values, n_scarcer, "estimate")
        if name.endswith("Γ (pp)")
        else interval(values, "estimate", trials=n_scenes if name.endswith("(%)") else None)
        for name, values in draws.items()
    }
    return stacked(tables, "measure")
