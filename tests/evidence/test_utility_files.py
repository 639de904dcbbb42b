"""Tables of utilities as people bring them, and notebook 19 on them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from utility_tables import additive, long_table, wide_table

from cvu import InputError, analyse_utilities, read_utilities
from cvu.evidence import reading
from cvu.evidence.reading import read_evidence

CUES = ["audio", "text", "vidéo"]
U = {name: (additive(24, 3) + np.random.RandomState(k).normal(size=(24, 8))).round(4) for k, name in enumerate("xy")}
LONG = long_table(U, CUES, group=np.arange(24) % 2, cluster=np.arange(24) // 2)
WIDE = wide_table(LONG)
TUPLES = LONG.assign(state=[tuple(cue for cue in CUES if cue in state) for state in LONG.state])
FLAGS = LONG.drop(columns="state").assign(**{cue: 1 * LONG.state.str.contains(cue) for cue in CUES})


def with_cell(table, column, value, row=3):
    return table.astype({column: object}).assign(**{column: lambda t: t[column].mask(t.index == row, value)})


def assert_is_the_table(evidence):
    assert [cue.lower() for cue in evidence.cues] == CUES
    assert np.array_equal(list(evidence.U.values()), list(U.values()))
    assert list(evidence.clusters) == list(np.arange(24) // 2)
    assert list(evidence.examples.group) == ["0", "1"] * 12


@given(st.integers(0, 1000), st.booleans())
def test_no_order_of_rows_columns_or_cues_changes_anything(seed, is_wide):
    rng = np.random.RandomState(seed)
    spelled = {state: rng.choice(["+", " + "]).join(rng.permutation(state.split("+"))) for state in set(LONG.state)}
    table = LONG.assign(state=LONG.state.map(spelled))
    table = wide_table(table) if is_wide else table
    assert_is_the_table(read_evidence(table.sample(frac=1, random_state=rng)[rng.permutation(table.columns)]))


FORMS = {
    "t.csv": lambda table, path: table.assign(notes="x").to_csv(path),
    "excel.csv": lambda table, path: table.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig", index=False),
    "t.txt": lambda table, path: table.rename(columns=str.upper).to_csv(path, sep="\t", encoding="utf-16"),
    "titled.csv": lambda table, path: Path(path).write_text("Ablation\n\n" + table.to_csv(index=False) * 2, "utf-8"),
    "t.csv.gz": lambda table, path: table.to_csv(path),
    "t.xlsx": lambda table, path: table.to_excel(path, startrow=2),
    "t.parquet": lambda table, path: table.astype({"group": float}).set_index("example").to_parquet(path),
    "t.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("table", [LONG, WIDE, TUPLES, FLAGS], ids=["long", "wide", "tuples", "flags"])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_file_is_the_same_table(name, table):
    FORMS[name](table, name)
    assert_is_the_table(read_evidence(name))


@pytest.mark.parametrize(
    "form",
    [
        list,
        set,
        frozenset,
        np.array,
        json.dumps,
        lambda cues: ", ".join(cues) or "none",
        lambda cues: [*np.array(cues)],
    ],
)
def test_a_state_may_be_any_collection(form):
    assert_is_the_table(read_evidence(TUPLES.assign(state=[form(state) for state in TUPLES.state])))


@pytest.mark.parametrize("form", [list, np.array, lambda cues: tuple(np.array(cues))])
def test_cues_may_be_numbers_or_long(form):
    for names in ([7, 8, 90], [40 * letter for letter in "abc"]):
        states = [form([names[CUES.index(cue)] for cue in state]) for state in TUPLES.state]
        evidence = read_evidence(TUPLES.assign(state=states))
        assert evidence.cues == tuple(map(str, names)) and np.array_equal(evidence.U["x"], U["x"])


def test_other_columns_of_0_and_1_are_no_cues():
    others = {"correct": FLAGS.utility > 1, "label": FLAGS.group, "signal_text": FLAGS.text}
    assert_is_the_table(read_evidence(FLAGS.assign(**others).astype({"audio": bool, "text": float})))


SIGNALS = LONG.assign(Confidence=np.arange(384) / 384, signal_x=np.where(LONG.state.str.contains("text"), 7.5, np.nan))


@pytest.mark.parametrize("name", FORMS)
def test_signals_follow_their_rows_in_every_form_of_file(name):
    FORMS[name](SIGNALS.sample(frac=1, random_state=0), name)
    evidence = read_evidence(name, with_signals=True)
    assert [signal.lower() for signal in evidence.signals] == ["confidence", "signal_x"]
    assert evidence.to_frame().iloc[:, -2:].to_numpy() == pytest.approx(SIGNALS.iloc[:, -2:].to_numpy(), nan_ok=True)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (with_cell(SIGNALS, "Confidence", "high"), "line 4: Confidence is not a finite number"),
        (with_cell(SIGNALS, "signal_x", np.inf), "line 4: signal_x is not a finite number"),
        (with_cell(SIGNALS, "signal_x", "NA"), "line 4: signal_x is empty, though other examples have it"),
        (pd.concat([SIGNALS, SIGNALS[:1].assign(Confidence=1)]), "line 385: Confidence conflicts"),
        (SIGNALS.assign(confidence=1), "more than one column called"),
        (LONG.assign(confidence_score=1), "confidence_score, which would not be read. Call it confidence"),
        *(
            (SIGNALS.assign(**{name: 1}), f"{name}, which would not be read")
            for name in ("signal", "signal1", "SignalA")
        ),
        (WIDE.assign(confidence=1), "is wide, so its column confidence belongs to no state"),
        (LONG.join(pd.DataFrame(np.zeros((384, 129))).add_prefix("signal_")), "limit of 128 signals"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_faulty_signal_is_refused_only_where_signals_are_read(table, message):
    with pytest.raises(InputError, match=message):
        read_evidence(table, with_signals=True)
    assert_is_the_table(read_evidence(table))


@pytest.mark.parametrize("name", ["Signal X", "signal.x", "signal-x"])
def test_a_signal_may_be_headed_as_a_spreadsheet_or_r_would(name):
    assert read_evidence(SIGNALS.rename(columns={"signal_x": name}), with_signals=True).signals == ("Confidence", name)


def test_the_arrays_have_their_examples_in_the_order_of_their_numbers():
    table = LONG.assign(example=LONG.example.str[1:].astype(int)).sample(frac=1, random_state=0)
    cues, arrays = found = read_utilities(table)
    assert list(cues) == CUES and found.examples == [str(k) for k in range(24)]
    assert all(np.array_equal(arrays[name], U[name]) for name in "xy")


def test_a_frame_may_have_an_index_categories_and_whole_numbers():
    assert_is_the_table(read_evidence(WIDE.set_index(["condition", "example"])))
    assert_is_the_table(read_evidence(LONG.astype({"state": "category", "utility": "Float64"})))
    assert not read_evidence(WIDE.assign(none=0)).U["x"][:, 0].any()
    assert "group" not in read_evidence(LONG.assign(group=None)).examples


def test_ids_that_differ_only_in_case_are_two_examples():
    table = LONG.replace({"e000000": "aB", "e000001": "Ab"})
    assert list(read_evidence(table).examples.example[:2]) == ["Ab", "aB"]


def test_names_keep_their_spelling():
    assert list(read_evidence(LONG.replace({"x": "5 ㎡", "y": "Χ²"})).U) == ["5 ㎡", "Χ²"]


def test_a_column_beside_the_label_itself_is_passed_over():
    assert_is_the_table(read_evidence(LONG.assign(cluster_id=0, group_name="x")))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LONG.drop([1, 2]), r"missing 2 utilities \(example e000000 under x, audio; example e000000 under x, text\)"),
        (LONG.iloc[:-1], r"missing 1 utilities \(example e000023 under y, audio\+text\+vidéo\)"),
        (LONG.query("state != 'none'"), r"missing 48 utilities .*under x, none; …"),
        (WIDE.drop(columns="audio+text"), r"missing 48 utilities \(example e000000 under x, audio\+text;"),
        (WIDE.iloc[1:], "missing 8 utilities"),
        (with_cell(LONG, "utility", np.nan), r"1 utilities that are empty, NaN.*line 4: e000000, audio\+text"),
        (LONG.assign(utility=-np.inf), "384 utilities that are empty, NaN, infinite"),
        (with_cell(WIDE, "text", "n/a"), r"1 utilities that .*line 4: e000003, text, 'n/a'"),
        (pd.concat([LONG, LONG[3:5].assign(utility=9.0)]), "2 duplicates that conflict .*line 385: example e000000"),
        (WIDE.assign(**{"text+audio": 9.0}), "48 duplicates that conflict"),
        (LONG.rename(columns={"condition": "model"}), "192 duplicates .* a column called condition"),
        (
            LONG.assign(state=LONG.state.mask(LONG.condition == "y", LONG.state.str.replace("text", "ocr"))),
            r"2 cues that differ between conditions \(x lacks ocr; y lacks text\)",
        ),
        (long_table({"x": additive(3, 2)}), "2 cues were found .* 3 to 8"),
        (long_table({"x": additive(2, 9)}, "abcdefghi"), "9 cues were found"),
        (with_cell(LONG, "state", "audio+"), r"1 states that are not none.*\(audio\+\)"),
        (with_cell(LONG, "state", None), r"1 rows with no state \(line 4\). With no cue known, the state is none"),
        (with_cell(LONG, "cluster", ""), "1 rows with no cluster"),
        (with_cell(LONG, "cluster", "NA"), "1 rows with no cluster .* NA counts as empty"),
        (with_cell(LONG, "group", "#N/A"), "1 rows with no group"),
        (LONG.rename(columns={"cluster": "Cluster ID"}), "a column Cluster ID.* Rename it to cluster"),
        (LONG.rename(columns={"group": "group_label"}), "Rename it to group"),
        (with_cell(LONG, "state", "audio,text"), r"never joined to another by \+ \(audio,text"),
        (with_cell(FLAGS, "text", 2), "line 4: text should be 0 or 1"),
        (FLAGS.drop(index=3), r"missing 1 utilities \(example e000000 under x, audio\+text"),
        (FLAGS.assign(seed=1 * (FLAGS.condition == "y")).drop(columns="condition"), "seed would be taken for a cue"),
        (FLAGS.rename(columns={"text": "CD4+"}), r"'CD4\+' cannot name a cue"),
        (FLAGS.drop(columns="text"), "columns of 0 and 1: 2 cues were found"),
        (LONG.rename(columns={"state": "subset"}), "needs a column called state, or a column of 0 and 1"),
        (LONG.replace({"none": "baseline"}), r"1 states that are never joined .*\(baseline\)"),
        (LONG.assign(utility=-LONG.utility), "looks like losses.*cues_can_harm"),
        (LONG.assign(utility=LONG.utility / 100), "less than the default margin.*-p epsilon"),
        (with_cell(LONG, "group", 7), r"1 examples in more than one group \(e000000\)"),
        (LONG.assign(group=LONG.example), "24 groups .* the limit is 20"),
        (LONG.assign(cluster="one"), "only one cluster"),
        (LONG.rename(columns={"utility": "score"}), "needs the columns example, state and utility; or"),
        (WIDE.drop(columns="example"), "has no column example"),
        (LONG[:0], "a header but no utilities"),
        (U["x"], "give a DataFrame or the path of a file"),
        ("absent.csv", "Cannot read absent.csv"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_faulty_table_is_refused_with_its_cause(table, message):
    with pytest.raises(InputError, match=message):
        analyse_utilities(table)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_UTILITIES", 383)
    with pytest.raises(InputError, match="over the limit of 383 utilities"):
        read_evidence(WIDE)


@pytest.mark.slow
def test_a_file_gives_the_report_in_one_command_and_its_names_stay_text(cvu, no_kernel):
    odd = ["$a$ <b>", "=1", "_c", "d", "e", "f"]
    table = long_table({"<script>": additive(24, 6)}, odd)
    wide_table(table).to_csv("mine.csv")
    assert cvu("run", "19", "-p", "utilities", "mine.csv", "-p", "n_boot", 50)[0] == 0
    report = Path("results/report.html").read_text("utf-8")
    assert "needs two conditions" in report and "<script>" not in report and "$a$ &lt;b&gt;" in report
    with pytest.warns(UserWarning, match="one condition"):
        expected = analyse_utilities(table, n_boot=50)["utility_shapley"]
    saved = pd.read_csv("results/tables/utility_shapley.csv")
    pd.testing.assert_frame_equal(saved, expected.replace({"=1": "'=1"}), check_dtype=False)

    assert list(json.loads(Path("results/provenance.json").read_text())["executed"]["19_your_evidence"]["inputs"])
    wide_table(table.assign(utility=2 * table.utility)).to_csv("mine.csv")
    status, printed = cvu("run", "--repeat", "results/provenance.json")
    assert (status, "mine.csv changed since" in printed) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("factor", [-1, 1e-3, 1e4])
def test_the_advice_for_a_table_works_when_pasted(cvu, no_kernel, factor):
    LONG.assign(utility=factor * LONG.utility).to_csv("mine.csv")
    command = ["run", "19", "-p", "utilities", "mine.csv", "-p", "n_boot", 50]
    if factor > 1:
        advice = "-p epsilon 500"
    else:
        with pytest.raises(InputError) as refused:
            analyse_utilities("mine.csv")
        advice = re.search(r"-p \w+ [^\s,]+", str(refused.value))[0]
    assert cvu(*command, *advice.split())[0] == 0
    expected = factor * analyse_utilities(LONG, n_boot=50)["utility_shapley"].shapley
    assert list(pd.read_csv("results/tables/utility_shapley.csv").shapley) == pytest.approx(list(expected))


def test_a_mask_as_the_utility_of_none_changes_no_reversal():
    masked = LONG.assign(utility=LONG.utility.mask(LONG.state == "none", -1e9))
    expected, found = (analyse_utilities(table, n_boot=50) for table in (LONG, masked))
    for name in ("utility_reversals", "utility_replanning"):
        pd.testing.assert_frame_equal(found[name], expected[name], atol=1e-6)


@pytest.mark.parametrize("table", [LONG, WIDE, FLAGS], ids=["long", "wide", "flags"])
def test_unused_columns_do_not_matter_whatever_they_are_called(table):
    unused = pd.DataFrame("some text", table.index, ["notes", "notes", "C++", "question + answer", "signalling"])
    pd.concat([unused, table], axis=1).to_csv("t.csv", index=False)
    assert_is_the_table(read_evidence("t.csv", with_signals=True))


@pytest.mark.parametrize("table", [WIDE, FLAGS], ids=["wide", "flags"])
def test_a_cue_may_be_called_signal(table):
    renamed = table.rename(columns=lambda name: name.replace("text", "signal"))
    assert read_evidence(renamed, with_signals=True).cues == ("audio", "signal", "vidéo")


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        lambda mask: 1 * np.array(mask),
        lambda mask: 1.0 * np.array(mask),
        lambda mask: (*np.array(mask),),
    ],
)
def test_a_mask_for_a_state_is_named(form):
    with pytest.raises(InputError, match=r"has masks for states.*column of 0 and 1"):
        read_evidence(LONG.assign(state=[form([cue in state for cue in CUES]) for state in LONG.state]))


def test_a_cue_whose_column_has_uncomputed_formulas_is_named():
    FLAGS.assign(text="=1-1").to_excel("t.xlsx")
    with pytest.raises(InputError, match="text has formulas"):
        read_evidence("t.xlsx")


@pytest.mark.parametrize(("separator", "thousands", "decimal"), [(",", ",", "."), ("\t", ",", "."), (";", ".", ",")])
def test_thousands_beside_nothing_but_zeros_are_never_read_as_decimals(separator, thousands, decimal):
    sizes = LONG.state.map(lambda state: 0 if state == "none" else len(state.split("+")))

    def read(mark):
        LONG.assign(utility=[f"{n}{mark}619" if n else "0" for n in sizes]).to_csv("t.csv", sep=separator)
        return read_evidence("t.csv").U["x"].max()

    assert read(decimal) == 3.619
    with pytest.raises(InputError, match=r"line 3: '1.619' is ambiguous"):
        read(thousands)


def test_joined_files_may_differ_in_their_unused_columns_of_0_and_1():
    table = FLAGS.assign(correct=FLAGS.utility > 1, large=FLAGS.utility > 2)
    second = table[100:][[*FLAGS.columns, "large", "correct"]]
    Path("t.csv").write_text(table[:100].to_csv().replace("\n", "\n" * 30, 1) + second.to_csv(), "utf-8")
    assert_is_the_table(read_evidence("t.csv"))
