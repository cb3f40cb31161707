"""The views of a gallery as arrays, ready to be searched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from crossfix.arrays import Arrays, Floats, Ints
from crossfix.gallery.store import Reference, Store, View
from crossfix.gallery.vectors import write_vectors
from crossfix.geo import to_xyz
from crossfix.work import each

_CHUNK = 64  # views read at a time
_SAME_PLACE = 5  # metres
_TILE_REACH = 50  # metres from a tile's centre within which it shows a street view's place


@dataclass(frozen=True)
class Index:
    """One row for each view at each position."""

    views: Ints
    references: Ints
    xyz: Floats

    def __len__(self) -> int:
        return len(self.views)

    @classmethod
    def load(cls, bundle: Arrays) -> "Index":
        if not bundle:
            return cls(np.empty(0, int), np.empty(0, int), np.empty((0, 3)))
        return cls(bundle["views"], bundle["references"], bundle["xyz"])


def write_index(
    store: Store,
    references: Sequence[Reference],
    basis: str,
    vectors: Callable[[list[View]], Floats],
    *,
    always_exact: bool = False,
) -> Arrays:
    """The bundle to publish. `vectors` gives one or more for each view."""
    ids = store.view_ids(basis)
    owners = [reference for reference in references for _ in ids[reference.key]]
    views = np.array([view for reference in references for view in ids[reference.key]])
    chunks = [views[start : start + _CHUNK] for start in range(0, len(views), _CHUNK)]
    parts = each(lambda chunk: vectors(store.views_by_id(chunk)), chunks, "Indexing")
    return {
        "views": views,
        "references": np.array([owner.id for owner in owners]),
        "xyz": to_xyz([owner.lat for owner in owners], [owner.lon for owner in owners]),
        **write_vectors(store.index_folder, parts, always_exact=always_exact),
    }


def link(street: Floats, aerial: Floats) -> Arrays:
    """The tile that shows each street view's place (or -1), and the tiles with no street view."""
    if not len(street) or not len(aerial):
        return {"tiles": np.full(len(street), -1), "alone": np.arange(len(aerial))}
    from scipy.spatial import KDTree

    away, nearest = KDTree(aerial).query(street)
    shared = nearest[away <= _SAME_PLACE]
    return {
        "tiles": np.where(away <= _TILE_REACH, nearest, -1),
        "alone": np.setdiff1d(np.arange(len(aerial)), shared),
    }
