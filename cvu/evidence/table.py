"""A table of utilities: examples that were scored under every subset of some cues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from cvu import lattice
from cvu._io.cells import normalise
from cvu._io.errors import InputError, first_few
from cvu.backbones.names import CENTRED
from cvu.bootstrap import effective_number
from cvu.experiment import stacked

MIN_CUES, MAX_CUES = 3, 8
MAX_UTILITY = 1e30  # beyond it are the extremes of float32, which serve as masks
NOTHING = "none"  # the empty state
CONFIDENCE = "confidence"  # the one signal whose meaning is known
TWIN = 0.999  # a correlation that only rounding keeps from 1

Tables = dict[str, pd.DataFrame]  # by the names that they are saved under


@dataclass(frozen=True)
class Evidence:
    """`U[condition][example, state]`. `examples` has a row for each: `example`, and perhaps `group` and `cluster`."""

    cues: tuple[str, ...]
    U: dict[str, np.ndarray]
    examples: pd.DataFrame
    origins: Mapping[str, str] = field(default_factory=dict)  # the model behind each condition, where that is known
    signals: tuple[str, ...] = ()  # what can be seen without the answer. A confidence comes first.
    seen: Mapping[str, np.ndarray] = field(default_factory=dict)  # `[example, state, signal]`, or NaN if not shown

    @property
    def states(self) -> list[str]:
        return [lattice.state_name(state, self.cues) for state in range(1 << len(self.cues))]

    @cached_property
    def clusters(self) -> np.ndarray:
        """`[example]`: the number of the unit that it is resampled in."""
        return pd.factorize(self.examples.get("cluster", self.examples["example"]))[0]

    @property
    def n_clusters(self) -> float:
        return effective_number(self.clusters)

    @cached_property
    def scale(self) -> float:
        """What a cue typically changes, where it changes anything: at the start, or in any state if that is more."""
        sample = np.concatenate([U[:: len(U) // 1000 + 1] for U in self.U.values()])
        sizes = np.abs(lattice.edge_deltas(sample))
        changed = sizes > 1e-12 * np.abs(sample).max()
        first = np.arange(sizes.shape[1]) < len(self.cues)
        return max(float(sizes[among].mean()) if among.any() else 0 for among in (changed, changed & first)) or 1

    @cached_property
    def median_step(self) -> float:
        """The mean |Δ| of the median step. Ties are judged in this unit, which one extreme state cannot inflate."""
        sizes = np.concatenate([np.abs(lattice.edge_deltas(U[:: len(U) // 1000 + 1])).mean(0) for U in self.U.values()])
        changed = sizes > 1e-12 * np.median([np.abs(U[:1000]).mean(0) for U in self.U.values()])
        return float(np.median(sizes[changed])) if changed.any() else 1

    @property
    def most_added(self) -> float:
        """The largest mean Δ of any cue in any state. No fixed set is worth a higher price."""
        return max(float(np.abs(lattice.edge_deltas(U.mean(0))).max()) for U in self.U.values()) or self.scale

    @cached_property
    def twins(self) -> list[tuple[str, str]]:
        """The pairs of conditions that share their noise: one model's, or one set of scores read in two ways."""
        origin = {name: self.origins.get(name, name.removeprefix(CENTRED)) for name in self.U}
        unit = self.median_step
        alone = {name: pd.DataFrame(lattice.deltas(U[:1000])[:, 0] / unit).round(9) for name, U in self.U.items()}

        def move_together(a: pd.DataFrame, b: pd.DataFrame) -> bool:
            cues = (a.nunique() > 1) & (b.nunique() > 1)
            a, b = a.loc[:, cues], b.loc[:, cues]
            return cues.any() and ((a.corrwith(b) > TWIN) | (a.rank().corrwith(b.rank()) > TWIN)).all()

        links = [
            [a < b and (origin[a] == origin[b] or move_together(alone[a], alone[b])) for a in self.U] for b in self.U
        ]
        family = dict(zip(self.U, connected_components(np.array(links))[1]))  # a twin's twin shares that noise too
        return [(a, b) for a, b in combinations(self.U, 2) if family[a] == family[b]]

    def are_independent(self, a: str, b: str) -> bool:
        return a != b and (a, b) not in self.twins and (b, a) not in self.twins

    @property
    def groups(self) -> list[str]:
        return sorted(set(self.examples.get("group", ())), key=normalise)

    def to_frame(self) -> pd.DataFrame:
        """The long table."""
        rows = self.examples.merge(pd.DataFrame({"state": self.states}), how="cross")
        parts = {}
        for condition, U in self.U.items():
            seen = {name: self.seen[condition][..., k].ravel() for k, name in enumerate(self.signals)}
            parts[condition] = rows.assign(utility=U.ravel(), **seen)
        return stacked(parts, "condition")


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
