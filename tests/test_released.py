"""What the first release gave its users still works. Everything in fixtures/format1 was written by that release."""

import ast
import inspect
import json
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest

from cvu import InputError
from cvu._compat import MOVED
from cvu.backbones import parse
from cvu.backbones.model import StoredEncoder
from cvu.cli.notebooks import declared_designs
from cvu.experiment import Experiment
from cvu.parameters import Parameters

ROOT = Path(__file__).parents[1]
FIXTURES = Path(__file__).parent / "fixtures" / "format1"
OLD_NOTEBOOKS = sorted((FIXTURES / "notebooks").iterdir())
RECORD = FIXTURES / "results" / "provenance.json"


def assert_same_tables(folder, count):
    both = [path for path in (FIXTURES / "results" / "tables").iterdir() if Path(folder, "tables", path.name).exists()]
    assert len(both) == count
    for path in both:
        old = pd.read_csv(path)
        new = pd.read_csv(Path(folder, "tables", path.name)).drop(columns="valid", errors="ignore")
        for prefix in (name.removesuffix("low") for name in old if name.endswith("low")):
            ends = [f"{prefix}low", f"{prefix}high"]
            was_empty = np.isclose(*old[ends].to_numpy().T)  # those have exact bounds now
            new.loc[was_empty, ends] = old.loc[was_empty, ends]
        pd.testing.assert_frame_equal(new, old, obj=path.name)


@pytest.mark.slow
@pytest.mark.models
def test_every_old_name_imports_and_takes_its_old_arguments():
    """A line of names.txt is `module:name(arguments)`, with = after those that have a default."""
    lines = (FIXTURES / "names.txt").read_text().splitlines()
    assert len(lines) > 500
    for line in lines:
        name, is_callable, arguments = line.rstrip(")").partition("(")
        found = resolve_name(name)
        if is_callable:
            positional, _, keywords = (re.findall(r"\w+=?", part) for part in arguments.partition("*"))
            signature, names = inspect.signature(found), [each.rstrip("=") for each in positional]
            assert list(signature.parameters)[: len(names)] == names, line
            signature.bind(*names, **{each.rstrip("="): None for each in keywords})
            signature.bind(**{each: None for each in positional + keywords if not each.endswith("=")})


@pytest.mark.slow
@pytest.mark.models
def test_an_old_path_gives_the_same_module_in_any_form_of_import():
    for old, new in MOVED.items():
        assert import_module(old) is import_module(new)
        assert import_module(new).__spec__.name == new
    script = (
        "import cvu.notebook; cvu.scenes.generate; from cvu import runner; from cvu.designs import *; with_new_pictures"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_project_itself_uses_no_old_path():
    for path in [*ROOT.glob("cvu/**/*.py"), *ROOT.glob("notebooks/*.py"), *ROOT.glob("data/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                imported = {module, *(f"{module}.{each.name}" if module else each.name for each in node.names)}
                assert not imported & MOVED.keys(), path


def test_the_retired_names_do_what_they_did(small):
    from cvu.designs import photographs, with_new_pictures
    from cvu.functions import tables_for
    from cvu.score_files import read_scores
    from cvu.sources import Source

    parameters = Parameters.of(backbones="siglip", study=small, n_boot=50)
    run = Experiment.load(parameters)
    logit = run.scores["siglip"].logit
    for source in (run.sources[0], Source(parse("siglip"), parameters)):
        assert np.array_equal(source.scores(run.stimuli, further=True).logit, logit)
        assert np.array_equal(source.shipped(run.stimuli).logit, logit)
        assert source.record()["identity"] == source.stored.weights.version
        source.release()
    assert with_new_pictures(run.study, ["16_photographs", "02_confirmation"]) == {
        "photographs": photographs(run.study)
    }
    assert len(with_new_pictures(run.study)) == 8
    assert list(tables_for(lambda *_: logit, "f", parameters)["table1"].backbone) == ["f", "f"]

    frame = run.scores["siglip"].to_frame()
    pd.concat([frame, frame[:1].assign(crop="mystery")]).to_csv("mine.csv")
    assert np.array_equal(read_scores(parse("mine.csv"), run.stimuli, further=True).logit, logit)
    with pytest.raises(InputError, match="unknown crops"):
        read_scores(parse("mine.csv"), run.stimuli)


def test_an_old_store_gives_a_whole_run_without_encoding(monkeypatch):
    shutil.copytree(FIXTURES / "store", "store")
    before = sorted(Path("store").rglob("*.npz"))
    monkeypatch.setattr(StoredEncoder, "encoder", property(lambda _: pytest.fail("a model was loaded")))
    run = Experiment.load(Parameters.of(backbones="siglip", study=FIXTURES / "study.yaml"))
    assert run.scores["siglip"].logit[-1, :2] == pytest.approx([-12.5469, -8.095], abs=1e-4)
    assert sorted(Path("store").rglob("*.npz")) == before


@pytest.mark.parametrize(
    ("backbone", "precision", "key"),
    [
        ("hf:./model", "float32", "05476f0234b10c77bf679a4688d2b8c7"),
        ("open_clip:./model", "bfloat16", "e9a21b2d821886337d48faa0e6eb46e3"),
        ("openclip", "float32", "a8f4161b507a617901fe5a46fd960ceb"),  # by the commit that the old store's notes pin
    ],
)
def test_every_kind_of_model_keeps_its_folder_in_the_store(backbone, precision, key):
    shutil.copytree(FIXTURES / "store", "store")
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    Path("model/model.safetensors").write_text("weights")
    assert StoredEncoder(parse(backbone), Parameters(precision=precision)).store.folder.name == key


@pytest.mark.slow
def test_old_notebooks_run_unedited_with_the_same_tables(cvu):
    record = json.loads(RECORD.read_text())
    settings = record["parameters"] | {"study": record["study"], "backbones": "siglip,synthetic:noisy@1"}
    Path("settings.yaml").write_text(json.dumps(settings))
    status, printed = cvu("run", *OLD_NOTEBOOKS, "-f", "settings.yaml")
    assert status == 0, printed
    assert_same_tables("results", count=19)  # the fixture's other 12 are from notebooks 06 and 09


def test_an_old_notebook_declares_its_designs_and_is_refused_a_seed_that_it_would_ignore(cvu):
    assert ["restyled"] in declared_designs(OLD_NOTEBOOKS[-1])
    status, printed = cvu("run", OLD_NOTEBOOKS[0], "-p", "seed", 7)
    assert (status, "-p study '{seed: 7}'" in printed) == (2, True)


@pytest.mark.slow
def test_an_old_run_repeats_and_its_folder_is_added_to(cvu, no_kernel):
    shutil.copytree(FIXTURES / "results", "results")
    for path in Path("results/tables").iterdir():
        path.write_text("to be made again")
    status, printed = cvu("run", "--repeat", "results/provenance.json")
    assert status == 0, printed
    assert_same_tables("results", count=len(list((FIXTURES / "results" / "tables").iterdir())))
    assert not Path("results/earlier").exists()


def test_an_old_run_can_be_collected(cvu):
    assert cvu("collect", "all", FIXTURES / "results")[0] == 0
    assert set(pd.read_csv("all/tables/table5.csv").run) == {"results"}


def test_the_old_staging_replaces_files_but_never_an_input():
    from cvu.outputs import staging

    for text in ("first", "second"):
        with staging(Path("out")) as stage:
            (stage / "a").write_text(text)
    with pytest.raises(InputError, match="an input"), staging(Path("out"), [Path("out/a")]) as stage:
        (stage / "a").write_text("third")
    assert [path.read_text() for path in Path("out").iterdir()] == ["second"]
