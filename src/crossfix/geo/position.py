"""A point on the earth, and a flat map around it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from crossfix.errors import PositionError
from crossfix.geo.sphere import EARTH_RADIUS, Floats, compass_vectors, distance, to_xyz

LIMITS = {"lat": 90, "lon": 180}
AXIS_NAMES = {"lat": "latitude", "lon": "longitude"}


@dataclass(frozen=True, kw_only=True, slots=True)
class Position:
    """A point in WGS 84 degrees.

    The arguments are keyword-only, so that latitude and longitude cannot trade places.

    Args:
        lat: Degrees north of the equator, from -90 to 90.
        lon: Degrees east of Greenwich, from -180 to 180.

    Raises:
        PositionError: A value is outside its range.
    """

    lat: float
    lon: float

    def __post_init__(self) -> None:
        for axis in LIMITS:
            # Plain floats, so that a position made from numpy values can be written as JSON.
            object.__setattr__(self, axis, checked(float(getattr(self, axis)), axis))

    def __str__(self) -> str:
        return f"{self.lat:z.6f}, {self.lon:z.6f}"

    @property
    def usng(self) -> str:
        """The US National Grid (MGRS) square of 1 m that holds this position."""
        import mgrs

        code: str = mgrs.MGRS().toMGRS(self.lat, self.lon, MGRSPrecision=5)
        zone, square, easting, northing = code[:-12], code[-12:-10], code[-10:-5], code[-5:]
        return f"{zone.strip().lstrip('0')} {square} {easting} {northing}"

    def distance_to(self, other: Position) -> float:
        """Return the great-circle distance to another position, in metres."""
        return float(distance(self.lat, self.lon, other.lat, other.lon))


def east_north(lat: ArrayLike, lon: ArrayLike, origin: Position) -> tuple[Floats, Floats]:
    """Return metres east and north of `origin`, in an azimuthal equidistant projection.

    This is the inverse of `offset`.
    """
    eastward, northward = compass_vectors(origin.lat, origin.lon)
    chord = to_xyz(lat, lon) - to_xyz(origin.lat, origin.lon)
    shrink = np.sinc(distance(origin.lat, origin.lon, lat, lon) / EARTH_RADIUS / np.pi)
    return chord @ eastward / shrink, chord @ northward / shrink


def checked(degrees: float, axis: str) -> float:
    """Return `degrees` if it is possible on that axis, "lat" or "lon"."""
    limit = LIMITS[axis]
    if not abs(degrees) <= limit:
        raise PositionError(
            f"The {AXIS_NAMES[axis]} {degrees:.10g} is impossible: give degrees from "
            f"-{limit} to {limit}, with latitude before longitude."
        )
    return degrees
