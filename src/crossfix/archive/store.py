"""Read and write an archive as GeoParquet, CSV, GeoJSON or GeoPackage.

People edit archives in spreadsheets and in a GIS. Each record therefore carries a checksum of the
values that crossfix wrote, which tells a later import what a person has corrected since.
"""

import shutil
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfix.archive.records import given_ids, record_digests
from crossfix.errors import ArchiveError, TableError
from crossfix.fema import UNKNOWN_HAZARD
from crossfix.files import replacing
from crossfix.tables import numbers, write_table
from crossfix.tables.cells import TEXT, first_filled, joined_labels
from crossfix.tables.dates import dates, iso
from crossfix.tables.headers import name_key
from crossfix.tables.read import Part, read_parts
from crossfix.tables.write import as_features

FORMAT = 1
FORMATS = (".parquet", ".csv", ".geojson", ".gpkg")
COLUMNS = (
    "id", "lat", "lon", "state", "year", "status", "hazard", "lifeline", "duplicate_of", "repairs",
    "date", "hazard_evidence", "damage", "precision", "tags", "incident", "removal_reason",
    "duplicate_by", "snapped_m", "image", "source", "line", "record",
)  # fmt: skip
STORED_COLUMNS = (*COLUMNS, "format", "corrected", "checksum")

# A checksum is "c" and four hexadecimal digits for each of these, so their order must not change.
_CORRECTABLE = (
    "position", "state", "date", "status", "hazard", "lifeline", "damage", "precision", "tags",
    "incident", "removal_reason", "image", "duplicate_of",
)  # fmt: skip
_SAME_POINT = 1e-6  # Points that differ by fewer degrees than this, about 10 cm, are the same.


class StoredArchive(NamedTuple):
    """An archive on disk, with what its user added to it."""

    records: pd.DataFrame  # See `archive_records`.
    own_columns: pd.DataFrame  # These are the user's columns, row for row with `records`.
    layer: str


def read_archive(path: str | Path) -> pd.DataFrame:
    """Read the records of an archive.

    Args:
        path: A file that `import_archive` wrote, perhaps edited or saved in another format since.

    Returns:
        The `COLUMNS`. `lat` and `lon` are floats, `year` and `line` are Int64, and the rest text.

    Raises:
        ArchiveError: The file is no archive, is of a later format, or has a row without a position.
        TableError: The file cannot be read.
    """
    path = Path(path)
    return archive_records(_archive_part(path).table, path)[list(COLUMNS)]


def read_for_update(path: Path) -> StoredArchive | None:
    """Read an archive with all that an update must keep. Return None for any other file."""
    try:
        part = _archive_part(path)
    except ArchiveError, TableError:
        return None
    return StoredArchive(archive_records(part.table, path), own_columns(part), part.name)


def is_archive(table: pd.DataFrame) -> bool:
    """Return whether a table from the table reader is an archive."""
    return {"format", "duplicate_of", "repairs"} <= set(table.columns)


def archive_records(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Check and type an archive's table of text, and complete rows that a person added.

    Returns:
        The `COLUMNS`; `corrected`, which lists the fields that a person changed; `moved`, which
        is true if the position changed since the file was written; and `unclear_date`.
    """
    if numbers(table["format"]).min() > FORMAT:
        raise ArchiveError(f"{path} was written by a later crossfix: upgrade crossfix to read it.")
    if missing := [name for name in COLUMNS[:10] if name not in table]:
        raise ArchiveError(f"{path} has lost its column {missing[0]}: import the sources again.")
    cells = table.reindex(columns=[*STORED_COLUMNS, "point_lat", "point_lon"], fill_value="")
    times = dates(cells["date"])
    records = cells[list(COLUMNS)].assign(
        lat=numbers(cells["lat"]),
        lon=numbers(cells["lon"]),
        year=numbers(cells["year"]).round().astype("Int64"),
        line=numbers(cells["line"]).round().astype("Int64"),
        date=iso(times["date"]),
    )
    changed = _changes(records, cells["checksum"])
    for name in changed.columns.drop("position").difference(table.columns):
        changed[name] = False  # A column that was deleted whole is no correction of each row.
    point = pd.DataFrame({"lat": numbers(cells["point_lat"]), "lon": numbers(cells["point_lon"])})
    dragged = _is_dragged(records, point, cells["checksum"])
    records.loc[dragged, ["lat", "lon"]] = point[dragged].round(9)
    changed["position"] |= dragged
    if (lost := ~(records["lat"].abs().le(90) & records["lon"].abs().le(180))).any():
        raise ArchiveError(f"{path}, line {lost.idxmax()}, has no valid position: correct it.")

    unnamed = records[records["record"].eq("") & records["id"].eq("")]
    records.loc[unnamed.index, "record"] = record_digests(unnamed, unnamed["image"])
    # In an archive of an earlier crossfix, a column of this name would be the user's own.
    is_list = cells["corrected"].str.fullmatch(rf"(?:{'|'.join(_CORRECTABLE)}|[;, ])*")
    cells["corrected"] = cells["corrected"].where(is_list, "")
    earlier = {name: is_corrected(cells, name) for name in _CORRECTABLE}
    return records.assign(
        id=first_filled([records["id"], records["record"]]),
        record=first_filled([records["record"], records["id"]]),
        year=records["year"].fillna(times["year"]),
        status=records["status"].replace("", "pending"),
        hazard=records["hazard"].replace("", UNKNOWN_HAZARD),
        corrected=joined_labels({name: changed[name] | earlier[name] for name in _CORRECTABLE}),
        moved=changed["position"],
        unclear_date=times["problem"].ne(""),
    ).reset_index(drop=True)


def is_corrected(records: pd.DataFrame, field: str) -> pd.Series[bool]:
    """Return for each record whether a person has corrected this field."""
    return records["corrected"].str.contains(field, regex=False)


def write_archive(
    archive: pd.DataFrame,
    path: Path,
    user_columns: pd.DataFrame | None = None,
    layer: str | None = None,
) -> None:
    """Write an archive. A failure leaves any earlier file as it was.

    Args:
        archive: The records, with the `COLUMNS` and perhaps `corrected`.
        path: The file, whose extension is one of `FORMATS`.
        user_columns: The user's columns, with the same index as `archive`.
        layer: The layer to replace, if `path` is a GeoPackage whose other layers must stay.
    """
    table = archive.reindex(columns=STORED_COLUMNS, fill_value="")
    table = table.assign(format=FORMAT, checksum=_checksums(table))
    if user_columns is not None:
        table = table.join(user_columns)
    if path.suffix.lower() == ".parquet":
        with replacing(path) as scratch:
            as_features(table).to_parquet(scratch, index=False)
    elif path.suffix.lower() == ".gpkg" and layer is not None:
        _replace_layer(table, path, layer)
    else:
        write_table(table, path, FORMATS)


def _archive_part(path: Path) -> Part:
    for part in read_parts(path, expected=STORED_COLUMNS):
        if is_archive(part.table):
            return part
    raise ArchiveError(f"{path} is not an archive: run crossfix archive import on it first.")


def own_columns(part: Part) -> pd.DataFrame:
    """Return the columns that crossfix did not write, with their own names and types."""
    reserved = set(map(name_key, STORED_COLUMNS))
    unseen = set(reserved)
    if "checksum" not in part.table or not _is_checksum(part.table["checksum"]).any():
        unseen -= {"corrected", "checksum"}  # An earlier crossfix did not write these.
    own: dict[str, pd.Series] = {}
    for number, (heading, column) in enumerate(part.original.items(), start=1):
        name = str(heading)
        if name_key(name) in unseen:
            unseen.remove(name_key(name))
        elif name and name not in own and name_key(name) not in reserved:
            own[name] = column
        elif column.astype(TEXT).fillna("").ne("").any():
            own[f"{name or 'column'}_{number}"] = column
    return pd.DataFrame(own, index=part.original.index).reset_index(drop=True)


def _is_dragged(
    records: pd.DataFrame, point: pd.DataFrame, checksums: pd.Series[str]
) -> pd.Series[bool]:
    """Find the rows whose geometry was moved or added, so that `lat` and `lon` are out of date.

    Where the two disagree, the geometry counts unless it is still the position that was written.
    """
    agrees = (records[["lat", "lon"]] - point).abs().le(_SAME_POINT).all(axis=1)
    dragged = point["lat"].notna() & ~agrees
    disputed = dragged & records["lat"].notna() & records["record"].ne("")
    rows = records.assign(lat=point["lat"], lon=point["lon"])[disputed]
    if len(rows):
        stamps = checksums[rows.index]
        as_written = _is_checksum(stamps) & ~_changes(rows, stamps)["position"]
        # An archive without checksums still has the imported position in each record's digest.
        ids = given_ids(rows)
        as_written |= stamps.eq("") & rows["record"].eq(record_digests(rows, ids))
        # Only a move that shows in the checksum can tell the columns from the geometry.
        edited = _changes(records.loc[rows.index], stamps)["position"] | stamps.eq("")
        dragged[rows.index[as_written & edited]] = False
    return dragged


def _is_checksum(cells: pd.Series[str]) -> pd.Series[bool]:
    return cells.str.fullmatch(f"c[0-9a-f]{{{4 * len(_CORRECTABLE)}}}")


def _changes(records: pd.DataFrame, checksums: pd.Series[str]) -> pd.DataFrame:
    """Return for each record and field whether the value differs from what its checksum holds."""
    changed = pd.DataFrame(False, index=records.index, columns=list(_CORRECTABLE))
    if (stamped := _is_checksum(checksums)).any():
        digits = bytes.fromhex("".join(checksums[stamped].str[1:].tolist()))
        written = np.frombuffer(digits, ">u2").reshape(-1, len(_CORRECTABLE))
        changed.loc[stamped] = written != _field_hashes(records[stamped])
    return changed


def _checksums(records: pd.DataFrame) -> pd.Series[str]:
    digits, width = _field_hashes(records).tobytes().hex(), 4 * len(_CORRECTABLE)
    cells = ["c" + digits[start : start + width] for start in range(0, len(digits), width)]
    return pd.Series(cells, index=records.index, dtype=TEXT)


def _field_hashes(records: pd.DataFrame) -> NDArray[np.uint16]:
    """Return 16 bits for each record and field.

    A position counts to five decimals, about a metre, because spreadsheets drop further ones.
    """
    steps = np.nan_to_num(records[["lat", "lon"]].to_numpy(float)).clip(-360, 360) * 1e5
    hashes = {"position": np.round(steps).astype(np.int64) @ [40_503, 1] % 65_521}
    for name in _CORRECTABLE[1:]:
        cells = records[name].astype(TEXT).fillna("")
        if name == "date":
            cells += records["year"].astype(TEXT).fillna("")
        codes, values = cells.factorize()
        crcs = [zlib.crc32(str(value).encode()) & 0xFFFF for value in values.tolist()]
        hashes[name] = np.array(crcs, np.int64)[codes]
    return np.column_stack(list(hashes.values())).astype(">u2")


def _replace_layer(table: pd.DataFrame, path: Path, layer: str) -> None:
    """Rewrite one layer in a copy of a GeoPackage, which keeps its other layers and styles."""
    import pyogrio

    journal = path.with_name(f"{path.name}-wal")
    if journal.exists() and journal.stat().st_size:
        raise ArchiveError(f"{path} has changes that a GIS still holds open: close it there first.")
    with replacing(path) as scratch:
        shutil.copyfile(path, scratch)
        try:
            pyogrio.write_dataframe(
                as_features(table), scratch, layer, "GPKG", geometry_type="Point", use_arrow=True
            )
            # GDAL can meet a full disk without saying so.
            complete = len(pyogrio.read_bounds(scratch, layer)[0]) == len(table)
            complete &= len(pyogrio.list_layers(scratch)) == len(pyogrio.list_layers(path))
        except RuntimeError as error:
            raise OSError(str(error)) from error
        if not complete:
            raise OSError("the copy is incomplete, perhaps because the disk is full")
