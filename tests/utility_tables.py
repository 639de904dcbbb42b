"""Tables of utilities for tests."""

import numpy as np
import pandas as pd

from cvu import lattice


def additive(n_examples, n_cues):
    """Cues that never interact, and whose worth differs between examples."""
    bits = np.arange(1 << n_cues)[:, None] >> np.arange(n_cues) & 1
    return np.random.RandomState(99).gamma(2, 0.5, (n_examples, n_cues)) @ bits.T


def long_table(conditions, cues="abcdefgh", **labels):
    parts = []
    for condition, U in conditions.items():
        states = [lattice.state_name(state, cues) for state in range(U.shape[1])]
        examples = pd.DataFrame({"condition": condition, "example": [f"e{k:06}" for k in range(len(U))], **labels})
        parts.append(examples.merge(pd.DataFrame({"state": states}), how="cross").assign(utility=U.ravel()))
    return pd.concat(parts, ignore_index=True)


def wide_table(long):
    labels = [name for name in long if name not in ("state", "utility")]
    return long.pivot(index=labels, columns="state", values="utility").reset_index()
