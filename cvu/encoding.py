"""Score stimuli with an encoder, encoding only the pictures and texts that the store lacks."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from cvu import weights
from cvu.backbones import Backbone
from cvu.files import fingerprint, sha256
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.stimuli import Stimuli
from cvu.store import Store

if TYPE_CHECKING:
    from cvu.encoders.base import Encoder

ADAPTER_VERSION = 1  # part of the store's key: raise it whenever the encoders preprocess differently
SAVE_EVERY = 2.0  # seconds of work that a killed process can lose, beside the batch in hand


class StoredEncoder:
    """An encoder behind its store. The model is loaded only when something is missing."""

    def __init__(self, backbone: Backbone, parameters: Parameters, *, refresh: bool = False) -> None:
        self.backbone, self.parameters = backbone, parameters
        self.weights = weights.identify(backbone, refresh=refresh)
        self.store = Store(fingerprint(ADAPTER_VERSION, backbone.kind, vars(self.weights), parameters.precision)[:32])

    @cached_property
    def encoder(self) -> "Encoder":
        weights.require_models_extra(self.backbone)
        from cvu import encoders

        return encoders.load(self.backbone, weights.download(self.backbone, self.weights), self.parameters)

    def score(self, stimuli: Stimuli) -> Scores:
        texts = list(stimuli.queries["query"])
        picture_keys, text_keys = stimuli.pixel_hashes, [sha256(f"text:{text}".encode()) for text in texts]
        if self.store.missing(picture_keys + text_keys):
            encoder = self.encoder
            encoder.check_texts(texts)
            with self.store.writing():
                self._fill("crops", picture_keys, lambda rows: encoder.encode_pictures([*map(stimuli.picture, rows)]))
                self._fill("texts", text_keys, lambda rows: encoder.encode_texts([texts[row] for row in rows]))
        weights.pin(self.backbone, self.weights)
        pictures, queries = (
            np.array([self.store.vectors[k] for k in keys], float) for keys in (picture_keys, text_keys)
        )
        logit = self.store.about["scale"] * pictures @ queries.T + self.store.about["bias"]
        return Scores(stimuli, logit.astype(np.float32).astype(float))  # as precise as a shipped table, and no more

    def _fill(self, what: str, keys: list[str], encode: Callable[[Sequence[int]], np.ndarray]) -> None:
        missing, size, about = self.store.missing(keys), self.encoder.batch_size, self.encoder.about()
        unsaved: dict[str, np.ndarray] = {}
        saved_at = time.monotonic()
        label = f"{self.backbone.name}: {what}"
        with tqdm(total=len(missing), desc=label, mininterval=1, disable=not missing) as progress:
            try:
                for start in range(0, len(missing), size):
                    rows = missing[start : start + size]
                    unsaved.update(zip([keys[row] for row in rows], encode(rows)))
                    progress.update(len(rows))
                    if time.monotonic() - saved_at > SAVE_EVERY:
                        self.store.add(unsaved, about)
                        unsaved, saved_at = {}, time.monotonic()
            finally:
                self.store.add(unsaved, about)

    def about(self) -> dict[str, Any]:
        return {"repository": self.weights.repository, "weights": self.weights.version} | self.store.about
