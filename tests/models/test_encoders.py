import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cvu import InputError
from cvu.backbones import shipped
from cvu.backbones.opening import parse
from cvu.models.checkpoints.hub import hub_error
from cvu.models.kinds.model import StoredEncoder
from cvu.parameters import Parameters
from cvu.study.scenes import generate
from cvu.study.stimuli import Stimuli

pytestmark = [pytest.mark.slow, pytest.mark.models]


def stored(backbone, **parameters):
    return StoredEncoder(parse(backbone), Parameters.of(**parameters))


def everything_in(stimuli):
    return [stimuli.picture(k) for k in range(len(stimuli.crops))], list(stimuli.queries["query"])


@pytest.fixture
def tiny(paper):
    two = {name: values[:2] for name, values in paper.attributes.items()}
    return paper.but(attributes=two, templates=paper.templates[:1], scenes_per_regime=2)


def test_the_fast_path_and_the_shipped_scores_match_the_literal_procedure_on_siglip(tiny, shipped_run):
    from literal import Literal

    literal, stimuli = Literal(), Stimuli(tiny)
    fast = stored("siglip").score(stimuli)
    assert np.abs(fast.logit - shipped.find("siglip", stimuli).logit).max() < 1e-3
    for scores, scene, state in [
        (fast, generate(tiny)[[0]], 0b011),
        (shipped_run.scores["siglip"], shipped_run.scenes[[417]], 0b111),
    ]:
        expected = literal.view_logits(scores.stimuli, scene, state, scores.stimuli.query_text(scene, "T1"))
        assert np.abs(scores.logits(scene, "direct", "T1")[0, state] - expected[:, 0]).max() < 1e-3


@pytest.mark.parametrize("preset", ["siglip", "siglip2"])
def test_a_sample_of_every_shipped_table_is_what_the_encoder_gives(preset, paper):
    from cvu.study.designs import to_score

    encoder = stored(preset).encoder
    for study in [paper, *to_score(paper).values()]:
        scores = shipped.find(preset, Stimuli(study))
        crop, query = (np.random.RandomState(0).randint(size) for size in scores.logit.shape)
        # In capitals, which SigLIP 2's own tokenizer would pass on to a model that never saw any.
        text = encoder.encode_texts([scores.stimuli.queries["query"][query].upper()])[0]
        picture = encoder.encode_pictures([scores.stimuli.picture(crop)])[0]
        assert encoder.scale * picture @ text + encoder.bias == pytest.approx(scores.logit[crop, query], abs=1e-3)
    if preset == "siglip":
        with pytest.raises(InputError, match="same tokens"):
            encoder.check_texts(["the red star", "the red star!"])


def test_characters_that_the_tokenizer_lacks_are_refused(tiny_clip):
    with pytest.raises(InputError, match="does not know"):
        stored(f"hf:{tiny_clip}").encoder.check_texts(["the red star", "红色的星星"])


def test_a_transformers_clip_gives_its_own_logits(tiny_clip, stimuli):
    import transformers

    pictures, texts = everything_in(stimuli)
    inputs = transformers.AutoTokenizer.from_pretrained(tiny_clip)(texts, padding=True, return_tensors="pt")
    pixels = transformers.AutoImageProcessor.from_pretrained(tiny_clip, backend="pil")(pictures, return_tensors="pt")
    own = transformers.AutoModel.from_pretrained(tiny_clip)(**inputs, **pixels).logits_per_image.detach().numpy()
    assert np.abs(stored(f"hf:{tiny_clip}").score(stimuli).logit - own).max() < 1e-3


def open_clip_logits(folder, stimuli, **options):
    import open_clip
    import torch

    pictures, texts = everything_in(stimuli)
    model, preprocess = open_clip.create_model_from_pretrained(f"local-dir:{folder}", **options)
    tokens = open_clip.get_tokenizer(f"local-dir:{folder}")(texts)
    return model.eval().get_logits(torch.stack([*map(preprocess, pictures)]), tokens)[0].detach().numpy()


def test_an_open_clip_model_gives_its_own_logits(tiny_open_clip, stimuli):
    assert (
        np.abs(
            stored(f"open_clip:{tiny_open_clip}").score(stimuli).logit - open_clip_logits(tiny_open_clip, stimuli)
        ).max()
        < 1e-3
    )


def drop_a_weight(folder):
    from safetensors.torch import load_file, save_file

    path = next(folder.glob("*.safetensors"))
    kept = {name: weight.clone() for name, weight in load_file(path).items() if not name.startswith("text_projection")}
    save_file(kept, path, metadata={"format": "pt"})


def remove(pattern):
    return lambda folder: [path.unlink() for path in folder.glob(pattern)]


@pytest.mark.parametrize(
    ("kind", "spoil", "message"),
    [
        ("hf", drop_a_weight, "missing or misshapen weights.*text_projection"),
        ("hf", remove("*.safetensors"), "Cannot load.*safetensors"),
        ("hf", remove("tokenizer*"), "has no tokenizer"),
        ("hf", remove("config.json"), "no config.json"),
        (
            "hf",
            lambda folder: (folder / "config.json").write_text(json.dumps({"model_type": "bert"})),
            "bert model, not a CLIP-like",
        ),
        ("hf", lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Cannot load"),
        ("open_clip", drop_a_weight, "Missing key.*text_projection"),
        ("open_clip", remove("*.safetensors"), "has no weights"),
        ("open_clip", remove("*.json"), "no open_clip_config.json"),
    ],
)
def test_a_broken_checkpoint_is_refused_and_nothing_is_stored(tiny_clip, tiny_open_clip, stimuli, kind, spoil, message):
    spoil(shutil.copytree(tiny_clip if kind == "hf" else tiny_open_clip, Path("model")))
    with pytest.raises(InputError, match=message):
        stored(f"{kind}:./model").score(stimuli)
    assert not Path("store").exists()


def test_a_query_that_would_be_cut_is_refused_and_one_that_just_fits_is_not(tiny_clip, tiny_open_clip):
    for backbone, room in [(f"hf:{tiny_clip}", 62), (f"open_clip:{tiny_open_clip}", 14)]:
        encoder = stored(backbone).encoder
        encoder.check_texts(["a " * room])
        with pytest.raises(InputError, match="too long"):
            encoder.check_texts(["a " * (room + 1)])


@pytest.mark.parametrize(
    ("name", "message"),
    [("ViT-B-33/openai", "Did you mean"), ("ViT-B-32", "pretrained tag"), ("ViT-B-32/nope", "laion2b")],
)
def test_an_unknown_open_clip_name_never_gets_random_weights(name, message):
    with pytest.raises(InputError, match=message):
        stored(f"open_clip:{name}")


@pytest.mark.parametrize(
    ("status", "message"), [(403, "forbidden"), (404, "not found"), (401, "not found"), (None, "offline")]
)
def test_the_hubs_real_answer_is_found_down_the_exception_chain(status, message):
    outer, inner = OSError("could not connect"), Exception()
    inner.response, outer.__cause__ = SimpleNamespace(status_code=status), inner
    assert message in str(hub_error("org/name", outer))


@pytest.mark.parametrize(
    ("thaw", "message"), [(lambda m: m.train(), "evaluation mode"), (lambda m: m.requires_grad_(True), "trainable")]
)
def test_the_frozen_model_assertions_can_fail(tiny_open_clip, thaw, message):
    encoder = stored(f"open_clip:{tiny_open_clip}").encoder
    with pytest.raises(AssertionError, match="inference mode"):
        encoder.assert_frozen()
    thaw(encoder.model)
    with pytest.raises(AssertionError, match=message):
        encoder.encode_texts(["a"])


def test_tf32_is_off_unless_asked_for_and_absent_hardware_is_named(tiny_clip):
    import torch

    from cvu.models.adapters.base import set_precision

    set_precision(torch.device("cuda"), "tf32")
    assert torch.backends.cudnn.allow_tf32
    assert stored(f"hf:{tiny_clip}", device="cpu").encoder.batch_size == 8
    assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32
    for parameters, message in [
        ({"device": "cuda:99"}, "not available"),
        ({"device": "cpu", "precision": "tf32"}, "CUDA"),
    ]:
        with pytest.raises(InputError, match=message):
            stored(f"hf:{tiny_clip}", **parameters).encoder.about()
