"""The rows of a table in each format that is read, a chunk at a time, so that a large file needs little memory.

A chunk is a DataFrame under the file's own column names, indexed by line.
"""

import csv
import gzip
import io
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa

from cvu._io.errors import InputError, first_few
from cvu._io.files import MAX_BYTES, check_size, encoding_of, not_text, reading, without_marks

SUFFIX = r"\.(?:(?:csv|tsv|txt|jsonl|ndjson)(?:\.gz)?|xlsx|parquet)"
MAX_ROWS = 60_000_000
MAX_COLUMNS = 16_384  # as in a spreadsheet
_CHUNK = 100_000  # cells
_BLOCK = 1 << 20  # bytes, or characters of a line
_TITLE_LINES = 50

Fit = Callable[[Sequence[str]], float]  # the share of the required names that a header has
Chunks = Iterator[pd.DataFrame]


def chunks(path: Path, fit: Fit) -> Chunks:
    readers = {".parquet": _parquet, ".xlsx": _workbook, ".jsonl": _json_lines, ".ndjson": _json_lines}
    read = _parquet if path.is_dir() else readers.get(Path(path.name.lower().removesuffix(".gz")).suffix, _delimited)
    try:
        with reading(path):
            yield from read(path, fit)
    except InputError:
        raise
    except UnicodeError:
        raise not_text(path) from None
    except (
        ValueError,
        TypeError,
        KeyError,
        SyntaxError,
        EOFError,
        BadZipFile,
        csv.Error,
        pa.ArrowException,
        zlib.error,
    ) as error:
        raise InputError(f"{path} is damaged, or is not what its name says: {str(error).strip():.200}") from None


def of_frame(frame: pd.DataFrame) -> Chunks:
    """A table from Python, with a named index as columns. Its first row is line 1."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    rows = (frame.reset_index(named) if named else frame).set_axis(pd.RangeIndex(1, len(frame) + 1))
    step = _CHUNK // max(1, rows.shape[1]) + 1
    return (rows.iloc[start : start + step] for start in range(0, max(1, len(rows)), step))


def files_of(path: Path) -> list[Path]:
    """The file itself, or the parts of a Parquet folder."""
    if not path.is_dir():
        return [path]
    parts = (file for file in path.rglob("*") if file.is_file() and file.suffix.lower() in (".parquet", ""))
    return sorted(file for file in parts if not any(name[0] in "._" for name in file.relative_to(path).parts))


def _parquet(path: Path, _: Fit) -> Chunks:
    from pyarrow import dataset, parquet

    if not (parts := files_of(path)):
        raise InputError(f"{path} is a folder with no Parquet files.")
    _check_rows(path, sum(parquet.read_metadata(part).num_rows for part in parts))
    # Folders such as crop=a/ stand for a column. Each part is read by itself, since their types may differ.
    whole = dataset.dataset([*map(str, parts)], partitioning="hive", partition_base_dir=str(path))
    line = 1
    for part in whole.get_fragments():
        folders = dataset.get_partition_keys(part.partition_expression)
        with parquet.ParquetFile(part.path, buffer_size=_BLOCK, pre_buffer=False) as file:
            schema, first = file.schema_arrow, line
            batches = file.iter_batches(_CHUNK // len(schema) + 1, use_threads=False)
            for batch in batches if file.metadata.num_rows else [schema.empty_table()]:
                rows = batch.to_pandas(ignore_metadata=True).set_axis(pd.RangeIndex(line, line + len(batch)))
                for index in (schema.pandas_metadata or {}).get("index_columns", []):
                    if isinstance(index, dict) and index["name"] not in (None, *rows):  # a range is not stored
                        rows[index["name"]] = index["start"] + index["step"] * (rows.index - first)
                yield rows.assign(**folders)
                line += len(batch)


def _workbook(path: Path, fit: Fit) -> Chunks:
    import openpyxl

    with ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), MAX_BYTES)
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        fits = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record too few rows, and the rest would be left out
            fits[sheet.title] = max((fit([*map(str, row)]) for row in islice(sheet.values, _TITLE_LINES)), default=0)
        if len(whole := [title for title in fits if fits[title] == 1]) > 1:
            raise InputError(f"{path} has such a table on several sheets ({first_few(whole)}). Keep one.")
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
            csv.writer(text).writerows(book[max(fits, key=fits.__getitem__)].values)
            text.seek(0)
            yield from _delimited_text(path, text, fit)


def _json_lines(path: Path, _: Fit) -> Chunks:
    with _open_text(path) as text:
        options = {"dtype": False, "convert_axes": False, "precise_float": True}
        line, is_empty = 1, True
        while block := without_marks("".join(text.readlines(_BLOCK))):
            lines = {number: each for number, each in enumerate(block.split("\n"), start=line) if each.strip()}
            if lines:
                is_empty = False
                yield pd.read_json(io.StringIO("\n".join(lines.values())), lines=True, **options).set_axis(list(lines))
            line += block.count("\n")
    if is_empty:
        raise InputError(f"{path} is empty.")


def _delimited(path: Path, fit: Fit) -> Chunks:
    with _open_text(path) as text:
        yield from _delimited_text(path, text, fit)


def _delimited_text(path: Path, text: IO[str], fit: Fit) -> Chunks:
    # The header is the line, and the separator the character, that gives most of the required names.
    options = [
        (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), separator, number)
        for number, line in enumerate((without_marks(text.readline(_BLOCK)) for _ in range(_TITLE_LINES)), start=1)
        for separator in ",;\t|"
    ]
    header, separator, start = max(options, key=lambda option: fit(option[0][:MAX_COLUMNS]))
    while header and not header[-1].strip():
        header.pop()
    if (width := len(header)) > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    yield pd.DataFrame(columns=header, dtype=str)

    text.seek(0)
    for _ in range(start):
        text.readline(_BLOCK)
    # pandas pads short rows and cuts long ones to its header. Two spare columns show what it would cut.
    columns = range(width + 2)
    for rows in pd.read_csv(
        _Rows(separator.join(map(str, columns)), text, path),
        sep=separator,
        usecols=columns,
        index_col=False,
        dtype=str,
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        chunksize=_CHUNK // len(columns),
    ):
        rows.index += start + 1
        if (marked := rows["0"].str.startswith("#")).any():
            rows = rows[~(marked & _is_blank(rows.iloc[:, 1:]))]  # a comment
        if not (fits := _is_blank(rows.iloc[:, width:])).all():
            line = fits.idxmin()
            raise InputError(
                f"{path}, line {line} has {width + 1 + (rows.loc[line].iat[-1] != '')} fields or more, and the header "
                f"has {width}. Put quotes around text or numbers that contain '{separator}'."
            )
        yield rows.iloc[:, :width].set_axis(header, axis=1)


def _is_blank(cells: pd.DataFrame) -> pd.Series:
    return pd.concat([cells[name].str.strip() == "" for name in cells], axis=1).all(axis=1)


class _Rows(io.TextIOBase):
    """The rest of a text, under a header of our own."""

    def __init__(self, header: str, text: IO[str], path: Path) -> None:
        self.pending, self.text, self.path = header + "\n", text, path

    def read(self, size: int | None = -1) -> str:
        block, self.pending = self.pending + without_marks(self.text.read(size or -1)), ""
        if "\0" in block:  # pandas would end the value there
            raise not_text(self.path)
        return block


@contextmanager
def _open_text(path: Path) -> Iterator[IO[str]]:
    """A first pass checks the limits, and finds the bytes that tell the encoding."""
    check_size(path, path.stat().st_size, MAX_BYTES)
    opener: Callable[..., IO] = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        sample, lines = file.read(_BLOCK), 0
        if sample.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1")):
            raise InputError(f"{path} is a workbook, an archive or Parquet. Give it its own suffix, or save it as CSV.")
        start = None
        file.seek(0)
        while block := file.read(_BLOCK):
            lines += block.count(b"\n")
            check_size(path, file.tell(), MAX_BYTES)
            _check_rows(path, lines)
            if start is None and not block.isascii():
                start = file.tell() - len(block)
        file.seek(start or 0)
        encoding = encoding_of(_whole_lines(file.read(2 * _BLOCK)), path)
    with opener(path, "rt", encoding=encoding) as text:
        yield text


def _whole_lines(sample: bytes) -> bytes:
    """Without a character that was cut in two at the end."""
    if len(sample) < 2 * _BLOCK or (end := max(sample.rfind(b"\n"), sample.rfind(b"\r"))) < 0:
        return sample
    return sample[:end].removesuffix(b"\0") if end % 2 else sample[:end]


def _check_rows(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows.")
