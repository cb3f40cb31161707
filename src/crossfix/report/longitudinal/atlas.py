"""Regions laid out on an equal-area sheet one unit wide, and painted by class."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from shapely.geometry.base import BaseGeometry

from crossfix.geo import distance, from_xyz, to_xyz
from crossfix.report.longitudinal.drawing import MUTED, ink_on, label

# Too far away or too small for the main map of the United States.
INSETS = "AK", "HI", "PR", "VI", "GU", "MP", "AS", "DC"
# Remote islands would shrink these insets to specks. West, south, east and north.
_INHABITED = {
    "HI": (-161, 18, -154, 23),
    "MP": (145, 14, 146, 15.4),
    "AS": (-171, -14.5, -170.4, -14),
}
_ALBERS = "EPSG:5070"
_EQUAL_EARTH = "+proj=eqearth +datum=WGS84"
_HEMISPHERE = 8_000_000  # metres from the centre, beyond which only a world map will do
_DETAIL = 0.0018  # of the sheet's width
_SPECK = 0.012  # a region narrower than this is drawn as a dot
_CHIP, _INSET = 0.05, 0.1  # heights
_TALLEST = 0.8

Point = tuple[float, float]


@dataclass(frozen=True)
class Atlas:
    outlines: Mapping[str, Path]  # by code
    centres: Mapping[str, Point]  # of the regions with room for a number
    chips: Mapping[str, Point]  # a swatch under each inset, since an island shows little colour
    height: float

    @classmethod
    def of(cls, regions: GeoDataFrame, *, united_states: bool) -> "Atlas":
        shapes = regions.set_index("code").geometry
        insets = [code for code in INSETS if united_states and code in shapes.index]
        main = GeoSeries(shapes.drop(insets))
        main = main.to_crs(_ALBERS if united_states else equal_area(main))
        west, south, east, north = main.total_bounds
        floor = _CHIP + _INSET + 0.02 if insets else 0.0
        height = min(_TALLEST, (north - south) / (east - west))
        placed = _fitted(main, (0.5, floor + height / 2), 1, height)
        centres = {
            code: _middle(shape) for code, shape in placed.items() if shape.area > 4 * _SPECK**2
        }
        for code, shape in placed.items():
            if shape.area < _SPECK**2 / 4:
                placed[code] = shape.centroid.buffer(_SPECK / 2, quad_segs=4)
        chips = {code: ((at + 0.5) / len(insets), _CHIP / 2) for at, code in enumerate(insets)}
        for code, (x, y) in chips.items():
            inset = GeoSeries(shapes[shapes.index == code])
            if code in _INHABITED:
                inset = inset.clip_by_rect(*_INHABITED[code])
            side = _INSET * (0.5 if code == "DC" else 0.9)
            centre = x, _CHIP + _INSET / 2 + 0.005
            width = 0.115 if code in INSETS[:3] else side
            shape = _fitted(inset.to_crs(equal_area(inset)), centre, width, side)[code]
            placed[code] = shape.union(shapely.box(x - 0.055, 0, x + 0.055, 2 * y))
        outlines = {code: _path(shape) for code, shape in placed.items()}
        return cls(outlines, centres, chips, floor + height)

    def paint(
        self,
        axes: Axes,
        colours: Mapping[str, str],
        at: Point = (0, 0),
        counts: Mapping[str, int] | None = None,
    ) -> None:
        """Draw one map with its corner `at`. With `counts`, they are written on it."""
        paths = [Path(np.add(one.vertices, at), one.codes) for one in self.outlines.values()]
        faces = [colours[code] for code in self.outlines]
        line = 0.35 if counts else 0.2
        shapes = PathCollection(paths, facecolors=faces, edgecolors=MUTED, linewidths=line)
        axes.add_collection(shapes, autolim=False)
        texts = {code: label(code) for code in self.chips}
        if counts:
            texts = {code: f"{code}  {counts[code]:,}" for code in self.chips}
            if len(self.centres) <= 100:
                texts |= {code: f"{counts[code]:,}" for code in self.centres if counts[code]}
        for code, text in texts.items():
            x, y = np.add(self.chips.get(code) or self.centres[code], at)
            size, colour = 7.5 if counts else 6, ink_on(colours[code])
            written = axes.text(x, y, text, size=size, color=colour, ha="center", va="center")
            if code not in self.chips:  # a long number spills out of a narrow region
                written.set_bbox({"boxstyle": "round,pad=0.12", "fc": colours[code], "lw": 0})
            written.set_in_layout(False)


def equal_area(shapes: GeoSeries) -> str:
    """A projection centred on the shapes, also where they cross the 180th meridian."""
    lon, lat = shapely.get_coordinates(shapes.envelope.to_numpy()).T
    centre_lat, centre_lon = from_xyz(to_xyz(lat, lon).mean(axis=0))
    if distance(lat, lon, centre_lat, centre_lon).max() > _HEMISPHERE:
        return _EQUAL_EARTH
    return f"+proj=laea +lat_0={centre_lat:.3f} +lon_0={centre_lon:.3f} +datum=WGS84"


def _fitted(
    shapes: GeoSeries, centre: Point, width: float, height: float
) -> dict[str, BaseGeometry]:
    west, south, east, north = shapes.total_bounds
    scale = min(width / (east - west), height / (north - south))
    middle = (west + east) / 2, (south + north) / 2
    moved = shapely.transform(shapes.to_numpy(), lambda xy: (xy - middle) * scale + centre)
    return {code: _plain(shape) for code, shape in zip(shapes.index, moved, strict=True)}


def _plain(shape: BaseGeometry) -> BaseGeometry:
    """Without the detail that no figure could show."""
    parts = shapely.get_parts(shapely.simplify(shape, _DETAIL / 2, preserve_topology=False))
    kept = shapely.MultiPolygon([part for part in parts if part.area > _DETAIL**2])
    return shape.envelope if kept.is_empty else shapely.make_valid(kept)


def _middle(shape: BaseGeometry) -> Point:
    largest = max(shapely.get_parts(shape), key=lambda part: part.area)
    centre = largest.centroid
    if not largest.buffer(-_SPECK).contains(centre):
        centre = shapely.get_point(shapely.maximum_inscribed_circle(largest, _DETAIL), 0)
    return centre.x, centre.y


def _path(shape: BaseGeometry) -> Path:
    polygons = shapely.orient_polygons(shapely.get_parts(shapely.get_parts(shape)))
    rings = shapely.get_rings(polygons)
    return Path.make_compound_path(*(Path(np.array(ring.coords), closed=True) for ring in rings))
