"""The columns that hold what can be seen in a state without the answer: a confidence, and any signals.

The column `correct` is laid out as they are, though no policy sees it.
"""

import numpy as np
import pandas as pd

from cvu._io.cells import FLAGS, MISSING, normalise, normalised, numbers_or_truths
from cvu._io.errors import InputError
from cvu.evidence.table import CONFIDENCE, MAX_UTILITY

_ROUNDING, _GAP = 1e-6, 0.02  # of a signal's range
_FEW = 10  # so few wrong answers can have the lowest confidences by chance


def is_signal(name: str) -> bool:
    return normalise(name) == CONFIDENCE or normalise(name).startswith(("signal_", "signal ", "signal.", "signal-"))


def read_signal(where: str, given: pd.Series, decimal: str) -> pd.Series:
    values, is_empty = pd.Series(numbers_or_truths(given, where, decimal), given.index, name=given.name), given.isna()
    if not pd.api.types.is_float_dtype(given):
        is_empty |= given.isin(["", *MISSING])
    _refuse_lines(where, values, ~is_empty & ~(values.abs() < MAX_UTILITY), "is not a finite number")
    return values


def read_truths(where: str, given: pd.Series) -> pd.Series:
    """As 1 and 0, with NaN for an empty cell."""
    text = given.astype(str).fillna("")
    values = normalised(text).map(FLAGS).astype(float).rename(given.name)
    _refuse_lines(where, values, values.isna() & ~text.isin(["", *MISSING]), "should be true or false")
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

    def steps(sign: int, n: int) -> tuple[np.ndarray, np.ndarray]:
        """From each row to the next by utility: the signal's step, as a share of its range, and whether U ties."""
        values, utility = sign * signal[:n, varies].ravel(), U[:n, varies].ravel()
        order = np.lexsort([values, utility])
        return np.diff(values[order]) / (np.ptp(values) or 1), np.diff(utility[order]) == 0

    for sign in (1, -1) if varies.any() else ():
        if steps(sign, 1000)[0].min() > -_ROUNDING:  # which rules out nearly every signal, and quickly
            step, is_tie = steps(sign, len(U))
            # A utility that was rounded, or cut into right and wrong, leaves no gap in what it was made from.
            is_cut = (~is_tie & (step < _GAP))[_FEW:-_FEW].any()
            is_function = (step[is_tie] < _ROUNDING).all()
            if step.min() > -_ROUNDING and (is_function or is_cut):
                return True
    return False
