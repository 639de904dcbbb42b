"""The user's store: an encoder's embeddings, or the scores of a backbone that has none.

A model has a folder of shards. A shard is an .npz file that is written once, atomically, and named by the
SHA-256 of its bytes. So a reader needs no lock, and can tell a damaged shard from its name.
"""

import io
import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvu._io.errors import InputError
from cvu._io.files import cache_folder, cannot_write, locked, read_bytes, sha256, write_atomically
from cvu._io.progress import tell

FORMAT = 1


class Shards(ABC):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.about: dict[str, Any] = {}  # what made the newest shard: the versions, and an encoder's scale and bias
        self._seen: set[str] = set()
        self.refresh()

    def refresh(self) -> None:
        for path in sorted(self.folder.glob("*.npz")):
            if path.name in self._seen:
                continue
            try:
                content = read_bytes(path)
            except InputError:
                if path.exists():
                    raise
                continue  # another process found it damaged first
            self._seen.add(path.name)
            if sha256(content) != path.stem:
                tell(f"{path} is damaged. It is not used, and its contents will be computed again.")
                with suppress(OSError):
                    path.unlink()
                continue
            with np.load(io.BytesIO(content), allow_pickle=False) as shard:
                if shard["format"] > FORMAT:
                    raise InputError(
                        f"{path} has store format {shard['format']}, and this cvu reads up to {FORMAT}. "
                        "Upgrade cvu, or set CVU_CACHE to another folder."
                    )
                self.about = json.loads(str(shard["about"]))
                self._take(shard)

    @property
    def is_empty(self) -> bool:
        return not self._seen

    def set_aside(self) -> Path:
        """Move the shards to the folder that is returned. The store has to be opened again."""
        with self.writing():
            return self.folder.rename(self.folder.with_suffix(f".outdated-{uuid.uuid4().hex[:8]}"))

    @abstractmethod
    def _take(self, shard: Mapping[str, np.ndarray]) -> None: ...

    def _write(self, about: dict[str, Any], **arrays: Any) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, format=FORMAT, about=json.dumps(about), **arrays)
        name = f"{sha256(buffer.getvalue())}.npz"
        write_atomically(self.folder / name, buffer.getvalue())
        self._seen.add(name)
        self._take(arrays)
        self.about = about

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Take turns with other processes that score this model, so that nothing is encoded twice."""
        try:
            lock = locked(self.folder.with_suffix(".lock"), "Waiting for another process that is scoring this model.")
        except OSError as error:
            raise cannot_write(self.folder.parent, error) from None
        try:
            for partial in self.folder.glob("*.partial"):  # left by a killed writer
                partial.unlink()
            self.refresh()
            yield
        finally:
            lock.release()


class Store(Shards):
    """The embeddings of one model at one precision, by the hash of the picture or text."""

    def __init__(self, model_key: str) -> None:
        self.vectors: dict[str, np.ndarray] = {}
        super().__init__(cache_folder() / "embeddings" / model_key)

    def _take(self, shard: Mapping[str, np.ndarray]) -> None:
        self.vectors.update(zip(shard["keys"].tolist(), shard["vectors"]))

    def add(self, vectors: dict[str, np.ndarray], about: dict[str, Any]) -> None:
        if vectors:
            self._write(about, keys=np.array(list(vectors)), vectors=np.stack(list(vectors.values())))

    def missing(self, keys: list[str]) -> list[int]:
        """The position of the first use of each key that is not stored."""
        first: dict[str, int] = {}
        for position, key in enumerate(keys):
            if key not in self.vectors:
                first.setdefault(key, position)
        return list(first.values())


class PairStore(Shards):
    """The scores of a backbone that has no embeddings. A shard is a block of pictures × texts, both by hash."""

    def __init__(self, model_key: str) -> None:
        self.blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        super().__init__(cache_folder() / "pairs" / model_key)

    def _take(self, shard: Mapping[str, np.ndarray]) -> None:
        self.blocks.append((shard["pictures"], shard["texts"], shard["values"]))

    def add(self, pictures: Sequence[str], texts: Sequence[str], values: np.ndarray, about: dict[str, Any]) -> None:
        self._write(about, pictures=np.array(pictures), texts=_hashed(texts), values=values)

    def table(self, pictures: Sequence[str], texts: Sequence[str]) -> np.ndarray:
        """`[picture, text, value]`, with NaN for a pair that is not stored. The store must not be empty."""
        place, distinct = pd.factorize(pd.Index(pictures))
        columns = pd.Index(_hashed(texts), dtype=object)
        # What is not asked for gets position −1, and lands in a spare last row or column.
        table = np.full((len(distinct) + 1, len(texts) + 1, self.blocks[0][2].shape[-1]), np.nan)
        for its_pictures, its_texts, values in self.blocks:
            table[np.ix_(distinct.get_indexer(its_pictures), columns.get_indexer(its_texts.astype(object)))] = values
        return table[place, :-1]


def _hashed(texts: Sequence[str]) -> np.ndarray:
    return np.array([sha256(text.encode())[:32] for text in texts], "S32")
