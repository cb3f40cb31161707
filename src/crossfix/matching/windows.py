"""Shortlist where a photo from the air may lie, with a 64-byte code for each window of ground.

A window's code holds the signs of the strongest cosine-transform coefficients of its features. A
photo gives the same coefficients for each pose that is tried, and their product with a code
approximates the correlation of the two grids at a thousandth of its cost.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from crossfix.arrays import Floats, Ints, normalize, top_k
from crossfix.matching import poses
from crossfix.matching.alignment import PhotoPatches

# Sides of 16 to 24 cells did equally well on Joplin's tuning photos, and 1,024 bits little better.
SIDE = 20  # cells
STRIDE = 2  # cells between the centres of windows
BITS = 512
_FREQUENCIES = 8  # along each side

Codes = NDArray[np.uint8]


@dataclass(frozen=True)
class WindowCoder:
    """Turns windows of ground into codes, and photos into queries for them."""

    coefficients: Ints  # which are kept, numbered by frequency down, frequency across and channel
    weights: Floats  # of each in a query

    @classmethod
    def fit(cls, squares: Iterable[Floats]) -> WindowCoder:
        """Keep the coefficients that vary most over some squares of the ground."""
        power = np.mean([(_transform(square) ** 2).mean(axis=0) for square in squares], axis=0)
        variances = np.outer(power.mean(axis=1), power.mean(axis=0)).ravel() + 1e-12
        kept = np.resize(top_k(variances, BITS), BITS)
        return cls(kept, (variances[kept] ** -0.25).astype(np.float32))

    def codes(self, square: Floats) -> Codes:
        """Encode every window in a square of ground, row by row."""
        transformed = _transform(square)
        signs = transformed.reshape(len(transformed), -1)[:, self.coefficients] > 0
        return np.packbits(signs, axis=1, bitorder="little")

    def queries(self, photo: PhotoPatches, cameras: Floats) -> Floats:
        """Describe the window at a photo's centre for poses shaped (headings, others, 7)."""
        parts = []
        for alike in cameras:
            x, y, weights = photo.on_ground(alike)
            features = photo.facing(alike[0, poses.HEADING])
            down, across = _cosines(y) * weights[:, None], _cosines(x)
            waves = (down[:, :, None] * across[:, None]).reshape(-1, len(features))
            parts.append((waves @ features).reshape(len(alike), -1)[:, self.coefficients])
        return normalize(np.concatenate(parts) * self.weights)


def nearest(queries: Floats, codes: Codes, count: int) -> tuple[Floats, Ints]:
    """Give the scores and numbers of the `count` codes that agree best with each query."""
    import faiss

    # Four signs are one entry of a fixed codebook, which lets FAISS scan with SIMD look-ups.
    index = faiss.IndexPQ(BITS, BITS // 4, 4, faiss.METRIC_INNER_PRODUCT)
    signs = np.array(list(product([-1, 1], repeat=4)), np.float32)[:, ::-1]
    faiss.copy_array_to_vector(np.tile(signs.ravel(), BITS // 4), index.pq.centroids)
    index.is_trained = True
    index.add_sa_codes(codes)
    faiss.omp_set_num_threads(1)  # for this thread, since photos are searched side by side
    scan: Any = faiss.IndexPQFastScan  # whose stubs lack this constructor
    scores, numbers = scan(index).search(queries, min(count, len(codes)))
    return scores, numbers


def _transform(square: Floats) -> Floats:
    """Give the coefficients of a square's windows, shaped (windows, frequencies, channels)."""
    waves = _cosines(np.arange(SIDE, dtype=np.float32) + 0.5 - SIDE / 2)
    length, channels = square.shape[1:]
    starts = sliding_window_view(np.eye(length, dtype=np.float32), SIDE, axis=1)[:, ::STRIDE]
    placed = (starts @ waves.T).reshape(length, -1).T  # every wave at every start
    both = placed @ np.tensordot(placed, square, axes=1)
    count = len(placed) // _FREQUENCIES
    both = both.reshape(count, _FREQUENCIES, count, _FREQUENCIES, channels).swapaxes(1, 2)
    return np.asarray(both.reshape(count * count, -1, channels))


def _cosines(offsets: Floats) -> Floats:
    """Evaluate the transform's waves at offsets from a window's centre: (..., waves, offsets)."""
    along = offsets[..., None, :] / SIDE + 0.5
    waves = np.cos(np.pi * np.arange(_FREQUENCIES, dtype=np.float32)[:, None] * along)
    waves[..., 0, :] *= 0.5**0.5
    return np.asarray(waves * ((along > 0) & (along < 1)))
