"""Replanning in scenes that leave something to gain. A source chooses scenes and cues; the judge only scores them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.analysis import replanning
from cvu.bootstrap import interval
from cvu.display.answers import Answer, Verdict, counted, no_verdict, range_of
from cvu.display.prose import listed, tally
from cvu.evidence import findings
from cvu.photos.search import Search
from cvu.photos.views import WORDING, Views
from cvu.scores import Scores
from cvu.study.scenes import Scenes
from cvu.study.settings import Stream

DRAWS = 200  # random scenes for each target, of which one is kept
# Each baseline's column of gains, and the prefix of the columns that go with it.
BASELINES = {"commit-once": ("gain", ""), "a fixed second cue": ("over_fixed_cue", "over_fixed_cue_")}


def similar(views: Views, source: Scores) -> Scenes:
    """Each photograph among those that the source most readily takes for it, seen whole."""
    logit, rows = source.of_whole_objects(WORDING), []
    for photo, caption in enumerate(views.caption):
        others = np.flatnonzero(views.caption != caption)
        rows.append([photo, *others[np.argsort(-logit[others, caption], kind="stable")[: views.n_candidates - 1]]])
    return views.arranged(np.array(rows))


def built_to_reverse(views: Views, source: Scores, epsilon: float) -> Scenes:
    """For each photograph, the draw that reverses for the source with the most to gain from replanning."""
    rng, rows = views.study.rng(Stream.HARDER_PHOTO_SCENES), []
    for photo, caption in enumerate(views.caption):
        others = np.flatnonzero(views.caption != caption)
        drawn = others[rng.rand(DRAWS, len(others)).argsort(1)[:, : views.n_candidates - 1]]
        draws = np.insert(drawn, 0, photo, axis=1)
        U = source.utilities(views.arranged(draws), "direct", WORDING)
        rows.append(draws[policies.best(np.where(lattice.reversals(U, epsilon).any(1), replanning.gain(U, U), -1))])
    return views.arranged(np.array(rows))


def by_kind_of_scene(search: Search) -> pd.DataFrame:
    """A row for each kind of scene, source, and `target` that judges it and is no twin. The measures are its own."""
    views, epsilon, evidence = search.views, search.parameters.epsilon, search.evidence()
    kinds: dict[str, Callable[[Scores], Scenes]] = {
        "random": lambda source: views.scenes,
        "similar": lambda source: similar(views, source),
        "built to reverse": lambda source: built_to_reverse(views, source, epsilon),
    }
    tables = []
    for kind, choose in kinds.items():
        for name, source in search.scores.items():
            if judges := [other for other in search.scores if evidence.are_independent(name, other)]:
                table = _judged(search, choose(source), source, judges)
                tables.append(table.assign(scenes=kind, source=name)[["scenes", "source", *table]])
    if not tables:
        return pd.DataFrame()
    table = pd.concat(tables, ignore_index=True)
    by_kind = [rows for _, rows in table.groupby("scenes")]
    for column, prefix in BASELINES.values():
        table[f"{prefix}needed"] = pd.concat(findings.needed(rows, column) for rows in by_kind).clip(lower=epsilon)
        is_found = pd.concat(findings.found(rows, column) for rows in by_kind)
        table[f"{prefix}clear"] = is_found & (table[column] > epsilon)
    return table


def _judged(search: Search, scenes: Scenes, source: Scores, judges: list[str]) -> pd.DataFrame:
    """The gain is over commit-once, and then over the second cue that the source finds best on average.

    What is `possible` is the gain of the judge's own best second cue, which no chooser can exceed.
    """
    chooser, (boot, n_clusters) = source.utilities(scenes, "direct", WORDING), search.resampling(scenes)
    rows, first = np.arange(len(scenes)), 1 << policies.first_action(chooser)
    deltas = pd.DataFrame(lattice.deltas(chooser)[rows, first])
    fixed = first | 1 << policies.best(deltas.groupby(first).transform("mean").to_numpy())
    committed = policies.rollout(policies.commit_once(chooser))[:, 2]
    replanned = policies.rollout(policies.greedy(chooser))[:, 2]
    parts = []
    for name in judges:
        U = search.scores[name].utilities(scenes, "direct", WORDING)
        perfect = U[rows, first] + np.nanmax(lattice.deltas(U)[rows, first], axis=1)
        rate = 100 * lattice.reversals(U, search.parameters.epsilon).any(1).mean()
        part = pd.DataFrame([{"target": name, "after_one_cue": 100 * np.exp(np.median(U[rows, first])), "rate": rate}])
        for (column, prefix), baseline in zip(BASELINES.values(), [committed, fixed]):
            draws = boot.mean(pd.DataFrame({column: U[rows, replanned] - U[rows, baseline]}))
            part = part.join(interval(draws[column], column, prefix=prefix, clusters=n_clusters))
            part[f"{prefix}possible"] = (perfect - U[rows, baseline]).mean()
        parts.append(part)
    usual = int(np.bincount(fixed).argmax())
    ends = {"fixed_cues": lattice.state_name(usual, search.views.names), "share": 100 * np.mean(fixed == usual)}
    return pd.concat(parts).assign(**ends, clusters=n_clusters)


def over(table: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """The columns of `by_kind_of_scene` on one of the `BASELINES`, under names that are the same for both."""
    column, prefix = BASELINES[baseline]
    measures = {name: table[prefix + name] for name in ("low", "high", "possible", "needed", "clear")}
    return table[["scenes", "source", "target"]].assign(gain=table[column], **measures)


def answer(table: pd.DataFrame, baseline: str = "commit-once") -> Answer:
    """From `by_kind_of_scene`. The verdict is on the similar scenes, which leave most to gain without being picked."""
    random, alike, built = (rows for _, rows in over(table, baseline).groupby("scenes", sort=False))
    numbers = {
        "Gain among look-alikes": range_of(alike, "gain"),
        "Models whose choices clearly gain there": listed(alike["source"][alike["clear"]]),
        "What the best possible second cue would gain there": range_of(alike, "possible"),
        "The smallest gain that the test can detect there": range_of(alike, "needed"),
        "Gain among random photographs": f"{range_of(random, 'gain')} (clear in {tally(random['clear'])} tests)",
        "Gain in the control scenes": f"{range_of(built, 'gain')} (clear in {tally(built['clear'])} tests)",
    }
    return Answer(
        f"Among look-alike photographs, does replanning clearly beat {baseline}?", _verdict(alike, built), numbers
    )


def _verdict(gains: pd.DataFrame, control: pd.DataFrame) -> Verdict:
    """A null needs the positive control, and room for a gain that could be found."""
    names, is_cramped = gains["source"], gains["possible"] < gains["needed"]
    if gains["low"].isna().all():
        return no_verdict("The captions are too few for intervals.", names)
    if not gains["clear"].any() and not control["clear"].any():
        return no_verdict("Even the control scenes show no such gain.", names)
    if not gains["clear"].any() and is_cramped.any():
        return no_verdict(f"In {tally(is_cramped)} tests, even a perfect choice would gain too little to show.", names)
    return replace(counted(gains["clear"]), backbones=tuple(names.unique()))
