"""Run the how-to pages as a reader would."""

import importlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mock_server import serving
from PIL import Image
from scipy.special import log_expit
from sklearn.datasets import load_digits

from cvu import load_planner, start
from cvu._io.files import DATA
from cvu.analysis.replanning import opportunity
from cvu.display import marks

ROOT = Path(__file__).parents[2]


# In place of the command: tell the test its arguments, and wait for its exit status.
ASK_THE_TEST = 'cvu() { printf "cvu:"; printf " %q" "$@"; echo; read -r status; return "$status"; }\n'


@pytest.fixture
def follow(cvu, no_kernel, monkeypatch, capsys):
    """Run a page's blocks in order, and return what its Python printed.

    A new process needs seconds to import, and with PyTorch over ten. So Python runs in this one, and so does `cvu`
    after the first `n_apart` blocks. Any other program, such as papermill, runs as it is.
    """
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.syspath_prepend(Path.cwd())

    def run_bash(code):
        command = ["bash", "-euo", "pipefail", "-c", code]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
            for line in shell.stdout:
                if line.startswith("cvu:"):
                    status, printed = cvu(*shlex.split(line)[1:])
                    assert status == 0, f"{line}{printed}"
                    print(status, file=shell.stdin, flush=True)
        assert shell.returncode == 0, code

    def run_python(code):
        marks.HISTORY.clear()
        importlib.invalidate_caches()  # an earlier block may have written a module
        exec(code, {"__name__": "__main__"})
        return capsys.readouterr().out

    def follow(page, n_apart=0):
        blocks = re.findall(r"(?ms)^```(bash|python)\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"))
        assert blocks
        printed = ""
        for number, (language, code) in enumerate(blocks):
            if language == "python":
                printed += run_python(code)
            else:
                run_bash(code if number < n_apart else ASK_THE_TEST + code)
        return printed

    yield follow
    for name in ["my_model", "digits_model"]:
        sys.modules.pop(name, None)


def shipped_gamma(study, backbones="siglip"):
    from cvu.analysis.contrast import confirmation
    from cvu.experiment import Experiment
    from cvu.parameters import Parameters

    return list(confirmation(Experiment.load(Parameters.of(backbones=backbones, study=study))).gamma)


@pytest.mark.slow
@pytest.mark.models
def test_your_model(follow):
    from literal import folder_of

    Path("my-model").symlink_to(folder_of("siglip"))
    follow("your-model.md", n_apart=1)
    for table in ["results/tables/table1.csv", "results-again/tables/table1.csv", "table1.csv"]:
        assert list(pd.read_csv(table).query("backbone == 'mine'").gamma) == shipped_gamma("trial.yaml")


@pytest.mark.slow
@pytest.mark.models
def test_your_sweep(follow):
    from tiny_models import save_clip

    for step in (500, 1000):
        save_clip(Path(f"checkpoints/checkpoint-{step}"), seed=step)
    follow("your-sweep.md")
    grid = pd.read_csv("grid/tables/table1.csv")
    assert grid[["run", "seed"]].drop_duplicates().to_numpy().tolist() == [[f"seed-{k}", k] for k in (1, 2, 3)]
    assert grid.groupby("seed").gamma.agg(tuple).nunique() == 3
    pd.testing.assert_frame_equal(pd.read_csv("jobs-grid/tables/table1.csv"), grid)
    assert Path("again/tables/table1.csv").read_bytes() == Path("jobs/seed-1/tables/table1.csv").read_bytes()

    curve, differences = (pd.read_csv(f"sweep/tables/{name}.csv") for name in ("gamma_by_label", "model_differences"))
    assert list(curve.number) == [500, 500, 1000, 1000]
    assert Path("sweep/figures/gamma_by_label.png").exists()
    paired = differences.query("measure == 'Γ (pp)' and backbone == 'checkpoint-1000' and minus == 'checkpoint-500'")
    assert list(paired.difference) == pytest.approx(list(curve.gamma[2:].to_numpy() - curve.gamma[:2].to_numpy()))


@pytest.mark.slow
def test_your_notebook(follow, shipped_run):
    follow("your-notebook.md")
    (shown,) = re.findall(r"(?ms)^```py\n(.*?)^```", (ROOT / "docs/your-notebook.md").read_text("utf-8"))
    assert set(shown.splitlines()) <= set(Path("mine.py").read_text("utf-8").splitlines())
    table = pd.read_csv("results/tables/my_policy.csv").set_index("policy").gain
    assert list(table["replanning"]) == pytest.approx(list(opportunity(shipped_run).gain))
    assert ((table["mine"] > 0) & (table["mine"].to_numpy() < table["replanning"].to_numpy())).all()
    assert "clearly ahead of commit-once in 4 of the 4" in Path("results/report.html").read_text("utf-8")
    assert "injected-parameters" not in Path("results/notebooks/mine.ipynb").read_text("utf-8")  # it keeps its defaults
    assert "from seed 7" in Path("out.ipynb").read_text("utf-8")


@pytest.mark.slow
def test_your_scores(follow):
    Path("my_model.py").write_text(
        "import pandas as pd\n"
        f"LOGITS = pd.read_parquet({str(DATA / 'scores/siglip/paper.parquet')!r}).set_index(['crop', 'query']).logit\n"
        "def score(file, query):\n"
        "    return LOGITS[file.removeprefix('stimuli/crops/').removesuffix('.png'), query]\n"
    )
    follow("your-scores.md")
    assert list(pd.read_csv("results/tables/table1.csv").gamma) == shipped_gamma("trial.yaml")


@pytest.mark.slow
@pytest.mark.models
def test_your_generative_model(follow, monkeypatch):
    """The server is a mock, which answers with SmolVLM's shipped scores."""
    import tiny_vlms

    scores = start("smolvlm").scores["smolvlm"]
    stimuli = scores.stimuli
    crops = {stimuli.picture(crop).tobytes(): crop for crop in range(len(stimuli.crops))}
    queries = {stimuli.study.ask(query): k for k, query in enumerate(stimuli.queries["query"])}

    def reply(picture, question, _):
        logit = scores.logit[crops[picture.tobytes()], queries[question]]
        return {" Yes": log_expit(logit), "no": log_expit(-logit)}

    tiny_vlms.save(Path("my-vlm"), tiny_vlms.llava, answers=True)
    with serving(reply, monkeypatch) as server:
        follow("your-generative-model.md")
    assert server.asked == 35 * 7 + 12  # the last are the spot check
    expected = shipped_gamma("trial.yaml", "probes:smolvlm,centred:probes:smolvlm")
    assert list(pd.read_csv("results/tables/table1.csv").gamma) == expected
    assert "centred probes my-vlm" in set(pd.read_csv("results-vlm/tables/generative_gamma.csv").backbone)


@pytest.mark.slow
@pytest.mark.models
def test_your_design(follow):
    source, folder = DATA / "photographs", Path("my-pictures")
    crops = pd.read_csv(source / "crops.csv", keep_default_na=False).rename(
        columns={"surface": "material", "color": "tint"}
    )
    crops = crops.query(
        "material in ['', 'brick', 'grass'] and object in ['', 'car', 'house'] and tint in ['', 'red', 'blue']"
    )
    (folder / "crops").mkdir(parents=True)
    for file in crops.file:
        Image.open(source / file).resize((300, 260)).save(folder / file.replace(".png", ".jpg"))
    crops.assign(file=crops.file.str.replace(".png", ".jpg")).to_csv(folder / "crops.csv", sep=";")
    follow("your-design.md")
    assert json.loads(Path("results-larger/provenance.json").read_text())["study"]["candidates"] == 36
    assert "der rote gestreifte Kreis" in Path("german-stimuli/queries.csv").read_text()
    assert list(pd.read_csv("results-pictures/tables/selectivity.csv").query("intended").view) == [
        "material",
        "object",
        "tint",
    ]
    assert (pd.read_csv("results-pictures/tables/table1.csv").low > 0).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:There is one condition")
def test_your_evidence(follow):
    printed = follow("your-evidence.md")
    by_command, from_python = load_planner("results/planner.json"), load_planner("planner.json")
    pd.testing.assert_frame_equal(by_command.report, from_python.report)
    assert from_python.policy != "fixed set" and len(from_python.cues) == 16
    assert len(pd.read_csv("calls.csv")) <= 70 * 599
    assert re.search(rf"After \('\w+'.*\), the answer is {load_digits().target[1751]}\.", printed)
    net, _, _, n_cues, *_ = map(float, re.search(r"utility +accuracy\n0 (.*)", printed)[1].split())
    (row,) = from_python.report.query("recommended").itertuples()
    assert (net, n_cues) == (pytest.approx(row.net, abs=0.15), pytest.approx(6, abs=0.5))
    assert Path("results-ablation/tables/utility_shapley.csv").exists()


@pytest.mark.slow
def test_your_photographs(follow, tiny_open_clip):
    """These photographs and captions are among the shipped ones, so the SigLIPs are not loaded."""
    listed = pd.read_csv(DATA / "objects/metadata.csv").query("caption.str.fullmatch('A [a-z]+[.]')")[::12]
    Path("masks").mkdir()
    for file, caption in listed.itertuples(index=False):
        Path("my-photos", caption).mkdir(parents=True, exist_ok=True)
        shutil.copy(DATA / "objects" / file, Path("my-photos", caption))
        Image.radial_gradient("L").point(lambda value: 255 * (value < 120)).save(Path("masks", Path(file).name))
    Path("my-model").symlink_to(tiny_open_clip)
    follow("your-photographs.md")
    accuracy = pd.read_csv("results/tables/object_accuracy.csv").query("mode == 'direct'").set_index("state").accuracy
    assert list(accuracy["none"]) == pytest.approx([100 / len(listed)] * 2)
    assert (accuracy["color+shape+texture"] > 80).all()
    shapley = pd.read_csv("results-background/tables/utility_shapley.csv")
    assert list(shapley.cue) == ["background", "color", "shape", "texture"] and shapley.shapley[0] != 0


@pytest.mark.slow
def test_your_paper(follow):
    follow("your-paper.md")
    for folder in ("for-paper", "saved"):
        page = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", Path(folder, "figures/figure2.pdf").read_bytes())
        assert float(page[1]) == pytest.approx(237 * 72 / 72.27)  # a PDF's points are larger than TeX's
        assert r"\toprule" in Path(folder, "tables/table1.tex").read_text("utf-8")


@pytest.mark.slow
def test_the_readmes_papermill_loop(follow):
    Path("notebooks").symlink_to(ROOT / "notebooks")
    follow("../README.md")
    assert pd.read_csv("grid/tables/table1.csv").groupby("seed").gamma.agg(tuple).nunique() == 3


@pytest.mark.slow
def test_the_architectures_way_to_table_1(follow):
    follow("architecture.md")
    by_steps, table1 = (pd.read_csv(name)[["gamma", "low", "high"]] for name in ("gamma.csv", "table1.csv"))
    assert by_steps.equals(table1) and list(table1.gamma) == shipped_gamma(None, "siglip,siglip2")


def test_links_between_files_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.py")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_no_block_holds_alternative_commands():
    """A reader copies a whole block, and a second run into one folder would put the first aside."""
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for block in re.findall(r"(?ms)^```\w+\n(.*?)^```", page.read_text("utf-8")):
            assert len(re.findall(r"(?m)^(?:cvu run|make) (?!.*--out)", block)) <= 1, f"{page.name}: {block}"


def test_the_readmes_table_is_the_notebooks():
    rows = re.findall(r"(?m)^\| (siglip.*) \|$", (ROOT / "README.md").read_text("utf-8"))
    assert len(rows) == 4
    assert all(row in (ROOT / "notebooks/02_confirmation.ipynb").read_text("utf-8") for row in rows)
