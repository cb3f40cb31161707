from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crossfix
from crossfix.choices import Runtime
from crossfix.cli import options
from crossfix.cli.display import print_table
from crossfix.cli.options import GalleryPath, ModelOption, RecipeOption, RuntimeOption
from crossfix.work import log

if TYPE_CHECKING:
    from crossfix.api.imagery import Imagery
    from crossfix.gallery.info import GalleryInfo

app = typer.Typer(help="Build, correct and inspect galleries.", no_args_is_help=True)


@app.command()
def build(
    gallery: GalleryPath,
    street: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="mapillary, panoramax, a Panoramax address, a table with image, lat and lon, or a "
            "folder of pictures with GPS tags or named '<lat>, <lon>.jpg'.",
        ),
    ] = None,
    aerial: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="naip, oam, noaa:EVENT, an XYZ or TMS template, a COG's address, "
            "a GeoTIFF or a folder of them, "
            "or a table or folder of north-up tiles.",
        ),
    ] = None,
    maps: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="FILE_OR_osm",
            help="An OpenStreetMap extract, a vector file of streets or addresses, or osm to "
            "download the area. Repeat it to join files. It replaces any earlier map.",
        ),
    ] = None,
    area: options.AreaOption = None,
    before: Annotated[
        str | None, typer.Option(metavar="DATE", help="Only imagery from before this day.")
    ] = None,
    spacing: Annotated[
        str | None,
        typer.Option(
            metavar="DISTANCE",
            help="Between street images that face the same way; 0 keeps all. Default: 10m from a "
            "service, and all from disk.",
        ),
    ] = None,
    ground_size: Annotated[
        str, typer.Option(metavar="DISTANCE", help="The side of a cut aerial tile.")
    ] = "100m",
    credit: Annotated[str, typer.Option(help="For aerial imagery that names none.")] = "",
    licence: Annotated[str, typer.Option(help="For aerial imagery that names none.")] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count the images, and estimate size and time.")
    ] = False,
    model: ModelOption = None,
    recipe: RecipeOption = None,
    runtime: RuntimeOption = Runtime.AUTO,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Encode on this running Ray cluster.")
    ] = None,
) -> None:
    """Build a gallery, add to one, mend one, or resume a build."""
    imagery: Imagery = {
        "street": street,
        "aerial": aerial,
        "area": area,
        "before": before,
        "spacing": spacing,
        "ground_size": ground_size,
        "credit": credit,
        "licence": licence,
    }
    if dry_run and maps and not (street or aerial):
        print("There is no imagery to count. The map is indexed without --dry-run.")
        return
    if dry_run:
        print(crossfix.Gallery.plan(gallery, **imagery))
        return
    built = crossfix.Gallery.build(
        gallery, map=maps, model=model, recipe=recipe, runtime=runtime, ray=ray, **imagery
    )
    _print_info(built.info())


@app.command()
def remove(
    gallery: GalleryPath,
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[IMAGE]...", help="A result's reference, or the source file's path."
        ),
    ] = None,
    area: options.AreaOption = None,
) -> None:
    """Withdraw images by name or area, with their copies and features."""
    removed = crossfix.Gallery.open(gallery).remove(images or [], area=area)
    print_table((image.kind, image.position, image.source) for image in removed)
    message = "Images removed: %d. Take them out of their source too, or a build adds them again."
    log.info(message, len(removed))


@app.command()
def info(
    gallery: GalleryPath,
    output: Annotated[
        Path | None, options.output("Write the coverage map as .png, .pdf or .geojson.")
    ] = None,
) -> None:
    """Show what a gallery holds, and map where it has imagery and how old."""
    from crossfix.report.coverage_map import LEGEND, save_map, text_map

    opened = crossfix.Gallery.open(gallery)
    _print_info(opened.info())
    coverage = opened.coverage()
    if output:
        return save_map(coverage, output, opened.gazetteer)
    for kind, layer in coverage.layers.items():
        print(f"\n{kind.capitalize()} coverage ({LEGEND})")
        print(*text_map(coverage, layer, date.today()), sep="\n")
    return None


def _print_info(held: GalleryInfo) -> None:
    values = {field.name: getattr(held, field.name) for field in fields(held)}
    more = f" and {len(held.credits) - 5} more" if len(held.credits) > 5 else ""
    values["credits"] = "; ".join(held.credits[:5]) + more or "none given"
    print_table(
        (name.replace("_", " "), value) for name, value in values.items() if value not in (None, "")
    )
