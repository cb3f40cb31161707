"""A photo as it was posted, made ready for the search."""

import io
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from crossfix.geo import Position
from crossfix.images.borders import content_box
from crossfix.images.exif import camera_position
from crossfix.images.read import read_image

PhotoLike = str | Path | bytes | Image.Image

_SHORT_SIDE = 640  # enough for the encoder even after wide bars are cut off
_PREVIEW = 560, 560


@dataclass(frozen=True)
class Photo:
    name: str
    image: Image.Image  # without bars, frames or caption bands
    camera_position: Position | None

    @classmethod
    def read(cls, photo: PhotoLike) -> "Photo":
        if isinstance(photo, Image.Image):
            photo.save(file := io.BytesIO(), "TIFF", exif=photo.getexif())
            photo = file.getvalue()
        source = photo if isinstance(photo, bytes) else Path(photo)
        image = read_image(source, at_least=_SHORT_SIDE)
        name = "photo" if isinstance(photo, bytes) else str(photo)
        return cls(name, image.crop(content_box(image)), camera_position(source))

    def preview(self) -> bytes:
        small = self.image.copy()
        small.thumbnail(_PREVIEW)
        small.save(file := io.BytesIO(), "JPEG", quality=80)
        return file.getvalue()
