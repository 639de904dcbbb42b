"""Read a table as people really save it: first its header, and then only the columns that are used."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pyarrow import ArrowException

from cvu._io.cells import UNCOMPUTED, Forms, normalise, normalised
from cvu._io.delimited import Delimited
from cvu._io.errors import InputError, first_few
from cvu._io.files import MAX_BYTES, as_utf8, check_size, not_text, read_bytes, reading

MAX_ROWS = 60_000_000
_CHUNK = 10_000  # rows that are held as Python objects at once
_JSON = json.JSONDecoder(strict=False)  # which lets a text hold a tab
_DAMAGE = (ValueError, TypeError, KeyError, SyntaxError, EOFError, BadZipFile, ArrowException, zlib.error)


class Table(NamedTuple):
    header: list[str]
    chunks: Callable[[Sequence[int], int], Iterator[pd.DataFrame]]  # those columns by line, so many rows at a time
    decimal: str = "."  # the mark that a file of its kind is expected to have


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The named columns as text, indexed by line. Titles, empty rows and other columns are passed over."""
    return select(load(path, [required]), path, required, optional).astype(str).fillna("")


def load(path: Path, forms: Forms) -> Table:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with _naming_damage(path):
        if path.is_dir() or suffix == ".parquet":
            return of_frame(_parquet(path))
        if suffix in (".jsonl", ".ndjson"):
            table = _json_lines(_text_of(path))
        else:
            text = Delimited(path, _workbook(path, forms) if suffix == ".xlsx" else _text_of(path), forms)
            table = Table(text.header, text.chunks, "," if text.separator == ";" else ".")

    def chunks(columns: Sequence[int], size: int) -> Iterator[pd.DataFrame]:
        with _naming_damage(path):
            yield from table.chunks(columns, size)

    return table._replace(chunks=chunks)


def of_frame(frame: pd.DataFrame) -> Table:
    """It is in memory already, and so comes in one chunk. Its first row is line 1."""
    frame = _flattened(frame)
    return Table([str(name) for name in frame.columns], lambda columns, _: iter([frame.iloc[:, list(columns)]]))


def select(table: Table, where: object, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The named columns, without empty rows, comments or further headers. Floats stay floats, and the rest is text."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(table.header):
        places.setdefault(normalise(name), []).append(place)
    if missing := [name for name in required if normalise(name) not in places]:
        raise InputError(
            f"{where} has no column {', '.join(missing)}. It needs a header with {', '.join(required)}; "
            f"its own has: {first_few([name for name in table.header if name], 8) or 'nothing'}."
        )
    wanted = {name: places[normalise(name)] for name in (*required, *optional) if normalise(name) in places}
    if repeated := [name for name in wanted if len(wanted[name]) > 1]:
        raise InputError(f"{where} has more than one column called {repeated[0]}. Keep one.")

    found = pd.concat(table.chunks([place for (place,) in wanted.values()], _CHUNK))
    columns = {name: _floats_or_text(column) for name, (_, column) in zip(wanted, found.items())}
    n_filled, is_comment = np.zeros(len(found), np.int16), False
    for name, column in columns.items():
        if pd.api.types.is_float_dtype(column):
            n_filled += column.notna().to_numpy()
            continue
        n_filled += column.array != ""
        if (is_uncomputed := column.array == UNCOMPUTED).any():
            raise InputError(
                f"{where}, line {column.index[is_uncomputed.argmax()]}: {name} has formulas whose values were never "
                "computed. Open the workbook in a spreadsheet and save it, or write the values themselves."
            )
        if wanted[name] == [0]:
            is_comment = column.str.startswith("#").to_numpy()
    rows = pd.DataFrame(columns, copy=False)
    is_filler = (n_filled == 0) | (is_comment & (n_filled == 1)) | _is_header(where, rows, required, table.header)
    return rows[~is_filler] if is_filler.any() else rows


def _floats_or_text(column: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(column):
        return column.astype("float64")
    if column.dtype != "str":
        is_bytes = pd.api.types.infer_dtype(column) == "bytes"
        column = (column.map(_bytes_as_text, "ignore") if is_bytes else column).astype(str)
    column = column.fillna("") if column.hasnans else column
    has_spaces = (column.str[:1].str.isspace() | column.str[-1:].str.isspace()).any()
    return column.str.strip() if has_spaces else column  # a copy takes much memory


def _bytes_as_text(value: bytes) -> str:
    """A name stays a name, and a binary id gets its hexadecimal digits."""
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() else value.hex()


def _is_header(where: object, rows: pd.DataFrame, required: Sequence[str], header: list[str]) -> np.ndarray:
    """Files that were joined end to end repeat their header. Each has to put the used columns where the first does."""
    headings = {spelling for name in header for spelling in (name.strip().lower(), normalise(name)) if spelling}
    is_header = np.ones(len(rows), bool)
    for name in required:
        if pd.api.types.is_float_dtype(rows[name]) or not is_header.any():
            return np.zeros(len(rows), bool)
        is_header &= rows[name].str.len().to_numpy() <= max(map(len, headings))  # as a rule, few are left to copy
        is_header[is_header] = rows[name][is_header].str.lower().isin(headings)
    for name, column in rows[is_header].items():
        cells = column.astype(str).fillna("")
        if len(others := cells[normalised(cells) != normalise(name)]):
            raise InputError(
                f"{where}, line {others.index[0]} is a further header, with '{others.iat[0]:.60}' where the first has "
                f"{name}. Give the files the same columns in the same order, before they are joined."
            )
    return is_header


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except InputError:
        raise
    except UnicodeError:
        raise not_text(path) from None
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not what its name says: {str(error).strip():.200}") from None


def _flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """With a named index as columns."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(named) if named else frame).set_axis(pd.RangeIndex(1, len(frame) + 1))


def files_of(path: Path) -> list[Path]:
    """The file itself, or the parts of a Parquet folder."""
    if not path.is_dir():
        return [path]
    parts = (file for file in path.rglob("*") if file.is_file() and file.suffix.lower() in (".parquet", ""))
    return sorted(file for file in parts if not any(name[0] in "._" for name in file.relative_to(path).parts))


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    if not (files := files_of(path)):
        raise InputError(f"{path} is a folder with no Parquet files.")
    _check_rows(path, sum(parquet.read_metadata(file).num_rows for file in files))
    parts = []
    for file in files:  # one at a time, since their types may differ
        rows = _flattened(pd.read_parquet(file, partitioning=None, use_threads=False))
        # A folder such as example=007/ stands for a column. pyarrow would guess that it is a number.
        for name, is_column, label in (folder.partition("=") for folder in file.relative_to(path).parent.parts):
            if is_column:
                rows[unquote(name)] = "" if label == "__HIVE_DEFAULT_PARTITION__" else unquote(label)
        parts.append(rows)
    return pd.concat(parts)


def _text_of(path: Path) -> bytes:
    content = read_bytes(path)
    if path.suffix.lower() == ".gz":
        with gzip.open(io.BytesIO(content)) as packed:
            check_size(path, packed.seek(MAX_BYTES + 1), MAX_BYTES)  # seeking measures it, and keeps nothing
        content = gzip.decompress(content)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1")):
        raise InputError(f"{path} is a workbook, an archive or Parquet. Give it its own suffix, or save it as CSV.")
    content = as_utf8(content, path)
    if not content or content.isspace():
        raise InputError(f"{path} is empty.")
    _check_rows(path, content.count(b"\n"))
    if not content.isascii():  # a code page may show only in an unused column, which pandas would not decode
        for line in io.BytesIO(content):
            line.decode()
    return content


def _workbook(path: Path, forms: Forms) -> bytes:
    from cvu._io import workbooks  # openpyxl takes a moment

    return workbooks.as_csv(path, forms)


def _json_lines(content: bytes) -> Table:
    """With Python's own parser, since that of pandas refuses a number of over 64 bits, even in an unused column."""
    names: dict[str, Any] = {}
    for _, record in _records(content):
        names |= record
    return Table(list(names), partial(_json_chunks, content, list(names)))


def _json_chunks(content: bytes, header: list[str], columns: Sequence[int], size: int) -> Iterator[pd.DataFrame]:
    records = _records(content)
    while rows := {line: [record.get(header[k]) for k in columns] for line, record in islice(records, size)}:
        yield pd.DataFrame(list(rows.values()), list(rows))


def _records(content: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in enumerate(io.BytesIO(content), 1):
        if text.strip():
            try:
                yield line, {**_JSON.decode(text.decode())}
            except (json.JSONDecodeError, TypeError, RecursionError):
                raise ValueError(f"line {line} is not a JSON record") from None


def _check_rows(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows.")
