"""Several photos, collages, videos and the second look."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from crossfix import Gallery, GalleryError, Position, Verdict, choices
from crossfix.encoders.encoder import Encoder
from crossfix.images.panorama import perspective
from crossfix.images.read import read_image


@pytest.fixture(scope="module")
def sure(town, town_gallery):
    """The two photos that are found most surely, at places well apart."""
    ranked = sorted(town_gallery.locate_all(town / "photos"), key=lambda r: -r.best.confidence)
    first = ranked[0]
    return first, next(r for r in ranked if r.best.position.distance_to(first.best.position) > 110)


@pytest.fixture(scope="module")
def close_up(tmp_path_factory):
    pixels = np.random.default_rng(0).integers(0, 255, (12, 16, 3), dtype="u1")
    Image.fromarray(pixels).resize((448, 336)).save(path := tmp_path_factory.mktemp("c") / "c.jpg")
    return path


def is_at(result, other):
    return result.best.position.distance_to(other.best.position) < 25


def test_a_close_up_inherits_the_place_of_its_wide_shot(town_gallery, sure, close_up):
    assert town_gallery.locate(close_up).verdict == Verdict.NO_MATCH
    close, wide = town_gallery.locate_all([close_up, sure[0].photo], together=True)
    assert is_at(close, sure[0]) and is_at(wide, sure[0])
    assert close.verdict == wide.verdict == Verdict.LIKELY
    assert sure[0].photo in close.notes[0]
    assert wide.best.matches and not close.best.matches and close.best.heading is None


def test_photos_that_disagree_are_reported_and_lend_no_place(town_gallery, sure, close_up):
    results = town_gallery.locate_all([sure[0].photo, sure[1].photo, close_up], together=True)
    assert is_at(results[0], sure[0]) and is_at(results[1], sure[1])
    assert results[2].verdict == Verdict.NO_MATCH
    assert all("disagree" in result.notes[-1] for result in results)


def weak_views(town, place, yaws):
    """Views of a place that are too narrow and blurred to be sure of."""
    panorama = read_image(town / "street" / f"{place:04}.jpg")
    return [perspective(panorama, yaw=yaw, fov=40, size=(48, 36)) for yaw in yaws]


def test_distinct_photos_add_up_and_copies_count_once(town, town_gallery):
    def chance(images):
        return town_gallery.locate_all(images, together=True)[0].best.confidence

    views = weak_views(town, 5, [20, 110, 200, 290])
    alone = [result.best.confidence for result in town_gallery.locate_all(views)]
    assert chance(views) > max(alone)
    doubtful = views[np.argmin(alone)]
    copies = [doubtful, doubtful.resize((96, 72)), doubtful.crop((1, 1, 48, 36))]
    assert chance(copies) <= max(map(chance, zip(copies))) + 0.05


def test_a_collage_is_searched_panel_by_panel(town_gallery, sure, close_up):
    collage = Image.new("RGB", (2 * 448 + 12, 336), "white")
    collage.paste(read_image(close_up))
    collage.paste(read_image(sure[0].photo), (460, 0))
    [result] = town_gallery.locate_all([collage])
    assert result.verdict == Verdict.LIKELY and is_at(result, sure[0])
    assert result.crop == pytest.approx((0.5, 0, 1, 1), abs=0.02)
    collage.paste(read_image(sure[1].photo))
    results = town_gallery.locate_all([collage])
    assert [sum(is_at(result, one) for result in results) for one in sure] == [1, 1]


def test_a_compilation_gives_each_place_with_its_frame(town_gallery, sure, close_up, tmp_path, run):
    first, *others = map(read_image, [sure[0].photo, close_up, sure[1].photo])
    first.save(video := tmp_path / "clip.gif", append_images=others, save_all=True, duration=1000)
    assert (
        run("locate", town_gallery.store.folder, video, "--top", 1, "-o", tmp_path / "o.csv")[0]
        == 0
    )
    rows = pd.read_csv(tmp_path / "o.csv").sort_values("frame_s")
    assert rows.frame_s.astype(int).tolist() == [0, 2]
    for row, expected in zip(rows.itertuples(), sure, strict=True):
        assert Position(lat=row.lat, lon=row.lon).distance_to(expected.best.position) < 25
    assert town_gallery.locate(video.read_bytes()).verdict == Verdict.LIKELY


def test_a_table_of_posts_pools_hints_and_keeps_its_columns(town_gallery, sure, close_up, tmp_path):
    far = str(sure[1].best.position)
    pd.DataFrame(
        [
            [close_up, "a", "", "Ana", "x"],
            [close_up, "", "", "Bo", "y"],
            ["missing.jpg", "a", "", "", ""],
            [sure[0].photo, "a", "", "Cy", "z"],
            [sure[0].photo, "b", far, "", ""],
            [sure[0].photo, "c", "somewhere?", "", ""],
        ],
        columns=["Photo", "Post", "Near", "Source", "verdict"],
    ).to_csv(table := tmp_path / "posts.csv", sep=";", index=False)
    results = town_gallery.locate_all(table, within=20, top=1)
    rows = results.to_frame()
    assert rows[["post", "source", "post_verdict"]].head(3).to_numpy().tolist() == [
        ["a", "Ana", "x"],
        ["a", "Cy", "z"],
        ["", "Bo", "y"],
    ]
    assert rows.verdict.tolist() == ["likely", "likely", "no_match", "no_match", "likely"]
    assert "better match" in rows.note[3] and "'near' was not used" in rows.note[4]
    assert len(results.skipped) == 1 and "missing.jpg" in results.skipped[0]


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".kml"])
def test_a_gis_file_has_one_feature_a_photo_and_no_point_for_no_match(
    town_gallery, sure, close_up, tmp_path, run, suffix
):
    import geopandas

    command = "locate", town_gallery.store.folder, sure[0].photo, close_up, "-o"
    run(*command, path := tmp_path / f"one{suffix}")
    found, lost = geopandas.read_file(path).geometry
    assert found.y == pytest.approx(sure[0].best.position.lat, abs=1e-6) and not lost
    run(*command, path := tmp_path / f"all{suffix}", "--top", 3)
    assert geopandas.read_file(path).geometry.notna().sum() == 6


def test_locate_does_not_overwrite_its_table(town_gallery, sure, tmp_path, run):
    (table := tmp_path / "posts.csv").write_text(text := f"photo\n{sure[0].photo}\n")
    code, _, messages = run("locate", town_gallery.store.folder, table, "-o", table)
    assert (code, table.read_text()) == (1, text) and "is an input" in messages


def test_a_second_look_is_only_for_doubtful_photos_and_is_cached(
    town, town_gallery, sure, monkeypatch
):
    monkeypatch.setattr(choices, "THOROUGH_MODEL", choices.DEFAULT_MODEL)  # spares 1.2 GB
    gallery, counts, patches = Gallery.open(town_gallery.store.folder), [], Encoder.patches
    assert not gallery.locate(sure[0].photo, thorough=True).thorough
    assert not gallery.store.cache_folder.exists()

    monkeypatch.setattr("crossfix.locate.confidence.LIKELY", 2)
    monkeypatch.setattr(Encoder, "patches", lambda *a, **k: counts.append(a[2]) or patches(*a, **k))
    result = gallery.locate(sure[0].photo, thorough=True)
    assert result.thorough and is_at(result, sure[0]) and result.best.confidence > 0.9
    assert result.best.matches != sure[0].best.matches
    assert counts.count(256) == 16
    next(gallery.store.cache_folder.rglob("*.npz")).write_bytes(bytes(100))
    assert gallery.locate(sure[0].photo, thorough=True) == result
    assert counts.count(256) == 17, "only the damaged file is made again"


def test_the_papers_recipe_has_no_second_look(flat_table, tiny_backbone, tmp_path, close_up):
    gallery = Gallery.build(
        tmp_path / "g", street=flat_table(), model=tiny_backbone(), recipe="paper"
    )
    with pytest.raises(GalleryError, match="default recipe"):
        gallery.locate(close_up, thorough=True)
