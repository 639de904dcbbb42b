"""The check that verdicts rest on, and whose mark a table gets."""

import pickle
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvu import analyse, interval, per_scene, search_photos, show, start
from cvu.analysis import contrast, costs, paper, questions, replanning, semantic, tracking, validity
from cvu.backbones import observers
from cvu.display import marks
from cvu.display.answers import reliable, verdict
from cvu.extra_backbone import both_questions
from cvu.scores import Scores
from cvu.study import designs
from cvu.study.stimuli import PROBE


def by_plain_loops(run, scores, cue):
    credits = []
    for row in range(len(run.scenes)):
        scene = run.scenes[[row]]
        logit = scores.logit[run.stimuli.crop_index(scene, 1 << cue)[0], run.stimuli.query_index(scene, "T1")[0]]
        is_match = scene.values[0, :, cue] == scene.query[0, cue]
        credits += [1 if a > b else 0.5 * (a == b) for a in logit[is_match] for b in logit[~is_match]]
    return 100 * np.mean(credits)


def test_the_check_pools_the_pairs_and_counts_a_tie_as_half(small):
    run = start("synthetic:noisy", small)
    (noisy,) = run.scores.values()
    coarse = replace(noisy, logit=(noisy.logit / 4).round())
    assert list(coarse.outscoring("T1")) == pytest.approx([by_plain_loops(run, coarse, cue) for cue in range(3)])


def test_noise_and_every_blind_detector_fail(run):
    stimuli, blind = run.stimuli, observers.blind_to_each(run.stimuli)
    assert [list(each.outscoring("T1")) for each in blind.values()] == (100 - 50 * np.eye(3)).tolist()
    upside_down = observers.ideal(stimuli).scaled(-1)
    failing = blind | {"noise": observers.noise(stimuli), "any query": observers.blind(stimuli), "down": upside_down}
    assert set(run.with_scores(failing).valid.values()) == {False}
    assert run.valid == {"siglip": True, "siglip2": True}


@pytest.mark.parametrize(
    ("shares", "passes"), [([75, 100, 100], True), ([100, 74.99, 100], False), ([np.nan, 80, 80], True)]
)
def test_each_cue_that_has_pairs_needs_75_percent(run, monkeypatch, shares, passes):
    monkeypatch.setattr(Scores, "outscoring", lambda *_: np.array(shares))
    run = replace(run)
    assert run.valid["siglip"] is passes and validity.check(run).passes.all() == passes
    assert passes or "74.9% of pairs for shape" in validity.failed_views(run)["siglip"]


@given(probe=st.integers(0, 15), shift=st.sampled_from([-50, -0.5, 0.5, 50]))
def test_a_shift_of_one_probe_changes_no_mark(run, probe, shift):
    def forms(scores):
        summed = scores.summed_probes("T1")
        return run.with_scores({"plain": scores, "summed": summed, "centred": summed.centred()})

    for scores in [run.scores["siglip"], observers.noise(run.stimuli)]:
        logit = scores.logit.copy()
        logit[:, run.stimuli.queries_of([PROBE])[probe]] += shift
        pd.testing.assert_frame_equal(
            validity.check(forms(replace(scores, logit=logit))), validity.check(forms(scores))
        )


def test_the_papers_own_check_does_depend_on_one_probe(run):
    logit = run.scores["siglip"].logit.copy()
    logit[:, run.stimuli.probe_index(2)[0]] += 50
    shifted = run.with_scores({"shifted": Scores(run.stimuli, logit)})
    verdicts = paper.verdicts(shifted, paper.tables(shifted)).query("backbone == 'shifted'").set_index("claim")
    assert verdicts.verdict["Each isolated view shows its attribute"] == paper.FAILS and verdicts.valid.all()


def test_the_check_uses_the_runs_wording_and_needs_no_probes(run):
    stimuli, logit = run.stimuli, observers.ideal(run.stimuli).logit
    logit[:, stimuli.queries_of(["T2"])] *= -1
    logit[:, stimuli.queries_of([PROBE])] = np.nan
    mine = run.with_scores({"mine": Scores(stimuli, logit)})
    assert (mine.valid, replace(mine, template="T2").valid) == ({"mine": True}, {"mine": False})


def test_further_pictures_are_judged_by_themselves(run):
    four = run.vary(designs.more_attributes)
    assert set(validity.check(four).query("outscores < 75").cue) == {"outline"}
    assert not contrast.confirmation(four).valid.any() and contrast.confirmation(run).valid.all()
    assert validity.selectivity(four).passes.all()


def test_other_scenes_of_the_same_pictures_keep_their_mark(run):
    assert validity.check(run.vary(designs.undesigned)).equals(validity.check(run))


def test_the_frozen_prediction_keeps_the_check_of_its_plan(run):
    plain, fair = both_questions(run, questions.CONFIRMING)
    assert fair.valid == {"probes smolvlm500": False, "centred probes smolvlm500": True}
    assert questions.verdict(questions.predictions(plain, fair), fair).word == "No verdict"


def by_hand(run):
    return interval(run.boot.mean(per_scene(run.utilities(), lambda U: U[:, -1])), "utility")


@pytest.fixture
def scorers(stimuli):
    """A function that passes the check, and one that fails it."""
    tables = {True: observers.noisy(stimuli, 0.5), False: observers.noise(stimuli)}
    return {is_good: lambda *_, table=table: table.logit for is_good, table in tables.items()}


@pytest.fixture
def saved(monkeypatch):
    """The `valid` that `show` saves with a table."""
    tables = []
    monkeypatch.setattr("cvu.notebook.save_table", lambda table, *_: tables.append(table))

    def save(table):
        show(table, "mine", "Mine.")
        return {None if pd.isna(mark) else mark for mark in tables[-1].valid}

    return save


@pytest.mark.parametrize("order", list(permutations([True, False])))
def test_two_runs_with_one_label_never_swap_their_marks(order, scorers, saved, small, capsys):
    runs = {is_good: start({"m": scorers[is_good]}, small, n_boot=20) for is_good in order}
    for is_good, run in runs.items():
        made = [table for table in paper.tables(run).values() if {"backbone", "source_backbone"} & set(table)]
        made += [contrast.pair_level(run), tracking.beside_gamma(run), replanning.baselines(run)]
        made += [replanning.both_halves(replanning.table5(run), replanning.gain_by_sign(run))]
        made += [costs.outcomes(run, np.ones(3), [1]), semantic.table4(run)]
        for table in [*made, run.marked(by_hand(run))]:
            assert saved(table) == {is_good}
            assert verdict(table, [True] * len(table)).word == ("Yes" if is_good else "No verdict")
        assert "distinct labels" not in capsys.readouterr().out

        table = by_hand(run)
        assert saved(table) == {None} and "Use distinct labels" in capsys.readouterr().out
        assert str(verdict(table, [True, True])).startswith("No verdict. Some run")
        assert reliable(table, [True, True]) == []


def test_a_label_tells_the_mark_while_its_runs_agree(scorers, saved, small):
    runs = [start({"good": scorers[True], "bad": scorers[False]}, small, seed=seed, n_boot=20) for seed in (1, 2)]
    table = by_hand(runs[0])
    assert [saved(table[table.backbone == label]) for label in ("good", "bad")] == [{True}, {False}]
    assert saved(table[:2].assign(minus="a policy")) == {True}


@pytest.mark.filterwarnings("ignore:.*validity check")
def test_no_way_to_other_scores_borrows_a_mark(scorers, saved, small):
    run = start({"a": scorers[True], "b": scorers[True], "siglip": "siglip"}, n_boot=20, study=small)
    assert saved(analyse(scorers[False], name="a", study=small, n_boot=20)["table1"][["backbone", "gamma"]]) == {None}
    assert saved(by_hand(run.with_scores({"b": observers.noise(run.stimuli)}))) == {None}
    assert saved(search_photos(backbones="siglip", n_boot=20).accuracy()) == {None}


def test_a_run_from_another_process_does_not_borrow_a_mark(run, saved):
    sent = pickle.dumps(run.with_scores({"m": observers.noise(run.stimuli)}))
    marks.HISTORY.clear()
    run.with_scores({"m": observers.ideal(run.stimuli)})
    assert saved(by_hand(pickle.loads(sent))) == {None}


def test_only_a_synthetic_yardstick_is_judged_though_it_fails(run):
    for label, is_judged in {"mine": False, "noise (synthetic)": True}.items():
        noise = run.with_scores({label: observers.noise(run.stimuli)})
        assert (paper.verdicts(noise, paper.tables(noise)).verdict != paper.NOT_RUN).any() == is_judged


def test_numbers_of_scores_that_fail_are_not_tested_against_the_papers(run):
    compared = paper.comparison(run, paper.tables(run))
    assert len(paper.tested(compared)) and paper.tested(compared.assign(valid=~compared.valid)).empty


def test_a_table_of_further_pictures_does_not_get_the_studys_mark(saved):
    four = start(n_boot=20).vary(designs.more_attributes)
    assert (saved(by_hand(four)), saved(four.marked(by_hand(four)))) == ({None}, {False})


def test_photographs_alone_add_no_column():
    assert "valid" not in marks.marked_from_history(search_photos(backbones="siglip", n_boot=20).accuracy())
