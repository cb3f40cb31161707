"""Maths on a spherical earth, in degrees and metres. Every function broadcasts.

Distances are within 0.6% of those on the ellipsoid, and nothing is special at the antimeridian.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS = 6_371_008.8

Floats = NDArray[np.float64]
_Points = NDArray[np.floating]


def to_xyz(lat: ArrayLike, lon: ArrayLike) -> Floats:
    """Return earth-centred coordinates in metres, shaped (..., 3).

    Keep them as float64, because float32 resolves only half a metre at this size.
    """
    phi, lam = _radians(lat), _radians(lon)
    return EARTH_RADIUS * _vectors(
        np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)
    )


def from_xyz(xyz: ArrayLike) -> tuple[Floats, Floats]:
    """Return the latitude and longitude of earth-centred points, on the surface or not."""
    x, y, z = np.moveaxis(np.asarray(xyz, dtype=np.float64), -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def distance(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> Floats:
    """Return the great-circle distance in metres."""
    phi1, phi2 = _radians(lat1), _radians(lat2)
    across = np.sin((_radians(lon2) - _radians(lon1)) / 2) ** 2
    haversine = np.sin((phi2 - phi1) / 2) ** 2 + np.cos(phi1) * np.cos(phi2) * across
    metres: Floats = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.clip(haversine, 0, 1)))
    return metres


def nearby(xyz: _Points, centre: _Points, radius: float) -> tuple[NDArray[np.intp], Floats]:
    """Return the rows of `xyz` that lie within `radius` of `centre`, and their distances."""
    # A test of one axis rules out most rows, and costs far less than their distances.
    rows = np.flatnonzero((xyz[:, 2] >= centre[2] - radius) & (xyz[:, 2] <= centre[2] + radius))
    away = metres(xyz[rows], centre)
    return rows[away <= radius], away[away <= radius]


def metres(start: _Points, end: _Points) -> Floats:
    """Return the straight distance between earth-centred points.

    Within a town it equals the distance on the ground.
    """
    step = start - end
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", step, step)))


def offset(
    lat: ArrayLike, lon: ArrayLike, east: ArrayLike, north: ArrayLike
) -> tuple[Floats, Floats]:
    """Return the latitude and longitude that lie so many metres east and north of a position."""
    eastward, northward = compass_vectors(lat, lon)
    step = np.asarray(east)[..., None] * eastward + np.asarray(north)[..., None] * northward
    angle = np.linalg.norm(step, axis=-1, keepdims=True) / EARTH_RADIUS
    return from_xyz(to_xyz(lat, lon) * np.cos(angle) + step * np.sinc(angle / np.pi))


def compass_vectors(lat: ArrayLike, lon: ArrayLike) -> tuple[Floats, Floats]:
    """Return the unit vectors that point east and north at a position."""
    phi, lam = _radians(lat), _radians(lon)
    return (
        _vectors(-np.sin(lam), np.cos(lam), 0.0),
        _vectors(-np.sin(phi) * np.cos(lam), -np.sin(phi) * np.sin(lam), np.cos(phi)),
    )


def _radians(degrees: ArrayLike) -> Floats:
    return np.radians(np.asarray(degrees, dtype=np.float64))


def _vectors(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Floats:
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)
