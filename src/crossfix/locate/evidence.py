"""The protocol that every kind of evidence follows, and the scores that it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from crossfix.arrays import Floats, Ints, Mask
from crossfix.geo import metres
from crossfix.locate.results import Candidate
from crossfix.matching.overlays import Box
from crossfix.matching.patches import Matches

_OUTSIDE_HINT = -4.6  # logits: one hint in ten is taken to miss the true place
_SURROUNDINGS = 10_000  # metres around a hint in which a better match is looked for


@dataclass(frozen=True)
class Scores:
    """What one source of evidence says about each row of a gallery."""

    values: Floats  # NaN for a row about which the source says nothing
    shortlist: Ints = field(default_factory=lambda: np.empty(0, int))  # rows worth reranking
    matches: Mapping[int, Matches] = field(default_factory=dict)  # by row


class EvidenceSource(Protocol):
    """Scores the rows of a gallery in two passes: all of them cheaply, then a few with care."""

    def retrieve(self, features: Any, prior: Floats) -> Scores:
        """Score the rows, and shortlist some. Rows whose log-prior is -inf may be skipped."""

    def rerank(self, features: Any, retrieved: Scores, shortlist: Ints) -> Scores:
        """Improve the scores of the rows that any source has shortlisted."""


@dataclass(frozen=True)
class FromAir:
    """What aligning a picture with the aerial imagery gave. It is not about rows."""

    candidates: Sequence[Candidate] = ()
    notes: Sequence[str] = ()

    @property
    def confidence(self) -> float:
        return self.candidates[0].confidence if self.candidates else 0


@dataclass(frozen=True)
class Evidence:
    """The fused scores of one picture, or of several pictures that were pooled."""

    logits: Floats  # log-odds up to a constant, and -inf for rows that were not searched
    prior: Floats  # from `log_prior`; it is not part of the logits
    impostor: float  # the logit that a wrong place would reach, even if the gallery holds none
    scores: Mapping[str, Floats]  # before fusion, by the name of their source
    matches: Mapping[int, Matches]
    overlays: Sequence[Box] = ()  # parts of the picture that were left out as logos or captions
    pictures: int = 1  # how many distinct ones were pooled
    is_blank: bool = False
    is_mirrored: bool = False  # the matches are then those of the picture's mirror image
    is_thorough: bool = False
    is_guided: bool = False  # whether words chose or raised its views
    is_borrowed: bool = False  # the matches are those of another picture of the post
    features: dict[str, Any] = field(default_factory=dict)  # of the picture, by source
    from_air: FromAir = field(default_factory=FromAir)

    @property
    def offered_logits(self) -> Floats:
        """The logits of the rows that may become candidates, and -inf outside the user's hint."""
        return np.where(self.prior < 0, np.float32("-inf"), self.logits)


def log_prior(xyz: Floats, hint: Mask | None, hidden: Mask | None) -> Floats:
    """Give 0 for the rows to offer, less for a hint's surroundings, and -inf for all others.

    The surroundings are searched too, so that a hint that just misses the place is noticed.
    """
    prior = np.zeros(len(xyz), np.float32)
    if hint is not None:
        away = metres(xyz, xyz[hint].mean(axis=0))
        is_around = away <= away[hint].max() + _SURROUNDINGS
        prior[~hint] = np.where(is_around[~hint], _OUTSIDE_HINT, -np.inf)
    if hidden is not None:
        prior[hidden] = -np.inf
    return prior
