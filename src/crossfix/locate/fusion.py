"""Two branches' scores into one logit. The last axis is the gallery's; NaN is a missing view."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crossfix.arrays import Floats
from crossfix.choices import Recipe
from crossfix.encoders.model import Model

SOFTNESS = 2  # logits over this are log-odds between places: a street's views are not independent
UNEARNED = -100  # the logit of a place that only an untrusted branch can speak for

_IMPOSTOR = 16.0  # the logit that some wrong view usually reaches in a gallery of a town's size
_LOGITS_PER_Z = 4


@dataclass(frozen=True)
class EarnedFusion:
    """The street logit, plus the log of how much likelier the aerial view makes the place.

    A missing view says nothing either way, and each photo is fused by itself.
    """

    aerial_weight: float = 0
    weights_to_try: ClassVar = 0, 1, 2, 3, 5, 8, 12, 18, 27
    temperature: ClassVar = SOFTNESS  # for Sinkhorn
    impostor: ClassVar = _IMPOSTOR

    def __call__(self, street: Floats, aerial: Floats) -> Floats:
        if not self.aerial_weight:  # such places come last, in the aerial branch's order
            return _or_never(np.where(np.isnan(street), UNEARNED + aerial, street))
        odds = np.exp(self.aerial_weight * aerial)
        tiles = np.maximum(np.isfinite(odds).sum(axis=-1, keepdims=True), 1)
        gain = SOFTNESS * np.log(odds * tiles / np.nansum(odds, axis=-1, keepdims=True))
        # Before the aerial view speaks, all such places together are worth one impostor.
        unseen = _IMPOSTOR - SOFTNESS * np.log(tiles)
        fused = np.where(np.isnan(street), unseen + gain, street + np.nan_to_num(gain))
        return _or_never(fused)


@dataclass(frozen=True)
class PaperFusion:
    """0.6·z(street) + 0.4·z(aerial), standardised over all that is given: a matrix, or one row."""

    aerial_weight: float = 0.4
    weights_to_try: ClassVar = 0.4, 0.3, 0.5, 0.2, 0.6, 0.1, 0.7, 0, 0.8
    temperature: ClassVar = 0.3 * _LOGITS_PER_Z
    impostor: ClassVar = 1.3 * _LOGITS_PER_Z

    def __call__(self, street: Floats, aerial: Floats) -> Floats:
        street, aerial = _z(street), _z(aerial)
        both = (1 - self.aerial_weight) * street + self.aerial_weight * aerial
        return _or_never(_LOGITS_PER_Z * np.where(np.isnan(both), np.fmax(street, aerial), both))


Fusion = EarnedFusion | PaperFusion


def fusion_of(model: Model) -> Fusion:
    kind = PaperFusion if model.recipe == Recipe.PAPER else EarnedFusion
    return kind() if model.aerial_weight is None else kind(model.aerial_weight)


def _z(scores: Floats) -> Floats:
    known = scores[np.isfinite(scores)]
    return (scores - known.mean()) / (known.std() + 1e-9) if known.size else scores


def _or_never(logits: Floats) -> Floats:
    return np.where(np.isnan(logits), -np.inf, logits).astype(np.float32)
