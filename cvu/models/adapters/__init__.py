"""An adapter for each kind of frozen model. Only this subpackage imports PyTorch."""

import textwrap
from importlib import import_module

from cvu._io.errors import InputError
from cvu.models.adapters.base import Frozen
from cvu.models.checkpoints.checkpoint import Checkpoint
from cvu.parameters import Parameters

# Each is imported when it is needed, since a library takes seconds, and the other may not be installed.
_ADAPTERS = {
    "hf": ("transformers", "TransformersEncoder"),
    "vlm": ("generative", "Answerer"),
    "open_clip": ("open_clip", "OpenClipEncoder"),
}


def load(checkpoint: Checkpoint, parameters: Parameters) -> Frozen:
    module, name = _ADAPTERS[checkpoint.backbone.kind]
    adapter = getattr(import_module(f"{__name__}.{module}"), name)
    try:
        return adapter(checkpoint, parameters)
    except InputError:
        raise
    except Exception as error:  # both libraries raise many kinds of error for a broken checkpoint
        reason = textwrap.shorten(str(error), 400, placeholder=" …")
        raise InputError(f"Cannot load {checkpoint.backbone.description}: {type(error).__name__}: {reason}") from error
