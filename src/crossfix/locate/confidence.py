"""The chance that a place is right, and the verdict that follows from it."""

from dataclasses import dataclass

import numpy as np

from crossfix.arrays import Floats
from crossfix.locate.evidence import Evidence, Verified
from crossfix.locate.places import Place, metres
from crossfix.locate.results import Verdict

RIGHT_WITHIN = 50  # metres
LIKELY = 0.9
REVIEW = 0.2

_SOFTNESS = 2  # views of one street are far from independent, so their logits count for less
_EXPLAINED_WITHIN = 0.05  # of the picture's side


@dataclass(frozen=True)
class Calibration:
    """A logistic curve over a place's `clues`."""

    weights: tuple[float, ...]
    bias: float

    def confidence(self, clues: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -(clues @ self.weights + self.bias)))

    @classmethod
    def fit(cls, clues: Floats, right: Floats, importance: Floats | None = None) -> "Calibration":
        """Logistic regression by Newton's method, with a ridge that keeps few examples modest."""
        inputs = np.column_stack([clues, np.ones(len(clues))])
        importance = np.ones(len(clues)) if importance is None else importance
        ridge = np.diag([*np.ones(clues.shape[1]), 0.05])
        solution = np.zeros(inputs.shape[1])
        for _ in range(50):
            chance = np.exp(-np.logaddexp(0, -inputs @ solution))
            slope = inputs.T @ (importance * (chance - right)) + ridge @ solution
            curve = inputs.T * (importance * chance * (1 - chance)) @ inputs + ridge
            solution -= np.linalg.solve(curve, slope)
        return cls(tuple(solution[:-1].round(4).tolist()), round(float(solution[-1]), 4))


# From benchmarks/calibrate.py.
FOR_PATCHES = Calibration((1.4549, 0.3028, 0.7413, -0.4407), -0.4603)
FOR_COSINES = Calibration((0, 0, 0, 0), 0)


def clues(evidence: Evidence, xyz: Floats, place: Place) -> Floats:
    """How far the place leads, whether a second view backs it, and how its patches match."""
    logits, away = evidence.logits, metres(xyz, place.xyz)
    here, elsewhere = logits[away <= RIGHT_WITHIN], logits[away > RIGHT_WITHIN]
    lead = _pooled(here) - _pooled(np.append(elsewhere, evidence.impostor))
    far_rival = logits[away > 2 * RIGHT_WITHIN].max(initial=evidence.impostor)
    backing = np.sort(here[np.isfinite(here)])[-2:][0] - far_rival
    leads = np.arcsinh([lead / _SOFTNESS, backing / _SOFTNESS])
    return np.concatenate([leads, _match_clues(evidence.verified.get(place.row))])


def _pooled(logits: Floats) -> float:
    top = logits.max()
    return float(top + _SOFTNESS * np.log(np.exp((logits - top) / _SOFTNESS).sum()))


def _match_clues(verified: Verified | None) -> Floats:
    """The share of the matches that one affine map explains, and how low in the photo they lie."""
    if verified is None or not (weights := verified.matches.weights).any():
        return np.zeros(2)
    starts = verified.photo.centres[verified.matches.in_photo]
    ends = verified.view.centres[verified.matches.in_view]
    inputs, trust = np.column_stack([starts, np.ones(len(starts))]), weights[:, None]
    for _ in range(4):
        affine = np.linalg.lstsq(trust * inputs, trust * ends)[0]
        misses = np.linalg.norm(inputs @ affine - ends, axis=1, keepdims=True) / _EXPLAINED_WITHIN
        trust = np.sqrt(weights[:, None]) / (1 + misses**2)
    lowness = starts[:, 1] @ weights / weights.sum() - 0.5
    return 5 * np.array([np.count_nonzero(misses < 1) / (len(starts) + 10), lowness])


def verdict(confidence: float) -> Verdict:
    if confidence >= LIKELY:
        return Verdict.LIKELY
    return Verdict.REVIEW if confidence >= REVIEW else Verdict.NO_MATCH
