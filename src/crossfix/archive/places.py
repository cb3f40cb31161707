"""Each row's position, put right where latitude and longitude have traded places."""

from contextlib import suppress

import geopandas as gpd
import numpy as np
import pandas as pd

from crossfix.archive.columns import Columns
from crossfix.errors import PositionError
from crossfix.geo import distance, from_xyz, parse_position, to_xyz
from crossfix.geo.regions import join
from crossfix.tables.coordinates import read_degrees

_SOUTH_OF_TOWNS = -56.0  # Cape Horn. A swapped position in the Americas lies beyond it
_AREA = 500_000  # metres around its centre that a table of one area keeps to
_NEAR = 50_000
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
            found.loc[rows] = _read(lat[rows], lon[rows])

    either = found[found["lon"].abs().le(90) & ~found["swapped"]]
    polar = either["lat"].lt(_SOUTH_OF_TOWNS) & either["lon"].gt(_SOUTH_OF_TOWNS)
    doubtful = either[
        polar | _inside(either["lon"], either["lat"], regions) | _stray(either, found)
    ]
    swap = doubtful.index[~_inside(doubtful["lat"], doubtful["lon"], regions)]
    found.loc[swap, ["lat", "lon"]] = found.loc[swap, ["lon", "lat"]].to_numpy()
    found.loc[swap, "swapped"] = True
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


def _read(lat: "pd.Series[str]", lon: "pd.Series[str]") -> pd.DataFrame:
    read = read_degrees(lat, lon).assign(swapped=False)
    bad = read["problem"].ne("")
    if bad.any():
        turned = read_degrees(lon[bad], lat[bad]).assign(swapped=True)
        turned = turned[turned["problem"].eq("")]
        read.loc[turned.index] = turned
    # The reason quotes the cell, and words that strayed into it could be personal.
    wordy = ~(lat + lon).str.fullmatch(r"[-+0-9.,]*")
    return read.assign(problem=read["problem"].mask(read["problem"].ne("") & wordy, _UNREADABLE))


def _inside(
    lat: "pd.Series[float]", lon: "pd.Series[float]", regions: gpd.GeoDataFrame
) -> "pd.Series[bool]":
    return join(lat, lon, regions)["code"].ne("").set_axis(lat.index)


def _stray(rows: pd.DataFrame, table: pd.DataFrame) -> "pd.Series[bool]":
    """Rows far from the one area that most of the table covers, which swapped lie within it."""
    table = table[table["lat"].gt(_SOUTH_OF_TOWNS)]
    if len(table) >= 3:
        centre = from_xyz(np.median(to_xyz(table["lat"], table["lon"]), axis=0))
        off = distance(table["lat"], table["lon"], *centre)
        if np.mean(off < _AREA) > 0.5:
            spread = max(_NEAR, 2 * np.percentile(off[off < _AREA], 75))
            far = distance(rows["lat"], rows["lon"], *centre) > max(_AREA, 5 * spread)
            fits = distance(rows["lon"], rows["lat"], *centre) <= spread
            return pd.Series(far & fits, index=rows.index)
    return pd.Series(False, index=rows.index)
