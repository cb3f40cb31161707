"""Resample photos without copying them: a resample is only how often each photo counts."""

import math
import warnings
from collections.abc import Iterator
from itertools import islice

import numpy as np

from crossfix.arrays import Floats, Ints

RESAMPLES = 1000
MAX_RESAMPLES = 100_000

_AT_ONCE = 250  # resamples, so that memory does not grow with resamples times photos


def draws(photos: int, resamples: int, seed: int) -> Iterator[Ints]:
    """The photos of each resample."""
    rng = np.random.default_rng(seed)
    return (rng.integers(photos, size=photos) for _ in range(resamples))


def totals(values: Floats, resamples: int = RESAMPLES, seed: int = 0) -> Floats:
    """Sums over the first axis, the photos: of the sample itself, then of each resample."""
    photos, size = len(values), math.prod(values.shape[1:])
    # Single precision is exact for whole numbers below 2**24, which is two million photos here.
    flat = values.reshape(photos, size).astype(np.float32)
    counts = (np.bincount(drawn, minlength=photos) for drawn in draws(photos, resamples, seed))
    sums = [np.ones((1, photos), np.float32) @ flat]
    while some := list(islice(counts, _AT_ONCE)):
        sums.append(np.array(some, np.float32) @ flat)
    return np.concatenate(sums, dtype=float).reshape(-1, *values.shape[1:])


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return above / np.where(below == 0, np.nan, below)


def estimate(figures: Floats) -> tuple[Floats, Floats, Floats]:
    """The sample's own figures, and the ends of the middle 95% of the resamples that have one."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN slice")
        low, high = np.nanpercentile(figures[1:], [2.5, 97.5], axis=0)
    return figures[0], low, high
