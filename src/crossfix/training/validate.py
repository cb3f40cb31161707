"""Choose the fusion weight and the confidence curve, on the validation photos alone."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from crossfix.arrays import Floats, Mask
from crossfix.encoders.model import Model
from crossfix.evaluation.systems import SearchedPhotos
from crossfix.geo import metres
from crossfix.locate.confidence import RIGHT_WITHIN, Features
from crossfix.locate.fusion import FLOOR_LOGIT, TEMPERATURE

_SIGNIFICANT = 2.0  # standard errors by which a weight must beat the recipe's own
_LEFT_OUT = 150  # metres around a photo that are hidden to imitate a gap in the gallery


def calibrate(model: Model, searched: SearchedPhotos, radius: float) -> Model:
    """Give the model the aerial weight and the confidence curve that suit these photos."""
    locator, xyz = searched.locator, searched.locator.index.xyz
    away = np.stack([metres(xyz, truth).astype(np.float32) for truth in searched.truths])
    weight = _aerial_weight(searched, away <= radius)
    locator.fusion = replace(locator.fusion, aerial_weight=weight)
    has_panoramas = locator.calibrator.is_panorama.mean() > 0.5
    curves = locator.calibrator.curves
    start = curves.get("panorama" if has_panoramas else "photo", curves["photo"])
    curve = start.refit(*_calibration_examples(searched, away))
    return replace(model, aerial_weight=weight, calibration=dict(curve.weights))


def _aerial_weight(searched: SearchedPhotos, is_own: Mask) -> float:
    """Find the weight that makes the true places clearly likeliest, and loses no first place."""
    fusion, scores = searched.locator.fusion, searched.score_matrices()
    # The weight is judged on photos whose place the gallery could also find without it.
    known = (is_own & np.isfinite(scores["street" if "street" in scores else "aerial"])).any(axis=1)
    if known.sum() < 2:
        return fusion.aerial_weight

    def outcome(weight: float) -> tuple[Floats, int]:
        fused = replace(fusion, aerial_weight=weight)(scores)[known]
        own = np.where(is_own[known], fused, -np.inf)
        likelihood = logsumexp(own / TEMPERATURE, axis=1) - logsumexp(fused / TEMPERATURE, axis=1)
        return likelihood, int(np.sum(own.max(axis=1) == fused.max(axis=1)))

    first, *others = fusion.weights_to_try
    (before, hits_before), chosen, most = outcome(first), first, 0.0
    for weight in others:
        after, hits = outcome(weight)
        gains = after - before
        is_clear = gains.mean() > _SIGNIFICANT * gains.std(ddof=1) / np.sqrt(len(gains))
        if is_clear and hits >= hits_before and gains.mean() > most:
            chosen, most = weight, float(gains.mean())
    return float(chosen)


def _calibration_examples(
    searched: SearchedPhotos, away: Floats
) -> tuple[list[Features], Mask, Floats]:
    """Give the features of first candidates, whether each is right, and how much each counts.

    Each photo is also sought with its surroundings hidden, and by its aerial view alone.
    """
    locator, features, right, importance = searched.locator, [], [], []
    for system, all_evidence in searched.systems():
        if system == "street":
            continue
        for whole, truth, distances in zip(all_evidence, searched.truths, away, strict=True):
            if whole.logits.max() < FLOOR_LOGIT / 2:  # such places are never offered as found
                continue
            absent = replace(whole, logits=np.where(distances > _LEFT_OUT, whole.logits, -np.inf))
            for evidence, weight in (whole, 1), (absent, 0.25):
                for place in locator.calibrator.places(evidence, top=1):
                    features.append(locator.calibrator.features(evidence, place))
                    right.append(metres(place.xyz, truth) <= RIGHT_WITHIN)
                    importance.append(weight)
    return features, np.array(right, bool), np.array(importance)
