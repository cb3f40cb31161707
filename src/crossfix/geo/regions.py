"""Named outlines, such as states, and the one that each position lies in."""

from functools import cache
from logging import getLogger
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import shapely
from numpy.typing import ArrayLike

from crossfix.errors import TableError
from crossfix.geo.sphere import EARTH_RADIUS, distance
from crossfix.geo.vector import read_layers

log = getLogger(__name__)

SHORE = 1_000.0  # A pier or a beach belongs to a region up to this many metres outside its outline.

# The US Census Bureau's 2016 outlines at 1:500,000 (public domain), as scripts/pack_us_states.py
# stores them: nested lists of whole numbers, of which STATES_SCALE make one degree.
STATES_FILE = Path(__file__).parent / "data" / "us_states.parquet"
STATES_SCALE = 1_000_000

_CODES = ("code", "stusps", "iso_3166_2", "postal", "abbr", "iso_a3", "iso", "shapeiso", "pcode")
_NAMES = ("name", "name_en", "shapename", "name_2", "name_1", "adm2_en", "adm1_en", "region")


@cache
def us_states() -> gpd.GeoDataFrame:
    """Return the US states and territories as `code`, `name` and `geometry`, in degrees."""
    table = pq.ParquetFile(STATES_FILE).read()
    lon, lat = table["lon"].combine_chunks(), table["lat"].combine_chunks()
    offsets: list[np.ndarray] = []
    for _ in ("polygons", "rings", "vertices"):
        offsets.insert(0, lon.offsets.to_numpy())
        lon, lat = lon.flatten(), lat.flatten()
    vertices = np.column_stack([lon, lat]) / STATES_SCALE
    outlines = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, vertices, offsets)
    names = table.select(["code", "name"]).to_pydict()
    return gpd.GeoDataFrame(names, geometry=outlines, crs="EPSG:4326")


def read_regions(path: Path) -> gpd.GeoDataFrame:
    """Read the polygons of a vector file into the columns that `us_states` has.

    A region without a code uses its name as one.

    Raises:
        TableError: The file is unreadable, holds no polygons in degrees, or leaves one unnamed.
    """
    attributes, polygons = _polygon_features(path)
    if not (np.abs(shapely.get_coordinates(polygons)) <= 360).all():
        raise TableError(f"{path} is not in degrees and names no projection: save it as WGS 84.")
    columns = {
        str(name).lower(): column.astype(str)
        for name, column in attributes.items()
        if column.notna().all() and column.astype(str).ne("").all()
    }
    unique = [name for name, column in columns.items() if column.is_unique]
    name = next((name for name in (*_NAMES, *_CODES, *unique) if name in columns), None)
    if name is None:
        raise TableError(f"{path} does not name every region: give each one a code or a name.")
    code = next((code for code in _CODES if code in unique), name)
    regions = gpd.GeoDataFrame(
        {"code": columns[code], "name": columns[name]}, geometry=polygons, crs="EPSG:4326"
    )
    return regions.sort_values("code").reset_index(drop=True)


def _polygon_features(path: Path) -> tuple[pd.DataFrame, list[shapely.Geometry]]:
    """Gather the polygons of the first layer that has any, and of layers with the same columns.

    Layers with other columns tend to be other levels, such as counties beside states, which would
    overlap. They are named in a warning, and so are features that are not polygons.
    """
    tables: list[pd.DataFrame] = []
    polygons: list[shapely.Geometry] = []
    left_out = []
    for name, attributes, shapes in read_layers(path):
        if shapes is None:
            left_out.append(f"the table {name!r}")
            continue
        is_polygon = shapely.get_dimensions(shapes) == 2
        if tables and set(attributes.columns) != set(tables[0].columns):
            left_out.append(f"the layer {name!r}, whose columns differ from the first")
            continue
        if is_polygon.any():
            tables.append(attributes[is_polygon])
            polygons.extend(shapes[is_polygon])
        if others := int((~is_polygon).sum()):
            left_out.append(f"the features of {name!r} that are not polygons ({others:,})")
    if not polygons:
        raise TableError(f"{path} holds no polygons: give a file with the regions' outlines.")
    if left_out:
        log.warning("These parts of %s are not used as regions: %s.", path, "; ".join(left_out))
    return pd.concat(tables, ignore_index=True), polygons


def join(lat: ArrayLike, lon: ArrayLike, regions: gpd.GeoDataFrame) -> pd.DataFrame:
    """Find the region of each position.

    Returns:
        The `code` of the region, or "" for none, and the `metres` by which the position lies
        outside it, which are at most `SHORE`.
    """
    lat, lon = np.asarray(lat, dtype=float), np.asarray(lon, dtype=float)
    points = np.asarray(shapely.points(lon, lat))
    parts, owners = shapely.get_parts(regions.geometry.to_numpy(), return_index=True)
    part_codes = regions["code"].to_numpy()[owners]
    shapely.prepare(parts)
    codes, metres = np.full(len(points), "", dtype=object), np.zeros(len(points))

    part, point = shapely.STRtree(points).query(parts)
    inside = shapely.intersects_xy(parts[part], lon[point], lat[point])
    codes[point[inside]] = part_codes[part[inside]]

    outside = np.flatnonzero((codes == "") & np.isfinite(lat + lon))
    reach = np.degrees(SHORE / EARTH_RADIUS) / np.cos(np.radians(lat[outside].clip(-85, 85)))
    x, y = lon[outside], lat[outside]
    boxes = shapely.box(x - reach, y - reach, x + reach, y + reach)
    box, part = shapely.STRtree(parts).query(boxes)
    point = outside[box]
    nearest = shapely.get_coordinates(shapely.shortest_line(parts[part], points[point]))[::2]
    gaps = distance(lat[point], lon[point], nearest[:, 1], nearest[:, 0])
    near = pd.DataFrame({"point": point, "part": part, "gap": gaps})[gaps <= SHORE]
    near = near.sort_values("gap").drop_duplicates("point")
    codes[near["point"]], metres[near["point"]] = part_codes[near["part"]], near["gap"]
    return pd.DataFrame({"code": codes, "metres": metres})
