"""What every encoder does: stay frozen, read each query whole, and return unit vectors."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from cvu._io.errors import InputError, first_few
from cvu.backbones.names import Backbone
from cvu.parameters import Parameters

log = logging.getLogger("cvu")


class Encoder(ABC):
    library: str
    model: Any
    scale: float
    bias: float

    def __init__(self, backbone: Backbone, folder: Path, parameters: Parameters) -> None:
        self.name, self.precision = backbone.name, parameters.precision
        self.device = choose_device(parameters.device)
        set_precision(self.device, self.precision)
        self.batch_size = parameters.batch_size or (8 if self.device.type == "cpu" else 128)
        self._load(backbone, folder)
        self.model.to(self.device).eval().requires_grad_(False)

    @abstractmethod
    def _load(self, backbone: Backbone, folder: Path) -> None:
        """Set `model`, `scale` and `bias`, refusing weights that are random or incomplete."""

    @abstractmethod
    def _picture_features(self, pictures: Sequence[Image.Image]) -> torch.Tensor: ...

    @abstractmethod
    def _text_features(self, texts: Sequence[str]) -> torch.Tensor: ...

    @abstractmethod
    def _tokens(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool], int]:
        """Each text's token ids, whether it would be cut, and the id of an unknown token. The first text is empty."""

    def check_texts(self, texts: Sequence[str]) -> None:
        """Refuse queries that the model would not read as they are written."""
        (empty, *tokens), (_, *is_cut), unknown_id = self._tokens(["", *texts])
        # CLIP's unknown token also ends every text, so only a surplus counts.
        unreadable = [text for text, ids in zip(texts, tokens) if ids.count(unknown_id) > empty.count(unknown_id)]
        first_with: dict[tuple[int, ...], str] = {}
        twins = [(first_with.setdefault(tuple(ids), text), text) for ids, text in zip(tokens, texts)]
        problems = {
            "are too long for its context, and would be cut": [text for text, cut in zip(texts, is_cut) if cut],
            "contain characters that its tokenizer does not know": unreadable,
            "get the same tokens as another query": [f"'{a}' and '{b}'" for a, b in twins if a != b],
        }
        for problem, examples in problems.items():
            if examples:
                raise InputError(
                    f"{self.name}: {len(examples)} queries {problem} ({first_few(examples, 2)}). "
                    "Change the wordings, or use another model."
                )

    def encode_pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        return self._encode(self._picture_features, pictures)

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self._encode(self._text_features, texts)

    def _encode(self, features: Callable[[Any], torch.Tensor], batch: Sequence[Any]) -> np.ndarray:
        half = getattr(torch, self.precision) if self.precision.endswith("16") else None
        with torch.inference_mode(), torch.autocast(self.device.type, half, enabled=half is not None):
            self.assert_frozen()
            try:
                vectors = torch.nn.functional.normalize(features(batch).float(), dim=-1).cpu().numpy()
            except torch.OutOfMemoryError:
                raise InputError(f"{self.device} ran out of memory. Lower batch_size from {self.batch_size}.") from None
        if not np.isfinite(vectors).all():
            raise InputError(f"{self.name} gives NaN or infinite embeddings at precision {self.precision}.")
        return vectors

    def assert_frozen(self) -> None:
        """The paper's three assertions. They raise explicitly, so that `python -O` keeps them."""
        checks = {
            "evaluation mode": not any(module.training for module in self.model.modules()),
            "inference mode": torch.is_inference_mode_enabled(),
            "no trainable parameters": not any(weight.requires_grad for weight in self.model.parameters()),
        }
        for check, holds in checks.items():
            if not holds:
                raise AssertionError(f"{self.name} is not frozen: expected {check}.")

    def about(self) -> dict[str, Any]:
        versions = {package: version(package) for package in ("torch", self.library, "pillow", "numpy")}
        return {
            "scale": self.scale,
            "bias": self.bias,
            "precision": self.precision,
            "device": self.device.type,
            "versions": versions,
        }


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(name)
    available = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= available[device.type]:
        raise InputError(f"device: {name} is not available on this machine. Use auto or cpu.")
    return device


def set_precision(device: torch.device, precision: str) -> None:
    if precision == "tf32" and device.type != "cuda":
        raise InputError("precision: tf32 exists only on a CUDA device.")
    if precision == "bfloat16" and device.type == "cuda" and not torch.cuda.is_bf16_supported():
        raise InputError("precision: this GPU has no bfloat16. Use float16 or float32.")
    if precision.endswith("16") and device.type == "cpu":
        log.warning("On a CPU without %s instructions, this precision is several times slower than float32.", precision)
    # cuDNN allows TF32 by default, and a patch embedding is a convolution.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
