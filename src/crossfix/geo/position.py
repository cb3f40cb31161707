"""A point on the earth."""

from dataclasses import dataclass

from crossfix.errors import PositionError
from crossfix.geo.sphere import distance

LIMITS = {"lat": 90, "lon": 180}
AXIS_NAMES = {"lat": "latitude", "lon": "longitude"}


@dataclass(frozen=True, kw_only=True, slots=True)
class Position:
    """WGS 84 degrees. Keyword-only, so that latitude and longitude cannot trade places."""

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

    def distance_to(self, other: "Position") -> float:
        """Great-circle distance in metres."""
        return float(distance(self.lat, self.lon, other.lat, other.lon))


def checked(degrees: float, axis: str) -> float:
    """Return `degrees` if it is possible on that axis, "lat" or "lon"."""
    limit = LIMITS[axis]
    if not abs(degrees) <= limit:
        raise PositionError(
            f"The {AXIS_NAMES[axis]} {degrees:.10g} is impossible: give degrees from "
            f"-{limit} to {limit}, with latitude before longitude."
        )
    return degrees
