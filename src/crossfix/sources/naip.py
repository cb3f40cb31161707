"""Aerial imagery of the United States from NAIP, through Planetary Computer's STAC catalogue."""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
import numpy as np
import shapely
from shapely.geometry import shape

from crossfix.errors import ServiceError
from crossfix.geo.area import Box
from crossfix.geo.sphere import Floats
from crossfix.http import Busy, Client, Refused, shown
from crossfix.images.exif import parse_day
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

_CELL = 0.25  # degrees in one search
_MAX_PAGES = 100  # a cell has two or three
_RENEW_EARLY = 300  # seconds before its expiry at which a token is renewed
_BLOCK = 512  # pixels a side of the blocks in which a file is read
_BLOCK_BYTES = 800_000  # a guess


class _Scene(NamedTuple):
    """One NAIP file, as the catalogue describes it."""

    date: str  # a bare year if no more is known
    id: str
    href: str
    page: str
    pixel: float  # metres
    outline: shapely.Geometry


class _NaipRaster(RemoteRaster):
    _alpha = None  # the fourth band is infrared


class Naip:
    """A `Cutter` for NAIP, which renews its access token as needed."""

    def __init__(self, metres: float) -> None:
        base = os.environ.get("CROSSFIX_NAIP_URL", "https://planetarycomputer.microsoft.com")
        self._base, self._metres = base.rstrip("/"), metres
        self._client = Client(self._base, per_second=20)
        self._ranges = Ranges(self._base, "NAIP's file server")
        self._token, self._expiry, self._renewing = "", 0.0, threading.Lock()
        self.extent: list[Box] = []

    def tiles(self, centres: Floats, before: Sequence[str]) -> dict[int, Picture]:
        cells = defaultdict(list)
        for index, (row, column) in enumerate((centres // _CELL).tolist()):
            cells[row, column].append(index)
        samples: list[Chunk] = []
        fetch = Cache(Downloads(self._fetch, samples))
        raster = lru_cache(256)(
            lambda scene: _NaipRaster(scene.href, scene.id, fetch, self._ranges)
        )
        read, tiles = partial(self._cut, raster), dict[int, Picture]()
        found = in_threads(lambda at: self._stacks(centres[at]), cells.values(), 4, ahead=8)
        listed = progress(found, len(cells), "Listing NAIP")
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
        stacks: list[list[tuple[_Scene, bool]]],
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
                if scene is not main and scene.date[:4] <= main.date[:4]
            )
            block = _BLOCK * max(main.pixel, self._metres / 768)
            if block not in sizes:
                sizes[block] = bytes_per_tile(centres, self._metres, block, _BLOCK_BYTES)
            tile = online_tile(
                partial(read, *centre, main, *others),
                centre,
                self._metres,
                f"naip {main.id}",
                source=main.page,
                date=main.date if len(main.date) > 4 else "",
                size=sizes[block],
                credit="USDA NAIP",
                licence="Public domain",
            )
            yield index, tile

    def _stacks(self, centres: Floats) -> list[list[tuple[_Scene, bool]]]:
        """List the scenes that touch each tile, newest first, and whether they hold its centre."""
        lat, lon = centres.T
        tall = self._metres / 2 / METRES_PER_DEGREE
        wide = tall / np.cos(np.radians(lat.clip(-89, 89)))
        squares = shapely.box(lon - wide, lat - tall, lon + wide, lat + tall)
        box = np.clip(shapely.total_bounds(squares), (-180, -90) * 2, (180, 90) * 2).tolist()
        scenes = {
            scene.id: scene for item in self._search(box) if (scene := _scene(item, self._base))
        }
        stacks: list[list[tuple[_Scene, bool]]] = [[] for _ in centres]
        tree = shapely.STRtree(squares)
        for scene in sorted(
            scenes.values(), key=lambda scene: (scene.date, scene.id), reverse=True
        ):
            at = tree.query(scene.outline, "intersects")
            held = shapely.intersects_xy(scene.outline, lon[at], lat[at])
            for index, holds in zip(at.tolist(), held.tolist(), strict=True):
                stacks[index].append((scene, holds))
        return stacks

    def _search(self, box: list[float]) -> Iterator[Any]:
        """Yield the catalogue's items in a box, through all of its pages."""
        url, order = f"{self._base}/api/stac/v1/search", {"field": "datetime", "direction": "desc"}
        body: Any = {"collections": ["naip"], "bbox": box, "limit": 100, "sortby": [order]}
        for _ in range(_MAX_PAGES):
            page = json_object(self._client.request(url, json=body, check=_check))
            yield from json_list(page, "features", self._base)
            links = [link for link in page.get("links") or [] if json_value(link, "rel") == "next"]
            if not links:
                return
            url, sent = checked_link(links[0].get("href"), self._base), links[0].get("body") or {}
            sent = (body or {}) | sent if links[0].get("merge") else sent
            body = sent if links[0].get("method") == "POST" else None
        raise ServiceError("NAIP's catalogue lists page after page without end: try again later.")

    def _cut(
        self, raster: Callable[[_Scene], RemoteRaster], lat: float, lon: float, *scenes: _Scene
    ) -> bytes:
        return checked_jpeg(mosaic(map(raster, scenes), lat, lon, self._metres))

    def _fetch(self, chunk: Chunk) -> bytes:
        url, token = checked_link(chunk[0], self._base), self._signature()
        try:
            return self._ranges.fetch(chunk, f"{url}?{token}")
        except Refused as error:
            if error.status not in (401, 403):
                raise
        return self._ranges.fetch(chunk, f"{url}?{self._signature(refused=token)}")

    def _signature(self, refused: str = "") -> str:
        """The access token, which is renewed if it is about to expire or is the `refused` one."""
        with self._renewing:
            if self._token == refused or time.time() > self._expiry:
                url = f"{self._base}/api/sas/v1/token/naip"
                reply = json_object(self._client.request(url, check=_check))
                try:
                    self._token, expiry = (
                        reply["token"],
                        datetime.fromisoformat(reply["msft:expiry"]),
                    )
                except (KeyError, TypeError, ValueError):
                    raise ServiceError(f"{url} gave no token: try again later.") from None
                # This computer's clock may be ahead, so even a token that looks old gets a minute.
                self._expiry = max(expiry.timestamp() - _RENEW_EARLY, time.time() + 60)
            return self._token


def _check(reply: httpx.Response) -> None:
    """Raise `Busy` for a throttled reply, whose body says how long to wait."""
    if len(reply.content) < 1000 and (content := json_object(reply)).get("statusCode") == 429:
        wait = re.search(r"(\d+) second", str(content.get("message")))
        raise Busy(
            "Planetary Computer's rate limit is used up: try again later.",
            float(wait[1]) if wait else None,
        )


def _scene(item: Any, base: str) -> _Scene | None:
    """Read a STAC item, or give None if it lacks what is needed."""
    field, href = (
        partial(json_value, item, "properties"),
        json_value(item, "assets", "image", "href"),
    )
    with suppress(KeyError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError):
        outline = shape(item["geometry"]) if item.get("geometry") else shapely.box(*item["bbox"])
        date = parse_day(field("datetime")) or str(int(field("naip:year")))
        page = f"{shown(base)}/api/stac/v1/collections/naip/items/{quote(item['id'], safe='')}"
        if href:
            return _Scene(date, item["id"], href, page, float(field("gsd") or 0.6), outline)
    return None
