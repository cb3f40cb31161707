"""The gallery's own copies of its images, and the views that are cut from them."""

import hashlib
from collections.abc import Sequence

from PIL import Image

from crossfix.errors import ImageError
from crossfix.files import replacing
from crossfix.gallery.store import Kind, Reference, Store
from crossfix.images.panorama import is_panorama, perspective
from crossfix.images.read import open_image, read_image
from crossfix.sources.picture import Picture
from crossfix.work import each, log

VIEW_FOV = 80  # degrees
YAWS = range(0, 360, 45)
_VIEW_SIZE = 448, 336
_FLAT_SIZE = 768, 768  # the most that a copy measures
_PANORAMA_SIZE = 2048, 1024
_PANORAMA = b"360"  # the JPEG comment of a copy that is one


def copy_pictures(store: Store, pictures: Sequence[Picture], kind: Kind) -> list[Reference]:
    """Copy what is new, upright and without metadata. Unreadable pictures get a warning."""

    def copy(picture: Picture) -> Reference | None:
        try:
            key = _copy(store, picture.read(), picture.panorama if kind == "street" else False)
        except ImageError as error:
            log.warning("%s skipped: %s", picture.source, error)
            return None
        at = picture.position
        details = picture.heading, picture.source, picture.credit, picture.licence, picture.date
        return Reference(kind, key, at.lat, at.lon, *details)

    return [reference for reference in each(copy, pictures, f"Reading {kind} images") if reference]


def is_whole_circle(store: Store, key: str) -> bool:
    with open_image(store.image_path(key)) as copy:
        return copy.info.get("comment") == _PANORAMA


def yaws(store: Store, key: str) -> Sequence[float | None]:
    """The directions of an image's views: all round a panorama, or None for a flat picture."""
    return YAWS if is_whole_circle(store, key) else [None]


def open_copy(store: Store, key: str, yaw: float | None = None) -> Image.Image:
    """The whole image, or one view of a panorama."""
    return view_of(read_image(store.image_path(key)), yaw)


def views(store: Store, key: str) -> dict[float | None, Image.Image]:
    image = open_copy(store, key)
    return {yaw: view_of(image, yaw) for yaw in yaws(store, key)}


def view_of(image: Image.Image, yaw: float | None) -> Image.Image:
    return image if yaw is None else perspective(image, yaw=yaw, fov=VIEW_FOV, size=_VIEW_SIZE)


def _copy(store: Store, content: bytes, panorama: bool | None) -> str:
    key = hashlib.sha256(content + str(panorama).encode()).hexdigest()[:32]
    if not (path := store.image_path(key)).exists():
        image = read_image(content, at_least=_PANORAMA_SIZE[1])
        panorama = is_panorama(image) if panorama is None else panorama
        image.thumbnail(_PANORAMA_SIZE if panorama else _FLAT_SIZE)
        with replacing(path) as scratch:
            image.save(scratch, quality=90, comment=_PANORAMA if panorama else b"")
    return key
