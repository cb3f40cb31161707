"""The gallery's own copies of its images, and the views that are cut from them.

A panorama's copy is in the standard form, and its JPEG comment says how many degrees it goes round.
"""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from crossfix.files import replacing
from crossfix.gallery.store import ImageryType, Reference, Store
from crossfix.images.exif import read_metadata
from crossfix.images.panorama import is_panorama, perspective, standardise
from crossfix.images.read import open_image, read_image
from crossfix.sources.picture import Picture

VIEW_FOV = 80  # degrees
YAWS = range(0, 360, 45)  # the directions of a whole panorama's views
_VIEW_SIZE = 448, 336
_FLAT_SIZE = 768, 768  # the most that a copy measures
_PANORAMA_SIZE = 2048, 1024


def copy_picture(store: Store, picture: Picture, kind: ImageryType) -> Reference:
    """Copy a picture into the gallery, upright and without metadata.

    A picture whose copy is there already is not downloaded or decoded again.
    """
    panorama = picture.panorama if kind == "street" else False
    content = None if picture.download else picture.read()
    key = _key(picture.download.encode() if content is None else content, panorama)
    if not (path := store.image_path(key)).exists():
        image, span = _prepare_copy(content or picture.read(), picture, panorama)
        with replacing(path) as scratch:
            image.save(scratch, quality=90, comment=f"{span:g}" if span else "")
    details = picture.heading, picture.source, picture.credit, picture.licence, picture.date
    return Reference(kind, key, picture.position.lat, picture.position.lon, *details)


def is_downloaded(store: Store, picture: Picture, kind: ImageryType) -> bool:
    """Whether an online picture already has its copy in the gallery."""
    key = _key(picture.download.encode(), picture.panorama if kind == "street" else False)
    return bool(picture.download) and store.image_path(key).exists()


def is_whole_circle(store: Store, key: str) -> bool:
    """Whether an image is a panorama that goes all the way round."""
    return _span(store, key) == 360


def yaws(store: Store, key: str) -> Sequence[float | None]:
    """The directions of an image's views. A flat picture has one view, whose direction is None."""
    span = _span(store, key)
    if not span:
        return [None]
    if span == 360:
        return YAWS
    outermost = (span - VIEW_FOV) / 2 - 1  # a degree clear of the ends
    count = math.ceil(2 * outermost / YAWS.step) + 1
    return [int(yaw) % 360 for yaw in np.linspace(-outermost, outermost, count)]


def open_copy(store: Store, key: str, yaw: float | None = None) -> Image.Image:
    """Read the whole image, or one view of a panorama."""
    image = read_image(store.image_path(key))
    return image if yaw is None else view_of(image, yaw, _span(store, key) or 360)


def views(store: Store, key: str) -> dict[float | None, Image.Image]:
    """Read every view of an image, by its direction."""
    image, span = open_copy(store, key), _span(store, key)
    return {yaw: view_of(image, yaw, span) for yaw in yaws(store, key)}


def view_of(image: Image.Image, yaw: float | None, span: float = 360) -> Image.Image:
    """Cut the view at `yaw` from a panorama. With no yaw, the view is the image itself."""
    if yaw is None:
        return image
    return perspective(image, yaw=yaw, fov=VIEW_FOV, size=_VIEW_SIZE, span=span)


def _prepare_copy(
    content: bytes, picture: Picture, panorama: bool | None
) -> tuple[Image.Image, float]:
    """The pixels to store, and how many degrees they go round, which is 0 for a flat picture.

    The source's own word on being a panorama comes first, then the tags, and last the pixels.
    """
    image = read_image(content, at_least=_PANORAMA_SIZE[1])
    projection = None
    if panorama is not False:
        projection = read_metadata(picture.path or content).projection
    if projection and projection.span >= VIEW_FOV + 10:  # anything narrower is a single view
        image.thumbnail(_PANORAMA_SIZE)
        return standardise(image, projection), projection.span
    if panorama is None:
        panorama = projection is None and is_panorama(image)
    image.thumbnail(_PANORAMA_SIZE if panorama else _FLAT_SIZE)
    return image, 360 if panorama else 0


def _span(store: Store, key: str) -> float:
    with open_image(store.image_path(key)) as copy:
        return float(copy.info.get("comment") or 0)


def _key(content: bytes, panorama: bool | None) -> str:
    return hashlib.sha256(content + str(panorama).encode()).hexdigest()[:32]
