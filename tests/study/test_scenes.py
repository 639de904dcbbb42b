from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvu import lattice
from cvu.study import designs, paper_study
from cvu.study.derangement import deranged, donors, misdirected
from cvu.study.regimes import RegimeBook, feasible_counts
from cvu.study.scenes import generate


def test_the_papers_regimes_have_the_stated_numbers_of_count_tuples(paper):
    assert [len(feasible_counts(regime, paper.names, 25)) for regime in paper.all_regimes.values()] == [
        36,
        36,
        246,
        885,
    ]


def test_the_search_finds_exactly_the_tuples_that_plain_enumeration_does(paper):
    expected = {
        (25, c, s, cs, t, ct, st_, 1)
        for c, s, t, cs, ct, st_ in product(*[range(9, 14)] * 3, *[range(2, 5)] * 3)
        if min(c - cs - ct, s - cs - st_, t - ct - st_) >= -1
        and c + s + t - cs - ct - st_ + 1 <= 25
        and min((c - s) * (ct - st_), (c - t) * (cs - st_), (s - t) * (cs - ct)) >= 0
    }
    assert set(map(tuple, feasible_counts(paper.all_regimes["weak complementary"], paper.names, 25))) == expected


def test_the_oracle_reverses_in_0_400_and_400_scenes(paper):
    assert list(lattice.oracle_reversals(generate(paper).counts).sum(0)) == [0, 400, 400]


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.sampled_from([9, 16, 25, 30, 36]))
def test_every_scene_has_a_unique_target_and_counts_from_its_regime(seed, candidates):
    study = paper_study().but(seed=seed, candidates=candidates, scenes_per_regime=3)
    scenes = generate(study)
    assert scenes.values.shape == (12, candidates, 3)
    assert ((scenes.values >= 0) & (scenes.values < study.n_values)).all()
    assert list(scenes.positive) == [True] * 6 + [False] * 6
    for values, target, name, counts in zip(scenes.values, scenes.target, scenes.regime, scenes.counts):
        by_hand = [sum(all(o[k] == values[target][k] for k in lattice.members(s)) for o in values) for s in range(8)]
        assert by_hand == list(counts)
        assert by_hand in feasible_counts(study.all_regimes[name], study.names, candidates).tolist()


def test_bounds_scale_with_the_candidates_rounding_half_up_and_keeping_ones():
    counts = RegimeBook("cst", 36).redundant("c", "s").counts
    assert (counts["c"], counts["s"], counts["t"], counts["c & t"]) == ((4, 7), ("c + 4", 14), (16, 19), (1, 1))


def test_more_scenes_leave_the_earlier_ones_unchanged(paper):
    few, many = generate(paper.but(scenes_per_regime=5)), generate(paper)
    assert np.array_equal(few.values.reshape(4, 5, -1), many.values.reshape(4, 200, -1)[:, :5])


def test_splits_and_training_share_no_scene(paper):
    sets = [generate(paper), generate(paper, "semantic"), generate(designs.for_training(paper))]
    assert len({scene.tobytes() for each in sets for scene in each.values}) == sum(map(len, sets))


def test_targets_and_values_are_spread_evenly(paper):
    from scipy.stats import chisquare

    scenes = generate(designs.for_training(paper))
    for drawn in (scenes.target, *scenes.target_values.T):
        assert chisquare(np.bincount(drawn)).pvalue > 0.001


def test_undesigned_objects_match_the_target_at_the_uniform_rate(paper):
    counts = generate(designs.for_training(designs.undesigned(paper))).counts
    assert counts[:, [1, 4]].mean(0) == pytest.approx([1 + 24 * 23 / 143, 1 + 24 * 35 / 143], rel=0.02)


@pytest.mark.parametrize("design", [designs.more_attributes, designs.five_attributes])
def test_late_scenes_reverse_only_after_two_acquisitions(paper, design):
    study = design(paper.but(scenes_per_regime=20))
    scenes = generate(study)
    flips = lattice.oracle_reversals(scenes.counts)
    assert list(scenes.positive[::20]) == [True, True, False, False, True]
    assert flips[scenes.regime == "late"].any(1).all()
    assert not flips[scenes.regime == "late"][:, lattice.at_depth(len(study.names), 1)].any()


def test_roles_decide_the_order_of_the_single_counts(paper):
    scenes = generate(designs.role_balanced(paper.but(scenes_per_regime=10)))
    for regime, counts, positive in zip(scenes.regime, scenes.counts, scenes.positive):
        sign, roles = regime.split(": ")
        assert [paper.names[k] for k in np.argsort(counts[[1, 2, 4]])] == roles.split(" > ")
        assert positive == (sign == "positive")


def test_readings_differ_as_their_names_say(paper):
    scenes = {name: generate(designs.reading(paper, name)) for name in designs.READINGS}
    assert np.array_equal(scenes["pairs free"].values, generate(paper).values)
    assert (np.ptp(scenes["pairs tied"].counts[400:, [3, 5, 6]], axis=1) == 0).all()
    assert (lattice.margins(scenes["strictly concordant"].oracle[400:]) < 0).all()
    contrast = {name: np.abs(lattice.differences(each.oracle[:400])[1]).mean() for name, each in scenes.items()}
    assert contrast["weaker positives"] < contrast["pairs free"]


@settings(max_examples=8)
@given(st.integers(0, 999))
def test_a_derangement_permutes_the_queries_so_that_none_is_in_its_scene(seed):
    study = paper_study().but(seed=seed, scenes_per_regime=15)
    scenes = generate(study)
    donor, control = donors(study, scenes), deranged(study, scenes)
    assert sorted(donor) == list(range(60))
    assert not (control.values == control.query[:, None]).all(-1).any()
    assert np.array_equal(control.counts, scenes.counts)


def test_no_derangement_exists_when_scenes_hold_nearly_every_conjunction(paper):
    two = {name: values[:2] for name, values in paper.attributes.items()}
    study = designs.undesigned(paper.but(attributes=two, candidates=100, scenes_per_regime=3))
    assert deranged(study, generate(study)) is None


def test_a_misdirected_query_names_another_object_of_the_scene(paper):
    control = misdirected(paper, generate(paper))
    assert (control.values == control.query[:, None]).all(-1).any(-1).all()
    assert (control.query != control.target_values).any(-1).all()
