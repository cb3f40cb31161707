"""The command `report`."""

from pathlib import Path
from typing import Annotated

import typer

import crossfix
from crossfix.cli.display import plain, print_table
from crossfix.cli.options import IndicatorsOption


def report(
    archive: Annotated[
        Path, typer.Argument(metavar="ARCHIVE", help="The file that 'archive import' wrote.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The folder for the page and its figures."
        ),
    ],
    results: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The results of 'evaluate -o'. Adds recall by group."),
    ] = None,
    system: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The system whose recall to break down. Default: fused."),
    ] = None,
    scores: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE...",
            help="Scores from 'explain'. Adds indicator heatmaps, and each further file's "
            "agreement with the first.",
        ),
    ] = None,
    indicators: IndicatorsOption = None,
    regions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Polygons to map instead of the United States."),
    ] = None,
    all_records: Annotated[
        bool, typer.Option("--all", help="Count rejected, unvetted and duplicate records too.")
    ] = False,
    title: Annotated[str | None, typer.Option(help="The heading of the page.")] = None,
) -> None:
    """Chart and map an archive over the years, as one page that works offline."""
    written = crossfix.write_report(
        archive,
        output,
        results=results,
        system=system,
        scores=scores or (),
        indicators=indicators,
        regions=regions,
        all_records=all_records,
        title=title,
    )
    counts = {"in the report": written.records}
    counts |= {f"left out: {reason}": count for reason, count in written.left_out.items()}
    print_table((name, f"{count:,}") for name, count in counts.items())
    print(f"\nOpen {plain(written.page)}. Its last section says what a person should check.")
