"""Where, which way and when a photo or video was taken, from its EXIF, XMP or movie tags.

A tag that is absent or damaged counts as unknown, and is never an error.
"""

import math
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from crossfix.errors import PositionError
from crossfix.geo import Position
from crossfix.images.panorama import MIN_ASPECT, Projection
from crossfix.images.read import DECODER_ERRORS, is_movie, open_file, open_image, sidecar_names

_MAX_TAG_BYTES = 2**22  # how much of a sidecar, or of one box of a movie's tags, is read

# A simple XMP property is either an attribute or an element. Packets are often cut short or
# padded, which an XML parser would refuse whole.
_XMP_PROPERTY = re.compile(
    r"[\s<]([\w-]{1,40}:\w{1,60})"
    r"""(?:\s*=\s*(?:"([^"<]{0,99})"|'([^'<]{0,99})')"""
    r"|(?:\s+xmlns[^<>]{0,200})?>([^<]{1,99})<)"
)
_XMP_NAMESPACES = {
    "ns.adobe.com/exif/1.0": "exif",
    "ns.adobe.com/xap/1.0": "xmp",
    "ns.adobe.com/photoshop/1.0": "photoshop",
    "ns.google.com/photos/1.0/panorama": "GPano",
    "www.dji.com/drone-dji/1.0": "drone-dji",
}
_XMP_DATES = (
    "exif:DateTimeOriginal",
    "photoshop:DateCreated",
    "xmp:CreateDate",
    "GPano:FirstPhotoDate",
)
# These describe the camera. On a drone, EXIF's direction can be that of the aircraft.
_XMP_CAMERA_HEADINGS = (
    "GPano:PoseHeadingDegrees",
    "drone-dji:GimbalYawDegree",
    "drone-parrot:CameraYawDegree",
    "drone:GimbalYawDegree",
    "Camera:Yaw",
)
_ISO_6709 = re.compile(rb"([+-]\d{1,2}\.\d+)([+-]\d{1,3}\.\d+)")
_ISO_TIME = re.compile(rb"\d{4}-\d\d-\d\dT")


@dataclass(frozen=True)
class Metadata:
    """What a file's tags say about its picture."""

    position: Position | None = None
    heading: float | None = None  # in degrees clockwise from north, true or magnetic
    date: str = ""  # as YYYY-MM-DD
    projection: Projection | None = None  # None if the tags do not say whether it is a panorama


def read_metadata(source: Path | bytes) -> Metadata:
    """Read the tags of a photo or video.

    An XMP sidecar comes first, because that is where photo managers save a person's corrections.

    Raises:
        ImageError: The file cannot be opened, or is neither a picture nor a video.
    """
    sidecar = {} if isinstance(source, bytes) else _read_sidecar(Path(source))
    if is_movie(source):
        return _merge(_xmp_metadata(sidecar), _movie_metadata(source))
    with open_image(source) as image:
        packet = image.info.get("xmp")
        embedded = _parse_xmp(packet) if isinstance(packet, bytes | str) else {}
        tags = _merge(_xmp_metadata(sidecar), _picture_metadata(image, embedded))
        projection = _projection(embedded | sidecar, image.width / image.height)
    if projection and tags.heading is not None and "GPano:PoseHeadingDegrees" in embedded | sidecar:
        # The pose is that of the whole sphere, from which the picture may be cut off centre.
        tags = replace(tags, heading=(tags.heading + projection.offset) % 360)
    return replace(tags, projection=projection)


def camera_position(source: Path | bytes) -> Position | None:
    """The position in a photo's or video's tags."""
    return read_metadata(source).position


def parse_day(stamp: object) -> str:
    """The YYYY-MM-DD that a time stamp starts with, or "". A clock that was never set says 1970."""
    found = re.match(r"(\d{4})[-:]?(\d\d)[-:]?(\d\d)", str(stamp))
    try:
        return str(date(*map(int, found.groups()))) if found and found[1] != "1970" else ""
    except ValueError:
        return ""


def _parse_xmp(packet: bytes | str) -> dict[str, str]:
    """The simple properties of an XMP packet, under their namespaces' usual prefixes."""
    text = packet if isinstance(packet, str) else packet.replace(b"\0", b"").decode("latin-1")
    found = {name: "".join(value).strip() for name, *value in _XMP_PROPERTY.findall(text)}
    prefixes = {
        prefix: _XMP_NAMESPACES.get(address.rstrip("/"), prefix)
        for prefix, address in re.findall(r"""xmlns:([\w-]+)\s*=\s*["']\w+://([^"'<]*)""", text)
    }
    properties = {}
    for name, value in found.items():
        prefix, local_name = name.split(":")
        if value and prefix != "xmlns":
            properties[f"{prefixes.get(prefix, prefix)}:{local_name}"] = value
    return properties


def _number(value: Any) -> float:
    """The number in a tag, which XMP may write as a fraction. It is NaN if there is none."""
    try:
        if isinstance(value, str) and "/" in value:
            numerator, denominator = value.split("/")
            return float(numerator) / float(denominator)
        return float(value)
    except TypeError, ValueError, ZeroDivisionError:
        return math.nan


def _merge(first: Metadata, second: Metadata) -> Metadata:
    """Fill what the first lacks from the second."""
    return Metadata(
        position=first.position or second.position,
        heading=second.heading if first.heading is None else first.heading,
        date=first.date or second.date,
    )


def _picture_metadata(image: Image.Image, xmp: Mapping[str, str]) -> Metadata:
    gps: dict[int, Any] = {}
    taken = None
    with suppress(*DECODER_ERRORS):
        gps = image.getexif().get_ifd(IFD.GPSInfo)
    with suppress(*DECODER_ERRORS):
        taken = image.getexif().get_ifd(IFD.Exif).get(Base.DateTimeOriginal)
    exif = Metadata(
        position=_position(
            _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)),
            _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef)),
        ),
        heading=_heading(*map(xmp.get, _XMP_CAMERA_HEADINGS), gps.get(GPS.GPSImgDirection)),
        date=parse_day(taken),
    )
    return _merge(exif, _xmp_metadata(xmp))


def _read_sidecar(path: Path) -> dict[str, str]:
    for name in sidecar_names(path.name):
        if (sidecar := path.with_name(name)).is_file():
            with open_file(sidecar) as file:
                return _parse_xmp(file.read(_MAX_TAG_BYTES))
    return {}


def _xmp_metadata(xmp: Mapping[str, str]) -> Metadata:
    def angle(*names: str) -> float:
        name = next((name for name in names if name in xmp), "")
        text = xmp.get(name, "")  # such as "26,38.4N", "26,38,24N" or "-81.87"
        parts = re.findall(r"[-+]?[\d./]+", text)
        letter = re.search("[NSEW]", text.upper())
        return _degrees(tuple(parts), letter[0] if letter else xmp.get(f"{name}Ref"))

    position = _position(angle("exif:GPSLatitude"), angle("exif:GPSLongitude")) or _position(
        angle("drone-dji:GpsLatitude", "drone-dji:Latitude"),
        # Many DJI models misspell it.
        angle("drone-dji:GpsLongitude", "drone-dji:GpsLongtitude", "drone-dji:Longitude"),
    )
    heading = _heading(*map(xmp.get, (*_XMP_CAMERA_HEADINGS, "exif:GPSImgDirection")))
    days = (parse_day(xmp.get(name)) for name in _XMP_DATES)
    return Metadata(position, heading, next(filter(None, days), ""))


def _projection(xmp: Mapping[str, str], aspect: float) -> Projection | None:
    """Interpret the GPano tags of a picture that is `aspect` times as wide as high."""

    def tag(name: str, default: float = math.nan) -> float:
        number = _number(xmp.get(f"GPano:{name}"))
        return number if math.isfinite(number) else default

    name = xmp.get("GPano:ProjectionType", "").lower()
    is_shown_flat = xmp.get("GPano:UsePanoramaViewer", "").lower() in ("false", "0")
    if is_shown_flat or name not in ("", "equirectangular", "cylindrical"):
        return Projection(span=0)
    circle = tag("FullPanoWidthPixels")
    if not circle > 0:
        if not name or aspect < MIN_ASPECT:
            return None
        circle = 360
    width = tag("CroppedAreaImageWidthPixels", circle)
    height = tag("CroppedAreaImageHeightPixels", width / aspect)
    # The tags outlast resizing, but not an editor that cropped the picture and left them alone.
    if not (0 < width < 1.01 * circle and math.isclose(width, aspect * height, rel_tol=0.02)):
        return None

    if name == "cylindrical":  # its rows are counted from the horizon
        first_row = tag("CroppedAreaTopPixels", -height / 2)
        rises = (-row / circle * math.tau for row in (first_row, first_row + height))
        top, bottom = (math.degrees(math.atan(rise)) for rise in rises)
    else:
        horizon = tag("FullPanoHeightPixels", circle / 2) / 2
        top = (horizon - tag("CroppedAreaTopPixels", horizon - height / 2)) / circle * 360
        bottom = top - height / circle * 360
    if not -95 < bottom < top < 95:
        return None
    left = tag("CroppedAreaLeftPixels", (circle - width) / 2)
    return Projection(
        span=360 if width > 0.99 * circle else width / circle * 360,
        top=top,
        bottom=bottom,
        offset=((left + width / 2) / circle * 360) % 360 - 180,
        pitch=tag("PosePitchDegrees", 0),
        roll=tag("PoseRollDegrees", 0),
        cylindrical=name == "cylindrical",
    )


def _movie_metadata(source: Path | bytes) -> Metadata:
    with open_file(source) as file:
        start = file.read(2**16)
        return _matroska_metadata(start) if start.startswith(b"\x1aE") else _mp4_metadata(file)


def _matroska_metadata(start: bytes) -> Metadata:
    """Read the LOCATION tag and the DateUTC element, which precede the first cluster of frames."""
    header = start.partition(b"\x1fC\xb6u")[0]
    location = header.partition(b"LOCATION")[2]
    nanoseconds = re.search(rb"Da\x88(.{8})", header, re.DOTALL)
    seconds = int.from_bytes(nanoseconds[1], signed=True) // 10**9 if nanoseconds else 0
    return Metadata(position=_movie_position(location), date=_day_after(2001, seconds))


def _mp4_metadata(file: BinaryIO) -> Metadata:
    """Read the movie header, and the `udta` and `meta` boxes in which phones keep their tags."""
    contents = dict.fromkeys([b"mvhd", b"udta", b"meta"], b"")
    movies = (span for name, *span in _boxes(file, 0, file.seek(0, 2)) if name == b"moov")
    for name, start, end in _boxes(file, *next(movies, (0, 0))):
        if name in contents:
            file.seek(start)
            contents[name] += file.read(min(end - start, _MAX_TAG_BYTES - len(contents[name])))
    header, tags = contents[b"mvhd"], contents[b"udta"] + contents[b"meta"]
    seconds = int.from_bytes(header[4:12] if header[:1] == b"\1" else header[4:8])
    local_time = _ISO_TIME.search(tags)
    day = parse_day(local_time[0].decode()) if local_time else _day_after(1904, seconds)
    return Metadata(position=_movie_position(tags), date=day)


def _boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The name of each ISO media box in a range, and the range of its content."""
    while start + 16 <= end:
        file.seek(start)
        size, name, large_size = struct.unpack(">I4sQ", file.read(16))
        header = 16 if size == 1 else 8
        size = {0: end - start, 1: large_size}.get(size, size)
        if size < header:
            return
        yield name, start + header, min(start + size, end)
        start += size


def _movie_position(tags: bytes) -> Position | None:
    if written := _ISO_6709.search(tags):
        return _position(float(written[1]), float(written[2]))
    # 3GPP's box holds flags, a language, a name, a role, and then two 16.16 fixed-point numbers.
    if box := re.search(rb"loci.{6}[^\0]{0,255}\0.(.{8})", tags, re.DOTALL):
        lon, lat = struct.unpack(">ii", box[1])
        return _position(lat / 2**16, lon / 2**16)
    return None


def _day_after(year: int, seconds: int) -> str:
    """The UTC day that is so many seconds after the start of a year. Zero means unknown."""
    with suppress(OverflowError):
        day = date(year, 1, 1) + timedelta(seconds=seconds)
        if seconds and day.year > 1970:
            return str(day)
    return ""


def _position(lat: float, lon: float) -> Position | None:
    """Cameras without a fix write zeros or 0/0, which is no position."""
    with suppress(PositionError):
        return None if lat == lon == 0 else Position(lat=lat, lon=lon)
    return None


def _heading(*tags: object) -> float | None:
    """The first of the tags that holds an angle, from 0 to 360."""
    return next((angle % 360 for angle in map(_number, tags) if abs(angle) <= 360), None)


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
    is_south_or_west = str(hemisphere).strip().upper().startswith(("S", "W"))
    return float(-size if is_south_or_west or math.copysign(1, parts[0]) < 0 else size)
