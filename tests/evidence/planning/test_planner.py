"""Policies on planted tables whose truth is known, and against plain loops."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from planted_worlds import NULLS, TREASURE_BEST, TREASURE_COSTS, claims, easy_or_hard, follow, knows, noise, treasure
from planted_worlds import with_signals as table_of

from cvu import InputError, fit_planner, lattice
from cvu.analysis.costs import costs_of
from cvu.evidence.graph import StateGraph
from cvu.evidence.planning import fitting, judging
from cvu.evidence.planning.terms import Terms
from cvu.evidence.reading import read_evidence


def rng(seed=0):
    return np.random.RandomState(seed)


def rows_of(planner):
    return planner.report.set_index("policy")


@pytest.mark.parametrize("is_continuous", [False, True])
def test_the_planner_reaches_a_best_policy_that_needs_foresight(is_continuous):
    planner = fit_planner(treasure(rng(), 1500, is_continuous), TREASURE_COSTS, n_boot=1000)
    rows = rows_of(planner)
    assert planner.policy == "planner" and list(rows.index[rows.recommended]) == ["planner"]
    assert rows.low["planner"] < TREASURE_BEST < rows.high["planner"]
    assert rows.high["one step"] < TREASURE_BEST - 0.3  # it never reads the map
    fresh = follow(planner, treasure(rng(1), 2000, is_continuous)).mean()
    assert rows.low["planner"] < fresh < rows.high["planner"]


def test_it_sees_three_steps_ahead():
    """The prize takes all of a, b and c, and only a signal at the start says whether it is there."""
    is_there = rng().rand(400, 1) < 0.5
    U = 3.0 * is_there * knows(3).all(1) + rng(1).normal(0, 0.2, (400, 8))
    rows = rows_of(fit_planner(table_of(U, signal_x=is_there.repeat(8, 1) * 1.0), 0.4, n_boot=200))
    assert rows.cues["planner"] == pytest.approx(3 * is_there.mean()) and rows.cues["one step"] == 0
    assert "threshold" not in rows.index and rows.over_threshold.isna().all()


def test_a_threshold_that_is_enough_is_recommended():
    planner = fit_planner(easy_or_hard(rng(), 400), 0.3, n_boot=500)
    assert planner.policy == "threshold" and rows_of(planner).over_fixed_low["planner"] > 0
    assert 0.45 < planner.rule.threshold < 0.75


@pytest.mark.parametrize("policy", judging.FITS)
def test_whichever_policy_is_asked_for_nets_on_fresh_examples_what_its_row_says(policy):
    planner = fit_planner(treasure(rng(), 600), TREASURE_COSTS, policy=policy, n_boot=500)
    assert planner.policy == policy
    assert follow(planner, treasure(rng(1), 600)).mean() == pytest.approx(rows_of(planner).net[policy], abs=0.1)


def test_the_report_is_what_plain_arithmetic_gives():
    U = np.tile([0, 3, 2, 3, 1, 3.1, 3, 3.2], (40, 1))
    U[:10, 0b100] = 9
    with pytest.warns(UserWarning, match="Only fixed sets.* confidence.* signal_NAME"):
        rows = rows_of(fit_planner(table_of(U), {"A ": 0.2, "b": 0.3, "c": 0.9}, n_boot=100))
    assert list(rows.index) == ["every cue", "fixed set", "optimal (peeks)"]
    assert list(rows.net) == pytest.approx([1.8, 2.8, 0.75 * 2.8 + 0.25 * 8.1])
    assert list(rows.loc["fixed set", ["cues", "cost", "loss", "shortfall"]]) == pytest.approx([1, 0.2, 0.2, 5.3 / 4])


def test_the_threshold_is_the_best_of_every_order_length_and_level():
    U, confidence = knows(4).sum(1) + rng().normal(0, 2, (60, 16)), rng(1).randint(4, size=(60, 16)) / 4
    costs = np.array([0.5, 1, 0.8, 3])

    def net(order, level):
        total = 0
        for u, sure in zip(U, confidence):
            state = 0
            for cue in order:
                if sure[state] >= level:
                    break
                state |= 1 << cue
            total += u[state] - costs[lattice.members(state)].sum()
        return total

    data = fitting.Training(U, confidence[..., None], np.arange(60), StateGraph.of(range(16), 4), costs)
    (rule,) = fitting.threshold(data, np.ones(1))
    orders = [order for size in range(5) for order in permutations(range(4), size)]
    best = max(net(order, level) for order in orders for level in (0, 0.25, 0.5, 0.75, 1))
    assert net(rule.order, rule.threshold or 1) == pytest.approx(best)


def test_a_price_is_fitted_alike_alone_and_among_others():
    terms = Terms(np.array([*TREASURE_COSTS.values()]))
    trial = judging.Trial(read_evidence(treasure(rng(), 100), with_signals=True), "all", terms)
    together, alone = trial.ends(np.array([0.2, 1, 3])), trial.ends(np.ones(1))
    assert all(np.array_equal(together[policy][1], alone[policy][0]) for policy in alone)


def test_a_signal_that_only_names_the_cluster_gains_nothing():
    """In 12 clusters a different cue is best in each. Only folds that split them would reward learning that."""
    cluster = np.arange(12).repeat(40)
    U = knows(3) @ rng().normal(0.3, 1, (3, 12))[:, cluster] + rng(1).normal(0, 0.1, (8, 480))
    seen = {f"signal_{k}": (cluster == k).repeat(8) * 1.0 for k in range(12)}
    assert rows_of(fit_planner(table_of(U.T, **seen), 0.3, n_boot=500)).over_fixed_low["planner"] > 0
    assert rows_of(fit_planner(table_of(U.T, cluster=cluster, **seen), 0.3, n_boot=500)).over_fixed_low["planner"] < 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "world", ["300 examples, each cue worth just its cost", "100 examples, right or wrong, with rare losses"]
)
def test_noise_seldom_gives_a_clear_lead_even_where_sets_tie(world):
    """At a true rate of 5%, 60 tables rarely give over 10%. The benchmark has the rate itself."""
    _, clear = claims(NULLS[world], runs=60)
    assert clear <= 10


@pytest.mark.parametrize(
    ("behind", "recommended"),
    [
        ([0, 0, 0, 0], "fixed set"),
        ([0.24, 0.1, 0, 5], "fixed set"),
        ([0.26, 0.24, 0.1, 0], "threshold"),
        ([1, 0.26, 0, 0], "one step"),
        ([0.26, 0.26, 0.26, 0], "planner"),
    ],
)
def test_the_best_policy_is_recommended_or_a_simpler_one_within_a_quarter_of_a_standard_error(behind, recommended):
    spread = np.outer([0, -1, 0, 1], np.sign(behind))  # the estimate, and three draws with an SD of 1
    assert judging.recommend(pd.DataFrame(spread - behind, columns=list(judging.FITS))) == recommended


def test_a_lead_need_not_be_clear_to_be_recommended():
    rows = rows_of(fit_planner(easy_or_hard(rng(1), 20), 0.3, n_boot=500))
    (row,) = rows[rows.recommended].itertuples()
    assert row.Index != "fixed set" and row.over_fixed_low < 0 < row.over_fixed


@pytest.mark.parametrize("unit", [1e-12, 1e6])
def test_neither_units_nor_the_order_of_rows_matter(unit):
    table = treasure(rng(), 100)
    other = table.assign(utility=unit * table.utility, signal_map=unit * table.signal_map).sample(
        frac=1, random_state=0
    )
    costs = pd.Series(TREASURE_COSTS)
    a, b = fit_planner(table, costs, n_boot=100).report, fit_planner(other, unit * costs, n_boot=100).report
    assert list(a.cues) == list(b.cues) and list(a.recommended) == list(b.recommended)
    assert list(b.over_fixed_low / unit) == pytest.approx(list(a.over_fixed_low))


@pytest.mark.parametrize(("cost", "n_cues"), [(0, 3), (1e9, 0)])
def test_free_cues_are_all_taken_and_dear_ones_never(cost, n_cues):
    rows = rows_of(fit_planner(noise(rng(), [1] * 200, worth=(3, 3, 3)), cost, n_boot=100))
    assert set(rows.cues[list(judging.FITS)]) == {n_cues}


@pytest.mark.parametrize("n_clusters", [2, 9])
def test_too_few_clusters_give_no_verdict(n_clusters):
    table = treasure(rng(), 180)
    table["cluster"] = pd.factorize(table.example)[0] % n_clusters
    with pytest.warns(UserWarning, match="too small to recommend"):
        planner = fit_planner(table, TREASURE_COSTS, n_boot=100)
    assert planner.policy == "fixed set" and not planner.report.recommended.any() and planner.report.low.isna().all()


def classifier(lead):
    """The right one of three classes leads by so much for each cue."""
    logits = rng().normal(size=(300, 8, 3))
    logits[..., 0] += lead * (1 + knows(3).sum(1))
    p = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    return table_of(np.log(p[..., 0]), confidence=p.max(-1))


@pytest.mark.parametrize(
    "leak",
    [
        np.exp,
        np.negative,
        lambda u: np.exp(u).round(2),
        lambda u: np.exp(u.astype("float32")),
        lambda u: u > np.log(0.5),
        lambda u: u.mask(u.index % 8 == 0),
        lambda u: u.mask(u.index % 8 == 0, 0),
    ],
)
@pytest.mark.parametrize("digits", [2, 15])
def test_a_signal_that_gives_the_utility_away_is_refused(leak, digits):
    table = classifier(0.5)
    table = table.assign(signal_x=leak(table.utility), utility=table.utility.round(digits))
    with pytest.raises(InputError, match="signal_x is a monotone function of the utility"):
        fit_planner(table, 0.1)


def test_the_right_answers_probability_is_refused_beside_right_or_wrong_too():
    p = rng().rand(100, 8) ** (1 / (1 + knows(3).sum(1)))
    with pytest.raises(InputError, match="confidence is a monotone function"):
        fit_planner(table_of(1.0 * (p > 0.5), confidence=p), 0.1)
    fit_planner(table_of(1.0 * (p > 0.5), confidence=np.maximum(p, 1 - p)), 0.1, n_boot=10)


def test_an_honest_signal_that_follows_the_utility_can_be_trusted():
    n_left = np.maximum(1, 16 // rng().randint(2, 17, (200, 1)) ** knows(3).sum(1))  # diagnoses
    table = table_of(-np.log(n_left), confidence=1 / n_left)
    with pytest.raises(InputError, match="trust_signals=True"):
        fit_planner(table, 0.1)
    assert rows_of(fit_planner(table, 0.1, trust_signals=True, n_boot=100)).over_fixed_low["threshold"] > 0


def test_a_few_wrong_answers_may_be_the_least_confident():
    confidence = rng().rand(20, 8)
    fit_planner(table_of(1.0 * (confidence > 0.03), confidence=confidence), 0.1, n_boot=10)


def test_costs_may_name_any_cue():
    assert list(costs_of("notes, free text=1,ch:1=2, a,b = 3", ("a,b", "ch:1", "notes, free text"))) == [3, 2, 1]


def test_honest_signals_pass():
    table = classifier(3)
    assert 0.99 < np.isclose(np.log(table.confidence), table.utility).mean() < 1  # it is nearly always right
    fit_planner(table.assign(signal_flat=1.0), 0.1, n_boot=10)
    sizes = np.tile(knows(3).sum(1), (30, 1))
    fit_planner(table_of(sizes + 0.0, signal_cues=sizes), 0.1, n_boot=10)  # it follows the state alone
    is_right = rng().rand(30, 8) < 0.3 + 0.2 * sizes
    fit_planner(table_of(is_right * 1.0, confidence=0.5 * is_right + rng().rand(30, 8) / 4), 0.1, n_boot=10)


TABLE = easy_or_hard(rng(), 20)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({"a": 1, "b": 1, "c": 1, "cc": 1}, "Unknown cue 'cc'. Did you mean 'c'"),
        ({"a": 1, "b": -1, "c": 1}, "cost of b is negative"),
        (-0.1, "negative"),
        ({"a": 1, "b": 1}, "missing for c"),
        ({"a": 1, "b": None, "c": 1}, "cost of b is missing"),
        ("a=1,b=,c=1", "cost of b is missing"),
        ("a=1,b=1,c=1,A=2", "A has two costs"),
        (float("nan"), "missing"),
        (float("inf"), "not a finite number"),
        (True, "not a finite number"),
        (None, "as one number or"),
        ([1, 2, 3], "by name, as in a=0.1,b=0.1,c=0.1"),
        ("1,2,3", "by name"),
        ("a=1,b=1,c=0,5", "by name"),
        ({"a": "1,200", "b": 1, "c": 1}, "costs: '1,200' is ambiguous"),
        ({"a": 1, "b": 1, "False": 1}, "In YAML, put quotes"),
    ],
)
def test_bad_costs_are_refused_with_their_cause(costs, message):
    with pytest.raises(InputError, match=message):
        fit_planner(TABLE, costs)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.concat([TABLE, TABLE.assign(condition="other")]), {}, "as `condition`: all, other"),
        (TABLE, {"condition": "al"}, "Unknown condition 'al'"),
        (TABLE, {"policy": "every cue"}, "Unknown policy"),
        (TABLE.drop(columns="confidence"), {"policy": "planner"}, "needs a column confidence or signal_NAME"),
        (TABLE.rename(columns={"confidence": "signal_x"}), {"policy": "threshold"}, "needs a column confidence,"),
        (TABLE, {"n_boot": 1}, "n_boot"),
    ],
)
def test_bad_options_are_refused_with_their_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        fit_planner(table, 0.1, **options)


@pytest.mark.filterwarnings("ignore:Only fixed sets")
def test_a_condition_is_fitted_on_its_own_rows():
    other = easy_or_hard(rng(1), 20).assign(condition="Other", confidence=np.nan)
    planner = fit_planner(pd.concat([TABLE, other]), 0.1, condition="other", n_boot=50)
    pd.testing.assert_frame_equal(planner.report, fit_planner(other.drop(columns="confidence"), 0.1, n_boot=50).report)


@pytest.mark.parametrize("nothing", [-6.9, -1e9, -1e29])
@pytest.mark.parametrize("digits", [0, 15])  # whole numbers tie
def test_a_state_in_which_no_policy_stops_changes_nothing(nothing, digits):
    table = easy_or_hard(rng(), 200).round({"utility": digits})
    table.loc[table.state == "none", "confidence"] = 0
    expected, found = (
        fit_planner(each, 0.3, policy="threshold", n_boot=200)
        for each in (table.assign(utility=table.utility.mask(table.state == "none", value)) for value in (-3, nothing))
    )
    pd.testing.assert_frame_equal(found.report, expected.report)
    assert found.rule == expected.rule and found.rule.threshold
