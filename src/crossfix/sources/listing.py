"""List a street imagery service that has no paging, by splitting each box that comes back full."""

import hashlib
import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Protocol

from crossfix.errors import PositionError, ServiceError
from crossfix.files import write_text
from crossfix.geo import Position
from crossfix.geo.area import Box
from crossfix.sources.downloads import Downloads, sample
from crossfix.sources.picture import Picture
from crossfix.sources.thinning import Shot, thinned
from crossfix.sources.wanted import MAX_PICTURES, SPACING, Wanted
from crossfix.work import progress

SIDE = 0.09  # degrees: Mapillary takes boxes of under 0.01 square degrees
_SMALLEST = 2e-5  # degrees, about two metres
_MOST_CROWDED = 50  # such boxes that are still full, in one of SIDE
_FORMAT = 1
_FRESH = 7 * 86_400  # seconds for which a stopped listing can be resumed


class TooMany(ServiceError):
    """The service will not list so large or dense a box."""


class Service(Protocol):
    name: str  # lasting, and with no secret in it
    at_once: int  # searches

    def search(self, box: Box, before: str) -> tuple[list[Shot], bool]:
        """The images in a box, and whether it may hold more."""

    def fetch(self, shot: Shot) -> bytes: ...

    def page(self, shot: Shot) -> str: ...

    def size(self, shot: Shot) -> int: ...


def list_pictures(service: Service, boxes: Sequence[Box], wanted: Wanted) -> list[Picture]:
    """What is wanted in the boxes, from south to north in bands. No image is downloaded."""
    found: dict[str, Shot] = {}
    with _threads(service.at_once) as walkers, _threads(service.at_once) as searches:
        listing = _Listing(service, wanted, searches)
        for shots in progress(walkers.map(listing.resumed, boxes), len(boxes), "Listing images"):
            found |= {shot.id: shot for shot in shots}
            if len(found) > MAX_PICTURES:
                raise PositionError(
                    f"The area has more than the limit of {MAX_PICTURES:,} images: give a "
                    "smaller one, or a larger --spacing."
                )
    kept = thinned(list(found.values()), listing.spacing)
    kept.sort(key=lambda shot: (round(shot.lat, 2), shot.lon, shot.id))
    download = Downloads(service.fetch, sample(kept))
    return [
        Picture(
            read=partial(download, shot),
            source=service.page(shot),
            position=Position(lat=shot.lat, lon=shot.lon),
            heading=shot.heading,
            panorama=shot.panorama,
            credit=shot.credit,
            licence=shot.licence,
            date=shot.date,
            download=f"{service.name} {shot.id}",
            size=service.size(shot),
        )
        for shot in kept
    ]


class _Listing:
    def __init__(self, service: Service, wanted: Wanted, searches: Executor) -> None:
        self._service, self._wanted, self._searches = service, wanted, searches
        self.spacing = SPACING if wanted.spacing is None else wanted.spacing
        outline = hashlib.sha256(wanted.area.shape.wkb).hexdigest() if wanted.area else ""
        self._question = f"{_FORMAT} {service.name} {outline} {wanted.limit} {self.spacing}"

    def resumed(self, box: Box) -> list[Shot]:
        if not self._wanted.scratch:
            return self._walk(box)
        name = hashlib.sha256(f"{self._question} {box}".encode()).hexdigest()[:32]
        path = self._wanted.scratch / f"{name}.json"
        with suppress(OSError, ValueError, TypeError):
            if time.time() - path.stat().st_mtime < _FRESH:
                return [_compact(Shot(*row)) for row in json.loads(path.read_bytes())]
        shots = self._walk(box)
        write_text(path, json.dumps(shots))
        return shots

    def _walk(self, whole: Box) -> list[Shot]:
        """Depth first, so that a service which calls every box full is soon found out."""
        found: dict[str, Shot] = {}
        waiting, crowded = [whole], 0
        while some := waiting[-self._service.at_once :]:
            del waiting[-len(some) :]
            for box, (shots, full) in zip(some, self._searches.map(self._ask, some), strict=True):
                found |= {shot.id: _compact(shot) for shot in shots}
                if full and _can_split(box):
                    waiting += self._quarters(box)
                elif full and (crowded := crowded + 1) > _MOST_CROWDED:
                    raise ServiceError(
                        f"The service ({self._service.name}) fills every box, however small, so "
                        "it cannot be listed: check its address."
                    )
        return thinned(list(found.values()), self.spacing)

    def _ask(self, box: Box) -> tuple[list[Shot], bool]:
        area, limit = self._wanted.area, self._wanted.limit
        try:
            shots, full = self._service.search(box, limit)
        except TooMany:
            if not _can_split(box):
                raise
            shots, full = [], True
        if full and _can_split(box):
            return [], True
        if limit:
            shots = [shot for shot in shots if "" < shot.date < limit]
        if area:
            within = area.contains([shot.lat for shot in shots], [shot.lon for shot in shots])
            shots = [shot for shot, keep in zip(shots, within, strict=True) if keep]
        return thinned(shots, self.spacing), full

    def _quarters(self, box: Box) -> Iterable[Box]:
        lon, lat, area = (box.west + box.east) / 2, (box.south + box.north) / 2, self._wanted.area
        for west, east in (box.west, lon), (lon, box.east):
            for south, north in (box.south, lat), (lat, box.north):
                if not area or area.touches(Box(west, south, east, north)):
                    yield Box(west, south, east, north)


@contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its waiting jobs, so that a failure ends every walk at its next search."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _can_split(box: Box) -> bool:
    return max(box.east - box.west, box.north - box.south) > _SMALLEST


def _compact(shot: Shot) -> Shot:
    """With one copy of each text that many images share."""
    credit, licence, date = map(sys.intern, (shot.credit, shot.licence, shot.date))
    return shot._replace(credit=credit, licence=licence, date=date)


def point(geometry: Any) -> Position | None:
    """The position of a GeoJSON point. A camera without a fix gives zeros."""
    with suppress(TypeError, KeyError, ValueError, PositionError):
        lon, lat = geometry["coordinates"][:2]
        return Position(lat=lat, lon=lon) if lat or lon else None
    return None


def heading(*angles: Any) -> float | None:
    """The first that is known. Cameras write -1 for one that is not."""
    known = (one for one in angles if isinstance(one, int | float) and abs(one) <= 360)
    return next((float(angle % 360) for angle in known if angle != -1), None)
