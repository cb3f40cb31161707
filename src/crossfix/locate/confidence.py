"""The chance that a place is right, and the verdict that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crossfix.arrays import Floats, Mask
from crossfix.geo import nearby
from crossfix.locate.evidence import Evidence
from crossfix.locate.fusion import FLOOR_LOGIT, TEMPERATURE
from crossfix.locate.places import Place, best_places
from crossfix.locate.results import Verdict
from crossfix.matching.verification import inlier_ratio, mean_shift

RIGHT_WITHIN = 50  # metres
LIKELY = 0.9
REVIEW = 0.2
MIRROR_PENALTY = 3  # logits by which a mirror image must match better, since few photos are one

_BELOW_LIKELY = 0.85  # the most that a hint can lift a confidence to
_MOST_LOG_ODDS = 30

Features = Mapping[str, float]


@dataclass(frozen=True)
class Calibration:
    """A logistic regression on the features of a place."""

    weights: Mapping[str, float]  # by the name of the feature, and one named "bias"

    def confidence(self, features: Features) -> float:
        logit = sum(weight * features[name] for name, weight in self.weights.items())
        return float(np.exp(-np.logaddexp(0, -logit)))

    def refit(self, examples: Sequence[Features], right: Mask, importance: Floats) -> Calibration:
        """Fit to examples, with a pull towards these weights so that a few move them little."""
        from scipy.optimize import minimize

        names, start = list(self.weights), np.array(list(self.weights.values()))
        inputs = np.reshape([[row[name] for name in names] for row in examples], (-1, len(names)))

        def cost(weights: Floats) -> float:
            logits = inputs @ weights
            log_loss = importance @ np.logaddexp(0, np.where(right, -logits, logits))
            return float(log_loss + np.sum((weights - start) ** 2) / 2)

        return Calibration(dict(zip(names, minimize(cost, start).x.round(4).tolist(), strict=True)))


@dataclass(frozen=True)
class Calibrator:
    """Groups a gallery's rows into places, and gives each place its confidence."""

    xyz: Floats
    is_panorama: Mask  # for each row
    blend_radius: float
    curves: Mapping[str, Calibration]  # "photo", and any that `curve_name` knows

    def places(self, evidence: Evidence, top: int, offsets: Floats | float = 0) -> list[Place]:
        return best_places(evidence.offered_logits + offsets, self.xyz, top, self.blend_radius)

    def best(self, evidence: Evidence) -> tuple[Place, float]:
        [place] = self.places(evidence, 1)
        return place, self.confidence(evidence, place)

    def confidence(self, evidence: Evidence, place: Place) -> float:
        """Give the chance that the photo was taken within `RIGHT_WITHIN` metres of a place.

        A hint or words may lift it, but not to `LIKELY`, which only the picture itself can earn.
        """
        if evidence.is_blank:
            return 0
        curve = self.curves[self.curve_name(evidence, place)]
        chance = curve.confidence(self.features(evidence, place))
        if chance < _BELOW_LIKELY and (np.isfinite(evidence.prior) & (evidence.prior < 0)).any():
            hinted = replace(evidence, logits=evidence.logits + evidence.prior)
            return min(curve.confidence(self.features(hinted, place)), _BELOW_LIKELY)
        return min(chance, _BELOW_LIKELY) if evidence.is_guided else chance

    def confidences(self, evidence: Evidence, places: Sequence[Place]) -> list[float]:
        """Calibrate the first place, and share what it leaves among the others and "none of these".

        The chances therefore never add up to more than 1, and never rise down the list.
        """
        first = self.confidence(evidence, places[0])
        logits = evidence.logits + evidence.prior
        logits[nearby(self.xyz, places[0].xyz, RIGHT_WITHIN)[0]] = -np.inf
        rest = _log_sum(np.append(logits, np.float32(evidence.impostor)))
        chances = [first]
        for place in places[1:]:
            rows = nearby(self.xyz, place.xyz, RIGHT_WITHIN)[0]
            share = np.exp(
                (_log_sum(np.append(logits[rows], np.float32(FLOOR_LOGIT))) - rest) / TEMPERATURE
            )
            chances.append(min(chances[-1], float((1 - first) * share)))
            logits[rows] = -np.inf
        return chances

    def curve_name(self, evidence: Evidence, place: Place) -> str:
        """Choose the most specific curve that there is for this kind of search."""
        applies = {
            "post": evidence.pictures > 1,
            "thorough": evidence.is_thorough,
            "panorama": self.is_panorama[place.row],
        }
        return next((name for name in applies if applies[name] and name in self.curves), "photo")

    def features(self, evidence: Evidence, place: Place) -> Features:
        """Measure how well the evidence supports a place.

        `log_odds` is its lead over all other places together, and `margin` is the same, squashed.
        `second_view_margin` is the lead of its second best view over the best distant one.
        `inlier_ratio` verifies the geometry of its best view's matches. `shift` is how far they
        moved on average, since what does not move at all is often the camera's own bonnet or lane.
        A lead counts for more in a `panorama`, as flat images down a street resemble each other.
        """
        rows, away = nearby(self.xyz, place.xyz, 2 * RIGHT_WITHIN)
        others = np.append(evidence.logits, np.float32(evidence.impostor))
        here = others[rows[away <= RIGHT_WITHIN]]
        others[rows[away <= RIGHT_WITHIN]] = -np.inf
        lead = (_log_sum(here) - _log_sum(others)) / TEMPERATURE
        if evidence.is_mirrored:
            lead -= MIRROR_PENALTY / TEMPERATURE
        others[rows] = -np.inf
        second_view = np.sort(here[here > here.max() + FLOOR_LOGIT / 2])[-2:][0]
        log_odds, is_panorama = (
            np.clip(lead, -_MOST_LOG_ODDS, _MOST_LOG_ODDS),
            self.is_panorama[place.row],
        )
        matches = evidence.matches.get(place.row)
        return {
            "log_odds": log_odds,
            "margin": np.arcsinh(lead),
            "second_view_margin": np.arcsinh((second_view - others.max()) / TEMPERATURE),
            "inlier_ratio": 5 * inlier_ratio(matches) if matches else 0,  # scaled like the others
            "shift": 5 * mean_shift(matches) if matches else 0,
            "match_count": len(matches.weights) / 50 if matches else 0,
            "panorama": float(is_panorama),
            "panorama_log_odds": log_odds if is_panorama else 0,
            "log_pictures": np.log(evidence.pictures),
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
