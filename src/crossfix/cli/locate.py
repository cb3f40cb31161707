from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crossfix
from crossfix.choices import Runtime
from crossfix.cli import options
from crossfix.cli.display import plain, print_table
from crossfix.errors import CrossfixError

if TYPE_CHECKING:
    from crossfix.locate.results import Result

_HEADER = "rank", "lat, lon", "confidence", "verdict", "usng", "heading", "reference"


def locate(
    gallery: options.GalleryPath,
    photos: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PHOTO_VIDEO_FOLDER_OR_TABLE", help="What to locate."),
    ] = None,
    caption: Annotated[
        str | None,
        typer.Option(help="The post's words, to look up on the gallery's map. Needs no photo."),
    ] = None,
    near: Annotated[
        str | None,
        typer.Option(
            metavar="POSITION",
            help="Search only here: decimal degrees, degrees and minutes, USNG, a map link, "
            "or a name on the gallery's map.",
        ),
    ] = None,
    within: Annotated[
        str | None,
        typer.Option(metavar="DISTANCE", help="How far from --near, such as 500m. Default: 2km."),
    ] = None,
    area: options.AreaOption = None,
    top: Annotated[
        int | None,
        typer.Option(help="Places to list for each photo. Default: 10, or 1 in a GIS file."),
    ] = None,
    together: Annotated[
        bool, typer.Option("--together", help="All photos show one spot: pool their evidence.")
    ] = False,
    thorough: options.ThoroughOption = False,
    sinkhorn: Annotated[
        bool, typer.Option("--sinkhorn", help="Let the photos of this batch compete for places.")
    ] = False,
    judge: Annotated[
        str | None,
        typer.Option(
            metavar="URL_OR_MODEL",
            help="Add this model's opinion on the first three candidates of photos marked review.",
        ),
    ] = None,
    judge_model: options.JudgeModelOption = None,
    output: Annotated[
        Path | None, options.output("Write .html, .csv, .json, .parquet, .geojson, .gpkg or .kml.")
    ] = None,
    footprints: Annotated[
        bool,
        typer.Option(
            "--footprints", help="In a GIS file, draw what each photo from the air shows."
        ),
    ] = False,
    runtime: options.RuntimeOption = Runtime.AUTO,
) -> None:
    """Propose places for photos, videos and captions, each with a confidence."""
    from crossfix.api.results import FORMATS
    from crossfix.files import GIS_FORMATS, check_format, check_not_input
    from crossfix.work import log

    if not (photos := photos or []) and caption is None:
        raise CrossfixError("There is nothing to locate: name a photo, or give --caption.")
    if footprints and not output:
        raise CrossfixError("--footprints needs a GIS file: give one as -o, such as -o found.gpkg.")
    if output:
        check_format(output, GIS_FORMATS if footprints else FORMATS)
        check_not_input(output, Path(area) if area else None, *photos)
    if judge_model and not judge:
        raise CrossfixError("--judge-model names no server: give its URL as --judge too.")
    asked = crossfix.open_judge(judge, model=judge_model) if judge else None
    opened = crossfix.Gallery.open(gallery, runtime=runtime)
    results = opened.locate_all(
        photos,
        caption=caption,
        near=near,
        within=within,
        area=area,
        top=top,
        together=together,
        thorough=thorough,
        sinkhorn=sinkhorn,
    )
    if asked:
        results = results.judged(asked)
    if output:
        results.save(output, footprints=footprints)
        verdicts = [result.verdict for result in results]
        counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in crossfix.Verdict)
        log.info("Wrote %s: %s, %d skipped.", output, counts, len(results.skipped))
    else:
        for result in results:
            _print(result)


def _print(result: Result) -> None:
    frame = "" if result.seconds is None else f", frame at {result.seconds:.1f} s"
    print(f"{plain(result.title)}{frame}: {result.verdict}")
    for note in result.notes:
        print(f"  {plain(note)}")
    if not result.candidates:
        return
    if camera := result.camera_position:
        away = camera.distance_to(result.best.position)
        print(f"  Camera GPS, not used in the search: {camera} ({away:,.0f} m from rank 1)")
    header = list(_HEADER)
    if any(candidate.place or candidate.quotes for candidate in result.candidates):
        has_pictures = any(candidate.basis != "words" for candidate in result.candidates)
        header[5:] = ["radius_m", "basis", "place", "words", *(header[5:] if has_pictures else ())]
    rows = [
        [row["rank"], candidate.position, f"{min(candidate.confidence, 0.99):.0%}"]
        + [row[name] for name in header[3:]]
        for candidate, row in zip(result.candidates, result.rows(), strict=True)
    ]
    print_table([header, *rows], indent="  ")
    for candidate in result.candidates:
        if opinion := candidate.opinion:
            said = f"{opinion.decision}, {opinion.total} of {2 * len(opinion.findings)} points"
            said = "failed" if opinion.error else said
            print(f"  Opinion of {plain(opinion.model)} on rank {candidate.rank}: {said}")
