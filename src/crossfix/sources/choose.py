"""List the pictures of whatever source a user names, without downloading any."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from crossfix.errors import ImageError, PositionError, ServiceError
from crossfix.geo import Position, to_xyz
from crossfix.geo.sphere import Floats
from crossfix.sources.aerial import LocalRasters, find_rasters
from crossfix.sources.listing import BOX_SIDE, ImageRecord, Service, list_pictures, thin_out
from crossfix.sources.local import local_pictures
from crossfix.sources.mapillary import Mapillary
from crossfix.sources.maptiles import MapTiles, is_template
from crossfix.sources.names import service_name, source_name
from crossfix.sources.panoramax import Panoramax
from crossfix.sources.picture import ImageryFilter, Picture
from crossfix.sources.tiles import MIN_VALID_SHARE, Cutter, TooManyTiles, grid, place_centres
from crossfix.work import log

MAX_KM2 = 2_000_000  # the largest area that is listed, which is more than Alaska


def street_pictures(source: str | Path, filters: ImageryFilter) -> list[Picture]:
    """List the street images of a source.

    The source is a table, a folder, "mapillary", "panoramax", or a Panoramax instance's address.
    """
    if not (service := street_service(source)):
        return _spaced(_on_disk(Path(source), filters), filters.spacing)
    if not filters.area:
        raise PositionError(f"A service ({service.name}) needs an area: give --area.")
    if filters.area.km2 > MAX_KM2:
        raise PositionError(f"The area is over the limit of {MAX_KM2:,} km²: give a smaller one.")
    pictures = list_pictures(service, filters.area.boxes(BOX_SIDE), filters)
    if not pictures:
        log.warning("The service (%s) has no image%s.", service.name, _describe(filters))
    return pictures


def aerial_pictures(
    source: str | Path, places: Sequence[Position], filters: ImageryFilter
) -> list[Picture]:
    """List ready-made tiles, or tiles to be cut at `places` and on a grid between them.

    The source is a table, a folder, a raster, "naip", "oam", "noaa:EVENT", a tile template or a
    COG's address.
    """
    if not (cutter := aerial_cutter(source, filters.ground_size)):
        tiles = [replace(tile, panorama=False) for tile in _on_disk(Path(source), filters)]
        return [with_credit(tile, filters) for tile in tiles]
    at_places = place_centres(places, filters.area)
    centres = np.concatenate([at_places, _grid_centres(cutter, bool(len(at_places)), filters)])
    found = cutter.tiles(centres, [filters.before_day] * len(centres)) if len(centres) else {}
    if not found and isinstance(cutter, LocalRasters):
        raise ImageError(
            f"{source} has no square of {filters.ground_size:g} m"
            f"{_describe(filters)} that is {MIN_VALID_SHARE:.0%} imagery and not blank: "
            "give a smaller --ground-size, or rasters that cover more."
        )
    if not found:
        log.warning(
            "%s has no imagery%s.", source_name(source), _describe(filters) or " at the places"
        )
    taken = KDTree(to_xyz(*centres[[index for index in found if index < len(at_places)]].T))
    apart = taken.query(to_xyz(*centres.T), distance_upper_bound=filters.ground_size)[0]
    tiles = [
        with_credit(replace(found[index], ground_size=filters.ground_size), filters)
        for index in sorted(found)
        if index < len(at_places) or apart[index] > filters.ground_size / 4
    ]
    if filters.before_day and any(not "" < tile.date < filters.before_day for tile in tiles):
        message = "%s is used, although it is not all known to be from before %s."
        log.warning(message, source_name(source), filters.before_day)
    return tiles


def street_service(source: str | Path) -> Service | None:
    """The street imagery service that a source names, or None if it is a path."""
    if not (name := service_name(source)):
        return None
    if name.partition(":")[0] in ("naip", "oam", "noaa") or is_template(name):
        raise ServiceError("That is a source of aerial imagery: give it as --aerial.")
    return Mapillary() if name == "mapillary" else Panoramax("" if name == "panoramax" else name)


def aerial_cutter(source: str | Path, metres: float) -> Cutter | None:
    """The cutter of tiles `metres` a side for a source, or None if it has ready-made tiles."""
    if not (name := service_name(source)):
        paths = find_rasters(Path(source))
        return LocalRasters(paths, metres) if paths else None
    if name in ("mapillary", "panoramax"):
        raise ServiceError("That is a source of street imagery: give it as --street.")
    if is_template(name):
        return MapTiles(name, metres)

    from crossfix.sources.cogs import Cog
    from crossfix.sources.naip import Naip
    from crossfix.sources.noaa import Noaa
    from crossfix.sources.oam import OpenAerialMap

    service, _, event = name.partition(":")
    if service == "noaa":
        return Noaa(event, metres)
    if service == "oam":
        return OpenAerialMap(metres)
    return Naip(metres) if name == "naip" else Cog(name, metres)


def with_credit(tile: Picture, filters: ImageryFilter) -> Picture:
    """Give a tile the user's credit and licence if it has none, or else credit its server."""
    credit = tile.credit or filters.credit or (tile.source if tile.download else "")
    licence = tile.licence or filters.licence
    if (credit, licence) == (tile.credit, tile.licence):
        return tile
    return replace(tile, credit=credit, licence=licence)


def _grid_centres(cutter: Cutter, has_places: bool, filters: ImageryFilter) -> Floats:
    """The centres of the grid. A service is cut only in the area, or else only at the places."""
    if not filters.area and not isinstance(cutter, LocalRasters):
        if has_places:
            return np.empty((0, 2))
        if not cutter.extent:
            raise PositionError("An aerial service needs places to cut: give --area or --street.")
    try:
        return grid(cutter.extent, filters.area, filters.ground_size / 2)
    except TooManyTiles:
        if not has_places:
            raise
    log.warning("The area is too large for a grid of aerial tiles: cutting at street places only.")
    return np.empty((0, 2))


def _on_disk(path: Path, filters: ImageryFilter) -> list[Picture]:
    """The pictures of a table or folder that are in the area and early enough."""
    pictures = local_pictures(path)
    if filters.area:
        within = filters.area.contains(
            *np.array([(picture.position.lat, picture.position.lon) for picture in pictures]).T
        )
        pictures = [picture for picture, keep in zip(pictures, within, strict=True) if keep]
    if filters.before_day:
        pictures = [picture for picture in pictures if picture.date < filters.before_day]
        if undated := sum(not picture.date for picture in pictures):
            log.warning("%s: %d pictures have no date, and are kept.", path.name, undated)
    if not pictures:
        raise PositionError(
            f"{path} has no picture{_describe(filters)}: check --area and --before."
        )
    return pictures


def _spaced(pictures: list[Picture], spacing: float | None) -> list[Picture]:
    """Thin out pictures from disk, keeping their order."""
    if not spacing:
        return pictures
    images = [
        ImageRecord(
            str(index),
            picture.position.lat,
            picture.position.lon,
            picture.heading,
            picture.panorama,
            picture.date,
        )
        for index, picture in enumerate(pictures)
    ]
    return [
        pictures[index] for index in sorted(int(image.id) for image in thin_out(images, spacing))
    ]


def _describe(filters: ImageryFilter) -> str:
    """Describe the filter, as words to add to a sentence."""
    area = " in the area" if filters.area else ""
    return f"{area} from before {filters.before_day}" if filters.before else area
