"""Find logos, captions, watermarks and dashboards that a photo shares with a gallery image.

They match better than any place does, and say nothing about where the photo was taken. What gives
them away is that a part of two pictures is the same graphic, while the rest is not.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from crossfix.arrays import Floats
from crossfix.matching.patches import Matches

Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of a picture

# These were chosen on tuning photos, with and without synthetic overlays (benchmarks/traps.py).
_BLOCK, _BLOCKS = 12, (24, 18)  # pixels along a block's side; columns and rows of blocks
_SAME_PIXELS = 0.5  # the correlation of two blocks' gradients, both across and down
_LEAST_GRADIENT = 2  # grey levels, below which a block is too smooth to compare
_FEWEST_BLOCKS = 6
_IDENTICAL, _ALIKE = 0.72, 0.5  # cosines of patches
_FEWEST_IDENTICAL = 7  # patches; two photographs of one place hardly ever have as many
_MIDDLE = 0.25  # how far from the centre the part of a picture reaches that logos keep clear of
_SAME_MOVE = 0.05  # of the picture's side
_MOST_OF_PICTURE = 0.25  # if more than this share is the same, the picture itself is
_MOST_OF_MATCHES = 0.55  # likewise for the share of the matches
_REST_ALIKE = 0.35  # of the other matches; about 0.2 are alike between unrelated pictures
_MARGIN = 0.07  # of the picture's side, which is covered around each part of an overlay


def in_same_position(photo: Image.Image, view: Image.Image) -> list[Box]:
    """Compare the pixels block by block. This finds faint and thin overlays too."""
    first, second = _block_gradients(photo), _block_gradients(view)
    energies = [(blocks**2).mean(axis=-1) + _LEAST_GRADIENT**2 for blocks in (first, second)]
    correlations = (first * second).mean(axis=-1) / np.sqrt(energies[0] * energies[1])
    rows, columns = np.nonzero(correlations.min(axis=0) > _SAME_PIXELS)
    if not _FEWEST_BLOCKS <= len(rows) <= _MOST_OF_PICTURE * np.prod(_BLOCKS):
        return []
    return _boxes((np.column_stack([columns, rows]) + 0.5) / _BLOCKS)


def in_any_position(matches: Matches) -> list[Box]:
    """Look for a group of matches that are nearly exact, near the edges, among poor ones."""
    is_identical, is_alike = matches.similarities > _IDENTICAL, matches.similarities > _ALIKE
    if is_identical.sum() < _FEWEST_IDENTICAL:
        return []
    if np.mean(np.abs(matches.in_photo[is_identical] - 0.5).max(axis=1) < _MIDDLE) > 0.25:
        return []
    moves = matches.in_view - matches.in_photo
    moved_alike = np.abs(moves - np.median(moves[is_identical], axis=0)).max(axis=1) < _SAME_MOVE
    is_part = is_identical | (moved_alike & is_alike)
    rest = is_alike[~is_part]
    if is_part.mean() > _MOST_OF_MATCHES or rest.mean() > _REST_ALIKE:
        return []  # the whole picture matches, as a crop of the gallery's image does
    return _boxes(matches.in_photo[is_part])


def covered(image: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    """Paint the boxes a flat grey, which the encoder then leaves out as blank."""
    image = image.copy()
    for box in boxes:
        ImageDraw.Draw(image).rectangle(np.multiply(box, 2 * image.size).tolist(), "grey")
    return image


def _block_gradients(image: Image.Image) -> Floats:
    """Give the gradients, shaped (direction, row of blocks, column of blocks, pixel)."""
    columns, rows = _BLOCKS
    small = image.convert("L").resize((columns * _BLOCK + 1, rows * _BLOCK + 1), reducing_gap=2)
    grey = np.asarray(small, np.float32)
    gradients = np.stack([grey[:-1, 1:], grey[1:, :-1]]) - grey[:-1, :-1]
    blocks = gradients.reshape(2, rows, _BLOCK, columns, _BLOCK).swapaxes(2, 3)
    return blocks.reshape(2, rows, columns, -1)


def _boxes(centres: Floats) -> list[Box]:
    return [(x - _MARGIN, y - _MARGIN, x + _MARGIN, y + _MARGIN) for x, y in centres.tolist()]
