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
        Path | None,
        typer.Option(
            metavar="SOURCE",
            help="A table with image, lat and lon, or a folder of pictures with GPS tags or "
            "named '<lat>, <lon>.jpg'.",
        ),
    ] = None,
    aerial: Annotated[
        Path | None,
        typer.Option(
            metavar="SOURCE",
            help="A table or folder of north-up tiles, or a GeoTIFF or a folder of them.",
        ),
    ] = None,
    ground_size: Annotated[
        str, typer.Option(metavar="DISTANCE", help="The side of a tile cut from a GeoTIFF.")
    ] = "100m",
    model: ModelOption = None,
    recipe: RecipeOption = None,
    runtime: RuntimeOption = Runtime.AUTO,
) -> None:
    """Build a gallery, add to one, or resume a build."""
    crossfix.Gallery.build(
        gallery,
        street=street,
        aerial=aerial,
        ground_size=ground_size,
        model=model,
        recipe=recipe,
        runtime=runtime,
    )
    info(gallery)


@app.command()
def adapt(
    gallery: GalleryPath,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")] = 0,
    runtime: RuntimeOption = Runtime.AUTO,
) -> None:
    """Train on the gallery's own images, and keep the result only if it wins."""
    outcome = crossfix.Gallery.open(gallery, runtime=runtime).adapt(seed=seed)
    print(f"R@1 of {outcome.before.n} storm-worn street views in held-out areas, in percent:")
    print_table([("before", outcome.before), ("after", outcome.after)], indent="  ")
    print("Kept." if outcome.kept else "No clear win, so the gallery is as it was.")


@app.command()
def info(gallery: GalleryPath) -> None:
    """Show what a gallery holds."""
    held = crossfix.Gallery.open(gallery).info()
    values = {field.name: getattr(held, field.name) for field in fields(held)}
    more = f" and {len(held.credits) - 5} more" if len(held.credits) > 5 else ""
    values["credits"] = "; ".join(held.credits[:5]) + more or "none given"
    print_table((name.replace("_", " "), value) for name, value in values.items())
