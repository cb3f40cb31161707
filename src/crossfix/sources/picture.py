"""What every source delivers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crossfix.errors import ImageError
from crossfix.geo import Position


class Gap(ImageError):
    """The service answered, and has no imagery here. A failure is never a gap."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Picture:
    """A picture at a known position, not yet read."""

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
    size: int = 0  # a rough guess at the bytes that it adds to the download
