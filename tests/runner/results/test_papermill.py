"""With CVU_OUTPUT, a run under plain papermill, in JupyterLab or from a script is as good as one of `cvu run`."""

import signal
import subprocess
import sys
from pathlib import Path

import jupytext
import pandas as pd
import papermill as library
import psutil
import pytest
from jupyter_client.manager import run_kernel
from small_notebooks import IMPORTS, SETTINGS, START, contents, notebook, record, table, value, wait_for

from cvu._io.files import NOTEBOOKS

pytestmark = pytest.mark.slow
TWO_TABLES = START + table("run.epsilon") + "# %%\n" + table("run.parameters.n_boot", "'u'")


@pytest.fixture(autouse=True)
def this_interpreter(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}", prepend=":")
    monkeypatch.setenv("CVU_OUTPUT", "saved")


def ipynb(name, code, parameters=SETTINGS):
    node = jupytext.read(notebook(f"{name}.py", code, parameters))
    node.metadata = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python 3"}}
    jupytext.write(node, f"{name}.ipynb")
    return f"{name}.ipynb"


def papermill(source, *arguments):
    command = [sys.executable, "-m", "papermill", source, "out.ipynb", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stderr


def test_a_mistyped_parameter_is_refused_before_anything_is_saved():
    """tests/_kernel has the other refusals, which need no kernel of their own."""
    status, printed = papermill(ipynb("a", TWO_TABLES), "-p", "backbone", "mine.csv")
    assert (status, "Did you mean 'backbones'" in printed, Path("saved").exists()) == (1, True, False)


def test_a_grid_into_one_folder_is_never_mixed_and_can_be_collected_and_repeated(cvu, no_kernel):
    ipynb("a", TWO_TABLES), ipynb("b", START + table(5, "'v'"))
    for source, epsilon, n_boot in [("a", 0.1, 20), ("a", 0.2, 30), ("a", 0.2, 30), ("b", 0.2, 30)]:
        assert papermill(f"{source}.ipynb", "-p", "epsilon", epsilon, "-p", "n_boot", n_boot)[0] == 0
    assert {name: value(f"saved/{name}") for name in contents("saved") if name.endswith(".csv")} == {
        **{"tables/t.csv": 0.2, "tables/u.csv": 30, "tables/v.csv": 5},
        **{"earlier/1/tables/t.csv": 0.1, "earlier/1/tables/u.csv": 20},
    }
    assert cvu("collect", "all", "saved/earlier/1", "saved")[0] == 0
    assert pd.read_csv("all/tables/u.csv")[["epsilon", "n_boot", "x"]].values.tolist() == [[0.1, 20, 20], [0.2, 30, 30]]
    assert cvu("run", "--repeat", "saved/provenance.json")[0] == 0
    assert [value(f"results/tables/{name}.csv") for name in "tuv"] == [0.2, 30, 5]


def test_a_rerun_that_fails_halfway_costs_no_earlier_result(cvu):
    fails = "# %%\nassert not __import__('os').path.exists('fail')\n"
    assert papermill(ipynb("a", START + table(1) + fails + table(2, "'u'")))[0] == 0
    before = contents("saved")
    Path("fail").touch()
    assert (papermill("a.ipynb")[0], contents("saved")) == (1, before)
    assert papermill(ipynb("a", START + table(3) + fails))[0] == 1
    assert [value(f"saved/{name}.csv") for name in ("tables/t", "earlier/1/tables/t", "earlier/1/tables/u")] == [
        3,
        1,
        2,
    ]
    assert "a failed" in cvu("collect", "all", "saved")[1]
    Path("fail").unlink()
    assert (papermill("a.ipynb")[0], cvu("collect", "all", "saved")[0]) == (0, 0)


def test_the_same_run_under_papermill_leaves_the_commands_report(cvu, no_kernel):
    assert cvu("run", ipynb("a", TWO_TABLES), "--out", "saved")[0] == 0
    before = contents("saved")
    assert (papermill("a.ipynb")[0], contents("saved")) == (0, before)


def test_the_source_is_known_with_another_working_folder_and_when_it_is_its_own_output(monkeypatch):
    Path("sub").mkdir()
    monkeypatch.setenv("PWD", str(Path.cwd()))
    command = [
        sys.executable,
        "-m",
        "papermill",
        ipynb("a", TWO_TABLES),
        "a.ipynb",
        "--cwd",
        "sub",
        "-p",
        "n_boot",
        "20",
    ]
    for _ in range(2):
        subprocess.run(command, check=True, capture_output=True)
    assert (record("sub/saved")["executed"]["a"]["source"], Path("sub/saved/earlier").exists()) == ("../a.ipynb", False)


def test_from_python_an_edited_notebook_takes_the_place_of_its_old_tables():
    for number in (1, 2):
        library.execute_notebook(ipynb("a", table(number)), None)
    assert [value(f"saved/{folder}tables/t.csv") for folder in ("", "earlier/1/")] == [2, 1]


def test_papermill_and_the_command_save_the_same_and_share_a_folder(cvu, no_kernel):
    given = ["-p", "n_boot", 50, "-p", "backbones", "siglip", "-p", "seed", 7]
    assert cvu("run", 3, 5, *given, "--out", "results")[0] == cvu("run", 5, *given, "--out", "saved")[0] == 0
    assert papermill(NOTEBOOKS / "03_pair_breakdown.ipynb", *given)[0] == 0
    ours, theirs = contents("results"), contents("saved")
    assert ours.keys() - theirs.keys() == {"notebooks/03_pair_breakdown.ipynb"}
    assert {name for name in theirs if theirs[name] != ours[name]} == {"provenance.json", "report.html"}
    entries = [record(folder)["executed"]["03_pair_breakdown"] for folder in ("results", "saved")]
    assert [entries[0][key] for key in ("parameters", "runs")] == [entries[1][key] for key in ("parameters", "runs")]


def test_no_secret_is_saved_and_its_run_is_not_repeated_without_it(cvu):
    source = ipynb("a", table(1), "api_key = ''\nserver = ''")
    assert papermill(source, "-p", "api_key", "MADEUP", "-p", "server", "https://me:MADEUP@example.invalid")[0] == 0
    assert value("saved/tables/t.csv") == 1
    assert not any(b"MADEUP" in content for content in contents("saved").values())
    assert "from the environment" in cvu("run", "--repeat", "saved/provenance.json")[1]


def test_from_python_the_code_that_ran_stands_in_for_the_source(cvu, no_kernel):
    source = ipynb("a", START + table("run.epsilon + k"), SETTINGS + "k = 0\nkey = ''")
    with pytest.raises(library.PapermillExecutionError, match="Did you mean 'epsilon'"):
        library.execute_notebook(source, None, {"epsilom": 0.5})
    library.execute_notebook(source, None, {"epsilon": 0.5, "k": 2})
    Path(source).unlink()
    for record_of, given, expected in [("saved", [], 2.5), ("results", ["-p", "k", 3, "-p", "n_boot", 20], 3.5)]:
        assert cvu("run", "--repeat", f"{record_of}/provenance.json", *given)[0] == 0
        assert value("results/tables/t.csv") == expected


def test_a_script_is_recorded_and_can_be_repeated(cvu, no_kernel):
    Path("script.py").write_text(IMPORTS + "run = start(epsilon=0.3)\n" + table("run.epsilon"))
    subprocess.run([sys.executable, "script.py"], check=True, capture_output=True)
    assert cvu("run", "--repeat", "saved/provenance.json")[0] == 0
    assert (record("saved")["parameters"]["epsilon"], value("results/tables/t.csv")) == (0.3, 0.3)


def test_running_a_notebook_again_by_hand_is_a_new_run(monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", ipynb("a", TWO_TABLES))
    with run_kernel() as client:
        for epsilon in (0.1, 0.2):
            for cell in (f"epsilon = {epsilon}", IMPORTS + START, table("run.epsilon")):
                assert client.execute(cell, allow_stdin=True, reply=True)["content"]["status"] == "ok"
    assert [value(f"saved/{folder}tables/t.csv") for folder in ("", "earlier/1/")] == [0.2, 0.1]
    assert (list(record("saved")["executed"]), record("saved")["parameters"]["epsilon"]) == (["a"], 0.2)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_that_is_stopped_is_not_collected_until_it_has_run_to_its_end(cvu, stop):
    waits = "# %%\nimport os, time\nopen('waiting', 'w')\nwhile not os.path.exists('go'): time.sleep(0.1)\n# %%\n"
    command = [sys.executable, "-m", "papermill", ipynb("a", table(1) + waits + table(2, "'u'")), "out.ipynb"]
    job = subprocess.Popen([*command, "--inject-paths"], stderr=subprocess.DEVNULL)
    wait_for("waiting")
    processes = [*psutil.Process(job.pid).children(recursive=True), psutil.Process(job.pid)]
    for process in processes if stop == signal.SIGKILL else processes[-1:]:  # after SIGTERM, papermill ends its kernel
        process.send_signal(stop)
    job.wait()
    status, printed = cvu("collect", "all", "saved")
    assert (status, "In saved, a " in printed, value("saved/tables/t.csv")) == (2, True, 1)
    Path("go").touch()
    assert (papermill("a.ipynb")[0], cvu("collect", "all", "saved")[0], Path("saved/earlier").exists()) == (0, 0, False)
