"""Where a gallery has imagery, and how old: a grid of cells, as fine as a map can show."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfix.arrays import Floats, Ints
from crossfix.geo import EARTH_RADIUS

MOST_CELLS = 4000

_FINEST = 25  # metres


@dataclass(frozen=True)
class Layer:
    """One kind of imagery, for each cell."""

    images: Ints
    newest: NDArray[np.datetime64]  # NaT where no image has a date


@dataclass(frozen=True)
class Coverage:
    """The cells that hold imagery."""

    cell_m: int
    cells: Floats  # rows of west, south, east, north
    street: Layer
    aerial: Layer

    @classmethod
    def of(cls, catalogue: NDArray[np.void], most_cells: int = MOST_CELLS) -> Coverage:
        lat, lon, side = catalogue["lat"], catalogue["lon"], _FINEST
        height = math.degrees(side / EARTH_RADIUS)
        squeeze = math.cos(math.radians(min(round(np.abs(lat).mean()), 85))) if len(lat) else 1
        size = np.array([height / squeeze, height])
        codes, members = np.unique(lon // size[0] + 1j * (lat // size[1]), return_inverse=True)
        while len(codes) > most_cells:
            codes, merged = np.unique(codes.real // 2 + 1j * (codes.imag // 2), return_inverse=True)
            members, side, size = merged[members], 2 * side, 2 * size

        def layer(chosen: NDArray[np.bool_]) -> Layer:
            newest = np.full(len(codes), np.datetime64("NaT", "D"))
            np.fmax.at(newest, members[chosen], catalogue["date"][chosen])
            return Layer(np.bincount(members[chosen], minlength=len(codes)), newest)

        corners = np.column_stack([codes.real, codes.imag]) * size
        cells = np.hstack([corners, corners + size]).clip([-180, -90] * 2, [180, 90] * 2)
        return cls(side, cells, layer(catalogue["is_street"]), layer(~catalogue["is_street"]))

    @property
    def layers(self) -> dict[str, Layer]:
        """Those that hold anything."""
        both = {"street": self.street, "aerial": self.aerial}
        return {kind: layer for kind, layer in both.items() if layer.images.any()}

    @property
    def unbroken_cells(self) -> Floats:
        """For drawing: across the antimeridian, longitudes run on past 180."""
        turned = self.cells + (self.cells[:, :1] < 0) * [360, 0, 360, 0]
        return min(self.cells, turned, key=lambda cells: round(np.ptp(cells[:, 0]), 6))

    def geojson(self) -> dict[str, Any]:
        """A square for each cell, with street, aerial, street_newest and aerial_newest."""
        features = []
        for at, (west, south, east, north) in enumerate(self.cells.round(6).tolist()):
            ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
            properties: dict[str, object] = {}
            for kind, layer in ("street", self.street), ("aerial", self.aerial):
                properties[kind] = int(layer.images[at])
                newest = layer.newest[at]
                properties[f"{kind}_newest"] = None if np.isnat(newest) else str(newest)
            geometry = {"type": "Polygon", "coordinates": [ring]}
            features.append({"type": "Feature", "geometry": geometry, "properties": properties})
        return {"type": "FeatureCollection", "features": features}
