"""Models by name. The hub is a folder, which a mock copies into the client's real cache."""

import json
import shutil
from fnmatch import fnmatch
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from test_checkpoints import edit_json, first_release_key, save_adapter, save_weights, weights_of
from test_encoders import open_clip_logits, stored

from cvu import InputError, start
from cvu.backbones.opening import parse
from cvu.models.checkpoints import resolving
from cvu.models.checkpoints.checkpoint import Checkpoint, Weights
from cvu.models.checkpoints.hub import hub_error
from cvu.models.kinds.model import StoredEncoder
from cvu.parameters import Parameters

pytestmark = [pytest.mark.slow, pytest.mark.models]
COMMIT = "c" * 40


@pytest.fixture
def hub(monkeypatch):
    import huggingface_hub

    state = SimpleNamespace(
        is_online=True, commit=COMMIT, publish=lambda name, folder: shutil.copytree(folder, Path("hub", name))
    )

    def model_info(_, name, **__):
        if not (state.is_online and Path("hub", name).is_dir()):
            raise ConnectionError
        return SimpleNamespace(sha=state.commit)

    def snapshot_download(name, revision, allow_patterns):
        model_info(None, name)
        folder = Path("cache", f"models--{name.replace('/', '--')}", "snapshots", revision).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        for path in Path("hub", name).iterdir():
            if any(fnmatch(path.name, pattern) for pattern in allow_patterns):
                shutil.copy(path, folder)
        return folder

    monkeypatch.setattr(huggingface_hub.HfApi, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(Path("cache").absolute()))
    return state


@pytest.fixture
def tag(tiny_architecture, monkeypatch):
    import open_clip

    def register(name, **settings):
        tags = open_clip.pretrained._PRETRAINED.get(tiny_architecture, {})
        published = {"hf_hub": "org/tiny/", "mean": (0.4, 0.5, 0.6), "std": (0.3, 0.3, 0.3)} | settings
        monkeypatch.setitem(open_clip.pretrained._PRETRAINED, tiny_architecture, tags | {name: published})
        return f"open_clip:{tiny_architecture}/{name}"

    return register


def test_the_presets_tag_names_the_papers_repository():
    from cvu.models.checkpoints.open_clip import hub_repository

    assert hub_repository(parse("openclip").source) == "laion/CLIP-ViT-B-32-laion2B-s34B-b79K"


def test_a_tag_has_a_key_of_its_own_only_if_it_changes_the_embeddings(hub, tag, tiny_open_clip, stimuli):
    hub.publish("org/tiny", tiny_open_clip)
    direct, plain, quick = map(stored, ["open_clip:hf-hub:org/tiny", tag("plain"), tag("quick", quick_gelu=True)])
    assert direct.store.folder.name == plain.store.folder.name == first_release_key(plain)
    expected = [open_clip_logits(tiny_open_clip, stimuli, force_quick_gelu=each) for each in (False, True)]
    assert np.abs(expected[0] - expected[1]).max() > 1e-3
    for scorer, logit in zip((direct, quick), expected):
        assert np.abs(stored(scorer.backbone.description).score(stimuli).logit - logit).max() < 1e-4
    assert stored("open_clip:hf-hub:org/tiny").store.folder == direct.store.folder


def test_what_the_first_release_stored_for_a_tag_is_not_given_for_its_repository(hub, tag, tiny_open_clip):
    hub.publish("org/tiny", tiny_open_clip)
    resolving.remember(Checkpoint(parse(tag("quick", quick_gelu=True)), Weights("org/tiny", COMMIT)))
    direct = stored("open_clip:hf-hub:org/tiny")
    assert direct.store.folder.name != first_release_key(direct)


def another_size(folder):
    edit_json(folder / "open_clip_config.json", lambda config: config["model_cfg"]["vision_cfg"].update(image_size=40))


def only_pytorch_model(folder):
    save_weights(weights_of(folder), folder / "pytorch_model.bin")
    for path in folder.glob("open_clip*"):
        path.unlink()


@pytest.mark.parametrize("change", [another_size, only_pytorch_model])
def test_a_tag_uses_open_clips_own_settings_whatever_its_repository_has(hub, tag, tiny_open_clip, stimuli, change):
    change(hub.publish("org/tiny", tiny_open_clip))
    assert np.abs(stored(tag("own")).score(stimuli).logit - open_clip_logits(tiny_open_clip, stimuli)).max() < 1e-4


@pytest.mark.parametrize("kind", ["hf", "open_clip"])
def test_a_downloaded_model_runs_offline_with_or_without_the_store(hub, tag, tiny_clip, tiny_open_clip, stimuli, kind):
    hub.publish("org/tiny", tiny_clip if kind == "hf" else tiny_open_clip)
    backbone = parse("hf:org/tiny" if kind == "hf" else tag("quick", quick_gelu=True))

    def score():
        return StoredEncoder(backbone, Parameters()).score(stimuli).logit

    online, hub.is_online = score(), False
    shutil.rmtree("store")
    assert np.array_equal(score(), online)
    shutil.move("cache", "elsewhere")
    assert np.array_equal(score(), online)

    shutil.rmtree("store")
    with pytest.raises(InputError, match="offline"):
        score()
    shutil.move("elsewhere", "cache")
    Path("cache/models--org--tiny/snapshots", "d" * 40).mkdir()
    with pytest.raises(InputError, match=f"several are downloaded .{COMMIT}"):
        score()
    assert np.array_equal(stored(f"{backbone.description}@{COMMIT}").score(stimuli).logit, online)


def test_an_adapter_and_its_base_may_both_be_on_the_hub(hub, tiny_clip, stimuli):
    merged = stored(f"hf:./{save_adapter(tiny_clip, 'adapter')}").score(stimuli).logit
    edit_json("adapter/adapter_config.json", lambda config: config.update(base_model_name_or_path="org/base"))
    hub.publish("org/base", tiny_clip), hub.publish("org/adapter", "adapter")
    assert np.allclose(stored("hf:org/adapter").score(stimuli).logit, merged, atol=1e-4)
    hub.is_online = False
    shutil.rmtree("cache")
    again = stored("hf:org/adapter")
    assert np.allclose(again.score(stimuli).logit, merged, atol=1e-4)
    assert again.record()["base"] == f"hf:org/base@{COMMIT}"


def test_a_text_tower_and_a_tokenizer_come_from_the_repository_that_is_named(hub, tiny_clip, stimuli):
    import open_clip
    import torch
    import transformers
    from tiny_models import TOWER

    tower = Path(shutil.copytree(tiny_clip, "tower", ignore=shutil.ignore_patterns("model*", "preprocessor*")))
    transformers.BertConfig(**TOWER, vocab_size=54, pad_token_id=53).save_pretrained(tower)
    text = {"hf_model_name": "tower", "hf_tokenizer_name": "tower", "hf_pooler_type": "mean_pooler"}
    vision = {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16}
    config = {"embed_dim": 16, "vision_cfg": vision, "text_cfg": text | {"hf_model_pretrained": False}}
    torch.manual_seed(0)
    save_weights(open_clip.CustomTextCLIP(**config).state_dict(), "model/open_clip_pytorch_model.bin")
    Path("model/open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    shutil.copytree(tower, shutil.copytree("model", "whole"), dirs_exist_ok=True)
    for folder in ("model", "whole"):
        shutil.copy(f"{folder}/open_clip_config.json", "local.json")
        Path(folder, "open_clip_config.json").write_text(
            json.dumps({"model_cfg": config}).replace('"tower"', '"org/tower"')
        )
        with pytest.raises(InputError, match="Cannot reach the hub for org/tower"):
            stored(f"open_clip:./{folder}").score(stimuli)
    hub.publish("org/tower", tower)
    shutil.copy("local.json", "whole/open_clip_config.json")
    assert np.abs(stored("open_clip:./model").score(stimuli).logit - open_clip_logits("whole", stimuli)).max() < 1e-4

    edit_json("hub/org/tower/config.json", lambda config: config.update(num_attention_heads=4))
    shutil.copy("hub/org/tower/config.json", tower)
    before = stored("open_clip:./model").store.vectors
    scorer = stored("open_clip:./model")
    assert np.abs(scorer.score(stimuli).logit - open_clip_logits("whole", stimuli)).max() < 1e-4
    assert not all(np.allclose(vector, before[key]) for key, vector in scorer.store.vectors.items())
    assert list(scorer.record()["beside"]) == ["org/tower"]


def test_start_follows_the_hub_but_the_kernels_of_one_command_agree(hub, tiny_clip, small, monkeypatch):
    def commit_after_moving_to(commit):
        hub.commit = commit
        return start("hf:org/tiny", small).scorers[0].checkpoint.weights.version

    hub.publish("org/tiny", tiny_clip)
    assert [commit_after_moving_to(letter * 40)[0] for letter in "ab"] == ["a", "b"]
    monkeypatch.setenv("CVU_COMMAND", "one")
    assert [commit_after_moving_to(letter * 40)[0] for letter in "ab"] == ["a", "a"]


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_is_not_called_offline(status):
    refusal = OSError("refused")
    refusal.response = SimpleNamespace(status_code=status)
    error = ConnectionError()
    error.__cause__ = refusal
    assert f"HTTP {status} for org/name. Try again later" in str(hub_error("org/name", error))
