"""What the indicators say, and how far other raters agree, by year and by lifeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from crossfix.evaluation.agreement import account, agreement_table, in_common
from crossfix.evaluation.bootstrap import estimate, ratio, totals
from crossfix.evaluation.scores import DECISION, Scores
from crossfix.report.longitudinal import heatmap
from crossfix.report.longitudinal.curves import draw_curves
from crossfix.report.longitudinal.drawing import label
from crossfix.report.longitudinal.heatmap import AGREEMENT, KAPPA, MEAN_SCORE, Measure
from crossfix.report.longitudinal.parts import (
    DAGGER,
    THIN,
    Caution,
    Exhibit,
    Section,
    counted,
    marked,
    with_sizes,
)
from crossfix.report.longitudinal.study import UNDATED, UNLABELLED, Ratings, Study, sizes

_TITLE = "What the indicators show"
_FOOTNOTE = f"Ranges are 95% bootstrap intervals over photos. {DAGGER}"
_WEAK = 0.4  # kappa below which agreement gets a caution


@dataclass(frozen=True)
class _Breakdown:
    """A table worked out for each year, or for each lifeline."""

    by: str
    photos: Mapping[str, int]
    table: pd.DataFrame

    @classmethod
    def of(
        cls, ratings: Ratings, ids: pd.Index, by: str, measure: Callable[[pd.Index], pd.DataFrame]
    ) -> "_Breakdown":
        labels = ratings.labels.loc[ids]
        groups = {str(name): rows.index for name, rows in labels.groupby(by, observed=True)}
        tables = pd.concat({name: measure(ids) for name, ids in groups.items()}, names=[by])
        table = tables.reset_index(by).reset_index(drop=True)
        photos = {name: len(ids) for name, ids in groups.items()}
        return cls(by, photos, table.assign(thin=table["n"] < THIN))


def section(study: Study) -> Section:
    if (ratings := study.ratings) is None:
        return Section(_TITLE, "", [])
    reference, *others = ratings.raters
    exhibits, cautions, breakdowns = [], [], []
    for by in "year", "lifeline":
        if ratings.labels[by].isin([UNLABELLED, UNDATED]).all():
            text = f"No scored photo has a {by}: add that column, or use the archive's ids."
            cautions.append(Caution("Missing labels", text))
        else:
            breakdowns.append(by)
    for by in breakdowns:
        ids = reference.scored.sort_values()
        scores = _Breakdown.of(ratings, ids, by, partial(_mean_scores, reference))
        exhibits += _heatmap(scores, MEAN_SCORE, ratings, f"scores-by-{by}", reference.name)
        cautions += _thin(scores.photos, by, reference.name)
    for number, rater in enumerate(others, start=1):
        shown, said = _against(ratings, rater, breakdowns, f"-{number}" * (len(others) > 1))
        exhibits, cautions = exhibits + shown, cautions + said

    lead = (
        f"The reference, “{reference.name}”, scores {counted(len(reference.scored), 'photo')} on "
        "each indicator: 2 where the views support the match, 1 where they partly do, and 0 where "
        "the feature is unseen or contradicted. Ranges here are bootstrap intervals over photos."
    )
    if reference.failed:
        text = f"{reference.name} has no scores for {counted(reference.failed, 'photo')}."
        cautions.append(Caution("Left out", text))
    if others:
        lead += " Kappa is 1 for full agreement with it, and 0 for what chance gives."
        lead += " Agreeing with the reference is not the same as being right."
    if ratings.synthetic:
        lead += " These scores are synthetic."
    exhibits = [replace(exhibit, synthetic=ratings.synthetic) for exhibit in exhibits]
    return Section(_TITLE, lead, exhibits, cautions)


def _against(
    ratings: Ratings, rater: Scores, breakdowns: list[str], suffix: str
) -> tuple[list[Exhibit], list[Caution]]:
    reference = ratings.raters[0]
    ids, pair = in_common(rater, reference), f"{label(rater.name, 18)} against the reference"

    def measure(ids: pd.Index) -> pd.DataFrame:
        return agreement_table(rater.grid.loc[ids], reference.grid.loc[ids], ratings.indicators)

    whole = measure(ids)
    rows = _rows(whole[whole["level"].ne("indicator")], ["name"])
    title, caption = f"Agreement: {pair}", account(rater, reference)
    exhibits = [Exhibit(f"agreement{suffix}", title, caption, whole.round(4), rows)]
    cautions = _weak(whole, rater.name)
    if len(ids) < max(len(rater.grid), len(reference.grid)):
        cautions.append(Caution("Left out", caption))
    for by in breakdowns:
        found = _Breakdown.of(ratings, ids, by, measure)
        if by == "year":
            exhibits += _curves(found, f"agreement-by-year{suffix}", pair)
        for one in KAPPA, AGREEMENT:
            name = f"indicator-{one.column}-by-{by}{suffix}"
            exhibits += _heatmap(found, one, ratings, name, pair)
        cautions += _behind(found, whole, rater.name)
        whole_groups = sizes(ratings.labels[by])  # those that are thin have their caution already
        thinned = {group: n for group, n in found.photos.items() if whole_groups[group] >= THIN}
        cautions += _thin(thinned, by, rater.name)
    return exhibits, cautions


def _mean_scores(rater: Scores, ids: pd.Index) -> pd.DataFrame:
    grid = rater.grid.loc[ids].drop(columns=DECISION)
    terms = np.stack([grid.notna().to_numpy(float), grid.fillna(0).to_numpy()], axis=1)
    n, sums = totals(terms).swapaxes(0, 1)
    table = pd.DataFrame({"group": grid.columns, "level": "indicator", "n": n[0].astype(int)})
    table["score"], table["score_low"], table["score_high"] = estimate(ratio(sums, n))
    return table[table["n"] > 0]


def _heatmap(
    found: _Breakdown, measure: Measure, ratings: Ratings, name: str, whose: str
) -> list[Exhibit]:
    ends = [measure.column + end for end in ("", "_low", "_high")]
    table = found.table[found.table["level"].eq("indicator")]
    if table.empty:
        return []
    names = {str(one.number): f"{one.number}. {one.name}" for one in ratings.indicators}
    table = table[[found.by, "group", "n", *ends, "thin"]]
    cells = table.assign(cell=[_cell(measure, row, n=True) for _, row in table.iterrows()])
    rows = cells.pivot(index="group", columns=found.by, values="cell")
    rows = rows.reindex(index=list(names), columns=list(found.photos)).fillna("").rename(names)
    numbers = table.rename(columns={"group": "indicator"}).round(4)
    indexed = table.set_index([found.by, "group"])
    caption = f"Groups differ in more than their {found.by}, so a gap does not show its cause."
    if measure is KAPPA:
        caption += " Kappa is undefined where both raters gave one and the same score throughout."
    short = "Mean score" if measure is MEAN_SCORE else measure.column.capitalize()
    exhibit = Exhibit(
        name,
        f"{short} by indicator and {found.by}: {label(whose, 40)}",
        caption,
        numbers,
        rows.rename_axis("indicator").reset_index(),
        partial(heatmap.draw_heatmap, indexed, measure, ratings.indicators, found.photos),
        heatmap.height(ratings.indicators),
        _FOOTNOTE,
        of_records=False,
    )
    return [exhibit]


def _curves(found: _Breakdown, name: str, pair: str) -> list[Exhibit]:
    table = found.table[found.table["level"].eq("dimension")]
    if table.empty:
        return []
    title = f"Agreement by year and dimension: {pair}"
    caption = "Each dimension is the plain mean of its indicators, skipping any undefined kappa."
    numbers = table.drop(columns=["level", "name"]).rename(columns={"group": "dimension"}).round(4)
    draw = partial(draw_curves, table, found.photos)
    rows = _rows(table, ["year", "name"])
    return [Exhibit(name, title, caption, numbers, rows, draw, 5.4, _FOOTNOTE, of_records=False)]


def _rows(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {"group": ", ".join(row[keys]), "photos": marked(row["n"]), "kappa": _cell(KAPPA, row)}
        | {"agreement, %": _cell(AGREEMENT, row), "undefined kappas": row["undefined"]}
        for _, row in table.iterrows()
    )


def _cell(measure: Measure, row: "pd.Series[float]", *, n: bool = False) -> str:
    value, interval = measure.words(row)
    aside = ", ".join(filter(None, [interval, f"n\xa0=\xa0{marked(int(row['n']))}" * n]))
    return f"{value} ({aside})" if aside else value


def _thin(photos: Mapping[str, int], by: str, name: str) -> list[Caution]:
    thin = pd.Series({group: n for group, n in photos.items() if n < THIN}).astype(int)
    text = f"Fewer than {THIN} photos scored by {name}, by {by}: {with_sizes(thin)}."
    return [Caution("Too few to judge", text)] if len(thin) else []


def _weak(whole: pd.DataFrame, name: str) -> list[Caution]:
    cautions = []
    alone = whole[whole["level"].isin(["indicator", DECISION])]
    if len(weak := alone[alone["kappa_high"] < _WEAK]):
        listed = "; ".join(weak.sort_values("kappa")["name"].head(8))
        more = f"; and {len(weak) - 8} more" * (len(weak) > 8)
        text = f"The kappa of {name} is clearly below {_WEAK} for: {listed}{more}."
        cautions.append(Caution("Weak results", text))
    if len(undefined := alone[alone["kappa"].isna()]):
        text = (
            f"The kappa of {name} is undefined for {'; '.join(undefined['name'])}: both raters "
            "gave one answer throughout, so their full agreement shows no skill."
        )
        cautions.append(Caution("Too few to judge", text))
    return cautions


def _behind(found: _Breakdown, whole: pd.DataFrame, name: str) -> list[Caution]:
    """The groups of a fair size whose whole interval lies below that of all the photos."""
    groups = found.table[found.table["level"].eq("overall") & ~found.table["thin"]]
    return [
        Caution(
            "Weak results",
            f"{row[found.by]} ({found.by}): the kappa of {name} is {_cell(KAPPA, row, n=True)}, "
            f"against {_cell(KAPPA, overall, n=True)} for all photos.",
        )
        for _, overall in whole[whole["level"].eq("overall")].iterrows()
        for _, row in groups[groups["kappa_high"] < overall["kappa_low"]].iterrows()
    ]
