"""Match a photo's patches with those of a few views, and weigh the matches by their geometry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crossfix.arrays import Floats, Ints, Mask, normalize
from crossfix.encoders.encoder import Patches

_Points = NDArray[np.complex64]  # x + iy, in units of the side of a square with the picture's area


@dataclass(frozen=True)
class _Consensus:
    """Two matches support each other if they are neighbours in the photo and moved alike."""

    radius: float
    slack: float  # by which their moves may differ
    stretch: float  # and the share of their distance that is added to it, for zoom and perspective


# These constants were chosen on the tuning parts of London and of the hurricane town
# (benchmarks/accuracy.py), and the two weights by a softmax regression over shortlists there.
_MUTUAL = _Consensus(radius=0.25, slack=0.03, stretch=0.35)
_ONE_WAY = _Consensus(radius=0.35, slack=0.05, stretch=0.15)
_MUTUAL_WEIGHT, _ONE_WAY_WEIGHT = 1.1, 0.8
_COMMON = 0.7  # how much of a patch's usual best similarity is taken off: kerbs match everywhere
_PRIOR_VIEWS, _PRIOR_SIMILARITY = 4, 0.4  # steady the usual similarity where the gallery is tiny
_PHOTO_SHARE = 0.5  # of the covariance that `whiten_together` removes
_VIEW_CENTRING = 0.3  # how much of a view's own mean it removes

_FULL_COUNT, _COARSE_COUNT = 256, 176  # patches: a coarse grid's scores are scaled up to a full's


@dataclass(frozen=True)
class Matches:
    """The pairs of patches of a photo and one view that are each other's most similar."""

    patches: Ints  # of the photo
    in_photo: Floats  # x and y, as fractions of the picture's width and height
    in_view: Floats
    similarities: Floats
    weights: Floats
    logit: float  # for the view, from these matches and from those that are not mutual
    mirrored_weight: float  # what the weights would add up to if the photo were mirrored


def match(
    photo: Patches, views: Sequence[Patches], patch_weights: Floats | float = 1
) -> list[Matches]:
    """Match a photo with each view. `patch_weights` says how much each of its patches counts.

    A match counts by its similarity beyond what that patch usually reaches in these views, times
    the number of neighbouring matches that moved the same way.
    """
    if not views:
        return []
    found = [_nearest(photo.features, view.features) for view in views]
    nearest, similarity, is_mutual = map(np.stack, zip(*found, strict=True))  # views × patches
    total = similarity.sum(axis=0) + _PRIOR_VIEWS * _PRIOR_SIMILARITY
    usual = total / (len(views) + _PRIOR_VIEWS)
    starts = _points(photo)
    ends = np.stack([_points(view)[cells] for view, cells in zip(views, nearest, strict=True)])
    scale = patch_weights * (_FULL_COUNT / max(len(starts), _COARSE_COUNT)) ** 2

    gains = (similarity - _COMMON * usual) * is_mutual
    weights = scale * gains * _support(starts, ends, gains > 0, _MUTUAL)
    mirrored = scale * gains * _support(starts, -ends.conj(), gains > 0, _MUTUAL)
    one_way = scale * (similarity - usual) * _support(starts, ends, similarity > usual, _ONE_WAY)
    logits = _MUTUAL_WEIGHT * np.sqrt(weights.sum(axis=1))
    logits += _ONE_WAY_WEIGHT * np.sqrt(one_way.sum(axis=1))

    centres = photo.centres
    return [
        Matches(
            kept := np.flatnonzero(gains[at] > 0),
            centres[kept],
            view.centres[nearest[at, kept]],
            similarity[at, kept],
            weights[at, kept].astype(np.float32),
            float(logits[at]),
            float(mirrored[at].sum()),
        )
        for at, view in enumerate(views)
    ]


def whiten_together(photo: Patches, views: Sequence[Patches]) -> tuple[Patches, list[Patches]]:
    """Whiten the features on just these pictures, so that what sets them apart counts most.

    A shortlist's views all show the same kinds of things. Removing the photo's own mean also
    removes much of what a storm, a season or a camera did to all of its patches.
    """
    sample = np.concatenate([view.features[::5] for view in views])
    mean = sample.mean(axis=0)
    sample = sample - mean
    covariance = (1 - _PHOTO_SHARE) * sample.T @ sample / len(sample)
    covariance += _PHOTO_SHARE * photo.features.T @ photo.features / len(photo.features)
    variances, directions = np.linalg.eigh(covariance)
    whitening = directions / np.sqrt(np.maximum(variances, 1e-4 * variances[-1]))

    def whitened(patches: Patches, centring: float) -> Patches:
        features = patches.features @ whitening
        own_mean = np.full(len(features), 1 / len(features), np.float32) @ features
        features -= (1 - centring) * whitened_mean + centring * own_mean
        return Patches(normalize(features), patches.cells, patches.grid)

    whitened_mean = mean @ whitening
    return whitened(photo, centring=1), [whitened(view, _VIEW_CENTRING) for view in views]


def _nearest(photo: Floats, view: Floats) -> tuple[Ints, Floats, Mask]:
    """Give each photo patch's nearest patch in the view, their cosine, and whether it is mutual."""
    similarities = photo @ view.T
    nearest = similarities.argmax(axis=1)
    similarity = similarities[np.arange(len(photo)), nearest]
    return nearest, similarity, similarities.max(axis=0)[nearest] == similarity


def _points(patches: Patches) -> _Points:
    columns, rows = patches.grid
    row, column = np.divmod(patches.cells, columns)
    return np.asarray((column + 1j * row) / np.sqrt(columns * rows), dtype=np.complex64)


def _support(starts: _Points, ends: _Points, is_match: Mask, consensus: _Consensus) -> Ints:
    """Count the matches that support each match, in all views at once. Others get zero."""
    apart = np.abs(starts[:, None] - starts)
    first, second = np.nonzero(np.triu(apart < consensus.radius, 1))
    tolerances = consensus.slack + consensus.stretch * apart[first, second]
    # Only pairs of neighbours that both have a match in a view are compared.
    by_patch = np.ascontiguousarray(is_match.T)
    pair, view = np.divmod(np.flatnonzero(by_patch[first] & by_patch[second]), len(ends))
    first, second = (view * len(starts) + patch[pair] for patch in (first, second))
    moves = (ends - starts).ravel()
    agree = np.abs(moves[first] - moves[second]) < tolerances[pair]
    counts = np.bincount(np.concatenate([first[agree], second[agree]]), minlength=ends.size)
    return counts.reshape(ends.shape)
