"""A rerun is what it says, also after its project has moved. No secret or home path is written out."""

import shutil
import signal
from pathlib import Path

import jupytext
import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from small_notebooks import IMPORTS, SETTINGS, START, contents, notebook, record, table, value, wait_for
from utility_tables import additive, long_table

from cvu._io.files import NOTEBOOKS
from cvu.runner.results.private import is_secret

REPEAT = ("run", "--repeat", "results/provenance.json", "--out", "again")
GAMMA = "from cvu.analysis import contrast\nshow(contrast.wordings(run), 'wordings', 'Γ.')\n"
READS = "from cvu import read_utilities\n"
STUDY = SETTINGS + "study = None\nwordings = None\nseed = None\n"
SCORER = """\
import numpy as np
def score(pictures, texts):
    open("calls", "a").write("x" * len(pictures) * len(texts))
    rgb = np.array([np.asarray(picture).mean((0, 1)) for picture in pictures])
    asked = np.array([[word in text.split() for word in ("red", "green", "blue")] for text in texts])
    return (rgb - rgb.mean(1, keepdims=True)) @ asked.T / 5
"""


def tables(folder):
    return {name: content for name, content in contents(folder).items() if name.startswith("tables")}


def with_cells(*cells):
    made = [new_code_cell(code, metadata={"tags": [tag] if tag else []}) for tag, code in cells]
    nbformat.write(new_notebook(cells=made), "a.ipynb")
    return "a.ipynb"


def test_a_parameter_of_a_second_parameter_cell_takes_effect(cvu, no_kernel):
    source = with_cells(("parameters", "epsilon = 0.05"), ("parameters", "k = 0.5"), ("", IMPORTS + START + table("k")))
    assert cvu("run", source, "-p", "k", 0.7, "-p", "epsilon", 0.1)[0] == 0
    assert (value("results/tables/t.csv"), record()["parameters"]["epsilon"]) == (0.7, 0.1)


def test_what_papermill_injected_earlier_is_dropped(cvu, no_kernel):
    stale = ("injected-parameters", "# Parameters\nk = 0.9")
    assert cvu("run", with_cells(("parameters", "k = 0.5"), stale, ("", IMPORTS + table("k"))))[0] == 0
    assert value("results/tables/t.csv") == 0.5


@pytest.mark.parametrize("suffix", [".py", ".ipynb"])
def test_a_number_never_runs_the_stale_half_of_a_pair(cvu, no_kernel, monkeypatch, suffix):
    Path("ours").mkdir()
    for path in NOTEBOOKS.glob("02_*"):
        shutil.copy(path, "ours")
    monkeypatch.setattr("cvu.runner.cli.notebooks.NOTEBOOKS", Path("ours"))
    edited = Path(f"ours/02_confirmation{suffix}")
    edited.write_text(edited.read_text("utf-8").replace("n_boot: int = 10_000", "n_boot: int = 20"), "utf-8")
    status, printed = cvu("run", 2)
    assert (status, "the one that you edited" in printed) == (2, True)
    assert (cvu("run", edited)[0], record()["parameters"]["n_boot"]) == (0, 20)


def test_a_seed_goes_to_every_notebook_that_declares_one(cvu, no_kernel):
    notebook("a.py", "start()\n" + table("seed"), "seed = 0")
    notebook("b.py", START + table("run.study.seed", "'u'"), "seed = None")
    assert (cvu("run", "a.py", "b.py", "-p", "seed", 7)[0], cvu(*REPEAT)[0]) == (0, 0)
    assert [value(f"{folder}/tables/{name}.csv") for folder in ("results", "again") for name in "tu"] == [7] * 4
    assert cvu("run", "a.py", "-p", "seed", 8)[0] == 0
    assert value("results/earlier/1/tables/t.csv") == 7


@pytest.mark.parametrize("backbone", ["py:scorer.py:score", "centred:py:scorer.py:score"])
def test_a_repeat_has_the_wordings_of_its_run_whatever_is_stored_now(cvu, no_kernel, small, backbone):
    Path("scorer.py").write_text(SCORER)
    given = ["-p", "study", small, "-p", "backbones", backbone]
    assert cvu("run", notebook("a.py", START + GAMMA, STUDY), *given, "-p", "n_boot", 50)[0] == 0
    assert cvu("score", *given, "-p", "wordings", "all")[0] == 0
    assert (cvu(*REPEAT)[0], tables("again")) == (0, tables("results"))

    assert cvu("run", "a.py", *given, "-p", "n_boot", 50)[0] == 0
    assert set(pd.read_csv("results/tables/wordings.csv").template) == {"T1", "T2"}
    shutil.rmtree("store")
    assert (cvu(*REPEAT)[0], tables("again")) == (0, tables("results"))


@pytest.fixture
def project(cvu, no_kernel, small, monkeypatch):
    """In a home folder, with a file of each kind, run once. Gives the command, and a function that moves it all."""
    home = Path("home/zofię").absolute()
    (home / "project").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home / "project")
    assert cvu("export", "data", "-p", "study", small, "-p", "backbones", "siglip")[0] == 0
    Path("data/study.yaml").write_text(small.read_text() + "crops: crops.csv")
    Path("scorer.py").write_text(SCORER)
    long_table({"a": additive(12, 3)}).to_csv("u.csv")
    notebook("a.py", START + GAMMA, STUDY)
    reads = "from cvu.evidence.reading import read_evidence\n"
    notebook("b.py", reads + table("len(read_evidence(utilities).U)"), "utilities = None")
    backbones = "data/scores/siglip.csv,py:scorer.py:score"
    command = ["run", "a.py", "b.py", "-p", "study", "data/study.yaml", "-p", "backbones", backbones]
    command += ["-p", "utilities", "u.csv", "-p", "n_boot", 50]
    assert cvu(*command)[0] == 0

    def move():
        monkeypatch.chdir(Path.cwd().rename(home / "moved"))
        Path("calls").unlink()

    return command, move


def test_a_project_that_has_moved_repeats_and_pays_only_its_spot_check(cvu, project):
    project[1]()
    assert (cvu(*REPEAT)[0], tables("again")) == (0, tables("results"))
    assert len(Path("calls").read_text()) <= 12


def test_the_same_content_is_the_same_run(cvu, project):
    command, move = project
    before = contents("results")
    move()
    assert (cvu(*command)[0], contents("results")) == (0, before)


def test_a_repeat_finds_its_files_from_another_folder_and_from_a_moved_record(cvu, project, monkeypatch):
    before = tables("results")
    Path("old").mkdir()
    shutil.copytree("results", "old/first")
    assert (cvu("run", "--repeat", "old/first/provenance.json", "--out", "again")[0], tables("again")) == (0, before)
    monkeypatch.chdir("..")
    assert (cvu("run", "--repeat", "project/results/provenance.json")[0], tables("results")) == (0, before)


@pytest.mark.parametrize(
    ("file", "given"),
    [
        ("data/scores/siglip.csv", []),
        ("data/scores/siglip.csv", ["-p", "backbones", "./data/scores/../scores/siglip.csv"]),
        ("u.csv", ["-p", "utilities", "data/../u.csv"]),
    ],
)
def test_a_changed_file_is_not_repeated_under_any_path(cvu, project, file, given):
    rows = pd.read_csv(file)
    rows[rows.columns[-1]] *= 1.5
    rows.to_csv(file, index=False)
    status, printed = cvu(*REPEAT, *given)
    assert (status, "changed since" in printed, Path("again").exists()) == (2, True, False)


def test_changed_pictures_are_not_repeated(cvu, project):
    first, second, *_ = sorted(Path("data/crops").iterdir())
    shutil.copy(first, second)
    assert "study or its pictures" in cvu(*REPEAT)[1]


def test_a_copy_of_a_scorer_is_another_scorer(cvu, project, monkeypatch):
    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    Path("calls").unlink()
    assert cvu(*project[0])[0] == 0
    assert len(Path("calls").read_text()) > 400


@pytest.mark.parametrize("out", ["../beside", "../../../outside"])
def test_the_home_folder_is_in_no_result(cvu, project, out):
    home = Path.home()
    shutil.copy("u.csv", home)
    backbones = f"{home}/project/data/scores/siglip.csv,py:{home}/project/scorer.py:score"
    given = [
        "-p",
        "backbones",
        backbones,
        "-p",
        "utilities",
        home / "u.csv",
        "-p",
        "study",
        home / "project/data/study.yaml",
    ]
    assert cvu("run", home / "project/a.py", "b.py", *given, "--out", out)[0] == 0
    assert cvu("run", "--repeat", f"{out}/provenance.json", "--out", "again")[0] == 0
    assert cvu("collect", "all", out, "again", "results")[0] == 0
    for folder in (out, "again", "all", "results"):
        assert [name for name, content in contents(folder).items() if b"zofi" in content] == []


@pytest.mark.parametrize(("name", "secret"), [("db_pass", "MADEUP"), ("server", "https://me:MADEUP@example.invalid")])
def test_a_secret_parameter_is_refused_first_and_not_echoed(cvu, name, secret):
    status, printed = cvu("run", notebook("a.py", table(1), f"{name} = ''"), "-p", name, secret)
    assert (status, "from the environment" in printed, "MADEUP" in printed) == (2, True, False)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("token", "hf_MADEUP1234567890", True),
        ("client", {"headers": ["Bearer MADEUP"]}, True),
        ("url", "https://example.invalid/v1?api_key=MADEUP", True),
        ("PASSWORD", 1234, True),
        ("headers", {"Authorization": "Basic MADEUP"}, True),
        ("photos", "hf_oxford_pets", False),
        ("db_pass", "MADEUP", True),
        ("token", "yes", False),
        ("authToken", "MADEUP", True),
        ("PGPASSWORD", "MADEUP", True),
        ("api_keys", ["MADEUP"], True),
        ("gemini_key", "MADEUP1234567890", True),
        ("base", "https://me:MADEUP@example.invalid/model", True),
        ("AWS_SECRET_ACCESS_KEY", "MADEUP", True),
        ("pass_rate", "high", False),
        ("n_pass", 3, False),
        ("database", {"password": 123456}, True),
        ("hf_tokenizer", "bert-base-uncased", False),
        ("max_api_tokens", 100, False),
        ("sort_key", "table1_gamma_low", False),
        ("costs", {"insulin_secretion": 0.1, "secret": 0.2}, False),
        ("max_tokens", 1000, False),
        ("api_key", "", False),
        ("costs", "key=0.2,monkey=1", False),
        ("backbones", "hf:org/name@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", False),
        ("study", {"words": {"object": {"secretary": "Sekretärin", "password": "Passwort"}}}, False),
    ],
)
def test_what_is_a_secret(name, given, expected):
    assert is_secret(name, given) == expected


def test_a_table_of_other_utilities_moves_the_first_results_aside(cvu, no_kernel):
    assert cvu("run", notebook("a.py", START + table(1)), "-p", "n_boot", 50)[0] == 0
    shapley = []
    for factor in (1, 2):  # under one name
        long_table({"a": factor * additive(12, 3)}).to_csv("u.csv")
        assert cvu("run", 19, "-p", "utilities", "u.csv", "-p", "n_boot", 50)[0] == 0
        shapley.append(Path("results/tables/utility_shapley.csv").read_text())
    assert Path("results/earlier/1/tables/utility_shapley.csv").read_text() == shapley[0] != shapley[1]
    assert (value("results/tables/t.csv"), list(record("results/earlier/1")["executed"])) == (1, ["19_your_evidence"])
    assert cvu("collect", "all", "results", "results/earlier/1")[0] == 0


def test_an_input_among_the_results_is_never_moved(cvu, no_kernel):
    long_table({"a": additive(12, 3)}).to_csv("u.csv")
    assert cvu("run", notebook("a.py", START + "show(pd.read_csv('u.csv'), 'u', 'U.')"), "-p", "n_boot", 20)[0] == 0
    jupytext.write(jupytext.read("a.py"), "results/notebooks/b.ipynb")
    before = contents("results")
    for arguments in (
        [19, "-p", "utilities", "results/tables/u.csv", "-p", "n_boot", 50],
        ["results/notebooks/b.ipynb"],
    ):
        status, printed = cvu("run", *arguments)
        assert (status, "which is an input" in printed, contents("results")) == (2, True, before)


def test_a_slow_preset_that_is_given_counts_as_asked_for(cvu, no_kernel, small, monkeypatch):
    filled = []
    monkeypatch.setattr("cvu.models.kinds.pairwise.Pairwise._fill", lambda scorer, *_: filled.append(scorer))
    small.write_text(small.read_text() + "question: 'Is it {query}?'")
    code = "from cvu.notebook import include\n" + START + "include(run, generative)"
    notebook("a.py", code, STUDY + "generative = 'smolvlm'")
    assert (cvu("run", "a.py", "-p", "study", small)[0], filled) == (0, [])
    assert "To start: cvu score" in Path("results/report.html").read_text("utf-8")
    assert (cvu("run", "a.py", "-p", "study", small, "-p", "generative", "smolvlm")[0], len(filled)) == (0, 1)


@pytest.mark.slow
def test_scoring_shows_its_progress_at_once_and_leaves_none_in_the_notebook(spawn, small):
    waits = """\
    print("from the scorer")
    while len(open("calls").read()) > 40 and not __import__("os").path.exists("go"): pass
"""
    Path("scorer.py").write_text(SCORER.replace("    rgb =", waits + "    rgb ="))
    process = spawn(
        "run", notebook("a.py", START, STUDY), "-p", "study", small, "-p", "backbones", "py:scorer.py:score"
    )
    assert any("so you can stop it and resume" in line for line in process.stderr)
    Path("go").touch()
    assert "469/469" in process.communicate()[1]
    saved = Path("results/notebooks/a.ipynb").read_text("utf-8")
    assert (process.returncode, "469" in saved, "from the scorer" in saved) == (0, False, False)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_kernel_can_store_what_it_has_scored(spawn, stop):
    code = "import time\ntry:\n    open('started', 'w')\n    time.sleep(120)\nfinally:\n    open('stored', 'w')"
    process = spawn("run", notebook("a.py", code))
    wait_for("started")
    process.send_signal(stop)
    process.communicate()
    assert (Path("stored").exists(), Path("results").exists()) == (True, False)


@pytest.mark.slow
def test_a_script_that_a_notebook_starts_adds_its_tables_and_leaves_the_record_alone(cvu):
    Path("child.py").write_text(IMPORTS + "start(epsilon=0.4)\n" + table(2, "'u'"))
    child = "import subprocess, sys\nsubprocess.run([sys.executable, 'child.py'], check=True)"
    assert cvu("run", notebook("a.py", START + table("k") + child, "k = 0.5"), "-p", "k", "inf")[0] == 0
    assert [value(f"results/tables/{name}.csv") for name in "tu"] == [float("inf"), 2]
    assert (record()["parameters"]["epsilon"], record()["executed"]["a"]["parameters"]) == (0.05, {"k": float("inf")})


def test_a_path_given_to_a_repeat_never_starts_from_another_folder(cvu, project, monkeypatch):
    monkeypatch.chdir("..")
    repeat = ["run", "--repeat", "project/results/provenance.json"]
    status, printed = cvu(*repeat, "-p", "utilities", "u.csv")
    assert (status, "Go there" in printed, cvu(*repeat, "-p", "epsilon", 0.2)[0]) == (2, True, 0)


def test_absolute_paths_among_a_notebooks_own_parameters_are_the_same_run_and_repeat(cvu, project):
    for path in (Path.home() / "x.txt", Path.cwd() / "y.txt"):
        path.write_text("2")
    Path("given.yaml").write_text(f"files: [{Path.home()}/x.txt, {Path.cwd()}/y.txt]", "utf-8")
    notebook("c.py", table("sum(int(open(file).read()) for file in files)", "'v'"), "files = []")
    assert [cvu("run", "c.py", "-f", "given.yaml")[0] for _ in range(2)] == [0, 0]
    assert (Path("results/earlier").exists(), cvu(*REPEAT, "c.py")[0], value("again/tables/v.csv")) == (False, 0, 4)


def test_a_further_backbone_that_has_changed_makes_another_run(cvu, project):
    code = "from cvu.notebook import include\n" + START + "include(run, 'py:scorer.py:score')\n"
    notebook("c.py", code + table(1, "'v'"), "study = 'data/study.yaml'\nbackbones = 'synthetic:ideal'")
    for divisor in ("5", "6"):
        Path("scorer.py").write_text(SCORER.replace("/ 5", f"/ {divisor}"))
        assert cvu("run", "c.py", "--out", "other")[0] == 0
    assert Path("other/earlier/1/tables/v.csv").exists()


def test_a_notebook_replaces_its_own_results_but_not_those_of_a_namesake(cvu, no_kernel):
    for source, number in [("a/m.py", 1), ("a/m.py", 2), ("b/m.py", 3)]:
        assert cvu("run", notebook(source, table(number)))[0] == 0
    assert sorted(map(value, Path("results").rglob("t.csv"))) == [2, 3]


def write_utilities(path, factor):
    Path(path).parent.mkdir(exist_ok=True)
    long_table({"a": factor * additive(12, 3)}).to_csv(path)


def reading(*paths):
    return notebook("a.py", READS + table(f"sum(read_utilities(path).U['a'].max() for path in {paths})"))


@pytest.mark.parametrize("changed", ["a/u.csv", "b/u.csv"])
def test_inputs_of_one_name_are_told_apart(cvu, no_kernel, changed):
    write_utilities("a/u.csv", 1), write_utilities("b/u.csv", 2)
    assert (cvu("run", reading("a/u.csv", "b/u.csv"))[0], cvu(*REPEAT)[0]) == (0, 0)
    before = value("results/tables/t.csv")
    write_utilities(changed, 3)
    assert f"{changed} changed since" in cvu(*REPEAT)[1]
    assert (cvu("run", "a.py")[0], value("results/earlier/1/tables/t.csv")) == (0, before)


def test_a_notebook_that_is_edited_to_read_another_file_moves_its_results_aside(cvu, no_kernel):
    write_utilities("a/u.csv", 1), write_utilities("b/v.csv", 2)
    assert [cvu("run", reading(path))[0] for path in ("a/u.csv", "b/v.csv")] == [0, 0]
    assert value("results/tables/t.csv") == 2 * value("results/earlier/1/tables/t.csv")


def test_a_repeat_may_be_given_a_namesake_but_does_not_come_upon_one(cvu, no_kernel):
    write_utilities("a/u.csv", 1), write_utilities("b/u.csv", 2)
    assert cvu("run", notebook("a.py", READS + table("len(read_utilities(file).U)"), "file = 'a/u.csv'"))[0] == 0
    assert cvu(*REPEAT, "-p", "file", "b/u.csv")[0] == 0
    Path("a.py").write_text(Path("a.py").read_text().replace("a/u.csv", "b/u.csv"))
    assert "b/u.csv changed since" in cvu(*REPEAT)[1]
