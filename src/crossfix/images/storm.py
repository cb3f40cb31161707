"""Simulate what a disaster and social media do to an ordinary street photo.

Each step takes an RGB picture and draws its strength from `rng`.
"""

import io

import cv2
import numpy as np
from PIL import Image


def storm(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Flood, haze, crop and recompress a picture. The result is RGB, and smaller."""
    return recompress(crop(haze(flood(image.convert("RGB"), rng), rng), rng), rng)


def flood(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Cover the lower 25-45% with muddy, rippled water that faintly mirrors what is above it."""
    pixels = np.array(image)
    height, width = pixels.shape[:2]
    unevenness = 0.02 * _noise(rng, (1, 6), (1, width)) + 0.005 * _noise(rng, (1, 40), (1, width))
    waterline = height * (1 - rng.uniform(0.25, 0.45) + unevenness)
    top = int(waterline.min())
    rows = np.arange(top, height, dtype=np.float32)[:, None]
    columns = np.arange(width, dtype=np.float32)
    depth = rows - waterline

    shape = (height - top, width)
    nearness = (rows - top) / (height - top)  # ripples look finer far away
    ripples = (1 - nearness) * _noise(rng, (70, 28), shape)
    ripples += nearness * _noise(rng, (24, 9), shape)
    mirrored = cv2.remap(
        pixels,
        columns + 0.012 * width * ripples,
        waterline - depth + 0.03 * height * ripples,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REFLECT,
    )
    mud = rng.uniform(0.7, 1.2) * np.array([135, rng.uniform(110, 125), rng.uniform(75, 100)])
    shaded = cv2.merge([(float(tone) + 12 * ripples).clip(0, 255).astype(np.uint8) for tone in mud])
    gloss = rng.uniform(0.15, 0.35)
    water = cv2.addWeighted(cv2.blur(mirrored, (3, 3)), gloss, shaded, 1 - gloss, 0)

    cover = (depth / (0.01 * height)).clip(0, 1)
    pixels[top:] = cv2.blendLinear(water, pixels[top:], cover, 1 - cover)
    return Image.fromarray(pixels)


def haze(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Wash the picture 15-45% of the way towards a cool grey."""
    strength = rng.uniform(0.15, 0.45)
    air = rng.uniform(160, 215) + np.array([[-4], [0], [6]])
    curves = (1 - strength) * np.arange(256) + strength * air
    return image.point(curves.round().astype(int).ravel().tolist())


def crop(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Keep 70-95% of each side, anywhere in the frame."""
    width, height = (max(1, round(side * rng.uniform(0.7, 0.95))) for side in image.size)
    left = int(rng.integers(image.width - width + 1))
    top = int(rng.integers(image.height - height + 1))
    return image.crop((left, top, left + width, top + height))


def recompress(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Pass the picture through JPEG at quality 30-70."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(rng.integers(30, 71)))
    return Image.open(buffer).convert("RGB")


def _noise(rng: np.random.Generator, cells: tuple[int, int], shape: tuple[int, int]) -> np.ndarray:
    """Smooth noise of roughly -1 to 1 with `cells` bumps over `shape`, both as (rows, columns)."""
    coarse = rng.uniform(-1, 1, cells).astype(np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
