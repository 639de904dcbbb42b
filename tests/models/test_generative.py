"""`vlm:` and `smolvlm`: the readout, the fast ways, and what is refused."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cvu import InputError, start
from cvu.backbones import shipped
from cvu.backbones.opening import parse
from cvu.models.kinds.generative import Generative
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study import designs
from cvu.study.stimuli import EVERY_PROBE, Stimuli

pytestmark = [pytest.mark.slow, pytest.mark.models]
TINY = {
    "scenes_per_regime": 5,
    "attributes": {"color": ["red", "purple"], "shape": ["circle", "star"], "texture": ["striped", "wavy"]},
    "templates": ["the {color} {texture} {shape}", "the {shape} that is {color} and {texture}"],
}


def opened(backbone, **parameters):
    return Generative(parse(str(backbone)), Parameters.of(**{"study": TINY} | parameters))


def scored(folder, **parameters):
    scorer = opened(f"vlm:{folder}@scale=1", **parameters)  # an untrained model seldom says yes or no
    return scorer, scorer.score(Stimuli(scorer.parameters.load_study()))


def largest_error(scores, folder, n_pairs):
    from literal import PlainAnswers

    plain, stimuli = PlainAnswers(folder), scores.stimuli
    pairs = np.random.RandomState(0).permutation(np.argwhere(np.isfinite(scores.logit)))[:n_pairs]
    expected = [plain.logit(stimuli.picture(c), stimuli.study.ask(stimuli.queries["query"][q])) for c, q in pairs]
    assert np.std(expected) > 0.02  # or any constant would pass
    return np.abs(scores.at(*pairs.T) - expected).max()


@pytest.mark.parametrize(
    ("architecture", "way"),
    [
        ("idefics", "a prefix tree"),
        ("llava", "a prefix tree"),
        ("qwen", "a prefix tree"),
        ("gemma", "a prefix tree"),
        ("hybrid", "a shared prefix"),
        ("windowed", "a shared prefix"),
        ("paligemma", "one encoding of the picture"),
    ],
)
def test_each_architecture_takes_the_fastest_way_that_gives_its_plain_logits(tiny_vlm, architecture, way, cvu):
    folder = tiny_vlm(architecture)
    arguments = ["-p", "backbones", f"vlm:{folder}@scale=1", "-p", "study", json.dumps(TINY), "-p", "batch_size", 5]
    status, printed = cvu("score", *arguments)
    assert status == 0, printed
    assert (f"Using {way}" in printed) == (way != "a prefix tree")
    scorer, scores = scored(folder)
    assert "loaded" not in vars(scorer)
    assert scorer.record()["model"]["scored_with"] == way
    assert largest_error(scores, folder, 25) < 1e-4
    assert np.ptp(scores.logit[:, 0]) > 1e-3  # it looks at the picture


@pytest.mark.parametrize("architecture", ["idefics", "qwen"])
def test_every_way_agrees_on_pictures_of_changing_size_and_on_one_question(tiny_vlm, architecture):
    import torch

    passes = opened(f"vlm:{tiny_vlm(architecture)}", batch_size=2).answerer.passes
    questions = ["the red star?", "the red", "the red star? No star?", "a circle", "the red star?"]
    for size, asked in [((60, 60), questions), ((160, 90), questions), ((60, 60), questions[:1])]:
        picture = Image.radial_gradient("L").convert("RGB").resize(size)
        with torch.inference_mode():
            *fast, plain = (way(picture, asked) for way in passes.ways.values())
        assert all((each - plain).abs().max() < 1e-4 for each in fast)


def test_the_vision_tower_runs_once_for_a_picture(tiny_vlm):
    import torch

    passes, calls = opened(f"vlm:{tiny_vlm('idefics')}", batch_size=2).answerer.passes, []
    passes.model.model.vision_model.register_forward_hook(lambda *_: calls.append(name))
    for name, way in passes.ways.items():  # noqa: B007
        with torch.inference_mode():
            way(Image.new("RGB", (40, 40), "red"), ["a", "b", "c"])
    assert [calls.count(name) for name in passes.ways] == [1, 1, 1, 3]


def test_a_way_that_runs_but_is_wrong_is_dropped(tiny_vlm, monkeypatch):
    """As if the model kept its shift of positions under a name that we do not know."""
    from cvu.models.adapters import passes

    def unaware(owner, name, *default):
        return None if name == "rope_deltas" else getattr(owner, name, *default)

    monkeypatch.setattr(passes, "getattr", unaware, raising=False)
    scorer, scores = scored(tiny_vlm("qwen"))
    assert scorer.answerer.way == "a shared prefix"
    assert largest_error(scores, tiny_vlm("qwen"), 10) < 1e-4


def test_a_prompt_that_outgrows_a_window_is_checked_again():
    import tiny_vlms
    from literal import PlainAnswers

    folder = tiny_vlms.save(Path("model").resolve(), lambda: tiny_vlms.gemma(window=48))
    answerer, picture = opened(f"vlm:{folder}").answerer, Image.new("RGB", (32, 32), "red")
    answerer.answer(picture, ["a", "b"])
    assert answerer.way == "a prefix tree"
    long = [letter * 60 for letter in "abc"]
    yes, no = answerer.answer(picture, long).T
    assert answerer.way == "a shared prefix"
    assert yes - no == pytest.approx([PlainAnswers(folder).logit(picture, each) for each in long], abs=1e-4)


def test_in_half_precision_the_answer_is_read_in_float32(tiny_vlm):
    import torch

    scorer, half = scored(tiny_vlm("gemma"), precision="bfloat16")  # its input and output layers are tied
    model = scorer.answerer.model
    dtypes = model.get_input_embeddings().weight.dtype, model.get_output_embeddings().weight.dtype
    assert dtypes == (torch.bfloat16, torch.float32)
    assert 0 < np.nanmax(np.abs(half.logit - scored(tiny_vlm("gemma"))[1].logit)) < 0.3


@pytest.mark.parametrize("architecture", ["hybrid", "windowed", "paligemma", "instructblip"])
def test_the_config_rules_out_a_wrong_way_however_much_rounding_is_allowed(tiny_vlm, architecture, monkeypatch):
    from cvu.models.adapters.generative import TOLERANCE

    monkeypatch.setitem(TOLERANCE, "bfloat16", 1e9)
    half, full = (scored(tiny_vlm(architecture), precision=each)[0] for each in ("bfloat16", "float32"))
    assert half.answerer.way == full.answerer.way != "a prefix tree"


def test_the_model_is_frozen(tiny_vlm):
    answerer = opened(f"vlm:{tiny_vlm('llava')}").answerer
    answerer.model.train()
    with pytest.raises(InputError, match="not frozen"):
        answerer.answer(Image.new("RGB", (32, 32)), ["a"])


def test_the_question_and_the_chat_template_are_part_of_the_key(tiny_vlm):
    folder = shutil.copytree(tiny_vlm("llava"), Path("model").resolve())
    first = scored(folder)[1].logit
    scorer, other = scored(folder, study=TINY | {"question": "{query}: yes or {no}?"})
    assert scorer.record()["model"]["question"] == "{query}: yes or {no}?"
    assert largest_error(other, folder, 10) < 1e-4 < np.nanmax(np.abs(other.logit - first))
    template = folder / "chat_template.jinja"
    template.write_text(template.read_text().replace("Answer:", "Reply"))
    assert np.nanmax(np.abs(scored(folder)[1].logit - first)) > 0.01


def test_a_model_that_avoids_yes_and_no_is_refused_early_with_a_way_to_go_on(tiny_vlm):
    for _ in ("new", "resumed"):
        with pytest.raises(InputError, match=r"little probability on yes and no.*`question`") as refused:
            start(f"vlm:{tiny_vlm('llava')}", TINY)
        assert len(list(Path("store/pairs").rglob("*.npz"))) == 8
    run = start(str(refused.value).rpartition("write ")[2], TINY)
    assert run.scorers[0].record()["description"] == f"vlm:{tiny_vlm('llava')}@scale=1"
    with pytest.raises(InputError, match="little probability"):
        start(f"vlm:{tiny_vlm('llava')}", TINY)


def test_a_checkpoint_of_weights_alone_takes_its_processor_and_template_from_its_base(tiny_vlm):
    whole, bare = tiny_vlm("qwen"), Path("checkpoint-500").resolve()
    bare.mkdir()
    for name in ("config.json", "model.safetensors"):
        shutil.copy(whole / name, bare)
    with pytest.raises(InputError, match="`base`"):
        scored(bare)
    np.testing.assert_array_equal(scored(bare, base=whole)[1].logit, scored(whole)[1].logit)


def test_an_adapter_is_merged(tiny_vlm):
    import peft
    import transformers

    base, merged = tiny_vlm("llava"), Path("merged").resolve()
    model = transformers.AutoModelForImageTextToText.from_pretrained(base)
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False))
    adapted.save_pretrained("adapter")
    adapted.merge_and_unload().save_pretrained(shutil.copytree(base, merged))
    scores = scored(Path("adapter").resolve())[1]
    assert largest_error(scores, merged, 10) < 1e-4 < largest_error(scores, base, 10)


def test_the_wrong_prefix_names_the_right_one(tiny_vlm, tiny_clip):
    with pytest.raises(InputError, match=f"generative model.*Write vlm:{tiny_vlm('qwen')}"):
        start(f"hf:{tiny_vlm('qwen')}", TINY)
    with pytest.raises(InputError, match="write hf:"):
        start(f"vlm:{tiny_clip}", TINY)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("Is it there?", r"needs \{query\}"),
        ("<image> {query}?", "control token"),
        ("x" * 1990 + "{query}", "reads 2,048 tokens"),
    ],
    ids=["no query", "control token", "too long"],
)
def test_a_question_that_would_be_misread_is_refused(tiny_vlm, question, message):
    with pytest.raises(InputError, match=message):
        start(f"vlm:{tiny_vlm('llava')}", TINY | {"question": question.replace("x", "é")})


def test_a_lost_chat_template_is_named(tiny_vlm):
    shutil.copytree(tiny_vlm("llava"), "model", ignore=shutil.ignore_patterns("*.jinja"))
    with pytest.raises(InputError, match="no chat template"):
        start("vlm:./model", TINY)


def test_the_shipped_scores_and_the_fast_way_are_the_real_models_plain_logits(paper):
    from literal import folder_of

    scores = shipped.find("smolvlm", Stimuli(paper), ["T1", "T4"])
    assert (scores.templates, scores.has_probes) == (["T1", "T4"], True)
    assert largest_error(scores, folder_of("smolvlm"), 4) < 1e-3
    stimuli, answerer = scores.stimuli, opened("smolvlm").answerer
    queries = stimuli.queries_of(["T4"])[::20]
    with answerer._inference():
        questions = [*map(paper.ask, stimuli.queries["query"][queries])]
        yes, no = answerer.passes.tree(stimuli.picture(200), questions).numpy().T
    assert yes - no == pytest.approx(scores.logit[200, queries], abs=1e-3)


@pytest.mark.parametrize(
    ("preset", "wording"), [("smolvlm", EVERY_PROBE), ("smolvlm500", EVERY_PROBE), ("smolvlm500", "T1")]
)
def test_the_other_shipped_scores_are_plain_logits_too(paper, preset, wording):
    from literal import folder_of

    scores = shipped.find(preset, Stimuli(paper), [wording])
    assert scores.covers(wording)
    part = Scores(scores.stimuli, np.where(scores.stimuli.needed_by([wording]), scores.logit, np.nan))
    assert largest_error(part, folder_of(preset), 3) < 1e-3


def test_the_preset_scores_only_what_is_not_shipped(monkeypatch):
    asked = []

    def call(self, stimuli, block):
        asked.extend(stimuli.queries["template"][block.queries])
        return np.log(np.full((1, len(block.queries), 2), [0.75, 0.25])), {}

    monkeypatch.setattr(Generative, "_load_for", lambda *_: None)
    monkeypatch.setattr(Generative, "_call", call)
    study = {"attributes": TINY["attributes"]}
    before = start("smolvlm", study).scores["smolvlm"]
    assert (before.templates, asked) == (["T1", "T4"], [])
    assert start("smolvlm", study, wordings="T2,T4").scores["smolvlm"].templates == ["T1", "T2", "T4"]
    after = start("smolvlm", study).scores["smolvlm"]
    assert (after.templates, set(asked), len(asked)) == (["T1", "T2", "T4"], {"T2"}, 26 * 8)
    assert after.logit[0, [0, 8]] == pytest.approx([before.logit[0, 0], np.log(3)])
    start("smolvlm", study | {"question": "Is this {query}?"})
    assert "T1" in asked


def test_a_further_design_keeps_the_question(paper):
    assert {each.question for each in designs.to_score(paper.but(question="{query}?")).values()} == {"{query}?"}


def test_the_notebooks_need_no_pytorch_and_start_no_scoring(monkeypatch):
    Path("torch.py").write_text("raise ImportError('PyTorch was imported')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    command = [sys.executable, "-m", "cvu", "run", "06", "15", "16", "18", "-p", "n_boot", "50"]
    subprocess.run([*command, "-p", "backbones", "smolvlm,siglip"], check=True)
    report = Path("results/report.html").read_text("utf-8")
    assert "cvu score --design photographs -p backbones smolvlm" in report
    gamma = pd.read_csv("results/tables/generative_gamma.csv")
    assert list(gamma.backbone.unique()) == [
        "smolvlm",
        "centred smolvlm",
        "probes smolvlm",
        "centred probes smolvlm",
        "siglip",
    ]
    assert list(gamma) == [
        "backbone",
        "mode",
        "rr_positive",
        "rr_negative",
        "gamma",
        "low",
        "high",
        "balanced_accuracy",
        "valid",
    ]


def test_notebook_18_takes_another_model_and_does_not_score_its_default_unasked(tiny_vlm, cvu, no_kernel):
    study = TINY | {"question": "Is this {query}?"}
    common = ["run", "18", "-p", "study", json.dumps(study), "-p", "backbones", "synthetic:ideal", "-p", "n_boot", 50]
    assert cvu(*common)[0] == 0
    assert "To start: cvu score -p backbones smolvlm -p study" in Path("results/report.html").read_text("utf-8")
    status, printed = cvu(*common, "-p", "generative", f"vlm:{tiny_vlm('llava')}@scale=1")
    assert (status, "llava will take" in printed) == (0, True)
    assert set(pd.read_csv("results/tables/generative_replanning.csv").source_backbone) == {
        "llava",
        "centred llava",
        "ideal (synthetic)",
    }
    assert "It was asked only about the whole query" in Path("results/report.html").read_text("utf-8")
    assert cvu(*common, "-p", "generative", f"probes:vlm:{tiny_vlm('llava')}@scale=1")[0] == 0
    page = Path("results/report.html").read_text("utf-8")
    assert "with centred probes llava: <b>No verdict</b>. The validity check fails." in page
