"""The commands that import an archive and pair its photos with imagery."""

from pathlib import Path
from typing import Annotated

import typer

import crossfix
from crossfix.cli.display import plain, print_table

app = typer.Typer(
    help="Gather years of records into one archive.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("import")
def import_(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="A CSV, Excel, Parquet or vector file (GeoJSON, GeoPackage, KML, a shapefile, "
            "also zipped), an earlier archive, or the "
            "address of an ArcGIS FeatureServer, whose token is read from ARCGIS_TOKEN.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="ARCHIVE", help=".parquet, .csv, .geojson or .gpkg."
        ),
    ],
    regions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Polygons to use in place of US states.")
    ] = None,
    meanings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Your own codes: a table of field, value and meaning."),
    ] = None,
    attachments: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Download a service's pictures. Run again to resume."),
    ] = None,
    thin: Annotated[
        str | None,
        typer.Option(
            metavar="RADIUS",
            help="For data sets: also mark records this close, say 10m, and repeated file names.",
        ),
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    crs: Annotated[
        str | None,
        typer.Option(
            "--crs", metavar="CODE", help="The projection of x and y columns, such as EPSG:3857."
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the output even if it loses records.")
    ] = False,
) -> None:
    """Merge and repair exports, accounting for every row."""
    funnel = crossfix.import_archive(
        sources,
        output,
        regions=regions,
        meanings=meanings,
        attachments=attachments,
        thin=thin,
        day_first=day_first,
        crs=crs,
        replace=replace,
    )
    counts = {
        "Rows read": funnel.read,
        "  - refused": funnel.refused,
        "  - repeated in a later source": funnel.repeated,
        "Records written": funnel.written,
        f"  - marked as duplicates{f' (thinned at {thin})' if thin else ''}": funnel.duplicates,
        "  - rejected": funnel.rejected,
        "  - pending": funnel.pending,
        "Approved and unique": funnel.usable,
    }
    width = len(f"{funnel.read:,}")
    print_table((label, f"{count:{width},}") for label, count in counts.items())
    print(
        f"\nRepaired: {funnel.swapped:,} with swapped coordinates, {funnel.shifted:,} with shifted "
        f"columns.\nSnapped to a shore: {funnel.snapped:,}. In no region: {funnel.outside:,}."
    )
    print(plain(f"The archive is in {funnel.output}."))
    if funnel.refused or funnel.repeated:
        print(plain(f"The rows left out are in {funnel.refused_list}, with the reasons."))
    if funnel.conflicts or funnel.moved:
        print(
            f"Records with conflicting values: {funnel.conflicts:,}. "
            f"Ids that may have moved: {funnel.moved:,}."
        )
        print(plain(f"Their rows are in {funnel.conflict_list}."))


@app.command()
def triplets(
    archive: Annotated[Path, typer.Argument(metavar="ARCHIVE", help="What import wrote.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Run again to resume.")
    ],
    street: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="mapillary, panoramax, a Panoramax instance's address, or a table or folder.",
        ),
    ] = None,
    aerial: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="naip, a tile template, a COG's address, a GeoTIFF, or a table or folder.",
        ),
    ] = None,
    within: Annotated[
        str, typer.Option(metavar="DISTANCE", help="The furthest a street image may be.")
    ] = "50m",
    ground_size: Annotated[
        str, typer.Option(metavar="DISTANCE", help="The side of an aerial tile.")
    ] = "100m",
    credit: Annotated[str, typer.Option(help="For aerial imagery that names none.")] = "",
    licence: Annotated[str, typer.Option(help="For aerial imagery that names none.")] = "",
) -> None:
    """Pair each photo with the street and aerial imagery at its position, ready for train."""
    pairing = crossfix.make_triplets(
        archive,
        output,
        street=street,
        aerial=aerial,
        within=within,
        ground_size=ground_size,
        credit=credit,
        licence=licence,
    )
    counts = {
        "Records": pairing.records,
        "Paired": pairing.complete,
        "Paired with one kind of imagery only": pairing.partial,
        "Left out": pairing.records - pairing.complete - pairing.partial,
    }
    print_table((label, f"{count:,}") for label, count in counts.items())
    print(plain(f"\nThe triplets are in {pairing.table}."))
    if pairing.reasons:
        print(plain(f"What could not be paired is in {pairing.unpaired_list}:"))
        print_table(((why, f"{count:,}") for why, count in pairing.reasons.items()), indent="  ")
