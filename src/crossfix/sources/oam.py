"""Aerial imagery from OpenAerialMap, through its STAC catalogue."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from crossfix.http import shown
from crossfix.images.exif import parse_day
from crossfix.sources.downloads import json_value
from crossfix.sources.scenes import MALFORMED, Scene, SceneCutter, outline_of
from crossfix.work import log

_COARSEST = 1.0  # metres a pixel
_RESTRICTED = re.compile(r"\b(NC|ND)\b|non.?commercial|proprietary", re.IGNORECASE)


class OpenAerialMap(SceneCutter):
    """A `Cutter` for the scenes that are sharp enough, and that anyone may use."""

    name = "OpenAerialMap"

    def __init__(self, metres: float) -> None:
        base = os.environ.get("CROSSFIX_OAM_URL", "https://api.imagery.hotosm.org")
        super().__init__(base, metres)

    def _scenes(self, box: list[float]) -> Iterator[Scene]:
        body = {"collections": ["openaerialmap"], "bbox": box, "limit": 100}
        for scene in filter(None, map(self._scene, self._stac_items("/stac/search", body))):
            if _RESTRICTED.search(scene.licence):
                log.warning("%s skipped: its licence is %s.", scene.page, scene.licence)
            elif scene.pixel > _COARSEST:
                log.warning("%s skipped: it has only %.1f m a pixel.", scene.page, scene.pixel)
            else:
                yield scene

    def _scene(self, item: Any) -> Scene | None:
        """Read a STAC item, or give None if it lacks what is needed."""
        field = partial(json_value, item, "properties")
        with suppress(*MALFORMED):
            items = f"{shown(self._base)}/stac/collections/openaerialmap/items"
            providers = [json_value(provider, "name") for provider in field("providers") or []]
            maker = next(filter(None, [field("oam:producer_name"), *providers]), None)
            if href := json_value(item, "assets", "visual", "href"):
                return Scene(
                    date=parse_day(field("datetime") or field("start_datetime")),
                    id=item["id"],
                    href=href,
                    page=f"{items}/{quote(item['id'], safe='')}",
                    pixel=float(field("gsd") or 0.3),
                    outline=outline_of(item),
                    credit=f"{maker}, through OpenAerialMap" if maker else "OpenAerialMap",
                    licence=str(field("license") or "CC-BY-4.0"),
                )
        return None
