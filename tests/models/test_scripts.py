"""`py:`, and through it what every backbone that pays for each pair does."""

import json
import os
import shlex
import sys
import time
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

from cvu import InputError, start
from cvu.backbones.opening import parse
from cvu.study import designs

SCORER = """
import os, time, zlib

def score(pictures, texts):
    with open("calls.txt", "a") as calls:
        print(len(pictures), len(texts), file=calls)
    if len(open("calls.txt").readlines()) == int(os.environ.get("STOP_AT", 0)):
        time.sleep(float(os.environ.get("HANG", 0)))
        raise ConnectionError("the server went away")
    return [[zlib.crc32(picture.tobytes() + text.encode()) % 997 / 50 - 10 for text in texts] for picture in pictures]
"""
MINE = "mine=py:scorer.py:score"


@pytest.fixture(autouse=True)
def scorer(empty_store_and_folder):
    Path("scorer.py").write_text(SCORER)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text.format(score="def score(p, t): return [[K] * len(t)]"))
        os.utime(name, (1e9, 1e9))


def calls():
    """The sizes of the calls since the last look, other than the spot checks."""
    path = Path("calls.txt")
    made = [tuple(map(int, line.split())) for line in path.read_text().splitlines()] if path.exists() else []
    path.unlink(missing_ok=True)
    return [size for size in made if size != (3, 4)]


def logits(study, backbone=MINE, **parameters):
    (scores,) = start(backbone, study, **parameters).scores.values()
    return scores.logit


def test_it_scores_the_primary_wording_and_the_probes_once_and_more_on_request(small, capsys):
    assert start(MINE, small).scores["mine"].templates == ["T1"]
    assert sorted(calls()) == [(1, 12)] * 28 + [(1, 12 + 7)] * 7  # only the isolated views get the probes
    assert "mine has 469 pairs to score" in (printed := capsys.readouterr().err)
    assert printed.index("will take under two minutes") < printed.index("469/469")
    start(MINE, small, seed=3)
    assert calls() == []
    start(MINE, small, wordings="all", batch_size=20)
    assert calls() == [(20, 12), (15, 12)]
    assert start(MINE, small).scores["mine"].templates == ["T1", "T2"]
    assert start(MINE, small, wordings="T1").scores["mine"].templates == ["T1"]
    assert calls() == []


def test_blocks_give_what_one_call_gives(small):
    namespace = {}
    exec(SCORER, namespace)
    stored, whole = logits(small, wordings="all", batch_size=4), logits(small, namespace["score"])
    used = np.isfinite(stored)
    assert used.sum() == 35 * 24 + 7 * 7
    np.testing.assert_array_equal(stored[used], whole[used])


def test_a_failure_is_named_and_the_next_run_resumes(small, monkeypatch):
    monkeypatch.setenv("STOP_AT", "11")
    with pytest.raises(InputError, match=r"mine raised ConnectionError\('the server went away'\) at line 9 of scorer"):
        logits(small)
    monkeypatch.delenv("STOP_AT")
    calls()
    logits(small)
    assert len(calls()) == 35 - 9  # one call was the spot check


@pytest.mark.slow
def test_kill_9_loses_only_the_picture_in_hand(small, spawn, monkeypatch):
    with monkeypatch.context() as hanging:
        hanging.setenv("STOP_AT", "6")
        hanging.setenv("HANG", "600")
        process = spawn("score", "-p", "backbones", MINE, "-p", "study", small)
    while process.poll() is None and not (
        Path("calls.txt").exists() and Path("calls.txt").read_text().count("\n") == 6
    ):
        time.sleep(0.05)
    process.kill()
    process.wait()
    calls()
    logits(small)
    assert len(calls()) == 35 - 5


def test_a_damaged_shard_is_scored_again(small):
    expected = logits(small)
    calls()
    next(Path("store/pairs").rglob("*.npz")).write_bytes(b"cut")
    np.testing.assert_array_equal(logits(small), expected)
    assert len(calls()) == 1


@pytest.mark.parametrize(
    ("backbone", "files"),
    [
        ("py:one.py:score", {"one.py": "K = 1\n{score}"}),
        ("py:one.py:score", {"one.py": "from helper import K\n{score}", "helper.py": "K = 1"}),
        ("py:a/one.py:score", {"a/one.py": "from lab import b\nK = b.K\n{score}", "a/lab/b.py": "K = 1"}),
        ("py:lab.one:score", {"lab/one.py": "from .b import K\n{score}", "lab/b.py": "K = 1", "lab/__init__.py": ""}),
        ("py:lab:score", {"lab/__init__.py": "from lab.b import score", "lab/b.py": "K = 1\n{score}"}),
        ("py:a.py:f", {"a.py": "def f(p, t): import helper; return [[helper.K] * len(t)]", "helper.py": "K = 1"}),
    ],
    ids=["itself", "helper", "namespace", "relative", "package", "late"],
)  # fmt: skip
def test_a_changed_function_does_not_get_its_old_scores(small, backbone, files):
    """The edit keeps the size and the time of the file, which is all that Python's bytecode goes by."""
    for k in (1, 2):
        write({name: text.replace("K = 1", f"K = {k}") for name, text in files.items()})
        assert logits(small, backbone)[0, 0] == k


def test_scorers_in_two_folders_share_neither_helpers_nor_scores(small, monkeypatch):
    beside = "import pathlib\nK = int(pathlib.Path(__file__).with_name('k.txt').read_text())\n{score}"
    for k in (1, 2):
        write({f"{k}/a.py": "from net import K\n{score}", f"{k}/net.py": f"K = {k}", f"{k}/b.py": beside})
        write({f"{k}/k.txt": str(k)})
    monkeypatch.setitem(sys.modules, "net", earlier := ModuleType("net"))
    run = start([f"{name}{k}=py:{k}/{name}.py:score" for name in "ab" for k in (1, 2)], small)
    assert [scores.logit[0, 0] for scores in run.scores.values()] == [1, 2, 1, 2]
    assert sys.modules["net"] is earlier


def test_a_scorer_may_change_the_path_and_the_folder_and_is_freed_afterwards(small, cvu):
    code = """
import os, sys, weakref
os.chdir("lib")
sys.path.insert(0, os.getcwd())
from hidden import K
model = type("Model", (), dict())()
weakref.finalize(model, open, os.path.abspath("../freed"), "w")
def score(p, t): return [[K + len(open("hidden.py").read())] * len(t)]
"""
    write({"lr=0.1 é/a.py": code, "lib/hidden.py": "K = 1"})
    before = Path.cwd(), list(sys.path)
    status, printed = cvu("score", "-p", "backbones", "py:lr=0.1 é/a.py:score", "-p", "study", small.name)
    assert status == 0, printed
    assert (Path.cwd(), sys.path, "hidden" in sys.modules, Path("freed").exists()) == (*before, False, True)
    assert logits(small, "py:lr=0.1 é/a.py:score")[0, 0] == 6
    write({"lib/hidden.py": "K = 20"})  # which no import statement leads to
    with pytest.raises(InputError, match="@v2"):
        logits(small, "py:lr=0.1 é/a.py:score")


def test_an_edit_while_scoring_stops_the_run_before_a_kernel_scores_it_again(small, cvu, no_kernel):
    Path("scorer.py").write_text(SCORER.replace("    return", "    open(__file__, 'a').write('x = 1\\n')\n    return"))
    status, printed = cvu("run", "00", "01", "-p", "backbones", MINE, "-p", "study", small)
    assert (status, "changed while" in printed, len(calls())) == (2, True, 35)


def test_comments_and_line_ends_keep_the_scores_and_a_new_version_does_not(small):
    logits(small)
    calls()
    Path("scorer.py").write_text("\ufeff# é\r\n" + SCORER.replace("\n", "\r\n"), "utf-8", newline="")
    logits(small)
    assert calls() == []
    assert list(start("py:scorer.py:score@v2", small).scores) == ["scorer.score v2"]
    assert len(calls()) == 35


@pytest.mark.parametrize(
    ("backbone", "code", "message"),
    [
        ("py:scorer.py", SCORER, "then a colon and the function"),
        ("py:other.py:score", SCORER, "no file other.py"),
        ("py:no.such:score", SCORER, "no Python module 'no.such'"),
        ("py:scorer.py:scor", SCORER, "no function called scor"),
        (MINE, "score = 3", "no function called score"),
        (MINE, "async def score(pictures, texts): pass", "is async"),
        (MINE, "def score(picture): pass", r"TypeError.*when given \(pictures, texts\)"),
        (MINE, "from . import helper", "py:package.module:function"),
        (MINE, "def score(:", "not valid Python"),
        (MINE, "import no_such_library", "Importing scorer.py raised ModuleNotFoundError.*line 1"),
        (MINE, "raise SystemExit(0)", "raised SystemExit"),
        (MINE, "def score(pictures, texts): return [1.0] * len(texts)", "returned shape"),
        (MINE, "def score(pictures, texts): return [[float('nan')] * len(texts)]", "NaN"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(small, backbone, code, message):
    Path("scorer.py").write_text(code)
    with pytest.raises(InputError, match=message):
        logits(small, backbone)
    assert not list(Path("store").rglob("*.npz"))


def test_a_built_in_design_waits_for_the_command_that_it_names_and_your_own_does_not(small, cvu):
    run = start(MINE, small)
    calls()
    (reason,) = run.vary(designs.restyled, "small objects").not_run
    assert calls() == []
    assert cvu(*shlex.split(reason.partition("To start: cvu ")[2]))[0] == 0
    assert len(calls()) == 35
    assert start(MINE, small).vary(designs.restyled, "small objects")
    assert run.vary(lambda study: study.but(style={"background": "black"}))
    assert "Did you mean 'photographs'" in cvu("score", "--design", "photograph")[1]


@pytest.mark.slow
def test_a_run_scores_no_further_design_and_a_repeat_notices_changes(small, cvu):
    arguments = ["-p", "backbones", f"{MINE},centred:py:scorer.py:score", "-p", "study", small, "-p", "n_boot", 50]
    assert cvu("run", "12", *arguments)[0] == 0
    assert len(calls()) == 35
    assert "cvu score --design" in Path("results/report.html").read_text("utf-8")
    assert list(pd.read_csv("results/tables/style_gamma.csv").backbone.unique()) == ["mine", "centred scorer.score"]
    plain, centred = json.loads(Path("results/provenance.json").read_text())["backbones"]
    assert centred["description"] == f"centred:{plain['description']}" == "centred:py:scorer.py:score"

    repeat = ["run", "03", "--repeat", "results/provenance.json", "--out", "again"]
    assert cvu(*repeat)[0] == 0
    Path("scorer.py").write_text(SCORER.replace("997", "991"))
    assert "Cannot repeat that run" in cvu(*repeat)[1]


def test_the_name_is_the_module_and_the_function():
    assert [parse(text).name for text in ("py:a/b.py:f", "py:pkg.mod:Model.score")] == ["b.f", "pkg.mod.Model.score"]
