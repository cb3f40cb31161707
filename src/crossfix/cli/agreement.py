"""The command `agreement`."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crossfix
from crossfix.cli import options
from crossfix.cli.display import plain, print_table
from crossfix.files import PLAIN_FORMATS, check_format, refuse_overwriting

if TYPE_CHECKING:
    from crossfix.evaluation.agreement import Agreement

_SUMMARY_LEVELS = "cue", "dimension", "overall", "decision"


def agreement(
    reference: Annotated[
        Path,
        typer.Argument(metavar="REFERENCE_SCORES", help="A table with id, indicator and score."),
    ],
    scores: Annotated[
        list[Path], typer.Argument(metavar="SCORES", help="A file for each other rater.")
    ],
    output: Annotated[Path | None, options.output("Write .csv, .json or .parquet.")] = None,
    indicators: options.IndicatorsOption = None,
    resamples: Annotated[
        int, typer.Option(help="How many bootstrap resamples the intervals come from.")
    ] = 1000,
    seed: Annotated[int, typer.Option(help="The seed of the resampling.")] = 0,
) -> None:
    """Measure how well judges or people agree on the indicators and on the decisions."""
    if output:
        check_format(output, PLAIN_FORMATS)
        refuse_overwriting(output, [reference, *scores, indicators])
    result = crossfix.measure_agreement(
        reference, *scores, indicators=indicators, resamples=resamples, seed=seed
    )
    print_agreement(result, _SUMMARY_LEVELS if output else ("indicator", *_SUMMARY_LEVELS))
    if output:
        from crossfix.work import log

        result.save(output)
        log.info("Wrote %s, with a row for each indicator too.", output)


def print_agreement(agreement: Agreement, levels: Collection[str]) -> None:
    """Print a table for each pair of raters, with the groups at these levels."""
    print("Quadratic weighted kappa and exact agreement, with 95% bootstrap intervals over photos.")
    for comparison in agreement.comparisons:
        print(f"\n{plain(comparison)}")
        rows = [
            [
                _group_name(row),
                row["n"],
                _with_interval(row, "kappa", 2),
                _with_interval(row, "agreement", 1),
                row["note"],
            ]
            for row in comparison.table.to_dict("records")
            if row["level"] in levels
        ]
        if rows:
            print_table([["group", "n", "kappa", "agreement, %", ""], *rows], indent="  ")


def _group_name(row: dict[Any, Any]) -> str:
    return f"{row['group']:>2} {row['name']}" if row["level"] == "indicator" else str(row["group"])


def _with_interval(row: dict[Any, Any], column: str, digits: int) -> str:
    if math.isnan(row[column]):
        return "undefined"
    value, low, high = (f"{row[column + end]:z.{digits}f}" for end in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"
