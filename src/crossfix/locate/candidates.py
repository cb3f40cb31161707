"""From evidence to the candidates that people see."""

import math
from collections.abc import Sequence

import numpy as np

from crossfix.arrays import Floats, best
from crossfix.gallery.imagery import VIEW_FOV
from crossfix.gallery.matching import Matches
from crossfix.gallery.store import Reference
from crossfix.geo import Position, from_xyz
from crossfix.locate import confidence
from crossfix.locate.evidence import Evidence
from crossfix.locate.locator import Locator
from crossfix.locate.places import Place, best_places
from crossfix.locate.results import Candidate, Match

_MATCHES_SHOWN = 40


def rated_places(
    locator: Locator, evidence: Evidence, top: int, offsets: Floats | float = 0
) -> list[tuple[Place, float]]:
    """Places with their confidence. Sinkhorn's `offsets` change the order, never the evidence."""
    places = best_places(evidence.logits + offsets, locator.xyz, top, locator.blend)
    chances = np.minimum.accumulate([chance_of(locator, evidence, place) for place in places])
    return list(zip(places, chances.tolist(), strict=True))


def chance_of(locator: Locator, evidence: Evidence, place: Place) -> float:
    return float(locator.calibration.confidence(confidence.clues(evidence, locator.xyz, place)))


def candidates(
    locator: Locator, evidence: Evidence, top: int, offsets: Floats | float = 0
) -> list[Candidate]:
    rated = rated_places(locator, evidence, top, offsets)
    rows = [place.row for place, _ in rated]
    streets, aerials = _street_views(locator, rows), _tiles(locator, rows)
    found = []
    for rank, (place, chance) in enumerate(rated, start=1):
        reference, yaw = streets.get(place.row, (None, None))
        matches = _strongest(evidence.matches.get(place.row))
        lat, lon = from_xyz(place.xyz)
        found.append(
            Candidate(
                rank=rank,
                position=Position(lat=float(lat), lon=float(lon)),
                confidence=chance,
                verdict=confidence.verdict(chance),
                heading=_heading(reference.heading, yaw, matches) if reference else None,
                reference=reference,
                yaw=yaw,
                aerial=aerials.get(place.row),
                matches=matches,
            )
        )
    return found


def _street_views(
    locator: Locator, rows: Sequence[int]
) -> dict[int, tuple[Reference, float | None]]:
    rows = [row for row in rows if row < len(locator.street)]
    references = locator.store.references_by_id(locator.street.references[rows])
    yaws = [view.yaw for view in locator.store.views_by_id(locator.street.views[rows])]
    return dict(zip(rows, zip(references, yaws, strict=True), strict=True))


def _tiles(locator: Locator, rows: Sequence[int]) -> dict[int, Reference]:
    rows = [row for row in rows if locator.tiles[row] >= 0]
    references = locator.store.references_by_id(locator.aerial.references[locator.tiles[rows]])
    return dict(zip(rows, references, strict=True))


def _strongest(matches: Matches | None) -> list[Match]:
    if matches is None or not matches.weights.any():
        return []
    chosen = best(matches.weights, min(_MATCHES_SHOWN, int(np.count_nonzero(matches.weights))))
    pairs = zip(matches.in_photo[chosen].tolist(), matches.in_view[chosen].tolist(), strict=True)
    return [Match(tuple(in_photo), tuple(in_view)) for in_photo, in_view in pairs]


def _heading(image_heading: float | None, yaw: float | None, matches: list[Match]) -> float | None:
    """In a panorama, the view's direction is turned by as much as the matches are shifted."""
    if image_heading is None or yaw is None:
        return image_heading
    shifts = [_angle(match.reference[0]) - _angle(match.photo[0]) for match in matches]
    return (image_heading + yaw + float(np.median(shifts or [0]))) % 360


def _angle(x: float) -> float:
    """Degrees from the centre of a view. A photo's own lens is unknown, and taken to be alike."""
    return math.degrees(math.atan((2 * x - 1) * math.tan(math.radians(VIEW_FOV / 2))))
