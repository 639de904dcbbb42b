"""What the first release gave its users still works. Everything in fixtures/format1 was written by that release."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cvu.backbones import parse
from cvu.backbones.model import StoredEncoder
from cvu.experiment import Experiment
from cvu.parameters import Parameters

ROOT = Path(__file__).parents[2]
FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"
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
