"""Named outlines, such as states, and the one that each position lies in."""

import warnings
from functools import cache
from importlib.resources import files
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from crossfix.errors import TableError
from crossfix.geo.sphere import EARTH_RADIUS, distance

SHORE = 1_000.0  # metres outside an outline within which a pier or a beach still belongs to it
MAX_BYTES = 500_000_000

_CODES = ("code", "stusps", "iso_3166_2", "postal", "abbr", "iso_a3", "iso", "shapeiso", "pcode")
_NAMES = ("name", "name_en", "shapename", "name_2", "name_1", "adm2_en", "adm1_en", "region")


@cache
def us_states() -> gpd.GeoDataFrame:
    """The Census Bureau's states and territories as `code`, `name` and `geometry`, in degrees."""
    return read_regions(Path(str(files("_plotly_geo")), "package_data/cb_2016_us_state_500k.shp"))


def read_regions(path: Path) -> gpd.GeoDataFrame:
    """The polygons of any vector file, shaped like `us_states`. Without codes, names serve."""
    shapes = read_features(path)
    shapes = shapes[shapes.geom_type.isin(["Polygon", "MultiPolygon"])]
    if shapes.empty:
        raise TableError(f"{path} holds no polygons: give a file with the regions' outlines.")
    if np.abs(shapes.total_bounds).max() > 360:
        raise TableError(f"{path} is not in degrees and names no projection: save it as WGS 84.")
    columns = {
        str(name).lower(): column.astype(str)
        for name, column in pd.DataFrame(shapes).drop(columns="geometry").items()
        if column.notna().all() and column.ne("").all()
    }
    unique = [name for name, column in columns.items() if column.is_unique]
    name = next((name for name in (*_NAMES, *_CODES, *unique) if name in columns), None)
    if name is None:
        raise TableError(f"{path} does not name every region: give each one a code or a name.")
    code = next((code for code in _CODES if code in unique), name)
    regions = gpd.GeoDataFrame(
        {"code": columns[code], "name": columns[name]}, geometry=shapes.geometry, crs="EPSG:4326"
    )
    return regions.sort_values("code").reset_index(drop=True)


def read_features(path: Path) -> gpd.GeoDataFrame:
    """A vector file's first layer in WGS 84, which is assumed where the file names nothing."""
    if not path.exists():
        raise TableError(f"{path} does not exist: check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise TableError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB: simplify it.")
    is_parquet = path.suffix.lower() == ".parquet"
    try:
        with warnings.catch_warnings(action="ignore"):
            shapes = gpd.read_parquet(path) if is_parquet else gpd.read_file(path)
    except (RuntimeError, ValueError) as error:
        raise TableError(
            f"{path} is not a readable {path.suffix} file: save it again as GeoJSON or GeoPackage."
        ) from error
    if not isinstance(shapes, gpd.GeoDataFrame):
        raise TableError(f"{path} holds no geometry: give a GeoJSON, GeoPackage or shapefile.")
    return shapes.to_crs("EPSG:4326") if shapes.crs else shapes.set_crs("EPSG:4326")


def join(lat: ArrayLike, lon: ArrayLike, regions: gpd.GeoDataFrame) -> pd.DataFrame:
    """For each position the `code` of its region, or "", and its `metres` outside that region."""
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
    at, part = shapely.STRtree(parts).query(shapely.box(x - reach, y - reach, x + reach, y + reach))
    point = outside[at]
    nearest = shapely.get_coordinates(shapely.shortest_line(parts[part], points[point]))[::2]
    gaps = distance(lat[point], lon[point], nearest[:, 1], nearest[:, 0])
    near = pd.DataFrame({"point": point, "part": part, "gap": gaps})[gaps <= SHORE]
    near = near.sort_values("gap").drop_duplicates("point")
    codes[near["point"]], metres[near["point"]] = part_codes[near["part"]], near["gap"]
    return pd.DataFrame({"code": codes, "metres": metres})
