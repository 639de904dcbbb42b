"""Facts that any correct implementation must show, on observers whose answers are known."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import definitions
import numpy as np
import pytest

from cvu import lattice
from cvu.analysis import contrast, paper, replanning, semantic, validity
from cvu.backbones import observers
from cvu.backbones.opening import open_one, parse
from cvu.scores import MODES, Scores
from cvu.study import designs
from cvu.study.scenes import generate
from cvu.study.stimuli import Stimuli


def observed(run, scores):
    return run.with_scores({"observer": scores})


@pytest.mark.parametrize("beta", [5, 20])
def test_an_ideal_detector_reverses_exactly_as_the_oracle(run, beta):
    ideal = observed(run, observers.ideal(run.stimuli, beta))
    assert contrast.confirmation(ideal)[["rr_positive", "rr_negative"]].to_numpy().tolist() == [[100, 0]] * 2
    assert list(contrast.pair_rates(ideal).rate) == [0, 50, 50] * 2
    assert contrast.mode_agreement(ideal).loc[0, ["kappa", "correlation"]].tolist() == pytest.approx([1, 1])


def test_a_sharp_detector_has_the_oracles_utilities(run):
    sharp = observed(run, observers.ideal(run.stimuli, 40))
    assert np.allclose(sharp.utilities()["observer", "direct"], run.scenes.oracle)
    assert np.allclose(sharp.hits()["observer", "direct"], 100 / run.scenes.counts)
    assert list(definitions.of("10").explained_variance(sharp, "observer")) == pytest.approx([100, 100])


@pytest.mark.parametrize("mode", MODES)
def test_a_constant_for_each_query_and_the_order_of_candidates_change_nothing(run, mode):
    scores, scenes, rng = run.scores["siglip"], run.scenes, np.random.RandomState(0)
    U = scores.utilities(scenes, mode, "T1")
    shifted = replace(scores, logit=scores.logit + rng.normal(0, 50, scores.logit.shape[1]))
    order = rng.permutation(25)
    permuted = replace(scenes, values=scenes.values[:, order], target=np.argsort(order)[scenes.target])
    assert np.allclose(shifted.utilities(scenes, mode, "T1"), U)
    assert np.allclose(scores.utilities(permuted, mode, "T1"), U)


def test_the_modes_share_the_first_step_and_additive_sums_the_views(run):
    additive, direct = (run.scores["siglip"].logits(run.scenes, mode, "T3") for mode in MODES)
    assert np.array_equal(additive[:, [0, 1, 2, 4]], direct[:, [0, 1, 2, 4]])
    assert np.allclose(additive[:, 7], direct[:, [1, 2, 4]].sum(1))
    assert not np.allclose(additive[:, 7], direct[:, 7])
    assert np.allclose(run.utilities()["siglip", "direct"][:, 0], -np.log(25))


def test_balanced_accuracy_is_fifty_plus_half_gamma(run):
    U, table = run.utilities()["siglip", "additive"], contrast.confirmation(run)
    assert np.allclose(table.balanced_accuracy, 50 + table.gamma / 2)
    assert table.balanced_accuracy[0] == pytest.approx(
        100 * (lattice.reversals(U, 0.05).any(1) == run.scenes.positive).mean()
    )


def test_noise_has_no_contrast_but_wins_an_opportunity_gain(run):
    """One random table's gain has an SD of about 0.2, so the expected 1.7 is checked on the mean of several."""
    one_wording = run.study.but(templates=run.study.templates[:1])
    noises = [observed(run, observers.noise(Stimuli(one_wording.but(seed=seed)))) for seed in range(8)]
    assert all(contrast.confirmation(each).gamma.abs().max() < 12 for each in noises)
    assert np.mean([replanning.opportunity(each).gain[1] for each in noises]) == pytest.approx(1.7, abs=0.2)


def test_the_blind_observer_ignores_the_query_and_fails_the_validity_check(run):
    blind = observers.blind(run.stimuli)
    assert np.ptp(blind.logit, axis=1).max() == 0
    assert "cannot be interpreted" in validity.cautions(observed(run, blind))[0]
    assert validity.cautions(run) == []


def test_a_confused_observer_copies_a_confusion(run):
    wavy_as_striped = np.eye(4)[[0, 1, 2, 0]]
    original = observers.detector(run.stimuli, [np.eye(6), np.eye(6), wavy_as_striped])
    assert np.array_equal(observers.confused(original).logit, original.logit)
    assert list(validity.selectivity(observed(run, original)).query("intended").accuracy) == [100, 100, 75]


@pytest.mark.parametrize("factor", [0.01, 8])
def test_scale_free_gamma_is_invariant_where_gamma_is_not(run, factor):
    scaled = run.at_temperature(1 / factor)
    assert scaled.scores["siglip"].spreads("T1") == pytest.approx(factor * run.scores["siglip"].spreads("T1"))
    assert contrast.confirmation(scaled.scale_free()).equals(contrast.confirmation(run.scale_free()))
    assert (contrast.confirmation(scaled).gamma != contrast.confirmation(run).gamma).all()
    assert scaled.scores["siglip"].scale_free("T1").spreads("T1").mean() == pytest.approx(5)


def test_a_backbone_does_not_differ_from_its_copy(run):
    twins = run.with_scores(dict.fromkeys("ab", run.scores["siglip"]))
    comparison = definitions.of("08")
    for draws in comparison.measures(twins).values():
        assert np.allclose(comparison.paired_differences(draws)[["difference", "low", "high"]], 0)


def test_an_interaction_inside_the_picture_is_what_is_left_over(run):
    stimuli = run.stimuli
    joint = (stimuli.shown >= 0).sum(1) > 1
    interacting = Scores(stimuli, observers.ideal(stimuli).logit + joint[:, None] * observers.noise(stimuli).logit)
    by_counts, by_both = definitions.of("10").explained_variance(observed(run, interacting), "observer")
    assert 0 < by_counts <= by_both < 50


def test_table_4_against_plain_loops(run):
    small = run.vary(lambda study: study.but(scenes_per_regime=8))
    scenes, scores = generate(small.study, "semantic"), run.scores["siglip"]
    n = right = modal = pairs = switched = directed = 0
    for row, values in enumerate(scenes.values.tolist()):
        for state in (0, 1, 2, 4):
            unit = []
            for target in (k for k, candidate in enumerate(values) if values.count(candidate) == 1):
                search = scenes[[row]].aiming_at(np.array([target]))
                left = {bit: search.counts[0, state | bit] for bit in (1, 2, 4) if bit != state}
                if list(left.values()).count(min(left.values())) == 1:
                    U = scores.utilities(search, "additive", "T1")[0]
                    unit.append((min(left, key=left.get), max(left, key=lambda bit: U[state | bit])))
            if len(frequency := Counter(oracle for oracle, _ in unit)) > 1:
                n, right, modal = n + len(unit), right + sum(a == b for a, b in unit), modal + max(frequency.values())
                for a, b in ((a, b) for a, b in combinations(unit, 2) if a[0] != b[0]):
                    pairs, switched, directed = (
                        pairs + 1,
                        switched + (a[1] != b[1]),
                        directed + (a[0] == a[1] and b[0] == b[1]),
                    )
    row = semantic.table4(small).iloc[0]
    assert row.observations == n
    expected = 100 * np.array([right / n, modal / n, switched / pairs, directed / pairs])
    assert [row.agreement, row.baseline, row.switch, row.direction] == pytest.approx(list(expected))


def test_table_5_against_plain_loops(run):
    source, gains = run.utilities()["siglip", "direct"], []
    evaluators = [run.utilities(template=f"T{k}")["siglip", "direct"] for k in range(2, 11)]
    for scene, U in enumerate(source):
        first, commit, last = sorted((1, 2, 4), key=lambda bit: -U[bit])
        replan = last if U[first | last] > U[first | commit] + 1e-9 else commit
        gains.append(np.mean([E[scene, first | replan] - E[scene, first | commit] for E in evaluators]))
    cell = replanning.table5(run).query(
        "transfer == 'wording' and source_backbone == 'siglip' and source_mode == 'direct'"
    )
    assert cell.gain.item() == pytest.approx(np.mean(gains))


def test_five_attributes_on_an_ideal_observer(run):
    small = run.vary(lambda study: study.but(scenes_per_regime=20))
    five = small.observed_by(designs.five_attributes, {"ideal": lambda stimuli: observers.ideal(stimuli, 20)})
    depth = definitions.of("15")
    by_depth = depth.reversals_by_depth(five)
    assert list(five.scores) == ["ideal (synthetic)"]
    assert list(contrast.confirmation(five).gamma) == [100, 100]
    assert np.allclose(by_depth.rate, by_depth.oracle)
    stale, fresh = depth.regrets(five.scenes.oracle).T
    assert fresh.min() > -1e-9 and stale.mean() > fresh.mean()


def test_verdicts_can_hold_fail_or_not_be_run(run):
    yardsticks = {"good": observers.ideal(run.stimuli), "bad": observers.noise(run.stimuli)}
    mixed = run.with_scores(observers.labelled(yardsticks))
    verdicts = paper.verdicts(mixed, paper.tables(mixed)).set_index(["claim", "backbone"]).verdict
    assert verdicts["Agreement with the oracle is high"].to_dict() == {
        "openclip": "not run",
        "siglip": "not run",
        "good (synthetic)": "holds",
        "bad (synthetic)": "does not hold",
    }
    assert set(verdicts["Replanning transfers between OpenCLIP and SigLIP (exploratory)"]) == {"not run"}


def test_openclips_column_is_filled_only_by_openclip(run):
    results = paper.tables(run)
    numbers = paper.comparison(run, results)
    assert numbers.query("backbone == 'openclip'").ours.isna().all()
    assert (
        numbers.query("quantity == 'Γ' and backbone == 'siglip'").ours.tolist() == results["table1"].gamma[:2].tolist()
    )

    # Once a run has those weights, under any label, the paper's cross-backbone cells are judged.
    openclip = open_one(replace(parse("openclip"), name="siglip2"), run.parameters)
    stand_in = replace(run, scorers=(run.scorers[0], openclip))
    assert paper.comparison(stand_in, results).ours.notna().all()
    assert "not run" not in set(paper.verdicts(stand_in, results).verdict)
