"""Choose the pictures of a post that may be from the air, and turn their poses into candidates."""

from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from crossfix.arrays import Floats, evenly_spaced
from crossfix.choices import Runtime
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.overhead import OverheadEncoder
from crossfix.gallery.index import GalleryIndex
from crossfix.geo import Position, to_xyz
from crossfix.locate import confidence
from crossfix.locate.air import SURE, AirEvidence, AirSearch, Placement
from crossfix.locate.candidates import WORTH_REPORTING
from crossfix.locate.evidence import FromAir
from crossfix.locate.footprints import candidate_at
from crossfix.locate.places import Place
from crossfix.locate.posts import Finding, distinct
from crossfix.locate.query import Photo, Query
from crossfix.locate.results import Candidate
from crossfix.work import cores, in_threads

if TYPE_CHECKING:
    from crossfix.locate.words import Words

# Resemblances to the gallery's ground. Photos of Joplin and Fengyuan reach 0.43 and more on their
# own imagery, and nine in ten of London's street photos stay below 0.35.
_MAY_BE_FROM_AIR = 0.37  # gets a first look
_IS_FROM_AIR = 0.42  # gets the whole search
_BENEFIT_OF_DOUBT = 0.04  # where there is no street imagery to try

_PROMISING = 0.05  # the confidence after a first look from which the search goes on
_FRAMES_PER_SHOT = 3
_AROUND_HINT = (
    600  # metres that are searched too, so that a tight hint leaves a chance match rivals
)
_FAVOURED = 2  # the factor by which words must raise a row for its ground to be searched first
_LEAST_CHANCE = 0.01  # of a further candidate that is listed
_MOST_CANDIDATES = 5
_BELOW_LIKELY = 0.85  # the most that words or another photo can lift a confidence to

_NOTE = "It matches as a view from the air: the position is the ground at the picture's centre."
_UNLIKE = "It does not look like a view from the air. If it is one, search thoroughly."


class AirLocator:
    """Adds evidence from the air to the findings of a post. Many threads may use it at once."""

    def __init__(self, index: GalleryIndex, checkpoint: Checkpoint, runtime: Runtime) -> None:
        assert index.ground
        self._index, self._ground = index, index.ground
        self.search = AirSearch(index.ground, OverheadEncoder(checkpoint, runtime))

    @cached_property
    def _rows(self) -> KDTree:
        return KDTree(self._index.xyz)

    def searched(self, findings: list[Finding], query: Query, words: Words | None) -> list[Finding]:
        """Search from the air in each shot that street imagery has not placed, frame by frame."""

        def search_shot(shot: list[Finding]) -> list[Finding]:
            if any(finding.confidence >= confidence.LIKELY for finding in shot):
                return shot
            frames = evenly_spaced(len(shot), _FRAMES_PER_SHOT).tolist()
            for at in np.roll(frames, -1):  # the middle one first
                evidence = shot[at].evidence
                if not evidence.is_blank and (found := self._search(shot[at].photo, query, words)):
                    shot[at] = replace(shot[at], evidence=replace(evidence, from_air=found))
                    if found.confidence >= SURE:
                        break
            return shot

        shots = [list(shot) for _, shot in groupby(findings, lambda one: (one.file, one.shot))]
        done = in_threads(search_shot, shots, cores(), ahead=len(shots))
        return [finding for shot in done for finding in shot]

    def pooled(self, outcomes: list[Finding], findings: list[Finding]) -> list[Finding]:
        """Let a picture's match from the air stand for its file, if it is surer than the street's.

        The other files of its post take its place, unless they have a good match of their own.
        """
        own = {id(finding.photo): finding.evidence.from_air for finding in findings}
        outcomes = [_with(outcome, own[id(outcome.photo)]) for outcome in outcomes]
        seen = [
            self._led_by_air(finding)
            for finding in findings
            if finding.evidence.from_air.candidates
        ]
        outcomes = distinct(outcomes + seen)
        lead = max(outcomes, key=lambda outcome: outcome.confidence)
        if lead not in seen or lead.confidence < confidence.LIKELY:
            return outcomes
        sure = (finding for finding in outcomes if finding.confidence >= confidence.LIKELY)
        if any(finding.is_elsewhere(lead.place) for finding in sure):
            return outcomes
        lent = FromAir([_lent(lead.evidence.from_air.candidates[0])])
        return [
            replace(self._led_by_air(_with(outcome, lent)), lead_file=lead.file)
            if outcome.confidence < WORTH_REPORTING
            else outcome
            for outcome in outcomes
        ]

    def _led_by_air(self, finding: Finding) -> Finding:
        first = (from_air := finding.evidence.from_air).candidates[0]
        if first.footprint and first.confidence >= confidence.REVIEW:
            finding = _with(finding, replace(from_air, notes=[_NOTE, *from_air.notes]))
        xyz = to_xyz(first.position.lat, first.position.lon)
        evidence = replace(finding.evidence, is_mirrored=False, overlays=(), matches={})
        place = Place(self._row_at(xyz), xyz)
        return replace(finding, evidence=evidence, place=place, confidence=first.confidence)

    def _search(self, photo: Photo, query: Query, words: Words | None) -> FromAir | None:
        """Search with as much effort as the picture's look deserves."""
        resemblance = 1 if query.thorough else self.search.resemblance(photo.image)
        unlike = None
        if not len(self._index.street):
            resemblance, unlike = resemblance + _BENEFIT_OF_DOUBT, FromAir(notes=[_UNLIKE])
        if resemblance < _MAY_BE_FROM_AIR:
            return unlike
        xyz, wanted, favoured = self._index.xyz, None, None
        if query.hint is not None:
            wanted = self._ground.blocks_near(xyz[query.hint], _AROUND_HINT)
        factors = words.factors() if words else np.ones(len(xyz))
        if (factors > _FAVOURED).any():
            favoured = self._ground.blocks_near(xyz[factors > _FAVOURED], confidence.RIGHT_WITHIN)

        def is_hidden(point: Floats) -> bool:
            return query.hidden is not None and bool(query.hidden[self._row_at(point)])

        evidence = AirEvidence([], 0)
        for evidence in self.search.search(photo.image, wanted, favoured, is_hidden):
            if resemblance < _IS_FROM_AIR and evidence.confidence < _PROMISING:
                return unlike
        return self._offered(evidence, photo, query, factors)

    def _offered(
        self, evidence: AirEvidence, photo: Photo, query: Query, factors: Floats
    ) -> FromAir | None:
        """Weigh the placements by the words, and offer the best of those within the hint."""
        if not (placements := evidence.placements):
            return None
        rows = [self._row_at(placement.xyz) for placement in placements]
        chances = alone = np.array(evidence.confidences())
        if alone[0] < _BELOW_LIKELY:
            raised = alone * factors[rows]
            chances = np.minimum(raised / (1 - alone.sum() + raised.sum()), _BELOW_LIKELY)
        order = np.argsort(-chances, kind="stable").tolist()
        offered = [at for at in order if query.hint is None or query.hint[rows[at]]]
        candidates = [
            candidate_at(self._ground, placements[at], photo.image.size, rank, float(chances[at]))
            for rank, at in enumerate(offered[:_MOST_CANDIDATES], start=1)
            if rank == 1 or chances[at] >= _LEAST_CHANCE
        ]
        is_missed = 0 not in offered and alone[0] >= WORTH_REPORTING
        return FromAir(candidates, [_outside_hint(placements[0], alone[0])] if is_missed else [])

    def _row_at(self, xyz: Floats) -> int:
        return int(self._rows.query(xyz)[1])


def _with(finding: Finding, from_air: FromAir) -> Finding:
    return replace(finding, evidence=replace(finding.evidence, from_air=from_air))


def _lent(candidate: Candidate) -> Candidate:
    """Give a place to another photo of the post, which may be anywhere in the footprint."""
    chance = min(candidate.confidence, _BELOW_LIKELY)
    return replace(
        candidate,
        confidence=chance,
        verdict=confidence.verdict(chance),
        heading=None,
        radius_m=round(candidate.footprint.width_m / 2) if candidate.footprint else None,
        footprint=None,
    )


def _outside_hint(placement: Placement, chance: float) -> str:
    lat, lon = placement.degrees
    return (
        f"A better match from the air ({min(chance, 0.99):.0%}) lies outside the area that was "
        f"asked for, at {Position(lat=lat, lon=lon)}."
    )
