"""What is asked: a photo as it was posted, and where to look for it."""

import io
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from crossfix.arrays import Mask
from crossfix.geo import Position
from crossfix.images.borders import content_box
from crossfix.images.exif import camera_position
from crossfix.images.read import read_image

PhotoLike = str | Path | bytes | Image.Image
Crop = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of a picture

_SHORT_SIDE = 640  # enough for the encoder even after wide bars are cut off
_PREVIEW = 560, 560


@dataclass(frozen=True)
class Photo:
    """A decoded photo, without bars, frames or caption bands."""

    name: str
    image: Image.Image
    crop: Crop  # the part of the upright file that `image` shows
    camera_position: Position | None

    @classmethod
    def read(cls, photo: PhotoLike) -> "Photo":
        if isinstance(photo, Image.Image):
            photo.save(file := io.BytesIO(), "TIFF", exif=photo.getexif())
            photo = file.getvalue()
        source = photo if isinstance(photo, bytes) else Path(photo)
        image = read_image(source, at_least=_SHORT_SIDE)
        left, top, right, bottom = box = content_box(image)
        crop = left / image.width, top / image.height, right / image.width, bottom / image.height
        name = "photo" if isinstance(photo, bytes) else str(photo)
        return cls(name, image.crop(box), crop, camera_position(source))

    def preview(self) -> bytes:
        """Make a small JPEG of what is searched."""
        small = self.image.copy()
        small.thumbnail(_PREVIEW)
        small.save(file := io.BytesIO(), "JPEG", quality=80)
        return file.getvalue()


@dataclass(frozen=True)
class Query:
    """A photo to locate. The masks have one entry for each row of the gallery."""

    photo: Photo
    hint: Mask | None = None  # the rows that the user asked to search
    hidden: Mask | None = None  # rows to treat as absent, which evaluations and audits need
