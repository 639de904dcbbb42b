"""A planner's decisions and its file, and notebook 19's answer."""

import json
import re
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from chain_worlds import scored, settling
from planted_worlds import TREASURE_COSTS, easy_or_hard, follow, knows, treasure
from utility_tables import long_table

from cvu import InputError, analyse_utilities, fit_planner, load_planner, measure_utilities
from cvu.analysis.costs import is_by_attribute
from cvu.display.columns import NATS
from cvu.evidence import findings
from cvu.evidence.planning import advice
from cvu.evidence.planning.judging import FITS, Trial
from cvu.evidence.planning.terms import Terms
from cvu.evidence.reading import read_evidence
from cvu.parameters import Parameters
from cvu.runner.cli.arguments import gather

TABLE = treasure(np.random.RandomState(0), 200)
FIXTURES = Path(__file__).parents[2] / "fixtures" / "planner_format1"


@cache
def fitted(policy):
    return fit_planner(TABLE, TREASURE_COSTS, policy=policy, n_boot=100)


def test_next_takes_names_in_any_order_or_case_and_needs_only_what_it_reads():
    planner = fitted("planner")
    assert planner.next([], {"confidence": 0.3}) == "map"
    assert [planner.next({"Map"}, {"Confidence": 0.3, "signal_map": k, "x": "y"}) for k in range(3)] == list("abc")
    assert planner.next(("map",), pd.Series({"confidence": 0.3, "signal_map": 1e9})) == "c"
    assert planner.next(["b", "map"], {"confidence": 0.8, "signal_map": 1}) is None
    assert planner.next(planner.cues, {}) is None
    assert fitted("threshold").next(["map"], {"confidence": 0.3}) in "abc"
    assert fitted("fixed set").next([], {}) == "a"


@pytest.mark.parametrize(
    ("known", "seen", "message"),
    [
        (["map"], {"confidence": 0.3}, "reads signal_map"),
        (["map"], {"confidence": 0.3, "signal_map": np.nan}, "reads signal_map"),
        ([], {"confidence": "high"}, "reads confidence.*'high'"),
        ([], {"sure": 1}, "reads confidence, and you gave .*sure"),
        ([], 0.3, "seen should map"),
        (["mapp"], {}, "Unknown cue 'mapp'. Did you mean 'map'"),
        ("map", {}, "collection of cues"),
        ({"map": 1, "a": 0}, {}, "collection of cues"),
        (None, {}, "collection of cues"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(known, seen, message):
    with pytest.raises(InputError, match=message):
        fitted("planner").next(known, seen)


@pytest.mark.parametrize("policy", FITS)
def test_a_saved_planner_decides_alike_however_its_json_is_laid_out(policy):
    planner = fitted(policy)
    planner.save("new folder/p.json")
    text = Path("new folder/p.json").read_text("utf-8")
    assert "e000" not in text  # no example
    record = json.loads(text, parse_constant=pytest.fail)
    Path("tidied.json").write_text(re.sub(r"\.0\b", "", json.dumps(record, indent=2, sort_keys=True)), "utf-16")
    for loaded in map(load_planner, ["new folder/p.json", "tidied.json"]):
        assert loaded.policy == policy and loaded.costs == TREASURE_COSTS
        pd.testing.assert_frame_equal(loaded.report, planner.report)
        assert np.array_equal(follow(loaded, TABLE[:800]), follow(planner, TABLE[:800]))
    assert load_planner("new folder/p.json").to_json() == text.encode()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: text.replace("0.5", "0.6", 1), "checksum does not match"),
        (lambda text: text.replace('"rule"', '"rules"'), "checksum does not match"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "format 3, from a newer cvu"),
        (lambda text: text.replace('"format": 2', '"format": "x"'), "damaged"),
        (lambda _: "", "damaged"),
        (lambda _: "[]", "no planner"),
        (lambda _: '{"a": 1}', "it has no 'format'"),
        (lambda _: "[" * 100_000, "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_with_its_cause(damage, message):
    Path("p.json").write_text(damage(fitted("planner").to_json().decode()))
    with pytest.raises(InputError, match=f"p.json .*{message}"):
        load_planner("p.json")


@pytest.mark.slow
def test_files_of_format_1_run_without_scikit_learn():
    code = f"""
import sys, cvu
learned, in_order = (cvu.load_planner({str(FIXTURES)!r} + name) for name in ("/planner.json", "/threshold.json"))
assert [learned.next(["map"], dict(confidence=0.3, signal_map=k)) for k in range(3)] == ["a", "b", "c"]
assert [in_order.next(["a"], dict(confidence=sure)) is None for sure in (0.3, 0.8)] == [False, True]
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("lucky", "cost", "said"),
    [
        (0, 0.5, "always take a, b and c. A cue costs 0.5. On held-out examples the policy takes 3.0 .* cost of 1.5 "),
        (0, 1.5, r"always take a and b, and leave out c.* 2.0 of the table's 3 cues.* saves 33% .* and loses 1.000"),
        (22, 1.5, r"always take a, b and c.* This set costs 4.5.* close call.* saves 7%"),
    ],
)
def test_the_advice_gives_the_saving_of_the_set_that_it_names(lucky, cost, said):
    U = np.tile(knows(3) @ [3.0, 2, 1], (40, 1))
    U[0, 4:] += lucky  # c pays for its sake alone, and so in four folds of the five
    assert re.search(said, advice_for(long_table({"x": U}), cost))


def advice_for(table, cost):
    evidence = read_evidence(table, with_signals=True)
    trial = Trial(evidence, *evidence.U, terms := Terms(np.full(len(evidence.cues), cost)))
    planner = trial.planner(Parameters(n_boot=500))
    what, why, *_ = advice.findings([trial], terms, [planner], [trial.paths(planner.rule)])
    return " ".join([*what, *why])


@pytest.mark.parametrize(
    ("seed", "n", "said"),
    [
        (0, 400, "because no other policy nets more. Its lead over the best fixed set is clear"),
        (1, 20, "“threshold”.* because it is simpler than “.*quarter of a standard error. Its lead .* is not clear"),
    ],
)
def test_the_advice_says_why_and_apart_from_that_whether_the_lead_is_clear(seed, n, said):
    assert re.search(said, advice_for(easy_or_hard(np.random.RandomState(seed), n), 0.3))


@pytest.mark.parametrize(
    ("states", "said"),
    [
        (["", "b", "ba", "bac"], "one chain of 4 states. They start from none and add b, then a, then c."),
        (["", "a", "b", "c", "ab", "bc"], "1 cue: all 3. With 2 cues: all but 1 (a+c). No state has more."),
        (["", "a", "b", "ac", "abc"], "all but 1 (c). With 2 cues: 1 of 3 (a+c). With 3 cues: the full state."),
        (["", "a", "b", "ab"], "The table has all 4 states. They are every subset of a and b."),
    ],
)  # fmt: skip
def test_the_states_are_named_so_that_a_missing_one_is_noticed(states, said):
    table = scored(settling(dict.fromkeys("abc", 1)), range(20), [*map(tuple, states)])
    assert " ".join(advice.on_states(read_evidence(table, any_states=True))).endswith(said)


def said_of_pairs(worth, n=60):
    a, b, c = knows(3).T
    U = {name: worth(a, b, c) + np.random.RandomState(k).normal(0, 0.1, (n, 8)) for k, name in enumerate("xy")}
    tables = analyse_utilities(long_table(U, ["audio", "text", "video"]), n_boot=500)
    return " ".join(lead for lead, _ in findings.on_pairs(tables, NATS))


@pytest.mark.parametrize(
    ("worth", "said"),
    [
        (lambda a, b, c: a + b + 2 * c, "No cue is shown to repeat another, or to need one."),
        (lambda a, b, c: np.maximum(2 * a, b) + c, "Of the cues, text is redundant with audio."),
        (lambda a, b, c: 2 * a + b - a * b / 2 + c, "Of the cues, text is partly redundant with audio."),
        (lambda a, b, c: a + b + 2 * b * c, "Of the cues, video helps only together with text."),
        (lambda a, b, c: a + 2 * b + c + b * c, "Of the cues, video adds more together with text."),
        (lambda a, b, c: a * b * c, "Of the cues, the weaker of every pair helps only together with the stronger."),
    ],
)
def test_pairs_are_named_by_their_kind(worth, said):
    assert said_of_pairs(worth) == said


def test_cues_that_all_overlap_are_not_called_redundant_pair_by_pair():
    U = -8 * 0.1 ** knows(6).sum(1) ** 0.5 + np.random.RandomState(0).normal(0, 0.05, (60, 64))
    with pytest.warns(UserWarning, match="one condition"):
        ((lead, text),) = findings.on_pairs(analyse_utilities(long_table({"x": U}), n_boot=200), NATS)
    assert lead == "The cues have diminishing returns." and text.startswith("In all 15 pairs")


@pytest.mark.filterwarnings("ignore:The sample is too small")
def test_too_few_examples_name_no_pair():
    assert said_of_pairs(lambda a, b, c: np.maximum(a, b) + c, n=9) == "Pairs of cues were not tested."


@pytest.mark.parametrize(
    ("costs", "is_for_14"),
    [("0.2,0.5,1", True), ("shape=1, color=2, texture=3", True), (0.5, False), ("0.5", False), ("1,2,3,4", False)],
)
def test_costs_that_are_meant_for_notebook_14(costs, is_for_14):
    assert is_by_attribute(costs, ("color", "shape", "texture")) == is_for_14


def summary(cvu, table, *options):
    table.to_csv("mine.csv")
    status, printed = cvu("run", "19", "-p", "utilities", "mine.csv", "-p", "n_boot", 100, *options)
    assert status == 0, printed
    cells = nbformat.read("results/notebooks/19_your_evidence.ipynb", 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return [
        output.data["text/plain"]
        for output in outputs
        if output.get("metadata", {}).get("cvu") in ("finding", "answer")
    ]


@pytest.mark.slow
def test_the_notebook_leads_with_the_policy_that_it_saves(cvu, no_kernel):
    blind = TABLE.assign(condition="blind", confidence=np.nan, signal_map=np.nan)
    said = summary(cvu, pd.concat([TABLE, blind]), "-p", "costs", "a=0.5,b=0.5,c=0.5,map=0.1")
    assert re.match("For all, let the signals choose .* map → [abc].* saves 6[23]% .* planner.json", said[0])
    assert re.match("For blind, always take a, b and c, and leave out map.* planner-2.json", said[2])
    assert re.match("No policy could adapt to the example in blind.* confidence.* signal_NAME", said[4])
    assert load_planner("results/planner-2.json").condition == "blind"
    saved = pd.read_csv("results/tables/utility_policies.csv").query("condition == 'all'")
    pd.testing.assert_frame_equal(saved, load_planner("results/planner.json").report)
    assert list(saved.net) == pytest.approx(list(fitted("planner").report.net))
    assert {"utility_curve", "utility_paths", "utility_deltas"} <= {
        path.stem for path in Path("results/figures").iterdir()
    }

    pd.concat([TABLE.assign(signal_map=-TABLE.signal_map), blind]).to_csv("mine.csv")
    assert "mine.csv changed since" in cvu("run", "--repeat", "results/provenance.json")[1]


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["budget", "mean_budget"])
def test_on_a_chain_the_notebook_gives_the_policy_and_says_once_that_there_is_no_diagnosis(cvu, no_kernel, limit):
    worth = {f"<b>{k}": 0.01 for k in range(10)}  # which is less than the margin, and only the diagnosis needs that
    table = measure_utilities(settling(worth), range(60), worth)
    policy, _, states, not_run = summary(cvu, table, "-p", "costs", 2, "-p", limit, 5)
    assert "saved as planner.json" in policy and "one chain" in states and "20 of the examples, the pilot" in states
    assert not_run.startswith("Not run") and "needs every subset" in not_run
    assert "<b>3" not in Path("results/report.html").read_text("utf-8")
    expected = fit_planner(table, 2, n_boot=100, **{limit: 5})
    pd.testing.assert_frame_equal(load_planner("results/planner.json").report, expected.report)
    assert {path.stem for path in Path("results/tables").iterdir()} == {
        f"utility_{name}" for name in ("policies", "curve", "paths")
    }


@pytest.mark.slow
def test_the_notebook_takes_trust_and_says_that_one_condition_replicates_nothing(cvu, no_kernel):
    said = summary(cvu, TABLE.assign(confidence=TABLE.utility), "-p", "costs", 0.1, "-p", "trust_signals", "true")
    assert all("No verdict. A verdict needs two conditions" in answer for answer in said[-2:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "options", "lead"),
    [
        (TABLE, [], "Without costs, nothing is recommended."),
        (TABLE[:80], ["-p", "costs", 0], "The sample is too small"),
    ],
)
def test_without_costs_or_clusters_there_is_a_curve_and_no_policy(cvu, no_kernel, table, options, lead):
    assert summary(cvu, table, *options)[0].startswith(lead)
    assert Path("results/figures/utility_curve.png").exists() and not Path("results/planner.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("costs", "is_hinted"), [(0.1, False), (50, True)])
def test_costs_that_no_cue_is_worth_bring_a_hint_about_their_unit(cvu, no_kernel, costs, is_hinted):
    advice = summary(cvu, TABLE, "-p", "costs", costs)[0]
    with pytest.warns(UserWarning, match="give a budget") if is_hinted else nullcontext():
        assert (fit_planner(TABLE, costs, n_boot=100).states == [()]) == is_hinted
    assert ("take no cue" in advice, "give a budget" in advice) == (is_hinted, is_hinted)


@pytest.mark.slow
def test_a_run_whose_record_has_no_hash_of_the_signals_still_repeats(cvu, no_kernel):
    summary(cvu, TABLE[:320])
    record = json.loads(Path("results/provenance.json").read_text())
    inputs = record["executed"]["19_your_evidence"]["inputs"]
    inputs["mine.csv"] = inputs["mine.csv"][:64]
    Path("old.json").write_text(json.dumps(record))
    assert cvu("run", "--repeat", "old.json", "--out", "again")[0] == 0


@pytest.mark.parametrize("mask", [[0, 0, 0, 0], np.array([1, 0, 1, 0]), [True, False, False, True], np.ones(4)])
def test_a_mask_is_not_taken_for_numbered_cues(mask):
    planner = replace(fitted("fixed set"), cues=list("0123"))
    assert planner.next([1, 2], {}) == "0"
    with pytest.raises(InputError, match="known is a mask"):
        planner.next(mask, {})


def test_a_file_of_parameters_keeps_the_names_of_cues_as_written():
    Path("p.yaml").write_text(
        "shared: &a {2019: 1}\ncosts: {NO: 0.5, 007: 2, 1.10: 3, <<: *a}\nday: 2026-01-02\non: yes"
    )
    given = gather([Path("p.yaml")], [])
    assert given["costs"] == {"NO": 0.5, "007": 2, "1.10": 3, "2019": 1}
    assert (given["day"], given["on"]) == ("2026-01-02", True)
