"""The position in each row of a table, or the reason that it has none."""

from math import isnan
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfix.errors import PositionError
from crossfix.geo import distance, from_xyz, parse_degrees, to_xyz
from crossfix.geo.position import AXIS_NAMES, LIMITS, checked
from crossfix.tables.cells import numbers

_FAR = 500_000  # metres from the table's centre before a row can be a stray
_NEAR = 50_000  # metres from that centre within which a swapped row always fits
_MIN_ROWS = 3


def positions(table: pd.DataFrame) -> pd.DataFrame:
    """`lat`, `lon`, `problem` and `repair` for each row of a table with lat and lon columns.

    A row with a `problem` has NaN for both numbers. Both notes are "" where all is well.
    """
    read, swapped = (
        read_degrees(table["lat"], table["lon"]),
        read_degrees(table["lon"], table["lat"]),
    )
    good, good_swapped = read["problem"].eq(""), swapped["problem"].eq("")
    swap = good_swapped & ~good
    if _columns_are_swapped(read[good], swapped[good], swapped[swap]):
        swap = good_swapped
    elif good.sum() >= _MIN_ROWS:
        off, off_swapped = _from_centre(read, of=read), _from_centre(swapped, of=read)
        spread = max(_NEAR, 2 * np.percentile(off[good], 75, method="lower"))
        fits = off_swapped <= spread
        if spread < _FAR:  # the table covers one area, so it shows where a row belongs
            swap |= good_swapped & fits & (off > max(_FAR, 10 * spread))
            swap &= off_swapped <= max(_FAR, 10 * spread)
    result = read.assign(repair="")
    result.loc[swap] = swapped[swap].assign(repair="Latitude and longitude were swapped.")
    return result


def read_degrees(lat_cells: "pd.Series[str]", lon_cells: "pd.Series[str]") -> pd.DataFrame:
    """`lat`, `lon` and `problem` of the cells as they stand, with no repair."""
    (lat, lat_problem), (lon, lon_problem) = _degrees(lat_cells, "lat"), _degrees(lon_cells, "lon")
    problem = np.where(lat_problem != "", lat_problem, lon_problem)
    problem[(lat == 0) & (lon == 0)] = "The position 0, 0 stands for unknown: give the real one."
    lat[problem != ""] = lon[problem != ""] = np.nan
    return pd.DataFrame({"lat": lat, "lon": lon, "problem": problem}, index=lat_cells.index)


def _degrees(
    cells: "pd.Series[str]", axis: Literal["lat", "lon"]
) -> tuple[NDArray[np.float64], NDArray[np.object_]]:
    values = np.array(numbers(cells), dtype=np.float64)
    problems = np.full(len(values), "", dtype=object)
    unusual = np.flatnonzero(~(np.abs(values) <= LIMITS[axis]))
    for at, cell in zip(unusual, cells.iloc[unusual].fillna("").astype(str), strict=True):
        try:
            values[at] = (
                parse_degrees(cell, axis) if isnan(values[at]) else checked(values[at], axis)
            )
        except PositionError as error:
            problems[at] = str(error) if cell else f"The {AXIS_NAMES[axis]} is empty: fill it in."
    return values, problems


def _columns_are_swapped(read: pd.DataFrame, swapped: pd.DataFrame, evident: pd.DataFrame) -> bool:
    """Whether the rows that read either way belong with those that only read swapped.

    In a swapped table of the United States, only the rows west of 90° W give themselves away.
    """
    if read.empty or len(evident) < max(_MIN_ROWS, len(read) / 10) or swapped["lat"].isna().any():
        return False
    off, off_swapped = _from_centre(read, of=evident), _from_centre(swapped, of=evident)
    return bool(np.median(off) > 3 * np.median(off_swapped))


def _from_centre(rows: pd.DataFrame, *, of: pd.DataFrame) -> NDArray[np.float64]:
    """Each row's distance from the median position of another set of rows."""
    centre = from_xyz(np.nanmedian(to_xyz(of["lat"], of["lon"]), axis=0))
    return distance(rows["lat"], rows["lon"], *centre)
