"""Array types, and the few array operations that several packages need."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]
Arrays = Mapping[str, NDArray[Any]]


def normalize(vectors: Floats) -> Floats:
    """Scale the last axis to length one. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    scaled: Floats = vectors / np.maximum(lengths, 1e-12)[..., None]
    return scaled


def kmeans(vectors: Floats, count: int) -> Floats:
    """Find `count` cluster centres. The same vectors always give the same centres."""
    import faiss

    clustering = faiss.Kmeans(vectors.shape[1], count, niter=10, min_points_per_centroid=1)
    clustering.train(vectors.astype(np.float32, copy=False))
    return np.asarray(clustering.centroids)


def memberships(vectors: Floats, centres: Floats) -> Floats:
    """Assign each vector to its nearest centre, as a one-hot row."""
    nearest = (vectors @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
    return np.asarray(np.eye(len(centres), dtype=np.float32)[nearest])


def evenly_spaced(count: int, most: int) -> Ints:
    """Choose at most `most` indexes, evenly spaced from 0 to `count` - 1."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def top_k(scores: Floats, count: int) -> Ints:
    """Give the indexes of the `count` highest scores on the last axis, highest first."""
    width = scores.shape[-1]
    count = min(count, width)
    if scores.ndim == 2 and len(scores) > 1 and scores.size > 2**22:  # keep temporaries small
        return np.concatenate([top_k(half, count) for half in np.array_split(scores, 2)])
    if scores.ndim == 2 and 0 < 64 * count <= width:
        # Deal the columns into groups. The highest scores lie in the groups with the highest tops.
        size = int(np.sqrt(width / count))
        groups = width // size
        tops = np.fmax.reduce(scores[:, : size * groups].reshape(-1, size, groups), axis=1)
        members = top_k(tops, count)[:, :, None] + groups * np.arange(size)
        spare = np.tile(np.arange(size * groups, width), (len(scores), 1))
        shortlist = np.hstack([members.reshape(-1, count * size), spare])
        chosen = top_k(np.take_along_axis(scores, shortlist, axis=1), count)
        return np.take_along_axis(shortlist, chosen, axis=1)
    chosen = np.argpartition(-scores, count - 1, axis=-1)[..., :count]
    order = np.argsort(-np.take_along_axis(scores, chosen, axis=-1), axis=-1, kind="stable")
    return np.take_along_axis(chosen, order, axis=-1)
