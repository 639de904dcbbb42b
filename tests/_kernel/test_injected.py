"""A parameter that papermill injects in vain is refused, whether or not results are saved. No kernel is started."""

from pathlib import Path

import jupytext
import pytest
from papermill.parameterize import parameterize_notebook
from small_notebooks import IMPORTS, SETTINGS, START, notebook, record, table, value

FIRST = IMPORTS + table(1)


def with_parameters(source, given):
    """The cells as papermill would send them."""
    node = jupytext.read(source)
    node.metadata.papermill = {}
    for cell in node.cells:
        cell.metadata.setdefault("tags", [])
    return [cell.source for cell in parameterize_notebook(node, given, kernel_name="python3", language="python").cells]


@pytest.mark.parametrize("out", ["saved", ""])
@pytest.mark.parametrize(
    ("parameters", "given", "message"),
    [
        (SETTINGS, {"backbone": "mine.csv"}, "Did you mean 'backbones'"),
        ("flag = True", {"flag": "false"}, "Write False"),
        (SETTINGS, {"seed": 7}, "would ignore seed"),
        (SETTINGS, {"epsilon": -1}, "epsilon: "),
        ('j = 1\n# %% tags=["parameters"]\nk = 0.5', {"k": 0.7}, "Unknown parameter 'k'"),
    ],
)
def test_a_parameter_that_would_do_nothing_is_refused(as_a_kernel, parameters, given, message, out):
    source = notebook("a.py", START + table(1), parameters)
    with as_a_kernel(jupytext.read(source).cells, out=out) as run:
        assert message in str(run(*with_parameters(source, given))[-1])
    assert not Path("saved").exists()


def test_a_notebooks_own_cell_may_look_like_papermills(as_a_kernel):
    cells = [SETTINGS, IMPORTS, "# Parameters\nk = 3", START + table("k")]
    with as_a_kernel(cells) as run:
        assert not any(run(*cells))
    assert (value("saved/tables/t.csv"), record("saved")["executed"]["a"]["parameters"]) == (3, {})


def test_papermills_paths_are_no_parameters(as_a_kernel):
    with as_a_kernel(["k = 1", FIRST]) as run:
        assert not any(run("k = 1", '# Parameters\nk = 2\nPAPERMILL_OUTPUT_PATH = "out.ipynb"\n', FIRST))
    assert record("saved")["executed"]["a"]["parameters"] == {"k": 2}


def test_without_a_source_a_mistyped_parameter_of_the_notebooks_own_is_refused(as_a_kernel):
    with as_a_kernel() as run:
        assert "Did you mean 'depth'" in str(run("depth = 1", "# Parameters\ndeph = 2\n", FIRST)[-1])


@pytest.mark.parametrize("before", [[], ["import math"]])
def test_without_a_source_a_cell_that_follows_no_parameters_is_the_notebooks_own(as_a_kernel, before):
    with as_a_kernel() as run:
        assert not any(run(*before, "# Parameters\nk = 3", FIRST))


def test_a_wrong_value_is_refused_even_if_it_reaches_no_run_and_nothing_is_saved(as_a_kernel):
    with as_a_kernel(out="") as run:
        assert "epsilon" in str(run("epsilon = 0.05", "# Parameters\nepsilon = -1\n", FIRST)[-1])
