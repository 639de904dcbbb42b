"""What every model does: stay frozen, and read each query whole. An encoder also returns unit vectors."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from cvu._io.errors import InputError, UnreadableQueries, first_few
from cvu._io.progress import tell
from cvu.backbones.names import Backbone
from cvu.models.checkpoints import folders
from cvu.models.checkpoints.checkpoint import Checkpoint
from cvu.parameters import Parameters


class Frozen(ABC):
    """A model that is only ever read from."""

    library: str
    model: Any
    batch_size: int
    n_token_rows: int | None = None
    towers: dict[str, str] = {}  # the other models whose config it read, each with the hash of that

    def __init__(self, checkpoint: Checkpoint, parameters: Parameters) -> None:
        self.name, self.precision = checkpoint.backbone.name, parameters.precision
        self.device = choose_device(parameters.device)
        set_precision(self.device, self.precision)

    @abstractmethod
    def _tokens(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool], int]:
        """Each text's token ids, whether it would be cut, and the id of an unknown token. The first text is empty."""

    def _check_tokenizer(self, n_tokens: int, n_rows: int) -> None:
        """Sound models have spare rows or spare tokens. Only a gross difference shows another model's tokenizer."""
        self.n_token_rows = n_rows
        if n_tokens < n_rows / 4:
            raise self._wrong_tokenizer(f"it has {n_tokens:,} tokens")

    def _check_ids(self, ids: torch.Tensor) -> torch.Tensor:
        if self.n_token_rows and ids.max() >= self.n_token_rows:
            raise self._wrong_tokenizer(f"it gives the id {int(ids.max()):,}")
        return ids

    def _wrong_tokenizer(self, evidence: str) -> InputError:
        return InputError(
            f"{self.name} has a missing or wrong tokenizer: {evidence}, and the model has {self.n_token_rows:,} "
            "tokens. Save the model's own tokenizer beside it."
        )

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
                raise UnreadableQueries(
                    f"{self.name}: {len(examples)} queries {problem} ({first_few(examples, 2)}). "
                    "Change the wordings or captions, or use another model."
                )

    @contextmanager
    def _inference(self) -> Iterator[None]:
        with torch.inference_mode():
            self.assert_frozen()
            try:
                yield
            except torch.OutOfMemoryError:
                raise InputError(f"{self.device} ran out of memory. Lower batch_size from {self.batch_size}.") from None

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
        return {"precision": self.precision, "device": self.device.type, "versions": versions}


class Encoder(Frozen):
    scale: float
    bias: float

    def __init__(self, checkpoint: Checkpoint, parameters: Parameters) -> None:
        super().__init__(checkpoint, parameters)
        self.batch_size = parameters.batch_size or (8 if self.device.type == "cpu" else 128)
        device, self.device = self.device, torch.device("cpu")  # checked there, so that rounding plays no part
        self._load(checkpoint)
        self.model.eval().requires_grad_(False)
        self._check_batches()
        self.model.to(device)
        self.device = device

    @abstractmethod
    def _load(self, checkpoint: Checkpoint) -> None:
        """Set `model`, `scale` and `bias`, refusing a checkpoint with weights that are missing or unused."""

    @abstractmethod
    def _picture_features(self, pictures: Sequence[Image.Image]) -> torch.Tensor: ...

    @abstractmethod
    def _text_features(self, texts: Sequence[str]) -> torch.Tensor: ...

    def _check_batches(self) -> None:
        """An embedding is stored and used again, so it must not depend on what it was encoded with."""
        pictures = [Image.linear_gradient("L").convert("RGB"), Image.new("RGB", (256, 256), "red")]
        texts = ["a", "a b c d"]
        with torch.inference_mode():
            pairs = [
                (self._text_features(texts[:1])[0], self._text_features(texts)[0]),
                (self._picture_features(pictures[:1])[0], self._picture_features(pictures)[0]),
            ]
        if any((alone - together).norm() > 1e-3 * alone.norm() for alone, together in pairs):
            raise InputError(f"{self.name}: an embedding changes with the rest of its batch, so it cannot be scored.")

    def encode_pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        return self._encode(self._picture_features, pictures)

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self._encode(self._text_features, texts)

    def _encode(self, features: Callable[[Any], torch.Tensor], batch: Sequence[Any]) -> np.ndarray:
        with self.computing():
            return self.unit_vectors(features(batch))

    @contextmanager
    def computing(self) -> Iterator[None]:
        half = getattr(torch, self.precision) if self.precision.endswith("16") else None
        with self._inference(), torch.autocast(self.device.type, half, enabled=half is not None):
            yield

    def unit_vectors(self, features: torch.Tensor) -> np.ndarray:
        vectors = torch.nn.functional.normalize(features.float(), dim=-1).cpu().numpy()
        if not np.isfinite(vectors).all():
            raise InputError(f"{self.name} gives NaN or infinite embeddings at precision {self.precision}.")
        return vectors

    def about(self) -> dict[str, Any]:
        return {"scale": self.scale, "bias": self.bias} | super().about()


def refuse_differing_copies(backbone: Backbone, copies: list[list[Path]]) -> None:
    """A repository may have its weights in two formats. If they differ, one was saved over a copy of another model."""
    if len(copies) < 2:
        return
    first, *others = ({name: weight for file in copy for name, weight in read_weights(file).items()} for copy in copies)
    for other in others:
        shared = first.keys() & other.keys()
        if not shared or not all(_same(first[name], other[name]) for name in shared):
            raise folders.ambiguous(backbone, [copy[0] for copy in copies])


def _same(a: torch.Tensor, b: torch.Tensor) -> bool:
    coarser = min(a.dtype, b.dtype, key=lambda dtype: dtype.itemsize)
    return bool(torch.equal(a.to(coarser), b.to(coarser)))


def read_weights(file: Path) -> dict[str, torch.Tensor]:
    """Tensors only: a pickle that would run code is refused."""
    try:
        saved = load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{file} is damaged, or holds Python objects, and loading those would run code. Save its state_dict alone."
        ) from None
    return {name.removeprefix("module."): weight for name, weight in saved.get("state_dict", saved).items()}


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else next(kind for kind in ("mps", "cpu") if available[kind])
    device = torch.device(name)
    if (device.index or 0) >= available[device.type]:
        raise InputError(f"device: {name} is not available on this machine. Use auto or cpu.")
    return device


def set_precision(device: torch.device, precision: str) -> None:
    if precision == "tf32" and device.type != "cuda":
        raise InputError("precision: tf32 exists only on a CUDA device.")
    if precision == "bfloat16" and device.type == "cuda" and not torch.cuda.is_bf16_supported():
        raise InputError("precision: this GPU has no bfloat16. Use float16 or float32.")
    if precision.endswith("16") and device.type == "cpu":
        tell(f"On a CPU without {precision} instructions, this precision is several times slower than float32.")
    # cuDNN allows TF32 by default, and a patch embedding is a convolution.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"


def n_threads() -> int:
    return int(torch.get_num_threads())
