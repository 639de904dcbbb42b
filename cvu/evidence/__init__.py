"""Utilities from anywhere: examples that were scored under every subset of some cues. There is no oracle."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cvu import lattice
from cvu._io.errors import InputError, first_few
from cvu._io.spreadsheets import normalise
from cvu.experiment import stacked

MIN_CUES, MAX_CUES = 3, 8
NOTHING = "none"  # the empty state

Tables = dict[str, pd.DataFrame]  # by the names that they are saved under


@dataclass(frozen=True)
class Evidence:
    """`U[condition][example, state]`. `examples` has a row for each: `example`, and perhaps `group` and `cluster`."""

    cues: tuple[str, ...]
    U: dict[str, np.ndarray]
    examples: pd.DataFrame
    unread: tuple[str, ...] = ()  # columns that were passed over, though they may have been meant as labels

    @property
    def states(self) -> list[str]:
        return [lattice.state_name(state, self.cues) for state in range(1 << len(self.cues))]

    @cached_property
    def clusters(self) -> np.ndarray:
        """`[example]`: the number of the unit that it is resampled in."""
        return pd.factorize(self.examples.get("cluster", self.examples["example"]))[0]

    @property
    def groups(self) -> list[str]:
        return sorted(set(self.examples.get("group", ())), key=normalise)

    def to_frame(self) -> pd.DataFrame:
        """The long table."""
        rows = self.examples.merge(pd.DataFrame({"state": self.states}), how="cross")
        return stacked({condition: rows.assign(utility=U.ravel()) for condition, U in self.U.items()}, "condition")


def check_cues(names: Sequence[str], where: str) -> tuple[str, ...]:
    """In alphabetical order, which is that of their bits. So the order in which they came decides no tie."""
    if not MIN_CUES <= len(names) <= MAX_CUES:
        raise InputError(
            f"{where} {len(names)} cues were found ({first_few(names, 12) or 'none'}), and there should be "
            f"{MIN_CUES} to {MAX_CUES}. A reversal takes two to compare and a third to be known."
        )
    keys = [normalise(str(name)) for name in names]
    for name, key in zip(names, keys):
        if not isinstance(name, str) or key in ("", NOTHING) or "+" in key or keys.count(key) > 1:
            raise InputError(f"{where} {name!r} cannot name a cue. Use distinct words, other than 'none', without +.")
    return tuple(sorted(names, key=normalise))
