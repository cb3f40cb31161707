"""Gather the sections into one page, with each figure's files beside it."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossfix.report.longitudinal import composition, evidence, geography, holdings, recall
from crossfix.report.longitudinal.drawing import render
from crossfix.report.longitudinal.parts import THIN, Caution, Exhibit, Section
from crossfix.report.longitudinal.publish import PAGE, publish
from crossfix.report.longitudinal.study import UNDATED, Study, sizes
from crossfix.report.pages import environment

# In the order of the page. One that has nothing to show returns no exhibits, and is left out.
SECTIONS: tuple[Callable[[Study], Section], ...] = (
    holdings.section,
    geography.section,
    composition.section,
    recall.section,
    evidence.section,
)

_NOTE = "This archive is synthetic: its records and figures say nothing about real disasters."


@dataclass(frozen=True)
class Report:
    page: Path
    files: tuple[Path, ...]  # the figures and their numbers
    records: int
    left_out: Mapping[str, int]  # records, by reason
    cautions: tuple[Caution, ...]


def write(
    study: Study, folder: Path, *, left_out: Mapping[str, int], title: str, synthetic: bool
) -> Report:
    sections = [section(study) for section in SECTIONS]
    cautions = [caution for section in sections for caution in section.cautions]
    cautions.sort(key=lambda caution: (caution.topic != "Weak results", caution.topic))
    files: dict[str, bytes | pd.DataFrame] = {}
    pictures = {}
    for exhibit in (exhibit for section in sections for exhibit in section.exhibits):
        numbers, made_up = exhibit.numbers, synthetic or exhibit.synthetic
        files[f"{exhibit.name}.csv"] = numbers.assign(synthetic=True) if made_up else numbers
        if exhibit.draw:
            drawn = render(
                exhibit.draw,
                title=exhibit.title,
                height=exhibit.height,
                footnote=_footnote(exhibit, everything=not left_out),
                stamp="SYNTHETIC DATA" * made_up,
            )
            files |= {f"{exhibit.name}.{kind}": content for kind, content in drawn.items()}
            pictures[exhibit.name] = base64.b64encode(drawn["svg"]).decode()

    html = environment.get_template("report.html").render(
        title=title,
        note=_NOTE * synthetic,
        facts=_facts(study),
        records=len(study.records),
        left_out=left_out,
        sections=[section for section in sections if section.exhibits],
        pictures=pictures,
        cautions=cautions,
        thin=THIN,
    )
    publish(files | {PAGE: html.encode(errors="replace")}, folder)
    paths = tuple(folder / name for name in files)
    return Report(folder / PAGE, paths, len(study.records), left_out, tuple(cautions))


def _footnote(exhibit: Exhibit, *, everything: bool) -> str:
    """What a figure must still say when it is published without the page."""
    chosen = "All records, whatever their status." if everything else "Approved records, once each."
    return " ".join(filter(None, [chosen * exhibit.of_records, exhibit.footnote]))


def _facts(study: Study) -> dict[str, str]:
    records = study.records
    facts = {"Records": f"{len(records):,}"}
    if years := [year for year in sizes(records["year"]).index if year != UNDATED]:
        facts["Years"] = "–".join(dict.fromkeys([years[0], years[-1]]))
    if regions := len(set(records["region"].unique()) - {""}):
        facts["States and territories" if study.united_states else "Regions"] = f"{regions:,}"
    if results := study.results:
        facts["Photos evaluated"] = f"{results.photos['system'].eq(results.system).sum():,}"
    if ratings := study.ratings:
        facts["Photos scored"] = f"{len(ratings.labels):,}"
    return facts
