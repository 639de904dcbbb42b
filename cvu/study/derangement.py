"""Controls that break the link between a scene and its query."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from cvu.study.scenes import Scenes
from cvu.study.settings import Study


def donors(study: Study, scenes: Scenes) -> np.ndarray | None:
    """A permutation that gives each scene a query whose conjunction it lacks, or None if there is none.

    Reshuffling would almost never find one. A maximum flow does: source → scene → absent conjunction → sink,
    where each conjunction takes as many scenes as it has queries.
    """
    rng = np.random.RandomState([study.seed, 1])
    n = len(scenes)
    kinds, asked = np.unique(np.ravel_multi_index(tuple(scenes.query.T), study.n_values), return_inverse=True)
    # The solver prefers low node numbers, so both sides are shuffled.
    order, label = rng.permutation(n), rng.permutation(len(kinds))
    kinds, asked = kinds[np.argsort(label)], label[asked]
    present = np.zeros((n, np.prod(study.n_values)), bool)
    present[np.arange(n)[:, None], np.ravel_multi_index(tuple(scenes.values[order].T), study.n_values).T] = True
    scene, kind = np.nonzero(~present[:, kinds])

    source, sink = n + len(kinds), n + len(kinds) + 1
    tails = np.r_[np.full(n, source), scene, n + np.arange(len(kinds))].astype(np.int32)
    heads = np.r_[np.arange(n), n + kind, np.full(len(kinds), sink)].astype(np.int32)
    capacity = np.r_[np.ones(n + len(scene)), np.bincount(asked)].astype(np.int32)
    result = maximum_flow(sparse.csr_array((capacity, (tails, heads)), shape=(sink + 1,) * 2), source, sink)
    if result.flow_value < n:
        return None

    received = result.flow[:n, n:source].argmax(axis=1).ravel()
    shuffled = rng.permutation(n)
    donor = np.empty(n, int)
    donor[order[np.argsort(received, kind="stable")]] = shuffled[np.argsort(asked[shuffled], kind="stable")]
    return donor


def deranged(study: Study, scenes: Scenes) -> Scenes | None:
    """The paper's control: each scene is asked another scene's query."""
    donor = donors(study, scenes)
    return None if donor is None else scenes.asking(scenes.query[donor])


def misdirected(study: Study, scenes: Scenes) -> Scenes:
    """A harder control: the query names another object that *is* in the scene."""
    candidates = study.candidates
    step = np.random.RandomState([study.seed, 2]).randint(1, candidates, size=len(scenes))
    return scenes.asking(scenes.aiming_at((scenes.target + step) % candidates).query)
