"""From what a user asks for to the pictures that a build takes in."""

import re
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from crossfix.errors import CrossfixError, GalleryError
from crossfix.geo import parse_distance

if TYPE_CHECKING:
    from crossfix.gallery.plan import Plan
    from crossfix.gallery.store import Store
    from crossfix.geo.area import Area

LISTING = ".listing"  # where a gallery's folder keeps what a stopped listing has found


class Imagery(TypedDict, total=False):
    """The options of `gallery build` that choose its pictures. Distances are metres, or text."""

    street: str | Path | None
    aerial: str | Path | None
    area: "Area | str | Path | None"
    before: date | str | None
    spacing: float | str | None
    ground_size: float | str
    credit: str
    licence: str


def plan_for(asked: Imagery, store: "Store | None", scratch: Path | None = None) -> "Plan":
    from crossfix.gallery.plan import Plan
    from crossfix.geo.area import Area
    from crossfix.sources.choose import aerial_pictures, street_pictures
    from crossfix.sources.wanted import Wanted

    if unknown := asked.keys() - Imagery.__optional_keys__:
        raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}")
    street, aerial, area = asked.get("street"), asked.get("aerial"), asked.get("area")
    if not street and not aerial:
        raise GalleryError("There is no imagery to build from: give --street, --aerial or both.")
    before, spacing = asked.get("before"), asked.get("spacing")
    wanted = Wanted(
        area=None if area is None else Area.parse(area),
        before=None if before is None else _day(before),
        spacing=None if spacing is None else _spacing(str(spacing)),
        ground_size=parse_distance(str(asked.get("ground_size", 100))),
        credit=asked.get("credit", ""),
        licence=asked.get("licence", ""),
        scratch=scratch,
    )
    images = street_pictures(street, wanted) if street else []
    places = [one.position for one in images]
    if store and aerial:
        places += [one.position for one in store.references() if one.kind == "street"]
    tiles = aerial_pictures(aerial, places, wanted) if aerial else []
    if not images and not tiles:
        raise GalleryError("No imagery was found: try another source, area or date.")
    return Plan.of(images, tiles, store)


def _spacing(given: str) -> float:
    return 0 if re.fullmatch(r"0(\.0)? ?m?", given) else parse_distance(given)


def _day(given: date | str) -> date:
    import pandas as pd

    from crossfix.tables.dates import dates

    found = dates(pd.Series([str(given)]))["date"][0]
    if pd.isna(found):
        raise CrossfixError(f"{given!r} is not clearly one day: write it as 2022-09-28.")
    return date(found.year, found.month, found.day)
