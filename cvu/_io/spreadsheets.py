"""Read tables as people really save them, and write ones that a spreadsheet opens safely."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cvu._io.errors import InputError, first_few
from cvu._io.files import read_bytes, read_text

_FORMULA = r"^(?=[=+\-@\t\r])"
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–−", "''\"\"--")


def normalise(text: str) -> str:
    """The form in which names are matched: no case, stray spaces, curly quotes or guarding apostrophe."""
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION).replace("\u200b", "")
    return " ".join(text.split()).lstrip("'").casefold()


def normalised(column: pd.Series) -> pd.Series:
    codes, texts = pd.factorize(column)
    return pd.Series(np.array([normalise(text) for text in texts], object)[codes], column.index, str)


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The named columns as text, indexed by line. Titles, empty rows and other columns are passed over."""
    if path.suffix.lower() == ".parquet":
        header, rows = _parquet_rows(path)
    else:
        header, rows = _text_rows(path, {normalise(name) for name in required})
    found = [normalise(name) for name in header]
    missing = [name for name in required if normalise(name) not in found]
    if missing:
        raise InputError(
            f"{path} has no column {', '.join(missing)}. It needs a header with {', '.join(required)}; "
            f"the closest has: {first_few(header, 8) or 'nothing'}."
        )
    names = [name for name in (*required, *optional) if normalise(name) in found]
    for name in names:
        if found.count(normalise(name)) > 1:
            raise InputError(f"{path} has more than one column called {name}. Keep one.")
    table = rows[[found.index(normalise(name)) for name in names]].set_axis(names, axis=1)
    table = table.astype(str).fillna("").apply(lambda column: column.str.strip())
    # Files that were joined end to end repeat their header.
    repeated = np.all([table[name].str.casefold() == name.casefold() for name in required], axis=0)
    return table[(table != "").any(axis=1) & ~repeated]


def _parquet_rows(path: Path) -> tuple[list[str], pd.DataFrame]:
    content = read_bytes(path)
    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except (ValueError, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
    frame = frame.reset_index(drop=not any(frame.index.names))
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("floating"), "float64"))
    frame.index += 1
    return [str(name) for name in frame], frame.set_axis(range(frame.shape[1]), axis=1)


def _text_rows(path: Path, required: set[str]) -> tuple[list[str], pd.DataFrame]:
    if read_bytes(path).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(f"{path} is a workbook or an archive. Save it as CSV.")
    lines = read_text(path).split("\n")
    try:
        # The header is the line, and the separator the character, that gives most of the required names.
        options = [
            (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), separator, number)
            for number, line in enumerate(lines[:50], start=1)
            for separator in ",;\t|"
        ]
        header, separator, start = max(options, key=lambda option: len(required & set(map(normalise, option[0]))))
        reader = csv.reader(io.StringIO("\n".join(lines[start:])), delimiter=separator, skipinitialspace=True)
        rows = {}
        for row in reader:
            if row and not _is_comment(row):
                rows[start + reader.line_num] = row
    except csv.Error as error:
        raise InputError(f"{path} is not readable as CSV: {error}.") from None
    while header and not header[-1].strip():
        header.pop()
    width = len(header)
    if required <= set(map(normalise, header)):
        for line, row in rows.items():
            if len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    f"{path}, line {line} has {len(row)} fields and the header has {width}. "
                    f"Put quotes around text or numbers that contain '{separator}'."
                )
    return header, pd.DataFrame(list(rows.values()), index=list(rows), dtype=str).reindex(columns=range(width))


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not "".join(row[1:]).strip()


def numbers(column: pd.Series) -> pd.Series:
    """Text as floats, with a decimal point or comma and any spelling of minus. NaN where it is no number."""
    # Not a raw string: pandas 3.0 hands the pattern to RE2, which has no \u escape.
    text = column.str.replace("[\\s\u00a0\u202f']", "", regex=True).str.replace("[−–]", "-", regex=True)
    text = text.str.replace(",", ".")
    is_number = text.str.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
    return text.where(is_number).astype("float64")


def to_csv(table: pd.DataFrame) -> bytes:
    return guarded(table).to_csv(index=False, lineterminator="\n").encode()


def guarded(table: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.rename(columns=lambda name: re.sub(_FORMULA, "'", str(name)))
    for name in table.select_dtypes(exclude=["number", "bool"]):
        risky = [text for text in table[name].unique() if isinstance(text, str) and re.match(_FORMULA, text)]
        if risky:
            table[name] = table[name].astype(object).replace({text: "'" + text for text in risky})
    return table
