"""What the archive holds: records by year, hazard, lifeline, precision, damage and tag."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from crossfix import fema
from crossfix.evaluation.rates import Rate
from crossfix.report.longitudinal.drawing import BLUE, GREY, name_columns
from crossfix.report.longitudinal.parts import (
    DAGGER,
    INTERVALS,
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
from crossfix.report.longitudinal.study import UNDATED, UNLABELLED, Study, sizes

_TOP_TAGS = 20
_MANY_UNLABELLED = 20  # percent
_CAPTIONS = {
    "hazard": "Weak evidence for a hazard counts as Other or Unknown.",
    "lifeline": "The FEMA community lifeline that the photo bears on most.",
    "precision": "How closely the position was placed, as stated with the record.",
    "damage": "A preliminary score from the photo, not an assessment on the ground.",
}


def section(study: Study) -> Section:
    records, n = study.records, len(study.records)
    exhibits, cautions = [], []
    years = sizes(records["year"])
    if (undated := years.get(UNDATED, 0)) < n:
        caption = "The number of records follows the activations, not the number of disasters."
        exhibits.append(_exhibit("year", years, n, caption))
    if undated:
        cautions.append(Caution("No date", f"The year is missing for {_share(undated, n)}."))
    cautions += _sparse(years.drop(UNDATED, errors="ignore"), "year")

    for name, caption in _CAPTIONS.items():
        counts = sizes(records[name])
        if (missing := counts[UNLABELLED]) < n:
            shown = counts.drop(UNLABELLED)
            if name in ("hazard", "lifeline"):
                shown = shown.sort_values(ascending=False, kind="stable")
                cautions += _sparse(shown, name)
            elif name == "damage":
                shown = shown[shown > 0]
            shown = pd.concat([shown, counts[[UNLABELLED] if missing else []]])
            exhibits.append(_exhibit(name, shown, n, caption))
        if name == "hazard":
            missing += counts[fema.UNKNOWN_HAZARD]
        if 100 * missing / n >= _MANY_UNLABELLED:
            text = f"The {name} is not given for {_share(missing, n)}."
            cautions.append(Caution("Missing labels", text))

    tags, tagged = _tags(records["tags"])
    if tagged:
        caption = (
            f"The commonest tags. A record can have several, and {tagged:,} of {n:,} have any."
        )
        exhibits.append(_exhibit("tag", tags.head(_TOP_TAGS), n, caption))
    lead = "Each share is of all the records in this report, labelled or not."
    return Section("What the archive holds", lead, exhibits, cautions)


def _share(count: int, n: int) -> str:
    return f"{counted(count, 'record')}, or {in_words(Rate(count, n))}"


def _sparse(counts: "pd.Series[int]", name: str) -> list[Caution]:
    thin = counts[counts < THIN]
    text = f"Fewer than {THIN} records by {name}: {with_sizes(thin)}."
    return [Caution("Sparse data", text)] if len(thin) else []


def _tags(cells: "pd.Series[str]") -> tuple["pd.Series[int]", int]:
    """The records with each tag, and with any. Free text is left out: it can name people."""
    parts = cells.reset_index(drop=True).str.split(";").explode()
    proper = parts.map({part: fema.tag(part) for part in parts.unique()})
    pairs = proper[proper.ne("")].rename("tag").reset_index().drop_duplicates()
    counts = pairs["tag"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return counts, pairs["index"].nunique()


def _exhibit(name: str, counts: "pd.Series[int]", n: int, caption: str) -> Exhibit:
    rates = {str(group): Rate(count, n) for group, count in counts.items()}
    numbers = pd.DataFrame({name: group} | rate_columns(rate) for group, rate in rates.items())
    numbers["thin"] = numbers["count"] < THIN
    shares = [in_words(rate) for rate in rates.values()]
    rows = pd.DataFrame({name: list(rates), "records": map(marked, counts), "share": shares})
    draw, height = (_columns, 2.4) if name == "year" else (_bars, 0.35 + 0.25 * len(counts))
    footnote = DAGGER if name == "year" else INTERVALS
    title = f"Records by {name} (n = {n:,})"
    return Exhibit(
        f"records-by-{name}", title, caption, numbers, rows, partial(draw, rates), height, footnote
    )


def _colours(rates: dict[str, Rate]) -> list[str]:
    return [GREY if group in (UNLABELLED, UNDATED) else BLUE for group in rates]


def _columns(rates: dict[str, Rate], figure: Figure) -> None:
    axes = figure.subplots()
    counts = [rate.hits for rate in rates.values()]
    bars = axes.bar(range(len(rates)), counts, 0.7, color=_colours(rates))
    axes.bar_label(bars, [marked(n) for n in counts], padding=2, size=9 if len(rates) < 16 else 7)
    name_columns(axes, list(rates))
    axes.set(yticks=[], ylim=(0, 1.12 * max(counts)))
    axes.spines["left"].set_visible(False)


def _bars(rates: dict[str, Rate], figure: Figure) -> None:
    axes = figure.subplots()
    counts = [rate.hits for rate in rates.values()]
    bars = axes.barh(range(len(rates)), counts, 0.7, color=_colours(rates))
    texts = [
        "{}  ·  {:.1f}% ({:.1f}–{:.1f})".format(marked(rate.hits), rate.percent, *rate.interval)
        for rate in rates.values()
    ]
    axes.bar_label(bars, texts, padding=5, size=8.5)
    axes.set_yticks(range(len(rates)), list(rates))
    axes.set(xticks=[], xlim=(0, 1.45 * max(counts)), ylim=(len(rates) - 0.4, -0.6))
    axes.spines["bottom"].set_visible(False)
