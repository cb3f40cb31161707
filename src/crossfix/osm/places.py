"""Name a position as people would: "14th St NW at U St NW, Washington"."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import shapely

from crossfix.geo import Position
from crossfix.osm import mercator
from crossfix.osm.features import STREET_STYLES
from crossfix.osm.gazetteer import Gazetteer, Shape
from crossfix.osm.names import abbreviated, key_of, street_keys

_REACH = 150.0  # metres within which a street or a landmark can name a position
_AT = 35.0  # metres from a junction within which a position is "at" it, and not "near" it
_TOUCHING = 12.0  # metres between streets that meet; a county's lines may not quite join
_DETOURS = {"service": 20.0, "path": 40.0}  # metres by which these must be nearer than a street
_CELLS = 500.0, 8000.0  # map units; a cell's streets, and a wide one's towns, are read once
_TOWN_STYLES = "boundary", "town", "postal", "district"  # in order of preference
_TOWN_REACH = 15_000.0  # metres
_DISTRICT_REACH = 2000.0


def place_name(gazetteer: Gazetteer, position: Position, *, vague: float = 0) -> str:
    """Name the street, the cross street and the town of a position, as far as the map has them.

    Args:
        gazetteer: The map.
        position: The position to name.
        vague: The metres by which the position may be off. A cross street is left out when it
            would claim too much, and with infinity so is the street.

    Returns:
        The name, which is empty where the map has nothing nearby.
    """
    x, y = mercator.point_of(position)
    around, region = (_surroundings(gazetteer, x // side, y // side, side) for side in _CELLS)
    point = shapely.Point(x, y)
    if vague == np.inf:
        part = region.town(point, ["district"])
    else:
        part = around.street(point, with_crossing=vague <= 2 * _REACH) or around.landmark(point)
    return ", ".join(dict.fromkeys(filter(None, (part, region.town(point, _TOWN_STYLES)))))


class _Layer:
    """Named shapes, ready to be measured from many points."""

    def __init__(self, shapes: Sequence[Shape], scale: float) -> None:
        self.shapes, self._scale = shapes, scale
        self.geometries = np.array([shape.geometry for shape in shapes], object)
        self._tree = shapely.STRtree(self.geometries)

    def near(self, point: shapely.Point, reach: float) -> list[tuple[float, Shape]]:
        """Give the shapes within so many metres, each after its distance."""
        rows = self._tree.query(point, "dwithin", reach / self._scale)
        rows.sort()
        metres = shapely.distance(self.geometries[rows], point) * self._scale
        return list(zip(metres.tolist(), map(self.shapes.__getitem__, rows.tolist()), strict=True))


class _Surroundings:
    """What lies in and round one cell of a map. Each layer is read when it is first needed."""

    def __init__(self, gazetteer: Gazetteer, column: float, row: float, side: float) -> None:
        self._gazetteer, self._corner, self._side = gazetteer, (column * side, row * side), side
        self._scale = float(mercator.metres_per_unit(row * side))

    def _shapes(self, metres: float, styles: Sequence[str], level: int) -> list[Shape]:
        (west, south), margin = self._corner, metres / self._scale
        box = west - margin, south - margin, west + self._side + margin, south + self._side + margin
        return self._gazetteer.shapes(box, level, styles, named=True)

    @cached_property
    def _streets(self) -> _Layer:
        return _Layer(self._shapes(_REACH, STREET_STYLES, 2), self._scale)

    @cached_property
    def _landmarks(self) -> _Layer:
        styles = "landmark", "building", "park", "water", "river"
        return _Layer(self._shapes(_REACH, styles, 2), self._scale)

    @cached_property
    def _towns(self) -> _Layer:
        shapes = self._shapes(0, ["boundary"], 0) + self._shapes(_DISTRICT_REACH, ["district"], 1)
        return _Layer(shapes + self._shapes(_TOWN_REACH, ("town", "postal"), 0), self._scale)

    def street(self, point: shapely.Point, *, with_crossing: bool) -> str:
        found = self._streets.near(point, _AT / 2) if not with_crossing else []
        if not any(shape.style not in _DETOURS for _, shape in found):
            found = self._streets.near(point, _REACH)
        if not found:
            return ""
        found.sort(key=lambda item: item[0] + _DETOURS.get(item[1].style, 0))
        name, nearby = found[0][1].label, [shape for _, shape in found]
        crossing = self._crossing(point, name, nearby) if with_crossing else ""
        return f"{abbreviated(name)} {crossing}".rstrip()

    def _crossing(self, point: shapely.Point, name: str, nearby: Sequence[Shape]) -> str:
        others = [s for s in nearby if s.style != "path" and _base(s.label) != _base(name)]
        if not others:
            return ""
        along = shapely.geometrycollections([s.geometry for s in nearby if s.label == name])
        gaps = shapely.shortest_line(along, np.array([s.geometry for s in others], object))
        metres = shapely.distance(gaps, point) * self._scale
        metres += [_DETOURS.get(shape.style, 0) for shape in others]
        metres[shapely.length(gaps) * self._scale > _TOUCHING] = np.inf
        away, label = min(zip(metres.tolist(), (shape.label for shape in others), strict=True))
        return f"{'at' if away <= _AT else 'near'} {abbreviated(label)}" if away <= _REACH else ""

    def landmark(self, point: shapely.Point) -> str:
        found = ((away, shape.label) for away, shape in self._landmarks.near(point, _REACH))
        away, label = min(found, default=(0, ""))
        return f"Near {label}" if away else label

    def town(self, point: shapely.Point, styles: Sequence[str]) -> str:
        """Choose the town whose boundary holds the point, or else the nearest for its size."""
        fitting = [
            (styles.index(town.style), away / (reach + 1), town.label)
            for away, town in (self._towns.near(point, _TOWN_REACH) if self._towns.shapes else ())
            if town.style in styles
            and away <= (reach := 0 if town.style == "boundary" else 1.5 * town.radius)
        ]
        return min(fitting)[2] if fitting else ""


_surroundings = lru_cache(maxsize=512)(_Surroundings)


@lru_cache(maxsize=4096)
def _base(street: str) -> str:
    """Reduce a name so that "East 42nd Street" and "West 42nd Street" are one street."""
    return min((key for key, form in street_keys(key_of(street)) if not form), key=len)
