"""Pair an archive's photos with the street and aerial imagery at their positions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossfix.archive.pairing import DETAILS, Cells, Folder, reasons_to_leave_out
from crossfix.archive.store import read_archive
from crossfix.errors import ArchiveError, PositionError, ServiceError
from crossfix.files import together
from crossfix.geo import Position, parse_distance
from crossfix.sources.names import lasting_name
from crossfix.sources.nearby import AerialNearby, Spot, StreetNearby
from crossfix.sources.picture import ImageryFilter
from crossfix.tables import write_table
from crossfix.work import each, in_threads, progress

MAX_WITHIN = 200.0  # metres

_BATCH = 200  # records listed at a time
_AT_ONCE = 16  # downloads
_GROUPS = ["year", "date", "hazard", "lifeline", "damage", "incident", "state", "precision"]


@dataclass(frozen=True, kw_only=True)
class Pairing:
    table: Path
    unpaired_list: Path
    records: int  # in the archive
    complete: int  # rows with every kind of imagery that was asked for
    partial: int  # rows that lack one; they are in both files
    reasons: dict[str, int]  # how often each was given, the commonest first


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
    """Write triplets.csv, unpaired.csv and the pictures into `output`. Run it again to resume.

    A street image lies `within` that distance of its photo. `credit` and `licence` are for aerial
    imagery that names none. A service that is named learns the records' positions.
    """
    if not street and not aerial:
        raise ArchiveError("There is no imagery to pair with: give --street, --aerial or both.")
    if (reach := parse_distance(str(within))) > MAX_WITHIN:
        raise PositionError(f"{reach:g} m away is another place: give up to {MAX_WITHIN:g} m.")
    filters = ImageryFilter(
        ground_size=parse_distance(str(ground_size)), credit=credit, licence=licence
    )
    records, folder = read_archive(archive), Folder(Path(output))
    sources: dict[str, tuple[StreetNearby | AerialNearby, str]] = {}
    if street:
        sources["street"] = StreetNearby(street, reach), f"{lasting_name(street)} {reach}"
    if aerial:
        question = f"{lasting_name(aerial)} {filters.ground_size} {credit} {licence}"
        sources["aerial"] = AerialNearby(aerial, filters), question
    folder.claim()

    reasons = reasons_to_leave_out(records).to_frame("photo")
    rows = records[reasons["photo"].eq("")].sort_values(["lat", "lon"])
    copies = each(lambda cell: folder.photo(Path(archive), cell), list(rows["image"]), "Photos")
    photos = _frame(list(copies), rows.index, ["photo"])
    reasons.loc[rows.index, "photo"] = photos.pop("reason")
    rows = rows.join(photos)[photos["photo"].ne("")]
    for role, (nearby, question) in sources.items():
        cells = _references(folder, role, nearby, question, _spots(rows))
        columns = [role, *(f"{role}_{name}" for name in DETAILS), *["heading"] * (role == "street")]
        found = _frame(list(progress(cells, len(rows), f"Pairing {role}")), rows.index, columns)
        failed = found["reason"][found["reason"].str.startswith("unreadable")]
        if len(failed) and found[role].eq("").all():
            raise ServiceError(f"Every attempt ended in {failed.iloc[0]}")
        reasons[role] = found.pop("reason").reindex(records.index, fill_value="")
        rows = rows.join(found)
    return _written(folder.path, records, rows, reasons, list(sources))


def _spots(rows: pd.DataFrame) -> list[Spot]:
    """A record that has only a year counts from that year's start."""
    years = (rows["year"].astype("string") + "-01-01").fillna("")
    days = rows["date"].str[:10].where(rows["date"].ne(""), years)
    return [
        Spot(Position(lat=lat, lon=lon), day)
        for lat, lon, day in zip(rows["lat"], rows["lon"], days, strict=True)
    ]


def _references(
    folder: Folder,
    role: str,
    nearby: StreetNearby | AerialNearby,
    question: str,
    spots: Sequence[Spot],
) -> Iterator[Cells]:
    size = _BATCH if role == "street" else len(spots) + 1
    served: list[Spot] = []  # listed again, to tell a picture that fails from a service that does
    for start in range(0, len(spots), size):
        batch = spots[start : start + size]
        known = {spot: folder.recall(role, question, spot) or {} for spot in batch}
        new = [spot for spot, cells in known.items() if not cells]
        served = [*served, *(spot for spot in batch if known[spot])][-3:]
        jobs = zip(new, nearby.choices(new + served) if new else [], strict=False)
        made = in_threads(
            lambda job: folder.reference(role, question, *job), jobs, _AT_ONCE, ahead=4 * _AT_ONCE
        )
        for spot in batch:
            known[spot] = known[spot] or next(made)
            served += [spot] * (role in known[spot])
            yield known[spot]


def _frame(cells: list[Cells], index: "pd.Index[int]", columns: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(cells, index, [*columns, "reason"], dtype=object)
    return table.astype("string").fillna("")


def _written(
    folder: Path, records: pd.DataFrame, rows: pd.DataFrame, reasons: pd.DataFrame, roles: list[str]
) -> Pairing:
    table, unpaired_list = folder / "triplets.csv", folder / "unpaired.csv"
    has = rows[roles].ne("")
    rows = rows[has.any(axis=1)].sort_index()
    given = pd.concat([column[column.ne("")] for _, column in reasons.items()])
    given = given.sort_index(kind="stable")
    words = given.astype("string").str.extract(r"(?s)(?P<reason>[^:]*)(?:: )?(?P<detail>.*)")
    unpaired = words.join(records[["id", "lat", "lon"]])
    unpaired["in_triplets"] = ["yes" if at in rows.index else "no" for at in unpaired.index]
    unpaired = unpaired[["id", "lat", "lon", "in_triplets", "reason", "detail"]]
    if rows.empty:
        write_table(unpaired, unpaired_list)
        raise ArchiveError(f"No record could be paired: see the reasons in {unpaired_list}.")
    first = ["id", "photo", "street", "aerial", "lat", "lon", "heading", *_GROUPS]
    details = [f"{role}_{name}" for role in roles for name in DETAILS]
    with together(table):
        write_table(rows.reindex(columns=first + details), table)
        write_table(unpaired, unpaired_list)
    return Pairing(
        table=table,
        unpaired_list=unpaired_list,
        records=len(records),
        complete=(complete := int(has.all(axis=1).sum())),
        partial=len(rows) - complete,
        reasons={str(name): count for name, count in words["reason"].value_counts().items()},
    )
