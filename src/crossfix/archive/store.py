"""The archive on disk, as GeoParquet, CSV, GeoJSON or GeoPackage."""

from pathlib import Path

import pandas as pd

from crossfix.errors import ArchiveError
from crossfix.files import replacing
from crossfix.tables import numbers, read_table, write_table
from crossfix.tables.dates import dates, iso

FORMAT = 1
FORMATS = (".parquet", ".csv", ".geojson", ".gpkg")
COLUMNS = (
    "id", "lat", "lon", "state", "year", "status", "hazard", "lifeline", "duplicate_of", "repairs",
    "date", "hazard_evidence", "damage", "precision", "tags", "incident", "removal_reason",
    "duplicate_by", "snapped_m", "image", "source", "line", "record",
)  # fmt: skip


def read_archive(path: str | Path) -> pd.DataFrame:
    """An archive's `COLUMNS`: text, but for float `lat` and `lon` and Int64 `year` and `line`."""
    return as_archive(read_table(Path(path), expected=COLUMNS), Path(path))


def is_archive(table: pd.DataFrame) -> bool:
    return {"format", "duplicate_of", "repairs"} <= set(table.columns)


def as_archive(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The table of text that was read from `path`, checked and typed."""
    if not is_archive(table):
        raise ArchiveError(f"{path} is not an archive: run crossfix archive import on it first.")
    if numbers(table["format"]).min() > FORMAT:
        raise ArchiveError(f"{path} was written by a later crossfix: upgrade crossfix to read it.")
    if missing := [name for name in COLUMNS[:10] if name not in table]:
        raise ArchiveError(f"{path} has lost its column {missing[0]}: import the sources again.")
    table = table.reindex(columns=COLUMNS, fill_value="")
    lat, lon = numbers(table["lat"]), numbers(table["lon"])
    if (lost := ~(lat.abs().le(90) & lon.abs().le(180))).any():
        raise ArchiveError(f"{path}, line {lost.idxmax()}, has no valid position: correct it.")
    return table.assign(
        record=table["record"].where(table["record"].ne(""), table["id"]),
        lat=lat,
        lon=lon,
        year=numbers(table["year"]).round().astype("Int64"),
        line=numbers(table["line"]).round().astype("Int64"),
        date=iso(dates(table["date"])["date"]),
    ).reset_index(drop=True)


def write_archive(archive: pd.DataFrame, path: Path) -> None:
    """A failure leaves any earlier file as it was."""
    table = archive.reindex(columns=COLUMNS, fill_value="").assign(format=FORMAT)
    if path.suffix.lower() != ".parquet":
        write_table(table, path, FORMATS)
        return

    import geopandas as gpd

    points = gpd.points_from_xy(table["lon"], table["lat"], crs="EPSG:4326")
    with replacing(path) as scratch:
        gpd.GeoDataFrame(table, geometry=points).to_parquet(scratch, index=False)
