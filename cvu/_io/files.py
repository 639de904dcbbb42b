"""Where the project's files are, and how any file is read, written and hashed."""

import codecs
import errno
import hashlib
import json
import os
import re
import uuid
from pathlib import Path

import platformdirs

from cvu._io.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries data/ and notebooks/ inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
DATA = _ROOT / "data"
NOTEBOOKS = _ROOT / "notebooks"
OUTPUT_VARIABLE = "CVU_OUTPUT"  # tells a kernel where to save its tables and figures
WRITE_ERRORS = {errno.EACCES, errno.EDQUOT, errno.EEXIST, errno.EISDIR, errno.ENOSPC, errno.ENOTDIR, errno.EROFS}


def cache_folder() -> Path:
    return Path(os.environ.get("CVU_CACHE") or platformdirs.user_cache_dir("cvu")).expanduser()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode())


def to_json(value: object) -> bytes:
    return (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode()


def safe_name(name: str) -> str:
    """A user's name as a file name that cannot leave its folder."""
    return re.sub(r"[^\w.+-]+", "_", name).strip("._")[:60] or fingerprint(name)[:8]


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    """Decode a text file however an editor or a spreadsheet saved it."""
    raw = read_bytes(path)
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif raw[:200].count(0) > len(raw[:200]) // 4:  # UTF-16 without a mark
        encodings = ["utf-16-le" if raw[1:200:2].count(0) > raw[0:200:2].count(0) else "utf-16-be"]
    else:
        encodings = ["utf-8-sig", "cp1252"]
    for encoding in encodings:
        try:
            return re.sub(r"\r+\n?", "\n", raw.decode(encoding)).replace("\ufeff", "").rstrip("\x1a")
        except UnicodeDecodeError:
            continue
    raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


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


def cannot_write(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {folder}: {error.strerror}. Free some space or choose another folder "
        "(CVU_CACHE moves the store, --out the results)."
    )
