"""Two other untrained ways to find a photo from the air in an orthophoto."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from air_data import NOWHERE, PIXEL, orthophoto
from PIL import Image
from scipy import fft, ndimage

from crossfix import Position, Runtime
from crossfix.arrays import normalize
from crossfix.encoders.encoder import Encoder
from crossfix.encoders.model import Model
from crossfix.geo import offset
from crossfix.matching import poses

Locate = Callable[[Image.Image], tuple[Position, float]]

_METRES = 1260  # a square that holds either site
_WINDOW, _MARGIN = 25, 3  # cells


def sift(raster: Path) -> Locate:
    """Match RootSIFT features with Lowe's ratio test, and fit a homography by RANSAC."""
    pixels, centre = orthophoto(raster, _METRES)
    detector = cv2.SIFT.create()

    def features(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        grey = cv2.createCLAHE(2).apply(cv2.cvtColor(colours[..., :3], cv2.COLOR_RGB2GRAY))
        points, found = detector.detectAndCompute(grey, None)
        return cv2.KeyPoint.convert(points), np.sqrt(found / found.sum(axis=1, keepdims=True))

    on_ground, descriptors = features(pixels)
    matcher = cv2.FlannBasedMatcher()
    matcher.add([descriptors])
    matcher.train()

    def locate(image: Image.Image) -> tuple[Position, float]:
        image = image.resize((400, round(400 * image.height / image.width)))  # near the same scale
        in_photo, own = features(np.asarray(image))
        kept = [a for a, b in matcher.knnMatch(own, 2) if a.distance < 0.85 * b.distance]
        if len(kept) < 4:
            return NOWHERE, 0
        pairs = in_photo[[m.queryIdx for m in kept]], on_ground[[m.trainIdx for m in kept]]
        matrix, inliers = cv2.findHomography(*pairs, cv2.RANSAC, 5, maxIters=10_000)
        if matrix is None:
            return NOWHERE, 0
        x, y, scale = matrix @ [image.width / 2, image.height / 2, 1]
        at = np.clip([x / scale, y / scale], 0, len(pixels))
        return _position(centre, at * PIXEL), float(inliers.sum() >= 15)

    return locate


def exhaustive(raster: Path) -> Locate:
    """Correlate the photo's features with the whole grid by FFT, for each of 540 poses."""
    pixels, centre = orthophoto(raster, _METRES)
    encoder = Encoder(Model.find().aerial.checkpoint, Runtime.INT8)
    patch = encoder.checkpoint.patch
    cells = len(pixels) // patch

    def encode(colours: np.ndarray) -> np.ndarray:
        rows, columns = colours.shape[0] // patch, colours.shape[1] // patch
        run = encoder.network("PatchValues")
        values = run(pixels=colours[None, ..., :3].copy(), kept=np.arange(rows * columns))
        return values.reshape(rows, columns, -1)

    def window(y: int, x: int) -> np.ndarray:
        side = (_WINDOW + 2 * _MARGIN) * patch
        values = encode(padded[y * patch :, x * patch :][:side, :side])
        return values[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]

    padded = np.pad(pixels, [(_MARGIN * patch,) * 2] * 2 + [(0, 0)], "reflect")
    starts = range(0, cells, _WINDOW)
    grid = np.vstack([np.hstack([window(y, x) for x in starts]) for y in starts])
    variances, directions = np.linalg.eigh(np.cov(grid.reshape(cells**2, -1).T))
    projection = (directions[:, -64:] / np.sqrt(variances[-64:])).astype(np.float32)

    def contrast(values: np.ndarray) -> np.ndarray:
        whitened = values @ projection
        return normalize(whitened - ndimage.gaussian_filter(whitened, (5, 5, 0)))

    shape = (fft.next_fast_len(cells + 10, real=True),) * 2
    spectrum = fft.rfft2(contrast(grid).transpose(2, 0, 1), shape).conj()

    def locate(image: Image.Image) -> tuple[Position, float]:
        size = 24, round(24 * image.height / image.width)
        small = np.asarray(image.resize((size[0] * patch, size[1] * patch)))
        turns = [np.rot90(contrast(encode(np.rot90(small, -n))), n) for n in range(4)]
        peaks, reach = [], 24
        widths = np.geomspace(135, 290, 5) / (patch * PIXEL) * (size[1] / size[0]) ** 0.5
        for heading, width, tilt in product(range(0, 360, 10), widths, (0, 25, 45)):
            camera = poses.pose(heading, width, tilt, reach, reach)
            matrix = poses.homography(camera) @ poses.from_pixels(size)
            parts = np.split(turns[round(heading / 90) % 4], 16, axis=2)
            laid = [cv2.warpPerspective(part.copy(), matrix, (2 * reach,) * 2) for part in parts]
            own = fft.rfft2(np.dstack(laid).transpose(2, 0, 1), shape)
            scores = fft.irfft2(np.einsum("cyx,cyx->yx", own, spectrum).conj(), shape)
            peaks.append((scores.max() / scores.std(), scores.argmax()))
        row, column = np.unravel_index(max(peaks)[1], shape)
        return _position(centre, (np.array([column, row]) + reach) % shape * patch * PIXEL), 0

    return locate


def _position(centre: Position, from_corner: np.ndarray) -> Position:
    east, south = from_corner - _METRES / 2
    lat, lon = offset(centre.lat, centre.lon, east, -south)
    return Position(lat=float(lat), lon=float(lon))
