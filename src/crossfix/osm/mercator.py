"""Web Mercator, in which a map's shapes are stored, measured and drawn.

The projection keeps angles, so a short distance in metres is the distance in map units times
`metres_per_unit` at that spot.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossfix.geo import Position

Points = NDArray[np.float64]  # rows of x and y

RADIUS = 6_378_137.0
HALF_WORLD = math.pi * RADIUS
_MAX_LATITUDE = 85.06


def project(lat: ArrayLike, lon: ArrayLike) -> Points:
    """Convert degrees to rows of x and y."""
    phi = np.radians(np.clip(lat, -_MAX_LATITUDE, _MAX_LATITUDE))
    x, y = np.radians(np.asarray(lon, float)), np.arcsinh(np.tan(phi))
    return np.asarray(RADIUS * np.column_stack([x, y]))


def point_of(position: Position) -> tuple[float, float]:
    """Convert one position to x and y."""
    phi = math.radians(min(max(position.lat, -_MAX_LATITUDE), _MAX_LATITUDE))
    return RADIUS * math.radians(position.lon), RADIUS * math.asinh(math.tan(phi))


def position_of(x: float, y: float) -> Position:
    """Convert x and y to a position."""
    lon = (math.degrees(x / RADIUS) + 180) % 360 - 180
    return Position(lat=math.degrees(math.atan(math.sinh(y / RADIUS))), lon=lon)


def degrees_of(points: Points) -> Points:
    """Convert rows of x and y to rows of longitude and latitude."""
    x, y = points.T / RADIUS
    return np.asarray(np.degrees(np.column_stack([x, np.arctan(np.sinh(y))])))


def metres_per_unit(y: ArrayLike) -> Points:
    """Give the length on the ground of one map unit at each y."""
    return np.asarray(1 / np.cosh(np.divide(y, RADIUS)))
