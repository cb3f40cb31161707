"""The views of a gallery as arrays, ready to be searched."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from crossfix.arrays import Arrays, Floats, Ints, Mask
from crossfix.gallery.store import ImageryType, Reference, Store, View
from crossfix.gallery.vectors import write_vectors
from crossfix.geo import to_xyz
from crossfix.work import parallel_map

if TYPE_CHECKING:
    from crossfix.gallery.ground import Ground

GROUND = "ground"  # the bundle of the grid for photos from the air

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
    def load(cls, bundle: Arrays) -> Index:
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
    """Write the search vectors, and return the arrays to publish. `vectors` embeds views."""
    ids = store.view_ids(basis)
    owners = [reference for reference in references for _ in ids[reference.key]]
    views = np.array([view for reference in references for view in ids[reference.key]])
    chunks = [views[start : start + _CHUNK] for start in range(0, len(views), _CHUNK)]
    parts = parallel_map(lambda chunk: vectors(store.views_by_id(chunk)), chunks, "Indexing")
    return {
        "views": views,
        "references": np.array([owner.id for owner in owners]),
        "xyz": to_xyz([owner.lat for owner in owners], [owner.lon for owner in owners]),
        **write_vectors(store.index_folder, parts, always_exact=always_exact),
    }


def link(street: Floats, aerial: Floats) -> Arrays:
    """Find the tile that shows each street view's place (or -1), and the tiles that show none."""
    if not len(street) or not len(aerial):
        return {"tiles": np.full(len(street), -1), "alone": np.arange(len(aerial))}
    from scipy.spatial import KDTree

    away, nearest = KDTree(aerial).query(street)
    shared = nearest[away <= _SAME_PLACE]
    return {
        "tiles": np.where(away <= _TILE_REACH, nearest, -1),
        "alone": np.setdiff1d(np.arange(len(aerial)), shared),
    }


class GalleryIndex:
    """Everything that a search needs from one build of a gallery.

    Scores are arrays with one entry for each row. The rows are the street views, followed by the
    aerial tiles that have no street view.
    """

    def __init__(self, store: Store) -> None:
        self.store, self.bundles = store, store.all_bundles()
        self.street = Index.load(self.bundles.get("street", {}))
        self.aerial = Index.load(self.bundles.get("aerial", {}))
        links = self.bundles.get("links") or link(self.street.xyz, self.aerial.xyz)
        tiles, alone = links["tiles"], links["alone"]
        self.xyz = np.asfortranarray(np.vstack([self.street.xyz, self.aerial.xyz[alone]]))
        # For each row, its row in the index of each type of imagery, or -1.
        self.rows_by_type: dict[ImageryType, Ints] = {
            "street": np.concatenate([np.arange(len(self.street)), np.full(len(alone), -1)]),
            "aerial": np.concatenate([tiles, alone]),
        }

    def __len__(self) -> int:
        return len(self.xyz)

    @cached_property
    def ground(self) -> Ground | None:
        """The grid on which photos from the air are aligned, if the gallery has one."""
        if GROUND not in self.bundles:
            return None
        from crossfix.gallery.ground import Ground

        return Ground.of(self.store, self.bundles[GROUND])

    def is_panorama(self) -> Mask:
        """Mark the rows that are one of several views of an image. Those are stored together."""
        repeats = np.flatnonzero(np.diff(self.street.references) == 0)
        marks = np.zeros(len(self), bool)
        marks[repeats] = marks[repeats + 1] = True
        return marks

    @property
    def types(self) -> list[ImageryType]:
        """The types of imagery that the gallery has."""
        return [kind for kind in self.rows_by_type if kind in self.bundles]

    def references(self, kind: ImageryType, rows: Sequence[int]) -> dict[int, Reference]:
        """Look up the image of one type that each row shows, for the rows that have one."""
        index, own_rows = self.street if kind == "street" else self.aerial, self.rows_by_type[kind]
        rows = [row for row in rows if own_rows[row] >= 0]
        references = self.store.references_by_id(index.references[own_rows[rows]])
        return dict(zip(rows, references, strict=True))

    def street_views(self, rows: Iterable[int]) -> dict[int, View]:
        """Load the street view of each row that has one."""
        rows = [row for row in rows if row < len(self.street)]
        return dict(zip(rows, self.store.views_by_id(self.street.views[rows]), strict=True))
