"""Four ways to ask many questions about one picture. Each gives `[question, 2]`: log P(yes) and log P(no).

All of them go through the model's own `forward`. The faster ones assume more about it, so they have to be checked.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import transformers
from PIL import Image

from cvu.models.adapters.prompts import Prompts

Way = Callable[[Image.Image, Sequence[str]], torch.Tensor]
Tokens = Sequence[int]
_ATTENTION = {"full_attention", "sliding_attention", "chunked_attention"}


class Unsuitable(Exception):
    """This way cannot be right for this model. In 16 bits, rounding could hide that from a comparison."""


class PrefixTree(NamedTuple):
    """Token sequences with their common beginnings merged. `sees[a, b]`: node b is node a or one of its ancestors.

    >>> tree = PrefixTree.of([[7, 8], [7, 9]])
    >>> tree.tokens, tree.ends, tree.sees.int().tolist()
    ([7, 8, 9], [1, 2], [[1, 0, 0], [1, 1, 0], [1, 0, 1]])
    """

    tokens: list[int]
    ends: list[int]
    sees: torch.Tensor

    @classmethod
    def of(cls, sequences: Sequence[Tokens]) -> "PrefixTree":
        nodes: dict[tuple[int, int], int] = {}  # by parent and token
        ends = []
        for sequence in sequences:
            node = -1
            for token in sequence:
                node = nodes.setdefault((node, token), len(nodes))
            ends.append(node)
        sees = torch.eye(len(nodes), dtype=torch.bool)
        for (parent, _), node in nodes.items():
            if parent >= 0:
                sees[node] |= sees[parent]
        return cls([token for _, token in nodes], ends, sees)


class Head(NamedTuple):
    """What all the prompts begin with, picture included, once the model has read it."""

    length: int
    cache: Any
    keyword: str  # under which the model takes its cache back


class Passes:
    def __init__(self, model: Any, prompts: Prompts, answers: Sequence[Tokens], batch_size: int) -> None:
        self.model, self.prompts, self.answers, self.batch_size = model, prompts, answers, batch_size
        # BLIP-2 and InstructBLIP wrap a whole language model, which may be a T5.
        self.answering_part = model.language_model if hasattr(model, "qformer") else model

    @property
    def ways(self) -> dict[str, Way]:
        """The fastest first."""
        if "qformer_input_ids" in self.prompts.processor.model_input_names:  # it sees the picture through the question
            return {"plain passes": self.plain}
        return {
            "a prefix tree": self.tree,
            "a shared prefix": self.shared_prefix,
            "one encoding of the picture": self.picture_once,
            "plain passes": self.plain,
        }

    def plain(self, picture: Image.Image, questions: Sequence[str]) -> torch.Tensor:
        """One whole forward pass for each question. This is the definition."""
        return torch.cat([self._read(self._inputs(picture, question), [0], [-1])[0] for question in questions])

    def picture_once(self, picture: Image.Image, questions: Sequence[str]) -> torch.Tensor:
        """Plain passes that run the vision tower only once. It suits models that read a prompt in both directions."""
        with _remembering(self.model.base_model, "get_image_features"):
            return self.plain(picture, questions)

    def shared_prefix(self, picture: Image.Image, questions: Sequence[str]) -> torch.Tensor:
        """The head once, and the tails side by side, under the model's own masks and positions."""
        return self._after_head(picture, questions, self._side_by_side)

    def tree(self, picture: Image.Image, questions: Sequence[str]) -> torch.Tensor:
        """The head once, and the tails as one sequence in which a token attends only to its ancestors."""
        if set(getattr(self.model.config.get_text_config(), "layer_types", None) or ()) - _ATTENTION:
            raise Unsuitable("cannot mask its recurrent layers")
        return self._after_head(picture, questions, self._as_tree)

    def _after_head(
        self, picture: Image.Image, questions: Sequence[str], read: Callable[[Head, list[Tokens]], torch.Tensor]
    ) -> torch.Tensor:
        config = self.model.config.get_text_config()
        if self.answering_part.config.is_encoder_decoder or getattr(config, "cross_attention_layers", None):
            raise Unsuitable("does not suit its cross-attention")
        if getattr(config, "use_bidirectional_attention", False) in (True, "all"):
            raise Unsuitable("does not suit a prompt that is read in both directions")
        tokens = self.prompts.tokens(questions)
        most = min(map(len, tokens)) - 1  # every tail keeps a token, at which its answer is read
        shared = next((k for k in range(most) if len({sequence[k] for sequence in tokens}) > 1), most)
        tails: list[Tokens] = [sequence[shared:] for sequence in tokens]
        head = self._read_head(self._inputs(picture, questions[0]), tails[0])
        # Attention costs the square of a pass's length, so the tails go in batches. Sorted, neighbours share most.
        order = sorted(range(len(tails)), key=lambda k: list(tails[k]))
        batches = [order[start : start + self.batch_size] for start in range(0, len(order), self.batch_size)]
        answers = torch.cat([read(head, [tails[k] for k in batch]) for batch in batches])
        return answers[torch.tensor(order).argsort()]

    def _read_head(self, inputs: dict[str, Any], tail: Tokens) -> Head:
        ids = inputs["input_ids"]
        length = ids.shape[1] - len(tail)
        if ids[0, length:].tolist() != list(tail):
            raise Unsuitable("does not suit its processor, which changes the end of the prompt")
        per_token = [name for name, each in inputs.items() if getattr(each, "shape", ())[:2] == ids.shape]
        _, output = self._read(inputs | {name: inputs[name][:, :length] for name in per_token}, [0], [-1], keep=True)
        (keyword,) = (name for name, each in output.items() if isinstance(each, transformers.Cache))
        return Head(length, output[keyword], keyword)

    def _as_tree(self, head: Head, tails: list[Tokens]) -> torch.Tensor:
        if head.length + max(map(len, tails)) > _window(self.model.config.get_text_config()):
            raise Unsuitable("would see past its attention window")
        tree, device, dtype = PrefixTree.of(tails), self.model.device, self.model.dtype
        sees = torch.nn.functional.pad(tree.sees, (head.length, 0), value=True)
        mask = torch.zeros(sees.shape, dtype=dtype).masked_fill(~sees, torch.finfo(dtype).min)
        # Under M-RoPE a picture takes up fewer positions than tokens. The model noted the difference in the head.
        shift = getattr(self.model.base_model, "rope_deltas", None)
        positions = head.length + (0 if shift is None else int(shift)) + tree.sees.sum(1) - 1
        inputs = {
            "input_ids": torch.tensor([tree.tokens], device=device),
            "position_ids": positions[None].to(device),
            "attention_mask": mask[None, None].to(device),
            head.keyword: copy.deepcopy(head.cache),
        }
        return self._read(inputs, [0] * len(tails), tree.ends, keep=True)[0]

    def _side_by_side(self, head: Head, tails: list[Tokens]) -> torch.Tensor:
        device, longest = self.model.device, max(map(len, tails))
        padded = [[*tail, *[tail[-1]] * (longest - len(tail))] for tail in tails]  # no token sees what follows it
        cache = copy.deepcopy(head.cache)
        cache.reorder_cache(torch.zeros(len(tails), dtype=torch.long, device=device))  # a copy for each tail
        inputs = {"input_ids": torch.tensor(padded, device=device), head.keyword: cache}
        return self._read(inputs, range(len(tails)), [len(tail) - 1 for tail in tails], keep=True)[0]

    def _inputs(self, picture: Image.Image, question: str) -> dict[str, Any]:
        model = self.model
        inputs = dict(self.prompts.inputs(picture, question).to(model.device, model.dtype))
        inputs.pop("labels", None)  # some processors prepare for training
        if self.answering_part.config.is_encoder_decoder:
            tokens = self.answering_part.generation_config
            start = tokens.bos_token_id if tokens.decoder_start_token_id is None else tokens.decoder_start_token_id
            forced = [] if tokens.forced_bos_token_id is None else [tokens.forced_bos_token_id]
            inputs["decoder_input_ids"] = torch.tensor([[start, *forced]], device=model.device)
        return inputs

    def _read(
        self, inputs: dict[str, Any], rows: Sequence[int], places: Sequence[int], *, keep: bool = False
    ) -> tuple[torch.Tensor, Any]:
        """One pass, and the answers at these places. Only they go through the output layer, and in float32."""

        def select(_: torch.nn.Module, arguments: tuple[torch.Tensor]) -> torch.Tensor:
            return arguments[0][list(rows), list(places)][None].float()

        with self.model.get_output_embeddings().register_forward_pre_hook(select):
            output = self.model(**inputs, use_cache=keep)
        log_p = output.logits[0].float().log_softmax(-1)
        return torch.stack([log_p[:, list(tokens)].logsumexp(-1) for tokens in self.answers], -1).cpu(), output


def _window(config: Any) -> float:
    """The fewest tokens that some layer attends to."""
    if set(getattr(config, "layer_types", None) or ()) == {"full_attention"}:
        return math.inf
    return min(getattr(config, name, None) or math.inf for name in ("sliding_window", "attention_chunk_size"))


@contextmanager
def _remembering(owner: Any, name: str) -> Iterator[None]:
    """Within the block, this method runs once and then repeats its result."""
    method, results = getattr(owner, name), list[Any]()

    def once(*arguments: Any, **options: Any) -> Any:
        if not results:
            results.append(method(*arguments, **options))
        return results[0]

    setattr(owner, name, once)
    try:
        yield
    finally:
        delattr(owner, name)
