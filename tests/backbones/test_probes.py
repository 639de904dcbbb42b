"""`probes:`, and a model under both questions."""

import re
import shlex
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from cvu import InputError, search_photos, start
from cvu.analysis import contrast, paper, questions
from cvu.backbones import observers
from cvu.backbones.opening import parse, parse_all
from cvu.extra_backbone import both_questions
from cvu.scores import Scores
from cvu.study import designs
from cvu.study.stimuli import EVERY_PROBE, PROBE

SCORER = """
import math, zlib

def score(pictures, texts):
    with open("asked.txt", "a") as asked:
        asked.writelines(f"{text}\\n" for text in texts * len(pictures))
    return [[zlib.crc32(picture.tobytes() + text.encode()) % 997 / 50 - 10 for text in texts] for picture in pictures]

def probability(pictures, texts):
    return [[1 / (1 + math.exp(-logit)) for logit in row] for row in score(pictures, texts)]
"""


@pytest.fixture(autouse=True)
def scorer(empty_store_and_folder):
    Path("scorer.py").write_text(SCORER)


def asked():
    """The texts since the last look, once for each picture."""
    texts = Path("asked.txt").read_text().splitlines() if Path("asked.txt").exists() else []
    Path("asked.txt").unlink(missing_ok=True)
    return texts


def probe_texts(stimuli):
    return set(stimuli.queries["query"][stimuli.queries_of([PROBE])])


def plain_sums(stimuli, template, logit_of):
    """From the names of the values alone."""
    study, crops = stimuli.study, stimuli.crop_table().fillna("").to_dict("records")
    queries = stimuli.query_table().query("template == @template").to_dict("records")
    return [
        [sum(logit_of(k, study.probe(name).format(**query)) for name in study.names if crop[name]) for query in queries]
        for k, crop in enumerate(crops)
    ]


@pytest.mark.parametrize("inner", ["siglip", "smolvlm", "smolvlm500", "synthetic:noisy"])
def test_a_score_is_the_sum_over_what_the_picture_shows(inner):
    raw, summed, centred = start([inner, f"probes:{inner}", f"centred:probes:{inner}"]).scores.values()
    stimuli, column = raw.stimuli, {text: k for k, text in enumerate(raw.stimuli.queries["query"])}
    expected = np.array(plain_sums(stimuli, "T1", lambda crop, text: raw.logit[crop, column[text]]))
    assert summed.logit[stimuli.pairs_of("T1")] == pytest.approx(expected)
    assert centred.logit[stimuli.pairs_of("T1")] == pytest.approx(expected - expected.mean(1, keepdims=True))
    assert summed.has_probes


def test_a_model_that_answers_questions_gets_a_caution_unless_it_is_asked_fairly(small):
    scores = start("smolvlm,centred:smolvlm,probes:smolvlm,siglip", small).scores.values()
    assert ["put probes: in front" in "".join(each.cautions) for each in scores] == [True, True, False, False]


def test_a_function_is_asked_for_the_probes_alone_and_once(small):
    run = start("probes:py:scorer.py:score", small, template="T2", wordings="all")
    texts, stimuli, (scores,) = asked(), run.stimuli, run.scores.values()
    assert (set(texts), len(texts)) == (probe_texts(stimuli), 35 * 7 + 12)  # the last are the spot check

    def logit(crop, text):
        return zlib.crc32(stimuli.picture(crop).tobytes() + text.encode()) % 997 / 50 - 10

    assert scores.logit[stimuli.pairs_of("T2")] == pytest.approx(np.array(plain_sums(stimuli, "T2", logit)))
    start("centred:probes:py:scorer.py:score", small)
    assert len(asked()) == 12
    start("py:scorer.py:score", small)
    assert len(asked()) == 35 * 12 + 12


def test_it_cannot_pass_a_test_of_wordings_by_repeating_itself(small):
    run = start("probes:siglip", small, n_boot=50)
    results = paper.tables(run)
    assert set(results["wordings"].template) == {"T1"}
    verdicts = paper.verdicts(run, results)
    assert set(verdicts.verdict[verdicts.claim.str.contains("wording")]) == {"not run"}


def test_probabilities_are_refused_and_the_advice_still_asks_only_for_probes(small, stimuli):
    with pytest.raises(InputError, match=r"like probabilities.* Use probes:py:scorer.py:probability@logit to"):
        start("probes:py:scorer.py:probability", small)
    converted, logits = start(
        ["probes:py:scorer.py:probability@logit", "probes:py:scorer.py:score"], small
    ).scores.values()
    assert converted.logit == pytest.approx(logits.logit, nan_ok=True, abs=1e-6)
    assert set(asked()) == probe_texts(stimuli)


def save(stimuli, wordings, name, convert=lambda logit: logit):
    logit = np.where(stimuli.needed_by(wordings), observers.noisy(stimuli, 1).logit - 3, np.nan)
    Scores(stimuli, convert(logit)).to_frame().to_csv(name, index=False)


def test_a_file_needs_only_the_probes_but_needs_them_on_every_picture(small, stimuli, cvu):
    save(stimuli, [EVERY_PROBE], "probes.csv")
    save(stimuli, [EVERY_PROBE, "T1"], "both.csv")
    save(stimuli, [PROBE, "T1"], "isolated.csv")
    alone, both = start("probes:probes.csv,probes:both.csv", small).scores.values()
    np.testing.assert_array_equal(alone.logit, both.logit)
    assert (alone.templates, alone.cautions) == (["T1"], ())
    with pytest.raises(
        InputError, match=r"every picture and each probe, and isolated lacks 196 \(.* × 'the red object'"
    ):
        start("probes:isolated.csv", small)
    assert cvu("score", "-p", "study", small, "-p", "backbones", "probes:isolated.csv")[0] == 2
    with pytest.raises(InputError, match="write probes: in front"):
        start("probes.csv", small)


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (expit, "@logit"),
        (lambda logit: -logit, "@scale=-1"),
        (lambda logit: logit / 50, "like cosines"),
        (lambda logit: np.where(np.isnan(logit), np.nan, logit > 0), "Yes-or-no"),
        (lambda logit: softmax(np.nan_to_num(logit, nan=-np.inf), 1) + 0 * logit, "softmax over the texts"),
    ],
)
def test_probes_alone_are_held_to_being_logits(small, stimuli, convert, message):
    save(stimuli, [EVERY_PROBE], "mine.csv", convert)
    with pytest.raises(InputError, match=message):
        start("probes:mine.csv", small)


def test_a_further_design_waits_for_a_command_that_scores_only_its_probes(small, cvu):
    run = start("probes:py:scorer.py:score", small)
    (reason,) = run.vary(designs.restyled, "dark background").not_run
    asked()
    status, printed = cvu(*shlex.split(reason.partition("To start: cvu ")[2]))
    assert status == 0, printed
    assert set(asked()) == probe_texts(run.stimuli)
    assert start("probes:py:scorer.py:score", small).vary(designs.restyled, "dark background")


def test_photographs_have_no_probes(capsys):
    assert list(search_photos(backbones="probes:siglip,siglip").scores) == ["siglip"]
    assert "Not run: probes siglip is made from probes, and these pictures have none." in capsys.readouterr().out


def test_names(stimuli):
    save(stimuli, [EVERY_PROBE], "a.csv")
    given = ["probes:smolvlm500", "centred:probes:*.csv", "b=probes:synthetic:noise", "probes:centred:siglip"]
    assert [each.name for each in parse_all(given)] == [
        *("probes smolvlm500", "centred probes a", "b (synthetic)", "probes centred siglip")
    ]
    for text in ["probes:", "probes:probes:siglip", "probes:sigli"]:
        with pytest.raises(InputError, match="backbones: "):
            parse(text)


@pytest.mark.parametrize("first", ["py:scorer.py:score", "probes:py:scorer.py:score"])
def test_only_the_question_that_is_named_is_paid_for(small, first):
    run, is_fair = start("siglip", small), first.startswith("probes")
    plain, fair = both_questions(run, first)
    assert (bool(plain), bool(fair)) == (not is_fair, is_fair)
    assert len(asked()) <= (35 * 7 if is_fair else 35 * 12 + 7 * 7) + 2 * 12
    (reason,) = (plain if is_fair else fair).not_run
    assert f"has {35 * 12 if is_fair else 28 * 7} pairs" in reason
    other = reason.partition("-p backbones ")[2].split()[0]
    start(other, small)
    assert [[*each.scores] for each in both_questions(run, first)] == [
        ["scorer.score", "centred scorer.score"],
        ["probes scorer.score", "centred probes scorer.score"],
    ]


@pytest.mark.parametrize(
    ("generative", "names"),
    [
        ("centred:probes:smolvlm", ["smolvlm", "probes smolvlm"]),
        ("mine=probes:smolvlm", ["plain mine", "mine"]),
        ("mine=smolvlm", ["mine", "probes mine"]),
        ("probes:siglip", ["siglip", "probes siglip"]),
    ],
)
def test_both_questions_of_a_backbone_in_any_form(small, generative, names):
    assert [next(iter(each.scores)) for each in both_questions(start("siglip", small), generative)] == names


def under_both(run, plain, fair):
    return [
        run.with_scores({name: each, f"centred {name}": each.centred()}) for name, each in [("a", plain), ("b", fair)]
    ]


def test_the_prediction_can_be_confirmed_or_refuted(run):
    def verdict(plain, fair):
        plain, fair = under_both(run, plain, fair)
        return str(questions.verdict(questions.predictions(plain, fair), fair))

    ideal, nothing = observers.ideal(run.stimuli), observers.ideal(run.stimuli, 0.001)
    sharp, flat = ideal.summed_probes("T1"), nothing.summed_probes("T1")
    assert verdict(nothing, sharp) == "Yes, in 6 of 6 tests."
    confirmed = questions.predictions(*under_both(run, nothing, sharp))
    assert list(confirmed.gamma[-2:]) == list(contrast.confirmation(run.with_scores({"ideal": ideal})).gamma)
    assert verdict(ideal, sharp) == "Mixed: yes in 4 of 6 tests."
    assert verdict(ideal, flat).startswith("No, since")
    sharp.logit[:, run.stimuli.probe_index(2)[0]] += 50  # it now misnames every other texture
    assert verdict(nothing, sharp).startswith("No verdict")


@pytest.mark.parametrize("change", [{"seed": 1}, {"epsilon": 0.1}, {"study": {"scenes_per_regime": 20}}])
def test_the_prediction_cannot_be_tried_again_under_other_settings(change):
    plain, fair = both_questions(start("siglip", **change), questions.CONFIRMING)
    assert plain and fair and questions.predictions(plain, fair).empty


@pytest.mark.slow
def test_notebook_02_claims_nothing_about_wordings(cvu, no_kernel, small):
    assert cvu("run", "02", "-p", "backbones", "probes:siglip", "-p", "study", small, "-p", "n_boot", 50)[0] == 0
    summary = Path("results/report.html").read_text("utf-8").partition("<nav")[0]
    assert "<b>No verdict</b>. This needs two wordings." in summary


def test_the_plain_question_alone_gets_no_verdict_and_a_flat_model_no_effect(run):
    plain, fair = under_both(run, *[observers.ideal(run.stimuli, 0.001)] * 2)
    assert "cannot tell" in questions.answer(questions.results(plain, run.with_scores({}))).verdict.grounds
    assert questions.answer(questions.results(plain, fair)).verdict.word == "No"


@pytest.mark.slow
def test_notebook_18_on_the_fair_question_asks_for_nothing_else_and_repeats(cvu, no_kernel, small, stimuli):
    arguments = ["-p", "study", small, "-p", "generative", "probes:py:scorer.py:score", "-p", "n_boot", 50]
    status, printed = cvu("run", "18", *arguments)
    assert (status, set(asked())) == (0, probe_texts(stimuli)), printed
    gamma = pd.read_csv("results/tables/generative_gamma.csv")
    assert list(gamma.backbone.unique()) == ["probes scorer.score", "centred probes scorer.score", "siglip", "siglip2"]
    report = Path("results/report.html").read_text("utf-8")
    assert re.search(r"The plain question\. scorer\.score has [\d,]+ pairs to score\. That is slow", report)
    assert cvu("run", "--repeat", "results/provenance.json", "--out", "again")[0] == 0
    assert pd.read_csv("again/tables/generative_gamma.csv").equals(gamma)
