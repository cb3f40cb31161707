"""Whether two fingerprints are of one picture: lay one over the other, and compare them."""

import cv2
import numpy as np
from numpy.typing import NDArray

from crossfix.arrays import Floats, Mask
from crossfix.triage.fingerprint import Fingerprint

_FARTHEST_CODE = 16  # bits
_FEWEST_LANDMARKS = 5
_SLACK = 1.5  # pixels by which a landmark may miss its twin
_MOST_ZOOM = 3
_LEAST_OVERLAP = 0.4  # of the picture that shows less
_WINDOW = 1.5  # pixels of a thumbnail, as a Gaussian's deviation
_FLAT = 16  # the variance below which a window shows nothing but noise
_ALIKE = 0.95  # the correlation at which two windows agree
_AGREEING = 0.5  # share of the detail that must agree; lettering may hide the rest
_AGREEING_IN_GRAPHICS = 0.8  # two notices on one template differ in nothing but their lettering
_GROUND = 0.45  # share of a graphic that has one tone
_TONE = 12  # grey levels


def same_picture(one: Fingerprint, other: Fingerprint) -> bool:
    if (pair := _overlaid(one, other)) is None:
        return False
    first, second, common = pair
    detail = _variance(first) + _variance(second)
    shown = common & (detail > 2 * _FLAT)
    agreeing = shown & (_variance(first - second) < (1 - _ALIKE) * detail)
    graphics = _is_graphic(first[common]) and _is_graphic(second[common])
    return bool(agreeing.sum() > (_AGREEING_IN_GRAPHICS if graphics else _AGREEING) * shown.sum())


def _overlaid(one: Fingerprint, other: Fingerprint) -> tuple[Floats, Floats, Mask] | None:
    """Both thumbnails in the frame of the wider view, and the part that both show."""
    move = _alignment(one, other)
    if move is None:
        return None
    zoom = np.hypot(*move[0, :2])
    if not 1 / _MOST_ZOOM < zoom < _MOST_ZOOM:
        return None
    if zoom > 1:
        one, other, move, zoom = other, one, np.linalg.inv(move), 1 / zoom
    close, wide = one.thumbnail().astype(np.float32), other.thumbnail().astype(np.float32)
    move = (_shrinking(other, wide) @ move @ np.linalg.inv(_shrinking(one, close)))[:2]
    # Equally blurred, the two differ by little more than their content.
    close, wide = _blurred(close, 0.8 / zoom), _blurred(wide, 0.8)
    size = wide.shape[::-1]
    moved = cv2.warpAffine(
        close, move, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    common = cv2.warpAffine(np.ones_like(close), move, size) > 0.99
    if common.sum() < _LEAST_OVERLAP * close.size * zoom**2:
        return None
    return np.asarray(moved), wide, common


def _alignment(one: Fingerprint, other: Fingerprint) -> Floats | None:
    """The zoom, shift and turn that take most landmarks of one onto their twins in the other."""
    if min(len(one.codes), len(other.codes)) < _FEWEST_LANDMARKS:
        return None
    distances = np.bitwise_count(one.codes.view(np.uint64) ^ other.codes.view(np.uint64).T)
    twins = distances.argmin(axis=1)
    mutual = distances.argmin(axis=0)[twins] == np.arange(len(twins))
    paired = mutual & (distances.min(axis=1) <= _FARTHEST_CODE)
    if paired.sum() < _FEWEST_LANDMARKS:
        return None
    move, fitting = cv2.estimateAffinePartial2D(
        one.points[paired], other.points[twins[paired]], ransacReprojThreshold=_SLACK, maxIters=300
    )
    return np.vstack([move, [0, 0, 1]]) if fitting.sum() >= _FEWEST_LANDMARKS else None


def _shrinking(whole: Fingerprint, thumbnail: Floats) -> NDArray[np.float64]:
    """From the landmarks' pixels to the thumbnail's. Both count from a pixel's centre."""
    across, down = np.divide(thumbnail.shape[::-1], whole.size)
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _is_graphic(greys: Floats) -> bool:
    counts = np.bincount(greys.clip(0, 255).astype(int))
    return bool(np.convolve(counts, np.ones(_TONE)).max() > _GROUND * len(greys))


def _variance(grey: Floats) -> Floats:
    return _blurred(grey**2, _WINDOW) - _blurred(grey, _WINDOW) ** 2


def _blurred(grey: Floats, deviation: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), deviation))
