"""What locating a photo gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from crossfix.gallery.store import Reference
from crossfix.geo import Position
from crossfix.locate.query import Crop

if TYPE_CHECKING:
    from crossfix.reasoning.judge import Opinion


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


@dataclass(frozen=True)
class Result:
    """The candidates for one photo, best first. There is always at least one."""

    photo: str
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
        return self.candidates[0]

    @property
    def verdict(self) -> Verdict:
        return self.best.verdict

    def rows(self) -> list[dict[str, Any]]:
        """Give one row of plain values for each candidate, as they are written to a table."""
        return [self._row(candidate) for candidate in self.candidates]

    def _row(self, candidate: Candidate) -> dict[str, Any]:
        camera, image = self.camera_position, candidate.reference or candidate.aerial
        row = {
            "photo": self.photo,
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
            "camera_lat": camera and camera.lat,
            "camera_lon": camera and camera.lon,
            "post": self.post,
            "frame_s": None if self.seconds is None else round(self.seconds, 2),
            "note": " ".join(self.notes),
            "basis": candidate.basis,
            "radius_m": candidate.radius_m,
            "place": candidate.place,
            "words": "; ".join(candidate.quotes),
            **(candidate.opinion.columns() if candidate.opinion else {}),
        }
        return row | {f"post_{n}" if n in row else n: cell for n, cell in self.columns.items()}
