import numpy as np
import pytest

from crossfix import Gallery, Position
from crossfix.arrays import normalize, top_k
from crossfix.errors import GalleryError
from crossfix.gallery import vectors
from crossfix.gallery.store import Store
from crossfix.gallery.vectors import Vectors, write_vectors


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Vectors without clusters, which are the hardest for an index, and of an odd length."""
    rows = normalize(np.random.default_rng(0).standard_normal((6000, 1, 63), dtype="f"))
    folder = tmp_path_factory.mktemp("index")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vectors, "MOST_EXACT", 5000)
        store = Store.create(folder)
        return rows, Vectors(store, write_vectors(store.index_folder, np.array_split(rows, 7)))


def test_the_approximate_search_keeps_the_best_rows_with_their_exact_scores(large):
    rows, stored = large
    for query in normalize(np.random.default_rng(1).standard_normal((10, 63), dtype="f")):
        exact, found = rows[:, 0] @ query, stored.cosines(query, np.ones(6000, bool))[:, 0]
        first = top_k(exact, 50)
        assert np.mean(np.abs(found[first] - exact[first]) < 0.01) >= 0.96
        assert np.mean(np.abs(found - exact) < 0.01) < 0.5, "most rows are never scored"


def test_a_search_of_some_rows_scores_every_one_of_them(large):
    rows, stored = large
    wanted = np.arange(6000) % 3 > 0
    found = stored.cosines(rows[0, 0], wanted)
    assert found[wanted] == pytest.approx(rows[wanted] @ rows[0, 0], abs=0.01)


def test_a_large_gallery_switches_by_itself_and_finds_the_same(
    town, tiny_backbone, tmp_path, monkeypatch
):
    options = {
        "street": town / "street.csv",
        "aerial": town / "aerial.csv",
        "model": tiny_backbone(),
    }
    small = Gallery.build(tmp_path / "small", **options)
    monkeypatch.setattr(vectors, "MOST_EXACT", 50)
    large = Gallery.build(tmp_path / "large", **options)
    assert (small.info().search, large.info().search) == ("exact", "approximate")
    photo = town / "photos" / "0003.jpg"
    centre = small.locate(photo).candidates[1].position
    for where in {}, {"near": centre, "within": 80}, {"area": f"{centre} within 80m"}:
        assert large.locate(photo, **where).rows() == small.locate(photo, **where).rows()
    assert large.nearest(centre, "aerial").position.distance_to(centre) < 50
    assert large.nearest(Position(lat=0, lon=0), "street") is None


def test_a_rebuild_leaves_one_file_of_vectors_and_a_cut_one_is_named(
    flat_table, tiny_backbone, town, tmp_path
):
    for rows in slice(4), slice(6):
        gallery = Gallery.build(tmp_path / "g", street=flat_table(rows), model=tiny_backbone())
    [path] = (tmp_path / "g" / "index").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(GalleryError, match="missing or damaged"):
        gallery.locate(town / "photos" / "0003.jpg")
