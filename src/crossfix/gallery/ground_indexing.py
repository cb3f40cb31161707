"""Encode a gallery's aerial tiles into its grid of features, one block at a time.

A block is stored under a hash of the tiles that it shows. So a build that is run again encodes
only the blocks whose tiles were added, replaced or withdrawn.
"""

import hashlib
import os
import uuid
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import batched, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfix.arrays import Arrays, Floats, evenly_spaced
from crossfix.encoders.overhead import FeatureMap, OverheadEncoder, Pixels, Whitening
from crossfix.gallery import ground
from crossfix.gallery.ground import BLOCK, LEVELS, Block, Cells
from crossfix.gallery.imagery import open_copy
from crossfix.gallery.index import GROUND
from crossfix.gallery.indexing import EncodedImage, encode_new
from crossfix.gallery.mosaic import (
    CELL,
    Sheet,
    Tile,
    centres_of,
    paint,
    shows_ground_twice,
    stacked,
)
from crossfix.gallery.store import Reference, Store, View
from crossfix.geo import to_xyz
from crossfix.matching.windows import WindowCoder
from crossfix.work import on_cores, parallel_map

_UNPUBLISHED = "unpublished_ground"
MARGIN = 3  # cells around a block that the backbone sees as context
_SAMPLE = 32  # blocks on which the whitening and the windows' codes are fitted
_BAND_OVERLAP = 0.005  # degrees of latitude, so that a photo on a band's edge lies whole in one
_CHUNK = 256  # blocks that are read at a time
_CORE = np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN]


class GroundIndexer:
    """Keeps the grid in step with a gallery's tiles. Call `encode`, and then `index`."""

    def __init__(self, store: Store, encoder: OverheadEncoder) -> None:
        self._store, self._encoder = store, encoder
        self._tiles: list[Tile] = []
        self._keys: dict[Block, str] = {}
        self._whitening: Whitening | None = None
        self._fitted_on = 0  # blocks

    def encode(self, references: Sequence[Reference]) -> None:
        """Save the blocks that are missing. Tiles of unknown size have no part in the grid."""
        sizes = self._store.ground_sizes()
        self._tiles = [
            Tile(reference, sizes[reference.key])
            for reference in references
            if reference.key in sizes and self._store.image_path(reference.key).exists()
        ]
        stacks = _stacks(self._tiles)
        self._keys = {block: _key(block, stack) for block, stack in stacks.items()}
        encoded = self._fit(stacks)
        if not (whitening := self._whitening):
            return
        blocks = {key: block for block, key in self._keys.items()}

        def encode_block(key: str) -> EncodedImage:
            block = blocks[key]
            raw = encoded.pop(block, None) or self._encoder.encode(
                self._paint(block, stacks[block])
            )
            whole = whitening.project(raw)
            core = FeatureMap(whole.features[_CORE], whole.mask[_CORE])
            return key, [View(None, ground.pack(core, whitening))]

        encode_new(
            self._store,
            blocks,
            whitening.basis,
            encode_block,
            lambda job, keys: parallel_map(job, list(keys), "Aerial mosaic"),
        )

    def index(self) -> tuple[list[str], dict[str, Arrays], set[str]]:
        """Give the bases to keep, the arrays to publish, and the keys of outdated blocks."""
        if not (whitening := self._whitening):
            return [], {}, set()
        ids = self._store.view_ids(whitening.basis)
        views = {block: ids[key][0] for block, key in self._keys.items()}
        if not (saved := index_blocks(self._store, views, whitening)):
            return [], {}, set()
        saved |= self._whitening_arrays(whitening)
        saved |= {
            "tile_ids": np.array([tile.reference.id for tile in self._tiles]),
            "tile_xyz": centres_of(self._tiles),
            "tile_metres": np.array([tile.metres for tile in self._tiles], np.float32),
        }
        return [whitening.basis], {GROUND: saved}, ids.keys() - set(self._keys.values())

    def _fit(self, stacks: Mapping[Block, list[Tile]]) -> dict[Block, FeatureMap]:
        """Load or fit the whitening, and return the blocks that were encoded to fit it.

        One that was fitted on few blocks is replaced once the imagery has doubled.
        """
        finest = [block for block in stacks if not block.level]
        unpublished, published = self._store.bundles(_UNPUBLISHED, GROUND)
        saved = unpublished or published
        if saved.get("version") == ground.VERSION:
            self._whitening, self._fitted_on = (
                ground.saved_as(Whitening, saved),
                int(saved["fitted_on"]),
            )
            if self._fitted_on >= _SAMPLE or len(finest) < 2 * self._fitted_on:
                return {}
        if not finest:
            return {}
        encoder = self._encoder
        sample = [finest[at] for at in evenly_spaced(len(finest), _SAMPLE)]

        def measure(number: int) -> tuple[FeatureMap, Floats, FeatureMap]:
            pixels = self._paint(sample[number], stack := stacks[sample[number]])
            encoded = encoder.encode(pixels)
            # A tile is full of imagery, where a block at the edge or along a street is not.
            glance = encoder.glance(open_copy(self._store, stack[0].reference.key))
            return encoded, encoder.noise(pixels, encoded, number), glance

        measured = list(on_cores(measure, range(len(sample))))
        if usable := [parts for parts in measured if parts[0].mask.any()]:
            self._whitening, self._fitted_on = (
                Whitening.fit(*zip(*usable, strict=True)),
                len(sample),
            )
            self._store.add_arrays(_UNPUBLISHED, self._whitening_arrays(self._whitening))
        return {block: encoded for block, (encoded, *_) in zip(sample, measured, strict=True)}

    def _whitening_arrays(self, whitening: Whitening) -> Arrays:
        numbers = {"version": np.array(ground.VERSION), "fitted_on": np.array(self._fitted_on)}
        return asdict(whitening) | numbers

    def _paint(self, block: Block, stack: list[Tile]) -> Pixels:
        cells = BLOCK + 2 * MARGIN
        side = cells * self._encoder.patch
        return paint(self._store, stack, block.sheet, block.corner - MARGIN, cells, side)


def index_blocks(
    store: Store, views: Mapping[Block, int], whitening: Whitening
) -> dict[str, NDArray[Any]]:
    """Write the codes of the blocks that hold imagery, and give the arrays that describe them."""
    filled = {
        block: cells
        for chunk in batched(views, _CHUNK, strict=False)
        for block, view in zip(chunk, store.views_by_id(views[at] for at in chunk), strict=True)
        if (cells := ground.filled_cells(view.features))
    }
    if not (blocks := list(filled)):
        return {}
    views = {block: views[block] for block in blocks}

    def around(block: Block) -> Floats:
        return Cells(store, views, whitening).around(block)

    coder = WindowCoder.fit(around(blocks[at]) for at in evenly_spaced(len(blocks), _SAMPLE))
    name, checksum = f"{uuid.uuid4().hex}.codes", 0
    store.index_folder.mkdir(exist_ok=True)
    with (store.index_folder / name).open("wb") as file:
        for codes in parallel_map(lambda block: coder.codes(around(block)), blocks, "Indexing"):
            file.write(data := codes.tobytes())
            checksum = zlib.crc32(data, checksum)
        file.flush()
        os.fsync(file.fileno())
    centres = [block.sheet.degrees(block.corner + BLOCK / 2) for block in blocks]
    counted = [0 if block.level or block.is_newer else filled[block] for block in blocks]
    return asdict(coder) | {
        "blocks": np.array(blocks, np.int32),
        "views": np.array(list(views.values())),
        "xyz": to_xyz(*np.transpose(centres)),
        "km2": np.array(counted, np.float32) * CELL**2 / 1e6,
        "file": np.array(name),
        "checksum": np.array(checksum),
    }


def _stacks(tiles: Sequence[Tile]) -> dict[Block, list[Tile]]:
    """List the tiles that each block shows, with its margin, from top to bottom."""
    shown: dict[Block, list[Tile]] = defaultdict(list)
    reached: set[Block] = set()
    for tile in tiles:
        lat = tile.reference.lat
        for sheet in {Sheet.at(lat - _BAND_OVERLAP), Sheet.at(lat + _BAND_OVERLAP)}:
            corner, side = tile.square(sheet)
            for level in range(LEVELS):
                x, y = (corner / 2**level).tolist()
                square = Sheet(sheet.band, level), x, y, side / 2**level
                reached.update(_blocks_under(*square, 0))
                for block in _blocks_under(*square, MARGIN):
                    shown[block].append(tile)
    stacks = {block: stacked(shown[block], newest_on_top=False) for block in sorted(reached)}
    return stacks | {
        block._replace(is_newer=True): stack[::-1]
        for block, stack in stacks.items()
        if shows_ground_twice(stack)
    }


def _blocks_under(sheet: Sheet, x: float, y: float, side: float, margin: int) -> list[Block]:
    rows, columns = (
        range(int((at - margin) // BLOCK), int((at + side + margin) // BLOCK) + 1) for at in (y, x)
    )
    return [Block(False, *sheet, row, column) for row, column in product(rows, columns)]


def _key(block: Block, stack: list[Tile]) -> str:
    content = *map(int, block), [(tile.reference.id, round(tile.metres, 2)) for tile in stack]
    return hashlib.sha256(repr(content).encode()).hexdigest()[:32]
