"""What the camera recorded about where it stood. Absent or damaged tags give None."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD

from crossfix.errors import PositionError
from crossfix.geo import Position
from crossfix.images.read import DAMAGE, open_image

_POSE_HEADING = re.compile(rb"""PoseHeadingDegrees\s*(?:=\s*["']|>)\s*(-?\d+(?:\.\d+)?)""")


def camera_position(source: Path | bytes) -> Position | None:
    """The GPS position. Cameras without a fix write zeros or 0/0, which is no position."""
    gps, _ = _tags(source)
    lat = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef))
    lon = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef))
    if lat == lon == 0:
        return None
    try:
        return Position(lat=lat, lon=lon)
    except PositionError:
        return None


def camera_heading(source: Path | bytes) -> float | None:
    """Degrees clockwise from north of the picture's centre. Magnetic north is not corrected."""
    gps, xmp = _tags(source)
    pose = _POSE_HEADING.search(xmp)
    heading = _number(pose[1] if pose else gps.get(GPS.GPSImgDirection))
    return heading % 360 if abs(heading) <= 360 else None


def _tags(source: Path | bytes) -> tuple[dict[int, Any], bytes]:
    """The GPS tags and the XMP packet."""
    gps: dict[int, Any] = {}
    with open_image(source) as image:
        with suppress(*DAMAGE):
            gps = image.getexif().get_ifd(IFD.GPSInfo)
        xmp = image.info.get("xmp")
    return gps, xmp if isinstance(xmp, bytes) else b""


def _degrees(value: object, hemisphere: object) -> float:
    """Signed degrees from (degrees, minutes, seconds), or NaN."""
    parts = [_number(part) for part in (value if isinstance(value, tuple) else (value,))]
    if not parts:
        return math.nan
    # Cameras that record decimal minutes may write the seconds as 0/0.
    parts[2:] = [part for part in parts[2:3] if not math.isnan(part)]
    size = sum(abs(part) / 60**power for power, part in enumerate(parts))
    if isinstance(hemisphere, bytes):
        hemisphere = hemisphere.decode("latin-1")
    negative = str(hemisphere).strip().upper().startswith(("S", "W")) or parts[0] < 0
    return float(-size if negative else size)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan
