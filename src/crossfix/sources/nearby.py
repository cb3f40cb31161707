"""The imagery of single spots, each from before its own day if possible."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from crossfix.geo import Position, to_xyz
from crossfix.geo.area import Area
from crossfix.sources.choose import aerial_cutter, credited, street_service
from crossfix.sources.listing import SIDE, list_pictures
from crossfix.sources.local import local_pictures
from crossfix.sources.picture import Picture
from crossfix.sources.wanted import Wanted

_CHOICES = 3  # for a spot, in case the best cannot be read
_FLAT = 20.0  # metres that count against a flat picture, which may look the other way
_ALIKE = 5.0  # metres of distance within which the newer picture wins


class Spot(NamedTuple):
    position: Position
    day: str  # YYYY-MM-DD, or ""


class StreetNearby:
    def __init__(self, source: str | Path, reach: float) -> None:
        self._service, self._reach = street_service(source), reach
        self._on_disk = _Nearest([] if self._service else local_pictures(Path(source)), reach)

    def choices(self, spots: Sequence[Spot]) -> list[list[Picture]]:
        """A few pictures for each spot, best first."""
        nearest = self._on_disk
        if self._service:
            circles = (Area.around(spot.position, self._reach) for spot in spots)
            boxes = sorted({box for circle in circles for box in circle.boxes(SIDE)})
            nearest = _Nearest(list_pictures(self._service, boxes, Wanted(spacing=0)), self._reach)
        return [nearest.choices(spot) for spot in spots]


class AerialNearby:
    def __init__(self, source: str | Path, wanted: Wanted) -> None:
        self._cutter, self._wanted = aerial_cutter(source, wanted.ground_size), wanted
        tiles = [] if self._cutter else local_pictures(Path(source))
        tiles = [replace(tile, panorama=False) for tile in tiles]
        self._on_disk = _Nearest(tiles, wanted.ground_size / 2)

    def choices(self, spots: Sequence[Spot]) -> list[list[Picture]]:
        """The tile cut at each spot, or the ready-made ones that show it."""
        if self._cutter:
            centres = np.array([(spot.position.lat, spot.position.lon) for spot in spots])
            tiles = self._cutter.tiles(centres, [spot.day for spot in spots])
            if later := [at for at, spot in enumerate(spots) if spot.day and at not in tiles]:
                others = self._cutter.tiles(centres[later], [""] * len(later))
                tiles |= {later[at]: tile for at, tile in others.items()}
            found = [[tiles[at]] if at in tiles else [] for at in range(len(spots))]
        else:
            found = [self._on_disk.choices(spot) for spot in spots]
        return [[credited(tile, self._wanted) for tile in some] for some in found]


class _Nearest:
    def __init__(self, pictures: Sequence[Picture], reach: float) -> None:
        at = np.reshape([(one.position.lat, one.position.lon) for one in pictures], (-1, 2))
        self._pictures, self._reach, self._tree = pictures, reach, KDTree(to_xyz(*at.T))

    def choices(self, spot: Spot) -> list[Picture]:
        def rank(picture: Picture) -> tuple[int, float, int, float, str]:
            timing = 0 if not spot.day or "" < picture.date < spot.day else 1 + bool(picture.date)
            metres = spot.position.distance_to(picture.position)
            band = (metres + _FLAT * (picture.panorama is False)) // _ALIKE
            return timing, band, -int(picture.date.replace("-", "") or 0), metres, picture.source

        near = self._tree.query_ball_point(
            to_xyz(spot.position.lat, spot.position.lon), self._reach
        )
        return sorted((self._pictures[index] for index in near), key=rank)[:_CHOICES]
