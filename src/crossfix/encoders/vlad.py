"""Aggregate a view's patches into one vector with VLAD, partly whitened on the gallery."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossfix.arrays import Floats, Ints, kmeans, memberships, normalize

DIMENSIONS = 512
_CENTRES = 64
_PATCHES_FOR_CENTRES = 30_000
# Full whitening, 0.5, raises noise as high as the signal. London's tuning areas chose half of it.
_WHITENING = 0.25


@dataclass(frozen=True)
class Vlad:
    """The codebook of centres, and the PCA projection that shortens the residuals."""

    centres: Floats
    mean: Floats
    weights: Ints  # the projection in 8 bits, which is a quarter of the size on disk
    steps: Floats

    @classmethod
    def fit[View](cls, views: Sequence[View], features: Callable[[View], Floats]) -> Vlad:
        """Fit on a sample of views. `features` unpacks one view at a time, to save memory."""
        from scipy.linalg import eigh  # NumPy's takes three times the memory

        per_view = max(1, _PATCHES_FOR_CENTRES // len(views))
        rng = np.random.default_rng(0)
        sample = [rng.permutation(features(view))[:per_view].copy() for view in views]
        centres = kmeans(np.concatenate(sample), _CENTRES)

        rows = (aggregate(features(view), centres) for view in views)
        residuals: Floats = np.fromiter(rows, f"({centres.size},)f4", len(views))
        mean = residuals.mean(axis=0)
        residuals -= mean
        # There are fewer views than numbers in each, so the Gram matrix is the cheaper way in.
        kept = min(DIMENSIONS, max(1, len(views) - 1))
        largest = len(views) - kept, len(views) - 1
        gram = (residuals @ residuals.T).astype(float).T
        variances, mixes = eigh(gram, subset_by_index=largest, overwrite_a=True)
        scales = np.maximum(variances, 1e-3) ** (0.5 + _WHITENING)
        projection = residuals.T @ (mixes / scales).astype(np.float32)
        steps = np.abs(projection).max(axis=0) / 127 + np.float32(1e-12)
        return cls(centres, mean, (projection / steps).round().astype(np.int8), steps)

    @cached_property
    def projection(self) -> Floats:
        return np.asarray(self.weights * self.steps)

    def vectors(self, views: Iterable[Floats]) -> Floats:
        residuals = np.stack([aggregate(view, self.centres) for view in views])
        return normalize((residuals - self.mean) @ self.projection)


def aggregate(patches: Floats, centres: Floats) -> Floats:
    """Sum the residuals of each centre's patches, and normalise each sum and then the whole."""
    members = memberships(patches, centres)
    sums = members.T @ patches - members.sum(axis=0)[:, None] * centres
    return normalize(normalize(sums).ravel())
