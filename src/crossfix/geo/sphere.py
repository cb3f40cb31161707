"""Maths on a spherical earth, in degrees and metres. Every function broadcasts.

Distances are within 0.6% of those on the ellipsoid, and nothing is special at the antimeridian.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from crossfix.geo.position import Position

EARTH_RADIUS = 6_371_008.8

Floats = NDArray[np.float64]
_Points = NDArray[np.floating]


def to_xyz(lat: ArrayLike, lon: ArrayLike) -> Floats:
    """Earth-centred metres, shaped (..., 3). Keep them float64: float32 steps by half a metre."""
    phi, lam = _radians(lat), _radians(lon)
    return EARTH_RADIUS * _vectors(
        np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)
    )


def from_xyz(xyz: ArrayLike) -> tuple[Floats, Floats]:
    """Latitude and longitude of earth-centred points, which need not lie on the surface."""
    x, y, z = np.moveaxis(np.asarray(xyz, dtype=np.float64), -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def distance(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> Floats:
    """Great-circle distance in metres."""
    phi1, phi2 = _radians(lat1), _radians(lat2)
    across = np.sin((_radians(lon2) - _radians(lon1)) / 2) ** 2
    haversine = np.sin((phi2 - phi1) / 2) ** 2 + np.cos(phi1) * np.cos(phi2) * across
    metres: Floats = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.clip(haversine, 0, 1)))
    return metres


def nearby(xyz: _Points, centre: _Points, radius: float) -> tuple[NDArray[np.intp], Floats]:
    """The rows within `radius`, and their distances. Most rows fail on one axis alone."""
    rows = np.flatnonzero((xyz[:, 2] >= centre[2] - radius) & (xyz[:, 2] <= centre[2] + radius))
    away = metres(xyz[rows], centre)
    return rows[away <= radius], away[away <= radius]


def metres(one: _Points, other: _Points) -> Floats:
    """The straight distance between earth-centred points: within a town, that on the ground."""
    step = one - other
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", step, step)))


def offset(
    lat: ArrayLike, lon: ArrayLike, east: ArrayLike, north: ArrayLike
) -> tuple[Floats, Floats]:
    """The latitude and longitude reached by a straight walk of so many metres east and north."""
    eastward, northward = _compass(lat, lon)
    step = np.asarray(east)[..., None] * eastward + np.asarray(north)[..., None] * northward
    angle = np.linalg.norm(step, axis=-1, keepdims=True) / EARTH_RADIUS
    return from_xyz(to_xyz(lat, lon) * np.cos(angle) + step * np.sinc(angle / np.pi))


def east_north(lat: ArrayLike, lon: ArrayLike, origin: "Position") -> tuple[Floats, Floats]:
    """Metres east and north of `origin` (azimuthal equidistant): the inverse of `offset`."""
    eastward, northward = _compass(origin.lat, origin.lon)
    chord = to_xyz(lat, lon) - to_xyz(origin.lat, origin.lon)
    shrink = np.sinc(distance(origin.lat, origin.lon, lat, lon) / EARTH_RADIUS / np.pi)
    return chord @ eastward / shrink, chord @ northward / shrink


def _compass(lat: ArrayLike, lon: ArrayLike) -> tuple[Floats, Floats]:
    """The unit vectors that point east and north at a position."""
    phi, lam = _radians(lat), _radians(lon)
    return (
        _vectors(-np.sin(lam), np.cos(lam), 0.0),
        _vectors(-np.sin(phi) * np.cos(lam), -np.sin(phi) * np.sin(lam), np.cos(phi)),
    )


def _radians(degrees: ArrayLike) -> Floats:
    return np.radians(np.asarray(degrees, dtype=np.float64))


def _vectors(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Floats:
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)
