"""The protocol that every kind of evidence follows, and the scores that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from crossfix.arrays import Floats, Ints
from crossfix.matching.patches import Matches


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
class Evidence:
    """The fused scores of one query."""

    logits: Floats  # log-odds up to a constant, and -inf for rows that were ruled out
    impostor: float  # the logit that a wrong place would reach, even if the gallery holds none
    scores: Mapping[str, Floats]  # before fusion, by the name of their source
    matches: Mapping[int, Matches]
