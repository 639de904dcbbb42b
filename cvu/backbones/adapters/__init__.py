"""An adapter for each library of frozen models. Only this subpackage imports PyTorch."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from cvu._io.errors import InputError
from cvu.backbones.adapters.base import Frozen
from cvu.backbones.libraries import LIBRARIES
from cvu.backbones.names import Backbone
from cvu.parameters import Parameters


def load(backbone: Backbone, folder: Path, parameters: Parameters) -> Frozen:
    adapter: Callable[..., Frozen] = resolve_name(LIBRARIES[backbone.kind].adapter)
    try:
        return adapter(backbone, folder, parameters)
    except InputError:
        raise
    except Exception as error:  # both libraries raise many kinds of error for a broken checkpoint
        reason = textwrap.shorten(str(error), 400, placeholder=" …")
        raise InputError(f"Cannot load {backbone.description}: {type(error).__name__}: {reason}") from error
