"""No verdict in noise, on twins, on a negligible effect, or on a backbone that fails the validity check."""

import json
import re
from pathlib import Path

import null_worlds
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import stats
from test_evidence import analyse, noisy, verdicts
from utility_tables import additive

import cvu as package
from cvu import Bootstrap, interval, start
from cvu.analysis import contrast, paper
from cvu.display.answers import verdict
from cvu.display.columns import NATS
from cvu.evidence import findings
from cvu.scores import MODES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
REVERSING, STEADY = np.array([0, 3, 2, 3, 1, 4, 3, 4.0]), np.array([0, 3, 2, 5, 1, 4, 3, 6.0])


@pytest.mark.parametrize(
    "world", ["3 clusters", "In each group, one cluster of 100 and 19 of one", "5 class folders of 20"]
)
def test_too_few_clusters_give_means_alone(world):
    tables = package.analyse_utilities(null_worlds.NULLS[world](np.random.RandomState(0)), n_boot=200)
    assert verdicts(tables) == ["No verdict"] * 2 and "too small" in findings.on_reversals(tables).verdict.grounds
    for table in tables.values():
        assert table.filter(regex="low$|high$").isna().all().all() and not table.filter(["clear"]).any().any()
    assert tables["utility_shapley"].shapley.notna().all()


@pytest.mark.slow
def test_verdicts_are_rare_in_noise_and_common_where_a_gain_is_planted():
    assert null_worlds.shares(null_worlds.NULLS["10 clusters"], runs=30).max() <= 10
    assert null_worlds.shares(null_worlds.planted, runs=20)["pays"] >= 70


def test_with_ten_clusters_an_interval_has_its_level_only_once_it_is_widened():
    draws = Bootstrap(2000, 0).mean(pd.DataFrame(np.random.RandomState(0).normal(size=(10, 2000))))
    plain, widened = (interval(draws, "x", clusters=n).eval("low > 0 or high < 0").mean() for n in (None, 10))
    assert 0.035 < widened < 0.065 < 0.08 < plain


@pytest.mark.parametrize("twin", [lambda U: U, lambda U: (2 * U + 1).round(2), lambda U: np.exp(U / 2)])
def test_twins_are_named_and_confirm_nothing(twin):
    U = noisy(additive(40, 3))["x"]
    U[:, 0] = 0
    with pytest.warns(UserWarning, match=r"twins.*\(x and y\)"):
        tables = analyse({"x": U, "y": twin(U)}, group=np.arange(40) % 2)
    assert verdicts(tables) == ["No verdict"] * 2 and tables["utility_replication"].empty
    for name in ("replanning", "regret", "groups", "contrast"):
        assert not tables[f"utility_{name}"].independent.any()


def test_a_centred_backbone_is_a_twin_of_both_modes_in_a_saved_table():
    table = package.search_photos(backbones="siglip,centred:siglip", study={"scenes_per_regime": 2}).utilities(MODES)
    assert not package.analyse_utilities(table, n_boot=10)["utility_replanning"].independent.any()


def test_a_conditions_own_gain_is_marked_and_is_never_clear():
    table = analyse(noisy(np.tile(REVERSING, (40, 1)), 0.1))["utility_replanning"]
    assert (table.low > 0.5).all()
    assert list(table.independent) == list(table.clear) == list(table.source != table.target)


@pytest.mark.parametrize("n", [20, 2000])
def test_one_reversal_is_too_few(n):
    tables = analyse(noisy(np.array([REVERSING, *[STEADY] * (n - 1)]), 0.01))
    _, found, numbers = findings.on_reversals(tables)
    assert str(found).startswith("No verdict. The swaps are too few.") and numbers["Swaps in each condition"] == "1"
    assert tables["utility_replication"].low.isna().all()


def test_an_effect_under_the_margin_is_negligible():
    bits, rng = np.arange(8)[:, None] >> np.arange(3) & 1, np.random.RandomState(0)
    small = np.array([REVERSING[bits @ (1 << rng.permutation(3))] for _ in range(60)])
    tables = analyse(noisy(null_worlds.SIZE + small / 100, 0.001))
    _, found, numbers = findings.on_replanning(tables, NATS)
    assert (found.word, list(numbers.values())[2:]) == ("No", ["2 of 2", "0 of 2"])  # negligible; whole orders
    assert (findings.across(tables["utility_replanning"]).low > 0).all()


def test_gamma_has_exact_bounds_where_no_resample_differs():
    positive = np.arange(8) < 4
    table = contrast.gamma(pd.DataFrame({"none": [0] * 8, "all": 100 * positive}), positive, Bootstrap(200, 0))
    assert [-table.low[0], table.high[0]] == pytest.approx([100 * stats.binomtest(0, 4).proportion_ci().high] * 2)
    likeliest = (1 + table.low[1] / 100) / 2  # of the rates that are this far apart, to give 4 of 4 and 0 of 4
    assert (likeliest**8, table.high[1]) == pytest.approx((0.025, 100))


def test_an_invalid_backbone_gets_no_verdict_and_takes_none_from_a_valid_one(small):
    both, alone = (start(backbones, small, n_boot=50) for backbones in ("siglip,synthetic:noise", "siglip"))
    claims, expected = (paper.verdicts(run, paper.tables(run)).set_index("backbone").verdict for run in (both, alone))
    assert set(claims["noise (synthetic)"]) == {paper.NOT_RUN}
    assert list(claims["siglip"]) == list(expected["siglip"])
    table = contrast.pair_level(both)
    assert verdict(table, table.backbone == "siglip").word == "Yes"
    assert verdict(table.query("backbone != 'siglip'"), [True] * 4).word == "No verdict"


def test_a_users_own_column_called_valid_is_left_alone(capsys):
    start(n_boot=10)
    package.show(pd.DataFrame({"backbone": ["siglip"], "valid": [False]}), "t", "Mine.")
    assert capsys.readouterr().out.endswith("Mine.\nbackbone | valid\nsiglip | no\n")


def words_in(page):
    """The verdict of each answer on a page."""
    return [each.text for each in BeautifulSoup(page, "html.parser").select(".answer br + b")]


@pytest.fixture
def report(cvu, no_kernel):
    def run(*notebooks, **parameters):
        Path("p.yaml").write_text(json.dumps({"backbones": "siglip", "n_boot": 100} | parameters))
        status, printed = cvu("run", *notebooks, "-f", "p.yaml")
        assert status == 0, printed
        return Path("results/report.html").read_text("utf-8")

    return run


@pytest.mark.slow
def test_constant_scores_are_marked_in_every_table_and_get_no_verdict(report, small):
    Path("s.py").write_text("def f(pictures, texts): return [[0] * len(texts)] * len(pictures)")
    page = report("02", "06", "07", "10", backbones="py:s.py:f", study=str(small))
    assert set(words_in(page)) == {"No verdict"} and "n/a%" not in page
    for name in ("table1", "table5", "wordings", "rules_by_scenes"):
        assert set(pd.read_csv(f"results/tables/{name}.csv").valid) == {False}


@pytest.mark.slow
def test_eight_scenes_and_a_huge_margin_give_bounds_and_no_effect_to_test(report):
    summary = report("02", "03", "08", "17", epsilon=100, study={"scenes_per_regime": 2}).partition("<nav")[0]
    assert "too wide to decide" in summary and "presumes an effect" in summary and "Yes" not in words_in(summary)
    for name in ("table1", "table3", "epsilon_sweep"):
        assert pd.read_csv(f"results/tables/{name}.csv").eval("high - low > 10").all(), name
    assert pd.read_csv("results/tables/model_measures.csv").query("measure == 'Γ (pp)'").high.min() > 50


@pytest.mark.slow
def test_four_candidates_leave_a_control_undecided_and_a_design_wanting_more(report):
    regimes = {"some": {"oracle": "positive"}, "none": {"oracle": "negative"}}
    page = report("05", "11", study={"candidates": 4, "scenes_per_regime": 15, "regimes": regimes})
    assert "too wide to decide" in page and "Role balance. This built-in design needs more" in page


@pytest.mark.slow
def test_the_conclusions_claim_nothing_for_noise(report):
    page = report("99", backbones="synthetic:noise", generative="synthetic:noise@2", study={"scenes_per_regime": 25})
    assert set(words_in(page)) == {"No verdict"}
    answers = pd.read_csv("results/tables/answers.csv")
    assert len(answers) == 6 and answers.answer.str.startswith("No verdict").all()
    in_view = BeautifulSoup(page, "html.parser")
    for fold in in_view.select("details"):
        fold.extract()
    assert "SigLIP" not in re.sub(r"Not run:.*", "", in_view.text) and "SmolVLM" not in in_view.text
