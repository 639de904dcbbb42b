"""Tables of utilities: their analysis, against plain loops, shapiq and worlds whose truth is known."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from utility_tables import additive, long_table

from cvu import InputError, analyse_utilities, lattice, policies
from cvu.analysis import contrast, replanning
from cvu.bootstrap import Bootstrap, interval
from cvu.display.columns import NATS
from cvu.evidence import findings, measures, shapley
from cvu.evidence.plots import delta_map
from cvu.evidence.reading import read_evidence


def analyse(conditions, n_boot=300, **labels):
    return analyse_utilities(long_table(conditions, **labels), n_boot=n_boot)


def noisy(truth, sd=0.5, seed=0):
    rng = np.random.RandomState(seed)
    return {name: truth + rng.normal(0, sd, truth.shape) for name in "xy"}


def verdicts(tables):
    """On whether reversals replicate, and whether replanning pays."""
    return [findings.on_reversals(tables).verdict.word, findings.on_replanning(tables, NATS).verdict.word]


@pytest.mark.slow
@pytest.mark.parametrize("n", [3, 5, 8])
def test_shapley_values_and_interactions_are_shapiqs(n):
    import shapiq

    U = np.random.RandomState(n).normal(size=(20, 1 << n)) + np.arange(1 << n)
    exact = shapiq.ExactComputer(game=lambda known: U.mean(0)[known @ (1 << np.arange(n))], n_players=n)
    values, pairs, tables = exact("SV", order=1), exact("SII", order=2), analyse({"x": U, "y": 2 * U}, 10)
    assert list(tables["utility_shapley"].shapley[:n]) == pytest.approx([values[(k,)] for k in range(n)])
    expected = [pairs[pair] for pair in itertools.combinations(range(n), 2)]
    assert list(tables["utility_interactions"].shapley_interaction[: len(expected)]) == pytest.approx(expected)


@given(st.integers(3, 5), st.integers(0, 1000))
def test_shapley_values_and_the_best_order_are_those_of_trying_every_order(n, seed):
    U = np.random.RandomState(seed).randint(4, size=(6, 1 << n)).astype(float)  # with ties
    added = np.zeros((6, n))
    for order in policies.all_orders(U):
        added[:, order] += np.diff(policies.along(policies.fixed(order, U), U))
    assert shapley.values(U) == pytest.approx(added / len(policies.all_orders(U)))
    assert policies.auc(policies.best_order(U), U) == pytest.approx(replanning.fixed_order_aucs(U).max(1))


def test_the_rates_are_those_of_plain_loops():
    conditions = noisy(additive(40, 4))
    tables, (x, y) = analyse(conditions), conditions.values()
    reverses, wrong, seen = np.zeros((40, 4, 4, 3), bool), np.zeros(40, bool), []
    for e, (i, j), state in itertools.product(range(40), itertools.permutations(range(4), 2), range(16)):
        if not state & (1 << i | 1 << j):
            (a, b), (c, d) = ([u[e, s | 1 << i] - u[e, s | 1 << j] for s in (0, state)] for u in (x, y))
            wrong[e] |= shapley.values(x[e])[i] > shapley.values(x[e])[j] and b < -0.05
            if a > 0.05 and b < -0.05:
                reverses[e, min(i, j), max(i, j), state.bit_count()] = True
                seen.append((np.sign(c) * (abs(c) > 0.05), np.sign(d) * (abs(d) > 0.05)))
    pairs = [100 * reverses[:, i, j].any(1).mean() for i, j in itertools.combinations(range(4), 2)]
    assert tables["utility_reversals"].rate[0] == pytest.approx(100 * reverses.any((1, 2, 3)).mean())
    assert list(tables["utility_pairs"].rate[:6]) == pytest.approx(pairs)
    assert list(tables["utility_depths"].rate[:2]) == pytest.approx(100 * reverses.any((1, 2)).mean(0)[1:])
    assert tables["utility_shapley_errors"].wrong[0] == pytest.approx(100 * wrong.mean())
    counts = [seen.count((1, -1)), seen.count((-1, 1)), max(seen.count((1, 1)), seen.count((-1, -1)))]
    found = tables["utility_replication"].loc[0, ["recurring", "opposite", "steady"]]
    assert list(found) == pytest.approx(100 * np.array(counts) / len(seen))


@pytest.mark.filterwarnings("ignore:Some conditions are twins")
def test_the_papers_utilities_give_the_papers_tables(run):
    U, sign = run.utilities(), np.where(run.scenes.positive, "a: positive", "b: negative")
    conditions = {", ".join(key): u for key, u in U.items()}
    tables = analyse_utilities(long_table(conditions, run.names, group=sign), n_boot=300)
    assert list(tables["utility_contrast"].rate_difference) == pytest.approx(list(contrast.confirmation(run).gamma))
    found = tables["utility_replanning"].set_index(["source", "target"])
    assert len(found) == 16
    for row in replanning.table5(run).query("transfer != 'wording'").itertuples():
        ours = found.loc[f"{row.source_backbone}, {row.source_mode}", f"{row.target_backbone}, {row.target_mode}"]
        assert (ours.gain, ours.agreement) == pytest.approx((row.gain, row.agreement))


def test_a_real_difference_between_groups_is_clear():
    truth = np.tile([[0, 3, 2, 3, 1, 4, 3, 4.0], [0, 3, 2, 5, 1, 4, 3, 6]], (25, 1))
    contrast = analyse(noisy(truth, 0.1), group=["a", "b"] * 25)["utility_contrast"]
    assert contrast[["group", "minus", "rate_difference", "clear"]].to_numpy().tolist() == [["a", "b", 100, True]] * 2


def test_regret_is_measured_against_the_targets_best_order():
    conditions = noisy(additive(30, 4))
    x, y = conditions.values()
    aucs = {name: replanning.fixed_order_aucs(U) for name, U in conditions.items()}
    earned = [
        aucs["y"][:, aucs["x"].mean(0).argmax()],
        [policies.auc(policies.fixed(np.argsort(-shapley.values(u)), y), y)[e] for e, u in enumerate(x)],
        policies.auc(policies.commit_once(x), y),
        policies.auc(policies.greedy(x), y),
    ]
    found = analyse(conditions)["utility_regret"].query("source == 'x' and target == 'y'")
    assert list(found.regret) == pytest.approx([np.mean(aucs["y"].max(1) - each) for each in earned])


def test_noise_alone_reverses_and_gains_but_does_not_replicate():
    tables = analyse(noisy(additive(1500, 4)))
    gain = tables["utility_replanning"].set_index(["source", "target"])
    assert (tables["utility_reversals"].low > 50).all() and gain.low["x", "x"] > 0.1
    assert verdicts(tables) == ["No", "No"]
    assert not tables["utility_best_cue"].clear.any()


def test_leads_that_only_fade_are_not_taken_for_reversals():
    truth = -4 * np.exp(-additive(1500, 3))  # any cue helps less once another is known, but none overtakes
    assert not lattice.reversals(truth, 0).any()
    tables = analyse(noisy(truth, 0.15))
    assert (tables["utility_replication"][["over_shuffled_low", "over_opposite_low"]] > 0).all().all()
    assert verdicts(tables) == ["No", "No"]


@pytest.mark.parametrize("varies", [True, False])
def test_real_reversals_replicate_and_the_shuffle_tells_whether_they_belong_to_the_example(varies):
    rng, redundant = np.random.RandomState(0), np.array([0, 3, 2, 3, 1, 4, 3, 4.0])
    bits = np.arange(8)[:, None] >> np.arange(3) & 1
    truth = np.array([redundant[bits @ (1 << (rng.permutation(3) if varies else np.arange(3)))] for _ in range(400)])
    tables = analyse(noisy(truth, 0.1))
    assert verdicts(tables) == ["Yes", "Yes"]
    across = findings.across(tables["utility_replanning"])
    assert list(across.gain) == pytest.approx([1, 1], abs=0.05)
    assert list(across.gain_shuffled) == pytest.approx([0, 0] if varies else [1, 1], abs=0.05)
    numbers = findings.on_reversals(tables).numbers
    assert numbers["Tests in which swaps recur clearly more often than after shuffling"] == f"{2 * varies} of 2"
    assert tables["utility_best_cue"].clear.any() != varies


def test_the_names_of_the_cues_decide_no_tie():
    rng, bits = np.random.RandomState(0), np.arange(8)[:, None] >> np.arange(3) & 1
    right = {name: rng.uniform(size=(2000, 8)) < 0.1 + bits @ [0.05, 0.15, 0.5] for name in "xy"}
    one, other = (analyse_utilities(long_table(right, cues), n_boot=200) for cues in ("abc", "zyx"))
    for name in ("utility_replanning", "utility_regret"):
        pd.testing.assert_frame_equal(one[name], other[name])
    assert verdicts(one)[1] == "No"


def test_no_ranking_survives_a_reversal_even_between_cues_that_tie():
    U = np.array([0, 3, 2, 5, 0, 3, 4, 6.0])
    assert shapley.values(U)[0] == pytest.approx(shapley.values(U)[1]) and lattice.reversals(U, 0.05).any()
    assert shapley.misranks(U, shapley.values(U), 0.05)
    assert not shapley.misranks(np.array([0, 3, 2, 5, 0, 3, 2, 5.0]), np.array([1, 1, 0]), 0.05)


def test_noise_seldom_earns_a_headline_among_many_conditions_and_small_groups():
    false = np.zeros(4)
    for seed in range(20):
        rng, group = np.random.RandomState(seed), np.minimum(np.arange(102) // 10, 10)
        tables = analyse({name: rng.normal([0, 1, 1, 2, 1, 2, 2, 3], size=(102, 8)) for name in "uvwxy"}, group=group)
        false += [
            verdicts(tables)[1] != "No",
            tables["utility_regret"].query("policy == 'greedy'").clear.any(),
            *(tables[f"utility_{name}"].clear.any() for name in ("contrast", "best_cue")),
        ]
    assert false.max() <= 3


def test_the_interval_against_the_shuffled_null_has_its_level():
    """With no link between the conditions, and with values that depend on each member alone."""
    rng, boot, missed = np.random.RandomState(0), Bootstrap(400, 0), []
    for seed in range(400):
        a, b = rng.normal(2, 1, (2, 150))
        null = measures.shuffled(lambda partner, a=a, b=b: a * b[partner], measures.draw_shuffles(150, seed))
        ends = interval(boot.mean(pd.DataFrame(a * b - null)), "x").iloc[0]
        missed.append(not ends.low <= 0 <= ends.high)
    assert 0.02 < np.mean(missed) < 0.09


def test_copies_in_one_cluster_add_no_certainty():
    conditions = noisy(additive(30, 3))
    copies = {name: U.repeat(5, axis=0) for name, U in conditions.items()}
    once, together = analyse(conditions), analyse(copies, cluster=np.arange(150) // 5)
    for name in ("utility_reversals", "utility_shapley", "utility_regret"):
        pd.testing.assert_frame_equal(once[name], together[name])
    width = [(each["utility_shapley"].high - each["utility_shapley"].low).mean() for each in (once, analyse(copies))]
    assert width[0] / width[1] == pytest.approx(5**0.5, rel=0.2)


def test_each_group_is_what_it_would_be_alone():
    conditions, group = noisy(additive(90, 3)), np.repeat(["p", "q", "r"], 30)
    tables = analyse(conditions, group=group, cluster=np.arange(90) % 25)  # clusters that span the groups
    p, rest = (analyse({name: U[rows] for name, U in conditions.items()}) for rows in (group == "p", group != "p"))
    rates = [each["utility_reversals"].rate[0] for each in (p, rest)]
    first = tables["utility_groups"].iloc[0]
    assert (first.examples, first.rate, first.gain) == pytest.approx((30, rates[0], p["utility_replanning"].gain[1]))
    assert tables["utility_contrast"].rate_difference[0] == pytest.approx(rates[0] - rates[1])
    assert list(tables["utility_group_shapley"].shapley[:3]) == pytest.approx(list(p["utility_shapley"].shapley[:3]))


def test_one_condition_says_what_cannot_be_concluded():
    with pytest.warns(UserWarning, match="one condition, so nothing can be replicated"):
        tables = analyse_utilities(long_table({"x": additive(30, 3)}).drop(columns="condition"), n_boot=20)
    assert verdicts(tables) == ["No verdict"] * 2
    assert tables["utility_replanning"][["source", "target", "gain"]].to_numpy().tolist() == [["all", "all", 0]]
    assert tables["utility_shapley_errors"].wrong[0] == tables["utility_reversals"].rate[0] == 0


def test_log_probabilities_may_fall_and_so_may_noise_but_losses_in_few_clusters_may_not():
    falling = noisy(-10 - additive(30, 3))
    assert (analyse(falling)["utility_shapley"].shapley < 0).all()
    for seed in range(10):
        analyse(noisy(np.zeros((30, 8)), seed=seed), n_boot=10)
    with pytest.raises(InputError, match="looks like losses"):
        analyse({name: U + 30 for name, U in falling.items()}, cluster=np.arange(30) % 2)


def test_a_rare_change_of_one_is_no_small_unit():
    right = np.zeros((200, 8))
    right[:3, 1::2] = 1
    assert read_evidence(long_table({"x": right})).scale == 1


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_results_are_the_same_in_any_unit(unit):
    table = long_table({name: U.round(1) for name, U in noisy(additive(30, 3)).items()})  # some leads equal the margin
    plain = analyse_utilities(table, epsilon=0.1, n_boot=50)
    scaled = analyse_utilities(table.assign(utility=unit * table.utility), epsilon=0.1 * unit, n_boot=50)
    for name in ("reversals", "replication", "shapley_errors", "pairs"):
        pd.testing.assert_frame_equal(scaled[f"utility_{name}"], plain[f"utility_{name}"])
    for name, column in [("replanning", "gain"), ("regret", "regret"), ("best_cue", "loss")]:
        assert list(scaled[f"utility_{name}"][column] / unit) == pytest.approx(list(plain[f"utility_{name}"][column]))


def test_many_resamples_of_many_cues_hold_only_a_few_copies_of_the_states_draws():
    table = long_table({"x": noisy(additive(30, 8))["x"]})
    tracemalloc.start()
    with pytest.warns(UserWarning, match="one condition"):
        analyse_utilities(table, n_boot=20_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 20_000 * 256 * 8  # the draws of every Δ alone would be four of them


def test_small_utilities_are_shown_with_more_decimals_and_not_as_nats(capsys):
    from cvu import show

    unit = findings.unit_of(read_evidence(long_table({"x": additive(30, 3) / 1e5})))
    show(pd.DataFrame({"cue": ["a"], "gain": [1.234e-5], "rate": [12.34]}), "t", "", unit=unit)
    assert "gain (units) | reversal rate (%)\na | 0.00001234 | 12.3" in capsys.readouterr().out
    unit = findings.unit_of(read_evidence(long_table({"x": additive(30, 3) / 1e12})))
    show(pd.DataFrame({"gain": [1.234e-12]}), "t", "", unit=unit)
    assert "1.23e−12" in capsys.readouterr().out


def test_the_map_marks_the_states_in_which_shapley_order_is_wrong():
    tables = analyse(noisy(np.tile([0, 3, 2, 3, 0.5, 3.5, 2.5, 3.5], (30, 1)), 0.01))
    ax = delta_map(tables).axes[0]
    rows, columns = ([label.get_text() for label in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis))
    thick = {(rows[int(box.get_y())], columns[int(box.get_x())]) for box in ax.patches if box.get_linewidth() > 1}
    assert thick == {("a", "c")}
    assert tables["utility_best_cue"].loc[0, ["state", "by_shapley", "best"]].tolist() == ["a", "b", "c"]


def test_many_scenes_are_resampled_as_if_one_resample_at_a_time():
    n, rng = 40_000, np.random.RandomState([7, 0])
    values = np.arange(n, dtype=float)
    assert list(Bootstrap(70, 7).sums(values)[1:]) == [values[rng.randint(n, size=n)].sum() for _ in range(70)]
