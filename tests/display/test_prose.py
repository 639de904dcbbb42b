"""How a notebook writes numbers, and what it does where something was not run."""

import os
import sys

import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from scipy.stats import binomtest
from traitlets.config import Config

from cvu import Bootstrap, InputError, interval
from cvu._kernel.skipping import NotRun
from cvu.display.prose import extent
from cvu.display.tables import readable
from cvu.notebook import needs


def test_a_dash_never_meets_a_minus_sign():
    assert [extent(values, 0, "%") for values in ([3, 8], [-3, 8], [-8, -3], [3, 3.1])] == [
        "3–8%",
        "−3 to 8%",
        "−8 to −3%",
        "3%",
    ]


@pytest.mark.parametrize("level", [95, 99])
def test_a_rate_of_0_or_100_gets_the_exact_bound_and_no_other_changes(level):
    draws = Bootstrap(200, 0).mean(pd.DataFrame({"none": [0] * 40, "some": [0, 100] * 20, "all": [100] * 40}))
    plain, exact = interval(draws, "rate", level=level), interval(draws, "rate", level=level, trials=40)
    for row, successes in [(0, 0), (2, 40)]:
        ends = binomtest(successes, 40).proportion_ci(level / 100)
        assert [exact.low[row], exact.high[row]] == pytest.approx([100 * ends.low, 100 * ends.high])
    assert exact.loc[1].equals(plain.loc[1])


def test_a_constant_is_printed_without_an_interval():
    table = pd.DataFrame({"policy": ["a", "b"], "gain": [0.5, 0.5], "low": [0.5, 0.4], "high": [0.5, 0.6]})
    assert list(readable(table).iloc[:, 1]) == ["0.500", "0.500 [0.400, 0.600]"]


@pytest.fixture
def cells(capsys, monkeypatch, tmp_path):
    """Run cells in a shell, and give its variables and what it showed."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))

    def run(*sources):
        for source in sources:
            shell.run_cell(source).raise_error()
        return shell.user_ns, capsys.readouterr().out

    run("from cvu.notebook import needs; import pandas as pd")
    yield run
    InteractiveShell.clear_instance()


def test_only_the_cells_that_need_it_are_skipped_and_a_rerun_brings_them_back(cells):
    notebook = [
        "k = 10; table = needs(pd.DataFrame({'a': rows}), 'It has no rows.')",
        "total = sum(k for k in table.a)\ndef double(): return 2 * total",
        "result = double()",
        "apart = k + 1",
    ]
    variables, shown = cells("rows = []", *notebook)
    assert (shown.count("Not run: It has no rows."), shown.count("Skipped")) == (1, 1)
    assert (bool(variables["result"]), variables["apart"]) == (False, 11)

    variables, shown = cells("rows = [1, 2]", *notebook)
    assert (variables["result"], shown) == (6, "")

    variables, _ = cells("rows = []", *notebook)
    assert not variables["result"]  # no stale value


def test_a_script_cannot_go_on_with_what_was_not_run(run, capsys):
    missing = needs(run.with_scores({}), "My design")
    with pytest.raises(InputError, match="not run"):
        missing.utilities()
    assert needs(run, "My design") is run


def test_a_skipped_cell_keeps_its_imports_and_names_what_it_lacked(cells):
    variables, shown = cells(
        "import math; from os import sep; extra = needs([], 'There is nothing extra.')",
        "import math, string, absent_module\nfrom json import dumps\nif extra:\n    from os import sep\nmath.x = 1",
        "text = dumps(math.sqrt(4)) + string.digits[0] + sep",
    )
    assert (variables["text"], bool(variables["absent_module"])) == (f"2.00{os.sep}", False)
    assert "Skipped, since “extra” was not computed." in shown


@pytest.mark.parametrize(
    "skipped",
    [
        "table = dict(extra)",
        "table |= extra",
        "table['x'] = extra[0]",
        "first, *table = extra",
        "for table in extra: pass",
        "def table(): return extra",
        "extra = extra + [1]; table = {}",
        "extra = [extra[k] for k in range(2)]; table = {}",
    ],
)
@pytest.mark.parametrize("later", ["saved = table", "table = {**table}; saved = table", "saved = [table for _ in 'a']"])
def test_no_old_value_stands_in_for_one_that_a_skipped_cell_would_have_set(cells, skipped, later):
    variables, _ = cells("table = {'x': 1}", "extra = needs([])", skipped, later)
    assert isinstance(variables["saved"], NotRun)


@pytest.mark.parametrize(
    "later",
    [
        "table = 2; saved = table",
        "for table in [2]: saved = table",
        "saved = max(table for table in [2])",
        "def f(table): return table\nsaved = f(2)",
        "def f(): return table\ntable = 2; saved = f()",
    ],
)
def test_a_cell_that_sets_the_name_afresh_runs(cells, later):
    assert cells("table = 1", "extra = needs([])", "table = sum(extra)", later)[0]["saved"] == 2


def test_a_cell_that_is_skipped_on_a_rerun_keeps_no_old_result(cells):
    notebook = ["table = needs(rows)", "total = sum(table)"]
    assert cells("rows = [1, 2]", *notebook)[0]["total"] == 3
    assert not cells("rows = []", *notebook)[0]["total"]


def test_a_dictionary_only_lacks_the_entry_that_a_skipped_cell_would_have_added(cells):
    variables, _ = cells("found = {'a': 1}", "extra = needs([])", "found['b'] = extra[0]", "names = list(found)")
    assert variables["names"] == ["a"]
