"""Read the position in each row of a table, and repair swapped latitudes and longitudes."""

from collections.abc import Callable
from math import isnan
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfix.errors import PositionError
from crossfix.geo import distance, from_xyz, parse_degrees, to_xyz
from crossfix.geo.position import AXIS_NAMES, LIMITS, checked
from crossfix.tables.cells import numbers
from crossfix.tables.position_columns import SOUTH_OF_TOWNS

# Such a function takes latitudes and longitudes, and tells which lie in a known region.
RegionTest = Callable[["pd.Series[float]", "pd.Series[float]"], "pd.Series[bool]"]

_FAR = 500_000  # A table covers one area if most rows lie within this many metres of its centre.
_NEAR = 50_000  # A swapped row always fits an area within this many metres of its centre.
_MIN_ROWS = 3


def positions(table: pd.DataFrame, inside: RegionTest | None = None) -> pd.DataFrame:
    """Return `lat`, `lon`, `problem` and `repair` for each row of a table with lat and lon.

    A row with a `problem` has NaN for both numbers. Both notes are "" where all is well. `inside`
    tells which positions lie in a known region, and so helps to decide which rows are swapped.
    """
    if "position_problem" in table:
        problems = table["position_problem"]
        sound = table[["lat", "lon"]].mask(problems.ne(""), "", axis="index")
        result = positions(sound, inside)
        return result.assign(problem=result["problem"].mask(problems.ne(""), problems))
    read = _read_degrees(table["lat"], table["lon"])
    either = table[~read["lon"].abs().gt(90)]
    swapped = _read_degrees(either["lon"], either["lat"]).reindex(table.index)
    swap = _swaps(read, swapped, inside)
    result = read.assign(repair="")
    result.loc[swap] = swapped[swap].assign(repair="Latitude and longitude were swapped.")
    return result


def _swaps(read: pd.DataFrame, swapped: pd.DataFrame, inside: RegionTest | None) -> pd.Series[bool]:
    """Decide which rows are swapped, by the known regions first and then by the other rows."""
    good, possible = read["lat"].notna(), swapped["lat"].notna()
    swap, known = possible & ~good, pd.Series(False, index=read.index)
    if inside:
        polar, polar_swapped = (rows["lat"].lt(SOUTH_OF_TOWNS) for rows in (read, swapped))
        known = inside(swapped["lat"], swapped["lon"]) | (possible & polar & ~polar_swapped)
        known &= ~inside(read["lat"].where(known), read["lon"])
        possible &= ~(good & polar_swapped)

    if _columns_are_swapped(read[good], swapped[good], swapped[swap]):
        swap = possible
    elif len(trusted := read[good & ~known]) >= _MIN_ROWS:
        off, off_swapped = _from_centre(read, of=trusted), _from_centre(swapped, of=trusted)
        near = off[good & ~known & (off < _FAR)]
        if len(near) > len(trusted) / 2:  # The table covers one area, where every row belongs.
            spread = max(_NEAR, 2 * np.percentile(near, 75))
            reach = max(_FAR, 5 * spread)
            swap |= possible & (off > reach) & (off_swapped <= spread)
            swap &= off_swapped <= reach

    if inside:
        swap &= ~inside(read["lat"].where(swap & ~known), read["lon"])
    return swap | known


def _read_degrees(lat_cells: pd.Series[str], lon_cells: pd.Series[str]) -> pd.DataFrame:
    """Return `lat`, `lon` and `problem` of the cells as they stand, with no repair."""
    (lat, lat_problem), (lon, lon_problem) = _degrees(lat_cells, "lat"), _degrees(lon_cells, "lon")
    problem = np.where(lat_problem != "", lat_problem, lon_problem)
    problem[(lat == 0) & (lon == 0)] = "The position 0, 0 stands for unknown: give the real one."
    lat[problem != ""] = lon[problem != ""] = np.nan
    return pd.DataFrame({"lat": lat, "lon": lon, "problem": problem}, index=lat_cells.index)


def _degrees(
    cells: pd.Series[str], axis: Literal["lat", "lon"]
) -> tuple[NDArray[np.float64], NDArray[np.object_]]:
    values = np.array(numbers(cells), dtype=np.float64)
    problems = np.full(len(values), "", dtype=object)
    unusual = np.flatnonzero(~(np.abs(values) <= LIMITS[axis]))
    for row, cell in zip(unusual, cells.iloc[unusual].fillna("").astype(str), strict=True):
        try:
            values[row] = (
                parse_degrees(cell, axis) if isnan(values[row]) else checked(values[row], axis)
            )
        except PositionError as error:
            problems[row] = str(error) if cell else f"The {AXIS_NAMES[axis]} is empty: fill it in."
    return values, problems


def _columns_are_swapped(read: pd.DataFrame, swapped: pd.DataFrame, evident: pd.DataFrame) -> bool:
    """Return whether the rows that are valid both ways lie with those valid only when swapped.

    In a swapped table of the United States, only the rows west of 90° W are invalid as they stand.
    """
    if read.empty or len(evident) < max(_MIN_ROWS, len(read) / 10) or swapped["lat"].isna().any():
        return False
    off, off_swapped = _from_centre(read, of=evident), _from_centre(swapped, of=evident)
    return bool(np.median(off) > 3 * np.median(off_swapped))


def _from_centre(rows: pd.DataFrame, *, of: pd.DataFrame) -> NDArray[np.float64]:
    """Return each row's distance from the median position of another set of rows."""
    centre = from_xyz(np.nanmedian(to_xyz(of["lat"], of["lon"]), axis=0))
    return distance(rows["lat"], rows["lon"], *centre)
