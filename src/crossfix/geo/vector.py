"""Read every layer of a vector file in WGS 84, without any use of the network.

GDAL reads every format but GeoJSON and KML, which `crossfix.geo.features` parses.
"""

import json
import os
import re
import threading
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging import getLogger
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from numpy.typing import NDArray

from crossfix.errors import TableError
from crossfix.geo.features import parse_geojson, parse_kml

log = getLogger(__name__)

Shapes = NDArray[np.object_]

MAX_BYTES = 500_000_000

# A local file can name addresses: a schema, a projection, or the source of a virtual layer. The
# first option closes GDAL's remote file systems. The proxies have a scheme that curl does not
# know, so every other request fails before it connects.
_OFFLINE = {
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "offline://offline.invalid",
    "GDAL_HTTPS_PROXY": "offline://offline.invalid",
}
_REMEDIES = {
    ".shp": "keep its .shx, .dbf and .prj files beside it, or save it again as GeoPackage",
    ".vrt": "check that the files it refers to are on this computer",
}
_gdal_lock = threading.Lock()  # GDAL's options belong to the whole process.


class NotVectorError(TableError):
    """GDAL cannot open the file."""


class Layer(NamedTuple):
    """One layer of a vector file."""

    name: str
    attributes: pd.DataFrame  # The names and types are those of the file.
    shapes: Shapes | None  # A layer that is a plain table has none, and a feature may hold None.


def read_layers(path: Path) -> list[Layer]:
    """Read all layers of a vector file, or of the vector files in a ZIP or KMZ file.

    Shapes are converted to WGS 84, which is assumed where the file names no projection. Whatever
    cannot be read is named in a warning.

    Raises:
        TableError: The file is missing, too large or unreadable.
    """
    if not path.exists():
        raise TableError(f"{path} does not exist: check the path.")
    check_size(path, path.stat().st_size)
    suffix = path.suffix.lower()
    try:
        if suffix == ".parquet":
            return [_geoparquet_layer(path)]
        if suffix in (".zip", ".kmz"):
            return _zipped_layers(path)
        return _file_layers(path, str(path.absolute()))
    except (RuntimeError, ValueError, OSError, zipfile.BadZipFile, pa.ArrowException) as error:
        remedy = _REMEDIES.get(suffix, "save it again as GeoJSON or GeoPackage")
        raise NotVectorError(f"{path} is not a readable {path.suffix} file: {remedy}.") from error


def check_size(path: Path, size: int) -> None:
    """Raise `TableError` if a file, or what it unpacks to, has too many bytes."""
    if size > MAX_BYTES:
        raise TableError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB: split it.")


def to_wgs84(shapes: Shapes, crs: Any) -> Shapes:
    """Convert shapes from a projection that pyproj knows. None stands for WGS 84 itself."""
    if crs is None or crs in ("EPSG:4326", "OGC:CRS84", "urn:ogc:def:crs:OGC:1.3:CRS84"):
        return shapes

    from pyproj import CRS, Transformer

    source = CRS.from_user_input(crs)
    if source.is_engineering:  # A GeoPackage writes this where the projection is undefined.
        return shapes
    transformer = Transformer.from_crs(source, "EPSG:4326", always_xy=True)
    return shapely.transform(shapes, transformer.transform, interleaved=False)  # type: ignore


def _file_layers(file: Path | zipfile.Path, address: str) -> list[Layer]:
    """Read one file, which GDAL would find at `address`."""
    features = None
    if file.suffix.lower() == ".kml":
        features = parse_kml(file.read_bytes())
    elif file.suffix.lower() in (".json", ".geojson"):
        features = parse_geojson(file.read_bytes())
    if features is None:
        return _gdal_layers(address)
    if features.unread:
        kinds = ", ".join(features.unread)
        log.warning("%s has elements that are not placemarks and are not read: %s.", file, kinds)
    attributes = pd.DataFrame(features.rows, range(len(features.rows)), dtype=object)
    return [Layer(file.stem, attributes, to_wgs84(np.array(features.shapes, object), features.crs))]


def _zipped_layers(path: Path) -> list[Layer]:
    layers: list[Layer] = []
    unread: list[str] = []
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
        for name in _datasets(archive.namelist()):
            address = f"/vsizip/{{{path.absolute()}}}/{name}"
            try:
                found = _file_layers(zipfile.Path(archive, name), address)
            except RuntimeError, ValueError:
                unread.append(name)
                continue
            for layer in found:
                layers.append(layer._replace(name=f"{name} {layer.name}" if found[1:] else name))
    if not layers:
        raise NotVectorError(
            f"{path} holds no readable vector file: zip a shapefile with its .shx, .dbf and .prj."
        )
    if unread:
        more = f" and {len(unread) - 10:,} more" if len(unread) > 10 else ""
        names = ", ".join(unread[:10]) + more
        log.warning("%s also holds files that are not read as vector data: %s.", path, names)
    return layers


def _datasets(members: Sequence[str]) -> list[str]:
    """List what to open in a ZIP file: a geodatabase once, and no companion of a shapefile."""
    files = [
        re.sub(r"(?i)(?<=\.gdb)/.*", "", name)
        for name in members
        if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
    ]
    main_files = {name for name in files if name.lower().endswith((".shp", ".tab", ".mif"))}
    stems = {name[:-4] for name in main_files}
    return [
        name
        for name in dict.fromkeys(files)
        if name in main_files
        or name.lower().endswith((".geojson", ".gpkg", ".kml"))
        or re.sub(r"(?i)(\.shp)?\.\w+$", "", name) not in stems
    ]


def _gdal_layers(address: str) -> list[Layer]:
    import pyogrio

    with _offline(), warnings.catch_warnings(action="ignore"):
        names = pyogrio.list_layers(address)[:, 0]
        return [_gdal_layer(address, number, name) for number, name in enumerate(names)]


def _gdal_layer(address: str, number: int, name: str) -> Layer:
    import pyogrio

    try:
        about, table = pyogrio.read_arrow(address, number)
        table.validate(full=True)
    except pa.ArrowInvalid, UnicodeDecodeError:  # An older shapefile names no encoding.
        about, table = pyogrio.read_arrow(address, number, encoding="cp1252")
    if about["geometry_type"] is None:
        return Layer(name, _attributes(table), None)
    column = about["geometry_name"] or "wkb_geometry"
    try:
        shapes = _from_wkb(table[column])
    except NotImplementedError:  # Shapely has no curves, which the slower reader straightens.
        shapes = shapely.from_wkb(pyogrio.raw.read(address, number, columns=[])[2])
    return Layer(name, _attributes(table.drop_columns(column)), to_wgs84(shapes, about["crs"]))


@contextmanager
def _offline() -> Iterator[None]:
    """Keep GDAL from reaching the network while the block runs."""
    import pyogrio

    with _gdal_lock:
        options = {name: pyogrio.get_gdal_config_option(name) for name in _OFFLINE}
        exempt = os.environ.get("no_proxy")
        pyogrio.set_gdal_config_options(_OFFLINE)
        os.environ["no_proxy"] = "offline.invalid"  # Curl would contact these hosts directly.
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(options)
            del os.environ["no_proxy"]
            if exempt is not None:
                os.environ["no_proxy"] = exempt


def _geoparquet_layer(path: Path) -> Layer:
    table = pq.read_table(path)
    unnamed = [column for column in table.column_names if column.startswith("__index_level_")]
    table = table.drop_columns(unnamed)
    if not (metadata := (table.schema.metadata or {}).get(b"geo")):
        return Layer(path.stem, _attributes(table), None)
    about = json.loads(metadata)
    name = about["primary_column"]
    if about["columns"][name]["encoding"] == "WKB":
        shapes = _from_wkb(table[name])
    else:
        import geopandas as gpd

        shapes = gpd.read_parquet(path, columns=[name]).geometry.to_numpy()
    attributes = _attributes(table.drop_columns(name))
    return Layer(path.stem, attributes, to_wgs84(shapes, about["columns"][name].get("crs")))


def _attributes(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return frame.reindex(range(table.num_rows))


def _from_wkb(column: pa.ChunkedArray) -> Shapes:
    shapes: Shapes = shapely.from_wkb(np.array(column.to_pylist(), object), on_invalid="fix")
    return shapes
