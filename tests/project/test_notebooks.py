import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import jupytext
import nbformat
import pytest
from papermill.translators import PythonTranslator

from cvu._io.files import NOTEBOOKS
from cvu.parameters import Parameters
from cvu.runner.cli import kernel
from cvu.runner.cli.jobs import JobControl
from cvu.runner.cli.notebooks import select, shipped

ROOT = Path(__file__).parents[2]
ALL = [notebook.path.with_suffix(".ipynb") for notebook in shipped()]


def cells(notebook):
    return [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells]


def text_of(output):
    return output.get("text") or output.data["text/plain"]


def test_every_source_has_its_notebook():
    assert [path.stem for path in sorted(NOTEBOOKS.glob("*.py"))] == [*(path.stem for path in ALL), "template"]


@pytest.mark.parametrize("path", ALL, ids=lambda path: path.stem)
def test_a_notebook_matches_its_source_and_is_executed(path):
    notebook = nbformat.read(path, as_version=4)
    assert cells(notebook) == cells(jupytext.read(path.with_suffix(".py"))), f"run `make notebook N={path.name[:2]}`"
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))  # nbval skips unexecuted cells
    for output in (output for cell in code for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr"
        assert not re.search(r"\[(−?[\d.]+), \1\]", text_of(output)), "an interval of no width"
    assert path.stat().st_size < 1_100_000


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.py")), ids=lambda path: path.stem)
def test_a_notebook_declares_every_parameter_with_its_default_and_names_its_kernel(path):
    notebook = jupytext.read(path)
    (source,) = [source for _, source, tags in cells(notebook) if "parameters" in tags]
    declared = {}
    exec(source, declared)
    assert Parameters.of(**{name: declared[name] for name in Parameters.model_fields}) == Parameters()
    assert re.search(
        r"(start\(|_photos\(photos, |Parameters.of\()\*\*parameters_in\(globals\(\)\)\)", path.read_text("utf-8")
    )
    assert notebook.metadata.kernelspec.name == "python3"
    shown = PythonTranslator.inspect({"source": source})  # by papermill --help-notebook
    assert [each.name for each in shown] == [name for name in declared if not name.startswith("__")]
    assert all(each.inferred_type_name != "None" and each.help for each in shown)


def nbval(notebook):
    nbformat.write(notebook, "changed.ipynb")
    command = [sys.executable, "-m", "pytest", "-q", "-c", ROOT / "pyproject.toml", "-p", "no:cacheprovider"]
    command += ["--nbval", "--nbval-current-env", "changed.ipynb"]
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_nbval_names_the_row_and_the_column_in_which_a_digit_changes():
    notebook = nbformat.read(NOTEBOOKS / "03_pair_breakdown.ipynb", as_version=4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    (table,) = [output.data for output in outputs if text_of(output).startswith("Table 3.")]
    rate = table["text/plain"].splitlines()[-1].split(" | ")[-2]
    for form in table:
        table[form] = table[form].replace(rate[:-2], "1" + rate[:-2]).replace("<tbody>", "<tbody> ")
    printed = nbval(notebook)
    assert re.search(r"\b1 failed, \d+ passed", printed), printed
    row, column = "row 12 (siglip2, direct, shape-texture, color)", "column “reversal rate (%)”"
    assert f"{row}, {column}: was 1{rate}, now {rate}" in printed and "<td" not in printed


@pytest.mark.slow
def test_nbval_fails_when_a_figure_is_drawn_upside_down():
    notebook = nbformat.read(NOTEBOOKS / "03_pair_breakdown.ipynb", as_version=4)
    (cell,) = [cell for cell in notebook.cells if "reversal_plane(points," in cell.source]
    cell.source = cell.source.replace("reversal_plane(points,", "reversal_plane(points.eval('after = -after'),")
    printed = nbval(notebook)
    assert re.search(r"\b1 failed, \d+ passed", printed) and "(siglip, direct), column “mean y”" in printed, printed


@pytest.mark.slow
def test_make_notebook_regenerates_one_and_a_print_in_it_passes_the_checks():
    shutil.copytree(ROOT / "cvu", "cvu")  # which looks for its notebooks beside itself
    Path("data").symlink_to(ROOT / "data")
    Path("notebooks").mkdir()
    for path in [*NOTEBOOKS.glob("0[35]_*"), NOTEBOOKS / "jupytext.toml"]:
        shutil.copy(path, "notebooks")
    edited, other = Path("notebooks/03_pair_breakdown.ipynb"), Path("notebooks/05_derangement.ipynb")
    with edited.with_suffix(".py").open("a") as source:
        source.write('\n# %%\nprint("one", flush=True)\nprint("two")\n')

    def make(number):
        command = ["make", "-f", ROOT / "Makefile", "-o", ".venv/.analysis", f"BIN={Path(sys.executable).parent}"]
        environment = os.environ | {"PYTHONPATH": str(Path.cwd())}
        return subprocess.run([*command, "notebook", f"N={number}"], env=environment, capture_output=True, text=True)

    assert "make notebook N=02" in make(77).stderr
    assert (made := make(3)).returncode == 0, made.stderr
    assert [output.text for output in nbformat.read(edited, 4).cells[-1].outputs] == ["one\ntwo\n"]
    assert other.read_bytes() == (NOTEBOOKS / other.name).read_bytes() and Path("figures/reversal_plane.png").exists()
    test_a_notebook_matches_its_source_and_is_executed(edited)
    assert re.search(r"(?m)^\d+ passed", nbval(nbformat.read(edited, 4)))

    before, source = edited.read_bytes(), edited.with_suffix(".py")
    source.write_text(source.read_text("utf-8") + "\n# %%\n1 / 0\n", "utf-8")
    assert ("ZeroDivisionError" in make(3).stderr, edited.read_bytes()) == (True, before)


@pytest.mark.slow
def test_plain_papermill_takes_parameters_from_any_folder(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}", prepend=":")

    def papermill(*parameters):
        command = [sys.executable, "-m", "papermill", NOTEBOOKS / "05_derangement.ipynb", "out.ipynb", *parameters]
        return subprocess.run(command, capture_output=True, text=True)

    assert papermill("-p", "epsilon", "0.1", "-p", "backbones", "siglip").returncode == 0
    banner = "siglip (google/siglip-base-patch16-224). The main study has 800 scenes of 25 objects."
    assert all(text in Path("out.ipynb").read_text("utf-8") for text in [banner, "The margin is ε = 0.1."])
    inline = papermill("-p", "seed", "7", "-y", "study: {scenes_per_regime: 5}", "-p", "n_boot", "50")
    assert (inline.returncode, "unknown parameter" in inline.stderr) == (0, False)
    assert "has 20 scenes of 25 objects, from seed 7." in Path("out.ipynb").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "transport"), [(".", "ipc"), ("long" * 30, "tcp")], ids=["short", "long"])
def test_a_kernel_uses_socket_files_where_their_path_fits(folder, transport, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as root:
        Path(root, folder).mkdir(exist_ok=True)
        monkeypatch.setattr(tempfile, "tempdir", str(Path(root, folder)))
        cell = nbformat.v4.new_code_cell("import ipykernel; ipykernel.get_connection_info(unpack=True)['transport']")
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), "probe.ipynb")
        executed = kernel.execute(
            *select(["probe.ipynb"]), {}, {}, Path.cwd(), JobControl(lambda: None, threading.Event())
        )
        assert executed.cells[-1].outputs[0].data["text/plain"] == repr(transport)
        assert not list(Path(root, folder).glob("cvu-*"))


def test_the_templates_policy_is_of_the_scenes_that_it_is_scored_on():
    def gains(after):
        vary = "\nfrom cvu.study import designs\nrun = run.vary(designs.undesigned)\n"
        source = (NOTEBOOKS / "template.py").read_text("utf-8").replace("10_000", "20")
        assert source.count(after) == 1
        exec(source.replace(after, after + vary), variables := {})
        return list(variables["table"].gain)

    assert gains("parameters_in(globals()))") == gains("policies.greedy(U))])")
