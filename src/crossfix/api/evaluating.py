"""Evaluate a gallery on a table of photos, or on a table of posts with their words."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Any

import pandas as pd

from crossfix.api.locating import MOST_CANDIDATES, locate_posts, search_options
from crossfix.api.posts import posts_in, read_posts
from crossfix.errors import GalleryError, TableError
from crossfix.evaluation.evaluate import on_photos
from crossfix.evaluation.scoring import Evaluation, cutoffs
from crossfix.evaluation.systems import count_places, outcome, with_columns
from crossfix.geo import to_xyz
from crossfix.locate.pipeline import Locator
from crossfix.locate.results import Result
from crossfix.sources.local import located_rows


def evaluate_table(locator: Locator, path: Path, radius: float, *, thorough: bool) -> Evaluation:
    """Score a table of photos by each type of imagery, and one of posts by words and pixels."""
    table = read_posts(path, required=["lat", "lon"])
    has_photos = "photo" in table and bool(table["photo"].ne("").any())
    has_pixels = has_photos and len(locator.index) > 0
    has_words = bool(locator.gazetteer) and ("caption" in table or not has_pixels)
    is_grouped = "post" in table and table["post"][table["post"].ne("")].duplicated().any()
    if has_pixels and not (has_words or is_grouped):
        return on_photos(locator, path, radius, thorough=thorough)
    if not has_pixels and not has_words:
        raise GalleryError(
            f"{path} names no photo, and the gallery has no map to look captions up in: add one "
            "with `gallery build --map`."
        )
    systems = {"words": _without(locator, sources={})} if has_words else {}
    if has_pixels:
        systems["pixels"] = _without(locator, gazetteer=None)
    if has_pixels and has_words:
        systems["both"] = locator
    rows, places = located_rows(table, path), count_places(locator)
    if not rows.index.is_unique:  # Each layer of a vector file numbers its own rows.
        rows = rows.reset_index(drop=True)
    outcomes = [
        {"system": name, **row}
        for name, system in systems.items()
        for row in _outcomes(system, rows, path, radius, max(cutoffs(places).values()), thorough)
    ]
    return Evaluation(with_columns(outcomes, rows), places)


def _without(locator: Locator, **emptied: object) -> Locator:
    vars(reduced := copy(locator)).update(emptied)
    return reduced


def _outcomes(
    locator: Locator, rows: pd.DataFrame, path: Path, radius: float, top: int, thorough: bool
) -> Iterator[dict[str, Any]]:
    """Score every row, so that systems compare: one that a system cannot answer is a miss."""
    posts = posts_in(rows, path)
    options = search_options(
        locator, None, None, None, min(top, MOST_CANDIDATES), thorough=thorough
    )
    results: dict[int, Result] = {}
    for located in locate_posts(locator, posts, options):
        for entry, answer in located.answers:
            results.setdefault(entry.line, answer.result)
    if not results:
        raise TableError(f"{path} has no post with a position that can be read: check its rows.")
    truths = to_xyz(rows["lat"], rows["lon"])
    for number, (line, truth) in enumerate(zip(rows.index, truths, strict=True)):
        candidates = results[line].candidates if line in results else []
        radius_m = candidates[0].radius_m if candidates else None
        yield {"number": number, **outcome(candidates, truth, radius), "radius_m": radius_m}
