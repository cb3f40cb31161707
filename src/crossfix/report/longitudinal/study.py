"""The data behind a report: the selected records, their regions, and any results and scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from geopandas import GeoDataFrame

from crossfix import fema
from crossfix.evaluation.scores import Scores
from crossfix.geo.regions import join, us_states
from crossfix.reasoning.indicators import Indicator

SYNTHETIC = "synthetic-"  # The id of a synthetic record begins with this.
UNLABELLED = "Unlabelled"
UNDATED = "No date"
# Each label has a vocabulary, and a function that finds a cell's name in it.
LABELS = {
    "hazard": (fema.HAZARDS, fema.hazard),
    "lifeline": ((*fema.LIFELINES, fema.OTHER_LIFELINE), fema.lifeline),
    "precision": (fema.PRECISIONS, fema.precision),
    "damage": (fema.DAMAGE, fema.damage),
}

_MAX_YEAR_SPAN = 30  # Over a longer span, the years without records are not shown.
_STATE_MARGIN = 0.5  # degrees around a state's bounding box


@dataclass(frozen=True)
class EvaluatedPhotos:
    """The results of `evaluate`, with a row for each photo and system."""

    photos: pd.DataFrame
    system: str  # the one whose recall is broken down


@dataclass(frozen=True)
class Ratings:
    """The indicator scores of one or more raters."""

    raters: Sequence[Scores]  # The first is the reference.
    indicators: Sequence[Indicator]
    labels: pd.DataFrame  # the year and lifeline of each of the reference's photos, by id
    synthetic: bool


@dataclass(frozen=True)
class Study:
    """Everything that the sections report on.

    In `records`, the year and the labels are ordered categories, and only `tags` is free text.
    """

    records: pd.DataFrame
    regions: GeoDataFrame
    united_states: bool
    results: EvaluatedPhotos | None = None
    ratings: Ratings | None = None

    @classmethod
    def from_records(
        cls,
        records: pd.DataFrame,
        regions: GeoDataFrame | None,
        results: EvaluatedPhotos | None,
        ratings: Ratings | None,
    ) -> Study:
        """Place an archive's records in `regions`, or else in the United States."""
        if regions is None:
            outlines, codes = us_states(), _state_codes(records)
        else:
            outlines = regions if regions["code"].is_unique else _dissolve(regions)
            codes = _region_codes(records, outlines)
        columns = {label: label_categories(records[label], label) for label in LABELS}
        columns["year"] = year_categories(records["year"])
        columns |= {"region": codes, "tags": records["tags"]}
        return cls(pd.DataFrame(columns), outlines, regions is None, results, ratings)


def select_records(
    archive: pd.DataFrame, *, everything: bool
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the records to report on, and how many were left out for each reason.

    A record that is left out counts under one reason only.
    """
    if everything:
        return archive, {}
    status = archive["status"].str.lower()
    is_approved, is_rejected = status.eq("approved"), status.eq("rejected")
    is_original = archive["duplicate_of"].eq("")
    left_out = {
        "duplicates": ~is_original,
        "rejected": is_original & is_rejected,
        "not yet vetted": is_original & ~is_approved & ~is_rejected,
    }
    counts = {reason: int(rows.sum()) for reason, rows in left_out.items()}
    return archive[is_approved & is_original], counts


def label_categories(cells: pd.Series[str], label: str) -> pd.Series[str]:
    """Turn cells into the categories of a label's vocabulary.

    Any other text becomes `UNLABELLED`, so that free text is never published.
    """
    vocabulary, find_name = LABELS[label]
    names = cells.map({cell: find_name(cell) or UNLABELLED for cell in cells.unique()})
    return _ordered(names, [*vocabulary, UNLABELLED])


def year_categories(years: pd.Series[int]) -> pd.Series[str]:
    """Turn years into text categories, which include the years between that have no record."""
    known = sorted(years.dropna().unique())
    if known and known[-1] - known[0] < _MAX_YEAR_SPAN:
        known = list(range(known[0], known[-1] + 1))
    categories = [str(year) for year in known]
    if years.isna().any():
        categories.append(UNDATED)
    return _ordered(years.astype("string").fillna(UNDATED), categories)


def category_sizes(column: pd.Series[str]) -> pd.Series[int]:
    """Count the rows in each category, in the categories' order."""
    counts = column.value_counts(sort=False)
    return counts.set_axis(counts.index.astype(str))


def _ordered(names: pd.Series[Any], categories: list[str]) -> pd.Series[Any]:
    return names.astype(pd.CategoricalDtype(categories, ordered=True))


def _region_codes(records: pd.DataFrame, regions: GeoDataFrame) -> pd.Series[str]:
    return join(records["lat"], records["lon"], regions)["code"].set_axis(records.index)


def _state_codes(records: pd.DataFrame) -> pd.Series[str]:
    """Use the archive's state where it fits the position, and otherwise look the position up.

    The code alone is not enough: a record from Perth says WA too.
    """
    box = us_states().set_index("code").bounds.reindex(records["state"]).set_axis(records.index)
    fits = records["lon"].between(box["minx"] - _STATE_MARGIN, box["maxx"] + _STATE_MARGIN)
    fits &= records["lat"].between(box["miny"] - _STATE_MARGIN, box["maxy"] + _STATE_MARGIN)
    return records["state"].where(fits, _region_codes(records[~fits], us_states()))


def _dissolve(regions: GeoDataFrame) -> GeoDataFrame:
    """Merge the shapes that share a code."""
    return regions.set_geometry(regions.make_valid()).dissolve("code").reset_index()
