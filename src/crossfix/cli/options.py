"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from crossfix.choices import DEFAULT_MODEL, RecipeName, Runtime

TRIPLETS = "A table with photo, street, aerial, lat and lon, or a folder with VGI, SVI and RSI."
SPLIT_BY = "What keeps the sets apart, where the triplets name no split."

GalleryPath = Annotated[Path, typer.Argument(metavar="GALLERY", help="The gallery's folder.")]
TripletsPath = Annotated[Path, typer.Argument(metavar="TRIPLETS", help=TRIPLETS)]
AreaOption = Annotated[
    str | None,
    typer.Option(
        "--area",
        metavar="AREA",
        help="Only here: west,south,east,north, a vector file, a position and radius such as "
        "26.64,-81.87,2km, or a name on the gallery's map.",
    ),
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME_OR_DIR",
        help="A DINOv2 or DINOv3 backbone by hub name or folder, or a trained model's folder. "
        f"Default: {DEFAULT_MODEL}.",
    ),
]
RecipeOption = Annotated[
    RecipeName | None,
    typer.Option(help="'paper' keeps one mean-pooled vector for each whole image."),
]
RuntimeOption = Annotated[
    Runtime, typer.Option(help="'auto' is cuda where there is a GPU, and int8 elsewhere.")
]
ThoroughOption = Annotated[
    bool,
    typer.Option("--thorough", help="Give doubtful photos a second look with a model of 1.2 GB."),
]
JudgeModelOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which model, if the server has several.")
]
IndicatorsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A table that extends or replaces the 30 indicators."),
]


def output(meaning: str) -> object:
    return typer.Option("--output", "-o", metavar="FILE", help=meaning)
