"""Find the imagery of single spots, each from before its own day if possible."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from crossfix.geo import Position, to_xyz
from crossfix.geo.area import Area
from crossfix.sources.choose import aerial_cutter, street_service, with_credit
from crossfix.sources.listing import BOX_SIDE, list_pictures
from crossfix.sources.local import local_pictures
from crossfix.sources.picture import ImageryFilter, Picture

_CHOICES = 3  # for a spot, in case the best cannot be read
_FLAT_PENALTY = 20.0  # metres that count against a flat picture, which may look the other way
_DISTANCE_BAND = 5.0  # metres of distance within which the newer picture wins


class Spot(NamedTuple):
    """A position, and the day before which its imagery should have been taken."""

    position: Position
    day: str  # YYYY-MM-DD, or ""


class StreetNearby:
    """Finds the street images within `reach` metres of spots."""

    def __init__(self, source: str | Path, reach: float) -> None:
        self._service, self._reach = street_service(source), reach
        self._on_disk = _Nearest([] if self._service else local_pictures(Path(source)), reach)

    def choices(self, spots: Sequence[Spot]) -> list[list[Picture]]:
        """List a few pictures for each spot, best first."""
        nearest = self._on_disk
        if self._service:
            circles = (Area.around(spot.position, self._reach) for spot in spots)
            boxes = sorted({box for circle in circles for box in circle.boxes(BOX_SIDE)})
            nearest = _Nearest(
                list_pictures(self._service, boxes, ImageryFilter(spacing=0)), self._reach
            )
        return [nearest.choices(spot) for spot in spots]


class AerialNearby:
    """Finds or cuts the aerial tiles of spots."""

    def __init__(self, source: str | Path, filters: ImageryFilter) -> None:
        self._cutter, self._filters = (aerial_cutter(source, filters.ground_size), filters)
        tiles = [] if self._cutter else local_pictures(Path(source))
        tiles = [replace(tile, panorama=False) for tile in tiles]
        self._on_disk = _Nearest(tiles, filters.ground_size / 2)

    def choices(self, spots: Sequence[Spot]) -> list[list[Picture]]:
        """List the tile cut at each spot, or the ready-made ones that show it."""
        if self._cutter:
            centres = np.array([(spot.position.lat, spot.position.lon) for spot in spots])
            tiles = self._cutter.tiles(centres, [spot.day for spot in spots])
            if later := [
                index for index, spot in enumerate(spots) if spot.day and index not in tiles
            ]:
                others = self._cutter.tiles(centres[later], [""] * len(later))
                tiles |= {later[index]: tile for index, tile in others.items()}
            found = [[tiles[index]] if index in tiles else [] for index in range(len(spots))]
        else:
            found = [self._on_disk.choices(spot) for spot in spots]
        return [[with_credit(tile, self._filters) for tile in choices] for choices in found]


class _Nearest:
    """A spatial index of pictures, which ranks them by date and then by distance."""

    def __init__(self, pictures: Sequence[Picture], reach: float) -> None:
        points = np.reshape(
            [(picture.position.lat, picture.position.lon) for picture in pictures], (-1, 2)
        )
        self._pictures, self._reach, self._tree = pictures, reach, KDTree(to_xyz(*points.T))

    def choices(self, spot: Spot) -> list[Picture]:
        def rank(picture: Picture) -> tuple[bool, bool, float, int, float, str]:
            is_early = not spot.day or "" < picture.date < spot.day
            is_late = not is_early and picture.date != ""  # an undated one ranks between the two
            metres = spot.position.distance_to(picture.position)
            band = (
                metres + _FLAT_PENALTY if picture.panorama is False else metres
            ) // _DISTANCE_BAND
            return (
                not is_early,
                is_late,
                band,
                -int(picture.date.replace("-", "") or 0),
                metres,
                picture.source,
            )

        near = self._tree.query_ball_point(
            to_xyz(spot.position.lat, spot.position.lon), self._reach
        )
        return sorted((self._pictures[index] for index in near), key=rank)[:_CHOICES]
