"""Aerial imagery of the United States from NAIP, through Planetary Computer's STAC catalogue."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx

from crossfix.errors import ServiceError
from crossfix.http import Busy, Refused, shown
from crossfix.images.exif import parse_day
from crossfix.sources.cogs import Chunk, RemoteRaster
from crossfix.sources.downloads import checked_link, json_object, json_value
from crossfix.sources.scenes import MALFORMED, Scene, SceneCutter, outline_of

_RENEW_EARLY = 300  # seconds before its expiry at which a token is renewed


class _NaipRaster(RemoteRaster):
    _alpha = None  # the fourth band is infrared


class Naip(SceneCutter):
    """A `Cutter` for NAIP, which renews its access token as needed."""

    name = "NAIP"
    raster_type = _NaipRaster

    def __init__(self, metres: float) -> None:
        base = os.environ.get("CROSSFIX_NAIP_URL", "https://planetarycomputer.microsoft.com")
        super().__init__(base, metres)
        self._token, self._expiry, self._renewing = "", 0.0, threading.Lock()

    def _scenes(self, box: list[float]) -> Iterator[Scene]:
        order = {"field": "datetime", "direction": "desc"}
        body = {"collections": ["naip"], "bbox": box, "limit": 100, "sortby": [order]}
        items = self._stac_items("/api/stac/v1/search", body, _check)
        return filter(None, (_scene(item, self._base) for item in items))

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
                except KeyError, TypeError, ValueError:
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


def _scene(item: Any, base: str) -> Scene | None:
    """Read a STAC item, or give None if it lacks what is needed."""
    field, href = (
        partial(json_value, item, "properties"),
        json_value(item, "assets", "image", "href"),
    )
    with suppress(*MALFORMED):
        pixel, outline = float(field("gsd") or 0.6), outline_of(item)
        date = parse_day(field("datetime")) or str(int(field("naip:year")))
        page = f"{shown(base)}/api/stac/v1/collections/naip/items/{quote(item['id'], safe='')}"
        if href:
            return Scene(date, item["id"], href, page, pixel, outline, "USDA NAIP", "Public domain")
    return None
