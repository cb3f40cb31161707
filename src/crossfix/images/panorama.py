"""Recognise panoramas, bring them into one standard form, and cut ordinary views out of them.

In the standard form, a panorama is equirectangular and level, with the horizon across its middle.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_Map = NDArray[np.float32]

MIN_ASPECT = 1.9  # of a panorama whose tags do not give its extent

_PROBE_WIDTH = 512
# These were chosen on real panoramas and wide cuts of street frames (benchmarks/photos.py).
_MAX_STEP_TO_FAR = 0.6  # the step over the seam, against that between unrelated columns
_MAX_STEP_TO_NEAR = 1.5  # and against that between columns four apart
_MIN_SHARED_DETAIL = 0.3  # correlation of the two edge columns' detail
_MIN_SHARED_DETAIL_OVER_A_STEP = 0.5
_BAR_SHARE = 0.8  # of a row that changes in one direction, at the edge of a bar

_MIN_REACH = 20  # degrees that are kept above and below the horizon, if either side has them


@dataclass(frozen=True)
class Projection:
    """The part of the sphere that a picture shows, according to its tags. Angles are in degrees."""

    span: float  # how far round it goes; 0 for a picture that is tagged as flat
    top: float = 90  # the elevation of its upper edge
    bottom: float = -90
    offset: float = 0  # of its centre, clockwise from where the camera faced
    pitch: float = 0  # of the camera, upwards
    roll: float = 0  # of the camera, clockwise as seen from behind
    cylindrical: bool = False  # otherwise equirectangular


def is_panorama(image: Image.Image) -> bool:
    """Whether the picture spans 360°: it is wide, and its right edge runs on into its left."""
    if image.width < max(MIN_ASPECT * image.height, 8):
        return False
    factor = max(1, image.width // _PROBE_WIDTH)
    pixels = np.asarray(image.convert("RGB").reduce(factor), dtype=np.float32)
    left, right = pixels[:, 0], pixels[:, -1]
    step = np.abs(left - right).mean()
    far = np.abs(pixels - np.roll(pixels, pixels.shape[1] // 4, axis=1))[:, ::8].mean()
    near = (np.abs(left - pixels[:, 4]).mean() + np.abs(right - pixels[:, -5]).mean()) / 2
    is_seamless = step < _MAX_STEP_TO_FAR * far and step <= _MAX_STEP_TO_NEAR * near + 1
    # Stitching can leave a step in brightness at the seam, but the detail still runs on.
    return _shared_detail(pixels) > (
        _MIN_SHARED_DETAIL if is_seamless else _MIN_SHARED_DETAIL_OVER_A_STEP
    )


def _shared_detail(pixels: _Map) -> float:
    """The correlation between the vertical gradients of the left and right edges.

    A data bar, a letterbox or a window's title runs into both edges too, so its rows do not count.
    """
    gradients = pixels[3:] - pixels[:-3]
    if not len(gradients):
        return 0
    edges = gradients[:, [0, -1]]
    # Beside a bar, one of the two rows has the colour of the edges nearly all the way across.
    is_plain = (np.abs(pixels - pixels[:, :1]).max(axis=-1) <= 8).mean(axis=1) >= 0.5
    is_line = np.abs(np.sign(gradients.sum(axis=-1)).mean(axis=1)) >= _BAR_SHARE
    is_bar = np.convolve(is_plain[3:] | is_plain[:-3], np.ones(3))[1:-1] > 0
    left, right = (edges[~(is_bar | is_line), side].ravel() for side in (0, 1))
    return float(left @ right / (np.linalg.norm(left) * np.linalg.norm(right) + len(left) + 1))


def standardise(panorama: Image.Image, projection: Projection) -> Image.Image:
    """Bring a tagged panorama into the standard form, with the same span and centre.

    It is cut to what it shows both above and below the horizon. Where that would leave only a thin
    strip, the missing side is black instead.
    """
    import cv2
    from scipy.spatial.transform import Rotation

    top, bottom, span = projection.top, projection.bottom, projection.span
    is_level = max(abs(projection.pitch), abs(projection.roll), abs(top + bottom)) < 1
    if is_level and not projection.cylindrical:
        return panorama
    reach = max(min(top, -bottom), min(max(top, -bottom), _MIN_REACH))
    width, height = panorama.width, max(1, round(2 * reach / span * panorama.width))
    azimuth, elevation = np.meshgrid(
        np.radians(((np.arange(width) + 0.5) / width - 0.5) * span + projection.offset),
        np.radians((0.5 - (np.arange(height) + 0.5) / height) * 2 * reach),
    )
    level = np.cos(elevation)
    rays = np.stack([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)], axis=-1)
    # The axes point right, ahead and up. Multiplying from the right undoes the camera's tilt.
    tilt = Rotation.from_euler("XY", [projection.pitch, projection.roll], degrees=True)
    right, ahead, up = np.moveaxis(rays @ tilt.as_matrix(), -1, 0)

    across = (np.degrees(np.arctan2(right, ahead)) - projection.offset + 180) % 360 - 180
    rise, edges = np.arctan2(up, np.hypot(right, ahead)), np.radians([top, bottom])
    if projection.cylindrical:
        rise, edges = np.tan(rise), np.tan(edges)
    x, y = across / span + 0.5, (edges[0] - rise) / (edges[0] - edges[1])  # from 0 to 1
    pixels = cv2.remap(
        np.asarray(panorama),
        (x * width - 0.5).astype(np.float32),
        (y * panorama.height - 0.5).astype(np.float32),
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    pixels[np.maximum(np.abs(x - 0.5), np.abs(y - 0.5)) > 0.5] = 0
    return Image.fromarray(pixels)


def perspective(
    panorama: Image.Image, *, yaw: float, fov: float, size: tuple[int, int], span: float = 360
) -> Image.Image:
    """What a level camera at the centre of a standard panorama sees.

    Args:
        panorama: The picture, in the standard form.
        yaw: The direction of the view, in degrees clockwise from the centre column.
        fov: The view's horizontal field, in degrees.
        size: The view's width and height. Rows that a cut panorama does not cover are left off,
            so the result can be shorter.
        span: How many degrees the panorama goes round. What lies beyond its ends is black.
    """
    import cv2

    height = panorama.height
    circumference = panorama.width * 360 / span  # in pixels
    azimuth, elevation = _rays(fov, size)
    # How far above and below the horizon it goes, in radians. Nearly 2:1 counts as whole.
    reach = math.pi * (height + 1) / circumference
    is_cut = reach < math.pi / 2 * 0.95
    if is_cut:
        covered = np.abs(elevation).max(axis=1) <= reach
        covered[len(covered) // 2] = True  # the horizon, however thin the strip
        azimuth, elevation = azimuth[covered], elevation[covered]
    rows_per_radian = circumference / math.tau if is_cut else height / math.pi

    # Average the panorama down to about the view's own resolution, or fine detail would alias.
    factor = max(1, round(circumference / math.tau / _focal_length(fov, size)))
    panorama = panorama.reduce(factor)
    across = azimuth + (0.5 + float(yaw) / 360) % 1  # from 0 to 1 round the circle
    if span < 360:
        across = (across - 0.5) * (360 / span) + 0.5
    x = across * panorama.width - 0.5
    y = ((height / 2 - elevation * rows_per_radian) / factor - 0.5).clip(0, panorama.height - 1)
    border = cv2.BORDER_CONSTANT if span < 360 else cv2.BORDER_WRAP
    return Image.fromarray(
        cv2.remap(np.asarray(panorama), x, y, cv2.INTER_LINEAR, borderMode=border)
    )


def _focal_length(fov: float, size: tuple[int, int]) -> float:
    return size[0] / 2 / math.tan(math.radians(fov) / 2)


@lru_cache(maxsize=16)
def _rays(fov: float, size: tuple[int, int]) -> tuple[_Map, _Map]:
    """For each pixel of a view, its azimuth in whole circles and its elevation in radians."""
    width, height = size
    right, up = np.meshgrid(
        np.arange(width) - (width - 1) / 2, (height - 1) / 2 - np.arange(height)
    )
    ahead = _focal_length(fov, size)
    azimuth = np.arctan2(right, ahead) / math.tau
    return azimuth.astype(np.float32), np.arctan2(up, np.hypot(right, ahead)).astype(np.float32)
