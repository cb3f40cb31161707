"""Dates as people, spreadsheets and services write them."""

import re
from datetime import UTC, datetime
from typing import Final

import numpy as np
import pandas as pd
from dateutil import parser

from crossfix.tables.cells import numbers
from crossfix.tables.grids import TEXT

_TIME: Final = "datetime64[s]"
_YEAR_FIRST = r"[12][0-9]{3}(?:[-/.][0-9]{1,2}[-/.][0-9]{1,2}(?:[T ].*)?|[01][0-9][0-3][0-9])"
YEAR_LAST = r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.][0-9]{2,4}\b"
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
# Numbers that are times: the range, the seconds in one unit, and the value at the start of 1970.
_COUNTS = (
    (10_000, 73_050, 86_400, 25_569),  # a spreadsheet's days
    (1e8, 4.1e9, 1, 0),
    (1e11, 4.1e12, 0.001, 0),
)


def dates(column: "pd.Series[str]", day_first: bool | None = None) -> pd.DataFrame:
    """Each cell's `date` in UTC, its `year`, and the `problem` that leaves it without a date.

    01/02/2024 is read in the order that `day_first` gives, or else that the column's other cells
    prove. Failing both it has a year but no date.
    """
    text = column.astype(TEXT).str.strip().str.removeprefix("'").reset_index(drop=True)
    plain = text.str.fullmatch(_YEAR_FIRST)
    stamps = pd.to_datetime(text[plain], format="ISO8601", errors="coerce", utc=True)
    date = stamps.dt.tz_localize(None).astype(_TIME).reindex(text.index)

    count = numbers(text[date.isna()]).dropna()
    for low, high, unit, zero in _COUNTS:
        seconds = (count[count.between(low, high)] - zero) * unit
        date.loc[seconds.index] = (seconds + 0.001).to_numpy("int64").astype(_TIME)
    years = count[count.between(1900, 2100) & count.mod(1).eq(0)]

    rest = text[date.isna() & text.ne("")].drop(count.index, errors="ignore")
    if day_first is None:
        day_first = _order(rest)
    readings = {cell: _parse(cell, day_first) for cell in rest.unique()}
    date.loc[rest.index] = np.array([readings[cell][0] for cell in rest], dtype=_TIME)
    year = date.dt.year.astype("Int64").fillna(years.astype("Int64"))
    year.loc[rest.index] = pd.array([readings[cell][1] for cell in rest], dtype="Int64")

    sound = year.between(1900, 2100).fillna(False)
    problem = pd.Series("", index=text.index, dtype=TEXT).mask(text.ne("") & ~sound, "unreadable")
    problem = problem.mask(sound & date.isna() & text.str.match(YEAR_LAST), "ambiguous")
    found = pd.DataFrame({"date": date.where(sound), "year": year.where(sound), "problem": problem})
    return found.set_axis(column.index)


def iso(times: "pd.Series[pd.Timestamp]") -> "pd.Series[str]":
    """Such as 2024-01-01T12:00:00Z, and "" for no time."""
    text = np.datetime_as_string(times.to_numpy(_TIME), timezone="UTC")
    return pd.Series(text, index=times.index, dtype=TEXT).where(times.notna(), "")


def _order(cells: "pd.Series[str]") -> bool | None:
    """Whether days come first, if the numbers over 12 all stand in one place."""
    parts = cells.str.extract("^" + YEAR_LAST).astype(float)
    day_first, month_first = parts.gt(12).any()
    return bool(day_first) if day_first != month_first else None


def _parse(cell: str, day_first: bool | None) -> tuple[datetime | None, int | None]:
    """The time and the year, each only if it depends on no guess about order or missing parts."""
    orders = (False, True) if day_first is None else (day_first, day_first)
    if not re.match(YEAR_LAST, cell):
        orders = (False, False)
    cell = re.sub(r"^([0-9]{4}):([0-9]{2}):", r"\1-\2-", cell)  # as cameras write it
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 3)
    try:
        one, other = (
            parser.parse(cell, default=default, dayfirst=order, tzinfos=_zone).astimezone(UTC)
            for default, order in zip(defaults, orders, strict=True)
        )
    except (ValueError, OverflowError, ArithmeticError):
        return None, None
    return (
        one.replace(tzinfo=None) if one == other else None,
        one.year if one.year == other.year else None,
    )


def _zone(name: str | None, offset: int | None) -> int:
    """Seconds east of UTC, never those of this computer."""
    if offset is None and name and name not in _ZONES:
        raise ValueError(f"unknown time zone {name}")
    return offset if offset is not None else _ZONES.get(name or "", 0) * 3600
