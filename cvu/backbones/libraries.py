"""What has to be known of each library of models before it is imported."""

from typing import NamedTuple


class Library(NamedTuple):
    package: str
    adapter: str  # its `Frozen` model, as module:name
    weight_files: tuple[str, ...]  # the names that it gives to weights, in order of preference
    inspector: str  # the function that gives a checkpoint's `Traits`
    catalogue: str = ""  # if it has names of its own for models: the function that gives their hub repository
    chats: bool = False  # whether a chat template is part of the model


_HF = Library(
    "transformers",
    "cvu.backbones.adapters.transformers:TransformersEncoder",
    ("model*.safetensors", "pytorch_model*.bin", "adapter_model.*"),
    "cvu.backbones.layouts.transformers:traits",
)
LIBRARIES = {
    "hf": _HF,
    "vlm": _HF._replace(adapter="cvu.backbones.adapters.generative:Answerer", chats=True),
    "open_clip": Library(
        "open_clip",
        "cvu.backbones.adapters.open_clip:OpenClipEncoder",
        ("open_clip*.safetensors", "open_clip*.bin", "pytorch_model*.bin", "model*.safetensors"),
        "cvu.backbones.layouts.open_clip:traits",
        catalogue="cvu.backbones.layouts.open_clip:hub_repository",
    ),
}
