"""A model as a backbone, `hf:` or `open_clip:`. It encodes only the pictures and texts that the store lacks."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from cvu._io.errors import InputError
from cvu._io.files import fingerprint, sha256
from cvu.backbones import weights
from cvu.backbones.libraries import LIBRARIES
from cvu.backbones.names import Backbone
from cvu.backbones.scorer import Scorer, Wordings
from cvu.backbones.store import Store
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study.stimuli import Stimuli

if TYPE_CHECKING:
    from cvu.backbones.adapters.base import Encoder

ADAPTER_VERSION = 1  # part of the store's key: raise it whenever the encoders preprocess differently
SAVE_EVERY = 2.0  # seconds of work that a killed process can lose, beside the batch in hand


class StoredEncoder(Scorer):
    """An encoder behind its store. The model is loaded only when something is missing."""

    is_slow = True

    def __init__(self, backbone: Backbone, parameters: Parameters, *, refresh: bool = False) -> None:
        super().__init__(backbone, parameters, refresh=refresh)
        self.weights = weights.identify(backbone, refresh=refresh)
        self.store = Store(fingerprint(ADAPTER_VERSION, backbone.kind, asdict(self.weights), parameters.precision)[:32])

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        source, _, revision = (text, "", "") if Path(text).expanduser().is_dir() else text.partition("@")
        path = Path(source).expanduser()
        if not source or (source.startswith((".", "/", "~")) and not path.is_dir()):
            raise InputError(f"backbones: there is no model folder '{source}'.")
        if path.is_dir():
            return Backbone(label or path.resolve().name, kind, source)
        return Backbone(label or (source if LIBRARIES[kind].catalogue else path.name), kind, source, revision)

    @cached_property
    def encoder(self) -> "Encoder":
        weights.require_models_extra(self.backbone)
        from cvu.backbones import adapters

        return adapters.load(self.backbone, weights.download(self.backbone, self.weights), self.parameters)

    def close(self) -> None:
        with suppress(AttributeError):  # it was never loaded
            del self.encoder

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        asked = stimuli.queries_of(wordings)
        texts = list(stimuli.queries["query"].iloc[asked])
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
        return Scores.of_queries(stimuli, asked, logit.astype(np.float32))  # as precise as a shipped table, and no more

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

    def record(self) -> dict[str, Any]:
        backbone, record = self.backbone, super().record()
        if backbone.folder:
            record["description"] = f"{backbone.kind}:{backbone.folder.resolve()}"
        elif not (backbone.preset and backbone.option):
            record["description"] = f"{backbone.kind}:{backbone.source}@{self.weights.version}"
        return record | {"identity": self.weights.version, "model": self.about()}
