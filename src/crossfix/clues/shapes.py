"""The shape of a clue as a set of discs, and the distances to it."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from crossfix.clues.mentions import LINES
from crossfix.osm.discs import NEIGHBOURS, SPACING, cells_of
from crossfix.osm.gazetteer import Entry
from crossfix.osm.mercator import Points, metres_per_unit

CELL = 1000.0  # map units; the side of the squares by which a large shape is searched
SITE_AREA = 2500.0  # square metres of a town to each point of street, with blocks of 100 by 100 m

_MEETING = 1.4 * SPACING  # Streets whose points come this close are taken to meet.
_LONGEST_STRETCH = 3000  # metres
_MOST_STRETCHES = 50


class Discs:
    """Discs that together stand for a shape, as the rows that `osm.discs.unpack` gives."""

    def __init__(
        self, rows: Points, *, is_line: bool = False, keys: frozenset[str] = frozenset()
    ) -> None:
        self.rows, self.is_line = rows, is_line
        self.keys = keys  # of the names on the map that it was made from
        self.xy, self.radii = rows[:, :2], rows[:, 2]

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Discs:
        return Discs(self.rows[rows], is_line=self.is_line, keys=self.keys)

    def sites(self, reach: float) -> float:
        """Estimate how many points of street lie within a kernel of this reach round the shape."""
        if self.is_line:
            return len(self) * (1 + reach * 2 * SPACING / SITE_AREA)
        radii, squares = self._moments
        area = np.pi * (squares + 2 * reach * radii + 2 * reach**2 * len(self))
        return float(len(self) + area / SITE_AREA)

    def nearest(self, xy: Points, within: float) -> tuple[Points, NDArray[np.intp]]:
        """Give the metres from each point to the edge of the nearest disc, and that disc's row.

        The distance is infinite where no disc is `within` so many metres.
        """
        if not len(self):
            return np.full(len(xy), np.inf), np.zeros(len(xy), np.intp)
        bound = (within + self.largest) / self.scale
        units, rows = self._tree.query(xy, distance_upper_bound=bound)
        rows = np.minimum(rows, len(self) - 1)
        if not self.largest:
            return units * self.scale, rows
        return np.maximum(units * self.scale - self.radii[rows], 0), rows

    def in_cells(self, cells: NDArray[np.int64]) -> Discs:
        """Keep the discs whose centres lie in these cells."""
        order, held = self._by_cell
        starts, ends = np.searchsorted(held, cells), np.searchsorted(held, cells, "right")
        spans = [order[start:end] for start, end in zip(starts, ends, strict=True) if end > start]
        return self.subset(np.concatenate([order[:0], *spans]))

    @cached_property
    def thinned(self) -> Discs:
        """One disc for each cell that the shape reaches."""
        order, held = self._by_cell
        return self.subset(order[np.flatnonzero(np.diff(held, prepend=held[:1] - 1))])

    @cached_property
    def largest(self) -> float:
        return float(self.radii.max(initial=0))

    @cached_property
    def scale(self) -> float:
        """Metres per map unit. One value serves, since it changes by 1% in about 70 km."""
        return float(metres_per_unit(self.rows[0, 1]))

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.xy, balanced_tree=False, compact_nodes=False)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        return float(self.radii.sum()), float(self.radii @ self.radii)

    @cached_property
    def _by_cell(self) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        cells = cells_of(self.xy, CELL)
        order = np.argsort(cells, kind="stable")
        return order, cells[order]


@lru_cache(maxsize=2048)
def discs_of(entry: Entry) -> Discs:
    """Give the shape of a name, whose search tree is then kept for the next caption."""
    keys = frozenset(f"{entry.type}:{key}" for key in entry.keys)
    return Discs(entry.discs, is_line=entry.type in LINES, keys=keys)


def cells_around(xy: Points) -> NDArray[np.int64]:
    """List the cells in which these points lie, and their neighbours."""
    return np.unique(cells_of(xy, CELL)[:, None] + NEIGHBOURS)


def crossings(one: Discs, other: Discs) -> Discs:
    """Find the points of the shorter street that are beside the longer one."""
    shorter, longer = sorted((one, other), key=len)
    metres, rows = longer.nearest(shorter.xy, _MEETING)
    meets = np.isfinite(metres)
    return Discs((shorter.rows[meets] + longer.rows[rows[meets]]) / 2)


def stretch(street: Discs, start: Discs, end: Discs) -> Discs:
    """Find the part of a street that lies between its crossings with two others."""
    starts, ends = crossings(street, start), crossings(street, end)
    metres, rows = ends.nearest(starts.xy, _LONGEST_STRETCH)
    inside = np.zeros(len(street), bool)
    for row in np.argsort(metres)[:_MOST_STRETCHES]:
        if metres[row] <= min(1.5 * metres.min() + 2 * SPACING, _LONGEST_STRETCH):
            first, last = starts.xy[row], ends.xy[rows[row]]
            # A point lies between two others if it sees them in opposite directions.
            inside |= ((street.xy - first) * (street.xy - last)).sum(axis=1) <= 0
    return street.subset(inside)
