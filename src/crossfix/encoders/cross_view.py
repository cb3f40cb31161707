"""Cross-view descriptors, for comparing a photo from the ground with an aerial tile.

The two share no geometry, so each is summarised by its mean patch feature and its colours.
"""

import numpy as np
from PIL import Image, ImageOps

from crossfix.arrays import Floats, memberships
from crossfix.encoders.encoder import Patches

SECTORS = 12  # a photo faces one way, so a tile is summarised towards each of these directions

_HUES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_ROOT_CHROMAS = 0.33, 0.5, 0.7
_LIGHTNESSES = 0.25, 0.5, 0.75
_SAMPLES = 4  # pixels along a patch's side


def of_photo(image: Image.Image, patches: Patches, centres: Floats | None) -> Floats:
    """Describe a photo as one row. `centres` are the patch clusters that training found."""
    count = len(patches.cells)
    return _weighted(image, patches, centres, np.full((1, count), 1 / count))


def of_tile(image: Image.Image, patches: Patches, centres: Floats | None) -> Floats:
    """Describe a tile as one row for each sector, clockwise from north, favouring its middle."""
    east, south = (patches.centres - 0.5).T
    turns = np.arctan2(east, -south) - 2 * np.pi * np.arange(SECTORS)[:, None] / SECTORS
    weights = np.exp(4 * np.cos(turns) - (np.hypot(east, south) / 0.45) ** 2)
    return _weighted(image, patches, centres, weights / weights.sum(axis=1, keepdims=True))


def _weighted(
    image: Image.Image, patches: Patches, centres: Floats | None, weights: Floats
) -> Floats:
    """Join the weighted means of the features, of the colours, and of each cluster's colours.

    Colours by cluster tell a red roof from a red wall.
    """
    colours = _colours(image, patches)
    if centres is not None:
        coarse = colours.reshape(len(colours), 1, -1, len(_LIGHTNESSES)).sum(axis=3)
        by_cluster = memberships(patches.features, centres)[:, :, None] * coarse
        colours = np.hstack([colours, by_cluster.reshape(len(colours), -1)])
    # The cube root keeps a small area of colour, such as one roof, from being drowned out.
    return np.hstack([weights @ patches.features, np.cbrt(weights @ colours)], dtype=np.float32)


def _colours(image: Image.Image, patches: Patches) -> Floats:
    """Make a soft colour histogram for each patch, since DINO is trained to ignore colour."""
    columns, rows = patches.grid
    small = image.resize((columns * _SAMPLES, rows * _SAMPLES), Image.Resampling.BOX)
    pixels = np.asarray(ImageOps.autocontrast(small, 0.5, preserve_tone=True)) / np.float32(255)
    cells = pixels.reshape(rows, _SAMPLES, columns, _SAMPLES, 3).swapaxes(1, 2)
    red, green, blue = np.split(cells.reshape(rows * columns, -1, 3)[patches.cells], 3, axis=2)
    warm, yellow = red - green, (red + green) / 2 - blue
    hue = np.exp(12 * (np.cos(np.arctan2(yellow, warm) - _HUES) - 1))
    chroma = np.exp(-(((np.sqrt(np.hypot(warm, yellow)) - _ROOT_CHROMAS) / 0.11) ** 2))
    lightness = np.exp(-((((red + green + blue) / 3 - _LIGHTNESSES) / 0.2) ** 2))
    shade = (chroma[..., None] * lightness[..., None, :]).reshape(*hue.shape[:2], -1)
    return np.asarray(hue.swapaxes(1, 2) @ shade / _SAMPLES**2).reshape(len(hue), -1)
