"""Read tables as people really save them, and write ones that a spreadsheet opens safely."""

import re
import unicodedata
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from cvu._io import table_formats
from cvu._io.errors import InputError, first_few

Source: TypeAlias = Path | pd.DataFrame

MISSING = {"NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "nan", "NaN", "NULL"}  # as R, spreadsheets and pandas write it
_FORMULA = r"^(?=[=+\-@\t\r])"
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–−", "''\"\"--")


def tidy(text: str) -> str:
    """As it was typed: without stray spaces, curly quotes or a guarding apostrophe."""
    text = unicodedata.normalize("NFC", text).translate(_PLAIN_PUNCTUATION).replace("\u200b", "")
    return " ".join(text.split()).lstrip("'")


def normalise(text: str) -> str:
    """The form in which names are matched: tidy, and without case."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def normalised(column: pd.Series) -> pd.Series:
    codes, texts = pd.factorize(column)
    return pd.Series(np.array([normalise(text) for text in texts], object)[codes], column.index, str)


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The named columns as text, indexed by line. Titles, empty rows and other columns are passed over."""
    return pd.concat(read_chunks(path, required, optional)).astype(str).fillna("")


def read_header(source: Source, *forms: Sequence[str]) -> list[str]:
    """Every column's name, for a table that should have all the columns of one of the `forms`."""
    with closing(_chunks(source, forms)) as chunks:
        return [str(name) for name in next(chunks).columns]


def origin(source: Source) -> str:
    """For messages."""
    return "The table" if isinstance(source, pd.DataFrame) else str(source)


def _chunks(source: Source, forms: Sequence[Sequence[str]]) -> Generator[pd.DataFrame, None, None]:
    wanted = [set(map(normalise, form)) for form in forms]

    def fit(header: Sequence[str]) -> float:
        found = set(map(normalise, header))
        return max(len(form & found) / len(form) for form in wanted)

    yield from table_formats.of_frame(source) if isinstance(source, pd.DataFrame) else table_formats.chunks(source, fit)


def read_chunks(path: Source, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
    """As `read_table`, a part at a time and at least one. What the file holds as floats stays floats."""
    for rows in _chunks(path, [required]):
        table = _named_columns(origin(path), rows, required, optional)
        floats = table.select_dtypes("floating").astype("float64")
        text = {name: table[name].astype(str).fillna("").str.strip() for name in table if name not in floats}
        is_empty = floats.isna().all(axis=1).to_numpy() & np.all([column == "" for column in text.values()], axis=0)
        # Files that were joined end to end repeat their header.
        is_header = floats.columns.empty and np.all([text[name].str.lower() == name.lower() for name in required], 0)
        yield floats.assign(**text).loc[~(is_empty | is_header), table.columns]


def _named_columns(path: str, rows: pd.DataFrame, required: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    header = [str(name) for name in rows.columns]
    found = [normalise(name) for name in header]
    if missing := [name for name in required if normalise(name) not in found]:
        raise InputError(
            f"{path} has no column {', '.join(missing)}. It needs a header with {', '.join(required)}; "
            f"the closest has: {first_few(header, 8) or 'nothing'}."
        )
    names = [name for name in (*required, *optional) if normalise(name) in found]
    for name in names:
        if found.count(normalise(name)) > 1:
            raise InputError(f"{path} has more than one column called {name}. Keep one.")
    return rows.iloc[:, [found.index(normalise(name)) for name in names]].set_axis(names, axis=1)


class LabelReader:
    """Reads one column of text, a part at a time, and holds each spelling once. A row then takes four bytes."""

    def __init__(self) -> None:
        self._known: dict[str, int] = {}
        self._parts: list[np.ndarray] = []

    def read(self, column: pd.Series) -> None:
        codes, texts = pd.factorize(column)
        numbered = [self._known.setdefault(text, len(self._known)) for text in texts.tolist()]
        self._parts.append(np.array(numbered, np.int32)[codes])

    def finish(self) -> tuple[np.ndarray, list[str]]:
        """Each row's position among the spellings, and those. The parts are freed."""
        codes, self._parts = np.concatenate(self._parts), []
        return codes, list(self._known)


def numbers(column: pd.Series) -> pd.Series:
    """Text as floats, with a decimal point or comma and any spelling of minus. NaN where it is no number.

    >>> numbers(pd.Series(["−7,25", "1,379.5", "none"])).tolist()
    [-7.25, 1379.5, nan]
    """
    reader = NumberReader()
    values = reader.read(column)
    reader.refuse_doubt("The column")
    return values


class NumberReader:
    """Reads one column, a part at a time. Whether `1,379` is over a thousand shows only in the whole of it."""

    def __init__(self) -> None:
        self.doubtful: dict[str, str] = {}  # for each mark, a value in which it could set off thousands
        self.decimal: set[str] = set()  # the marks that somewhere cannot
        self.without: dict[str, set[float]] = {",": set(), ".": set()}  # a few values that lack each mark

    def read(self, column: pd.Series) -> pd.Series:
        if pd.api.types.is_float_dtype(column):
            return column
        # Not a raw string: pandas 3.0 hands the pattern to RE2, which has no \u escape.
        text = column.str.replace("[\\s\u00a0\u202f']", "", regex=True).str.replace("[−–]", "-", regex=True)
        for group, decimal in (",.", ".,"):
            has_both = text.str.fullmatch(rf"{_thousands(group)}+[{decimal}][0-9]*")
            text = text.mask(has_both, text[has_both].str.replace(group, ""))
        plain = text.str.replace(",", ".")
        values = plain.where(plain.str.fullmatch(_NUMBER)).astype("float64[pyarrow]").astype("float64")
        for mark, without in self.without.items():
            has_mark, doubtful = text.str.contains(mark, regex=False), text.str.fullmatch(_thousands(mark))
            without.update(values[~has_mark & (values.abs() > 0)].unique()[:2])
            if (has_mark & ~doubtful & values.notna()).any():
                self.decimal.add(mark)
            if doubtful.any():
                self.doubtful.setdefault(mark, f"line {doubtful.idxmax()}: '{text[doubtful].iat[0]}'")
        return values

    def refuse_doubt(self, where: object) -> None:
        for mark, example in self.doubtful.items():
            # Among numbers with a point, one without is more likely a stand-in, such as -100.
            if mark not in self.decimal and len(self.without[mark]) > (1 if mark == "." else 0):
                raise InputError(
                    f"{where}, {example} is ambiguous: '{mark}' could set off thousands or decimals. "
                    "Save the numbers without thousands separators, and all with the same number of decimals."
                )


def _thousands(mark: str) -> str:
    return rf"[-+]?[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})"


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
