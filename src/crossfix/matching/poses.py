"""Where a camera's picture falls on flat ground.

A point of the picture is measured from its centre, right and down, in units of the square root of
its area. A point of the ground is measured in cells, east and south. A pose is an array of seven
numbers, so that many poses can be tried at once.
"""

import cv2
import numpy as np
from PIL import Image

from crossfix.arrays import Floats
from crossfix.encoders.overhead import Pixels

# X and Y are the ground at the picture's centre, and SIZE is the cells per unit there. Angles are
# in radians: the heading runs clockwise from north, and a tilt of 0 looks straight down.
X, Y, HEADING, LOG_SIZE, TILT, ROLL, LOG_FOCAL = range(7)

USUAL_FOCAL = 0.85  # a horizontal field of view of 68° at 4:3, as most drones and phones have
FARTHEST = 2.5  # ground is used up to this many times the depth of the picture's centre


def pose(
    heading: float = 0, size: float = 1, tilt: float = 0, x: float = 0, y: float = 0
) -> Floats:
    """Make the pose of a level camera with the usual lens. The angles are in degrees."""
    return np.array(
        [x, y, np.radians(heading), np.log(size), np.radians(tilt), 0, np.log(USUAL_FOCAL)]
    )


def centred(poses: Floats) -> Floats:
    """Move poses to the origin, since single precision cannot hold a cell's place on the earth."""
    return np.asarray(poses * (np.arange(poses.shape[-1]) >= HEADING))


def homography(poses: Floats) -> Floats:
    """Give each pose's 3×3 matrix from picture to ground. Its last row gives 1 / depth."""
    x, y, heading, log_size, tilt, roll, log_focal = poses.T
    cos, sin, size = np.cos(heading), np.sin(heading), np.exp(log_size)
    matrices = np.zeros((*x.shape, 3, 3), np.float32)
    for axis, (right, down) in enumerate(
        [(np.cos(roll), np.sin(roll)), (-np.sin(roll), np.cos(roll))]
    ):
        nearness = down * np.tan(tilt) / np.exp(log_focal)
        across, back = size * right, size * down / np.cos(tilt)
        matrices[..., 0, axis] = cos * across - sin * back + x * nearness
        matrices[..., 1, axis] = sin * across + cos * back + y * nearness
        matrices[..., 2, axis] = nearness
    matrices[..., 0, 2], matrices[..., 1, 2], matrices[..., 2, 2] = x, y, 1
    return matrices


def project(matrices: Floats, points: Floats) -> tuple[Floats, Floats, Floats]:
    """Map points shaped (count, 2), and give their x, y and the area that a unit square gets.

    The area is 0 for points that are too far away, or above the horizon.
    """
    x, y, nearness = (matrices[..., :2] @ points.T + matrices[..., 2:]).swapaxes(0, -2)
    depth = 1 / np.maximum(nearness, 1 / FARTHEST)
    area = np.abs(np.linalg.det(matrices))[..., None] * depth * depth * depth
    return x * depth, y * depth, area * (nearness > 1 / FARTHEST)


def from_pixels(size: tuple[int, int]) -> Floats:
    """Give the matrix from a picture's pixels, counted from its corner, to its units."""
    width, height = size
    unit = np.sqrt(width * height)
    return np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, unit]]) / unit


def outline(camera: Floats, size: tuple[int, int]) -> Floats:
    """Give the corners of the ground in a picture, clockwise, cut off where it is too far away."""
    matrix = homography(centred(camera)) @ from_pixels(size)
    width, height = size
    corners = np.array([[0, 0, 1], [width, 0, 1], [width, height, 1], [0, height, 1]]) @ matrix.T
    kept = []
    for corner, following in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        here, there = corner[2] - 1 / FARTHEST, following[2] - 1 / FARTHEST
        if here >= 0:
            kept.append(corner)
        if here * there < 0:
            kept.append(corner + (following - corner) * here / (here - there))
    return np.asarray(np.array(kept)[:, :2] / np.array(kept)[:, 2:] + camera[:2])


def rectify(image: Image.Image, camera: Floats, patch: int, reach: int) -> tuple[Pixels, Floats]:
    """Lay a picture on the ground, north up, with `patch` pixels to a cell.

    Returns:
        The ground within `reach` cells of the picture's centre, and the cell at its top left.
    """
    corners, centre = outline(camera, image.size), camera[:2]
    low = np.round(np.maximum(corners.min(axis=0), centre - reach))
    high = np.maximum(np.round(np.minimum(corners.max(axis=0), centre + reach)), low + 1)
    # Shrinking first avoids aliasing. A tilted picture needs more pixels for its far side.
    shrink = np.exp(camera[LOG_SIZE]) * patch / np.cos(camera[TILT]) / np.sqrt(np.prod(image.size))
    if shrink < 1:
        width, height = (max(1, round(side * shrink)) for side in image.size)
        image = image.resize((width, height), Image.Resampling.BICUBIC)
    local = np.concatenate([centre - low, camera[2:]])
    matrix = np.diag([patch, patch, 1]) @ homography(local) @ from_pixels(image.size)
    columns, rows = (high - low).astype(int)
    pixels = warp(np.asarray(image.convert("RGBA")), matrix, (columns * patch, rows * patch))
    return cut_to(pixels, (corners - low) * patch), low


def cut_to(pixels: Pixels, corners: Floats) -> Pixels:
    """Make transparent what lies outside a convex polygon, such as the image of the sky."""
    inside = np.zeros(pixels.shape[:2], np.uint8)
    cv2.fillConvexPoly(inside, np.round(corners).astype(np.int32), 255)
    return np.dstack([pixels[..., :3], pixels[..., 3] & inside])


def warp(pixels: Pixels, matrix: Floats, size: tuple[int, int]) -> Pixels:
    """Warp with a matrix that counts from pixels' corners, where OpenCV counts from centres."""
    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    centred = np.linalg.inv(half) @ matrix @ half
    return np.asarray(cv2.warpPerspective(pixels, centred, size), np.uint8)
