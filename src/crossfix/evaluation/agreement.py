"""Inter-rater agreement: exact agreement and quadratic weighted kappa, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossfix.arrays import Floats, Mask
from crossfix.errors import TableError
from crossfix.evaluation.intervals import (
    RESAMPLES,
    bootstrap_sums,
    divide_or_nan,
    percentile_interval,
)
from crossfix.evaluation.scores import DECISION, Scores
from crossfix.reasoning.indicators import Indicator
from crossfix.tables import write_table


@dataclass(frozen=True)
class Comparison:
    """The agreement of two raters, over the photos that both scored."""

    rater: Scores
    against: Scores
    table: pd.DataFrame  # has a row for each group

    def __str__(self) -> str:
        return describe_overlap(self.rater, self.against)


@dataclass(frozen=True)
class Agreement:
    """The comparisons of each rater with the reference, and then of the raters with each other."""

    comparisons: Sequence[Comparison]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each comparison and group. An undefined kappa is NaN."""
        return pd.concat([comparison.table for comparison in self.comparisons], ignore_index=True)

    def save(self, path: str | Path) -> None:
        """Write the table as .csv, .json or .parquet."""
        write_table(self.to_frame().round(6), Path(path))


class Group(NamedTuple):
    """A row of the agreement table: one indicator, a set of them, or the match decision."""

    level: str  # indicator, cue, dimension, overall or decision
    key: str
    name: str
    members: tuple[str, ...]  # columns of a rater's grid


_DECISION_GROUP = Group(DECISION, DECISION, "Match decision", (DECISION,))


def compare_raters(
    raters: Sequence[Scores],
    indicators: Sequence[Indicator],
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Agreement:
    """Compare every pair of raters. The first rater is the reference.

    Two other raters that have no photo in common get an empty table.
    """
    reference, *others = raters
    check_overlap(raters)
    pairs = [(rater.name, rater, reference) for rater in others]
    pairs += [(f"{a.name} vs {b.name}", a, b) for a, b in combinations(others, 2)]
    comparisons = []
    for name, first, second in pairs:
        ids = common_photos(first, second)
        grids = first.grid.loc[ids], second.grid.loc[ids]
        table = agreement_table(*grids, indicators, resamples, seed)
        table.insert(0, "rater", name)
        comparisons.append(Comparison(first, second, table))
    return Agreement(comparisons)


def agreement_table(
    first: pd.DataFrame,
    second: pd.DataFrame,
    indicators: Sequence[Indicator],
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> pd.DataFrame:
    """Compare two grids of the same photos, counting only what both raters answered."""
    answered = (first.notna() & second.notna()).to_numpy()
    a = np.where(answered, first.to_numpy(float), 0).astype(np.float32)
    b = np.where(answered, second.to_numpy(float), 0).astype(np.float32)
    terms = np.stack([answered, answered & (a == b), a, b, a**2 + b**2, (a - b) ** 2], axis=1)
    sums = bootstrap_sums(terms, resamples, seed)
    n, equal, sum_a, sum_b, sum_of_squares, disagreement = sums.swapaxes(0, 1)
    # With squared differences as weights, the disagreement expected by chance follows from the
    # raters' sums, so no confusion matrix is needed. It is zero where kappa is undefined.
    kappa = 1 - divide_or_nan(n * disagreement, n * sum_of_squares - 2 * sum_a * sum_b)
    exact = 100 * divide_or_nan(equal, n)

    groups = [*indicator_groups(indicators), _DECISION_GROUP]
    members = membership(list(first.columns), groups)
    table = pd.DataFrame({"group": [group.key for group in groups]})
    table["n"] = (answered @ members).sum(axis=0)
    for name, statistic in ("kappa", kappa), ("agreement", exact):
        value, low, high = percentile_interval(group_means(statistic, members))
        table[name], table[f"{name}_low"], table[f"{name}_high"] = value, low, high
    table["level"] = [group.level for group in groups]
    table["name"] = [group.name for group in groups]
    table["undefined"] = members[np.isnan(kappa[0]) & (n[0] > 0)].sum(axis=0)
    unscored = members[n[0] == 0].sum(axis=0)
    table["note"] = list(map(_note, members.sum(axis=0), table["undefined"], unscored, strict=True))
    return table[table["n"] > 0].reset_index(drop=True)


def indicator_groups(indicators: Sequence[Indicator]) -> list[Group]:
    """List each indicator alone, then each cue, each dimension, and all indicators together."""
    by_key = {str(indicator.number): indicator for indicator in indicators}
    groups = [Group("indicator", key, indicator.name, (key,)) for key, indicator in by_key.items()]
    for level in "cue", "dimension":
        members: dict[str, list[str]] = {}
        for key, indicator in by_key.items():
            members.setdefault(getattr(indicator, level), []).append(key)
        groups += [Group(level, name, name, tuple(keys)) for name, keys in members.items()]
    return [*groups, Group("overall", "overall", "All indicators", tuple(by_key))]


def membership(columns: Sequence[str], groups: Sequence[Group]) -> Mask:
    """Return a matrix of columns by groups, which is true where the column is in the group."""
    return np.array([[column in group.members for group in groups] for column in columns])


def group_means(statistics: Floats, members: Mask) -> Floats:
    """Average the indicators' statistics within each group, skipping the undefined ones."""
    weights = members.astype(float)
    return divide_or_nan(np.nan_to_num(statistics) @ weights, np.isfinite(statistics) @ weights)


def common_photos(first: Scores, second: Scores) -> pd.Index:
    """Return the ids that both raters scored, sorted so that no interval depends on row order."""
    return first.scored.intersection(second.scored).sort_values()


def check_overlap(raters: Sequence[Scores]) -> None:
    """Raise `TableError` if a rater has no score in common with the first one."""
    reference, *others = raters
    for rater in others:
        ids = common_photos(rater, reference)
        if not (rater.grid.loc[ids].notna() & reference.grid.loc[ids].notna()).any(axis=None):
            raise TableError(
                f"{rater.name} and {reference.name} have no score in common (their ids begin "
                f"{rater.grid.index[0]!r} and {reference.grid.index[0]!r}): use the same ids and "
                "indicators in both."
            )


def describe_overlap(first: Scores, second: Scores) -> str:
    """Say how many photos two raters are compared on, and why the others are left out."""
    compared = len(common_photos(first, second))
    left_out = {
        "failed or unscored": len(first.unscored.union(second.unscored)),
        f"only in {first.name}": len(first.scored.difference(second.grid.index)),
        f"only in {second.name}": len(second.scored.difference(first.grid.index)),
    }
    noun = "photo" if compared == 1 else "photos"
    text = f"{first.name} against {second.name}: {compared:,} {noun}."
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    return f"{text} Left out: {reasons}." if reasons else text


def _note(size: int, undefined: int, unscored: int) -> str:
    """Say which of a group's `size` indicators its means skip."""
    if size == 1:
        return "kappa undefined: both gave one answer throughout" if undefined else ""
    notes = []
    if undefined:
        notes.append(f"kappa skips {undefined} undefined of {size}")
    if unscored:
        notes.append(f"{unscored} of {size} not scored by both")
    return "; ".join(notes)
