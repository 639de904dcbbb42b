"""Conditional visual evidence utility: a small core, and four optional tools.

The core has all that the paper needs: scenes (`study`), their scores (`backbones`, `scores`), the arithmetic of
utilities (`lattice`, `policies`, `bootstrap`), tables (`analysis`), and what a `notebook` shows (`display`, `plots`).

The tools are `models`, `evidence`, `photos` and `runner`. None is loaded until it is asked for.

Most analyses take these steps:

>>> from cvu import interval, per_scene, show, start
>>> run = start("siglip")  # a study with its scores
This run: ...
>>> utilities = run.utilities()  # {(backbone, mode): U[scene, state]}
>>> values = per_scene(utilities, lambda U: U[:, 0b001] - U[:, 0b000])  # any measure, for each scene
>>> table = interval(run.boot.mean(values), "delta")  # its mean, with an interval
>>> show(table, "colour_first", "What colour is worth at the start.")
What colour is worth at the start...

`analyse` gives all of the paper's tables in one call. `analyse_utilities` takes utilities from anywhere, and
`search_photos` makes them from a folder of photographs. `measure_utilities` gets them from any function, for few
calls, and `fit_planner` turns them into a policy that saves cost.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from cvu._io.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame
    from PIL.Image import Image

    from cvu import lattice, photos, plots, policies
    from cvu.bootstrap import Bootstrap, interval
    from cvu.evidence.measuring import measure_utilities
    from cvu.evidence.planning.judging import fit_planner
    from cvu.evidence.planning.planner import load_planner
    from cvu.evidence.reading import read_utilities
    from cvu.evidence.summary import analyse_utilities
    from cvu.experiment import Experiment, per_scene
    from cvu.notebook import conclude, parameters_in, say, show, show_figure, start
    from cvu.photos.search import search_photos

__all__ = [
    "Bootstrap", "Experiment", "InputError", "analyse", "analyse_utilities", "conclude", "fit_planner", "interval",
    "lattice", "load_planner", "measure_utilities", "parameters_in", "per_scene", "photos", "plots", "policies",
    "read_utilities", "say", "search_photos", "show", "show_figure", "start",
]  # fmt: skip

# Each is imported on first use. So the command starts quickly, and the core runs without the tools.
_LAZY = {
    "Bootstrap": "cvu.bootstrap:Bootstrap",
    "Experiment": "cvu.experiment:Experiment",
    "conclude": "cvu.notebook:conclude",
    "interval": "cvu.bootstrap:interval",
    "lattice": "cvu.lattice",
    "parameters_in": "cvu.notebook:parameters_in",
    "per_scene": "cvu.experiment:per_scene",
    "plots": "cvu.plots",
    "policies": "cvu.policies",
    "say": "cvu.notebook:say",
    "show": "cvu.notebook:show",
    "show_figure": "cvu.notebook:show_figure",
    "start": "cvu.notebook:start",
    # From the tools
    "analyse_utilities": "cvu.evidence.summary:analyse_utilities",
    "fit_planner": "cvu.evidence.planning.judging:fit_planner",
    "load_planner": "cvu.evidence.planning.planner:load_planner",
    "measure_utilities": "cvu.evidence.measuring:measure_utilities",
    "photos": "cvu.photos",
    "read_utilities": "cvu.evidence.reading:read_utilities",
    "search_photos": "cvu.photos.search:search_photos",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return resolve_name(_LAZY[name])
    raise AttributeError(f"module 'cvu' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__


def analyse(
    score: Callable[[Sequence["Image"], Sequence[str]], "ArrayLike"],
    *,
    name: str = "mine",
    study: str | Path | Mapping[str, Any] | None = None,
    epsilon: float = 0.05,
    template: str = "T1",
    n_boot: int = 10_000,
) -> dict[str, "DataFrame"]:
    """Run the paper's analyses on any model, and return its tables by the names that `cvu run` saves them under.

    `score(pictures, texts)` is called once, with every distinct crop and query. It returns their logits, with
    a row for each picture and a column for each text. Doubts about validity or scale are raised as warnings.

    >>> from cvu import analyse
    >>> def indifferent(pictures, texts):
    ...     return [[0.0] * len(texts)] * len(pictures)
    >>> analyse(indifferent, study={"scenes_per_regime": 5}, n_boot=100)["table1"].gamma.tolist()
    [0.0, 0.0]
    """
    from cvu.analysis import paper
    from cvu.experiment import Experiment
    from cvu.parameters import Parameters

    parameters = Parameters.of(backbones={name: score}, study=study, epsilon=epsilon, template=template, n_boot=n_boot)
    return paper.tables_and_verdicts(Experiment.load(parameters))
