"""A gallery's map: adding one, opening it, and reading an area that may be a name on it."""

import re
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crossfix.errors import MapError, PositionError
from crossfix.gallery.store import Store

if TYPE_CHECKING:
    from crossfix.geo.area import Area
    from crossfix.osm.gazetteer import Gazetteer

MAP_FILE = "map.sqlite"
DOWNLOAD = "osm"  # the source that stands for a download of the gallery's area

_DOWNLOADS = ".map-download"  # where a stopped download waits to be resumed
_MARGIN = 0.01  # degrees round the imagery that a downloaded map also covers


def open_map(store: Store) -> Gazetteer | None:
    """Open a gallery's map, if it has one."""
    if not (path := store.folder / MAP_FILE).exists():
        return None
    from crossfix.osm.gazetteer import Gazetteer

    return Gazetteer(path)


def add_map(store: Store, sources: Sequence[str | Path], area: Area | None) -> None:
    """Index the sources as the gallery's map, in place of any earlier one.

    A download covers `area`, or without one the gallery's imagery.
    """
    from crossfix.osm.build import build_map
    from crossfix.osm.download import download_map

    for leftover in (*store.folder.glob(".map-scratch*"), *store.folder.glob(".*.partial.sqlite")):
        shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()  # of a killed build
    files, within = [Path(source) for source in sources if source != DOWNLOAD], None
    if DOWNLOAD in sources:
        area = area or _around_imagery(store)
        files.append(download_map(area, store.folder / _DOWNLOADS))
        within = area.bounds
    try:
        build_map(files, store.folder / MAP_FILE, within)
    except MapError:
        shutil.rmtree(store.folder / _DOWNLOADS, ignore_errors=True)  # It may be the damaged one.
        raise
    store.set(edition=uuid.uuid4().hex)
    shutil.rmtree(store.folder / _DOWNLOADS, ignore_errors=True)


def _around_imagery(store: Store) -> Area:
    from crossfix.geo.area import Area

    images = store.catalogue()
    if not len(images):
        raise MapError("There is no area to download a map of: give --area, or imagery too.")
    lat, lon = images["lat"], images["lon"]
    return Area.box(
        west=max(lon.min() - _MARGIN, -180),
        south=lat.min() - _MARGIN,
        east=min(lon.max() + _MARGIN, 180),
        north=lat.max() + _MARGIN,
    )


def is_name(text: object) -> bool:
    """Tell whether something that is no position or area could be the name of a place."""
    if not isinstance(text, str) or re.search(r"://|°|\d\.\d{2}|[\\/].*\.\w+$|\.[a-z]{3,}$", text):
        return False
    return re.search(r"[^\W\d_]", text) is not None


def read_area(given: Area | str | Path, store: Store | None) -> Area:
    """Read an area as `Area.parse` does, or else as a name on the gallery's map.

    Raises:
        PositionError: It is no area, and the gallery has no map.
        MapError: The map has no such place, or several.
    """
    from crossfix.geo.area import Area

    try:
        return Area.parse(given)
    except PositionError:
        gazetteer = open_map(store) if store and is_name(given) else None
        if gazetteer is None:
            raise
    from crossfix.clues.lookup import area_named

    return area_named(gazetteer, str(given))
