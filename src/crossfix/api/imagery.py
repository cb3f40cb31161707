"""Turn the options of a build into the list of pictures that it will add."""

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
    """The options of `gallery build` that choose its pictures.

    A distance is a number of metres, or text such as "50m".
    """

    street: str | Path | None
    aerial: str | Path | None
    area: Area | str | Path | None
    before: date | str | None
    spacing: float | str | None
    ground_size: float | str
    credit: str
    licence: str


def plan_for(options: Imagery, store: Store | None, scratch: Path | None = None) -> Plan:
    """List the street images and aerial tiles that the options choose.

    Tiles are also cut at the street images that are in `store` already. A listing saves its
    progress in the folder `scratch`, so that it can resume.
    """
    from crossfix.gallery.maps import read_area
    from crossfix.gallery.plan import Plan
    from crossfix.sources.choose import aerial_pictures, street_pictures
    from crossfix.sources.picture import ImageryFilter

    if unknown := options.keys() - Imagery.__optional_keys__:
        raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}")
    street, aerial, area = options.get("street"), options.get("aerial"), options.get("area")
    if not street and not aerial:
        raise GalleryError("There is no imagery to build from: give --street, --aerial or --map.")
    before, spacing = options.get("before"), options.get("spacing")
    filters = ImageryFilter(
        area=None if area is None else read_area(area, store),
        before=None if before is None else _day(before),
        spacing=None if spacing is None else _spacing(str(spacing)),
        ground_size=parse_distance(str(options.get("ground_size", 100))),
        credit=options.get("credit", ""),
        licence=options.get("licence", ""),
        scratch=scratch,
    )
    images = street_pictures(street, filters) if street else []
    places = [image.position for image in images]
    if store and aerial:
        places += [
            reference.position for reference in store.references() if reference.kind == "street"
        ]
    tiles = aerial_pictures(aerial, places, filters) if aerial else []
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
