"""What is asked: the pictures and captions of a post, and where to look for them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from crossfix.arrays import Mask, evenly_spaced
from crossfix.clues.pictures import READING_SIDE, Passage, read_text
from crossfix.geo import Position
from crossfix.images.borders import content_box
from crossfix.images.collage import panels
from crossfix.images.exif import camera_position
from crossfix.images.read import read_image
from crossfix.images.video import is_video, read_shots

if TYPE_CHECKING:
    from crossfix.geo.area import Area

PhotoLike = str | Path | bytes | Image.Image
Crop = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of a picture

_SHORT_SIDE = 640  # enough for the encoder even after wide bars are cut off
_PREVIEW = 560, 560
_FRAMES_READ = 3  # of a video, for their text


@dataclass(frozen=True)
class Photo:
    """One picture to search for: a photo, a panel of a collage, or a frame of a video.

    Bars, frames and caption bands have been cut off.
    """

    image: Image.Image
    crop: Crop  # the part of the upright file that `image` shows
    seconds: float | None = None  # from the start of its video

    @classmethod
    def read(cls, source: Path | bytes) -> Photo:
        """Read a still picture as a whole."""
        return cls.of(read_image(source, at_least=_SHORT_SIDE))

    @classmethod
    def of(cls, image: Image.Image, seconds: float | None = None) -> Photo:
        return cls(image, (0, 0, 1, 1), seconds).part(content_box(image))

    def part(self, box: tuple[int, int, int, int]) -> Photo:
        """Cut out a box, given in pixels."""
        left, top, right, bottom = self.crop
        across, down = (right - left) / self.image.width, (bottom - top) / self.image.height
        x1, y1, x2, y2 = box
        crop = left + x1 * across, top + y1 * down, left + x2 * across, top + y2 * down
        return replace(self, image=self.image.crop(box), crop=crop)

    def preview(self) -> bytes:
        """Make a small JPEG of what is searched."""
        small = self.image.copy()
        small.thumbnail(_PREVIEW)
        small.save(file := io.BytesIO(), "JPEG", quality=80)
        return file.getvalue()


@dataclass(frozen=True)
class Media:
    """One file of a post. The pictures of one shot are taken to show one spot."""

    name: str
    shots: Sequence[Sequence[Photo]]
    camera_position: Position | None
    passages: Sequence[Passage] = ()  # the text in it, if that was read

    @classmethod
    def read(cls, given: PhotoLike, *, with_text: bool = False) -> Media:
        """Read a video shot by shot, and a collage both as a whole and panel by panel.

        Text is read from the uncut picture, since a caption band or a screenshot's post has most.
        """
        if isinstance(given, Image.Image):
            given.save(file := io.BytesIO(), "TIFF", exif=given.getexif())
            given = file.getvalue()
        source = given if isinstance(given, bytes) else Path(given)
        if is_video(source):
            frames = read_shots(source)
            shots = [[Photo.of(f.image, f.seconds) for f in shot] for shot in frames]
            uncut = [frame.image for shot in frames for frame in shot] if with_text else []
        else:
            whole = Photo.read(source)
            boxes = panels(whole.image)
            shots = [[whole], *([whole.part(box)] for box in boxes if len(boxes) > 1)]
            uncut = [read_image(source, at_least=READING_SIDE * 3 // 4)] if with_text else []
        read = (read_text(uncut[at]) for at in evenly_spaced(len(uncut), _FRAMES_READ))
        passages = [passage for of_picture in read for passage in of_picture]
        name = "photo" if isinstance(given, bytes) else str(given)
        return cls(name, shots, camera_position(source), passages)


@dataclass(frozen=True)
class Query:
    """A post to locate. The masks have one entry for each row of the gallery."""

    media: Sequence[Media]  # several files are taken to show one spot
    hint: Mask | None = None  # the rows in the area that the user asked to search
    hidden: Mask | None = None  # rows to treat as absent, which evaluations and audits need
    thorough: bool = False  # whether a doubtful result gets a second look with a larger model
    captions: Sequence[str] = ()
    area: Area | None = None  # the hint as a shape, which limits the places that words propose
