"""The section on where the records lie: in all, year by year, and how concentrated each year is.

Here `counts` is a table with a row for each region's code and a column for each year, and `names`
gives each code's name.
"""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from crossfix.evaluation.intervals import Rate
from crossfix.report.longitudinal.choropleth import Choropleth, ClassBreaks, MapLayout
from crossfix.report.longitudinal.drawing import BLUE, plot_rate, shorten
from crossfix.report.longitudinal.exhibits import (
    SMALL_GROUP,
    SMALL_GROUP_NOTE,
    Caution,
    Exhibit,
    Section,
    format_count,
    format_rate,
    format_size,
    rate_columns,
    small_groups_caution,
)
from crossfix.report.longitudinal.study import Study

Leaders = dict[str, tuple[str, Rate]]  # for each year, the region with most records and its share

_TITLE = "Where the records lie"
_OUTSIDE = "Outside the map"
_MAX_YEARLY_MAPS = 30


def section(study: Study) -> Section:
    """Map the records by region, and say how many lie outside every region."""
    records, total = study.records, len(study.records)
    unit = "state or territory" if study.united_states else "region"
    names = study.regions.set_index("code")["name"]
    counts = pd.crosstab(records["region"], records["year"])
    counts = counts.reindex(names.index, fill_value=0).set_axis(counts.columns.astype(str), axis=1)
    by_region = counts.sum(axis=1)
    outside = total - int(by_region.sum())

    cautions = []
    introduction = f"All {format_count(total, 'record')} are on the map."
    if outside:
        introduction = (
            f"The maps show {total - outside:,} of {format_count(total, 'record')}. "
            f"Outside every {unit}: {outside:,}, or {format_rate(Rate(outside, total))}."
        )
        text = (
            f"Records outside every {unit}: {outside:,}. Check their positions, or map other "
            "countries with --regions."
        )
        cautions.append(Caution(_OUTSIDE, text))
    if outside == total:
        return Section(_TITLE, introduction, [], cautions)
    occupied = by_region[by_region > 0].sort_values(kind="stable").rename(names.to_dict())
    cautions += small_groups_caution("Sparse data", occupied, f"records by {unit}")

    layout = MapLayout.from_regions(study.regions, united_states=study.united_states)
    maps = Choropleth(layout, ClassBreaks.by_quantiles(counts))
    exhibits = [_map_exhibit(maps, by_region, names, total, unit)]
    counts = counts.loc[:, counts.any()]
    if counts.shape[1] > 1:
        exhibits.append(_yearly_maps_exhibit(maps, counts, names, unit))
    leaders = _leaders(counts, names)
    short_unit = "state" if study.united_states else "region"
    exhibits.append(_concentration_exhibit(counts, leaders, short_unit))
    cautions += _concentration_caution(leaders)
    introduction += (
        " They show where volunteers mapped, which is not everywhere that disasters struck."
    )
    return Section(_TITLE, introduction, exhibits, cautions)


def effective_number(counts: ArrayLike) -> float:
    """Return the inverse Simpson index: how many equal groups would be as concentrated."""
    sizes = np.asarray(counts, dtype=float)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def _map_exhibit(
    maps: Choropleth, by_region: pd.Series[int], names: pd.Series[str], total: int, unit: str
) -> Exhibit:
    ranked = by_region.sort_values(ascending=False, kind="stable")
    groups = [(code, names[str(code)], Rate(count, total)) for code, count in ranked.items()]
    groups.append(("", _OUTSIDE, Rate(total - int(by_region.sum()), total)))
    numbers = pd.DataFrame(
        {"code": code, "name": name} | rate_columns(rate) | {"thin": rate.hits < SMALL_GROUP}
        for code, name, rate in groups
    )
    rows = pd.DataFrame(
        {unit: name, "records": format_size(rate.hits), "share": format_rate(rate)}
        for _, name, rate in groups
        if rate.hits
    )
    caption = (
        "Equal-area projection. The classes are quantiles of all the positive yearly counts, "
        "and zero has its own."
    )
    if maps.layout.swatches:
        insets = "; ".join(f"{code}, {names[code]}" for code in maps.layout.swatches)
        caption += f" The insets, each at its own scale and without remote islands: {insets}."
    title = f"Records by {unit} (n = {by_region.sum():,} of {total:,})"
    draw = partial(maps.draw_map, by_region)
    return Exhibit("map", title, caption, numbers, rows, draw, maps.map_height(), maps.footnote)


def _yearly_maps_exhibit(
    maps: Choropleth, counts: pd.DataFrame, names: pd.Series[str], unit: str
) -> Exhibit:
    numbers = counts.assign(name=names).rename_axis(index="code", columns=None).reset_index()
    numbers = numbers.melt(["code", "name"], var_name="year", value_name="count")
    numbers["class"] = np.take(maps.breaks.labels, maps.breaks.classify(numbers["count"]))
    rows = counts[counts.any(axis=1)].map("{:,}".format).rename(names.to_dict())
    rows = rows.sort_index().rename_axis(unit).reset_index()
    caption = "Every map has the extent, the classes and the colours of the one above."
    if counts.shape[1] > _MAX_YEARLY_MAPS:
        caption += f" The last {_MAX_YEARLY_MAPS} years with records are drawn."
    drawn = counts.iloc[:, -_MAX_YEARLY_MAPS:]
    return Exhibit(
        "maps-by-year",
        f"Records by {unit} and year",
        caption,
        numbers,
        rows,
        partial(maps.draw_grid, drawn),
        maps.grid_height(drawn.shape[1]),
        f"{maps.footnote} {SMALL_GROUP_NOTE}",
    )


def _leaders(counts: pd.DataFrame, names: pd.Series[str]) -> Leaders:
    return {
        str(year): (names[str(column.idxmax())], Rate(int(column.max()), int(column.sum())))
        for year, column in counts.items()
    }


def _concentration_exhibit(counts: pd.DataFrame, leaders: Leaders, unit: str) -> Exhibit:
    numbers = pd.DataFrame(
        {
            "year": year,
            "leader": name,
            **rate_columns(rate),
            "regions": counts[year].gt(0).sum(),
            "effective_regions": round(effective_number(counts[year]), 2),
        }
        for year, (name, rate) in leaders.items()
    )
    rows = pd.DataFrame(
        {
            "year": numbers["year"],
            "leader": numbers["leader"],
            "its share": [format_rate(rate) for _, rate in leaders.values()],
            f"{unit}s with records": numbers["regions"].astype(str),
            "effective number": numbers["effective_regions"].map("{:.1f}".format),
        }
    )
    caption = (
        "Here n is the year's records on the map. "
        f"The effective number is how many {unit}s with equal counts would be as concentrated "
        f"(the inverse of Simpson's index). Near 1, the year is the story of one {unit}."
    )
    draw = partial(_draw_concentration, leaders, numbers, unit)
    height = 0.7 + 0.26 * len(leaders)
    title = "How concentrated each year is"
    return Exhibit("concentration", title, caption, numbers, rows, draw, height)


def _concentration_caution(leaders: Leaders) -> list[Caution]:
    """Name the years in which one region clearly holds more than half of the records."""
    years = [
        f"{year}, {name}, {format_rate(rate)}"
        for year, (name, rate) in leaders.items()
        if rate.n >= SMALL_GROUP and rate.interval[0] > 50
    ]
    if not years:
        return []
    text = f"One place holds most of a year, which says little about others: {'; '.join(years)}."
    return [Caution("Concentrated years", text)]


def _draw_concentration(leaders: Leaders, numbers: pd.DataFrame, unit: str, figure: Figure) -> None:
    left, right = figure.subplots(1, 2, sharey=True)
    labels = []
    for y, (year, (name, rate)) in enumerate(leaders.items()):
        plot_rate(left, y, rate, BLUE)
        labels.append(f"{shorten(name, 24)} in {year} (n = {format_size(rate.n)})")
    left.set_yticks(range(len(labels)), labels)
    left.set(
        title=f"Share of the leading {unit}, %", xlim=(-3, 103), ylim=(len(labels) - 0.4, -0.6)
    )
    left.grid(axis="x")

    effective = numbers["effective_regions"]
    bars = right.barh(range(len(labels)), effective, 0.6, color=BLUE)
    texts = [f"{row.effective_regions:.1f} of {row.regions}" for row in numbers.itertuples()]
    right.bar_label(bars, texts, padding=4, size=8.5)
    right.set(title=f"Effective number of {unit}s", xlim=(0, 1.3 * effective.max()), xticks=[])
    right.spines["bottom"].set_visible(False)
