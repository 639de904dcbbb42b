"""The scene bootstrap.

Its input has a row for each scene and a column for each quantity, so that everything measured on one scene
moves together. Its output, *draws*, has a row for each resample, after row 0 for the scenes as they are.
Any statistic is plain arithmetic on draws, and `interval` summarises it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from cvu._io.errors import InputError
from cvu.lattice import TIE

N_SCENES = "n_scenes"  # in the `attrs` of a table of scenes. A count, as arithmetic can pass attrs on to draws.
FEWEST_CLUSTERS = 10  # with fewer, resampling them misses the truth too often
_CHUNK = 1_000_000  # weights made at once
_FEWEST = 64  # resamples in a chunk. Each chunk reads all the values, so thinner ones would make the time quadratic.
_DRAWS = 50_000_000  # draws held at once by `in_parts`
_KEEP = 100_000_000  # a weight matrix up to this size is kept for the next table


@dataclass(frozen=True)
class Bootstrap:
    """Resamples the scenes `n_boot` times.

    The same seed gives the same resamples, so you can subtract two columns of draws to get a paired difference.

    >>> import pandas as pd
    >>> from cvu import Bootstrap
    >>> values = pd.DataFrame({"a": [1.0, 2.0, 6.0], "b": [0.0, 1.0, 5.0]})
    >>> draws = Bootstrap(n_boot=100, seed=0).mean(values)
    >>> set((draws["a"] - draws["b"]).round(9))
    {1.0}
    """

    n_boot: int
    seed: int
    strata: np.ndarray | None = None
    clusters: np.ndarray | None = None

    def within(self, strata: np.ndarray) -> "Bootstrap":
        """Resample inside each stratum, so that their sizes stay as designed."""
        return replace(self, strata=strata)

    def over(self, clusters: np.ndarray) -> "Bootstrap":
        """Resample whole clusters, for scenes that are not independent."""
        return replace(self, clusters=clusters)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """`values[scene, ...]` summed over each resample: `[1 + n_boot, ...]`.

        A resample is a row of weights, which say how often each scene is drawn. So its sums are one matrix product.
        """
        flat = values.reshape(len(values), -1).astype(float, copy=False)
        strata = np.zeros(len(flat), int) if self.strata is None else np.unique(self.strata, return_inverse=True)[1]
        draws = np.zeros((1 + self.n_boot, flat.shape[1]))
        draws[0] = flat.sum(0)
        for stratum in range(strata.max() + 1):
            rows = flat[strata == stratum]
            if self.clusters is not None:
                clusters = pd.DataFrame(rows, copy=False).groupby(self.clusters[strata == stratum])
                rows = clusters.sum(skipna=False).to_numpy()
            if not rows.any():
                continue
            start = 1
            for weights in _weights(self.seed, stratum, len(rows), self.n_boot):
                draws[start : start + len(weights)] += weights @ rows
                start += len(weights)
        return draws.reshape(-1, *values.shape[1:])

    def ratio(self, numerator: pd.DataFrame, denominator: pd.DataFrame | np.ndarray) -> pd.DataFrame:
        """Draws `[1 + n_boot, column]` of sum over sum. The denominator has one column, or the numerator's."""
        sums = self.sums(np.column_stack([numerator, denominator]))
        above, below = sums[:, : numerator.shape[1]], sums[:, numerator.shape[1] :]
        with np.errstate(invalid="ignore", divide="ignore"):
            above /= below.copy()  # in place, to save memory. Both are views of `sums`.
        return pd.DataFrame(above, columns=numerator.columns, copy=False)

    def mean(self, values: pd.DataFrame, among: np.ndarray | None = None) -> pd.DataFrame:
        """Draws of the mean of `values[scene, column]`, as `[1 + n_boot, column]`. The first row is the estimate.

        If you give the mask `among[scene]`, only those scenes count.

        >>> import pandas as pd
        >>> from cvu import Bootstrap
        >>> draws = Bootstrap(n_boot=100, seed=0).mean(pd.DataFrame({"gain": [1.0, 2.0, 6.0]}))
        >>> draws.shape, float(draws["gain"][0])
        ((101, 1), 3.0)
        """
        weight = np.ones(len(values)) if among is None else np.asarray(among)
        counted = np.broadcast_to(weight[:, None] != 0, values.shape)  # a NaN in another scene does no harm
        return self.ratio(values.where(counted, 0) * weight[:, None], weight)

    def contrast(self, values: pd.DataFrame, positive: np.ndarray) -> pd.DataFrame:
        """Draws `[1 + n_boot, column]` of the mean where `positive[scene]`, minus the mean over the other scenes.

        The two kinds are resampled apart, in place of any strata from `within`, so that each keeps its size.

        >>> import numpy as np
        >>> import pandas as pd
        >>> from cvu import Bootstrap
        >>> reverses = pd.DataFrame({"model": [100, 100, 100, 0]})
        >>> float(Bootstrap(n_boot=100, seed=0).contrast(reverses, np.array([True, True, False, False]))["model"][0])
        50.0
        """
        positive = np.asarray(positive, bool)
        stratified = self.within(positive)
        return stratified.mean(values, positive) - stratified.mean(values, ~positive)

    def in_parts(self, summarise: Callable[..., pd.DataFrame], *values: pd.DataFrame) -> pd.DataFrame:
        """`summarise(*values)`, which gives a row for each column, with only some columns' draws in memory at once."""
        step = max(1, _DRAWS // (self.n_boot * len(values)))
        starts = range(0, values[0].shape[1], step)
        parts = [summarise(*(each.iloc[:, start : start + step] for each in values)) for start in starts]
        return pd.concat(parts, ignore_index=True)


def _weights(seed: int, stratum: int, n: int, n_boot: int) -> Iterable[np.ndarray]:
    """Chunks of `[resample, scene]`: how often each scene is drawn."""
    draw = _kept_weights if n * n_boot <= _KEEP else _draw_weights
    return draw(seed, stratum, n, n_boot)


def _draw_weights(seed: int, stratum: int, n: int, n_boot: int) -> Iterator[np.ndarray]:
    rng, step = np.random.RandomState([seed % 2**32, stratum]), max(_FEWEST, _CHUNK // n)
    for start in range(0, n_boot, step):
        weights = np.empty((min(step, n_boot - start), n), np.uint8)  # no scene is ever drawn 256 times
        for part in np.array_split(weights, min(len(weights), math.ceil(weights.size / _CHUNK))):
            drawn = rng.randint(n, size=part.shape)
            drawn += n * np.arange(len(part))[:, None]  # a range for each resample, so one bincount does them all
            part[:] = np.bincount(drawn.ravel(), minlength=part.size).reshape(part.shape)
        yield weights


@lru_cache(maxsize=16)
def _kept_weights(seed: int, stratum: int, n: int, n_boot: int) -> list[np.ndarray]:
    return list(_draw_weights(seed, stratum, n, n_boot))


def interval(
    draws: pd.DataFrame | pd.Series,
    name: str,
    *,
    level: float = 95,
    prefix: str = "",
    trials: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
) -> pd.DataFrame:
    """Turn `draws[1 + n_boot, column]` into a table of estimates with their intervals.

    Each column of draws becomes a row, with its labels, the estimate under `name`, and `low` and `high`. `level` is a
    percentage. `prefix` goes before `low` and `high`, for a table with several intervals.

    Two cases need more than the resamples. If all scenes agree, so do all resamples. So if the draws are percentages,
    give the number of independent `trials`, and a 0 or a 100 gets the exact interval of Clopper and Pearson. And
    resamples of few `clusters` vary too little. Give their number, and the interval widens as Student's does, or is
    left out if there are under ten.

    >>> import pandas as pd
    >>> from cvu import Bootstrap, interval
    >>> values = pd.DataFrame({"mine": [0.0, 1.0] * 50}).rename_axis(columns="policy")
    >>> interval(Bootstrap(n_boot=1000, seed=0).mean(values), "gain").round(1)
      policy  gain  low  high
    0   mine   0.5  0.4   0.6
    """
    if draws.attrs.get(N_SCENES) == len(draws):
        raise InputError("interval takes draws, and these rows are scenes. Use interval(run.boot.mean(values), …).")
    if not 1 <= level <= 100:
        raise InputError(f"level should be a percentage, such as 95 (got {level}).")
    if isinstance(draws, pd.Series):  # one column, which needs no label
        table = interval(draws.to_frame("_"), name, level=level, prefix=prefix, trials=trials, clusters=clusters)
        return table.iloc[:, -3:]
    values = draws.to_numpy()
    estimate = values[0]
    low, high = _percentiles(values[1:], level)
    if clusters is not None:
        low, high = (_widened(end, values, level, clusters) for end in (low, high))
    if trials is not None:
        reach, has_interval = exact_reach(trials, level), ~np.isnan(low)
        low = np.where(has_interval & (estimate > 100 - TIE), 100 - reach, low)
        high = np.where(has_interval & (estimate < TIE), reach, high)
    return labels(draws).assign(**{name: estimate, f"{prefix}low": low, f"{prefix}high": high})


def _percentiles(resamples: np.ndarray, level: float) -> np.ndarray:
    """`[resample, column]` → the `[low or high, column]` ends of its middle `level` percent."""
    is_missing = np.isnan(resamples)
    is_defined = ~is_missing.all(0)  # an empty group has no mean
    percentile = np.nanpercentile if is_missing.any() else np.percentile  # the second is much faster
    ends = np.full((2, resamples.shape[1]), np.nan)
    if is_defined.any():
        wanted = [50 - level / 2, 50 + level / 2]
        ends[:, is_defined] = percentile(resamples.T[is_defined], wanted, axis=1, overwrite_input=True)
    return ends


def _widened(end: np.ndarray, draws: np.ndarray, level: float, clusters: ArrayLike) -> np.ndarray:
    """One end of an interval, moved out by the ratio of Student's quantile to the normal one."""
    estimate, tail = draws[0], 0.5 - level / 200
    widened = estimate + (end - estimate) * critical_value(tail, clusters) / -ndtri(tail)
    return widened.clip(np.fmin.reduce(draws), np.fmax.reduce(draws))  # so that a rate stays a rate


def exact_reach(trials: ArrayLike, level: float = 95) -> np.ndarray:
    """The highest percentage that is compatible with no success in so many trials."""
    return 100 - 100 * (0.5 - level / 200) ** (1 / np.maximum(trials, 1))


def effective_number(clusters: np.ndarray, weights: ArrayLike | None = None) -> float:
    """Kish's effective number of clusters, from `clusters[example]`. Beside a large one, small ones count for little.

    >>> effective_number(np.array([0, 0, 1, 1])), effective_number(np.array([0, 0, 0, 1]))
    (2.0, 1.6)
    """
    sizes = np.bincount(clusters, weights).astype(float)
    return float(sizes.sum() ** 2 / (sizes @ sizes or 1))


def critical_value(tail: float, clusters: ArrayLike) -> np.ndarray:
    """How many of the bootstrap's SDs chance exceeds with probability `tail`. NaN if the clusters are too few."""
    n = np.where(np.greater_equal(clusters, FEWEST_CLUSTERS), clusters, np.nan)
    return -stdtrit(n - 1, tail) * np.sqrt(n / (n - 1))


def labels(frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each column of the frame, with its labels, such as `backbone` and `mode`."""
    return frame.columns.to_frame(index=False)
