import gc
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache

import nbformat
import psutil
import pytest
from hypothesis import settings
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat.v4 import new_code_cell, new_notebook, new_output
from papermill.parameterize import parameterize_notebook
from traitlets.config import Config

from cvu import recorder
from cvu.display import marks
from cvu.experiment import Experiment
from cvu.parameters import Parameters
from cvu.runner import cli
from cvu.runner.cli import kernel
from cvu.study import paper_study
from cvu.study.settings import load_study
from cvu.study.stimuli import Stimuli

collect_ignore = ["fixtures"]  # nbval would run the notebooks there
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

SMALL_STUDY = """\
scenes_per_regime: 10
attributes:
  color: [red, green, blue]
  shape: [circle, star]
  texture: [striped, dotted]
templates: ["the {color} {texture} {shape}", "a {texture} {shape} in {color}"]
"""


# Two workers take a file each. These go first, so that neither is left with a long one at the end.
LONGEST = [
    "test_site", "test_docs", "test_command", "test_generative", "test_reruns", "test_papermill", "test_wheel",
    "test_encoders", "test_site_in_a_browser", "test_pruning", "test_store", "test_site_game", "test_site_search",
]  # fmt: skip


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: LONGEST.index(item.path.stem) if item.path.stem in LONGEST else len(LONGEST))


def pytest_itemcollected(item):
    if any(name.startswith("tiny_") for name in getattr(item, "fixturenames", ())):
        item.add_marker("models")


@pytest.fixture(autouse=True)
def empty_store_and_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CVU_CACHE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    recorder._recorder_for.cache_clear()
    marks.HISTORY.clear()


@pytest.fixture(autouse=True)
def quick_garbage_collection():
    """With PyTorch imported, each full collection takes half a second. Frozen objects are not looked at again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shipped_run():
    return Experiment.load(Parameters())


@pytest.fixture(scope="session")
def run(shipped_run):
    """The shipped run, with few resamples."""
    return replace(shipped_run, parameters=shipped_run.parameters.model_copy(update={"n_boot": 300}))


@pytest.fixture(scope="session")
def paper():
    return paper_study()


@pytest.fixture
def small(tmp_path):
    """The path of a study with 35 crops and 31 queries."""
    path = tmp_path / "small.yaml"
    path.write_text(SMALL_STUDY)
    return path


@pytest.fixture
def stimuli(small):
    return Stimuli(load_study(small))


@pytest.fixture
def cvu(capsys):
    """Run the command in this process, and return its exit status and what it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            cli.main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return stopped.value.code, printed.out + printed.err

    return run


@pytest.fixture
def no_kernel(monkeypatch):
    """Run notebooks in an IPython shell of this process, which saves each the seconds that a kernel needs to import."""

    def execute(source, parameters, variables, cwd, control):
        control.wait_for_slot()
        notebook = kernel.ready_for(source, parameters)
        if parameters:
            for cell in notebook.cells:
                cell.metadata.setdefault("tags", [])
            notebook.metadata.papermill = {}
            notebook = parameterize_notebook(notebook, parameters, kernel_name="python3", language="python")
        marks.HISTORY.clear()  # as in a new kernel
        with monkeypatch.context() as patch, ExitStack() as cleanup:
            patch.chdir(cwd)
            for name, value in variables.items():
                patch.setenv(name, value)
            patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell takes its place
            shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
            cleanup.callback(InteractiveShell.clear_instance)
            for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
                with capture_output(stderr=False) as captured:
                    shell.run_cell(cell.source).raise_error()
                cell.outputs = [new_output("display_data", o.data, metadata=o.metadata) for o in captured.outputs]
        return kernel.tidy(notebook, cwd)

    monkeypatch.setattr(kernel, "execute", execute)


@pytest.fixture
def as_a_kernel(monkeypatch):
    """Gives a function that runs cells here. With a `source`, that is on the command line of the kernel's parent."""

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


@pytest.fixture
def no_drawing(monkeypatch):
    """For a test that runs a notebook many times for its tables. Figures are built, but not rendered."""
    monkeypatch.setattr("cvu.notebook._render", lambda *_: b"")


@pytest.fixture
def spawn():
    """Start the command as a process of its own."""
    started = []
    # A shell's background job ignores Ctrl-C, and the command would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)

    def start(*arguments):
        command = [sys.executable, "-m", "cvu", *map(str, arguments)]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ))
        return started[-1]

    yield start
    signal.signal(signal.SIGINT, inherited)
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    from tiny_models import save_clip

    return save_clip(tmp_path_factory.mktemp("models") / "tiny-clip")


@pytest.fixture(scope="session")
def tiny_towers(tmp_path_factory):
    from tiny_models import DEEP, save_clip

    folder = tmp_path_factory.mktemp("models")
    return {
        family.lower(): save_clip(folder / f"tiny-{family}", family=family, **DEEP) for family in ("CLIP", "Siglip")
    }


@pytest.fixture(scope="session")
def tiny_open_clip(tmp_path_factory):
    from tiny_models import save_open_clip

    return save_open_clip(tmp_path_factory.mktemp("models") / "tiny-open-clip")


@pytest.fixture(scope="session")
def tiny_architecture(tiny_open_clip, tmp_path_factory):
    """The name under which open_clip knows the tiny model."""
    import open_clip

    path = tmp_path_factory.mktemp("architectures") / "Tiny-16.json"
    path.write_text(json.dumps(json.loads((tiny_open_clip / "open_clip_config.json").read_text())["model_cfg"]))
    open_clip.add_model_config(path)
    return path.stem


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    """The folder of a tiny generative checkpoint, by architecture."""
    import tiny_vlms

    return cache(lambda name: tiny_vlms.save(tmp_path_factory.mktemp("models") / name, tiny_vlms.ARCHITECTURES[name]))
