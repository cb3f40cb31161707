"""Where to cut aerial tiles: at each place, and on a grid between places."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial import KDTree

from crossfix.errors import PositionError
from crossfix.geo import EARTH_RADIUS, Position, to_xyz
from crossfix.geo.area import Area, Box
from crossfix.geo.sphere import Floats
from crossfix.sources.wanted import MAX_PICTURES

CLOSEST = 15.0  # metres between the tiles at places
DEGREE = math.radians(EARTH_RADIUS)  # metres


class TooManyTiles(PositionError):
    def __init__(self) -> None:
        super().__init__(
            f"That would give more than the limit of {MAX_PICTURES:,} aerial tiles: give a "
            "smaller --area, or a larger --ground-size."
        )


def spots(places: Sequence[Position], area: Area | None) -> Floats:
    """Rows of (lat, lon), from south to north, without any too close to an earlier one."""
    found = np.array(sorted({(place.lat, place.lon) for place in places})).reshape(-1, 2)
    found = found[area.contains(*found.T)] if area else found
    tree, kept = KDTree(to_xyz(*found.T)), np.ones(len(found), bool)
    for index, point in enumerate(tree.data):
        if kept[index]:
            kept[tree.query_ball_point(point, CLOSEST)] = False
            kept[index] = True
    return found[kept]


def grid(extent: Sequence[Box], area: Area | None, step: float) -> Floats:
    """Rows of (lat, lon) in both, from circles of latitude that are the same worldwide.

    An empty `extent` is no bound.
    """
    if area and not extent and area.km2 * 1e6 / step**2 > MAX_PICTURES:
        raise TooManyTiles
    cells: set[int] = set()
    pitch = step / DEGREE
    for box in _overlaps(extent, area.boxes(0.1)) if area else extent:
        for row in range(math.ceil(box.south / pitch), math.floor(box.north / pitch) + 1):
            around = int(_around(row, pitch))
            first, last = (round(lon / 360 * around) for lon in (box.west, box.east))
            columns = np.arange(first, last + 1) % around
            if area:
                columns = columns[area.contains(row * pitch, _lon(columns, around))]
            cells.update(((row << 32) + columns).tolist())
            if len(cells) > MAX_PICTURES:
                raise TooManyTiles
    rows, columns = np.divmod(np.array(sorted(cells), np.int64), 1 << 32)
    return np.column_stack([rows * pitch, _lon(columns, _around(rows, pitch))])


def bytes_each(centres: Floats, metres: float, block: float, block_bytes: float) -> int:
    """A tile's share of a download that comes in whole squares of `block` metres."""
    north = centres[:, 0] * DEGREE
    east = (centres[:, 1] - centres[0, 1]) * DEGREE * math.cos(math.radians(centres[0, 0]))
    steps = np.linspace(-metres / 2, metres / 2, math.ceil(metres / block) + 1)
    blocks = [
        np.unique((east + x) // block + (north + y) // block * 1e8) for x in steps for y in steps
    ]
    return round(len(np.unique(np.concatenate(blocks))) * block_bytes / len(centres))


def _around(row: int | np.ndarray, pitch: float) -> Floats:
    points: Floats = np.maximum(1, np.round(360 / pitch * np.cos(np.radians(row * pitch))))
    return points


def _lon(columns: np.ndarray, around: int | Floats) -> Floats:
    return np.asarray((columns / around * 360 + 180) % 360 - 180)


def _overlaps(extent: Sequence[Box], boxes: Sequence[Box]) -> Iterable[Box]:
    if not extent:
        yield from boxes
    edges = np.array(boxes)
    edges = np.concatenate([edges + np.array([turn, 0, turn, 0]) for turn in (-360, 0, 360)])
    for one in extent:
        low, high = np.maximum(edges[:, :2], one[:2]), np.minimum(edges[:, 2:], one[2:])
        yield from (Box(*row) for row in np.hstack([low, high])[(low < high).all(axis=1)].tolist())
