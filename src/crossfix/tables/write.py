"""Write a table in the format that its extension names."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from crossfix.errors import OutputError
from crossfix.files import check_format, replacing
from crossfix.tables.cells import guard, numbers


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns, without the index. A failure leaves any earlier file as it was."""
    check_format(path)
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
}
