"""Policies on tables that have only some states, with budgets, with a pilot, and on new examples."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from chain_worlds import chain, scored, settling
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_worlds import TREASURE_BEST, TREASURE_COSTS, treasure
from utility_tables import wide_table

from cvu import InputError, analyse_utilities, fit_planner, load_planner, read_utilities
from cvu.evidence.planning.judging import FITS
from cvu.evidence.reading import read_evidence

WORTH = {"a": 0.3, "b": 0.8, "c": 0.5, "d": 1.0}
COSTS = {"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.7}
SCORE = settling(WORTH)
EVERY = [state for size in range(5) for state in combinations("abcd", size)]
CHAIN = scored(SCORE, range(120), chain("bdca"))


def rows_of(planner):
    return planner.report.set_index("policy")


def ends(planner, table):
    """The row in which each example stops, by asking one step at a time. An unscored state would be a KeyError."""
    found = []
    for _, rows in table.groupby("example"):
        by_state = {frozenset(row["state"].split("+")) - {"none"}: row for row in rows.to_dict("records")}
        known = []
        while cue := planner.next(known, by_state[frozenset(known)]):
            known.append(cue)
        found.append(by_state[frozenset(known)] | {"known": known, "cost": sum(map(planner.costs.get, known))})
    return pd.DataFrame(found)


def some_states(rng):
    states = [(), ("a",), ("b",)]
    for state in EVERY[3:]:
        if rng.rand() < 0.6 and any(smaller in states for smaller in combinations(state, len(state) - 1)):
            states.append(state)
    return states


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from(list(FITS)), st.sampled_from([None, "budget", "mean_budget"]))
def test_on_any_states_a_policy_keeps_to_them_and_to_its_budget_and_is_evaluated_as_it_runs(seed, policy, limit):
    states = some_states(np.random.RandomState(seed))
    table, fresh = scored(SCORE, range(60), states), scored(SCORE, range(60, 120), states)
    costs = {cue: COSTS[cue] for state in states for cue in state}
    planner = fit_planner(table, costs, policy=policy, n_boot=20, **({limit: 0.35} if limit else {}))
    found = ends(planner, fresh)
    assert {*map(frozenset, found.known)} <= {*map(frozenset, planner.states)} <= {*map(frozenset, states)}
    if limit == "budget":
        assert max(sum(map(costs.get, state)) for state in planner.states) <= 0.35
    if limit == "mean_budget":
        assert ends(planner, table).cost.mean() <= 0.35 + 1e-9

    row = planner.evaluate(scored(SCORE, range(60, 120), planner.states))
    assert list(row) == ["net", "low", "high", "cues", "cost", "utility", "accuracy"]
    net = found.utility - (0 if limit else found.cost)
    expected = [net.mean(), found.known.map(len).mean(), found.cost.mean(), found.utility.mean()]
    assert list(row.drop(columns=["low", "high"]).iloc[0]) == pytest.approx([*expected, 100 * found.correct.mean()])
    assert row.high[0] - row.low[0] == pytest.approx(4 * net.sem(), rel=0.15)
    pd.testing.assert_frame_equal(planner.evaluate(fresh), row)


def test_the_planner_finds_the_best_policy_among_few_states_and_needs_only_those_that_it_reaches():
    table = treasure(np.random.RandomState(0), 900)
    table = table[table.state.isin(["none", "a", "b", "a+b", "map", "a+map", "b+map", "c+map"])]
    planner = fit_planner(table, TREASURE_COSTS, n_boot=200)
    assert planner.policy == "planner" and rows_of(planner).net["planner"] == pytest.approx(TREASURE_BEST, abs=0.05)
    assert planner.states == [(), ("map",), ("map", "a"), ("map", "b"), ("map", "c")]
    assert "every cue" not in rows_of(planner).index and not planner.report.filter(like="loss").size
    with pytest.raises(InputError, match="The state c was not scored"):
        planner.next(["c"], {})


def test_a_cheap_model_and_then_a_dear_one():
    table = scored(settling({"small": 1, "large": 9}), range(200), chain(["small", "large"]))
    planner = fit_planner(table, {"small": 0.01, "large": 0.3}, policy="threshold", n_boot=200)
    assert [planner.next(["small"], {"confidence": sure}) for sure in (0.3, 0.8)] == ["large", None]
    assert rows_of(planner).over_fixed_low["threshold"] > 0


def test_32_cues_take_no_array_of_every_subset():
    worth = {f"c{k}": 0.1 for k in range(32)}
    planner = fit_planner(scored(settling(worth), range(30), chain(list(worth)[::-1])), 0.01, n_boot=20)
    assert planner.states[:3] == [(), ("c31",), ("c31", "c30")] and rows_of(planner).cues["every cue"] == 32
    planner.save("p.json")
    assert load_planner("p.json").states == planner.states


@pytest.mark.filterwarnings("ignore:Only fixed sets")
@pytest.mark.parametrize(
    ("limit", "fixed", "peeking"),
    [
        ({"budget": 0.3}, 1.1, 1.1),  # a and b, though 0.1 + 0.2 > 0.3
        ({"budget": 0.29}, 0.8, 0.8),
        ({"budget": 9}, 2.6, 2.6),
        ({"mean_budget": 0.25}, 0.8, 0.95),  # which buys a for half of the examples
        ({"mean_budget": 0}, 0, 0),
    ],
)
def test_a_budget_buys_the_most_utility_and_nothing_is_subtracted(limit, fixed, peeking):
    table = scored(lambda examples, known: {"utility": [sum(map(WORTH.get, known))] * 20}, range(20), EVERY)
    rows = rows_of(fit_planner(table, COSTS, n_boot=20, **limit))
    assert list(rows.net) == list(rows.utility) == pytest.approx([2.6, fixed, peeking])


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_mean_budget_is_nearly_all_spent_where_it_helps_in_any_unit(unit):
    costs = {cue: unit * cost for cue, cost in COSTS.items()}
    rows = rows_of(fit_planner(scored(SCORE, range(600), chain("bdca")), costs, mean_budget=0.5 * unit, n_boot=100))
    adapting = rows.loc[["threshold", "one step", "planner"]]
    assert list(adapting.cost / unit) == pytest.approx([0.5] * 3, abs=0.03) and (adapting.over_fixed_low > 0).all()
    assert rows.cost["optimal (peeks)"] <= 0.5 * unit and (adapting.shortfall > 0).all()


def test_a_budget_without_costs_counts_cues_and_holds_off_the_path_and_in_the_file():
    fit_planner(scored(SCORE, range(60), EVERY), budget=2, policy="fixed set", n_boot=20).save("p.json")
    planner = load_planner("p.json")
    assert planner.budget == 2 and len(planner.states[-1]) == 2
    assert [planner.next(known, {}) for known in combinations("abcd", 2)] == [None] * 6


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"budget": 1, "mean_budget": 1}, "not both"),
        ({"budget": 0.05}, "budget of 0.05 is below the cost of every cue"),
        ({"budget": 0.15}, "can be taken first. The cheapest is b, at 0.2"),
        ({"budget": -1}, "budget should be a finite number"),
        ({"mean_budget": "lots"}, "mean_budget should be a finite number"),
        ({"budget": True}, "budget should be a finite number"),
    ],
)
def test_a_bad_budget_is_refused_with_its_cause(limits, message):
    with pytest.raises(InputError, match=message):
        fit_planner(CHAIN, COSTS, **limits)


@pytest.mark.filterwarnings("ignore:Only fixed sets")
def test_the_pilot_is_fitted_on_and_never_judged_on():
    table = scored(lambda examples, known: {"utility": [0] * 30}, range(30), chain("ab"))
    is_pilot = table.example < 10
    table = table.assign(pilot=is_pilot, utility=100.0 * (is_pilot & (table.state == "a")))
    planner = fit_planner(table, 1, n_boot=20)
    assert list(rows_of(planner).loc["fixed set", ["cues", "net", "high"]]) == [1, -1, -1]
    assert planner.evaluate(table).net[0] == -1


def test_the_interval_of_a_fitted_policy_allows_for_the_training_that_its_folds_share():
    """Both take every cue, but only one was chosen."""
    score = settling(dict.fromkeys("ab", 0.1))
    rows = rows_of(fit_planner(scored(score, range(300), chain("ab")), 0, n_boot=200))
    assert rows.net["fixed set"] == rows.net["every cue"]
    assert (rows.high - rows.low)["fixed set"] == pytest.approx(2**0.5 * (rows.high - rows.low)["every cue"])


def test_correct_is_reported_and_changes_no_policy():
    with_it, without = (fit_planner(each, 0.1, n_boot=20).report for each in (CHAIN, CHAIN.drop(columns="correct")))
    pd.testing.assert_frame_equal(with_it.drop(columns="accuracy"), without)
    assert with_it.accuracy[0] == pytest.approx(100 * CHAIN.correct[CHAIN.state == "b+d+c+a"].mean())


def flagged(table):
    cues = sorted({cue for state in table.state for cue in state.split("+")} - {"none"})
    return table.drop(columns="state").assign(**{cue: 1 * table.state.str.contains(cue) for cue in cues})


def listed(table):
    return table.assign(state=[tuple(cue for cue in "dcba" if cue in state) for state in table.state])


def wide(table):
    return wide_table(table.drop(columns=["confidence", "correct"]))


@pytest.mark.parametrize("form", [flagged, listed, wide])
@pytest.mark.parametrize(
    "states",
    [
        chain("bdca"),
        chain("ab"),
        EVERY[:11],  # up to two cues
        [state for state in EVERY if set(state) not in ({"d"}, {*"abc"})],  # each cue is in half of these
        [state for state in EVERY if set(state) not in ({*"abd"}, {*"cd"}, {"d"}, {*"abcd"})],  # all but d are
    ],
)
def test_some_states_are_read_alike_in_every_form(form, states):
    table = scored(SCORE, range(12), states)
    table["pilot"] = np.where(table.example < 4, "yes", "no")
    form(table).sample(frac=1, random_state=0).to_csv("t.csv", sep=";", decimal=",")
    expected, found = (read_evidence(each, with_signals=True, any_states=True) for each in (table, "t.csv"))
    assert found.states == expected.states and np.array_equal(found.U["all"], expected.U["all"])
    assert len(found.judged) == 8


@pytest.mark.parametrize("form", [flagged, listed, wide])
@pytest.mark.parametrize(("cost", "n_states"), [(0.6, 2), (9, 1)])
def test_evaluate_takes_a_table_of_one_cue_or_of_none(form, cost, n_states):
    planner = fit_planner(CHAIN, cost, policy="fixed set", n_boot=20)
    table = scored(SCORE, range(200, 230), planner.states).assign(b=0)
    expected = table.utility[-30:].mean() - cost * (n_states - 1)
    table = form(table) if form is flagged else form(table.drop(columns="b"))
    assert len(planner.states) == n_states and planner.evaluate(table).net[0] == pytest.approx(expected)


def test_evaluate_finds_its_own_cues_and_condition_among_others():
    planner = fit_planner(scored(SCORE, range(60), chain("db")).assign(condition="x"), 0.1, n_boot=20)
    fresh = scored(SCORE, range(60, 90), EVERY)
    both = pd.concat([fresh.assign(condition="X"), fresh.assign(condition="a", utility=0)])
    pd.testing.assert_frame_equal(planner.evaluate(both), planner.evaluate(scored(SCORE, range(60, 90), chain("db"))))
    with pytest.raises(InputError, match="none is the planner's, 'x'"):
        planner.evaluate(both.replace({"X": "y"}))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CHAIN[CHAIN.state.isin(["none", "b"])], r"lacks \d states that the policy can reach \(b\+d"),
        (CHAIN.drop(columns="confidence"), "In the state none the policy reads confidence"),
        (CHAIN.assign(confidence=CHAIN.confidence.mask(CHAIN.state == "b")), "In the state b the policy reads"),
    ],
)
def test_evaluate_names_what_a_table_lacks(table, message):
    with pytest.raises(InputError, match=message):
        fit_planner(CHAIN, 0.1, policy="threshold", n_boot=20).evaluate(table)


@pytest.mark.parametrize("release", ["planner_format1", "planner_format2"])
def test_a_released_file_is_evaluated_and_saved_again(release):
    planner = load_planner(Path(__file__).parents[2] / "fixtures" / release / "planner.json")
    planner.save("again.json")
    fresh = treasure(np.random.RandomState(1), 200)
    row, found = load_planner("again.json").evaluate(fresh), ends(planner, fresh)
    assert (row.cost[0], row.utility[0]) == pytest.approx((found.cost.mean(), found.utility.mean()))
    assert row.cues[0] < 2.2 and row.utility[0] > 1.9


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CHAIN.drop(index=130), r"missing 1 utilities \(example 10, b\). Every example needs the same states"),
        (CHAIN.assign(state=CHAIN.state.mask(CHAIN.index == 130, "a")), "Every example needs the same states"),
        (CHAIN[CHAIN.state != "b+d"], r"1 states that cannot be reached \(b\+c\+d\)"),
        (CHAIN[CHAIN.state != "none"], "has no state none"),
        (CHAIN[:240], "1 cues were found .* 2 to 32"),
        (scored(lambda *_: {"utility": [0, 1]}, range(2), chain([f"c{k}" for k in range(33)])), "33 cues were found"),
        (CHAIN.replace({"b+d+c+a": "all"}), r"never joined .*\(all\)"),
        (CHAIN.replace({"b+d+c+a": "b_c"}), r"never joined .*\(b_c\)"),
        (scored(SCORE, range(60), EVERY[:11]).eval("utility = 9 - utility"), "like losses.* the largest states"),
        (CHAIN.assign(correct="B"), "line 1: correct should be true or false"),
        (CHAIN.assign(correct=CHAIN.correct.mask(CHAIN.index == 4)), "line 5: correct is empty"),
        (CHAIN.assign(pilot=CHAIN.index < 5), "5 examples in which pilot is true in only some rows"),
        (CHAIN.assign(pilot=CHAIN.example < 5, cluster=CHAIN.example // 4), r"1 clusters in which pilot .*\(1\)"),
        (CHAIN.assign(pilot=True), "no example outside the pilot"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_faulty_table_is_refused_with_its_cause(table, message):
    with pytest.raises(InputError, match=message):
        fit_planner(table, 0.1)


@pytest.mark.parametrize("function", [read_utilities, analyse_utilities])
@pytest.mark.parametrize("cues", ["ab", "abcd", "abcdefghi"])
def test_the_diagnosis_still_needs_every_subset_and_says_that_a_planner_does_not(function, cues):
    with pytest.raises(InputError, match="fit_planner does not need that"):
        function(scored(settling(dict.fromkeys(cues, 1)), range(12), chain(cues)))
