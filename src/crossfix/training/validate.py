"""Choose the fusion weight and the confidence curve, on the validation photos alone."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from crossfix.arrays import Floats, Mask
from crossfix.encoders.model import Model
from crossfix.evaluation.systems import Searched
from crossfix.geo import metres
from crossfix.locate.confidence import RIGHT_WITHIN, clues
from crossfix.locate.fusion import SOFTNESS, UNEARNED
from crossfix.locate.places import best_places

_EARNED = 2.0  # standard errors by which a weight must beat the recipe's own


def settle(model: Model, searched: Searched, radius: float) -> Model:
    locator = searched.locator
    away = np.stack([metres(locator.xyz, truth).astype(np.float32) for truth in searched.truths])
    weight = _aerial_weight(searched, away <= radius)
    locator.fusion = replace(locator.fusion, aerial_weight=weight)
    curve = locator.calibration.refit(*_outcomes(searched, away))
    return replace(model, aerial_weight=weight, calibration=list(curve.weights))


def _aerial_weight(searched: Searched, is_own: Mask) -> float:
    """The one that makes the true places likeliest, if it clearly does and loses no first place."""
    fusion = searched.locator.fusion
    # The weight is judged on photos whose place the gallery could also find without it.
    known = (
        is_own & np.isfinite(searched.street if searched.locator.street else searched.aerial)
    ).any(axis=1)
    if known.sum() < 2:
        return fusion.aerial_weight

    def outcome(weight: float) -> tuple[Floats, int]:
        fused = replace(fusion, aerial_weight=weight)(searched.street, searched.aerial)[known]
        own = np.where(is_own[known], fused, -np.inf)
        likelihood = logsumexp(own / SOFTNESS, axis=1) - logsumexp(fused / SOFTNESS, axis=1)
        return likelihood, int(np.sum(own.max(axis=1) == fused.max(axis=1)))

    first, *others = fusion.weights_to_try
    (before, hits_before), chosen, most = outcome(first), first, 0.0
    for weight in others:
        after, hits = outcome(weight)
        gains = after - before
        is_clear = gains.mean() > _EARNED * gains.std(ddof=1) / np.sqrt(len(gains))
        if is_clear and hits >= hits_before and gains.mean() > most:
            chosen, most = weight, gains.mean()
    return float(chosen)


def _outcomes(searched: Searched, away: Floats) -> tuple[Floats, Mask, Floats]:
    """The clues of first candidates, whether each is right, and its importance.

    Each photo is also sought with its surroundings taken out, and by its aerial view alone.
    """
    locator, rows = searched.locator, []
    for system, logits in searched.systems():
        if system == "street" or logits.max() < UNEARNED / 2:  # those are never offered as found
            continue
        for at, truth in enumerate(searched.truths):
            whole = searched.evidence(system, logits, at)
            absent = replace(whole, logits=np.where(away[at] > 150, whole.logits, -np.inf))
            for evidence, importance in (whole, 1), (absent, 0.25):
                for place in best_places(evidence.logits, locator.xyz, 1, locator.blend):
                    right = metres(place.xyz, truth) <= RIGHT_WITHIN
                    rows.append([right, importance, *clues(evidence, locator.xyz, place)])
    table = np.array(rows).reshape(-1, len(locator.calibration.weights) + 1)
    return table[:, 2:], table[:, 0] == 1, table[:, 1]
