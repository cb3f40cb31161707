"""Turn approved photos into published records, whose fields name no volunteer."""

import json
import math
import threading
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.conf import settings

from crossfix import Gallery
from crossfix.web.activations.galleries import with_map
from crossfix.web.models import Activation, Photo, State

SYNTHETIC_PREFIX = "synthetic-"  # reports are stamped as synthetic if an id starts with this
COLUMNS = (
    "id", "lat", "lon", "usng", "precision", "position_from", "time", "incident", "hazard",
    "lifeline", "damage", "tags", "caption", "source", "graphic", "image", "page", "time_from",
    "place",
)  # fmt: skip
_PRECISE = "Exact", "Street"  # any other record is named by its district and town alone


def record(photo: Photo, site: str) -> dict[str, Any]:
    """Return the published fields. Maps show `image` unasked, so a graphic one is left out."""
    assert photo.position
    is_hidden = photo.withheld or photo.graphic
    return {
        "id": record_id(photo),
        "lat": round(photo.position.lat, 7),
        "lon": round(photo.position.lon, 7),
        "usng": photo.position.usng,
        "precision": photo.precision,
        "position_from": photo.origin,
        "time": iso(photo.time),
        "incident": photo.activation.incident,
        "hazard": photo.hazard,
        "lifeline": photo.lifeline,
        "damage": photo.damage,
        "tags": "; ".join(photo.tags),
        "caption": photo.caption,
        "source": photo.public_source,
        "graphic": photo.graphic,
        "image": "" if is_hidden else site + photo.image_url("large"),
        "page": f"{site}/records/{photo.pk}/",
        "time_from": "given" if photo.taken else "upload",
    }


def record_id(photo: Photo) -> str:
    return f"{SYNTHETIC_PREFIX}{photo.key}" if settings.CROSSFIX.demo else str(photo.key)


def iso(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def geojson(activation: Activation, site: str) -> bytes:
    """Return every approved record. Only those changed since the last call are written anew."""
    gallery = with_map(activation.gallery)
    features = _feed(activation.key, activation.incident, site, gallery).current(activation, site)
    return b'{"type":"FeatureCollection","features":[%s]}' % b",\n".join(features)


class _Feed:
    """A feed caches the GeoJSON text of each approved record."""

    def __init__(self, gallery: Gallery | None) -> None:
        self._gallery = gallery  # whose map names the places
        self._lock, self._revision = threading.Lock(), 0
        self._features: dict[int, bytes] = {}

    def current(self, activation: Activation, site: str) -> list[bytes]:
        with self._lock:
            changed = activation.photos.filter(revision__gt=self._revision).order_by("revision")
            for photo in changed.defer("fingerprint", "suggestions").iterator():
                if photo.state == State.APPROVED:
                    self._features[photo.pk] = _feature(photo, site, self._gallery)
                else:
                    self._features.pop(photo.pk, None)
                self._revision = photo.revision
            return list(self._features.values())


@lru_cache(maxsize=8)
def _feed(activation: UUID, incident: str, site: str, gallery: Gallery | None) -> _Feed:
    return _Feed(gallery)


def _feature(photo: Photo, site: str, gallery: Gallery | None) -> bytes:
    assert photo.position
    radius = 0 if photo.precision in _PRECISE else math.inf
    place = gallery.place_name(photo.position, radius) if gallery else ""
    row = record(photo, site) | {"place": place}
    point = {"type": "Point", "coordinates": [row["lon"], row["lat"]]}
    return json.dumps(
        {"type": "Feature", "id": photo.pk, "geometry": point, "properties": row}
    ).encode()
