"""Read the text in a picture: the post in a screenshot, a news banner, and signs."""

import re
import threading
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

READING_SIDE = 1280  # pixels; a larger picture is shrunk to this before its text is read

_GLANCE_SIDE = 416  # Text is first sought at this size, which most pictures need not get past.
_DETECTION_SIDE = 800
_MOST_LINES = 40  # The largest are read.
_LEAST_SCORE = 0.75
_SENTENCE = 5  # A block of this many words is a post or a banner, and a shorter one is a sign.
_CORNER = 0.13  # of each side; a few words here are a watermark or a channel's logo
_HANDLE = re.compile(r"(?<!\w)@[^\W\d]\w+")
_CREDIT = re.compile(
    r"©|\(c\)|\b(?:copyright|getty|shutterstock|alamy|istock|dreamstime|reuters|tiktok|courtesy"
    r"|photography|(?:photo|image|video|credit|source)s? ?(?::|by\b))|www\.|\.(?:com|net|org|tv)\b",
    re.IGNORECASE,
)
_lock = threading.Lock()  # Guards the loading of the models.


class Line(NamedTuple):
    """A line of text, with its box as fractions of the picture."""

    text: str
    left: float
    top: float
    right: float
    bottom: float


class Passage(NamedTuple):
    """Lines that belong together."""

    text: str
    source: str  # "overlay" for a post or a banner, or "sign"


def read_text(image: Image.Image) -> list[Passage]:
    """Read the passages of a picture, without its watermarks, credits and authors' names."""
    return passages(_lines(image))


def passages(lines: Sequence[Line]) -> list[Passage]:
    """Join lines into passages, from top to bottom."""
    handles = [line for line in lines if _HANDLE.search(line.text) and not _is_sentence(line.text)]
    blocks: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.top):
        if any(_is_author(line, handle) for handle in handles):
            continue
        if credit := _CREDIT.search(line.text):
            if not _is_sentence(before := line.text[: credit.start()]):
                continue
            line = line._replace(text=before)
        block = next((block for block in blocks if _follows(block[-1], line)), None)
        if block is None:
            blocks.append([line])
        else:
            block.append(line)
    joined = [(" ".join(line.text for line in block), block) for block in blocks]
    return [
        Passage(text, "overlay" if _is_sentence(text) else "sign")
        for text, block in joined
        if _is_sentence(text) or not any(map(_in_corner, block))
    ]


def _is_sentence(text: str) -> bool:
    return len(_HANDLE.sub("", text).replace("·", "").split()) >= _SENTENCE


def _follows(above: Line, line: Line) -> bool:
    """Tell whether a line continues the one above it, in letters of about the same size."""
    heights = sorted([above.bottom - above.top, line.bottom - line.top])
    is_aligned = line.left < above.right and above.left < line.right
    return is_aligned and heights[1] < 1.6 * heights[0] and line.top - above.bottom < heights[0]


def _is_author(line: Line, handle: Line) -> bool:
    """Tell whether a line is a handle, or the account's name above it or to its left."""
    height = handle.bottom - handle.top
    is_level = handle.top - 1.2 * height < line.bottom < handle.bottom + height / 2
    return line == handle or (is_level and line.left < handle.right and not _is_sentence(line.text))


def _in_corner(line: Line) -> bool:
    at_side = line.left < _CORNER / 2 or line.right > 1 - _CORNER / 2
    at_edge = line.bottom < _CORNER or line.top > 1 - _CORNER
    return at_side and at_edge and line.right - line.left < 0.4


def _lines(image: Image.Image) -> list[Line]:
    with _lock:
        detect, recognize = _models()
    from rapidocr.ch_ppocr_rec import TextRecInput
    from rapidocr.utils.process_img import get_rotate_crop_image

    if not len(_boxes(detect, image, _GLANCE_SIDE)):
        return []
    boxes = _boxes(detect, image, _DETECTION_SIDE)
    if not len(boxes):
        return []
    pixels = _pixels(image, READING_SIDE)
    corners = (boxes * pixels.shape[1::-1]).astype(np.float32)
    read = recognize(TextRecInput(img=[get_rotate_crop_image(pixels, box) for box in corners]))
    return [
        Line(text.strip(), *box.min(axis=0).tolist(), *box.max(axis=0).tolist())
        for text, score, box in zip(read.txts, read.scores, boxes, strict=True)
        if score >= _LEAST_SCORE and text.strip()
    ]


def _boxes(detector: Any, image: Image.Image, side: int) -> np.ndarray:
    """Find the corners of the lines that could hold a name, as fractions of the picture."""
    pixels = _pixels(image, side)
    boxes = detector(pixels).boxes if min(pixels.shape[:2]) >= 32 else None
    if boxes is None:
        return np.zeros((0, 4, 2))
    width, height = (np.linalg.norm(boxes[:, end] - boxes[:, 0], axis=1) for end in (1, 3))
    order = np.argsort(-width * height)
    chosen = order[(width >= 1.5 * height)[order]][:_MOST_LINES]
    return np.asarray(boxes[chosen] / pixels.shape[1::-1])


def _pixels(image: Image.Image, side: int) -> np.ndarray:
    """Shrink a picture to the area of a 4:3 one with this side, which suits tall screenshots."""
    scale = min(1, (0.75 * side**2 / (image.width * image.height)) ** 0.5)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    small = image.convert("RGB").resize(size, Image.Resampling.BILINEAR)
    return np.ascontiguousarray(np.asarray(small)[..., ::-1])


@cache
def _models() -> tuple[Any, Any]:
    """Load the models in rapidocr's wheel by their paths, so that it never downloads one."""
    from rapidocr import RapidOCR
    from rapidocr.ch_ppocr_det import TextDetector
    from rapidocr.ch_ppocr_rec import TextRecognizer

    folder = files("rapidocr") / "models"
    settings = RapidOCR(
        params={
            "Global.log_level": "error",
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "Det.model_path": str(folder / "PP-OCRv6_det_small.onnx"),
            "Det.limit_side_len": 32,
            "Rec.model_path": str(folder / "PP-OCRv6_rec_small.onnx"),
        }
    ).cfg
    settings.Det.engine_cfg = settings.Rec.engine_cfg = settings.EngineConfig.onnxruntime
    settings.Rec.font_path = None
    return TextDetector(settings.Det), TextRecognizer(settings.Rec)
