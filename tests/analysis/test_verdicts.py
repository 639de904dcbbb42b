import definitions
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


def test_a_wrong_querys_contrast_is_that_of_its_own_gains(run):
    wrong = replanning.under_wrong_queries(run)
    scenes = deranged(run.study, run.scenes)
    U = run.utilities(scenes)
    gains = replanning.gain(U["siglip", "additive"], U["siglip", "direct"])
    assert wrong.gain_contrast[0] == pytest.approx(gains[scenes.positive].mean() - gains[~scenes.positive].mean())


def test_scores_that_fail_the_check_leave_anothers_claims_as_they_were(siglip):
    alone, results = siglip
    mixed = alone.with_scores(alone.scores | {"noise": observers.noise(alone.stimuli)})
    tested_claims = definitions.of("07").tested_claims
    own = tested_claims(paper.verdicts_in_context(alone, results))
    both = tested_claims(paper.verdicts_in_context(mixed, paper.tables(mixed)))
    assert paper.NOT_RUN not in set(own.verdict) and list(both.verdict[both.valid]) == list(own.verdict)
    assert set(both.verdict[~both.valid]) == {paper.NOT_RUN}
