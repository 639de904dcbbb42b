"""An image-text-to-text model, asked yes-or-no questions in the fastest way that agrees with plain passes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps

from cvu._io.errors import InputError, first_few
from cvu._io.progress import tell
from cvu.models.adapters.base import Frozen
from cvu.models.adapters.passes import Passes, Unsuitable, Way
from cvu.models.adapters.prompts import Prompts
from cvu.models.adapters.transformers import load_whole, whole_model
from cvu.models.checkpoints.checkpoint import Checkpoint
from cvu.parameters import Parameters

# How far a logit may be from a plain pass's. In float32 the promise is 1e-3; in the others, rounding alone is more.
TOLERANCE = {"float32": 2.5e-4, "tf32": 0.02, "float16": 0.05, "bfloat16": 0.3}


class Answerer(Frozen):
    library = "transformers"

    def __init__(self, checkpoint: Checkpoint, parameters: Parameters) -> None:
        super().__init__(checkpoint, parameters)
        self.batch_size = parameters.batch_size or (64 if self.device.type == "cpu" else 128)
        with whole_model(checkpoint) as whole:
            config = transformers.AutoConfig.from_pretrained(whole, trust_remote_code=False)
            if type(config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
                raise InputError(
                    f"{checkpoint.backbone.description} is a {config.model_type} model, which does not answer "
                    "questions about pictures. For a CLIP-like model, write hf: for vlm:."
                )
            dtype = getattr(torch, self.precision) if self.precision.endswith("16") else torch.float32
            self.model = load_whole(transformers.AutoModelForImageTextToText, checkpoint, whole, dtype)
            self.prompts = Prompts(whole)
        _untie_in_float32(self.model.get_output_embeddings())
        self.model.eval().requires_grad_(False).to(self.device)
        self.context = getattr(config.get_text_config(), "max_position_embeddings", None) or float("inf")
        self._check_tokenizer(len(self.prompts.tokenizer), self.model.get_input_embeddings().weight.shape[0])
        answers = [self.prompts.spellings(word) for word in ("yes", "no")]
        if not all(answers):
            raise InputError(f"{self.name} has no single token for yes, or none for no, so its answer cannot be read.")
        self.passes = Passes(self.model, self.prompts, answers, self.batch_size)
        self.ways = self.passes.ways  # those that have not been seen to differ
        self._lengths: dict[tuple[tuple[int, int], tuple[str, ...]], int] = {}  # of the prompts that were checked

    @property
    def way(self) -> str:
        return next(iter(self.ways))

    def _tokens(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool], int]:
        tokens = self.prompts.tokenizer(list(texts))["input_ids"]
        return tokens, [False] * len(tokens), self.prompts.tokenizer.unk_token_id  # `check` knows the whole length

    def check_texts(self, texts: Sequence[str]) -> None:
        reserved = [token.content for token in self.prompts.tokenizer.added_tokens_decoder.values() if token.special]
        written = "\n".join(texts)
        if found := [token for token in reserved if token in written]:
            raise InputError(f"{self.name} would read {first_few(found)} as a control token. Change the wordings.")
        super().check_texts(texts)

    def check(self, picture: Image.Image, questions: Sequence[str]) -> None:
        """Drop the ways that differ from plain passes on these very prompts.

        A way can fail only beyond some length, such as an attention window. So a longer prompt is checked again.
        """
        known = picture.size, tuple(questions)
        if known in self._lengths:
            return
        with self._running():
            longest = questions[int(np.argmax([*map(len, self.prompts.tokens(questions))]))]
            length = self._check_ids(self.prompts.inputs(picture, longest)["input_ids"]).shape[1]
            if length > self.context:
                raise InputError(f"{self.name} reads {self.context:,} tokens, and '{longest:.120}' needs {length:,}.")
            if length > max(self._lengths.values(), default=0):
                sample = list(dict.fromkeys([longest, *questions[:: math.ceil(len(questions) / 12)]]))
                other = ImageOps.invert(picture).crop((0, 0, picture.width, math.ceil(0.75 * picture.height)))
                self._drop_differing([picture, other], sample)
        self._lengths[known] = length

    def _drop_differing(self, pictures: list[Image.Image], questions: list[str]) -> None:
        compared = sorted({0, len(questions) // 2, len(questions) - 1})
        plain = torch.stack([self.passes.plain(each, [questions[k] for k in compared]) for each in pictures])
        self._require_finite(plain)

        def objection(way: Way) -> str:
            try:
                gaps = torch.stack([way(each, questions)[compared] for each in pictures]) - plain
            except torch.OutOfMemoryError:
                raise
            except Unsuitable as reason:
                return str(reason)
            except Exception as error:  # a model may refuse a mask or a cache in any way
                return f"does not work ({type(error).__name__})"
            gap = torch.cat([gaps, gaps.diff(dim=-1)], -1).abs().max()
            return "" if gap <= TOLERANCE[self.precision] else f"is {gap:.2g} from plain passes"

        objections = []
        while len(self.ways) > 1 and (found := objection(self.ways[self.way])):
            objections.append(f"{self.way} {found}")
            del self.ways[self.way]
        if objections:
            tell(f"{self.name}: {'; '.join(objections)}. Using {self.way}, which takes longer.")

    def answer(self, picture: Image.Image, questions: Sequence[str]) -> np.ndarray:
        """`[question, 2]`: log P(yes) and log P(no), for the first token of the answer."""
        self.check(picture, questions)
        with self._running():
            return self._require_finite(self.ways[self.way](picture, questions)).numpy()

    def could_have_given(self, gaps: np.ndarray, way: str) -> bool:
        """Of answers that were read in that `way`, and are so far from today's. Rounding can hide a wrong way."""
        is_close = np.sqrt(np.nanmean(gaps**2)) <= max(1e-3, TOLERANCE[self.precision] / 2)
        return is_close and (self.precision == "float32" or way in self.ways)

    def _require_finite(self, answers: torch.Tensor) -> torch.Tensor:
        if not answers.isfinite().all():
            raise InputError(f"{self.name} gives NaN or infinite logits at precision {self.precision}.")
        return answers

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._inference():
                yield
        except InputError:
            raise
        except Exception as error:  # its processor and its layers each have errors of their own
            hint = "" if self.prompts.chat_template else " It has no chat template: name a model with one as `base`."
            raise InputError(f"{self.name} cannot answer: {type(error).__name__}: {str(error)[:400]}{hint}") from error

    def about(self) -> dict[str, Any]:
        return {"scored_with": self.way} | super().about()


def _untie_in_float32(output_layer: torch.nn.Module) -> None:
    """In 16 bits, the logits of yes and no often tie. The input layer may share these weights, and keeps its own."""
    for name, weight in list(output_layer.named_parameters(recurse=False)):
        setattr(output_layer, name, torch.nn.Parameter(weight.detach().float()))
