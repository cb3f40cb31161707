"""Which kinds of patch tell places apart, learnt from how a gallery's views match each other.

Buses, kerbs and road markings match in look-alikes far away. Facades match just down the street.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from crossfix.arrays import Floats, best, spread
from crossfix.encoders.encoder import Patches
from crossfix.gallery.codebook import unpack
from crossfix.gallery.index import Index
from crossfix.gallery.matching import match
from crossfix.gallery.store import Store
from crossfix.gallery.vectors import Vectors
from crossfix.geo import nearby
from crossfix.work import on_cores

_SAMPLE = 384  # views
_FEWEST = 100  # of them with look-alikes; fewer would teach noise
_NEIGHBOURS, _NEIGHBOUR_METRES = 3, (15, 45)  # a closer one shows the same traffic
_LOOK_ALIKES, _LOOK_ALIKE_METRES = 12, 100
_STRENGTH = 0.45  # the standard deviation of the log of a patch's trust
_LOW = 1.7  # by how much that log falls from the top of a picture to its bottom


@dataclass(frozen=True)
class Trust:
    direction: Floats  # along which patches get more telling, in standard deviations
    mean: Floats

    @classmethod
    def fit(cls, store: Store, index: Index, vectors: Vectors) -> "Trust":
        rows = spread(len(index), _SAMPLE).tolist() if len(index) >= _FEWEST else []
        lessons = [one for one in on_cores(partial(_lesson, store, index, vectors), rows) if one]
        if len(lessons) < _FEWEST:
            width = _patches(store, index, [0])[0].features.shape[1]
            return cls(*np.zeros((2, width), dtype=np.float32))
        features, near, far = (np.concatenate(part) for part in zip(*lessons, strict=True))
        gains = near / max(near.mean(), far.mean(), 1e-9) - 2 * far / max(far.mean(), 1e-9)
        mean = features.mean(axis=0)
        within = np.concatenate([some - some.mean(axis=0) for some, _, _ in lessons])
        direction = np.linalg.lstsq(within.T @ within, within.T @ gains, rcond=1e-5)[0]
        return cls((direction / ((features @ direction).std() + 1e-12)).astype(np.float32), mean)

    def of(self, patches: Patches) -> Floats:
        """A weight for each patch. What no street view holds, such as flood water, is capped."""
        telling = ((patches.features - self.mean) @ self.direction).clip(-2.5, 2)
        return np.asarray(np.exp(_STRENGTH * telling - _LOW * (patches.centres[:, 1] - 0.5)))


def _lesson(
    store: Store, index: Index, vectors: Vectors, row: int
) -> tuple[Floats, Floats, Floats] | None:
    """A view's patch features, and the mean weight of their matches nearby and far away."""
    close, away = nearby(index.xyz, index.xyz[row], _LOOK_ALIKE_METRES)
    neighbours = close[(away > _NEIGHBOUR_METRES[0]) & (away <= _NEIGHBOUR_METRES[1])]
    if len(index) - len(close) < _LOOK_ALIKES:
        return None
    cosines = vectors.cosines(vectors[row][0], np.ones(len(index), bool), neighbours)[:, 0]
    near = neighbours[np.argsort(-cosines[neighbours])[:_NEIGHBOURS]]
    cosines[close] = -np.inf
    view, *others = _patches(store, index, [row, *near, *best(cosines, _LOOK_ALIKES)])
    weights = np.zeros((len(others), len(view.cells)), dtype=np.float32)
    for one, matches in zip(weights, match(view, others), strict=True):
        one[matches.patches] = matches.weights
    nearby_mean = weights[: len(near)].sum(axis=0) / max(len(near), 1)
    return view.features, nearby_mean, weights[len(near) :].mean(axis=0)


def _patches(store: Store, index: Index, rows: list[int]) -> list[Patches]:
    return [unpack(view.features) for view in store.views_by_id(index.views[rows])]
