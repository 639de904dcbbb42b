import pandas as pd
import pytest

from cvu.analysis import paper, replanning
from cvu.backbones import observers
from cvu.study.derangement import deranged

ORDER = "The best fixed order is colour, texture, shape"
CHANCE = "Derangement returns the contrast to chance"


@pytest.fixture(scope="module")
def siglip(run):
    one = run.with_scores({"siglip": run.scores["siglip"]})
    return one, paper.tables(one)


def test_the_frozen_verdicts_are_kept_and_a_close_race_is_undecided(siglip):
    table = paper.verdicts_in_context(*siglip)
    frozen = paper.verdicts(*siglip).query("backbone == 'siglip'").reset_index(drop=True)
    pd.testing.assert_frame_equal(table[: len(frozen)].drop(columns="decided"), frozen)
    assert list(table[len(frozen) :].verdict) == [paper.HOLDS] * 2
    assert list(table.set_index("claim").loc[ORDER, ["verdict", "decided"]]) == [paper.FAILS, False]
    assert {rule["claim"] for rule in paper.later_rules()["doubts"]} <= set(table.claim)


@pytest.mark.parametrize(
    ("gamma", "verdict", "decided"),
    [(0, paper.HOLDS, True), (8, paper.HOLDS, False), (12, paper.FAILS, False), (20, paper.FAILS, True)],
)
def test_a_verdict_is_undecided_where_its_interval_holds_the_threshold(siglip, gamma, verdict, decided):
    run, results = siglip
    changed = results["derangement"].assign(gamma=gamma, low=gamma - 5, high=gamma + 5)
    table = paper.verdicts_in_context(run, results | {"derangement": changed}).set_index("claim")
    assert list(table.loc[CHANCE, ["verdict", "decided"]]) == [verdict, decided]


def test_the_later_claims_can_fail(siglip):
    run, results = siglip
    noise = run.with_scores({"siglip": observers.noise(run.stimuli)})
    changed = {
        "table4": paper.semantic.table4(noise).drop(columns="valid"),
        "derangement": results["derangement"].assign(top1=50),
    }
    assert list(paper.verdicts_in_context(run, results | changed).verdict[-2:]) == [paper.FAILS] * 2


def with_the_right_query(run):
    return replanning.both_halves(replanning.table5(run), replanning.gain_by_sign(run))


def test_a_wrong_query_is_put_to_both_halves_of_the_evidence(run):
    right, wrong = with_the_right_query(run), replanning.under_wrong_queries(run)
    scenes = deranged(run.study, run.scenes)
    U = run.utilities(scenes)
    gains = replanning.gain(U["siglip", "additive"], U["siglip", "direct"])
    assert wrong.gain_contrast[0] == pytest.approx(gains[scenes.positive].mean() - gains[~scenes.positive].mean())
    for control, said in [
        (right, "both halves"),
        (wrong, "only the first half"),
        (right.assign(low=-1), "only the second half"),
        (wrong.assign(low=-1), "neither half"),
    ]:
        assert replanning.on_wrong_queries(right, control)[0].endswith(f"and a wrong one {said}.")


def test_scores_that_fail_the_check_count_toward_neither_half(siglip):
    alone, _ = siglip
    mixed = alone.with_scores(alone.scores | {"noise": observers.noise(alone.stimuli)})
    (lead, text), (mixed_lead, mixed_text) = (
        replanning.on_wrong_queries(with_the_right_query(each), replanning.under_wrong_queries(each))
        for each in (alone, mixed)
    )
    assert (mixed_lead, mixed_text) == (f"{lead[:-1]}, where the validity check passes.", text)
