"""Street imagery from Panoramax: the federated catalogue, or one instance."""

import os
import re
from functools import partial
from typing import Any
from urllib.parse import quote

from crossfix.geo.area import Box
from crossfix.http import Client, address, shown
from crossfix.images.exif import parse_day
from crossfix.sources.downloads import MAX_IMAGE_BYTES, document, followed, image, inside, records
from crossfix.sources.listing import heading, point
from crossfix.sources.thinning import Shot

LIMIT = 1000  # images in a reply, of about 8 KB each


class Panoramax:
    at_once = 4

    def __init__(self, instance: str = "") -> None:
        self.name = f"panoramax {address(instance).host}" if instance else "panoramax"
        url = instance or os.environ.get("CROSSFIX_PANORAMAX_URL", "https://api.panoramax.xyz")
        self._base = re.sub(r"(/api(/search)?)?/*$", "", shown(url))
        self._searches = Client(self._base, per_second=20)  # it publishes no limit
        self._files = Client(self._base, max_bytes=MAX_IMAGE_BYTES)

    def search(self, box: Box, before: str) -> tuple[list[Shot], bool]:
        """Panoramax ignores dates in a search."""
        reply = self._searches.request(
            f"{self._base}/api/search", {"bbox": str(box), "limit": LIMIT}
        )
        found = records(document(reply), "features", self._base)
        return [shot for record in found if (shot := _shot(record))], len(found) >= LIMIT

    def fetch(self, shot: Shot) -> bytes:
        return image(self._files, followed(shot.link, self._base))

    def page(self, shot: Shot) -> str:
        return f"{self._base}/#focus=pic&pic={quote(shot.id, safe='')}"

    def size(self, shot: Shot) -> int:
        return 400_000


def _shot(record: Any) -> Shot | None:
    field = partial(inside, record, "properties")
    at = point(inside(record, "geometry"))
    link = inside(record, "assets", "sd", "href") or inside(record, "assets", "hd", "href")
    if not (at and link and inside(record, "id")):
        return None
    producer = field("geovisio:producer")
    return Shot(
        id=str(record["id"]),
        lat=at.lat,
        lon=at.lon,
        heading=heading(field("view:azimuth")),
        panorama=field("pers:interior_orientation", "field_of_view") == 360,
        date=parse_day(field("datetime")),
        credit=f"{producer}, Panoramax" if producer else "Panoramax",
        licence=str(field("license") or ""),
        link=str(link),
    )
