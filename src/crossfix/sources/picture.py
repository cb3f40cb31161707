"""What every source delivers."""

from collections.abc import Callable
from dataclasses import dataclass

from crossfix.geo import Position


@dataclass(frozen=True, kw_only=True)
class Picture:
    """A picture at a known position, not yet read."""

    read: Callable[[], bytes]  # the image file's content; raises ImageError
    source: str  # its name or address, as shown to people
    position: Position
    heading: float | None = None  # of its centre, in degrees clockwise from north
    panorama: bool | None = None  # None: tell from the pixels
    credit: str = ""
    licence: str = ""
    date: str = ""  # when it was taken, as YYYY-MM-DD
    download: str = ""  # if `read` downloads: a lasting name for the content, with no secret in it
