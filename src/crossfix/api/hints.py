"""Turn the `near` and `area` that a user gives into the part of a gallery to search."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from crossfix.arrays import Mask
from crossfix.errors import GalleryError, PositionError
from crossfix.gallery.maps import is_name
from crossfix.geo import Position, from_xyz, metres, parse_distance, parse_position, to_xyz
from crossfix.locate.pipeline import Locator

if TYPE_CHECKING:
    from crossfix.geo.area import Area


@dataclass(frozen=True)
class Hint:
    """Where to search. The default is everywhere."""

    rows: Mask | None = None
    area: Area | None = None  # only needed where the gallery has a map


def hint_near(
    locator: Locator, near: Position | str, within: float | str, *, has_words: bool
) -> Hint:
    """Take what lies round a position, or round a place on the gallery's map.

    Raises:
        PositionError: It is no position, and the gallery has no map.
        MapError: The map has no such place, or several.
        GalleryError: There is nothing to search there. For a post with words, the map is enough.
    """
    radius = parse_distance(str(within))
    try:
        centre = parse_position(near) if isinstance(near, str) else near
    except PositionError:
        if not (locator.gazetteer and is_name(near)):
            raise
        return _inside(locator, _named(locator, str(near), radius), has_words)
    away = metres(locator.index.xyz, to_xyz(centre.lat, centre.lon))
    hint = Hint(away <= radius, _circle(centre, radius) if locator.gazetteer else None)
    if not len(away):
        return _inside(locator, _circle(centre, radius), has_words)
    if away.min() > radius and not (has_words and _is_on_map(locator, hint.area)):
        raise GalleryError(
            f"The gallery has no imagery within {radius:,.0f} m of {centre} (the nearest is "
            f"{away.min() / 1000:,.1f} km away): check the position, or search more widely."
        )
    return hint


def hint_in(
    locator: Locator, area: Area | str | Path, within: float | str | None, *, has_words: bool
) -> Hint:
    """Take what lies in an area, which may be a name on the gallery's map."""
    from crossfix.geo.area import Area

    try:
        shape = Area.parse(area, within)
    except PositionError:
        if not (locator.gazetteer and is_name(area)):
            raise
        shape = _named(locator, str(area), None if within is None else parse_distance(str(within)))
    return _inside(locator, shape, has_words)


def _named(locator: Locator, name: str, margin: float | None) -> Area:
    from crossfix.clues.lookup import LEAST_MARGIN, area_named

    assert locator.gazetteer
    return area_named(locator.gazetteer, name, margin or LEAST_MARGIN)


def _circle(centre: Position, radius: float) -> Area:
    from crossfix.geo.area import MAX_RADIUS, Area

    return Area.around(centre, min(radius, MAX_RADIUS))


def _inside(locator: Locator, area: Area, has_words: bool) -> Hint:
    rows = area.contains(*from_xyz(locator.index.xyz))
    if not len(rows) and not _is_on_map(locator, area):
        raise GalleryError("The gallery's map does not reach that area: check it, or widen it.")
    if len(rows) and not rows.any() and not (has_words and _is_on_map(locator, area)):
        raise GalleryError("The gallery has no imagery in that area: choose a wider one.")
    return Hint(rows, area)


def _is_on_map(locator: Locator, area: Area | None) -> bool:
    return bool(locator.gazetteer and area and area.touches(locator.gazetteer.bounds))
