"""An open_clip model: a tag, a repository, a folder, or one file as its training leaves it.

Only a tag or a named architecture needs open_clip itself, which imports PyTorch.
"""

import ast
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError, as_argument, unknown
from cvu._io.files import fingerprint, read_text
from cvu.backbones.names import Backbone
from cvu.models import notes
from cvu.models.checkpoints import folders, hub
from cvu.models.checkpoints.checkpoint import Checkpoint, Traits, pin_name

CONFIG = folders.OPEN_CLIP_CONFIG
_PREPROCESSING = ("mean", "std", "interpolation", "resize_mode")
Settings = dict[str, Any]  # as in open_clip_config.json


def hub_repository(source: str) -> str:
    """Where `MODEL/TAG` is published. `hf-hub:org/name` names a repository directly."""
    if source.startswith("hf-hub:"):
        return source.removeprefix("hf-hub:")
    import open_clip

    architecture, _, tag = source.partition("/")
    _architecture(architecture)
    if not (published := open_clip.get_pretrained_cfg(architecture, tag)):
        raise unknown(f"pretrained tag of {architecture}", tag, open_clip.list_pretrained_tags_by_model(architecture))
    if not published.get("hf_hub"):
        raise InputError(
            f"open_clip:{source} is not on the hub. Download {published.get('url')}, put `pretrained: {tag}` in a "
            f"{folders.TRAINING_LOG} beside it, and write open_clip:{architecture}/./FILE with its name."
        )
    return str(published["hf_hub"]).rpartition("/")[0]


def _architecture(name: str) -> dict[str, Any]:
    import open_clip

    if name not in open_clip.list_models():
        nearest = str(unknown("open_clip model", name, open_clip.list_models())).partition(" Choices")[0]
        raise InputError(f"{nearest} Write open_clip:MODEL/TAG, open_clip:hf-hub:org/name or open_clip:./folder.")
    return dict(open_clip.get_model_config(name))


def _is_tag(backbone: Backbone) -> bool:
    return not (backbone.local or backbone.source.startswith("hf-hub:"))


def _of_tag(source: str) -> Settings:
    import open_clip

    architecture, _, tag = source.partition("/")
    model, published = _architecture(architecture), open_clip.get_pretrained_cfg(architecture, tag)
    if published.get("quick_gelu"):  # it was trained so, although its architecture's name does not say it
        model["quick_gelu"] = True
    return {"model_cfg": model, "preprocess_cfg": {key: published[key] for key in _PREPROCESSING if key in published}}


def _of_training(backbone: Backbone, folder: Path) -> Settings:
    """The named architecture, changed as the training's own arguments changed it."""
    import open_clip

    name, log = backbone.architecture, folder / folders.TRAINING_LOG
    model, given = _architecture(name), dict[str, Any]()
    for line in read_text(log).splitlines() if log.is_file() else ():
        key, _, given[key] = line.partition(": ")
        with suppress(ValueError, SyntaxError):
            given[key] = ast.literal_eval(given[key])
    trained = str(given.get("model", name)).replace("/", "-")
    start = open_clip.get_pretrained_cfg(trained, str(given.get("pretrained")))
    may_be_quick = start.get("quick_gelu") or given.get("force_quick_gelu")
    if name not in (trained, may_be_quick and f"{trained}-quickgelu") and trained in open_clip.list_models():
        meant = as_argument(f"open_clip:{trained}{backbone.source.removeprefix(name)}")
        raise InputError(f"{log} says that {backbone.file} is a {trained}. Write {meant} instead.")
    if given.get("force_quick_gelu"):
        model["quick_gelu"] = True
    if size := given.get("force_image_size"):
        model["vision_cfg"]["image_size"] = size[0] if isinstance(size, list) and len(size) == 1 else size
    if length := given.get("force_context_length"):
        model["text_cfg"]["context_length"] = length
    _require_activation(backbone, model, start)
    found = {key: value for key in _PREPROCESSING if (value := given.get(f"image_{key}") or start.get(key))}
    # The defaults are right only for a run that is known to have started from one of open_clip's own architectures.
    is_known = "mean" in found or (given.keys() & {"model", "pretrained"} and trained in open_clip.list_models())
    return {"model_cfg": model} | ({"preprocess_cfg": found} if is_known else {})


def _require_activation(backbone: Backbone, model: dict[str, Any], start: dict[str, Any]) -> None:
    """Until October 2024 open_clip trained on from OpenAI's weights with their QuickGELU, and since then with GELU."""
    if start.get("quick_gelu") and not model.get("quick_gelu") and backbone.option != "gelu":
        quick = backbone.description.replace(backbone.architecture, f"{backbone.architecture}-quickgelu", 1)
        raise InputError(
            f"{backbone.description} started from weights with QuickGELU, and nothing says whether it kept that. "
            f"If it did, as before October 2024, write {as_argument(quick)} and otherwise "
            + as_argument(replace(backbone, option="gelu").description)
        )


def _settings(backbone: Backbone, folder: Path) -> Settings:
    if backbone.file and backbone.architecture:
        return _of_training(backbone, folder)
    return _of_tag(backbone.source) if _is_tag(backbone) else folders.read_settings(folder / CONFIG)


def _text(settings: Settings) -> dict[str, Any]:
    model = settings.get("model_cfg")
    return dict(model.get("text_cfg") or {}) if isinstance(model, dict) else {}


def _effect(settings: Settings) -> str:
    """A hash that is the same for settings which only spell out defaults, or say where their parts came from."""
    from open_clip.model import CLIPTextCfg, CLIPVisionCfg
    from open_clip.transform import PreprocessCfg

    model = {"quick_gelu": False, "custom_text": False} | settings.get("model_cfg", {})
    for tower, defaults in (("vision_cfg", CLIPVisionCfg()), ("text_cfg", CLIPTextCfg())):
        whole = asdict(defaults) | model.get(tower, {})
        model[tower] = {key: whole[key] for key in whole if not key.endswith(("_pretrained", "_tokenizer_name"))}
    preprocessing = asdict(PreprocessCfg()) | settings.get("preprocess_cfg", {})
    return fingerprint(model, [preprocessing[key] for key in ("mean", "std", "interpolation")])  # crops are square


def traits(backbone: Backbone, folder: Path) -> Traits:
    own, beside_files = _settings(backbone, folder), {}
    if backbone.architecture or (not backbone.local and _shares_its_files(backbone, folder)):
        beside_files = {"settings": _effect(own)}
    named = "" if folders.tokenizer(folder) else _text(own).get("hf_tokenizer_name") or ""
    lacks_preprocessing = bool(backbone.architecture) and not own.get("preprocess_cfg")
    takes_base = not _is_tag(backbone) and (not own or bool(named) or lacks_preprocessing)
    return Traits(beside_files, takes_base, named if not named or Path(named).is_dir() else f"hf-hub:{named}")


def _shares_its_files(backbone: Backbone, folder: Path) -> bool:
    """Whether the repository's plain key in the store could hold the embeddings of other settings."""
    import open_clip

    published = _effect(folders.read_settings(folder / CONFIG))
    if _is_tag(backbone):
        return _effect(_of_tag(backbone.source)) != published
    # The first release stored a tag's embeddings there, whatever the tag changed.
    tags = [replace(backbone, source="/".join(tag)) for tag in open_clip.list_pretrained()]
    scored = [tag for tag in tags if notes.recall(pin_name(tag, folder.name))]
    return any(_effect(_of_tag(tag.source)) != published for tag in scored)


def settings_and_tokenizer(checkpoint: Checkpoint) -> tuple[Settings, dict[str, Path]]:
    backbone, folder, base = checkpoint.backbone, checkpoint.folder, checkpoint.base
    settings, tokenizer = _settings(backbone, folder), folders.tokenizer(folder)
    if base:
        theirs = _settings(base.backbone, base.settings_folder)
        tokenizer = tokenizer or folders.tokenizer(base.settings_folder)
        if backbone.architecture and theirs and not settings.get("preprocess_cfg"):
            _require_activation(backbone, settings["model_cfg"], theirs.get("model_cfg", {}))
            settings["preprocess_cfg"] = theirs.get("preprocess_cfg", {})
        settings = settings or theirs
    if backbone.architecture and "preprocess_cfg" not in settings:
        raise InputError(
            f"{backbone.description} has no {folders.TRAINING_LOG} that tells how its pictures were preprocessed. "
            "Name the model that it was trained from, or one with the same preprocessing, as the parameter `base`."
        )
    if not settings:
        hint = " Or name the model that it was trained from as the parameter `base`."
        if (folder / "config.json").exists():
            hint = " It is a transformers model: write hf: for open_clip:."
        elif backbone.local:
            file = backbone.file or next((copy[0] for copy in folders.copies(backbone, folder)), folder / "epoch_1.pt")
            form = as_argument(f"open_clip:ViT-B-32/{'' if file.is_absolute() else './'}{file}")
            hint = f" Name its architecture, as in {form} for a ViT-B-32.{hint}"
        raise InputError(f"{backbone.description} has no {CONFIG}.{hint}")
    if (name := _text(settings).get("hf_tokenizer_name")) and not tokenizer:
        raise InputError(f"{backbone.description} has no tokenizer. Save that of {name} beside it.")
    named = [name for key, name in _text(settings).items() if key.startswith("tiktoken_") and key.endswith("_path")]
    return settings, tokenizer | {path.name: path for path in folders.files_in(folder) if path.name in named}


def has_own_text_tower(backbone: Backbone) -> bool:
    """Whether a folder's config says so. Any other model would need open_clip or the hub to tell."""
    text = _text(folders.read_settings(backbone.folder / CONFIG)) if backbone.folder else {}
    return bool(text) and not text.get("hf_model_name")


def text_tower_config(backbone: Backbone, settings: Settings) -> dict[str, Path]:
    """A text tower from transformers is built from the config of another repository. Point the settings at our copy."""
    if not (name := _text(settings).get("hf_model_name")):
        return {}
    try:
        config = hub.config_of(name)
    except InputError as error:
        raise InputError(f"The text tower of {backbone.description} needs the config of {name}: {error}") from None
    settings["model_cfg"]["text_cfg"]["hf_model_name"] = str(config.parent)
    return {name: config}
