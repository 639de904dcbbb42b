"""The paper needs only the core."""

import subprocess
import sys

import pytest

from cvu._io.files import NOTEBOOKS

TOOLS = {"models", "evidence", "photos", "runner"}
RUN_AND_LIST_MODULES = """
import runpy, sys
for path in sys.argv[1:]:
    runpy.run_path(path)
print(*sys.modules)
"""


def modules_after(*notebooks):
    command = [sys.executable, "-c", RUN_AND_LIST_MODULES, *notebooks]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stdout.splitlines()[-1].split()


def tools_among(modules):
    return TOOLS & {name.split(".")[1] for name in modules if name.startswith("cvu.")}


@pytest.mark.slow
def test_the_papers_notebooks_load_no_tool():
    printed, modules = modules_after(*sorted(NOTEBOOKS.glob("0[0-7]_*.py")))
    assert all(f"Table {number}." in printed for number in range(1, 6))
    assert tools_among(modules) == set()
    assert not {"cvu._io.tables", "torch", "papermill"} & set(modules)


@pytest.mark.slow
def test_a_tool_is_loaded_when_it_is_asked_for(tmp_path, monkeypatch):
    script = tmp_path / "script.py"
    script.write_text("import cvu\ncvu.start(lambda a, b: [[0] * len(b)] * len(a), {'scenes_per_regime': 2})")
    monkeypatch.setenv("CVU_OUTPUT", "saved")
    assert tools_among(modules_after(script)[1]) == {"models", "runner"}
