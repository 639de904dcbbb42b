"""Regimes: the kinds of scene. Each gives ranges for how many candidates match the target on each set of attributes.

`RegimeBook.defaults` has the paper's four, and `feasible_counts` lists the counts that one of them allows.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import field_validator

from cvu import lattice
from cvu._io.errors import InputError, unknown
from cvu._io.schema import Settings

Bound = int | str  # a number, or another count with an optional offset: "color + 3"
Range = tuple[Bound, Bound]
Oracle = Literal["positive", "negative", "concordant", "late", "any"]

POOL_SIZE = 60_000  # a larger set of count tuples is sampled, not listed


class Regime(Settings):
    """Counts left out are free. With no counts and `oracle: any`, objects are drawn uniformly."""

    oracle: Oracle
    counts: dict[str, Range] = {}

    @field_validator("counts", mode="before")
    @classmethod
    def _as_ranges(cls, counts: Any) -> Any:
        def bound(value: Any) -> Any:
            return int(value) if isinstance(value, str) and value.strip().isdecimal() else value

        if not isinstance(counts, dict):
            return counts
        ranges = {name: ends if isinstance(ends, list | tuple) else (ends, ends) for name, ends in counts.items()}
        return {name: tuple(map(bound, ends)) for name, ends in ranges.items()}

    @property
    def is_uniform(self) -> bool:
        return self.oracle == "any" and not self.counts


class RegimeBook:
    """The built-in regimes, written for 25 candidates and scaled to any other number."""

    def __init__(self, names: Sequence[str], candidates: int) -> None:
        self.names, self.candidates = list(names), candidates

    def scaled(self, count: int) -> int:
        if count == 1:  # the target alone
            return 1
        return max(1, (2 * count * self.candidates + 25) // 50)  # count × candidates / 25, with a half rounded up

    def between(self, low: int, high: int) -> Range:
        return self.scaled(low), self.scaled(high)

    def joint(self, *names: str) -> str:
        """The name of the count that matches on all of these, as in `color & shape`."""
        return " & ".join(sorted(names, key=self.names.index))

    def all_of_size(self, size: int, *, between: tuple[int, int]) -> dict[str, Range]:
        """One range for every count of `size` attributes. The count of all attributes takes none: it is 1."""
        subsets = combinations(self.names, size) if size < len(self.names) else []
        return {self.joint(*subset): self.between(*between) for subset in subsets}

    def redundant(self, strongest: str, second: str) -> Regime:
        """`second` contains `strongest`; the other attributes are weak alone but decisive after either."""
        counts: dict[str, Range] = {
            strongest: self.between(3, 5),
            second: (f"{strongest} + {self.scaled(3)}", self.scaled(10)),
            self.joint(strongest, second): (strongest, strongest),
        }
        for comparator in self.names:
            if comparator not in (strongest, second):
                counts[comparator] = self.between(11, 13)
                counts |= {self.joint(comparator, name): (1, 1) for name in (strongest, second)}
        return Regime(oracle="positive", counts=counts)

    def defaults(self) -> dict[str, Regime]:
        """Two regimes that reverse, and two that do not. docs/method.md has their counts as a table.

        In a positive one, the second-best cue becomes redundant once the strongest is known, and the weakest overtakes
        it. In a negative one, no cue stands out. With over three attributes, a fifth regime reverses only late.
        """
        first, second = self.names[:2]
        singles: dict[str, Range] = {first: self.between(6, 9)} | dict.fromkeys(self.names[1:], (first, first))
        matched = singles | self.all_of_size(2, between=(1, 4)) | self.all_of_size(3, between=(1, 2))
        weak = (
            self.all_of_size(1, between=(9, 13))
            | self.all_of_size(2, between=(2, 4))
            | self.all_of_size(3, between=(1, 2))
        )
        late = (
            self.all_of_size(1, between=(9, 13))
            | self.all_of_size(2, between=(3, 7))
            | self.all_of_size(3, between=(1, 4))
        )
        regimes = {
            f"{first} strongest": self.redundant(first, second),
            f"{second} strongest": self.redundant(second, first),
            "matched singleton": Regime(oracle="negative", counts=matched),
            "weak complementary": Regime(oracle="negative", counts=weak),
        }
        if len(self.names) > 3:
            regimes["late"] = Regime(oracle="late", counts=late)
        return regimes


def class_sizes(counts: np.ndarray) -> np.ndarray:
    """`counts[..., state]`, which match on *at least* those attributes → how many match on *exactly* those."""
    sizes = counts.copy()
    state = np.arange(counts.shape[-1])
    for bit in 1 << np.arange(lattice.n_attributes(counts)):
        without = state[state & bit == 0]
        sizes[..., without] -= sizes[..., without | bit]
    return sizes


@cache
def feasible_counts(regime: Regime, names: tuple[str, ...], candidates: int) -> np.ndarray:
    """The count tuples `[tuple, state]` that a scene of this regime can have.

    Counts are filled in from the largest state down, and tuples are dropped as soon as they break a
    constraint. So the search always ends, and can name the constraint that emptied it.
    """
    n = len(names)
    limits = _limits(regime, names)
    ranges = _outer_ranges(n, limits, candidates)
    full = (1 << n) - 1
    counts = np.zeros((1, full + 1), np.int16)  # 0 marks a count that is not chosen yet
    counts[:, [0, full]] = candidates, 1
    sizes = np.zeros_like(counts)  # as from `class_sizes`, so far
    sizes[:, full] = 1
    rng, was_sampled = np.random.RandomState(0), False

    def require(allowed: np.ndarray, constraint: str) -> None:
        if not allowed.any():
            searched = f", among {POOL_SIZE:,} sampled," if was_sampled else ""
            raise InputError(f"no scene of {candidates} candidates{searched} meets the constraint that {constraint}.")

    for state in reversed(lattice.states_by_size(n)[1:-1]):
        # For each tuple so far, the least and the most that this state's count can be.
        name = " & ".join(names[k] for k in lattice.members(state))
        low, high = ranges[state]
        require(np.array(low <= high), f"'{name}' is at least {low} and at most {high}")
        larger_states = [other for other in range(full + 1) if other & state == state]
        implied = sizes[:, larger_states].sum(1)
        least, most = np.maximum(implied, low), np.full(len(counts), high)
        require(least <= most, f"'{name}', at most {high}, covers all the candidates of its joint counts")
        chosen = {other for other in range(1, full + 1) if counts[0, other]}
        for lower, upper, gap, wording in limits:
            if upper == state and lower in chosen:
                least = np.maximum(least, counts[:, lower].astype(int) + gap)
            if lower == state and upper in chosen:
                most = np.minimum(most, counts[:, upper].astype(int) - gap)
            require(least <= most, wording)
        n_unplaced = candidates - sizes.sum(1)
        most = np.minimum(most, implied + n_unplaced)
        require(least <= most, "all candidates that match on some attribute fit into the scene")

        # Each tuple branches into one for each of those counts.
        n_options = np.maximum(most - least + 1, 0)
        was_sampled |= bool(n_options.sum() > POOL_SIZE)
        row, option = _branches(n_options, rng)
        counts, sizes = counts[row], sizes[row]
        counts[:, state] = least[row] + option
        sizes[:, state] = counts[:, state] - implied[row]
        if state.bit_count() == 1:
            allowed = _oracle_allows(regime.oracle, counts)
            require(allowed, f"the oracle is '{regime.oracle}' ({_MEANING[regime.oracle]})")
            counts, sizes = counts[allowed], sizes[allowed]
    return counts.astype(np.int64)


def _branches(n_options: np.ndarray, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    """Every row with each of its `n_options[row]`, as two arrays. If those are over `POOL_SIZE`, a uniform sample."""
    ends = np.cumsum(n_options)
    total, starts = ends[-1], ends - n_options
    picks = rng.randint(total, size=POOL_SIZE) if total > POOL_SIZE else np.arange(total)
    row = np.searchsorted(ends, picks, side="right")
    return row, picks - starts[row]


_MEANING = {
    "positive": "some pair reverses",
    "negative": "no pair reverses",
    "concordant": "no pair reverses or ties",
    "late": "a pair reverses, but only after two acquisitions",
    "any": "no condition",
}


class _Limit(NamedTuple):
    """`count[lower] + gap ≤ count[upper]`. State 0 stands for the number zero, so that a bound can be a constant."""

    lower: int
    upper: int
    gap: int
    wording: str = ""


def _limits(regime: Regime, names: tuple[str, ...]) -> list[_Limit]:
    def state_of(text: str) -> int:
        parts = {part.strip() for part in text.split("&")}
        for part in parts - set(names):
            raise unknown("attribute", part, names)
        if len(parts) == len(names):
            raise InputError(f"'{text}' takes no range: the target is always unique.")
        return sum(1 << names.index(part) for part in parts)

    def parse(bound: Bound) -> tuple[int, int]:
        if isinstance(bound, int):
            return 0, min(bound, 10**6)
        name, *offset = re.split(r"\+\s*(\d{1,6})$", bound)
        return state_of(name), int(offset[0]) if offset else 0

    limits = []
    for name, (low, high) in regime.counts.items():
        state = state_of(name)
        below, added_below = parse(low)
        above, added_above = parse(high)
        limits.append(_Limit(below, state, added_below, f"'{name}' is at least {low}"))
        limits.append(_Limit(state, above, -added_above, f"'{name}' is at most {high}"))
    return limits


def _outer_ranges(n: int, limits: list[_Limit], candidates: int) -> list[tuple[int, int]]:
    """Each count's numeric range, once references between counts are followed."""
    nested = [_Limit(state | 1 << k, state, gap=0) for state, k in lattice.edges(n) if state]
    low, high = [0] + [1] * ((1 << n) - 1), [0] + [candidates] * ((1 << n) - 1)
    for _ in range(1 << n):  # a chain of references is no longer than that
        for lower, upper, gap, _wording in limits:
            if upper:
                low[upper] = max(low[upper], low[lower] + gap)
        for lower, upper, gap, _wording in limits + nested:
            if lower:
                high[lower] = min(high[lower], high[upper] - gap)
    return list(zip(low, high))


def _oracle_allows(oracle: Oracle, counts: np.ndarray) -> np.ndarray:
    """Judge the comparisons whose counts are chosen, and the whole tuple once all are."""
    n = lattice.n_attributes(counts)
    chosen = np.array([bool(counts[0, 1 << i] and counts[0, 1 << j]) for i, j, _ in lattice.comparisons(n)])
    margin = lattice.margins(-counts)
    reverses = (margin > 0) & chosen
    some_reverse = reverses.any(1) | (not chosen.all())
    return {
        "positive": some_reverse,
        "negative": ~reverses.any(1),
        "concordant": (margin[:, chosen] < 0).all(1),
        "late": some_reverse & ~reverses[:, lattice.at_depth(n, 1)].any(1),
        "any": np.ones(len(counts), bool),
    }[oracle]
