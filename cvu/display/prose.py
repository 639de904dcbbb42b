"""Numbers and names as they stand in a line of text."""

from collections.abc import Iterable

import pandas as pd

from cvu.display.columns import number


def extent(values: Iterable[float], digits: int = 1, unit: str = "") -> str:
    """From the lowest to the highest, or one number where they all round alike.

    >>> extent([83.4, 90.2], 0, "%"), extent([-3, 2], 0), extent([3, 3.1], 0)
    ('83–90%', '−3 to 2', '3')
    """
    series = pd.Series(list(values), dtype=float)
    if series.isna().all():
        return "undefined"
    low, high = number(series.min(), digits), number(series.max(), digits)
    if low == high:
        return low + unit
    joint = " to " if low.startswith("−") else "–"  # beside a minus sign, a dash would confuse
    return low + joint + high + unit


def tally(flags: Iterable[object]) -> str:
    """How many are true.

    >>> tally([True, False, True])
    '2 of 3'
    """
    counted = [bool(flag) for flag in flags]
    return f"{sum(counted):,} of {len(counted):,}"


def listed(items: Iterable[object]) -> str:
    """`a, b and c`, with each named once."""
    names = [name for name in dict.fromkeys(map(str, items)) if name]
    if len(names) < 2:
        return names[0] if names else "none"
    return f"{', '.join(names[:-1])} and {names[-1]}"
