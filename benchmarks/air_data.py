"""The photos, simulated views and distractors of the benchmarks for photos from the air."""

import csv
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from crossfix import Gallery
from crossfix.arrays import Arrays
from crossfix.encoders.overhead import FeatureMap
from crossfix.gallery.ground import BLOCK, LEVELS, Block, Ground, pack
from crossfix.gallery.ground_indexing import MARGIN, index_blocks
from crossfix.gallery.index import GROUND
from crossfix.gallery.mosaic import CELL
from crossfix.gallery.store import Store, View
from crossfix.geo import Position, offset
from crossfix.locate.air import AirSearch
from crossfix.matching import poses
from crossfix.sources.rasters import Raster

IMAGERY = {"joplin": "joplin/before.tif", "fengyuan": "fengyuan/reference.tif"}
PIXEL = 0.6  # metres
_SIZE = 640, 480
_PIECE = BLOCK // 2  # cells
NOWHERE = Position(lat=-60, lon=0)


@dataclass(frozen=True)
class Example:
    image: Image.Image
    truth: Position


def photos(data: Path, site: str) -> list[Example]:
    """Read a site's photos. Those at even places in the list are the tuning half."""
    with (data / site / "photos.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [
        Example(
            Image.open(data / site / row["image"]).convert("RGB"),
            Position(lat=float(row["lat"]), lon=float(row["lon"])),
        )
        for row in rows
    ]


def orthophoto(path: Path, metres: float = 1400) -> tuple[np.ndarray, Position]:
    """Read a raster north up at `PIXEL` metres, as RGBA, with the position of its centre."""
    raster = Raster(path)
    lat, lon = (raster.south + raster.north) / 2, (raster.west + raster.east) / 2
    side = round(metres / PIXEL)
    return raster.square(lat, lon, side * PIXEL, side), Position(lat=lat, lon=lon)


def simulated(
    path: Path, within: Path, widths: tuple[float, float], tilts: tuple[float, float], seed: int
) -> Iterator[Example]:
    """Yield views of a raster whose centres lie in another, with sky beyond the raster's edge."""
    (pixels, centre), reference = orthophoto(path), Raster(within)
    random = np.random.default_rng(seed)
    while True:
        width, (x, y) = np.exp(random.uniform(*np.log(widths))), random.uniform(0, len(pixels), 2)
        size = width / PIXEL * (_SIZE[1] / _SIZE[0]) ** 0.5
        camera = poses.pose(random.uniform(0, 360), size, random.uniform(*tilts), x, y)
        camera[[poses.ROLL, poses.LOG_FOCAL]] += random.normal(0, [0.03, 0.15])
        east, south = (np.array([x, y]) - len(pixels) / 2) * PIXEL
        lat, lon = map(float, offset(centre.lat, centre.lon, east, -south))
        column, row = reference.frames(lat, lon)[:, 2] / [reference.width, reference.height]
        if not (0.08 < column < 0.92 and 0.08 < row < 0.92):
            continue
        matrix = poses.homography(camera) @ poses.from_pixels(_SIZE)
        view = poses.warp(pixels, np.linalg.inv(matrix), _SIZE)
        across, down = np.meshgrid(*map(np.arange, _SIZE))
        nearness = matrix[2, 0] * across + matrix[2, 1] * down + matrix[2, 2]
        is_ground = (view[..., 3] == 255) & (nearness > 0)
        if is_ground[nearness > 0.6].mean() > (0.97 if width < 400 else 0.7):
            view[~is_ground] = 190, 205, 225, 255
            yield Example(Image.fromarray(view[..., :3]), Position(lat=lat, lon=lon))


def mirrored(example: Example) -> Example:
    """Make a photo that looks like the site's ground, and fits only where that is symmetric."""
    return Example(ImageOps.mirror(example.image), example.truth)


def cropped(example: Example, share: float) -> Example:
    """Keep the middle of a photo, as if it were taken from lower down."""
    width, height = example.image.size
    box = np.array([-width, -height, width, height]) * share / 2 + [width / 2, height / 2] * 2
    return Example(example.image.crop(tuple(box)), example.truth)


def stored_bytes(ground: Ground) -> int:
    """Count the bytes of a grid's features and codes."""
    [first] = ground.store.views_by_id(ground.store.bundles(GROUND)[0]["views"][:1])
    return len(ground.blocks) * len(first.features) + ground.codes.nbytes


def with_distractors(search: AirSearch, raster: Path, km2: float, folder: Path) -> AirSearch:
    """Copy a gallery's grid, and add synthetic ground to the east of it.

    That is a patchwork of 100 m squares from two mirror images of the raster. It has the same
    houses, trees and light as the true ground, and holds no true match. The mirror images are
    encoded once and the patchwork is made of their features, which saves hours.
    """
    if not folder.exists():
        shutil.copytree(search.ground.store.folder, folder)
    store = Store(folder)
    if not store.bundles("distractors")[0]:
        store.add_arrays("distractors", _add_patchwork(store, search, raster, km2))
    own, added = store.bundles(GROUND, "distractors")
    return AirSearch(Ground(store, {**own, **added}), search.encoder)


def _add_patchwork(store: Store, search: AirSearch, raster: Path, km2: float) -> Arrays:
    whitening, first = search.ground.whitening, search.ground.blocks[0]
    views = dict(zip(search.ground.blocks, store.bundles(GROUND)[0]["views"].tolist(), strict=True))
    pixels, random = orthophoto(raster, 1200)[0], np.random.default_rng(0)
    side = round((km2 * 1e6) ** 0.5 / (BLOCK * CELL) / 4) * 4  # blocks at the finest level
    made = {}
    for level in range(LEVELS):
        grids = [_features(search, np.flip(pixels, axis), level) for axis in (0, 1)]
        for row, column in product(range(side >> level), repeat=2):
            pieces = []
            for grid in random.integers(2, size=4):
                y, x = random.integers(len(grids[grid]) - _PIECE, size=2)
                pieces.append(grids[grid][y : y + _PIECE, x : x + _PIECE])
            features = np.vstack([np.hstack(pieces[:2]), np.hstack(pieces[2:])])
            at = (first.row >> level) + row, (first.column + 16 >> level) + column
            packed = pack(FeatureMap(features, features.any(axis=2)), whitening)
            made[Block(False, first.band, level, *at)] = [View(None, packed)]
    store.add_views("distractors", ((str(block), view) for block, view in made.items()))
    ids = store.view_ids("distractors")
    return index_blocks(store, views | {block: ids[str(block)][0] for block in made}, whitening)


def _features(search: AirSearch, pixels: np.ndarray, level: int) -> np.ndarray:
    """Encode a square picture block by block, as a gallery does."""
    patch, cells = search.encoder.patch, round(len(pixels) * PIXEL / CELL / 2**level)
    small = cv2.resize(pixels, (cells * patch,) * 2, interpolation=cv2.INTER_AREA)
    padded = np.pad(small, [(MARGIN * patch, (BLOCK + MARGIN) * patch)] * 2 + [(0, 0)])

    def block(y: int, x: int) -> np.ndarray:
        side = (BLOCK + 2 * MARGIN) * patch
        encoded = search.encoder.encode(padded[y * patch :, x * patch :][:side, :side].copy())
        return search.ground.whitening.project(encoded).features[MARGIN:-MARGIN, MARGIN:-MARGIN]

    starts = range(0, cells, BLOCK)
    return np.vstack([np.hstack([block(y, x) for x in starts]) for y in starts])[:cells, :cells]


def gallery(data: Path, site: str, work: Path) -> Gallery:
    """Build a site's gallery with the default settings, or open the one from an earlier run."""
    if (work / site).exists():
        return Gallery.open(work / site)
    return Gallery.build(work / site, aerial=data / IMAGERY[site])
