"""What users stored still opens.

fixtures/format1 was written by commit 36bc8fa, second_release by 25f19a2, and third_release by 0871dba.
"""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_notebooks import contents, record

from cvu._io.files import file_sha256, fingerprint
from cvu.backbones.opening import parse
from cvu.experiment import Experiment
from cvu.models.kinds.model import StoredEncoder
from cvu.models.kinds.script import Script
from cvu.parameters import Parameters

ROOT = Path(__file__).parents[3]
FIXTURES = Path(__file__).parents[2] / "fixtures" / "format1"


def assert_same_tables(folder):
    """Some tables that the reference does not name have gone, or have other rows, or one `changed` column."""
    both = [path for path in (FIXTURES / "results" / "tables").iterdir() if Path(folder, "tables", path.name).exists()]
    same = [path for path in both if path.stem not in ("paper_table1", "scale_free_gamma")]
    changed = {"figure1_reversal": "observer", "scene_policies": "policy", "specification_curve": "balanced_accuracy"}
    assert len(same) == 19
    for path in same:
        old, new = (
            pd.read_csv(file).drop(columns=["valid", changed.get(path.stem)], errors="ignore")
            for file in (path, Path(folder, "tables", path.name))
        )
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
def test_an_old_run_repeats_into_its_own_folder(cvu, no_kernel):
    shutil.copytree(FIXTURES / "results", "results")
    for path in Path("results/tables").iterdir():
        path.write_text("to be made again")
    status, printed = cvu("run", "--repeat", "results/provenance.json")
    assert status == 0, printed
    assert_same_tables("results")
    for path in (FIXTURES / "results" / "tables").iterdir():
        assert Path("results/earlier/1/tables", path.name).read_text() == "to be made again"


def test_an_old_run_can_be_collected(cvu):
    assert cvu("collect", "all", FIXTURES / "results")[0] == 0
    assert set(pd.read_csv("all/tables/table5.csv").run) == {"results"}


def restore(release):
    """A project that was run in /tmp/project, and is now here. Its scorer's store is moved as if it had run here."""
    shutil.copytree(FIXTURES.with_name(release), ".", dirs_exist_ok=True)
    identity = Script(parse("py:scorer.py:score"), Parameters()).identity
    old, new = (fingerprint(identity, f"{folder}/scorer.py")[:32] for folder in ("/tmp/project", Path.cwd()))
    Path("store/pairs", old).rename(Path("store/pairs", new))


@pytest.fixture
def second_release():
    restore("second_release")


def test_a_run_of_the_second_release_repeats_from_its_store_with_its_template(cvu, no_kernel, second_release):
    before = contents("results")
    status, printed = cvu("run", "--repeat", "results/provenance.json")
    assert status == 0, printed
    for name in (name for name in before if name.endswith(".csv")):
        now = pd.read_csv(f"results/{name}").drop(columns="valid")
        old = pd.read_csv(io.BytesIO(before[name]))
        pd.testing.assert_frame_equal(now.drop(columns=["low", "high"]), old.drop(columns=["low", "high"]))
    assert not Path("results/earlier").exists()
    assert sum(map(int, Path("calls.txt").read_text().split())) <= 12  # the spot check


def test_a_folder_of_the_second_release_is_collected_and_added_to(cvu, no_kernel, second_release):
    assert cvu("collect", "all", "results")[0] == 0
    assert len(pd.read_csv("all/tables/my_policy.csv")) == 8
    given = ["-p", "backbones", "scores.csv,py:scorer.py:score", "-p", "n_boot", 50, "-p", "epsilon", 0.1]
    assert cvu("run", 5, "-p", "study", "study.yaml", *given)[0] == 0
    assert list(record()["executed"]) == ["03_pair_breakdown", "05_derangement", "mine"]
    assert cvu("run", "--repeat", "results/provenance.json", "--out", "again")[0] == 0

    assert cvu("export", "export", "-p", "study", "study.yaml", "-p", "backbones", "siglip2")[0] == 0
    assert sorted(path.stem for path in Path("export/scores").iterdir()) == ["siglip", "siglip2"]


def test_an_old_run_whose_input_is_now_refused_gives_its_upgrade_step(cvu, no_kernel, second_release):
    pd.read_csv("scores.csv").eval("logit = logit / 100").to_csv("scores.csv")
    old = record()
    old["backbones"][0]["identity"] = file_sha256(Path("scores.csv"))
    Path("results/provenance.json").write_text(json.dumps(old))
    repeat = ["run", 3, "--repeat", "results/provenance.json", "--out", "again"]
    status, printed = cvu(*repeat)
    assert (status, "scores.csv@scale=100" in printed, "CHANGELOG.md" in printed) == (2, True, True)
    assert cvu(*repeat, "-p", "backbones", "scores.csv@scale=100")[0] == 0


def test_runs_of_the_third_release_are_collected_and_repeat_from_their_store(cvu, no_kernel):
    restore("third_release")
    status, printed = cvu("collect", "all", "results", "papermill")
    assert (status, "papermill may not have finished" in printed, "best.csv" in printed) == (0, True, True)
    assert cvu("run", "--repeat", "results/provenance.json", "--out", "again")[0] == 0
    for name in ("my_policy.csv", "best.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(f"again/tables/{name}"), pd.read_csv(f"results/tables/{name}"))
    assert sum(map(int, Path("calls.txt").read_text().split())) <= 12  # the spot check
