"""A folder holds one run with a true record, and no command destroys a file of the user's."""

import json
import shutil
import signal
import time
from itertools import count
from pathlib import Path

import jupytext
import pandas as pd
import pytest
from test_command import contents

from cvu._io.files import NOTEBOOKS, write_atomically
from cvu.cli import outputs
from cvu.study import paper_study

FORMAT1 = Path(__file__).parents[1] / "fixtures" / "format1"
IMPORTS = "import pandas as pd\nfrom cvu import *\n"
START = "run = start(**parameters_in(globals()))\n"
SETTINGS = "backbones = None\nepsilon = 0.05\nn_boot = 10_000\n"


def notebook(name, code, parameters=SETTINGS):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f'# %% tags=["parameters"]\n{parameters}\n# %%\n{IMPORTS}{code}\n')
    return name


def table(value, name="'t'"):
    return f"show(pd.DataFrame({{'x': [{value}]}}), {name}, 'A table.')\n"


def value(path):
    return pd.read_csv(path).x.item()


def record(folder="results"):
    return json.loads(Path(folder, "provenance.json").read_text())


@pytest.fixture
def no_work(monkeypatch):
    return lambda: monkeypatch.setattr("cvu.experiment.Experiment.load", lambda *_, **__: pytest.fail("work began"))


@pytest.mark.parametrize("own", ["notebooks/02_confirmation.ipynb", "figures/wordings.png", "report.html", "tables"])
def test_a_users_file_is_named_before_any_work(cvu, no_work, own):
    write_atomically(Path(own), b"mine")
    no_work()
    status, printed = cvu("run", 2, "--out", ".")
    assert (status, own in printed, contents(".")) == (2, True, {own: b"mine"})


@pytest.mark.parametrize("name", ["notebooks/a.ipynb", "tables/t2.csv", "report.html", "provenance.json"])
@pytest.mark.parametrize("other_settings", [[], ["-p", "epsilon", 0.2]])
def test_an_edited_file_is_named_before_any_work(cvu, no_kernel, no_work, name, other_settings):
    assert cvu("run", notebook("a.py", START + table(1, "f't{1 + 1}'")))[0] == 0
    path = Path("results", name)
    path.write_text(path.read_text().replace("{", '{"note": 1, ', 1) + "\n")
    before = contents("results")
    no_work()
    status, printed = cvu("run", "a.py", *other_settings)
    assert (status, f"{name} was edited" in printed, contents("results")) == (2, True, before)


def test_files_that_are_not_in_the_way_are_left_alone(cvu, no_kernel):
    write_atomically(Path("tables/mine.csv"), b"mine")
    for epsilon in (0.1, 0.2, 0.1, 0.2):
        assert cvu("run", notebook("a.py", START + table("epsilon")), "--out", ".", "-p", "epsilon", epsilon)[0] == 0
    assert Path("tables/mine.csv").read_text() == "mine"
    assert sorted(map(value, Path("earlier").glob("*/tables/*.csv"))) == [0.1, 0.1, 0.2]


def test_a_clash_that_shows_only_at_the_end_loses_neither_side(cvu, no_kernel):
    write_atomically(Path("results/tables/t2.csv"), b"mine")
    status, printed = cvu("run", notebook("a.py", table(1, "f't{1 + 1}'")))
    assert (status, "The new results are in results/new" in printed) == (2, True)
    assert (Path("results/tables/t2.csv").read_text(), value("results/new/tables/t2.csv")) == ("mine", 1)
    assert cvu("collect", "all", "results/new")[0] == 0


@pytest.mark.parametrize("of_first_release", [False, True])
def test_a_damaged_earlier_notebook_does_not_cost_the_new_results(cvu, no_kernel, of_first_release):
    cvu("run", notebook("a.py", ""))
    if of_first_release:
        old = {key: each for key, each in record().items() if key not in ("sha256", "checksum", "executed")}
        Path("results/provenance.json").write_text(json.dumps(old))
    Path("results/notebooks/a.ipynb").write_text("{cut")
    status, printed = cvu("run", notebook("b.py", table(2)))
    assert (status, "a.ipynb has changed" in printed) == (0, True)
    assert (value("results/tables/t.csv"), Path("results/notebooks/a.ipynb").read_text()) == (2, "{cut")


def test_a_folder_of_the_first_release_is_run_into_and_no_edit_is_lost(cvu, no_kernel):
    shutil.copytree(FORMAT1 / "results", "results")
    Path("results/tables/table2.csv").write_text("edited")
    mine = notebook("06_replanning.py", table(2, "'table2'"))
    assert cvu("run", mine, "--repeat", "results/provenance.json")[0] == 0
    assert [path.read_text() for path in Path("results/replaced").glob("*/tables/*")] == ["edited"]
    assert value("results/tables/table2.csv") == 2
    assert "tables/table5.csv" in record()["files"]
    assert cvu("run", mine)[0] == 0
    assert len(list(Path("results/earlier").glob("*/tables/table5.csv"))) == 1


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
    assert (list(record()["executed"]), record()["notebook_parameters"]) == (["b"], {"k": "3"})


def test_a_notebook_without_its_parameter_tag_is_refused(cvu):
    Path("mine.py").write_text(
        (NOTEBOOKS / "02_confirmation.py").read_text("utf-8").replace(' tags=["parameters"]', "")
    )
    status, printed = cvu("run", "mine.py", "-p", "backbones", "siglip2")
    assert (status, "would ignore backbones" in printed) == (2, True)


@pytest.mark.parametrize("code", ["epsilon = 0.3\n" + START, "begin = start\nbegin()"])
def test_a_parameter_that_did_not_take_effect_is_refused(cvu, no_kernel, code):
    status, printed = cvu("run", notebook("a.py", code), "-p", "epsilon", 0.2)
    assert (status, "did not run with the epsilon" in printed, Path("results").exists()) == (2, True, False)


def test_a_score_file_that_changes_during_the_run_is_refused(cvu, no_kernel, shipped_run):
    code = f"pd.read_parquet('s.parquet').eval('logit = 2 * logit').to_parquet('s.parquet')\n{START}"
    shipped_run.scores["siglip"].to_frame().to_parquet("s.parquet")
    status, printed = cvu("run", notebook("a.py", code), "-p", "backbones", "s.parquet")
    assert (status, "changed while the notebooks ran" in printed) == (2, True)


def test_the_record_has_what_a_notebook_set_for_itself_and_repeats_it(cvu, no_kernel):
    own = "def f(pictures, texts): return [[0.0] * len(texts)] * len(pictures)\nbackbones = [f]\nepsilon = 0.3"
    assert cvu("run", notebook("a.py", START + table("len(run.scores)"), own))[0] == 0
    assert (record()["parameters"]["epsilon"], [each["name"] for each in record()["backbones"]]) == (0.3, ["f"])
    assert cvu("run", "--repeat", "results/provenance.json", "--out", "again")[0] == 0
    assert contents("again") == contents("results")

    status, printed = cvu("run", "a.py", notebook("b.py", START + table(5, "'u'")), "--out", "both")
    assert (status, "a ran with its own backbones, epsilon" in printed) == (0, True)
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
    assert [each["set_by_notebook"] for each in record("again")["executed"].values()] == [["epsilon"], []]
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
        (START, SETTINGS.replace("0.05", "0.4"), "the epsilon in"),
        ("n_boot = 50\n" + START, OWN_MARGIN, "did not run with the n_boot"),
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
    assert [each["description"] for each in record()["backbones"]] == ["siglip2", "synthetic:noise"]
    assert (cvu(*repeat())[0], value("again/tables/t.csv")) == (0, 2)


@pytest.mark.parametrize("name", ["seed", "base", "wordings"])
def test_a_name_that_became_shared_can_still_be_a_notebooks_own(cvu, no_kernel, name):
    notebook("a.py", "start(backbones)\n" + table(name), f"backbones = None\n{name} = 1")
    notebook("b.py", START + table("run.study.seed", "'u'"), f"{name} = None")
    assert cvu("run", "a.py", "b.py", "-p", name, 5)[0] == 0
    assert (record()["notebook_parameters"], cvu(*repeat())[0]) == ({name: "5"}, 0)
    for folder in ("results", "again"):
        assert [value(f"{folder}/tables/{each}.csv") for each in "tu"] == [5, paper_study().seed]
    assert (cvu(*repeat("b.py"))[0], value("again/tables/u.csv")) == (0, paper_study().seed)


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
    with outputs.writing(Path("out"), "record.json") as destination:
        for name, content in files.items():
            write_atomically(destination.stage / name, content)
        destination.seal({})
        destination.commit()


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
            outputs.settle(Path("out"))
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
    assert {name: each for name, each in contents("old").items() if not name.startswith("replaced")} == contents(
        "fresh"
    )

    Path("out/scores/c.csv").write_text("edited")
    status, printed = cvu("export", "out", "-p", "study", "other.yaml", "-p", "backbones", "c=siglip")
    assert (status, "scores/c.csv was edited" in printed) == (2, True)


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


def wait_for(path):
    deadline = time.monotonic() + 120
    while not Path(path).exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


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
