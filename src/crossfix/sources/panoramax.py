"""Street imagery from Panoramax: the federated catalogue, or one instance."""

import os
import re
from functools import partial
from typing import Any
from urllib.parse import quote

from crossfix.geo.area import Box
from crossfix.http import Client, address, shown
from crossfix.images.exif import parse_day
from crossfix.sources.downloads import (
    MAX_IMAGE_BYTES,
    checked_link,
    download_image,
    json_list,
    json_object,
    json_value,
)
from crossfix.sources.listing import ImageRecord, first_heading, parse_point

LIMIT = 1000  # images in a reply, of about 8 KB each


class Panoramax:
    """A `Service` for the instance at an address, or else for the federated catalogue."""

    parallel_searches = 4

    def __init__(self, instance: str = "") -> None:
        self.name = f"panoramax {address(instance).host}" if instance else "panoramax"
        url = instance or os.environ.get("CROSSFIX_PANORAMAX_URL", "https://api.panoramax.xyz")
        self._base = re.sub(r"(/api(/search)?)?/*$", "", shown(url))
        self._searches = Client(self._base, per_second=20)  # it publishes no limit
        self._files = Client(self._base, max_bytes=MAX_IMAGE_BYTES)

    def search(self, box: Box, before: str) -> tuple[list[ImageRecord], bool]:
        """List the images in a box. `before` is not sent, because Panoramax ignores dates."""
        reply = self._searches.request(
            f"{self._base}/api/search", {"bbox": str(box), "limit": LIMIT}
        )
        found = json_list(json_object(reply), "features", self._base)
        return [image for record in found if (image := _parse_record(record))], len(found) >= LIMIT

    def fetch(self, image: ImageRecord) -> bytes:
        return download_image(self._files, checked_link(image.link, self._base))

    def page(self, image: ImageRecord) -> str:
        return f"{self._base}/#focus=pic&pic={quote(image.id, safe='')}"

    def size(self, image: ImageRecord) -> int:
        return 400_000


def _parse_record(record: Any) -> ImageRecord | None:
    """Read a STAC item, in which any field may be missing."""
    field = partial(json_value, record, "properties")
    position = parse_point(json_value(record, "geometry"))
    link = json_value(record, "assets", "sd", "href") or json_value(record, "assets", "hd", "href")
    if not (position and link and json_value(record, "id")):
        return None
    producer = field("geovisio:producer")
    return ImageRecord(
        id=str(record["id"]),
        lat=position.lat,
        lon=position.lon,
        heading=first_heading(field("view:azimuth")),
        panorama=field("pers:interior_orientation", "field_of_view") == 360,
        date=parse_day(field("datetime")),
        credit=f"{producer}, Panoramax" if producer else "Panoramax",
        licence=str(field("license") or ""),
        link=str(link),
    )
