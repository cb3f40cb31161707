"""Each row's position, put right where latitude and longitude have traded places."""

from contextlib import suppress
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd

from crossfix.archive.columns import Columns
from crossfix.errors import PositionError
from crossfix.geo import parse_position
from crossfix.geo.regions import join
from crossfix.tables import positions

_NO_POSITION = "The position is empty: fill it in."
_UNREADABLE = "The position is not a latitude and a longitude: correct it."
_POINT = r"(?i)^\s*POINT[ ZM]*\(\s*([^\s)]+)\s+([^\s)]+)"


def has_positions(columns: Columns) -> bool:
    pair = columns.names("lat") and columns.names("lon")
    return bool(pair or columns.names("position")) or "point_lat" in columns


def places(columns: Columns, regions: gpd.GeoDataFrame) -> pd.DataFrame:
    """`lat`, `lon`, `swapped`, and the `problem` of a row that has no position."""
    found = pd.DataFrame(
        {"lat": np.nan, "lon": np.nan, "problem": _NO_POSITION, "swapped": False},
        index=columns.empty.index,
    )
    for lat, lon in _pairs(columns):
        rows = found["lat"].isna() & (lat.ne("") | lon.ne(""))
        if rows.any():
            found.loc[rows] = _read(lat[rows], lon[rows], regions)
    return found.round({"lat": 9, "lon": 9})


def _pairs(columns: Columns) -> list[tuple["pd.Series[str]", "pd.Series[str]"]]:
    """The cells that may hold a latitude and a longitude, best first."""
    pairs = [(columns["point_lat"], columns["point_lon"])]
    names = zip(columns.names("lat"), columns.names("lon"), strict=False)
    pairs += [(columns[lat], columns[lon]) for lat, lon in names]
    if columns.names("position"):
        cells = columns.first("position")
        points = cells.str.extract(_POINT).fillna("")
        written = cells.map({cell: _split(cell) for cell in cells[points[0].eq("")].unique()})
        parts = written.fillna("").astype(str).str.extract(r"(\S*) ?(\S*)")
        pairs += [(points[1], points[0]), (parts[0], parts[1])]
    return pairs


def _split(cell: str) -> str:
    with suppress(PositionError):
        position = parse_position(cell)
        return f"{position.lat} {position.lon}"
    return "? ?" if cell else ""


def _read(lat: "pd.Series[str]", lon: "pd.Series[str]", regions: gpd.GeoDataFrame) -> pd.DataFrame:
    read = positions(pd.DataFrame({"lat": lat, "lon": lon}), partial(_inside, regions))
    read["swapped"] = read.pop("repair").ne("")
    # The reason quotes the cell, and words that strayed into it could be personal.
    wordy = ~(lat + lon).str.fullmatch(r"[-+0-9.,]*")
    return read.assign(problem=read["problem"].mask(read["problem"].ne("") & wordy, _UNREADABLE))


def _inside(
    regions: gpd.GeoDataFrame, lat: "pd.Series[float]", lon: "pd.Series[float]"
) -> "pd.Series[bool]":
    found = lat.notna()
    found.loc[found] = join(lat[found], lon[found], regions)["code"].ne("").to_numpy()
    return found
