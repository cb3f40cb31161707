"""Fuse the named scores of all sources of evidence into one logit for each row.

The last axis of every array runs over the gallery's rows. NaN means that a source says nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crossfix.arrays import Floats

# Logits divided by this are log-odds between places. It is above 1 because the views of one street
# are not independent. London's tuning areas chose it (benchmarks/accuracy.py).
TEMPERATURE = 2
FLOOR_LOGIT = -100  # for a place that only an untrained branch can speak for

_IMPOSTOR = 16.0  # the logit that some wrong view usually reaches in a gallery of a town's size
_LOGITS_PER_Z = 4


@dataclass(frozen=True)
class Fusion(ABC):
    """Combines the scores "street" and "aerial". Any other score is a logit, and is added."""

    aerial_weight: float
    weights_to_try: ClassVar[tuple[float, ...]]  # by training; the first is the default
    sinkhorn_temperature: ClassVar[float]
    impostor: ClassVar[float]

    def __call__(self, scores: Mapping[str, Floats]) -> Floats:
        others = dict(scores)
        missing = np.broadcast_to(np.float32("nan"), next(iter(scores.values())).shape)
        logits = self._imagery(others.pop("street", missing), others.pop("aerial", missing))
        logits = logits + sum(map(np.nan_to_num, others.values()))
        return np.where(np.isnan(logits), -np.inf, logits).astype(np.float32)

    @abstractmethod
    def _imagery(self, street: Floats, aerial: Floats) -> Floats:
        """Give the logit of each row from its imagery alone."""


class LogOddsFusion(Fusion):
    """Adds to the street logit the log of how much likelier the aerial view makes the place.

    A missing view says nothing either way, and each photo is fused by itself.
    """

    weights_to_try = 0, 1, 2, 3, 5, 8, 12, 18, 27
    sinkhorn_temperature = TEMPERATURE
    impostor = _IMPOSTOR

    def _imagery(self, street: Floats, aerial: Floats) -> Floats:
        if not self.aerial_weight:  # places with only a tile come last, in the tiles' own order
            return np.where(np.isnan(street), FLOOR_LOGIT + aerial, street)
        odds = np.exp(self.aerial_weight * aerial)
        tiles = np.maximum(np.isfinite(odds).sum(axis=-1, keepdims=True), 1)
        gain = TEMPERATURE * np.log(odds * tiles / np.nansum(odds, axis=-1, keepdims=True))
        # Before their tiles are counted, all places without a street view are worth one impostor.
        unseen = _IMPOSTOR - TEMPERATURE * np.log(tiles)
        return np.asarray(np.where(np.isnan(street), unseen + gain, street + np.nan_to_num(gain)))


class ZScoreFusion(Fusion):
    """The paper's 0.6·z(street) + 0.4·z(aerial), standardised over a whole matrix or one row."""

    weights_to_try = 0.4, 0.3, 0.5, 0.2, 0.6, 0.1, 0.7, 0, 0.8
    sinkhorn_temperature = 0.3 * _LOGITS_PER_Z
    impostor = 1.3 * _LOGITS_PER_Z

    def _imagery(self, street: Floats, aerial: Floats) -> Floats:
        street, aerial = _standardised(street), _standardised(aerial)
        both = (1 - self.aerial_weight) * street + self.aerial_weight * aerial
        return _LOGITS_PER_Z * np.where(np.isnan(both), np.fmax(street, aerial), both)


def _standardised(scores: Floats) -> Floats:
    known = scores[np.isfinite(scores)]
    return (scores - known.mean()) / (known.std() + 1e-9) if known.size else scores
