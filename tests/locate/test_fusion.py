import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.warp import transform
from scipy.stats import zscore

from crossfix import Gallery, Position, Verdict
from crossfix.locate.fusion import LogOddsFusion, ZScoreFusion


def named(street, aerial):
    return {"street": street, "aerial": aerial}


def branches(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(5, 4, (6, 30)).astype("f"), rng.uniform(-1, 1, (6, 30)).astype("f")


@given(st.integers(0, 1000))
def test_the_papers_fusion_standardises_the_whole_matrix(seed):
    street, aerial = branches(seed)
    expected = 0.6 * zscore(street, axis=None) + 0.4 * zscore(aerial, axis=None)
    fusion = ZScoreFusion(0.4)
    assert fusion(named(street, aerial)) / fusion.sinkhorn_temperature == pytest.approx(
        expected / 0.3, abs=1e-4
    )


@given(st.integers(0, 1000), st.sampled_from(LogOddsFusion.weights_to_try))
def test_by_default_each_photo_is_fused_by_itself(seed, weight):
    street, aerial = branches(seed)
    street[:, :5], aerial[:, 3:9] = np.nan, np.nan
    together = LogOddsFusion(weight)(named(street, aerial))
    assert together[2] == pytest.approx(LogOddsFusion(weight)(named(street[2], aerial[2])))
    assert np.isneginf(together).sum(axis=1).tolist() == [2] * 6


def test_a_missing_view_lies_between_a_good_one_and_a_bad_one():
    good, missing, bad = LogOddsFusion(5)(named(np.full(3, 10.0), np.array([0.8, np.nan, -0.2])))
    assert good > missing == 10 > bad


def test_a_trained_aerial_view_alone_beats_a_weak_street_match_but_not_a_strong_one():
    aerial = np.array([0, 0, 0.9, *np.zeros(50)])
    strong, weak, alone = LogOddsFusion(8)(named(np.array([30, 12, *np.full(51, np.nan)]), aerial))[
        :3
    ]
    assert strong > alone > weak


@pytest.mark.parametrize("fusion", [LogOddsFusion(0), LogOddsFusion(5), ZScoreFusion(0.4)])
def test_a_further_kind_of_evidence_adds_its_logits_where_it_has_any(fusion):
    scores, further = named(*branches(0)), np.where(np.arange(30) < 10, 3.0, np.nan)
    gain = fusion(scores | {"further": further}) - fusion(scores)
    assert gain == pytest.approx(np.tile(np.nan_to_num(further), (6, 1)), abs=1e-4)


@pytest.fixture(scope="module")
def both(town, tmp_path_factory, tiny_backbone):
    """Street imagery for eight places of twelve, then aerial imagery for all."""
    folder = tmp_path_factory.mktemp("both")
    street = pd.read_csv(town / "street.csv").head(8)
    street.assign(image=[town / name for name in street.image]).to_csv(folder / "street.csv")
    before = Gallery.build(folder / "g", street=folder / "street.csv", model=tiny_backbone())
    return before.locate_all(town / "photos"), Gallery.build(
        folder / "g", aerial=town / "aerial.csv"
    )


def test_untrained_aerial_imagery_changes_no_street_candidate(town, both):
    results, gallery = both
    for before, after in zip(results, gallery.locate_all(town / "photos"), strict=True):
        assert all(one.aerial for one in after.candidates)
        kept, added = (
            after.candidates[: len(before.candidates)],
            after.candidates[len(before.candidates) :],
        )
        assert [one.position for one in kept] == [one.position for one in before.candidates]
        assert [one.confidence for one in kept] == pytest.approx(
            [one.confidence for one in before.candidates]
        )
        assert all(one.verdict == Verdict.NO_MATCH and not one.reference for one in added)


def test_an_area_without_street_imagery_can_be_searched(town, both, tmp_path, tiny_backbone):
    last = pd.read_csv(town / "aerial.csv").iloc[-1]
    near = both[1].locate_all(
        [town / "photos" / "0011.jpg"], near=f"{last.lat}, {last.lon}", within=10
    )
    assert near[0].best.aerial.source == last.image
    near.save(tmp_path / "result.html")
    assert last.image in (tmp_path / "result.html").read_text()
    for recipe in "default", "paper":
        alone = Gallery.build(
            tmp_path / recipe, aerial=town / "aerial.csv", model=tiny_backbone(), recipe=recipe
        )
        assert list(alone.evaluate(town / "photos.csv").rates()) == [
            "aerial",
            "fused",
            "fused+sinkhorn",
        ]


def test_sinkhorn_moves_neither_a_lone_photo_nor_many_of_one_place(town, town_gallery):
    photo = (town / "photos" / "0003.jpg").read_bytes()
    plain = town_gallery.locate(photo).best
    assert town_gallery.locate_all([photo], sinkhorn=True)[0].best.position == plain.position
    crowd = town_gallery.locate_all([photo] * 6, sinkhorn=True)
    assert {result.best.reference for result in crowd} == {plain.reference}


def test_a_crop_of_a_real_raster_finds_its_own_tile(shared, tmp_path):
    raster = shared / "aerial" / "santa_monica_2020_0.tif"
    gallery = Gallery.build(tmp_path / "g", aerial=raster, ground_size="60m", recipe="paper")
    with rasterio.open(raster) as source:
        pixels = source.read([1, 2, 3], window=((130, 230), (30, 130))).transpose(1, 2, 0)
        [lon], [lat] = transform(source.crs, "EPSG:4326", *([axis] for axis in source.xy(180, 80)))
    found = gallery.locate(Image.fromarray(pixels)).best.position
    assert found.distance_to(Position(lat=lat, lon=lon)) < 25
