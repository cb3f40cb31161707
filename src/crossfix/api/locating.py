"""Turn what a user gives to `locate` into queries, and run them through the pipeline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crossfix.api.results import Results
from crossfix.arrays import Floats, Mask
from crossfix.errors import CrossfixError, GalleryError, ImageError, PositionError
from crossfix.geo import Position, from_xyz, metres, parse_distance, parse_position, to_xyz
from crossfix.images.read import find_images
from crossfix.locate.pipeline import Answer, Locator
from crossfix.locate.query import Photo, PhotoLike, Query
from crossfix.locate.results import Result
from crossfix.locate.sinkhorn import batch_offsets, check_batch_size
from crossfix.work import each, log, one_core_each

if TYPE_CHECKING:
    from crossfix.geo.area import Area

DEFAULT_TOP = 10
MOST_CANDIDATES = 100
DEFAULT_WITHIN = "2km"


@dataclass(frozen=True)
class SearchOptions:
    hint: Mask | None  # the gallery's rows in the area that the user named
    top: int
    is_top_given: bool


def search_options(
    locator: Locator,
    near: Position | str | None,
    within: float | str | None,
    area: "Area | str | Path | None",
    top: int | None,
) -> SearchOptions:
    """Check the options that `locate` and `locate_all` share."""
    if top is not None and not 1 <= top <= MOST_CANDIDATES:
        raise CrossfixError(f"Cannot list {top} candidates: ask for 1 to {MOST_CANDIDATES}.")
    if area is not None and near is not None:
        raise PositionError("Both 'near' and 'area' say where to search: give only one.")
    hint = None
    if area is not None:
        hint = _rows_in(locator.index.xyz, area, within)
    elif near is not None:
        hint = _rows_near(locator.index.xyz, near, DEFAULT_WITHIN if within is None else within)
    elif within is not None:
        raise PositionError("'within' has no centre: give a position as 'near' too.")
    return SearchOptions(hint, top or DEFAULT_TOP, is_top_given=top is not None)


def locate_one(locator: Locator, photo: PhotoLike, options: SearchOptions) -> Result:
    with one_core_each():
        return locator.locate(Query(Photo.read(photo), options.hint), options.top).result


def locate_batch(
    locator: Locator,
    photos: Iterable[PhotoLike] | str | Path,
    options: SearchOptions,
    *,
    sinkhorn: bool,
) -> Results:
    given, skipped = _expanded(photos), []

    def locate(photo: PhotoLike) -> Answer | ImageError:
        try:
            return locator.locate(Query(Photo.read(photo), options.hint), options.top)
        except ImageError as error:
            return error

    def answers() -> Iterator[Answer]:
        for outcome in each(locate, given, "Locating"):
            if isinstance(outcome, ImageError):
                log.warning("Skipped: %s", outcome)
                skipped.append(str(outcome))
            else:
                yield outcome
        if len(skipped) == len(given):
            raise ImageError("There is no readable photo to locate: name a picture or a folder.")

    if sinkhorn:
        check_batch_size(len(given), locator.index)
        results = _after_sinkhorn(locator, list(answers()), options.top)
    else:
        results = [answer.result for answer in answers()]
    return Results(results, skipped, locator.index, options.is_top_given)


def _after_sinkhorn(locator: Locator, answers: list[Answer], top: int) -> list[Result]:
    logits = np.stack([answer.evidence.logits for answer in answers])
    offsets = batch_offsets(logits, locator.index, locator.fusion)
    return [
        replace(answer.result, candidates=locator.candidates(answer.evidence, top, offsets))
        for answer in answers
    ]


def _rows_near(xyz: Floats, near: Position | str, within: float | str) -> Mask:
    centre = parse_position(near) if isinstance(near, str) else near
    radius, away = parse_distance(str(within)), metres(xyz, to_xyz(centre.lat, centre.lon))
    if away.min() > radius:
        raise GalleryError(
            f"The gallery has no imagery within {radius:,.0f} m of {centre} (the nearest is "
            f"{away.min() / 1000:,.1f} km away): check the position, or search more widely."
        )
    return np.asarray(away <= radius)


def _rows_in(xyz: Floats, area: "Area | str | Path", within: float | str | None) -> Mask:
    from crossfix.geo.area import Area

    inside = Area.parse(area, within).contains(*from_xyz(xyz))
    if not inside.any():
        raise GalleryError("The gallery has no imagery in that area: choose a wider one.")
    return inside


def _expanded(photos: Iterable[PhotoLike] | str | Path) -> list[PhotoLike]:
    expanded: list[PhotoLike] = []
    for photo in [photos] if isinstance(photos, str | Path) else photos:
        expanded += find_images([Path(photo)]) if isinstance(photo, str | Path) else [photo]
    return expanded
