"""Find the panels of a collage: photos side by side, stacked or in a grid.

Two panels meet along a line that runs right across the picture. It is either a gutter of one flat
colour, or a seam at which the pixels change more than they do just beside it. A pole or a horizon
is seldom so straight, so sharp and so long.
"""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Box = tuple[int, int, int, int]  # left, top, right, bottom
_Lines = NDArray[np.int16]  # channel, line, position along the line

_PROBE = 640  # a larger picture is averaged down to between one and two times this many lines
_SAMPLES = 96  # pixels looked at along each line
_MIN_PANEL = 0.18  # share of each side of the collage
_MAX_ASPECT = 3.5  # of a panel
_NOISE = 12  # levels by which JPEG disturbs a flat colour

# These were chosen on half of the real photos, and collages of them (benchmarks/photos.py).
_SEAM = 1.3  # the least score of a seam
_MAX_UNBROKEN = 0.15  # share of a seam over which the colour may run on
_GUTTER_EDGE = 0.5  # share of each side of a gutter that must differ from it
_MAX_PLAIN = 0.7  # share of a panel that may have one tone


def panels(image: Image.Image) -> list[Box]:
    """The (left, top, right, bottom) of each photo in a collage, or one box for the whole image.

    Panels that hold only text or a plain colour are left out.
    """
    factor = max(1, max(image.size) // _PROBE)
    probe = image.reduce(factor) if factor > 1 else image
    pixels = np.asarray(probe if probe.mode == "RGB" else probe.convert("RGB"))
    boxes = _split(pixels, (0, 0, *probe.size))
    if len(boxes) > 1:
        boxes = [box for box in boxes if _is_photo(pixels, box)]
    if len(boxes) < 2:
        return [(0, 0, *image.size)]
    return [
        (
            left * factor,
            top * factor,
            min(right * factor, image.width),
            min(bottom * factor, image.height),
        )
        for left, top, right, bottom in boxes
    ]


def _split(pixels: NDArray[np.uint8], box: Box) -> list[Box]:
    """Cut a box in two at its clearest division, and each half in the same way."""
    left, top, right, bottom = box
    part = pixels[top:bottom, left:right]
    height, width = pixels.shape[:2]
    row_score, upper_end, lower_start = _division(part, round(_MIN_PANEL * height))
    column_score, left_end, right_start = _division(part.swapaxes(0, 1), round(_MIN_PANEL * width))
    if max(row_score, column_score) < _SEAM:
        return [box]
    if row_score >= column_score:
        halves = (left, top, right, top + upper_end), (left, top + lower_start, right, bottom)
    else:
        halves = (left, top, left + left_end, bottom), (left + right_start, top, right, bottom)
    return [panel for half in halves for panel in _split(pixels, half)]


def _division(part: NDArray[np.uint8], margin: int) -> tuple[float, int, int]:
    """The score of the clearest division between rows, and the rows where it starts and stops."""
    margin = max(margin, 8)
    if len(part) <= 2 * margin or part.shape[1] < 8:
        return 0, 0, 0
    sampled = part[:, :: max(1, part.shape[1] // _SAMPLES)]
    lines = np.ascontiguousarray(np.moveaxis(sampled, -1, 0), np.int16)
    if gutter := _gutter(lines, margin):
        return math.inf, *gutter
    scores = _seam_scores(lines[:, margin - 2 : len(part) - margin + 2])
    best = margin + int(scores.argmax())
    return float(scores.max()), best - 1, best + 1


def _gutter(lines: _Lines, margin: int) -> tuple[int, int] | None:
    """The first run of flat lines that has a straight edge on both sides."""
    grey = lines[1]
    colours = np.median(grey[:, ::4], axis=1).astype(np.int16)
    is_flat = (np.abs(grey - colours[:, None]) <= _NOISE).mean(axis=1) >= 0.97
    runs = np.flatnonzero(np.diff(is_flat, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in runs.tolist():
        if start >= margin and stop <= len(grey) - margin:
            before = np.abs(lines[:, start - 2] - lines[:, start]).max(axis=0)
            after = np.abs(lines[:, stop + 1] - lines[:, stop - 1]).max(axis=0)
            if min((before > 2 * _NOISE).mean(), (after > 2 * _NOISE).mean()) >= _GUTTER_EDGE:
                return start - 1, stop + 1
    return None


def _seam_scores(lines: _Lines) -> NDArray[np.floating]:
    """For each line but two at each end, how abruptly the picture changes across it.

    This is the mean log ratio of the change across the line to the change just beside it. The
    weakest quarter of the line counts extra, because a pole or a wall ends somewhere.
    """
    across = np.abs(lines[:, 3:-1] - lines[:, 1:-3]).sum(axis=0, dtype=np.float32)
    steps = np.abs(np.diff(lines, axis=1)).sum(axis=0, dtype=np.float32)
    ratios = np.log((across + 4) / (np.maximum(steps[:-3], steps[3:]) + 4))
    quarters = [quarter.mean(axis=1) for quarter in np.array_split(ratios, 4, axis=1)]
    scores = np.mean(quarters, axis=0) + np.min(quarters, axis=0) / 2
    # Two photos seldom meet in the same colour, unless both are burnt out or black there.
    grey = lines[1, 2:-2]
    unbroken = (across <= _NOISE) & (grey > 2 * _NOISE) & (grey < 255 - 2 * _NOISE)
    is_seam = unbroken.mean(axis=1) <= _MAX_UNBROKEN
    return np.asarray(np.where(is_seam, scores, 0))


def _is_photo(pixels: NDArray[np.uint8], box: Box) -> bool:
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    counts = np.bincount(pixels[top:bottom:4, left:right:4, 1].ravel())
    plain = float(np.convolve(counts, np.ones(5)).max() / counts.sum())
    return max(width, height) <= _MAX_ASPECT * min(width, height) and plain < _MAX_PLAIN
