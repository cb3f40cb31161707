"""Where the records lie: in all, year by year, and how concentrated each year is."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from crossfix.evaluation.rates import Rate
from crossfix.report.longitudinal import concentration
from crossfix.report.longitudinal.atlas import Atlas
from crossfix.report.longitudinal.drawing import MUTED, WIDTH
from crossfix.report.longitudinal.measures import Classes
from crossfix.report.longitudinal.parts import (
    DAGGER,
    THIN,
    Caution,
    Exhibit,
    Section,
    counted,
    in_words,
    marked,
    rate_columns,
    with_sizes,
)
from crossfix.report.longitudinal.study import Study

OUTSIDE = "Outside the map"

_ZERO = "#eeeeee"
_GAP = 0.06  # between small maps, in their widths
_CAPTION = 0.11  # above each
_MOST_MAPS = 30


@dataclass(frozen=True)
class _Maps:
    """One extent, one set of breaks and one colour scale for every map."""

    atlas: Atlas
    classes: Classes

    @property
    def palette(self) -> list[str]:
        steps = np.linspace(0.18, 0.95, len(self.classes.starts))
        return [_ZERO, *(to_hex(colormaps["YlGnBu"](step)) for step in steps)]

    @property
    def footnote(self) -> str:
        return "Equal-area projection." + " Insets are not to scale." * bool(self.atlas.chips)

    def colours(self, counts: "pd.Series[int]") -> dict[str, str]:
        palette = self.palette
        return dict(zip(counts.index, (palette[at] for at in self.classes.of(counts)), strict=True))

    def whole(self, counts: "pd.Series[int]", figure: Figure) -> None:
        axes = self._sheet(figure, 1, self.atlas.height)
        written = {str(code): n for code, n in counts.items()}
        self.atlas.paint(axes, self.colours(counts), counts=written)

    def yearly(self, counts: pd.DataFrame, figure: Figure) -> None:
        across, down = _grid(counts.shape[1])
        step = self.atlas.height + _CAPTION + _GAP
        axes = self._sheet(figure, across * (1 + _GAP) - _GAP, down * step - _GAP)
        for at, (year, column) in enumerate(counts.items()):
            x, y = at % across * (1 + _GAP), (down - 1 - at // across) * step
            self.atlas.paint(axes, self.colours(column), (x, y))
            top = y + self.atlas.height + 0.03
            heading = axes.text(x, top, str(year), weight="bold", size=10)
            size = f"n = {marked(column.sum())}"
            axes.annotate(
                size, (1, 0), (8, 0), heading, "offset points", va="bottom", c=MUTED, size=8
            )

    def _sheet(self, figure: Figure, width: float, height: float) -> Axes:
        axes = figure.subplots()
        axes.set(xlim=(-0.01, width + 0.01), ylim=(-0.01, height + 0.01), aspect="equal")
        axes.set_axis_off()
        keys = [Patch(facecolor=colour, edgecolor=MUTED, linewidth=0.4) for colour in self.palette]
        axes.legend(
            keys,
            self.classes.labels,
            title="Records",
            ncols=len(keys),
            handlelength=1.2,
            handletextpad=0.4,
            columnspacing=1.2,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
        )
        return axes


def section(study: Study) -> Section:
    records, n = study.records, len(study.records)
    unit = "state or territory" if study.united_states else "region"
    names = study.regions.set_index("code")["name"]
    placed = pd.crosstab(records["region"], records["year"])
    counts = placed.reindex(names.index, fill_value=0).set_axis(placed.columns.astype(str), axis=1)
    totals = counts.sum(axis=1)
    outside = n - int(totals.sum())

    cautions = []
    lead = f"All {counted(n, 'record')} are on the map."
    if outside:
        lead = (
            f"The maps show {n - outside:,} of {counted(n, 'record')}. "
            f"Outside every {unit}: {outside:,}, or {in_words(Rate(outside, n))}."
        )
        text = (
            f"Records outside every {unit}: {outside:,}. Check their positions, or map other "
            "countries with --regions."
        )
        cautions.append(Caution(OUTSIDE, text))
    if outside == n:
        return Section("Where the records lie", lead, [], cautions)
    if len(thin := totals[totals.between(1, THIN - 1)].sort_values(kind="stable")):
        text = f"Fewer than {THIN} records by {unit}: {with_sizes(thin.rename(names.to_dict()))}."
        cautions.append(Caution("Sparse data", text))

    maps = _Maps(
        Atlas.of(study.regions, united_states=study.united_states), Classes.by_quantiles(counts)
    )
    exhibits = [_whole(maps, totals, names, n, unit)]
    counts = counts.loc[:, counts.any()]
    if counts.shape[1] > 1:
        exhibits.append(_yearly(maps, counts, names, unit))
    exhibits.append(concentration.exhibit(counts, names, study.united_states))
    cautions += concentration.cautions(counts, names)
    lead += " They show where volunteers mapped, which is not everywhere that disasters struck."
    return Section("Where the records lie", lead, exhibits, cautions)


def _whole(
    maps: _Maps, totals: "pd.Series[int]", names: "pd.Series[str]", n: int, unit: str
) -> Exhibit:
    ranked = totals.sort_values(ascending=False, kind="stable")
    groups = [(code, names[str(code)], Rate(count, n)) for code, count in ranked.items()]
    groups.append(("", OUTSIDE, Rate(n - int(totals.sum()), n)))
    numbers = pd.DataFrame(
        {"code": code, "name": name} | rate_columns(rate) | {"thin": rate.hits < THIN}
        for code, name, rate in groups
    )
    rows = pd.DataFrame(
        {unit: name, "records": marked(rate.hits), "share": in_words(rate)}
        for _, name, rate in groups
        if rate.hits
    )
    caption = (
        "Equal-area projection. The classes are quantiles of all the positive yearly counts, "
        "and zero has its own."
    )
    if maps.atlas.chips:
        caption += (
            " The insets, each at its own scale and without remote islands: "
            f"{'; '.join(f'{code}, {names[code]}' for code in maps.atlas.chips)}."
        )
    title = f"Records by {unit} (n = {totals.sum():,} of {n:,})"
    height = 0.6 + 0.9 * WIDTH * maps.atlas.height
    draw = partial(maps.whole, totals)
    return Exhibit("map", title, caption, numbers, rows, draw, height, maps.footnote)


def _yearly(maps: _Maps, counts: pd.DataFrame, names: "pd.Series[str]", unit: str) -> Exhibit:
    numbers = counts.assign(name=names).rename_axis(index="code", columns=None).reset_index()
    numbers = numbers.melt(["code", "name"], var_name="year", value_name="count")
    numbers["class"] = np.take(maps.classes.labels, maps.classes.of(numbers["count"]))
    rows = counts[counts.any(axis=1)].map("{:,}".format).rename(names.to_dict())
    rows = rows.sort_index().rename_axis(unit).reset_index()
    caption = "Every map has the extent, the classes and the colours of the one above."
    if counts.shape[1] > _MOST_MAPS:
        caption += f" The last {_MOST_MAPS} years with records are drawn."
    drawn = counts.iloc[:, -_MOST_MAPS:]
    across, down = _grid(drawn.shape[1])
    height = 0.6 + down * (maps.atlas.height + _CAPTION + _GAP) * WIDTH / across / (1 + _GAP)
    title = f"Records by {unit} and year"
    draw = partial(maps.yearly, drawn)
    return Exhibit(
        "maps-by-year", title, caption, numbers, rows, draw, height, f"{maps.footnote} {DAGGER}"
    )


def _grid(maps: int) -> tuple[int, int]:
    across = 2 if maps in (2, 4) else 3 if maps <= 12 else 4
    return across, math.ceil(maps / across)
