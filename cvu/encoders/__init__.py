"""Frozen image-text encoders. Only this subpackage imports PyTorch."""

from pathlib import Path

from cvu.backbones import Backbone
from cvu.encoders.base import Encoder
from cvu.errors import InputError
from cvu.parameters import Parameters


def load(backbone: Backbone, folder: Path, parameters: Parameters) -> Encoder:
    encoder: type[Encoder]
    if backbone.kind == "hf":
        from cvu.encoders.transformers import TransformersEncoder as encoder
    else:
        from cvu.encoders.open_clip import OpenClipEncoder as encoder
    try:
        return encoder(backbone, folder, parameters)
    except InputError:
        raise
    except Exception as error:  # both libraries raise many kinds of error for a broken checkpoint
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"Cannot load {backbone.description}: {type(error).__name__}: {reason}") from error
