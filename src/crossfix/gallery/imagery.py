"""The gallery's own copies of its images, and the views that are cut from them."""

import hashlib
from collections.abc import Sequence

from PIL import Image

from crossfix.files import replacing
from crossfix.gallery.store import ImageryType, Reference, Store
from crossfix.images.panorama import is_panorama, perspective
from crossfix.images.read import open_image, read_image
from crossfix.sources.picture import Picture

VIEW_FOV = 80  # degrees
YAWS = range(0, 360, 45)
_VIEW_SIZE = 448, 336
_FLAT_SIZE = 768, 768  # the most that a copy measures
_PANORAMA_SIZE = 2048, 1024
_PANORAMA = b"360"  # the JPEG comment of a copy that is one


def copy_picture(store: Store, picture: Picture, kind: ImageryType) -> Reference:
    """Copy it, upright and without metadata. What is there already is not downloaded again."""
    panorama = picture.panorama if kind == "street" else False
    content = None if picture.download else picture.read()
    key = _key(picture.download.encode() if content is None else content, panorama)
    if not (path := store.image_path(key)).exists():
        image = read_image(content or picture.read(), at_least=_PANORAMA_SIZE[1])
        panorama = is_panorama(image) if panorama is None else panorama
        image.thumbnail(_PANORAMA_SIZE if panorama else _FLAT_SIZE)
        with replacing(path) as scratch:
            image.save(scratch, quality=90, comment=_PANORAMA if panorama else b"")
    details = picture.heading, picture.source, picture.credit, picture.licence, picture.date
    return Reference(kind, key, picture.position.lat, picture.position.lon, *details)


def is_downloaded(store: Store, picture: Picture, kind: ImageryType) -> bool:
    key = _key(picture.download.encode(), picture.panorama if kind == "street" else False)
    return bool(picture.download) and store.image_path(key).exists()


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


def _key(content: bytes, panorama: bool | None) -> str:
    return hashlib.sha256(content + str(panorama).encode()).hexdigest()[:32]
