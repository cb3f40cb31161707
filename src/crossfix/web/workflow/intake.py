"""Taking a photo in. The source link is kept as text, and never fetched."""

import hashlib
import threading
from typing import Any

from crossfix.errors import ConflictError, ImageError
from crossfix.images.exif import camera_position
from crossfix.images.read import open_image, read_image
from crossfix.web.models import Activation, Job, Photo, User
from crossfix.web.publishing import pictures
from crossfix.web.workflow.changes import Kind, turn

MOST_BYTES = 50_000_000
MOST_PIXELS = 64_000_000  # of formats that, unlike JPEG, cannot be decoded at a reduced size

_decoding = threading.Semaphore(2)  # bounds the memory, and leaves threads for pages


def receive(
    activation: Activation, user: User, content: bytes, name: str, **about: Any
) -> tuple[Photo, bool]:
    """The photo, and whether it is new. Its files, row and job are durable on return."""
    if activation.closed:
        raise ConflictError("This activation is closed: an admin can resume it.")
    digest = hashlib.sha256(content).hexdigest()
    same = activation.photos.filter(digest=digest)
    if known := same.first():
        return known, False
    photo = Photo(activation=activation, digest=digest, file_name=name, uploader=user, **about)
    with _decoding:
        _check_size(content)
        if camera := camera_position(content):
            photo.camera_lat, photo.camera_lon = camera.lat, camera.lon
        pictures.store(photo, content, read_image(content, at_least=pictures.SIDES["large"] // 2))
    with turn(activation.pk) as revision:
        if known := same.first():
            return known, False
        photo.revision = revision
        photo.save()
        photo.events.create(kind=Kind.UPLOADED, actor=user, activation=activation)
        photo.jobs.create(kind=Job.Kind.TRIAGE)
    return photo, True


def _check_size(content: bytes) -> None:
    if len(content) > MOST_BYTES:
        raise ImageError(f"The file is over {MOST_BYTES // 10**6} MB: send a smaller copy.")
    with open_image(content) as image:
        if image.format not in ("JPEG", "MPO") and image.width * image.height > MOST_PIXELS:
            raise ImageError(
                f"The picture is over {MOST_PIXELS // 10**6} megapixels: send it as a JPEG."
            )
