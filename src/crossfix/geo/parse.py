"""Read positions and distances as people paste them."""

import math
import re
import unicodedata
from contextlib import suppress
from logging import getLogger
from typing import Literal, NamedTuple

from crossfix.errors import PositionError
from crossfix.geo.links import is_link, link_points
from crossfix.geo.position import AXIS_NAMES, Position, checked

log = getLogger(__name__)

_LONGEST = 120  # No position has more characters than this, unless it is a link.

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
_PLUS_DIGITS = "23456789CFGHJMPQRVWX"
_PLUS_CODE = re.compile(
    rf"([{_PLUS_DIGITS}0]{{4,8}})\+((?:[{_PLUS_DIGITS}]{{2,7}})?)(?:,? [^\W\d].*)?"
)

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
    axis: str | None  # Only a hemisphere letter tells this.
    parts: int  # This is 1 for degrees alone, and up to 3 with seconds.


class PastedPosition(NamedTuple):
    """A position that was read from text."""

    position: Position
    is_view_centre: bool  # The text was a map link that marks no point.


def parse_position(text: str) -> Position:
    """Read decimal degrees, degrees and minutes, USNG or MGRS, a full plus code, or a map link.

    Args:
        text: Latitude comes first, unless hemisphere letters or labels say otherwise.

    Returns:
        The position. If a link holds only the centre of a map's view, a warning says so.

    Raises:
        PositionError: The text is no position, or can be read in more than one way.
    """
    position, is_view_centre = parse_pasted(text)
    if is_view_centre:
        log.warning(
            "The link marks no point, so the centre of its view is used (%s): to be exact, "
            "right-click the spot on the map and paste its coordinates.",
            position,
        )
    return position


def parse_pasted(text: str) -> PastedPosition:
    """Read a position as `parse_position` does, for a caller that gives the warning itself."""
    link = text.strip().strip("<>\"'")
    if not is_link(link):
        return PastedPosition(_parse_coordinates(text), is_view_centre=False)
    for point in link_points(link):
        # A search for "Route 66" or "10 20" is no position, although it holds numbers.
        if re.search(r"[,.°+]", point.text):
            with suppress(PositionError):
                return PastedPosition(_parse_coordinates(point.text), point.is_view_centre)
    raise PositionError(
        "No position was recognised in that link: right-click the spot on the map and paste its "
        "coordinates."
    )


def _parse_coordinates(text: str) -> Position:
    plain = _plain(text)
    if plain.startswith(('"', "'")) and plain.endswith(plain[0]):
        plain = plain[1:-1]
    if code := _PLUS_CODE.fullmatch(plain):
        return _plus_code_centre(code)
    if grid := _GRID.fullmatch(plain):
        return _grid_centre(grid)
    labels = list(_LABEL.finditer(plain))
    if plain.startswith("POINT"):  # Well-known text has the longitude first.
        lon_first, plain = True, plain.removeprefix("POINT").strip()
    else:
        lon_first, plain = bool(labels) and not labels[0][1], _LABEL.sub("", plain)
    readings = _readings(plain, lon_first) if len(plain) <= _LONGEST else set()
    if len(readings) != 1:
        cause = "can be read in more than one way" if readings else "is not a position"
        raise PositionError(
            f"{text[:_LONGEST]!r} {cause}: give latitude and longitude as in 51.5007, -0.1246, "
            "degrees and minutes, USNG, a plus code, or a map link."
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
    """Normalise the text to upper case, single spaces and one spelling of each symbol."""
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
    """Return every (lat, lon) that results from cutting the text into two angles."""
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


def _plus_code_centre(code: re.Match[str]) -> Position:
    """Return the centre of the cell that a full plus code (Open Location Code) names."""
    if len(code[1]) != 8 or "0" in code[1]:
        raise PositionError(
            f"{code[1]}+{code[2]} is a shortened plus code: give the full one, with eight "
            "characters before the plus sign and no zeros, as in 76RWJ4RH+2X."
        )
    digits = [_PLUS_DIGITS.index(character) for character in code[1] + code[2]]
    south, west, height, width = -90.0, -180.0, 400.0, 400.0
    # Each of the first five pairs of digits picks a cell of a grid of 20 by 20.
    for row, column in zip(digits[:10:2], digits[1:10:2], strict=True):
        height, width = height / 20, width / 20
        south, west = south + row * height, west + column * width
    # Each further digit picks a cell of a grid with 5 rows and 4 columns.
    for digit in digits[10:]:
        height, width = height / 5, width / 4
        south, west = south + digit // 4 * height, west + digit % 4 * width
    return Position(lat=south + height / 2, lon=west + width / 2)


def _grid_centre(grid: re.Match[str]) -> Position:
    """Return the centre of a USNG or MGRS square."""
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
