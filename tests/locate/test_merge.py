from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossfix import Position
from crossfix.locate.confidence import verdict
from crossfix.locate.merge import merge
from crossfix.locate.results import Candidate


def proposed(basis, *places):
    """Make candidates from pairs of a confidence and roughly the metres north of the equator."""
    return [
        Candidate(rank, Position(lat=north / 111_000, lon=9), chance, verdict(chance), basis=basis)
        for rank, (chance, north) in enumerate(places, start=1)
    ]


@st.composite
def calibrated(draw, basis):
    places = draw(st.lists(st.integers(0, 8), unique=True, max_size=5))
    weights = [draw(st.floats(0, 1)) for _ in places]
    chances = sorted((weight / max(1, sum(weights)) for weight in weights), reverse=True)
    return proposed(basis, *zip(chances, [100 * place for place in places], strict=True))


@given(calibrated("street"), calibrated("words"))
def test_merged_confidences_are_coherent(street, words):
    merged = merge([street, words], top=20)
    chances = [candidate.confidence for candidate in merged]
    assert sum(chances) <= 1 + 1e-9
    assert chances == sorted(chances, reverse=True)
    assert max(chances, default=0) == max((c.confidence for c in street + words), default=0)
    assert [candidate.rank for candidate in merged] == list(range(1, len(merged) + 1))
    assert len(merged) == len({candidate.position for candidate in street + words})


def test_a_weaker_rival_gets_its_share_of_what_is_left():
    merged = merge([proposed("street", (0.95, 0)), proposed("words", (0.6, 500))], top=5)
    assert [one.confidence for one in merged] == pytest.approx([0.95, 0.03])
    assert [one.verdict for one in merged] == ["likely", "no_match"]


def test_a_place_proposed_twice_has_the_more_precise_position_unless_that_is_weak():
    [street], words = proposed("street", (0.3, 30)), proposed("words", (0.6, 0))
    assert merge([[street], words], 5) == [replace(street, confidence=0.6, basis="street+words")]
    assert merge([[replace(street, confidence=0.01)], words], 5) == words
