"""Positions and distances as people paste them."""

import math
import re
import unicodedata
from typing import Literal, NamedTuple

from crossfix.errors import PositionError
from crossfix.geo.links import is_link, link_position
from crossfix.geo.position import AXIS_NAMES, Position, checked

_LONGEST = 120  # characters, links aside

_PLAIN = str.maketrans(
    dict.fromkeys("−–—‐‑－", "-")
    | dict.fromkeys("º˚", "°")
    | dict.fromkeys("′’‘´`ʹʼ", "'")
    | dict.fromkeys("″”“ʺ", '"')
    | dict.fromkeys("()[]{}<>\u200b\u200e\u200f\u202a\u202c\ufeff", " ")
)
_NUMBER = r"(?:\d+(?:[.,]\d+)?|\.\d+)"
_ANGLE = re.compile(
    rf"""(?P<before>[NSEW])?\ ?(?P<sign>[-+])?\ ?(?P<degrees>{_NUMBER})
    (?:(?:\ ?[°:]\ ?|\ )(?P<minutes>{_NUMBER})
        (?:(?:\ ?[':]\ ?|\ )(?P<seconds>{_NUMBER})(?:\ ?")?|\ ?')?
    |\ ?°)?
    \ ?(?P<after>[NSEW])?""",
    re.VERBOSE,
)
_BETWEEN_ANGLES = re.compile(r" ?[,;/] ?| |(?<=[NSEW])|(?=[NSEW])")
_LABEL = re.compile(r"""["']?\b(?:(LAT)(?:ITUDE)?|LO?NG?(?:ITUDE)?)\b["']? ?[:=]? ?""")
_GRID = re.compile(r"(\d{1,2} ?[C-X]|[ABYZ]) ?([A-Z]{2}) ?(\d*) ?(\d*)")

_METRES = {
    spelling: metres
    for spellings, metres in {
        ("", "m", "meter", "meters", "metre", "metres"): 1.0,
        ("km", "kms", "kilometer", "kilometers", "kilometre", "kilometres"): 1000.0,
        ("mi", "mile", "miles"): 1609.344,
        ("yd", "yds", "yard", "yards"): 0.9144,
        ("ft", "foot", "feet"): 0.3048,
    }.items()
    for spelling in spellings
}


class _Angle(NamedTuple):
    degrees: float
    axis: str | None  # known only from a hemisphere letter
    parts: int  # 1 for degrees alone, up to 3 with seconds


def parse_position(text: str) -> Position:
    """Read decimal degrees, degrees and minutes, USNG or MGRS, or a map link.

    Latitude comes first, unless hemisphere letters or labels say otherwise.
    """
    if is_link(link := text.strip().strip("<>\"'")):
        lat, lon = link_position(link)
        return Position(lat=lat, lon=lon)
    plain = _plain(text)
    if plain.startswith(('"', "'")) and plain.endswith(plain[0]):
        plain = plain[1:-1]
    if grid := _GRID.fullmatch(plain):
        return _grid_centre(grid)
    labels = list(_LABEL.finditer(plain))
    if plain.startswith("POINT"):  # well-known text
        lon_first, plain = True, plain.removeprefix("POINT").strip()
    else:
        lon_first, plain = bool(labels) and not labels[0][1], _LABEL.sub("", plain)
    readings = _readings(plain, lon_first) if len(plain) <= _LONGEST else set()
    if len(readings) != 1:
        cause = "can be read in more than one way" if readings else "is not a position"
        raise PositionError(
            f"{text[:_LONGEST]!r} {cause}: give latitude and longitude as in 51.5007, -0.1246, "
            "degrees and minutes, USNG, or a map link."
        )
    lat, lon = readings.pop()
    return Position(lat=lat, lon=lon)


def parse_degrees(text: str, axis: Literal["lat", "lon"]) -> float:
    """Read one latitude or longitude, such as a table's cell."""
    angle = _angle(_plain(text))
    # Spreadsheets can show a negative number in brackets, so they are not dropped here.
    if angle is None or angle.axis not in (None, axis) or "(" in text:
        raise PositionError(
            f"{text[:_LONGEST]!r} is not a {AXIS_NAMES[axis]}: give degrees, as in "
            f"{'45.4249 or 45° 25.495′ N' if axis == 'lat' else '-75.6957 or 75° 41.740′ W'}."
        )
    return checked(angle.degrees, axis)


def parse_distance(text: str) -> float:
    """Read a distance such as 2km, 500 m, 1 mi or 300ft, as metres. A bare number is metres."""
    found = re.fullmatch(rf"({_NUMBER})\s*([a-z]*)\.?", text.strip().lower())
    if found and re.fullmatch(r"[1-9]\d{0,2},\d{3}", found[1]):
        raise PositionError(
            f"The comma in {text!r} could mark thousands or decimals: leave it out or use a point."
        )
    if found and found[2] in _METRES:
        metres = _number(found[1]) * _METRES[found[2]]
        if 0 < metres < math.inf:
            return metres
    raise PositionError(
        f"{text[:_LONGEST]!r} is not a distance above zero: give one such as 500m, 2km, 1mi or "
        "300ft."
    )


def _plain(text: str) -> str:
    """Upper case, single spaces, and one spelling of each sign."""
    text = unicodedata.normalize("NFKC", text.translate(_PLAIN))
    text = text.upper().replace("''", '"').replace("DEG", "°")
    text = re.sub(r"\b(NORTH|SOUTH|EAST|WEST)\b", lambda word: word[0][0], text)
    return " ".join(text.split()).strip(" ,;").rstrip(".")


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _angle(text: str) -> _Angle | None:
    found = _ANGLE.fullmatch(text)
    if not found or (found["before"] and found["after"]):
        return None
    parts = [part for part in found.group("degrees", "minutes", "seconds") if part]
    values = [_number(part) for part in parts]
    if not all(part.isdigit() for part in parts[:-1]) or any(value > 60 for value in values[1:]):
        return None
    letter = found["before"] or found["after"]
    if found["sign"] == "-" and letter in ("N", "E"):
        return None
    degrees = sum(value / 60**power for power, value in enumerate(values))
    negative = found["sign"] == "-" or letter in ("S", "W")
    axis = None if not letter else "lat" if letter in "NS" else "lon"
    return _Angle(-degrees if negative else degrees, axis, len(parts))


def _readings(text: str, lon_first: bool) -> set[tuple[float, float]]:
    """Every (lat, lon) that comes of cutting the text into two angles."""
    marked = re.search("[°NSEW]", text)
    readings = set()
    for cut in _BETWEEN_ANGLES.finditer(text):
        first, second = _angle(text[: cut.start()]), _angle(text[cut.end() :])
        if not first or not second or (first.axis and first.axis == second.axis):
            continue
        if lon_first or first.axis == "lon" or second.axis == "lat":
            first, second = second, first
        if (uneven := first.parts != second.parts) and not marked:
            continue
        readings.add((uneven, first.degrees, second.degrees))
    best = min((uneven for uneven, _, _ in readings), default=False)
    return {(lat, lon) for uneven, lat, lon in readings if uneven == best}


def _grid_centre(grid: re.Match[str]) -> Position:
    import mgrs

    zone, square, easting, northing = grid.groups()
    if not northing:
        half = len(easting) // 2
        easting, northing = easting[:half], easting[half:]
    error = PositionError(
        f"{grid[0]!r} is not a USNG square: give the zone, two letters, and two numbers of equal "
        "length, as in 18S UJ 23483 06479."
    )
    if len(easting) != len(northing) or len(easting) > 5 or not grid[0].isascii():
        raise error
    try:
        lat, lon = mgrs.MGRS().toLatLon(zone.replace(" ", "") + square + easting + northing)
    except mgrs.core.MGRSError:
        raise error from None
    return Position(lat=lat, lon=lon)
