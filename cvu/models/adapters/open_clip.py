"""Models that open_clip loads.

They always load from a folder that holds one set of weights and its settings. That pins a commit, and leaves open_clip
no chance to fall back on random weights, another file or the default tokenizer.
"""

import json
from collections.abc import Sequence

import open_clip
import torch
from PIL import Image

from cvu._io.errors import InputError, first_few
from cvu._io.files import file_sha256
from cvu.backbones.names import Backbone
from cvu.models.adapters.base import Encoder, read_weights, refuse_differing_copies
from cvu.models.checkpoints import folders
from cvu.models.checkpoints import open_clip as layout
from cvu.models.checkpoints.checkpoint import Checkpoint


class OpenClipEncoder(Encoder):
    library = "open_clip_torch"

    def _load(self, checkpoint: Checkpoint) -> None:
        backbone = checkpoint.backbone
        settings, tokenizer = layout.settings_and_tokenizer(checkpoint)
        if not (copies := folders.copies(backbone, checkpoint.folder)):
            raise InputError(f"{backbone.description} has no weights: no .safetensors, .bin, .pt or .pth file.")
        if backbone.local:
            refuse_differing_copies(backbone, copies)
        file = copies[0][0]
        shapes = {name: weight.numel() for name, weight in read_weights(file).items()}
        link = "open_clip_model.safetensors" if file.suffix == ".safetensors" else "open_clip_pytorch_model.bin"
        configs = layout.text_tower_config(backbone, settings)
        self.towers = {name: file_sha256(path) for name, path in configs.items()}
        with folders.assembled(backbone, tokenizer | {link: file}) as whole:
            (whole / layout.CONFIG).write_text(json.dumps(settings))
            folders.refuse_code(backbone, [whole / layout.CONFIG, *configs.values()])
            self.model, self.preprocess = open_clip.create_model_from_pretrained(model_name=f"local-dir:{whole}")
            self.tokenizer = open_clip.get_tokenizer(model_name=f"local-dir:{whole}")
        if backbone.local:  # a published tag may be meant for another size than its weights
            self._refuse_resized(backbone, shapes)
        self.inner_tokenizer = getattr(self.tokenizer, "tokenizer", None)  # where it wraps one from transformers
        has = len(self.inner_tokenizer) if self.inner_tokenizer is not None else self.tokenizer.vocab_size
        self._check_tokenizer(has, getattr(self.model, "vocab_size", None) or has)
        self.scale = self.model.logit_scale.exp().item()
        self.bias = 0.0 if getattr(self.model, "logit_bias", None) is None else self.model.logit_bias.item()

    def _refuse_resized(self, backbone: Backbone, saved: dict[str, int]) -> None:
        """open_clip silently interpolates position embeddings that were trained for another size."""
        built = {name.removeprefix("text."): weight.numel() for name, weight in self.model.state_dict().items()}
        if resized := [name for name, size in saved.items() if built.get(name.removeprefix("text."), size) != size]:
            raise InputError(
                f"{backbone.description} was trained for another picture size or context length than its settings "
                f"give ({first_few(resized)}). Put the right ones in an {layout.CONFIG} beside it."
            )

    def _picture_features(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        return self.model.encode_image(torch.stack([self.preprocess(picture) for picture in pictures]).to(self.device))

    def _text_features(self, texts: Sequence[str]) -> torch.Tensor:
        return self.model.encode_text(self._check_ids(self.tokenizer(list(texts))).to(self.device))

    def _tokens(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool], int]:
        # open_clip cuts silently. With room to spare, a text that fits leaves only padding there.
        context = self.tokenizer.context_length
        tokens = self.tokenizer(list(texts), context_length=context + 4).tolist()
        spare = slice(4) if getattr(self.inner_tokenizer, "padding_side", "") == "left" else slice(context, None)
        is_cut = [ids[spare] != tokens[0][spare] for ids in tokens]
        return tokens, is_cut, getattr(self.inner_tokenizer, "unk_token_id", -1)
