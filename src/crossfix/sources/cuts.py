"""An aerial tile: a north-up square of ground, as a JPEG."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from PIL import Image

from crossfix.geo import Position
from crossfix.geo.area import Box
from crossfix.geo.sphere import Floats
from crossfix.http import address
from crossfix.images.exif import parse_day
from crossfix.sources.picture import Gap, Picture

if TYPE_CHECKING:
    from crossfix.sources.rasters import Raster

TILE_SIDE = 384  # pixels
LEAST_VALID = 0.6
BLANK = 2  # the most that a blank tile's points differ, of 255


class Cutter(Protocol):
    extent: list[Box]  # where it has imagery; empty if that is not known

    def tiles(self, centres: Floats, before: Sequence[str]) -> dict[int, Picture]:
        """By index, the tile at each (lat, lon) that may have one.

        Where there is a choice, it is the newest from before that centre's day, if it has one.
        """


def mosaic(rasters: Iterable["Raster"], lat: float, lon: float, metres: float) -> Image.Image:
    """RGBA in which each raster fills what those before it left empty."""
    side = 2 * TILE_SIDE  # and then averaged, against aliasing
    pixels = np.zeros((side, side, 4), np.uint8)
    for raster in rasters:
        square = raster.square(lat, lon, metres, side)
        np.copyto(pixels, square, where=(pixels[..., 3:] == 0) & (square[..., 3:] > 64))
        if pixels[..., 3].all():
            break
    return Image.fromarray(pixels)


def jpeg(square: Image.Image) -> bytes:
    file = io.BytesIO()
    square.convert("RGB").reduce(square.width // TILE_SIDE).save(file, "JPEG", quality=92)
    return file.getvalue()


def checked(square: Image.Image) -> bytes:
    """The JPEG of a square that has enough to see."""
    points = np.asarray(square.resize((32, 32), Image.Resampling.NEAREST)).reshape(-1, 4)
    seen = points[points[:, 3] > 0, :3]
    if len(seen) < LEAST_VALID * len(points) or np.ptp(seen, axis=0).max() <= BLANK:
        raise Gap("There is no imagery here, or it is blank.")
    return jpeg(square)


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
    """The date that starts a part of the path, as in NOAA's 20170924b-rgb."""
    found = re.findall(r"[/_]((?:19|20)\d\d-?\d\d-?\d\d)(?!\d)", address(url).path)
    return parse_day(found[-1]) if found else ""
