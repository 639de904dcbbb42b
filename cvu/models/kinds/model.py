"""A model as a backbone: how any checkpoint is identified and loaded, and how an encoder is scored."""

import os
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from tqdm import tqdm

from cvu._io.errors import InputError, first_few
from cvu._io.files import UNCHECKED_VARIABLE, fingerprint, sha256
from cvu._io.progress import tell
from cvu.backbones.names import Backbone
from cvu.backbones.scorer import Scorer, Wordings, spaced
from cvu.models import notes
from cvu.models.checkpoints import open_clip, resolving
from cvu.models.checkpoints.checkpoint import Weights, require_models_extra
from cvu.models.store import Shards, Store
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study.stimuli import Stimuli

if TYPE_CHECKING:
    from cvu.models.adapters.base import Encoder, Frozen

ADAPTER_VERSION = 1  # part of the store's key: raise it whenever the encoders preprocess differently
SAME_VECTOR = 5e-6  # the distance between unit vectors that rounding alone explains
SAVE_EVERY = 2.0  # seconds of work that a killed process can lose, beside the batch in hand
_EVERY_DESIGN = "all"


class StoredModel(Scorer):
    """A checkpoint behind its store. It is loaded only when something is missing."""

    is_slow = True
    # Hashes of what the model reads, and the store's key leaves out. Stored notes and records call them `beside`.
    unkeyed_files: dict[str, str] = {}

    def __init__(self, backbone: Backbone, parameters: Parameters) -> None:
        super().__init__(backbone, parameters)
        self.files = [backbone.local] if backbone.local else []
        self._resolve(resolving.identify(backbone))

    def _resolve(self, weights: Weights) -> None:
        self.checkpoint = resolving.resolve(self.backbone, weights, self.parameters.base)
        self._key = self.backbone.kind, asdict(weights), self.parameters.precision, *self.checkpoint.particulars
        self._open_stores()

    @abstractmethod
    def _open_stores(self) -> None:
        """Under `_key`, which has everything about the checkpoint that decides its scores."""

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        return Backbone.of_model(kind, text, label)

    @cached_property
    def loaded(self) -> "Frozen":
        require_models_extra(self.backbone)
        from cvu.models import adapters

        weights = self.checkpoint.weights
        if self.checkpoint.traits is None and self.checkpoint.folder:  # the hub answers now, and the key was a guess
            self._resolve(weights)
        model = adapters.load(self.checkpoint, self.parameters)
        if self.backbone.local and resolving.identify(self.backbone) != weights:
            raise InputError(f"{self.backbone.description} changed while it was being read. Is it still being trained?")
        return model

    def _vet_once(self, store: Shards, stimuli: Stimuli, differs: Callable[[], bool]) -> None:
        """Discard the store if an unkeyed file has changed. If an older cvu filled it, see if it `differs`."""
        if self.backbone.preset or os.environ.get(UNCHECKED_VARIABLE):
            return
        note = notes.recall(f"vetted-{store.folder.name}")
        self.unkeyed_files = self.checkpoint.hash_unkeyed_files(note["towers"] if note else {})
        if note and note["beside"] != self.unkeyed_files:
            reason = "its text tower's config or a further tokenizer has changed"
        elif note and {_EVERY_DESIGN, fingerprint(stimuli.pixel_hashes)} & set(note["designs"]):
            return
        else:
            try:
                require_models_extra(self.backbone)
                self.checkpoint.folder  # noqa: B018 (downloads it)
            except InputError as error:
                if not self._may_have_been_misread:
                    return  # a store has to open without its model
                raise InputError(
                    f"An earlier cvu stored the scores of {self.backbone.name}, and misread some models of its kind, "
                    f"as CHANGELOG.md explains. The model cannot be loaded to check them. {error} To use them "
                    f"unchecked, put {UNCHECKED_VARIABLE}=1 before the command."
                ) from None
            tell(f"{self.backbone.name}: checking its stored scores against the model, once.")
            if not differs():
                return self._note_vetted(store, stimuli)
            reason = "an earlier cvu misread it, as CHANGELOG.md explains"
        tell(
            f"{self.backbone.name} no longer gives the scores that are stored: {reason}. They are scored again; "
            f"the old ones are in {store.set_aside()}."
        )
        self._open_stores()

    @property
    def _may_have_been_misread(self) -> bool:
        """The faults of earlier releases were in generative models, in adapters, and in text towers from the hub."""
        backbone, traits = self.backbone, self.checkpoint.traits
        if backbone.kind == "open_clip":
            return not open_clip.has_own_text_tower(backbone)
        return backbone.kind == "vlm" or bool(traits and traits.settings.get("adapter applied"))

    def _note_vetted(self, store: Shards, stimuli: Stimuli) -> None:
        """Before anything is added, so that a store which starts now never needs vetting."""
        earlier = notes.recall(f"vetted-{store.folder.name}")
        self.unkeyed_files = self.checkpoint.hash_unkeyed_files(self.loaded.towers)
        designs = set(earlier["designs"]) if earlier and earlier["beside"] == self.unkeyed_files else set()
        designs.add(_EVERY_DESIGN if store.is_empty else fingerprint(stimuli.pixel_hashes))
        note = {"towers": self.loaded.towers, "beside": self.unkeyed_files, "designs": sorted(designs)}
        notes.remember(f"vetted-{store.folder.name}", note)

    def close(self) -> None:
        vars(self).pop("loaded", None)

    def about(self) -> dict[str, Any]:
        return {"repository": self.checkpoint.weights.repository, "weights": self.checkpoint.weights.version}

    def record(self) -> dict[str, Any]:
        checkpoint, record = self.checkpoint, super().record()
        if not (self.backbone.preset and self.backbone.option):
            record["description"] = checkpoint.description
        if self.unkeyed_files:
            record["beside"] = self.unkeyed_files
        if checkpoint.base:
            record["base"] = checkpoint.base.description
        return record | {"identity": checkpoint.identity, "model": self.about()}


class StoredEncoder(StoredModel):
    """`hf:` or `open_clip:`. It encodes only the pictures and texts that the store lacks."""

    def _open_stores(self) -> None:
        self.store = Store(fingerprint(ADAPTER_VERSION, *self._key)[:32])

    @property
    def encoder(self) -> "Encoder":
        return cast("Encoder", self.loaded)

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        asked = stimuli.queries_of(wordings)
        texts = list(stimuli.queries["query"].iloc[asked])
        picture_keys, text_keys = stimuli.pixel_hashes, self.keys_of(texts)
        if not self.store.is_empty:
            self._vet_once(self.store, stimuli, lambda: self._differs(stimuli, texts, text_keys))
        if self.store.missing(picture_keys + text_keys):
            encoder = self.encoder
            encoder.check_texts(texts)
            with self.store.writing():
                self._note_vetted(self.store, stimuli)
                self._fill_texts(texts)
                self._fill("crops", picture_keys, lambda rows: encoder.encode_pictures([*map(stimuli.picture, rows)]))
        return Scores.of_queries(stimuli, asked, self._logits(self._vectors(picture_keys), texts))

    @staticmethod
    def keys_of(texts: list[str]) -> list[str]:
        return [sha256(f"text:{text}".encode()) for text in texts]

    def _fill_texts(self, texts: list[str]) -> None:
        self._fill("texts", self.keys_of(texts), lambda rows: self.encoder.encode_texts([texts[row] for row in rows]))
        self._refuse_twins(texts, self._vectors(self.keys_of(texts)))

    def _logits(self, pictures: np.ndarray, texts: list[str]) -> np.ndarray:
        queries = self._vectors(self.keys_of(texts))
        self._refuse_twins(texts, queries)
        resolving.remember(self.checkpoint)
        logit = self.store.about["scale"] * pictures @ queries.T + self.store.about["bias"]
        return logit.astype(np.float32)  # as precise as a shipped table, and no more

    def _differs(self, stimuli: Stimuli, texts: list[str], text_keys: list[str]) -> bool:
        encoder, stored, gaps = self.encoder, self.store.vectors, []
        encoder.check_texts(texts)
        for row in spaced([row for row, key in enumerate(text_keys) if key in stored], 2):
            gaps.append(encoder.encode_texts([texts[row]]) - stored[text_keys[row]])
        for row in spaced([row for row, key in enumerate(stimuli.pixel_hashes) if key in stored], 2):
            gaps.append(encoder.encode_pictures([stimuli.picture(row)]) - stored[stimuli.pixel_hashes[row]])
        rounding = 1e-3 if self.parameters.precision == "float32" else 0.1
        return any(np.linalg.norm(gap) > rounding for gap in gaps)

    def _vectors(self, keys: list[str]) -> np.ndarray:
        return np.array([self.store.vectors[key] for key in keys], float)

    def _refuse_twins(self, texts: list[str], vectors: np.ndarray) -> None:
        """Sorted along any one direction, equal vectors are neighbours."""
        order = np.argsort(vectors @ np.cos(np.arange(vectors.shape[1])))
        same = np.flatnonzero(np.linalg.norm(np.diff(vectors[order], axis=0), axis=1) < SAME_VECTOR)
        if twins := [f"'{texts[order[k]]}' and '{texts[order[k + 1]]}'" for k in same]:
            raise InputError(
                f"{self.backbone.name}: different queries get one embedding ({first_few(twins, 2)}), so it does not "
                "read them whole. If tokens were added, set text_config.eos_token_id to the tokenizer's own."
            )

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
        return super().about() | self.store.about
