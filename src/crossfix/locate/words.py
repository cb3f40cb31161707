"""The words of a post as evidence: they propose places, and raise the views that they fit."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from crossfix.arrays import Floats, Ints, top_k
from crossfix.clues.search import MAX_CONFIDENCE, Spot, search_for
from crossfix.geo import Position, from_xyz
from crossfix.locate.confidence import LIKELY, verdict
from crossfix.locate.evidence import Evidence
from crossfix.locate.fusion import TEMPERATURE
from crossfix.locate.places import Place
from crossfix.locate.query import Query
from crossfix.locate.results import Candidate
from crossfix.osm.gazetteer import Gazetteer
from crossfix.osm.places import place_name

# These two were set by judgement, and benchmarks/words_photos.py shows what they do.
_TRUST = 0.9  # the most of the probability that words can move to the views that they fit
_SHORTLIST = 48  # views that are matched patch by patch because the words fit them

_CREDIBLE = 0.6  # the chance that evidence holds, from which a conflict with it is worth a note
_CONFLICT = 150  # metres
_POOR_FIT = 0.01  # of the odds that words give to their best spot


class Words:
    """What the captions of a post and the text in its pictures say about a gallery's map."""

    def __init__(self, gazetteer: Gazetteer, query: Query, xyz: Floats, top: int) -> None:
        self._gazetteer, self._xyz = gazetteer, xyz
        passages = dict.fromkeys(passage for media in query.media for passage in media.passages)
        self._search = search_for(gazetteer, query.captions, passages, query.area)
        self._spots = self._search.spots(top)
        self.has_place = bool(self._spots)

    def candidates(self) -> list[Candidate]:
        """Give the places that the words alone propose."""
        return [self._candidate(rank, spot) for rank, spot in enumerate(self._spots, start=1)]

    def _candidate(self, rank: int, spot: Spot) -> Candidate:
        vague = np.inf if spot.is_area else spot.radius
        return Candidate(
            rank=rank,
            position=spot.position,
            confidence=spot.confidence,
            verdict=verdict(spot.confidence),
            basis="words",
            radius_m=round(spot.radius),
            place=place_name(self._gazetteer, spot.position, vague=vague),
            quotes=spot.quotes,
        )

    @cached_property
    def _logits(self) -> Floats:
        """The log of how much likelier the words make each row than the gallery's average one.

        The average stays as it is, so that a picture that matches nothing gains no confidence.
        """
        odds = self._search.odds_at(*from_xyz(self._xyz))
        against_map = np.maximum(odds * (1 - self._spots[0].belief), 1)
        factors = np.minimum(1 - _TRUST + _TRUST * odds / odds.mean(), against_map)
        return np.asarray(TEMPERATURE * np.log(factors), np.float32)

    def shortlist(self, logits: Floats) -> Ints:
        """Choose the most promising of the rows that the words raise."""
        rows = np.flatnonzero(np.isfinite(logits) & (self._logits > 0))
        return rows[top_k((logits + self._logits)[rows], _SHORTLIST)] if len(rows) else rows

    def raised(self, evidence: Evidence) -> Evidence:
        """Add the words to the evidence of a picture."""
        if not self.has_place:
            return evidence
        return replace(evidence, logits=evidence.logits + self._logits, is_guided=True)

    def backed(self, chances: list[float], first: Place) -> list[float]:
        """Add the chance that the words give to a picture's first place, should the match be false.

        On a street that the words name, even a faint match is then preferred to a blind guess.
        """
        spot, (lat, lon) = self._spots[0], from_xyz(first.xyz)
        if not 0 < chances[0] < spot.confidence:
            return chances
        lats, lons = [float(lat), spot.position.lat], [float(lon), spot.position.lon]
        here, at_spot = self._search.odds_at(lats, lons)
        by_words = spot.confidence * min(1, float(here / at_spot))
        both = min(chances[0] + (1 - chances[0]) * by_words, MAX_CONFIDENCE)
        return [both, *(chance * (1 - both) / (1 - chances[0]) for chance in chances[1:])]

    def factors(self) -> Floats:
        """Give how much likelier the words make each row than the gallery's average one."""
        return np.exp(self._logits / TEMPERATURE) if self.has_place else np.ones(len(self._xyz))

    def described(self, candidate: Candidate) -> Candidate:
        """Name a place that a picture proposes, and quote the words that fit it."""
        quotes = self._search.quotes_at(candidate.position) if self.has_place else []
        radius = candidate.radius_m
        if quotes and candidate.confidence < min(2 * self._spots[0].confidence, LIKELY):
            radius = max(radius or 0, round(self._spots[0].radius))  # It rests mostly on the words.
        return replace(
            candidate,
            radius_m=radius,
            basis=f"{candidate.basis}+words" if quotes else candidate.basis,
            place=place_name(self._gazetteer, candidate.position),
            quotes=quotes,
        )

    def conflicts(self, first: Candidate | None, camera: Position | None) -> list[str]:
        """Write a sentence for each disagreement between words, picture and camera GPS."""
        notes, others = [], {"the camera's GPS": camera}
        if first and first.basis != "words" and first.confidence >= _CREDIBLE:
            others = {"where the picture matches": first.position} | others
            if camera and (away := camera.distance_to(first.position)) > _CONFLICT:
                notes.append(f"The camera's GPS is {away:,.0f} m from where the picture matches.")
        for spot in self._spots[:1]:
            for name, position in others.items():
                if position and self._contradicts(spot, position):
                    notes.append(
                        f"The words “{'”, “'.join(spot.quotes)}” point to another place, "
                        f"{spot.position.distance_to(position):,.0f} m from {name}."
                    )
        return notes

    def _contradicts(self, spot: Spot, position: Position) -> bool:
        if spot.belief < _CREDIBLE or spot.position.distance_to(position) <= _CONFLICT:
            return False
        lat, lon = zip(*((at.lat, at.lon) for at in (spot.position, position)), strict=True)
        at_spot, there = self._search.odds_at(lat, lon)
        return bool(there < _POOR_FIT * at_spot)
