"""Parse positions and areas, measure distances, and read vector files."""

from crossfix.geo.parse import parse_degrees, parse_distance, parse_position
from crossfix.geo.position import Position, east_north
from crossfix.geo.sphere import (
    EARTH_RADIUS,
    distance,
    from_xyz,
    metres,
    nearby,
    offset,
    to_xyz,
)

__all__ = [
    "EARTH_RADIUS",
    "Position",
    "distance",
    "east_north",
    "from_xyz",
    "metres",
    "nearby",
    "offset",
    "parse_degrees",
    "parse_distance",
    "parse_position",
    "to_xyz",
]
