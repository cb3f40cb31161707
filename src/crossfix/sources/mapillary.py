"""Street imagery from Mapillary's Graph API."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import httpx

from crossfix.errors import ServiceError
from crossfix.geo.area import Box
from crossfix.http import Busy, Client, Refused
from crossfix.images.exif import parse_day
from crossfix.sources.downloads import (
    MAX_IMAGE_BYTES,
    checked_link,
    download_image,
    json_list,
    json_object,
    json_value,
)
from crossfix.sources.listing import BoxTooLarge, ImageRecord, first_heading, parse_point
from crossfix.sources.picture import Gap

LIMIT = 2000  # images in a reply

_FIELDS = (
    "id,captured_at,is_pano,computed_geometry,geometry,computed_compass_angle,compass_angle,creator"
)
_THROTTLED = (2, 8, 20, 45)  # seconds to wait: in all, longer than the minute that limits span


class Mapillary:
    """A `Service` that needs a client token in MAPILLARY_TOKEN."""

    name = "mapillary"
    parallel_searches = 8

    def __init__(self) -> None:
        if not (token := os.environ.get("MAPILLARY_TOKEN", "").strip()):
            raise ServiceError(
                "Mapillary needs a token: make a client token at mapillary.com/dashboard/"
                "developers, and set MAPILLARY_TOKEN to it, in quotes."
            )
        self._base = os.environ.get("CROSSFIX_MAPILLARY_URL", "https://graph.mapillary.com")
        self._base = self._base.rstrip("/")
        self._searches = Client(self._base, token, scheme="OAuth", per_second=9_000 / 60)
        self._entities = Client(self._base, token, scheme="OAuth", per_second=54_000 / 60)
        self._files = Client(self._base, name="Mapillary's image server", max_bytes=MAX_IMAGE_BYTES)

    def search(self, box: Box, before: str) -> tuple[list[ImageRecord], bool]:
        query: dict[str, str | int] = {"bbox": str(box), "fields": _FIELDS, "limit": LIMIT}
        if before:
            query["end_captured_at"] = f"{before}T00:00:00Z"
        found = json_list(self._get(self._searches, "images", query), "data", self._base)
        return [image for record in found if (image := _parse_record(record))], len(found) >= LIMIT

    def fetch(self, image: ImageRecord) -> bytes:
        """Download an image. Its link expires, so it is asked for now, and again if it fails."""
        try:
            return download_image(self._files, self._link(image))
        except Refused:
            return download_image(self._files, self._link(image))

    def page(self, image: ImageRecord) -> str:
        return f"https://www.mapillary.com/app/?pKey={image.id}"

    def size(self, image: ImageRecord) -> int:
        return 150_000 if image.panorama is False else 400_000

    def _link(self, image: ImageRecord) -> str:
        widths = (1024, 2048) if image.panorama is False else (2048, 1024)
        fields = [f"thumb_{width}_url" for width in (*widths, "original")]
        found = self._get(self._entities, image.id, {"fields": ",".join(["id", *fields])})
        if link := next(filter(None, map(found.get, fields)), None):
            return checked_link(link, self._base)
        if "id" in found:
            raise Gap(f"Mapillary has no file for image {image.id}.")
        raise ServiceError("Mapillary answered without the image's record: try again later.")

    def _get(self, client: Client, path: str, query: dict[str, str | int]) -> dict[str, Any]:
        check = partial(_check_reply, iter(_THROTTLED))
        return json_object(client.request(f"{self._base}/{path}", query, check=check))


def _check_reply(waits: Iterator[int], reply: httpx.Response) -> None:
    """Raise the error in a reply's body.

    The status misleads: lasting errors come as HTTP 500, and throttling as 403.
    """
    error = json_object(reply).get("error") if b'"error"' in reply.content else None
    code, message = json_value(error, "code"), str(json_value(error, "message"))
    if code == 190 or reply.status_code == 401:
        raise ServiceError("Mapillary refuses the token: check MAPILLARY_TOKEN, which starts MLY|.")
    if code == 4:
        raise Busy("Mapillary's rate limit is used up: try again later.", next(waits, None))
    if "area is too large" in message or "reduce the amount of data" in message:
        raise BoxTooLarge("Mapillary will not list even a box of two metres: try again later.")
    if error and reply.is_success:
        raise Busy(f"Mapillary reports an error ({message}): try again later.")


def _parse_record(record: Any) -> ImageRecord | None:
    """Read a search result, in which any field may be missing."""
    field = partial(json_value, record)
    position = parse_point(field("computed_geometry")) or parse_point(field("geometry"))
    if not position or not re.fullmatch(r"[\w-]+", str(field("id") or "")):
        return None
    date = ""
    with suppress(TypeError, ValueError, OverflowError, OSError):
        date = parse_day(datetime.fromtimestamp(int(field("captured_at")) / 1000, UTC))
    creator = field("creator", "username")
    return ImageRecord(
        id=str(field("id")),
        lat=position.lat,
        lon=position.lon,
        heading=first_heading(field("computed_compass_angle"), field("compass_angle")),
        panorama=None if field("is_pano") is None else bool(field("is_pano")),
        date=date,
        credit=f"{creator}, Mapillary" if creator else "Mapillary",
        licence="CC BY-SA 4.0",
    )
