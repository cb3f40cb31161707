"""The section on indicator scores and on how far raters agree, by year and by lifeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from crossfix.evaluation.agreement import agreement_table, common_photos, describe_overlap
from crossfix.evaluation.intervals import bootstrap_sums, divide_or_nan, percentile_interval
from crossfix.evaluation.scores import DECISION, Scores
from crossfix.report.longitudinal.drawing import shorten
from crossfix.report.longitudinal.exhibits import (
    SMALL_GROUP,
    SMALL_GROUP_NOTE,
    WEAK_RESULTS,
    Caution,
    Exhibit,
    Section,
    format_count,
    format_size,
    small_groups_caution,
)
from crossfix.report.longitudinal.score_figures import (
    AGREEMENT,
    KAPPA,
    MEAN_SCORE,
    Measure,
    draw_agreement_curves,
    draw_heatmap,
    heatmap_height,
)
from crossfix.report.longitudinal.study import UNDATED, UNLABELLED, Ratings, Study, category_sizes

_TITLE = "What the indicators show"
_FOOTNOTE = f"Ranges are 95% bootstrap intervals over photos. {SMALL_GROUP_NOTE}"
_WEAK_KAPPA = 0.4  # An indicator gets a caution if its whole interval lies below this.
_MAX_WEAK_NAMED = 8


@dataclass(frozen=True)
class _Breakdown:
    """A table of statistics, computed separately for each year or for each lifeline."""

    label: str  # "year" or "lifeline"
    photos: Mapping[str, int]  # the size of each group
    table: pd.DataFrame

    @classmethod
    def compute(
        cls,
        ratings: Ratings,
        ids: pd.Index,
        label: str,
        statistics: Callable[[pd.Index], pd.DataFrame],
    ) -> _Breakdown:
        """Group these photos by `label`, and call `statistics` with each group's ids."""
        grouped = ratings.labels.loc[ids].groupby(label, observed=True)
        groups = {str(name): rows.index for name, rows in grouped}
        tables = {name: statistics(members) for name, members in groups.items()}
        table = pd.concat(tables, names=[label]).reset_index(label).reset_index(drop=True)
        photos = {name: len(members) for name, members in groups.items()}
        return cls(label, photos, table.assign(thin=table["n"] < SMALL_GROUP))


def section(study: Study) -> Section:
    """Show the reference's mean scores, and each other rater's agreement with the reference."""
    ratings = study.ratings
    if ratings is None:
        return Section(_TITLE, "", [])
    reference, *others = ratings.raters
    exhibits, cautions, labels = [], [], []
    for label in "year", "lifeline":
        if ratings.labels[label].isin([UNLABELLED, UNDATED]).all():
            text = f"No scored photo has a {label}: add that column, or use the archive's ids."
            cautions.append(Caution("Missing labels", text))
            continue
        labels.append(label)
        ids = reference.scored.sort_values()
        means = _Breakdown.compute(ratings, ids, label, partial(_mean_scores, reference))
        exhibits += _heatmap(means, MEAN_SCORE, ratings, f"scores-by-{label}", reference.name)
        cautions += _few_photos_caution(means.photos, label, reference.name)
    for number, rater in enumerate(others, start=1):
        suffix = f"-{number}" if len(others) > 1 else ""
        rater_exhibits, rater_cautions = _compare_with_reference(ratings, rater, labels, suffix)
        exhibits += rater_exhibits
        cautions += rater_cautions
    if failed := len(reference.unscored):
        text = f"{reference.name} has no scores for {format_count(failed, 'photo')}."
        cautions.append(Caution("Left out", text))
    exhibits = [replace(exhibit, synthetic=ratings.synthetic) for exhibit in exhibits]
    return Section(_TITLE, _introduction(ratings), exhibits, cautions)


def _introduction(ratings: Ratings) -> str:
    reference, *others = ratings.raters
    text = (
        f"The reference, “{reference.name}”, scores {format_count(len(reference.scored), 'photo')} "
        "on each indicator: 2 where the views support the match, 1 where they partly do, and 0 "
        "where the feature is unseen or contradicted. Ranges here are bootstrap intervals over "
        "photos."
    )
    if others:
        text += " Kappa is 1 for full agreement with it, and 0 for what chance gives."
        text += " Agreeing with the reference is not the same as being right."
    if ratings.synthetic:
        text += " These scores are synthetic."
    return text


def _compare_with_reference(
    ratings: Ratings, rater: Scores, labels: list[str], suffix: str
) -> tuple[list[Exhibit], list[Caution]]:
    """Show one rater's agreement overall and by each label. `suffix` ends the files' names."""
    reference = ratings.raters[0]
    ids = common_photos(rater, reference)
    subject = f"{shorten(rater.name, 18)} against the reference"

    def agreement(ids: pd.Index) -> pd.DataFrame:
        return agreement_table(rater.grid.loc[ids], reference.grid.loc[ids], ratings.indicators)

    overall = agreement(ids)
    rows = _agreement_rows(overall[overall["level"].ne("indicator")], ["name"])
    title, overlap = f"Agreement: {subject}", describe_overlap(rater, reference)
    exhibits = [Exhibit(f"agreement{suffix}", title, overlap, overall.round(4), rows)]
    cautions = _weak_indicator_cautions(overall, rater.name)
    if len(ids) < max(len(rater.grid), len(reference.grid)):
        cautions.append(Caution("Left out", overlap))
    for label in labels:
        breakdown = _Breakdown.compute(ratings, ids, label, agreement)
        if label == "year":
            exhibits += _curves(breakdown, f"agreement-by-year{suffix}", subject)
        for measure in KAPPA, AGREEMENT:
            name = f"indicator-{measure.column}-by-{label}{suffix}"
            exhibits += _heatmap(breakdown, measure, ratings, name, subject)
        cautions += _weak_group_cautions(breakdown, overall, rater.name)
        # A group that is small for the reference too has its caution already.
        full_sizes = category_sizes(ratings.labels[label])
        sizes = {
            group: size
            for group, size in breakdown.photos.items()
            if full_sizes[group] >= SMALL_GROUP
        }
        cautions += _few_photos_caution(sizes, label, rater.name)
    return exhibits, cautions


def _mean_scores(rater: Scores, ids: pd.Index) -> pd.DataFrame:
    """Return each indicator's mean score over these photos, with its interval."""
    grid = rater.grid.loc[ids].drop(columns=DECISION)
    terms = np.stack([grid.notna().to_numpy(float), grid.fillna(0).to_numpy()], axis=1)
    n, sums = bootstrap_sums(terms).swapaxes(0, 1)
    table = pd.DataFrame({"group": grid.columns, "level": "indicator", "n": n[0].astype(int)})
    mean, low, high = percentile_interval(divide_or_nan(sums, n))
    table = table.assign(score=mean, score_low=low, score_high=high)
    return table[table["n"] > 0]


def _heatmap(
    breakdown: _Breakdown, measure: Measure, ratings: Ratings, name: str, subject: str
) -> list[Exhibit]:
    """Return a heatmap of the indicators, or nothing if none was scored."""
    label, table = breakdown.label, breakdown.table
    table = table[table["level"].eq("indicator")]
    if table.empty:
        return []
    table = table[[label, "group", "n", *measure.columns, "thin"]]
    headings = {
        str(indicator.number): f"{indicator.number}. {indicator.name}"
        for indicator in ratings.indicators
    }
    cells = [_format_cell(measure, row, with_size=True) for _, row in table.iterrows()]
    rows = table.assign(cell=cells).pivot(index="group", columns=label, values="cell")
    rows = rows.reindex(index=list(headings), columns=list(breakdown.photos)).fillna("")
    caption = f"Groups differ in more than their {label}, so a gap does not show its cause."
    if measure is KAPPA:
        caption += " Kappa is undefined where both raters gave one and the same score throughout."
    statistic = "Mean score" if measure is MEAN_SCORE else measure.column.capitalize()
    indexed = table.set_index([label, "group"])
    exhibit = Exhibit(
        name,
        f"{statistic} by indicator and {label}: {shorten(subject, 40)}",
        caption,
        table.rename(columns={"group": "indicator"}).round(4),
        rows.rename(headings).rename_axis("indicator").reset_index(),
        partial(draw_heatmap, indexed, measure, ratings.indicators, breakdown.photos),
        heatmap_height(ratings.indicators),
        _FOOTNOTE,
        counts_records=False,
    )
    return [exhibit]


def _curves(breakdown: _Breakdown, name: str, subject: str) -> list[Exhibit]:
    """Return the curves of each dimension's agreement, or nothing if no indicator was scored."""
    table = breakdown.table[breakdown.table["level"].eq("dimension")]
    if table.empty:
        return []
    exhibit = Exhibit(
        name,
        f"Agreement by year and dimension: {subject}",
        "Each dimension is the plain mean of its indicators, skipping any undefined kappa.",
        table.drop(columns=["level", "name"]).rename(columns={"group": "dimension"}).round(4),
        _agreement_rows(table, ["year", "name"]),
        partial(draw_agreement_curves, table, breakdown.photos),
        height=5.4,
        footnote=_FOOTNOTE,
        counts_records=False,
    )
    return [exhibit]


def _agreement_rows(table: pd.DataFrame, name_columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "group": ", ".join(row[name_columns]),
            "photos": format_size(row["n"]),
            "kappa": _format_cell(KAPPA, row),
            "agreement, %": _format_cell(AGREEMENT, row),
            "undefined kappas": row["undefined"],
        }
        for _, row in table.iterrows()
    )


def _format_cell(measure: Measure, row: pd.Series[float], *, with_size: bool = False) -> str:
    """Write a value as in "0.62 (0.50 to 0.71, n = 40)"."""
    value, interval = measure.format(row)
    details = [interval] if interval else []
    if with_size:
        details.append(f"n\xa0=\xa0{format_size(int(row['n']))}")
    return f"{value} ({', '.join(details)})" if details else value


def _few_photos_caution(photos: Mapping[str, int], label: str, rater: str) -> list[Caution]:
    sizes = pd.Series(dict(photos)).astype(int)
    return small_groups_caution("Too few to judge", sizes, f"photos scored by {rater}, by {label}")


def _weak_indicator_cautions(overall: pd.DataFrame, rater: str) -> list[Caution]:
    """Name the indicators, and the decision, whose kappa is clearly low or is undefined."""
    cautions = []
    questions = overall[overall["level"].isin(["indicator", DECISION])]
    weak = questions[questions["kappa_high"] < _WEAK_KAPPA].sort_values("kappa")
    if len(weak):
        listed = "; ".join(weak["name"].head(_MAX_WEAK_NAMED))
        if len(weak) > _MAX_WEAK_NAMED:
            listed += f"; and {len(weak) - _MAX_WEAK_NAMED} more"
        text = f"The kappa of {rater} is clearly below {_WEAK_KAPPA} for: {listed}."
        cautions.append(Caution(WEAK_RESULTS, text))
    undefined = questions[questions["kappa"].isna()]
    if len(undefined):
        text = (
            f"The kappa of {rater} is undefined for {'; '.join(undefined['name'])}: both raters "
            "gave one answer throughout, so their full agreement shows no skill."
        )
        cautions.append(Caution("Too few to judge", text))
    return cautions


def _weak_group_cautions(breakdown: _Breakdown, overall: pd.DataFrame, rater: str) -> list[Caution]:
    """Name each group, unless it is small, whose kappa interval lies below that of all photos."""
    all_photos = overall[overall["level"].eq("overall")]
    if all_photos.empty:
        return []
    baseline = all_photos.iloc[0]
    label, table = breakdown.label, breakdown.table
    is_weak = table["kappa_high"] < baseline["kappa_low"]
    return [
        Caution(
            WEAK_RESULTS,
            f"{row[label]} ({label}): the kappa of {rater} is "
            f"{_format_cell(KAPPA, row, with_size=True)}, against "
            f"{_format_cell(KAPPA, baseline, with_size=True)} for all photos.",
        )
        for _, row in table[table["level"].eq("overall") & ~table["thin"] & is_weak].iterrows()
    ]
