"""Store a photo's files: the original, and two copies without metadata that pages show."""

import io
import os
import threading
from collections.abc import Sequence
from math import ceil, floor
from pathlib import Path

from django.conf import settings
from PIL import Image

from crossfix.files import replacing
from crossfix.images.read import open_image
from crossfix.images.video import is_video
from crossfix.web.models import Activation, Photo

SIDES = {"large": 2048, "small": 320}  # pixels
ORIGINAL = "original"

_BLUR_CELLS = 3  # what is left of a blurred region, along its shorter side
_purging = threading.Lock()  # two purges at once would delete each other's unfinished files


def path(photo: Photo, size: str) -> Path:
    return _folder(photo.activation) / photo.digest[:2] / f"{photo.digest}.{size}"


def still(photo: Photo) -> bytes:
    """Return the file for the models. Of an animation, they get the frame that people see."""
    content = path(photo, ORIGINAL).read_bytes()
    return path(photo, "large").read_bytes() if is_video(content) else content


def pixel_count(photo: Photo) -> int:
    """Return the size of the uploaded picture, from its file's header."""
    with open_image(path(photo, ORIGINAL)) as image:
        return image.width * image.height


def store(photo: Photo, content: bytes, image: Image.Image) -> None:
    """Write the photo's files, and return once they would survive a power cut."""
    _write(path(photo, ORIGINAL), content)
    for size in SIDES:
        _write(path(photo, size), _jpeg(image, size))
    if os.name == "posix":
        for folder in path(photo, ORIGINAL).parents[:4]:
            os.fsync(handle := os.open(folder, os.O_RDONLY))
            os.close(handle)


def shown(photo: Photo, size: str) -> bytes:
    """Return the JPEG that pages get. Blurs are applied each time, so no stale copy exists."""
    if not photo.blurs:
        return path(photo, size).read_bytes()
    with Image.open(path(photo, "large")) as image:
        return _jpeg(_blurred(image.convert("RGB"), photo.blurs), size)


def purge(photo: Photo) -> None:
    """Leave only the copies that are published, with their blurs made permanent."""
    with _purging:
        photo.refresh_from_db()
        _purge(photo)


def purge_all(activation: Activation) -> None:
    """Purge every photo, and delete what interrupted uploads have left behind."""
    kept = set()
    with _purging:
        for photo in activation.photos.defer("fingerprint").iterator():
            _purge(photo)
            kept |= {path(photo, size) for size in SIDES}
        for file in set(_folder(activation).glob("*/*")) - kept:
            file.unlink(missing_ok=True)


def _purge(photo: Photo) -> None:
    path(photo, ORIGINAL).unlink(missing_ok=True)
    for size in reversed(SIDES):  # the small one is made from the large
        if photo.erased:
            path(photo, size).unlink(missing_ok=True)
        elif photo.blurs:
            _write(path(photo, size), shown(photo, size))


def _folder(activation: Activation) -> Path:
    return Path(settings.CROSSFIX.folder, "photos", activation.key.hex)


def _write(file: Path, content: bytes) -> None:
    with replacing(file) as scratch:
        scratch.write_bytes(content)


def _jpeg(image: Image.Image, size: str) -> bytes:
    copy = image.copy()
    copy.thumbnail((SIDES[size], SIDES[size]))
    copy.info = {}
    copy.save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()


def _blurred(image: Image.Image, blurs: Sequence[Sequence[float]]) -> Image.Image:
    """Average each region down to a few cells, which unlike a soft blur cannot be undone."""
    width, height = image.size
    for left, top, right, bottom in blurs:
        box = floor(left * width), floor(top * height), ceil(right * width), ceil(bottom * height)
        region = image.crop(box)
        cells = region.reduce(ceil(min(region.size) / _BLUR_CELLS))
        image.paste(cells.resize(region.size, Image.Resampling.BICUBIC), box)
    return image
