"""Tell whether two fingerprints show the same picture, by aligning and comparing them."""

import cv2
import numpy as np
from numpy.typing import NDArray

from crossfix.arrays import Floats, Mask
from crossfix.triage.fingerprint import Fingerprint

# These were chosen on the tuning half of `benchmarks/triage.py reposts`.
_MAX_CODE_DISTANCE = 16  # bits
_MIN_KEYPOINTS = 5
_MAX_RESIDUAL = 1.5  # pixels by which a keypoint may miss its match
_MAX_ZOOM = 3
_MIN_OVERLAP = 0.4  # of the picture that shows less
_WINDOW = 1.5  # pixels of a thumbnail, as a Gaussian's deviation
_FLAT = 16  # the variance below which a window shows nothing but noise
_MIN_CORRELATION = 0.95  # the correlation at which two windows agree
_AGREEING = 0.5  # share of the detail that must agree; lettering may hide the rest
_AGREEING_IN_GRAPHICS = 0.8  # two notices on one template differ in nothing but their lettering
_BACKGROUND = 0.45  # share of a graphic that has one tone
_TONE = 12  # grey levels


def same_picture(first: Fingerprint, second: Fingerprint) -> bool:
    """Whether most of the detail agrees once the two are aligned."""
    if (pair := _overlaid(first, second)) is None:
        return False
    close, wide, common = pair
    detail = _variance(close) + _variance(wide)
    shown = common & (detail > 2 * _FLAT)
    agreeing = shown & (_variance(close - wide) < (1 - _MIN_CORRELATION) * detail)
    graphics = _is_graphic(close[common]) and _is_graphic(wide[common])
    return bool(agreeing.sum() > (_AGREEING_IN_GRAPHICS if graphics else _AGREEING) * shown.sum())


def _overlaid(first: Fingerprint, second: Fingerprint) -> tuple[Floats, Floats, Mask] | None:
    """Warp both thumbnails into the frame of the wider view, and mask the part that both show."""
    transform = _alignment(first, second)
    if transform is None:
        return None
    zoom = np.hypot(*transform[0, :2])
    if not 1 / _MAX_ZOOM < zoom < _MAX_ZOOM:
        return None
    if zoom > 1:
        first, second, transform, zoom = second, first, np.linalg.inv(transform), 1 / zoom
    close: Floats = first.thumbnail().astype(np.float32)
    wide: Floats = second.thumbnail().astype(np.float32)
    transform = (_shrinking(second, wide) @ transform @ np.linalg.inv(_shrinking(first, close)))[:2]
    # Equally blurred, the two differ by little more than their content.
    close, wide = _blurred(close, 0.8 / zoom), _blurred(wide, 0.8)
    size = wide.shape[::-1]
    moved = cv2.warpAffine(
        close, transform, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    common = cv2.warpAffine(np.ones_like(close), transform, size) > 0.99
    if common.sum() < _MIN_OVERLAP * close.size * zoom**2:
        return None
    return np.asarray(moved), wide, common


def _alignment(first: Fingerprint, second: Fingerprint) -> Floats | None:
    """Fit the similarity transform from the first to the second, by RANSAC on their keypoints."""
    if min(len(first.codes), len(second.codes)) < _MIN_KEYPOINTS:
        return None
    codes, others = first.codes.view(np.uint64), second.codes.view(np.uint64).T
    differing = codes ^ others
    distances = np.bitwise_count(differing)
    nearest = distances.argmin(axis=1)
    mutual = distances.argmin(axis=0)[nearest] == np.arange(len(nearest))
    is_close = distances.min(axis=1) <= _MAX_CODE_DISTANCE
    paired = mutual & is_close
    if paired.sum() < _MIN_KEYPOINTS:
        return None
    transform, fitting = cv2.estimateAffinePartial2D(
        first.points[paired],
        second.points[nearest[paired]],
        ransacReprojThreshold=_MAX_RESIDUAL,
        maxIters=300,
    )
    return np.vstack([transform, [0, 0, 1]]) if fitting.sum() >= _MIN_KEYPOINTS else None


def _shrinking(whole: Fingerprint, thumbnail: Floats) -> NDArray[np.float64]:
    """The transform from the keypoints' pixels to the thumbnail's, between pixel centres."""
    across, down = np.divide(thumbnail.shape[::-1], whole.size)
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _is_graphic(greys: Floats) -> bool:
    """Whether a picture is mostly of one tone, as a notice is."""
    counts = np.bincount(greys.clip(0, 255).astype(int))
    return bool(np.convolve(counts, np.ones(_TONE)).max() > _BACKGROUND * len(greys))


def _variance(grey: Floats) -> Floats:
    return _blurred(grey**2, _WINDOW) - _blurred(grey, _WINDOW) ** 2


def _blurred(grey: Floats, deviation: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), deviation))
