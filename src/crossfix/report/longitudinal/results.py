"""Read what `evaluate` wrote for each photo, and give each its year, hazard and lifeline."""

from pathlib import Path

import pandas as pd

from crossfix import fema
from crossfix.errors import TableError
from crossfix.evaluation.scores import is_nothing, refuse
from crossfix.evaluation.scoring import photos_beside
from crossfix.report.longitudinal.study import Recalls, labelled, yearly
from crossfix.tables import numbers, read_table
from crossfix.tables.dates import dates

_COLUMNS = {
    "hazard": (fema.hazard, ("hazard", "disaster_type", "incident_type")),
    "lifeline": (fema.lifeline, ("lifeline", "community_lifelines", "community_impact")),
}


def read_results(path: Path, archive: pd.DataFrame, system: str | None = None) -> Recalls:
    """A photo's own labels come first. The archive's record of the same id fills the gaps."""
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

    refuse(table["system"], table["system"].eq(""), path, "name it, or remove the row")
    photos = pd.DataFrame(
        {"system": table["system"].str.lower(), "rank": _whole(table, "rank", path)}
    )
    photos["places"] = _whole(table, "places", path)
    labels = photo_labels(table, path, archive_labels(archive))
    photos["year"] = yearly(labels["year"])
    for name in _COLUMNS:
        photos[name] = labelled(labels[name], name)

    systems = list(photos["system"].unique())
    chosen = system.lower() if system else "fused" if "fused" in systems else systems[0]
    if chosen not in systems:
        raise TableError(f"{path} has no system {system!r}: choose from {', '.join(systems)}.")
    return Recalls(photos, chosen)


def archive_labels(archive: pd.DataFrame) -> pd.DataFrame:
    """The year, hazard and lifeline of each id."""
    originals = archive[archive["id"].ne("")].sort_values("duplicate_of", kind="stable")
    return originals.drop_duplicates("id").set_index("id")[["year", *_COLUMNS]]


def photo_labels(table: pd.DataFrame, path: Path, known: pd.DataFrame) -> pd.DataFrame:
    """Each row's year, hazard and lifeline: its own, or else what is `known` of its id."""
    blank = pd.Series("", index=table.index, dtype="str")
    known = known.reindex(table.get("id", blank)).set_axis(table.index)
    labels = pd.DataFrame({"year": _years(table, path).fillna(known["year"])})
    for name, (read, columns) in _COLUMNS.items():
        proper = blank
        for cells in [*(table[one] for one in columns if one in table), known[name].fillna("")]:
            found = cells.map({cell: read(cell) for cell in cells.unique()})
            proper = proper.where(proper.ne(""), found)
        labels[name] = proper
    return labels


def _whole(table: pd.DataFrame, name: str, path: Path) -> "pd.Series[float]":
    """Whole numbers from 1, or NaN for empty cells: a typing slip must not count as a miss."""
    if name not in table:
        return pd.Series(float("nan"), index=table.index)
    values = numbers(table[name])
    wrong = ~is_nothing(table[name]) & ~(values.ge(1) & values.mod(1).eq(0))
    wrong |= table[name].str.fullmatch(r"\d{1,3}[.,]\d{3}")  # 1,000 would be read as 1
    refuse(table[name], wrong, path, "write a whole number from 1 in digits alone, or nothing")
    return values


def _years(table: pd.DataFrame, path: Path) -> "pd.Series[int]":
    years = _whole(table, "year", path)
    for name in "creation_date", "date":
        if name in table:
            years = years.fillna(dates(table[name])["year"].astype(float))
    return years.where(years <= 9999).astype("Int64")
