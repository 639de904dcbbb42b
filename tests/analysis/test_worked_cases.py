"""Analyses against plain loops and cases worked by hand. A state is a sum of the bits 1, 2 and 4."""

from itertools import combinations, permutations, product
from statistics import mean

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from cvu.analysis import costs, depth, replanning, selection, sensitivity
from cvu.analysis.predictors import Selector
from cvu.policies import fixed
from cvu.study import designs

BITS = (1, 2, 4)


def fewer_scenes(run, per_regime):
    return run.vary(lambda study: study.but(scenes_per_regime=per_regime))


def flips(u, histories, epsilon=0.05):
    """Whether some pair swaps places after one of these histories."""
    bits = [1 << k for k in range(len(u).bit_length() - 1)]
    leads = [(u[i] - u[j], u[h + i] - u[h + j]) for i, j in combinations(bits, 2) for h in histories if not h & (i + j)]
    return any(a * b < 0 and min(abs(a), abs(b)) > epsilon for a, b in leads)


def test_the_adaptive_advantage(run):
    def area(u, order):
        return u[0] / 2 + u[order[0]] + u[order[0] + order[1]] + u[7] / 2

    def greedy(u):
        first = max(BITS, key=lambda bit: u[bit])
        return first, max((bit for bit in BITS if bit != first), key=lambda bit: u[first + bit])

    table, positive = replanning.adaptive_advantage(run), run.scenes.positive
    assert len(table) == 4
    for row in table.itertuples():
        U = run.utilities()[row.backbone, row.mode].tolist()
        best = max(permutations(BITS), key=lambda order: mean(area(u, order) for u in U))
        ahead = np.array([area(u, greedy(u)) - area(u, best) for u in U])
        built, others = ahead[positive], ahead[~positive]
        assert row.best_order == " > ".join(run.names[BITS.index(bit)] for bit in best)
        assert (row.advantage, row.interaction) == pytest.approx((ahead.mean(), built.mean() - others.mean()))
        # The claim against the paper rests on this interval, so hold it against the normal one.
        reach = 1.96 * np.sqrt(built.var() / len(built) + others.var() / len(others))
        assert (row.interaction_low, row.interaction_high) == pytest.approx(
            (row.interaction - reach, row.interaction + reach), abs=0.25 * reach
        )


def test_the_outcomes_of_policies_that_pay(run):
    small = fewer_scenes(run.with_scores({"siglip": run.scores["siglip"]}), 10)
    cost, condition = {1: 0.2, 2: 0.5, 4: 0.9}, ("siglip", "direct")
    table = costs.outcomes(small, np.array(list(cost.values())), [0.5, 2.0]).query("mode == 'direct'")
    training = small.vary(designs.for_training)
    known, U, hits = training.utilities()[condition], small.utilities()[condition], small.hits()[condition]
    fitted = Selector("non-linear", selection.evidence_of(training, condition), known)
    predicted = fitted.predict(selection.evidence_of(small, condition))

    def spent(state):
        return sum(cost[bit] for bit in BITS if state & bit)

    def walk(worth, price):
        state = 0
        while profits := {bit: worth(state, bit) - price * cost[bit] for bit in BITS if not state & bit}:
            if max(profits.values()) <= 0:
                break
            state += max(profits, key=profits.get)
        return state

    def until_sure(sure, order, threshold):
        state = 0
        for bit in order:
            state += bit if sure[state] < threshold else 0
        return state

    def sureness(experiment):
        return softmax(experiment.scores["siglip"].logits(experiment.scenes, "direct", "T1"), axis=-1).max(-1)

    def fitted_rule(price):
        sure, rules = sureness(training).tolist(), list(product(permutations(BITS), np.linspace(0, 1, 21)))
        net = known - price * np.array([spent(state) for state in range(8)])
        return max(rules, key=lambda rule: net[range(len(net)), [until_sure(each, *rule) for each in sure]].mean())

    rule_at = {price: fitted_rule(price) for price in (0.5, 2.0)}

    def ends(u, guess, sure, price):
        return {
            "threshold": until_sure(sure, *rule_at[price]),
            "optimal (peeks)": max(range(8), key=lambda state: u[state] - price * spent(state)),
            "greedy (peeks)": walk(lambda state, bit: u[state + bit] - u[state], price),
            "commit-once (peeks)": sum(bit for bit in BITS if u[bit] - u[0] > price * cost[bit]),
            "fixed": max(range(8), key=lambda state: known[:, state].mean() - price * spent(state)),
            "learned": walk(lambda state, bit: guess[state, BITS.index(bit)], price),
        }

    def expected(policy, price):
        for u, guess, sure, hit in zip(U, predicted, sureness(small), hits):
            end = ends(u, guess, sure, price)
            net = {name: u[state] - price * spent(state) for name, state in end.items()}
            own, state = net[policy], end[policy]
            yield spent(state), u[state], hit[state], own, net["optimal (peeks)"] - own, own - net["fixed"]

    assert len(table) == 2 * 6
    for row in table.itertuples():
        found = [row.spent, row.utility, row.top1, row.net, row.shortfall, row.over_fixed]
        assert found == pytest.approx(list(np.mean(list(expected(row.policy, row.price)), axis=0)))


def test_the_role_tables(run):
    balanced = fewer_scenes(run, 25).vary(designs.role_balanced)
    positive, negative = (sensitivity.role_rates(balanced, sign) for sign in ("positive", "negative"))
    table = sensitivity.role_table(positive, negative)
    deviations = sensitivity.role_deviations(positive - negative)
    effects = sensitivity.comparator_effect(positive - negative, "texture").set_index(["backbone", "mode"])

    def rate(U, roles, is_positive):
        """Scenes are told by their counts, not by their regime's name."""
        scenes = zip(U, balanced.scenes.counts[:, BITS], balanced.scenes.positive)
        ranked = ((u, tuple(run.names[k] for k in np.argsort(counts)), sign) for u, counts, sign in scenes)
        return mean(100 * flips(u, BITS) for u, order, sign in ranked if (order, sign) == (roles, is_positive))

    index = ["backbone", "mode", "strongest", "redundant", "comparator"]
    for condition, U in balanced.utilities().items():
        rates = {roles: (rate(U, roles, True), rate(U, roles, False)) for roles in permutations(run.names)}
        gammas = {roles: high - low for roles, (high, low) in rates.items()}
        for roles, gamma in gammas.items():
            row, deviation = (each.set_index(index).loc[*condition, *roles] for each in (table, deviations))
            assert (row.rr_positive, row.rr_negative, row.gamma) == pytest.approx((*rates[roles], gamma))
            assert deviation.gamma_difference == pytest.approx(gamma - mean(gammas.values()))
            draws = {each: (positive - negative)[*condition, *each].to_numpy()[1:] for each in gammas}
            joint = np.percentile(draws[roles] - sum(draws.values()) / 6, [2.5 / 6, 100 - 2.5 / 6])
            assert [deviation.low, deviation.high] == pytest.approx(list(joint))
        with_it, without = (mean(g for roles, g in gammas.items() if (roles[2] == "texture") == k) for k in (1, 0))
        assert effects.gamma_difference[condition] == pytest.approx(with_it - without)


def test_rules_are_carried_from_the_source_to_the_targets_scores(run):
    small = fewer_scenes(run, 5)
    conditions = list(small.utilities())
    orders = dict(zip(conditions, permutations(range(3))))  # each source has rules of its own

    def crowded(evidence):
        """Whether the top object has under 25% with color and shape: it differs between modes and wordings."""
        return evidence.scores[:, 3, -3] < 0.25

    def rules_for(order):
        return {
            selection.SCORE_FREE: lambda _, U: fixed(order, U),
            "linear": lambda _, U: fixed(order[::-1], U),
            "non-linear": lambda seen, U: np.where(crowded(seen)[:, None], fixed(order[::-1], U), fixed(order, U)),
        }

    def gains(row, template):
        order, target = orders[row.source_backbone, row.source_mode], (row.target_backbone, row.target_mode)
        logits = small.scores[row.target_backbone].logits(small.scenes, row.target_mode, template)[:, 3]
        for u, logit in zip(small.utilities(template=template)[target], logits):
            first = max(BITS, key=lambda bit: u[bit])
            usual, other = (1 << k for k in order if 1 << k != first)
            departs = row.policy == "linear" or np.exp(logit).max() / np.exp(logit).sum() < 0.25
            yield u[first + other] - u[first + usual] if departs else 0

    table = selection.transferred_gains(small, {condition: rules_for(order) for condition, order in orders.items()})
    assert table.transfer.value_counts().to_dict() == {"mode": 8, "wording": 8, "backbone": 8}
    assert (table.gain != 0).all()
    for row in table.itertuples():
        templates = [f"T{k}" for k in range(2, 11)] if row.transfer == "wording" else ["T1"]
        assert row.gain == pytest.approx(np.mean([list(gains(row, template)) for template in templates]))


def test_the_mean_over_styles_by_hand(run):
    """One style has Γ = 100 and one Γ = 0, in every resample. Two styles drawn from those give 0, 50 or 100."""
    built = 100.0 * run.scenes.positive
    columns = {("sharp", "a", "direct"): built, ("blind", "a", "direct"): 0 * built, ("sharp", "b", "direct"): built}
    table = sensitivity.over_styles(run, pd.DataFrame(columns).rename_axis(columns=["style", "backbone", "mode"]))
    assert table[["resampled", "backbone", "gamma", "low", "high", "styles"]].to_numpy().tolist() == [
        [
            "scenes",
            "a",
            50,
            pytest.approx(49.08, abs=0.01),
            pytest.approx(50.92, abs=0.01),
            2,
        ],  # no scene of 400 differs
        ["styles and scenes", "a", 50, 0, 100, 2],
    ]


def test_the_late_contrast(run):
    more = fewer_scenes(run, 20).vary(designs.more_attributes)
    pairs = [i + j for i, j in combinations((1, 2, 4, 8), 2)]
    table = depth.late_contrast(more)
    assert len(table) == 4
    for row in table.itertuples():
        scenes = list(zip(more.utilities()[row.backbone, row.mode], more.scenes.regime))
        late, negative = (
            mean(100 * flips(u, pairs) for u, regime in scenes if regime in regimes)
            for regimes in (["late"], ["matched singleton", "weak complementary"])
        )
        assert (row.rr_positive, row.rr_negative, row.gamma) == pytest.approx((late, negative, late - negative))
    assert depth.late_contrast(run).empty
