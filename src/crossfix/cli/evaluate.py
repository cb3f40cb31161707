from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crossfix
from crossfix.choices import Runtime, SplitBy
from crossfix.cli import options
from crossfix.cli.display import print_table
from crossfix.errors import CrossfixError
from crossfix.files import PLAIN_FORMATS, check_format, check_not_input

if TYPE_CHECKING:
    from crossfix.evaluation.scoring import Evaluation


def evaluate(
    gallery: Annotated[
        Path | None, typer.Argument(metavar="GALLERY", help="The gallery's folder.")
    ] = None,
    photos: Annotated[
        Path | None,
        typer.Argument(metavar="PHOTOS_TABLE", help="With lat, lon, and image or caption."),
    ] = None,
    radius: Annotated[
        str | None,
        typer.Option(metavar="DISTANCE", help="How near a candidate must be. Default: 25m."),
    ] = None,
    thorough: options.ThoroughOption = False,
    triplets: Annotated[
        Path | None, typer.Option("--triplets", metavar="TRIPLETS", help=options.TRIPLETS)
    ] = None,
    model: options.ModelOption = None,
    recipe: options.RecipeOption = None,
    split_by: Annotated[SplitBy | None, typer.Option(help=options.SPLIT_BY)] = None,
    output: Annotated[
        Path | None,
        options.output("Write .csv, .json or .parquet, and each photo's row to NAME.photos.*."),
    ] = None,
    runtime: options.RuntimeOption = Runtime.AUTO,
) -> None:
    """Measure accuracy on photos whose positions are known, or on the test split of triplets."""
    from crossfix.evaluation.scoring import photos_beside
    from crossfix.work import log

    if output:
        check_format(output, PLAIN_FORMATS)
        for written in output, photos_beside(output):
            check_not_input(written, photos, triplets, triplets and triplets / "triplets.csv")
    if triplets and not (gallery or radius or thorough):
        evaluation = crossfix.evaluate_triplets(
            triplets, model=model, recipe=recipe, split_by=split_by, runtime=runtime
        )
    elif gallery and photos and not (triplets or model or recipe or split_by):
        opened = crossfix.Gallery.open(gallery, runtime=runtime)
        evaluation = opened.evaluate(photos, radius=radius or 25, thorough=thorough)
    else:
        raise CrossfixError(
            "These arguments do not go together: give GALLERY PHOTOS_TABLE [--radius, --thorough], "
            "or --triplets [--model, --recipe, --split-by]."
        )
    print_evaluation(evaluation)
    if output:
        log.info("Wrote %s and %s.", output, evaluation.save(output))


def print_evaluation(evaluation: Evaluation) -> None:
    from crossfix.locate.confidence import LIKELY

    rates, summary = evaluation.rates(), evaluation.summary().set_index("system")
    recalls = "R@1", "R@5", "R@10", "R@1%"
    print("Percent of photos, with 95% intervals.\n")
    rows = [
        [
            system,
            *(of[name] for name in recalls),
            of["R@1"].n,
            "" if isnan(error) else f"{error:,.0f} m",
        ]
        for (system, of), error in zip(rates.items(), summary["median_error_m"], strict=True)
    ]
    print_table([["system", *recalls, "n", "median error"], *rows])
    answered = "fused" if "fused" in rates else list(rates)[-1]
    rows = [
        [f"{least:.0%} (likely)" if least == LIKELY else f"{least:.0%}", reached, right, right.n]
        for least, (reached, right) in evaluation.coverage(answered).items()
    ]
    print()
    print_table([["confidence from", "photos", "of those, within 50 m", "n"], *rows])
    if "radius_m" in evaluation.photos and "fused" not in rates:
        held = evaluation.within_radius(answered)
        print(f"\nThe truth is within radius_m for {held} of the {held.n} that were answered.")
