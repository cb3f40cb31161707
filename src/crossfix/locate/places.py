"""Group scored rows into distinct places."""

from dataclasses import dataclass

import numpy as np

from crossfix.arrays import Floats, Ints, top_k
from crossfix.geo import EARTH_RADIUS, metres
from crossfix.locate.fusion import TEMPERATURE

APART = 50  # metres between any two places that are offered for a photo
BLEND_RADIUS = 40  # views up to this many metres apart can show one place

_POOL = 32  # views among which the next place is sought
_VIEWS_PER_PLACE = 300  # more than a street of panoramas has within APART


@dataclass(frozen=True)
class Place:
    """A position that a few neighbouring views agree on."""

    row: int  # its best view
    xyz: Floats


def best_places(
    logits: Floats, xyz: Floats, count: int, blend: float = BLEND_RADIUS
) -> list[Place]:
    """Find the `count` spots where most probability gathers within `blend` metres.

    Each place lies at the mean of the views there, weighted by their probability.
    """
    rows = top_k(logits, count * _VIEWS_PER_PLACE)
    rows = rows[np.isfinite(logits[rows])]
    places: list[Place] = []
    while len(rows) and len(places) < count:
        pool = rows[: _POOL if blend else 1]
        shares = np.exp((logits[pool] - logits[pool[0]]) / TEMPERATURE) * (
            metres(xyz[pool, None], xyz[pool]) <= blend
        )
        weights = shares[shares.sum(axis=1).argmax()]
        row = int(pool[weights.argmax()])
        centre = weights @ xyz[pool] / weights.sum(dtype=float)
        centre *= EARTH_RADIUS / np.linalg.norm(centre)
        if any(metres(centre, earlier.xyz) <= APART for earlier in places):
            centre = xyz[row]
        places.append(Place(row, centre))
        rows = rows[(metres(xyz[rows], centre) > APART) & (rows != row)]
    return places


def leading_rows(logits: Floats, xyz: Floats, count: int) -> Ints:
    """Give the row of the best view at each of the first `count` places."""
    return np.array([place.row for place in best_places(logits, xyz, count, blend=0)], dtype=int)
