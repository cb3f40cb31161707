"""Join a gallery's aerial tiles into north-up pictures of any part of the ground."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy.spatial import KDTree

from crossfix.arrays import Floats, Ints
from crossfix.encoders.overhead import Pixels
from crossfix.gallery.store import Reference, Store
from crossfix.geo import EARTH_RADIUS, to_xyz
from crossfix.images.read import read_image

CELL = 8.4  # metres at level 0, which is 0.6 m a pixel for DINOv2; each level doubles it
_BAND = 0.1  # the logarithm of the change in scale across a band of latitudes
_BLACK = 4  # of 255: a tile is no brighter than this where its source has no imagery


class Sheet(NamedTuple):
    """A grid of cells in Mercator's projection, scaled to be true within 5% in one band."""

    band: int
    level: int

    @classmethod
    def at(cls, lat: float, level: int = 0) -> Sheet:
        return cls(round(-math.log(max(math.cos(math.radians(lat)), 1e-3)) / _BAND), level)

    @property
    def _cells_per_radian(self) -> float:
        return float(EARTH_RADIUS * math.exp(-_BAND * self.band) / (CELL * 2**self.level))

    def cells(self, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """Give x and y on the last axis, which run east and south."""
        x, y = np.radians(np.asarray(lon)), -np.arcsinh(np.tan(np.radians(np.asarray(lat))))
        return np.asarray(np.stack([x, y], axis=-1) * self._cells_per_radian)

    def degrees(self, cells: Floats) -> tuple[Floats, Floats]:
        """Give the latitude and longitude of x and y."""
        x, y = np.moveaxis(cells / self._cells_per_radian, -1, 0)
        return np.degrees(np.arctan(np.sinh(-y))), (np.degrees(x) + 180) % 360 - 180

    def metres(self, lat: float) -> float:
        """Give the true side of a cell at a latitude."""
        return EARTH_RADIUS * math.cos(math.radians(lat)) / self._cells_per_radian


@dataclass(frozen=True, slots=True)
class Tile:
    """An aerial tile whose size on the ground is known."""

    reference: Reference
    metres: float

    @property
    def flight(self) -> tuple[str, str]:
        """What it was cut from, which sorts from old to new. Undated imagery counts as oldest."""
        return self.reference.date, self.reference.source

    def square(self, sheet: Sheet) -> tuple[Floats, float]:
        """Give its top left corner and its side, in cells."""
        lat, lon = self.reference.lat, self.reference.lon
        side = self.metres / sheet.metres(lat)
        return sheet.cells(lat, lon) - side / 2, side


def stacked(tiles: Iterable[Tile], *, newest_on_top: bool) -> list[Tile]:
    """Sort tiles from the top of a mosaic to its bottom."""
    return sorted(tiles, key=lambda tile: (tile.flight, tile.reference.key), reverse=newest_on_top)


def shows_ground_twice(tiles: Sequence[Tile]) -> bool:
    """Tell whether tiles of two flights lie on one another, and not just side by side."""
    if len({tile.flight for tile in tiles}) < 2:
        return False
    pairs = KDTree(centres_of(tiles)).query_pairs(max(tile.metres for tile in tiles) / 4)
    return any(tiles[first].flight != tiles[second].flight for first, second in pairs)


def centres_of(tiles: Sequence[Tile]) -> Floats:
    """Give the earth-centred point of each tile."""
    return to_xyz([tile.reference.lat for tile in tiles], [tile.reference.lon for tile in tiles])


def paint(
    store: Store,
    tiles: Iterable[Tile],
    sheet: Sheet,
    corner: Floats | Ints,
    cells: float,
    side: int,
) -> Pixels:
    """Paint a square of `cells` cells on `side` pixels. Each tile fills what is still empty."""
    canvas, scale = np.zeros((side, side, 4), np.uint8), side / cells
    for tile in tiles:
        start, length = tile.square(sheet)
        low = np.round((start - corner) * scale).astype(int)
        high = np.round((start + length - corner) * scale).astype(int)
        (left, top), (right, bottom) = low.clip(0, side), high.clip(0, side)
        target = canvas[top:bottom, left:right]
        if target[..., 3].all():
            continue
        image = read_image(store.image_path(tile.reference.key), at_least=int((high - low).max()))
        box = (np.array([[left, top], [right, bottom]]) - low) / (high - low) * image.size
        part = image.resize(target.shape[1::-1], Image.Resampling.BICUBIC, tuple(box.ravel()))
        pixels = np.asarray(part.convert("RGBA"))
        black = cv2.inRange(pixels, (0, 0, 0, 0), (_BLACK, _BLACK, _BLACK, 255))
        # Eroding drops specks of shadow, and dilating further covers the dark fringe of a gap.
        gaps = cv2.dilate(cv2.erode(black, np.ones((5, 5))), np.ones((9, 9)))
        np.copyto(target, pixels, where=((target[..., 3] | gaps) == 0)[..., None])
    return canvas
