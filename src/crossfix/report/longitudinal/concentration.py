"""How much of each year lies in a few regions."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from crossfix.evaluation.rates import Rate
from crossfix.report.longitudinal.drawing import BLUE, label, plot_rate
from crossfix.report.longitudinal.measures import effective_number
from crossfix.report.longitudinal.parts import (
    THIN,
    Caution,
    Exhibit,
    in_words,
    marked,
    rate_columns,
)


def exhibit(counts: pd.DataFrame, names: "pd.Series[str]", united_states: bool) -> Exhibit:
    """`counts` has a row for each region, and a column for each year with records."""
    unit = "state" if united_states else "region"
    leaders = _leaders(counts, names)
    numbers = pd.DataFrame(
        {"year": year, "leader": name}
        | rate_columns(rate)
        | {"regions": counts[year].gt(0).sum()}
        | {"effective_regions": round(effective_number(counts[year]), 2)}
        for year, (name, rate) in leaders.items()
    )
    rows = pd.DataFrame(
        {
            "year": numbers["year"],
            "leader": numbers["leader"],
            "its share": [in_words(rate) for _, rate in leaders.values()],
            f"{unit}s with records": numbers["regions"].astype(str),
            "effective number": numbers["effective_regions"].map("{:.1f}".format),
        }
    )
    caption = (
        "Here n is the year's records on the map. "
        f"The effective number is how many {unit}s with equal counts would be as concentrated "
        f"(the inverse of Simpson's index). Near 1, the year is the story of one {unit}."
    )
    draw = partial(_draw, leaders, numbers, unit)
    height = 0.7 + 0.26 * len(leaders)
    title = "How concentrated each year is"
    return Exhibit("concentration", title, caption, numbers, rows, draw, height)


def cautions(counts: pd.DataFrame, names: "pd.Series[str]") -> list[Caution]:
    dominated = [
        f"{year}, {name}, {in_words(rate)}"
        for year, (name, rate) in _leaders(counts, names).items()
        if rate.n >= THIN and rate.interval[0] > 50
    ]
    text = (
        f"One place holds most of a year, which says little about others: {'; '.join(dominated)}."
    )
    return [Caution("Concentrated years", text)] if dominated else []


def _leaders(counts: pd.DataFrame, names: "pd.Series[str]") -> dict[str, tuple[str, Rate]]:
    return {
        str(year): (names[str(column.idxmax())], Rate(int(column.max()), int(column.sum())))
        for year, column in counts.items()
    }


def _draw(
    leaders: dict[str, tuple[str, Rate]], numbers: pd.DataFrame, unit: str, figure: Figure
) -> None:
    share, spread = figure.subplots(1, 2, sharey=True)
    for at, (_, rate) in enumerate(leaders.values()):
        plot_rate(share, at, rate, BLUE)
    names = [
        f"{label(name, 24)} in {year} (n = {marked(rate.n)})"
        for year, (name, rate) in leaders.items()
    ]
    share.set_yticks(range(len(names)), names)
    share.set(
        title=f"Share of the leading {unit}, %", xlim=(-3, 103), ylim=(len(names) - 0.4, -0.6)
    )
    share.grid(axis="x")
    effective = numbers["effective_regions"]
    bars = spread.barh(range(len(names)), effective, 0.6, color=BLUE)
    texts = [f"{one:.1f} of {n}" for one, n in zip(effective, numbers["regions"], strict=True)]
    spread.bar_label(bars, texts, padding=4, size=8.5)
    spread.set(title=f"Effective number of {unit}s", xlim=(0, 1.3 * effective.max()), xticks=[])
    spread.spines["bottom"].set_visible(False)
