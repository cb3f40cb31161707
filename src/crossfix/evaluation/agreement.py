"""How well raters agree: exact agreement and quadratic weighted kappa, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from crossfix.errors import TableError
from crossfix.evaluation.bootstrap import RESAMPLES, estimate, ratio, totals
from crossfix.evaluation.groups import Group, groups_of, means, membership
from crossfix.evaluation.scores import DECISION, Scores
from crossfix.reasoning.indicators import Indicator
from crossfix.tables import write_table

_DECISION = Group(DECISION, DECISION, "Match decision", (DECISION,))


@dataclass(frozen=True)
class Comparison:
    """Two raters, over the photos that both scored."""

    rater: Scores
    against: Scores
    table: pd.DataFrame  # a row for each group

    def __str__(self) -> str:
        return account(self.rater, self.against)


@dataclass(frozen=True)
class Agreement:
    """Each rater against the reference, then the raters against each other."""

    comparisons: Sequence[Comparison]

    def to_frame(self) -> pd.DataFrame:
        """An undefined kappa is NaN, and `note` says so."""
        return pd.concat([one.table for one in self.comparisons], ignore_index=True)

    def save(self, path: str | Path) -> None:
        write_table(self.to_frame().round(6), Path(path))


def among(
    raters: Sequence[Scores],
    indicators: Sequence[Indicator],
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Agreement:
    """The first rater is the reference. Two others with no photo in common get an empty table."""
    reference, *others = raters
    check_overlap(raters)
    pairs = [(one.name, one, reference) for one in others]
    pairs += [(f"{one.name} vs {two.name}", one, two) for one, two in combinations(others, 2)]
    comparisons = []
    for name, one, two in pairs:
        ids = in_common(one, two)
        table = agreement_table(one.grid.loc[ids], two.grid.loc[ids], indicators, resamples, seed)
        table.insert(0, "rater", name)
        comparisons.append(Comparison(one, two, table))
    return Agreement(comparisons)


def agreement_table(
    first: pd.DataFrame,
    second: pd.DataFrame,
    indicators: Sequence[Indicator],
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> pd.DataFrame:
    """Compare two grids with the same photos. Only what both raters answered counts."""
    both = (first.notna() & second.notna()).to_numpy()
    a, b = (np.where(both, grid.to_numpy(float), 0).astype(np.float32) for grid in (first, second))
    terms = np.stack([both, both & (a == b), a, b, a**2 + b**2, (a - b) ** 2], axis=1)
    n, same, sum_a, sum_b, squares, observed = totals(terms, resamples, seed).swapaxes(0, 1)
    # With squared differences for weights, the disagreement that chance would give follows from
    # the raters' sums, so no confusion matrix is needed. It is zero where kappa is undefined.
    kappa = 1 - ratio(n * observed, n * squares - 2 * sum_a * sum_b)

    groups = [*groups_of(indicators), _DECISION]
    members = membership(list(first.columns), groups)
    table = pd.DataFrame({"group": [one.group for one in groups], "n": (both @ members).sum(0)})
    for name, figures in ("kappa", kappa), ("agreement", 100 * ratio(same, n)):
        table[name], table[f"{name}_low"], table[f"{name}_high"] = estimate(means(figures, members))
    table["level"], table["name"] = [one.level for one in groups], [one.name for one in groups]
    table["undefined"] = members[np.isnan(kappa[0]) & (n[0] > 0)].sum(axis=0)
    unscored = members[n[0] == 0].sum(axis=0)
    table["note"] = list(map(_note, members.sum(axis=0), table["undefined"], unscored))
    return table[table["n"] > 0].reset_index(drop=True)


def in_common(one: Scores, two: Scores) -> pd.Index:
    """Sorted, so that the intervals do not depend on the order of a file's rows."""
    return one.scored.intersection(two.scored).sort_values()


def check_overlap(raters: Sequence[Scores]) -> None:
    reference, *others = raters
    for one in others:
        ids = in_common(one, reference)
        if not (one.grid.loc[ids].notna() & reference.grid.loc[ids].notna()).any(axis=None):
            raise TableError(
                f"{one.name} and {reference.name} have no score in common (their ids begin "
                f"{one.grid.index[0]!r} and {reference.grid.index[0]!r}): use the same ids and "
                "indicators in both."
            )


def account(one: Scores, two: Scores) -> str:
    """What became of every photo that either rater lists."""
    compared = len(in_common(one, two))
    failed = {str(id) for rater in (one, two) for id in rater.grid.index.difference(rater.scored)}
    left_out = {
        "failed or unscored": len(failed),
        f"only in {one.name}": len(one.scored.difference(two.grid.index)),
        f"only in {two.name}": len(two.scored.difference(one.grid.index)),
    }
    text = f"{one.name} against {two.name}: {compared:,} photo{'s' * (compared != 1)}."
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    return f"{text} Left out: {reasons}." if reasons else text


def _note(size: int, undefined: int, unscored: int) -> str:
    if size == 1:
        return "kappa undefined: both gave one answer throughout" if undefined else ""
    notes = [f"kappa skips {undefined} undefined of {size}"] * bool(undefined)
    return "; ".join(notes + [f"{unscored} of {size} not scored by both"] * bool(unscored))
