"""Load a checkpoint with transformers, and use a CLIP-like one as an encoder."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from cvu._io.errors import InputError, as_argument, first_few
from cvu.backbones.names import Backbone
from cvu.models.adapters.base import Encoder, refuse_differing_copies
from cvu.models.checkpoints import folders
from cvu.models.checkpoints import transformers as layout
from cvu.models.checkpoints.checkpoint import Checkpoint


class TransformersEncoder(Encoder):
    library = "transformers"

    def _load(self, checkpoint: Checkpoint) -> None:
        with whole_model(checkpoint) as folder:
            self._load_from(checkpoint, folder)
        self._check_against_forward(checkpoint.backbone)

    def _load_from(self, checkpoint: Checkpoint, folder: Path) -> None:
        backbone = checkpoint.backbone
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        not_clip = InputError(
            f"{backbone.description} is a {config.model_type} model, not a CLIP-like image-text model. "
            "To study it, score the pictures of `cvu export` yourself and bring the file."
        )
        if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not _is_dual_encoder(config):
            as_vlm = as_argument(f"vlm:{backbone.description.removeprefix('hf:')}")
            raise InputError(f"{backbone.description} is a generative model ({config.model_type}). Write {as_vlm}.")
        if not (hasattr(config, "text_config") and hasattr(config, "vision_config") and _is_dual_encoder(config)):
            raise not_clip
        self.model = load_whole(transformers.AutoModel, checkpoint, folder, torch.float32)

        self.processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", trust_remote_code=False)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        text = config.text_config
        self._check_tokenizer(len(self.tokenizer), text.vocab_size)
        self.context = min(text.max_position_embeddings, self.tokenizer.model_max_length)
        self.is_siglip = config.model_type.startswith("siglip")

        weights = dict(self.model.named_parameters(recurse=False))
        if not weights.keys() & {"logit_scale", "temperature"}:
            raise not_clip
        self.scale = (weights["logit_scale"].exp() if "logit_scale" in weights else 1 / weights["temperature"]).item()
        self.bias = weights["logit_bias"].item() if "logit_bias" in weights else 0.0

    def _check_against_forward(self, backbone: Backbone) -> None:
        """An unfamiliar architecture may not compute scale × cosine + bias. Find that out before scoring."""
        pictures, texts = [Image.linear_gradient("L").convert("RGB")], ["a grey gradient"]
        with torch.inference_mode():
            own = self.model.eval()(**self.picture_inputs(pictures), **self._text_inputs(texts)).logits_per_image
            cosine = torch.cosine_similarity(self._picture_features(pictures), self._text_features(texts)).item()
        if abs(self.scale * cosine + self.bias - own.item()) > 1e-2:
            raise InputError(
                f"The logits of {backbone.description} are not a scaled cosine of two embeddings. "
                "Pass a scoring function to cvu.analyse, or bring a file of scores."
            )

    def _as_trained(self, texts: Sequence[str]) -> list[str]:
        # SigLIP 2 was trained on lower case, but its tokenizer does not convert to it.
        return [text.lower() if self.is_siglip else text for text in texts]

    def picture_inputs(self, pictures: Sequence[Image.Image]) -> Any:
        return self.processor(images=list(pictures), return_tensors="pt").to(self.model.device)

    def _text_inputs(self, texts: Sequence[str]) -> Any:
        # SigLIP pools its last position, so it needs its full padding, unmasked.
        siglip = {"padding": "max_length", "max_length": self.context, "return_attention_mask": False}
        # Others count positions from the left, so padding there would shift a text by the longest in its batch.
        options = siglip if self.is_siglip else {"padding": True, "padding_side": "right"}
        inputs = self.tokenizer(self._as_trained(texts), return_tensors="pt", **options)
        self._check_ids(inputs["input_ids"])
        return inputs.to(self.model.device)

    def _picture_features(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        return self.model.get_image_features(**self.picture_inputs(pictures)).pooler_output

    def _text_features(self, texts: Sequence[str]) -> torch.Tensor:
        return self.model.get_text_features(**self._text_inputs(texts)).pooler_output

    def _tokens(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool], int]:
        tokens = self.tokenizer(self._as_trained(texts))["input_ids"]
        return tokens, [len(ids) > self.context for ids in tokens], self.tokenizer.unk_token_id


def _is_dual_encoder(config: Any) -> bool:
    """BLIP's configuration stands for one of these, and for a generative model too."""
    known = type(config) in transformers.MODEL_MAPPING
    model = transformers.MODEL_MAPPING[type(config)] if known else None
    return hasattr(model, "get_image_features") and hasattr(model, "get_text_features")


def whole_model(checkpoint: Checkpoint) -> AbstractContextManager[Path]:
    """A folder with the checkpoint's own parts and those of its base, but without its adapter."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    backbone = checkpoint.backbone
    if backbone.local:
        refuse_differing_copies(backbone, folders.copies(backbone, checkpoint.folder))
    return folders.assembled(backbone, layout.files(checkpoint))


def load_whole(loader: Any, checkpoint: Checkpoint, folder: Path, dtype: torch.dtype) -> Any:
    """The model with every weight in its place, and its adapter merged."""
    model, loading = loader.from_pretrained(
        folder, dtype=dtype, output_loading_info=True, ignore_mismatched_sizes=True, trust_remote_code=False
    )
    backbone = checkpoint.backbone
    _refuse_leftovers(backbone, [*loading["missing_keys"], *loading["mismatched_keys"]], loading["unexpected_keys"])
    return _merged(backbone, model, checkpoint.folder) if layout.has_adapter(checkpoint.folder) else model


def _merged(backbone: Backbone, model: Any, adapter: Path) -> Any:
    """Left to itself, transformers ignores an adapter, or applies as much of it as fits."""
    if find_spec("peft") is None:
        raise InputError(f"{backbone.description} has an adapter, which needs peft. Run `pip install peft`.")
    import peft

    folders.refuse_code(backbone, [adapter / layout.ADAPTER])
    config = peft.PeftConfig.from_pretrained(str(adapter))
    if config.is_prompt_learning:
        raise InputError(
            f"{backbone.description} is a learned prompt, which cannot be merged. Bring its scores instead."
        )
    config.inference_mode = True
    with warnings.catch_warnings(action="ignore"):  # of the same keys as below, and of the base's name
        adapted = peft.PeftModel(model, config)
        loading = adapted.load_adapter(str(adapter), "default", torch_device="cpu")
    _refuse_leftovers(backbone, loading.missing_keys, loading.unexpected_keys)
    seen = set()
    for module in adapted.modules():  # merging into one of two tied layers would change the other too
        for name, weight in module.named_parameters(recurse=False):
            if weight in seen:
                setattr(module, name, torch.nn.Parameter(weight.detach().clone()))
            seen.add(weight)
    with warnings.catch_warnings(action="ignore"):  # of those ties
        return adapted.merge_and_unload(safe_merge=True)


def _refuse_leftovers(backbone: Backbone, missing: Iterable[object], unused: Iterable[object]) -> None:
    for names, problem in (
        (unused, "weights that its architecture has no place for, which would be ignored"),
        (missing, "missing or misshapen weights, which would be random"),
    ):
        if listed := sorted(map(str, names)):
            raise InputError(f"{backbone.description} has {len(listed)} {problem} ({first_few(listed)}).")
