"""Each test here fails when one stage of the pipeline is taken out."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossfix.geo import offset, to_xyz
from crossfix.locate import confidence
from crossfix.locate.confidence import Calibrator
from crossfix.locate.evidence import Evidence, log_prior
from crossfix.locate.query import Media, Photo, Query
from crossfix.locate.recipes import RECIPES
from crossfix.matching.patches import Matches
from crossfix.matching.weights import PatchWeights


@pytest.fixture(scope="module")
def search(town, town_gallery):
    """The street source, a photo's patches on both grids, and what retrieval makes of them."""
    locator = town_gallery.locator
    *_, description = locator.describer.passes(
        Photo.read(town / "photos/0003.jpg").image, ["street"]
    )
    source, grids = locator.sources["street"], description["street"]
    return source, grids, source.retrieve(grids, np.zeros(len(locator.index), "f"))


def test_retrieval_alone_puts_the_place_on_a_short_list(town, town_gallery, search):
    found = town_gallery.locate(town / "photos/0003.jpg").best
    rows = np.argsort(-search[2].values)[:3].tolist()
    assert found.reference in town_gallery.locator.index.references("street", rows).values()


def test_reranking_raises_only_the_shortlist_and_widens_the_lead(search):
    source, grids, retrieved = search
    reranked = source.rerank(grids, retrieved, retrieved.shortlist).values
    assert np.flatnonzero(reranked > retrieved.values).tolist() == retrieved.shortlist.tolist()
    assert np.ptp(reranked[retrieved.shortlist]) > 1.5 * np.ptp(
        retrieved.values[retrieved.shortlist]
    )


def test_reranking_whitens_averages_the_grids_and_weighs_the_patches(search, monkeypatch):
    source, grids, retrieved = search

    def gains(grids):
        reranked = source.rerank(grids, retrieved, retrieved.shortlist)
        return (reranked.values - retrieved.values)[retrieved.shortlist]

    both = gains(grids)
    assert both == pytest.approx((gains(grids[:1]) + gains(grids[1:])) / 2, abs=1e-3)
    with monkeypatch.context() as patch:
        patch.setattr("crossfix.locate.search.whiten_together", lambda *pictures: pictures)
        assert np.abs(gains(grids) - both).max() > 0.5
    weights = PatchWeights.of
    monkeypatch.setattr(PatchWeights, "of", lambda *given: 4 * weights(*given))
    assert gains(grids) == pytest.approx(2 * both, abs=1e-3)


def test_only_a_doubtful_photo_gets_the_second_grid(town, town_gallery, monkeypatch):
    locator, grids = town_gallery.locator, []
    rerank = locator.sources["street"].rerank
    monkeypatch.setattr(
        locator.sources["street"], "rerank", lambda *a: grids.append(len(a[0])) or rerank(*a)
    )
    for undecided in (0, 0), (0, 2):
        monkeypatch.setattr("crossfix.locate.pipeline._UNDECIDED", undecided)
        locator.locate(Query([Media.read(town / "photos/0003.jpg")]), top=1)
    assert grids == [1, 1, 2]


XYZ = to_xyz(*offset(50, 0, 200 * np.arange(30), 0))
CALIBRATOR = Calibrator(XYZ, np.zeros(30, bool), 40, RECIPES["default"].calibrations)


def evidence(first, second=20, **fields):
    logits = np.array([first, second, *np.full(28, 10)], "f")
    return replace(Evidence(logits, np.zeros(30, "f"), 16, {}, {}), **fields)


def matches(in_view):
    in_photo = np.random.default_rng(0).random((60, 2))
    return {0: Matches(np.arange(60), in_photo, in_view(in_photo), *np.ones((2, 60)), 9, 0)}


@pytest.mark.parametrize("curve", [{}, {"is_thorough": True}, {"pictures": 3}])
def test_confidence_rises_with_the_lead_and_with_sound_geometry(curve):
    def chance(*logits, **fields):
        return CALIBRATOR.best(evidence(*logits, **fields, **curve))[1]

    assert chance(21) < confidence.REVIEW < confidence.LIKELY < chance(60)
    assert chance(30, 29) < chance(30, 20), "a rival counts against it"
    assert chance(14, 10) < chance(24, 20), "so does a logit that any wrong place reaches"
    shifted = chance(22, matches=matches(lambda spots: 0.9 * spots + 0.1))
    assert shifted > 1.5 * chance(22, matches=matches(lambda spots: spots[::-1]))


@given(st.integers(0, 10_000), st.floats(0.5, 12), st.booleans())
def test_one_photos_confidences_are_coherent(seed, deviation, is_hinted):
    rng = np.random.default_rng(seed)
    xyz = to_xyz(*offset(50, 0, *rng.uniform(0, 400, (2, 30))))
    prior = log_prior(xyz, np.arange(30) < 15 if is_hinted else None, None)
    found = evidence(0, logits=rng.normal(20, deviation, 30).astype("f"), prior=prior)
    calibrator = replace(CALIBRATOR, xyz=xyz)
    chances = calibrator.confidences(found, calibrator.places(found, 10))
    assert sum(chances) <= 1 + 1e-6
    assert chances == sorted(chances, reverse=True)


@given(st.floats(20, 60), st.floats(0, 60))
def test_a_hint_never_makes_a_place_likely(inside, outside):
    plain = evidence(inside, outside)
    hinted = replace(plain, prior=log_prior(XYZ, np.arange(30) == 0, None))
    place, chance = CALIBRATOR.best(hinted)
    without = CALIBRATOR.confidence(plain, place)
    assert place.row == 0 and chance >= without
    assert chance < confidence.LIKELY or chance == without
