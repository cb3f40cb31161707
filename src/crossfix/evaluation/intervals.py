"""95% confidence intervals: Wilson's for a proportion, and the bootstrap for other statistics."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from crossfix.arrays import Floats, Ints

RESAMPLES = 1000
MAX_RESAMPLES = 100_000

_Z = 1.959964  # the normal quantile of a two-sided 95% interval
_RESAMPLES_PER_BATCH = 250  # keeps memory from growing with resamples times photos


@dataclass(frozen=True)
class Rate:
    """A proportion: `hits` out of `n` trials."""

    hits: int
    n: int

    @classmethod
    def of(cls, outcomes: ArrayLike) -> Rate:
        """Count the true values among `outcomes`."""
        return cls(int(np.count_nonzero(outcomes)), int(np.size(outcomes)))

    @property
    def percent(self) -> float:
        return 100 * self.hits / self.n if self.n else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, in percent."""
        if not self.n:
            return math.nan, math.nan
        centre = self.hits + _Z**2 / 2
        margin = _Z * math.sqrt(self.hits * (self.n - self.hits) / self.n + _Z**2 / 4)
        total = self.n + _Z**2
        return 100 * max((centre - margin) / total, 0), 100 * min((centre + margin) / total, 1)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.percent:.1f} ({low:.1f}–{high:.1f})" if self.n else "none"


def resample_indices(photos: int, resamples: int, seed: int) -> Iterator[Ints]:
    """Yield the indices of the photos in each bootstrap resample."""
    rng = np.random.default_rng(seed)
    return (rng.integers(photos, size=photos) for _ in range(resamples))


def bootstrap_sums(values: Floats, resamples: int = RESAMPLES, seed: int = 0) -> Floats:
    """Sum `values` over its first axis, the photos, for the sample and for each resample.

    Row 0 of the result is the sample's own sum. A resample is only a count for each photo, so
    many resamples are summed in one matrix product and no photo is copied.
    """
    photos = len(values)
    # Single precision is exact for whole numbers below 2**24, which is two million photos here.
    flat = values.reshape(photos, math.prod(values.shape[1:])).astype(np.float32)
    counts = (
        np.bincount(indices, minlength=photos)
        for indices in resample_indices(photos, resamples, seed)
    )
    sums = [np.ones((1, photos), np.float32) @ flat]
    while batch := list(islice(counts, _RESAMPLES_PER_BATCH)):
        sums.append(np.array(batch, np.float32) @ flat)
    return np.concatenate(sums, dtype=float).reshape(-1, *values.shape[1:])


def percentile_interval(statistics: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the sample's statistic, and the low and high ends of its 95% interval.

    Row 0 is the sample's and the other rows are the resamples'. Undefined values are skipped.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN slice")
        low, high = np.nanpercentile(statistics[1:], [2.5, 97.5], axis=0)
    return statistics[0], low, high


def divide_or_nan(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, giving NaN where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
