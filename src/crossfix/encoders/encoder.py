"""Encode a picture as features of its most textured patches, or as one pooled vector."""

import math
from dataclasses import dataclass
from threading import Lock

import numpy as np
from PIL import Image, ImageOps

from crossfix.arrays import Floats, Ints, Mask, normalize, top_k
from crossfix.choices import Runtime
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.runtime import Network, OutputType, load

GRID_PATCHES = 391  # a picture is resized to about this many, keeping its shape: 23×17 at 4:3
LEAST_DETAIL = 0.7  # grey levels
_FEWEST_TEXTURED = 16  # patches
_LONGEST_SIDE = 64  # patches
_MARGIN = 8  # patches
# Road, bonnet and flood water lie low in a picture, and say little about where it is.
_WEIGHT_BY_HEIGHT = [0, 0.55, 1], [1, 1, 0.35]


@dataclass(frozen=True)
class Patches:
    """Some cells of a picture's grid, each with a feature vector."""

    features: Floats
    cells: Ints  # numbered row by row
    grid: tuple[int, int]  # columns, rows

    @property
    def centres(self) -> Floats:
        """Each cell's x and y, as fractions of the picture's width and height."""
        row, column = np.divmod(self.cells, self.grid[0])
        return np.asarray((np.column_stack([column, row]) + 0.5) / self.grid, dtype=np.float32)


class Encoder:
    """Runs a backbone on one picture at a time, so that features never depend on the batch."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        runtime: Runtime = Runtime.AUTO,
        patch_output: OutputType = "PatchValues",
    ) -> None:
        self.checkpoint, self.runtime, self._patch_output = checkpoint, runtime, patch_output
        self._networks: dict[OutputType, Network] = {}
        self._loading = Lock()

    def __reduce__(self) -> tuple[object, ...]:
        """Make an encoder that is sent to a Ray worker load its network only once there."""
        return _of_this_process, (self.checkpoint, self.runtime)

    def patches(
        self, image: Image.Image, count: int, *, of: int = GRID_PATCHES, skip_blank: bool = False
    ) -> Patches:
        """Encode the `count` patches with the most vertical edges, which omits most sky.

        The picture is resized to about `of` patches. With `skip_blank`, patches without any texture
        are left out even if fewer than `count` remain.
        """
        grid = _grid(image.size, of)
        stretched = self._stretched(image, grid)
        saliency = _saliency(stretched, grid).ravel()
        if skip_blank:
            is_textured = _textured(image, grid).ravel()
            saliency[~is_textured] = -1
            count = min(count, max(int(is_textured.sum()), _FEWEST_TEXTURED))
        cells = np.sort(top_k(saliency, count))
        features = self.network(self._patch_output)(pixels=np.asarray(stretched)[None], kept=cells)
        return Patches(features[0], cells, grid)

    def drift(self, image: Image.Image, patches: Patches, corner: int) -> Floats:
        """Measure how the patches' features change when the picture is moved in a wider frame.

        The change comes from the position embeddings alone. `corner` numbers where it is put.
        """
        top, left = (_MARGIN * side for side in divmod(corner % 4, 2))
        margins = np.array([(top, _MARGIN - top), (left, _MARGIN - left), (0, 0)])
        pixels = np.asarray(self._stretched(image, patches.grid))
        framed = np.pad(pixels, margins * self.checkpoint.patch)
        row, column = np.divmod(patches.cells, patches.grid[0])
        cells = (row + top) * (patches.grid[0] + _MARGIN) + column + left
        moved: Floats = self.network(self._patch_output)(pixels=framed[None], kept=cells)[0]
        return moved - patches.features

    def pooled(self, image: Image.Image, size: tuple[int, int]) -> Floats:
        """Give the mean patch token of the picture at `size` (width, height), at length one."""
        return normalize(self.network("Pooled")(pixels=self.pixels(image, size)[None])[0])

    def pixels(self, image: Image.Image, size: tuple[int, int]) -> Ints:
        """Resize the picture to the whole number of patches that is nearest to `size`."""
        columns, rows = (round(side / self.checkpoint.patch) for side in size)
        return np.asarray(self._resized(image, (columns, rows)))

    def _stretched(self, image: Image.Image, grid: tuple[int, int]) -> Image.Image:
        return ImageOps.autocontrast(self._resized(image, grid), 0.5, preserve_tone=True)

    def _resized(self, image: Image.Image, grid: tuple[int, int]) -> Image.Image:
        patch = self.checkpoint.patch
        return image.resize((grid[0] * patch, grid[1] * patch), Image.Resampling.BICUBIC)

    def network(self, output: OutputType) -> Network:
        with self._loading:
            if output not in self._networks:
                self._networks[output] = load(self.checkpoint, output, self.runtime)
            return self._networks[output]


_received: dict[tuple[str, Runtime], Encoder] = {}


def _of_this_process(checkpoint: Checkpoint, runtime: Runtime) -> Encoder:
    return _received.setdefault((checkpoint.fingerprint, runtime), Encoder(checkpoint, runtime))


def is_blank(image: Image.Image) -> bool:
    """Tell whether a picture has too little texture to show any place, as with a covered lens."""
    return bool(_textured(image, _grid(image.size, GRID_PATCHES)).sum() < _FEWEST_TEXTURED)


def _grid(size: tuple[int, int], patches: int) -> tuple[int, int]:
    fewest = math.ceil(patches / _LONGEST_SIDE)
    rows = round(math.sqrt(patches * size[1] / size[0]))
    rows = min(max(rows, fewest), _LONGEST_SIDE)
    return round(patches / rows), rows


def _textured(image: Image.Image, grid: tuple[int, int]) -> Mask:
    """Mark the cells that hold more than a smooth gradient. Averaging first removes most noise."""
    columns, rows = grid
    small = image.convert("L").resize((4 * columns, 4 * rows), Image.Resampling.BOX)
    grey = np.pad(np.asarray(small, np.float32), 1, mode="reflect", reflect_type="odd")
    around = (grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]) / 4
    detail = np.abs(grey[1:-1, 1:-1] - around).reshape(rows, 4, columns, 4).mean(axis=(1, 3))
    return np.asarray(detail > LEAST_DETAIL)


def _saliency(image: Image.Image, grid: tuple[int, int]) -> Floats:
    """Score each cell by the horizontal gradients in and around it, and by its height."""
    columns, rows = grid
    grey = np.pad(np.asarray(image.convert("L").reduce(2), dtype=np.float32), 1, mode="reflect")
    slope = grey[:, 2:] - grey[:, :-2]
    edges = np.abs(slope[:-2] + 2 * slope[1:-1] + slope[2:])
    own = np.sqrt(edges.reshape(rows, len(edges) // rows, columns, -1).mean(axis=(1, 3)))
    around = np.lib.stride_tricks.sliding_window_view(np.pad(own, 1, mode="reflect"), (3, 3))
    weight = np.interp(np.linspace(0, 1, rows), *_WEIGHT_BY_HEIGHT)
    saliency: Floats = (own + around.mean(axis=(2, 3))) * weight[:, None]
    return saliency
