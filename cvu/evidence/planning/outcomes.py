"""What a policy gets and spends on the examples that judge it."""

import numpy as np
import pandas as pd

from cvu.bootstrap import Bootstrap
from cvu.evidence.table import Evidence
from cvu.parameters import Parameters


def outcomes(evidence: Evidence, condition: str, end: np.ndarray, costs: np.ndarray, price: float) -> pd.DataFrame:
    """A row for each judged example, from the state in which it stops. `accuracy` is a percentage."""
    utility, cost = evidence.U[condition][evidence.judged, end], evidence.graph.costs(costs)[end]
    table = {"net": utility - price * cost, "cues": evidence.graph.sizes[end], "cost": cost, "utility": utility}
    if evidence.correct:
        table["accuracy"] = 100 * evidence.correct[condition][evidence.judged, end]
    return pd.DataFrame(table)


def resampling(evidence: Evidence, parameters: Parameters) -> Bootstrap:
    return Bootstrap(parameters.n_boot, parameters.load_study().bootstrap_seed).over(evidence.clusters[evidence.judged])
