"""The things that a map holds, and how OpenStreetMap's tags are read as them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum


class NameType(StrEnum):
    """What a name stands for."""

    STREET = "street"
    ROUTE = "route"  # a road's number
    WATERWAY = "waterway"
    LANDMARK = "landmark"  # also a business, a building, a bridge, a park or a lake
    AREA = "area"  # a neighbourhood, a town or a county
    CATEGORY = "category"  # everything of one sort, such as every pharmacy


@dataclass(slots=True)
class Feature:
    """One shape from a source file, with its names."""

    wkb: bytes | str  # in WGS 84 degrees
    style: str = ""  # a key of ZOOM_LEVELS, or empty for a feature that is not drawn
    label: str = ""
    names: Sequence[tuple[NameType, str]] = ()
    radius: float = 0  # metres, for an area that is mapped as a point
    street: str = ""  # the street of its address
    numbers: Sequence[int] = ()  # one house number, or those at the two ends of a line
    town: str = ""  # the town of its address


# A style is drawn from this level of detail on: 0 is a region, 1 a town, and 2 a few blocks.
ZOOM_LEVELS = {
    "motorway": 0, "primary": 0, "river": 0, "coast": 0, "town": 0, "boundary": 0, "postal": 0,
    "secondary": 1, "street": 1, "rail": 1, "stream": 1, "water": 1, "park": 1, "district": 1,
    "service": 2, "path": 2, "building": 2, "landmark": 2,
}  # fmt: skip
STREET_STYLES = "motorway", "primary", "secondary", "street", "service", "path"

_ROAD_STYLES = {
    highway: style
    for style, highways in {
        "motorway": "motorway trunk",
        "primary": "primary",
        "secondary": "secondary tertiary motorway_link trunk_link primary_link",
        "street": "residential unclassified living_street road secondary_link tertiary_link",
        "service": "service pedestrian track busway construction",
        "path": "footway cycleway path steps bridleway",
    }.items()
    for highway in highways.split()
}
_PLACE_RADII = {
    "city": 6000, "town": 2500, "borough": 3000, "village": 1000, "suburb": 1200, "hamlet": 400,
    "quarter": 600, "neighbourhood": 400, "locality": 200, "island": 300,
}  # fmt: skip
_TOWNS = "city", "town", "village", "hamlet"
_NAME_TAGS = (
    "name", "name:en", "alt_name", "short_name", "official_name", "old_name", "loc_name",
    "name_1", "brand", "addr:housename",
)  # fmt: skip
_CATEGORY_TAGS = "amenity", "shop", "tourism", "leisure", "historic", "office", "craft", "cuisine"
_GREEN = {
    "park", "garden", "playground", "pitch", "golf_course", "nature_reserve", "recreation_ground",
    "forest", "grass", "meadow", "cemetery", "wood", "village_green",
}  # fmt: skip

# An object that has none of these tags is of no use to a map.
USEFUL_TAGS = (
    "name", "brand", "highway", "building", "waterway", "natural", "landuse", "railway",
    "addr:housenumber", *_CATEGORY_TAGS,
)  # fmt: skip


def line_feature(tags: Mapping[str, str], *, closed: bool) -> Feature | None:
    """Read a way that is a road, a railway, a waterway or a coast. Its shape is left empty."""
    if style := _ROAD_STYLES.get(tags.get("highway", "")):
        if tags.get("footway") in ("sidewalk", "crossing") or "indoor" in tags:
            return None
        names = [(NameType.STREET, name) for name in _names(tags)]
        if style != "path":
            names += [(NameType.ROUTE, ref) for ref in _values(tags, "ref")]
        names += [(NameType.LANDMARK, name) for name in _values(tags, "bridge:name", "tunnel:name")]
        structures = [key for key in ("bridge", "tunnel") if tags.get(key, "no") != "no"]
        if tags.get("junction") in ("roundabout", "circular"):
            structures.append("roundabout")
        names += [(NameType.CATEGORY, structure) for structure in structures]
        label = tags.get("name") or tags.get("ref", "")
        return Feature(b"", style, label, names)
    hidden = tags.get("tunnel", "no") != "no"
    if (waterway := tags.get("waterway")) in ("river", "canal", "stream", "ditch", "drain"):
        style = "" if hidden else "river" if waterway == "river" else "stream"
        names = [(NameType.WATERWAY, name) for name in _names(tags)]
        return Feature(b"", style, tags.get("name", ""), names)
    if "railway" in tags and not closed:
        is_track = tags["railway"] in ("rail", "light_rail", "tram")
        return Feature(b"", "rail") if is_track and not hidden else None
    if tags.get("natural") == "coastline":
        return Feature(b"", "coast")
    return None if closed or "name" not in tags else site_feature(tags, is_polygon=False)


def site_feature(tags: Mapping[str, str], *, is_polygon: bool) -> Feature | None:
    """Read a node or a polygon. Its shape is left empty."""
    label, place = tags.get("name", ""), tags.get("place")
    if place in _PLACE_RADII or tags.get("boundary") == "administrative":
        level = tags.get("admin_level", "8")
        if not label or (level.isdecimal() and int(level) < 5):  # a state or a country
            return None
        is_town = place in _TOWNS if place else level == "8"
        style = "boundary" if is_town else ""
        if not is_polygon and place:
            style = "town" if is_town else "district"
        names = [(NameType.AREA, name) for name in _names(tags)]
        return Feature(b"", style, label, names, _PLACE_RADII.get(place or "", 0))
    if place in ("state", "country", "continent") or tags.get("highway") in _ROAD_STYLES:
        return None
    # Stops and platforms are named after streets, and would be mistaken for them.
    is_stop = "highway" in tags or tags.get("public_transport") in ("platform", "stop_position")
    name_type = NameType.AREA if tags.get("landuse") == "residential" else NameType.LANDMARK
    names = [] if is_stop else [(name_type, name) for name in _names(tags)]
    if tags.get("railway") == "station" and label and "station" not in label.lower():
        names.append((NameType.LANDMARK, f"{label} Station"))
    names += [(NameType.CATEGORY, category) for category in _categories(tags)]
    style = _polygon_style(tags) if is_polygon else ""
    if not style and label and not is_stop and "railway" not in tags:
        style = "landmark"
    numbers = house_numbers(tags.get("addr:housenumber", ""))
    if not (names or style or numbers):
        return None
    street, town = tags.get("addr:street", ""), tags.get("addr:city", "")
    return Feature(b"", style, label, names, 0, street, numbers, town)


def house_numbers(text: str) -> list[int]:
    """Read the number at the start of "12", "12b" or "12-14". The list is empty without one."""
    digits = text[: len(text) - len(text.lstrip("0123456789"))]
    return [int(digits)] if 0 < len(digits) < 8 else []


def _values(tags: Mapping[str, str], *keys: str) -> list[str]:
    values = (value.strip() for key in keys if key in tags for value in tags[key].split(";"))
    return list(dict.fromkeys(filter(None, values)))


def _names(tags: Mapping[str, str]) -> list[str]:
    return _values(tags, *_NAME_TAGS)


def _categories(tags: Mapping[str, str]) -> list[str]:
    categories = _values(tags, *_CATEGORY_TAGS)
    if "historic" in tags:
        categories.append("historic")
    if tags.get("railway") in ("station", "subway_entrance"):
        categories.append("station")
    if tags.get("railway") == "level_crossing":
        categories.append("level crossing")
    if tags.get("highway") in ("traffic_signals", "bus_stop"):
        categories.append(tags["highway"])
    return [category for category in categories if category not in ("yes", "no")]


def _polygon_style(tags: Mapping[str, str]) -> str:
    if tags.get("building", "no") != "no":
        return "building"
    if tags.get("natural") in ("water", "bay") or tags.get("waterway") in ("riverbank", "dock"):
        return "water"
    if tags.get("landuse") in ("reservoir", "basin"):
        return "water"
    return "park" if _GREEN & {tags.get(key) for key in ("leisure", "landuse", "natural")} else ""
