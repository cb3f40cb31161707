from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crossfix
from crossfix.choices import Runtime
from crossfix.cli import options
from crossfix.cli.display import print_table
from crossfix.files import check_format

if TYPE_CHECKING:
    from crossfix.evaluation.scoring import Evaluation


def evaluate(
    gallery: options.GalleryPath,
    photos: Annotated[
        Path, typer.Argument(metavar="PHOTOS_TABLE", help="A table with image, lat and lon.")
    ],
    radius: Annotated[
        str, typer.Option(metavar="DISTANCE", help="How near a candidate must be to count.")
    ] = "25m",
    output: Annotated[
        Path | None,
        options.output("Write .csv, .json or .parquet, and each photo's row to NAME.photos.*."),
    ] = None,
    runtime: options.RuntimeOption = Runtime.AUTO,
) -> None:
    """Measure accuracy on photos whose positions are known."""
    from crossfix.work import log

    if output:
        check_format(output, (".csv", ".json", ".parquet"))
    evaluation = crossfix.Gallery.open(gallery, runtime=runtime).evaluate(photos, radius=radius)
    print_evaluation(evaluation)
    if output:
        log.info("Wrote %s and %s.", output, evaluation.save(output))


def print_evaluation(evaluation: "Evaluation") -> None:
    from crossfix.locate.confidence import LIKELY

    rates, summary = evaluation.rates(), evaluation.summary().set_index("system")
    recalls = "R@1", "R@5", "R@10", "R@1%"
    print("Percent of photos, with 95% intervals.\n")
    rows = [
        [system, *(of[name] for name in recalls), of["R@1"].n, f"{error:,.0f} m"]
        for (system, of), error in zip(rates.items(), summary["median_error_m"], strict=True)
    ]
    print_table([["system", *recalls, "n", "median error"], *rows])
    system = "fused" if "fused" in rates else next(iter(rates))
    rows = [
        [f"{least:.0%}" + " (likely)" * (least == LIKELY), reached, right, right.n]
        for least, (reached, right) in evaluation.coverage(system).items()
    ]
    print()
    print_table([["confidence from", "photos", "of those, within 50 m", "n"], *rows])
