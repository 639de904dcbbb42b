"""Read a table as people really save it. pandas parses it, once its header has been found."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Sequence
from contextlib import closing
from itertools import islice, zip_longest
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from pyarrow import ArrowException

from cvu._io.cells import normalise
from cvu._io.errors import InputError, first_few
from cvu._io.files import MAX_BYTES, as_utf8, check_size, not_text, read_bytes, reading

SUFFIX = r"\.(?:(?:csv|tsv|txt|jsonl|ndjson)(?:\.gz)?|xlsx|parquet)"
MAX_ROWS = 60_000_000
MAX_COLUMNS = 16_384  # as in a spreadsheet
_CHUNK = 100_000  # cells that pandas holds as Python objects at once
_TITLE_LINES = 50
_DAMAGE = (ValueError, TypeError, KeyError, SyntaxError, EOFError, BadZipFile, csv.Error, ArrowException, zlib.error)

Forms = Sequence[Sequence[str]]  # a header should have all the names of one of these


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The named columns as text, indexed by line. Titles, empty rows and other columns are passed over."""
    return select(load(path, [required]), path, required, optional).astype(str).fillna("")


def load(path: Path, forms: Forms) -> pd.DataFrame:
    """Every column under the file's own name for it, indexed by line."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        with reading(path):
            if path.is_dir() or suffix == ".parquet":
                return _parquet(path)
            if suffix in (".jsonl", ".ndjson"):
                return _json_lines(_text_of(path))
            return _delimited(path, _workbook_as_csv(path, forms) if suffix == ".xlsx" else _text_of(path), forms)
    except InputError:
        raise
    except UnicodeError:
        raise not_text(path) from None
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not what its name says: {str(error).strip():.200}") from None


def select(rows: pd.DataFrame, where: object, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The named columns, without empty rows. Floats stay floats, and anything else becomes text."""
    found = [normalise(str(name)) for name in rows.columns]
    if missing := [name for name in required if normalise(name) not in found]:
        raise InputError(
            f"{where} has no column {', '.join(missing)}. It needs a header with {', '.join(required)}; "
            f"the closest has: {first_few(list(rows.columns), 8) or 'nothing'}."
        )
    columns = {}
    is_empty, is_header = np.ones((2, len(rows)), bool)  # files that were joined end to end repeat their header
    for name in (name for name in (*required, *optional) if normalise(name) in found):
        if found.count(normalise(name)) > 1:
            raise InputError(f"{where} has more than one column called {name}. Keep one.")
        column = rows.iloc[:, found.index(normalise(name))]
        if pd.api.types.is_float_dtype(column):
            columns[name] = column.astype("float64")
            is_empty &= column.isna().to_numpy()
            is_header[:] = False
        else:
            column = column.astype(str).fillna("")
            if (column.str[:1].str.isspace() | column.str[-1:].str.isspace()).any():  # a copy takes much memory
                column = column.str.strip()
            columns[name] = column
            is_empty &= (column == "").to_numpy()
            if name in required:
                is_header &= column.str.fullmatch(re.escape(name), case=False).to_numpy()
    table, is_filler = pd.DataFrame(columns, copy=False), is_empty | is_header
    return table[~is_filler] if is_filler.any() else table


def flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """With a named index as columns. Its first row is line 1."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(named) if named else frame).set_axis(pd.RangeIndex(1, len(frame) + 1))


def files_of(path: Path) -> list[Path]:
    """The file itself, or the parts of a Parquet folder."""
    if not path.is_dir():
        return [path]
    parts = (file for file in path.rglob("*") if file.is_file() and file.suffix.lower() in (".parquet", ""))
    return sorted(file for file in parts if not any(name[0] in "._" for name in file.relative_to(path).parts))


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow import dataset, parquet

    if not (files := files_of(path)):
        raise InputError(f"{path} is a folder with no Parquet files.")
    _check_rows(path, sum(parquet.read_metadata(file).num_rows for file in files))
    # Folders such as crop=a/ stand for a column. Each part is read by itself, since their types may differ.
    parts = []
    for part in dataset.dataset([*map(str, files)], partitioning="hive", partition_base_dir=str(path)).get_fragments():
        rows = flattened(pd.read_parquet(part.path, partitioning=None, use_threads=False))
        parts.append(rows.assign(**dataset.get_partition_keys(part.partition_expression)))
    return flattened(pd.concat(parts))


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
    return content


def _json_lines(content: bytes) -> pd.DataFrame:
    lines = np.fromiter((number for number, line in enumerate(io.BytesIO(content), 1) if line.strip()), np.int32)
    options = {"dtype": False, "convert_axes": False, "precise_float": True}
    return pd.concat(pd.read_json(io.BytesIO(content), lines=True, chunksize=_CHUNK // 4, **options)).set_axis(lines)


def _workbook_as_csv(path: Path, forms: Forms) -> bytes:
    import openpyxl

    with ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), MAX_BYTES)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            fits = {}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record too few rows, and the rest would be left out
                fits[sheet.title] = max((_fit(row, forms) for row in islice(sheet.values, _TITLE_LINES)), default=0)
            if len(whole := [title for title in fits if fits[title] == 1]) > 1:
                raise InputError(f"{path} has such a table on several sheets ({first_few(whole)}). Keep one.")
            sheet = book[max(fits, key=fits.__getitem__)]
            # A merged cell has its value in its first row alone. openpyxl lists them only after loading every cell.
            merged = re.findall(rb'mergeCell ref="(\w+:\w+)"', archive.read(sheet._worksheet_path))
            ranges = (openpyxl.utils.range_boundaries(cells.decode()) for cells in merged)
            continued = {(line, left) for left, top, _, bottom in ranges for line in range(top + 1, bottom + 1)}
            text, row = io.StringIO(), list[object]()
            for line, cells in enumerate(sheet.values, 1):
                pairs = enumerate(zip_longest(cells, row), 1)
                row = [above if (line, column) in continued else cell for column, (cell, above) in pairs]
                csv.writer(text, lineterminator="\n").writerow(row)
    return text.getvalue().encode()


def _fit(header: Sequence[object], forms: Forms) -> float:
    """The share of the required names that it has."""
    found = {normalise(str(name)) for name in header[:MAX_COLUMNS]}
    return max(sum(normalise(name) in found for name in form) / len(form) for form in forms)


def _find_header(path: Path, lines: list[str], forms: Forms) -> tuple[list[str], str, int]:
    """The names, the separator and the line that give most of the required names."""
    if path.suffix.lower() == ".json" and "".join(lines).lstrip().startswith(("[", "{")):
        raise InputError(f"{path} is one JSON document. Save it as CSV, or as .jsonl with a record on each line.")
    options = [
        (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), separator, number)
        for number, line in enumerate(lines, 1)
        for separator in ",;\t|"
    ]
    header, separator, number = max(options, key=lambda option: _fit(option[0], forms))
    if _fit(header, forms) < 1 and any(_fit(line.replace('"', "").split(), forms) == 1 for line in lines):
        raise InputError(f"{path} has spaces between its columns. Save it with commas or tabs, as R's write.csv does.")
    while header and not header[-1].strip():
        header.pop()
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}.")
    return header, separator, number


def _delimited(path: Path, content: bytes, forms: Forms) -> pd.DataFrame:
    with io.TextIOWrapper(io.BytesIO(content), "utf-8") as text:
        lines = [text.readline(1 << 20) for _ in range(_TITLE_LINES)]
    header, separator, start = _find_header(path, lines, forms)
    if not _fit(header, forms):
        return pd.DataFrame(columns=header)  # for the caller to say what it lacks

    # pandas pads short rows and cuts long ones to its header. Two spare columns show what it would cut.
    width, columns = len(header), range(len(header) + 2)
    body = memoryview(content)[len("".join(lines[:start]).encode()) :]
    content = f"{separator.join(map(str, columns))}\n".encode() + body
    del body  # or the file would be in memory twice
    options = {"dtype": str, "na_filter": False, "skipinitialspace": True, "skip_blank_lines": False}
    parts = []
    for rows in pd.read_csv(
        io.BytesIO(content),
        sep=separator,
        usecols=columns,
        index_col=False,
        chunksize=_CHUNK // len(columns),
        **options,
    ):
        rows.index += start + 1
        rows = rows.apply(lambda column: column.str.strip())
        is_filled = (rows != "").to_numpy(bool)
        is_comment = rows["0"].str.startswith("#") & ~is_filled[:, 1:].any(1)
        if len(too_long := rows.index[is_filled[:, width:].any(1)]):
            raise InputError(
                f"{path}, line {too_long[0]} has {width + 1} fields or more, and the header has {width}. "
                f"Put quotes around text or numbers that contain '{separator}'."
            )
        parts.append(rows[is_filled.any(1) & ~is_comment].iloc[:, :width])
    return pd.concat(parts).set_axis(header, axis=1)


def _check_rows(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows.")
