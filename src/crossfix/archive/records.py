"""One source's rows as records, whichever layout each row is in."""

from hashlib import blake2b

import geopandas as gpd
import pandas as pd

from crossfix.archive.columns import Columns, first
from crossfix.archive.hazards import hazards
from crossfix.archive.labels import labels
from crossfix.archive.meanings import Meanings
from crossfix.archive.places import places
from crossfix.tables.dates import YEAR_LAST, dates, iso
from crossfix.work import log

SWAPPED = "swapped latitude and longitude"
SHIFTED = "shifted columns"

_GUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def records(
    columns: Columns,
    source: str,
    lines: "pd.Index[int]",
    *,
    regions: gpd.GeoDataFrame,
    meanings: Meanings,
    day_first: bool | None,
) -> pd.DataFrame:
    """The archive's columns that depend on no other row, and the `problem` that refuses a row."""
    place, time = places(columns, regions), _times(columns, day_first)
    total = columns.leftmost.str.fullmatch(r"(?i)(?:grand |sub-?)?(?:totals?|sum):?")
    place["problem"] = place["problem"].mask(total, "The row is a total, not a record.")
    year = time["year"].fillna(0).astype(int)
    incident = columns.first("incident").str.removeprefix("CrowdsourcedPhoto")
    incident = incident.str.replace(r"[_\s]+", " ", regex=True).str.strip()
    repairs = (
        columns.empty.mask(columns.shifted, SHIFTED + "; ")
        + columns.empty.mask(place["swapped"], SWAPPED + "; ")
        + columns.empty.mask(time["problem"].ne(""), time["problem"] + " date left out; ")
    )
    _warn_of_dates(time["problem"], source, lines)
    table = place[["lat", "lon", "problem"]].assign(
        year=time["year"],
        date=iso(time["date"]),
        incident=incident,
        repairs=repairs.str.removesuffix("; "),
        image=columns.first("image").str.replace("\\", "/", regex=False),
        source=source,
        line=pd.Series(lines, dtype="Int64"),
    )
    parts = labels(columns, year, meanings, source), hazards(columns, incident, year, meanings)
    return pd.concat([table, _identities(columns, table), *parts], axis=1)


def _times(columns: Columns, day_first: bool | None) -> pd.DataFrame:
    """From each row's first time column that is filled in and gives a year."""
    found = dates(columns.empty)
    for name in columns.names("date"):
        rows = found["year"].isna() & columns[name].ne("")
        if rows.any():
            found.loc[rows] = dates(columns[name][rows], day_first)
    return found


def _identities(columns: Columns, table: pd.DataFrame) -> pd.DataFrame:
    """The `id` to show, and the `record` that is the same in every export of it.

    Two teams both count from 1, so any id but a GUID identifies a record only with its position.
    """
    numbered = columns["url_name"] + "/" + columns["parent_object_id"]
    given = first([columns.first("id"), numbered.where(columns["parent_object_id"].ne(""), "")])
    guid = given.str.strip("{}").str.lower()
    guid = guid.where(guid.str.fullmatch(_GUID), "")

    rest = guid.eq("")
    written = columns.first("date")  # 01/02/2024 is the same record however it is read
    date = table["date"].mask(written.str.match(YEAR_LAST), written)
    content = date + table["year"].astype("string").fillna("") + table["image"]
    content += columns.first("title") + columns.first("description")
    cells = first([given, content]).str.replace(r"\s+", " ", regex=True)[rest].tolist()
    digests = [
        "r" + blake2b(f"{lat:.6f} {lon:.6f} {cell}".encode(), digest_size=8).hexdigest()
        for lat, lon, cell in zip(table["lat"][rest], table["lon"][rest], cells, strict=True)
    ]
    record = guid.mask(rest, pd.Series(digests, index=table.index[rest], dtype=guid.dtype))
    return pd.DataFrame({"id": first([guid, given, record]), "record": record})


def _warn_of_dates(problems: "pd.Series[str]", source: str, lines: "pd.Index[int]") -> None:
    advice = {
        "ambiguous": "only the year is kept, so add --day-first or --month-first",
        "unreadable": "write them like 2024-01-31",
    }
    for problem, remedy in advice.items():
        if len(at := lines[problems.eq(problem).to_numpy()]):
            message = "%s has %s dates (%d, the first on line %d): %s."
            log.warning(message, source, problem, len(at), at[0], remedy)
