"""Search a gallery for one photo, and describe the places found."""

import math
from typing import Any

import numpy as np

from crossfix.arrays import Mask, best
from crossfix.choices import Recipe, Runtime
from crossfix.encoders.encoder import Encoder
from crossfix.encoders.model import Model
from crossfix.errors import GalleryError
from crossfix.gallery.imagery import VIEW_FOV
from crossfix.gallery.store import Store
from crossfix.geo import Position, from_xyz, to_xyz
from crossfix.locate import confidence
from crossfix.locate.evidence import CosineSearch, Evidence, PatchSearch, Verified
from crossfix.locate.photo import Photo
from crossfix.locate.places import BLEND, Place, best_places, metres
from crossfix.locate.results import Candidate, Match, Result

_MATCHES_SHOWN = 40


class Locator:
    def __init__(self, store: Store, model: Model, runtime: Runtime) -> None:
        self.store = store
        encoder = Encoder(model.checkpoint, runtime)
        self.search: Any
        if model.recipe == Recipe.PAPER:
            self.search = CosineSearch(store, encoder)
            self.calibration, self.blend = confidence.FOR_COSINES, 0
        else:
            self.search = PatchSearch(store, encoder)
            self.calibration, self.blend = confidence.FOR_PATCHES, BLEND
        self.index = self.search.index

    def rows_near(self, centre: Position | None, radius: float) -> Mask:
        if centre is None:
            return np.ones(len(self.index.xyz), dtype=bool)
        away = metres(self.index.xyz, to_xyz(centre.lat, centre.lon))
        if away.min() > radius:
            raise GalleryError(
                f"The gallery has no imagery within {radius:,.0f} m of {centre} (the nearest is "
                f"{away.min() / 1000:,.1f} km away): check the position, or search more widely."
            )
        return np.asarray(away <= radius)

    def locate(self, photo: Photo, allowed: Mask, top: int) -> Result:
        evidence = self.search.weigh(self.search.describe(photo.image), allowed)
        candidates = self.candidates(evidence, top)
        return Result(photo.name, candidates, photo.camera_position, photo.preview())

    def candidates(self, evidence: Evidence, top: int) -> list[Candidate]:
        places = best_places(evidence.logits, self.index.xyz, top, self.blend)
        clues = np.array([confidence.clues(evidence, self.index.xyz, place) for place in places])
        chances = np.minimum.accumulate(self.calibration.confidence(clues)).tolist()
        rows = [place.row for place in places]
        references = self.store.references_by_id(self.index.references[rows])
        views = self.store.views_by_id(self.index.views[rows])
        return [
            Candidate(
                rank=at + 1,
                position=_position(place),
                confidence=chances[at],
                verdict=confidence.verdict(chances[at]),
                heading=_heading(references[at].heading, views[at].yaw, matches),
                reference=references[at],
                yaw=views[at].yaw,
                matches=matches,
            )
            for at, place in enumerate(places)
            for matches in [_strongest(evidence.verified.get(place.row))]
        ]


def _position(place: Place) -> Position:
    lat, lon = from_xyz(place.xyz)
    return Position(lat=float(lat), lon=float(lon))


def _strongest(verified: Verified | None) -> list[Match]:
    if verified is None or not verified.matches.weights.any():
        return []
    matches = verified.matches
    chosen = best(matches.weights, min(_MATCHES_SHOWN, int(np.count_nonzero(matches.weights))))
    in_photo = verified.photo.centres[matches.in_photo[chosen]].tolist()
    in_view = verified.view.centres[matches.in_view[chosen]].tolist()
    return [Match(tuple(one), tuple(other)) for one, other in zip(in_photo, in_view, strict=True)]


def _heading(image_heading: float | None, yaw: float | None, matches: list[Match]) -> float | None:
    """In a panorama, the view's direction is turned by as much as the matches are shifted."""
    if image_heading is None or yaw is None:
        return image_heading
    shifts = [_angle(match.reference[0]) - _angle(match.photo[0]) for match in matches]
    return (image_heading + yaw + float(np.median(shifts or [0]))) % 360


def _angle(x: float) -> float:
    """Degrees from the centre of a view. A photo's own lens is unknown, and taken to be alike."""
    return math.degrees(math.atan((2 * x - 1) * math.tan(math.radians(VIEW_FOV / 2))))
