"""Pictures on disk: listed in a table, or in a folder with positions in their names or tags."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from crossfix.errors import CrossfixError, PositionError, TableError
from crossfix.geo import Position
from crossfix.images.exif import read_metadata
from crossfix.images.read import check_picture, find_images, read_bytes
from crossfix.sources.picture import Picture
from crossfix.tables import numbers, positions, read_table, resolve
from crossfix.tables.dates import dates, iso
from crossfix.work import log

POSITION_NAME = re.compile(r"(-?\d+\.\d+)\s*,\s*(-?\d+\.\d+)")
_YES_OR_NO = dict.fromkeys(["yes", "y", "true", "1"], True) | dict.fromkeys(
    ["no", "n", "false", "0"], False
)


def local_pictures(path: Path) -> list[Picture]:
    """List the pictures of a table or folder, and warn of each that has no position."""
    pictures = list(_in_folder(path) if path.is_dir() else row_pictures(picture_rows(path), path))
    if not pictures:
        raise TableError(
            f"{path} has no picture with a position: give a table with image, lat and lon, or a "
            "folder of pictures with GPS tags or named '<lat>, <lon>.jpg'."
        )
    return pictures


def picture_rows(path: Path) -> pd.DataFrame:
    """Read the rows of an imagery table that have a position."""
    return located_rows(read_table(path, required=["image", "lat", "lon"]), path)


def row_pictures(rows: pd.DataFrame, path: Path) -> list[Picture]:
    """Make a picture of each row. `path` is the table, which image paths are relative to."""
    return [
        Picture(
            read=partial(read_bytes, file := resolve(path, row["image"])),
            path=file,
            source=row.get("source") or row["image"],
            position=Position(lat=row["lat"], lon=row["lon"]),
            heading=None if math.isnan(row["heading"]) else row["heading"],
            panorama=_YES_OR_NO.get(row.get("panorama", "").lower()),
            credit=row.get("credit", ""),
            licence=row.get("licence", ""),
            date=row["date"],
        )
        for row in rows.assign(heading=headings(rows, path), date=_days(rows, path)).to_dict(
            "records"
        )
    ]


def located_rows(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Keep the rows that have a position, with numbers in lat and lon. Warn of the others."""
    found = positions(table)
    for note, outcome in ("problem", "skipped"), ("repair", "repaired"):
        for line, text in found.loc[found[note] != "", note].items():
            log.warning("%s, line %s, %s: %s", path.name, line, outcome, text)
    return table.assign(lat=found["lat"], lon=found["lon"])[found["problem"] == ""]


def headings(table: pd.DataFrame, path: Path) -> pd.Series[float]:
    """The table's headings in degrees from 0 to 360, with NaN for an unknown one."""
    cells = table.get("heading", pd.Series("", index=table.index))
    degrees = numbers(cells.str.rstrip("°º "))
    for line, cell in cells[degrees.isna() & (cells != "")].items():
        log.warning("%s, line %s: the heading %r is no number: left out.", path.name, line, cell)
    return degrees % 360


def named_position(path: Path) -> Position | None:
    """The position of a file named `<lat>, <lon>.jpg`."""
    named = POSITION_NAME.fullmatch(path.stem.strip())
    return Position(lat=float(named[1]), lon=float(named[2])) if named else None


def _days(table: pd.DataFrame, path: Path) -> pd.Series[str] | str:
    """The table's dates as YYYY-MM-DD, with "" for an unknown one."""
    if "date" not in table:
        return ""
    found = dates(table["date"])
    if len(unclear := table["date"][found["problem"] != ""]):
        message = "%s: %d unclear dates, such as %r, were left out: write them as 2022-09-28."
        log.warning(message, path.name, len(unclear), unclear.iloc[0])
    return iso(found["date"]).str[:10]


def _in_folder(folder: Path) -> Iterator[Picture]:
    for path in find_images([folder]):
        name = path.relative_to(folder).as_posix()
        try:
            check_picture(path)
            tags = read_metadata(path)
            position = named_position(path) or tags.position
            if position is None:
                raise PositionError("It has no GPS tags and is not named '<lat>, <lon>.jpg'.")
        except CrossfixError as error:
            log.warning("%s skipped: %s", name, error)
            continue
        yield Picture(
            read=partial(read_bytes, path),
            path=path,
            source=name,
            position=position,
            heading=tags.heading,
            date=tags.date,
        )
