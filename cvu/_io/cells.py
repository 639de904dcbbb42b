"""A table's cells: names and numbers as people type them, and text that a spreadsheet opens safely."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cvu._io.errors import InputError

MISSING = {"NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "nan", "NaN", "NULL"}  # as R, spreadsheets and pandas write it
MAX_COLUMNS = 16_384  # as in a spreadsheet
FLAGS = dict.fromkeys(["0", "0.0", "0,0", "false", "no"], 0) | dict.fromkeys(["1", "1.0", "1,0", "true", "yes"], 1)
UNCOMPUTED = "=(a formula with no value)"  # stands in a workbook's cell until it is known whether its column is used
_FORMULA = r"^(?=[=+\-@\t\r])"
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–−", "''\"\"--")

Forms = Sequence[Sequence[str]]  # a header should have all the names of one of these


def tidy(text: str) -> str:
    """As it was typed: without stray spaces, curly quotes or a guarding apostrophe."""
    text = unicodedata.normalize("NFC", text).translate(_PLAIN_PUNCTUATION).replace("\u200b", "")
    return " ".join(text.split()).lstrip("'")


def normalise(text: str) -> str:
    """The form in which names are matched: tidy, and without case."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def by_number(text: str) -> str:
    """A key that sorts 2 before 10."""
    return re.sub("[0-9]+", lambda number: number[0].zfill(30), text)


def normalised(column: pd.Series) -> pd.Series:
    codes, texts = pd.factorize(column)
    return pd.Series(np.array([normalise(text) for text in texts], object)[codes], column.index, str)


def fit(header: Sequence[object], forms: Forms) -> float:
    """The largest share of a form's names that the header has."""
    found = {normalise(name) for name in header[:MAX_COLUMNS] if isinstance(name, str)}
    return max(sum(normalise(name) in found for name in form) / len(form) for form in forms)


def numbers(column: pd.Series, where: object, decimal: str = ".") -> pd.Series:
    """Text as floats, with a decimal point or comma and any spelling of minus. NaN where it is no number.

    `1,379` may be over a thousand. It is read only if the column shows that its mark is for decimals, as `0,5` would;
    or if that is the expected `decimal` mark, and the column does not also have whole numbers.

    >>> numbers(pd.Series(["−7,25", "1,379.5", "none"]), "The table").tolist()
    [-7.25, 1379.5, nan]
    """
    if pd.api.types.is_float_dtype(column):
        return column
    text = plain = column
    if not (is_number := column.str.fullmatch(f"({_NUMBER})?")).all():  # each step would copy a clean column
        # Not a raw string: pandas 3.0 hands the pattern to RE2, which has no \u escape.
        text = column.str.replace("[\\s\u00a0\u202f']", "", regex=True).str.replace("[−–]", "-", regex=True)
        for group, point in (",.", ".,"):
            if (has_both := text.str.fullmatch(rf"{_thousands(group)}+[{point}][0-9]*")).any():
                text = text.mask(has_both, text.str.replace(group, ""))
        plain = text.str.replace(",", ".")
        is_number = plain.str.fullmatch(_NUMBER)
    values = plain.where(is_number & (plain != "")).astype("float64[pyarrow]").astype("float64")
    for mark in ",.":
        has_mark, is_doubtful = text.str.contains(mark, regex=False), text.str.fullmatch(_thousands(mark))
        if not is_doubtful.any() or (has_mark & ~is_doubtful & values.notna()).any():
            continue
        stand_ins = 1 if mark == "." else 0  # among numbers with a point, one without is more likely a -100
        if mark != decimal or values[~has_mark & (values.abs() > 0)].nunique() > stand_ins:
            line = f", line {is_doubtful.idxmax()}" if len(column) > 1 else ""
            raise InputError(
                f"{where}{line}: '{text[is_doubtful].iat[0]}' is ambiguous: '{mark}' could set off thousands or "
                "decimals. Save the numbers without thousands separators, and with more or fewer than three decimals."
            )
    return values


def numbers_or_truths(column: pd.Series, where: object, decimal: str) -> np.ndarray:
    """As `numbers`, with true as 1 and false as 0."""
    values = numbers(column, where, decimal).to_numpy(copy=True)
    words = np.isnan(values) & column.notna().to_numpy()
    values[words] = column[words].astype(str).str.lower().map({"true": 1, "false": 0})
    return values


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
