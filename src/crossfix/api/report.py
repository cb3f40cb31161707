"""Chart and map an archive."""

from collections.abc import Sequence
from pathlib import Path

from crossfix.archive.store import read_archive
from crossfix.errors import ArchiveError, CrossfixError
from crossfix.geo.regions import read_regions
from crossfix.reasoning.indicators import load_indicators
from crossfix.report.longitudinal.inputs import read_ratings, read_results
from crossfix.report.longitudinal.page import Report, check_folder, write_report_folder
from crossfix.report.longitudinal.study import SYNTHETIC, Study, select_records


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
    """Write a page of charts and maps about an archive, with each figure as PNG, SVG and CSV.

    Args:
        archive: The file that `import_archive` wrote.
        output: The folder for index.html and the figures. An earlier report there is replaced.
        results: A file from `Evaluation.save`. It adds recall by year, lifeline and hazard.
        system: The system in `results` to break down. The default is "fused", or else the first.
        scores: Tables of indicator scores. The first is the reference for the others.
        indicators: A table of the indicators, if they are not the built-in 30.
        regions: A vector file of polygons to map instead of the United States.
        all_records: Count rejected, unvetted and duplicate records too.
        title: The heading of the page.

    Returns:
        The paths that were written, the counts of records, and what a person should check.

    Raises:
        ArchiveError: The archive cannot be read, or has no record to report on.
        OutputError: An input or another file would be overwritten, or the folder cannot be written.
        TableError: The results, scores or indicators cannot be read.
        CrossfixError: `system` is given without `results`, or `indicators` without `scores`.
    """
    if system and not results:
        raise CrossfixError("--system chooses among results, and there are none: add --results.")
    if indicators and not scores:
        raise CrossfixError("--indicators describes scores, and there are none: add --scores.")
    score_paths = [Path(path) for path in ([scores] if isinstance(scores, str | Path) else scores)]
    check_folder(Path(output), inputs=[archive, results, *score_paths, indicators, regions])

    records = read_archive(archive)
    if records.empty:
        raise ArchiveError(f"{archive} has no records: import some first.")
    selected, left_out = select_records(records, everything=all_records)
    if selected.empty:
        raise ArchiveError(
            f"{archive} has no approved record that is not a duplicate: add --all to report on "
            "every record."
        )
    study = Study.from_records(
        selected,
        read_regions(Path(regions)) if regions else None,
        read_results(Path(results), records, system) if results else None,
        read_ratings(score_paths, records, load_indicators(indicators)) if score_paths else None,
    )
    return write_report_folder(
        study,
        Path(output),
        left_out=left_out,
        title=title or "Disaster photos over the years",
        synthetic=bool(records["id"].str.startswith(SYNTHETIC).any()),
    )
