"""The user's store of embeddings.

A model has a folder of shards. A shard is an .npz file that is written once, atomically, and named by the
SHA-256 of its bytes. So a reader needs no lock, and can tell a damaged shard from its name.
"""

import io
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from cvu._io.errors import InputError
from cvu._io.files import cache_folder, cannot_write, read_bytes, sha256, write_atomically

FORMAT = 1
log = logging.getLogger("cvu")


class Store:
    """The embeddings of one model at one precision, by the hash of the picture or text."""

    def __init__(self, model_key: str) -> None:
        self.folder = cache_folder() / "embeddings" / model_key
        self.vectors: dict[str, np.ndarray] = {}
        self.about: dict[str, Any] = {}  # logit scale and bias, and the versions that made the vectors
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
                log.warning("%s is damaged. It is not used, and its contents will be encoded again.", path)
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
                self.vectors.update(zip(shard["keys"].tolist(), shard["vectors"]))

    def add(self, vectors: dict[str, np.ndarray], about: dict[str, Any]) -> None:
        if not vectors:
            return
        buffer = io.BytesIO()
        np.savez(
            buffer, format=FORMAT, about=json.dumps(about), keys=list(vectors), vectors=np.stack(list(vectors.values()))
        )
        name = f"{sha256(buffer.getvalue())}.npz"
        write_atomically(self.folder / name, buffer.getvalue())
        self._seen.add(name)
        self.vectors.update(vectors)
        self.about = about

    def missing(self, keys: list[str]) -> list[int]:
        """The position of the first use of each key that is not stored."""
        first: dict[str, int] = {}
        for position, key in enumerate(keys):
            if key not in self.vectors:
                first.setdefault(key, position)
        return list(first.values())

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Take turns with other processes that score this model, so that nothing is encoded twice."""
        lock = FileLock(self.folder.with_suffix(".lock"))
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout:
                log.info("Waiting for another process that is scoring this model.")
                lock.acquire()
        except OSError as error:
            raise cannot_write(self.folder.parent, error) from None
        try:
            for partial in self.folder.glob("*.partial"):  # left by a killed writer
                partial.unlink()
            self.refresh()
            yield
        finally:
            lock.release()
