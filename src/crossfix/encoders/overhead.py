"""Encode pictures of the ground from above as grids of features that survive change."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from crossfix.arrays import Floats, Mask, kmeans, normalize
from crossfix.choices import Runtime
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.encoder import LEAST_DETAIL, Encoder

Pixels = NDArray[np.uint8]  # (height, width, 4): colour, and an alpha of 0 where there is none

# These were chosen on crops of Joplin's imagery from after the tornado, matched with that before.
CHANNELS = 64
_SURROUNDINGS = 5  # cells: the deviation of the blur that is subtracted from the features
_OTHER_NOISE = 0.1  # in every direction, as a share of the mean measured noise
_WHITENING_POWER = 0.25  # 0.5 would whiten fully, which gives unreliable channels too much say
_GROUND_TYPES = 32
_GLANCE = 8  # patches a side
_USUAL_RESEMBLANCE = 0.5  # that three in four tiles of a town reach with the default backbone


@dataclass(frozen=True)
class FeatureMap:
    """A feature vector for each cell of a grid, which is zero outside the mask."""

    features: Floats  # (rows, columns, channels)
    mask: Mask

    def turned(self, quarters: int) -> FeatureMap:
        """Turn the grid anticlockwise."""
        return FeatureMap(np.rot90(self.features, quarters), np.rot90(self.mask, quarters))


class OverheadEncoder:
    """Runs a backbone on the cells of a picture that hold imagery."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self.patch = checkpoint.patch
        self._encoder = Encoder(checkpoint, runtime)

    def encode(self, pixels: Pixels) -> FeatureMap:
        """Encode a picture whose sides are whole numbers of patches.

        Cells without imagery are left out, and so are wide blank areas such as sky and water.
        """
        columns, rows = pixels.shape[1] // self.patch, pixels.shape[0] // self.patch
        filled = cv2.resize(pixels[..., 3], (columns, rows), interpolation=cv2.INTER_AREA) > 230
        mask = filled & _near_texture(pixels, columns, rows)
        if not mask.any():
            return FeatureMap(np.zeros((rows, columns, 1), np.float32), mask)
        image = Image.fromarray(pixels)
        stretched = ImageOps.autocontrast(
            image.convert("RGB"), 0.5, mask=image.getchannel("A"), preserve_tone=True
        )
        network = self._encoder.network("MiddlePatchValues")
        values = network(pixels=np.asarray(stretched)[None], kept=np.flatnonzero(mask))[0]
        features = np.zeros((rows, columns, values.shape[1]), np.float32)
        features[mask] = values
        return FeatureMap(features, mask)

    def glance(self, image: Image.Image) -> FeatureMap:
        """Encode a picture of any shape in a few dozen patches."""
        aspect = np.clip(image.width / image.height, 1 / 4, 4)
        width, height = (self.patch * round(_GLANCE * aspect**power) for power in (0.5, -0.5))
        small = image.resize((width, height), Image.Resampling.BICUBIC)
        return self.encode(np.asarray(small.convert("RGBA")))

    def noise(self, pixels: Pixels, encoded: FeatureMap, seed: int) -> Floats:
        """Measure how features change when a square picture is turned, scaled and tinted."""
        random = np.random.default_rng(seed)
        angle, scale = random.uniform(-45, 45), np.exp(random.uniform(-0.25, 0.25))
        side, cells = len(pixels), len(encoded.mask)
        kept = cells * 2 // 3

        def warped(grid: Floats | Pixels, old_side: int, new_side: int) -> Floats:
            middle = (old_side - 1) / 2
            matrix = np.array(cv2.getRotationMatrix2D((middle, middle), angle, scale), float)
            matrix[:, 2] -= (old_side - new_side) / 2
            parts = np.array_split(grid, -(-grid.shape[2] // 4), axis=2)  # OpenCV takes 4 channels
            return np.dstack([cv2.warpAffine(part, matrix, (new_side,) * 2) for part in parts])

        gamma = np.append(np.exp(random.normal(0, 0.3) + random.normal(0, 0.1, 3)), 1)
        tinted = 255 * (warped(pixels, side, kept * self.patch) / 255) ** gamma
        changed = self.encode(tinted.astype(np.uint8))
        both = changed.mask & (warped(encoded.mask[..., None] * 1.0, cells, kept)[..., 0] > 0.99)
        if not both.any():
            return np.zeros((0, encoded.features.shape[2]), np.float32)
        changes = (changed.features - warped(encoded.features, cells, kept))[both]
        return np.asarray(changes - changes.mean(axis=0))


@dataclass(frozen=True)
class Whitening:
    """A projection onto the directions that tell places apart and change least between views."""

    projection: Floats  # the most telling channel comes first
    deviations: Floats  # of each channel of the projected features
    ground_types: Floats  # cluster centres of the features before projection, at length one
    own_resemblance: Floats  # one number, which three in four of the gallery's own tiles reach

    @classmethod
    def fit(
        cls, samples: Sequence[FeatureMap], noises: Sequence[Floats], glances: Sequence[FeatureMap]
    ) -> Whitening:
        """Fit on some of a gallery's imagery, with its noise and glances at some of its tiles."""
        from scipy.linalg import eigh

        signal = np.concatenate([_contrast(s.features, s.mask)[s.mask] for s in samples])
        changes, width = np.concatenate(noises), samples[0].features.shape[2]
        noise = (changes.T @ changes).astype(float)
        noise = noise * width / (np.trace(noise) + 1e-12) + _OTHER_NOISE * np.eye(width)
        variances, directions = eigh((signal.T @ signal / len(signal)).astype(float), noise)
        weights = (variances.clip(0) + 1e-6 * variances[-1] + 1e-12) ** -_WHITENING_POWER
        kept = min(CHANNELS, width // 4 * 4)
        projection = (directions * weights)[:, ::-1][:, :kept].astype(np.float32)
        raw = normalize(np.concatenate([sample.features[sample.mask] for sample in samples]))
        ground_types = normalize(kmeans(raw, min(_GROUND_TYPES, len(raw))))
        own = np.quantile([_cosine(glance, ground_types) for glance in glances], 0.25)
        deviations = normalize(signal @ projection).std(axis=0) + 1e-6
        return cls(projection, deviations, ground_types, np.array(own))

    @cached_property
    def basis(self) -> str:
        """A name for the projection. Only features with the same basis can be compared."""
        return "ground-" + hashlib.sha256(self.projection.tobytes()).hexdigest()[:16]

    def project(self, encoded: FeatureMap) -> FeatureMap:
        """Keep what sets each cell apart from its surroundings, at length one."""
        if not encoded.mask.any():
            shape = *encoded.mask.shape, len(self.deviations)
            return FeatureMap(np.zeros(shape, np.float32), encoded.mask)
        contrast = _contrast(encoded.features @ self.projection, encoded.mask)
        return FeatureMap(normalize(contrast), encoded.mask)

    def resemblance(self, glance: FeatureMap) -> float:
        """Tell how much a picture looks like the ground from above.

        It is raised where the gallery's own tiles score low, as they may with another backbone.
        """
        handicap = max(0, _USUAL_RESEMBLANCE - float(self.own_resemblance))
        return _cosine(glance, self.ground_types) + handicap


def _cosine(glance: FeatureMap, ground_types: Floats) -> float:
    """Compare a picture's lower half, which has no sky, with the mean of the types of ground."""
    features = glance.features[glance.mask]
    if not len(features):
        return 0
    lower = features[len(features) // 2 :].mean(axis=0)
    return float(normalize(lower) @ normalize(ground_types.mean(axis=0)))


def _contrast(features: Floats, mask: Mask) -> Floats:
    """Subtract a blurred copy, which holds the light, the season and the kind of district."""
    down, across = (
        np.exp(-0.5 * (np.subtract.outer(at, at) / _SURROUNDINGS) ** 2)
        for at in (np.arange(length, dtype=np.float32) for length in mask.shape)
    )
    blurred = across @ np.tensordot(down, features, axes=1)
    weights = down @ mask.astype(np.float32) @ across
    return np.asarray((features - blurred / np.maximum(weights, 1e-6)[..., None]) * mask[..., None])


def _near_texture(pixels: Pixels, columns: int, rows: int) -> Mask:
    """Mark the cells within two of one that holds more than a smooth gradient."""
    small = cv2.resize(pixels, (4 * columns, 4 * rows), interpolation=cv2.INTER_AREA)
    detail = np.abs(cv2.Laplacian(cv2.cvtColor(small, cv2.COLOR_RGBA2GRAY), cv2.CV_32F)) / 4
    detail *= cv2.erode(small[..., 3], np.ones((3, 3))) == 255  # the imagery's edge is no texture
    textured = detail.reshape(rows, 4, columns, 4).mean(axis=(1, 3)) > LEAST_DETAIL
    return np.asarray(cv2.dilate(textured.astype(np.uint8), np.ones((5, 5))) > 0)
