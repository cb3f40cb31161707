"""The position in each row of a table, or the reason that it has none."""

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

Inside = Callable[["pd.Series[float]", "pd.Series[float]"], "pd.Series[bool]"]  # of lat and lon

_FAR = 500_000  # metres around its centre that a table of one area keeps to
_NEAR = 50_000  # metres from that centre within which a swapped row always fits
_MIN_ROWS = 3
_SOUTH_OF_TOWNS = -56.0  # Cape Horn. A swapped position in the Americas lies beyond it


def positions(table: pd.DataFrame, inside: Inside | None = None) -> pd.DataFrame:
    """`lat`, `lon`, `problem` and `repair` for each row of a table with lat and lon columns.

    A row with a `problem` has NaN for both numbers. Both notes are "" where all is well. `inside`
    tells which positions lie in a known region, and so helps to decide which rows are swapped.
    """
    read = _read_degrees(table["lat"], table["lon"])
    either = table[~read["lon"].abs().gt(90)]
    swapped = _read_degrees(either["lon"], either["lat"]).reindex(table.index)
    swap = _swaps(read, swapped, inside)
    result = read.assign(repair="")
    result.loc[swap] = swapped[swap].assign(repair="Latitude and longitude were swapped.")
    return result


def _swaps(read: pd.DataFrame, swapped: pd.DataFrame, inside: Inside | None) -> "pd.Series[bool]":
    """Which rows to take swapped. The regions speak first, and then the other rows."""
    good, possible = read["lat"].notna(), swapped["lat"].notna()
    swap, known = possible & ~good, pd.Series(False, index=read.index)
    if inside:
        polar, polar_swapped = (one["lat"].lt(_SOUTH_OF_TOWNS) for one in (read, swapped))
        known = inside(swapped["lat"], swapped["lon"]) | (possible & polar & ~polar_swapped)
        known &= ~inside(read["lat"].where(known), read["lon"])
        possible &= ~(good & polar_swapped)

    if _columns_are_swapped(read[good], swapped[good], swapped[swap]):
        swap = possible
    elif len(trusted := read[good & ~known]) >= _MIN_ROWS:
        off, off_swapped = _from_centre(read, of=trusted), _from_centre(swapped, of=trusted)
        near = off[good & ~known & (off < _FAR)]
        if len(near) > len(trusted) / 2:  # one area, which shows where a row belongs
            spread = max(_NEAR, 2 * np.percentile(near, 75))
            reach = max(_FAR, 5 * spread)
            swap |= possible & (off > reach) & (off_swapped <= spread)
            swap &= off_swapped <= reach

    if inside:
        swap &= ~inside(read["lat"].where(swap & ~known), read["lon"])
    return swap | known


def _read_degrees(lat_cells: "pd.Series[str]", lon_cells: "pd.Series[str]") -> pd.DataFrame:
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
