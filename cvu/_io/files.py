"""Where the project's files are, and how any file is read, written and hashed."""

import errno
import hashlib
import json
import logging
import math
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer
import platformdirs
from filelock import FileLock, Timeout

from cvu._io.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries data/ and notebooks/ inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
DATA = _ROOT / "data"
NOTEBOOKS = _ROOT / "notebooks"
OUTPUT_VARIABLE = "CVU_OUTPUT"  # tells a kernel where to save its tables and figures
COMMAND_VARIABLE = "CVU_COMMAND"  # tells a kernel which command it belongs to
UNCHECKED_VARIABLE = "CVU_UNCHECKED"  # the user's word that stored scores are still their backbone's
WRITE_ERRORS = {errno.EACCES, errno.EDQUOT, errno.EEXIST, errno.EISDIR, errno.ENOSPC, errno.ENOTDIR, errno.EROFS}
MAX_BYTES = 2_000_000_000
MAX_TEXT_BYTES = 200_000_000
# The encodings that are read, in order of preference, and what gives away a file that is in another.
_ENCODINGS = {
    "utf_8": r"\0",
    "utf_16": r"\0",
    "cp1252": r"\0|(?<![A-Za-zÀ-ÿ])[À-ÿ]{3,}(?![A-Za-zÀ-ÿ])",  # a word of nothing but accented letters
    "utf_16_le": r"\0|\A[^ ,;\r\n]*\Z",
    "utf_16_be": r"\0|\A[^ ,;\r\n]*\Z",
}


def user_path(path: str | Path) -> Path:
    """With `~` as the home folder. A name such as `~scores.csv` stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on such a name)


def cache_folder() -> Path:
    return user_path(os.environ.get("CVU_CACHE") or platformdirs.user_cache_dir("cvu"))


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode())


def to_json(value: object) -> bytes:
    return (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode()


def safe_name(name: str) -> str:
    """A user's name as a file name that cannot leave its folder."""
    return re.sub(r"[^\w.+-]+", "_", name).strip("._")[:60] or fingerprint(name)[:8]


def inner_name(name: str) -> str:
    """A user's name as it is, with any subfolders, unless it would leave its folder or make no file name."""
    is_usable = name.isprintable() and len(name.encode()) <= 150 and not {"", ".", ".."} & set(name.split("/"))
    return name if is_usable else safe_name(name)


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    with reading(path), path.open("rb") as file:
        check_size(path, path.stat().st_size, limit)
        content = file.read() if path.is_file() else file.read(limit + 1)  # a pipe or a device has no size
    check_size(path, len(content), limit)
    return content


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path} is over the limit of {limit // 10**6:,} MB for a file of its kind.")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Decode a text file however an editor or a spreadsheet saved it."""
    raw = read_bytes(path, limit)
    return without_marks(re.sub(r"\r+\n?", "\n", raw.decode(encoding_of(raw, path))))


def encoding_of(raw: bytes, path: Path) -> str:
    # The library's own ranking refuses some Finnish, passes a word of Russian, and reads a UTF-8 minus as "âˆ’".
    matches = charset_normalizer.from_bytes(raw, cp_isolation=list(_ENCODINGS), threshold=math.inf)
    for encoding, misread in _ENCODINGS.items():
        if any(encoding in match.could_be_from_charset and not re.search(misread, str(match)) for match in matches):
            return encoding
    raise not_text(path)


def not_text(path: Path) -> InputError:
    return InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


def without_marks(text: str) -> str:
    """Byte-order marks, which joined files have in the middle too, and DOS's end-of-file mark."""
    return text.replace("\ufeff", "").replace("\x1a", "")


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the whole file or none of it, even if this process is killed."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path.parent, error) from None


def locked(path: Path, message: str) -> FileLock:
    """A lock for the caller to release. If another process holds it, the user is told why nothing happens."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        logging.getLogger("cvu").info("%s", message)
        lock.acquire()
    return lock


def cannot_write(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {folder}: {error.strerror}. Free some space or choose another folder "
        "(CVU_CACHE moves the store, --out the results)."
    )
