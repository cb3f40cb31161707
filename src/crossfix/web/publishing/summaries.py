"""What dashboards draw from a ledger. Each summary has a bounded size."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from crossfix.geo.area import Box
from crossfix.locate.results import Verdict
from crossfix.web.models import Origin, State
from crossfix.web.publishing.ledger import CODES, Rows

_CELLS = 14  # the most across a map
_BARS = 48
_STEPS = {"1 hour": 1, "6 hours": 6, "1 day": 24, "1 week": 168, "30 days": 720, "1 year": 8766}
_EDGE = 1e-7  # degrees


@dataclass(frozen=True)
class Timeline:
    step: str
    bars: list[tuple[datetime, int]]


def timeline(rows: Rows) -> Timeline | None:
    if not len(times := rows["time"]):
        return None
    span = (times.max() - times.min()) / 3600
    step = next((name for name, hours in _STEPS.items() if span / hours < _BARS), "1 year")
    seconds = _STEPS[step] * 3600
    slots = (times / seconds).astype(int)
    counts = np.bincount(slots - (first := int(slots.min()))).tolist()
    starts = (datetime.fromtimestamp((first + at) * seconds, UTC) for at in range(len(counts)))
    return Timeline(step, list(zip(starts, counts, strict=True)))


def inside(rows: Rows, box: Box) -> Rows:
    """The box may reach past the antimeridian, on either side."""
    lat, lon = rows.columns["lat"], rows.columns["lon"]
    west = (box.west + 180) % 360 - 180
    east = west + box.east - box.west
    between = ((lon >= west) & (lon <= east)) | (lon <= east - 360)
    return rows.among(between & (lat >= box.south) & (lat <= box.north))


def clusters(rows: Rows, view: Box) -> list[dict[str, Any]]:
    """The records in view, gathered on a grid that stays put as the map pans."""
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
    if not len(lat := rows["lat"]):
        return None
    lon = rows["lon"]
    if np.ptp(lon) > 180:
        lon = min(lon, lon % 360, key=np.ptp)
    return Box(float(lon.min()), float(lat.min()), float(lon.max()), float(lat.max()))


def latest(rows: Rows, count: int) -> list[int]:
    """The ids of the newest."""
    age, ids = -rows["time"], rows["id"]
    newest = np.argpartition(age, count)[:count] if len(age) > count else np.arange(len(age))
    return [int(one) for one in ids[newest[np.argsort(age[newest])]]]


def acceptance(rows: Rows) -> list[dict[str, Any]]:
    """How often volunteers took the first candidate, and how many of those were approved so."""
    groups = {str(verdict): rows.where(verdict=verdict) for verdict in Verdict} | {"all": rows}
    return [
        {
            "verdict": name,
            "decided": len(some) - len(some.where(took_first=None)),
            "accepted": len(some.where(took_first=True)),
            "approved": len(some.where(took_first=True, state=State.APPROVED, origin=Origin.MODEL)),
        }
        for name, some in groups.items()
    ]
