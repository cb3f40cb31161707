"""A small ray caster for textured flat faces. Axes are east, north and up, in metres."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Face:
    """A textured parallelogram in space, which is visible from its front only."""

    frame: np.ndarray  # rows: the top edge rightwards, the left edge downwards, the top left corner
    texture: np.ndarray  # RGBA
    taper: float = 0  # the share cut from each end of the top edge; 0.5 leaves a triangle
    _mipmaps: list[np.ndarray] = field(default_factory=list)

    @cached_property
    def corners(self) -> np.ndarray:
        outline = [[self.taper, 0, 1], [1 - self.taper, 0, 1], [1, 1, 1], [0, 1, 1]]
        return np.asarray(outline @ self.frame)

    def mipmap(self, width: float) -> np.ndarray:
        """Return the texture halved until it is about `width` pixels wide, to avoid aliasing."""
        level = max(0, int(math.log2(self.texture.shape[1] / width)))
        while len(self._mipmaps) < level:
            self._mipmaps.append(cv2.pyrDown([self.texture, *self._mipmaps][-1]))
        return [self.texture, *self._mipmaps][level]


@dataclass(frozen=True)
class Camera:
    """A camera as its rays: that of pixel (x, y) leaves `eye` along `columns[x] + rows[y]`."""

    eye: np.ndarray
    columns: np.ndarray
    rows: np.ndarray
    focal: float  # pixels per radian
    project: Callable[[np.ndarray], np.ndarray]  # from offsets from the eye to pixels
    wraps: bool = False  # whether the left and right edges meet, as in a panorama

    def row_slopes(self) -> np.ndarray:
        """Return how steeply each row of pixels looks upwards."""
        return np.asarray(self.rows[:, 2] + self.columns[0, 2])

    def horizon(self) -> int:
        """Return the first row of pixels that does not look upwards."""
        return int((self.row_slopes() > 0).sum())


def axes(heading: float, pitch: float = 0) -> np.ndarray:
    """Return a camera's right, down and forward vectors, for a heading and pitch in degrees."""
    yaw, tilt = np.radians([heading, pitch])
    right = np.array([np.cos(yaw), -np.sin(yaw), 0])
    forward = np.array([np.sin(yaw), np.cos(yaw), 0]) * np.cos(tilt) + UP * np.sin(tilt)
    return np.array([right, np.cross(forward, right), forward])


def pinhole(eye: np.ndarray, basis: np.ndarray, fov: float, width: int, height: int) -> Camera:
    """Make a perspective camera that is `fov` degrees wide. `basis` comes from `axes`."""
    focal = width / 2 / np.tan(np.radians(fov / 2))

    def project(offsets: np.ndarray) -> np.ndarray:
        x, y, ahead = np.moveaxis(offsets @ basis.T, -1, 0)
        scale = focal / ahead.clip(0.01)
        x = np.where((ahead > 0).any(axis=1, keepdims=True), x, np.inf)
        return np.array([width / 2 + x * scale, height / 2 + y * scale])

    columns = np.outer(_centred(width) / focal, basis[0]) + basis[2]
    return Camera(eye, columns, np.outer(_centred(height) / focal, basis[1]), focal, project)


def equirectangular(eye: np.ndarray, heading: float, width: int) -> Camera:
    """Make a 360° camera whose centre column looks along `heading`."""
    focal, basis = width / (2 * np.pi), axes(heading)

    def project(offsets: np.ndarray) -> np.ndarray:
        x, y, ahead = np.moveaxis(offsets @ basis.T, -1, 0)
        yaw, dip = np.unwrap(np.arctan2(x, ahead)), np.arctan2(y, np.hypot(x, ahead))
        return np.array([width / 2 + focal * yaw, width / 4 + focal * dip])

    yaws, dips = _centred(width) / focal, _centred(width // 2) / focal
    right, down, forward = basis
    sideways, ahead = np.outer(np.sin(yaws), right), np.outer(np.cos(yaws), forward)
    rows = np.outer(np.tan(dips), down)
    return Camera(eye, sideways + ahead, rows, focal, project, wraps=True)


def draw_faces(camera: Camera, faces: Sequence[Face], canvas: np.ndarray, sun: np.ndarray) -> None:
    """Draw the faces on an RGBA canvas, lit from the direction `sun`."""
    height, width = canvas.shape[:2]
    frames = np.array([face.frame for face in faces]) - np.outer(UP, camera.eye)
    normals = np.cross(frames[:, 1], frames[:, 0])
    in_front = np.flatnonzero((normals * frames[:, 2]).sum(axis=1) < -1e-3)
    frames, normals = frames[in_front], normals[in_front]
    inverses = np.linalg.inv(frames)
    light = 0.86 + 0.22 * normals @ sun / np.linalg.norm(normals, axis=1)

    # Edges curve in a panorama, so a face's box on screen comes from a lattice of points on it.
    steps = np.linspace(0, 1, 5)
    points = np.array([(u, v, 1) for v in steps for u in steps]) @ frames
    distances = np.linalg.norm(points, axis=2).min(axis=1)
    widths = np.linalg.norm(frames[:, 0], axis=1) * camera.focal / distances
    pixels = camera.project(points)
    boxes = np.vstack([pixels.min(axis=2) - 3, pixels.max(axis=2) + 4]).T
    order = np.argsort(distances)

    inverse_depth = np.zeros((height, width), np.float32)
    shifts = (0, -width, width) if camera.wraps else (0,)  # A face may cross a panorama's seam.
    for shift in shifts:
        spans = np.add(boxes, (shift, 0, shift, 0)).clip(0, (width, height) * 2).astype(int)
        visible = (spans[:, 2:] > spans[:, :2]).all(axis=1) & (widths > 1.5)
        for i in order[visible[order]]:
            left, top, right, bottom = spans[i]
            box = slice(top, bottom), slice(left, right)
            _draw_face(
                camera,
                faces[in_front[i]],
                inverses[i],
                widths[i],
                light[i],
                box,
                canvas,
                inverse_depth,
            )


def draw_ground(camera: Camera, ground: Face, canvas: np.ndarray) -> None:
    """Draw a level face that lies under the camera, and so may fill all below the horizon."""
    inverse = np.linalg.inv(ground.frame - np.outer(UP, camera.eye))
    width = np.linalg.norm(ground.frame[0]) * camera.focal / camera.eye[2]
    box = slice(camera.horizon(), None), slice(None)
    _draw_face(
        camera, ground, inverse, width, 1, box, canvas, np.zeros(canvas.shape[:2], np.float32)
    )


def _draw_face(
    camera: Camera,
    face: Face,
    inverse: np.ndarray,
    width: float,
    light: float,
    box: tuple[slice, slice],
    canvas: np.ndarray,
    inverse_depth: np.ndarray,
) -> None:
    """Draw one face inside `box`, wherever it is nearer than what has been drawn there.

    For each ray it solves eye + ray / near = corner + u × top edge + v × left edge. `inverse` is
    the inverse of the face's frame relative to the eye, and `width` the face's width in pixels.
    """
    rows = (camera.rows[box[0]] @ inverse).T.astype(np.float32, order="C")
    columns = (camera.columns[box[1]] @ inverse).T.astype(np.float32, order="C")
    u, v, near = rows[:, :, None] + columns[:, None]
    hit = near > inverse_depth[box]
    if not hit.any():
        return
    near = np.maximum(near, 1e-6)
    u, v = u / near, v / near
    half_width = 0.5 - face.taper * (1 - v) if face.taper else 0.5
    hit &= (abs(u - 0.5) <= half_width) & (abs(v - 0.5) <= 0.5)
    texture = face.mipmap(width)
    x, y = u * texture.shape[1] - 0.5, v * texture.shape[0] - 0.5
    colours = cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    hit &= colours[..., 3] > 127
    cv2.copyTo(cv2.convertScaleAbs(colours, alpha=light), hit.view(np.uint8), canvas[box])
    np.copyto(inverse_depth[box], near, where=hit)


def _centred(count: int) -> np.ndarray:
    """Return the coordinates of `count` pixels' centres, measured from their middle."""
    return np.arange(count) - (count - 1) / 2
