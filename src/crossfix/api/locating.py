"""Turn what a user gives to `locate` into queries, and run them through the pipeline."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crossfix.api.hints import Hint, hint_in, hint_near
from crossfix.api.posts import Entry, Post
from crossfix.api.results import Results
from crossfix.errors import CrossfixError, GalleryError, ImageError, MapError, PositionError
from crossfix.geo import Position, parse_distance
from crossfix.locate.pipeline import Answer, Locator
from crossfix.locate.query import Media, PhotoLike, Query
from crossfix.locate.results import Result
from crossfix.locate.sinkhorn import batch_offsets, check_batch_size
from crossfix.work import log, one_core_each, parallel_map, progress

if TYPE_CHECKING:
    from crossfix.geo.area import Area

DEFAULT_TOP = 10
MOST_CANDIDATES = 100
MOST_FILES_IN_POST = 100
DEFAULT_WITHIN = "2km"


@dataclass(frozen=True)
class SearchOptions:
    hint: Hint
    near: Callable[..., Hint]  # `hint_near` for the `near` of a table's rows
    top: int
    is_top_given: bool
    thorough: bool


class Located(NamedTuple):
    """The answers for the rows of one post, and the reason for each file that was left out."""

    answers: list[tuple[Entry, Answer]]
    problems: list[str]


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
    hint, radius = Hint(), DEFAULT_WITHIN if within is None else within
    has_words = any(post.captions for post in posts)
    around = lru_cache(64)(partial(hint_near, locator, within=radius))
    if area is not None:
        hint = hint_in(locator, area, within, has_words=has_words)
    elif near is not None:
        hint = around(near, has_words=has_words)
    elif within is not None and not any(post.near for post in posts):
        raise PositionError("'within' has no centre: give a position as 'near' too.")
    parse_distance(str(radius))  # so that a wrong one is refused before any photo is read
    return SearchOptions(hint, around, top or DEFAULT_TOP, top is not None, thorough)


def locate_one(locator: Locator, post: Post, options: SearchOptions) -> Result:
    """Locate a post of one row. Unlike a batch, this fails if its photo cannot be read."""
    photo = post.entries[0].photo
    if photo is None and not post.entries[0].columns:
        raise CrossfixError("There is nothing to locate: give a photo, a caption, or both.")
    _check_map(locator, [post])
    with nullcontext() if photo is None else one_core_each():
        media = [] if photo is None else [_read(locator, photo)]
        result = locator.locate(_query(media, post, options.hint, options), options.top)[0].result
    return replace(result, columns=post.entries[0].columns)


def locate_batch(
    locator: Locator, posts: Sequence[Post], options: SearchOptions, *, sinkhorn: bool
) -> Results:
    _check_map(locator, posts)
    skipped: list[str] = []

    def answers() -> Iterator[Answer]:
        for found, problems in locate_posts(locator, posts, options):
            skipped.extend(problems)
            yield from (answer for _, answer in found)

    if sinkhorn:
        check_batch_size(sum(len(post.entries) for post in posts), locator.index)
        results = _after_sinkhorn(locator, list(answers()), options.top)
    else:
        results = [answer.result for answer in answers()]
    if not results:
        raise ImageError(
            "There is no readable photo to locate: name a picture, a folder, or a table with rows."
        )
    return Results(results, skipped, locator.index, options.is_top_given, locator.gazetteer)


def locate_posts(
    locator: Locator, posts: Sequence[Post], options: SearchOptions
) -> Iterator[Located]:
    """Locate posts in order, and warn of each file that is left out."""
    job = partial(_locate_post, locator, options)
    if any(entry.photo is not None for post in posts for entry in post.entries):
        outcomes = parallel_map(job, posts, "Locating")
    else:  # Words are read in Python itself, where threads would only wait for each other.
        outcomes = (
            progress(map(job, posts), len(posts), "Locating") if posts[1:] else map(job, posts)
        )
    for located in outcomes:
        for problem in located.problems:
            log.warning("Skipped: %s", problem)
        yield located


def _locate_post(locator: Locator, options: SearchOptions, post: Post) -> Located:
    """Locate the readable files of a post and its words.

    A row without a readable file is answered too if the post has words, or its table has captions.
    """
    if (files := sum(entry.photo is not None for entry in post.entries)) > MOST_FILES_IN_POST:
        raise CrossfixError(
            f"A post has {files:,} files, and at most {MOST_FILES_IN_POST} can be "
            "located together: group only the photos of one spot."
        )
    media: dict[int, Media] = {}
    problems, unread = [], {}
    for number, entry in enumerate(post.entries):
        try:
            if entry.photo is not None:
                read = _read(locator, entry.photo)
                media[number] = replace(read, name=entry.name or read.name)
            elif "caption" in entry.columns:
                unread[number] = Result("", [])
            else:
                raise ImageError(f"{entry.origin} names no photo: fill it in.")
        except ImageError as error:
            problems.append(str(error))
            if post.captions and locator.gazetteer:
                name = "photo" if entry.photo is None else str(entry.name or entry.photo)
                unread[number] = Result(name, [], notes=["The file could not be read."])
    if not media and not unread:
        return Located([], problems)

    hint, notes = _hint_for(locator, options, post)
    answers = locator.locate(_query(list(media.values()), post, hint, options), options.top)
    found = [(list(media)[answer.file], answer) for answer in answers if media]
    found += [(number, _shared(answers, result)) for number, result in unread.items()]

    def labelled(entry: Entry, answer: Answer) -> tuple[Entry, Answer]:
        said = [*answer.result.notes, *notes]
        result = replace(answer.result, post=post.name, columns=entry.columns, notes=said)
        return entry, replace(answer, result=result)

    found.sort(key=lambda numbered: numbered[0])
    return Located([labelled(post.entries[number], answer) for number, answer in found], problems)


def _read(locator: Locator, photo: PhotoLike) -> Media:
    return Media.read(photo, with_text=locator.gazetteer is not None)


def _query(media: Sequence[Media], post: Post, hint: Hint, options: SearchOptions) -> Query:
    return Query(media, hint.rows, None, options.thorough, post.captions, hint.area)


def _hint_for(locator: Locator, options: SearchOptions, post: Post) -> tuple[Hint, list[str]]:
    """Give the post's own hint if it has one that can be used, and a note if it cannot."""
    if not post.near:
        return options.hint, []
    try:
        return options.near(post.near, has_words=bool(post.captions)), []
    except (PositionError, GalleryError, MapError) as error:
        note = f"Its 'near' was not used. {error}"
        log.warning("%s: %s", post.entries[0].name or post.entries[0].origin, note)
        return options.hint, [note]


def _shared(answers: Sequence[Answer], own: Result) -> Answer:
    """Give a row without a picture the surest result of its post."""
    surest = max((answer.result for answer in answers), key=lambda result: result.confidence)
    if not surest.photo:
        return Answer(replace(surest, photo=own.photo, notes=[*own.notes, *surest.notes]), None, 0)
    notes = [f"It takes its place from {surest.photo}."]
    candidates = [replace(candidate, matches=(), heading=None) for candidate in surest.candidates]
    return Answer(replace(own, candidates=candidates, notes=[*own.notes, *notes]), None, 0)


def _check_map(locator: Locator, posts: Sequence[Post]) -> None:
    if locator.gazetteer or not any(post.captions for post in posts):
        return
    remedy = "add one with `gallery build --map`"
    if all(entry.photo is None for post in posts for entry in post.entries):
        raise GalleryError(f"The gallery has no map to look a caption up in: {remedy}.")
    log.warning("Captions are not used, since the gallery has no map: %s.", remedy)


def _after_sinkhorn(locator: Locator, answers: list[Answer], top: int) -> list[Result]:
    if not (logits := [answer.evidence.offered_logits for answer in answers if answer.evidence]):
        return [answer.result for answer in answers]
    offsets = batch_offsets(np.stack(logits), locator.index, locator.fusion)

    def reordered(answer: Answer) -> Result:
        if answer.evidence is None:
            return answer.result
        candidates = locator.candidates(answer.evidence, top, offsets, answer.words)
        return replace(answer.result, candidates=candidates)

    return list(map(reordered, answers))
