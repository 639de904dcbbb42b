"""Models that open_clip loads.

They always load from a folder, with its own open_clip_config.json. That pins a commit, and leaves open_clip
no chance to fall back on random weights or the default tokenizer.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import open_clip
import torch
from PIL import Image

from cvu._io.errors import InputError, unknown
from cvu.backbones.adapters.base import Encoder
from cvu.backbones.names import Backbone


def _tag_settings(source: str) -> dict[str, Any]:
    architecture, _, tag = source.partition("/")
    return dict(open_clip.get_pretrained_cfg(architecture, tag))


def hub_repository(source: str) -> str:
    """Where `MODEL/TAG` is published. `hf-hub:org/name` names a repository directly."""
    if source.startswith("hf-hub:"):
        return source.removeprefix("hf-hub:")
    architecture, _, tag = source.partition("/")
    if architecture not in open_clip.list_models():
        nearest = str(unknown("open_clip model", architecture, open_clip.list_models())).partition(" Choices")[0]
        raise InputError(f"{nearest} Write open_clip:MODEL/TAG, open_clip:hf-hub:org/name or open_clip:./folder.")
    if not (settings := _tag_settings(source)):
        raise unknown(f"pretrained tag of {architecture}", tag, open_clip.list_pretrained_tags_by_model(architecture))
    if not settings.get("hf_hub"):
        raise InputError(
            f"open_clip:{source} is not on the hub. Put its weights and open_clip_config.json in a folder."
        )
    return str(settings["hf_hub"]).rpartition("/")[0]


class OpenClipEncoder(Encoder):
    library = "open_clip_torch"

    def _load(self, backbone: Backbone, folder: Path) -> None:
        if not (folder / "open_clip_config.json").is_file():
            hint = " It is a transformers model: write hf: for open_clip:." if (folder / "config.json").exists() else ""
            raise InputError(f"{backbone.description} has no open_clip_config.json.{hint}")
        if not any(path.suffix in (".safetensors", ".bin", ".pth") for path in folder.iterdir()):
            raise InputError(f"{backbone.description} has no weights: no .safetensors, .bin or .pth file.")
        # Some tags were trained with QuickGELU although their architecture's name does not say so.
        quick_gelu = not backbone.folder and _tag_settings(backbone.source).get("quick_gelu", False)
        name = f"local-dir:{folder}"
        self.model, self.preprocess = open_clip.create_model_from_pretrained(
            model_name=name, force_quick_gelu=quick_gelu
        )
        self.tokenizer = open_clip.get_tokenizer(model_name=name)
        self.inner_tokenizer = getattr(self.tokenizer, "tokenizer", None)  # where it wraps one from transformers
        has = len(self.inner_tokenizer) if self.inner_tokenizer is not None else self.tokenizer.vocab_size
        expected = getattr(self.model, "vocab_size", None) or has
        if not 0.95 * expected <= has <= expected:
            raise InputError(
                f"{backbone.description} has a missing or wrong tokenizer: it has {has:,} tokens, and the "
                f"model {expected:,}."
            )
        self.scale = self.model.logit_scale.exp().item()
        self.bias = 0.0 if getattr(self.model, "logit_bias", None) is None else self.model.logit_bias.item()

    def _picture_features(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        return self.model.encode_image(torch.stack([self.preprocess(picture) for picture in pictures]).to(self.device))

    def _text_features(self, texts: Sequence[str]) -> torch.Tensor:
        return self.model.encode_text(self.tokenizer(list(texts)).to(self.device))

    def _tokens(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool], int]:
        # open_clip cuts silently. With room to spare, a text that fits leaves only padding there.
        context = self.tokenizer.context_length
        tokens = self.tokenizer(list(texts), context_length=context + 4).tolist()
        is_cut = [ids[context:] != tokens[0][context:] for ids in tokens]
        return tokens, is_cut, getattr(self.inner_tokenizer, "unk_token_id", -1)
