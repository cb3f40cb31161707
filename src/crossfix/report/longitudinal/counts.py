"""The two sections that count records by label: in all, and as shares of each year."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from crossfix import fema
from crossfix.evaluation.intervals import Rate
from crossfix.report.longitudinal.drawing import (
    BLUE,
    CATEGORY_COLOURS,
    GREY,
    set_column_labels,
    text_colour,
)
from crossfix.report.longitudinal.exhibits import (
    INTERVALS_NOTE,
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
from crossfix.report.longitudinal.study import LABELS, UNDATED, UNLABELLED, Study, category_sizes

_TOP_TAGS = 20
_MANY_UNLABELLED = 20  # A label gets a caution when this percentage of the records lacks it.
_MIN_NUMBERED_SHARE = 7  # A piece of a stacked bar has room for a number from this percentage.
_NEUTRAL_COLOURS = {
    UNLABELLED: "#f3f4f6",
    fema.UNKNOWN_HAZARD: "#a9b0ba",
    fema.OTHER_LIFELINE: "#a9b0ba",
}
_CAPTIONS = {
    "hazard": "Weak evidence for a hazard counts as Other or Unknown.",
    "lifeline": "The FEMA community lifeline that the photo bears on most.",
    "precision": "How closely the position was placed, as stated with the record.",
    "damage": "A preliminary score from the photo, not an assessment on the ground.",
}


def totals_section(study: Study) -> Section:
    """Count the records by year, hazard, lifeline, precision, damage and tag."""
    records, total = study.records, len(study.records)
    exhibits, cautions = [], []
    years = category_sizes(records["year"])
    undated = years.get(UNDATED, 0)
    if undated < total:
        caption = "The number of records follows the activations, not the number of disasters."
        exhibits.append(_totals_exhibit("year", years, total, caption))
    if undated:
        cautions.append(Caution("No date", f"The year is missing for {_share(undated, total)}."))
    cautions += _sparse_caution(years.drop(UNDATED, errors="ignore"), "year")

    for label, caption in _CAPTIONS.items():
        counts = category_sizes(records[label])
        missing = counts[UNLABELLED]
        if missing < total:
            shown = counts.drop(UNLABELLED)
            if label in ("hazard", "lifeline"):
                shown = shown.sort_values(ascending=False, kind="stable")
                cautions += _sparse_caution(shown, label)
            elif label == "damage":
                shown = shown[shown > 0]
            if missing:
                shown = pd.concat([shown, counts[[UNLABELLED]]])
            exhibits.append(_totals_exhibit(label, shown, total, caption))
        if label == "hazard":
            missing += counts[fema.UNKNOWN_HAZARD]
        if 100 * missing / total >= _MANY_UNLABELLED:
            text = f"The {label} is not given for {_share(missing, total)}."
            cautions.append(Caution("Missing labels", text))

    tags, tagged = _count_tags(records["tags"])
    if tagged:
        caption = (
            f"The commonest tags. A record can have several, and {tagged:,} of {total:,} have any."
        )
        exhibits.append(_totals_exhibit("tag", tags.head(_TOP_TAGS), total, caption))
    introduction = "Each share is of all the records in this report, labelled or not."
    return Section("What the archive holds", introduction, exhibits, cautions)


def yearly_shares_section(study: Study) -> Section:
    """Show each year's shares of hazards and of lifelines."""
    records = study.records
    exhibits = [
        _shares_exhibit(records, label)
        for label in ("hazard", "lifeline")
        if records[label].ne(UNLABELLED).any() and records["year"].ne(UNDATED).any()
    ]
    introduction = (
        "Shares of each year's records, so that a change in the mix stands apart from a change in "
        "volume. Unlabelled records stay in the total."
    )
    return Section("How the mix changes", introduction, exhibits)


def _share(count: int, total: int) -> str:
    return f"{format_count(count, 'record')}, or {format_rate(Rate(count, total))}"


def _sparse_caution(counts: pd.Series[int], label: str) -> list[Caution]:
    return small_groups_caution("Sparse data", counts, f"records by {label}")


def _count_tags(cells: pd.Series[str]) -> tuple[pd.Series[int], int]:
    """Count the records with each tag, and those with any tag.

    Text outside the vocabulary is left out, because it can name people.
    """
    words = cells.reset_index(drop=True).str.split(";").explode()
    tags = words.map({word: fema.tag(word) for word in words.unique()})
    pairs = tags[tags.ne("")].rename("tag").reset_index().drop_duplicates()
    counts = pairs["tag"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return counts, pairs["index"].nunique()


def _totals_exhibit(label: str, counts: pd.Series[int], total: int, caption: str) -> Exhibit:
    rates = {str(group): Rate(count, total) for group, count in counts.items()}
    numbers = pd.DataFrame({label: group} | rate_columns(rate) for group, rate in rates.items())
    numbers["thin"] = numbers["count"] < SMALL_GROUP
    rows = pd.DataFrame(
        {label: group, "records": format_size(rate.hits), "share": format_rate(rate)}
        for group, rate in rates.items()
    )
    if label == "year":
        draw, height, footnote = partial(_draw_columns, rates), 2.4, SMALL_GROUP_NOTE
    else:
        draw, height, footnote = (
            partial(_draw_bars, rates),
            0.35 + 0.25 * len(rates),
            INTERVALS_NOTE,
        )
    title = f"Records by {label} (n = {total:,})"
    return Exhibit(f"records-by-{label}", title, caption, numbers, rows, draw, height, footnote)


def _bar_colours(rates: dict[str, Rate]) -> list[str]:
    return [GREY if group in (UNLABELLED, UNDATED) else BLUE for group in rates]


def _draw_columns(rates: dict[str, Rate], figure: Figure) -> None:
    axes = figure.subplots()
    counts = [rate.hits for rate in rates.values()]
    bars = axes.bar(range(len(rates)), counts, 0.7, color=_bar_colours(rates))
    texts = [format_size(count) for count in counts]
    axes.bar_label(bars, texts, padding=2, size=9 if len(rates) < 16 else 7)
    set_column_labels(axes, list(rates))
    axes.set(yticks=[], ylim=(0, 1.12 * max(counts)))
    axes.spines["left"].set_visible(False)


def _draw_bars(rates: dict[str, Rate], figure: Figure) -> None:
    axes = figure.subplots()
    counts = [rate.hits for rate in rates.values()]
    bars = axes.barh(range(len(rates)), counts, 0.7, color=_bar_colours(rates))
    template = "{}  ·  {:.1f}% ({:.1f}–{:.1f})"
    texts = [
        template.format(format_size(rate.hits), rate.percent, *rate.interval)
        for rate in rates.values()
    ]
    axes.bar_label(bars, texts, padding=5, size=8.5)
    axes.set_yticks(range(len(rates)), list(rates))
    axes.set(xticks=[], xlim=(0, 1.45 * max(counts)), ylim=(len(rates) - 0.4, -0.6))
    axes.spines["bottom"].set_visible(False)


def _shares_exhibit(records: pd.DataFrame, label: str) -> Exhibit:
    counts = pd.crosstab(records["year"], records[label])
    counts = counts.reindex(records["year"].cat.categories, fill_value=0)
    rates = [
        (year, group, Rate(count, int(row.sum())))
        for year, row in counts[counts.any(axis=1)].iterrows()
        for group, count in row.items()
    ]
    numbers = pd.DataFrame(
        {"year": year, label: group} | rate_columns(rate) for year, group, rate in rates
    )
    rows = pd.DataFrame(
        {"year": year, label: group, "records": f"{rate.hits:,}", "share": format_rate(rate)}
        for year, group, rate in rates
        if rate.hits
    )
    return Exhibit(
        f"{label}s-by-year",
        f"{label.capitalize()}s by year",
        "The pieces are stacked in the order of the key. The numbers give each one's interval.",
        numbers,
        rows,
        partial(_draw_stacked_shares, counts, label),
        footnote=SMALL_GROUP_NOTE,
    )


def _draw_stacked_shares(counts: pd.DataFrame, label: str, figure: Figure) -> None:
    axes = figure.subplots()
    vocabulary, _ = LABELS[label]
    colours = dict(zip(vocabulary, CATEGORY_COLOURS, strict=False)) | _NEUTRAL_COLOURS
    totals = counts.sum(axis=1)
    bottoms, handles = np.zeros(len(counts)), []
    for group, column in counts.items():
        shares = (100 * column / totals.clip(lower=1)).to_numpy()
        xs, colour = np.flatnonzero(shares), colours[str(group)]
        hatch, edge = ("////", GREY) if group == UNLABELLED else (None, "white")
        axes.bar(
            xs, shares[xs], 0.8, bottoms[xs], color=colour, hatch=hatch, edgecolor=edge, lw=0.5
        )
        handles.append(Patch(facecolor=colour, hatch=hatch, edgecolor=edge, label=str(group)))
        for x in np.flatnonzero(shares >= _MIN_NUMBERED_SHARE).tolist():
            text, y = f"{shares[x]:.0f}", bottoms[x] + shares[x] / 2
            axes.text(x, y, text, size=7.5, color=text_colour(colour), ha="center", va="center")
        bottoms += shares
    set_column_labels(axes, [f"{year}\n{format_size(total)}" for year, total in totals.items()])
    axes.set(ylim=(0, 100), xlabel="Year, and its number of records")
    axes.yaxis.set_major_formatter(PercentFormatter())
    axes.legend(handles=handles[::-1], loc="upper left", bbox_to_anchor=(1, 1), fontsize=8.5)
