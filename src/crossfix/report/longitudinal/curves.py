"""Kappa and exact agreement over the years, with a line for each dimension."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from crossfix.report.longitudinal.drawing import (
    BLUE,
    CATEGORIES,
    GREEN,
    VERMILION,
    label,
    name_columns,
)
from crossfix.report.longitudinal.heatmap import AGREEMENT, KAPPA
from crossfix.report.longitudinal.parts import marked
from crossfix.report.longitudinal.study import UNDATED


def draw_curves(table: pd.DataFrame, photos: Mapping[str, int], figure: Figure) -> None:
    """Dots on their intervals, hollow and dotted where the year is thin."""
    panels = figure.subplots(2, sharex=True)
    places = {year: at for at, year in enumerate(photos)}
    dimensions = table.groupby("group", sort=False)
    looks = zip(cycle((BLUE, VERMILION, GREEN, *CATEGORIES)), cycle("os^Dv"))
    keys = []
    for at, ((name, rows), (colour, marker)) in enumerate(zip(dimensions, looks, strict=False)):
        xs = rows["year"].map(places) + 0.4 * ((at + 0.5) / dimensions.ngroups - 0.5)
        dated = rows["year"].ne(UNDATED)
        for axes, measure in zip(panels, (KAPPA, AGREEMENT), strict=True):
            value, low, high = (rows[measure.column + end] for end in ("", "_low", "_high"))
            axes.plot(xs[dated], value[dated], color=colour, alpha=0.35, linewidth=1)
            for x, y, thin, *ends in zip(xs, value, rows["thin"], low, high, strict=True):
                axes.plot((x, x), ends, ":" if thin else "-", color=colour, linewidth=1.3)
                axes.plot(x, y, marker, color=colour, mfc="white" if thin else colour, ms=5.5)
                if np.isnan(y):
                    axes.text(x, 0.02, "undefined", color=colour, size=7, rotation=90, ha="center")
        keys.append(Line2D([], [], color=colour, marker=marker, label=label(name)))
    if table["thin"].any():
        keys.append(Line2D([], [], color="grey", marker="o", mfc="white", ls=":", label="thin†"))

    top, bottom = panels
    lowest = table["kappa_low"].fillna(0).clip(upper=0).min()
    top.set(ylim=(lowest - 0.03, 1.03), ylabel=KAPPA.title)
    bottom.set(ylim=(-3, 103), ylabel=AGREEMENT.title, xlabel="Year, and its number of photos")
    name_columns(bottom, [f"{year}\n{marked(n)}" for year, n in photos.items()])
    top.legend(handles=keys, ncols=4, loc="lower left", bbox_to_anchor=(0, 1))
    for axes in panels:
        axes.grid(axis="y")
