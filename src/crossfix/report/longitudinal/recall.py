"""The section on how often photos were located: by system, year, lifeline and hazard."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from crossfix.evaluation.intervals import Rate
from crossfix.evaluation.scoring import cutoffs
from crossfix.report.longitudinal.drawing import (
    BLUE,
    FAINT,
    GREEN,
    VERMILION,
    plot_rate,
    set_column_labels,
    shorten,
    small_group_handle,
)
from crossfix.report.longitudinal.exhibits import (
    SMALL_GROUP,
    WEAK_RESULTS,
    Caution,
    Exhibit,
    Section,
    format_count,
    format_rate,
    format_size,
    rate_columns,
    small_groups_caution,
)
from crossfix.report.longitudinal.study import UNDATED, UNLABELLED, Study, category_sizes

Recalls = dict[str, dict[str, Rate]]  # by group, and then by a name such as "R@1"

_TITLE = "How well photos are located"
_RANKS = {"R@1": 1, "R@5": 5, "R@10": 10}
_STYLES = {"R@1": (BLUE, "o"), "R@5": (VERMILION, "s"), "R@10": (GREEN, "^")}


def section(study: Study) -> Section:
    """Compare the systems, and break one system's recall down by each label."""
    if study.results is None:
        return Section(_TITLE, "", [])
    results, system = study.results.photos, study.results.system
    photos = results[results["system"] == system]
    overall = Rate.of(photos["rank"] <= 1)
    exhibits, cautions = [_systems_exhibit(results)], []
    if overall.percent < 50:
        text = (
            f"The first candidate is right for only {format_rate(overall)}: check every position."
        )
        cautions.append(Caution(WEAK_RESULTS, text))
    for label in "year", "lifeline", "hazard":
        if photos[label].isin([UNLABELLED, UNDATED]).all():
            text = f"No evaluated photo has a {label}: add that column, or the archive's id."
            cautions.append(Caution("Missing labels", text))
            continue
        recalls = _recalls(photos, label, _RANKS)
        title = f"Recall by {label}: {shorten(system, 20)}"
        caption = f"Groups differ in more than their {label}, so a gap does not show its cause."
        exhibits.append(_exhibit(label, recalls, title, caption))
        cautions += _weak_group_cautions(recalls, overall, label)
        sizes = category_sizes(photos[label])
        what = f"evaluated photos by {label}"
        cautions += small_groups_caution("Too few to judge", sizes[sizes > 0], what)
    introduction = (
        "R@K is the share of photos whose right place is among the first K candidates. Of "
        f"{format_count(overall.n, 'evaluated photo')}, whatever their status in the archive, the "
        f"system “{system}” puts it first for {format_rate(overall)}."
    )
    return Section(_TITLE, introduction, exhibits, cautions)


def _systems_exhibit(results: pd.DataFrame) -> Exhibit:
    places = results["places"].max()
    ranks = _RANKS if pd.isna(places) else cutoffs(int(places))
    caption = "Every system in the results."
    if "R@1%" in ranks:
        caption += f" The gallery has {places:,.0f} places, so R@1% is R@{ranks['R@1%']}."
    return _exhibit("system", _recalls(results, "system", ranks), "Recall by system", caption)


def _recalls(photos: pd.DataFrame, column: str, ranks: dict[str, int]) -> Recalls:
    """Group the photos by `column`, and measure each group's recall at each of `ranks`."""
    return {
        str(group): {name: Rate.of(rows["rank"] <= rank) for name, rank in ranks.items()}
        for group, rows in photos.groupby(column, observed=True, sort=column != "system")
    }


def _weak_group_cautions(recalls: Recalls, overall: Rate, label: str) -> list[Caution]:
    """Name each group whose R@1 interval lies wholly below that of the other photos."""
    cautions = []
    for group, rates in recalls.items():
        own = rates["R@1"]
        rest = Rate(overall.hits - own.hits, overall.n - own.n)
        if own.interval[1] < rest.interval[0]:
            text = (
                f"{group} ({label}): R@1 is {format_rate(own)}, against {format_rate(rest)} for "
                "the rest."
            )
            cautions.append(Caution(WEAK_RESULTS, text))
    return cautions


def _exhibit(column: str, recalls: Recalls, title: str, caption: str) -> Exhibit:
    numbers = pd.DataFrame(
        {column: group, "recall": name} | rate_columns(rate)
        for group, rates in recalls.items()
        for name, rate in rates.items()
    )
    rows = pd.DataFrame(
        {column: group, "photos": format_size(rates["R@1"].n)}
        | {f"{name}, %": str(rate) for name, rate in rates.items()}
        for group, rates in recalls.items()
    )
    if column == "year":
        draw, height = partial(_draw_curves, recalls), 3.6
    else:
        draw, height = partial(_draw_dots, recalls), 0.9 + 0.4 * len(recalls)
    return Exhibit(
        f"recall-by-{column}",
        title,
        caption,
        numbers,
        rows,
        None if column == "system" else draw,
        height,
        counts_records=False,
    )


def _draw_curves(recalls: Recalls, figure: Figure) -> None:
    """Draw the years from left to right, with a line through those that have a date."""
    axes = figure.subplots()
    dated = len(recalls.keys() - {UNDATED})
    for shift, (name, (colour, marker)) in zip((-0.12, 0, 0.12), _STYLES.items(), strict=True):
        xs = [index + shift for index in range(len(recalls))]
        rates = [by_name[name] for by_name in recalls.values()]
        percents = [rate.percent for rate in rates]
        axes.plot(xs[:dated], percents[:dated], color=colour, alpha=0.35, linewidth=1)
        for x, rate in zip(xs, rates, strict=True):
            plot_rate(axes, x, rate, colour, marker, vertical=True)
    labels = [f"{year}\n{format_size(by_name['R@1'].n)}" for year, by_name in recalls.items()]
    set_column_labels(axes, labels)
    axes.set(ylim=(-3, 103), xlabel="Year, and its number of photos", ylabel="Percent of photos")
    axes.grid(axis="y")
    _add_legend(axes, recalls)


def _draw_dots(recalls: Recalls, figure: Figure) -> None:
    """Draw the groups from top to bottom, on alternating stripes."""
    axes = figure.subplots()
    for y, rates in enumerate(recalls.values()):
        if y % 2 == 0:
            axes.axhspan(y - 0.5, y + 0.5, color=FAINT, alpha=0.4, linewidth=0)
        for shift, (name, (colour, marker)) in zip((-0.26, 0, 0.26), _STYLES.items(), strict=True):
            plot_rate(axes, y + shift, rates[name], colour, marker)
    labels = [f"{group} (n = {format_size(rates['R@1'].n)})" for group, rates in recalls.items()]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(-2, 102), ylim=(len(labels) - 0.5, -0.5), xlabel="Percent of photos")
    axes.grid(axis="x")
    _add_legend(axes, recalls)


def _add_legend(axes: Axes, recalls: Recalls) -> None:
    handles = [
        Line2D([], [], color=colour, marker=marker, label=name)
        for name, (colour, marker) in _STYLES.items()
    ]
    if any(rates["R@1"].n < SMALL_GROUP for rates in recalls.values()):
        handles.append(small_group_handle())
    axes.legend(handles=handles, ncols=len(handles), loc="lower left", bbox_to_anchor=(0, 1))
