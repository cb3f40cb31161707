"""Parse the features of GeoJSON and KML.

GDAL reads both formats, but not faithfully. It leaves out a GeoJSON feature whose type is misspelt.
In KML it drops time zones and some data fields, and parses the whole file again for each folder.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import shapely

_GEOMETRY_TYPES = {
    name.lower(): name
    for name in (
        "Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon",
        "GeometryCollection",
    )
}  # fmt: skip
_KML_FIELDS = {
    "name": "name",
    "title": "name",
    "description": "description",
    "timestamp": "TimeStamp/when",
    "begin": "TimeSpan/begin",
}
_KML_UNREAD = ("NetworkLink", "GroundOverlay", "PhotoOverlay")
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError)


class Features(NamedTuple):
    """The features of one file. A feature whose geometry is missing or malformed has None."""

    rows: list[dict[str, Any]]
    shapes: list[shapely.Geometry | None]
    crs: str | int | None = None
    unread: tuple[str, ...] = ()  # These kinds of element are in the file, but are no features.


def parse_geojson(content: bytes) -> Features | None:
    """Parse a feature collection. Return None for anything else, such as Esri's JSON."""
    try:
        collection = json.loads(content)
        if collection["type"].lower() != "featurecollection":
            return None
        features = [item if isinstance(item, dict) else {} for item in collection["features"]]
    except _MALFORMED:
        return None
    crs = None
    with suppress(*_MALFORMED):
        stated = collection["crs"]["properties"]
        crs = stated.get("name") or stated["code"]
    shapes = [_geojson_shape(feature.get("geometry", feature)) for feature in features]
    return Features(list(map(_geojson_row, features)), shapes, crs)


def parse_kml(content: bytes) -> Features:
    """Parse the placemarks of all folders, in the order of the file.

    Raises:
        ValueError: The content is not well-formed XML.
    """
    # Prefixes are dropped unchecked, because real files often use ones that they do not declare.
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, values: builder.start(tag.split(":")[-1], values)
    parser.EndElementHandler = lambda tag: builder.end(tag.split(":")[-1])
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(content.lstrip(), True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from error
    root = builder.close()
    placemarks = list(_placemarks(root, folder=""))
    return Features(
        rows=_kml_rows(placemarks),
        shapes=[_kml_shape(placemark) for placemark, _ in placemarks],
        unread=tuple(tag for tag in _KML_UNREAD if root.find(f".//{tag}") is not None),
    )


def _geojson_row(feature: dict[str, Any]) -> dict[str, Any]:
    properties = feature.get("properties")
    row = properties if isinstance(properties, dict) else {}
    # A numeric id is only the feature's number in the file, as GDAL takes it too.
    if isinstance(feature.get("id"), str) and "id" not in map(str.lower, row):
        row["id"] = feature["id"]
    return row


def _geojson_shape(geometry: Any) -> shapely.Geometry | None:
    try:
        kind = _GEOMETRY_TYPES[geometry["type"].lower()]
        if kind == "Point":
            return shapely.Point(*map(float, geometry["coordinates"][:2]))
        return shapely.geometry.shape(geometry | {"type": kind})
    except _MALFORMED:
        return None


def _placemarks(element: Element, folder: str) -> Iterator[tuple[Element, str]]:
    """Yield each placemark in an element, with the name of the folder that holds it."""
    if element.tag == "Placemark":
        yield element, folder
        return
    if element.tag == "Folder":
        folder = element.findtext("name", "")
    for child in element:
        yield from _placemarks(child, folder)


def _kml_rows(placemarks: list[tuple[Element, str]]) -> list[dict[str, Any]]:
    """Return each placemark's data fields, plus its own name, description, time and folder."""
    rows = [
        {data.get("name", ""): data.findtext("value") for data in placemark.iter("Data")}
        | {data.get("name", ""): data.text for data in placemark.iter("SimpleData")}
        for placemark, _ in placemarks
    ]
    taken = {name.lower() for row in rows for name in row}
    for row, (placemark, folder) in zip(rows, placemarks, strict=True):
        own = {name: placemark.findtext(path) for name, path in _KML_FIELDS.items()}
        own["folder"] = folder
        row.update((name, value) for name, value in own.items() if value and name not in taken)
    return rows


def _kml_shape(placemark: Element) -> shapely.Geometry | None:
    try:
        parts = list(_kml_parts(placemark))
    except _MALFORMED:
        return None
    return parts[0] if len(parts) == 1 else shapely.GeometryCollection(parts)


def _kml_parts(parent: Element) -> Iterator[shapely.Geometry]:
    for element in parent:
        if element.tag == "MultiGeometry":
            yield from _kml_parts(element)
        elif element.tag == "Point":
            yield shapely.Point(_vertices(element)[0])
        elif element.tag in ("LineString", "LinearRing"):
            yield shapely.LineString(_vertices(element))
        elif element.tag == "Polygon":
            outer = _vertices(element.findall("outerBoundaryIs/LinearRing")[0])
            holes = map(_vertices, element.findall("innerBoundaryIs/LinearRing"))
            yield shapely.Polygon(outer, list(holes))


def _vertices(element: Element) -> list[tuple[float, float]]:
    """Read coordinates such as "-81.87,26.64,0 -81.88,26.65,0" as (lon, lat)."""
    text = ",".join(part.strip() for part in element.findtext("coordinates", "").split(","))
    vertices = (vertex.split(",") for vertex in text.split())
    return [(float(vertex[0]), float(vertex[1])) for vertex in vertices]
