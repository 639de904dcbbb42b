"""What a kernel records of itself: whether it has finished, and nothing that a person typed. No kernel is started."""

import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
import psutil
import pytest
from IPython.core.interactiveshell import InteractiveShell
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from small_notebooks import IMPORTS, START, contents, notebook, record, table, value
from traitlets.config import Config

from cvu import recorder

FIRST, SECOND = IMPORTS + table(1), table(2, "'u'")


@pytest.fixture
def kernel(monkeypatch):
    """Gives a function that runs cells. With a `source`, that is on the command line of the kernel's parent."""

    @contextmanager
    def start(source=None, *, out="saved", is_typed=False):
        if source:
            cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in source]
            nbformat.write(new_notebook(cells=cells), "a.ipynb")
        with monkeypatch.context() as patch:
            patch.setenv("CVU_OUTPUT", out)
            patch.setattr(psutil.Process, "cmdline", lambda _: ["papermill", "a.ipynb"] if source else [])
            patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell takes its place
            shell = InteractiveShell.instance(config=Config(HistoryManager={"hist_file": ":memory:"}))
            shell.parent_header = {"content": {"allow_stdin": is_typed}}
            try:
                yield lambda *cells: [shell.run_cell(cell, store_history=True).error_in_exec for cell in cells]
            finally:
                InteractiveShell.clear_instance()
                recorder._recorder_for.cache_clear()

    return start


def tagged(code, tag):
    return new_code_cell(code, metadata={"tags": [tag]})


@pytest.mark.parametrize(
    "cells",
    [
        [FIRST, SECOND],
        [FIRST, "x = 1", SECOND, "x = 1"],
        ["x = 1", FIRST, "x = 1", "x = 1"],
        [IMPORTS + "run = start(n_boot=20)", "x = 1", SECOND],
    ],
    ids=["plain", "twins", "triplets", "before any table"],
)
def test_a_run_is_unfinished_until_its_last_cell_has_succeeded(kernel, cvu, cells):
    with kernel(cells) as run:
        run(*cells[:-1])
        status, printed = cvu("collect", "all", "saved")
        assert (status, "In saved, a was stopped before its end" in printed) == (2, True)
        run(cells[-1])
    assert (cvu("collect", "all", "saved")[0], Path("saved/earlier").exists()) == (0, False)


@pytest.mark.parametrize(("error", "status"), [("ValueError", 0), ("KeyboardInterrupt", 2)])
def test_a_last_cell_may_fail_if_it_is_tagged_so_but_not_be_interrupted(kernel, cvu, error, status):
    never_run = [tagged("x = 1", "skip-execution"), " ", new_markdown_cell("The end.")]
    with kernel([FIRST, tagged(f"raise {error}", "raises-exception"), *never_run]) as run:
        run(FIRST, f"raise {error}")
    assert cvu("collect", "all", "saved")[0] == status


def test_a_run_without_a_notebook_that_another_has_is_told_what_it_lacks(cvu, no_kernel):
    notebook("a.py", FIRST), notebook("b.py", SECOND)
    assert cvu("run", "a.py", "b.py", "--out", "both")[0] == cvu("run", "a.py", "--out", "one")[0] == 0
    assert "one may not have finished" in cvu("collect", "all", "both", "one")[1]


def test_a_rerun_that_is_stopped_leaves_a_finished_run_as_it_was(kernel):
    cells = [FIRST, SECOND, "x = 1"]
    with kernel(cells) as run:
        run(*cells)
    before = contents("saved")
    for n_cells in (1, 2, 3):
        with kernel(cells) as run:
            run(*cells[:n_cells])
        assert contents("saved") == before


def test_a_notebook_that_has_only_begun_moves_no_result_until_it_has_one(kernel, cvu, no_kernel):
    Path("b.py").write_text(IMPORTS + START + SECOND)
    assert cvu("run", "b.py", "--out", "saved")[0] == 0
    cells = [IMPORTS + "run = start(epsilon=0.3)", table(1)]
    with kernel(cells) as run:
        run(cells[0])
        assert (value("saved/tables/u.csv"), Path("saved/report.html").exists()) == (2, True)
        run(cells[1])
    assert (list(record("saved")["executed"]), value("saved/earlier/1/tables/u.csv")) == (["a"], 2)


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_run_whose_end_is_unknown_is_collected_and_told_what_it_lacks(kernel, cvu, is_typed):
    for out, source, cells in [("whole", [FIRST, SECOND], [FIRST, SECOND]), ("short", [FIRST], [FIRST])]:
        with kernel(source, out=out) as run:
            run(*cells)
    with kernel(out="unknown", is_typed=is_typed) as run:
        run(FIRST)
    status, printed = cvu("collect", "all", "whole", "short", "unknown")
    assert (status, printed.count("may not have finished")) == (0, 1)
    assert "unknown may not have finished. It lacks what other runs have: tables/u.csv." in printed


def test_nothing_that_a_person_typed_is_recorded(kernel, cvu):
    for out, key in [("saved", "MADEUP"), ("other", "OTHER")]:
        with kernel(out=out, is_typed=True) as run:
            run(f"key = '{key}'", FIRST)
    assert contents("saved") == contents("other")
    status, printed = cvu("run", "--repeat", "saved/provenance.json")
    assert (status, "typed by hand" in printed) == (2, True)


def test_papermills_paths_are_no_parameters(kernel):
    with kernel(["k = 1", FIRST]) as run:
        assert not any(run("k = 1", '# Parameters\nk = 2\nPAPERMILL_OUTPUT_PATH = "out.ipynb"\n', FIRST))
    assert record("saved")["executed"]["a"]["parameters"] == {"k": 2}


def test_without_a_source_a_mistyped_parameter_of_the_notebooks_own_is_refused(kernel):
    with kernel() as run:
        assert "Did you mean 'depth'" in str(run("depth = 1", "# Parameters\ndeph = 2\n", FIRST)[-1])


@pytest.mark.parametrize("before", [[], ["import math"]])
def test_without_a_source_a_cell_that_follows_no_parameters_is_the_notebooks_own(kernel, before):
    with kernel() as run:
        assert not any(run(*before, "# Parameters\nk = 3", FIRST))
