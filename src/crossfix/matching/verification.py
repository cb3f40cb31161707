"""Geometric verification: whether a view's matches are those of one real scene."""

from collections.abc import Collection

import numpy as np

from crossfix.matching.patches import Matches

_INLIER_DISTANCE = 0.05  # as a share of the picture's side
_MOST_SHIFT = 0.3  # a larger one says no more
_MIRROR_LEAD = 0.95  # chosen on mirrored tuning photos (benchmarks/traps.py)


def inlier_ratio(matches: Matches) -> float:
    """Give the share of the matches that one affine map explains.

    The map is fitted by iteratively reweighted least squares, which unlike RANSAC needs no chance.
    Ten imaginary outliers are counted too, so that a handful of matches cannot score highly.
    """
    if not matches.weights.any():
        return 0
    starts = np.column_stack([matches.in_photo, np.ones(len(matches.weights))])
    weights = matches.weights[:, None]
    for _ in range(4):
        affine = np.linalg.lstsq(weights * starts, weights * matches.in_view)[0]
        errors = np.linalg.norm(starts @ affine - matches.in_view, axis=1) / _INLIER_DISTANCE
        weights = (np.sqrt(matches.weights) / (1 + errors**2))[:, None]
    return int(np.count_nonzero(errors < 1)) / (len(starts) + 10)


def mean_shift(matches: Matches) -> float:
    """Give the length of the matches' weighted mean move, as a share of the picture's side."""
    moves = matches.weights @ (matches.in_view - matches.in_photo)
    return min(float(np.linalg.norm(moves) / (matches.weights.sum() + 1e-9)), _MOST_SHIFT)


def is_better_mirrored(shortlist: Collection[Matches]) -> bool:
    """Tell whether the matches would hold together better if the photo were mirrored.

    Patch features hardly change in a mirror, so this needs no second pass through the backbone.
    """
    as_it_is = max((matches.weights.sum() for matches in shortlist), default=0)
    mirrored = max((matches.mirrored_weight for matches in shortlist), default=0)
    return bool(mirrored > _MIRROR_LEAD * as_it_is)
