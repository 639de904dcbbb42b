"""Oracle tracking, the fitted observer and the exact policies, each against a plain calculation."""

from collections import defaultdict
from dataclasses import replace

import definitions
import numpy as np
import pytest
from scipy.stats import linregress

from cvu import lattice
from cvu.analysis import contrast, semantic, tracking, validity
from cvu.analysis.predictors import evidence_of
from cvu.backbones import observers
from cvu.scores import Scores
from cvu.study import designs
from cvu.study.scenes import generate, uniform_counts
from cvu.study.stimuli import Stimuli

selection, counting = definitions.of("13"), definitions.of("17")


def with_ideal(run, beta=observers.BETA):
    return run.with_scores({"ideal": observers.ideal(run.stimuli, beta)})


def test_counts_decide_reversals_ties_and_shifts(run):
    scenes = run.vary(designs.undesigned).scenes
    for k, (i, j, history) in enumerate(lattice.comparisons(3)):
        a, b, c, d = (scenes.counts[:, state] for state in (1 << i, 1 << j, history | 1 << i, history | 1 << j))
        assert np.array_equal(lattice.oracle_reversals(scenes.counts)[:, k], (a - b) * (c - d) < 0)
        assert np.array_equal(lattice.ties(scenes.oracle)[:, k], (a == b) | (c == d))
        assert lattice.shifts(scenes.oracle)[:, k] == pytest.approx(np.log(d / b) - np.log(c / a))


def test_tracking_is_least_squares_with_an_intercept(run):
    x = lattice.shifts(run.scenes.oracle).ravel()
    for row in tracking.beside_gamma(run).itertuples():
        line = linregress(x, lattice.shifts(run.utilities()[row.backbone, row.mode]).ravel())
        assert (row.slope, row.correlation) == pytest.approx((line.slope, line.rvalue))
        assert row.low < row.slope < row.high


def test_the_later_correlation_and_the_error_are_the_plain_ones(run):
    def leads(U):  # of colour over shape, colour over texture and shape over texture, at the start and then later
        return U[:, [1, 1, 2]] - U[:, [2, 4, 4]], U[:, [5, 3, 3]] - U[:, [6, 6, 5]]

    first, later = leads(run.scenes.oracle)
    for row in tracking.beside_gamma(run).itertuples():
        own_first, own_later = leads(run.utilities()[row.backbone, row.mode])
        assert row.later_correlation == pytest.approx(np.corrcoef(later.ravel(), own_later.ravel())[0, 1])
        assert row.rms == pytest.approx(np.sqrt(np.mean((own_later - own_first - later + first) ** 2)))


@pytest.mark.parametrize("signal", [0.2, 1, 4])
def test_a_detector_that_is_blind_to_an_attribute_does_not_follow_the_counts(run, signal):
    blind = {name: each.scaled(signal) for name, each in observers.blind_to_each(run.stimuli).items()}
    table = tracking.beside_gamma(run.with_scores(blind | with_ideal(run).scores))
    assert list(table.follows) == [False] * 6 + [True] * 2
    assert table.correlation_low[4] > 0.7  # the shift alone would pass the one that is blind to texture
    if signal == 1:
        assert table.pass_mark[0] == pytest.approx((1 + table.later_correlation[:6].max()) / 2)


def test_a_sharp_detector_tracks_exactly_and_a_flat_one_not_at_all(run):
    sharp, flat = (tracking.beside_gamma(with_ideal(run, beta)) for beta in (50, 0))
    assert sharp[["slope", "low", "high", "correlation"]].to_numpy() == pytest.approx(1)
    assert (flat.slope == 0).all()
    assert flat.correlation.isna().all()


def test_a_cue_alone_is_worth_the_log_of_what_it_rules_out(run):
    sharp, flat = observers.ideal(run.stimuli, 40), observers.ideal(run.stimuli, 0)
    table = definitions.of("17").last_cue_apart(run.with_scores({"sharp": sharp, "flat": flat}))
    promised = np.log(25 / run.scenes.counts[:, 0b100]).mean()
    assert list(table["worth to the oracle"]) == pytest.approx([promised] * 4)
    assert list(table["worth (nats)"]) == pytest.approx([promised, promised, 0, 0])


def test_matched_negatives_keep_the_positives_and_have_their_margin(paper):
    usual, matched = generate(paper), generate(designs.margin_matched(paper))
    assert np.array_equal(usual.values[usual.positive], matched.values[matched.positive])
    margins = lattice.margins(matched.oracle)
    kept, reversed_ = -margins[~matched.positive], margins[margins > lattice.TIE]
    assert kept.min() > 0.5
    assert np.median(kept) == pytest.approx(np.median(reversed_), abs=0.1)


@pytest.mark.parametrize(("variants", "pose_noise"), [(1, 0), (4, 0.6)])
def test_the_fit_recovers_an_observer_whatever_each_view_adds(paper, variants, pose_noise):
    stimuli = Stimuli(paper.but(style={"variants": variants}))
    truth = counting.Fit({"color": 7, "shape": 4, "texture": 2}, 1.5, pose_noise)
    logit = counting.random_table(truth, stimuli, "T1", 0).logit
    logit += 3.0 * stimuli.state[:, None] * np.arange(len(stimuli.queries))
    found = counting.fit(Scores(stimuli, logit), "T1")
    assert found.signal == pytest.approx(truth.signal, abs=0.1)
    assert found[1:] == pytest.approx(truth[1:], abs=0.02)


def test_an_observer_predicts_the_gamma_of_its_own_kind(run):
    noisy = run.with_scores({"noisy": observers.noisy(run.stimuli, 1.5)})
    predicted = counting.predicted_gamma(noisy, noisy)
    assert list(predicted) == pytest.approx(list(contrast.confirmation(noisy).gamma), abs=8)
    assert predicted.max() < 80  # and not merely 100


@pytest.mark.parametrize("right", designs.TELL_TALE_DIAL)
def test_the_tell_is_worth_what_a_pencil_says(paper, right):
    """A wrong second cue leaves 3 or 5 candidates. The blind rule is right whenever the tell is and the count is 5."""
    p = right / designs.TELL_TALE_OUT_OF
    blind, counted = (p * np.log(3) + (1 - p) * np.log(5)) / 2, (1 - p) * np.log(15) / 2
    worth = selection.headroom(designs.tell_tale(paper, right), first_peeks=False)
    assert worth == pytest.approx({"by_counting": blind - counted, "by_peeking": blind})


def test_the_best_policy_from_counts_against_a_loop(paper):
    study = designs.reading(paper, "weaker positives")
    counts, weights = selection.population(study)
    totals = defaultdict(lambda: np.zeros(3))
    for n, weight in zip(counts, weights):
        first = min(range(3), key=lambda k: n[1 << k])
        for key in (first, (first, n[1 << first])):
            totals[key] -= weight * np.log([n[1 << first | 1 << k] for k in range(3)])
    blind, counted = (sum(v.max() for key, v in totals.items() if isinstance(key, kind)) for kind in (int, tuple))
    assert weights.sum() == pytest.approx(1)
    assert selection.headroom(study, first_peeks=True)["by_counting"] == pytest.approx(counted - blind)


def test_uniform_counts_are_those_of_uniform_scenes(paper):
    study = designs.undesigned(paper)
    assert uniform_counts(study, 20_000, 0).mean(0) == pytest.approx(generate(study).counts.mean(0), rel=0.04)


def test_without_any_peeking_a_selector_finds_a_sure_tell_and_none_at_chance(run):
    for right, expected in [(4, 0), (8, np.log(3) / 2)]:
        world = with_ideal(run, 20).vary(designs.tell_tale, right)
        condition = "ideal", "direct"
        evidence, U = evidence_of(world, condition), world.utilities()[condition]
        training = world.vary(designs.for_training)
        known = evidence_of(training, condition), training.utilities()[condition]
        earned = selection.second_steps(*known, evidence, U, first_peeks=False)
        assert (earned["linear"] - earned[selection.SCORE_FREE]).mean() == pytest.approx(expected, abs=0.06)
    tempting = np.isin(np.arange(8), [0b100, 0b110]) * np.ones_like(U)  # only a start with texture reaches these
    assert not selection.second_steps(*known, evidence, tempting, first_peeks=False)["random"].any()


def test_agreement_by_action_adds_up_to_table_4(run):
    seen = semantic.observations(generate(run.study.but(scenes_per_regime=20), "semantic"))
    parts = semantic.by_action(run, seen).query("backbone == 'siglip' and mode == 'direct'")
    whole = semantic.table4(run, seen).query("backbone == 'siglip' and mode == 'direct'")
    for column in ("agreement", "baseline"):
        assert np.average(parts[column], weights=parts.observations) == pytest.approx(whole[column].item())


def test_a_misread_picture_has_a_negative_lead(run):
    stimuli, scores = run.stimuli, observers.ideal(run.stimuli)
    logit = scores.logit.copy()
    logit[np.ix_(stimuli.shown[:, 1] == 0, stimuli.asked[:, 1] == 1)] += 7  # a circle looks more like a square
    misled = run.with_scores({"misled": replace(scores, logit=logit)})
    leads = validity.probe_leads(misled).set_index("shown")
    assert list(leads.loc["circle", ["rival", "probe_lead"]]) == ["square", -2]
    assert (leads.drop("circle").probe_lead == 5).all()
