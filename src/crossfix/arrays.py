"""Array types and the few operations that every stage needs."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]


def unit(vectors: Floats) -> Floats:
    """Scale the last axis to length one. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    scaled: Floats = vectors / np.maximum(lengths, 1e-12)[..., None]
    return scaled


def spread(count: int, most: int) -> Ints:
    """At most `most` indexes, evenly spaced from 0 to `count` - 1."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def best(scores: Floats, count: int) -> Ints:
    """Indexes of the `count` highest scores on the last axis, highest first."""
    count = min(count, scores.shape[-1])
    chosen = np.argpartition(-scores, count - 1, axis=-1)[..., :count]
    order = np.argsort(-np.take_along_axis(scores, chosen, axis=-1), axis=-1, kind="stable")
    return np.take_along_axis(chosen, order, axis=-1)
