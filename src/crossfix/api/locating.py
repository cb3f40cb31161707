"""Turn what a user gives to `locate` into queries, and run them through the pipeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crossfix.api.posts import Post
from crossfix.api.results import Results
from crossfix.arrays import Floats, Mask
from crossfix.errors import CrossfixError, GalleryError, ImageError, PositionError
from crossfix.geo import Position, from_xyz, metres, parse_distance, parse_position, to_xyz
from crossfix.locate.pipeline import Answer, Locator
from crossfix.locate.query import Media, PhotoLike, Query
from crossfix.locate.results import Result
from crossfix.locate.sinkhorn import batch_offsets, check_batch_size
from crossfix.work import log, one_core_each, parallel_map

if TYPE_CHECKING:
    from crossfix.geo.area import Area

DEFAULT_TOP = 10
MOST_CANDIDATES = 100
MOST_FILES_IN_POST = 100
DEFAULT_WITHIN = "2km"


@dataclass(frozen=True)
class SearchOptions:
    hint: Mask | None  # the gallery's rows in the area that the user named
    within: float | str  # also applies to the `near` of a table's rows
    top: int
    is_top_given: bool
    thorough: bool


def search_options(
    locator: Locator,
    near: Position | str | None,
    within: float | str | None,
    area: Area | str | Path | None,
    top: int | None,
    *,
    thorough: bool,
    posts: Sequence[Post] = (),
) -> SearchOptions:
    """Check the options that `locate` and `locate_all` share."""
    if top is not None and not 1 <= top <= MOST_CANDIDATES:
        raise CrossfixError(f"Cannot list {top} candidates: ask for 1 to {MOST_CANDIDATES}.")
    if area is not None and near is not None:
        raise PositionError("Both 'near' and 'area' say where to search: give only one.")
    hint, radius = None, DEFAULT_WITHIN if within is None else within
    if area is not None:
        hint = _rows_in(locator.index.xyz, area, within)
    elif near is not None:
        hint = _rows_near(locator.index.xyz, near, radius)
    elif within is not None and not any(post.near for post in posts):
        raise PositionError("'within' has no centre: give a position as 'near' too.")
    parse_distance(str(radius))  # so that a wrong one is refused before any photo is read
    return SearchOptions(hint, radius, top or DEFAULT_TOP, top is not None, thorough)


def locate_one(locator: Locator, photo: PhotoLike, options: SearchOptions) -> Result:
    query = Query([Media.read(photo)], options.hint, thorough=options.thorough)
    with one_core_each():
        return locator.locate(query, options.top)[0].result


def locate_batch(
    locator: Locator, posts: Sequence[Post], options: SearchOptions, *, sinkhorn: bool
) -> Results:
    skipped: list[str] = []

    def answers() -> Iterator[Answer]:
        for found, problems in parallel_map(
            partial(_locate_post, locator, options), posts, "Locating"
        ):
            for problem in problems:
                log.warning("Skipped: %s", problem)
            skipped.extend(problems)
            yield from found

    if sinkhorn:
        check_batch_size(sum(len(post.entries) for post in posts), locator.index)
        results = _after_sinkhorn(locator, list(answers()), options.top)
    else:
        results = [answer.result for answer in answers()]
    if not results:
        raise ImageError("There is no readable photo to locate: name a picture or a folder.")
    return Results(results, skipped, locator.index, options.is_top_given)


def _locate_post(
    locator: Locator, options: SearchOptions, post: Post
) -> tuple[list[Answer], list[str]]:
    """Locate the readable files of a post, and give the reason for each that is left out."""
    if len(post.entries) > MOST_FILES_IN_POST:
        raise CrossfixError(
            f"A post has {len(post.entries):,} files, and at most {MOST_FILES_IN_POST} can be "
            "located together: group only the photos of one spot."
        )
    media, entries, problems = [], [], []
    for entry in post.entries:
        try:
            if entry.photo is None:
                raise ImageError(f"{entry.name} names no photo: fill it in.")
            read = Media.read(entry.photo)
        except ImageError as error:
            problems.append(str(error))
        else:
            media.append(replace(read, name=entry.name or read.name))
            entries.append(entry)
    if not media:
        return [], problems

    hint, notes = options.hint, []
    if post.near:
        try:
            hint = _rows_near(locator.index.xyz, post.near, options.within)
        except (PositionError, GalleryError) as error:
            notes.append(f"Its 'near' was not used. {error}")
            log.warning("%s: %s", media[0].name, notes[0])

    def labelled(answer: Answer) -> Answer:
        result, columns = answer.result, entries[answer.file].columns
        result = replace(result, post=post.name, columns=columns, notes=[*result.notes, *notes])
        return replace(answer, result=result)

    answers = locator.locate(Query(media, hint, thorough=options.thorough), options.top)
    return list(map(labelled, answers)), problems


def _after_sinkhorn(locator: Locator, answers: list[Answer], top: int) -> list[Result]:
    if not answers:
        return []
    logits = np.stack([answer.evidence.offered_logits for answer in answers])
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


def _rows_in(xyz: Floats, area: Area | str | Path, within: float | str | None) -> Mask:
    from crossfix.geo.area import Area

    inside = Area.parse(area, within).contains(*from_xyz(xyz))
    if not inside.any():
        raise GalleryError("The gallery has no imagery in that area: choose a wider one.")
    return inside
