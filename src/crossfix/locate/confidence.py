"""The chance that a place is right, and the verdict that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crossfix.arrays import Floats, Mask
from crossfix.geo import nearby
from crossfix.locate.evidence import Evidence
from crossfix.locate.fusion import FLOOR_LOGIT, TEMPERATURE
from crossfix.locate.places import Place
from crossfix.locate.results import Verdict
from crossfix.matching.verification import inlier_ratio

RIGHT_WITHIN = 50  # metres
LIKELY = 0.9
REVIEW = 0.2

Features = Mapping[str, float]


@dataclass(frozen=True)
class Calibration:
    """A logistic regression on the features of a place. A feature without a weight is ignored."""

    weights: Mapping[str, float]  # by the name of the feature, and one named "bias"

    def confidence(self, features: Features) -> float:
        logit = sum(weight * features[name] for name, weight in self.weights.items())
        return float(np.exp(-np.logaddexp(0, -logit)))

    def refit(self, examples: Sequence[Features], right: Mask, importance: Floats) -> "Calibration":
        """Fit to examples, with a pull towards these weights so that a few move them little."""
        from scipy.optimize import minimize

        names, start = list(self.weights), np.array(list(self.weights.values()))
        inputs = np.reshape([[row[name] for name in names] for row in examples], (-1, len(names)))

        def cost(weights: Floats) -> float:
            logits = inputs @ weights
            log_loss = importance @ np.logaddexp(0, np.where(right, -logits, logits))
            return float(log_loss + np.sum((weights - start) ** 2) / 2)

        return Calibration(dict(zip(names, minimize(cost, start).x.round(4).tolist(), strict=True)))


def calibration_features(evidence: Evidence, xyz: Floats, place: Place) -> Features:
    """Measure how well the evidence supports a place.

    `margin` is its lead over all other places together. `second_view_margin` is the lead of its
    second best view over the best distant one. `inlier_ratio` verifies its best view's matches.
    """
    rows, away = nearby(xyz, place.xyz, 2 * RIGHT_WITHIN)
    others = np.append(evidence.logits, np.float32(evidence.impostor))
    here = others[rows[away <= RIGHT_WITHIN]]
    others[rows[away <= RIGHT_WITHIN]] = -np.inf
    margin = _log_sum(here) - _log_sum(others)
    others[rows] = -np.inf
    second_view = np.sort(here[here > here.max() + FLOOR_LOGIT / 2])[-2:][0]
    matches = evidence.matches.get(place.row)
    return {
        "margin": float(np.arcsinh(margin / TEMPERATURE)),
        "second_view_margin": float(np.arcsinh((second_view - others.max()) / TEMPERATURE)),
        "inlier_ratio": 5 * inlier_ratio(matches) if matches else 0,  # scaled like the others
        "bias": 1,
    }


def verdict(confidence: float) -> Verdict:
    if confidence >= LIKELY:
        return Verdict.LIKELY
    return Verdict.REVIEW if confidence >= REVIEW else Verdict.NO_MATCH


def _log_sum(logits: Floats) -> float:
    """Give the logit of the event that any one of these rows is right."""
    top = logits.max()
    return float(top + TEMPERATURE * np.log(np.exp((logits - top) / TEMPERATURE).sum()))
