"""Scenes, and the symbolic oracle that counts their candidates.

A scene is some objects, its *candidates*, and one of them is the target. The *oracle* sees perfectly. Given some of the
target's values, it guesses among the candidates that share them. A scene is *positive* if, for the oracle, two cues
change places once a third is known.

A scene is built backward. Its regime allows certain counts, one set of those is drawn, and objects are made to fit.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from cvu import lattice
from cvu.study.regimes import Regime, class_sizes, feasible_counts
from cvu.study.settings import Study

VARIANT_RANGE = 720_720  # divisible by 1 to 16, so `variant % n` is uniform over n drawings


@dataclass(frozen=True)
class Scenes:
    """One row for each search. Several rows share an `id` when one scene has several targets."""

    id: np.ndarray  # [row]
    regime: np.ndarray  # [row], its name
    values: np.ndarray  # [row, candidate, attribute], positions in the vocabulary
    variant: np.ndarray  # [row, candidate], which drawing of a crop is used
    target: np.ndarray  # [row]
    query: np.ndarray  # [row, attribute], the values asked for: the target's, unless deranged

    @classmethod
    def single(cls, objects: list[tuple[int, ...]], target: int) -> "Scenes":
        """One scene of these objects, each given by its values."""
        values = np.array([objects])
        return cls(
            id=np.array([0]),
            regime=np.array(["given"]),
            values=values,
            variant=np.zeros_like(values[..., 0]),
            target=np.array([target]),
            query=values[:, target],
        )

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> "Scenes":
        return Scenes(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def target_values(self) -> np.ndarray:
        """`[row, attribute]`."""
        return self.values[np.arange(len(self)), self.target]

    @cached_property
    def counts(self) -> np.ndarray:
        """`n[row, state]`: the candidates that match the target on every attribute of the state."""
        n = self.values.shape[-1]
        is_as_target = self.values == self.target_values[:, None]  # [row, candidate, attribute]
        bits = 1 << np.arange(n, dtype=np.int8)
        shared = is_as_target @ bits  # [row, candidate]: a bit mask of the attributes that it shares with the target
        counts = [((shared & state) == state).sum(1) for state in range(1 << n)]  # those whose mask includes the state
        return np.stack(counts, axis=1)

    @property
    def oracle(self) -> np.ndarray:
        """The oracle's utility `U[row, state]`: it guesses among the candidates that still match."""
        return -np.log(self.counts)

    @cached_property
    def positive(self) -> np.ndarray:
        """`[row]`: whether the oracle reverses any pair of cues."""
        return lattice.oracle_reversals(self.counts).sum(-1) > 0

    @property
    def n_scarcer(self) -> int:
        """The number of oracle-positive scenes, or of the others if that is less."""
        return int(min(self.positive.sum(), (~self.positive).sum()))

    def first_of_each_regime(self) -> "Scenes":
        _, first_rows = np.unique(self.regime, return_index=True)
        return self[np.sort(first_rows)]

    def asking(self, query: np.ndarray) -> "Scenes":
        """The same pictures, targets and oracle labels under other queries."""
        return replace(self, query=query)

    def aiming_at(self, target: np.ndarray) -> "Scenes":
        """The same pictures with other targets, and queries to match."""
        return replace(self, target=target, query=self.values[np.arange(len(self)), target])

    def every_target(self) -> "Scenes":
        """One row for each object whose conjunction is unique in its scene."""
        twins = np.array([(scene[:, None] == scene).all(-1).sum(-1) for scene in self.values])
        rows, target = np.nonzero(twins == 1)
        return self[rows].aiming_at(target)


@lru_cache(maxsize=16)
def generate(study: Study, split: str = "confirmation") -> Scenes:
    """The study's scenes, regime by regime: those behind Table 1, or the `semantic` split behind Table 4.

    Each scene has its own seed, so asking for more scenes leaves the earlier ones as they were.
    """
    per_regime = study.scenes_per_regime
    if split == "semantic":
        per_regime = study.semantic_scenes_per_regime or per_regime // 2
    n_values = np.array(study.n_values)
    rng = np.random.RandomState()  # NumPy keeps RandomState's streams fixed, unlike Generator's
    regimes, drawn = [], []
    for name, regime in study.all_regimes.items():
        draw_sizes = _size_sampler(study, regime)
        for index in range(per_regime):
            rng.seed([study.seed, zlib.crc32(split.encode()), zlib.crc32(name.encode()), index])
            drawn.append(_build(rng, draw_sizes(rng), n_values))
            regimes.append(name)
    values, variant, target = map(np.array, zip(*drawn))
    rows = np.arange(len(drawn))
    return Scenes(rows, np.array(regimes), values, variant, target, query=values[rows, target])


def _size_sampler(study: Study, regime: Regime) -> Callable[[np.random.RandomState], np.ndarray]:
    """A function that draws `sizes[state]`: how many candidates match the target on exactly that state's attributes."""
    if regime.is_uniform:
        shares = _uniform_shares(study)
        return lambda rng: np.append(rng.multinomial(study.candidates - 1, shares), 1)  # the last is the target
    allowed = class_sizes(feasible_counts(regime, study.names, study.candidates))
    return lambda rng: allowed[rng.randint(len(allowed))]


def _build(rng: np.random.RandomState, sizes: np.ndarray, n_values: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The values, variants and target of a scene in which `sizes[state]` candidates match on exactly that state."""
    shared = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))  # [candidate]: the state that it matches on
    is_as_target = lattice.membership(len(n_values))[shared]  # [candidate, attribute]
    target_values = rng.randint(n_values)
    shift = 1 + rng.randint(n_values - 1, size=is_as_target.shape)
    other_values = (target_values + shift) % n_values
    values = np.where(is_as_target, target_values, other_values)
    variant = rng.randint(VARIANT_RANGE, size=len(shared))
    target = int(shared.argmax())  # only the target has the full state, which is the largest number
    return values.astype(np.int8), variant, target


def _uniform_shares(study: Study) -> np.ndarray:
    """For each state but the full one, the share of all other objects that match a target on exactly that state."""
    is_as_target = lattice.membership(len(study.names))[:-1]
    n_objects = np.where(is_as_target, 1, np.array(study.n_values) - 1).prod(1)
    return n_objects / n_objects.sum()


def uniform_counts(study: Study, n: int, seed: int) -> np.ndarray:
    """`counts[scene, state]` of `n` uniformly random scenes, without their objects."""
    rng, states = np.random.RandomState([study.seed, seed]), np.arange(1 << len(study.names))
    sizes = rng.multinomial(study.candidates - 1, _uniform_shares(study), size=n)
    includes = (states[:-1, None] & states) == states  # [the state matched exactly, the state counted]
    return 1 + sizes @ includes


def value_names(study: Study, values: np.ndarray) -> dict[str, np.ndarray]:
    """`values[row, attribute]` as a column of names for each attribute. −1, hidden, becomes empty."""
    return {name: np.array([*words, ""])[values[:, k]] for k, (name, words) in enumerate(study.attributes.items())}


def candidate_table(study: Study, scenes: Scenes) -> pd.DataFrame:
    """A row for each object of each scene, with its values in words."""
    row, candidate = np.indices(scenes.variant.shape).reshape(2, -1)
    table = pd.DataFrame({"scene": scenes.id, "regime": scenes.regime, "oracle_positive": scenes.positive}).iloc[row]
    values = value_names(study, scenes.values[row, candidate])
    return table.assign(candidate=candidate, **values, is_target=candidate == scenes.target[row]).reset_index(drop=True)


def count_table(study: Study, scenes: Scenes) -> pd.DataFrame:
    """The oracle's counts, with a row for each scene and a column for each state."""
    states = lattice.states_by_size(len(study.names))
    names = pd.Index([lattice.state_name(state, study.names) for state in states], name="state")
    return pd.DataFrame(scenes.counts[:, states], index=pd.Index(scenes.id, name="scene"), columns=names)
