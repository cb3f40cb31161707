"""Pool the evidence of pictures that show one spot, and keep apart those that disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from crossfix.arrays import Floats, Ints, top_k
from crossfix.geo import metres, nearby
from crossfix.locate import confidence
from crossfix.locate.confidence import Calibrator
from crossfix.locate.evidence import Evidence
from crossfix.locate.places import Place
from crossfix.locate.query import Photo

# These were chosen on the hurricane town's tuning places (benchmarks/accuracy.py).
_LEADING_ROWS = 16  # of each picture, at which the others' support is added up
_REACH = 15  # metres at which a view's support for a spot has fallen by one logit
_CHANCE_RANK = 20  # a picture's view of this rank stands for what it matches by chance
_DUPLICATE = 0.6  # pictures that share this much of their leading rows count once
_SUPPORT = 2  # logits by which a picture must favour a spot to be placed there in a dispute

_ELSEWHERE = 2 * confidence.RIGHT_WITHIN  # metres
_FURTHER_PLACE = 0.5  # the confidence that a video's second or later place needs to be listed


@dataclass(frozen=True, eq=False)
class Finding:
    """The evidence for one picture, with its most probable place."""

    file: int  # which of the query's files the picture comes from
    shot: int
    photo: Photo
    evidence: Evidence
    place: Place
    confidence: float
    lead_file: int | None = None  # the file whose match placed this one, if that is another
    is_disputed: bool = False  # whether other pictures of its post clearly show another place

    def is_elsewhere(self, place: Place) -> bool:
        return bool(metres(self.place.xyz, place.xyz) > _ELSEWHERE)


def combine(findings: Sequence[Finding], calibrator: Calibrator) -> list[Finding]:
    """Turn the findings for all pictures of a post into one for each file and distinct place.

    The files of a post are pooled together. A lone file is pooled shot by shot, since a compilation
    or a collage can show several places.
    """
    is_one_file = len({finding.file for finding in findings}) == 1
    shots = groupby(findings, key=lambda finding: finding.shot if is_one_file else 0)
    pooled = [found for _, shot in shots for found in _pool_or_split(list(shot), calibrator)]
    return distinct(pooled)


def distinct(findings: Sequence[Finding]) -> list[Finding]:
    """Keep the surest finding of each file, and its further ones that are sure of another place."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: (finding.file, -finding.confidence)):
        earlier = [other for other in kept if other.file == finding.file]
        needed = confidence.LIKELY if finding.photo.seconds is None else _FURTHER_PLACE
        is_new = all(finding.is_elsewhere(other.place) for other in earlier)
        if not earlier or (is_new and finding.confidence >= needed):
            kept.append(finding)
    return kept


def _pool_or_split(findings: list[Finding], calibrator: Calibrator) -> list[Finding]:
    """Pool the pictures, but let those that are likely somewhere else form groups of their own."""
    if len(findings) <= 1:
        return findings
    pooled = _pool(findings, calibrator)
    spot = pooled[0].place
    dissenting = [f for f in findings if f.confidence >= confidence.LIKELY and f.is_elsewhere(spot)]
    if not dissenting:
        return pooled
    # A close-up could belong to either place now, so it stays only if it matches this one itself.
    rest = [finding for finding in findings if finding not in dissenting]
    rows, xyz = np.array([spot.row]), calibrator.xyz
    agreeing = [finding for finding in rest if _support(finding, rows, xyz)[0] > _SUPPORT]
    groups = [finding for finding in rest if finding not in agreeing]
    if agreeing:
        groups += _pool(agreeing, calibrator) + _pool_or_split(dissenting, calibrator)
    else:
        groups += dissenting
    return [replace(finding, is_disputed=True) for finding in groups]


def _pool(findings: list[Finding], calibrator: Calibrator) -> list[Finding]:
    """Add up the pictures' support for each spot, and give the outcome once for each file."""
    rows = np.unique(np.concatenate([_leading_rows(finding) for finding in findings]))
    support = np.stack([_support(finding, rows, calibrator.xyz) for finding in findings])
    groups = _duplicate_groups(findings)
    by_group = np.stack([support[groups == group].max(axis=0) for group in range(groups.max() + 1)])

    # Each row is led by one picture's own match there, and the other pictures add their support.
    logits = np.stack([finding.evidence.logits for finding in findings])
    logits[:, rows] += by_group.sum(axis=0) - by_group[groups]
    pooled = replace(findings[0].evidence, logits=logits.max(axis=0))
    lead = findings[logits[:, calibrator.places(pooled, 1)[0].row].argmax()]
    pooled = replace(lead.evidence, logits=pooled.logits, pictures=len(by_group))
    place, chance = calibrator.best(pooled)
    if lead.confidence > chance and not lead.is_elsewhere(place):
        pooled, place, chance = lead.evidence, lead.place, lead.confidence  # the others add nothing

    outcome = replace(lead, evidence=pooled, place=place, confidence=chance)
    borrowed = replace(outcome, evidence=replace(pooled, is_borrowed=True), lead_file=lead.file)
    others = {f.file: f.photo for f in reversed(findings) if f.file != lead.file}
    return [outcome, *(replace(borrowed, file=file, photo=others[file]) for file in others)]


def _leading_rows(finding: Finding) -> Ints:
    logits, offered = finding.evidence.logits, finding.evidence.offered_logits
    rows = np.union1d(top_k(logits, _LEADING_ROWS), top_k(offered, _LEADING_ROWS))
    return np.asarray(rows[np.isfinite(logits[rows])])


def _support(finding: Finding, rows: Ints, xyz: Floats) -> Floats:
    """Give how far a picture favours the spot of each row, by its best view at or near it.

    It is never negative, because a picture that matches nothing there may be a close-up.
    """
    logits = finding.evidence.logits
    leading = logits[top_k(logits, _CHANCE_RANK)]
    by_chance = leading[np.isfinite(leading)][-1]

    def best_near(row: int) -> float:
        close, away = nearby(xyz, xyz[row], 3 * _REACH)
        return float((logits[close] - (away / _REACH) ** 2).max())

    excess = np.array([best_near(row) for row in rows]) - by_chance
    return np.asarray(np.maximum(excess, 0), np.float32)


def _duplicate_groups(findings: Sequence[Finding]) -> Ints:
    """Number the pictures, with one number for those that retrieve mostly the same views."""
    firsts: list[set[int]] = []
    groups = []
    for finding in findings:
        rows = set(_leading_rows(finding).tolist())
        alike = (n for n, first in enumerate(firsts) if len(rows & first) >= _DUPLICATE * len(rows))
        groups.append(group := next(alike, len(firsts)))
        if group == len(firsts):
            firsts.append(rows)
    return np.array(groups)
