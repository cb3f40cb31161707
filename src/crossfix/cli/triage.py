"""The `triage` command."""

from pathlib import Path
from typing import Annotated

import typer

import crossfix
from crossfix.choices import TRIAGE_MODEL, Runtime
from crossfix.cli import options
from crossfix.cli.display import print_table

_HEADER = ["photo", "relevant", "kind", "hazard", "lifeline", "duplicate_of"]


def triage(
    photos: Annotated[
        list[Path],
        typer.Argument(
            metavar="PHOTO_FOLDER_OR_TABLE", help="Photos and videos, or tables of posts."
        ),
    ],
    earlier: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER_OR_FILE",
            help="Also find reposts of these photos, or of those in an earlier output. Repeatable.",
        ),
    ] = None,
    output: Annotated[
        Path | None, options.output("Write .csv, .json or .parquet. An --earlier file is added to.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_DIR",
            help=f"A SigLIP model by hub name or folder. Default: {TRIAGE_MODEL}.",
        ),
    ] = None,
    runtime: options.RuntimeOption = Runtime.AUTO,
) -> None:
    """Suggest which photos and videos show a disaster, and find reposts."""
    from crossfix.triage.assess import RELEVANT
    from crossfix.work import log

    table = crossfix.triage_photos(
        photos, earlier=earlier or [], output=output, model=model, runtime=runtime
    )
    if output:
        log.info(
            "Wrote %s: %d files triaged, %d relevant, %d reposts, %d unreadable.",
            output,
            table["photo"].count(),
            table["relevant"].ge(RELEVANT).sum(),
            table["duplicate_of"].count(),
            table["error"].count(),
        )
    else:
        shown = table.assign(
            relevant=table["relevant"].map("{:.0%}".format, na_action="ignore"),
            kind=table["kind"].mask(table["error"].notna(), "unreadable"),
        )
        print_table([_HEADER, *shown[_HEADER].astype("string").fillna("").to_numpy()])
