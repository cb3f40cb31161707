"""Compress patch features: whiten them, and quantise each number to two bits."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossfix.arrays import Floats, Ints, normalize
from crossfix.encoders.encoder import Patches

DIMENSIONS = 96  # 128 and 160 gained under a point on London's tuning areas
DRIFT_EVERY = 4  # one in so many views is encoded again, to measure its drift

_OTHER_NOISE = 0.5  # in every direction, as a share of the mean drift
# The four levels that lose least of a standard normal variable, and the steps between them.
_LEVELS = np.array([-1.51, -0.453, 0.453, 1.51], dtype=np.float32)
_STEPS = [-0.98, 0, 0.98]
_SHIFTS = np.array([0, 2, 4, 6], dtype=np.uint8)
_LEVELS_OF_BYTE = _LEVELS[(np.arange(256)[:, None] >> _SHIFTS) & 3]


@dataclass(frozen=True)
class PatchCompressor:
    """A whitening projection, fitted on a gallery's own patches, and a two-bit quantiser."""

    mean: Floats
    projection: Floats

    @classmethod
    def fit(cls, features: Floats, drifts: Sequence[Floats] = ()) -> PatchCompressor:
        """Whiten the directions in which the patches vary most.

        Directions with large `drifts` (see `Encoder.drift`) are avoided. They encode where in the
        frame a patch lies, which makes all streets that one camera took look alike.
        """
        from scipy.linalg import eigh

        mean = features.mean(axis=0)
        centred, width = features - mean, len(mean)
        drift = sum((changes.T @ changes for changes in drifts), np.zeros((width, width)))
        noise = drift * width / (np.trace(drift) + 1e-12) + _OTHER_NOISE * np.eye(width)
        variances, directions = eigh((centred.T @ centred / len(centred)).astype(float), noise)
        kept = min(DIMENSIONS, width // 4 * 4)
        whitening = directions[:, -kept:] / np.sqrt(
            variances[-kept:] + 1e-6 * variances[-1] + 1e-12
        )
        return cls(mean, _randomly_rotated(whitening))

    @cached_property
    def basis(self) -> str:
        """A name for the projection. Only features with the same basis can be compared."""
        return "patches-" + hashlib.sha256(self.projection.tobytes()).hexdigest()[:16]

    def project(self, patches: Patches) -> Patches:
        """Whiten the features and scale them to length one, without quantising them."""
        features = normalize((patches.features - self.mean) @ self.projection)
        return Patches(features, patches.cells, patches.grid)

    def pack(self, patches: Patches) -> bytes:
        """Serialise: columns, rows, the count and each cell as 16-bit numbers, then the codes."""
        features = self.project(patches).features
        head = np.array([*patches.grid, len(patches.cells), *patches.cells], dtype="<u2")
        return head.tobytes() + quantise(features * np.sqrt(features.shape[1]))


def unpack(data: bytes) -> Patches:
    """Read what `PatchCompressor.pack` wrote. The features have length one."""
    columns, rows, count = np.frombuffer(data, "<u2", 3).tolist()
    cells = np.frombuffer(data, "<u2", count, offset=6)
    codes = np.frombuffer(data, np.uint8, offset=6 + 2 * count)
    return Patches(normalize(dequantise(codes.reshape(count, -1))), cells, (columns, rows))


def quantise(numbers: Floats) -> bytes:
    """Keep two bits of each number, given that they have a deviation of about one."""
    codes = np.digitize(numbers, _STEPS).astype(np.uint8)
    return bytes((codes.reshape(-1, 4) << _SHIFTS).sum(axis=1, dtype=np.uint8))


def dequantise(codes: Ints) -> Floats:
    """Turn each byte on the last axis back into four numbers."""
    return np.asarray(_LEVELS_OF_BYTE.take(codes, axis=0).reshape(*codes.shape[:-1], -1))


def _randomly_rotated(projection: Floats) -> Floats:
    """Spread the information evenly over the numbers, so that coarse codes lose least."""
    size = projection.shape[1]
    rotation, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((size, size)))
    return np.asarray(projection @ rotation, dtype=np.float32)
