"""The chance that a place is right, and the verdict that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossfix.arrays import Floats, Mask
from crossfix.choices import Recipe
from crossfix.encoders.model import Model
from crossfix.gallery.matching import Matches
from crossfix.geo import nearby
from crossfix.locate.evidence import Evidence
from crossfix.locate.fusion import SOFTNESS, UNEARNED
from crossfix.locate.places import Place
from crossfix.locate.results import Verdict

RIGHT_WITHIN = 50  # metres
LIKELY = 0.9
REVIEW = 0.2

_EXPLAINED_WITHIN = 0.05  # of the picture's side


@dataclass(frozen=True)
class Calibration:
    """A logistic curve over a place's `clues`."""

    weights: Sequence[float]  # one for each clue, then the bias

    def confidence(self, clues: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -(clues @ self.weights[:-1] + self.weights[-1])))

    def refit(self, clues: Floats, right: Mask, importance: Floats) -> "Calibration":
        """Logistic regression, drawn towards this curve so that few examples move it little."""
        from scipy.optimize import minimize

        def cost(weights: Floats) -> float:
            logits = clues @ weights[:-1] + weights[-1]
            surprise = importance @ np.logaddexp(0, np.where(right, -logits, logits))
            return float(surprise + np.sum((weights - self.weights) ** 2) / 2)

        return Calibration(minimize(cost, self.weights).x.round(4).tolist())


# From benchmarks/calibrate.py.
BUILT_IN = {
    Recipe.DEFAULT: Calibration([1.3469, 0.4561, 0.641, -0.5956]),
    Recipe.PAPER: Calibration([0.4324, 0.9686, 0, -0.441]),
}


def calibration_of(model: Model) -> Calibration:
    return Calibration(model.calibration) if model.calibration else BUILT_IN[model.recipe]


def clues(evidence: Evidence, xyz: Floats, place: Place) -> Floats:
    """How far the place leads, whether a second view backs it, and how its patches match."""
    rows, away = nearby(xyz, place.xyz, 2 * RIGHT_WITHIN)
    others = np.append(evidence.logits, np.float32(evidence.impostor))
    here = others[rows[away <= RIGHT_WITHIN]]
    others[rows[away <= RIGHT_WITHIN]] = -np.inf
    lead = _pooled(here) - _pooled(others)
    others[rows] = -np.inf
    far_rival = others.max()
    backing = np.sort(here[here > here.max() + UNEARNED / 2])[-2:][0] - far_rival
    leads = np.arcsinh([lead / SOFTNESS, backing / SOFTNESS])
    return np.append(leads, 5 * _explained(evidence.matches.get(place.row)))


def _pooled(logits: Floats) -> float:
    top = logits.max()
    return float(top + SOFTNESS * np.log(np.exp((logits - top) / SOFTNESS).sum()))


def _explained(matches: Matches | None) -> float:
    """The share of the matches that one affine map explains."""
    if matches is None or not (weights := matches.weights).any():
        return 0
    starts, ends = matches.in_photo, matches.in_view
    inputs, trust = np.column_stack([starts, np.ones(len(starts))]), weights[:, None]
    for _ in range(4):
        affine = np.linalg.lstsq(trust * inputs, trust * ends)[0]
        misses = np.linalg.norm(inputs @ affine - ends, axis=1, keepdims=True) / _EXPLAINED_WITHIN
        trust = np.sqrt(weights[:, None]) / (1 + misses**2)
    return int(np.count_nonzero(misses < 1)) / (len(starts) + 10)


def verdict(confidence: float) -> Verdict:
    if confidence >= LIKELY:
        return Verdict.LIKELY
    return Verdict.REVIEW if confidence >= REVIEW else Verdict.NO_MATCH
