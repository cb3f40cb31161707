import math
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crossfix
from crossfix.cli import options
from crossfix.cli.display import plain, print_table
from crossfix.files import PLAIN_FORMATS, check_format, check_not_input

if TYPE_CHECKING:
    from crossfix.evaluation.agreement import Agreement

SUMMARY = "cue", "dimension", "overall", "decision"


def agreement(
    reference: Annotated[
        Path, typer.Argument(metavar="REFERENCE_SCORES", help="With id, indicator and score.")
    ],
    scores: Annotated[
        list[Path], typer.Argument(metavar="SCORES", help="A file for each other rater.")
    ],
    output: Annotated[Path | None, options.output("Write .csv, .json or .parquet.")] = None,
    indicators: options.IndicatorsOption = None,
    resamples: Annotated[int, typer.Option(help="Of the photos, for the intervals.")] = 1000,
    seed: Annotated[int, typer.Option(help="Of the resampling.")] = 0,
) -> None:
    """Measure how well judges or people agree on the indicators and on the decisions."""
    if output:
        check_format(output, PLAIN_FORMATS)
        check_not_input(output, reference, *scores, indicators)
    measured = crossfix.measure_agreement(
        reference, *scores, indicators=indicators, resamples=resamples, seed=seed
    )
    print_agreement(measured, SUMMARY if output else ("indicator", *SUMMARY))
    if output:
        from crossfix.work import log

        measured.save(output)
        log.info("Wrote %s, with a row for each indicator too.", output)


def print_agreement(measured: "Agreement", levels: Collection[str]) -> None:
    print("Quadratic weighted kappa and exact agreement, with 95% bootstrap intervals over photos.")
    for comparison in measured.comparisons:
        print(f"\n{plain(comparison)}")
        rows = [
            [_name(row), row["n"], _cell(row, "kappa", 2), _cell(row, "agreement", 1), row["note"]]
            for row in comparison.table.to_dict("records")
            if row["level"] in levels
        ]
        if rows:
            print_table([["group", "n", "kappa", "agreement, %", ""], *rows], indent="  ")


def _name(row: dict[Any, Any]) -> str:
    return f"{row['group']:>2} {row['name']}" if row["level"] == "indicator" else str(row["group"])


def _cell(row: dict[Any, Any], name: str, digits: int) -> str:
    if math.isnan(row[name]):
        return "undefined"
    value, low, high = (f"{row[name + end]:z.{digits}f}" for end in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"
