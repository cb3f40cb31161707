"""What the sections report on: the chosen records, their regions, any results and scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from geopandas import GeoDataFrame

from crossfix import fema
from crossfix.evaluation.scores import Scores
from crossfix.geo.regions import join, us_states
from crossfix.reasoning.indicators import Indicator

SYNTHETIC = "synthetic-"  # begins the id of a made-up record
UNLABELLED, UNDATED = "Unlabelled", "No date"
LABELS = {
    "hazard": (fema.HAZARDS, fema.hazard),
    "lifeline": ((*fema.LIFELINES, fema.OTHER_LIFELINE), fema.lifeline),
    "precision": (fema.PRECISIONS, fema.precision),
    "damage": (fema.DAMAGE, fema.damage),
}

_MOST_YEARS = 30  # over a longer span, the years without records are not shown
_MARGIN = 0.5  # degrees


@dataclass(frozen=True)
class Recalls:
    """The photos of `evaluate`, a row for each system, and the system to break down."""

    photos: pd.DataFrame
    system: str


@dataclass(frozen=True)
class Ratings:
    """Indicator scores, the reference's first, and the year and lifeline of its photos by id."""

    raters: Sequence[Scores]
    indicators: Sequence[Indicator]
    labels: pd.DataFrame
    synthetic: bool


@dataclass(frozen=True)
class Study:
    """`records` has ordered categories for the year and the labels, and no free text but tags."""

    records: pd.DataFrame
    regions: GeoDataFrame
    united_states: bool
    results: Recalls | None = None
    ratings: Ratings | None = None

    @classmethod
    def of(
        cls,
        chosen: pd.DataFrame,
        regions: GeoDataFrame | None,
        results: Recalls | None,
        ratings: Ratings | None,
    ) -> "Study":
        if regions is None:
            outlines, codes = us_states(), _known_states(chosen)
        else:
            outlines = regions if regions["code"].is_unique else _merged(regions)
            codes = join(chosen["lat"], chosen["lon"], outlines)["code"].set_axis(chosen.index)
        columns = {name: labelled(chosen[name], name) for name in LABELS}
        columns |= {"year": yearly(chosen["year"]), "region": codes, "tags": chosen["tags"]}
        return cls(pd.DataFrame(columns), outlines, regions is None, results, ratings)


def choose(archive: pd.DataFrame, *, everything: bool) -> tuple[pd.DataFrame, dict[str, int]]:
    """The records to report on, and how many were left out for each reason, each once."""
    if everything:
        return archive, {}
    status = archive["status"].str.lower()
    approved, repeated = status.eq("approved"), archive["duplicate_of"].ne("")
    reasons = {
        "duplicates": repeated,
        "rejected": ~repeated & status.eq("rejected"),
        "not yet vetted": ~repeated & ~approved & status.ne("rejected"),
    }
    return archive[approved & ~repeated], {why: int(rows.sum()) for why, rows in reasons.items()}


def labelled(cells: "pd.Series[str]", name: str) -> "pd.Series[str]":
    """Proper names. What is outside the vocabulary is unlabelled, so it is never published."""
    names, read = LABELS[name]
    return _categories(cells, lambda cell: read(cell) or UNLABELLED, [*names, UNLABELLED])


def yearly(years: "pd.Series[int]") -> "pd.Series[str]":
    """Years as text, with the empty ones between them as categories too."""
    known = sorted(years.dropna().unique())
    if known and known[-1] - known[0] < _MOST_YEARS:
        known = list(range(known[0], known[-1] + 1))
    names = [str(year) for year in known] + [UNDATED] * bool(years.isna().any())
    return _categories(years.astype("string").fillna(UNDATED), str, names)


def sizes(column: "pd.Series[str]") -> "pd.Series[int]":
    """The count of each category, in their order."""
    counts = column.value_counts(sort=False)
    return counts.set_axis(counts.index.astype(str))


def _categories(
    cells: "pd.Series[str]", read: Callable[[str], str], order: Sequence[str]
) -> "pd.Series[str]":
    proper = {cell: read(cell) for cell in cells.unique()}
    return cells.map(proper).astype(pd.CategoricalDtype(list(order), ordered=True))


def _known_states(records: pd.DataFrame) -> "pd.Series[str]":
    """The archive's code where it fits the position, which else decides: Perth is in a WA too."""
    box = us_states().set_index("code").bounds.reindex(records["state"]).set_axis(records.index)
    within = records["lon"].between(box["minx"] - _MARGIN, box["maxx"] + _MARGIN)
    within &= records["lat"].between(box["miny"] - _MARGIN, box["maxy"] + _MARGIN)
    others = records[~within]
    found = join(others["lat"], others["lon"], us_states())["code"].set_axis(others.index)
    return records["state"].where(within, found)


def _merged(regions: GeoDataFrame) -> GeoDataFrame:
    return regions.set_geometry(regions.make_valid()).dissolve("code").reset_index()
