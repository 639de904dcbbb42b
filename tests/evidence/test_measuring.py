"""From a function to a table: which states are chosen, what that takes, and that no call is lost."""

import re
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from chain_worlds import NOISES, Counted, scored, settling
from hypothesis import given, settings
from hypothesis import strategies as st

from cvu import InputError, fit_planner, measure_utilities
from cvu.evidence import asking
from cvu.evidence.measuring import most_calls
from cvu.evidence.planning.terms import Terms

WORTH = {"a": 0.1, "b": 0.4, "c": 0.2}
SCORE = settling(WORTH)


def additive(worth):
    return lambda examples, known: {"utility": np.full(len(examples), sum(map(worth.get, known)), float)}


def order_of(table):
    return table.state.iat[-1]


def failing_after(n_calls, score, error=RuntimeError("out of credit")):  # noqa: B008
    calls = iter(range(n_calls))

    def failing(examples, known):
        if next(calls, None) is None:
            raise error
        return score(examples, known)

    return failing


@pytest.fixture(autouse=True)
def temporary_folder(monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("tmp").absolute()))


@pytest.mark.parametrize(
    ("worth", "options", "order"),
    [
        (WORTH, {}, "b+c+a"),
        (WORTH, {"costs": {"a": 1, "b": 9, "c": 3}}, "a+c+b"),
        (WORTH, {"costs": {"a": 0, "b": 1, "c": 0}}, "c+a+b"),
        (WORTH, {"budget": 2}, "b+c"),
        (WORTH, {"costs": {"a": 0.1, "b": 0.2, "c": 0.15}, "budget": 0.3}, "b+a"),  # c no longer fits
        ({"a": -1, "b": -2, "c": 0}, {"costs": {"a": 1, "b": 99, "c": 5}}, "c+a+b"),
    ],
)
def test_the_chain_is_by_gain_for_cost_and_ends_at_the_budget(worth, options, order):
    assert order_of(measure_utilities(additive(worth), range(9), worth, **options)) == order


def test_a_cue_that_repeats_an_earlier_one_goes_last():
    def score(examples, known):
        return {"utility": [max(3 * ("a" in known), 2 * ("b" in known)) + ("c" in known)] * len(examples)}

    assert order_of(measure_utilities(score, range(9), ["a", "b", "c"])) == "a+c+b"


def test_the_table_has_what_score_gave_and_16_cues_take_57_calls_as_announced(capsys):
    worth = {f"c{k}": 0.02 * k for k in range(16)}
    counted = Counted(settling(worth))
    table = measure_utilities(counted, np.arange(300), worth)
    assert len(counted.calls) == len(set(counted.calls)) == 300 * 57
    assert "at most 17,100 calls" in (printed := capsys.readouterr().err) and "17100/17100" in printed
    states = [tuple(state.split("+")) if state != "none" else () for state in table.state.unique()]
    expected = scored(counted.score, range(300), states)
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)
    assert {example for example, known in counted.calls if known not in states} == set(table.example[table.pilot])
    assert not list(Path("tmp").iterdir())


@settings(max_examples=15)
@given(st.lists(st.integers(0, 4), min_size=2, max_size=5), st.integers(4, 9), st.integers(0, 99))
def test_no_call_is_over_the_budget_or_the_bound_and_the_pilot_is_whole_clusters(costs, budget, seed):
    rng = np.random.RandomState(seed)
    costs, cluster = dict(zip("abcde", costs)), np.append(rng.geometric(0.2, 37), [1, 2, 3])
    score = settling(dict(zip(costs, rng.rand(5))))
    counted = Counted(lambda examples, known: score(examples, known) | {"cluster": cluster[examples]})
    table = measure_utilities(counted, range(40), costs, costs=costs, budget=budget)
    assert len(counted.calls) <= most_calls(40, Terms(np.array([*costs.values()]), budget))
    assert max(sum(map(costs.get, known)) for _, known in counted.calls) <= budget
    assert (table.groupby("cluster").pilot.nunique() == 1).all() and 0 < table.pilot.mean() <= 1 / 3


@pytest.mark.parametrize("budget", [1, 2])
def test_a_chain_that_a_budget_cut_short_is_fitted_with_the_same_costs(budget):
    costs = dict.fromkeys(WORTH, 1)
    table = measure_utilities(SCORE, range(60), costs, costs=costs, budget=budget)
    assert fit_planner(table, costs, budget=budget, policy="fixed set", n_boot=20).states[-1] == ("b", "c")[:budget]


def test_the_order_of_examples_and_cues_changes_nothing():
    tables = [measure_utilities(SCORE, range(30)[::step], list(WORTH)[::step]) for step in (1, -1)]
    pd.testing.assert_frame_equal(*(table.set_index(["example", "state"]).sort_index() for table in tables))


@pytest.mark.parametrize(
    "form",
    [
        lambda rows, ids: rows.assign(example=ids)[::-1].reset_index(drop=True),
        lambda rows, ids: rows.set_axis(ids).sort_index(),
        lambda rows, ids: rows.set_axis(ids).sort_index(ascending=False),
        lambda rows, ids: rows.set_axis(range(7, 7 + len(ids))),
        lambda rows, ids: rows.assign(answer="text").rename(columns=str.title).to_dict("list"),
    ],
)
def test_rows_may_name_their_examples_and_other_columns_are_passed_over(form):
    examples = np.random.RandomState(0).permutation(30)
    found = measure_utilities(lambda ids, known: form(pd.DataFrame(SCORE(ids, known)), ids), examples, WORTH)
    pd.testing.assert_frame_equal(found, measure_utilities(SCORE, examples, WORTH))


def test_rows_that_are_picked_from_a_frame_by_its_numbering_stay_with_their_examples():
    frame = pd.DataFrame({"utility": np.arange(30.0)})
    table = measure_utilities(lambda ids, _: frame[frame.index.isin(ids)], range(30)[::-1], WORTH)
    assert list(table.utility) == list(table.example)


def test_one_bad_value_wastes_no_other_and_a_cue_may_change_its_case():
    def score(examples, known):
        return {"utility": np.where(np.equal(examples, 7) & (len(known) == 3), -np.inf, len(known))}

    with pytest.raises(InputError, match=r"-inf as the utility of the example 7.* clip it"):
        measure_utilities(score, range(30), ["a", "b", "c"], save_to="calls.csv")
    counted = Counted(additive(dict.fromkeys("ABC", 1)))
    measure_utilities(counted, range(30), ["A", "B", "C"], save_to="calls.csv")
    assert [call for call in counted.calls if call[0] == 7] == [(7, ("A", "B", "C"))]
    assert len(counted.calls) == 1 + 20 * 3  # those outside the pilot had not been asked yet


def test_a_score_that_has_changed_its_columns_is_stopped():
    with pytest.raises(InputError):
        measure_utilities(failing_after(1, additive(WORTH)), range(300), WORTH, save_to="calls.csv")
    with pytest.raises(InputError, match="returned utility, confidence, correct, where it had returned utility for"):
        measure_utilities(SCORE, range(300), WORTH, save_to="calls.csv")


def test_losses_are_noticed_at_the_first_step_and_have_to_be_measured_again(capsys):
    measure_utilities(SCORE, range(30), WORTH)
    assert "losses" not in capsys.readouterr().err
    table = measure_utilities(lambda *call: {"utility": 5 - SCORE(*call)["utility"]}, range(30), WORTH)
    assert "If score gives losses" in capsys.readouterr().err
    with pytest.raises(InputError, match="change the sign, and measure again"):
        fit_planner(table, 0.1)


ODD_IDS = ["=1+1", "007", "7", "a,b", 'say "x"', "é\nè", "#1", "-3", "1e5", ("doc", 2), 2.5, "True"]


def odd_score(examples, known):
    numbers = [ODD_IDS.index(each) for each in examples]
    shown = {"signal_Size": np.array(numbers) / 7} if "b" in known else {}
    return SCORE(numbers, known) | shown | {"cluster": [f"={k // 2:02}" for k in numbers]}


@pytest.mark.parametrize("n_calls", [1, 2, 5, 9])
@pytest.mark.parametrize("cut", [0, 5])  # a kill in the middle of writing
def test_a_second_run_goes_on_from_the_file_and_gives_the_same_table(n_calls, cut, monkeypatch):
    monkeypatch.setattr(asking, "BATCH", 5)
    whole, first, second = Counted(odd_score), Counted(odd_score), Counted(odd_score)
    expected = measure_utilities(whole, ODD_IDS, WORTH)
    with pytest.raises(InputError, match=r"score raised RuntimeError: out of credit.*save_to='new/calls.csv'"):
        measure_utilities(failing_after(n_calls, first), ODD_IDS, WORTH, save_to="new/calls.csv")
    content = Path("new/calls.csv").read_bytes()
    assert b",=" not in content  # no formula
    Path("new/calls.csv").write_bytes(content[: len(content) - cut])
    for score in (second, failing_after(0, odd_score)):
        pd.testing.assert_frame_equal(measure_utilities(score, ODD_IDS, WORTH, save_to="new/calls.csv"), expected)
    assert len(first.calls) + len(second.calls) == len(whole.calls) + bool(cut)


@pytest.mark.parametrize("error", [ValueError("bad"), KeyboardInterrupt()])
def test_without_save_to_a_failure_still_keeps_the_calls(error, capsys):
    with pytest.raises((InputError, KeyboardInterrupt)) as raised:
        measure_utilities(failing_after(4, SCORE, error), range(30), WORTH)
    path = re.search("save_to='(.*)'", f"{raised.value} {capsys.readouterr().err}")[1]
    assert len(pd.read_csv(path)) == 30 + 3 * 10 and error in (raised.value, raised.value.__cause__)
    counted = Counted(SCORE)
    measure_utilities(counted, range(30), WORTH, save_to=path)
    assert len(counted.calls) == 30 * 4 + 10 * 3 - 60


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])  # the second as Excel saves it
def test_a_larger_budget_goes_on_from_a_released_file(encoding):
    released = (Path(__file__).parents[1] / "fixtures/calls.csv").read_text()
    Path("calls.csv").write_text(released, encoding, newline="\r\n" if encoding != "utf-8" else "\n")
    counted = Counted(SCORE)
    table = measure_utilities(counted, range(6), WORTH, save_to="calls.csv")
    pd.testing.assert_frame_equal(table, measure_utilities(SCORE, range(6), WORTH))
    assert min(len(known) for _, known in counted.calls) == 2


@pytest.mark.parametrize(
    ("examples", "cues", "path", "message"),
    [
        (range(30), ["a", "b"], "calls.csv", "calls.csv has the calls for other cues"),
        (range(31), WORTH, "calls.csv", "calls.csv has the calls for other examples"),
        (range(30), WORTH, "mine.csv", "mine.csv is there already, and is no file of calls"),
        (range(30), WORTH, "edited.csv", "edited.csv is damaged"),
        (range(30), WORTH, "tmp", "tmp is no file"),
        (range(30), WORTH, "calls.csv/x.csv", "cannot write"),
    ],
)
def test_another_file_is_refused_before_any_call_and_left_as_it_is(examples, cues, path, message):
    measure_utilities(SCORE, range(30), WORTH, save_to="calls.csv").to_csv("mine.csv")
    Path("edited.csv").write_text(Path("calls.csv").read_text().replace(",none,", ",none,x", 1))
    before = {file: file.read_bytes() for file in Path().glob("*.csv")}
    with pytest.raises(InputError, match=message):
        measure_utilities(failing_after(0, SCORE), examples, cues, save_to=path)
    assert before == {file: file.read_bytes() for file in Path().glob("*.csv")}


@pytest.mark.parametrize("name", ["calls.csv", "calls.parquet"])
def test_the_file_of_calls_is_no_table(name):
    measure_utilities(SCORE, range(30), WORTH, save_to=name)
    for table in (name, pd.read_csv(name)):
        with pytest.raises(InputError, match=r"has the trials .* table that measure_utilities returns"):
            fit_planner(table, 0.1)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda rows: rows[1:], "returned 9 rows for 10 examples"),
        (lambda rows: rows.utility.to_numpy(), "returned ndarray"),
        (lambda rows: None, "returned NoneType"),
        (lambda rows: {"utility": 1.0}, "one value for each example"),
        (lambda rows: {"utility": np.ones((10, 2))}, "one value for each example"),
        (lambda rows: rows.assign(example=range(100, 110)), "wrong rows: none is for the example"),
        (lambda rows: rows.set_axis(list("abcdefghij")), "wrong rows: none is for the example"),
        (lambda rows: rows.rename(columns={"utility": "score"}), "no column utility"),
        (lambda rows: rows.rename(columns={"confidence": "conf"}), "conf, which would not be read"),
        (lambda rows: rows.assign(Utility=1), "more than one column called utility"),
        (lambda rows: rows.assign(utility=-np.inf), r"-inf as the utility of the example \d+"),
        (lambda rows: rows.assign(utility="good"), "utility that is no number"),
        (lambda rows: rows.assign(confidence=[np.nan, *[np.inf] * 9]), "nan as the confidence"),
        (lambda rows: rows.assign(correct=0.5), "0.5 as the correct .* true or false"),
        (lambda rows: rows.assign(cluster=None), "no cluster for the example"),
        (lambda rows: rows.assign(cluster=range(10)), "other clusters than with no cue"),
    ],
)
def test_wrong_rows_are_refused_with_their_cause_and_the_earlier_calls_are_kept(wrong, message):
    def score(examples, known):
        rows = pd.DataFrame(SCORE(examples, known))
        return wrong(rows) if known == ("b",) else rows

    with pytest.raises(InputError, match=f"In the state b, score.*{message}"):
        measure_utilities(score, range(30), WORTH, save_to="calls.csv")
    assert list(pd.read_csv("calls.csv").state.value_counts().items()) == [("none", 30), ("a", 10)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "model"}, "score should be a function"),
        ({"save_to": True}, "save_to should be the path"),
        ({"examples": 30}, "examples should be a list"),
        ({"examples": [1, 2, "2", 3]}, r"more than once \(2\)"),
        ({"examples": [{"question": "?"}] * 9}, "examples should be ids"),
        ({"examples": [1, 2]}, "There are 2 examples"),
        ({"cues": "abc"}, "cues should be a list"),
        ({"cues": ["a"]}, "2 to 32"),
        ({"cues": ["a", "A"]}, "cannot name a cue"),
        ({"cues": [1, 2]}, "cannot name a cue"),
        ({"costs": {"a": 1}}, "missing for b, c"),
        ({"costs": 2, "budget": 1}, "below the cost of every cue"),
    ],
)
def test_bad_input_is_refused_before_any_call(options, message):
    with pytest.raises(InputError, match=message):
        measure_utilities(**{"score": failing_after(0, SCORE), "examples": range(30), "cues": WORTH} | options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Only fixed sets")
def test_a_chain_of_noise_is_not_flattered_unless_its_pilot_judges():
    """No cue is worth anything. The benchmark has the share of intervals that hold."""
    cues, nets = [f"c{k}" for k in range(30)], []
    for seed in range(12):
        utility = partial(NOISES["Every cue adds noise"], seed=seed)
        table = measure_utilities(
            lambda *call, utility=utility: {"utility": utility(*call)}, range(300), cues, budget=4
        )
        tables = table, table.drop(columns="pilot")
        nets.append([fit_planner(each, 0, n_boot=10, cues_can_harm=True).report.net[0] for each in tables])
    honest, flattered = np.mean(nets, axis=0) / np.sqrt(4 / (12 * np.array([200, 300])))  # in standard errors
    assert abs(honest) < 3 < flattered
