from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer

import crossfix
from crossfix.choices import Runtime
from crossfix.cli.display import print_table
from crossfix.cli.options import GalleryPath, ModelOption, RecipeOption, RuntimeOption

app = typer.Typer(help="Build and inspect galleries.", no_args_is_help=True)


@app.command()
def build(
    gallery: GalleryPath,
    street: Annotated[
        Path,
        typer.Option(
            metavar="SOURCE",
            help="A table with image, lat and lon, or a folder of pictures with GPS tags or "
            "named '<lat>, <lon>.jpg'.",
        ),
    ],
    model: ModelOption = None,
    recipe: RecipeOption = None,
    runtime: RuntimeOption = Runtime.AUTO,
) -> None:
    """Build a gallery, add to one, or resume a build."""
    crossfix.Gallery.build(gallery, street=street, model=model, recipe=recipe, runtime=runtime)
    info(gallery)


@app.command()
def info(gallery: GalleryPath) -> None:
    """Show what a gallery holds."""
    held = crossfix.Gallery.open(gallery).info()
    values = {field.name: getattr(held, field.name) for field in fields(held)}
    more = f" and {len(held.credits) - 5} more" if len(held.credits) > 5 else ""
    values["credits"] = "; ".join(held.credits[:5]) + more or "none given"
    print_table((name.replace("_", " "), value) for name, value in values.items())
