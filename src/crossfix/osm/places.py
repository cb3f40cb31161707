"""Name a position as people would: "14th St NW at U St NW, Washington"."""

from collections.abc import Sequence
from functools import lru_cache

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
_CELL = 500.0  # map units; the shapes round a cell are read once and kept
_TOWN_STYLES = "boundary", "town", "postal", "district"  # in order of preference
_TOWN_REACH = 15_000.0  # map units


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
    point, scale = shapely.Point(x, y), float(mercator.metres_per_unit(y))
    streets, landmarks, towns = _surroundings(gazetteer, x // _CELL, y // _CELL)
    if vague == np.inf:
        districts = [shape for shape in towns if shape.style == "district"]
        parts = _town(districts, point, scale), _town(towns, point, scale)
    else:
        street = _street(streets, point, scale, with_crossing=vague <= 2 * _REACH)
        parts = street or _landmark(landmarks, point, scale), _town(towns, point, scale)
    return ", ".join(dict.fromkeys(filter(None, parts)))


@lru_cache(maxsize=256)
def _surroundings(
    gazetteer: Gazetteer, column: float, row: float
) -> tuple[list[Shape], list[Shape], list[Shape]]:
    def around(margin: float, styles: Sequence[str], level: int) -> list[Shape]:
        west, south = column * _CELL - margin, row * _CELL - margin
        box = west, south, west + _CELL + 2 * margin, south + _CELL + 2 * margin
        return gazetteer.shapes(box, level, styles, named=True)

    margin = _REACH / float(mercator.metres_per_unit(row * _CELL))
    return (
        around(margin, STREET_STYLES, 2),
        around(margin, ("landmark", "building", "park", "water", "river"), 2),
        around(0, ["boundary"], 0) + around(2000, ["district"], 1)
        + around(_TOWN_REACH, ("town", "postal"), 0),
    )  # fmt: skip


def _distances(shapes: Sequence[Shape], point: shapely.Point, scale: float) -> mercator.Points:
    geometries = np.array([shape.geometry for shape in shapes], object)
    return np.asarray(shapely.distance(geometries, point) * scale)


def _street(
    streets: Sequence[Shape], point: shapely.Point, scale: float, *, with_crossing: bool
) -> str:
    metres = _distances(streets, point, scale)
    detours = metres + [_DETOURS.get(shape.style, 0) for shape in streets]
    nearby = [streets[row] for row in np.argsort(detours, kind="stable") if metres[row] <= _REACH]
    if not nearby:
        return ""
    name = nearby[0].label
    along = shapely.GeometryCollection([shape.geometry for shape in nearby if shape.label == name])
    crossings = []
    for other in nearby if with_crossing else ():
        if other.style != "path" and _base(other.label) != _base(name):
            gap = shapely.shortest_line(along, other.geometry)
            if gap.length * scale <= _TOUCHING:
                away = gap.distance(point) * scale + _DETOURS.get(other.style, 0)
                crossings.append((away, other.label))
    away, crossing = min(crossings, default=(np.inf, ""))
    if away > _REACH:
        return abbreviated(name)
    return f"{abbreviated(name)} {'at' if away <= _AT else 'near'} {abbreviated(crossing)}"


@lru_cache(maxsize=4096)
def _base(street: str) -> str:
    """Reduce a name so that "East 42nd Street" and "West 42nd Street" are one street."""
    return min((key for key, form in street_keys(key_of(street)) if not form), key=len)


def _landmark(landmarks: Sequence[Shape], point: shapely.Point, scale: float) -> str:
    metres = _distances(landmarks, point, scale)
    if metres.min(initial=np.inf) > _REACH:
        return ""
    label = landmarks[int(metres.argmin())].label
    return f"Near {label}" if metres.min() else label


def _town(towns: Sequence[Shape], point: shapely.Point, scale: float) -> str:
    """Choose the town whose boundary holds the point, or else the nearest for its size."""
    reaches = np.array([0 if town.style == "boundary" else 1.5 * town.radius for town in towns])
    metres = _distances(towns, point, scale)
    fitting = [
        (_TOWN_STYLES.index(town.style), away / (reach + 1), town.label)
        for town, away, reach in zip(towns, metres, reaches, strict=True)
        if away <= reach
    ]
    return min(fitting)[2] if fitting else ""
