"""Counts, timelines and map clusters of an activation's photos, each of a bounded size.

A few columns of every photo are cached in memory. The cache reads only the photos that changed
since its last revision, so pages are always current and do not slow down as records are added.
"""

import math
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from crossfix import Verdict, fema
from crossfix.geo.area import Box
from crossfix.web.models import LIFELINES, Activation, Lane, Origin, State

# A coded column holds the index of its value in these.
CODES: dict[str, tuple[object, ...]] = {
    "state": ("", *State.values),
    "lane": ("", *Lane.values),
    "lifeline": ("", *LIFELINES),
    "damage": ("", *fema.DAMAGE),
    "origin": ("", *Origin.values),
    "verdict": ("", *Verdict),
    "took_first": (None, False, True),
    "hidden_as_copy": (False, True),
}

_NUMBERS = ("id", "lat", "lon", "time")
_CELLS = 14  # the most clusters across a map
_BARS = 48  # the most in a timeline
_STEPS = {"1 hour": 1, "6 hours": 6, "1 day": 24, "1 week": 168, "30 days": 720, "1 year": 8766}
_EDGE = 1e-7  # degrees


@dataclass(frozen=True)
class Rows:
    """A selection of photos. The columns are never written again, so threads can share them."""

    columns: dict[str, NDArray[Any]]
    chosen: NDArray[np.bool_]

    def __len__(self) -> int:
        return int(np.count_nonzero(self.chosen))

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name].compress(self.chosen)

    def where(self, **values: object) -> Rows:
        rows = self
        for name, value in values.items():
            rows = rows.among(self.columns[name] == CODES[name].index(value))
        return rows

    def among(self, mask: NDArray[np.bool_]) -> Rows:
        return Rows(self.columns, self.chosen & mask)

    def counts(self, name: str) -> dict[object, int]:
        column = self.columns[name]
        return {
            value: int(np.count_nonzero((column == code) & self.chosen))
            for code, value in enumerate(CODES[name])
        }


def rows_of(activation: Activation) -> Rows:
    """Return all photos. Do not call this in a transaction, whose changes might yet be undone."""
    return _column_cache(activation.key).current(activation)


class _ColumnCache:
    def __init__(self) -> None:
        self._lock, self._revision = threading.Lock(), 0
        self._slots: dict[int, int] = {}
        self._columns: dict[str, NDArray[Any]] = {
            name: np.zeros(0, np.int8 if name in CODES else float) for name in (*CODES, *_NUMBERS)
        }

    def current(self, activation: Activation) -> Rows:
        with self._lock:
            if activation.revision > self._revision:
                self._catch_up(activation)
            return Rows(self._columns, np.ones(len(self._slots), bool))

    def _catch_up(self, activation: Activation) -> None:
        photos = activation.photos.filter(revision__gt=self._revision)
        changed = list(photos.values("id", "revision", "lat", "lon", "taken", "uploaded", *CODES))
        slots = [self._slots.setdefault(row["id"], len(self._slots)) for row in changed]
        for row in changed:
            row["time"] = (row["taken"] or row["uploaded"]).timestamp()
            row |= {name: values.index(row[name]) for name, values in CODES.items()}
        columns = {}
        for name, old in self._columns.items():
            columns[name] = np.append(old, np.zeros(len(self._slots) - len(old), old.dtype))
            columns[name][slots] = np.array([row[name] for row in changed], old.dtype)
        self._columns = columns
        self._revision = max([activation.revision, *(row["revision"] for row in changed)])


@lru_cache(maxsize=256)
def _column_cache(activation: UUID) -> _ColumnCache:
    return _ColumnCache()


@dataclass(frozen=True)
class Timeline:
    step: str
    bars: list[tuple[datetime, int]]


def timeline(rows: Rows) -> Timeline | None:
    """Count the photos over time, in the shortest step that keeps the bars few."""
    if not len(times := rows["time"]):
        return None
    span = (times.max() - times.min()) / 3600
    step = next((name for name, hours in _STEPS.items() if span / hours < _BARS), "1 year")
    seconds = _STEPS[step] * 3600
    slots = (times / seconds).astype(int)
    counts = np.bincount(slots - (first := int(slots.min()))).tolist()
    starts = (datetime.fromtimestamp((first + bar) * seconds, UTC) for bar in range(len(counts)))
    return Timeline(step, list(zip(starts, counts, strict=True)))


def inside(rows: Rows, box: Box) -> Rows:
    """Select the photos in a box, which may reach past the antimeridian on either side."""
    lat, lon = rows.columns["lat"], rows.columns["lon"]
    west = (box.west + 180) % 360 - 180
    east = west + box.east - box.west
    between = ((lon >= west) & (lon <= east)) | (lon <= east - 360)
    return rows.among(between & (lat >= box.south) & (lat <= box.north))


def clusters(rows: Rows, view: Box) -> list[dict[str, Any]]:
    """Gather the records in view on a grid that stays put as the map pans."""
    if not len(rows := inside(rows, view)):
        return []
    lat, lon = rows["lat"], rows["lon"]
    lon = lon + 360 * np.ceil((view.west - lon) / 360)
    span = max(view.east - view.west, view.north - view.south, _EDGE)
    side = 2.0 ** math.ceil(math.log2(span / _CELLS))
    west, south = math.floor(view.west / side) * side, math.floor(view.south / side) * side
    cells = ((lat - south) / side).astype(int) * (_CELLS + 2) + ((lon - west) / side).astype(int)
    counts, lats, lons = (np.bincount(cells, weights) for weights in (None, lat, lon))
    levels = len(CODES["damage"])
    damage = np.bincount(cells * levels + rows["damage"], minlength=len(counts) * levels)
    found = []
    for cell in np.flatnonzero(counts).tolist():
        row, column = divmod(cell, _CELLS + 2)
        left, low, count = west + column * side, south + row * side, int(counts[cell])
        found.append(
            {
                "lat": round(float(lats[cell]) / count, 6),
                "lon": round(float(lons[cell]) / count, 6),
                "count": count,
                "damage": damage[cell * levels : (cell + 1) * levels].tolist(),
                "box": f"{left},{low},{left + side},{low + side}",
            }
        )
    return found


def extent(rows: Rows) -> Box | None:
    """Return the smallest box round the photos. Across the antimeridian, east is over 180."""
    if not len(lat := rows["lat"]):
        return None
    lon = rows["lon"]
    if np.ptp(lon) > 180:
        lon = min(lon, lon % 360, key=np.ptp)
    return Box(float(lon.min()), float(lat.min()), float(lon.max()), float(lat.max()))


def newest(rows: Rows, start: int, stop: int) -> list[int]:
    """Return a slice of the ids, newest first. Photos of one time always keep the same order."""
    age, ids = -rows["time"], rows["id"]
    if len(age) > stop:
        is_needed = age <= np.partition(age, stop)[stop]
        age, ids = age[is_needed], ids[is_needed]
    return [int(pk) for pk in ids[np.lexsort((-ids, age))][start:stop]]


def acceptance(rows: Rows) -> list[dict[str, Any]]:
    """Count how often volunteers took the first candidate, and how often it was then approved."""
    groups = {str(verdict): rows.where(verdict=verdict) for verdict in Verdict} | {"all": rows}
    return [
        {
            "verdict": name,
            "decided": len(group) - len(group.where(took_first=None)),
            "accepted": len(group.where(took_first=True)),
            "approved": len(
                group.where(took_first=True, state=State.APPROVED, origin=Origin.MODEL)
            ),
        }
        for name, group in groups.items()
    ]
