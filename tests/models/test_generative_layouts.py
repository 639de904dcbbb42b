"""Generative checkpoints that are easy to misread, each against its library's own forward pass."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from test_checkpoints import edit_json
from test_generative import TINY, largest_error, opened, scored

from cvu import InputError
from cvu.models.store import PairStore
from cvu.study.stimuli import Stimuli

pytestmark = [pytest.mark.slow, pytest.mark.models]


def assert_is_plain(scores, plain, ask=str):
    stimuli, pairs = scores.stimuli, np.argwhere(np.isfinite(scores.logit))[::37]
    expected = [plain.logit(stimuli.picture(c), ask(stimuli.study.ask(stimuli.queries["query"][q]))) for c, q in pairs]
    assert np.std(expected) > 0.02
    assert scores.at(*pairs.T) == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize(
    "options",
    [
        {"target_modules": ["lm_head"]},
        {"target_modules": ["embed_tokens"]},
        {"target_modules": ["embed_tokens", "lm_head"]},
        {"target_modules": ["embed_tokens"], "ensure_weight_tying": True},
        {"target_modules": ["q_proj"], "modules_to_save": ["lm_head"]},
        {"target_modules": ["q_proj"], "trainable_token_indices": list(range(250, 275))},
    ],
    ids=str,
)
def test_an_adapter_on_tied_layers_gives_the_unmerged_models_logits(tiny_vlm, options):
    import peft
    import torch
    from literal import PlainAnswers

    torch.manual_seed(0)
    adapted = peft.get_peft_model(PlainAnswers(tiny_vlm("gemma")).model, peft.LoraConfig(**options))
    for weight in adapted.parameters():
        weight.data += 0.1 * weight.requires_grad * torch.randn_like(weight)
    adapted.save_pretrained("adapter")
    plain = PlainAnswers(tiny_vlm("gemma"))
    assert plain.model.get_input_embeddings().weight is plain.model.get_output_embeddings().weight
    plain.model = peft.PeftModel.from_pretrained(plain.model, "adapter")
    assert_is_plain(scored(Path("adapter").resolve())[1], plain)


def test_instructblip_reads_with_both_of_its_tokenizers_or_is_refused(tiny_vlm):
    folder = shutil.copytree(tiny_vlm("instructblip"), Path("model").resolve())
    assert largest_error(first := scored(folder)[1], folder, 10) < 1e-4

    def swap_two_letters(settings):
        vocabulary = settings["model"]["vocab"]
        vocabulary["##e"], vocabulary["##s"] = vocabulary["##s"], vocabulary["##e"]

    edit_json(folder / "qformer_tokenizer/tokenizer.json", swap_two_letters)
    assert largest_error(scored(folder)[1], folder, 10) < 1e-4 < largest_error(first, folder, 10)
    shutil.rmtree(folder / "qformer_tokenizer")
    with pytest.raises(InputError, match="qformer_tokenizer is missing"):
        scored(folder)


def test_instructblip_on_t5_gives_the_first_token_that_it_would_generate(tiny_vlm):
    from literal import PlainAnswers

    class Generating(PlainAnswers):
        def logit(self, picture, question):
            options = {"max_new_tokens": 1, "output_logits": True, "return_dict_in_generate": True}
            return self.read(self.model.generate(**self.inputs(picture, question), **options).logits[0][None])

    assert_is_plain(scored(tiny_vlm("instructblip-t5"))[1], Generating(tiny_vlm("instructblip-t5")))


@pytest.mark.parametrize(
    "template",
    ["Q: {{ messages[0]['content'] }}", "{{ 'Q: ' + messages[0].content }}", "Q: {{ messages[0].content | trim }}"],
)
def test_a_template_for_text_alone_gets_the_question_as_text(tiny_vlm, template):
    from literal import PlainAnswers

    folder = shutil.copytree(tiny_vlm("paligemma"), Path("model").resolve())
    (folder / "chat_template.jinja").write_text(template)
    assert_is_plain(scored(folder)[1], PlainAnswers(tiny_vlm("paligemma")), "Q: {}".format)


def test_a_template_that_drops_the_question_is_refused(tiny_vlm):
    folder = shutil.copytree(tiny_vlm("paligemma"), Path("model").resolve())
    (folder / "chat_template.jinja").write_text("{{ messages[0].text }}")
    with pytest.raises(InputError, match="does not pass the question on"):
        scored(folder)


def test_of_several_named_templates_the_default_is_used(tiny_vlm):
    folder = shutil.copytree(tiny_vlm("llava"), Path("model").resolve())
    default = (folder / "chat_template.jinja").read_text()
    (folder / "chat_template.jinja").unlink()
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": default}]
    edit_json(folder / "tokenizer_config.json", lambda config: config.update(chat_template=named))
    assert largest_error(scored(folder)[1], tiny_vlm("llava"), 10) < 1e-4


@pytest.mark.parametrize(
    ("precision", "error", "way", "is_kept"),
    [
        ("float32", 0, "a prefix tree", True),
        ("float32", 0.05, "a shared prefix", False),
        ("bfloat16", 0, "a prefix tree", False),
    ],
)
def test_an_earlier_releases_scores_are_kept_unless_they_may_be_wrong(
    tiny_vlm, cvu, capsys, precision, error, way, is_kept
):
    scorer, right = scored(tiny_vlm("windowed"), precision=precision)
    stimuli, store = Stimuli(scorer.parameters.load_study()), scorer._store_for(scorer.parameters.load_study())
    values = scorer._stored(stimuli) - [error, 0]
    shutil.rmtree("store")
    PairStore(store.folder.name).add(stimuli.pixel_hashes, stimuli.queries["query"], values, {"scored_with": way})

    backbone = f"vlm:{tiny_vlm('windowed')}@scale=1"
    capsys.readouterr()
    _, printed = cvu(
        "score", "-p", "backbones", backbone, "-p", "study", json.dumps(TINY), "-p", "precision", precision
    )
    assert ("no longer gives the scores" in printed, "will take" in printed) == (not is_kept,) * 2
    assert len(list(Path("store/pairs").glob("*.outdated-*/*.npz"))) == (not is_kept)
    again = opened(backbone, precision=precision)
    np.testing.assert_array_equal(again.score(stimuli).logit, right.logit)
    assert "loaded" not in vars(again)
