"""Cut aerial tiles from a service that keeps its imagery as many dated GeoTIFFs."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry import shape

from crossfix.errors import ServiceError
from crossfix.geo.area import Box
from crossfix.geo.sphere import Floats
from crossfix.http import Check, Client
from crossfix.sources.cogs import Chunk, Ranges, RemoteRaster
from crossfix.sources.downloads import (
    Cache,
    Downloads,
    checked_link,
    json_list,
    json_object,
    json_value,
    sample,
)
from crossfix.sources.picture import Picture
from crossfix.sources.tiles import (
    METRES_PER_DEGREE,
    bytes_per_tile,
    checked_jpeg,
    mosaic,
    online_tile,
)
from crossfix.work import in_threads, progress

# What reading a malformed STAC item can raise.
MALFORMED = KeyError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError

_CELL = 0.25  # degrees in one search
_MAX_PAGES = 100  # a cell has two or three
_BLOCK = 512  # pixels a side of the blocks in which a file is read
_BLOCK_BYTES = 800_000  # a guess


class Scene(NamedTuple):
    """One file, as its catalogue describes it."""

    date: str  # a bare year if no more is known
    id: str
    href: str
    page: str
    pixel: float  # metres
    outline: shapely.Geometry
    credit: str
    licence: str


class SceneCutter(ABC):
    """A `Cutter` that takes each tile from the newest scene that holds it."""

    name: str
    raster_type = RemoteRaster

    def __init__(self, base: str, metres: float) -> None:
        self._base, self._metres = base.rstrip("/"), metres
        self._client = Client(self._base, per_second=20)
        self._ranges = Ranges(self._base, f"{self.name}'s file server")
        self.extent: list[Box] = []

    @abstractmethod
    def _scenes(self, box: list[float]) -> Iterable[Scene]:
        """List at least the scenes that touch a box, given as west, south, east and north."""

    def tiles(self, centres: Floats, before: Sequence[str]) -> dict[int, Picture]:
        cells = defaultdict(list)
        for index, (row, column) in enumerate((centres // _CELL).tolist()):
            cells[row, column].append(index)
        samples: list[Chunk] = []
        fetch = Cache(Downloads(self._fetch, samples))
        raster = lru_cache(256)(
            lambda scene: self.raster_type(scene.href, scene.id, fetch, self._ranges)
        )
        read, tiles = partial(self._cut, raster), dict[int, Picture]()
        found = in_threads(lambda at: self._stacks(centres[at]), cells.values(), 4, ahead=8)
        listed = progress(found, len(cells), f"Listing {self.name}")
        for at, stacks in zip(cells.values(), listed, strict=True):
            tiles |= dict(self._tiles(read, at, centres[at], stacks, before))
            samples += [(stack[0][0].href, 0) for stack in sample(stacks) if stack]
        samples[:] = sample(list(dict.fromkeys(samples)))
        return tiles

    def _tiles(
        self,
        read: Callable[..., bytes],
        indices: list[int],
        centres: Floats,
        stacks: list[list[tuple[Scene, bool]]],
        before: Sequence[str],
    ) -> Iterator[tuple[int, Picture]]:
        """Make each tile from the newest scene at its centre, and older ones beyond its edge."""
        sizes: dict[float, int] = {}
        for index, centre, stack in zip(indices, centres.tolist(), stacks, strict=True):
            limit = before[index] or "9"
            usable = [
                (scene, holds) for scene, holds in stack if (scene.date + "-12-31")[:10] < limit
            ]
            if not (main := next((scene for scene, holds in usable if holds), None)):
                continue
            others = (
                scene
                for scene, _ in usable
                if scene is not main
                and scene.date[:4] <= main.date[:4]
                and scene.licence == main.licence
            )
            block = _BLOCK * max(main.pixel, self._metres / 768)
            if block not in sizes:
                sizes[block] = bytes_per_tile(centres, self._metres, block, _BLOCK_BYTES)
            tile = online_tile(
                partial(read, *centre, main, *others),
                centre,
                self._metres,
                f"{self.name.lower()} {main.id}",
                source=main.page,
                date=main.date if len(main.date) > 4 else "",
                size=sizes[block],
                credit=main.credit,
                licence=main.licence,
            )
            yield index, tile

    def _stacks(self, centres: Floats) -> list[list[tuple[Scene, bool]]]:
        """List the scenes that touch each tile, newest first, and whether they hold its centre."""
        lat, lon = centres.T
        tall = self._metres / 2 / METRES_PER_DEGREE
        wide = tall / np.cos(np.radians(lat.clip(-89, 89)))
        squares = shapely.box(lon - wide, lat - tall, lon + wide, lat + tall)
        box = np.clip(shapely.total_bounds(squares), (-180, -90) * 2, (180, 90) * 2).tolist()
        scenes = {scene.id: scene for scene in self._scenes(box)}
        stacks: list[list[tuple[Scene, bool]]] = [[] for _ in centres]
        tree = shapely.STRtree(squares)
        for scene in sorted(
            scenes.values(), key=lambda scene: (scene.date, scene.id), reverse=True
        ):
            at = tree.query(scene.outline, "intersects")
            held = shapely.intersects_xy(scene.outline, lon[at], lat[at])
            for index, holds in zip(at.tolist(), held.tolist(), strict=True):
                stacks[index].append((scene, holds))
        return stacks

    def _cut(
        self, raster: Callable[[Scene], RemoteRaster], lat: float, lon: float, *scenes: Scene
    ) -> bytes:
        return checked_jpeg(mosaic(map(raster, scenes), lat, lon, self._metres))

    def _fetch(self, chunk: Chunk) -> bytes:
        return self._ranges.fetch(chunk, checked_link(chunk[0], self._base))

    def _stac_items(self, path: str, body: Any, check: Check | None = None) -> Iterator[Any]:
        """Yield the items that a search of a STAC catalogue finds, through all of its pages."""
        url = self._base + path
        for _ in range(_MAX_PAGES):
            page = json_object(self._client.request(url, json=body, check=check))
            yield from json_list(page, "features", self._base)
            links = [link for link in page.get("links") or [] if json_value(link, "rel") == "next"]
            if not links:
                return
            url, sent = checked_link(links[0].get("href"), self._base), links[0].get("body") or {}
            sent = (body or {}) | sent if links[0].get("merge") else sent
            body = sent if links[0].get("method") == "POST" else None
        raise ServiceError(
            f"{self.name}'s catalogue lists page after page without end: try again later."
        )


def outline_of(item: Any) -> shapely.Geometry:
    """Give the ground that a STAC item covers."""
    return shape(item["geometry"]) if item.get("geometry") else shapely.box(*item["bbox"])
