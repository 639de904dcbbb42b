"""What is scored is what was asked for, in each form that training leaves."""

import json
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from test_encoders import open_clip_logits, stored

from cvu import InputError
from cvu.backbones.opening import parse, parse_all
from cvu.experiment import Experiment
from cvu.models.store import Store
from cvu.parameters import Parameters
from cvu.runner.results import provenance

pytestmark = [pytest.mark.slow, pytest.mark.models]


@pytest.fixture
def logits(stimuli):
    return lambda backbone, **parameters: stored(backbone, **parameters).score(stimuli).logit


def edit_json(path, change):
    settings = json.loads(Path(path).read_text())
    change(settings)
    Path(path).write_text(json.dumps(settings))


def weights_of(folder):
    from safetensors.torch import load_file

    return {name: weight.clone() for name, weight in load_file(next(Path(folder).glob("*.safetensors"))).items()}


def save_weights(weights, path):
    import torch
    from safetensors.torch import save_file

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    save_file(weights, path, {"format": "pt"}) if str(path).endswith("safetensors") else torch.save(weights, path)


def trained(weights):
    import torch

    torch.manual_seed(1)
    return {name: weight + 0.05 * torch.randn_like(weight) for name, weight in weights.items()}


def first_release_key(scorer):
    from cvu._io.files import fingerprint

    return fingerprint(1, scorer.backbone.kind, vars(scorer.checkpoint.weights), "float32")[:32]


def save_adapter(base, folder, **options):
    """Returns the folder of the merged model."""
    import peft
    import torch
    import transformers

    torch.manual_seed(2)
    config = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False, **options)
    model = peft.get_peft_model(transformers.AutoModel.from_pretrained(base), config)
    for weight in model.parameters():
        weight.data += 0.1 * weight.requires_grad * torch.randn_like(weight)
    model.save_pretrained(folder)
    model.merge_and_unload().save_pretrained(shutil.copytree(base, "merged"))
    return "merged"


@pytest.mark.parametrize("options", [{}, {"use_dora": True}, {"modules_to_save": ["text_projection"]}])
def test_an_adapter_gives_the_merged_models_logits_wherever_its_base_is(tiny_clip, logits, options):
    merged = logits(f"hf:./{save_adapter(tiny_clip, 'adapter', **options)}")
    assert np.abs(merged - logits(f"hf:{tiny_clip}")).max() > 0.5
    assert np.allclose(logits("hf:./adapter"), merged, atol=1e-4)

    edit_json("adapter/adapter_config.json", lambda config: config.update(base_model_name_or_path="/another/machine"))
    with pytest.raises(InputError, match=r"needs /another/machine as its base.*parameter `base`"):
        logits("hf:./adapter")
    assert np.allclose(logits("hf:./adapter", base=tiny_clip), merged, atol=1e-4)

    shutil.copytree(tiny_clip, "adapter", dirs_exist_ok=True)
    assert np.allclose(logits("hf:./adapter"), merged, atol=1e-4)
    beside = stored("hf:./adapter")
    assert beside.store.folder.name != first_release_key(beside)  # which holds the base's embeddings


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda weights: weights.popitem(), "1 missing"),
        (lambda weights: weights.update({"base_model.model.x.lora_A.weight": weights.popitem()[1]}), "no place for"),
    ],
)
def test_an_adapter_that_fits_only_in_part_is_refused(tiny_clip, logits, spoil, message):
    save_adapter(tiny_clip, "adapter")
    spoil(weights := weights_of("adapter"))
    save_weights(weights, "adapter/adapter_model.safetensors")
    with pytest.raises(InputError, match=message):
        logits("hf:./adapter")


@pytest.mark.parametrize("lost", ["adapter_model.safetensors", "adapter_config.json"])
def test_half_an_adapter_never_gives_the_base(tiny_clip, logits, lost):
    save_adapter(tiny_clip, shutil.copytree(tiny_clip, "adapter"))
    Path("adapter", lost).unlink()
    with pytest.raises(InputError, match=r"adapter_model\.safetensors"):
        logits("hf:./adapter")


def test_a_trainer_folder_takes_what_it_lacks_from_its_base(tiny_clip, logits, small):
    save_weights(trained(weights_of(tiny_clip)), shutil.copytree(tiny_clip, Path("whole")) / "model.safetensors")
    shutil.copytree("whole", "checkpoint-500", ignore=shutil.ignore_patterns("tokenizer*", "preprocessor*"))
    for name in ("optimizer.pt", "scheduler.pt", "rng_state.pth", "training_args.bin"):
        Path("checkpoint-500", name).write_text("not read")
    with pytest.raises(InputError, match=r"no tokenizer and no image processor.*`base`"):
        logits("hf:./checkpoint-500")
    shutil.copytree(tiny_clip, "base")
    assert np.array_equal(logits("hf:./checkpoint-500", base="base"), logits("hf:./whole"))
    assert stored("hf:./whole", base="base").store.folder == stored("hf:./whole").store.folder

    (scorer,) = Experiment.load(Parameters.of(backbones="hf:checkpoint-500", base="base", study=small)).scorers
    assert provenance.pinned([provenance.Scored(**scorer.record())], with_base=True)["base"] == "hf:base"
    edit_json("base/preprocessor_config.json", lambda config: config.update(image_mean=[0, 0, 0]))
    assert not np.allclose(logits("hf:./checkpoint-500", base="hf:./base"), logits("hf:./whole"))

    edit_json("base/config.json", lambda config: config.update(model_type="siglip"))
    with pytest.raises(InputError, match="is a siglip model"):
        logits("hf:./checkpoint-500", base="base")
    Path("checkpoint-500/model.safetensors").unlink()
    with pytest.raises(InputError, match="no weights"):
        logits("hf:./checkpoint-500", base=tiny_clip)


def test_a_weight_that_would_be_ignored_is_named(tiny_clip, logits):
    weights = weights_of(tiny_clip)
    weights["head.weight"] = weights["logit_scale"].clone()
    save_weights(weights, shutil.copytree(tiny_clip, Path("model")) / "model.safetensors")
    with pytest.raises(InputError, match=r"ignored \(head.weight"):
        logits("hf:./model")


@pytest.mark.parametrize(("kind", "name"), [("hf", "pytorch_model.bin"), ("open_clip", "open_clip_pytorch_model.bin")])
def test_weights_in_two_formats_must_be_the_same(tiny_clip, tiny_open_clip, logits, kind, name):
    original = tiny_clip if kind == "hf" else tiny_open_clip
    save_weights(weights_of(original), shutil.copytree(original, Path("model")) / name)
    assert np.array_equal(logits(f"{kind}:./model"), logits(f"{kind}:{original}"))
    save_weights(trained(weights_of(original)), Path("model", name))
    with pytest.raises(InputError, match="ambiguous"):
        logits(f"{kind}:./model")


def save_epoch(model, path):
    """As open_clip's training does. Returns a plain folder with the same weights."""
    weights = trained(weights_of(model))
    state = {f"module.{name}": weight for name, weight in weights.items()}
    save_weights({"epoch": 10, "name": "run", "state_dict": state, "optimizer": {"state": {}}}, path)
    save_weights(weights, shutil.copytree(model, Path("plain"), dirs_exist_ok=True) / "open_clip_model.safetensors")
    return "plain"


@pytest.mark.parametrize("names", [["open_clip_model.safetensors", "epoch_10.pt"], ["b.pth", "a.pth"]])
def test_two_sets_of_weights_are_refused_with_advice_that_works(tiny_open_clip, logits, names):
    shutil.copytree(tiny_open_clip, "my run", ignore=shutil.ignore_patterns("*.safetensors"))
    save_weights(weights_of(tiny_open_clip), f"my run/{names[0]}")
    logits("open_clip:./my run")  # so that the store could answer
    plain = save_epoch(tiny_open_clip, f"my run/{names[1]}")
    with pytest.raises(InputError, match="ambiguous") as refused:
        logits("open_clip:./my run")
    advice = shlex.split(str(refused.value).partition("as in ")[2])[0]
    assert np.array_equal(logits(advice), logits(f"open_clip:./{plain}"))


def test_an_epoch_is_scored_with_a_config_beside_it_above_it_or_from_its_base(tiny_open_clip, logits):
    expected = logits(f"open_clip:./{save_epoch(tiny_open_clip, 'run/checkpoints/epoch_10.pt')}")
    epoch = "open_clip:./run/checkpoints/epoch_10.pt"
    with pytest.raises(InputError, match=r"open_clip:ViT-B-32/\./run/checkpoints/epoch_10\.pt for"):
        logits(epoch)
    assert np.array_equal(logits(epoch, base=tiny_open_clip), expected)
    for folder in ("run", "run/checkpoints"):
        config = Path(shutil.copy(tiny_open_clip / "open_clip_config.json", folder))
        assert np.array_equal(logits(epoch), expected)
    before = stored(epoch).store.folder
    Path("run/checkpoints/epoch_2.pt").touch()
    assert stored(epoch).store.folder == before
    edit_json(config, lambda settings: settings["model_cfg"]["vision_cfg"].update(image_size=64))
    with pytest.raises(InputError, match="another picture size"):
        logits(epoch)
    for prefix in ("open_clip:", "open_clip:ViT-B-32/"):
        found = parse_all([f"{prefix}./run/checkpoints/epoch_*.pt"])
        assert [(each.name, each.file.name) for each in found] == [(f"epoch_{n}", f"epoch_{n}.pt") for n in (2, 10)]


def test_an_epoch_with_a_named_architecture_follows_its_training_log(
    tiny_architecture, tiny_open_clip, logits, stimuli
):
    plain = save_epoch(tiny_open_clip, "run/checkpoints/epoch_10.pt")
    epoch = f"open_clip:{tiny_architecture}/./run/checkpoints/epoch_10.pt"
    assert parse(stored(epoch).record()["description"]).architecture == tiny_architecture
    assert np.array_equal(logits(epoch, base=tiny_open_clip), logits(f"open_clip:./{plain}"))
    edit_json(f"{plain}/open_clip_config.json", lambda settings: settings.pop("preprocess_cfg"))
    with pytest.raises(InputError, match=r"no params\.txt.*`base`"):
        logits(epoch)
    Path("run/params.txt").write_text("model: hf-hub:org/name\n")  # whose own config gave the preprocessing
    with pytest.raises(InputError, match="`base`"):
        logits(epoch)
    Path("run/params.txt").write_text(f"model: {tiny_architecture}\npretrained: \n")
    assert np.allclose(logits(epoch), open_clip_logits(plain, stimuli), atol=1e-4)

    Path("run/params.txt").write_text(
        f"force_quick_gelu: True\nimage_mean: [0.1, 0.2, 0.3]\nmodel: {tiny_architecture}\n"
    )
    expected = open_clip_logits(plain, stimuli, force_quick_gelu=True, image_mean=(0.1, 0.2, 0.3))
    assert np.allclose(logits(epoch), expected, atol=1e-4)
    with pytest.raises(InputError, match=f"Write {epoch} instead"):
        logits(epoch.replace(tiny_architecture, "ViT-B-32"))


def test_a_run_from_quick_gelu_weights_has_to_name_its_activation(
    tiny_architecture, tiny_open_clip, logits, stimuli, monkeypatch
):
    import open_clip

    quick = Path(f"{tiny_architecture}-quickgelu.json")
    quick.write_text(json.dumps(open_clip.get_model_config(tiny_architecture) | {"quick_gelu": True}))
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, quick.stem, json.loads(quick.read_text()))
    openai = {"quick_gelu": True, "mean": (0.4, 0.5, 0.6), "std": (0.3, 0.3, 0.3)}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, tiny_architecture, {"openai": openai})
    plain = save_epoch(tiny_open_clip, "run/epoch_10.pt")
    Path("run/params.txt").write_text(f"model: {tiny_architecture}\npretrained: openai\n")
    for is_quick in (True, False, False):  # the last finds the scores stored
        with pytest.raises(InputError, match="QuickGELU") as refused:
            logits(f"open_clip:{tiny_architecture}/./run/epoch_10.pt")
        advice = str(refused.value).partition("write ")[2].split(" and otherwise ")[not is_quick]
        assert np.allclose(logits(advice), open_clip_logits(plain, stimuli, force_quick_gelu=is_quick), atol=1e-4)
    assert stored(advice).record()["description"].endswith("epoch_10.pt@gelu")


def test_the_index_says_which_files_are_the_shards(tiny_clip, logits):
    folder, weights = shutil.copytree(tiny_clip, Path("model")), weights_of(tiny_clip)
    (folder / "model.safetensors").unlink()
    shard_of = {name: f"model.safetensors-0000{k % 2 + 1}-of-00002.safetensors" for k, name in enumerate(weights)}
    for shard in set(shard_of.values()):
        save_weights({name: weights[name] for name in weights if shard_of[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shard_of}))
    assert np.array_equal(logits("hf:./model"), logits(f"hf:{tiny_clip}"))


def test_what_an_earlier_release_stored_is_vetted_once(tiny_clip, logits, stimuli):
    expected = logits(f"hf:{tiny_clip}")
    shutil.rmtree("store/notes")  # as such a release leaves it
    shards = sorted(Path("store").rglob("*.npz"))
    for is_loaded in (True, False):
        scorer = stored(f"hf:{tiny_clip}")
        assert np.array_equal(scorer.score(stimuli).logit, expected)
        assert ("loaded" in vars(scorer), sorted(Path("store").rglob("*.npz"))) == (is_loaded, shards)

    weights = weights_of(tiny_clip)
    save_weights(
        weights | {"extra": weights["logit_scale"].clone()}, shutil.copytree(tiny_clip, Path("m")) / "model.safetensors"
    )
    shutil.copytree(scorer.store.folder, stored("hf:./m").store.folder)
    with pytest.raises(InputError, match=r"ignored \(extra"):
        logits("hf:./m")


def test_a_checkpoint_that_is_saved_again_while_it_is_read_stores_nothing(tiny_clip, stimuli):
    scorer = stored(f"hf:{shutil.copytree(tiny_clip, 'model')}")
    save_weights(trained(weights_of("model")), "model/model.safetensors")
    with pytest.raises(InputError, match="changed while"):
        scorer.score(stimuli)
    assert not Path("store").exists()


def test_left_padding_changes_no_logit_at_any_batch_size(tiny_clip, logits, stimuli, monkeypatch):
    shutil.copytree(tiny_clip, "left")
    edit_json("left/tokenizer_config.json", lambda config: config.update(padding_side="left"))
    wrong = dict.fromkeys(stimuli.pixel_hashes, np.ones(16))
    Store(first_release_key(stored("hf:./left"))).add(wrong, {})
    for size in (8, 1):
        assert np.allclose(logits("hf:./left", batch_size=size), logits(f"hf:{tiny_clip}"), atol=1e-4)
        monkeypatch.setenv("CVU_CACHE", "another store")


@pytest.mark.parametrize("method", ["_text_features", "_picture_features"])
def test_any_other_dependence_on_the_batch_is_refused(tiny_clip, logits, monkeypatch, method):
    from cvu.models.adapters.transformers import TransformersEncoder

    features = getattr(TransformersEncoder, method)
    monkeypatch.setattr(TransformersEncoder, method, lambda self, batch: features(self, batch) + 0.1 * (len(batch) - 1))
    with pytest.raises(InputError, match="rest of its batch"):
        logits(f"hf:{tiny_clip}")


def with_vocabulary(original, rows, added=(), **text_config):
    import torch
    import transformers

    folder, weights = shutil.copytree(original, Path("model")), weights_of(original)
    name = "text_model.embeddings.token_embedding.weight"
    weights[name] = torch.cat([weights[name], weights[name].flip(0)])[:rows].clone()
    save_weights(weights, folder / "model.safetensors")
    edit_json(folder / "config.json", lambda config: config["text_config"].update(vocab_size=rows, **text_config))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(list(added))
    tokenizer.save_pretrained(folder)
    return "hf:./model"


def test_words_that_are_not_read_after_an_added_token_are_noticed(tiny_clip, logits):
    backbone = with_vocabulary(tiny_clip, 55, ["red"], eos_token_id=2)
    for _ in ("encoded", "stored"):
        with pytest.raises(InputError, match="different queries get one embedding"):
            logits(backbone)
    edit_json("model/config.json", lambda config: config["text_config"].update(eos_token_id=53))
    assert np.isfinite(logits(backbone)).all()


@pytest.mark.parametrize(("rows", "added"), [(54, ["<x>", "<y>"]), (64, [])])
def test_spare_tokens_or_rows_do_no_harm(tiny_clip, logits, rows, added):
    assert np.array_equal(logits(with_vocabulary(tiny_clip, rows, added)), logits(f"hf:{tiny_clip}"))


def test_an_id_that_does_not_fit_is_refused(tiny_clip, logits):
    with pytest.raises(InputError, match="wrong tokenizer: it gives the id 54"):
        logits(with_vocabulary(tiny_clip, 54, ["red"]))


@pytest.mark.parametrize(
    ("kind", "file", "settings"),
    [
        ("hf", "config.json", {"auto_map": {"AutoModel": "own.Own"}}),
        ("hf", "config.json", {"_attn_implementation_internal": "some/kernel"}),
        ("hf", "preprocessor_config.json", {"auto_map": {"AutoImageProcessor": "own.Own"}}),
        ("hf", "tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["own.Own", None]}}),
        ("open_clip", "tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["own.Own", None]}}),
        ("open_clip", "text_cfg", {"hf_tokenizer_name": "model", "tokenizer_kwargs": {"trust_remote_code": True}}),
        ("open_clip", "text_cfg", {"hf_model_name": "tower"}),
    ],
)
def test_no_code_of_a_model_runs(tiny_clip, tiny_open_clip, logits, monkeypatch, kind, file, settings):
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    shutil.copytree(tiny_clip if kind == "hf" else tiny_open_clip, "model")
    for path in tiny_clip.glob("tokenizer*"):
        shutil.copy(path, "model")
    Path("tower").mkdir()
    Path("tower/config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}}))
    for folder in ("model", "tower"):
        Path(folder, "own.py").write_text("open('ran', 'w').close()")
    if file == "text_cfg":
        edit_json("model/open_clip_config.json", lambda config: config["model_cfg"][file].update(settings))
    else:
        edit_json(f"model/{file}", lambda config: config.update(settings))
    with pytest.raises(InputError, match="code of its own"):
        logits(f"{kind}:./model")
    assert not Path("ran").exists()


def test_no_code_in_a_pickle_runs(tiny_open_clip, logits):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    save_weights({"state_dict": MakesAFolder()}, shutil.copytree(tiny_open_clip, Path("model")) / "epoch_1.pt")
    with pytest.raises(InputError, match="would run code"):
        logits("open_clip:./model/epoch_1.pt")
    assert not Path("ran").exists()


def test_an_old_store_that_may_be_wrong_needs_its_model_or_the_users_word(tiny_clip, tiny_vlm, small, monkeypatch):
    def load(backbone):
        return Experiment.load(Parameters.of(backbones=f"m={backbone}", study=small)).scores["m"].logit

    plain, generative = f"hf:{tiny_clip}", f"probes:vlm:{tiny_vlm('windowed')}@scale=1"
    expected = {backbone: load(backbone) for backbone in (plain, generative)}
    monkeypatch.setattr("cvu.models.checkpoints.checkpoint.find_spec", lambda name: None)
    np.testing.assert_array_equal(load(generative), expected[generative])
    shutil.rmtree("store/notes")  # as an earlier release leaves it
    np.testing.assert_array_equal(load(plain), expected[plain])
    with pytest.raises(InputError, match=r"torch is missing.*CVU_UNCHECKED=1"):
        load(generative)
    monkeypatch.setenv("CVU_UNCHECKED", "1")
    np.testing.assert_array_equal(load(generative), expected[generative])
