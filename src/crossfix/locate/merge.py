"""Merge the candidates that different kinds of evidence propose for one photo."""

from collections.abc import Sequence
from dataclasses import replace

from crossfix.locate.confidence import REVIEW, verdict
from crossfix.locate.places import APART
from crossfix.locate.results import Candidate

_BASES = "street", "aerial", "words"


def merge(proposals: Sequence[Sequence[Candidate]], top: int) -> list[Candidate]:
    """Rank several calibrated lists as one, whose confidences add up to at most 1.

    The surest candidate keeps its confidence, and each later one gets its share of what is left.
    So merging never makes a candidate surer than its own evidence does. A place that is proposed
    twice is listed once, as the earlier list describes it: give the most precise evidence first.
    """
    if sum(map(bool, proposals)) <= 1:
        return [candidate for proposed in proposals for candidate in proposed][:top]
    pool = [
        (source, candidate) for source, proposed in enumerate(proposals) for candidate in proposed
    ]
    merged: list[tuple[int, Candidate]] = []
    left, left_by_source = 1.0, [1.0] * len(proposals)
    for source, candidate in sorted(pool, key=lambda item: -item[1].confidence):
        share = min(1, candidate.confidence / max(left_by_source[source], 1e-12))
        left_by_source[source] -= candidate.confidence
        for at, (other_source, other) in enumerate(merged):
            if other_source != source and other.position.distance_to(candidate.position) <= APART:
                if candidate.confidence >= REVIEW:
                    both = _joined(other, candidate, prefer_weaker=source < other_source)
                    merged[at] = min(source, other_source), both
                break
        else:
            chance = min(left * share, merged[-1][1].confidence if merged else 1)
            merged.append((source, replace(candidate, confidence=chance)))
            left -= chance
    return [
        replace(candidate, rank=rank, verdict=verdict(candidate.confidence))
        for rank, (_, candidate) in enumerate(merged[:top], start=1)
    ]


def _joined(surer: Candidate, weaker: Candidate, *, prefer_weaker: bool) -> Candidate:
    bases = {*surer.basis.split("+"), *weaker.basis.split("+")}
    return replace(
        weaker if prefer_weaker else surer,
        confidence=surer.confidence,
        basis="+".join(basis for basis in _BASES if basis in bases),
        quotes=surer.quotes or weaker.quotes,
    )
