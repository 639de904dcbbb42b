"""CLIP-like models that transformers loads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from cvu._io.errors import InputError, first_few
from cvu.backbones.adapters.base import Encoder
from cvu.backbones.names import Backbone


class TransformersEncoder(Encoder):
    library = "transformers"

    def _load(self, backbone: Backbone, folder: Path) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        if not (folder / "config.json").is_file():
            hint = (
                " It is an open_clip model: write open_clip: for hf:."
                if (folder / "open_clip_config.json").exists()
                else ""
            )
            raise InputError(f"{backbone.description} has no config.json.{hint}")
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        not_clip = InputError(
            f"{backbone.description} is a {config.model_type} model, not a CLIP-like image-text model. "
            "To study it, score the pictures of `cvu export` yourself and bring the file."
        )
        if not (hasattr(config, "text_config") and hasattr(config, "vision_config")):
            raise not_clip
        self.model, loading = transformers.AutoModel.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, ignore_mismatched_sizes=True, trust_remote_code=False
        )
        if not (hasattr(self.model, "get_image_features") and hasattr(self.model, "get_text_features")):
            raise not_clip
        if unloaded := sorted(map(str, [*loading["missing_keys"], *loading["mismatched_keys"]])):
            raise InputError(
                f"{backbone.description} has {len(unloaded)} missing or misshapen weights, which would be "
                f"random ({first_few(unloaded)})."
            )

        self.processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        text = config.text_config
        # Without tokenizer files, transformers builds an empty tokenizer. Embeddings may be padded a little.
        if not 0.95 * text.vocab_size <= len(self.tokenizer) <= text.vocab_size:
            raise InputError(
                f"{backbone.description} has a missing or wrong tokenizer: it has {len(self.tokenizer):,} "
                f"tokens, and the model {text.vocab_size:,}. Save the model's own tokenizer beside it."
            )
        self.context = min(text.max_position_embeddings, self.tokenizer.model_max_length)
        self.is_siglip = config.model_type.startswith("siglip")

        weights = dict(self.model.named_parameters(recurse=False))
        if not weights.keys() & {"logit_scale", "temperature"}:
            raise not_clip
        self.scale = (weights["logit_scale"].exp() if "logit_scale" in weights else 1 / weights["temperature"]).item()
        self.bias = weights["logit_bias"].item() if "logit_bias" in weights else 0.0
        self._check_against_forward(backbone)

    def _check_against_forward(self, backbone: Backbone) -> None:
        """An unfamiliar architecture may not compute scale × cosine + bias. Find that out before scoring."""
        pictures, texts = [Image.linear_gradient("L").convert("RGB")], ["a grey gradient"]
        with torch.inference_mode():
            own = self.model.eval()(
                **self._picture_inputs(pictures), **self._text_inputs(texts)
            ).logits_per_image.item()
            cosine = torch.cosine_similarity(self._picture_features(pictures), self._text_features(texts)).item()
        if abs(self.scale * cosine + self.bias - own) > 1e-2:
            raise InputError(
                f"The logits of {backbone.description} are not a scaled cosine of two embeddings. "
                "Pass a scoring function to cvu.analyse, or bring a file of scores."
            )

    def _as_trained(self, texts: Sequence[str]) -> list[str]:
        # SigLIP 2 was trained on lower case, but its tokenizer does not convert to it.
        return [text.lower() if self.is_siglip else text for text in texts]

    def _picture_inputs(self, pictures: Sequence[Image.Image]) -> Any:
        return self.processor(images=list(pictures), return_tensors="pt").to(self.model.device)

    def _text_inputs(self, texts: Sequence[str]) -> Any:
        # SigLIP pools its last position, so it needs its full padding, unmasked.
        siglip = {"padding": "max_length", "max_length": self.context, "return_attention_mask": False}
        options = siglip if self.is_siglip else {"padding": True}
        return self.tokenizer(self._as_trained(texts), return_tensors="pt", **options).to(self.model.device)

    def _picture_features(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        return self.model.get_image_features(**self._picture_inputs(pictures)).pooler_output

    def _text_features(self, texts: Sequence[str]) -> torch.Tensor:
        return self.model.get_text_features(**self._text_inputs(texts)).pooler_output

    def _tokens(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool], int]:
        tokens = self.tokenizer(self._as_trained(texts))["input_ids"]
        return tokens, [len(ids) > self.context for ids in tokens], self.tokenizer.unk_token_id
