"""Chart and map an archive."""

from collections.abc import Sequence
from pathlib import Path

from crossfix.archive.store import read_archive
from crossfix.errors import ArchiveError, CrossfixError
from crossfix.geo.regions import read_regions
from crossfix.report.longitudinal.page import Report, write
from crossfix.report.longitudinal.publish import check_folder
from crossfix.report.longitudinal.raters import read_ratings
from crossfix.report.longitudinal.results import read_results
from crossfix.report.longitudinal.study import SYNTHETIC, Study, choose


def write_report(
    archive: str | Path,
    output: str | Path,
    *,
    results: str | Path | None = None,
    system: str | None = None,
    scores: str | Path | Sequence[str | Path] = (),
    indicators: str | Path | None = None,
    regions: str | Path | None = None,
    all_records: bool = False,
    title: str | None = None,
) -> Report:
    """Write index.html into the folder `output`, with each figure as PNG, SVG and CSV.

    `results` is a file from `Evaluation.save`, and `system` the one of its systems to break down.
    `scores` are tables of indicator scores, the first being the reference for the others.
    Only approved records that are no duplicates count, unless `all_records` is set.
    """
    if system and not results:
        raise CrossfixError("--system chooses among results, and there are none: add --results.")
    if indicators and not scores:
        raise CrossfixError("--indicators describes scores, and there are none: add --scores.")
    rated = [Path(one) for one in ([scores] if isinstance(scores, str | Path) else scores)]
    check_folder(Path(output))
    records = read_archive(archive)
    if records.empty:
        raise ArchiveError(f"{archive} has no records: import some first.")
    chosen, left_out = choose(records, everything=all_records)
    if chosen.empty:
        raise ArchiveError(
            f"{archive} has no approved record that is not a duplicate: add --all to report on "
            "every record."
        )
    study = Study.of(
        chosen,
        read_regions(Path(regions)) if regions else None,
        read_results(Path(results), records, system) if results else None,
        read_ratings(rated, records, Path(indicators) if indicators else None) if rated else None,
    )
    return write(
        study,
        Path(output),
        left_out=left_out,
        title=title or "Disaster photos over the years",
        synthetic=bool(records["id"].str.startswith(SYNTHETIC).any()),
    )
