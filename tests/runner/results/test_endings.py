"""What a kernel records of itself: whether it has finished, and nothing that a person typed. No kernel is started."""

from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell
from small_notebooks import IMPORTS, START, contents, notebook, record, table, value

FIRST, SECOND = IMPORTS + table(1), table(2, "'u'")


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
def test_a_run_is_unfinished_until_its_last_cell_has_succeeded(as_a_kernel, cvu, cells):
    with as_a_kernel(cells) as run:
        run(*cells[:-1])
        status, printed = cvu("collect", "all", "saved")
        assert (status, "In saved, a was stopped before its end" in printed) == (2, True)
        run(cells[-1])
    assert (cvu("collect", "all", "saved")[0], Path("saved/earlier").exists()) == (0, False)


@pytest.mark.parametrize(("error", "status"), [("ValueError", 0), ("KeyboardInterrupt", 2)])
def test_a_last_cell_may_fail_if_it_is_tagged_so_but_not_be_interrupted(as_a_kernel, cvu, error, status):
    never_run = [tagged("x = 1", "skip-execution"), " ", new_markdown_cell("The end.")]
    with as_a_kernel([FIRST, tagged(f"raise {error}", "raises-exception"), *never_run]) as run:
        run(FIRST, f"raise {error}")
    assert cvu("collect", "all", "saved")[0] == status


def test_a_run_without_a_notebook_that_another_has_is_told_what_it_lacks(cvu, no_kernel):
    notebook("a.py", FIRST), notebook("b.py", SECOND)
    assert cvu("run", "a.py", "b.py", "--out", "both")[0] == cvu("run", "a.py", "--out", "one")[0] == 0
    assert "one may not have finished" in cvu("collect", "all", "both", "one")[1]


def test_a_rerun_that_is_stopped_leaves_a_finished_run_as_it_was(as_a_kernel):
    cells = [FIRST, SECOND, "x = 1"]
    with as_a_kernel(cells) as run:
        run(*cells)
    before = contents("saved")
    for n_cells in (1, 2, 3):
        with as_a_kernel(cells) as run:
            run(*cells[:n_cells])
        assert contents("saved") == before


def test_a_notebook_that_has_only_begun_moves_no_result_until_it_has_one(as_a_kernel, cvu, no_kernel):
    Path("b.py").write_text(IMPORTS + START + SECOND)
    assert cvu("run", "b.py", "--out", "saved")[0] == 0
    cells = [IMPORTS + "run = start(epsilon=0.3)", table(1)]
    with as_a_kernel(cells) as run:
        run(cells[0])
        assert (value("saved/tables/u.csv"), Path("saved/report.html").exists()) == (2, True)
        run(cells[1])
    assert (list(record("saved")["executed"]), value("saved/earlier/1/tables/u.csv")) == (["a"], 2)


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_run_whose_end_is_unknown_is_collected_and_told_what_it_lacks(as_a_kernel, cvu, is_typed):
    for out, source, cells in [("whole", [FIRST, SECOND], [FIRST, SECOND]), ("short", [FIRST], [FIRST])]:
        with as_a_kernel(source, out=out) as run:
            run(*cells)
    with as_a_kernel(out="unknown", is_typed=is_typed) as run:
        run(FIRST)
    status, printed = cvu("collect", "all", "whole", "short", "unknown")
    assert (status, printed.count("may not have finished")) == (0, 1)
    assert "unknown may not have finished. It lacks what other runs have: tables/u.csv." in printed


def test_nothing_that_a_person_typed_is_recorded(as_a_kernel, cvu):
    for out, key in [("saved", "MADEUP"), ("other", "OTHER")]:
        with as_a_kernel(out=out, is_typed=True) as run:
            run(f"key = '{key}'", FIRST)
    assert contents("saved") == contents("other")
    status, printed = cvu("run", "--repeat", "saved/provenance.json")
    assert (status, "typed by hand" in printed) == (2, True)
