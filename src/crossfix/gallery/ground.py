"""The stored grid of features of a gallery's aerial imagery, on which photos are aligned.

The grid comes in square blocks, at three levels of detail. Where imagery of several dates overlaps,
the oldest is in one layer of blocks and the newest in another.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from crossfix.arrays import Arrays, Floats, Ints, Mask
from crossfix.encoders.compression import dequantise, quantise
from crossfix.encoders.overhead import FeatureMap, Whitening
from crossfix.gallery.mosaic import CELL, Sheet, Tile
from crossfix.gallery.store import Store
from crossfix.geo import nearby, to_xyz
from crossfix.matching import windows
from crossfix.matching.windows import Codes, WindowCoder

VERSION = 1  # a grid of another version is ignored, and made again by the next build
BLOCK = 24  # cells a side
LEVELS = 3
WINDOWS = BLOCK // windows.STRIDE  # along each side of a block

_MASK_BYTES = BLOCK * BLOCK // 8
_BLOCKS_AT_A_TIME = 1024  # whose codes are scanned together, which takes 20 MB
_WINDOWS_PER_POSE = 20  # that are kept from each such scan


class Block(NamedTuple):
    """The address of a block. Its column and row count blocks from the sheet's origin."""

    is_newer: bool
    band: int
    level: int
    row: int
    column: int

    @property
    def sheet(self) -> Sheet:
        return Sheet(self.band, self.level)

    @property
    def corner(self) -> Ints:
        """The x and y of its top left cell."""
        return np.array([self.column, self.row]) * BLOCK


def pack(block: FeatureMap, whitening: Whitening) -> bytes:
    """Serialise a block's projected features: a bit for each cell's mask, then two per channel."""
    if not block.mask.any():
        return b""
    return np.packbits(block.mask).tobytes() + quantise(block.features / whitening.deviations)


def filled_cells(packed: bytes) -> int:
    """Count the cells of a packed block that hold imagery."""
    return int.from_bytes(packed[:_MASK_BYTES]).bit_count()


def saved_as(kind: Any, saved: Arrays) -> Any:
    """Make a dataclass from the arrays that are named as its fields."""
    return kind(*(saved[field.name] for field in fields(kind)))


class Cells:
    """Reads squares of features, and keeps the blocks that it has read. Make one for each job."""

    def __init__(self, store: Store, views: Mapping[Block, int], whitening: Whitening) -> None:
        self._store, self._views, self._deviations = store, views, whitening.deviations
        self._read: dict[int, tuple[Codes, Mask]] = {}

    def fetch(self, squares: Iterable[tuple[Block, int, int, int]]) -> None:
        """Read the blocks under many squares, given as for `square`, in one query."""
        self._load({view for square in squares for _, _, view in self._under(*square)})

    def _load(self, views: set[int]) -> None:
        missing = [view for view in views if view not in self._read]
        if not missing:
            return
        for number, view in zip(missing, self._store.views_by_id(missing), strict=True):
            data = np.frombuffer(view.features, np.uint8)
            mask = np.unpackbits(data[:_MASK_BYTES]).reshape(BLOCK, BLOCK).astype(bool)
            self._read[number] = data[_MASK_BYTES:].reshape(BLOCK, BLOCK, -1), mask

    def square(self, like: Block, left: int, top: int, side: int) -> Floats:
        """Give the features of a square in the layer and sheet of a block, and 0 where none are."""
        under = list(self._under(like, left, top, side))
        self._load({view for _, _, view in under})
        shape = side + 2 * BLOCK, side + 2 * BLOCK
        codes = np.zeros((*shape, len(self._deviations) // 4), np.uint8)
        mask = np.zeros(shape, bool)
        for row, column, view in under:
            y, x = (row + 1) * BLOCK - top, (column + 1) * BLOCK - left
            part = np.s_[y : y + BLOCK, x : x + BLOCK]
            codes[part], mask[part] = self._read[view]
        inner = np.s_[BLOCK:-BLOCK, BLOCK:-BLOCK]
        features = dequantise(codes[inner])
        features *= self._deviations
        features[~mask[inner]] = 0
        return features

    def around(self, block: Block) -> Floats:
        """Give the square that holds all windows whose centres lie in a block."""
        left, top = (block.corner - windows.SIDE // 2).tolist()
        return self.square(block, left, top, BLOCK + windows.SIDE - windows.STRIDE)

    def _under(self, like: Block, left: int, top: int, side: int) -> Iterator[tuple[int, int, int]]:
        """Yield the row, column and view of each block. The older layer fills the newer's gaps."""
        rows, columns = (range(at // BLOCK, (at + side - 1) // BLOCK + 1) for at in (top, left))
        for row, column in product(rows, columns):
            place = like.band, like.level, row, column
            view = self._views.get(Block(like.is_newer, *place)) or self._views.get(
                Block(False, *place)
            )
            if view:
                yield row, column, view


class Ground:
    """The grid of one build of a gallery. Many threads may use it at once."""

    def __init__(self, store: Store, saved: Arrays) -> None:
        self.store, self._saved = store, saved
        self.whitening: Whitening = saved_as(Whitening, saved)
        self.coder: WindowCoder = saved_as(WindowCoder, saved)
        self.levels: Ints = saved["blocks"][:, 2]
        self.xyz: Floats = saved["xyz"]  # of each block's centre
        self.km2: Floats = saved["km2"]  # of imagery in each block of the older layer at level 0

    @classmethod
    def of(cls, store: Store, saved: Arrays) -> Ground | None:
        """Open a gallery's grid, or give None if it has none that this version can use."""
        return cls(store, saved) if saved.get("version") == VERSION else None

    @cached_property
    def blocks(self) -> list[Block]:
        return [Block(*block) for block in self._saved["blocks"].tolist()]

    @cached_property
    def _views(self) -> dict[Block, int]:
        return dict(zip(self.blocks, self._saved["views"].tolist(), strict=True))

    @cached_property
    def codes(self) -> Codes:
        """The windows of each block, mapped from disk. Raises GalleryError if they are damaged."""
        path = self.store.index_folder / str(self._saved["file"])
        shape = len(self.xyz), WINDOWS**2, windows.BITS // 8
        try:
            codes = np.asarray(np.memmap(path, np.uint8, "r", shape=shape))
        except (OSError, ValueError) as error:
            raise self.store.damaged("The index") from error
        if zlib.crc32(codes.data) != self._saved["checksum"]:
            raise self.store.damaged("The index")
        return codes

    def cells(self) -> Cells:
        return Cells(self.store, self._views, self.whitening)

    def blocks_near(self, xyz: Floats, metres: float) -> Mask:
        """Mark the blocks that reach within some metres of any of these points."""
        reach = metres + CELL * 2.0**self.levels * BLOCK * 0.71  # half of the diagonal
        away = KDTree(xyz).query(self.xyz, distance_upper_bound=reach.max())[0]
        return np.asarray(away <= reach)

    def shortlist(
        self, queries: Floats, wanted: Mask, count: int
    ) -> Iterator[tuple[int, Block, Ints]]:
        """Yield the best windows of the wanted blocks, as a query's number, a block, x and y."""
        numbers, found = np.flatnonzero(wanted), []
        for start in range(0, len(numbers), _BLOCKS_AT_A_TIME):
            chunk = numbers[start : start + _BLOCKS_AT_A_TIME]
            codes = self.codes[chunk].reshape(-1, windows.BITS // 8)
            scores, at = windows.nearest(queries, codes, _WINDOWS_PER_POSE)
            query = np.indices(at.shape)[0]
            window = chunk[at // WINDOWS**2] * WINDOWS**2 + at % WINDOWS**2
            found.append(np.stack([scores, query, window]).reshape(3, -1))
        scores, query, window = np.hstack([np.empty((3, 0)), *found])
        order = np.argsort(-scores, kind="stable")
        firsts = np.sort(np.unique(window[order], return_index=True)[1])  # each window's best pose
        for at in order[firsts[:count]]:
            number, row, column = np.unravel_index(
                int(window[at]), (len(self.xyz), WINDOWS, WINDOWS)
            )
            block = self.blocks[number]
            yield int(query[at]), block, block.corner + np.array([column, row]) * windows.STRIDE

    def tiles_near(self, lat: float, lon: float, metres: float) -> list[Tile]:
        """List the tiles that may reach within some metres of a position."""
        sizes = self._saved["tile_metres"]
        rows, away = nearby(self._saved["tile_xyz"], to_xyz(lat, lon), metres + sizes.max() * 0.71)
        rows = rows[away <= metres + sizes[rows] * 0.71]
        references = self.store.references_by_id(self._saved["tile_ids"][rows])
        return list(map(Tile, references, sizes[rows].tolist(), strict=True))
