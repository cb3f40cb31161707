"""Write a table in the format that its extension names."""

import html
import io
import json
import math
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from crossfix.errors import OutputError
from crossfix.files import GIS_FORMATS, TABLE_FORMATS, check_format, replacing
from crossfix.tables.cells import guard, numbers

if TYPE_CHECKING:
    import geopandas as gpd

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Shapes(NamedTuple):
    """The geometry of each row as GeoJSON writes it, or None for a row that has none."""

    type: str
    coordinates: list[list[Any] | None]


def write_table(
    frame: pd.DataFrame,
    path: Path,
    formats: Collection[str] = TABLE_FORMATS,
    *,
    polygons: str | None = None,
) -> None:
    """Write the columns, without the index. A failure leaves any earlier file as it was.

    The GIS formats take each row's point from `lat` and `lon`. A row in which either is empty
    becomes a feature without geometry. `polygons` names a column of well-known text that gives
    them polygons instead.
    """
    check_format(path, formats)
    if path.suffix.lower() in GIS_FORMATS:
        if not {"lat", "lon"} <= set(frame.columns):
            raise OutputError(
                f"A {path.suffix} file needs positions, which this table lacks: "
                "write .csv or .json."
            )
        frame = frame.assign(lat=numbers(frame["lat"]), lon=numbers(frame["lon"]))
    with replacing(path) as scratch:
        if path.suffix.lower() not in GIS_FORMATS:
            return _WRITERS[path.suffix.lower()](frame, scratch)
        shapes = _polygons(frame, polygons) if polygons else _points(frame)
        frame = frame.drop(columns=[polygons], errors="ignore") if polygons else frame
        return _GIS_WRITERS[path.suffix.lower()](frame, shapes, scratch)


def as_features(frame: pd.DataFrame) -> gpd.GeoDataFrame:
    """Give each row the point of its `lat` and `lon`, or no geometry if either is NaN."""
    import geopandas as gpd

    points = gpd.points_from_xy(frame["lon"], frame["lat"], crs="EPSG:4326")
    points[frame[["lat", "lon"]].isna().any(axis=1).to_numpy()] = None  # type: ignore[assignment]
    return gpd.GeoDataFrame(_paths_as_text(frame), geometry=points)


def _csv(frame: pd.DataFrame, path: Path) -> None:
    guarded = frame.copy()
    for name, column in frame.items():
        if column.dtype.kind == "O":
            guarded[name] = guard(column.astype("string"))
    header = guard(pd.Series(frame.columns, dtype="string")).tolist()
    guarded.to_csv(path, index=False, header=header, lineterminator="\r\n")


def _json(frame: pd.DataFrame, path: Path) -> None:
    _dump(_records(frame), path)


def _geojson(frame: pd.DataFrame, shapes: _Shapes, path: Path) -> None:
    features = [
        {
            "type": "Feature",
            "geometry": at and {"type": shapes.type, "coordinates": at},
            "properties": row,
        }
        for row, at in zip(_records(frame), shapes.coordinates, strict=True)
    ]
    _dump({"type": "FeatureCollection", "features": features}, path)


def _parquet(frame: pd.DataFrame, path: Path) -> None:
    _paths_as_text(frame).to_parquet(path, index=False)


def _geopackage(frame: pd.DataFrame, shapes: _Shapes, path: Path) -> None:
    features = as_features(frame)
    if shapes.type == "Polygon":
        import numpy as np
        from shapely import Polygon

        rings = [Polygon(at[0]) if at else None for at in shapes.coordinates]
        features = features.set_geometry(np.array(rings, object), crs=features.crs)
    content = io.BytesIO()  # GDAL can meet a full disk without saying so, so it writes to memory.
    features.to_file(
        content, driver="GPKG", layer="records", index=False, geometry_type=shapes.type
    )
    path.write_bytes(content.getvalue())


def _kml(frame: pd.DataFrame, shapes: _Shapes, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>records</name>\n')
        geometries = (_kml_geometry(shapes.type, at) if at else "" for at in shapes.coordinates)
        file.writelines(map(_placemark, _records(frame), geometries, strict=True))
        file.write("</Document></kml>\n")


def _kml_geometry(kind: str, coordinates: list[Any]) -> str:
    points = [coordinates] if kind == "Point" else coordinates[0]
    text = f"<coordinates>{' '.join(f'{lon},{lat}' for lon, lat in points)}</coordinates>"
    if kind == "Polygon":
        text = f"<outerBoundaryIs><LinearRing>{text}</LinearRing></outerBoundaryIs>"
    return f"<{kind}>{text}</{kind}>"


def _placemark(row: dict[str, Any], geometry: str) -> str:
    """Return a row as KML. Viewers read the description as HTML, so it is escaped twice."""
    cells = {
        html.escape(name): html.escape(_NOT_XML.sub(" ", str(cell)))
        for name, cell in row.items()
        if cell not in (None, "")
    }
    balloon = html.escape("<br>".join(f"{name}: {cell}" for name, cell in cells.items()))
    data = "".join(
        f'<Data name="{name}"><value>{cell}</value></Data>' for name, cell in cells.items()
    )
    return (
        f"<Placemark><description>{balloon}</description><ExtendedData>{data}</ExtendedData>"
        f"{geometry}</Placemark>\n"
    )


def _paths_as_text(frame: pd.DataFrame) -> pd.DataFrame:
    names = [
        name
        for name, column in frame.items()
        if column.dtype == object and any(isinstance(cell, Path) for cell in column)
    ]
    return frame.astype(dict.fromkeys(names, "string"))


def _points(frame: pd.DataFrame) -> _Shapes:
    points = ([row["lon"], row["lat"]] for row in _records(frame[["lon", "lat"]]))
    return _Shapes("Point", [None if None in point else point for point in points])


def _polygons(frame: pd.DataFrame, column: str) -> _Shapes:
    from shapely import from_wkt, get_coordinates

    texts = frame.reindex(columns=[column])[column].tolist()
    rings = [[get_coordinates(from_wkt(t)).tolist()] if isinstance(t, str) else None for t in texts]
    return _Shapes("Polygon", rings)


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Return rows of plain JSON values, with None for NaN."""
    text = frame.to_json(orient="records", date_format="iso", default_handler=str)
    records: list[dict[str, Any]] = json.loads(text)
    # Pandas rounds to ten decimals. That suits computed columns, but not values that were read.
    for name in frame.columns[frame.dtypes == "object"]:
        for record, cell in zip(records, frame[name].tolist(), strict=True):
            if isinstance(cell, float) and math.isfinite(cell):
                record[name] = cell
    return records


def _dump(value: object, path: Path) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _csv,
    ".json": _json,
    ".parquet": _parquet,
}
_GIS_WRITERS: dict[str, Callable[[pd.DataFrame, _Shapes, Path], None]] = {
    ".geojson": _geojson,
    ".gpkg": _geopackage,
    ".kml": _kml,
}
