import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit, log_softmax

from cvu import InputError, analyse
from cvu.analysis import contrast, validity
from cvu.experiment import Experiment
from cvu.models.kinds import scales
from cvu.parameters import Parameters
from cvu.study import designs


@pytest.fixture
def load(small):
    return lambda backbone, **more: Experiment.load(Parameters.of(backbones=backbone, study=small, n_boot=50, **more))


@pytest.fixture
def frame(load):
    return load("siglip").scores["siglip"].to_frame().astype({"crop": str, "query": str})


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


MESSY = {
    "semicolons and decimal commas": lambda f: csv(f, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda f: csv(f, decimal=",").encode(),
    "tabs in UTF-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "BOM and Windows line ends": lambda f: csv(f, lineterminator="\r\n").encode("utf-8-sig"),
    "title and empty rows": lambda f: ("My scores; crop, query\n\n" + csv(f).replace("\n", "\n,,\n\n", 9)).encode(),
    "shuffled, with index and extras": lambda f: csv(
        f.sample(frac=1, random_state=0).assign(x=1).iloc[:, ::-1], index=True
    ).encode(),
    "case and spaces": lambda f: csv(f).upper().replace(",", " ,  ").replace("THE ", "The  ").encode(),
    "joined to itself": lambda f: (csv(f) * 2).encode(),
    "typographic minus": lambda f: csv(f).replace(",-", ",−").encode(),
}


@pytest.mark.parametrize("save", MESSY.values(), ids=MESSY)
def test_a_messy_file_gives_exactly_the_clean_scores(load, frame, save):
    Path("mine.csv").write_bytes(save(frame))
    scores = load("mine.csv").scores["mine"]
    assert np.array_equal(scores.logit, load("siglip").scores["siglip"].logit)
    assert scores.cautions == ()


def test_parquet_with_an_index(load, frame):
    frame.astype({"logit": "float32"}).set_index(["crop", "query"]).to_parquet("mine.parquet")
    assert np.array_equal(load("mine.parquet").scores["mine"].logit, load("siglip").scores["siglip"].logit)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop([0, 1]), "missing 2 pairs .*the red striped circle"),
        (lambda f: f.assign(logit=f.logit.mask(f.index < 3)), "3 logits that are empty, NaN.*line 2"),
        (lambda f: f.assign(logit=f.logit.mask(f.index == 5, np.inf)), "1 logits .*line 7"),
        (lambda f: pd.concat([f, f[:2].assign(logit=1.0)]), "2 duplicates that conflict"),
        (lambda f: pd.concat([f, f[:1].assign(crop="mystery")]), "1 unknown crops .mystery"),
        (lambda f: f.rename(columns={"logit": "score"}), "no column logit"),
        (lambda f: f[:0], "no scores"),
        (lambda f: f.assign(query="please " + f["query"]), "none of the study's wordings"),
    ],
)
def test_a_wrong_file_is_refused_with_a_count_and_examples(load, frame, spoil, message):
    spoil(frame).to_csv("mine.csv", index=False)
    with pytest.raises(InputError, match=message):
        load("mine.csv")


def test_unquoted_decimal_commas_are_refused_and_not_truncated(load, frame):
    Path("mine.csv").write_text(csv(frame).replace(".", ","))
    with pytest.raises(InputError, match="line 2 has 4 fields"):
        load("mine.csv")


def test_a_file_with_one_wording_runs_and_says_what_it_skipped(load, frame):
    frame[frame["query"].str.contains(" in ")].to_csv("mine.csv")
    run = load("mine.csv,siglip")
    assert run.template == "T2"
    assert contrast.wordings(run).query("backbone == 'mine'").template.tolist() == ["T2", "T2"]
    assert [text[:38] for text in validity.cautions(run)] == ["mine: The file does not cover T1; thos"]


def test_a_wording_that_was_asked_for_is_never_swapped(load, frame):
    frame[~frame["query"].str.contains(" in ")].to_csv("mine.csv")
    with pytest.raises(InputError, match="covers only T1"):
        load("mine.csv", template="T2")


def test_further_designs_run_only_where_the_file_covers_them(load, frame):
    muted = load("siglip").vary(designs.restyled, "muted palette").scores["siglip"]
    pd.concat([frame, muted.to_frame()]).to_csv("mine.csv")
    run = load("mine.csv")
    assert np.array_equal(run.vary(designs.restyled, "muted palette").scores["mine"].logit, muted.logit)
    assert run.vary(designs.photographs).not_run == ("mine has no scores for these pictures under T1.",)


def refusal(load, backbone):
    with pytest.raises(InputError) as refused:
        load(backbone)
    return str(refused.value)


def advice_in(message):
    return shlex.split(message.partition(" Use ")[2].partition(" to correct")[0].partition(" with no")[0])[0]


@pytest.mark.parametrize(
    ("distort", "suffix", "looks"),
    [
        (lambda x: x / 100, "", "like cosines"),
        (lambda x: x / 100, "@scale=2", "like cosines"),
        (lambda x: x / 100 + 0.3, "@log", "like cosines"),
        (expit, "", "like probabilities"),
        (lambda x: expit(x + 8), "", "like probabilities"),
        (lambda x: expit(x + 8), "@scale=100", "like probabilities"),
        (lambda x: 100 * expit(x + 8), "", "like probabilities"),
        (lambda x: np.exp(x) / 1e9, "", "like probabilities"),
        (lambda x: -x, "", "like losses"),
        (lambda x: 1 - x / 100, "", "like losses"),
        (lambda x: x, "@scale=100", "too steep"),
    ],
)
@pytest.mark.parametrize("name", ["mine.csv", "it's a, b.csv"])
def test_scores_that_are_not_logits_are_refused_with_advice_that_works_when_pasted(
    load, frame, distort, suffix, looks, name
):
    frame.assign(logit=distort(frame.logit)).to_csv(name)
    message = refusal(load, [f"label={name}{suffix}"])
    assert looks in message
    corrected = load(advice_in(message))
    expected = load("siglip").utilities()["siglip", "additive"]
    assert np.allclose(corrected.utilities()["label", "additive"], expected, atol=1e-4)


@pytest.mark.parametrize("spread", [0.9, 0.3])
@pytest.mark.parametrize(("form", "suffix"), [(lambda x: x - 3, ""), (expit, "@logit"), (lambda x: 3 - x, "@scale=-1")])
def test_a_weak_models_logits_are_used_as_they_are(load, frame, spread, form, suffix):
    factor = spread / np.median(load("siglip").scores["siglip"].spreads("T1"))
    frame.assign(logit=form(factor * (frame.logit - frame.logit.mean()))).to_csv("mine.csv")
    run = load(f"mine.csv{suffix}")
    expected = load("siglip").at_temperature(1 / factor).utilities()["siglip", "direct"]
    assert np.allclose(run.utilities()["mine", "direct"], expected)
    assert any("flat for logits" in text for text in validity.cautions(run))


@pytest.mark.parametrize("factor", [1e-4, -1e-4, 30, -30])
def test_no_factor_is_made_up_from_the_spread(load, frame, factor):
    frame.assign(logit=factor * frame.logit).to_csv("mine.csv")
    assert re.findall(r"scale=(-?[\d.]*\d)", refusal(load, "mine.csv")) == ["1"]


@pytest.mark.parametrize("rescale", [lambda x: x / np.log(2), lambda x: x / np.log(10), lambda x: x / 4, log_expit])
def test_logits_in_another_base_or_at_another_temperature_run(load, frame, rescale):
    frame.assign(logit=rescale(frame.logit)).to_csv("mine.csv")
    assert contrast.confirmation(load("mine.csv")).valid.all()


@pytest.mark.parametrize(
    "backbone", ["siglip", "siglip2", "smolvlm", "centred:smolvlm", "smolvlm500", "synthetic:noisy"]
)
def test_no_sound_table_would_be_refused(backbone):
    run = Experiment.load(Parameters.of(backbones=backbone))
    further = [run.vary(lambda _, study=study: study) for study in designs.to_score(run.study).values()]
    for scores in (scores for each in (run, *further) for scores in each.scores.values()):
        assert scales.as_logits(scores, "", str) is scores


@pytest.mark.slow
@pytest.mark.models
@pytest.mark.parametrize("seed", range(4))
def test_an_untrained_encoders_logits_run_as_a_function_and_are_invalid(load, seed):
    from tiny_models import save_clip

    (scores,) = load(f"hf:./{save_clip(Path('untrained'), seed)}").scores.values()
    assert not contrast.confirmation(load(lambda *_: scores.logit)).valid.any()


@pytest.mark.parametrize("constant", [lambda f: 0.5, lambda f: 0, lambda f: f["query"].str.len()])
def test_constant_scores_run_and_are_invalid_even_without_probes(load, frame, constant):
    frame.assign(logit=constant(frame))[frame["query"].str.contains(" in ")].to_csv("mine.csv")
    run = load("mine.csv")
    assert "only 50.0% of pairs for color" in validity.cautions(run)[0]
    assert list(contrast.confirmation(run).valid) == [False, False]


@pytest.mark.parametrize(
    ("distort", "message"),
    [
        (lambda f: np.ceil(f.logit.rank(pct=True) * 10), "like ratings, and are not logits"),
        (lambda f: np.ceil(f.logit.rank(pct=True) * 5) - 3, "like ratings, and are not logits"),
        (lambda f: np.ceil(f.logit.rank(pct=True) * 10) / 2, "like ratings, and are not logits"),
        (lambda f: np.floor(f.logit.rank(pct=True) ** 8 * 9), "like ratings, and are not logits"),
        (lambda f: expit(-f.logit - 8), "Supply that of yes"),
        (lambda f: 100 * expit(-f.logit - 8), "Supply that of yes"),
        (lambda f: 1 * (f.logit > f.logit.median()), "log P(yes) − log P(no)"),
        (lambda f: expit(f.logit).round(4), "rounded to 0 or to certainty"),
    ],
)
def test_scores_that_no_suffix_can_correct_are_offered_none(load, frame, distort, message):
    frame.assign(logit=distort(frame)).to_csv("mine.csv")
    for backbone in ("mine.csv", "mine.csv@logit", "mine.csv@scale=1.3"):
        assert (message in (found := refusal(load, backbone)), " Use " in found) == (True, False)


@pytest.mark.parametrize(
    ("form", "suffix"),
    [(np.exp, ""), (np.exp, "@log"), (np.exp, "@logit"), (lambda x: 100 * np.exp(x), ""), (lambda x: x, "")],
)
def test_a_softmax_over_the_texts_is_named_whatever_the_suffix(load, frame, form, suffix):
    frame.assign(logit=form(frame.groupby("crop").logit.transform(log_softmax))).to_csv("mine.csv")
    assert "softmax over the texts" in refusal(load, f"mine.csv{suffix}")


@pytest.mark.parametrize(("answers", "suffix"), [([0, 1], "@logit"), ([0, 1], "@log"), (["no", "Yes"], "")])
def test_yes_or_no_answers_cannot_be_converted(load, frame, answers, suffix):
    frame.assign(logit=np.resize(answers, len(frame))).to_csv("mine.csv")
    with pytest.raises(InputError, match="cannot give a utility"):
        load(f"mine.csv{suffix}")


@pytest.mark.parametrize(("highest", "message"), [(1, "1 of them were rounded"), (1.2, "over 1"), (99, "up to 99")])
def test_one_wrong_probability_is_neither_clipped_nor_makes_percentages_of_the_rest(load, frame, highest, message):
    frame.assign(logit=expit(frame.logit + 8).mask(frame.index == frame.logit.idxmax(), highest)).to_csv("mine.csv")
    assert message in refusal(load, "mine.csv@logit")


def test_a_model_that_reads_each_cue_but_often_misses_the_target_is_cautioned(load):
    scores = load("siglip").scores["siglip"]
    noise = np.random.RandomState(0).normal(0, 20, scores.logit.shape)
    noise[scores.stimuli.pairs_of("probe")[0]] = 0  # the isolated views
    run = load(lambda *_: scores.logit + noise)
    assert not validity.failed_views(run)
    assert "misses the target" in validity.cautions(run)[0]
    assert validity.cautions(load("siglip")) == []


@pytest.mark.parametrize("option", ["log", "scale=0", "scale=nan", "sqrt"])
def test_an_impossible_transform_is_refused(load, frame, option):
    frame.to_csv("mine.csv")
    with pytest.raises(InputError, match=r"mine\.csv@"):
        load(f"mine.csv@{option}")


def test_a_function_gives_the_same_tables_as_the_backbone_it_wraps(load, small):
    run = load("siglip")
    tables = analyse(lambda pictures, texts: run.scores["siglip"].logit, name="siglip", study=small, n_boot=50)
    assert tables["table1"].equals(contrast.confirmation(run))
    assert {"table2", "table3", "table4", "table5", "verdicts"} <= set(tables)


def test_a_functions_mistakes_are_named(load, small):
    logit = load("siglip").scores["siglip"].logit
    with pytest.raises(InputError, match="a row for each picture"):
        analyse(lambda *_: logit.T, study=small)
    with pytest.raises(InputError, match="NaN"):
        analyse(lambda *_: logit * np.nan, study=small)
    with pytest.raises(InputError, match=r"like cosines.*Use name='mine@scale=100'"):
        analyse(lambda *_: logit / 100, study=small)
    corrected = analyse(lambda *_: logit / 100, name="siglip@scale=100", study=small, n_boot=50)
    pd.testing.assert_frame_equal(corrected["table1"], contrast.confirmation(load("siglip")))
