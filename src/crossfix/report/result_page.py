"""The page of `crossfix locate`: each photo's verdict, map and evidence, in one file."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from crossfix.arrays import Floats
from crossfix.locate.results import Candidate, Result, Verdict
from crossfix.report.candidate_map import CandidateMap, Frame, candidate_map
from crossfix.report.pages import Album, Embedded, write_page
from crossfix.work import parallel_map

if TYPE_CHECKING:
    from crossfix.locate.footprints import AerialView
    from crossfix.osm.gazetteer import Gazetteer

_OVERVIEW = 960, 400
_MOST_MAPS = 200  # that show streets; each takes about 50 kB and a tenth of a second

# A mark's colour goes by left to right in the photo (Okabe and Ito's colour-blind safe palette),
# and its shape by top to bottom: triangle, circle, square.
_COLOURS = "#56b4e9", "#f0e442", "#d55e00", "#ffffff", "#009e73"
_SHAPES = "m0-8 8 14h-16z", "m-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0", "m-6-6h12v12h-12z"
_COMPASS = "N", "NE", "E", "SE", "S", "SW", "W", "NW"


@dataclass(frozen=True)
class _Figure:
    caption: str
    picture: Embedded
    marks: Mapping[str, str]  # an SVG path for each colour


@dataclass(frozen=True)
class _Card:
    candidate: Candidate
    figures: Sequence[_Figure]


@dataclass(frozen=True)
class _Section:
    id: str
    result: Result
    photo: Embedded | None
    map: CandidateMap | None
    cards: Sequence[_Card]


def write_result_page(
    results: Sequence[Result],
    path: Path,
    *,
    coverage: Floats,
    reference_image: Callable[[Candidate], Image.Image],
    aerial_image: Callable[[Candidate], Image.Image],
    aerial_views: Callable[[Candidate], Sequence[AerialView]] = lambda _: (),
    gazetteer: Gazetteer | None = None,
    title: str = "Where was this taken?",
    note: str = "",
    skipped: Sequence[str] = (),
) -> None:
    """Write one HTML file that needs no network, with the results that were found first.

    `coverage` has a row of latitude and longitude for each image of the gallery.
    `reference_image` gives the view that a candidate's matches refer to. It and
    `aerial_image` are called once for each picture, and only for candidates that have one.
    `aerial_views` gives the warped imagery of a candidate from the air.
    """
    album = Album()
    everyone = [candidate for result in results for candidate in result.candidates]

    def embedded[Key](
        image: Callable[[Candidate], Image.Image], wanted: Mapping[Key, Candidate]
    ) -> dict[Key, Embedded]:
        images = parallel_map(image, list(wanted.values()), "Drawing")
        return dict(zip(wanted, map(album.add, images), strict=True))

    views = embedded(reference_image, {(c.reference, c.yaw): c for c in everyone if c.reference})
    tiles = embedded(aerial_image, {c.aerial: c for c in everyone if c.aerial and not c.footprint})
    from_air = [candidate for candidate in everyone if candidate.footprint]
    warped = {
        candidate.footprint: [
            _Figure(view.credited_caption, album.add(view.image), {}) for view in drawn
        ]
        for candidate, drawn in zip(
            from_air, parallel_map(aerial_views, from_air, "Drawing"), strict=True
        )
    }

    def card(candidate: Candidate, photo: Embedded | None) -> _Card:
        matches = candidate.matches if photo and candidate.reference else ()
        in_photo = [match.photo for match in matches]
        in_view = [match.reference for match in matches]
        styles = mark_styles(in_photo)
        figures = [_Figure("Photo", photo, _marks(photo, in_photo, styles))] if photo else []
        if candidate.reference:
            view = views[candidate.reference, candidate.yaw]
            figures.append(_Figure("Street", view, _marks(view, in_view, styles)))
        if candidate.footprint:
            figures += warped[candidate.footprint]
        elif candidate.aerial:
            figures.append(_Figure("Aerial", tiles[candidate.aerial], {}))
        return _Card(candidate, figures)

    def section(number: int, result: Result) -> _Section:
        photo = album.add(Image.open(io.BytesIO(result.preview))) if result.preview else None
        cards = [card(candidate, photo) for candidate in result.candidates]
        layout = candidate_map(result, coverage) if cards else None
        return _Section(f"photo-{number}", result, photo, layout, cards)

    sections = [section(number, result) for number, result in enumerate(results, start=1)]
    sections.sort(key=lambda section: list(Verdict).index(section.result.verdict))
    found = [
        (result.best.position, 0.0) for result in results if result.verdict != Verdict.NO_MATCH
    ]
    overview = Frame.around(found, *_OVERVIEW) if len(found) > 1 else None
    frames = [overview, *(section.map and section.map.frame for section in sections)]
    write_page(
        "result.html",
        path,
        title=title,
        note=note,
        skipped=skipped,
        sections=sections,
        overview=overview,
        streets=_draw_streets(gazetteer, [frame for frame in frames if frame], album),
        album=album,
        chance=chance_text,
        length=_length,
        bearing=_bearing,
    )


def _draw_streets(
    gazetteer: Gazetteer | None, frames: Sequence[Frame], album: Album
) -> dict[Frame, Embedded]:
    if gazetteer is None:
        return {}
    from crossfix.osm.draw import draw_map

    def draw(frame: Frame) -> Image.Image:
        return draw_map(gazetteer, frame.box, (frame.width, frame.height), density=2)

    frames = list(dict.fromkeys(frames))[:_MOST_MAPS]
    pictures = zip(frames, parallel_map(draw, frames, "Drawing maps"), strict=True)
    return {frame: album.add(picture, picture.width) for frame, picture in pictures}


def mark_styles(spots: Sequence[tuple[float, float]]) -> list[tuple[str, str]]:
    """Choose a colour and a shape for each spot in the photo."""
    colours = _bands([x for x, _ in spots], _COLOURS)
    shapes = _bands([y for _, y in spots], _SHAPES)
    return list(zip(colours, shapes, strict=True))


def _bands(values: Sequence[float], names: Sequence[str]) -> list[str]:
    """Share the names evenly over the values' own range, so that a tight cluster uses them all."""
    low, high = min(values, default=0), max(values, default=0)
    return [names[int(len(names) * (value - low) / (high - low + 1e-6))] for value in values]


def _marks(
    picture: Embedded, spots: Sequence[tuple[float, float]], styles: Sequence[tuple[str, str]]
) -> dict[str, str]:
    paths: dict[str, str] = {}
    for (x, y), (colour, shape) in zip(spots, styles, strict=True):
        mark = f"M{x * picture.width:.0f} {y * picture.height:.0f}{shape}"
        paths[colour] = paths.get(colour, "") + mark
    return paths


def chance_text(confidence: float) -> str:
    """Write a confidence as a percentage that never claims certainty."""
    if confidence < 0.01:
        return "<1%"
    return ">99%" if confidence > 0.99 else f"{confidence:.0%}"


def _length(metres: float) -> str:
    if round(metres) < 1000:
        return f"{metres:.0f} m"
    return f"{round(metres / 1000, 1 if metres < 100_000 else 0):,g} km"


def _bearing(heading: float) -> str:
    return f"{round(heading) % 360}° {_COMPASS[round(heading / 45) % 8]}"
