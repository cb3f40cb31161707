"""From how well each caption suits a picture, to what is suggested for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from crossfix import fema
from crossfix.arrays import Floats
from crossfix.triage import prompts
from crossfix.triage.prompts import Kind

Answer = TypeVar("Answer")

RELEVANT = 0.5  # from here up, a picture counts as a photo of a disaster
_SURE = 0.5  # an answer is suggested when it outweighs all others together
_PLACES = {caption: at for at, caption in enumerate(prompts.CAPTIONS)}


@dataclass(frozen=True)
class Suggestions:
    """Names are those of `crossfix.fema`. None means unsure, or not a photo of a disaster."""

    relevant: float  # 0 to 1: a usable photo of a disaster
    kind: Kind
    hazard: str | None
    lifeline: str | None
    damage: str | None


def suggest(logits: Floats) -> Suggestions:
    """`logits` has a number for each of `prompts.CAPTIONS`."""
    hazards, kinds = _weights(logits, prompts.DISASTERS), _weights(logits, prompts.OFF_TOPIC)
    relevant = sum(hazards.values()) / (sum(hazards.values()) + sum(kinds.values()))
    if relevant < RELEVANT:
        return Suggestions(relevant, max(kinds, key=kinds.__getitem__), None, None, None)
    hazard = _sure(hazards)
    return Suggestions(
        relevant,
        Kind.PHOTO,
        None if hazard == fema.UNKNOWN_HAZARD else hazard,
        _sure(_weights(logits, prompts.LIFELINES)),
        _sure(_weights(logits, prompts.DAMAGE)),
    )


def _weights(logits: Floats, answers: Mapping[Answer, Sequence[str]]) -> dict[Answer, float]:
    """A softmax over the captions, summed for each answer, and not yet divided by its total."""
    odds = np.exp(logits.astype(float) - logits.max())
    return {
        answer: float(sum(odds[_PLACES[caption]] for caption in captions))
        for answer, captions in answers.items()
    }


def _sure(weights: dict[Answer, float]) -> Answer | None:
    first = max(weights, key=weights.__getitem__)
    return first if weights[first] > _SURE * sum(weights.values()) else None
