"""A part of the earth: a box, the outlines in a file, or a circle."""

import math
import os
import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from logging import getLogger
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely.affinity import translate
from shapely.geometry import mapping, shape
from shapely.geometry.base import BaseGeometry

from crossfix.errors import PositionError, TableError
from crossfix.geo.parse import parse_degrees, parse_distance, parse_position
from crossfix.geo.position import Position, checked, east_north
from crossfix.geo.sphere import EARTH_RADIUS, offset

log = getLogger(__name__)

MAX_POINTS = 2_000_000  # This counts the vertices of all outlines together.
MAX_TANGLED = 500  # Repairing crossed outlines takes quadratic time, so uploads have this limit.
MAX_RADIUS = 1_000_000.0  # metres

_RADIUS = re.compile(
    r"(?P<centre>.+?)(?:,? (?:within|radius) (?P<said>.+)"
    r"|[,; ] ?(?P<bare>\d+(?:\.\d+)? ?(?:k?m|kms|mi|ft|yds?|(?:kilo)?met\w+|miles?|feet|yards?)))",
    re.IGNORECASE,
)
_FORMS = "give west,south,east,north, a vector file, or a position and radius: 26.64,-81.87,2km"
_ANTARCTIC = -60  # An American longitude that is read as a latitude lies south of this.
_shape_lock = threading.Lock()  # A prepared shape is not safe for two threads at once.


class Box(NamedTuple):
    """The edges of a rectangle, in degrees."""

    west: float
    south: float
    east: float
    north: float

    def __str__(self) -> str:
        return ",".join(f"{edge:.7f}" for edge in self)


@dataclass(frozen=True)
class Area:
    """A part of the earth's surface. Make one with `parse`, `from_geojson`, `box` or `around`."""

    shape: shapely.MultiPolygon  # The vertices are (lon, lat), and it is cut at the antimeridian.

    @classmethod
    def parse(cls, given: str | Path | Area, within: float | str | None = None) -> Area:
        """Read a box, a vector file, or a position and radius.

        It opens any file that is named, so use `from_geojson` for input that is not trusted.

        Args:
            given: Text such as "west,south,east,north" or "26.64,-81.87,2km", or a file's path.
            within: The radius of a position, or a margin round the shapes in a file.

        Returns:
            The area. For a file, it covers the shapes of every layer.

        Raises:
            PositionError: The text or the shapes make no area.
            TableError: The file cannot be read.
        """
        if isinstance(given, Area):
            return given
        metres = None if within is None else parse_distance(str(within))
        if isinstance(given, Path) or os.path.exists(given):  # noqa: PTH110, Path raises if long
            return _from_file(Path(given), metres)
        text = " ".join(given[:2000].split())
        if found := _RADIUS.fullmatch(text):
            if metres is not None:
                raise PositionError(f"{text!r} already has a radius: give only one.")
            text, metres = found["centre"], parse_distance(found["said"] or found["bare"])
        elif re.fullmatch(r"[^:]*\.[a-z]{3,}", text, re.IGNORECASE):
            raise PositionError(f"{text} does not exist: check the path.")
        return _from_box(text) if metres is None else _from_centre(text, metres)

    @classmethod
    def from_geojson(cls, geojson: Mapping[str, Any]) -> Area:
        """Read the polygons of a GeoJSON geometry, feature or collection, which may be untrusted.

        Raises:
            PositionError: It is not GeoJSON, holds no polygon, or is over a limit.
        """
        try:
            features = geojson.get("features", [geojson])
            geometries = (feature.get("geometry", feature) for feature in features)
            with np.errstate(invalid="ignore"):
                shapes = [shape(geometry) for geometry in geometries if geometry]
        except Exception as error:  # Shapely raises many types of error for malformed input.
            raise PositionError("The area is not GeoJSON: give a Polygon or Feature.") from error
        return _from_shapes(shapes, "The area", MAX_TANGLED)

    @classmethod
    def box(cls, *, west: float, south: float, east: float, north: float) -> Area:
        """Make a box from its edges. Across the antimeridian, `west` is greater than `east`.

        Raises:
            PositionError: An edge is impossible, or the box is empty or over 180 degrees wide.
        """
        for edge, axis in (south, "lat"), (west, "lon"), (north, "lat"), (east, "lon"):
            checked(edge, axis)
        width = (east - west) % 360
        if south >= north or not 0 < width <= 180:
            raise PositionError(
                f"The box {west:g},{south:g},{east:g},{north:g} is empty or goes most of the way "
                "round the earth: give its edges in the order west,south,east,north."
            )
        beyond = east if east > west else east + 360
        return _from_shapes([shapely.box(west, south, beyond, north)], "The box")

    @classmethod
    def around(cls, position: Position, metres: float) -> Area:
        """Make a circle with a radius of so many metres."""
        return _from_shapes([_widened(shapely.Point(position.lon, position.lat), metres)], "It")

    @property
    def geojson(self) -> dict[str, Any]:
        """The area as a GeoJSON MultiPolygon."""
        return dict(mapping(self.shape))

    @cached_property
    def km2(self) -> float:
        """The size in square kilometres."""

        def equal_area(degrees: NDArray[np.float64]) -> NDArray[np.float64]:
            lon, lat = np.radians(degrees).T
            return np.column_stack([lon, np.sin(lat)])

        flat = shapely.transform(shapely.segmentize(self.shape, 0.1), equal_area)
        return flat.area * (EARTH_RADIUS / 1000) ** 2

    @cached_property
    def bounds(self) -> Box:
        """The smallest box round it. Across the antimeridian, `east` is over 180."""
        edges = shapely.bounds(shapely.get_parts(self.shape))
        shifted = edges + (edges[:, :1] < 0) * [360, 0, 360, 0]
        edges = min(edges, shifted, key=lambda boxes: round(np.ptp(boxes[:, ::2]), 6))
        return Box(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist())

    def contains(self, lat: ArrayLike, lon: ArrayLike) -> NDArray[np.bool_]:
        """Return whether each position is inside the area or on its edge."""
        with _shape_lock:
            shapely.prepare(self.shape)
            x, y = np.asarray(lon, float), np.asarray(lat, float)
            return np.asarray(shapely.intersects_xy(self.shape, x, y))

    def touches(self, box: Box) -> bool:
        """Return whether the area and the box share a point."""
        with _shape_lock:
            shapely.prepare(self.shape)
            return bool(self.shape.intersects(shapely.box(*box)))

    def boxes(self, side: float) -> list[Box]:
        """Cover the area with boxes that each lie in one cell of a grid of `side` degrees."""
        halves = (self.shape & shapely.box(west, -90, west + 180, 90) for west in (-180, 0))
        return sorted(box for half in halves for box in _cover(half, side))


def _cover(part: BaseGeometry, side: float) -> Iterator[Box]:
    """Halve the shape along grid lines until each piece lies in one cell, and yield its box."""
    if not part.area:
        return
    box = Box(*part.bounds)
    first, last = np.floor(np.divide(box, side).reshape(2, 2) + np.array([[1e-9], [-1e-9]]))
    axis = int(np.argmax(last - first))
    if last[axis] <= first[axis]:
        yield box
        return
    for edge in axis + 2, axis:
        half = list(box)
        half[edge] = (first[axis] + last[axis] + 1) // 2 * side
        yield from _cover(shapely.intersection(part, shapely.box(*Box(*half))), side)


def _from_box(text: str) -> Area:
    edges = re.split(r" ?[,;] ?| ", text.strip("[]() "))
    if len(edges) != 4 or "°" in text or re.search("[a-z]", text, re.IGNORECASE):
        try:
            parse_position(text)
        except PositionError:
            raise PositionError(f"{text[:120]!r} is not an area: {_FORMS}.") from None
        raise PositionError(f"{text!r} is a position, not an area: add 'within 2km', for example.")
    try:
        west, east = (parse_degrees(edge, "lon") for edge in edges[::2])
        south, north = (parse_degrees(edge, "lat") for edge in edges[1::2])
    except PositionError:
        raise PositionError(
            f"{text[:120]!r} is not a box: give degrees as west,south,east,north, longitude first."
        ) from None
    if max(south, north) < _ANTARCTIC < min(west, east):
        raise PositionError(
            f"The box {text} is in Antarctica: give longitude first, as in "
            f"{south},{west},{north},{east}, or a file if you do mean that."
        )
    return Area.box(west=west, south=south, east=east, north=north)


def _from_centre(text: str, metres: float) -> Area:
    centre = parse_position(text)
    if centre.lat < _ANTARCTIC < centre.lon and not re.search("[a-z]", text, re.IGNORECASE):
        raise PositionError(
            f"{text} is in Antarctica: give latitude first, or write S if you do mean that."
        )
    return Area.around(centre, metres)


def _from_file(path: Path, margin: float | None) -> Area:
    """Join the shapes of all layers. Those that add no area are named in a warning."""
    from crossfix.geo.vector import read_layers

    layers = [layer for layer in read_layers(path) if layer.shapes is not None]
    if not layers:
        raise TableError(f"{path} holds no geometry: give a GeoJSON, GeoPackage or shapefile.")
    shapes: list[Any] = []
    left_out = []
    for layer in layers:
        features = np.asarray(layer.shapes)
        usable = shapely.get_dimensions(features) >= (2 if margin is None else 0)
        usable &= ~shapely.is_empty(features)
        shapes.extend(features[usable])
        if not usable.all():
            left_out.append(f"{np.count_nonzero(~usable):,} in the layer {layer.name!r}")
    if margin is not None:
        _check_points(shapes, str(path))
        shapes = [_widened(part, margin) for part in shapely.get_parts(shapes)]
    area = _from_shapes(shapes, str(path))
    if left_out:
        log.warning(
            "%s has features that are not polygons and add nothing to the area: %s.",
            path,
            ", ".join(left_out),
        )
    return area


def _widened(part: BaseGeometry, metres: float) -> BaseGeometry:
    """Add a margin of so many metres round a shape."""
    if not 0 < metres <= MAX_RADIUS:
        raise PositionError(f"A radius cannot be {metres:g} m: give up to {MAX_RADIUS / 1e3:g} km.")
    lon, lat = shapely.get_coordinates(part)[0]
    origin = Position(lat=lat, lon=(lon + 180) % 360 - 180)
    if abs(lat) + math.degrees(metres / EARTH_RADIUS) >= 89:
        raise PositionError("The area reaches a pole: give a smaller radius, or a box.")
    flat = shapely.transform(
        part, lambda xy: np.column_stack(east_north(xy[:, 1], xy[:, 0], origin))
    )
    wide = flat.buffer(metres, quad_segs=32)
    return shapely.transform(
        wide, lambda xy: np.column_stack(offset(origin.lat, origin.lon, *xy.T)[::-1])
    )


def _check_points(shapes: list[Any], name: str) -> int:
    """Return the number of vertices, after checking that they are degrees and not too many."""
    points = shapely.get_coordinates(shapes)
    if len(points) > MAX_POINTS:
        raise PositionError(f"{name} has over the limit of {MAX_POINTS:,} points: simplify it.")
    if not (np.abs(points) <= (540, 90)).all():
        raise PositionError(
            f"{name} is not in degrees with longitude first: save it as WGS 84, or in a format "
            "that names its projection."
        )
    return len(points)


def _from_shapes(shapes: list[Any], name: str, most_tangled: int = MAX_POINTS) -> Area:
    points = _check_points(shapes, name)
    polygons = [_unwrapped(polygon) for polygon in _polygons(shapes)]
    whole: BaseGeometry = shapely.MultiPolygon(polygons)
    if not whole.is_valid:
        if points > most_tangled:
            raise PositionError(f"{name} has outlines that cross or touch: merge them into one.")
        whole = shapely.union_all(shapely.make_valid(polygons, method="structure"))
    if not whole.area:
        raise PositionError(
            f"{name} has no polygon: draw one, or give a radius round its points and lines."
        )
    if max(map(abs, whole.bounds)) > 180:
        world = shapely.box(-180, -90, 180, 90)
        whole = shapely.union_all([translate(whole, shift) & world for shift in (-360, 0, 360)])
    return Area(shapely.orient_polygons(shapely.MultiPolygon(_polygons([whole]))))


def _polygons(shapes: list[Any]) -> list[shapely.Polygon]:
    parts = shapely.get_parts(shapely.get_parts(shapely.force_2d(np.array(shapes, object))))
    return [part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty]


def _unwrapped(polygon: shapely.Polygon) -> shapely.Polygon:
    """Shift longitudes so that an edge from 179 to -179 crosses the antimeridian."""
    steps = np.abs(np.diff(shapely.get_coordinates(polygon.exterior)[:, 0]))
    if not ((steps > 180) & (steps < 360)).any():
        return polygon
    return shapely.transform(polygon, lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
