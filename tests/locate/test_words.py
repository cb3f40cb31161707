"""Words in the pipeline: on a map alone, and together with the synthetic town's imagery."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape

import geopandas as gpd
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageFont

from crossfix import CrossfixError, Gallery, GalleryError, MapError, Position
from crossfix.locate.query import Media, Query

JUNCTION = "Water over the road at 14th and U"


@pytest.fixture(scope="module")
def mapped(map_town, tmp_path_factory):
    """A gallery with a map and no imagery."""
    folder = tmp_path_factory.mktemp("mapped")
    return Gallery.build(folder / "gallery", map=map_town.write(folder / "towns.osm"))


@pytest.fixture(scope="module")
def photo(town):
    row = pd.read_csv(town / "photos.csv").iloc[3]
    return town / row.image, Position(lat=row.lat, lon=row.lon)


@pytest.fixture(scope="module")
def both(town_gallery, photo, map_town, tmp_path_factory):
    """The town's imagery, with a map on which `photo` was taken at 14th and U."""
    folder = tmp_path_factory.mktemp("both")
    shutil.copytree(town_gallery.store.folder, folder / "gallery")
    extract = map_town.write(folder / "towns.osm", map_town.at(-400, -200, photo[1]))
    return Gallery.build(folder / "gallery", map=extract)


def table(folder, **columns):
    pd.DataFrame(columns).to_csv(folder / "posts.csv", index=False)
    return folder / "posts.csv"


def test_a_caption_alone_is_located_named_and_quoted(mapped, map_town):
    result = mapped.locate(caption=JUNCTION)
    best = result.best
    assert best.position.distance_to(map_town.at(400, 200)) < min(20, best.radius_m)
    assert (best.basis, best.verdict, best.quotes) == ("words", "review", ["14th and U"])
    assert best.place in ("14th St NW at U St NW, Ashford", "U St NW at 14th St NW, Ashford")
    assert sum(candidate.confidence for candidate in result.candidates) <= 1


def test_the_command_takes_a_caption_without_a_photo(mapped, run):
    code, out, _ = run("locate", mapped.store.folder, "--caption", JUNCTION)
    assert not code and "review" in out and "St NW, Ashford" in out
    code, out, _ = run("locate", mapped.store.folder, "--caption", "so much water")
    assert not code and "no_match" in out and "name no place" in out
    code, _, error = run("locate", mapped.store.folder)
    assert code and "give --caption" in error


def test_a_result_without_candidates_says_so(mapped):
    result = mapped.locate(caption="please help")
    assert (result.verdict, result.candidates) == ("no_match", [])
    with pytest.raises(CrossfixError, match="no candidate"):
        _ = result.best


def test_every_row_of_a_table_gets_a_feature_with_its_columns(mapped, tmp_path):
    captions = [JUNCTION, "please help", "", "=1+1"]
    posts = table(tmp_path, caption=captions, source=list("abcd"), lat=list("1234"))
    mapped.locate_all(posts).save(tmp_path / "out.gpkg")
    saved = gpd.read_file(tmp_path / "out.gpkg")
    assert saved.verdict.tolist() == ["review", "no_match", "no_match", "no_match"]
    assert saved.geometry.isna().tolist() == [False, True, True, True]
    assert (saved.source.tolist(), saved.post_lat.tolist()) == (list("abcd"), list("1234"))


def test_a_comma_does_not_cut_a_caption_in_a_plain_list(mapped, tmp_path):
    (tmp_path / "list.csv").write_text("caption\nhelp\nMain St and Mill Rd, Brookvale\n")
    assert "Brookvale" in mapped.locate_all(tmp_path / "list.csv")[1].best.place


def test_a_terminal_that_lacks_a_character_still_shows_the_result(mapped):
    command = [sys.executable, "-m", "crossfix", "locate", mapped.store.folder, "--caption"]
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"review" in subprocess.check_output([*command, f"🌊 {JUNCTION}"], env=narrow)


def test_the_captions_of_one_post_narrow_each_other(mapped, map_town, tmp_path):
    captions = ["Main St and Mill Rd is flooded", "This is in Brookvale"]
    results = mapped.locate_all(table(tmp_path, caption=captions, post=[7, 7]))
    assert [result.caption for result in results] == captions
    assert all(one.best.position.distance_to(map_town.at(20_200, 0)) < 20 for one in results)


def test_a_hint_may_be_a_name_and_limits_the_words(mapped, map_town, tmp_path):
    caption, towns = "Main St and Mill Rd", {"Brookvale": 20_200, "Juniper Park": 800}
    for name, east in towns.items():
        found = mapped.locate(caption=caption, near=name).candidates
        assert found[0].position.distance_to(map_town.at(east, 0)) < 20
        assert all(one.position.distance_to(found[0].position) < 5000 for one in found)
    with pytest.raises(MapError, match="several places"):
        mapped.locate(caption=caption, near="Mill Road")
    with pytest.raises(GalleryError, match="does not reach"):
        mapped.locate(caption=caption, near="10, 10")
    near, unknown = mapped.locate_all(table(tmp_path, caption=caption, near=["Brookvale", "Oz"]))
    assert "Brookvale" in near.best.place and "was not used" in unknown.notes[0]


def test_a_row_whose_photo_is_missing_is_still_located_by_its_words(mapped, tmp_path):
    results = mapped.locate_all(table(tmp_path, photo=["gone.jpg"], caption=[JUNCTION]))
    assert (results[0].photo, results[0].verdict) == ("gone.jpg", "review")
    assert "gone.jpg" in results.skipped[0]


def test_the_text_in_a_picture_is_a_clue(mapped, map_town):
    picture = Image.new("RGB", (720, 540), "white")
    ImageDraw.Draw(picture).text((30, 200), JUNCTION, "black", ImageFont.load_default(34))
    assert mapped.locate(picture).best.position.distance_to(map_town.at(400, 200)) < 20


def test_a_strong_match_stands_whatever_the_words_say(both, town_gallery, photo):
    alone = town_gallery.locate(photo[0]).best
    agreeing = both.locate(photo[0], caption=JUNCTION)
    lying = both.locate(photo[0], caption="Main St and Mill Rd in Brookvale")
    assert alone.verdict == agreeing.verdict == lying.verdict == "likely"
    assert (agreeing.best.basis, agreeing.notes) == ("street+words", [])
    assert replace(lying.best, place="") == replace(alone, quotes=[])
    assert "point to another place" in lying.notes[0]
    assert lying.candidates[1].basis == "words"
    assert sum(candidate.confidence for candidate in lying.candidates) <= 1


def test_words_raise_a_doubtful_match_but_not_to_likely(both, photo):
    query = Query([Media.read(photo[0])], captions=["U Street NW is flooded"])
    [answer] = both.locator.locate(query, top=5)
    # Every other view is made to match nearly as well as the best one.
    logits = answer.evidence.logits
    doubtful = replace(answer.evidence, logits=logits.clip(min=logits.max() - 1))
    alone = both.locator.candidates(doubtful, 5)[0]
    raised = both.locator.candidates(doubtful, 5, words=answer.words)[0]
    assert alone.confidence < raised.confidence < 0.9
    assert raised.basis == "street+words"


def test_a_camera_position_that_contradicts_the_words_is_noted(mapped, map_town):
    def notes(east, north):
        media = replace(
            Media.read(Image.new("RGB", (64, 64))), camera_position=map_town.at(east, north)
        )
        return " ".join(
            mapped.locator.locate(Query([media], captions=[JUNCTION]), 1)[0].result.notes
        )

    assert "from the camera's GPS" in notes(20_000, 0)
    assert "GPS" not in notes(420, 210)


def test_without_a_map_a_caption_changes_nothing(town_gallery, photo, caplog):
    plain, captioned = (
        town_gallery.locate(photo[0]),
        town_gallery.locate(photo[0], caption=JUNCTION),
    )
    assert plain.candidates == captioned.candidates and "no map" in caplog.text
    with pytest.raises(GalleryError, match="no map"):
        town_gallery.locate(caption=JUNCTION)


def test_a_gallery_without_a_map_loads_nothing_for_words(town_gallery, photo):
    code = "import crossfix, sys; crossfix.Gallery.open(sys.argv[1]).locate(sys.argv[2])"
    command = [sys.executable, "-c", f"{code}; print(*sys.modules)"]
    loaded = subprocess.check_output([*command, town_gallery.store.folder, photo[0]], text=True)
    assert not {"rapidocr", "rapidfuzz", "shapely", "scipy", "pandas"} & set(loaded.split())


def test_posts_are_evaluated_by_words_by_pixels_and_by_both(both, photo, map_town, tmp_path):
    path, at = photo
    posts = table(tmp_path, photo=[path, ""], caption=["wow", JUNCTION], lat=at.lat, lon=at.lon)
    evaluation = both.evaluate(posts)
    ranks = evaluation.photos.fillna({"rank": 0}).groupby("system", sort=False)["rank"].agg(list)
    assert ranks.to_dict() == {"words": [0, 1], "pixels": [1, 0], "both": [1, 1]}


def test_captions_are_evaluated_on_a_map_alone(mapped, map_town, tmp_path, run):
    at = map_town.at(400, 200)
    posts = table(tmp_path, caption=[JUNCTION, "wow"], lat=at.lat, lon=at.lon)
    code, out, _ = run("evaluate", mapped.store.folder, posts, "-o", tmp_path / "scores.csv")
    assert not code and "within radius_m for 100" in out
    assert pd.read_csv(tmp_path / "scores.csv")["R@1"].tolist() == [50]


def test_the_page_draws_the_map_and_keeps_words_as_text(mapped, map_town, tmp_path):
    captions = ["nothing <b id=x>", JUNCTION, f"Fire at {map_town.HOSTILE} on St Mary's Lane"]
    mapped.locate_all(table(tmp_path, caption=captions)).save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<b id" not in page
    assert page.count(" drawn picture-") == 3  # the overview, and each of two posts
    assert '<q class="quote">14th and U</q>' in page
    assert unescape(page).index(JUNCTION) < unescape(page).index(captions[0])
