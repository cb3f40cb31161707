"""Gather the sections into one page, and write it into a folder with each figure's files."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossfix.errors import OutputError
from crossfix.files import refuse_overwriting, replacing, together, write_text
from crossfix.report.longitudinal import counts, geography, indicator_scores, recall
from crossfix.report.longitudinal.drawing import render
from crossfix.report.longitudinal.exhibits import (
    SMALL_GROUP,
    WEAK_RESULTS,
    Caution,
    Exhibit,
    Section,
)
from crossfix.report.longitudinal.study import UNDATED, Study, category_sizes
from crossfix.report.pages import environment
from crossfix.tables import write_table

PAGE = "index.html"
MANIFEST = ".crossfix-report"  # It lists the files that the next report may replace or remove.

# The sections, in the order of the page.
SECTIONS: tuple[Callable[[Study], Section], ...] = (
    counts.totals_section,
    geography.section,
    counts.yearly_shares_section,
    recall.section,
    indicator_scores.section,
)

_SYNTHETIC_NOTE = (
    "This archive is synthetic: its records and figures say nothing about real disasters."
)


@dataclass(frozen=True)
class Report:
    """A report that has been written.

    Attributes:
        page: The path of index.html.
        files: The paths of the figures and of their numbers.
        records: How many records it covers.
        left_out: How many records it leaves out, by reason.
        cautions: What a person should check, each with a `topic` and a `text`.
    """

    page: Path
    files: tuple[Path, ...]
    records: int
    left_out: Mapping[str, int]
    cautions: tuple[Caution, ...]


def write_report_folder(
    study: Study, folder: Path, *, left_out: Mapping[str, int], title: str, synthetic: bool
) -> Report:
    """Draw every section, and replace any earlier report in `folder` with the result."""
    sections = [make_section(study) for make_section in SECTIONS]
    cautions = [caution for section in sections for caution in section.cautions]
    cautions.sort(key=lambda caution: (caution.topic != WEAK_RESULTS, caution.topic))

    files: dict[str, bytes | pd.DataFrame] = {}
    pictures = {}
    for exhibit in (exhibit for section in sections for exhibit in section.exhibits):
        is_synthetic = synthetic or exhibit.synthetic
        numbers = exhibit.numbers.assign(synthetic=True) if is_synthetic else exhibit.numbers
        files[f"{exhibit.name}.csv"] = numbers
        if exhibit.draw:
            images = render(
                exhibit.draw,
                title=exhibit.title,
                height=exhibit.height,
                footnote=_footnote(exhibit, everything=not left_out),
                stamp="SYNTHETIC DATA" if is_synthetic else "",
            )
            files |= {f"{exhibit.name}.{extension}": image for extension, image in images.items()}
            pictures[exhibit.name] = base64.b64encode(images["svg"]).decode()

    html = environment.get_template("report.html").render(
        title=title,
        note=_SYNTHETIC_NOTE if synthetic else "",
        facts=_headline_facts(study),
        records=len(study.records),
        left_out=left_out,
        sections=[section for section in sections if section.exhibits],
        pictures=pictures,
        cautions=cautions,
        small_group=SMALL_GROUP,
    )
    replace_files(files | {PAGE: html.encode(errors="replace")}, folder)
    paths = tuple(folder / name for name in files)
    return Report(folder / PAGE, paths, len(study.records), left_out, tuple(cautions))


def check_folder(folder: Path, inputs: Sequence[str | Path | None]) -> None:
    """Raise `OutputError`, before the work starts, if a report cannot be written to `folder`.

    An input may have been saved over a file of the earlier report, and would be replaced with it.
    """
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"{folder} is a file: give a folder for the report.")
    _check_replaceable(folder, [PAGE])
    for name in _earlier_files(folder):
        refuse_overwriting(folder / name, inputs)


def replace_files(files: Mapping[str, bytes | pd.DataFrame], folder: Path) -> None:
    """Replace the earlier report's files with these, all or none. Other files are left alone."""
    _check_replaceable(folder, list(files))
    with together(folder / PAGE, obsolete=[folder / name for name in _earlier_files(folder)]):
        write_text(folder / MANIFEST, "\n".join(files))
        for name, content in files.items():
            if isinstance(content, bytes):
                with replacing(folder / name) as scratch:
                    scratch.write_bytes(content)
            else:
                write_table(content, folder / name)


def _earlier_files(folder: Path) -> list[str]:
    """List the files of the report that is in the folder now, with its manifest last."""
    if not (folder / MANIFEST).is_file():
        return []
    listed = (folder / MANIFEST).read_text(encoding="utf-8", errors="replace").splitlines()
    present = {path.name for path in folder.iterdir() if path.is_file()}
    return [*sorted(present.intersection(listed) - {MANIFEST}), MANIFEST]


def _check_replaceable(folder: Path, names: list[str]) -> None:
    earlier = _earlier_files(folder)
    for name in names:
        if name not in earlier and (folder / name).exists():
            raise OutputError(
                f"{folder / name} is not from an earlier report and would be overwritten: "
                "move it, or name another folder."
            )


def _footnote(exhibit: Exhibit, *, everything: bool) -> str:
    """Add which records a figure counts to its footnote, since it may be published on its own."""
    if not exhibit.counts_records:
        return exhibit.footnote
    if everything:
        return f"All records, whatever their status. {exhibit.footnote}"
    return f"Approved records, once each. {exhibit.footnote}"


def _headline_facts(study: Study) -> dict[str, str]:
    """Return the figures at the top of the page, by their captions."""
    records = study.records
    facts = {"Records": f"{len(records):,}"}
    if years := [year for year in category_sizes(records["year"]).index if year != UNDATED]:
        facts["Years"] = years[0] if len(years) == 1 else f"{years[0]}–{years[-1]}"
    if regions := len(set(records["region"].unique()) - {""}):
        facts["States and territories" if study.united_states else "Regions"] = f"{regions:,}"
    if results := study.results:
        facts["Photos evaluated"] = f"{results.photos['system'].eq(results.system).sum():,}"
    if ratings := study.ratings:
        facts["Photos scored"] = f"{len(ratings.labels):,}"
    return facts
