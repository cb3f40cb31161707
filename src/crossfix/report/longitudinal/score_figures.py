"""The figures of indicator scores: heatmaps of indicators, and curves of agreement by year.

Here `photos` maps each year or lifeline to its number of photos, in the order to draw them.
"""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from crossfix.reasoning.indicators import Indicator
from crossfix.report.longitudinal.drawing import (
    BLUE,
    CATEGORY_COLOURS,
    GREEN,
    MUTED,
    VERMILION,
    set_column_labels,
    shorten,
    small_group_handle,
    text_colour,
)
from crossfix.report.longitudinal.exhibits import SMALL_GROUP, format_size
from crossfix.report.longitudinal.study import UNDATED

_MAX_WIDE_COLUMNS = 12  # With more columns, a cell has no room for an interval under its value.
_HYPHENATED = {"Communications": "Communi-\ncations", "Transportation": "Transpor-\ntation"}


@dataclass(frozen=True)
class Measure:
    """A statistic that a heatmap can show."""

    column: str
    title: str
    maximum: float  # the top of the colour scale, which starts at zero
    decimals: int
    colormap: str

    @property
    def columns(self) -> list[str]:
        """The columns of its value, and of the low and high ends of its interval."""
        return [self.column, f"{self.column}_low", f"{self.column}_high"]

    def format(self, row: pd.Series[float]) -> tuple[str, str]:
        """Write a row's value and its interval. An undefined value has no interval."""
        if np.isnan(row[self.column]):
            return "undefined", ""
        value, low, high = (
            f"{row[column]:z.{self.decimals}f}".replace("-", "−") for column in self.columns
        )
        return value, f"{low} to {high}"


KAPPA = Measure("kappa", "Quadratic weighted kappa", 1, 2, "YlGnBu")
AGREEMENT = Measure("agreement", "Exact agreement, %", 100, 0, "PuBuGn")
MEAN_SCORE = Measure("score", "Mean score, 0 to 2", 2, 2, "Purples")


def heatmap_height(indicators: Sequence[Indicator]) -> float:
    """Return the inches that a row for each indicator and a heading for each cue need."""
    cues = {indicator.cue for indicator in indicators}
    return 1.3 + 0.26 * (len(indicators) + len(cues))


def draw_heatmap(
    table: pd.DataFrame,
    measure: Measure,
    indicators: Sequence[Indicator],
    photos: Mapping[str, int],
    figure: Figure,
) -> None:
    """Draw the indicators, grouped by cue, against the years or lifelines.

    `table` is indexed by a key of `photos` and by an indicator's number as text.
    """
    row_labels, y_of_indicator = _heatmap_rows(indicators)
    x_of_group = {group: x for x, group in enumerate(photos)}
    cells = [(x_of_group[group], y_of_indicator[number]) for group, number in table.index]
    values = np.full((len(row_labels), len(photos)), np.nan)
    for (x, y), value in zip(cells, table[measure.column], strict=True):
        values[y, x] = value
    is_wide = len(photos) <= _MAX_WIDE_COLUMNS

    axes = figure.subplots()
    edges = np.arange(len(photos) + 1) - 0.5, np.arange(len(row_labels) + 1) - 0.5
    mesh = axes.pcolormesh(
        *edges, values, cmap=measure.colormap, vmin=0, vmax=measure.maximum, ec="white", lw=0.6
    )
    for (x, y), (_, row) in zip(cells, table.iterrows(), strict=True):
        shade = float(values[y, x] / measure.maximum)
        ink = MUTED if np.isnan(shade) else text_colour(to_hex(mesh.cmap(shade)))
        for shift, text, size in _cell_lines(measure, row, is_wide):
            axes.text(
                x, y + shift, text, size=size, color=ink, ha="center", va="center", in_layout=False
            )

    column_labels = [
        f"{_HYPHENATED.get(group, textwrap.fill(group, 10))}\nn = {format_size(size)}"
        for group, size in photos.items()
    ]
    axes.set_xticks(range(len(photos)), column_labels, size=7, rotation=0 if is_wide else 90)
    axes.set_yticks(range(len(row_labels)), row_labels, size=7.5)
    for y, label in enumerate(axes.get_yticklabels()):
        label.set_fontweight("normal" if y in y_of_indicator.values() else "bold")
    axes.xaxis.tick_top()
    width, height = max(len(photos), 4), len(row_labels)
    axes.set(ylim=(height - 0.5, -0.5), xlim=(-0.5, width - 0.5), frame_on=False)
    bar = figure.colorbar(mesh, location="bottom", shrink=0.5, aspect=30, pad=0.01, fraction=0.1)
    bar.set_label(measure.title)


def draw_agreement_curves(table: pd.DataFrame, photos: Mapping[str, int], figure: Figure) -> None:
    """Draw kappa above exact agreement, by year, with a line for each dimension.

    Each value is a dot on its interval. A year with few photos is drawn hollow and dotted.
    """
    top, bottom = figure.subplots(2, sharex=True)
    x_of_year = {year: x for x, year in enumerate(photos)}
    dimensions = table.groupby("group", sort=False)
    colours, markers = cycle((BLUE, VERMILION, GREEN, *CATEGORY_COLOURS)), cycle("os^Dv")
    handles = []
    for index, (dimension, rows) in enumerate(dimensions):
        colour, marker = next(colours), next(markers)
        xs = rows["year"].map(x_of_year) + 0.4 * ((index + 0.5) / dimensions.ngroups - 0.5)
        is_dated = rows["year"].ne(UNDATED)
        for axes, measure in (top, KAPPA), (bottom, AGREEMENT):
            values, lows, highs = (rows[column] for column in measure.columns)
            axes.plot(xs[is_dated], values[is_dated], color=colour, alpha=0.35, linewidth=1)
            for x, y, low, high, is_small in zip(
                xs, values, lows, highs, rows["thin"], strict=True
            ):
                axes.plot(
                    (x, x), (low, high), ":" if is_small else "-", color=colour, linewidth=1.3
                )
                axes.plot(x, y, marker, color=colour, mfc="white" if is_small else colour, ms=5.5)
                if np.isnan(y):
                    axes.text(x, 0.02, "undefined", color=colour, size=7, rotation=90, ha="center")
        handles.append(Line2D([], [], color=colour, marker=marker, label=shorten(dimension)))
    if table["thin"].any():
        handles.append(small_group_handle())

    lowest = table["kappa_low"].fillna(0).clip(upper=0).min()
    top.set(ylim=(lowest - 0.03, 1.03), ylabel=KAPPA.title)
    bottom.set(ylim=(-3, 103), ylabel=AGREEMENT.title, xlabel="Year, and its number of photos")
    set_column_labels(bottom, [f"{year}\n{format_size(size)}" for year, size in photos.items()])
    top.legend(handles=handles, ncols=4, loc="lower left", bbox_to_anchor=(0, 1))
    for axes in top, bottom:
        axes.grid(axis="y")


def _heatmap_rows(indicators: Sequence[Indicator]) -> tuple[list[str], dict[str, int]]:
    """Return the label of every row, cue headings included, and each indicator's row by number."""
    labels: list[str] = []
    rows = {}
    for cue in dict.fromkeys(indicator.cue for indicator in indicators):
        labels.append(shorten(cue))
        for indicator in indicators:
            if indicator.cue == cue:
                rows[str(indicator.number)] = len(labels)
                dimension = shorten(indicator.dimension.split()[0])
                labels.append(f"{indicator.number}. {shorten(indicator.name, 38)} · {dimension}")
    return labels, rows


def _cell_lines(
    measure: Measure, row: pd.Series[float], is_wide: bool
) -> list[tuple[float, str, float]]:
    """Return the lines to write in a heatmap's cell, each as its offset, text and font size."""
    value, interval = measure.format(row)
    if not interval:
        return [(0, value, 6)]
    if row["n"] < SMALL_GROUP:
        value += "†"
    if is_wide:
        return [(-0.14, value, 7.5), (0.27, interval, 5)]
    return [(0, value, 7.5)]
