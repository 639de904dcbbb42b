"""The column `valid`: whether a row's backbones pass the validity check. A row that fails gets no verdict.

A run marks its own tables, with `Experiment.marked`. A table that was built by hand knows only its backbones' labels.
So each run is remembered here, and a label gives a mark only if all the runs that have used it agree.
"""

from collections.abc import Collection, Mapping
from functools import reduce
from operator import and_

import pandas as pd

Marks = Mapping[str, bool | None]  # by label. None is a backbone that was not checked.

HISTORY: dict[str, set[bool | None]] = {}  # every mark that each label has had in this process
_NAMING = ("backbone", "minus", "source_backbone", "target_backbone")


def remember(marks: Marks) -> None:
    for label, mark in marks.items():
        HISTORY.setdefault(label, set()).add(mark)


def marked(table: pd.DataFrame, marks: Marks) -> pd.DataFrame:
    """With these marks, unless it has a column `valid` already or names no backbones. Any other label gets none."""
    columns = _columns_naming(table, [*marks, *HISTORY])
    if "valid" in table or not columns:
        return table
    passes = [column.map(marks.get).astype("boolean") for column in columns]
    return table.assign(valid=reduce(and_, passes))  # a row that names two backbones needs both to pass


def marked_from_history(table: pd.DataFrame) -> pd.DataFrame:
    """Marked as far as its labels tell, if one of them has ever been checked."""
    if not _columns_naming(table, _labels_with(True) + _labels_with(False)):
        return table
    return marked(table, {label: next(iter(marks)) for label, marks in HISTORY.items() if len(marks) == 1})


def has_mark(table: pd.DataFrame) -> bool:
    """A user's own column of that name has another type."""
    return "valid" in table and table["valid"].dtype == "boolean"


def fails(table: pd.DataFrame) -> pd.Series:
    """`[row]`: whether it names a backbone that is known to fail."""
    table = marked_from_history(table)
    return ~table["valid"].fillna(True).astype(bool) if has_mark(table) else pd.Series(False, table.index)


def always_failing(table: pd.DataFrame) -> list[str]:
    """The backbones of the rows that fail, if each row is of one backbone and none of those passes in another row."""
    if [column for column in _NAMING if column in table] != ["backbone"]:
        return []
    failing, others = table["backbone"][fails(table)], table["backbone"][~fails(table)]
    return [] if failing.isin(others).any() else list(failing.unique())


def is_ambiguous(table: pd.DataFrame) -> pd.Series:
    """The rows that have no mark, though some run has failed under one of their labels."""
    table = marked_from_history(table)
    if not has_mark(table):
        return pd.Series(False, table.index)
    labels = table.loc[:, table.columns.isin(_NAMING)]
    has_ever_failed = labels.isin(_labels_with(False)).any(axis=1)
    return table["valid"].isna() & has_ever_failed


def ambiguous_labels(table: pd.DataFrame) -> list[str]:
    rows = table[is_ambiguous(table).to_numpy()]
    return [label for label in _labels_with(False) if _columns_naming(rows, [label])]


def _labels_with(mark: bool) -> list[str]:
    return [label for label, marks in HISTORY.items() if mark in marks]


def _columns_naming(table: pd.DataFrame, labels: Collection[str]) -> list[pd.Series]:
    """The columns that name backbones. One such as `minus` may also name something else."""
    return [table[column].astype(object) for column in _NAMING if column in table and table[column].isin(labels).any()]
