"""Import exports and services into one archive."""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import pandas as pd

from crossfix.archive.columns import Columns
from crossfix.archive.duplicates import mark_duplicates
from crossfix.archive.funnel import Funnel
from crossfix.archive.meanings import Meanings
from crossfix.archive.merge import merge
from crossfix.archive.records import SHIFTED, SWAPPED, records
from crossfix.archive.sources import is_address, read_sources, rebased
from crossfix.archive.store import FORMATS, as_archive, is_archive, read_archive, write_archive
from crossfix.errors import ArchiveError, CrossfixError, PositionError
from crossfix.files import check_format, together
from crossfix.geo import parse_distance
from crossfix.geo.regions import join, read_regions, us_states
from crossfix.tables import write_table


def import_archive(
    sources: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    regions: str | Path | None = None,
    meanings: str | Path | None = None,
    attachments: str | Path | None = None,
    thin: str | float | None = None,
    day_first: bool | None = None,
    replace: bool = False,
) -> Funnel:
    """Merge tables, vector files, earlier archives and ArcGIS layers into `output`.

    Rows left out are listed beside it in NAME.refused.csv. `attachments` is a folder for the
    layers' pictures, and `thin` a radius. Only with `replace` may `output` lose records.
    """
    sources = [sources] if isinstance(sources, str | Path) else list(sources)
    output = Path(output)
    refused_list = output.with_name(f"{output.stem}.refused.csv")
    check_format(output, FORMATS)
    radius = parse_distance(thin) if isinstance(thin, str) else thin
    if radius is not None and not radius >= 0:
        raise PositionError(f"{thin} is not a radius: give a distance such as 10m.")
    inputs = [Path(each) for each in (*sources, regions, meanings) if each and not is_address(each)]
    held = _held(output, refused_list, inputs, replace)
    outlines = read_regions(Path(regions)) if regions else us_states()
    known = Meanings(Path(meanings) if meanings else None)
    downloads = Path(attachments) if attachments else None

    archives: list[pd.DataFrame] = []
    fresh: list[pd.DataFrame] = []
    for name, folder, table in read_sources(sources, known, downloads):
        if is_archive(table):
            rows, into = as_archive(table, folder / name).assign(problem=""), archives
        else:
            columns, into = Columns(table.reset_index(drop=True), known.columns), fresh
            rows = records(
                columns, name, table.index, regions=outlines, meanings=known, day_first=day_first
            )
        if into is fresh or regions:
            rows = _with_states(rows, outlines)
        into.append(rows.assign(image=rebased(rows["image"], folder, output.parent)))

    tables = archives + fresh  # so that a source updates the archive, in whatever order given
    if not any(map(len, tables)):
        raise ArchiveError("The sources hold no rows: give a table or a layer with records.")
    refused = pd.concat([table[table["problem"].ne("")] for table in tables])
    archive, repeated = merge([table[table["problem"].eq("")] for table in tables])
    if lost := int((~held.isin(archive["record"])).sum()):
        raise ArchiveError(
            f"{output} holds records that these sources lack ({lost:,}): name it as a source too "
            "to keep them, or add --replace."
        )
    left_out = pd.concat([refused, repeated])[["source", "line", "id", "problem"]]
    left_out = left_out.rename(columns={"problem": "reason"})
    if archive.empty:
        where, line, _, reason = left_out.iloc[0]
        raise ArchiveError(f"No row has a usable position. {where}, line {line}: {reason}")
    output.parent.mkdir(parents=True, exist_ok=True)
    archive = mark_duplicates(archive, output.parent, radius)
    with together(output):
        write_table(left_out, refused_list)
        write_archive(archive, output)

    statuses = archive["status"][archive["duplicate_of"].eq("")]
    return Funnel(
        output=output,
        refused_list=refused_list,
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
    )


def _with_states(rows: pd.DataFrame, regions: gpd.GeoDataFrame) -> pd.DataFrame:
    found = join(rows["lat"], rows["lon"], regions).set_axis(rows.index)
    metres = found["metres"].round().astype(int).astype(str).where(found["metres"] > 0, "")
    return rows.assign(state=found["code"], snapped_m=metres)


def _held(output: Path, refused_list: Path, inputs: list[Path], replace: bool) -> "pd.Series[str]":
    """The records that `output` must not lose. An input that is no archive is never replaced."""
    resolved = [path.resolve() for path in inputs]
    if refused_list.resolve() in resolved:
        raise ArchiveError(f"{refused_list} would be overwritten: choose another output name.")
    is_input = output.resolve() in resolved
    if not output.exists() or (replace and not is_input):
        return pd.Series([], dtype=str)
    try:
        return read_archive(output)["record"]
    except CrossfixError:
        remedy = "choose another output name" + ("" if is_input else ", or add --replace")
        raise ArchiveError(
            f"{output} exists and is not an archive that this version can read: {remedy}."
        ) from None
