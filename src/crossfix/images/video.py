"""Split a video into shots, and pick a few sharp, distinct frames from each."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from PIL import Image, ImageSequence

from crossfix.arrays import Floats
from crossfix.errors import ImageError
from crossfix.images.read import (
    MIN_SIDE,
    display_name,
    is_movie,
    open_file,
    open_image,
    to_rgb,
)
from crossfix.work import log

if TYPE_CHECKING:
    import cv2

MAX_SECONDS = 600
MAX_FRAME_PIXELS = 4096 * 4096
MAX_ANIMATION_PIXELS = 10**9  # in all frames together
MAX_FRAMES_PER_SHOT = 16  # enough for a full circle with a phone held upright
MAX_FRAMES = 60

_MAX_DECODED = MAX_SECONDS * 120  # frames, which bounds the work where timestamps are false
_SAMPLE_INTERVAL = 0.15  # seconds between the frames that are examined
_FRAME_SIDE = 720  # the most that a frame's short side measures
_PROBE_SIDE = 288  # frames are compared at this many pixels squared, keeping their shape
_BLANK = 3  # the standard deviation of grey levels below which a frame shows nothing
_MIN_SHOT = 0.25  # seconds; anything shorter is a flash or a blur between shots

# These were chosen on synthetic pans and cuts made from real photos (benchmarks/photos.py).
_MIN_INLIERS = 8
_NEW_VIEW = 0.6  # a frame that overlaps the current view by less than this starts a new one
_SAME_VIEW = 0.85  # of two frames that overlap by more than this, one is kept


@dataclass(frozen=True)
class Frame:
    """One picture from a video."""

    image: Image.Image  # upright RGB
    seconds: float  # from the start of the video


def is_video(source: Path | bytes) -> bool:
    """Whether the content is a movie or an animation. An unreadable file is neither."""
    with suppress(ImageError):
        if is_movie(source):
            return True
        with open_image(source) as image:
            return image.format in ("GIF", "PNG", "WEBP") and getattr(image, "is_animated", False)
    return False


def read_shots(source: Path | bytes) -> list[list[Frame]]:
    """Read the frames that stand for a video.

    A shot ends at a cut. It gives one frame if the camera is still, and a further frame each time
    that the view has moved on by about half of its width.

    Args:
        source: The path or content of an MP4, MOV, WebM, Matroska or AVI file, or of an animation.

    Returns:
        The shots in order, each with its frames in order. Neither list is ever empty.

    Raises:
        ImageError: The file is no video, is damaged or blank, or is over a limit.
    """
    name = display_name(source)
    shots: list[_Shot] = []
    previous, left_out = None, 0
    for frame in _movie_frames(source) if is_movie(source) else _animation_frames(source):
        sample = _Sample(frame)
        if shots and previous:
            shots[-1].end = frame.seconds
        if sample.grey.std() < _BLANK:
            previous = None
            continue
        if previous is None or not _overlap(previous, sample):
            if shots:
                shots[-1].close_view()
            left_out += _shed_frames(shots)
            shots.append(_Shot(start=frame.seconds))
        shots[-1].add(sample)
        previous = sample
    if not shots:
        raise ImageError(f"{name} shows nothing but blank frames: check that it plays.")
    shots[-1].close_view()
    if previous:
        shots[-1].end = math.inf  # how long the last picture stays on screen is not known
    left_out += _shed_frames(shots)
    if left_out:
        log.warning(
            "%s has over %d shots: its %d shortest are left out.", name, MAX_FRAMES, left_out
        )
    lasting = [shot for shot in shots if shot.duration >= _MIN_SHOT]
    if sum(len(shot.kept) for shot in lasting) <= 1 < len(shots) - len(lasting):
        lasting = shots  # a time lapse or a quick slide show has nothing but short shots
    return [[sample.frame for sample in shot.kept] for shot in lasting or shots]


class _Sample:
    """A frame, with the small grey copy by which it is compared with others."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        scale = _PROBE_SIDE / math.sqrt(frame.image.width * frame.image.height)
        width, height = (round(side * scale) for side in frame.image.size)
        self.grey = np.asarray(frame.image.convert("L").resize((width, height), reducing_gap=2))

    @cached_property
    def sharpness(self) -> float:
        import cv2

        return float(cv2.Laplacian(self.grey, cv2.CV_32F).var())

    @cached_property
    def detail(self) -> Floats:
        """The picture at a quarter of the size, less its broad shading."""
        small = np.asarray(Image.fromarray(self.grey).reduce(4), np.float32)
        return np.asarray(small - _blur(small))

    @cached_property
    def keypoints(self) -> tuple[Floats, cv2.typing.MatLike | None]:
        """The positions and descriptors of its SIFT keypoints."""
        import cv2

        sift = cv2.SIFT.create(nfeatures=500, contrastThreshold=0.02)
        found, descriptors = sift.detectAndCompute(self.grey, None)
        return np.array([point.pt for point in found], np.float32), descriptors


@dataclass
class _Shot:
    """The frames between two cuts. Each new view among them gives its sharpest frame."""

    start: float
    end: float = 0
    kept: list[_Sample] = field(default_factory=list)
    view: tuple[_Sample, _Sample] | None = None  # the first and sharpest of the current view

    @property
    def duration(self) -> float:
        return self.end - self.start

    def add(self, sample: _Sample) -> None:
        if self.view and _overlap(self.view[0], sample) < _NEW_VIEW:
            self.close_view()
        first, sharpest = self.view or (sample, sample)
        self.view = first, sample if sample.sharpness > sharpest.sharpness else sharpest

    def close_view(self) -> None:
        if self.view and all(_overlap(kept, self.view[1]) < _SAME_VIEW for kept in self.kept):
            self.kept.append(self.view[1])
        self.view = None
        if len(self.kept) > MAX_FRAMES_PER_SHOT:
            self.drop_frame()

    def drop_frame(self) -> None:
        """Drop the frame whose loss leaves the shortest gap in time."""
        seconds = np.array([sample.frame.seconds for sample in self.kept])
        del self.kept[1 + np.argmin(seconds[2:] - seconds[:-2]) if len(seconds) > 2 else 1]


def _shed_frames(shots: list[_Shot]) -> int:
    """Bring the shots down to `MAX_FRAMES` in all, and count the lasting shots that are lost."""
    lost = 0
    while sum(len(shot.kept) for shot in shots) > MAX_FRAMES:
        shortest = min(shots, key=lambda shot: shot.duration)
        fullest = max(shots, key=lambda shot: len(shot.kept))
        if shortest.duration >= _MIN_SHOT and len(fullest.kept) > 1:
            fullest.drop_frame()
        else:
            shots.remove(shortest)
            lost += shortest.duration >= _MIN_SHOT
    return lost


def _overlap(first: _Sample, second: _Sample) -> float:
    """The share of their view that two frames have in common, or 0 if they seem unrelated."""
    import cv2

    if first.grey.shape != second.grey.shape:
        return 0
    if _is_still(first.detail, second.detail):
        return 1
    (points, descriptors), (other_points, other_descriptors) = first.keypoints, second.keypoints
    if descriptors is None or other_descriptors is None or len(other_points) < _MIN_INLIERS:
        return 0
    nearest = cv2.BFMatcher().knnMatch(descriptors, other_descriptors, k=2)
    matches = [best for best, runner_up in nearest if best.distance < 0.75 * runner_up.distance]
    start = points[[match.queryIdx for match in matches]]
    end = other_points[[match.trainIdx for match in matches]]
    # Logos and captions stay where they are across a cut, so only what has moved is evidence.
    moved = np.linalg.norm(end - start, axis=-1) > 1
    if moved.sum() < _MIN_INLIERS:
        return 0
    # The threshold is loose because a turning or travelling camera distorts the picture.
    motion, inliers = cv2.estimateAffinePartial2D(
        start[moved], end[moved], ransacReprojThreshold=_PROBE_SIDE / 25
    )
    if motion is None or len(np.unique(end[moved][inliers.ravel() > 0], axis=0)) < _MIN_INLIERS:
        return 0
    height, width = first.grey.shape
    covered = cv2.warpAffine(np.ones_like(first.grey), motion, (width, height)).mean()
    return float(covered / max(1, np.linalg.det(motion[:, :2])))


def _is_still(first: Floats, second: Floats) -> bool:
    """Whether most of the detail of two frames is in the same place."""
    energy = _blur(first**2 + second**2)
    textured = energy > 4
    agreeing = textured & (_blur((first - second) ** 2) < 0.4 * energy)
    return bool(agreeing.sum() >= 0.5 * textured.sum())


def _blur(values: Floats) -> Floats:
    import cv2

    return np.asarray(cv2.GaussianBlur(values, (0, 0), 2))


def _animation_frames(source: Path | bytes) -> Iterator[Frame]:
    name = display_name(source)
    seconds = due = 0.0
    with open_image(source) as animation:
        _check_size(name, *animation.size)
        for number, image in enumerate(ImageSequence.Iterator(animation)):
            _check_length(name, seconds, number)
            if number * image.width * image.height > MAX_ANIMATION_PIXELS:
                raise ImageError(
                    f"{name} is over the limit of {MAX_ANIMATION_PIXELS // 10**6:,} megapixels in "
                    "all of its frames: shorten it, or convert it to an MP4."
                )
            if seconds >= due:
                due = seconds + _SAMPLE_INTERVAL
                yield Frame(_shrink(to_rgb(image)), round(seconds, 3))
            # Browsers show a frame that claims 10 ms or less for 100 ms.
            milliseconds = image.info.get("duration", 0)
            seconds += milliseconds / 1000 if milliseconds > 10 else 0.1


def _movie_frames(source: Path | bytes) -> Iterator[Frame]:
    import cv2

    name = display_name(source)
    with _open_movie(source) as movie:
        rate, count = movie.get(cv2.CAP_PROP_FPS), movie.get(cv2.CAP_PROP_FRAME_COUNT)
        duration = count / rate if rate > 0 else 0  # a live recording states none
        size = movie.get(cv2.CAP_PROP_FRAME_WIDTH), movie.get(cv2.CAP_PROP_FRAME_HEIGHT)
        _check_size(name, *map(int, size))
        _check_length(name, duration, 0)
        pixel_aspect = _pixel_aspect(movie)
        decoded, seconds, due = 0, 0.0, 0.0
        while movie.grab():
            decoded += 1
            seconds = max(seconds, movie.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            _check_length(name, seconds, decoded)
            if seconds >= due and (pixels := movie.retrieve()[1]) is not None:
                due = seconds + _SAMPLE_INTERVAL
                image = Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
                yield Frame(_shrink(image, pixel_aspect), round(seconds, 3))
    if not due:
        raise _unplayable(name)
    if decoded < 0.9 * count and seconds < duration - 1:
        message = "%s has pictures for only %.0f of its %.0f seconds: it may be truncated."
        log.warning(message, name, seconds, duration)


@contextmanager
def _open_movie(source: Path | bytes) -> Iterator[cv2.VideoCapture]:
    """Open a file that `is_movie` has accepted.

    FFmpeg follows the addresses in a playlist, and reads some file names as addresses or patterns.
    So it gets only self-contained formats, and gets them as a stream without a name.
    """
    import cv2

    # Both would print their own account of a failure that is raised here.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    with open_file(source) as file:
        movie = cv2.VideoCapture(cast("cv2.IStreamReader", file), cv2.CAP_FFMPEG, [])
        try:
            if not movie.isOpened():
                raise _unplayable(display_name(source))
            movie.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            yield movie
        finally:
            movie.release()


def _pixel_aspect(movie: cv2.VideoCapture) -> float:
    """The width of a pixel over its height, once the frame is upright."""
    import cv2

    width, height = movie.get(cv2.CAP_PROP_SAR_NUM), movie.get(cv2.CAP_PROP_SAR_DEN)
    if movie.get(cv2.CAP_PROP_ORIENTATION_META) % 180:
        width, height = height, width
    return width / height if min(width, height) > 0 and 1 / 3 < width / height < 3 else 1


def _shrink(image: Image.Image, pixel_aspect: float = 1) -> Image.Image:
    width, height = image.width * pixel_aspect, image.height
    scale = min(1, _FRAME_SIDE / min(width, height))
    size = round(width * scale), round(height * scale)
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=1)


def _check_size(name: str, width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE or width * height > MAX_FRAME_PIXELS:
        raise ImageError(
            f"{name} has frames of {width}×{height} pixels: use a copy between {MIN_SIDE} pixels "
            "a side and 4K."
        )


def _check_length(name: str, seconds: float, frames: int) -> None:
    if seconds > MAX_SECONDS + 1 or frames > _MAX_DECODED:
        raise ImageError(
            f"{name} is over the limit of {MAX_SECONDS // 60} minutes or {_MAX_DECODED:,} frames: "
            "cut out the part that matters."
        )


def _unplayable(name: str) -> ImageError:
    return ImageError(
        f"{name} is damaged, has no pictures, or is in a format that cannot be decoded: copy it "
        "again, or convert it to an H.264 MP4."
    )
