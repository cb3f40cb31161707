"""Draw a map's streets, water, buildings and names as a picture, without any network."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont
from shapely.geometry.base import BaseGeometry

from crossfix.osm import mercator
from crossfix.osm.features import STREET_STYLES, ZOOM_LEVELS
from crossfix.osm.gazetteer import Box, Gazetteer, Shape
from crossfix.osm.names import abbreviated

_OVERSAMPLING = 2  # Pillow draws without antialiasing, so shapes are drawn larger and shrunk.
_MOST_SHAPES = 60_000  # in one picture; the least detailed are read first
_LEVEL_LIMITS = 30.0, 3.2  # metres to a pixel, below which levels 1 and 2 are drawn
_LANDMARK_LIMIT = 1.3  # metres to a pixel, below which landmarks are named

_LAND, _WATER, _HALO = "#f2efe9", "#aad3df", "#ffffff"
_FILLS = {"park": ("#cfe8c4", None), "water": (_WATER, None), "building": ("#dfd9d2", "#ccc4bb")}


class _Stroke(NamedTuple):
    colour: str
    casing: str | None
    metres: float  # the width on the ground
    pixels: float  # the least width in the picture


_STROKES = {  # in the order in which they are drawn
    "coast": _Stroke("#7fb6cc", None, 3, 1.5),
    "stream": _Stroke(_WATER, None, 3, 1),
    "river": _Stroke(_WATER, None, 18, 1.5),
    "path": _Stroke("#cdbfae", None, 1, 0.6),
    "rail": _Stroke("#a9a6a3", None, 1.5, 0.7),
    "service": _Stroke("#ffffff", "#d6d1c8", 3.5, 0.8),
    "street": _Stroke("#ffffff", "#cbc5bb", 9, 0.9),
    "secondary": _Stroke("#fffbe0", "#c9c09e", 12, 1.4),
    "primary": _Stroke("#fde3ae", "#d3b273", 14, 1.8),
    "motorway": _Stroke("#f7bf9e", "#cf9069", 14, 2),
}
_LABELS = {  # the size and colour of each style's names, in order of precedence
    "town": (14, "#333333"),
    "district": (12, "#6b6580"),
    **dict.fromkeys(STREET_STYLES[:4], (10, "#3d3d3d")),
    **dict.fromkeys(("river", "water", "stream"), (10, "#33708c")),
    "park": (10, "#3f7437"),
    "service": (9, "#555555"),
    "building": (9, "#7a6a5a"),
    "landmark": (9, "#7a6a5a"),
}
_SAME_NAME_APART = 260  # pixels


def draw_map(
    gazetteer: Gazetteer, box: Box, size: tuple[int, int], *, density: int = 1, credit: bool = True
) -> Image.Image:
    """Draw a part of a map, north up.

    Args:
        gazetteer: The map.
        box: West, south, east and north in Web Mercator, in the proportions of `size`.
        size: The width and height at which the picture will be shown, in pixels.
        density: How many pixels to draw across each of those, such as 2 for a sharp screen.
        credit: Whether to write the map's credit in a corner. Tiles leave that to their viewer.
    """
    west, south, east, north = box
    units = (east - west) / size[0]
    metres = units * float(mercator.metres_per_unit((south + north) / 2))
    level = sum(metres < limit for limit in _LEVEL_LIMITS)
    styles = [style for style in ZOOM_LEVELS if style not in ("boundary", "postal")]
    if metres > _LANDMARK_LIMIT:
        styles.remove("landmark")
    margin = 40 * units
    wider = west - margin, south - margin, east + margin, north + margin
    found = gazetteer.shapes(wider, level, styles, limit=_MOST_SHAPES)
    geometries = shapely.clip_by_rect(np.array([shape.geometry for shape in found], object), *wider)
    geometries = shapely.transform(geometries, lambda xy: (xy - (west, north)) / (units, -units))
    shapes = [
        shape._replace(geometry=geometry)
        for shape, geometry in zip(found, geometries, strict=True)
        if not geometry.is_empty
    ]
    picture = _draw_shapes(shapes, size, metres, density * _OVERSAMPLING).reduce(_OVERSAMPLING)
    labels = _Labels(picture, density)
    if credit:
        labels.write_credit(gazetteer.credit)
    labels.write_names(shapes, metres)
    return picture


def tile_box(zoom: int, column: int, row: int) -> Box:
    """Give the box of a tile in the usual XYZ scheme."""
    side = 2 * mercator.HALF_WORLD / 2**zoom
    west, north = column * side - mercator.HALF_WORLD, mercator.HALF_WORLD - row * side
    return west, north - side, west + side, north


def _draw_shapes(
    shapes: Sequence[Shape], size: tuple[int, int], metres: float, zoom: int
) -> Image.Image:
    picture = Image.new("RGB", (size[0] * zoom, size[1] * zoom), _LAND)
    draw = ImageDraw.Draw(picture)

    def parts(style: str) -> np.ndarray:
        of_style = [shape.geometry for shape in shapes if shape.style == style]
        return np.asarray(shapely.get_parts(np.array(of_style, object)))

    for style, (fill, outline) in _FILLS.items():
        polygons = parts(style)
        for polygon in polygons[np.argsort(-shapely.area(polygons))]:
            for index, ring in enumerate(_coordinates(shapely.get_rings(polygon), zoom)):
                draw.polygon(ring, _LAND if index else fill, outline)
    lines = {style: list(_coordinates(parts(style), zoom)) for style in _STROKES}
    for is_casing in True, False:
        for style, stroke in _STROKES.items():
            if colour := stroke.casing if is_casing else stroke.colour:
                pixels = min(max(stroke.metres / metres, stroke.pixels), 2 * stroke.metres)
                width = round((pixels + (1.2 if is_casing else 0)) * zoom)
                for line in lines[style]:
                    _draw_line(draw, line, colour, width)
    return picture


def _coordinates(geometries: np.ndarray, zoom: int) -> Iterator[list[float]]:
    """Yield each line as a flat list of x and y."""
    flat = (shapely.get_coordinates(geometries) * zoom).ravel().tolist()
    start = 0
    for count in shapely.get_num_coordinates(geometries).tolist():
        if count > 1:
            yield flat[start : start + 2 * count]
        start += 2 * count


def _draw_line(draw: ImageDraw.ImageDraw, line: list[float], colour: str, width: int) -> None:
    draw.line(line, colour, width)
    if width > 6:  # Round joints and ends close the gaps between wide segments.
        for centre in zip(line[::2], line[1::2], strict=True):
            draw.circle(centre, width / 2 - 0.75, colour)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Open DejaVu Sans, which comes with matplotlib, without importing matplotlib."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(
        Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size
    )


class _Labels:
    """Writes names wholly inside a picture, so that none covers another."""

    def __init__(self, picture: Image.Image, density: int) -> None:
        self._picture, self._density = picture, density
        self._frame = shapely.box(0, 0, picture.width / density, picture.height / density)
        self._taken: list[BaseGeometry] = []
        self._written: dict[str, list[complex]] = {}

    def write_credit(self, credit: str) -> None:
        draw, font = ImageDraw.Draw(self._picture, "RGBA"), _font(9 * self._density)
        corner = self._picture.width - 3 * self._density, self._picture.height - 2 * self._density
        left, top, *_ = draw.textbbox(corner, credit, font, anchor="rd")
        edges = left - 3 * self._density, top - 2 * self._density, *self._picture.size
        draw.rectangle(edges, "#ffffffcc")
        draw.text(corner, credit, "#444444", font, anchor="rd")
        self._taken.append(shapely.box(*np.divide(edges, self._density)))

    def write_names(self, shapes: Sequence[Shape], metres: float) -> None:
        named: dict[tuple[str, str], list[BaseGeometry]] = {}
        for shape in sorted(shapes, key=lambda shape: -shape.radius):
            if shape.label and shape.style in _LABELS:
                named.setdefault((shape.style, shape.label), []).append(shape.geometry)
        for style, (size, colour) in _LABELS.items():
            if style in ("street", "service") and _STROKES[style].metres < 1.5 * metres:
                continue
            of_style = [(label, parts) for (other, label), parts in named.items() if other == style]
            of_style.sort(key=lambda item: -shapely.length(item[1]).sum())
            for label, parts in of_style[:150]:
                text = " ".join((abbreviated(label) if style in STREET_STYLES else label).split())
                text = text if len(text) <= 30 else f"{text[:28]}…"
                width = _font(size).getlength(text)
                if style in _STROKES:
                    spots = _along_lines(parts, width)
                else:
                    spots = _in_areas(parts, 0 if style == "landmark" else width * size)
                for centre, direction in spots:
                    self._write(text, size, colour, centre, direction * (width / 2 + 3), style)

    def _write(
        self, text: str, size: int, colour: str, centre: complex, half: complex, style: str
    ) -> None:
        """Write a name that reaches from `centre - half` to `centre + half`, if there is room."""
        earlier = self._written.setdefault(text, [])
        if any(abs(centre - other) < _SAME_NAME_APART for other in earlier):
            return
        up = half / abs(half) * 1j * (size / 2 + (9 if style == "landmark" else 2))
        corners = centre + np.array([half + up, half - up, -half - up, -half + up])
        outline = shapely.Polygon(np.column_stack([corners.real, corners.imag]))
        if not self._frame.contains(outline) or shapely.intersects(self._taken, outline).any():
            return
        self._taken.append(outline)
        earlier.append(centre)
        zoom = self._density * _OVERSAMPLING
        label = Image.new("RGBA", (round(2 * abs(half) * zoom), 2 * size * zoom), f"{_HALO}00")
        middle, font = (label.width / 2, label.height / 2), _font(size * zoom)
        ImageDraw.Draw(label).text(
            middle, text, colour, font, "mm", stroke_width=round(1.2 * zoom), stroke_fill=_HALO
        )
        angle = -math.degrees(math.atan2(half.imag, half.real))
        label = label.rotate(angle, Image.Resampling.BILINEAR, expand=True).reduce(_OVERSAMPLING)
        corner = centre * self._density - complex(*label.size) / 2
        self._picture.paste(label, (round(corner.real), round(corner.imag)), label)


def _along_lines(parts: Sequence[BaseGeometry], width: float) -> Iterator[tuple[complex, complex]]:
    """Yield the centre and direction of stretches that are long and straight enough for a name."""
    lines = shapely.get_parts(np.array(parts, object))
    lines = lines[shapely.get_dimensions(lines) == 1]
    merged = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines)))
    for line in sorted(merged, key=lambda line: -line.length)[:4]:
        if line.length < 0.7 * width:
            return
        length = min(width, line.length)
        starts = (line.length - length) * np.array([0.5, 0.35, 0.65, 0.2, 0.8, 0.05, 0.95])
        ends = shapely.line_interpolate_point(line, [*starts, *(starts + length)])
        for first, last in (shapely.get_coordinates(ends) @ (1, 1j)).reshape(2, -1).T.tolist():
            if abs(last - first) > 0.975 * length:
                direction = (last - first) / abs(last - first)
                # Names read from left to right, and upwards where they are nearly upright.
                is_forwards = direction.real > 0.1 * direction.imag
                yield (first + last) / 2, direction if is_forwards else -direction


def _in_areas(parts: Sequence[BaseGeometry], least: float) -> Iterator[tuple[complex, complex]]:
    """Yield a centre for each point, and for each polygon of at least so many square pixels."""
    for part in parts:
        if not part.length or part.area >= 2 * least:
            centre = part.representative_point()
            yield complex(centre.x, centre.y), 1
