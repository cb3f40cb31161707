"""Find the picture inside bars, frames and caption bands.

A band is a run of lines of one flat colour from an edge, with or without text in it, that ends in
a straight line right across the picture. Sky and road can be as flat, but their edge is ragged.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_Pixels = NDArray[np.uint8]

_PROBE = 400  # larger pictures are sampled down to about this many lines
_SAMPLES = 128  # pixels looked at along each line
_NOISE = 12  # grey levels by which JPEG disturbs a flat colour
_FLAT = 0.97  # share of a blank line that has the band's colour
_TEXT_BACKGROUND = 0.2  # share of a line of text that still has it
_PICTURE = 0.5  # share of the picture's first line that must differ from the band
_BLUR = 3  # lines over which resizing and JPEG smear an edge
_MIN_KEPT = 0.2  # share of each side that must remain


def content_box(image: Image.Image) -> tuple[int, int, int, int]:
    """The (left, top, right, bottom) of the picture inside its borders, for `image.crop`."""
    step = max(1, max(image.size) // _PROBE)
    size = (max(1, image.width // step), max(1, image.height // step))
    probe = image.resize(size, Image.Resampling.NEAREST) if step > 1 else image
    grey = np.asarray(probe.convert("L"))
    left, top, right, bottom = 0, 0, *size
    for _ in range(3):  # a caption inside a frame, bars inside a screenshot
        before = (left, top, right, bottom)
        top, bottom = _inside(grey[:, left:right], top, bottom, captions=True)
        left, right = _inside(grey[top:bottom].T, left, right, captions=False)
        if (left, top, right, bottom) == before:
            break
    across, down = image.width / size[0], image.height / size[1]
    return round(left * across), round(top * down), round(right * across), round(bottom * down)


def _inside(lines: _Pixels, start: int, stop: int, *, captions: bool) -> tuple[int, int]:
    """Narrow the range of lines by the band at each end."""
    sampled = lines[start:stop, :: max(1, lines.shape[1] // _SAMPLES)]
    first, first_is_clear = _band(sampled, captions)
    last, last_is_clear = _band(sampled[::-1], captions)
    # Where the picture has the colour of its bars their edge is faint, but they come in pairs.
    alike = abs(int(sampled[0, 0]) - int(sampled[-1, 0])) <= _NOISE
    if alike and min(first, last) > _BLUR and (first_is_clear or last_is_clear):
        pair = first if first_is_clear else last
        first = first if first_is_clear else min(first, pair)
        last = last if last_is_clear else min(last, pair)
    elif not (alike and min(first, last) > _BLUR and abs(first - last) <= 1):
        first = first if first_is_clear else 0
        last = last if last_is_clear else 0
    if len(sampled) - first - last < max(1, _MIN_KEPT * len(lines)):
        return start, stop
    return start + first, stop - last


def _band(lines: _Pixels, captions: bool) -> tuple[int, bool]:
    """Count the lines of the flat band at the start, and say whether it ends in a clear edge."""
    edge = lines[0].astype(np.int16)
    colour = np.sort(edge)[len(edge) // 2]
    if (np.abs(edge - colour) <= _NOISE).mean() < _FLAT:
        return 0, False
    difference = np.abs(lines.astype(np.int16) - colour)
    background = (difference <= _NOISE).mean(axis=1)
    # Ringing beside an edge or text spoils single pixels, but not the line as a whole.
    blank = (background >= _FLAT) | ((difference.mean(axis=1) < 7) & (difference.max(axis=1) < 48))
    ends = np.flatnonzero(blank[:-1] & ~blank[1:]) + 1
    if not len(ends):
        return 0, False
    # Text leaves some of the band showing in every line; the picture soon does not.
    solid = np.convolve(background < _TEXT_BACKGROUND, np.ones(6), "same") >= 6
    limit = solid.argmax() if solid.any() else len(lines) * 0.6
    for end in map(int, ends[ends <= limit][::-1] if captions else ends[:1]):
        differing = 1 - background[end : end + _BLUR].min()
        next_blank = np.append(blank[end:], True).argmax()
        step = np.abs(lines[min(end + 1, len(lines) - 1)].astype(np.int16) - lines[max(end - 2, 0)])
        if (
            differing >= _PICTURE
            and (step > _NOISE).mean() >= _PICTURE
            and next_blank >= 0.15 * len(lines)
            and np.median(difference[:end][blank[:end]]) <= 1
        ):
            return int(end), True
    return int(ends[0]), False
