"""The Python interface, as a notebook's author meets it."""

import doctest
import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import cvu as package
from cvu import Bootstrap, InputError, analyse, interval, lattice, per_scene, plots, policies, start
from cvu._io.cells import to_csv
from cvu.analysis import contrast, replanning, validity
from cvu.backbones import observers
from cvu.scores import Scores
from cvu.study import designs
from cvu.study.settings import load_study

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.models] if path.parent.name == "adapters" else [])
    for path in sorted(ROOT.glob("cvu/**/*.py"))
    if ">>>" in path.read_text("utf-8")
]


@pytest.mark.filterwarnings("ignore:.*(validity check|one condition)")  # analyse's example
@pytest.mark.parametrize("path", WITH_EXAMPLES)
def test_the_docstrings_examples(path):
    module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))
    failed, attempted = doctest.testmod(module, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert (failed, attempted) == (0, path.read_text("utf-8").count(">>>"))


def test_the_reference_lists_the_public_names_and_each_has_an_example():
    section = (ROOT / "docs/reference.md").read_text("utf-8").partition("\n## Python")[2]
    names = [name for cell in re.findall(r"(?m)^\| (`.*?) \|", section) for name in re.findall(r"`([\w.]+)", cell)]
    assert {name.partition(".")[0] for name in names} == {*package.__all__, "study", "notebook"}
    for name in names:
        in_a_module = name.startswith(("study", "notebook"))
        assert ">>>" in inspect.getdoc(resolve_name(f"cvu.{name}" if in_a_module else f"cvu:{name}")), name


@pytest.mark.slow
def test_importing_changes_no_setting_and_loads_only_what_is_used():
    script = (
        "import sys, cvu.runner.cli; assert 'pandas' not in sys.modules\n"
        "import matplotlib; before = {k: matplotlib.rcParams[k] for k in matplotlib.rcParams if k != 'backend'}\n"
        "from cvu import *; start(backbones='siglip')\n"
        "assert 'torch' not in sys.modules and all(matplotlib.rcParams[k] == v for k, v in before.items())"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_our_figures_keep_their_style_and_leave_the_users_alone():
    with mpl.rc_context({"axes.spines.top": True, "text.parse_math": True}):
        figure = plots.curves(pd.DataFrame({"x": ["a", "$x_1_2$"], "y": [1, 2]}), "x", "y")
        figure.suptitle("$x_1_2$")  # no valid mathematics
        figure.savefig("figure.pdf")
        assert not figure.axes[0].spines["top"].get_visible()
        assert mpl.rcParams["axes.spines.top"]
        assert mpl.rcParams["text.parse_math"]


@pytest.mark.slow
def test_analyse_and_the_notebooks_give_the_same_tables_name_by_name(cvu, no_kernel, small):
    scores = start("siglip", small).scores["siglip"]
    scores.to_frame().to_parquet("mine.parquet")
    options = {"study": small, "epsilon": 0.1, "template": "T2", "n_boot": 50}
    flags = [part for name, value in options.items() for part in ("-p", name, value)]
    assert cvu("run", *range(1, 8), "-p", "backbones", "mine.parquet", *flags)[0] == 0
    tables = analyse(lambda pictures, texts: scores.logit, **options)
    assert len(tables) == 18
    for name, table in tables.items():
        assert to_csv(table) == Path(f"results/tables/{name}.csv").read_bytes(), name


def test_the_gain_that_a_notebook_defines_reaches_all_its_tables(run):
    def one(source, evaluator):
        return np.ones(len(source))

    assert set(replanning.opportunity(run, one).gain) == set(replanning.table5(run, gain=one).gain) == {1}
    assert set(replanning.gain_by_sign(run, gain=one).gain_positive) == {1}


def test_a_study_can_be_given_in_any_form_and_a_seed_overrides_it(small, paper):
    inline = {"scenes_per_regime": 10, "seed": 3}
    expected = paper.but(scenes_per_regime=10, seed=7)
    for study in (inline, "{scenes_per_regime: 10, seed: 3}", paper.but(**inline)):
        assert start(backbones="siglip", study=study, seed=np.int64(7)).study == expected
    first, second = (start(backbones="siglip", study=small, seed=seed) for seed in (0, 1))
    assert first.study == load_study(small).but(seed=0)
    assert not np.array_equal(first.scenes.values, second.scenes.values)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"study": {"sede": 1}}, "study: .*Did you mean 'seed'"),
        ({"study": 7}, "study: should be the path"),
        ({"seed": True}, "seed: should be a number"),
        ({"backbones": [3]}, "a name, a path or a function"),
        ({"backbones": {"lr=1": "siglip"}}, "equals sign"),
        ({"backbones": [lambda *_: 0, lambda *_: 1]}, "two are called 'lambda'"),
        ({"backbones": "function:mine"}, "pass the function itself"),
    ],
)
def test_a_mistake_in_start_is_named(given, message):
    with pytest.raises(InputError, match=message):
        start(**given)


@pytest.fixture
def holed(run):
    """SigLIP's table, less the one pair of the first scene's target and query."""
    scene, logit = run.scenes[[0]], run.scores["siglip"].logit.copy()
    logit[run.stimuli.crop_index(scene, 0b001)[0, scene.target], run.stimuli.query_index(scene, "T2")] = np.nan
    return Scores(run.stimuli, logit)


def test_one_unscored_pair_raises_wherever_it_is_used(run, holed):
    assert (holed.covers("T1"), holed.covers("T2"), holed.lacks("T2")) == (True, False, False)
    partial = run.with_scores({"holed": holed})
    assert contrast.confirmation(partial).gamma.equals(contrast.confirmation(run).gamma[:2])
    for use in (
        lambda: partial.utilities(template="T2"),
        lambda: contrast.wordings(partial),
        lambda: holed.hits(run.scenes, "additive", "T2"),
        lambda: holed.at(*run.stimuli.pairs_of("T2")),
    ):
        with pytest.raises(InputError, match=r"1 pairs are used but have no score .*×"):
            use()


def test_unscored_wordings_and_probes_raise(run):
    asked = run.stimuli.queries_of(["T2"])
    only_t2 = Scores.of_queries(run.stimuli, asked, run.scores["siglip"].logit[:, asked])
    for use in (
        run.with_scores({"mine": only_t2}).utilities,
        lambda: only_t2.spreads("T1"),
        lambda: validity.confusion(only_t2, run.scenes, 0, 0),
        lambda: observers.confused(only_t2),
    ):
        with pytest.raises(InputError, match="have no score"):
            use()
    with pytest.raises(InputError, match="Unknown template"):
        run.utilities(template="T11")


@pytest.mark.parametrize("use", [lambda U: lattice.reversals(U, 0.05), lattice.shifts, policies.greedy])
def test_a_missing_utility_is_never_counted_as_no_reversal(use):
    with pytest.raises(InputError, match="1 NaN"):
        use(np.array([[0, 1, 2, np.nan, 4, 5, 6, 7]]))
    with pytest.raises(InputError, match="every subset"):
        use(np.zeros((2, 7)))


def test_replaced_scores_vary_where_they_can_and_otherwise_say_why(run):
    mixed = run.with_scores({"siglip": run.scores["siglip"], "siglip2": run.scores["siglip2"].scaled(2)})
    assert list(mixed.vary(designs.undesigned).scores) == ["siglip", "siglip2"]
    photos = mixed.vary(designs.photographs)
    assert list(photos.scores) == ["siglip"]
    assert "siglip2 is a finished table" in photos.not_run[0]

    nothing = run.with_scores({"ideal": observers.ideal(run.stimuli)}).vary(designs.photographs)
    with pytest.raises(InputError, match="ideal is a finished table"):
        _ = nothing.stimuli
    with pytest.raises(InputError, match="nothing to measure"):
        per_scene(nothing.utilities(), np.sum)


NINE = -np.log([[9, 2, 4, 2, 5, 1, 1, 1]] * 2)
BOOT = Bootstrap(n_boot=50, seed=0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda U: interval(100 * per_scene(U, lambda u: u[:, 1]), "gain"), "these rows are scenes"),
        (lambda U: interval(BOOT.mean(per_scene(U, lambda u: u[:, 1])), "gain", level=0.95), "percentage"),
        (lambda U: per_scene(U, lambda u: lattice.reversals(u, 0.05)), r"shape \(2, 3\)"),
        (lambda _: plots.intervals(pd.DataFrame({"gain": [1.0], "y": ["a"]}), "gian", "y"), "Did you mean 'gain'"),
    ],
)
def test_a_slip_in_a_notebook_is_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake({("mine", "direct"): NINE})


@pytest.mark.parametrize("form", [np.array, list, pd.Series, lambda mask: np.array(mask, int)])
def test_scenes_are_chosen_by_any_mask_whatever_the_others_hold(form):
    mask = form([True, True, False, False])
    assert BOOT.contrast(pd.DataFrame({"a": [5.0, 7, 1, 3]}), mask)["a"][0] == 4
    assert BOOT.mean(pd.DataFrame({"a": [5.0, 7, np.nan, np.inf]}), mask)["a"][0] == 6


def test_the_difference_of_two_columns_of_draws_has_an_interval():
    draws = BOOT.mean(per_scene({("mine", "direct"): NINE}, lambda u: np.exp(-u[:, :2]), ["none", "color"]))
    table = interval(draws["mine", "direct", "none"] - draws["mine", "direct", "color"], "fewer")
    assert table.round(9).to_dict("records") == [{"fewer": 7, "low": 7, "high": 7}]


def test_one_policy_serves_all_scenes_and_a_cue_taken_twice_is_refused():
    first = policies.first_action(NINE)
    assert policies.second_step(first, policies.by_priority(np.array([[[1, 2, 3]]])), NINE).tolist() == [0, 0]
    assert policies.second_step(first, np.full(NINE.shape, 2), NINE).tolist() == [0, 0]
    with pytest.raises(InputError, match="already has"):
        policies.second_step(first, lattice.deltas(NINE).argmax(-1), NINE)


def test_draws_that_are_standardised_by_the_scenes_are_still_draws():
    values = per_scene({("mine", "direct"): np.array([1.0, 3.0])}, lambda u: u)
    assert interval(BOOT.mean(values) / values.std(ddof=0), "effect").effect.tolist() == [2]
