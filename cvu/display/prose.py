"""Phrases computed from results, so that a notebook's sentences stay true for any model."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvu.display import marks
from cvu.display.columns import number

NO_VERDICT = "No verdict, since the validity check fails."
DISTINCT_LABELS = (
    "Some run has failed the validity check under the same label, and this table's own run cannot be told. "
    "Use distinct labels, or name the run with run.marked(table)."
)


def span(values: Iterable[float], digits: int = 1, unit: str = "") -> str:
    """`83.0 to 90.2%`, or one number where they all round alike."""
    series = pd.Series(list(values), dtype=float)
    if series.isna().all():
        return "an undefined share" if unit == "%" else "undefined"
    low, high = number(series.min(), digits), number(series.max(), digits)
    return (low if low == high else f"{low} to {high}") + unit


def extent(values: Iterable[float], digits: int = 1, unit: str = "") -> str:
    """`83–90%`, which can stand in "from … to …". Beside a minus sign a dash would confuse, so `−3 to 2` stays."""
    text = span(values, digits, unit)
    return text if text.startswith("−") else text.replace(" to ", "–", 1)


def how_many(holds: Iterable[bool], noun: str = "conditions") -> str:
    """`all 4 conditions`, `1 of the 4 conditions` or `none of the 4 conditions`."""
    flags = [bool(flag) for flag in holds]
    n, singular = len(flags), noun.removesuffix("s")
    if n == 1:
        return f"the one {singular}" if flags[0] else f"no {singular}"
    if all(flags):
        return f"both {noun}" if n == 2 else f"all {n} {noun}"
    if any(flags):
        return f"{sum(flags)} of the {n} {noun}"
    return f"neither of the 2 {noun}" if n == 2 else f"none of the {n} {noun}"


def answer(holds: Iterable[bool], yes: str = "Yes.", partly: str = "In part.", no: str = "No.") -> str:
    flags = [bool(flag) for flag in holds]
    if not flags:
        return "Not run."
    if all(flags):
        return yes
    return partly if any(flags) else no


def listed(items: Iterable[object]) -> str:
    """`a, b and c`, with each named once."""
    names = [name for name in dict.fromkeys(map(str, items)) if name]
    if len(names) < 2:
        return names[0] if names else "none"
    return f"{', '.join(names[:-1])} and {names[-1]}"


def reliable(table: pd.DataFrame, holds: Iterable[bool]) -> list[str]:
    """The valid backbones for which something `holds` in all of their rows."""
    backbones = table["backbone" if "backbone" in table else "source_backbone"]
    counts = ~(marks.fails(table) | marks.is_ambiguous(table))
    whole = pd.Series(list(holds), table.index, bool)[counts].groupby(backbones[counts], sort=False).all()
    return list(whole.index[whole])


def whether(
    table: pd.DataFrame, holds: Iterable[bool], yes: str, no: str, *, given: object = True, decided: ArrayLike = True
) -> str:
    """A claim about a table's rows, as a sentence. If it `holds` in only some, that says for which backbones.

    A control or an explanation presumes an effect. If that is not `given`, it is neither passed nor failed. Rows that
    fail the validity check do not count, nor do those whose intervals have not `decided` the matter.

    >>> table = pd.DataFrame({"backbone": ["a", "a", "b"], "low": [1.0, 2.0, -1.0]})
    >>> whether(table, table.low > 0, "It pays", "It does not pay")
    'It pays for a, but not throughout.'
    """
    if marks.is_ambiguous(table).any():
        return f"No verdict. {DISTINCT_LABELS}"
    is_valid = ~marks.fails(table).to_numpy()
    counts = is_valid & np.asarray(decided)
    if len(table) and not is_valid.any():
        return NO_VERDICT
    if not given:
        return "These scores have no reliable effect to test here."
    if len(table) and not counts.any():
        return "Undecided: the intervals are too wide."
    claim = _claim(table[counts], np.array(list(holds), bool)[counts], yes, no)
    scope = "" if is_valid.all() else ", where the validity check passes"
    undecided = "" if counts[is_valid].all() else f" It is undecided in {how_many(~counts[is_valid], 'cases')}."
    return f"{claim}{scope}.{undecided}"


def _claim(table: pd.DataFrame, flags: np.ndarray, yes: str, no: str) -> str:
    if not flags.any():
        return no
    if flags.all():
        return yes
    if whole := reliable(table, flags):
        return f"{yes} for {listed(whole)}, but not throughout"
    if flags.mean() >= 0.5 and flags.sum() > 1:
        return f"{yes} in {how_many(flags, 'cases')}"
    doubt = ", which may be luck" if flags.sum() == 1 else ""
    return f"{no}, except in {how_many(flags, 'cases')}{doubt}"
