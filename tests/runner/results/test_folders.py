"""A folder holds one run with a true record, and no command destroys a file of the user's."""

import errno
import json
import shutil
import signal
from itertools import count
from pathlib import Path, PureWindowsPath

import jupytext
import pandas as pd
import pytest
from small_notebooks import IMPORTS, SETTINGS, START, contents, notebook, record, table, value, wait_for

from cvu._io.files import inner_name, write_atomically
from cvu.runner.results.folder import settle, writing

FORMAT1 = Path(__file__).parents[2] / "fixtures" / "format1"


@pytest.mark.parametrize("own", ["notebooks/a.ipynb", "tables/t.csv", "tables/t.csv/inside", "report.html", "tables"])
def test_a_users_file_that_is_in_the_way_moves_aside(cvu, no_kernel, own):
    write_atomically(Path(own), b"mine")
    status, printed = cvu("run", notebook("a.py", table(1)), "--out", ".")
    assert (status, "are now in earlier/1" in printed) == (0, True)
    assert (Path("earlier/1", own).read_text(), value("tables/t.csv")) == ("mine", 1)


@pytest.mark.parametrize("name", ["notebooks/a.ipynb", "tables/t.csv", "report.html", "provenance.json"])
@pytest.mark.parametrize("other_settings", [[], ["-p", "epsilon", 0.2]])
def test_an_edited_file_moves_aside(cvu, no_kernel, name, other_settings):
    assert cvu("run", notebook("a.py", START + table(1)))[0] == 0
    path = Path("results", name)
    path.write_text(edited := path.read_text("utf-8").replace("{", '{"note": 1, ', 1) + "\n", "utf-8")
    assert (cvu("run", "a.py", *other_settings)[0], value("results/tables/t.csv")) == (0, 1)
    assert edited.encode() in contents("results/earlier/1").values()


def test_a_file_called_earlier_stays(cvu, no_kernel):
    write_atomically(Path("results/earlier"), b"mine")
    for k in (1, 2, 3):
        assert cvu("run", notebook("a.py", table("k"), "k = 0"), "-p", "k", k)[0] == 0
    assert Path("results/earlier").read_text() == "mine"
    assert sorted(map(value, Path("results").rglob("t.csv"))) == [1, 2, 3]


def test_files_that_are_not_in_the_way_are_left_alone(cvu, no_kernel):
    write_atomically(Path("tables/mine.csv"), b"mine")
    for epsilon in (0.1, 0.2, 0.1, 0.2):
        assert cvu("run", notebook("a.py", START + table("epsilon")), "--out", ".", "-p", "epsilon", epsilon)[0] == 0
    assert Path("tables/mine.csv").read_text() == "mine"
    assert sorted(map(value, Path("earlier").glob("*/tables/*.csv"))) == [0.1, 0.1, 0.2]


def test_a_damaged_earlier_notebook_does_not_cost_the_new_results(cvu, no_kernel):
    cvu("run", notebook("a.py", ""))
    Path("results/notebooks/a.ipynb").write_text("{cut")
    status, printed = cvu("run", notebook("b.py", table(2)))
    assert (status, "a.ipynb has changed" in printed) == (0, True)
    assert (value("results/tables/t.csv"), Path("results/notebooks/a.ipynb").read_text()) == (2, "{cut")


def test_a_folder_of_the_first_release_moves_aside_whole(cvu, no_kernel):
    shutil.copytree(FORMAT1 / "results", "results")
    Path("results/tables/table2.csv").write_text("x\n1\n")
    before = contents("results")
    assert cvu("run", notebook("06_replanning.py", table(2, "'table2'")), "--repeat", "results/provenance.json")[0] == 0
    assert value("results/tables/table2.csv") == 2
    assert set(before.values()) <= set(contents("results/earlier/1").values())
    assert cvu("collect", "all", "results/earlier/1")[0] == 0
    assert value("all/tables/table2.csv") == 1


@pytest.mark.parametrize("commands", [[["a.py", "b.py"]], [["a.py"], ["b.py"]], [["a.py", "b.py"], ["b.py"], ["a.py"]]])
def test_tables_of_one_name_are_all_kept(cvu, no_kernel, commands):
    notebook("a.py", table(1) + table(2)), notebook("b.py", table(3))
    for names in commands:
        assert cvu("run", *names)[0] == 0
    assert {path.stem: value(path) for path in Path("results/tables").glob("*.csv")} == {"t": 1, "t-2": 2, "t-b": 3}


def test_a_tables_name_cannot_leave_the_folder(cvu, no_kernel):
    assert cvu("run", notebook("a.py", table(1, "'../../../../mine'") + table(2, "'by/model'")))[0] == 0
    assert sorted(map(str, Path().rglob("*.csv"))) == ["results/tables/by/model.csv", "results/tables/mine.csv"]


def test_what_a_notebook_no_longer_saves_is_gone_and_its_parameters_are_never_mixed(cvu, no_kernel):
    notebook("a.py", table("k", "f'k{k}'"), "k = 0"), notebook("b.py", table("k"), "k = 0")
    for k in (1, 2):
        cvu("run", "a.py", "-p", "k", k)
    assert [path.name for path in Path("results/tables").glob("*.csv")] == ["k2.csv"]
    cvu("run", "b.py", "-p", "k", 3)
    assert {name: entry["parameters"] for name, entry in record()["executed"].items()} == {"b": {"k": 3}}


def test_a_notebook_without_its_parameter_tag_is_refused(cvu, no_kernel):
    Path("mine.py").write_text(SETTINGS + IMPORTS + START)
    status, printed = cvu("run", "mine.py", "-p", "backbones", "siglip2")
    assert (status, "did not run with the backbones" in printed) == (2, True)


@pytest.mark.parametrize(
    ("code", "name", "given"),
    [
        ("epsilon = 0.3\n" + START, "epsilon", 0.2),
        ("begin = start\nbegin()", "epsilon", 0.2),
        ("start(seed=3)", "seed", 9),
        ("print(backbones)\nstart()", "backbones", "siglip"),
        ("start()", "study", "{candidates: 30}"),
    ],
)
def test_a_parameter_that_did_not_take_effect_is_refused(cvu, no_kernel, code, name, given):
    source = notebook("a.py", code, SETTINGS + "seed = None\nstudy = None")
    status, printed = cvu("run", source, "-p", name, given, "-p", "device", "cpu")
    assert (status, f"did not run with the {name} that" in printed, Path("results").exists()) == (2, True, False)


def test_a_score_file_that_changes_during_the_run_is_refused(cvu, no_kernel, shipped_run):
    code = f"{START}pd.read_parquet('s.parquet').eval('logit = 2 * logit').to_parquet('s.parquet')"
    shipped_run.scores["siglip"].to_frame().to_parquet("s.parquet")
    status, printed = cvu("run", notebook("a.py", code), notebook("b.py", START), "-p", "backbones", "s.parquet")
    assert (status, "changed while the notebooks ran" in printed) == (2, True)


def test_the_record_has_what_a_notebook_set_for_itself_and_repeats_it(cvu, no_kernel):
    own = "def f(pictures, texts): return [[0.0] * len(texts)] * len(pictures)\nbackbones = [f]\nepsilon = 0.3"
    assert cvu("run", notebook("a.py", START + table("len(run.scores)"), own))[0] == 0
    assert (record()["parameters"]["epsilon"], [each["name"] for each in record()["backbones"]]) == (0.3, ["f"])
    assert cvu("run", "--repeat", "results/provenance.json", "--out", "again")[0] == 0
    assert contents("again") == contents("results")

    assert cvu("run", "a.py", notebook("b.py", START + table(5, "'u'")), "--out", "both")[0] == 0
    assert cvu("collect", "all", "both")[0] == 0
    assert [pd.read_csv(f"all/tables/{name}.csv").epsilon.item() for name in "tu"] == [0.3, 0.05]


OWN_MARGIN = SETTINGS.replace("0.05", "0.3")


def repeat(*more):
    return ("run", "--repeat", "results/provenance.json", "--out", "again", *more)


def test_a_repeat_gives_each_notebook_of_a_joined_folder_what_it_had(cvu, no_kernel):
    cvu("run", notebook("b.py", START + table("run.epsilon", "'u'")), "-p", "epsilon", 0.3)
    cvu("run", notebook("a.py", START + table("run.epsilon"), OWN_MARGIN))
    assert cvu(*repeat())[0] == 0
    assert [value(f"again/tables/{name}.csv") for name in "tu"] == [0.3, 0.3]
    assert [each["parameters"] for each in record("again")["executed"].values()] == [{}, {"epsilon": 0.3}]
    assert cvu(*repeat("-p", "epsilon", 0.1))[0] == 0
    assert [value(f"again/tables/{name}.csv") for name in "tu"] == [0.1, 0.1]


def test_a_repeat_passes_a_value_that_is_the_default_of_cvu_but_not_of_the_notebook(cvu, no_kernel):
    cvu("run", notebook("a.py", START + table("run.epsilon"), OWN_MARGIN), "-p", "epsilon", 0.05)
    assert (cvu(*repeat())[0], value("again/tables/t.csv")) == (0, 0.05)


def test_a_repeat_keeps_a_seed_that_was_given_beside_a_notebooks_own_study(cvu, no_kernel):
    own = "study = {'scenes_per_regime': 10}\nseed = None"
    cvu("run", notebook("a.py", START + table("run.study.seed + len(run.scenes)"), own), "-p", "seed", 7)
    assert (cvu(*repeat())[0], value("again/tables/t.csv")) == (0, 47)


@pytest.mark.parametrize(
    ("code", "settings", "message"),
    [
        (START, SETTINGS.replace("0.05", "0.4"), "the epsilon of a changed"),
        ("n_boot = 50\n" + START, OWN_MARGIN, "the n_boot of a changed"),
    ],
)
def test_a_notebook_whose_own_settings_changed_is_not_repeated(cvu, no_kernel, code, settings, message):
    cvu("run", notebook("a.py", START, OWN_MARGIN))
    notebook("a.py", code, settings)
    status, printed = cvu(*repeat())
    assert (status, message in printed, Path("again").exists()) == (2, True, False)


def test_a_notebook_may_load_its_backbones_one_at_a_time(cvu, no_kernel):
    notebook("a.py", "for each in backbones: start(each)\n" + table("len(backbones)"))
    assert cvu("run", "a.py", "-p", "backbones", "siglip2,synthetic:noise")[0] == 0
    assert record()["executed"]["a"]["runs"][1]["backbones"][0]["description"] == "synthetic:noise"
    assert (cvu(*repeat())[0], value("again/tables/t.csv")) == (0, 2)


def test_a_score_file_that_is_a_link_into_a_cache_can_be_repeated(cvu, no_kernel, shipped_run):
    shipped_run.scores["siglip"].to_frame().to_parquet("0a1b2c")
    Path("s.parquet").symlink_to("0a1b2c")
    assert cvu("run", notebook("a.py", START), "-p", "backbones", "s.parquet")[0] == 0
    assert cvu(*repeat())[0] == 0


def test_collect_names_the_notebooks_where_tables_share_only_their_name(cvu, no_kernel):
    for name in "ab":
        cvu("run", notebook(f"{name}.py", table(1)), notebook("c.py", table(2, "'u'")), "--out", f"runs/{name}")
    assert cvu("collect", "all", "runs/a", "runs/b")[0] == 0
    assert Path("all/tables/t.csv").read_text().splitlines() == ["run,notebook,x", "a,a,1", "b,b,1"]
    assert Path("all/tables/u.csv").read_text().splitlines() == ["run,x", "a,2", "b,2"]


def test_collect_refuses_a_table_that_was_edited(cvu, no_kernel):
    cvu("run", notebook("a.py", table(1)))
    Path("results/tables/t.csv").write_text("x\n2\n")
    assert "no longer the table" in cvu("collect", "all", "results")[1]


def write(files):
    with writing(Path("out"), "record.json") as destination:
        for name, content in files.items():
            write_atomically(destination.stage / name, content)
        destination.commit({})


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_move_that_is_stopped_at_any_step_ends_as_one_whole_run(monkeypatch, is_killed):
    old, new = {"a/1": b"old", "a/2": b"old", "b/3": b"old"}, {"a/1": b"new", "a/2": b"new", "c/4": b"new"}
    for step in count():
        write(old)
        calls = count()

        def stopping(original, calls=calls, step=step):
            def call(*arguments, **options):
                number = next(calls) if "lock" not in str(arguments[0]) else -1
                if number == step or (is_killed and number > step):
                    raise KeyboardInterrupt
                return original(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for owner, name in [(Path, "unlink"), (Path, "replace"), (shutil, "move"), (shutil, "rmtree")]:
                patch.setattr(owner, name, stopping(getattr(owner, name)))
            try:
                write(new)
                break
            except KeyboardInterrupt:
                pass
        if is_killed:
            settle(Path("out"))
        found = {name: content for name, content in contents("out").items() if not name.startswith(".unfinished")}
        assert set(json.loads(found.pop("record.json"))["sha256"]) == set(found)
        assert found in (old, new)
    assert step > 10
    assert set(contents("out")) == {*new, "record.json"}


def test_a_second_export_leaves_nothing_of_another_study(cvu, small):
    for folder in ("out", "old"):
        cvu("export", folder, 16, "-p", "study", small, "-p", "backbones", "a=siglip")
    Path("old/.exported.json").unlink()  # as the first release left it
    for folder in ("out", "old"):
        assert cvu("export", folder, "-p", "study", small, "-p", "backbones", "b=siglip")[0] == 0
        assert sorted(path.stem for path in Path(folder, "scores").iterdir()) == ["a", "b"]
    Path("other.yaml").write_text(small.read_text().replace("red", "yellow"))
    Path("out/notes.txt").write_text("mine")
    for folder in ("out", "old", "fresh"):
        assert cvu("export", folder, "-p", "study", "other.yaml", "-p", "backbones", "c=siglip")[0] == 0
    assert contents("out") == contents("fresh") | {"notes.txt": b"mine"}
    assert {name: each for name, each in contents("old").items() if not name.startswith("earlier")} == contents("fresh")

    Path("out/scores/c.csv").write_text("edited")
    assert cvu("export", "out", "-p", "study", "other.yaml", "-p", "backbones", "c=siglip")[0] == 0
    assert contents("out/earlier") == {"1/scores/c.csv": b"edited"}


@pytest.mark.parametrize("moved", ["crops", "queries.csv"])
def test_an_export_that_lacks_some_of_its_files_is_still_of_the_same_study(cvu, small, moved):
    cvu("export", "out", "-p", "study", small, "-p", "backbones", "a=siglip")
    Path("out", moved).rename("elsewhere")
    assert cvu("export", "out", "-p", "study", small, "-p", "backbones", "b=siglip")[0] == 0
    assert sorted(path.stem for path in Path("out/scores").iterdir()) == ["a", "b"]


def test_an_export_passes_on_the_cautions_about_its_scores(cvu, small):
    cvu("export", "out", "-p", "study", small, "-p", "backbones", "a=siglip")
    pd.read_csv("out/scores/a.csv").eval("logit = logit / 100").to_csv("mine.csv")
    assert "like cosines" in cvu("export", "more", "-p", "study", small, "-p", "backbones", "mine.csv")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import sys; sys.exit()", "SystemExit"),
        ("%unheard_of", "`%unheard_of` not found"),
        ("raise MemoryError", "n_boot"),
    ],
)
def test_a_notebook_that_stops_early_has_failed_and_says_why(cvu, code, message):
    status, printed = cvu("run", notebook("a.py", code))
    assert (status, message in printed, Path("results").exists()) == (1, True, False)


@pytest.mark.slow
def test_a_magic_among_the_parameters_and_braces_in_paths_do_no_harm(cvu):
    source = notebook("{a/b}.py", START + table("k"), "%matplotlib inline\nk = 1")
    jupytext.write(jupytext.read(source), "{a/b}.ipynb")
    assert cvu("run", "{a/b}.ipynb", "-p", "k", 2, "--out", "{out}")[0] == 0
    assert value("{out}/tables/t.csv") == 2


WAITS = "import os, time\nopen('started', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.05)\n"


@pytest.mark.slow
def test_two_runs_into_one_folder_take_turns(spawn):
    first = spawn("run", notebook("a.py", START + WAITS + table("epsilon")), "-p", "epsilon", 0.1)
    wait_for("started")
    second = spawn("run", notebook("b.py", START + table("epsilon", "'u'")), "-p", "epsilon", 0.2)
    assert "Waiting for another" in second.stderr.readline()
    Path("go").touch()
    assert [each.communicate() and each.returncode for each in (first, second)] == [0, 0]
    assert (
        [value(path) for path in Path("results/tables").glob("*.csv")] == [record()["parameters"]["epsilon"]] == [0.2]
    )
    assert [value(path) for path in Path("results/earlier").glob("*/tables/*.csv")] == [0.1]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_terminated_run_leaves_nothing_and_a_killed_one_is_cleared_by_the_next(spawn, cvu, no_kernel, stop):
    process = spawn("run", notebook("a.py", WAITS))
    wait_for("started")
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert Path("results").exists() == (stop == signal.SIGKILL)
    assert cvu("run", notebook("b.py", ""))[0] == 0
    assert list(Path("results").glob(".*")) == []


def test_a_table_in_a_subfolder_is_collected(cvu, no_kernel):
    assert cvu("run", notebook("a.py", table(3, "'ablation/third'")))[0] == cvu("collect", "all", "results")[0] == 0
    assert value("all/tables/ablation/third.csv") == 3


def test_a_folder_is_written_where_a_held_lock_cannot_be_deleted(monkeypatch):
    """As on Windows."""

    def unlink_unless_lock(path, **options):
        if path.suffix == ".lock":
            raise PermissionError(errno.EACCES, "It is being used by another process")
        unlink(path, **options)

    unlink = Path.unlink
    monkeypatch.setattr(Path, "unlink", unlink_unless_lock)
    for content in (b"first", b"second"):
        with writing(Path("out"), "record.json") as destination:
            write_atomically(destination.stage / "file", content)
            destination.commit({})
    assert Path("out/file").read_bytes() == b"second"


@pytest.mark.parametrize("name", [r"..\..\mine", "C:/mine", "C:mine"])
def test_a_tables_name_cannot_leave_the_folder_on_windows(monkeypatch, name):
    monkeypatch.setattr("cvu._io.files.PurePath", PureWindowsPath)
    assert (inner_name(name).endswith("mine"), set(inner_name(name)) & set(":/\\")) == (True, set())
