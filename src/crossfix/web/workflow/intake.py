"""Take a photo in. Its source link is kept as text, and never fetched."""

import hashlib
import threading
from dataclasses import dataclass, field
from typing import Any

from crossfix import ConflictError, ImageError
from crossfix.images.exif import camera_position
from crossfix.images.read import open_image, read_image
from crossfix.web.models import Activation, EventType, JobType, Photo, User
from crossfix.web.publishing import pictures
from crossfix.web.transactions import write_lock
from crossfix.web.workflow import redaction
from crossfix.web.workflow.changes import CLOSED, allowed, change, new_revision

MAX_BYTES = 50_000_000
MAX_PIXELS = 64_000_000  # for formats that, unlike JPEG, cannot be decoded at a reduced size
DETAILS = {"caption": "caption", "source": "source link", "taken": "time"}  # with their names

_decoding = threading.Semaphore(2)  # bounds the memory, and leaves threads for pages


@dataclass(frozen=True)
class Received:
    """What became of an upload. The two lists name details that came with a known file."""

    photo: Photo
    is_new: bool
    added: list[str] = field(default_factory=list)
    not_kept: list[str] = field(default_factory=list)


def receive(
    activation: Activation, user: User, content: bytes, name: str, **details: Any
) -> Received:
    """Store a photo with any of `caption`, `source`, `taken` and `graphic`.

    Its files, its row and its job are on the disk when this returns. A file that the activation
    already has makes no second record.
    """
    if activation.closed:
        raise ConflictError(CLOSED)
    digest = hashlib.sha256(content).hexdigest()
    same_file = activation.photos.filter(digest=digest)
    if known := same_file.first():
        return _add_details(known, user, details)
    photo = Photo(activation=activation, digest=digest, file_name=name, uploader=user, **details)
    with _decoding:
        _check_size(content)
        if camera := camera_position(content):
            photo.camera_lat, photo.camera_lon = camera.lat, camera.lon
        pictures.store(photo, content, read_image(content, at_least=pictures.SIDES["large"] // 2))
    with new_revision(activation.pk) as revision:
        if known := same_file.first():
            return _add_details(known, user, details)
        photo.revision = revision
        photo.save()
        photo.events.create(kind=EventType.UPLOADED, actor=user, activation=activation)
        photo.jobs.create(kind=JobType.TRIAGE)
    return Received(photo, is_new=True)


@write_lock()
def _add_details(photo: Photo, user: User, details: dict[str, Any]) -> Received:
    """Fill in what a known photo lacks. Graphic is always kept.

    Nothing is overwritten, and no text is added once a person has the photo in hand, because it
    could then be published without having been read.
    """
    photo.refresh_from_db()
    given = {name: details[name] for name in DETAILS if details.get(name)}
    new = {name: value for name, value in given.items() if value != getattr(photo, name)}
    is_waiting = allowed(photo, EventType.RESENT) and not photo.is_held
    filled = {name: new[name] for name in new if is_waiting and not getattr(photo, name)}
    if filled:
        change(photo, EventType.RESENT, user, **filled)
    added = list(filled)
    if details.get("graphic") and not photo.graphic:
        redaction.redact(photo, user, graphic=True)
        added.append("graphic")
    return Received(photo, False, added, not_kept=[name for name in new if name not in filled])


def _check_size(content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise ImageError(f"The file is over {MAX_BYTES // 10**6} MB: send a smaller copy.")
    with open_image(content) as image:
        if image.format not in ("JPEG", "MPO") and image.width * image.height > MAX_PIXELS:
            raise ImageError(
                f"The picture is over {MAX_PIXELS // 10**6} megapixels: send it as a JPEG."
            )
