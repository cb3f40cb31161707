"""Find the picture inside a screenshot of a post.

An app draws its page in a few perfectly even colours, with text and icons on them. The picture is
the largest block in which those colours hardly occur.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crossfix.arrays import Mask
from crossfix.images.collage import Box

_PROBE_SIDE = 400  # the search runs at this many pixels squared, keeping the shape

# These were chosen on half of the layouts and photos of `benchmarks/triage.py screenshots`.
_MIN_PAGE_COLOUR = 0.04  # share of the image that is evenly one colour, for that to be the page's
_NOISE = 8  # levels by which compression disturbs a page colour
_WINDOW = 15  # pixels, which is more than a stroke of text and less than any picture
_MIN_AREA, _MAX_AREA = 0.04, 0.85  # of the image, that the picture takes up
_MIN_STRAIGHT = 0.8  # share of a side along which the picture meets the page


def inner_picture(image: Image.Image) -> Box | None:
    """The (left, top, right, bottom) of the main picture on a page, or None if there is no page."""
    scale = min(1, _PROBE_SIDE / (image.width * image.height) ** 0.5)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    page = _page_mask(np.asarray(image.resize(size, Image.Resampling.NEAREST).convert("RGB")))
    if not page.any():
        return None
    # Text leaves much of the page showing in every window, and a picture next to none.
    window = np.ones((_WINDOW, _WINDOW), np.uint8)
    solid = cv2.blur(page.astype(np.float32), window.shape) < 0.1
    _, _, blocks, _ = cv2.connectedComponentsWithStats(cv2.dilate(solid.astype(np.uint8), window))
    if len(blocks) < 2:
        return None
    left, top, width, height, _ = max(blocks[1:].tolist(), key=lambda block: block[4])
    if not _MIN_AREA <= width * height / page.size <= _MAX_AREA:
        return None
    right, bottom = left + width, top + height
    rows, columns = page[:, left:right], page[top:bottom].T
    sides = [
        _is_straight_edge(rows, top),
        _is_straight_edge(rows[::-1], len(rows) - bottom),
        _is_straight_edge(columns, left),
        _is_straight_edge(columns[::-1], len(columns) - right),
    ]
    if not any(sides):  # a white sky or a black night has a ragged edge
        return None
    across, down = image.width / size[0], image.height / size[1]
    return round(left * across), round(top * down), round(right * across), round(bottom * down)


def _page_mask(pixels: NDArray[np.uint8]) -> Mask:
    """Mark the pixels that have one of the colours in which large areas are perfectly even."""
    spread = cv2.morphologyEx(pixels[..., 1], cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    even = pixels[spread <= 1].astype(np.int32)
    codes, counts = np.unique(even @ [2**16, 2**8, 1], return_counts=True)
    page = np.zeros(spread.shape, bool)
    for code in codes[counts >= _MIN_PAGE_COLOUR * page.size].tolist():
        colour = np.frombuffer(code.to_bytes(3), np.uint8).astype(np.int16)
        page |= (np.abs(pixels - colour) <= _NOISE).all(axis=-1)
    # A page that fades from top to bottom has another colour in each row, the same at both ends.
    margins = pixels[:, [0, 1, 2, -3, -2, -1] if pixels.shape[1] > 3 else [0]]
    if (np.ptp(margins, axis=1) <= _NOISE / 2).all(axis=-1).mean() >= 0.9:
        page |= (np.abs(pixels - pixels[:, :1].astype(np.int16)) <= _NOISE).all(axis=-1)
    return page


def _is_straight_edge(lines: Mask, start: int) -> bool:
    """Whether the page gives way to the picture all along one of the lines near `start`."""
    near = lines[max(0, start - 4) : start + 7]
    turning = near[:-3] & ~near[3:]
    return bool(turning.mean(axis=1).max(initial=0) >= _MIN_STRAIGHT)
