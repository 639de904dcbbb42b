"""The files in a model's folder: which are its weights, and which may be handed to a library."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cvu._io.errors import InputError, as_argument, first_few
from cvu._io.files import read_text, reading, user_path
from cvu.backbones.names import WEIGHT_SUFFIXES, Backbone

OPEN_CLIP_CONFIG = "open_clip_config.json"
TRAINING_LOG = "params.txt"  # open_clip's training writes its arguments here, above checkpoints/
_HASHED = {".json", ".model", ".txt", ".safetensors", ".bin", ".pth", ".tiktoken"}  # changing it would orphan stores
_NOT_THE_MODEL = re.compile(r"\.|optimizer|scheduler|scaler|rng_state|random_states|training_args|openvino|.*_fsdp")
_STANDARD = re.compile(r"(open_clip_)?(pytorch_)?model(\.fp16)?(-\d+-of-\d+)?\.(safetensors|bin)")
_VOCABULARY = re.compile(r"tokenizer\.json|vocab.*|.*\.(model|spm|tiktoken)")
_TOKENIZER = re.compile(rf"{_VOCABULARY.pattern}|tokenizer.*|merges.*|bpe.*|special_tokens_map.*|added_tokens.*")


def files_in(folder: Path) -> list[Path]:
    with reading(folder):
        return sorted(path for path in folder.iterdir() if path.is_file())


def home(backbone: Backbone) -> Path:
    """Of a local model: the folder with its settings, which may be one above a file of weights."""
    if not (file := backbone.file):
        return user_path(backbone.source)
    near = file.absolute().parent, file.absolute().parent.parent
    name = TRAINING_LOG if backbone.architecture else OPEN_CLIP_CONFIG
    return next((folder for folder in near if (folder / name).is_file()), near[0])


def identifying(backbone: Backbone) -> list[Path]:
    """The files of a local model that decide its embeddings. A training run's logs and other epochs do not."""
    folder = home(backbone)
    weights = {file for copy in copies(backbone, folder) for file in copy}
    if backbone.file:
        settings = [path for path in files_in(folder) if path.name in (OPEN_CLIP_CONFIG, TRAINING_LOG)]
        return [*weights, *settings, *tokenizer(folder).values()]
    hashed = _HASHED | ({".jinja"} if backbone.kind == "vlm" else set())
    return [path for path in files_in(folder) if path.suffix in hashed or path in weights]


def copies(backbone: Backbone, folder: Path) -> list[list[Path]]:
    """The model's weights in each format that they are saved in, the preferred first. Each is a list of shards."""
    if backbone.file:
        return [[backbone.file]]
    files = _weight_files(backbone, folder)
    indexes = [path for path in folder.glob("*.index.json") if _STANDARD.fullmatch(path.stem.removesuffix(".index"))]
    index_of = {shard: path.name for path in indexes for shard in read_settings(path).get("weight_map", {}).values()}
    grouped: dict[str, list[Path]] = {}
    for file in sorted(files, key=_preference):
        grouped.setdefault(index_of.get(file.name) or re.sub(r"-\d+-of-", "-", file.name), []).append(file)
    strangers = [file for file in files if not (file.name in index_of or _STANDARD.fullmatch(file.name))]
    if backbone.local and strangers and (backbone.library == "transformers" or len(grouped) > 1):
        raise ambiguous(backbone, [*strangers, *(file for file in files if file not in strangers)])
    return list(grouped.values())


def _weight_files(backbone: Backbone, folder: Path) -> list[Path]:
    """A repository may serve several libraries, and those of the others are left out."""
    files = [
        file for file in files_in(folder) if file.suffix in WEIGHT_SUFFIXES and not _NOT_THE_MODEL.match(file.name)
    ]
    if backbone.library == "transformers":
        others: tuple[str, ...] = ("open_clip_", "consolidated")  # the second is Mistral's
        if (folder / "adapter_config.json").exists():
            others += ("adapter_model.",)
        return [file for file in files if not file.name.startswith(others)]
    if (folder / "config.json").exists() and any(file.name.startswith("open_clip_") for file in files):
        return [file for file in files if file.name.startswith("open_clip_") or not _STANDARD.fullmatch(file.name)]
    return files


def _preference(file: Path) -> tuple[bool, ...]:
    return not _STANDARD.fullmatch(file.name), not file.name.startswith("open_clip_"), file.suffix != ".safetensors"


def ambiguous(backbone: Backbone, files: list[Path]) -> InputError:
    advice = (
        f"Name one, as in {as_argument(f'{backbone.kind}:{files[0]}')} for the first."
        if backbone.library == "open_clip"
        else "Keep only the one that is meant, as model.safetensors or pytorch_model.bin."
    )
    return InputError(
        f"{backbone.description} is ambiguous: it is unclear which file holds its weights "
        f"({first_few([file.name for file in files])}). {advice}"
    )


def tokenizer(folder: Path) -> dict[str, Path]:
    """Its files by name, or none if it has no vocabulary."""
    files = {path.name: path for path in files_in(folder) if _TOKENIZER.fullmatch(path.name)}
    return files if any(map(_VOCABULARY.fullmatch, files)) else {}


def further_tokenizers(folder: Path) -> dict[str, Path]:
    """A processor saves each in a subfolder, as InstructBLIP's does with qformer_tokenizer."""
    subfolders = [path for path in folder.glob("*_tokenizer") if path.is_dir()]
    return {f"{each.name}/{name}": path for each in subfolders for name, path in tokenizer(each).items()}


def read_settings(path: Path) -> dict[str, Any]:
    """A JSON file of a model. One that is not there has no settings."""
    if not path.is_file():
        return {}
    text = read_text(path)
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not readable as JSON: {error}.") from None


@contextmanager
def assembled(backbone: Backbone, files: dict[str, Path]) -> Iterator[Path]:
    """A folder of links to just these files, so that a library can pick no other, and finds no Python to run."""
    refuse_code(backbone, [path for name, path in files.items() if name.endswith("config.json")])
    with tempfile.TemporaryDirectory(prefix="cvu-") as folder:
        for name, path in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).symlink_to(path.absolute())
        yield Path(folder)


def refuse_code(backbone: Backbone, configs: Iterable[Path]) -> None:
    for path in configs:
        if key := next(_keys_that_run_code(read_settings(path)), None):
            raise InputError(
                f"{backbone.description} asks to run code of its own ({key} in {path.name}), which cvu never does. "
                "If you trust it, load it yourself and pass a scoring function to cvu.analyse."
            )


def _keys_that_run_code(settings: dict[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        names_a_kernel = "_implementation" in key and "/" in str(value)  # transformers would fetch it from the hub
        if names_a_kernel or (value and key in ("auto_map", "trust_remote_code", "megatron_config")):
            yield key
        elif isinstance(value, dict):
            yield from _keys_that_run_code(value)
