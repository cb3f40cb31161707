"""Aerial tiles, which are north-up squares of ground: where to cut them, and how to save them."""

import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from crossfix.errors import PositionError
from crossfix.geo import EARTH_RADIUS, Position, to_xyz
from crossfix.geo.area import Area, Box
from crossfix.geo.sphere import Floats
from crossfix.http import address
from crossfix.images.exif import parse_day
from crossfix.sources.picture import MAX_PICTURES, Gap, Picture

if TYPE_CHECKING:
    from crossfix.sources.rasters import Raster

TILE_SIDE = 384  # pixels
MIN_VALID_SHARE = 0.6  # of a tile, that must hold imagery
BLANK_RANGE = 2  # the most that a blank tile's points differ, of 255
_MIN_TILE_SPACING = 15.0  # metres between the tiles at places
METRES_PER_DEGREE = math.radians(EARTH_RADIUS)  # metres


class TooManyTiles(PositionError):
    """A grid would have more than `MAX_PICTURES` tiles."""

    def __init__(self) -> None:
        super().__init__(
            f"That would give more than the limit of {MAX_PICTURES:,} aerial tiles: give a "
            "smaller --area, or a larger --ground-size."
        )


class Cutter(Protocol):
    """A source of aerial imagery from which tiles can be cut anywhere."""

    extent: list[Box]  # where it has imagery; empty if that is not known

    def tiles(self, centres: Floats, before: Sequence[str]) -> dict[int, Picture]:
        """Give the tile at each (lat, lon) that may have one, by its index in `centres`.

        Where there is a choice, it is the newest imagery from before that centre's day.
        """


def mosaic(rasters: Iterable[Raster], lat: float, lon: float, metres: float) -> Image.Image:
    """Read an RGBA square in which each raster fills what the earlier ones left empty."""
    side = 2 * TILE_SIDE  # and then averaged, against aliasing
    pixels = np.zeros((side, side, 4), np.uint8)
    for raster in rasters:
        square = raster.square(lat, lon, metres, side)
        np.copyto(pixels, square, where=(pixels[..., 3:] == 0) & (square[..., 3:] > 64))
        if pixels[..., 3].all():
            break
    return Image.fromarray(pixels)


def to_jpeg(square: Image.Image) -> bytes:
    """Average a square down to `TILE_SIDE` and encode it."""
    file = io.BytesIO()
    square.convert("RGB").reduce(square.width // TILE_SIDE).save(file, "JPEG", quality=92)
    return file.getvalue()


def checked_jpeg(square: Image.Image) -> bytes:
    """Encode a square, or raise `Gap` if it is blank or mostly empty."""
    points = np.asarray(square.resize((32, 32), Image.Resampling.NEAREST)).reshape(-1, 4)
    seen = points[points[:, 3] > 0, :3]
    if len(seen) < MIN_VALID_SHARE * len(points) or np.ptp(seen, axis=0).max() <= BLANK_RANGE:
        raise Gap("There is no imagery here, or it is blank.")
    return to_jpeg(square)


def online_tile(
    read: Callable[[], bytes],
    centre: Sequence[float],
    metres: float,
    scene: str,
    *,
    source: str,
    date: str,
    size: int,
    credit: str = "",
    licence: str = "",
) -> Picture:
    """Describe a tile that `read` downloads. `scene` is a lasting name for its imagery."""
    position = Position(lat=centre[0], lon=centre[1])
    return Picture(
        read=read,
        source=source,
        position=position,
        panorama=False,
        credit=credit,
        licence=licence,
        date=date,
        download=f"{scene} {position} {metres:g}m",
        size=size,
    )


def named_day(url: str) -> str:
    """The date that starts a part of an address's path, as in NOAA's 20170924b-rgb, or ""."""
    found = re.findall(r"[/_]((?:19|20)\d\d-?\d\d-?\d\d)(?!\d)", address(url).path)
    return parse_day(found[-1]) if found else ""


def place_centres(places: Sequence[Position], area: Area | None) -> Floats:
    """The (lat, lon) of the places, from south to north, less any too close to an earlier one."""
    found = np.array(sorted({(place.lat, place.lon) for place in places})).reshape(-1, 2)
    found = found[area.contains(*found.T)] if area else found
    tree, kept = KDTree(to_xyz(*found.T)), np.ones(len(found), bool)
    for index, point in enumerate(tree.data):
        if kept[index]:
            kept[tree.query_ball_point(point, _MIN_TILE_SPACING)] = False
            kept[index] = True
    return found[kept]


def grid(extent: Sequence[Box], area: Area | None, step: float) -> Floats:
    """The (lat, lon) of the grid points, `step` metres apart, that are in both extent and area.

    The grid is the same worldwide, so that two builds cut the same tiles. An empty `extent` is no
    bound.
    """
    if area and not extent and area.km2 * 1e6 / step**2 > MAX_PICTURES:
        raise TooManyTiles
    cells: set[int] = set()
    pitch = step / METRES_PER_DEGREE
    for box in _overlaps(extent, area.boxes(0.1)) if area else extent:
        for row in range(math.ceil(box.south / pitch), math.floor(box.north / pitch) + 1):
            around = int(_points_around(row, pitch))
            first, last = (round(lon / 360 * around) for lon in (box.west, box.east))
            columns = np.arange(first, last + 1) % around
            if area:
                columns = columns[area.contains(row * pitch, _lon(columns, around))]
            cells.update(((row << 32) + columns).tolist())
            if len(cells) > MAX_PICTURES:
                raise TooManyTiles
    rows, columns = np.divmod(np.array(sorted(cells), np.int64), 1 << 32)
    return np.column_stack([rows * pitch, _lon(columns, _points_around(rows, pitch))])


def bytes_per_tile(centres: Floats, metres: float, block: float, block_bytes: float) -> int:
    """Estimate a tile's share of a download that comes in whole squares of `block` metres."""
    north = centres[:, 0] * METRES_PER_DEGREE
    east = (
        (centres[:, 1] - centres[0, 1]) * METRES_PER_DEGREE * math.cos(math.radians(centres[0, 0]))
    )
    steps = np.linspace(-metres / 2, metres / 2, math.ceil(metres / block) + 1)
    blocks = [
        np.unique((east + x) // block + (north + y) // block * 1e8) for x in steps for y in steps
    ]
    return round(len(np.unique(np.concatenate(blocks))) * block_bytes / len(centres))


def _points_around(row: int | np.ndarray, pitch: float) -> Floats:
    """How many grid points there are around a circle of latitude."""
    latitude = np.radians(np.asarray(row * pitch, float))
    points = np.round(360 / pitch * np.cos(latitude))
    return np.asarray(np.maximum(1, points))


def _lon(columns: np.ndarray, around: int | Floats) -> Floats:
    return np.asarray((columns / around * 360 + 180) % 360 - 180)


def _overlaps(extent: Sequence[Box], boxes: Sequence[Box]) -> Iterable[Box]:
    """The intersections of the boxes with the extent, also across the antimeridian."""
    if not extent:
        yield from boxes
    edges = np.array(boxes)
    edges = np.concatenate([edges + np.array([shift, 0, shift, 0]) for shift in (-360, 0, 360)])
    for bounds in extent:
        low, high = np.maximum(edges[:, :2], bounds[:2]), np.minimum(edges[:, 2:], bounds[2:])
        yield from (Box(*row) for row in np.hstack([low, high])[(low < high).all(axis=1)].tolist())
