"""What is kept of a picture in order to know it again: its landmarks, and a small grey copy.

A landmark is a blob, found at its own scale, so it survives resizing and cropping. Its code is the
signs of the 64 lowest frequencies around it, which survive compression.
"""

import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crossfix.arrays import Floats
from crossfix.errors import FingerprintError
from crossfix.images.borders import content_box
from crossfix.images.read import read_image

FORMAT = 1
SIDE = 256  # pictures are resized to this many pixels squared, keeping their shape
MOST_LANDMARKS = 160

_READ_AT = 448  # short side
_LONGEST = 1024  # pixels
_GRID = 4  # landmarks are taken from each of 4×4 cells in turn, so that text cannot take them all
_SMALLEST = 3  # pixels across a blob
_REACH = 5  # a code describes a square of this many times its blob's width
_PATCH = 16
_THUMBNAIL = 3 / 8  # of the resized picture
_HEADER = struct.Struct("<BHHH")  # format, width, height, landmarks
_LANDMARK = np.dtype([("code", np.uint8, 8), ("at", "<u2", 2)])
_STEPS = 32  # positions are stored to this fraction of a pixel


@dataclass(frozen=True)
class Fingerprint:
    size: tuple[int, int]  # width and height, in the pixels of `points`
    codes: NDArray[np.uint8]  # eight bytes a landmark
    points: Floats
    jpeg: bytes

    @classmethod
    def parse(cls, stored: bytes) -> "Fingerprint":
        body, check = stored[:-4], stored[-4:]
        if len(body) < _HEADER.size or body[0] != FORMAT or check != _checksum(body):
            raise FingerprintError(
                "A fingerprint is damaged or from another version of crossfix: triage its photo "
                "again."
            )
        _, width, height, count = _HEADER.unpack_from(body)
        landmarks = np.frombuffer(body, _LANDMARK, count, _HEADER.size)
        points = landmarks["at"].astype(np.float32) / _STEPS
        jpeg = body[_HEADER.size + landmarks.nbytes :]
        return cls((width, height), landmarks["code"].copy(), points, jpeg)

    def __bytes__(self) -> bytes:
        landmarks = np.zeros(len(self.codes), _LANDMARK)
        landmarks["code"], landmarks["at"] = self.codes, (self.points * _STEPS).round()
        body = _HEADER.pack(FORMAT, *self.size, len(landmarks)) + landmarks.tobytes() + self.jpeg
        return body + _checksum(body)

    def thumbnail(self) -> NDArray[np.uint8]:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))


def read_photo(photo: str | Path | bytes) -> Image.Image:
    return read_image(photo if isinstance(photo, bytes) else Path(photo), at_least=_READ_AT)


def fingerprint(image: Image.Image) -> bytes:
    """Bars and caption bands are left out, since different pictures share them."""
    left, top, right, bottom = box = content_box(image)
    scale = SIDE / math.sqrt((right - left) * (bottom - top))
    scale = min(scale, _LONGEST / max(right - left, bottom - top))
    width, height = (max(_PATCH, round(scale * side)) for side in (right - left, bottom - top))
    grey = image.convert("L").resize((width, height), Image.Resampling.BICUBIC, box)
    pixels = np.asarray(grey)
    blobs = _blobs(pixels)
    codes = np.array([_code(pixels, *blob) for blob in blobs], np.uint8).reshape(-1, 8)
    small = grey.resize((round(width * _THUMBNAIL), round(height * _THUMBNAIL)))
    _, jpeg = cv2.imencode(
        ".jpg", np.asarray(small), [cv2.IMWRITE_JPEG_QUALITY, 75, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    )
    points = blobs[:, :2].astype(np.float32)
    return bytes(Fingerprint((width, height), codes, points, jpeg.tobytes()))


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)


def _blobs(grey: NDArray[np.uint8]) -> Floats:
    """The x, y and width of the strongest blobs in each part of the picture."""
    found = cv2.SIFT.create(contrastThreshold=0.01, enable_precise_upscale=True).detect(grey)
    blobs = np.array([(*one.pt, one.size, one.response) for one in found]).reshape(-1, 4)
    blobs = np.unique(blobs[blobs[:, 2] >= _SMALLEST], axis=0)  # SIFT lists one for each angle
    size = np.array(grey.shape[::-1])
    room = np.minimum(blobs[:, :2], size - blobs[:, :2]).min(axis=1)
    blobs = blobs[room > 0.3 * _REACH * blobs[:, 2]]
    blobs = blobs[np.argsort(-blobs[:, 3] * np.sqrt(blobs[:, 2]), kind="stable")]
    cells = (blobs[:, :2] * _GRID // size) @ [1, _GRID]
    turns = np.zeros(len(blobs))
    for cell in np.unique(cells):
        turns[cells == cell] = np.arange((cells == cell).sum())
    chosen: Floats = blobs[np.argsort(turns, kind="stable")[:MOST_LANDMARKS], :3]
    return chosen


def _code(grey: NDArray[np.uint8], x: float, y: float, across: float) -> NDArray[np.uint8]:
    side = round(_REACH * across)
    around = cv2.getRectSubPix(grey, (side, side), (x, y), patchType=cv2.CV_32F)
    waves = cv2.dct(cv2.resize(around, (_PATCH, _PATCH), interpolation=cv2.INTER_AREA))
    waves[0, 0] = waves[8, 1]  # the mean is always positive
    return np.packbits(waves[:8, :8] > 0)
