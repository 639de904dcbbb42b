"""The columns that hold what can be seen in a state without the answer: a confidence, and any signals."""

import numpy as np
import pandas as pd

from cvu._io.cells import MISSING, normalise, numbers_or_truths
from cvu._io.errors import InputError
from cvu.evidence import CONFIDENCE, MAX_UTILITY


def is_signal(name: str) -> bool:
    return normalise(name) == CONFIDENCE or normalise(name).startswith(("signal_", "signal ", "signal.", "signal-"))


def read_signal(where: str, given: pd.Series) -> pd.Series:
    values, is_empty = pd.Series(numbers_or_truths(given, where), given.index, name=given.name), given.isna()
    if not pd.api.types.is_float_dtype(given):
        is_empty |= given.isin(["", *MISSING])
    _refuse_lines(where, values, ~is_empty & ~(values.abs() < MAX_UTILITY), "is not a finite number")
    return values


def by_state(where: str, signal: pd.Series, row: np.ndarray, copy_of: np.ndarray) -> np.ndarray:
    """`[condition, example, state]`, with NaN in the states that do not show it."""
    values, is_empty, has_gap = signal.to_numpy(), signal.isna().to_numpy(), np.zeros(len(signal), bool)
    differs = (values != values[copy_of]) & ~(is_empty & is_empty[copy_of])
    _refuse_lines(where, signal, differs, "conflicts with an earlier row's")
    has_gap[row] = is_empty[row] & ~is_empty[row].all(1, keepdims=True)
    _refuse_lines(where, signal, has_gap, "is empty, though other examples have it in that state. Give it a stand-in")
    return values[row]


def _refuse_lines(where: str, column: pd.Series, is_wrong: np.ndarray, fault: str) -> None:
    if is_wrong.any():
        raise InputError(f"{where}, line {column.index[is_wrong.argmax()]}: {column.name} {fault}.")


def gives_away(signal: np.ndarray, U: np.ndarray) -> bool:
    """Whether it rises or falls with the utility in every row. A state in which it is constant gives nothing away."""
    varies = np.ptp(signal, axis=0) > 0

    def rises(sign: int, n: int) -> bool:
        values, utility = sign * signal[:n, varies].ravel(), U[:n, varies].ravel()
        # In a rounded table, one utility may have several values. With only a few utilities, that is no function.
        within_a_tie = values if len(np.unique(utility)) > 20 else -values
        return bool((np.diff(values[np.lexsort([within_a_tie, utility])]) >= -1e-6 * np.ptp(values)).all())

    return varies.any() and any(rises(sign, 1000) and rises(sign, len(U)) for sign in (1, -1))
