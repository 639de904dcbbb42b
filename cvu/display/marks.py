"""The column `valid`: whether a row's backbones pass the validity check. A row that fails gets no verdict."""

from collections.abc import Mapping
from functools import reduce
from operator import and_

import pandas as pd

VALID: dict[str, bool | None] = {}  # of the backbones that this notebook has started, on their main study
_NAMING = ("backbone", "minus", "source_backbone", "target_backbone")


def marked(table: pd.DataFrame, valid: Mapping[str, bool | None] = VALID) -> pd.DataFrame:
    """With that column, if the table names these backbones. It is empty where one was not checked."""
    names = [table[column] for column in _NAMING if column in table and table[column].isin(valid).any()]
    if "valid" in table or not names:
        return table
    return table.assign(valid=reduce(and_, (each.astype(object).map(valid.get).astype("boolean") for each in names)))


def has_mark(table: pd.DataFrame) -> bool:
    """A user's own column of that name has another type."""
    return "valid" in table and table["valid"].dtype == "boolean"


def fails(table: pd.DataFrame, valid: Mapping[str, bool | None] = VALID) -> pd.Series:
    table = marked(table, valid)
    return ~table["valid"].fillna(True).astype(bool) if has_mark(table) else pd.Series(False, table.index)
