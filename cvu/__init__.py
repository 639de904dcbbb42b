"""Conditional visual evidence utility.

The public Python interface is `analyse` and `InputError`. The submodules serve the notebooks, and may change.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cvu.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame
    from PIL.Image import Image

__all__ = ["InputError", "analyse"]


def analyse(
    score: Callable[[Sequence["Image"], Sequence[str]], "ArrayLike"],
    *,
    name: str = "mine",
    study: str | Path | None = None,
    epsilon: float = 0.05,
    template: str = "T1",
    n_boot: int = 10_000,
) -> dict[str, "DataFrame"]:
    """Run the paper's analyses on any model, and return its tables by the names that `cvu run` saves them under.

    `score(pictures, texts)` is called once, with every distinct crop and query. It returns their logits, with
    a row for each picture and a column for each text. Doubts about validity or scale are raised as warnings.
    """
    from cvu.functions import tables_for  # imported late, so that the command starts quickly
    from cvu.parameters import Parameters

    return tables_for(score, name, Parameters.of(study=study, epsilon=epsilon, template=template, n_boot=n_boot))
