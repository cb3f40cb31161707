"""Turn rated places into the candidates that people see, with their imagery and heading."""

import math
from collections.abc import Sequence

import numpy as np

from crossfix.arrays import best
from crossfix.gallery.imagery import VIEW_FOV
from crossfix.gallery.index import GalleryIndex
from crossfix.geo import Position, from_xyz
from crossfix.locate import confidence
from crossfix.locate.evidence import Evidence
from crossfix.locate.places import Place
from crossfix.locate.results import Candidate, Match
from crossfix.matching.patches import Matches

_MATCHES_SHOWN = 40


def make_candidates(
    index: GalleryIndex, evidence: Evidence, places: Sequence[Place], chances: Sequence[float]
) -> list[Candidate]:
    rows = [place.row for place in places]
    streets, tiles = index.references("street", rows), index.references("aerial", rows)
    yaws = {row: view.yaw for row, view in index.street_views(rows).items()}

    def candidate(rank: int, place: Place, chance: float) -> Candidate:
        reference, yaw = streets.get(place.row), yaws.get(place.row)
        matches = _strongest(evidence.matches.get(place.row))
        lat, lon = from_xyz(place.xyz)
        return Candidate(
            rank=rank,
            position=Position(lat=float(lat), lon=float(lon)),
            confidence=chance,
            verdict=confidence.verdict(chance),
            heading=_heading(reference.heading, yaw, matches) if reference else None,
            reference=reference,
            yaw=yaw,
            aerial=tiles.get(place.row),
            matches=matches,
        )

    return list(map(candidate, range(1, len(places) + 1), places, chances))


def _strongest(matches: Matches | None) -> list[Match]:
    if matches is None or not matches.weights.any():
        return []
    chosen = best(matches.weights, min(_MATCHES_SHOWN, int(np.count_nonzero(matches.weights))))
    pairs = zip(matches.in_photo[chosen].tolist(), matches.in_view[chosen].tolist(), strict=True)
    return [Match(tuple(in_photo), tuple(in_view)) for in_photo, in_view in pairs]


def _heading(image_heading: float | None, yaw: float | None, matches: list[Match]) -> float | None:
    """Estimate the camera's heading. A panorama's view is turned by the shift of the matches."""
    if image_heading is None or yaw is None:
        return image_heading
    shifts = [_angle(match.reference[0]) - _angle(match.photo[0]) for match in matches]
    return (image_heading + yaw + float(np.median(shifts or [0]))) % 360


def _angle(x: float) -> float:
    """Give the degrees from a view's centre, assuming that the photo has a similar lens."""
    return math.degrees(math.atan((2 * x - 1) * math.tan(math.radians(VIEW_FOV / 2))))
