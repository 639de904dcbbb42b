"""What the cues cost, and whether that is subtracted from the utility or held to a budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cvu._io.cells import numbers
from cvu._io.errors import InputError
from cvu.analysis.costs import costs_of
from cvu.evidence.graph import can_afford
from cvu.evidence.table import PILOT, Evidence


@dataclass(frozen=True, eq=False)
class Terms:
    costs: np.ndarray  # [cue]
    budget: float | None = None  # of each example
    mean_budget: float | None = None

    @classmethod
    def of(
        cls, cues: tuple[str, ...], costs: Any, budget: Any, mean_budget: Any = None, *, others_too: bool = False
    ) -> Self:
        """Check what a user gave. A budget without costs counts cues. With `others_too`, costs may name more cues."""
        if budget is not None and mean_budget is not None:
            raise InputError("Give budget, which no example exceeds, or mean_budget, which bounds the mean: not both.")
        if costs is None and (budget is not None or mean_budget is not None):
            costs = 1
        if costs is None:
            raise InputError(
                "Give costs, as one number or as one for each cue. Or give a budget, and each cue costs 1."
            )
        return cls(
            costs_of(costs, cues, others_too=others_too), _amount("budget", budget), _amount("mean_budget", mean_budget)
        )

    @classmethod
    def for_table(cls, evidence: Evidence, costs: Any, budget: Any, mean_budget: Any) -> Self:
        # A chain that was measured under a budget lacks some of the cues that the same costs name.
        terms = cls.of(evidence.cues, costs, budget, mean_budget, others_too=PILOT in evidence.examples)
        terms.require_one_of(evidence.graph.steps(0), evidence.cues)
        return terms

    @property
    def has_budget(self) -> bool:
        return self.budget is not None or self.mean_budget is not None

    @property
    def price(self) -> float:
        """The utility that is subtracted for each unit of cost."""
        return 0 if self.has_budget else 1

    def affords(self, cues: Sequence[int]) -> bool:
        return self.budget is None or bool(can_afford(self.costs[list(cues)].sum(), self.budget))

    def require_one_of(self, first_cues: Sequence[int], names: Sequence[str]) -> None:
        cheapest = min(first_cues, key=self.costs.__getitem__)
        if not self.affords([cheapest]):
            raise InputError(
                f"The budget of {self.budget:g} is below the cost of every cue that can be taken first. The cheapest "
                f"is {names[cheapest]}, at {self.costs[cheapest]:g}."
            )


def _amount(name: str, given: Any) -> float | None:
    if given is None:
        return None
    amount = float(numbers(pd.Series([str(given)]), name).iat[0])
    if not 0 <= amount < np.inf:
        raise InputError(
            f"{name} should be a finite number of 0 or more, in the unit of the costs (got {given!r:.60})."
        )
    return amount
