"""Aerial tiles cut from georeferenced rasters on disk."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from crossfix.errors import ImageError
from crossfix.geo import Position, distance, to_xyz
from crossfix.geo.sphere import Floats
from crossfix.images.exif import parse_day
from crossfix.images.read import find_images, has_picture_extension
from crossfix.sources.local import POSITION_NAME
from crossfix.sources.picture import Picture
from crossfix.sources.tiles import BLANK_RANGE, MIN_VALID_SHARE, mosaic, to_jpeg
from crossfix.work import log, progress

if TYPE_CHECKING:
    from crossfix.sources.rasters import Raster

_PROBES = 8  # whether a tile has enough imagery is judged from this many points a side
_RASTER_EXTENSIONS = (".tif", ".tiff", ".jp2", ".ecw", ".sid")
_SIDECAR = re.compile(
    r"\.((tf|tiff?|jg|jpe?g|pg|png|j2|jp2|gf|bp|bl|sd)w"  # world files
    r"|wld|prj|tab|hdr|aux(\.xml)?|ovr|msk|rrd|ige)$",
    re.IGNORECASE,
)


def find_rasters(source: Path) -> list[Path]:
    """List the rasters to cut. A table or a folder of ready-made tiles has none.

    Where a folder has rasters, each of its files that is neither one nor a sidecar is named.
    """
    files = find_images([source])
    if not source.is_dir():
        return files if has_picture_extension(source) or _is_raster(source) else []
    unnamed = (path for path in files if not POSITION_NAME.fullmatch(path.stem.strip()))
    paths = [path for path in unnamed if _is_raster(path)]
    if paths:
        names = {path.with_name(name) for path in paths for name in (path.name, path.stem)}
        for file in sorted(set(files) - set(paths)):
            base = file.with_name(_SIDECAR.sub("", file.name) or file.name)
            if base == file or base not in names:
                log.warning("%s skipped: it is no georeferenced raster.", file.relative_to(source))
    return paths


def _is_raster(path: Path) -> bool:
    """A file that is named as a raster counts as one, so that its fault gets reported."""
    if path.suffix.lower() in _RASTER_EXTENSIONS:
        return True
    if _SIDECAR.search(path.name) or path.suffix.lower() == ".csv":
        return False

    from crossfix.sources.georeference import is_georeferenced

    return is_georeferenced(path)


class LocalRasters:
    """A `Cutter` for rasters on disk. Where they overlap, the newest is on top."""

    def __init__(self, paths: Sequence[Path], metres: float) -> None:
        self._rasters, self._metres = _newest_first(paths), metres
        self.extent = [raster.extent for raster in self._rasters]

    def tiles(self, centres: Floats, before: Sequence[str]) -> dict[int, Picture]:
        days, which = np.unique(before, return_inverse=True)
        groups: dict[tuple[Raster, ...], list[int]] = defaultdict(list)
        for number, limit in enumerate(days.tolist()):
            groups[tuple(raster for raster in self._rasters if _is_before(raster, limit))].append(
                number
            )
        tiles: dict[int, Picture] = {}
        for rasters, numbers in groups.items():
            at = np.flatnonzero(np.isin(which, numbers))
            found = _tiles(rasters, centres[at], self._metres)
            tiles |= {int(at[index]): tile for index, tile in found.items()}
        return tiles


def _is_before(raster: Raster, limit: str) -> bool:
    """Whether a raster is from before a day. An undated one is, and a year means its last day."""
    return not (limit and raster.date) or (raster.date + "1231")[:8] < limit.replace("-", "")


def _newest_first(paths: Sequence[Path]) -> list[Raster]:
    """Open the rasters, naming and skipping bad ones as long as one is good."""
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


def _tiles(rasters: Sequence[Raster], centres: Floats, metres: float) -> dict[int, Picture]:
    """Give a tile for each centre that has enough imagery, by the centre's index."""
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
    usable = np.flatnonzero(((seen > 0).mean(axis=1) >= MIN_VALID_SHARE) & (contrast > BLANK_RANGE))
    used = {raster for index in usable.tolist() for raster in layers[index]}
    unused = {
        raster.path.name for stack in layers.values() for raster in stack if raster not in used
    }
    if used and unused:
        names = ", ".join(sorted(unused))
        log.warning("Too small or blank for a tile (try a smaller --ground-size): %s", names)
    return {
        index: Picture(
            read=partial(_read, layers[index], lat, lon, metres),
            source=rasters[main[index]].path.name,
            position=Position(lat=lat, lon=lon),
            panorama=False,
            credit=rasters[main[index]].credit,
            date=parse_day(rasters[main[index]].date),
        )
        for index, (lat, lon) in zip(usable.tolist(), centres[usable].tolist(), strict=True)
    }


def _probe(
    raster: Raster, tree: KDTree, centres: Floats, metres: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find the tiles that touch a raster, and its brightness at their points (0 for no data)."""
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
    for batch in np.array_split(frames[touching], len(frames) // 10_000 + 1):
        at = (batch @ points * shape / size[:, None] + 1).clip(0, shape + 1).astype(int)
        greys.append(grey[at[:, 1], at[:, 0]])
    return near[touching], np.concatenate(greys)


def _read(rasters: Sequence[Raster], lat: float, lon: float, metres: float) -> bytes:
    return to_jpeg(mosaic(rasters, lat, lon, metres))
