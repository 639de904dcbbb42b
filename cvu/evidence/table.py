"""A table of utilities: examples that were scored in the same states, such as every subset of some cues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from cvu import lattice
from cvu._io.cells import normalise
from cvu._io.errors import InputError, first_few
from cvu.backbones.names import CENTRED
from cvu.bootstrap import effective_number
from cvu.evidence.graph import StateGraph
from cvu.experiment import stacked

MAX_UTILITY = 1e30  # beyond it are the extremes of float32, which serve as masks
NOTHING = "none"  # the empty state
CONFIDENCE = "confidence"  # the one signal whose meaning is known
LABELS = ("condition", "group", "cluster")  # optional columns of names
PILOT, CORRECT = "pilot", "correct"  # optional columns of true and false
TWIN = 0.999  # a correlation that only rounding keeps from 1

Tables = dict[str, pd.DataFrame]  # by the names that they are saved under


class CueLimit(NamedTuple):
    fewest: int
    most: int
    note: str = ""


FOR_REVERSALS = CueLimit(3, 8, "A reversal takes two to compare and a third to be known.")
FOR_POLICIES = CueLimit(2, 32)


@dataclass(frozen=True)
class Evidence:
    """`U[condition][example, state]`, with the states of the `graph`.

    `examples` has a row for each: `example`, and perhaps `group`, `cluster` and `pilot`.
    """

    cues: tuple[str, ...]
    U: dict[str, np.ndarray]
    examples: pd.DataFrame
    origins: Mapping[str, str] = field(default_factory=dict)  # the model behind each condition, where that is known
    signals: tuple[str, ...] = ()  # what can be seen without the answer. A confidence comes first.
    seen: Mapping[str, np.ndarray] = field(default_factory=dict)  # `[example, state, signal]`, or NaN if not shown
    correct: Mapping[str, np.ndarray] = field(default_factory=dict)  # `[example, state]`: 0, 1, or NaN if not known
    masks: np.ndarray | None = None  # of the states. None is every subset.

    @cached_property
    def graph(self) -> StateGraph:
        return StateGraph.of(range(1 << len(self.cues)) if self.masks is None else self.masks, len(self.cues))

    @property
    def states(self) -> list[str]:
        return [lattice.state_name(mask, self.cues) for mask in self.graph.masks.tolist()]

    @property
    def has_every_subset(self) -> bool:
        return len(self.graph) == 1 << len(self.cues)

    @property
    def can_be_diagnosed(self) -> bool:
        """Whether `summary` can take it."""
        return self.has_every_subset and FOR_REVERSALS.fewest <= len(self.cues) <= FOR_REVERSALS.most

    @cached_property
    def judged(self) -> np.ndarray:
        """The examples that a policy may be judged on. Those of the pilot chose the states, and would flatter it."""
        return np.flatnonzero(~self.examples[PILOT]) if PILOT in self.examples else np.arange(len(self.examples))

    @cached_property
    def clusters(self) -> np.ndarray:
        """`[example]`: the number of the unit that it is resampled in."""
        return pd.factorize(self.examples.get("cluster", self.examples["example"]))[0]

    @property
    def n_clusters(self) -> float:
        """Of the judged examples."""
        return effective_number(self.clusters[self.judged])

    @cached_property
    def scale(self) -> float:
        """What a cue typically changes, where it changes anything: at the start, or in any state if that is more."""
        sample = np.concatenate([U[:: len(U) // 1000 + 1] for U in self.U.values()])
        every, first = np.abs(self.graph.deltas(sample)), np.abs(self.graph.deltas(sample, first_only=True))
        changes = [sizes[sizes > 1e-12 * np.abs(sample).max()] for sizes in (every, first)]
        return max((float(sizes.mean()) for sizes in changes if sizes.size), default=1)

    @cached_property
    def median_step(self) -> float:
        """The mean |Δ| of the median step. Ties are judged in this unit, which one extreme state cannot inflate."""
        sizes = np.concatenate([np.abs(self.graph.deltas(U[:: len(U) // 1000 + 1])).mean(0) for U in self.U.values()])
        changed = sizes > 1e-12 * np.median([np.abs(U[:1000]).mean(0) for U in self.U.values()])
        return float(np.median(sizes[changed])) if changed.any() else 1

    @property
    def most_added(self) -> float:
        """The largest mean Δ of any cue in any state. No fixed set is worth a higher price."""
        return max(float(np.abs(self.graph.deltas(U.mean(0))).max()) for U in self.U.values()) or self.scale

    @cached_property
    def twins(self) -> list[tuple[str, str]]:
        """The pairs of conditions that share their noise: one model's, or one set of scores read in two ways."""
        origin = {name: self.origins.get(name, name.removeprefix(CENTRED)) for name in self.U}
        unit = self.median_step
        first_steps = {name: self.graph.deltas(U[:1000], first_only=True) for name, U in self.U.items()}
        alone = {name: pd.DataFrame(deltas / unit).round(9) for name, deltas in first_steps.items()}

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


def check_cues(names: Sequence[str], where: str, limit: CueLimit = FOR_REVERSALS) -> tuple[str, ...]:
    """In alphabetical order, which is that of their bits. So the order in which they came decides no tie."""
    if not limit.fewest <= len(names) <= limit.most:
        raise InputError(
            f"{where} {len(names)} cues were found ({first_few(names, 12) or 'none'}), and there should be "
            f"{limit.fewest} to {limit.most}. {limit.note}".strip()
        )
    keys = [normalise(str(name)) for name in names]
    for name, key in zip(names, keys):
        if not isinstance(name, str) or key in ("", NOTHING) or "+" in key or keys.count(key) > 1:
            raise InputError(f"{where} {name!r} cannot name a cue. Use distinct words, other than 'none', without +.")
    return tuple(sorted(names, key=normalise))
