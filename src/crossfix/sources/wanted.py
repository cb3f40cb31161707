"""Which imagery to take from a source."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from crossfix.errors import PositionError
from crossfix.geo.area import Area
from crossfix.images.exif import parse_day

SPACING = 10.0  # metres between the images taken from a service
MAX_PICTURES = 2_000_000  # from one source


@dataclass(frozen=True, kw_only=True)
class Wanted:
    area: Area | None = None
    before: date | None = None  # that day itself is left out
    spacing: float | None = None  # None: SPACING from a service, and every image on disk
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
    def limit(self) -> str:
        """`before` as it compares with a picture's date, or ""."""
        return parse_day(self.before)
