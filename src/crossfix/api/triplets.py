"""Pair an archive's photos with the street and aerial imagery at their positions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossfix.archive.pairing import Cells, TripletFolder, detail_columns, reasons_to_leave_out
from crossfix.archive.store import read_archive
from crossfix.errors import ArchiveError, PositionError, ServiceError
from crossfix.files import together
from crossfix.geo import Position, parse_distance
from crossfix.sources.names import lasting_name
from crossfix.sources.nearby import AerialNearby, Spot, StreetNearby
from crossfix.sources.picture import ImageryFilter
from crossfix.tables import write_table
from crossfix.work import in_threads, parallel_map, progress

MAX_WITHIN = 200.0  # A street image may lie at most this many metres from its photo.

_BATCH = 200  # Street imagery is listed for this many records at a time.
_AT_ONCE = 16  # This many downloads run side by side.
_GROUPS = ["year", "date", "hazard", "lifeline", "damage", "incident", "state", "precision"]


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """What pairing an archive with imagery gave.

    Attributes:
        table: The triplets, as a CSV file.
        unpaired_list: The table of what could not be paired, with the reasons.
        records: The number of records in the archive.
        complete: The rows with every kind of imagery that was asked for.
        partial: The rows that lack one kind. They are in both files.
        reasons: How often each reason was given, with the commonest first.
    """

    table: Path
    unpaired_list: Path
    records: int
    complete: int
    partial: int
    reasons: dict[str, int]


def make_triplets(
    archive: str | Path,
    output: str | Path,
    *,
    street: str | Path | None = None,
    aerial: str | Path | None = None,
    within: float | str = 50,
    ground_size: float | str = 100,
    credit: str = "",
    licence: str = "",
) -> Pairing:
    """Pair each approved photo of an archive with the imagery at its position.

    Run it again to resume. A service that is named learns the records' positions.

    Args:
        archive: What `import_archive` wrote.
        output: The folder for triplets.csv, unpaired.csv and the pictures.
        street: "mapillary", "panoramax", a Panoramax instance's address, or a table or folder.
        aerial: "naip", a tile template, a COG's address, a raster file, or a table or folder.
        within: The furthest that a street image may be from its photo, up to 200 m.
        ground_size: The side of an aerial tile.
        credit: The credit for aerial imagery that names none.
        licence: The licence for aerial imagery that names none.

    Returns:
        The paths of the two tables, and their counts.

    Raises:
        ArchiveError: No imagery is named, the file is no archive, or no record can be paired.
        PositionError: A distance is not understood, or is too large.
        ServiceError: A service cannot be reached, or every picture from it is unreadable.
        OutputError: `output` holds something else, or cannot be written.
    """
    if not street and not aerial:
        raise ArchiveError("There is no imagery to pair with: give --street, --aerial or both.")
    if (reach := parse_distance(str(within))) > MAX_WITHIN:
        raise PositionError(f"{reach:g} m away is another place: give up to {MAX_WITHIN:g} m.")
    filters = ImageryFilter(
        ground_size=parse_distance(str(ground_size)), credit=credit, licence=licence
    )
    records, folder = read_archive(archive), TripletFolder(Path(output))
    sources: dict[str, tuple[StreetNearby | AerialNearby, str]] = {}
    if street:
        sources["street"] = StreetNearby(street, reach), f"{lasting_name(street)} {reach}"
    if aerial:
        query = f"{lasting_name(aerial)} {filters.ground_size} {credit} {licence}"
        sources["aerial"] = AerialNearby(aerial, filters), query
    folder.create()

    reasons = reasons_to_leave_out(records).to_frame("photo")
    rows = records[reasons["photo"].eq("")].sort_values(["lat", "lon"])
    copies = parallel_map(
        lambda cell: folder.copy_photo(Path(archive), cell), list(rows["image"]), "Photos"
    )
    photos = _frame(list(copies), rows.index, ["photo"])
    reasons.loc[rows.index, "photo"] = photos.pop("reason")
    rows = rows.join(photos)[photos["photo"].ne("")]
    for role, (nearby, query) in sources.items():
        cells = _references(folder, role, nearby, query, _spots(rows))
        columns = [role, *detail_columns(role)]
        if role == "street":
            columns.append("heading")
        found = _frame(list(progress(cells, len(rows), f"Pairing {role}")), rows.index, columns)
        failed = found["reason"][found["reason"].str.startswith("unreadable")]
        if len(failed) and found[role].eq("").all():
            raise ServiceError(f"Every attempt ended in {failed.iloc[0]}")
        reasons[role] = found.pop("reason").reindex(records.index, fill_value="")
        rows = rows.join(found)
    return _write_tables(folder.path, records, rows, reasons, list(sources))


def _spots(rows: pd.DataFrame) -> list[Spot]:
    """Return each record's position and day. A year alone stands for its first day."""
    years = (rows["year"].astype("string") + "-01-01").fillna("")
    days = rows["date"].str[:10].where(rows["date"].ne(""), years)
    return [
        Spot(Position(lat=lat, lon=lon), day)
        for lat, lon, day in zip(rows["lat"], rows["lon"], days, strict=True)
    ]


def _references(
    folder: TripletFolder,
    role: str,
    nearby: StreetNearby | AerialNearby,
    query: str,
    spots: Sequence[Spot],
) -> Iterator[Cells]:
    """Yield the cells of the street or aerial picture for each spot, in order."""
    size = _BATCH if role == "street" else len(spots) + 1
    # A few spots that had imagery are listed again, to tell a failed picture from a failed service.
    served: list[Spot] = []
    for start in range(0, len(spots), size):
        batch = spots[start : start + size]
        known = {spot: folder.cached(role, query, spot) or {} for spot in batch}
        new = [spot for spot, cells in known.items() if not cells]
        served = [*served, *(spot for spot in batch if known[spot])][-3:]
        jobs = zip(new, nearby.choices(new + served) if new else [], strict=False)
        made = in_threads(
            lambda job: folder.copy_reference(role, query, *job), jobs, _AT_ONCE, ahead=4 * _AT_ONCE
        )
        for spot in batch:
            known[spot] = known[spot] or next(made)
            if role in known[spot]:
                served.append(spot)
            yield known[spot]


def _frame(cells: list[Cells], index: pd.Index[int], columns: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(cells, index, [*columns, "reason"], dtype=object)
    return table.astype("string").fillna("")


def _write_tables(
    folder: Path, records: pd.DataFrame, rows: pd.DataFrame, reasons: pd.DataFrame, roles: list[str]
) -> Pairing:
    """Write triplets.csv and unpaired.csv, and count their rows."""
    table, unpaired_list = folder / "triplets.csv", folder / "unpaired.csv"
    has_imagery = rows[roles].ne("")
    rows = rows[has_imagery.any(axis=1)].sort_index()
    given = pd.concat([column[column.ne("")] for _, column in reasons.items()])
    given = given.sort_index(kind="stable")
    words = given.astype("string").str.extract(r"(?s)(?P<reason>[^:]*)(?:: )?(?P<detail>.*)")
    unpaired = words.join(records[["id", "lat", "lon"]])
    unpaired["in_triplets"] = ["yes" if row in rows.index else "no" for row in unpaired.index]
    unpaired = unpaired[["id", "lat", "lon", "in_triplets", "reason", "detail"]]
    if rows.empty:
        write_table(unpaired, unpaired_list)
        raise ArchiveError(f"No record could be paired: see the reasons in {unpaired_list}.")
    first = ["id", "photo", "street", "aerial", "lat", "lon", "heading", *_GROUPS]
    details = [name for role in roles for name in detail_columns(role)]
    with together(table):
        write_table(rows.reindex(columns=first + details), table)
        write_table(unpaired, unpaired_list)
    return Pairing(
        table=table,
        unpaired_list=unpaired_list,
        records=len(records),
        complete=(complete := int(has_imagery.all(axis=1).sum())),
        partial=len(rows) - complete,
        reasons={str(name): count for name, count in words["reason"].value_counts().items()},
    )
