"""The pictures that every source delivers, and the filter that chooses among them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from crossfix.errors import ImageError, PositionError
from crossfix.geo import Position

if TYPE_CHECKING:
    from crossfix.geo.area import Area

DEFAULT_SPACING = 10.0  # metres between the images taken from a service
MAX_PICTURES = 2_000_000  # from one source


class Gap(ImageError):
    """The service answered that it has no imagery here, which is different from failing."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Picture:
    """A picture at a known position, whose content has not been read yet."""

    read: Callable[[], bytes]  # the image file's content; raises ImageError or ServiceError
    source: str  # its name or address, as shown to people
    position: Position
    heading: float | None = None  # of its centre, in degrees clockwise from north
    panorama: bool | None = None  # None: tell from its tags, or else from its pixels
    credit: str = ""
    licence: str = ""
    date: str = ""  # when it was taken, as YYYY-MM-DD
    download: str = ""  # if `read` downloads: a lasting name for the content, with no secret in it
    path: Path | None = None  # the file that `read` reads, if it holds only this picture
    ground_size: float | None = None  # the side in metres of an aerial tile, if that is known
    size: int = 0  # a rough guess at the bytes that it adds to the download


@dataclass(frozen=True, kw_only=True)
class ImageryFilter:
    """Which imagery to take from a source, and how to cut and credit it."""

    area: Area | None = None
    before: date | None = None  # that day itself is left out
    spacing: float | None = None  # in metres; None keeps every image on disk
    ground_size: float = 100.0  # a cut tile's side in metres
    credit: str = ""  # these two are for aerial imagery that names none
    licence: str = ""
    scratch: Path | None = None  # a folder from which a stopped listing resumes

    def __post_init__(self) -> None:
        if not 5 <= self.ground_size <= 5000:
            raise PositionError(
                f"A tile cannot be {self.ground_size:g} m: give --ground-size 5 to 5000."
            )
        if not 0 <= (self.spacing or 0) <= 5000:
            raise PositionError(f"The spacing cannot be {self.spacing:g} m: give up to 5000 m.")

    @property
    def before_day(self) -> str:
        """`before` as YYYY-MM-DD, which compares with a picture's date, or "" if there is none."""
        return self.before.isoformat()[:10] if self.before else ""
