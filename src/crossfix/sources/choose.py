"""The pictures of whatever source a user names. Listing them downloads none."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from crossfix.errors import ImageError, PositionError, ServiceError
from crossfix.geo import Position, to_xyz
from crossfix.geo.sphere import Floats
from crossfix.sources.aerial import LocalRasters, find_rasters
from crossfix.sources.cuts import LEAST_VALID, Cutter
from crossfix.sources.grid import TooManyTiles, grid, spots
from crossfix.sources.listing import SIDE, Service, list_pictures
from crossfix.sources.local import local_pictures
from crossfix.sources.mapillary import Mapillary
from crossfix.sources.maptiles import MapTiles, is_template
from crossfix.sources.names import online, source_name
from crossfix.sources.panoramax import Panoramax
from crossfix.sources.picture import Picture
from crossfix.sources.thinning import Shot, thinned
from crossfix.sources.wanted import Wanted
from crossfix.work import log

MAX_KM2 = 2_000_000  # to list; Alaska is less


def street_pictures(source: str | Path, wanted: Wanted) -> list[Picture]:
    """From a table, a folder, "mapillary", "panoramax", or a Panoramax instance's address."""
    if not (service := street_service(source)):
        return _spaced(_on_disk(Path(source), wanted), wanted.spacing)
    if not wanted.area:
        raise PositionError(f"A service ({service.name}) needs an area: give --area.")
    if wanted.area.km2 > MAX_KM2:
        raise PositionError(f"The area is over the limit of {MAX_KM2:,} km²: give a smaller one.")
    pictures = list_pictures(service, wanted.area.boxes(SIDE), wanted)
    if not pictures:
        log.warning("The service (%s) has no image%s.", service.name, _where(wanted))
    return pictures


def aerial_pictures(
    source: str | Path, places: Sequence[Position], wanted: Wanted
) -> list[Picture]:
    """Ready-made tiles, or tiles cut at `places` and on a grid between them.

    The source is a table, a folder, a GeoTIFF, "naip", a tile template or a COG's address.
    """
    if not (cutter := aerial_cutter(source, wanted.ground_size)):
        tiles = [replace(tile, panorama=False) for tile in _on_disk(Path(source), wanted)]
        return [credited(tile, wanted) for tile in tiles]
    at_places = spots(places, wanted.area)
    centres = np.concatenate([at_places, _between(cutter, bool(len(at_places)), wanted)])
    found = cutter.tiles(centres, [wanted.limit] * len(centres)) if len(centres) else {}
    if not found and isinstance(cutter, LocalRasters):
        raise ImageError(
            f"{source} has no square of {wanted.ground_size:g} m{_where(wanted)} that is "
            f"{LEAST_VALID:.0%} imagery and not blank: give a smaller --ground-size, or GeoTIFFs "
            "that cover more."
        )
    if not found:
        log.warning("%s has no imagery%s.", source_name(source), _where(wanted) or " at the places")
    taken = KDTree(to_xyz(*centres[[index for index in found if index < len(at_places)]].T))
    apart = taken.query(to_xyz(*centres.T), distance_upper_bound=wanted.ground_size)[0]
    tiles = [
        credited(found[index], wanted)
        for index in sorted(found)
        if index < len(at_places) or apart[index] > wanted.ground_size / 4
    ]
    if wanted.limit and any(not "" < tile.date < wanted.limit for tile in tiles):
        message = "%s is used, although it is not all known to be from before %s."
        log.warning(message, source_name(source), wanted.limit)
    return tiles


def street_service(source: str | Path) -> Service | None:
    """None for a path."""
    if not (name := online(source)):
        return None
    if name == "naip" or is_template(name):
        raise ServiceError("That is a source of aerial imagery: give it as --aerial.")
    return Mapillary() if name == "mapillary" else Panoramax("" if name == "panoramax" else name)


def aerial_cutter(source: str | Path, metres: float) -> Cutter | None:
    """None for ready-made tiles."""
    if not (name := online(source)):
        paths = find_rasters(Path(source))
        return LocalRasters(paths, metres) if paths else None
    if name in ("mapillary", "panoramax"):
        raise ServiceError("That is a source of street imagery: give it as --street.")
    if is_template(name):
        return MapTiles(name, metres)

    from crossfix.sources.cogs import Cog
    from crossfix.sources.naip import Naip

    return Naip(metres) if name == "naip" else Cog(name, metres)


def credited(tile: Picture, wanted: Wanted) -> Picture:
    """With the user's credit and licence where it has none. Failing that, credit its server."""
    credit = tile.credit or wanted.credit or (tile.source if tile.download else "")
    licence = tile.licence or wanted.licence
    if (credit, licence) == (tile.credit, tile.licence):
        return tile
    return replace(tile, credit=credit, licence=licence)


def _between(cutter: Cutter, has_places: bool, wanted: Wanted) -> Floats:
    """The grid. A service is cut only where it is asked for: in the area, or at the places."""
    if not wanted.area and not isinstance(cutter, LocalRasters):
        if has_places:
            return np.empty((0, 2))
        if not cutter.extent:
            raise PositionError("An aerial service needs places to cut: give --area or --street.")
    try:
        return grid(cutter.extent, wanted.area, wanted.ground_size / 2)
    except TooManyTiles:
        if not has_places:
            raise
    log.warning("The area is too large for a grid of aerial tiles: cutting at street places only.")
    return np.empty((0, 2))


def _on_disk(path: Path, wanted: Wanted) -> list[Picture]:
    pictures = local_pictures(path)
    if wanted.area:
        within = wanted.area.contains(
            *np.array([(p.position.lat, p.position.lon) for p in pictures]).T
        )
        pictures = [picture for picture, keep in zip(pictures, within, strict=True) if keep]
    if wanted.limit:
        pictures = [picture for picture in pictures if picture.date < wanted.limit]
        if undated := sum(not picture.date for picture in pictures):
            log.warning("%s: %d pictures have no date, and are kept.", path.name, undated)
    if not pictures:
        raise PositionError(f"{path} has no picture{_where(wanted)}: check --area and --before.")
    return pictures


def _spaced(pictures: list[Picture], spacing: float | None) -> list[Picture]:
    if not spacing:
        return pictures
    shots = [
        Shot(str(index), one.position.lat, one.position.lon, one.heading, one.panorama, one.date)
        for index, one in enumerate(pictures)
    ]
    return [pictures[index] for index in sorted(int(shot.id) for shot in thinned(shots, spacing))]


def _where(wanted: Wanted) -> str:
    return " in the area" * bool(wanted.area) + f" from before {wanted.limit}" * bool(wanted.limit)
