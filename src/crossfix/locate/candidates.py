"""Turn rated places into the candidates that people see, with their imagery and notes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crossfix.arrays import Mask, top_k
from crossfix.gallery.imagery import VIEW_FOV
from crossfix.gallery.index import GalleryIndex
from crossfix.geo import Position, from_xyz, metres
from crossfix.locate import confidence
from crossfix.locate.confidence import Calibrator
from crossfix.locate.evidence import Evidence
from crossfix.locate.places import Place
from crossfix.locate.posts import Finding
from crossfix.locate.query import Query
from crossfix.locate.results import Candidate, Match
from crossfix.matching.patches import Matches

_MATCHES_SHOWN = 40
_STREET_RADIUS = 25  # metres; it holds four in five of London's right candidates
WORTH_REPORTING = 0.5  # the confidence of a match outside the hint


def make_candidates(
    index: GalleryIndex,
    evidence: Evidence,
    places: Sequence[Place],
    chances: Sequence[float],
    *,
    uses_tiles: bool,
) -> list[Candidate]:
    """Describe each place. `uses_tiles` says whether aerial tiles weigh on a street's score."""
    rows = [place.row for place in places]
    streets, tiles = index.references("street", rows), index.references("aerial", rows)
    yaws = {row: view.yaw for row, view in index.street_views(rows).items()}

    def candidate(rank: int, place: Place, chance: float) -> Candidate:
        reference, yaw = streets.get(place.row), yaws.get(place.row)
        matches = _strongest(evidence.matches.get(place.row))
        heading = _heading(reference.heading, yaw, matches) if reference else None
        if evidence.is_borrowed:
            matches, heading = [], None
        elif evidence.is_mirrored:
            matches = [Match((1 - m.photo[0], m.photo[1]), m.reference) for m in matches]
        basis = {
            "street": reference,
            "aerial": place.row in tiles and (uses_tiles or not reference),
        }
        return Candidate(
            rank=rank,
            position=_position(place),
            confidence=chance,
            verdict=confidence.verdict(chance),
            heading=heading,
            reference=reference,
            yaw=yaw,
            aerial=tiles.get(place.row),
            matches=matches,
            basis="+".join(kind for kind, is_used in basis.items() if is_used),
            radius_m=_STREET_RADIUS if reference else confidence.RIGHT_WITHIN,
        )

    return list(map(candidate, range(1, len(places) + 1), places, chances, strict=True))


def notes_for(
    finding: Finding, outcomes: Sequence[Finding], query: Query, calibrator: Calibrator
) -> list[str]:
    """Write the sentences that tell a user what was unusual about one outcome of a post."""
    evidence, notes = finding.evidence, list(finding.evidence.from_air.notes)
    if evidence.is_blank:
        notes.append("The picture shows too little to search for.")
    if evidence.is_mirrored and not evidence.is_borrowed:
        notes.append("The picture matches best when it is mirrored.")
    if evidence.overlays and not evidence.is_borrowed:
        notes.append("A logo, caption or dashboard that gallery images have too was left out.")
    if finding.lead_file is not None:
        notes.append(f"It takes its place from {query.media[finding.lead_file].name}.")
    if (places := sum(other.file == finding.file for other in outcomes)) > 1:
        notes.append(f"This file shows {places} places, and this result is for one of them.")
    if finding.is_disputed and len(query.media) > 1:
        notes.append("The photos of this post disagree about the place, and were kept apart.")
    if query.hint is not None:
        notes += _outside_hint(finding, query.hint, calibrator)
    return notes


def _outside_hint(finding: Finding, hint: Mask, calibrator: Calibrator) -> list[str]:
    evidence = finding.evidence
    place, chance = calibrator.best(replace(evidence, prior=np.zeros_like(evidence.prior)))
    away = metres(place.xyz, finding.place.xyz)
    if hint[place.row] or chance < WORTH_REPORTING or away <= confidence.RIGHT_WITHIN:
        return []
    return [
        f"A better match ({min(chance, 0.99):.0%}) lies outside the search area, "
        f"{away:,.0f} m from the first candidate, at {_position(place)}."
    ]


def _position(place: Place) -> Position:
    lat, lon = from_xyz(place.xyz)
    return Position(lat=float(lat), lon=float(lon))


def _strongest(matches: Matches | None) -> list[Match]:
    if matches is None or not matches.weights.any():
        return []
    chosen = top_k(matches.weights, min(_MATCHES_SHOWN, int(np.count_nonzero(matches.weights))))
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
