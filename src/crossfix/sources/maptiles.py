"""Aerial tiles cut from a server of XYZ or TMS map tiles."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from PIL import Image

from crossfix.errors import ImageError, ServiceError
from crossfix.geo.area import Box
from crossfix.geo.sphere import Floats
from crossfix.http import Client, origin
from crossfix.images.read import open_image
from crossfix.sources.downloads import (
    MAX_IMAGE_BYTES,
    Cache,
    Downloads,
    download_image,
    fingerprint,
    sample,
)
from crossfix.sources.picture import Gap, Picture
from crossfix.sources.tiles import (
    METRES_PER_DEGREE,
    TILE_SIDE,
    bytes_per_tile,
    checked_jpeg,
    named_day,
    online_tile,
)

Tile = tuple[int, int, int]  # zoom, column, and row from the north

_MIN_PIXELS = 165  # across a cut: 0.6 m each at the usual size, which is zoom 18
_FALLBACK_ZOOMS = 2  # zooms to fall back by, where a server's imagery ends early
_MAX_LATITUDE = 85.0  # where Web Mercator ends
_MAX_TILE_SIDE = 1024  # pixels a side
_TILE_BYTES = 25_000  # a guess


def is_template(url: str) -> bool:
    """Whether an address has placeholders, such as {z}."""
    return bool(re.search(r"\{|%7B-?[xyz]%7D", url, re.IGNORECASE))


class MapTiles:
    """A `Cutter` for a tile template in Web Mercator."""

    def __init__(self, template: str, metres: float) -> None:
        template = re.sub("%7B(.*?)%7D", r"{\1}", template, flags=re.IGNORECASE)
        template = re.sub(r"\$?(\{[^}]*\})", lambda name: name[1].lower(), template)
        template = re.sub(r"\{switch:([^,}]*)[^}]*\}", r"\1", template.replace("{s}", "a"))
        self._template = template.replace("{zoom}", "{z}")
        names = set(re.findall(r"\{([^}]*)\}", self._template))
        if names not in ({"z", "x", "y"}, {"z", "x", "-y"}):
            raise ServiceError(
                "A tile template needs {z}, {x} and {y}, or {-y} for TMS: fill in any other braces."
            )
        self._metres, self._sample = metres, self._url((0, 0, 0))
        self._client = Client(self._sample, name=origin(self._sample), max_bytes=MAX_IMAGE_BYTES)
        self.extent: list[Box] = []

    def tiles(self, centres: Floats, before: Sequence[str]) -> dict[int, Picture]:
        samples = [_tile_at(lat, lon, self._metres) for lat, lon in sample(centres.tolist())]
        fetch = Cache(Downloads(self._fetch, samples))
        read, lat = partial(_cut, fetch, self._metres), centres[0, 0]
        block = _map_width(lat) / 2 ** _zoom(lat, self._metres)
        tile = partial(
            online_tile,
            metres=self._metres,
            scene=f"tiles {fingerprint(self._sample)}",
            source=origin(self._sample),
            date=named_day(self._sample),
            size=bytes_per_tile(centres, self._metres, block, _TILE_BYTES),
        )
        return {
            index: tile(partial(read, *centre), centre)
            for index, centre in enumerate(centres.tolist())
            if abs(centre[0]) < _MAX_LATITUDE
        }

    def _fetch(self, tile: Tile) -> bytes:
        return download_image(self._client, self._url(tile))

    def _url(self, tile: Tile) -> str:
        zoom, x, y = tile
        values = {"z": zoom, "x": x, "y": y, "-y": 2**zoom - 1 - y}
        return re.sub(r"\{([^}]*)\}", lambda name: str(values[name[1]]), self._template)


def _map_width(lat: float) -> float:
    """The width of the whole map in metres, at this latitude's scale."""
    return 360 * METRES_PER_DEGREE * math.cos(math.radians(min(abs(lat), _MAX_LATITUDE)))


def _zoom(lat: float, metres: float) -> int:
    """The coarsest zoom that gives enough pixels across a cut."""
    return min(math.ceil(math.log2(_map_width(lat) / 256 * _MIN_PIXELS / metres)), 20)


def _on_map(lat: float, lon: float, zoom: int) -> tuple[float, float]:
    """A position's distance from the map's north-west corner, in map tiles."""
    down = 0.5 - math.asinh(math.tan(math.radians(lat))) / math.tau
    return (lon / 360 + 0.5) * 2**zoom, down * 2**zoom


def _tile_at(lat: float, lon: float, metres: float) -> Tile:
    x, y = _on_map(lat, lon, zoom := _zoom(lat, metres))
    return zoom, int(x) % 2**zoom, int(y)


def _cut(fetch: Callable[[Tile], bytes], metres: float, lat: float, lon: float) -> bytes:
    """Cut a tile at the finest zoom that has imagery there."""
    finest = _zoom(lat, metres)
    for zoom in range(finest, finest - _FALLBACK_ZOOMS, -1):
        with suppress(Gap):
            return checked_jpeg(_square(fetch, lat, lon, metres, zoom))
    return checked_jpeg(_square(fetch, lat, lon, metres, finest - _FALLBACK_ZOOMS))


def _square(
    fetch: Callable[[Tile], bytes], lat: float, lon: float, metres: float, zoom: int
) -> Image.Image:
    """Stitch the map tiles around a position, and cut out a square of `metres`."""
    count = 2**zoom
    x, y = _on_map(lat, lon, zoom)
    half = metres / 2 / _map_width(lat) * count
    columns, rows = (range(math.floor(at - half), math.floor(at + half) + 1) for at in (x, y))
    parts = {
        (column - columns[0], row - rows[0]): part
        for column in columns
        for row in rows
        if (part := _imagery(fetch, (zoom, column % count, row)))
    }
    side = max((part.width for part in parts.values()), default=1)
    sheet = Image.new("RGBA", (len(columns) * side, len(rows) * side))
    for (column, row), part in parts.items():
        sheet.paste(part.resize((side, side)), (column * side, row * side))
    left, top = (x - half - columns[0]) * side, (y - half - rows[0]) * side
    box = left, top, left + 2 * half * side, top + 2 * half * side
    return sheet.resize((TILE_SIDE, TILE_SIDE), Image.Resampling.BICUBIC, box)


def _imagery(fetch: Callable[[Tile], bytes], tile: Tile) -> Image.Image | None:
    """Read a map tile as RGBA, with its filler made clear. A missing tile or notice gives None."""
    if not (content := fetch(tile)):
        return None
    with open_image(content) as file:
        if max(file.size) > _MAX_TILE_SIDE:
            raise ImageError(f"A map tile is over the limit of {_MAX_TILE_SIDE} pixels a side.")
        pixels = np.array(file.convert("RGBA"))
    pixels[pixels[..., 3] < 128] = 0
    points = pixels[::8, ::8, :3].reshape(-1, 3).astype(int)
    colour = np.median(points, axis=0)
    plain = (np.abs(points - colour) <= 3).all(axis=1).mean()
    if plain >= 0.8 and np.ptp(colour) <= 12:  # white, grey or black, perhaps with a notice on it
        return None
    zoom, x, y = tile
    if plain >= 0.5 and any(content == fetch(at) for at in ((zoom, x ^ 1, y), (zoom, x, y ^ 1))):
        return None
    for fill in 0, 255:  # beyond the edge of a flight, in a format without transparency
        if (np.abs(points - fill) <= 2).all(axis=1).mean() >= 0.2:
            pixels[(np.abs(pixels[..., :3].astype(int) - fill) <= 2).all(axis=-1)] = 0
    return Image.fromarray(pixels)
