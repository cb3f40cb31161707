"""Choropleth maps: regions in an equal-area projection, coloured by the class of their count.

Lengths here are in units of one map's width.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path
from numpy.typing import ArrayLike, NDArray
from shapely.geometry.base import BaseGeometry

from crossfix.geo import distance, from_xyz, to_xyz
from crossfix.report.longitudinal.drawing import MUTED, WIDTH, shorten, text_colour
from crossfix.report.longitudinal.exhibits import format_size

Point = tuple[float, float]

# These are too far away or too small for the main map of the United States.
_INSETS = "AK", "HI", "PR", "VI", "GU", "MP", "AS", "DC"
_WIDE_INSETS = "AK", "HI", "PR"
# Remote islands would shrink these insets to specks, so each is cut to west, south, east, north.
_INSET_BOUNDS = {
    "HI": (-161, 18, -154, 23),
    "MP": (145, 14, 146, 15.4),
    "AS": (-171, -14.5, -170.4, -14),
}
_ALBERS = "EPSG:5070"
_EQUAL_EARTH = "+proj=eqearth +datum=WGS84"
_WORLD_MAP_FROM = 8_000_000  # Regions that reach this many metres from their centre get one.

_SMALLEST_DETAIL = 0.0018
_DOT_SIZE = 0.012  # A region that is much smaller than this is drawn as a dot of this size.
_SWATCH_HEIGHT = 0.05
_INSET_HEIGHT = 0.1
_MAX_HEIGHT = 0.8
_MAX_NUMBERED_REGIONS = 100
_GAP = 0.06  # between the small maps of a grid
_HEADING_HEIGHT = 0.11  # above each small map
_ZERO_COLOUR = "#eeeeee"


@dataclass(frozen=True)
class ClassBreaks:
    """The classes of counts. Class 0 is zero alone, and each later one has an entry in `starts`."""

    starts: tuple[int, ...]

    @classmethod
    def by_quantiles(cls, counts: ArrayLike, max_classes: int = 6) -> ClassBreaks:
        """Break at quantiles of the positive counts. Ties merge classes, so none is empty."""
        pooled = np.ravel(counts)
        positive = pooled[pooled > 0]
        if not positive.size:
            return cls((1,))
        ends = np.quantile(positive, np.arange(1, max_classes) / max_classes, method="inverted_cdf")
        return cls((1, *(int(end) + 1 for end in np.unique(ends) if end < positive.max())))

    def classify(self, counts: ArrayLike) -> NDArray[np.intp]:
        return np.searchsorted(self.starts, np.asarray(counts), side="right")

    @property
    def labels(self) -> list[str]:
        closed = [
            f"{start:,}" if next_start == start + 1 else f"{start:,}–{next_start - 1:,}"
            for start, next_start in zip(self.starts, self.starts[1:], strict=False)
        ]
        return ["0", *closed, f"{self.starts[-1]:,} or more"]


@dataclass(frozen=True)
class MapLayout:
    """Projected regions, by code, arranged on a map that is one unit wide."""

    outlines: Mapping[str, Path]
    centres: Mapping[str, Point]  # of the regions that have room for a number
    swatches: Mapping[str, Point]  # Each inset has one below it, since islands show little colour.
    height: float

    @classmethod
    def from_regions(cls, regions: GeoDataFrame, *, united_states: bool) -> MapLayout:
        shapes = regions.set_index("code").geometry
        insets = [code for code in _INSETS if united_states and code in shapes.index]
        main = GeoSeries(shapes.drop(insets))
        main = main.to_crs(_ALBERS if united_states else _equal_area_crs(main))
        west, south, east, north = main.total_bounds
        bottom = _SWATCH_HEIGHT + _INSET_HEIGHT + 0.02 if insets else 0.0
        height = min(_MAX_HEIGHT, (north - south) / (east - west))
        placed = _fit(main, (0.5, bottom + height / 2), 1, height)
        centres = {
            code: _label_point(shape)
            for code, shape in placed.items()
            if shape.area > 4 * _DOT_SIZE**2
        }
        for code, shape in placed.items():
            if shape.area < _DOT_SIZE**2 / 4:
                placed[code] = shape.centroid.buffer(_DOT_SIZE / 2, quad_segs=4)
        swatches = {}
        for index, code in enumerate(insets):
            x = (index + 0.5) / len(insets)
            swatches[code] = x, _SWATCH_HEIGHT / 2
            placed[code] = _inset(GeoSeries(shapes[shapes.index == code]), code, x)
        outlines = {code: _to_path(shape) for code, shape in placed.items()}
        return cls(outlines, centres, swatches, bottom + height)

    def draw(
        self,
        axes: Axes,
        colours: Mapping[str, str],
        corner: Point = (0, 0),
        counts: Mapping[str, int] | None = None,
    ) -> None:
        """Draw one map with its lower left at `corner`, and write any `counts` on it."""
        paths = [Path(np.add(path.vertices, corner), path.codes) for path in self.outlines.values()]
        faces = [colours[code] for code in self.outlines]
        line_width, text_size = (0.35, 7.5) if counts else (0.2, 6)
        shapes = PathCollection(paths, facecolors=faces, edgecolors=MUTED, linewidths=line_width)
        axes.add_collection(shapes, autolim=False)
        for code, text in self._texts(counts).items():
            x, y = np.add(self.swatches.get(code) or self.centres[code], corner)
            colour = text_colour(colours[code])
            label = axes.text(x, y, text, size=text_size, color=colour, ha="center", va="center")
            if code not in self.swatches:  # A long number spills out of a narrow region.
                label.set_bbox({"boxstyle": "round,pad=0.12", "fc": colours[code], "lw": 0})
            label.set_in_layout(False)

    def _texts(self, counts: Mapping[str, int] | None) -> dict[str, str]:
        if not counts:
            return {code: shorten(code) for code in self.swatches}
        texts = {code: f"{code}  {counts[code]:,}" for code in self.swatches}
        if len(self.centres) <= _MAX_NUMBERED_REGIONS:
            texts |= {code: f"{counts[code]:,}" for code in self.centres if counts[code]}
        return texts


@dataclass(frozen=True)
class Choropleth:
    """Draws maps that share one layout, one set of classes and one colour scale."""

    layout: MapLayout
    breaks: ClassBreaks

    @property
    def footnote(self) -> str:
        if self.layout.swatches:
            return "Equal-area projection. Insets are not to scale."
        return "Equal-area projection."

    def map_height(self) -> float:
        """Return the height in inches of a figure with one map."""
        return 0.6 + 0.9 * WIDTH * self.layout.height

    def grid_height(self, maps: int) -> float:
        """Return the height in inches of a figure with this many small maps."""
        columns, rows = _grid_shape(maps)
        return 0.6 + rows * self._row_height * WIDTH / columns / (1 + _GAP)

    def draw_map(self, counts: pd.Series[int], figure: Figure) -> None:
        """Draw one map, with each region's count written on it."""
        axes = self._add_axes(figure, 1, self.layout.height)
        by_code = {str(code): count for code, count in counts.items()}
        self.layout.draw(axes, self._colours(counts), counts=by_code)

    def draw_grid(self, counts: pd.DataFrame, figure: Figure) -> None:
        """Draw a small map for each column of `counts`."""
        columns, rows = _grid_shape(counts.shape[1])
        axes = self._add_axes(figure, columns * (1 + _GAP) - _GAP, rows * self._row_height - _GAP)
        for index, (name, column) in enumerate(counts.items()):
            x = index % columns * (1 + _GAP)
            y = (rows - 1 - index // columns) * self._row_height
            self.layout.draw(axes, self._colours(column), (x, y))
            heading = axes.text(x, y + self.layout.height + 0.03, str(name), weight="bold", size=10)
            size = f"n = {format_size(column.sum())}"
            axes.annotate(
                size, (1, 0), (8, 0), heading, "offset points", va="bottom", c=MUTED, size=8
            )

    @property
    def _row_height(self) -> float:
        return self.layout.height + _HEADING_HEIGHT + _GAP

    def _palette(self) -> list[str]:
        steps = np.linspace(0.18, 0.95, len(self.breaks.starts))
        return [_ZERO_COLOUR, *(to_hex(colormaps["YlGnBu"](step)) for step in steps)]

    def _colours(self, counts: pd.Series[int]) -> dict[str, str]:
        palette = self._palette()
        colours = [palette[index] for index in self.breaks.classify(counts)]
        return dict(zip(counts.index, colours, strict=True))

    def _add_axes(self, figure: Figure, width: float, height: float) -> Axes:
        """Add bare axes of this size, with the legend of the classes below them."""
        axes = figure.subplots()
        axes.set(xlim=(-0.01, width + 0.01), ylim=(-0.01, height + 0.01), aspect="equal")
        axes.set_axis_off()
        axes.legend(
            [Patch(facecolor=colour, edgecolor=MUTED, linewidth=0.4) for colour in self._palette()],
            self.breaks.labels,
            title="Records",
            ncols=len(self.breaks.labels),
            handlelength=1.2,
            handletextpad=0.4,
            columnspacing=1.2,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
        )
        return axes


def _grid_shape(maps: int) -> tuple[int, int]:
    """Return the columns and rows of a grid for this many maps."""
    if maps in (2, 4):
        return 2, maps // 2
    columns = 3 if maps <= 12 else 4
    return columns, math.ceil(maps / columns)


def _equal_area_crs(shapes: GeoSeries) -> str:
    """Return a projection centred on the shapes, even where they cross the 180th meridian."""
    lon, lat = shapely.get_coordinates(shapes.envelope.to_numpy()).T
    centre_lat, centre_lon = from_xyz(to_xyz(lat, lon).mean(axis=0))
    if distance(lat, lon, centre_lat, centre_lon).max() > _WORLD_MAP_FROM:
        return _EQUAL_EARTH
    return f"+proj=laea +lat_0={centre_lat:.3f} +lon_0={centre_lon:.3f} +datum=WGS84"


def _inset(region: GeoSeries, code: str, x: float) -> BaseGeometry:
    """Return one region at its own scale, joined with its swatch, centred on `x`."""
    if code in _INSET_BOUNDS:
        region = region.clip_by_rect(*_INSET_BOUNDS[code])
    height = _INSET_HEIGHT * (0.5 if code == "DC" else 0.9)
    width = 0.115 if code in _WIDE_INSETS else height
    centre = x, _SWATCH_HEIGHT + _INSET_HEIGHT / 2 + 0.005
    shape = _fit(region.to_crs(_equal_area_crs(region)), centre, width, height)[code]
    return shape.union(shapely.box(x - 0.055, 0, x + 0.055, _SWATCH_HEIGHT))


def _fit(shapes: GeoSeries, centre: Point, width: float, height: float) -> dict[str, BaseGeometry]:
    """Scale and move the shapes together into a box, and return them simplified, by code."""
    west, south, east, north = shapes.total_bounds
    scale = min(width / (east - west), height / (north - south))
    middle = (west + east) / 2, (south + north) / 2
    moved = shapely.transform(shapes.to_numpy(), lambda xy: (xy - middle) * scale + centre)
    return {code: _simplify(shape) for code, shape in zip(shapes.index, moved, strict=True)}


def _simplify(shape: BaseGeometry) -> BaseGeometry:
    """Remove the detail that is too small to see."""
    parts = shapely.get_parts(
        shapely.simplify(shape, _SMALLEST_DETAIL / 2, preserve_topology=False)
    )
    kept = shapely.MultiPolygon([part for part in parts if part.area > _SMALLEST_DETAIL**2])
    return shape.envelope if kept.is_empty else shapely.make_valid(kept)


def _label_point(shape: BaseGeometry) -> Point:
    """Return the centroid of the largest part, or a point deeper in if that is near an edge."""
    largest = max(shapely.get_parts(shape), key=lambda part: part.area)
    centre = largest.centroid
    if not largest.buffer(-_DOT_SIZE).contains(centre):
        centre = shapely.get_point(shapely.maximum_inscribed_circle(largest, _SMALLEST_DETAIL), 0)
    return centre.x, centre.y


def _to_path(shape: BaseGeometry) -> Path:
    polygons = shapely.orient_polygons(shapely.get_parts(shapely.get_parts(shape)))
    rings = shapely.get_rings(polygons)
    return Path.make_compound_path(*(Path(np.array(ring.coords), closed=True) for ring in rings))
