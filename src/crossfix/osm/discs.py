"""Stand in for shapes with discs, which make the distance to any shape a search among points.

A disc is stored as five int32 values: x and y in tenths of a map unit, its radius in metres, the
number of named features round it, and the amount of road round it.
"""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from crossfix.osm.mercator import Points

SPACING = 25.0  # metres between the discs along a line
COLUMNS = 5
DISC_BYTES = 4 * COLUMNS
NEIGHBOURS = np.array([(column << 32) + row for column in (-1, 0, 1) for row in (-1, 0, 1)])

_UNITS = np.array([10, 10, 1, 1, 1])
_SMALLEST = 5  # metres; the radius of a shop or another thing that is mapped as a point
_MOST_ACROSS = 200  # discs across one polygon


def pack(rows: Points) -> bytes:
    """Write discs as they are stored."""
    return np.asarray((rows * _UNITS).round(), "<i4").tobytes()


def unpack(blobs: Sequence[bytes]) -> Points:
    """Read stored discs as rows of x, y, radius, named features and road."""
    return np.asarray(np.frombuffer(b"".join(blobs), "<i4").reshape(-1, COLUMNS) / _UNITS)


def plain_discs(xy: Points, radii: Points | float = 0) -> Points:
    """Make discs about whose surroundings nothing is known."""
    rows = np.zeros((len(xy), COLUMNS))
    rows[:, :2], rows[:, 2] = xy, radii
    return rows


def cells_of(xy: Points, side: float) -> NDArray[np.int64]:
    """Number the square of a grid in which each point lies."""
    cells = np.floor(xy / side).astype(np.int64)
    return np.asarray((cells[:, 0] << 32) + cells[:, 1])


def sample(
    shapes: NDArray[np.object_], middles: Points, scales: Points, radii: Points
) -> list[bytes]:
    """Pack discs for each shape: along a line, over a large polygon, or else one at its middle.

    `scales` holds the metres per map unit at each shape, and `radii` the metres round a point.
    """
    dimensions = shapely.get_dimensions(shapes)
    radii = np.where(dimensions == 2, np.sqrt(shapely.area(shapes) / np.pi) * scales, radii)
    radii = np.where(dimensions == 1, 0, np.maximum(radii, _SMALLEST))
    lengths = np.where(dimensions == 1, shapely.length(shapes) * scales, 0)
    counts = np.maximum(1, np.round(lengths / SPACING)).astype(int)
    owners, ends = np.repeat(np.arange(len(shapes)), counts), np.cumsum(counts)
    starts, points, on_line = ends - counts, middles[owners], (lengths > 0)[owners]
    shares = (np.arange(len(owners)) - starts[owners] + 0.5) / counts[owners]
    points[on_line] = shapely.get_coordinates(
        shapely.line_interpolate_point(shapes[owners[on_line]], shares[on_line], normalized=True)
    )
    packed = pack(plain_discs(points, radii[owners]))
    blobs = [packed[DISC_BYTES * a : DISC_BYTES * b] for a, b in zip(starts, ends, strict=True)]
    for row in np.flatnonzero((dimensions == 2) & (radii > 2 * SPACING)):
        blobs[row] = _cover(shapes[row], radii[row], scales[row]) or blobs[row]
    return blobs


def _cover(polygon: shapely.Geometry, radius: float, scale: float) -> bytes:
    """Cover a polygon with a grid of at most about a hundred discs."""
    west, south, east, north = shapely.bounds(polygon)
    extent = max(east - west, north - south)
    side = max(max(2 * SPACING, radius / 6) / scale, extent / _MOST_ACROSS)
    x, y = np.meshgrid(np.arange(west, east, side), np.arange(south, north, side))
    grid = np.column_stack([x.ravel(), y.ravel()]) + side / 2
    return pack(plain_discs(grid[shapely.contains_xy(polygon, grid)], 0.6 * side * scale))


class Density:
    """Sums weights on a sparse grid, and then gives the sum over the nine cells round a point."""

    def __init__(self, side: float) -> None:
        self._side = side
        self._cells: list[NDArray[np.int64]] = [np.zeros(1, np.int64)]
        self._weights: list[NDArray[np.float32]] = [np.zeros(1, np.float32)]

    def add(self, xy: Points, weights: Points) -> None:
        self._append(cells_of(xy, self._side), weights)

    def around(self, xy: Points) -> Points:
        if len(self._cells) > 1:
            cells, weights = np.concatenate(self._cells), np.concatenate(self._weights)
            self._cells, self._weights = [], []
            self._append(cells, weights)
        cells, weights = self._cells[0], self._weights[0]
        wanted, rows = np.unique(cells_of(xy, self._side), return_inverse=True)
        sums = np.zeros(len(wanted))
        for step in NEIGHBOURS:
            found = np.searchsorted(cells, wanted + step).clip(max=len(cells) - 1)
            sums += np.where(cells[found] == wanted + step, weights[found], 0)
        return sums[rows]

    def _append(self, cells: NDArray[np.int64], weights: NDArray[np.floating]) -> None:
        distinct, rows = np.unique(cells, return_inverse=True)
        self._cells.append(distinct)
        self._weights.append(np.bincount(rows, weights).astype(np.float32))
