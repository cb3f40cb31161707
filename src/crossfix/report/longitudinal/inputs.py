"""Read a report's optional inputs, results and scores, and give each of their photos its labels."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from crossfix import fema
from crossfix.errors import TableError
from crossfix.evaluation.agreement import check_overlap
from crossfix.evaluation.scores import is_blank, keyword, keywords, read_raters, refuse_cells
from crossfix.evaluation.scoring import photos_beside
from crossfix.reasoning.indicators import Indicator
from crossfix.report.longitudinal.study import (
    SYNTHETIC,
    EvaluatedPhotos,
    Ratings,
    label_categories,
    year_categories,
)
from crossfix.tables import numbers, read_table
from crossfix.tables.dates import dates

# Each label has a function that finds a cell's proper name, and the columns that may hold it.
_LABEL_COLUMNS = {
    "hazard": (fema.hazard, ("hazard", "disaster_type", "incident_type")),
    "lifeline": (fema.lifeline, ("lifeline", "community_lifelines", "community_impact")),
}


def read_results(path: Path, archive: pd.DataFrame, system: str | None = None) -> EvaluatedPhotos:
    """Read each photo's rank from what `evaluate` wrote.

    A photo's own labels come first, and the archive's record with the same id fills the gaps.
    """
    table, path = _read_photo_results(path)
    refuse_cells(table["system"], table["system"].eq(""), path, "name it, or remove the row")
    photos = pd.DataFrame({"system": keywords(table["system"])})
    for column in "rank", "places":
        photos[column] = _whole_numbers(table, column, path)
    labels = _photo_labels(table, path, _archive_labels(archive))
    photos["year"] = year_categories(labels["year"])
    for label in _LABEL_COLUMNS:
        photos[label] = label_categories(labels[label], label)

    systems = list(photos["system"].unique())
    if not system:
        system = "fused" if "fused" in systems else systems[0]
    if keyword(system) not in systems:
        raise TableError(f"{path} has no system {system!r}: choose from {', '.join(systems)}.")
    return EvaluatedPhotos(photos, keyword(system))


def read_ratings(
    paths: Sequence[Path], archive: pd.DataFrame, indicators: Sequence[Indicator]
) -> Ratings:
    """Read each rater's scores.

    A photo's label comes from the first file that has it, or else from the archive's record.
    """
    raters = read_raters(paths, indicators)
    check_overlap(raters)
    known = _archive_labels(archive)
    for path, rater in reversed(list(zip(paths, raters, strict=True))):
        photos = rater.photos()
        own = _photo_labels(photos, path, known).set_axis(photos["id"])
        known = pd.concat([own, known[~known.index.isin(own.index)]])
    known = known.loc[raters[0].scored]
    labels = {
        "year": year_categories(known["year"]),
        "lifeline": label_categories(known["lifeline"], "lifeline"),
    }
    synthetic = any(rater.rows["id"].str.startswith(SYNTHETIC).any() for rater in raters)
    return Ratings(raters, indicators, pd.DataFrame(labels), synthetic)


def _read_photo_results(path: Path) -> tuple[pd.DataFrame, Path]:
    """Return the table with a row for each photo, and its path. `path` may name the summary."""
    table = read_table(path, required=["system"], expected=["rank"])
    if "rank" not in table and "r@1" in table:
        summary, path = path, photos_beside(path)
        if not path.exists():
            raise TableError(
                f"{summary} is only the summary: put {path.name}, which evaluate wrote with it, "
                "beside it."
            )
    if "rank" not in table:
        table = read_table(path, required=["system", "rank"])
    if table.empty:
        raise TableError(f"{path} has no photos: give the file that evaluate -o wrote.")
    return table, path


def _archive_labels(archive: pd.DataFrame) -> pd.DataFrame:
    """Return the year, hazard and lifeline of each id, from its original record if it repeats."""
    records = archive[archive["id"].ne("")].sort_values("duplicate_of", kind="stable")
    return records.drop_duplicates("id").set_index("id")[["year", *_LABEL_COLUMNS]]


def _photo_labels(table: pd.DataFrame, path: Path, known: pd.DataFrame) -> pd.DataFrame:
    """Return each row's own year, hazard and lifeline, or else those of its id in `known`."""
    blank = pd.Series("", index=table.index, dtype="str")
    known = known.reindex(table.get("id", blank)).set_axis(table.index)
    labels = pd.DataFrame({"year": _years(table, path).fillna(known["year"])})
    for label, (find_name, columns) in _LABEL_COLUMNS.items():
        sources = [table[column] for column in columns if column in table]
        names = blank
        for cells in [*sources, known[label].fillna("")]:
            found = cells.map({cell: find_name(cell) for cell in cells.unique()})
            names = names.where(names.ne(""), found)
        labels[label] = names
    return labels


def _whole_numbers(table: pd.DataFrame, column: str, path: Path) -> pd.Series[float]:
    """Read a column as whole numbers from 1, with NaN for empty cells.

    Anything else is refused, so that a typing slip in a rank does not count as a miss.
    """
    if column not in table:
        return pd.Series(float("nan"), index=table.index)
    cells = table[column]
    values = numbers(cells)
    invalid = ~is_blank(cells) & ~(values.ge(1) & values.mod(1).eq(0))
    invalid |= cells.str.fullmatch(r"\d{1,3}[.,]\d{3}")  # 1,000 would be read as 1
    refuse_cells(cells, invalid, path, "write a whole number from 1 in digits alone, or nothing")
    return values


def _years(table: pd.DataFrame, path: Path) -> pd.Series[int]:
    years = _whole_numbers(table, "year", path)
    for column in "creation_date", "date":
        if column in table:
            years = years.fillna(dates(table[column])["year"].astype(float))
    return years.where(years <= 9999).astype("Int64")
