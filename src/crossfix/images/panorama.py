"""Recognise 360° panoramas and cut ordinary views out of them."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_Map = NDArray[np.float32]

_PROBE_WIDTH = 512
_MIN_ASPECT = 1.9
_MAX_STEP_TO_FAR = 0.6  # the step over the seam, against that between unrelated columns
_MAX_STEP_TO_NEAR = 1.5  # and against that between columns four apart
_MIN_SHARED_DETAIL = 0.3  # correlation of the two edge columns' detail
_MIN_SHARED_DETAIL_OVER_A_STEP = 0.5


def is_panorama(image: Image.Image) -> bool:
    """Whether the picture spans 360°: it is wide, and its right edge runs on into its left."""
    if image.width < max(_MIN_ASPECT * image.height, 8):
        return False
    factor = max(1, image.width // _PROBE_WIDTH)
    pixels = np.asarray(image.convert("RGB").reduce(factor), dtype=np.float32)
    left, right = pixels[:, 0], pixels[:, -1]
    step = np.abs(left - right).mean()
    far = np.abs(pixels - np.roll(pixels, pixels.shape[1] // 4, axis=1))[:, ::8].mean()
    near = (np.abs(left - pixels[:, 4]).mean() + np.abs(right - pixels[:, -5]).mean()) / 2
    # Bars and plain backdrops also make both edges alike, but give them no detail to share.
    one, other = ((edge[3:] - edge[:-3]).ravel() for edge in (left, right))
    shared = one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + len(one) + 1)
    is_seamless = step < _MAX_STEP_TO_FAR * far and step <= _MAX_STEP_TO_NEAR * near + 1
    # Stitching can leave a step in brightness at the seam, but the detail still runs on.
    return bool(shared > (_MIN_SHARED_DETAIL if is_seamless else _MIN_SHARED_DETAIL_OVER_A_STEP))


def perspective(
    panorama: Image.Image, *, yaw: float, fov: float, size: tuple[int, int]
) -> Image.Image:
    """What a level camera at the panorama's centre sees.

    `yaw` is in degrees clockwise from the centre column, and `fov` is the horizontal field of view.
    Rows that a cut panorama does not cover are left off, so the result can be shorter than `size`.
    """
    import cv2

    width, height = panorama.size
    turns, elevation = _rays(fov, size)
    # How far above and below the horizon it goes, in radians. Nearly 2:1 counts as whole.
    reach = math.pi * (height + 1) / width
    is_cut = reach < math.pi / 2 * 0.95
    if is_cut:
        covered = np.abs(elevation).max(axis=1) <= reach
        covered[len(covered) // 2] = True  # the horizon, however thin the strip
        turns, elevation = turns[covered], elevation[covered]
    rows_per_radian = width / math.tau if is_cut else height / math.pi

    # Average the panorama down to about the view's own resolution, or fine detail would alias.
    factor = max(1, round(width / math.tau / _focal(fov, size)))
    panorama = panorama.reduce(factor)
    x = (turns + (0.5 + float(yaw) / 360) % 1) * panorama.width - 0.5
    y = ((height / 2 - elevation * rows_per_radian) / factor - 0.5).clip(0, panorama.height - 1)
    view = cv2.remap(np.asarray(panorama), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return Image.fromarray(view)


def _focal(fov: float, size: tuple[int, int]) -> float:
    return size[0] / 2 / math.tan(math.radians(fov) / 2)


@lru_cache(maxsize=16)
def _rays(fov: float, size: tuple[int, int]) -> tuple[_Map, _Map]:
    """For each pixel of a view: its azimuth in whole turns, and its elevation in radians."""
    width, height = size
    right, up = np.meshgrid(
        np.arange(width) - (width - 1) / 2, (height - 1) / 2 - np.arange(height)
    )
    ahead = _focal(fov, size)
    turns = np.arctan2(right, ahead) / math.tau
    return turns.astype(np.float32), np.arctan2(up, np.hypot(right, ahead)).astype(np.float32)
