"""List a street imagery service that has no paging, by splitting each box that comes back full."""

import hashlib
import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.spatial import KDTree

from crossfix.errors import PositionError, ServiceError
from crossfix.files import write_text
from crossfix.geo import Position, to_xyz
from crossfix.geo.area import Box
from crossfix.sources.downloads import Downloads, sample
from crossfix.sources.picture import DEFAULT_SPACING, MAX_PICTURES, ImageryFilter, Picture
from crossfix.work import progress

BOX_SIDE = 0.09  # degrees: Mapillary takes boxes of under 0.01 square degrees
_MIN_BOX_SIDE = 2e-5  # degrees, about two metres
_MAX_FULL_BOXES = 50  # how many of the smallest boxes may be full in one of BOX_SIDE
_FORMAT = 1
_RESUME_SECONDS = 7 * 86_400  # for how long a stopped listing can be resumed
_SAME_VIEW = 45  # degrees within which two flat images look the same way


class ImageRecord(NamedTuple):
    """What a service says about an image when it lists it."""

    id: str
    lat: float
    lon: float
    heading: float | None
    panorama: bool | None
    date: str
    credit: str = ""
    licence: str = ""
    link: str = ""  # the address of its file, if that does not expire


class BoxTooLarge(ServiceError):
    """The service will not list so large or dense a box."""


class Service(Protocol):
    """A street imagery service that can be searched by box."""

    name: str  # it is the same in every run, and holds no secret
    parallel_searches: int

    def search(self, box: Box, before: str) -> tuple[list[ImageRecord], bool]:
        """List the images in a box, and say whether it may hold more."""

    def fetch(self, image: ImageRecord) -> bytes:
        """Download an image's file."""

    def page(self, image: ImageRecord) -> str:
        """The address of the service's web page for an image."""

    def size(self, image: ImageRecord) -> int:
        """A guess at the bytes of its download."""


def list_pictures(service: Service, boxes: Sequence[Box], filters: ImageryFilter) -> list[Picture]:
    """List the images in the boxes that pass the filter, without downloading any.

    They are in bands from south to north.
    """
    found: dict[str, ImageRecord] = {}
    with (
        _threads(service.parallel_searches) as walkers,
        _threads(service.parallel_searches) as searches,
    ):
        listing = _Listing(service, filters, searches)
        for images in progress(walkers.map(listing.list_box, boxes), len(boxes), "Listing images"):
            found |= {image.id: image for image in images}
            if len(found) > MAX_PICTURES:
                raise PositionError(
                    f"The area has more than the limit of {MAX_PICTURES:,} images: give a "
                    "smaller one, or a larger --spacing."
                )
    kept = thin_out(list(found.values()), listing.spacing)
    kept.sort(key=lambda image: (round(image.lat, 2), image.lon, image.id))
    download = Downloads(service.fetch, sample(kept))
    return [
        Picture(
            read=partial(download, image),
            source=service.page(image),
            position=Position(lat=image.lat, lon=image.lon),
            heading=image.heading,
            panorama=image.panorama,
            credit=image.credit,
            licence=image.licence,
            date=image.date,
            download=f"{service.name} {image.id}",
            size=service.size(image),
        )
        for image in kept
    ]


def thin_out(images: Sequence[ImageRecord], spacing: float) -> list[ImageRecord]:
    """Keep one image for each spot and direction of view, and sort them from best to worst.

    Panoramas are best, and then the newest. A panorama replaces all images within `spacing` metres,
    and a flat image replaces those that look its way. The order of the input does not matter.
    """
    ranked = sorted(
        images, key=lambda image: (bool(image.panorama), image.date, image.lat, image.lon, image.id)
    )[::-1]
    if not (spacing and ranked):
        return ranked
    lat, lon, heading = np.array(
        [(image.lat, image.lon, image.heading) for image in ranked], float
    ).T
    tree, kept = KDTree(to_xyz(lat, lon)), np.ones(len(ranked), bool)
    for index, image in enumerate(ranked):
        if not kept[index]:
            continue
        near = np.array(tree.query_ball_point(tree.data[index], 0.99 * spacing))
        near = near[near > index]
        if image.panorama:
            kept[near] = False
        elif image.heading is None:
            kept[near[np.isnan(heading[near])]] = False
        else:
            angle = np.abs(heading[near] - image.heading)
            kept[near[(angle < _SAME_VIEW) | (np.abs(angle - 360) < _SAME_VIEW)]] = False
    return [image for image, keep in zip(ranked, kept, strict=True) if keep]


class _Listing:
    """The searches of one service with one filter."""

    def __init__(self, service: Service, filters: ImageryFilter, searches: Executor) -> None:
        self._service, self._filters, self._searches = service, filters, searches
        self.spacing = DEFAULT_SPACING if filters.spacing is None else filters.spacing
        outline = hashlib.sha256(filters.area.shape.wkb).hexdigest() if filters.area else ""
        self._cache_key = f"{_FORMAT} {service.name} {outline} {filters.before_day} {self.spacing}"

    def list_box(self, box: Box) -> list[ImageRecord]:
        """List a box, or read what an earlier run saved for it."""
        if not self._filters.scratch:
            return self._walk(box)
        name = hashlib.sha256(f"{self._cache_key} {box}".encode()).hexdigest()[:32]
        path = self._filters.scratch / f"{name}.json"
        with suppress(OSError, ValueError, TypeError):
            if time.time() - path.stat().st_mtime < _RESUME_SECONDS:
                return [_compact(ImageRecord(*row)) for row in json.loads(path.read_bytes())]
        images = self._walk(box)
        write_text(path, json.dumps(images))
        return images

    def _walk(self, whole: Box) -> list[ImageRecord]:
        """Split a box until no part is full.

        This goes depth first, so that a service which calls every box full is soon found out.
        """
        found: dict[str, ImageRecord] = {}
        waiting, crowded = [whole], 0
        while batch := waiting[-self._service.parallel_searches :]:
            del waiting[-len(batch) :]
            for box, (images, full) in zip(
                batch, self._searches.map(self._search, batch), strict=True
            ):
                found |= {image.id: _compact(image) for image in images}
                if full and _can_split(box):
                    waiting += self._quarters(box)
                elif full and (crowded := crowded + 1) > _MAX_FULL_BOXES:
                    raise ServiceError(
                        f"The service ({self._service.name}) fills every box, however small, so "
                        "it cannot be listed: check its address."
                    )
        return thin_out(list(found.values()), self.spacing)

    def _search(self, box: Box) -> tuple[list[ImageRecord], bool]:
        """Search one box and filter its images. A full box that can be split gives none."""
        area, limit = self._filters.area, self._filters.before_day
        try:
            images, full = self._service.search(box, limit)
        except BoxTooLarge:
            if not _can_split(box):
                raise
            images, full = [], True
        if full and _can_split(box):
            return [], True
        if limit:
            images = [image for image in images if "" < image.date < limit]
        if area:
            within = area.contains([image.lat for image in images], [image.lon for image in images])
            images = [image for image, keep in zip(images, within, strict=True) if keep]
        return thin_out(images, self.spacing), full

    def _quarters(self, box: Box) -> Iterable[Box]:
        lon, lat, area = (box.west + box.east) / 2, (box.south + box.north) / 2, self._filters.area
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
    return max(box.east - box.west, box.north - box.south) > _MIN_BOX_SIDE


def _compact(image: ImageRecord) -> ImageRecord:
    """Intern the texts that many records share, which saves memory."""
    credit, licence, date = map(sys.intern, (image.credit, image.licence, image.date))
    return image._replace(credit=credit, licence=licence, date=date)


def parse_point(geometry: Any) -> Position | None:
    """The position of a GeoJSON point, or None. A camera without a fix gives zeros."""
    with suppress(TypeError, KeyError, ValueError, PositionError):
        lon, lat = geometry["coordinates"][:2]
        return Position(lat=lat, lon=lon) if lat or lon else None
    return None


def first_heading(*angles: Any) -> float | None:
    """The first of the angles that is known. Cameras write -1 for an unknown one."""
    known = (angle for angle in angles if isinstance(angle, int | float) and abs(angle) <= 360)
    return next((float(angle % 360) for angle in known if angle != -1), None)
