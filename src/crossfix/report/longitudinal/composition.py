"""Each year's shares of hazards and lifelines."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from crossfix.evaluation.rates import Rate
from crossfix.fema import OTHER_LIFELINE, UNKNOWN_HAZARD
from crossfix.report.longitudinal.drawing import CATEGORIES, GREY, ink_on, name_columns
from crossfix.report.longitudinal.parts import (
    DAGGER,
    Exhibit,
    Section,
    in_words,
    marked,
    rate_columns,
)
from crossfix.report.longitudinal.study import LABELS, UNDATED, UNLABELLED, Study

_WRITTEN_FROM = 7  # percent: a smaller piece has no room for its number
_NEUTRAL = {UNLABELLED: "#f3f4f6", UNKNOWN_HAZARD: "#a9b0ba", OTHER_LIFELINE: "#a9b0ba"}


def section(study: Study) -> Section:
    records = study.records
    exhibits = [
        _exhibit(records, name)
        for name in ("hazard", "lifeline")
        if records[name].ne(UNLABELLED).any() and records["year"].ne(UNDATED).any()
    ]
    lead = (
        "Shares of each year's records, so that a change in the mix stands apart from a change in "
        "volume. Unlabelled records stay in the total."
    )
    return Section("How the mix changes", lead, exhibits)


def _exhibit(records: pd.DataFrame, name: str) -> Exhibit:
    counts = pd.crosstab(records["year"], records[name])
    counts = counts.reindex(records["year"].cat.categories, fill_value=0)
    rates = [
        (year, group, Rate(count, int(row.sum())))
        for year, row in counts[counts.any(axis=1)].iterrows()
        for group, count in row.items()
    ]
    numbers = pd.DataFrame({"year": y, name: group} | rate_columns(r) for y, group, r in rates)
    rows = pd.DataFrame(
        {"year": year, name: group, "records": f"{rate.hits:,}", "share": in_words(rate)}
        for year, group, rate in rates
        if rate.hits
    )
    caption = (
        "The pieces are stacked in the order of the key. The numbers give each one's interval."
    )
    title = f"{name.capitalize()}s by year"
    draw = partial(_draw, counts, name)
    return Exhibit(f"{name}s-by-year", title, caption, numbers, rows, draw, footnote=DAGGER)


def _draw(counts: pd.DataFrame, name: str, figure: Figure) -> None:
    axes = figure.subplots()
    colours = dict(zip(LABELS[name][0], CATEGORIES, strict=False)) | _NEUTRAL
    totals = counts.sum(axis=1)
    floor, keys = np.zeros(len(counts)), []
    for group, column in counts.items():
        share = (100 * column / totals.clip(lower=1)).to_numpy()
        at, colour = np.flatnonzero(share), colours[str(group)]
        hatch, edge = ("////", GREY) if group == UNLABELLED else (None, "white")
        axes.bar(at, share[at], 0.8, floor[at], color=colour, hatch=hatch, edgecolor=edge, lw=0.5)
        keys.append(Patch(facecolor=colour, hatch=hatch, edgecolor=edge, label=str(group)))
        for x in np.flatnonzero(share >= _WRITTEN_FROM).tolist():
            text, y = f"{share[x]:.0f}", floor[x] + share[x] / 2
            axes.text(x, y, text, size=7.5, color=ink_on(colour), ha="center", va="center")
        floor += share
    name_columns(axes, [f"{year}\n{marked(n)}" for year, n in totals.items()])
    axes.set(ylim=(0, 100), xlabel="Year, and its number of records")
    axes.yaxis.set_major_formatter(PercentFormatter())
    axes.legend(handles=keys[::-1], loc="upper left", bbox_to_anchor=(1, 1), fontsize=8.5)
