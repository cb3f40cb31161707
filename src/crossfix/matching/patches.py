"""Match a photo's patches with those of a few views, and weigh the matches by their geometry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crossfix.arrays import Floats, Ints, Mask
from crossfix.encoders.encoder import Patches

# Lengths are in units of the side of a square with the picture's area.
_NEIGHBOURHOOD = 0.25  # matches vouch for each other up to this distance in the photo
_SLACK = 0.03  # if they moved alike, give or take this much
_STRETCH = 0.35  # plus this share of their distance, for zoom and perspective
_COMMON = 0.7  # how much of a patch's usual best similarity is taken off: kerbs match everywhere


@dataclass(frozen=True)
class Matches:
    """Pairs of patches that are each other's most similar."""

    patches: Ints  # of the photo
    in_photo: Floats  # x and y, as fractions of the picture's width and height
    in_view: Floats
    weights: Floats

    @property
    def logit(self) -> float:
        """More for matches that hold together, and less for many loose ones."""
        loose = max(len(self.weights) - 70, -20)
        return max(0.0, float(1.9 * np.sqrt(self.weights.sum()) - 0.12 * loose))


def match(
    photo: Patches, views: Sequence[Patches], patch_weights: Floats | float = 1
) -> list[Matches]:
    """Match a photo with each view. `patch_weights` says how much each of its patches counts."""
    if not views:
        return []
    pairs = [_nearest(photo.features, view.features) for view in views]
    usual = _usual_similarity([similarity for _, similarity, _ in pairs])
    starts, centres = _points(photo), photo.centres
    found = []
    for view, (in_view, similarity, is_mutual) in zip(views, pairs, strict=True):
        gain = similarity - _COMMON * usual
        kept = np.flatnonzero(is_mutual & (gain > 0))
        support = _support(starts[kept], _points(view)[in_view[kept]])
        weights = ((gain * patch_weights)[kept] * support).astype(np.float32)
        found.append(Matches(kept, centres[kept], view.centres[in_view[kept]], weights))
    return found


def _nearest(photo: Floats, view: Floats) -> tuple[Ints, Floats, Mask]:
    """For each patch of the photo: its nearest in the view, how near, and whether it is mutual."""
    similarities = photo @ view.T
    nearest = similarities.argmax(axis=1)
    similarity = similarities[np.arange(len(photo)), nearest]
    return nearest, similarity, similarities.max(axis=0)[nearest] == similarity


def _usual_similarity(similarities: list[Floats]) -> Floats:
    """For each patch of the photo. A few made-up views steady it where the gallery is tiny."""
    total: Floats = np.sum(similarities, axis=0) + 4 * 0.45
    return total / (len(similarities) + 4)


def _points(patches: Patches) -> NDArray[np.complex64]:
    columns, rows = patches.grid
    row, column = np.divmod(patches.cells, columns)
    return np.asarray((column + 1j * row) / np.sqrt(columns * rows), dtype=np.complex64)


def _support(starts: NDArray[np.complex64], ends: NDArray[np.complex64]) -> Ints:
    """For each match, how many of its neighbours moved the same way."""
    moves = ends - starts
    apart = np.abs(starts[:, None] - starts)
    agree = np.abs(moves[:, None] - moves) < _SLACK + _STRETCH * apart
    counts: Ints = np.count_nonzero(agree & (apart < _NEIGHBOURHOOD), axis=1) - 1
    return counts
