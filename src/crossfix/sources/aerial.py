"""Aerial tiles: ready-made, or cut from rasters at each place and on a grid between places."""

import io
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from crossfix.errors import ImageError, PositionError
from crossfix.geo import EARTH_RADIUS, Position, distance, to_xyz
from crossfix.geo.sphere import Floats
from crossfix.images.read import find_images
from crossfix.sources.local import local_pictures, named_position
from crossfix.sources.picture import Picture
from crossfix.work import log, progress

if TYPE_CHECKING:
    from crossfix.sources.rasters import Raster

TILE_SIDE = 384  # pixels
MAX_TILES = 2_000_000
CLOSEST = 15.0  # metres between the tiles at places
LEAST_VALID = 0.6

_DEGREE = math.radians(EARTH_RADIUS)  # metres
_PROBES = 8  # a tile is judged by so many points a side
_BLANK = 2  # the most that a blank tile's points differ, of 255


def aerial_pictures(
    source: Path, places: Sequence[Position], *, ground_size: float = 100.0
) -> list[Picture]:
    """The tiles in a table or folder, or those cut from a GeoTIFF or a folder of them.

    `places` and `ground_size`, a tile's side in metres, matter for GeoTIFFs only.
    """
    if not 5 <= ground_size <= 5000:
        raise PositionError(f"A tile cannot be {ground_size:g} m: give --ground-size 5 to 5000.")
    files = find_images([source])
    paths = [path for path in files if path.suffix.lower() in (".tif", ".tiff")]
    if source.is_dir():
        paths = [path for path in paths if not named_position(path)]
    if not paths:
        return [replace(tile, panorama=False) for tile in local_pictures(source)]
    if others := len(files) - len(paths):
        log.warning("%s holds GeoTIFFs, so its %d other pictures are left out.", source, others)

    rasters, spots = _newest_first(paths), _thinned(places)
    centres = np.concatenate([spots, _grid(rasters, ground_size / 2)])
    tiles = _tiles(rasters, centres, ground_size)
    if not tiles:
        raise ImageError(
            f"{source} has no square of {ground_size:g} m that is {LEAST_VALID:.0%} imagery and "
            "not blank: give a smaller --ground-size, or GeoTIFFs that cover more."
        )
    taken = KDTree(to_xyz(*centres[[index for index in tiles if index < len(spots)]].T))
    clear = taken.query(to_xyz(*centres.T), distance_upper_bound=ground_size)[0] > ground_size / 4
    return [tile for index, tile in tiles.items() if index < len(spots) or clear[index]]


def _newest_first(paths: Sequence[Path]) -> list["Raster"]:
    from crossfix.sources.rasters import Raster

    rasters = []
    for path in paths:
        try:
            rasters.append(Raster(path))
        except ImageError as error:
            if not rasters and path == paths[-1]:
                raise
            log.warning("%s skipped: %s", path.name, error)
    return sorted(rasters, key=lambda raster: (raster.date, raster.path), reverse=True)


def _thinned(places: Sequence[Position]) -> Floats:
    """Rows of (lat, lon), from south to north, without any too close to an earlier one."""
    spots = np.array(sorted({(place.lat, place.lon) for place in places})).reshape(-1, 2)
    tree, kept = KDTree(to_xyz(*spots.T)), np.ones(len(spots), bool)
    for index, point in enumerate(tree.data):
        if kept[index]:
            kept[tree.query_ball_point(point, CLOSEST)] = False
            kept[index] = True
    return spots[kept]


def _grid(rasters: Sequence["Raster"], step: float) -> Floats:
    """Rows of (lat, lon) on the rasters, from circles of latitude that are the same worldwide."""
    cells: set[tuple[int, int, int]] = set()
    pitch = step / _DEGREE
    for raster in rasters:
        for row in range(math.ceil(raster.south / pitch), math.floor(raster.north / pitch) + 1):
            around = max(1, round(360 / pitch * math.cos(math.radians(row * pitch))))
            first, last = (round(lon / 360 * around) for lon in (raster.west, raster.east))
            if len(cells) + last - first >= MAX_TILES:
                raise ImageError(
                    f"The rasters would give more than the limit of {MAX_TILES:,} tiles: crop "
                    "them to the area, or give a larger --ground-size."
                )
            cells.update((row, column % around, around) for column in range(first, last + 1))
    rows, columns, counts = np.array(sorted(cells)).reshape(-1, 3).T
    return np.column_stack([rows * pitch, (columns / counts * 360 + 180) % 360 - 180])


def _tiles(rasters: Sequence["Raster"], centres: Floats, metres: float) -> dict[int, Picture]:
    """The tile at each of the centres that has enough to see, by the centre's index."""
    tree = KDTree(to_xyz(*centres.T))
    seen = np.zeros((len(centres), _PROBES**2), np.uint8)
    layers: dict[int, list[Raster]] = defaultdict(list)
    share, main = np.zeros(len(centres)), np.zeros(len(centres), int)
    for number, raster in enumerate(progress(rasters, len(rasters), "Surveying rasters")):
        try:
            touched, greys = _probe(raster, tree, centres, metres)
        except ImageError as error:
            if len(rasters) == 1:
                raise
            log.warning("%s skipped: %s", raster.path.name, error)
            continue
        greys[seen[touched] > 0] = 0  # under a newer raster
        seen[touched] += greys
        filled = np.count_nonzero(greys, axis=1)
        main[touched[filled > share[touched]]] = number
        share[touched] = np.maximum(share[touched], filled)
        for index in touched.tolist():
            layers[index].append(raster)

    contrast = seen.max(axis=1) - seen.min(axis=1, where=seen > 0, initial=255)
    usable = np.flatnonzero(((seen > 0).mean(axis=1) >= LEAST_VALID) & (contrast > _BLANK))
    used = {raster for index in usable.tolist() for raster in layers[index]}
    unused = {
        raster.path.name for stack in layers.values() for raster in stack if raster not in used
    }
    if used and unused:
        names = ", ".join(sorted(unused))
        log.warning("Too small or blank for a tile (try a smaller --ground-size): %s", names)
    return {
        index: Picture(
            read=partial(_cut, layers[index], lat, lon, metres),
            source=rasters[main[index]].path.name,
            position=Position(lat=lat, lon=lon),
            panorama=False,
            credit=rasters[main[index]].credit,
        )
        for index, (lat, lon) in zip(usable.tolist(), centres[usable].tolist(), strict=True)
    }


def _probe(
    raster: "Raster", tree: KDTree, centres: Floats, metres: float
) -> tuple[np.ndarray, np.ndarray]:
    """The tiles that reach the raster, and its brightness at their points: 0 for no data."""
    lat, lon = (raster.south + raster.north) / 2, (raster.west + raster.east) / 2
    radius = distance(lat, lon, [raster.south, raster.north], raster.west).max() + metres
    near = np.array(tree.query_ball_point(to_xyz(lat, lon), radius), int)
    frames, size = raster.frames(*centres[near].T), np.array([raster.width, raster.height])
    reach = np.abs(frames[..., :2]).sum(axis=-1) * metres / 2
    touching = (np.abs(frames[..., 2] - size / 2) < size / 2 + reach).all(axis=1)

    coarse = raster.read(None, np.hypot(*raster.frames(lat, lon)[:, :2].T) * metres / _PROBES / 2)
    grey = np.pad(np.maximum(coarse[..., :3].max(axis=-1), coarse[..., 3] > 0), 1)
    shape = np.array(coarse.shape[1::-1])[:, None]
    steps = ((np.arange(_PROBES) + 0.5) / _PROBES - 0.5) * metres
    points = np.reshape(np.meshgrid(steps, steps, 1), (3, -1))
    greys = []
    for some in np.array_split(frames[touching], len(frames) // 10_000 + 1):
        at = (some @ points * shape / size[:, None] + 1).clip(0, shape + 1).astype(int)
        greys.append(grey[at[:, 1], at[:, 0]])
    return near[touching], np.concatenate(greys)


def _cut(rasters: Sequence["Raster"], lat: float, lon: float, metres: float) -> bytes:
    """A JPEG in which each raster fills what those before it left empty."""
    side = 2 * TILE_SIDE  # and then averaged, against aliasing
    mosaic = np.zeros((side, side, 4), np.uint8)
    for raster in rasters:
        if (empty := mosaic[..., 3:] == 0).any():
            square = raster.square(lat, lon, metres, side)
            np.copyto(mosaic, square, where=empty & (square[..., 3:] > 64))
    file = io.BytesIO()
    Image.fromarray(mosaic).convert("RGB").reduce(2).save(file, "JPEG", quality=92)
    return file.getvalue()
