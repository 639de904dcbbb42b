from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from cvu import InputError, analyse
from cvu.analysis import contrast, validity
from cvu.experiment import Experiment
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
    assert [text[:38] for text in validity.cautions(run)] == [
        "mine has no scores for the probes, so ",
        "mine: The file does not cover T1; thos",
    ]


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


@pytest.mark.parametrize(
    ("distort", "looks", "option"),
    [
        (lambda x: x / 100, "like cosines", "scale=100"),
        (expit, "like probabilities", "logit"),
        (lambda x: np.exp(x) / 1e4, "like probabilities", "log"),
        (lambda x: x / 8, "suspiciously flat", "scale=8"),
    ],
)
def test_scores_that_are_not_logits_are_noticed_and_can_be_corrected(load, frame, distort, looks, option):
    frame.assign(logit=distort(frame.logit)).to_csv("mine.csv")
    (caution,) = load("mine.csv").scores["mine"].cautions
    assert looks in caution
    assert "mine.csv@" in caution
    corrected = load(f"mine.csv@{option}")
    assert corrected.scores["mine"].cautions == ()
    assert np.allclose(corrected.utilities()["mine", "additive"], load("siglip").utilities()["siglip", "additive"])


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
    with pytest.warns(UserWarning, match="like cosines"):
        analyse(lambda *_: logit / 100, study=small, n_boot=50)
