"""Refuse a table that could be read, but would then give a wrong answer in silence."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cvu._io.cells import normalise, tidy
from cvu._io.errors import InputError
from cvu.evidence.table import CONFIDENCE, LABELS, PILOT, Evidence


def refuse_near_misses(where: str, header: Sequence[str], used: Sequence[str], with_signals: bool) -> None:
    """A column that was meant to be read, and is not."""
    used = [*map(normalise, used)]
    meant = {label: rf"(?i){label}(s|.?(ids?|name|label|index|idx|number|no))" for label in LABELS}
    if with_signals:
        meant[CONFIDENCE] = "(?i)conf(idence)?(s|.?(score|level))?"
        meant["signal_NAME"] = "(?i:signals?)(?![a-z]{2}|[A-Z]{2})[^+]*"  # but no other word, such as signalling
    for name in (name for name in header if normalise(name) not in used):
        for label, pattern in meant.items():
            if label not in used and re.fullmatch(pattern, tidy(name)):
                advice = f"Rename it to {label}" if label in LABELS else f"Call it {label}"
                raise InputError(f"{where} has a column {name}, which would not be read. {advice}, or drop it.")


def refuse_losses(where: str, evidence: Evidence) -> None:
    """The largest states tell. Log-probabilities may fall, as under a wrong query, and noise may by chance."""
    sizes = evidence.graph.sizes
    largest = "all the cues together" if sizes.max() == len(evidence.cues) else "the largest states"
    again = ", and measure again, since the chain was chosen by them" if PILOT in evidence.examples else ""
    for condition, U in evidence.U.items():
        lost = U[:, 0] - U[:, sizes == sizes.max()].mean(1)
        means = pd.Series(lost).groupby(evidence.clusters).mean()
        clearly_falls = means.mean() > stdtrit(len(means) - 1, 0.999) * means.sem()
        if U.max() > 1e-6 * evidence.scale and (clearly_falls or (U.min() >= 0 and np.mean(lost > 0) > 0.9)):
            raise InputError(
                f"{where} looks like losses: in the condition '{condition}', {largest} are worth "
                f"{lost.mean():.3g} less than none. Higher has to be better, so change the sign{again}. If the "
                "cues really do harm, say so with -p cues_can_harm true, or cues_can_harm=True from Python."
            )
