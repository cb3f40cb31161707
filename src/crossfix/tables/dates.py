"""Read dates as people, spreadsheets and services write them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Final

import numpy as np
import pandas as pd
from dateutil import parser

from crossfix.tables.cells import TEXT, numbers

_TIME: Final = "datetime64[s]"
_YEAR_FIRST = r"[12][0-9]{3}(?:[-/.][0-9]{1,2}[-/.][0-9]{1,2}(?:[T ].*)?|[01][0-9][0-3][0-9])"
YEAR_LAST = r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.][0-9]{2,4}\b"
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
# Numbers that are times: the range, the seconds in one unit, and the value at the start of 1970.
_COUNTS = (
    (10_000, 73_050, 86_400, 25_569),  # These are a spreadsheet's days.
    (1e8, 4.1e9, 1, 0),
    (1e11, 4.1e12, 0.001, 0),
)
# The parser would read GMT-4 as POSIX does, four hours east of Greenwich. People mean west.
_NAMED_OFFSET = re.compile(
    r"\(?(?<![A-Za-z/-])(?!OCT|SEPT)(?:(?i:GMT|UTC)|UT|Z|[A-Z]{2,3}T) ?([-+−–]) ?"
    r"([0-9]{1,2}?)(?::?([0-5][0-9])|(\.[0-9]+))?(?![0-9:])\)?"
)
_SHORT_DATE = r"([0-9]{2})([-/.])([0-9]{1,2})[-/.]([0-9]{1,2})(?![0-9])"
_EARLIEST_SHORT_YEAR = 1950  # A two-digit year before this is taken for a mistake.

_Reading = tuple[datetime | None, int | None]  # This is the time in UTC, and the year.


def dates(column: pd.Series[str], day_first: bool | None = None) -> pd.DataFrame:
    """Return each cell's `date` in UTC, its `year`, and the `problem` of an unclear cell.

    01/02/2024 is read in the order that `day_first` gives, or else that the column's other cells
    prove. Failing both it has a year but no date. A two-digit year never lies in the future.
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
    readings, undecided = _short_dates(rest.unique().tolist()) if day_first is None else ({}, [])
    if day_first is None:
        day_first = _order(rest[~rest.isin(list(readings))])
    readings |= {cell: _parse(cell, day_first) for cell in rest.unique() if cell not in readings}
    date.loc[rest.index] = np.array([readings[cell][0] for cell in rest], dtype=_TIME)
    year = date.dt.year.astype("Int64").fillna(years.astype("Int64"))
    year.loc[rest.index] = pd.array([readings[cell][1] for cell in rest], dtype="Int64")

    sound = year.between(1900, 2100).fillna(False)
    problem = pd.Series("", index=text.index, dtype=TEXT).mask(text.ne("") & ~sound, "unreadable")
    problem = problem.mask(sound & date.isna() & text.str.match(YEAR_LAST), "ambiguous")
    problem = problem.mask(text.isin(undecided), "ambiguous")
    found = pd.DataFrame({"date": date.where(sound), "year": year.where(sound), "problem": problem})
    return found.set_axis(column.index)


def iso(times: pd.Series[pd.Timestamp]) -> pd.Series[str]:
    """Return text such as 2024-01-01T12:00:00Z, and "" for no time."""
    text = np.datetime_as_string(times.to_numpy(_TIME), timezone="UTC")
    return pd.Series(text, index=times.index, dtype=TEXT).where(times.notna(), "")


def _order(cells: pd.Series[str]) -> bool | None:
    """Return whether days come first, if the numbers over 12 all stand in one place."""
    parts = cells.str.extract("^" + YEAR_LAST).astype(float)
    day_first, month_first = parts.gt(12).any()
    return bool(day_first) if day_first != month_first else None


def _short_dates(cells: list[str]) -> tuple[dict[str, _Reading], list[str]]:
    """Read dates such as 22-09-29 with the year first, where the column shows that it is.

    That is so if all of them can be read that way, and one would otherwise lie in the future.
    Without that proof, dates with dashes that make sense both ways are undecided. Dates with
    slashes or dots are then taken to end in the year, as they nearly always do.

    Returns:
        The readings that are settled here, and the cells among them that are undecided.
    """
    short = {cell: found for cell in cells if (found := re.match(_SHORT_DATE, cell))}
    now = _latest()
    readings = {}
    for cell, found in short.items():
        time, year = _parse(f"20{found[1]}-{found[3]}-{found[4]}{cell[found.end() :]}", None)
        if time is None or time > now:
            return {}, []
        readings[cell] = time, year
    # A first number of 12 or less is likelier a month than a year.
    recent = [cell for cell, found in short.items() if int(found[1]) > 12]
    if any(len(short[cell][4]) == 1 or _parse(cell, True)[0] is None for cell in recent):
        return dict(readings), []
    if recent and all(found[2] == "-" for found in short.values()):
        return dict.fromkeys(short, (None, None)), list(short)
    return {}, []


def _parse(cell: str, day_first: bool | None) -> _Reading:
    """Return the time and the year, each only if it needs no guess at order or missing parts.

    The cell is parsed twice, with different orders and defaults, and what agrees is kept.
    """
    orders = (False, True) if day_first is None else (day_first, day_first)
    if not re.match(YEAR_LAST, cell):
        orders = (False, False)
    cell = re.sub(r"^([0-9]{4}):([0-9]{2}):", r"\1-\2-", cell)  # Cameras write dates like this.
    offset = None
    if zone := _NAMED_OFFSET.search(cell):
        hours = int(zone[2]) + int(zone[3] or 0) / 60 + float(zone[4] or 0)
        offset = timedelta(hours=hours if zone[1] == "+" else -hours)
        # Browsers add the zone's name in brackets.
        cell = cell[: zone.start()] + re.sub(r"\(.*\)", "", cell[zone.end() :])
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 3)
    try:
        first, second = (
            _parse_once(cell, default, order, offset)
            for default, order in zip(defaults, orders, strict=True)
        )
    except ValueError, ArithmeticError:
        return None, None
    return first if first == second else None, first.year if first.year == second.year else None


def _parse_once(
    cell: str, default: datetime, day_first: bool, offset: timedelta | None
) -> datetime:
    """Return the time in UTC. An `offset` replaces any zone that the cell names."""
    time: datetime = parser.parse(
        cell, default=default, dayfirst=day_first, tzinfos=_zone, ignoretz=offset is not None
    )
    is_short_year = str(time.year) not in cell
    time = time.astimezone(UTC).replace(tzinfo=None) if offset is None else time - offset
    if is_short_year and time > _latest():
        time = time.replace(year=time.year - 100)
        if time.year < _EARLIEST_SHORT_YEAR:
            raise ValueError("the two-digit year lies in the future")
    return time


def _latest() -> datetime:
    """Return the latest time that a clock anywhere on earth shows now."""
    return datetime.now(UTC).replace(tzinfo=None) + timedelta(hours=14)


def _zone(name: str | None, offset: int | None) -> int:
    """Return a zone's seconds east of UTC. This computer's own zone is never used."""
    if offset is None and name and name not in _ZONES:
        raise ValueError(f"unknown time zone {name}")
    return offset if offset is not None else _ZONES.get(name or "", 0) * 3600
