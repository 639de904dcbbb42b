"""Similar scenes, and those that are built to reverse: who chooses them, and what a judge finds there."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from cvu import lattice, search_photos
from cvu.photos import harder
from cvu.scores import Scores


@pytest.fixture(scope="module")
def search():
    return search_photos(n_boot=500)


@pytest.fixture(scope="module")
def table(search):
    return harder.by_kind_of_scene(search)


def utilities(views, scores, photos):
    """Of one scene, whose first photograph is sought."""
    caption = views.caption[photos[0]]
    found = [
        log_softmax([scores.logit[views.crop_of(each, state), caption] for each in photos])[0] for state in range(1, 8)
    ]
    return np.array([-np.log(len(photos)), *found])


def gain(source, judge):
    first, second, third = sorted([1, 2, 4], key=lambda cue: -source[cue])
    return judge[first | third] - judge[first | second] if source[first | third] > source[first | second] + 1e-9 else 0


def test_the_table_is_what_plain_loops_give(search, table):
    views, (source, judge) = search.views, search.scores.values()
    kinds = {"similar": harder.similar(views, source), "built to reverse": harder.built_to_reverse(views, source, 0.05)}
    for kind, scenes in kinds.items():
        assert list(scenes.variant[:, 0]) == list(range(198))
        assert all(
            len(set(row)) == 25 and views.caption[row[0]] not in views.caption[row[1:]] for row in scenes.variant
        )
        U = [(utilities(views, source, row), utilities(views, judge, row)) for row in scenes.variant]
        row = table.set_index(["scenes", "source"]).loc[kind, "siglip"]
        assert row.gain == pytest.approx(np.mean([gain(*pair) for pair in U]))
        leads, room = [], []
        for first in (1, 2, 4):
            pairs, states = (
                [(s, j) for s, j in U if s[first] == s[[1, 2, 4]].max()],
                [first | k for k in (1, 2, 4) if k != first],
            )
            fixed = max(states, key=lambda state: sum(s[state] for s, _ in pairs))
            leads += [j[max(states, key=s.__getitem__)] - j[fixed] for s, j in pairs]
            room += [j[states].max() - j[fixed] for _, j in pairs]
        assert row.over_fixed_cue_possible == pytest.approx(np.mean(room), abs=1e-3)
        assert row.over_fixed_cue == pytest.approx(np.mean(leads), abs=1e-3)  # which leaves ties aside
        assert row.rate == pytest.approx(100 * np.mean([lattice.reversals(u, 0.05).any() for _, u in U]))


def test_random_scenes_are_those_of_the_first_plan(search, table):
    first = search.tables()["utility_replanning"].query("query == 'right' and mode == 'direct' and independent")
    random = table.query("scenes == 'random'")
    assert list(random.gain) == pytest.approx(list(first.gain))
    assert random[["low", "high"]].to_numpy() == pytest.approx(first[["low", "high"]].to_numpy(), abs=0.005)


def test_no_photograph_that_is_left_out_is_more_similar(search):
    views, source = search.views, search.scores["siglip"]
    for row in harder.similar(views, source).variant[::20]:
        logit = source.logit[views.crop_of(np.arange(198), 7), views.caption[row[0]]]
        left_out = np.setdiff1d(np.flatnonzero(views.caption != views.caption[row[0]]), row)
        assert logit[left_out].max() <= logit[row[1:]].min()


def test_a_judge_that_shares_nothing_with_the_source_finds_no_gain_even_in_built_scenes(search):
    """If the judge had a part in choosing them, or judged its own choice, noise would gain."""
    views, rng = search.views, np.random.RandomState(0)
    noise = {name: Scores(views, rng.normal(0, 3, (len(views.crops), len(views.queries)))) for name in "ab"}
    table = harder.by_kind_of_scene(replace(search, scores=noise))
    assert not table.clear.any()
    assert str(harder.answer(table).verdict) == "No verdict. Even the control scenes show no such gain."
    own = noise["a"].utilities(harder.built_to_reverse(views, noise["a"], 0.05), "direct", "T1")
    assert lattice.reversals(own, 0.05).any(1).all()
    assert np.mean([gain(u, u) for u in own]) > 5 * table.gain.abs().max()


@pytest.mark.parametrize(
    ("gains_in", "possible", "said"),
    [
        (["similar"], 1, "Yes,"),
        (["random"], 1, "No verdict. Even the control"),
        (["built to reverse"], 1, "No, in 2 of 2"),
        (["built to reverse"], 0.01, "No verdict. In 2 of 2 tests, even a perfect choice"),
    ],
)
def test_a_null_needs_the_positive_control_and_more_to_gain_than_the_test_needs(table, gains_in, possible, said):
    changed = table.assign(clear=table.scenes.isin(gains_in), possible=possible)
    assert str(harder.answer(changed).verdict).startswith(said)


def test_a_gain_is_established_if_it_exceeds_what_is_needed(table):
    for baseline in harder.BASELINES:
        gains = harder.over(table, baseline)
        assert list(gains.clear) == list(gains.gain > gains.needed) and (gains.gain <= gains.possible).all()


def test_a_twin_is_no_judge(search):
    siglip = search.scores["siglip"]
    assert harder.by_kind_of_scene(replace(search, scores={"siglip": siglip, "again": siglip.scaled(1.001)})).empty
