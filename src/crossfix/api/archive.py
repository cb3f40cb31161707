"""Import exports and services into one archive."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import pandas as pd

from crossfix.archive import store
from crossfix.archive.duplicates import mark_duplicates
from crossfix.archive.labels import Meanings
from crossfix.archive.merge import MAY_HAVE_MOVED, follow_corrections, merge, slot_keys
from crossfix.archive.records import (
    SHIFTED,
    SWAPPED,
    ImportOptions,
    source_records,
)
from crossfix.archive.sources import Source, is_address, read_sources, rebased
from crossfix.errors import ArchiveError, PositionError
from crossfix.files import check_format, is_among, together
from crossfix.geo import parse_distance
from crossfix.geo.regions import join, read_regions, us_states
from crossfix.tables import write_table
from crossfix.tables.position_columns import parse_crs
from crossfix.work import log

_CONFLICTS_SHOWN = 5  # This many of each kind get a warning. The list on disk has them all.


@dataclass(frozen=True, kw_only=True)
class Funnel:
    """Where every row of an import went.

    `read` is `refused` + `repeated` + `written`. `written` is `duplicates` + `usable` +
    `rejected` + `pending`. The other counts overlap those.

    Attributes:
        output: The archive.
        refused_list: The table of the refused and the repeated rows, with the reasons.
        conflict_list: The table of conflicts and moved ids. It exists only if there are any.
        read: The rows of all sources.
        refused: The rows that are no record with a position.
        repeated: The rows whose record is in a later source too.
        written: The records in the archive.
        duplicates: The records that are marked as repeating another.
        rejected: The other records that are rejected.
        pending: The other records that await a decision.
        usable: The other records that are approved.
        swapped: The records whose latitude and longitude were swapped back.
        shifted: The records whose columns were shifted back.
        snapped: The records just outside a region that were given to it.
        outside: The records in no region.
        conflicts: The records for which rows state different values.
        moved: The new records whose id an earlier record has at another position.
    """

    output: Path
    refused_list: Path
    conflict_list: Path
    read: int
    refused: int
    repeated: int
    written: int
    duplicates: int
    rejected: int
    pending: int
    usable: int
    swapped: int
    shifted: int
    snapped: int
    outside: int
    conflicts: int
    moved: int


def import_archive(
    sources: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    regions: str | Path | None = None,
    meanings: str | Path | None = None,
    attachments: str | Path | None = None,
    thin: str | float | None = None,
    day_first: bool | None = None,
    crs: str | None = None,
    replace: bool = False,
) -> Funnel:
    """Merge tables, vector files, earlier archives and ArcGIS layers into one archive.

    An existing archive keeps the values that the sources lack, and whatever a person added to it
    or corrected in it. Rows that are left out are listed beside it in NAME.refused.csv, and values
    that disagree in NAME.conflicts.csv.

    Args:
        sources: Files, or addresses of ArcGIS layers. A later one updates an earlier one.
        output: The archive, as .parquet, .csv, .geojson or .gpkg.
        regions: A vector file whose polygons are used in place of the US states.
        meanings: A table of `field`, `value` and `meaning` that explains codes and columns.
        attachments: A folder into which the pictures of ArcGIS layers are downloaded.
        thin: A radius such as "10m". Records this close to another are marked as duplicates.
        day_first: Whether 01/02/2024 is 1 February. By default the column must prove the order.
        crs: The projection, such as "EPSG:3857", of coordinates that are not degrees.
        replace: Whether to start afresh, whatever an `output` that is not a source holds.

    Returns:
        The counts of where the rows went, and the paths of the files.

    Raises:
        ArchiveError: No row is usable, or `output` would lose records.
        TableError: A file cannot be read.
        ServiceError: An ArcGIS server cannot be reached, or refuses a request.
        PositionError: `thin` is no distance, or `crs` is no projection.
        OutputError: `output` cannot be written.
    """
    sources = [sources] if isinstance(sources, str | Path) else list(sources)
    output = Path(output)
    check_format(output, store.FORMATS)
    refused_list = output.with_name(f"{output.stem}.refused.csv")
    conflict_list = output.with_name(f"{output.stem}.conflicts.csv")
    radius = parse_distance(thin) if isinstance(thin, str) else thin
    if radius is not None and not radius >= 0:
        raise PositionError(f"{thin} is not a radius: give a distance such as 10m.")
    if crs:
        parse_crs(crs)
    inputs = [path for path in (*sources, regions, meanings) if path and not is_address(path)]
    for companion in refused_list, conflict_list:
        if is_among(companion, inputs):
            raise ArchiveError(f"{companion} would be overwritten: choose another output name.")
    existing = _existing_archive(output, is_input=is_among(output, inputs), replace=replace)
    options = ImportOptions(
        regions=read_regions(Path(regions)) if regions else us_states(),
        meanings=Meanings(Path(meanings) if meanings else None),
        day_first=day_first,
        crs=crs,
    )

    downloads = Path(attachments) if attachments else None
    read = read_sources(sources, options.meanings, downloads, output)
    tables = list(_record_tables(read, output, existing, options))
    # Archives come first, so that an export updates them in whatever order they were named.
    tables.sort(key=lambda table: not table["is_stored"].any())
    if not any(map(len, tables)):
        raise ArchiveError("The sources hold no rows: give a table or a layer with records.")
    refused = pd.concat([table[table["problem"].ne("")] for table in tables])
    accepted = [table[table["problem"].eq("")] for table in tables]
    if existing:
        accepted = [follow_corrections(table, existing.records) for table in accepted]
    if existing and not is_among(output, sources):
        _check_nothing_is_lost(output, existing.records, accepted)
        accepted.insert(0, existing.records.assign(is_stored=True, is_counted=False))
    if not any(map(len, accepted)):
        source, line, reason = refused.iloc[0][["source", "line", "problem"]]
        raise ArchiveError(f"No row has a usable position. {source}, line {line}: {reason}")

    archive, repeated, conflicts = merge(accepted)
    repeated = repeated[repeated["is_counted"]]
    archive = _with_states(archive, options.regions, everywhere=bool(regions))
    output.parent.mkdir(parents=True, exist_ok=True)
    archive = mark_duplicates(archive, output.parent, radius)
    left_out = pd.concat([refused, repeated])[["source", "line", "id", "problem"]]
    with together(output, obsolete=[conflict_list]):
        write_table(left_out.rename(columns={"problem": "reason"}), refused_list)
        if len(conflicts):
            write_table(conflicts, conflict_list)
        _write(archive, output, existing)

    is_move = conflicts["note"].str.startswith(MAY_HAVE_MOVED)
    for kind in conflicts[~is_move], conflicts[is_move]:
        _warn_of_conflicts(kind, conflict_list)
    statuses = archive["status"][archive["duplicate_of"].eq("")]
    return Funnel(
        output=output,
        refused_list=refused_list,
        conflict_list=conflict_list,
        read=sum(map(len, tables)),
        refused=len(refused),
        repeated=len(repeated),
        written=len(archive),
        duplicates=len(archive) - len(statuses),
        rejected=int(statuses.eq("rejected").sum()),
        pending=int((~statuses.isin(["approved", "rejected"])).sum()),
        usable=int(statuses.eq("approved").sum()),
        swapped=int(archive["repairs"].str.contains(SWAPPED).sum()),
        shifted=int(archive["repairs"].str.contains(SHIFTED).sum()),
        snapped=int(archive["snapped_m"].ne("").sum()),
        outside=int(archive["state"].eq("").sum()),
        conflicts=conflicts["id"][~is_move].nunique(),
        moved=int(is_move.sum()),
    )


def _existing_archive(output: Path, *, is_input: bool, replace: bool) -> store.StoredArchive | None:
    """Read what `output` must keep. An input that is no archive is never replaced."""
    if not output.exists() or (replace and not is_input):
        return None
    if (existing := store.read_for_update(output)) is None:
        remedy = "choose another output name" + ("" if is_input else ", or add --replace")
        raise ArchiveError(f"{output} exists and is not an archive: {remedy}.")
    if len(unclear := existing.records["id"][existing.records["unclear_date"]]):
        raise ArchiveError(
            f"{output} has a date that an update would lose, at the id {unclear.iloc[0]}: write it "
            "like 2024-01-31."
        )
    return existing


def _record_tables(
    sources: Iterator[Source],
    output: Path,
    existing: store.StoredArchive | None,
    options: ImportOptions,
) -> Iterator[pd.DataFrame]:
    """Yield the records of each source, with image paths that start from the output's folder."""
    for name, folder, table in sources:
        is_stored = table is None or store.is_archive(table)
        if table is None:
            assert existing, "an output that is also a source has been read"
            rows = existing.records.assign(problem="")
        elif is_stored:
            rows = store.archive_records(table, folder / name).assign(problem="")
        else:
            rows = source_records(table, name, options)
        images = rebased(rows["image"], folder, output.parent)
        yield rows.assign(image=images, is_stored=is_stored, is_counted=True)


def _check_nothing_is_lost(output: Path, held: pd.DataFrame, tables: list[pd.DataFrame]) -> None:
    lost = slot_keys(held)
    for table in tables:
        lost = lost.difference(slot_keys(table), sort=False)
    if len(lost):
        raise ArchiveError(
            f"{output} holds records that these sources lack ({len(lost):,}): name it as a source "
            "too to keep them, or add --replace."
        )


def _with_states(
    archive: pd.DataFrame, regions: gpd.GeoDataFrame, *, everywhere: bool
) -> pd.DataFrame:
    """Fill in the region of the records that need it, unless a person has corrected it."""
    rows = archive[(archive["needs_state"] | everywhere) & ~store.is_corrected(archive, "state")]
    found = join(rows["lat"], rows["lon"], regions).set_axis(rows.index)
    metres = found["metres"].round().astype(int).astype(str).where(found["metres"] > 0, "")
    archive.loc[rows.index, "state"] = found["code"]
    archive.loc[rows.index, "snapped_m"] = metres
    return archive


def _write(archive: pd.DataFrame, output: Path, existing: store.StoredArchive | None) -> None:
    """Write the archive with the columns and layers that its user added."""
    if existing is None:
        return store.write_archive(archive, output)
    slots = pd.MultiIndex.from_frame(archive[["record", "occurrence"]])
    own_columns = existing.own_columns.set_axis(slot_keys(existing.records)).reindex(slots)
    return store.write_archive(archive, output, own_columns.set_axis(archive.index), existing.layer)


def _warn_of_conflicts(conflicts: pd.DataFrame, conflict_list: Path) -> None:
    for row in conflicts.head(_CONFLICTS_SHOWN).itertuples():
        log.warning(
            "Conflict for id %s: the %s is %r in %s, line %s, but %r in %s, line %s. %s",
            row.id, row.field, row.value, row.source, row.line,
            row.other_value, row.other_source, row.other_line, row.note,
        )  # fmt: skip
    if (more := len(conflicts) - _CONFLICTS_SHOWN) > 0:
        log.warning("%s lists %s more like these.", conflict_list, f"{more:,}")
