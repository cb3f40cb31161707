"""The fitted numbers of the clue model. `python benchmarks/words_fit.py` writes weights.json."""

import json
from collections.abc import Iterable
from importlib.resources import files

_FITTED = json.loads(files("crossfix.clues").joinpath("weights.json").read_text(encoding="utf-8"))

CLUES: dict[str, float] = _FITTED["clues"]  # log-odds, by the name of a clue's feature
CONFIDENCE: dict[str, float] = _FITTED["confidence"]  # a logistic regression on a spot's features
RADIUS: dict[str, float] = _FITTED["radius"]  # a quantile regression of the log of the error


def weigh(features: Iterable[str]) -> float:
    """Add up the log-odds of a clue's features."""
    return sum(CLUES.get(feature, 0.0) for feature in features)
