"""Where the project's files are, and how any file is read, written and hashed."""

import errno
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

import platformdirs
from filelock import FileLock, Timeout

from cvu._io.errors import InputError
from cvu._io.progress import tell

_PACKAGE = Path(__file__).parents[1]
# A wheel carries data/ and notebooks/ inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
DATA = _ROOT / "data"
NOTEBOOKS = _ROOT / "notebooks"
OUTPUT_VARIABLE = "CVU_OUTPUT"  # tells a kernel where to save its tables and figures
COMMAND_VARIABLE = "CVU_COMMAND"  # tells a kernel which command it belongs to
UNCHECKED_VARIABLE = "CVU_UNCHECKED"  # the user's word that stored scores are still their backbone's
WRITE_ERRORS = {errno.EACCES, errno.EDQUOT, errno.EEXIST, errno.EISDIR, errno.ENOSPC, errno.ENOTDIR, errno.EROFS}
TABLE_SUFFIX = r"\.(?:(?:csv|tsv|txt|jsonl|ndjson)(?:\.gz)?|xlsx|parquet)"  # what `tables` can read
MAX_BYTES = 2_000_000_000
MAX_TEXT_BYTES = 200_000_000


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
    path = PurePath(name)  # which on Windows knows backslashes and drives
    is_inside = path.parts and path.as_posix() == name and not path.anchor and ".." not in path.parts
    return name if is_inside and name.isprintable() and len(name.encode()) <= 150 else safe_name(name)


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
    try:
        return as_utf8(read_bytes(path, limit), path).decode()
    except UnicodeError:
        raise not_text(path) from None


def as_utf8(content: bytes, path: Path) -> bytes:
    """With plain line ends, and without the marks that joined files have in the middle too.

    Only Unicode is read. Code pages cannot be told apart, and a wrong guess would change a user's words in silence.
    """
    encoding = json.detect_encoding(content)  # from a byte-order mark or the first zero bytes, for any text
    if not encoding.startswith("utf-8"):
        content = content.decode(encoding).encode()
    if b"\0" in content:
        raise not_text(path)
    for line_end in (b"\r\r\n", b"\r\n", b"\r"):
        content = content.replace(line_end, b"\n")
    return content.replace("\ufeff".encode(), b"").replace(b"\x1a", b"")


def not_text(path: Path) -> InputError:
    return InputError(f"{path} is not text in UTF-8 or UTF-16. Save it as UTF-8; in Excel, that is “CSV UTF-8”.")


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
        tell(message)
        lock.acquire()
    return lock


def cannot_write(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {folder}: {error.strerror}. Free some space or choose another folder "
        "(CVU_CACHE moves the store, --out the results)."
    )
