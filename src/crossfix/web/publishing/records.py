"""Approved photos as they are published: one list of fields, which names no volunteer."""

import json
import threading
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.conf import settings

from crossfix.report.longitudinal.study import SYNTHETIC
from crossfix.web.models import Activation, Photo, State

COLUMNS = (
    "id", "lat", "lon", "usng", "precision", "position_from", "time", "incident", "hazard",
    "lifeline", "damage", "tags", "caption", "source", "graphic", "image", "page",
)  # fmt: skip


def record(photo: Photo, site: str) -> dict[str, Any]:
    """Maps show `image` unasked, so a graphic one is left to the record's page."""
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
        "image": "" if is_hidden else f"{site}/photos/{photo.pk}/large.jpg",
        "page": f"{site}/records/{photo.pk}/",
    }


def record_id(photo: Photo) -> str:
    return f"{SYNTHETIC * settings.CROSSFIX.demo}{photo.key}"


def iso(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def geojson(activation: Activation, site: str) -> bytes:
    """Every approved record. Only those that changed since the last call are written anew."""
    features = _feed(activation.key, activation.incident, site).current(activation, site)
    return b'{"type":"FeatureCollection","features":[%s]}' % b",\n".join(features)


class _Feed:
    def __init__(self) -> None:
        self._lock, self._revision = threading.Lock(), 0
        self._features: dict[int, bytes] = {}

    def current(self, activation: Activation, site: str) -> list[bytes]:
        with self._lock:
            changed = activation.photos.filter(revision__gt=self._revision).order_by("revision")
            for photo in changed.defer("fingerprint", "suggestions").iterator():
                if photo.state == State.APPROVED:
                    self._features[photo.pk] = _feature(photo, site)
                else:
                    self._features.pop(photo.pk, None)
                self._revision = photo.revision
            return list(self._features.values())


@lru_cache(maxsize=8)
def _feed(activation: UUID, incident: str, site: str) -> _Feed:
    return _Feed()


def _feature(photo: Photo, site: str) -> bytes:
    row = record(photo, site)
    point = {"type": "Point", "coordinates": [row["lon"], row["lat"]]}
    return json.dumps(
        {"type": "Feature", "id": photo.pk, "geometry": point, "properties": row}
    ).encode()
