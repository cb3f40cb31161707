"""Patch weights: how much a match of each patch of a photo says about the place.

Buses, kerbs and road markings match in look-alike views far away, while facades match only in
views just down the street. A gallery learns the difference from how its own views match each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossfix.arrays import Floats
from crossfix.encoders.encoder import Patches
from crossfix.matching.patches import match

FEWEST_SAMPLES = 100  # fewer would fit noise

# Both were chosen on London's tuning areas (benchmarks/accuracy.py).
_SPREAD = 0.45  # the standard deviation of the logarithm of the learned weight
_FALL_WITH_HEIGHT = 1.7  # how far that logarithm falls from the top of a picture to its bottom


@dataclass(frozen=True)
class TrainingSample:
    """One view's patch features, with the mean weight of each patch's matches near and far."""

    features: Floats
    near: Floats
    far: Floats

    @classmethod
    def of(
        cls, view: Patches, neighbours: Sequence[Patches], look_alikes: Sequence[Patches]
    ) -> TrainingSample:
        """Match a view with views of the same street, and with similar views from far away."""
        weights = np.zeros((len(neighbours) + len(look_alikes), len(view.cells)), np.float32)
        for row, matches in zip(weights, match(view, [*neighbours, *look_alikes]), strict=True):
            row[matches.patches] = matches.weights
        near, far = np.split(weights, [len(neighbours)])
        return cls(view.features, near.sum(axis=0) / max(len(near), 1), far.mean(axis=0))


@dataclass(frozen=True)
class PatchWeights:
    """A linear model of how distinctive a patch is."""

    direction: Floats  # along which patches get more distinctive, in standard deviations
    mean: Floats

    @classmethod
    def fit(cls, samples: Sequence[TrainingSample], width: int) -> PatchWeights:
        """Regress on the samples. With too few, only a patch's height will count."""
        if len(samples) < FEWEST_SAMPLES:
            return cls(*np.zeros((2, width), dtype=np.float32))
        features = np.concatenate([sample.features for sample in samples])
        near = np.concatenate([sample.near for sample in samples])
        far = np.concatenate([sample.far for sample in samples])
        gains = near / max(near.mean(), far.mean(), 1e-9) - 2 * far / max(far.mean(), 1e-9)
        centred = np.concatenate([s.features - s.features.mean(axis=0) for s in samples])
        direction = np.linalg.lstsq(centred.T @ centred, centred.T @ gains, rcond=1e-5)[0]
        direction /= (features @ direction).std() + 1e-12
        return cls(direction.astype(np.float32), features.mean(axis=0))

    def of(self, patches: Patches) -> Floats:
        """Weigh each patch. The score is capped, since no street view holds flood water."""
        distinctive = ((patches.features - self.mean) @ self.direction).clip(-2.5, 2)
        below_middle = patches.centres[:, 1] - 0.5
        return np.asarray(np.exp(_SPREAD * distinctive - _FALL_WITH_HEIGHT * below_middle))
