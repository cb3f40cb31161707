"""Render self-contained HTML pages from the templates, with their pictures embedded."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from crossfix.files import replacing

PICTURE_SIDE = 480  # pixels

environment = Environment(
    loader=PackageLoader("crossfix.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(template: str, path: Path, **context: object) -> None:
    """Render a template into a file, which is replaced only once the page is whole."""
    # A file name need not be valid Unicode, and one such name must not cost the whole page.
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(environment.get_template(template).generate(context))


def data_uri(image: Image.Image, side: int = PICTURE_SIDE) -> str:
    """Encode the image as a JPEG data URI of at most `side` pixels each way."""
    small = image.convert("RGB")
    small.thumbnail((side, side), Image.Resampling.HAMMING)
    jpeg = io.BytesIO()
    small.save(jpeg, "JPEG", quality=72)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getbuffer()).decode()}"


@dataclass(frozen=True)
class Embedded:
    """A picture that any element can show as its background, by taking the CSS class."""

    css_class: str
    width: int  # in units that make the longer side PICTURE_SIDE, whatever the resolution
    height: int


class Album:
    """The pictures of one page, each kept once however often it is shown."""

    def __init__(self) -> None:
        self.pictures: dict[str, Embedded] = {}  # by data URI

    def add(self, image: Image.Image, side: int = PICTURE_SIDE) -> Embedded:
        """Add a picture, or return the entry that an identical one already has."""
        width, height = (
            max(1, round(edge * PICTURE_SIDE / max(image.size))) for edge in image.size
        )
        picture = Embedded(f"picture-{len(self.pictures)}", width, height)
        return self.pictures.setdefault(data_uri(image, side), picture)
