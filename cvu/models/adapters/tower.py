"""Run a vision tower layer by layer, drop tokens on the way, and time it."""

import ctypes
import platform
import time
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from cvu.models.adapters import ranking
from cvu.models.adapters.transformers import TransformersEncoder
from cvu.study.designs import NotApplicable

# In a picture of 14 × 14 tokens. For another tower they keep their shares of the side.
GRIDS = ((4, 6), (6, 8), (8, 12))  # the budgets, as rows and columns of the even grid
SMALLER = range(7, 14)  # the sides of the smaller pictures
RANKED = [(rule, how) for rule in ("attention", "coverage") for how in ("static", "conditional")]
_PASS = [("rule", "U10"), ("ranking", "U11"), ("layer", "i4"), ("kept", "i4"), ("time", "f4"), ("machine", "U100")]


class Cut(NamedTuple):
    """What a layer leaves: `[picture, token, width]` each."""

    tokens: torch.Tensor
    queries: torch.Tensor
    keys: torch.Tensor


def _keep_freed_memory() -> None:
    """glibc hands large buffers back and faults them in again. That would slow only the full-size layers, by 5–10%."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(-4, 0)  # M_MMAP_MAX
        ctypes.CDLL(None).mallopt(-1, 2**30)  # M_TRIM_THRESHOLD


class Tower:
    def __init__(self, encoder: TransformersEncoder) -> None:
        if (kind := encoder.model.config.model_type) not in ("siglip", "clip"):
            raise NotApplicable(f"{encoder.name} cannot be pruned: its model type is {kind}, not siglip or clip.")
        _keep_freed_memory()
        self.encoder, self.vision = encoder, encoder.model.vision_model
        self.config, self.layers = self.vision.config, self.vision.encoder.layers
        self.n_class = int(kind == "clip")  # its class token comes first, and is always kept
        self.side = self.config.image_size // self.config.patch_size
        self.depths = sorted({max(1, len(self.layers) * quarters // 4) for quarters in (1, 2, 3)})
        grids = [(self._scaled(rows), self._scaled(columns)) for rows, columns in GRIDS]
        self.grids = {rows * columns: ranking.grid(self.side, rows, columns) for rows, columns in grids}

    def _scaled(self, length: int) -> int:
        return max(1, round(length * self.side / 14))

    def passes(self, pictures: Sequence[Image.Image], seeds: Sequence[int]) -> np.ndarray:
        """Records `[picture, pass]`, each with its embedding as `vector`, and its `time` as a share of the first's."""
        pixels = self.encoder.picture_inputs(pictures)["pixel_values"]
        shuffled = torch.tensor(np.array([np.random.RandomState(seed).permutation(self.side**2) for seed in seeds]))
        pruned, smaller = {}, {}
        with self.encoder.computing():
            (tokens, shared), done = self._timed(self.embed, pixels), 0
            for depth in self.depths:
                cut, more = self._timed(self.descend, tokens, done, depth)
                tokens, shared, done = cut.tokens, shared + more, depth  # these layers run once, and every rule pays
                for k, (rule, how) in product(self.grids, [*RANKED, ("random", "static"), ("grid", "static")]):
                    kept, choosing = self._timed(self.choose, cut, rule, how, k, shuffled)
                    vectors, rest = self._timed(self.pruned, cut, depth, kept)
                    pruned[rule, how, depth, k] = vectors, shared + choosing + rest
            whole, rest = self._timed(self.finish, tokens, done)
            for side in sorted(set(map(self._scaled, SMALLER)) - {self.side}):
                smaller["resolution", "static", 0, side**2] = self._timed(self.smaller, pixels, side)
        found = {("all", "static", 0, self.side**2): (whole, shared + rest)} | smaller | pruned
        embeddings, seconds = zip(*found.values())
        units = self.encoder.unit_vectors(torch.stack(embeddings, 1))
        records = np.empty(units.shape[:2], [*_PASS, ("vector", "f4", units.shape[2:])])
        records[:] = [(*name, each / seconds[0], "", 0) for name, each in zip(found, seconds)]
        records["machine"], records["vector"] = self._machine(), units
        return records

    def example(self, picture: Image.Image) -> np.ndarray:
        """One record of what the rules see and keep, at the middle layer and budget."""
        depth, k = self.depths[len(self.depths) // 2], list(self.grids)[len(self.grids) // 2]
        seen = self.encoder.processor(images=[picture], do_rescale=False, do_normalize=False)["pixel_values"][0]
        with self.encoder.computing():
            cut = self.descend(self.embed(self.encoder.picture_inputs([picture])["pixel_values"]), 0, depth)
            tensors = {"similarity": self._similarity(cut), "attention": self._attention(cut)}
            tensors |= {f"{rule}, {how}": self.choose(cut, rule, how, k) for rule, how in RANKED}
        fields = {name: each[0].cpu().numpy() for name, each in tensors.items()}
        fields |= {"layer": np.array(depth), "picture": np.asarray(seen).transpose(1, 2, 0).astype(np.uint8)}
        return np.array(tuple(fields.values()), [(name, each.dtype, each.shape) for name, each in fields.items()])

    def embed(self, pixels: torch.Tensor) -> torch.Tensor:
        tokens = self.vision.embeddings(pixels, interpolate_pos_encoding=True)  # which changes nothing at full size
        return self.vision.pre_layrnorm(tokens) if self.n_class else tokens

    def descend(self, tokens: torch.Tensor, done: int, depth: int) -> Cut:
        """Through the layers after the first `done`, up to the cut at `depth`."""
        *before, last = self.layers[done:depth]
        for layer in before:
            tokens = layer(tokens, attention_mask=None)
        made, query, key = dict[Any, torch.Tensor](), last.self_attn.q_proj, last.self_attn.k_proj
        keep = lambda module, _, output: made.update({module: output})  # noqa: E731
        with query.register_forward_hook(keep), key.register_forward_hook(keep):  # the fast attention gives no weights
            return Cut(last(tokens, attention_mask=None), made[query], made[key])

    def choose(self, cut: Cut, rule: str, how: str, k: int, shuffled: Any = None) -> torch.Tensor:
        """`[picture, k]`, among the patch tokens."""
        if rule in ("random", "grid"):
            kept = shuffled[:, :k] if rule == "random" else self.grids[k].expand(len(cut.tokens), k)
            return kept.to(cut.tokens.device)
        attention = self._attention(cut) if rule == "attention" else None
        if how == "conditional":
            return ranking.greedy(self._similarity(cut), attention, k)
        return ranking.top(self._similarity(cut).sum(-1) if attention is None else attention, k)

    def pruned(self, cut: Cut, depth: int, kept: torch.Tensor) -> torch.Tensor:
        patches = cut.tokens[:, self.n_class :].take_along_dim(kept[..., None], dim=1)
        return self.finish(torch.cat([cut.tokens[:, : self.n_class], patches], dim=1), depth)

    def smaller(self, pixels: torch.Tensor, side: int) -> torch.Tensor:
        size = side * self.config.patch_size
        return self.finish(self.embed(torch.nn.functional.interpolate(pixels, size, mode="bicubic", antialias=True)), 0)

    def finish(self, tokens: torch.Tensor, depth: int) -> torch.Tensor:
        for layer in self.layers[depth:]:
            tokens = layer(tokens, attention_mask=None)
        if self.n_class:
            return self.encoder.model.visual_projection(self.vision.post_layernorm(tokens[:, 0]))
        return self.vision.head(self.vision.post_layernorm(tokens))

    def _similarity(self, cut: Cut) -> torch.Tensor:
        return ranking.similarity(cut.tokens[:, self.n_class :])

    def _attention(self, cut: Cut) -> torch.Tensor:
        return ranking.received(cut.queries, cut.keys, self.config.num_attention_heads)[:, self.n_class :]

    def _timed(self, step: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
        start = self._clock()
        return step(*arguments), self._clock() - start

    def _clock(self) -> float:
        if self.encoder.device.type != "cpu":  # a GPU returns before it is done
            torch.accelerator.synchronize(self.encoder.device)
        return time.perf_counter()

    def _machine(self) -> str:
        device = self.encoder.device
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else torch.cpu.get_capabilities()["cpu_name"]
        way = f"{torch.get_num_threads()} threads" if device.type == "cpu" else device.type
        return f"{name} ({way}, {self.encoder.precision}, batches of {self.encoder.batch_size})"
