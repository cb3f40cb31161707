"""How often photos were located: for each system, and by year, lifeline and hazard."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from crossfix.evaluation.rates import Rate
from crossfix.evaluation.scoring import cutoffs
from crossfix.report.longitudinal.drawing import (
    BLUE,
    FAINT,
    GREEN,
    VERMILION,
    label,
    name_columns,
    plot_rate,
)
from crossfix.report.longitudinal.parts import (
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

Groups = dict[str, dict[str, Rate]]  # each group's recalls

_RANKS = {"R@1": 1, "R@5": 5, "R@10": 10}
_LOOKS = {"R@1": (BLUE, "o"), "R@5": (VERMILION, "s"), "R@10": (GREEN, "^")}
_TITLE = "How well photos are located"


def section(study: Study) -> Section:
    if study.results is None:
        return Section(_TITLE, "", [])
    every, system = study.results.photos, study.results.system
    photos = every[every["system"] == system]
    first = Rate.of(photos["rank"] <= 1)
    places = every["places"].max()
    ranks = _RANKS if pd.isna(places) else cutoffs(int(places))
    caption = "Every system in the results."
    if "R@1%" in ranks:
        caption += f" The gallery has {places:,.0f} places, so R@1% is R@{ranks['R@1%']}."
    exhibits = [_exhibit("system", _recalls(every, "system", ranks), "Recall by system", caption)]

    cautions = []
    if first.percent < 50:
        text = f"The first candidate is right for only {in_words(first)}: check every position."
        cautions.append(Caution("Weak results", text))
    for name in "year", "lifeline", "hazard":
        if photos[name].isin([UNLABELLED, UNDATED]).all():
            text = f"No evaluated photo has a {name}: add that column, or the archive's id."
            cautions.append(Caution("Missing labels", text))
            continue
        groups = _recalls(photos, name, _RANKS)
        title = f"Recall by {name}: {label(system, 20)}"
        caption = f"Groups differ in more than their {name}, so a gap does not show its cause."
        exhibits.append(_exhibit(name, groups, title, caption))
        cautions += _weak(groups, first, name) + _thin(sizes(photos[name]), name)
    lead = (
        "R@K is the share of photos whose right place is among the first K candidates. Of "
        f"{counted(first.n, 'evaluated photo')}, whatever their status in the archive, the system "
        f"“{system}” puts it first for {in_words(first)}."
    )
    return Section(_TITLE, lead, exhibits, cautions)


def _recalls(photos: pd.DataFrame, name: str, ranks: dict[str, int]) -> Groups:
    return {
        str(group): {recall: Rate.of(rows["rank"] <= rank) for recall, rank in ranks.items()}
        for group, rows in photos.groupby(name, observed=True, sort=name != "system")
    }


def _weak(groups: Groups, overall: Rate, name: str) -> list[Caution]:
    """The groups whose whole interval lies below that of the other photos."""
    found = []
    for group, recalls in groups.items():
        own = recalls["R@1"]
        rest = Rate(overall.hits - own.hits, overall.n - own.n)
        if own.interval[1] < rest.interval[0]:
            text = (
                f"{group} ({name}): R@1 is {in_words(own)}, against {in_words(rest)} for the rest."
            )
            found.append(Caution("Weak results", text))
    return found


def _thin(counts: "pd.Series[int]", name: str) -> list[Caution]:
    thin = counts[counts.between(1, THIN - 1)]
    text = f"Fewer than {THIN} evaluated photos by {name}: {with_sizes(thin)}."
    return [Caution("Too few to judge", text)] if len(thin) else []


def _exhibit(name: str, groups: Groups, title: str, caption: str) -> Exhibit:
    numbers = pd.DataFrame(
        {name: group, "recall": recall} | rate_columns(rate)
        for group, recalls in groups.items()
        for recall, rate in recalls.items()
    )
    rows = pd.DataFrame(
        {name: group, "photos": marked(recalls["R@1"].n)}
        | {f"{recall}, %": str(rate) for recall, rate in recalls.items()}
        for group, recalls in groups.items()
    )
    draw = None if name == "system" else partial(_curves if name == "year" else _dots, groups)
    height = 3.6 if name == "year" else 0.9 + 0.4 * len(groups)
    return Exhibit(
        f"recall-by-{name}", title, caption, numbers, rows, draw, height, of_records=False
    )


def _curves(groups: Groups, figure: Figure) -> None:
    axes = figure.subplots()
    for shift, (recall, (colour, marker)) in zip((-0.12, 0, 0.12), _LOOKS.items(), strict=True):
        rates = {at + shift: recalls[recall] for at, recalls in enumerate(groups.values())}
        dated = list(rates)[: len(groups) - (UNDATED in groups)]
        axes.plot(dated, [rates[x].percent for x in dated], color=colour, alpha=0.35, linewidth=1)
        for x, rate in rates.items():
            plot_rate(axes, x, rate, colour, marker, upright=True)
    name_columns(axes, [f"{year}\n{marked(recalls['R@1'].n)}" for year, recalls in groups.items()])
    axes.set(ylim=(-3, 103), xlabel="Year, and its number of photos", ylabel="Percent of photos")
    axes.grid(axis="y")
    _key(axes, groups)


def _dots(groups: Groups, figure: Figure) -> None:
    axes = figure.subplots()
    for at, recalls in enumerate(groups.values()):
        if at % 2 == 0:
            axes.axhspan(at - 0.5, at + 0.5, color=FAINT, alpha=0.4, linewidth=0)
        for shift, (recall, look) in zip((-0.26, 0, 0.26), _LOOKS.items(), strict=True):
            plot_rate(axes, at + shift, recalls[recall], *look)
    names = [f"{group} (n = {marked(recalls['R@1'].n)})" for group, recalls in groups.items()]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(-2, 102), ylim=(len(names) - 0.5, -0.5), xlabel="Percent of photos")
    axes.grid(axis="x")
    _key(axes, groups)


def _key(axes: Axes, groups: Groups) -> None:
    keys = [Line2D([], [], color=c, marker=m, label=name) for name, (c, m) in _LOOKS.items()]
    if any(recalls["R@1"].n < THIN for recalls in groups.values()):
        keys.append(Line2D([], [], color="grey", marker="o", mfc="white", ls=":", label="thin†"))
    axes.legend(handles=keys, ncols=len(keys), loc="lower left", bbox_to_anchor=(0, 1))
