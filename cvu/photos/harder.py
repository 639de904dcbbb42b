"""Replanning in scenes that leave something to gain. A source chooses scenes and cues; the judge only scores them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cvu import lattice, policies
from cvu.analysis import replanning
from cvu.bootstrap import interval
from cvu.display.prose import answer, extent, how_many
from cvu.evidence import findings
from cvu.photos.search import Search
from cvu.photos.views import WORDING, Views
from cvu.scores import Scores
from cvu.study.scenes import Scenes

DRAWS = 200  # random scenes for each target, of which one is kept


def similar(views: Views, source: Scores) -> Scenes:
    """Each photograph among those that the source most readily takes for it, seen whole."""
    logit, rows = source.of_whole_objects(WORDING), []
    for photo, caption in enumerate(views.caption):
        others = np.flatnonzero(views.caption != caption)
        rows.append([photo, *others[np.argsort(-logit[others, caption], kind="stable")[: views.n_candidates - 1]]])
    return views.arranged(np.array(rows))


def built_to_reverse(views: Views, source: Scores, epsilon: float) -> Scenes:
    """For each photograph, the draw that reverses for the source with the most to gain from replanning."""
    rng, rows = np.random.RandomState([views.study.seed, 7]), []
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
    is_found = pd.concat(findings.found(rows, "gain") for _, rows in table.groupby("scenes"))
    return table.assign(clear=is_found & (table["gain"] > epsilon))


def _judged(search: Search, scenes: Scenes, source: Scores, judges: list[str]) -> pd.DataFrame:
    """The gain is over commit-once, and then over the second cue that the source finds best on average."""
    chooser, (boot, n_clusters) = source.utilities(scenes, "direct", WORDING), search.resampling(scenes)
    rows, first = np.arange(len(scenes)), 1 << policies.first_action(chooser)
    deltas = pd.DataFrame(lattice.deltas(chooser)[rows, first])
    fixed = first | 1 << policies.best(deltas.groupby(first).transform("mean").to_numpy())
    replanned = policies.rollout(policies.greedy(chooser))[:, 2]
    parts = []
    for name in judges:
        U = search.scores[name].utilities(scenes, "direct", WORDING)
        draws = boot.mean(pd.DataFrame({0: replanning.gain(chooser, U), 1: U[rows, replanned] - U[rows, fixed]}))
        rate = 100 * lattice.reversals(U, search.parameters.epsilon).any(1).mean()
        about = pd.DataFrame([{"target": name, "after_one_cue": 100 * np.exp(np.median(U[rows, first])), "rate": rate}])
        over_fixed = interval(draws[1], "over_fixed_cue", prefix="over_fixed_cue_", clusters=n_clusters)
        parts.append(about.join([interval(draws[0], "gain", clusters=n_clusters), over_fixed]))
    return pd.concat(parts).assign(clusters=n_clusters)


def finding(table: pd.DataFrame) -> findings.Finding:
    """What `by_kind_of_scene` means. A null counts only if the positive control was found."""
    random, alike, built = (rows for _, rows in table.groupby("scenes", sort=False))
    null = "is not shown to pay" if built["clear"].any() else "cannot be judged"

    def pays(rows: pd.DataFrame) -> str:
        return answer(rows["clear"], "pays", f"pays in {how_many(rows['clear'], 'directions')}", null)

    lead = f"Replanning {pays(alike)} among similar objects, and {pays(random)} among random ones."
    if table["low"].isna().all():
        lead = "The captions are too few to tell whether replanning pays."
    elif not table["clear"].any():
        lead = "Replanning is not shown to pay even in scenes built for it, so the others cannot tell."
    return lead, (
        f"Over keeping the first ranking, it gains {extent(random['gain'], 2, ' nats')} in random scenes, where one "
        f"cue gives the right object a median probability of {extent(random['after_one_cue'], 0, '%')}. Among similar "
        f"objects that is {extent(alike['after_one_cue'], 0, '%')}, and it gains {extent(alike['gain'], 2)}. In scenes "
        f"built to reverse, the positive control, it gains {extent(built['gain'], 2)}, clearly in "
        f"{how_many(built['clear'], 'directions')}. Over a fixed second cue it gains "
        f"{extent(table['over_fixed_cue'], 2)}, clearly in {how_many(table['over_fixed_cue_low'] > 0, 'cases')}."
    )
