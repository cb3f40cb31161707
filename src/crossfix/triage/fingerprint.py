"""The fingerprint by which a picture is recognised: its keypoints, and a small grey copy.

A keypoint is a blob, found at its own scale, so it survives resizing and cropping. Its code is the
signs of the 64 lowest frequencies around it, which survive compression. A video or a screenshot
has a bundle of such fingerprints, one for each of several pictures in it.
"""

import math
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crossfix.arrays import Floats, evenly_spaced
from crossfix.errors import FingerprintError
from crossfix.images.borders import content_box
from crossfix.images.read import read_image
from crossfix.images.screenshot import inner_picture
from crossfix.images.video import is_video, read_shots

VERSION = 2  # of the way fingerprints are made, for caches; all stored ones stay readable
SIDE = 256  # pictures are resized to this many pixels squared, keeping their shape
MAX_KEYPOINTS = 160

_PICTURE_FORMAT, _BUNDLE_FORMAT = 1, 2  # the first byte of a stored fingerprint
_MAX_BUNDLE = 3  # pictures; more would not fit in a spreadsheet's cell
_READ_AT = 448  # pixels on the short side
_MAX_SIDE = 1024  # pixels
_GRID = 4  # keypoints are taken from each of 4×4 cells in turn, so that text cannot take them all
_MIN_BLOB = 3  # pixels across a blob
_REACH = 5  # a code describes a square of this many times its blob's width
_PATCH = 16
_THUMBNAIL = 3 / 8  # of the resized picture
_HEADER = struct.Struct("<BHHH")  # format, width, height, keypoints
_KEYPOINT = np.dtype([("code", np.uint8, 8), ("at", "<u2", 2)])
_STEPS = 32  # positions are stored to this fraction of a pixel


@dataclass(frozen=True)
class Fingerprint:
    """The fingerprint of one picture. `bytes` of it gives the stored form."""

    size: tuple[int, int]  # width and height, in the pixels of `points`
    codes: NDArray[np.uint8]  # eight bytes a keypoint
    points: Floats
    jpeg: bytes

    @classmethod
    def parse(cls, stored: bytes) -> Fingerprint:
        """Read the stored form, or raise FingerprintError."""
        body, check = stored[:-4], stored[-4:]
        if len(body) < _HEADER.size or body[0] != _PICTURE_FORMAT or check != _checksum(body):
            raise _damaged()
        _, width, height, count = _HEADER.unpack_from(body)
        keypoints = np.frombuffer(body, _KEYPOINT, count, _HEADER.size)
        points = keypoints["at"].astype(np.float32) / _STEPS
        jpeg = body[_HEADER.size + keypoints.nbytes :]
        return cls((width, height), keypoints["code"].copy(), points, jpeg)

    def __bytes__(self) -> bytes:
        keypoints = np.zeros(len(self.codes), _KEYPOINT)
        keypoints["code"], keypoints["at"] = self.codes, (self.points * _STEPS).round()
        body = (
            _HEADER.pack(_PICTURE_FORMAT, *self.size, len(keypoints))
            + keypoints.tobytes()
            + self.jpeg
        )
        return body + _checksum(body)

    def thumbnail(self) -> NDArray[np.uint8]:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))


def read_photo(photo: str | Path | bytes) -> Image.Image:
    """Read a picture at the size that triage needs."""
    return read_image(photo if isinstance(photo, bytes) else Path(photo), at_least=_READ_AT)


def read_frames(photo: str | Path | bytes) -> tuple[list[Image.Image], Sequence[float | None]]:
    """Read a video's chosen frames and their times. A photo is one frame without a time."""
    source = photo if isinstance(photo, bytes) else Path(photo)
    if not is_video(source):
        return [read_photo(source)], [None]
    frames = [frame for shot in read_shots(source) for frame in shot]
    return [frame.image for frame in frames], [frame.seconds for frame in frames]


def fingerprint(image: Image.Image) -> bytes:
    """Fingerprint one picture, without its bars and caption bands, which others may share."""
    left, top, right, bottom = box = content_box(image)
    scale = SIDE / math.sqrt((right - left) * (bottom - top))
    scale = min(scale, _MAX_SIDE / max(right - left, bottom - top))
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


def fingerprint_frames(images: Sequence[Image.Image]) -> bytes:
    """Fingerprint a file from its frames, as `read_frames` gives them."""
    pictures = [images[index] for index in evenly_spaced(len(images), _MAX_BUNDLE)]
    if len(images) == 1 and (box := inner_picture(images[0])):
        left, top, right, bottom = content_box(images[0])
        inner = images[0].crop(box)
        if inner.width * inner.height < 0.8 * (right - left) * (bottom - top):
            pictures.append(inner)
    parts = [fingerprint(picture) for picture in pictures]
    if len(parts) == 1:
        return parts[0]
    return bytes([_BUNDLE_FORMAT, len(parts)]) + b"".join(
        len(part).to_bytes(2) + part for part in parts
    )


def unbundle(stored: bytes) -> list[bytes]:
    """Split a file's fingerprint into those of its pictures."""
    if len(stored) < 2 or stored[0] != _BUNDLE_FORMAT:
        return [stored]
    parts, start = [], 2
    for _ in range(stored[1]):
        end = start + 2 + int.from_bytes(stored[start : start + 2])
        parts.append(stored[start + 2 : end])
        start = end
    if not parts or start != len(stored):
        raise _damaged()
    return parts


def _damaged() -> FingerprintError:
    return FingerprintError(
        "A fingerprint is damaged or from another version of crossfix: triage its photo again."
    )


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)


def _blobs(grey: NDArray[np.uint8]) -> Floats:
    """Find the x, y and width of the strongest blobs in each part of the picture."""
    found = cv2.SIFT.create(contrastThreshold=0.01, enable_precise_upscale=True).detect(grey)
    blobs = np.array([(*blob.pt, blob.size, blob.response) for blob in found]).reshape(-1, 4)
    blobs = np.unique(blobs[blobs[:, 2] >= _MIN_BLOB], axis=0)  # SIFT lists one for each angle
    size = np.array(grey.shape[::-1])
    centres: Floats = blobs[:, :2]
    beyond: Floats = size - centres
    margins: Floats = np.minimum(centres, beyond)
    room = margins.min(axis=1)
    blobs = blobs[room > 0.3 * _REACH * blobs[:, 2]]
    blobs = blobs[np.argsort(-blobs[:, 3] * np.sqrt(blobs[:, 2]), kind="stable")]
    cells = (blobs[:, :2] * _GRID // size) @ [1, _GRID]
    ranks = np.zeros(len(blobs))
    for cell in np.unique(cells):
        ranks[cells == cell] = np.arange((cells == cell).sum())
    chosen: Floats = blobs[np.argsort(ranks, kind="stable")[:MAX_KEYPOINTS], :3]
    return chosen


def _code(grey: NDArray[np.uint8], x: float, y: float, across: float) -> NDArray[np.uint8]:
    """Describe a blob's surroundings in 64 bits."""
    side = round(_REACH * across)
    around = cv2.getRectSubPix(grey, (side, side), (x, y), patchType=cv2.CV_32F)
    spectrum = cv2.dct(cv2.resize(around, (_PATCH, _PATCH), interpolation=cv2.INTER_AREA))
    spectrum[0, 0] = spectrum[8, 1]  # the mean is always positive
    return np.packbits(spectrum[:8, :8] > 0)
