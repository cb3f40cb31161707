"""Measure how well raters agree on the indicators."""

from pathlib import Path

from crossfix.errors import CrossfixError
from crossfix.evaluation.agreement import Agreement, among
from crossfix.evaluation.bootstrap import MAX_RESAMPLES, RESAMPLES
from crossfix.evaluation.scores import read_raters
from crossfix.reasoning.indicators import load_indicators


def measure_agreement(
    reference: str | Path,
    *scores: str | Path,
    indicators: str | Path | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Agreement:
    """The paper's Tables 5 and 6: each of `scores` against the reference, and against the rest."""
    if not scores:
        raise CrossfixError("Agreement takes two raters: give another file after the reference.")
    if not 1 <= resamples <= MAX_RESAMPLES or seed < 0:
        raise CrossfixError(
            f"No interval can be drawn: give 1 to {MAX_RESAMPLES:,} resamples, and a seed from 0."
        )
    chosen = load_indicators(Path(indicators) if indicators else None)
    raters = read_raters([Path(path) for path in (reference, *scores)], chosen)
    return among(raters, chosen, resamples, seed)
