"""Each number and verdict that the book's prose gives, held against a run of its notebook on the shipped scores."""

import io
import re
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import jupytext
import numpy as np
import pytest
from written import Prose

from cvu._io.files import NOTEBOOKS
from cvu.analysis import paper
from cvu.display import marks
from cvu.evidence import findings

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow
NUMBERS = [path.name[:2] for path in sorted(NOTEBOOKS.glob("[0-9]*.py"))]


def cells(number):
    (path,) = NOTEBOOKS.glob(f"{number}_*.py")
    return jupytext.read(path).cells


def ours(number):
    return [cell.source for cell in cells(number) if "ours" in cell.metadata.get("tags", ())]


@cache
def of(number):
    """A notebook's tables by name, with the `words` of its verdicts, and its `variables`."""
    tables, words, variables = {}, [], {}
    marks.HISTORY.clear()
    with (
        patch("cvu.notebook.save_table", lambda table, name, *_, **__: tables.update({name: table})),
        patch("cvu.notebook.ask", lambda _, verdict, __: words.append(verdict.word)),
        patch("cvu.notebook._render"),
        redirect_stdout(io.StringIO()),
    ):
        exec("\n".join(cell.source for cell in cells(number) if cell.cell_type == "code"), variables)
    return SimpleNamespace(**tables | {"words": words, "variables": SimpleNamespace(**variables)})


def yes(number, k=0):
    return of(number).words[k] == "Yes"


def by(table, key, column):
    """A column's values for each level of `key`."""
    return {level: rows[column].to_numpy() for level, rows in table.groupby(key, sort=False)}


def in_00(says, t):
    leads = t.figure1_reversal
    says("Both reversed the same pair as the oracle", leads.reverses)
    says("colour to texture at the start", leads.pair == "color-texture", leads.before > 0)
    says("texture to colour once shape was known", leads.history == "shape", leads.after < 0)


def in_01(says, t):
    says("Both passed easily: for every cue, the match won in over 97%", t.validity.outscores, yes("01"))
    controls, uniform = t.validity_controls, t.uniform_target
    should_fail = [name.startswith("noise") or cue in name for name, cue in zip(controls.backbone, controls.cue)]
    says("Noise failed on every cue, and each of the other formulas", (controls.outscores < 75) == should_fail)
    own = t.selectivity.query("intended")
    says("Both named every value correctly, and nothing leaked", own.accuracy == 100, t.selectivity.passes)
    says("at most 6 distinct pictures", own.pictures)
    says("The hashes matched", t.freeze.status == "ok")
    says("a standard deviation of about 5", t.logit_spread.logit_sd)
    says("3.5% of the time, and their interval missed the expected 4%", uniform.drawn, uniform.expected)
    says("That gave exactly 4%", uniform.exhaustive, uniform.exhaustive == uniform.expected, uniform.high < 4)


def the_main_result(says):
    table1 = of("02").table1
    says("Both reversed in nearly every scene that was built for it", table1.rr_positive > 95, yes("02"))
    says("in about a fifth of the others", table1.rr_negative.between(15, 25))


def in_02(says, t):
    the_main_result(says)
    says("Γ close to 80", t.table1.gamma)
    says("above 55 under all ten wordings", t.wordings.gamma, t.wordings.template.nunique() == 10, yes("02", 1))
    gamma = by(t.epsilon_sweep, "epsilon", "gamma")
    says("wider margins raised it", *(gamma[wider] > gamma[0.05] for wider in (0.1, 0.25, 0.5)))
    says("With no margin it fell to about 30", gamma[0])
    says("over 90% of scenes", t.mode_agreement.same_label)
    colour, shape, *negatives = by(t.regime_rates, "regime", "rate").values()
    says("The two positive regimes behaved alike", abs(colour - shape) < 5)
    says("each negative regime reversed in under 30%", np.ravel(negatives))
    says("from about 8 points to about 10", *(each.high - each.low for each in (t.table1, t.gamma_over_queries)))
    says("in over a third of the scenes", [(~kept).mean() > 1 / 3 for kept in t.variables.kept.values()])
    says("Γ was at least 75", t.gamma_where_unsettled.gamma)


def in_03(says, t):
    says(
        "over 90% of the pairs that the oracle swaps, and under 20%", *by(t.pair_level_rates, "oracle", "rate").values()
    )
    texture, never = t.table3.query("'texture' != history"), t.table3.query("pair == 'color-shape'")
    says("in about half of all scenes, as it does for the oracle", texture.rate.between(45, 57), texture.oracle == 50)
    says("more often in direct mode", by(never, "mode", "low")["direct"] > by(never, "mode", "high")["additive"])


def in_04(says, t):
    says("over 95% of observations", t.table4.agreement, yes("04"))
    says("about 60% at most", t.table4.baseline)
    says("got both right about nine times in ten, or more", t.table4.direction > 89)


def in_05(says, t):
    right, wrong = (t.derangement_search.query(f"queries {test} 'intact'") for test in ("==", "!="))
    says("over 95% of scenes", right.top1)
    says("no better than guessing", wrong.top1 < 100 / 25)
    says("within 4 points of zero", wrong.gamma, yes("05"), yes("05", 1))
    rates = wrong.query("queries == 'deranged'").eval("(rr_positive + rr_negative) / 2")
    says("between a third and a half of all scenes", rates.round(-1).between(34, 50))


def in_06(says, t):
    right, wrong = (t.replanning_by_query.query(f"query == '{each} query'") for each in ("right", "wrong"))
    says("Both claims held. Replanning gained about 0.6 nats in every transfer", right.gain, yes("06"), yes("06", 1))
    says("nearly doubles the probability", np.exp(right.gain).between(1.75, 2))
    says("about 1.1 nats, against under 0.2", right.gain_positive, right.gain_negative)
    gain = by(t.rules_by_scenes, ["scenes", "rule"], "gain")
    fixed, replanned = gain["the study's", "texture second"], gain["the study's", "replanning"]
    says("gained about 0.5 nats, which is most of what replanning gained", fixed, fixed > replanned / 2)
    balanced = gain["role-balanced", "texture second"], gain["role-balanced", "replanning"]
    says("it gained under 0.15 nats, while replanning gained over 0.5", *balanced)
    says("it did worse than commit-once", gain["random", "texture second"] < 0)
    says("and replanning gained about 0.1", gain["random", "replanning"])
    noise = t.noise_opportunity.gain
    says("up to 2.2 nats, which is far more than either SigLIP", noise, noise.max() > 3 * t.opportunity.gain)
    says("still gained in all 12 transfers", (wrong.low > 0).sum(), wrong.low > 0)
    says("in only 1 of the 12 transfers", (wrong.gain_contrast_low > 0).sum(), len(wrong))
    adaptive = t.adaptive_advantage
    says("beat the best fixed one by about 0.4", adaptive.advantage, adaptive.low > 0)
    says("clearly above zero in 2 of the 4 conditions", (adaptive.interaction_low > 0).sum(), len(adaptive))


def claims_by(verdict):
    """For each backbone of notebook 07, the frozen claims with that verdict."""
    table = of("07").verdicts_in_context.merge(paper.claims().claim)
    return {name: list(claims) for name, claims in by(table[table.verdict == verdict], "backbone", "claim").items()}


def in_07(says, t):
    held, failed = claims_by(paper.HOLDS), claims_by(paper.FAILS)
    n_held, n_failed = len(held["siglip"]), len(failed["siglip"])
    says("test 18 of the frozen claims, and the same 15", n_held + n_failed, n_held, held["siglip"] == held["siglip2"])
    says("Pure noise passes 3 of those", len({*held["noise (synthetic)"]} & {*held["siglip"]}))
    texture, order, advantage = failed["siglip"]
    says("named all three perfectly", of("01").selectivity.query("intended").accuracy == 100, "Texture" in texture)
    rival = t.order_gaps.query("minus == 'shape > texture > color'")
    says("a near tie with shape, texture, colour", rival.low < 0, rival.high > 0, "best fixed order" in order)
    helps = of("06").adaptive_advantage.query("interaction_low > 0")
    says("in one mode of each encoder", list(helps.backbone) == ["siglip", "siglip2"], "advantage" in advantage)
    says("The ideal detector fails the same three claims", failed["ideal (synthetic)"] == failed["siglip"])
    both, gains = t.variables.both, t.variables.gains
    says("Its Γ matched the paper's within sampling error", ~both.query("quantity == 'Γ'").differs)
    says("of the 18 numbers that have an interval, 9 did not", len(both), both.differs.sum())
    says("those include every gain from replanning", gains.differs)
    says("all were within 0.15 nats", gains.ours - gains.paper)
    ideal, *encoders = by(t.ideal_opportunity, "backbone", "gain").values()
    says("gained 0.70 nats in our scenes, which is about what", ideal, abs(np.array(t.variables.theirs) - 0.7) < 0.06)
    says("Both SigLIPs gained a little less", np.ravel(encoders) > 0.6, np.ravel(encoders) < ideal.min())


def in_08(says, t):
    gaps = t.model_differences.set_index("measure")
    says("less than 1 point apart", gaps.difference["Γ (pp)"].abs(), t.words == ["No"])
    says(
        "closer to the oracle's in both modes",
        gaps.low["later lead (correlation)"] > 0,
        gaps.high["RMS error (nats)"] < 0,
    )


def in_10(says, t):
    ideal, noise = (t.reference_observers.query(f"backbone.str.startswith('{each}')") for each in ("ideal", "noise"))
    says("Γ = 100, which is more than either SigLIP", ideal.gamma, of("02").table1.high < 100)
    says("Noise could not be told from zero", noise.low < 0, noise.high > 0)
    says("at about 0.9", t.variables.tracked.later_correlation, yes("10"))
    says("managed about 0.3", t.variables.of_blind.later_correlation.max())
    says("predicted their reversals in random scenes too", yes("10", 1))
    says("about 30% of random scenes", 100 * t.variables.random.scenes.positive.mean())
    parts = t.explained_variance
    says(
        "over 85% of the variance. Misread attributes added about 3%", parts["the counts"], parts["added by attributes"]
    )
    says("about a tenth stayed unexplained", parts.unexplained.between(7, 13))


def in_11(says, t):
    says("Γ was above 60 in every assignment", t.role_balance.gamma, yes("11"))
    says("Γ was 8 to 19 points higher", t.comparator_effect.gamma_difference, yes("11", 1))
    says("lowest when texture had to be", t.role_balance.groupby("strongest").gamma.mean().idxmin() == "texture")


def is_halved_by_poses():
    gamma = by(of("12").pose_rates, "poses", "gamma")
    return abs(gamma["varied"] / gamma["one"] - 0.5) < 0.15


def in_12(says, t):
    usual, *looks, _ = by(t.style_gamma, "style", "gamma").values()
    says("five new looks moved Γ by under 10 points", abs(np.array(looks) - usual).ravel(), len(looks) == 5)
    says("varied poses roughly halved Γ", is_halved_by_poses(), yes("12"))
    varied, wide = t.pose_rates.query("poses == 'varied'"), t.poses_by_margin.query("poses == 'varied'")[-4:]
    says("at least 90% of the positive scenes", varied.rr_positive.round())
    says("half or more of the negative ones", varied.rr_negative.round() >= 50)
    says("a margin of 0.5 nats, Γ recovered to over 60", wide.epsilon, wide.gamma)
    says("about 80% of the comparisons", t.oracle_margins.ties[0])
    gamma = by(t.pose_noise, ["negatives", "noise"], "gamma")
    clean, trace = gamma["the study's", 0], gamma["the study's", 0.1]
    says("0.1 logits cut the ideal detector's Γ from 100 to about 50", 0.1, clean, trace)
    says("the same noise cost it nothing", gamma["wide leads", 0.1] == gamma["wide leads", 0])
    says("rose to over 70", by(t.matched_negatives, ["negatives", "style"], "gamma")["wide leads", "varied poses"])
    scale = by(t.scale_free_gamma, "logits", "gamma")
    says("from over 90 down to about zero", scale["temperature 0.25"], abs(scale["temperature 16"]) < 3)
    says("within 4 points of the plain one", scale["scale-free"] - usual)
    curve, width = t.specification_curve.gamma, "high - low"
    says("clearly above zero in every combination", yes("12", 1))
    says("from under 20 to nearly a hundred", curve.min(), curve.max() > 95)
    says("more than twice as wide", t.gamma_over_styles.eval(width) > 2 * of("02").table1.eval(width))


def in_13(says, t):
    always, coin = t.selector_dial.query("dial == 100"), t.selector_dial.query("dial == 50")
    says("about 0.5 nats, which is over 80% of", always.gain, 100 * always.gain / always.by_counting, yes("13"))
    says("it gained under 0.05", coin.gain)
    room, gains = t.selector_headroom, t.selector_over_score_free_rule
    says("under 0.001 nats from the first cue's count", room.by_counting)
    says("up to 0.43", room.by_peeking)
    says("The selectors gained at most 0.05", gains.gain)
    says("all came in the study's own scenes", gains.scenes[gains.low > 0] == "the study's", (gains.low > 0).sum() < 12)
    over = by(t.learned_selector, "baseline", "gain")
    says("peeking beat the best score-free rule", over["best score-free rule"] - over["peeking"] > 0.1)


def nets():
    """Notebook 14's gains over the fixed set, by kind of scene and policy."""
    return by(of("14").costs_by_scenes, ["scenes", "policy"], "over_fixed")


def is_doubled_by_learning():
    return abs(nets()["tell-tale", "learned"] / nets()["tell-tale", "threshold"] - 2) < 0.2


def is_the_best_price():
    return of("14").cost_curves.query("policy == 'threshold'").groupby("price").over_fixed.mean().idxmax() == 1


def in_14(says, t):
    stops, learned = nets()["the study's", "threshold"], nets()["the study's", "learned"]
    says("At half a nat for each cue, the threshold netted about 0.2 nats", stops, t.variables.cost == 0.5, yes("14"))
    says("The learned policy netted about the same", abs(learned - stops) < 0.04)
    says("added about 0.1 more", t.cost_curves.query("price == 1 and policy == 'learned'").shortfall)
    says("the most favourable of the eight", is_the_best_price(), t.cost_curves.price.nunique() == 8)
    says(
        "the threshold gained nothing",
        t.cost_curves.query("price in (0, 4) and policy == 'threshold'").over_fixed < 0.01,
    )
    says("only by about 0.1 nats", nets()["random", "threshold"], t.costs_by_scenes.over_fixed_low > 0)
    says("about twice as much as the threshold", is_doubled_by_learning(), yes("14", 1))


def in_15(says, t):
    check = t.more_validity
    says("Both failed the check on the outline", (check.outscores < 75) == (check.cue == "outline"))
    says("hardly better than chance", check.query("cue == 'outline'").outscores < 55)
    says("but no verdict", t.words == ["No verdict"] * 2)
    says("the paper's own check, which both SigLIPs passed", t.more_selectivity.passes)
    says(
        "Γ was 33 to 52, which our original plan would have counted as a pass",
        t.more_confirmation.gamma,
        t.more_confirmation.low > 0,
    )
    says(
        "the test after two cues as a failure",
        ~t.variables.stands_out,
        t.variables.never.rate.max() > t.variables.late.rate,
    )
    says("over 80% of those comparisons", 100 * t.variables.tied)
    says("a regret of 0.6 to 0.7, and replanning of about 0.05", *by(t.regret, "policy", "regret").values())


def in_16(says, t):
    low, high = (by(t.photo_confirmation, "pictures", column) for column in ("gamma", "high"))
    says(
        "even stronger than on our drawings, with a Γ of over 80",
        low["composites"],
        low["composites"] > high["main study"],
    )
    fixed, wrong = (t.photo_replanning.query(f"rule.str.startswith('{each}')") for each in ("best first", "deranged"))
    says("Replanning gained about 0.7 nats", fixed.gain)
    says("earned most of that gain", fixed.baseline_gain > fixed.gain / 2)
    says("in every transfer even with a wrong query", wrong.baseline_gain_low > 0)


def in_17(says, t):
    encoders = t.tracking_baseline.query("backbone.str.startswith('siglip')")
    (usual, posed, four), follows = (
        by(encoders, "design", "later_correlation").values(),
        by(encoders, "design", "follows"),
    )
    says("both passed easily, with a correlation of about 0.9", usual, follows["as in the study"])
    says("lowered it to about 0.7", posed)
    says("SigLIP 2 still passed there, and SigLIP did not", list(follows["varied poses"]) == [False, False, True, True])
    best = t.tracking_baseline.query("design == 'four attributes'").later_correlation.max()
    says("under 0.35, which is less than the best blind detector", four, four < best)
    says(
        "Our plan would call that last result a failure",
        ~follows["four attributes"],
        ~t.outline_alone.valid.astype(bool),
    )
    says("worse than showing nothing", t.outline_alone["worth (nats)"] < 0)
    says("back above 0.8", t.outline_alone["correlation without it"])
    says("they saw the outline perfectly", t.probes_validity.query("cue == 'outline'").outscores == 100)
    apart = t.tracking_by_probes
    says("in additive mode, though not in direct mode", apart.follows == (apart["mode"] == "additive"))
    says(
        "Γ by about half, but the correlation by only about a fifth",
        is_halved_by_poses(),
        abs(posed.mean() / usual.mean() - 0.8) < 0.03,
    )
    every = t.tracking_by_reading
    says("about 90% of the combinations", 100 * every.follows.mean())
    says("most of the misses came with varied poses", (every["style"][~every.follows] == "varied poses").mean() > 0.5)
    hot = by(t.tracking_by_scale, "logits", "later_correlation")["temperature 4"]
    says("divided the SigLIPs' logits by 4, the correlation fell to under 0.35", 4, hot)
    valid = t.predicted_gamma.query("valid")
    error, guess = (valid[column] - valid.gamma for column in ("own_fit", "main_study"))
    says("about 8 points, and it was nearly always too low", error.abs().mean(), (error < 0).mean() > 0.9)
    says("no better than guessing", error.abs().mean() > guess.abs().mean() - 0.5, t.words[1] == "No")


def in_18(says, t):
    alone, results = t.plain_question.iloc[0], t.generative_derangement
    says(
        "never said yes to a fitting picture, and it scored those less than 1 logit",
        alone.fit_lead,
        alone.says_yes == 0,
    )
    says("within 15 points of zero", results.query("question == 'plain'").gamma)
    gamma = by(results.query("question == 'fair' and logits == 'centred'"), "queries", "gamma")
    says("followed the design, with a centred Γ of 28 to 52", gamma["intact"], yes("18"))
    says("a wrong query removed the effect", abs(gamma["deranged"]) < 10)
    says("well below the SigLIPs", gamma["intact"].max() + 20 < of("02").table1.gamma)
    picks = t.generative_semantic_target
    says("its choice of cue did not follow the target", (picks.low > 0) == picks.backbone.str.contains("probes"))
    fixed = t.generative_replanning.query("rule.str.startswith('best first') and valid")
    beats = fixed.eval("gain_low > 0 and low > 0")
    is_fair = (fixed.source_backbone + fixed.target_backbone).str.contains("probes")
    says("replanning never beat both", ~beats[~is_fair])
    says("replanning beat both in 10 of the 16 transfers", beats[is_fair].sum(), is_fair.sum())
    own = t.generative_tracking.query("backbone.str.contains('smolvlm')")
    follows = own[own.follows][["backbone", "mode"]].to_numpy().tolist()
    says("followed the counts in only one form", follows == [["centred probes smolvlm", "additive"]])
    says("the correlation was under 0.35", own.query("mode == 'direct'").later_correlation)
    says("All three predictions came true, in both modes", t.generative_predictions.holds)
    textures = t.generative_misread.query("view == 'texture'")
    says(
        "took stripes and dots for a checkered",
        list(textures.shown) == ["striped", "dotted"],
        textures.rival == "checkered",
    )
    says("Its centred scores do pass our own check", t.generative_later_validity.passes.to_numpy(bool)[-1])
    says("which gets no verdict", t.words[1] == "No verdict")


def in_19(says, t):
    rows = t.utility_policies
    best, every, threshold = (
        rows.query("recommended"),
        *(rows[rows.policy == name] for name in ("every cue", "threshold")),
    )
    says("about 3 of the 4 quadrants", best.cues, every.cues)
    says("as accurate as a model that sees them all", best.accuracy.to_numpy() >= every.accuracy.to_numpy() - 1e-9)
    says("It clearly beat the best fixed set", best.over_fixed_low > 0)
    says("A plain threshold came close behind", best.over_threshold_low < 0, threshold.over_fixed_low > 0)
    says("their reversals did not replicate", ~t.trees_replication.clear)
    says("their reversals would replicate", yes("19"))
    for gains, orders in [(t.utility_replanning, t.utility_regret), (t.trees_replanning, t.trees_regret)]:
        says("it gained under 0.05, which is the margin", gains.query("independent").gain, ~gains.clear)
        lead = by(orders.query("independent"), "policy", "auc_over_fixed")
        says("did beat one order for all", orders.query("independent and policy == 'greedy'").clear)
        says("most of that came from peeking to choose the first cue", lead["commit-once"] > 0.9 * lead["greedy"])


def helps_in_one_direction():
    similar = of("20").object_scenes.query("scenes == 'similar'")
    return similar.clear == (similar.source == "siglip2")


def in_20(says, t):
    found = by(t.object_accuracy.query("mode == 'direct'"), "state", "accuracy")
    says(
        "about 80% of the time, texture about 60%, and colour under 20%", *map(found.get, ["shape", "texture", "color"])
    )
    says("it was over 95%", found["color+shape+texture"])
    random, _, built = (rows for _, rows in t.object_scenes.groupby("scenes", sort=False))
    says("one cue usually settled the search", random.after_one_cue > 90)
    says("would have gained under 0.1 nats", random.possible, ~random.clear)
    says("when SigLIP 2 chose the cues and SigLIP judged them, but not clearly", helps_in_one_direction())
    says("In the control scenes it won both ways", built.clear)
    says("not clearly do so even in the control scenes", ~built.over_fixed_cue_clear, t.words[1] == "No verdict")
    ends = t.object_scenes
    says("nearly always ended with shape and texture", ends.fixed_cues == "shape+texture", ends.share > 85)
    direct = "mode == 'direct'"
    rate, clear = (
        by(t.object_reversals.query(direct), "query", "rate"),
        by(t.object_replication.query(direct), "query", "clear"),
    )
    says("about 70% of the scenes reversed under a wrong caption, against 15 to 20%", rate["wrong"], rate["right"])
    says("even replicated between the two encoders", clear["wrong"], ~clear["right"])
    says(
        "replanning gained from them", t.object_replanning.query(f"{direct} and query == 'wrong' and independent").clear
    )
    whole = t.object_regret.query(f"{direct} and query == 'right' and independent and policy == 'greedy'")
    says("when one SigLIP chose, but not when the other did", sorted(whole.clear) == [False, True])
    needed = findings.needed(whole, "auc_over_fixed")
    says("more than twice the amount that is needed", whole.auc_over_fixed + whole.regret > 2 * needed)


def helps_after(layer):
    return of("21").token_pruning_gains.query(f"rule == 'attention' and layer == {layer}").gain_low > 0


def in_21(says, t):
    main, (mean, gap) = t.variables.main, t.token_pruning_pooled.itertuples()
    says("Each gained about 0.1 nats, but only SigLIP's", main.gain, (main.gain_low > 0) == (main.backbone == "siglip"))
    says("did not clearly differ, and their mean gain was just clear", gap.low < 0 < gap.high, 0 < mean.low < 0.02)
    says("The depth of the cut mattered much more", t.token_pruning_depth.low > 0.1)
    says("After layer 9, ranking again by attention helped in all 6 tests", helps_after(9).sum(), helps_after(9))
    hurts = t.token_pruning_gains.query("rule == 'attention' and layer == 3").gain_high < 0
    says("it helped in none, and in 2 it clearly hurt", hurts.sum(), ~helps_after(3))
    leads = t.token_pruning_leads
    says("never clearly more accurate than a smaller picture", ~leads.ahead)
    says("in nearly half of the comparisons it was clearly worse", 0.45 < leads.behind.mean() < 0.5)
    says("Most of those losses were the coverage rule's", (leads.rule[leads.behind] == "coverage").mean() > 0.75)
    primary = leads.query("rule == 'attention' and ranking == 'conditional' and layer == 6 and kept == 48")
    says(
        "only 4 to 5 points of accuracy, and the test needed a lead of 7 to 8",
        primary.possible_lead,
        primary.needed_lead,
    )
    says("only about a third of the comparisons", 0.3 < t.token_pruning_lossless.ahead.mean() < 0.36)
    ahead = t.token_pruning_utility_leads.ahead
    says("did win 2 of the 72 comparisons", ahead.sum(), len(ahead))
    wins = t.token_pruning.merge(t.token_pruning_utility_leads[ahead][["backbone", "rule", "ranking", "layer", "kept"]])
    says("at the shortest times, where fewer than 30%", wins.accuracy, wins.eval("layer == 3 and kept == 24"))
    failed = t.token_pruning_tests.query("not holds")
    says(
        "except the first one for SigLIP 2",
        [test[0] + name for test, name in zip(failed.test, failed.backbone)] == ["1siglip2"],
    )


def in_99(says, t):
    the_main_result(says)
    theirs = list(paper.published("Γ", "siglip").values())
    says("a Γ of 76 to 80, where the paper has about 73", of("02").table1.gamma, theirs)
    says("They swapped the pairs of cues that they should", yes("03"))
    says("their best cue changed with the object that was sought", yes("04"))
    says("Γ fell to about zero", yes("05"))
    transfers = of("06").replanning_by_query
    right, wrong = transfers.query("query == 'right query'"), transfers.query("query == 'wrong query'")
    says("replanning gained about 0.6 nats, even when another model", right.gain, right.low > 0)
    gain = by(of("06").rules_by_scenes.query('scenes == "the study\'s"'), "rule", "gain")
    says("taking texture second earns most of the gain", gain["texture second"] > gain["replanning"] / 2)
    says("seems to gain even when the object sought is not there", wrong.low > 0)
    says("What does need the right object", right.gain_contrast_low > 0, (wrong.gain_contrast_low > 0).mean() < 0.1)

    held, failed = claims_by(paper.HOLDS), claims_by(paper.FAILS)
    n_held = [len(held[name]) for name in ("siglip", "siglip2")]
    says("test 18 claims in all, and 15 held for both", n_held[0] + len(failed["siglip"]), n_held)
    close = of("07").variables.tested.query("not decided").claim
    says("could not decide two claims", list(close.unique()) == failed["siglip"][:2])
    says("In half of our tests it helped more", (of("06").adaptive_advantage.interaction_low > 0).mean() == 0.5)
    both = of("07").variables.both
    says("18 of its numbers on SigLIP, and ours differed by more than chance for 9", len(both), both.differs.sum())

    says("at about 0.9", of("10").variables.tracked.later_correlation, yes("10"))
    says("reached Γ = 100", of("10").reference_observers.query("backbone.str.startswith('ideal')").gamma)
    says("with colour or shape in that role", yes("11"))
    says("Γ roughly halved", is_halved_by_poses())
    says("many cues are exactly tied", of("12").oracle_margins.ties[0] > 50)
    tracked, scaled = of("17").oracle_tracking, of("17").tracking_by_scale
    spread = {name: tracked[name].min() / tracked[name].max() for name in ("later_correlation", "gamma")}
    says("The correlation with the counts was steadier", spread["later_correlation"] > 1.5 * spread["gamma"])
    says("Both measures change", np.ptp(scaled.gamma) > 50, np.ptp(scaled.later_correlation) > 0.5)

    says("Γ was over 80", by(of("16").photo_confirmation, "pictures", "gamma")["composites"])
    says(
        "their leads no longer followed the counts",
        ~of("17").tracking_baseline.query("design == 'four attributes'").follows,
    )
    says("they misread the outline", of("15").more_validity.query("cue == 'outline'").outscores < 55)
    says("within 15 points of zero", of("18").generative_derangement.query("question == 'plain'").gamma)
    says("a Γ of 28 to 52", of("18").generative_gamma.query("backbone == 'centred probes smolvlm'").gamma, yes("18"))
    says("The prediction came true, but", of("18").generative_predictions.holds, of("18").words[1] == "No verdict")
    says("one cue usually settled the search", of("20").object_scenes.query("scenes == 'random'").after_one_cue > 90)
    says("when SigLIP 2 chose the cues and SigLIP scored them, but not clearly", helps_in_one_direction())
    says("We could not tell whether it beats", of("20").words[1] == "No verdict")
    says("in every test when we pruned at layer 9, and in none", helps_after(9), ~helps_after(3))
    says("clear for only one of the two", of("21").words[0] == "Mixed")
    says("No way of pruning was clearly", ~of("21").token_pruning_leads.ahead, of("21").words[1] == "No verdict")

    says("said almost nothing about which cue", of("13").selector_over_score_free_rule.gain < 0.05)
    stops = nets()["the study's", "threshold"]
    says("gained about 0.2 nats over always taking the same cues", stops, yes("14"))
    says("the one at which stopping gained most", is_the_best_price())
    says("about half as large", abs(nets()["random", "threshold"] / stops - 0.5) < 0.15)
    says("about twice as much", is_doubled_by_learning())


@pytest.mark.parametrize("number", [number for number in NUMBERS if ours(number)])
def test_what_we_found_is_what_the_shipped_scores_give(number):
    says = Prose(ours(number))
    globals()[f"in_{number}"](says, of(number))
    assert says.problems() == []


@pytest.mark.parametrize("number", NUMBERS)
def test_the_prose_about_our_run_is_tagged_and_says_whose_it_is(number):
    untagged = [cell.source for cell in cells(number) if cell.source not in ours(number)]
    assert not [text for text in untagged if text.startswith("**What we found")]
    for text in ours(number):
        assert number == "99" or re.match(r"\*\*What we found (with|on) ", text)
        for paragraph in re.split(r"\n\n(?!- )", text):  # a reader may come upon any one of them
            assert re.search("SigLIP|SmolVLM|the digits|ideal detector", paragraph), paragraph
    assert len(of(number).words) in ([0] if number == "00" else [1, 2])


def test_the_conclusions_table_has_the_chapters_own_verdicts():
    table = of("99").answers
    assert [re.split("[,:.]", row.answer)[0] for row in table.itertuples()] == [
        of(f"{number:02}").words[0] for number in table.notebook
    ]


def test_each_range_in_the_readme_is_what_the_shipped_scores_give():
    text = (ROOT / "README.md").read_text("utf-8").partition("## Findings")[2].partition("## Contents")[0]
    says, table1, both = Prose([text]), of("02").table1, of("07").variables.both
    says("96–100% of the scenes built for it, and in 17–24%", table1.rr_positive, table1.rr_negative)
    says("9 of the 18 numbers", both.differs.sum(), len(both))
    right, wrong = (rows for _, rows in of("06").replanning_by_query.groupby("query"))
    says("0.58–0.66 nats over keeping the first ranking", right.gain)
    says("1.07–1.18 in the scenes built to reverse, and 0.08–0.15", right.gain_positive, right.gain_negative)
    says("1 of the 12 tests", (wrong.gain_contrast_low > 0).sum(), len(wrong))
    gain = by(of("06").rules_by_scenes, ["scenes", "rule"], "gain")
    for row, scenes in [
        ("the main test | 0.58–0.64 | 0.45–0.55", "the study's"),
        ("the decisive one | 0.52–0.58 | 0.02–0.13", "role-balanced"),
        ("Random objects | 0.08–0.12 | −0.21 to −0.13", "random"),
    ]:
        says(row, gain[scenes, "replanning"], gain[scenes, "texture second"])
    tracked = by(of("17").oracle_tracking, "style", "later_correlation")
    says("that prediction at 0.85–0.97", tracked["as in the study"])
    says("the correlation is 0.62–0.78", tracked["varied poses"])
    gamma = by(of("12").poses_by_margin, ["poses", "epsilon"], "gamma")
    says("from 76–80 to 28–48", gamma["one", 0.05], gamma["varied", 0.05])
    says("from 88–98 to 62–76", gamma["one", 0.5], gamma["varied", 0.5])
    says("gains 0.21–0.24", nets()["the study's", "threshold"])
    says("0.08–0.12 in random scenes", nets()["random", "threshold"])
    fair = of("18").generative_tracking.query("mode == 'direct' and backbone.str.contains('probes')")
    says("only 0.17–0.34", fair.later_correlation)
    leads = of("21").token_pruning_leads
    says("less accurate in 34 of 72 comparisons", leads.behind.sum(), len(leads), not leads.ahead.any())
    says("56 of the 72 comparisons", (leads.possible_lead < leads.needed_lead).sum(), len(leads))
    ranges = re.findall(r"[\d.]+–[\d.]*\d|\d+ of the \d+", says.paragraphs[0])
    assert says.faults == [] and [each for each in ranges if each not in " ".join(says.quoted)] == []


@pytest.mark.parametrize(
    ("text", "evidence", "is_sound"),
    [
        ("It gains about 0.6.", [[0.58, 0.66]], True),
        ("It gains about 0.6.", [[0.58, 0.75]], False),
        ("It is 76 to 80.", [[75.8, 79.5]], True),
        ("It is 76 to 80.", [[77, 79.5]], False),
        ("It is under 5.", [[1, 5]], False),
        ("It is over 5.", [[]], False),
        ("It always wins.", [[True, False]], False),
        ("It wins 3 times.", [True], False),
    ],
)
def test_a_wrong_sentence_is_caught(text, evidence, is_sound):
    says = Prose([text])
    says(text, *evidence)
    assert (says.problems() == []) == is_sound


def test_a_number_that_nobody_has_checked_is_caught():
    says = Prose(["SigLIP 2 wins, by 3 points."])
    says("wins", True)
    assert says.problems() == ["Not checked: SigLIP 2 …, by 3 points."]
