import json
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from small_notebooks import contents, notebook, record

from cvu.backbones.opening import parse_all
from cvu.parameters import Parameters
from cvu.runner.cli.notebooks import select
from cvu.runner.results import provenance
from cvu.runner.results.journal import describe
from cvu.study import is_frozen
from cvu.study.settings import load_study

COLUMNS = {
    "table1": "backbone mode rr_positive rr_negative gamma low high balanced_accuracy",
    "table3": "backbone mode pair history rate low high",
    "table4": "backbone mode agreement baseline improvement low high observations",
    "table5": "transfer source_backbone source_mode target_backbone target_mode gain low high agreement",
    "role_balance": "backbone mode strongest redundant comparator rr_positive rr_negative gamma low high",
    "oracle_tracking": "backbone mode style slope low high correlation",
    "learned_selector": "backbone mode scenes policy baseline gain low high",
}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run -p epsilom 0.1", "Did you mean 'epsilon'"),
        ("run -p epsilon -1", "epsilon: "),
        ("run -p epsilon nan", "epsilon: "),
        ("run --jobs 0", "--jobs"),
        ("run -p n_boot 0", "n_boot: "),
        ("run -p template T11", "Unknown template 'T11'"),
        ("run -p seed -1", "seed: "),
        ("run -p wordings T1,T11", "Unknown wording 'T11'"),
        ("run -p study {sede:7}", "Did you mean 'seed'"),
        ("run -p backbones hf:./checkpoints/*", "nothing matches hf:./checkpoints/*"),
        ("run -f missing.yaml", "Cannot read missing.yaml"),
        ("run mine.py", "Cannot read mine.py"),
        ("collect all missing", "missing has no provenance.json"),
        ("run -p device gpu", "device: "),
        ("run -p backbones ,", "at least one"),
        ("run -p backbones missing.csv", "no file missing.csv"),
        ("run -p backbones synthetic:idael", "Did you mean 'ideal'"),
        ("run -p study missing.yaml", "Cannot read missing.yaml"),
        ("run 02 -p scene 3", "belongs to 09_scene_inspector"),
        ("run 02 -p candidates 36", "belongs in a study file"),
        ("run confirmaton", "Did you mean '02_confirmation'"),
        ("run --out /dev/null/results", "Cannot write"),
        ("run --repeat missing.json", "Cannot read"),
        ("score -p batch_size 0", "batch_size: "),
        ("score --ship -p backbones synthetic:ideal", "only presets"),
        ("export out -p precision half", "precision: "),
    ],
)
def test_a_mistake_exits_2_with_a_short_message_and_writes_nothing(cvu, no_kernel, arguments, message):
    status, printed = cvu(*arguments.split())
    assert status == 2
    assert message in printed
    assert len(printed.splitlines()) <= 4
    assert list(Path().iterdir()) == []


def test_a_missing_extra_is_named(cvu, monkeypatch):
    monkeypatch.setattr("cvu.models.checkpoints.checkpoint.find_spec", lambda name: None)
    assert cvu("score")[0] == 0
    status, printed = cvu("score", "-p", "backbones", "openclip")
    assert status == 2
    assert "[models] extra" in printed


def test_notebooks_are_chosen_by_number_or_name_and_run_in_order():
    assert [each.name[:2] for each in select(["replanning", "2", "04_semantic_target", "02"])] == ["02", "04", "06"]
    assert (len(select([])), len(select(["all"]))) == (8, 23)


def test_an_export_is_consistent_with_itself(cvu, small):
    assert cvu("export", "out", "-p", "study", small, "-p", "backbones", "siglip")[0] == 0
    scenes, crops, queries, oracle, scores = (
        pd.read_csv(f"out/{name}.csv", keep_default_na=False)
        for name in ["scenes", "crops", "queries", "oracle", "scores/siglip"]
    )
    logits, transitions = (pd.read_parquet(f"out/{kind}/siglip.parquet") for kind in ["logits", "transitions"])
    assert (len(logits), len(transitions), len(scores)) == (40 * 2 * 2 * 8 * 25, 40 * 2 * 2 * 12, 35 * 31)
    assert scenes.groupby("split").scene.nunique().to_dict() == {"confirmation": 40, "semantic": 20}
    assert all(Path("out", file).is_file() for file in crops.file)

    scene = scenes.query("split == 'confirmation' and scene == 13")
    target = scene[scene.is_target]
    query = queries.query("template == 'T2'").merge(target)["query"].item()
    shown = scene[["color", "shape"]].assign(texture="").merge(crops, how="left")
    by_hand = shown.merge(scores[scores["query"] == query], how="left").logit.to_numpy()
    where = "scene == 13 and template == 'T2' and mode == 'direct'"
    assert np.allclose(logits.query(f"{where} and state == 'color+shape'").logit, by_hand)
    path = transitions.query(f"{where} and state + evidence in ['nonecolor', 'colorshape']", engine="python")
    assert path.delta.sum() == pytest.approx(
        by_hand[target.candidate.item()] - np.logaddexp.reduce(by_hand) + np.log(25)
    )
    count = oracle.query("split == 'confirmation' and scene == 13 and state == 'color'")["count"].item()
    assert count == (scene.color == target.color.item()).sum()


def test_an_export_never_replaces_its_own_input(cvu, small):
    cvu("export", "out", "-p", "study", small, "-p", "backbones", "siglip")
    before = contents("out")
    Path("own.yaml").write_text(small.read_text() + "crops: out/crops.csv")
    for options in [[small, "-p", "backbones", "out/scores/siglip.csv@scale=2"], ["own.yaml"]]:
        status, printed = cvu("export", "out", "-p", "study", *options)
        assert (status, "which is an input" in printed) == (2, True)
    assert contents("out") == before


def test_results_of_a_newer_release_are_left_alone(cvu):
    Path("results").mkdir()
    Path("results/provenance.json").write_text('{"format": 3}')
    assert "Upgrade cvu" in cvu("run")[1]
    assert contents("results") == {"provenance.json": b'{"format": 3}'}


def test_provenance_gives_back_the_frozen_study_and_any_backbones_name(shipped_run):
    run = describe(shipped_run.parameters, shipped_run.stimuli, shipped_run.scorers)
    run.backbones += [provenance.Scored(name="lr=0.1", description="/runs/lr=0.1.csv")]
    parameters = Parameters.of(**run.as_parameters())
    Path("provenance.json").write_text(run.model_dump_json())
    assert is_frozen(parameters.load_study()) and is_frozen(load_study("provenance.json"))
    assert not is_frozen(shipped_run.study.but(seed=1))
    assert [backbone.name for backbone in parse_all(parameters.backbones)] == ["siglip", "siglip2", "lr=0.1"]


def test_two_notebooks_of_one_name_are_refused(cvu):
    assert "saved under one name" in cvu("run", notebook("a/mine.py", ""), notebook("b/mine.py", ""))[1]


def test_an_export_needs_no_model_for_pictures_that_were_never_scored(cvu):
    Path("new.yaml").write_text("style: {background: ivory, resolution: 32}\nscenes_per_regime: 2")
    assert cvu("export", "out", "16", "-p", "study", "new.yaml")[0] == 0
    assert {path.name for path in Path("out").glob("[!.]*")} == {
        "crops",
        "crops.csv",
        "queries.csv",
        "scenes.csv",
        "oracle.csv",
        "designs",
    }
    assert not Path("store").exists()


def test_copying_the_notebooks_never_overwrites_edits(cvu):
    assert cvu("notebooks", "mine")[0] == 0
    Path("mine/00_introduction.py").write_text("edited")
    assert cvu("notebooks", "mine")[0] == 2
    assert Path("mine/00_introduction.py").read_text() == "edited"


@pytest.mark.slow
def test_every_notebook_runs_on_one_invalid_file_with_an_awkward_name(cvu, no_kernel, small):
    cvu("export", "out", "-p", "study", small, "-p", "backbones", "n=synthetic:noise")
    name = "<b>$x_1^$&"
    status, printed = cvu(
        "run",
        "all",
        "-p",
        "study",
        small,
        "-p",
        "backbones",
        f"{name}=out/scores/n_synthetic.csv",
        "-p",
        "n_boot",
        50,
        "-p",
        "scene",
        7,
    )
    assert status == 0, printed
    for table, columns in COLUMNS.items():
        assert set(columns.split()) <= set(pd.read_csv(f"results/tables/{table}.csv"))
    assert set(pd.read_csv("results/tables/table1.csv").backbone) == {name}
    *of_the_study, _, real_objects, pruning, conclusions = sorted(Path("results/notebooks").iterdir())
    assert "cannot be pruned" in pruning.read_text("utf-8")
    assert "cannot score photographs" in real_objects.read_text("utf-8")
    for path in [*of_the_study, conclusions]:
        (first, *_) = next(
            cell["outputs"] for cell in json.loads(path.read_bytes())["cells"] if "= start(" in "".join(cell["source"])
        )
        assert "cannot be interpreted" in "".join(first["data"]["text/plain"])
    report = Path("results/report.html").read_text("utf-8")
    assert report.index("cannot be interpreted") < report.index("Summary") < report.index("Contents")
    assert name not in report
    assert "<script" not in report
    assert 'src="http' not in report
    for expected in ["needs a second backbone", "Photographs. &lt;b&gt;$x_1^$&amp; has no scores", "Scene 7 is from"]:
        assert expected in report


@pytest.mark.slow
def test_the_papers_notebooks_run_on_four_attributes(cvu, no_kernel):
    Path("four.yaml").write_text(
        "scenes_per_regime: 6\n"
        "attributes: {outline: [solid, dashed], color: [red, blue], size: [small, large], shape: [star, heart]}"
    )
    status, printed = cvu(
        "run", *range(8), 11, "-p", "study", "four.yaml", "-p", "backbones", "synthetic:ideal", "-p", "n_boot", 50
    )
    assert status == 0, printed
    assert len(pd.read_csv("results/tables/table3.csv")) == 2 * 18
    assert "exists only for three attributes" in Path("results/report.html").read_text("utf-8")


@pytest.mark.slow
def test_results_survive_a_failure_repeat_exactly_and_are_never_mixed(cvu, no_kernel, small):
    cvu("export", "out", "-p", "study", small, "-p", "backbones", "siglip")
    options = ["-p", "study", small, "-p", "backbones", "out/scores/siglip.csv", "-p", "n_boot", 50]
    assert cvu("run", 5, *options)[0] == 0
    first = contents("results")

    status, printed = cvu("run", 9, *options, "-p", "scene", 999)
    assert (status, printed.splitlines()[-1]) == (2, "Error: scene: should be a whole number from 0 to 39 (got '999').")
    assert contents("results") == first

    assert cvu("run", 3, *options)[0] == 0
    assert list(record()["executed"]) == ["03_pair_breakdown", "05_derangement"]

    small.unlink()
    assert cvu("run", 5, "--repeat", "results/provenance.json", "--out", "again")[0] == 0
    assert all(
        contents("again")[name] == content for name, content in first.items() if name.startswith(("tables", "figures"))
    )

    assert cvu("run", 3, "--repeat", "results/provenance.json", "-p", "epsilon", 0.2)[0] == 0
    assert not Path("results/tables/derangement.csv").exists()
    assert (
        next(Path("results/earlier").glob("*/tables/derangement.csv")).read_bytes() == first["tables/derangement.csv"]
    )

    with Path("out/scores/siglip.csv").open("a") as file:
        file.write("\n")
    assert "changed since" in cvu("run", "--repeat", "again/provenance.json")[1]


@pytest.mark.usefixtures("spawn")  # which heeds Ctrl-C in a background job too
def test_ctrl_c_in_a_destructor_still_stops_the_command(cvu, monkeypatch):
    class ProgressBar:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def score(*_, **__):
        ProgressBar()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr("cvu.runner.cli.scoring.score", score)
    status, printed = cvu("score")
    assert (status, printed.strip()) == (1, "Aborted!")


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_kernel_outlives_an_interrupted_run(spawn, stop):
    process = spawn("run", 13, "-p", "n_boot", 200_000)
    deadline, kernels = time.monotonic() + 120, []
    while time.monotonic() < deadline and not kernels:
        with suppress(psutil.NoSuchProcess):  # libraries start helpers that end at once
            kernels = [child for child in psutil.Process(process.pid).children() if child.cpu_times().user > 2]
        time.sleep(0.1)
    assert kernels
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    _, alive = psutil.wait_procs(kernels, timeout=10)
    assert [kernel for kernel in alive if kernel.status() != psutil.STATUS_ZOMBIE] == []
    assert not Path("results/report.html").exists()
