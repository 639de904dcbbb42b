"""What has to be known of each library of models before it is imported."""

from typing import NamedTuple


class Library(NamedTuple):
    package: str
    adapter: str  # its `Encoder`, as module:name
    weight_files: tuple[str, ...]  # on the hub, in order of preference
    catalogue: str = ""  # if it has names of its own for models: the function that gives their hub repository


LIBRARIES = {
    "hf": Library(
        "transformers",
        "cvu.backbones.adapters.transformers:TransformersEncoder",
        ("model*.safetensors", "pytorch_model*.bin"),
    ),
    "open_clip": Library(
        "open_clip",
        "cvu.backbones.adapters.open_clip:OpenClipEncoder",
        ("open_clip*.safetensors", "open_clip*.bin"),
        catalogue="cvu.backbones.adapters.open_clip:hub_repository",
    ),
}
