"""An encoder whose vision tower is pruned in every way. Its store holds each pass's embedding and time."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from PIL import Image

from cvu._io.files import fingerprint
from cvu._io.progress import duration, tell
from cvu.models.kinds.model import ADAPTER_VERSION, StoredEncoder
from cvu.models.store import Store

if TYPE_CHECKING:
    from cvu.models.adapters.tower import Tower

PRUNING_VERSION = 1  # part of the store's key: raise it whenever a rule, a layer or a budget changes


class PrunedEncoder(StoredEncoder):
    def _open_stores(self) -> None:
        timed_with = self.parameters.device, self.parameters.batch_size
        model = *self._key, self.checkpoint.hash_unkeyed_files({})
        self.store = Store(fingerprint("pruned", PRUNING_VERSION, ADAPTER_VERSION, *timed_with, *model)[:32])

    @cached_property
    def tower(self) -> "Tower":
        encoder = self.encoder  # first, since it says how to install PyTorch
        from cvu.models.adapters.tower import Tower

        return Tower(cast(Any, encoder))

    def prune(
        self, keys: list[str], seeds: list[int], picture: Callable[[int], Image.Image], texts: list[str], shown: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tower's `passes[picture, pass]`, their `logit[picture, pass, text]`, and its `example` of one picture."""
        text_keys, example = self.keys_of(texts), f"example:{keys[shown]}"
        keys = self._with_threads(keys)
        if self.store.missing([*keys, *text_keys, example]):
            tower, warm_sizes = self.tower, set[int]()

            def encode(rows: Sequence[int]) -> np.ndarray:
                batch = [*map(picture, rows)], [seeds[row] for row in rows]
                is_first = not warm_sizes
                if len(rows) not in warm_sizes:
                    tower.passes(*batch)  # the first use of each shape is slow, and is not timed
                    warm_sizes.add(len(rows))
                started = time.monotonic()
                records = tower.passes(*batch)
                if is_first:
                    rest = (time.monotonic() - started) * (len(self.store.missing(keys)) / len(rows) - 1)
                    tell(f"{self.backbone.name} will take {duration(rest)}. It saves as it goes, and can be resumed.")
                return records

            self.encoder.check_texts(texts)
            with self.store.writing():
                self._fill_texts(texts)
                self._fill("photographs", keys, encode)
                if self.store.missing([example]):
                    self.store.add({example: tower.example(picture(shown))}, self.encoder.about())
        passes = np.stack([self.store.vectors[key] for key in keys])
        return passes, self._logits(passes["vector"], texts), self.store.vectors[example]

    def _with_threads(self, keys: list[str]) -> list[str]:
        """Times depend on the number of threads. An entry that was stored without it serves for any number."""
        stored = self.store.vectors

        def under(threads: str) -> list[str]:
            return [key if key in stored else f"{key} threads={threads}" for key in keys]

        if not self.store.missing(keys):
            return keys
        if find_spec("torch") is None:  # nothing can be timed here, so any whole set of times will do
            numbers = sorted({key.partition(" threads=")[2] for key in stored})
            return min(map(under, numbers), key=lambda each: len(self.store.missing(each)), default=keys)
        from cvu.models.adapters.base import n_threads

        return under(str(n_threads()))

    def close(self) -> None:
        vars(self).pop("tower", None)
        super().close()
