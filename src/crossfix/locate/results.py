"""What locating a photo gives."""

from __future__ import annotations  # inspect.signature would fail on the TYPE_CHECKING imports

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from crossfix.errors import CrossfixError
from crossfix.gallery.store import Reference
from crossfix.geo import Position
from crossfix.locate.query import Crop

if TYPE_CHECKING:
    from crossfix.reasoning.judge import Opinion

FROM_AIR = "tilt", "ground_width_m", "imagery_date", "footprint"  # columns of such candidates


class Verdict(StrEnum):
    """What a confidence means for the user: use it, check it by eye, or treat it as not found."""

    LIKELY = "likely"
    REVIEW = "review"
    NO_MATCH = "no_match"


@dataclass(frozen=True)
class Match:
    """One spot seen in both pictures, as x and y in fractions of each one's width and height."""

    photo: tuple[float, float]
    reference: tuple[float, float]


@dataclass(frozen=True)
class Footprint:
    """The ground that a photo from the air shows, which is taken to be flat."""

    outline: Sequence[Position]  # clockwise, and cut off towards the horizon
    tilt: float  # of the camera, in degrees from straight down
    width_m: float  # of the ground, across the picture's centre
    aspect: float  # the picture's width over its height
    # From x and y in fractions of the picture to metres east and south of the candidate.
    homography: Sequence[Sequence[float]] = field(repr=False)

    @property
    def wkt(self) -> str:
        """The outline as a polygon in well-known text, anticlockwise as GeoJSON wants it."""
        first = self.outline[0]
        ring = [first, *reversed(self.outline)]
        lons = (first.lon + (at.lon - first.lon + 180) % 360 - 180 for at in ring)  # may pass 180°
        points = (f"{lon:.7f} {at.lat:.7f}" for lon, at in zip(lons, ring, strict=True))
        return f"POLYGON (({', '.join(points)}))"


@dataclass(frozen=True)
class Candidate:
    """A place proposed for a photo."""

    rank: int
    position: Position
    confidence: float  # the chance that the photo was taken within 50 m of `position`
    verdict: Verdict
    heading: float | None = None  # the way the camera faced, in degrees clockwise from north
    reference: Reference | None = None  # the street image that fits best
    yaw: float | None = None  # which view of it, if it is a panorama
    aerial: Reference | None = None
    matches: Sequence[Match] = field(default=(), repr=False)  # strongest first, at most 40
    opinion: Opinion | None = field(default=None, repr=False)  # a judge's, if one was asked
    basis: str = "street"  # the evidence for it: "street", "aerial" and "words", joined by "+"
    radius_m: float | None = None  # holds the truth about four times in five, if this is the place
    place: str = ""  # a name that people know, if the gallery has a map
    quotes: Sequence[str] = ()  # the post's words that point to it
    footprint: Footprint | None = None  # from the air; `position` is then the picture's centre


@dataclass(frozen=True)
class Result:
    """The candidates for one photo, best first.

    There are none if only words could be searched for, and they name no place on the map.
    """

    photo: str  # empty for a caption without a photo
    candidates: Sequence[Candidate]
    camera_position: Position | None = None  # from its GPS tags; the search never sees it
    preview: bytes = field(default=b"", repr=False)  # a small JPEG of what was searched
    crop: Crop = (0, 0, 1, 1)  # the part that was searched: left, top, right, bottom, as fractions
    seconds: float | None = None  # for a video: when the frame that matched is shown
    thorough: bool = False  # whether it had a second look
    notes: Sequence[str] = ()  # sentences to show with it, such as that the photo is mirrored
    post: str = ""  # the name of the post whose photos were located together
    columns: Mapping[str, str] = field(default_factory=dict)  # the others of its row in a table

    @property
    def best(self) -> Candidate:
        """The first candidate. Where there is none, this raises `CrossfixError`."""
        if not self.candidates:
            raise CrossfixError("This result has no candidate: check `candidates` before `best`.")
        return self.candidates[0]

    @property
    def confidence(self) -> float:
        """That of the first candidate, or 0."""
        return self.best.confidence if self.candidates else 0

    @property
    def caption(self) -> str:
        return self.columns.get("caption", "")

    @property
    def title(self) -> str:
        """The photo's name, or else the start of the caption."""
        words = " ".join(self.caption.split())
        return self.photo or f"“{words if len(words) <= 80 else f'{words[:79]}…'}”"

    @property
    def verdict(self) -> Verdict:
        return self.best.verdict if self.candidates else Verdict.NO_MATCH

    def rows(self) -> list[dict[str, Any]]:
        """Give one row of plain values for each candidate, as they are written to a table.

        A result without candidates has one `no_match` row without a position.
        """
        return [self._row(candidate) for candidate in self.candidates] or [self._row(None)]

    def _row(self, candidate: Candidate | None) -> dict[str, Any]:
        camera = self.camera_position
        row = {
            "photo": self.photo,
            **{"rank": 1, "lat": None, "lon": None, "confidence": 0.0, "verdict": "no_match"},
            **{"usng": "", "heading": None, "reference": "", "credit": "", "licence": ""},
            "camera_lat": camera and camera.lat,
            "camera_lon": camera and camera.lon,
            "post": self.post,
            "frame_s": None if self.seconds is None else round(self.seconds, 2),
            "note": " ".join(self.notes),
            **{"basis": "", "radius_m": None, "place": "", "words": ""},
            **(_cells(candidate) if candidate else {}),
        }
        for name, cell in self.columns.items():
            row[free_name(name, {*row, *FROM_AIR})] = cell
        return row


def _cells(candidate: Candidate) -> dict[str, Any]:
    image = candidate.reference or candidate.aerial
    return {
        "rank": candidate.rank,
        "lat": round(candidate.position.lat, 7),
        "lon": round(candidate.position.lon, 7),
        "confidence": round(candidate.confidence, 4),
        "verdict": str(candidate.verdict),
        "usng": candidate.position.usng,
        "heading": None if candidate.heading is None else round(candidate.heading) % 360,
        "reference": image.source if image else "",
        "credit": image.credit if image else "",
        "licence": image.licence if image else "",
        "basis": candidate.basis,
        "radius_m": candidate.radius_m,
        "place": candidate.place,
        "words": "; ".join(candidate.quotes),
        **_cells_from_air(candidate),
        **(candidate.opinion.columns() if candidate.opinion else {}),
    }


def _cells_from_air(candidate: Candidate) -> dict[str, Any]:
    if not (footprint := candidate.footprint):
        return {}
    date = candidate.aerial.date if candidate.aerial else ""
    cells = round(footprint.tilt), round(footprint.width_m), date, footprint.wkt
    return dict(zip(FROM_AIR, cells, strict=True))


def free_name(column: str, taken: Container[str]) -> str:
    """Name a column of a table of posts in a result, where `lat` becomes `post_lat`."""
    while column in taken:
        column = f"post_{column}"
    return column
