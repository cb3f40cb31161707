from pathlib import Path
from typing import Annotated

import typer

import crossfix
from crossfix.choices import Mode, Runtime, SplitBy
from crossfix.cli import options


def train(
    triplets: options.TripletsPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL_DIR", help="A new folder.")
    ],
    model: options.ModelOption = None,
    mode: Annotated[
        Mode,
        typer.Option(help="'laptop' trains heads; 'full' fine-tunes with the paper's settings."),
    ] = Mode.LAPTOP,
    recipe: options.RecipeOption = None,
    epochs: Annotated[int | None, typer.Option(help="Default: 15, or 40 in full mode.")] = None,
    batch: Annotated[int | None, typer.Option(help="Over all processes. Default: 32.")] = None,
    hard_negatives: Annotated[
        bool | None, typer.Option(help="Batch look-alikes together. Default: in laptop mode.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    split_by: Annotated[SplitBy, typer.Option(help=options.SPLIT_BY)] = SplitBy.DISTANCE,
    runtime: options.RuntimeOption = Runtime.AUTO,
) -> None:
    """Train the street and aerial branches on triplets. Run it again to resume."""
    folder = crossfix.train(
        triplets,
        output,
        model=model,
        mode=mode,
        recipe=recipe,
        epochs=epochs,
        batch=batch,
        hard_negatives=hard_negatives,
        seed=seed,
        split_by=split_by,
        runtime=runtime,
    )
    print(f"The model is in {folder}, with its loss curve. Use it with --model.")
