"""Align the patches of a photo from the air with a grid of features of the ground."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.sparse import csr_array

from crossfix.arrays import Floats, normalize, top_k
from crossfix.encoders.overhead import FeatureMap, Pixels
from crossfix.matching import poses

REACH = 24  # cells from a picture's centre within which it is compared with the ground

_TEMPLATE_REACH = 13  # cells
_SLACK = 6  # cells by which refining can move a patch
_TRIALS = 64  # poses tried in each round of refining
_ELITE = 8  # the best of them, whose mean is the next round's start
_ROUNDS = 7
_NARROWING = 0.78  # of the steps, from one round to the next
_STEPS = np.array([0.7, 0.7, 0.07, 0.06, 0.14, 0.08, 0.12])  # in the order of a pose's numbers
_NOISE = np.random.default_rng(0).standard_normal((_ROUNDS, _TRIALS // 2, len(_STEPS)))
_STEEPEST = np.radians(68)
_NEIGHBOURS = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])


@dataclass(frozen=True)
class PhotoPatches:
    """Patches of a photo, each encoded with the photo turned to one or more headings."""

    points: Floats  # (patches, 2), in the picture's units
    areas: Floats  # in square units
    features: Floats  # (headings, patches, channels)
    headings: Floats  # in radians

    @classmethod
    def encode(
        cls,
        image: Image.Image,
        camera: Floats,
        describe: Callable[[Pixels], FeatureMap],
        patch: int,
        *,
        turns: int = 1,
        reach: int = REACH,
    ) -> PhotoPatches:
        """Lay a photo on the ground as `camera` would see it, and encode it at quarter turns."""
        pixels, corner = poses.rectify(image, camera, patch, reach)
        maps = [describe(np.rot90(pixels, turn).copy()).turned(-turn) for turn in range(turns)]
        mask = np.all([layer.mask for layer in maps], axis=0)
        cells = np.argwhere(mask)[:, ::-1] + 0.5 + corner - camera[:2]
        inverse = np.linalg.inv(poses.homography(poses.centred(camera)))
        x, y, scale = inverse[:, :2] @ cells.T + inverse[:, 2:]
        return cls(
            np.column_stack([x / scale, y / scale]).astype(np.float32),
            np.abs(np.linalg.det(inverse) / scale**3).astype(np.float32),
            np.stack([layer.features[mask] for layer in maps]),
            camera[poses.HEADING] - np.pi / 2 * np.arange(turns),
        )

    def facing(self, heading: float) -> Floats:
        """Blend the features of the two nearest turns, since features change with the heading."""
        shares = np.cos(self.headings - heading).clip(0).astype(np.float32)
        return normalize(np.einsum("h,hpc->pc", shares, self.features))

    def on_ground(self, cameras: Floats) -> tuple[Floats, Floats, Floats]:
        """Give the patches' x and y from the picture's centre, and how much each one counts.

        Patches that share a cell share one vote. One that spans many cells matches none well.
        """
        x, y, stretch = poses.project(poses.homography(poses.centred(cameras)), self.points)
        cells = stretch * self.areas
        weights = np.minimum(cells, 1) / np.maximum(cells / 3, 1)
        return x, y, weights * (np.maximum(np.abs(x), np.abs(y)) < REACH)

    def template(self, camera: Floats) -> Floats:
        """Lay the features on a square of cells, whose last two rows and columns stay empty."""
        x, y, weights = self.on_ground(camera)
        weights = weights * (np.maximum(np.abs(x), np.abs(y)) < _TEMPLATE_REACH)
        used = weights > 0
        columns, rows = np.floor([x[used], y[used]]).astype(int)
        reach = int(np.abs([columns + 0.5, rows + 0.5]).max(initial=0)) + 1
        side = 2 * reach + 2
        shares = weights[used] / np.sqrt(weights.sum() + 1)
        cells = (rows + reach) * side + columns + reach
        placing = csr_array((shares, (cells, np.flatnonzero(used))), (side * side, len(used)))
        return np.asarray(placing @ self.facing(camera[poses.HEADING])).reshape(side, side, -1)


@dataclass(frozen=True)
class Alignment:
    """A pose, and how well the photo matches the ground in it."""

    pose: Floats
    score: float  # the patches' summed cosines, over the root of their number
    chance: float = 0  # the deviation of that score when the photo is moved a little way off


# The features of a square of the ground, given its top left cell and its side.
Ground = Callable[[int, int, int], Floats]


def quick_score(template: Floats, camera: Floats, ground: Ground) -> Alignment:
    """Score a pose with its template, and give the best of it and its eight neighbours."""
    side = len(template)
    left, top = (camera[:2] - side // 2 + 1).astype(int).tolist()
    # Reading the square as one row makes each step to a neighbour a plain offset.
    under, flat = ground(left - 1, top - 1, side).ravel(), template.ravel()
    channels = template.shape[2]
    length = len(flat) - (2 * side + 2) * channels
    starts = ((_NEIGHBOURS + 1) @ [channels, side * channels]).tolist()
    scores = [flat[:length] @ under[start : start + length] for start in starts]
    moved = camera.copy()
    moved[:2] += _NEIGHBOURS[np.argmax(scores)]
    return Alignment(moved, float(max(scores)))


def refine(photo: PhotoPatches, camera: Floats, ground: Ground, boldness: float = 1) -> Alignment:
    """Improve a pose by the cross-entropy method, which tries ever smaller random changes."""
    x, y, weights = photo.on_ground(camera)
    used = weights > 0
    if not used.any():
        return Alignment(camera, 0)
    photo = PhotoPatches(
        photo.points[used], photo.areas[used], photo.features[:, used], photo.headings
    )
    corners = np.floor(np.column_stack([x, y])[used] + camera[:2]).astype(int) - _SLACK
    cosines = _cosines_around(photo.facing(camera[poses.HEADING]), corners, ground)
    side = cosines.shape[-1]
    stacked = cosines.reshape(-1, side)
    offsets = (camera[:2] - corners - 0.5).astype(np.float32)
    first_rows = np.arange(len(corners), dtype=np.float32) * side

    def votes(cameras: Floats) -> tuple[Floats, Floats]:
        x, y, weights = photo.on_ground(cameras)
        shift = (cameras[:, :2] - camera[:2]).astype(np.float32)
        columns = (x + shift[:, :1] + offsets[:, 0]).clip(0, side - 1)
        rows = (y + shift[:, 1:] + offsets[:, 1]).clip(0, side - 1) + first_rows
        return np.asarray(cv2.remap(stacked, columns, rows, cv2.INTER_LINEAR) * weights), weights

    def scores(cameras: Floats) -> Floats:
        cast, weights = votes(cameras)
        return np.asarray(cast.sum(axis=1) / np.sqrt(weights.sum(axis=1) + 1))

    found = camera
    for number, noise in enumerate(_NOISE):
        trials = found + np.vstack([noise, -noise]) * _STEPS * boldness * _NARROWING**number
        # A roll turns the picture on the ground too, which the heading takes back.
        trials[:, poses.HEADING] -= trials[:, poses.ROLL] - found[poses.ROLL]
        trials[:, poses.TILT] = trials[:, poses.TILT].clip(-0.2, _STEEPEST)
        found = trials[top_k(scores(trials), _ELITE)].mean(axis=0)

    (cast,), (weights,) = votes(found[None])
    root = np.sqrt(weights.sum() + 1)
    moved = np.tensordot(weights, cosines, axes=1) / root
    moved[_SLACK - 2 : _SLACK + 3, _SLACK - 2 : _SLACK + 3] = np.nan
    chance = np.sqrt(np.nanmean(moved**2))
    return Alignment(found, float(cast.sum() / root), float(chance))


def _cosines_around(features: Floats, corners: np.ndarray, ground: Ground) -> Floats:
    """Compare each patch with a square of cells, which is given by its top left corner."""
    side = 2 * _SLACK + 1
    low = corners.min(axis=0)
    extent = int((corners - low).max()) + side
    cells = ground(int(low[0]), int(low[1]), extent).reshape(extent * extent, -1)
    cosines = (features @ cells.T).reshape(-1, extent, extent)
    columns, rows = (corners - low).T
    squares = sliding_window_view(cosines, (side, side), axis=(1, 2))
    return np.ascontiguousarray(squares[np.arange(len(features)), rows, columns])
