"""A transformers folder: a whole model, the weights alone as Trainer leaves them, or a PEFT adapter."""

import re
from pathlib import Path

from cvu._io.errors import InputError
from cvu._io.files import read_bytes
from cvu.backbones.names import Backbone
from cvu.models.checkpoints import folders
from cvu.models.checkpoints.checkpoint import Checkpoint, Traits

ADAPTER = "adapter_config.json"
_TEMPLATE = "chat template"  # the one part that a model can do without
_PADS_LEFT = re.compile(rb'"padding_side":\s*"left"|"padding":\s*\{[^"]*"strategy"[^d]*"direction":\s*"Left"')


def has_adapter(folder: Path) -> bool:
    return (folder / ADAPTER).is_file()


def _parts(backbone: Backbone, folder: Path) -> dict[str, dict[str, Path]]:
    """The files of each part of a model, by name. A part is taken whole, from one folder."""
    processors = {name: folder / name for name in ("preprocessor_config.json", "processor_config.json")}
    is_combined = "image_processor" in folders.read_settings(folder / "processor_config.json")
    has_processor = is_combined or (folder / "preprocessor_config.json").is_file()
    weights = [file for copy in folders.copies(backbone, folder) for file in copy]
    parts = {
        "config.json": {path.name: path for path in folder.glob("config.json")},
        "weights": {path.name: path for path in [*weights, *folder.glob("*.index.json")] if weights},
        "tokenizer": folders.tokenizer(folder),
        "image processor": {name: path for name, path in processors.items() if has_processor and path.is_file()},
    }
    if backbone.kind == "vlm":
        parts["image processor"] |= {path.name: path for path in folder.glob("video_pre*.json") if has_processor}
        parts["image processor"] |= folders.further_tokenizers(folder) if has_processor else {}
        parts["weights"] |= {path.name: path for path in folder.glob("generation_config.json") if weights}
        templates = [*folder.glob("chat_template.j*")]
        if not templates and folders.read_settings(folder / "tokenizer_config.json").get("chat_template"):
            templates = [folder / "tokenizer_config.json"]
        parts[_TEMPLATE] = {path.name: path for path in templates}
    return parts


def traits(backbone: Backbone, folder: Path) -> Traits:
    parts, adapter = _parts(backbone, folder), folders.read_settings(folder / ADAPTER)
    if not (backbone.local or adapter):
        del parts["weights"]  # they may not be downloaded yet
    is_siglip = str(folders.read_settings(folder / "config.json").get("model_type")).startswith("siglip")
    described = [path for name, path in parts["tokenizer"].items() if name.startswith("tokenizer")]
    # The first release stored other embeddings for these two, under the plain key.
    settings = {
        "adapter applied": has_adapter(folder),
        "padding moved right": not is_siglip and any(_PADS_LEFT.search(read_bytes(path)) for path in described),
    }
    lacks_some = not all(parts.values())
    named = "@".join(str(adapter[key]) for key in ("base_model_name_or_path", "revision") if adapter.get(key))
    return Traits({name: True for name in settings if settings[name]}, lacks_some, named if lacks_some else "")


def files(checkpoint: Checkpoint) -> dict[str, Path]:
    """A whole model, without its adapter."""
    backbone, folder, base = checkpoint.backbone, checkpoint.folder, checkpoint.base
    parts, is_adapter = _parts(backbone, folder), has_adapter(folder)
    if not parts["config.json"] and (folder / folders.OPEN_CLIP_CONFIG).exists():
        raise InputError(
            f"{backbone.description} has no config.json. It is an open_clip model: write open_clip: for hf:."
        )
    if not (any(folder.glob("adapter_model.*")) if is_adapter else parts["weights"]):  # or the base would be scored
        expected = "adapter_model" if is_adapter else "model"
        raise InputError(f"Cannot load {backbone.description}: it has no weights, such as {expected}.safetensors.")
    if base:
        base_folder = base.settings_folder if parts["weights"] else base.folder
        _check_base(backbone, folder, base.backbone, base_folder, needs_weights=not parts["weights"])
        parts = _parts(base.backbone, base_folder) | {name: part for name, part in parts.items() if part}
    if missing := [name for name, part in parts.items() if not part and name != _TEMPLATE]:
        advice = "Name the model that it was trained from as the parameter `base`."
        if base:
            advice = f"Nor has its base, {base.backbone.description}."
        raise InputError(f"{backbone.description} has no {' and no '.join(missing)}. {advice}")
    return {name: path for part in parts.values() for name, path in part.items()}


def _check_base(backbone: Backbone, folder: Path, base: Backbone, base_folder: Path, *, needs_weights: bool) -> None:
    own, other = (folders.read_settings(each / "config.json").get("model_type") for each in (folder, base_folder))
    if own and other and own != other:
        raise InputError(
            f"{backbone.description} is a {own} model, and its base {base.description} is a {other} model."
        )
    if needs_weights and has_adapter(base_folder):
        raise InputError(
            f"The base {base.description} has an adapter of its own. Merge that first, and save the result."
        )
