"""Turn the rows of one source into records, whichever layout each row is in."""

from dataclasses import dataclass
from functools import partial
from hashlib import blake2b

import geopandas as gpd
import numpy as np
import pandas as pd

from crossfix.archive.columns import Columns
from crossfix.archive.hazards import hazards
from crossfix.archive.labels import Meanings, labels
from crossfix.geo.regions import join
from crossfix.tables import numbers, positions
from crossfix.tables.cells import TEXT, first_filled, joined_labels
from crossfix.tables.dates import YEAR_LAST, dates, iso
from crossfix.tables.position_columns import UNREADABLE, coordinate_cells
from crossfix.work import log

SWAPPED = "swapped latitude and longitude"
SHIFTED = "shifted columns"

_GUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NO_POSITION = "The position is empty: fill it in."


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The user's choices of how to read the sources."""

    regions: gpd.GeoDataFrame
    meanings: Meanings
    day_first: bool | None
    crs: str | None


def source_records(table: pd.DataFrame, source: str, options: ImportOptions) -> pd.DataFrame:
    """Return the archive's columns that depend on no other row, and each row's `problem`.

    A row with a problem is to be refused. `table` is indexed by line, and `source` is its name.
    """
    lines, table = table.index, table.reset_index(drop=True)
    columns = Columns(table, options.meanings.columns)
    place, time = _positions(table, options), _times(columns, options.day_first)
    _warn_of_dates(time["problem"], source, lines)
    year = time["year"].fillna(0).astype(int)
    incident = columns.first("incident").str.removeprefix("CrowdsourcedPhoto")
    incident = incident.str.replace(r"[_\s]+", " ", regex=True).str.strip()
    labelled = labels(columns, year, options.meanings, source)

    is_total = table.iloc[:, 0].str.fullmatch(r"(?i)(?:grand |sub-?)?(?:totals?|sum):?")
    is_approved = labelled["status"].eq("approved")
    problems = [
        columns.empty.mask(is_total, "The row is a total, not a record."),
        _unaccepted_suggestions(columns).mask(is_approved, ""),
        place["problem"],
    ]
    repairs = {
        SHIFTED: columns.shifted,
        SWAPPED: place["swapped"],
        "ambiguous date left out": time["problem"].eq("ambiguous"),
        "unreadable date left out": time["problem"].eq("unreadable"),
    }
    records = place[["lat", "lon"]].assign(
        problem=first_filled(problems),
        year=time["year"],
        date=iso(time["date"]),
        incident=incident,
        repairs=joined_labels(repairs),
        image=columns.first("image").str.replace("\\", "/", regex=False),
        source=source,
        line=pd.Series(lines, dtype="Int64"),
    )
    hazard = hazards(columns, incident, year, options.meanings)
    return pd.concat([records, _identities(columns, records), labelled, hazard], axis=1)


def given_ids(records: pd.DataFrame) -> pd.Series[str]:
    """Return the ids without the number that tells repeats apart, so that 7~2 gives 7."""
    return _whole(records["id"].str.replace(r"~\d+$", "", regex=True))


def record_digests(rows: pd.DataFrame, texts: pd.Series[str]) -> pd.Series[str]:
    """Return the identity of records without a GUID: a digest of each position and text."""
    cells = texts.str.replace(r"\s+", " ", regex=True).tolist()
    digests = [
        "r" + blake2b(f"{lat:.6f} {lon:.6f} {cell}".encode(), digest_size=8).hexdigest()
        for lat, lon, cell in zip(rows["lat"].tolist(), rows["lon"].tolist(), cells, strict=True)
    ]
    return pd.Series(digests, index=rows.index, dtype=TEXT)


def _whole(ids: pd.Series[str]) -> pd.Series[str]:
    """Write 7.0 as 7. Programs add the decimal when a column of numbers has an empty cell."""
    return ids.str.replace(r"^([0-9]+)\.0$", r"\1", regex=True)


def _unaccepted_suggestions(columns: Columns) -> pd.Series[str]:
    """Give the reason that a row of `locate`'s output is no record, or "" if it is one."""
    if not columns.are_suggestions:
        return columns.empty
    is_lower = numbers(columns["rank"]).gt(1)
    reasons = columns.empty.mask(is_lower, "The row is a lower-ranked candidate, not a record.")
    not_found = columns["verdict"].ne("") & ~columns["verdict"].str.fullmatch("(?i)likely|review")
    return reasons.mask(not_found & ~is_lower, "Locating found no match for this photo.")


def _positions(table: pd.DataFrame, options: ImportOptions) -> pd.DataFrame:
    """Return `lat`, `lon`, `swapped` and `problem`, from each row's first usable position."""
    found = pd.DataFrame(
        {"lat": np.nan, "lon": np.nan, "problem": _NO_POSITION, "swapped": False}, index=table.index
    )
    for cells in coordinate_cells(table, options.meanings.columns, options.crs):
        rows = found["lat"].isna() & cells.ne("").any(axis=1)
        if rows.any():
            found.loc[rows] = _checked_positions(cells[rows], options.regions)
        if found["lat"].notna().all():
            break
    return found.round({"lat": 9, "lon": 9})


def _checked_positions(cells: pd.DataFrame, regions: gpd.GeoDataFrame) -> pd.DataFrame:
    table = cells.rename(columns={"problem": "position_problem"})
    read = positions(table, partial(_in_a_region, regions))
    read["swapped"] = read.pop("repair").ne("")
    # The reason quotes the cell, and words that strayed into it could be personal.
    has_words = ~(cells["lat"] + cells["lon"]).str.fullmatch(r"[-+0-9.,]*")
    return read.assign(problem=read["problem"].mask(read["problem"].ne("") & has_words, UNREADABLE))


def _in_a_region(
    regions: gpd.GeoDataFrame, lat: pd.Series[float], lon: pd.Series[float]
) -> pd.Series[bool]:
    found = lat.notna()
    found.loc[found] = join(lat[found], lon[found], regions)["code"].ne("").to_numpy()
    return found


def _times(columns: Columns, day_first: bool | None) -> pd.DataFrame:
    """Read each row's first time column that is filled in and gives a year."""
    found = dates(columns.empty)
    for name in columns.names("date"):
        rows = found["year"].isna() & columns[name].ne("")
        if rows.any():
            found.loc[rows] = dates(columns[name][rows], day_first)
    return found


def _identities(columns: Columns, records: pd.DataFrame) -> pd.DataFrame:
    """Return the `id` to show, and the `record` that is the same in every export of the row.

    Two teams both count from 1, so any id but a GUID identifies a record only with its position.
    """
    numbered = columns["url_name"] + "/" + columns["parent_object_id"]
    numbered = numbered.where(columns["parent_object_id"].ne(""), "")
    given = first_filled([_whole(columns.first("id")), numbered])
    guid = given.str.strip("{}").str.lower()
    guid = guid.where(guid.str.fullmatch(_GUID), "")

    written = columns.first("date")  # 01/02/2024 is the same record however it is read.
    date = records["date"].mask(written.str.match(YEAR_LAST), written)
    content = date + records["year"].astype(TEXT).fillna("") + records["image"]
    content += columns.first("title") + columns.first("description")
    others = guid.eq("")
    digests = record_digests(records[others], first_filled([given, content])[others])
    record = guid.mask(others, digests)
    return pd.DataFrame({"id": first_filled([guid, given, record]), "record": record})


def _warn_of_dates(problems: pd.Series[str], source: str, lines: pd.Index[int]) -> None:
    advice = {
        "ambiguous": "at most the year is kept, so add --day-first or --month-first",
        "unreadable": "write them like 2024-01-31",
    }
    for problem, remedy in advice.items():
        if len(affected := lines[problems.eq(problem).to_numpy()]):
            message = "%s has %s dates (%d, the first on line %d): %s."
            log.warning(message, source, problem, len(affected), affected[0], remedy)
