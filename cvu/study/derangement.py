"""Controls that break the link between a scene and its query."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from cvu.study.scenes import Scenes
from cvu.study.settings import Stream, Study


def donors(study: Study, scenes: Scenes) -> np.ndarray | None:
    """`[scene]`: a permutation that gives each scene a query whose conjunction it lacks, or None if there is none.

    Reshuffling would almost never find one. So each scene is assigned a conjunction that it lacks, where each
    conjunction takes as many scenes as ask for it.
    """
    rng, n = study.rng(Stream.DERANGEMENT), len(scenes)
    distinct, asked_among_distinct = np.unique(_conjunctions(study, scenes.query), return_inverse=True)
    # The solver prefers low node numbers. So the scenes go in a random order, and the conjunctions get random numbers.
    order = rng.permutation(n)
    number = rng.permutation(len(distinct))
    conjunctions = distinct[np.argsort(number)]  # [number]
    asked = number[asked_among_distinct]  # [scene]
    is_present = np.zeros((n, np.prod(study.n_values)), bool)
    is_present[np.arange(n)[:, None], _conjunctions(study, scenes.values[order])] = True
    received = _assign(~is_present[:, conjunctions], capacity=np.bincount(asked))
    if received is None:
        return None

    # Sorted by conjunction, the scenes that receive one line up with those that ask for it.
    shuffled = rng.permutation(n)
    receivers = order[np.argsort(received, kind="stable")]
    donor = np.empty(n, int)
    donor[receivers] = shuffled[np.argsort(asked[shuffled], kind="stable")]
    return donor


def _conjunctions(study: Study, values: np.ndarray) -> np.ndarray:
    return np.ravel_multi_index(tuple(values.T), study.n_values).T


def _assign(is_allowed: np.ndarray, capacity: np.ndarray) -> np.ndarray | None:
    """A column for each row, where `is_allowed[row, column]`, and with at most `capacity[column]` rows in each.

    It is a maximum flow: source → row → column → sink.
    """
    n_rows, n_columns = is_allowed.shape
    rows, columns = np.arange(n_rows), n_rows + np.arange(n_columns)  # as nodes
    source, sink = n_rows + n_columns, n_rows + n_columns + 1
    row, column = np.nonzero(is_allowed)
    tails = np.concatenate([np.full(n_rows, source), rows[row], columns], dtype=np.int32)
    heads = np.concatenate([rows, columns[column], np.full(n_columns, sink)], dtype=np.int32)
    capacities = np.concatenate([np.ones(n_rows + len(row), int), capacity], dtype=np.int32)
    result = maximum_flow(sparse.csr_array((capacities, (tails, heads)), shape=(sink + 1, sink + 1)), source, sink)
    if result.flow_value < n_rows:
        return None
    return result.flow[:n_rows, n_rows:source].argmax(axis=1).ravel()


def deranged(study: Study, scenes: Scenes) -> Scenes | None:
    """The paper's control: each scene is asked another scene's query."""
    donor = donors(study, scenes)
    return None if donor is None else scenes.asking(scenes.query[donor])


def misdirected(study: Study, scenes: Scenes) -> Scenes:
    """A harder control: the query names another object that *is* in the scene."""
    candidates = study.candidates
    step = study.rng(Stream.MISDIRECTION).randint(1, candidates, size=len(scenes))
    return scenes.asking(scenes.aiming_at((scenes.target + step) % candidates).query)
