"""Write a table in the format that its extension names."""

import html
import io
import json
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pandas as pd

from crossfix.errors import OutputError
from crossfix.files import TABLE_FORMATS, check_format, replacing
from crossfix.tables.cells import guard, numbers

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_table(frame: pd.DataFrame, path: Path, formats: Collection[str] = TABLE_FORMATS) -> None:
    """Write the columns, without the index. A failure leaves any earlier file as it was.

    `formats` may also allow .gpkg and .kml, which need `lat` and `lon` in every row.
    """
    check_format(path, formats)
    with replacing(path) as scratch:
        _WRITERS[path.suffix.lower()](frame, scratch)


def _csv(frame: pd.DataFrame, path: Path) -> None:
    guarded = frame.copy()
    for name, column in frame.items():
        if column.dtype.kind == "O":
            guarded[name] = guard(column.astype("string"))
    header = guard(pd.Series(frame.columns, dtype="string")).tolist()
    guarded.to_csv(path, index=False, header=header, lineterminator="\r\n")


def _json(frame: pd.DataFrame, path: Path) -> None:
    _dump(_records(frame), path)


def _geojson(frame: pd.DataFrame, path: Path) -> None:
    if not {"lat", "lon"} <= set(frame.columns):
        raise OutputError("GeoJSON needs positions, which this table lacks: write .csv or .json.")
    located = frame.assign(lat=numbers(frame["lat"]), lon=numbers(frame["lon"]))
    features = [
        {"type": "Feature", "geometry": _point(row), "properties": row} for row in _records(located)
    ]
    _dump({"type": "FeatureCollection", "features": features}, path)


def _parquet(frame: pd.DataFrame, path: Path) -> None:
    paths = [name for name, column in frame.items() if _holds_paths(column)]
    frame.astype(dict.fromkeys(paths, "string")).to_parquet(path, index=False)


def _geopackage(frame: pd.DataFrame, path: Path) -> None:
    import geopandas as gpd

    points = gpd.points_from_xy(frame["lon"], frame["lat"], crs="EPSG:4326")
    features = gpd.GeoDataFrame(frame, geometry=points)
    made = io.BytesIO()  # in memory, because GDAL can meet a full disk without saying so
    features.to_file(made, driver="GPKG", layer="records", index=False, geometry_type="Point")
    path.write_bytes(made.getbuffer())


def _kml(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>records</name>\n')
        file.writelines(map(_placemark, _records(frame)))
        file.write("</Document></kml>\n")


def _placemark(row: dict[str, Any]) -> str:
    """Viewers read the description as HTML, so its text is escaped twice."""
    cells = {
        html.escape(name): html.escape(_NOT_XML.sub(" ", str(cell)))
        for name, cell in row.items()
        if cell not in (None, "")
    }
    balloon = html.escape("<br>".join(f"{name}: {cell}" for name, cell in cells.items()))
    data = "".join(f'<Data name="{name}"><value>{it}</value></Data>' for name, it in cells.items())
    return (
        f"<Placemark><description>{balloon}</description><ExtendedData>{data}</ExtendedData>"
        f"<Point><coordinates>{row['lon']},{row['lat']}</coordinates></Point></Placemark>\n"
    )


def _holds_paths(column: "pd.Series[Any]") -> bool:
    return column.dtype == object and any(isinstance(cell, Path) for cell in column)


def _point(row: dict[str, Any]) -> dict[str, Any] | None:
    if row["lat"] is None or row["lon"] is None:
        return None
    return {"type": "Point", "coordinates": [row["lon"], row["lat"]]}


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows of plain JSON values, with None for NaN."""
    text = frame.to_json(orient="records", date_format="iso", default_handler=str)
    records: list[dict[str, Any]] = json.loads(text)
    return records


def _dump(value: object, path: Path) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _csv,
    ".json": _json,
    ".geojson": _geojson,
    ".parquet": _parquet,
    ".gpkg": _geopackage,
    ".kml": _kml,
}
