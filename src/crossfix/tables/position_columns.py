"""Find the columns that hold a table's positions, and bring them to latitude and longitude."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely

from crossfix.errors import PositionError
from crossfix.geo.parse import parse_pasted
from crossfix.geo.vector import Shapes, to_wgs84
from crossfix.tables.cells import TEXT, first_filled, floats_as_text, numbers
from crossfix.tables.headers import ALIASES, name_key
from crossfix.work import log

# The reader adds these to a layer's attributes: each feature's point, or why it has none.
GEOMETRY_COLUMNS = ("point_lat", "point_lon", "point_problem")

_PAIRS = (("lat", "lon"), ("y", "x"), ("northing", "easting"), ("point_y", "point_x"))
_LAT_FIRST = ("lat_lon", "lat_long", "lat_lng")
_LON_FIRST = ("lon_lat", "long_lat", "lng_lat", "geometry_coordinates")
_SINGLES = (
    "position", "coordinates", *_LAT_FIRST, *_LON_FIRST, "wkt", "geometry", "geom", "the_geom",
    "usng", "mgrs", "plus_code",
)  # fmt: skip
_CRS_NAMES = ("crs", "epsg", "srid")
POSITION_NAMES = (*(name for pair in _PAIRS for name in pair), *_SINGLES, "point_lat", "point_lon")

UNREADABLE = "The position is not a latitude and a longitude: correct it."
_PROJECTED = (
    "The coordinates are projected, not degrees: name their projection, such as EPSG:3857, in a "
    "column crs, or with --crs when importing an archive."
)
_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]*)?"
_BRACKETED = rf"^\[\s*({_NUMBER})\s*,\s*({_NUMBER})\s*(?:,\s*{_NUMBER}\s*)?\]$"
_WKT = r"(?is)^(?:SRID=([0-9]+);\s*)?((?:MULTI)?(?:POINT|LINESTRING|POLYGON)\b[ ZM]*(?:\(|E).*)"
SOUTH_OF_TOWNS = -56.0  # This is Cape Horn. A swapped position in the Americas lies beyond it.


def has_positions(table: pd.DataFrame, chosen: Mapping[str, str] | None = None) -> bool:
    """Return whether a table has a geometry or columns that hold positions."""
    pairs, singles = _find_columns(table, chosen or {})
    return bool(pairs or singles) or "point_lat" in table


def coordinate_cells(
    table: pd.DataFrame, chosen: Mapping[str, str] | None = None, crs: str | None = None
) -> Iterator[pd.DataFrame]:
    """Yield each way in which a table gives positions, the most trusted first.

    The geometry comes first, then pairs of columns, then columns with a whole position a cell.

    Args:
        table: Rows of text from the table reader.
        chosen: The user's own column names, each with "lat", "lon" or "position".
        crs: The projection of coordinates that are not degrees and name none themselves.

    Yields:
        `lat` and `lon` as text in degrees, and the `problem` of a row that cannot have them.
    """
    blank = pd.Series("", index=table.index, dtype=TEXT)
    stated = first_filled([*(table[name] for name in _CRS_NAMES if name in table), blank])
    projections = stated.mask(stated.eq(""), crs or "")
    if "point_lat" in table:
        lat, lon, problem = (table.get(name, blank) for name in GEOMETRY_COLUMNS)
        yield _in_degrees(_cells(lat, lon, problem), projections, may_be_wgs84=True)
    pairs, singles = _find_columns(table, chosen or {})
    for lat_name, lon_name in pairs:
        lat, lon = _signed(table, lat_name, "N", "S"), _signed(table, lon_name, "E", "W")
        yield _in_degrees(_cells(lat, lon, blank), projections)
    for name in singles:
        yield _split(table[name], name, projections)


def point_cells(shapes: Shapes, index: pd.Index[Any]) -> pd.DataFrame:
    """Return `lat`, `lon` and `problem` for shapes. Only a shape with one vertex is a position."""
    counts = shapely.get_num_coordinates(shapes)
    points = np.full((len(shapes), 2), np.nan)
    points[counts == 1] = shapely.get_coordinates(shapes[counts == 1])
    problems = np.full(len(shapes), "", dtype=object)
    problems[counts > 1] = [
        f"The geometry is a {shape.geom_type}, not one point: give the row a point, or lat and lon."
        for shape in shapes[counts > 1]
    ]
    lon, lat = (floats_as_text(axis, index) for axis in points.T)
    return _cells(lat, lon, pd.Series(problems, index, TEXT))


def _cells(lat: pd.Series[str], lon: pd.Series[str], problem: pd.Series[str]) -> pd.DataFrame:
    return pd.DataFrame({"lat": lat, "lon": lon, "problem": problem})


def _find_columns(
    table: pd.DataFrame, chosen: Mapping[str, str]
) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the pairs of columns, and the single columns, that hold positions."""
    present = {name_key(name): name for name in table.columns}

    def found(*names: str) -> list[str]:
        return [present[key] for key in map(name_key, names) if key in present]

    def meaning(field: str) -> list[str]:
        return found(*(name for name, value in chosen.items() if value == field))

    lats = meaning("lat") + found("lat", "y")
    lons = meaning("lon") + found("lon", "x")
    pairs = list(zip(lats, lons, strict=False))
    pairs += [(names[0], names[1]) for pair in _PAIRS[2:] if len(names := found(*pair)) == 2]
    singles = meaning("position") + found(*_SINGLES)
    if not pairs and not singles:
        pairs = _nested_pair([name for name in table.columns if name not in GEOMETRY_COLUMNS])
    return pairs, singles


def _nested_pair(names: list[str]) -> list[tuple[str, str]]:
    """Find a pair such as `location_lat` and `location_lon`, unless there is a choice of them."""

    def by_rest_of_name(axis: str) -> dict[str, str]:
        word = rf"(?:^|_)(?:{'|'.join((axis, *ALIASES[axis]))})(?:_|$)"
        return {re.sub(word, "/", name): name for name in names if re.search(word, name)}

    lats, lons = by_rest_of_name("lat"), by_rest_of_name("lon")
    shared = [rest for rest in lats if rest in lons and not re.search("ref|hem|dir", rest)]
    return [(lats[rest], lons[rest]) for rest in shared] if len(shared) == 1 else []


def _signed(table: pd.DataFrame, name: str, positive: str, negative: str) -> pd.Series[str]:
    """Apply a hemisphere column, such as `lon_ref` or `E/W`, to a column of coordinates."""
    cells = table[name]
    axis = "lat" if positive == "N" else "lon|lng"
    related = rf"{axis}|hemi|^{name}(?:ref|dir)|{positive}{negative}|northsouth|eastwest".lower()
    for other, column in table.items():
        if other == name or not re.search(related, name_key(str(other))):
            continue
        letters = column.str.upper().str.replace(r"^(.)(?:ORTH|OUTH|AST|EST)$", r"\1", regex=True)
        if letters.isin([positive, negative]).sum() * 2 <= letters.ne("").sum():
            continue
        unsigned = cells.ne("") & ~cells.str.match("[-−–]")
        # A letter that is unknown, or that contradicts a minus sign, makes the cell unreadable.
        unclear = ~letters.isin(["", negative]) & cells.ne("") & ~(unsigned & letters.eq(positive))
        signed = cells.mask(unsigned & letters.eq(negative), "-" + cells.str.removeprefix("+"))
        return signed.mask(unclear, cells + " " + letters)
    return cells


def _in_degrees(
    cells: pd.DataFrame, projections: pd.Series[str], *, may_be_wgs84: bool = False
) -> pd.DataFrame:
    """Convert coordinates from each row's projection, and note those that lack one.

    Coordinates that fit the range of degrees are not taken for metres, since a table can hold
    both. `may_be_wgs84` is for a geometry, which has been converted if its file names a projection.
    """
    x, y = numbers(cells["lon"]), numbers(cells["lat"])
    size = pd.Series(np.maximum(x.abs(), y.abs()))
    for name in projections.unique():
        rows = projections.eq(name) & size.notna()
        is_projected = bool(rows.any() and size[rows].median() > 360)
        if not name:
            # A lone row with one huge value is likelier to have lost its decimal point.
            both_far = x.abs().gt(180) & y.abs().gt(180)
            if is_projected and (rows.sum() > 1 or both_far.any()):
                cells.loc[rows & size.gt(360), "problem"] = _PROJECTED
            continue
        try:
            crs = parse_crs(name)
        except PositionError as error:
            cells.loc[rows & is_projected, "problem"] = str(error)
            continue
        if is_projected != crs.is_geographic and (is_projected or not may_be_wgs84):
            points = to_wgs84(np.asarray(shapely.points(x[rows], y[rows])), crs)
            cells.loc[rows] = point_cells(points, cells.index[rows])
    return cells


def parse_crs(name: str) -> Any:
    """Return pyproj's description of a projection, given as "EPSG:3857" or as "3857".

    Raises:
        PositionError: The projection is unknown.
    """
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS.from_user_input(f"EPSG:{name}" if name.isdigit() else name)
    except CRSError:
        raise PositionError(
            f"{name[:40]!r} is not a known projection: give its code, such as EPSG:3857."
        ) from None


def _split(column: pd.Series[str], name: str, projections: pd.Series[str]) -> pd.DataFrame:
    """Read a column in which each cell holds a whole position."""
    srid, wkt = (part for _, part in column.str.extract(_WKT).items())
    is_json = column.str.match(r'(?s)\{.*"coordinates"')
    is_wkb = column.str.fullmatch(r"0[01][0-9A-Fa-f]{40,}")
    shapes = np.full(len(column), None, dtype=object)
    shapes[wkt.notna()] = shapely.from_wkt(wkt.dropna().to_numpy(object), on_invalid="ignore")
    shapes[is_json] = shapely.from_geojson(column[is_json].to_numpy(object), on_invalid="ignore")
    shapes[is_wkb] = shapely.from_wkb(column[is_wkb].to_numpy(object), on_invalid="ignore")
    embedded = pd.Series(shapely.get_srid(shapes), column.index)
    projections = srid.fillna(projections.mask(embedded.gt(0), embedded.astype(str)))
    cells = point_cells(shapes, column.index)

    pairs = column.str.extract(_BRACKETED).dropna()
    if len(pairs):
        cells.loc[pairs.index] = _bracketed(pairs[0], pairs[1], name)
    cells = _in_degrees(cells, projections)
    pasted = column.ne("") & cells["lat"].eq("") & cells["problem"].eq("")
    if pasted.any():
        cells.loc[pasted] = _pasted(column[pasted], name)
    return cells


def _bracketed(first: pd.Series[str], second: pd.Series[str], name: str) -> pd.DataFrame:
    """Read pairs such as [7.0, 50.5]. GeoJSON puts the longitude first, and Leaflet the latitude.

    The column's name decides the order, or else the values that cannot be latitudes.
    """
    blank = pd.Series("", index=first.index, dtype=TEXT)
    first_is_lon, second_is_lon = (
        not numbers(cells).between(SOUTH_OF_TOWNS, 90).all() for cells in (first, second)
    )
    if name_key(name) in map(name_key, (*_LAT_FIRST, *_LON_FIRST)):
        first_is_lon, second_is_lon = not name.startswith("lat"), name.startswith("lat")
    if first_is_lon or second_is_lon:
        return _cells(second, first, blank) if first_is_lon else _cells(first, second, blank)
    question = (
        "The pair in brackets could start with the longitude or with the latitude: rename the "
        f"column {name} to lon_lat or lat_lon."
    )
    return _cells(blank, blank, blank + question)


def _pasted(column: pd.Series[str], name: str) -> pd.DataFrame:
    """Read cells that hold a position as people paste it, such as "29.5 N, 95.5 W" or a link."""
    lon_first = name_key(name) in map(name_key, _LON_FIRST)
    readings, view_centres = {}, 0
    for cell in column.unique():
        if lon_first and (pair := re.fullmatch(rf"\(?({_NUMBER})[,; ]+({_NUMBER})\)?", cell)):
            readings[cell] = pair[2], pair[1], ""
            continue
        try:
            position, is_view_centre = parse_pasted(cell)
        except PositionError:
            readings[cell] = "", "", UNREADABLE
        else:
            readings[cell] = str(position.lat), str(position.lon), ""
            view_centres += is_view_centre
    if view_centres:
        message = "Links in the column %s mark no point (%d), so the centre of the view is used."
        log.warning(message, name, view_centres)
    rows = [readings[cell] for cell in column]
    return pd.DataFrame(rows, column.index, ["lat", "lon", "problem"], dtype=TEXT)
