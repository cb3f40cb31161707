"""Measure how well raters agree on the indicators."""

from pathlib import Path

from crossfix.errors import CrossfixError
from crossfix.evaluation.agreement import Agreement, compare_raters
from crossfix.evaluation.intervals import MAX_RESAMPLES, RESAMPLES
from crossfix.evaluation.scores import read_raters
from crossfix.reasoning.indicators import load_indicators


def measure_agreement(
    reference: str | Path,
    *scores: str | Path,
    indicators: str | Path | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Agreement:
    """Compare each rater with the reference, and the raters with each other.

    Args:
        reference: A table of scores, with the columns `id`, `indicator` and `score`.
        *scores: A table of the same kind for each other rater.
        indicators: A table of the indicators, if they are not the built-in 30.
        resamples: How many bootstrap resamples of the photos the intervals come from.
        seed: The seed of the resampling.

    Returns:
        Kappa and exact agreement for each pair of raters, as in the paper's Tables 5 and 6.

    Raises:
        TableError: A table cannot be read, holds an impossible score, or has no score in common
            with the reference.
        CrossfixError: There is no second rater, or `resamples` or `seed` is out of range.
    """
    if not scores:
        raise CrossfixError("Agreement takes two raters: give another file after the reference.")
    if not 1 <= resamples <= MAX_RESAMPLES or seed < 0:
        raise CrossfixError(
            f"No interval can be drawn: give 1 to {MAX_RESAMPLES:,} resamples, and a seed from 0."
        )
    indicator_list = load_indicators(indicators)
    raters = read_raters([Path(path) for path in (reference, *scores)], indicator_list)
    return compare_raters(raters, indicator_list, resamples, seed)
