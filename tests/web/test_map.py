"""An activation whose gallery has a map, and no imagery."""

import io
from dataclasses import replace

import pytest
from PIL import Image

from crossfix import Gallery
from crossfix.web.activations.galleries import doubt_about, problems

TILE = "map/15/7918/11915.png"  # the middle of Ashford


@pytest.fixture(scope="module")
def mapped(map_town, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mapped")
    return Gallery.build(folder / "gallery", map=map_town.write(folder / "towns.osm"))


@pytest.fixture
def map_app(app, mapped):
    app.edit(gallery=str(mapped.store.folder))
    return app


def test_tiles_are_drawn_for_those_who_may_see_the_activation(map_app):
    viewer = map_app.client("vera")
    assert "/map/{z}/{x}/{y}.png" in viewer.get(map_app.url()).text
    tile = Image.open(io.BytesIO(viewer.get(map_app.url(TILE)).content))
    assert tile.size == (768, 768) and len(tile.getcolors(2**18)) > 50
    assert map_app.client().get(map_app.url(TILE)).status_code == 302
    for missing in "map/3/8/0.png", f"map/{10**30}/0/0.png":
        assert viewer.get(map_app.url(missing)).status_code == 404
    assert viewer.get(map_app.url("coverage/")).json()["features"] == []


def test_a_caption_gives_candidates_with_a_place(map_app, map_town):
    photo = map_app.opened(caption="Water over the road at 14th and U")
    first = map_app.status(photo)["candidates"][0]
    assert (first["basis"], first["quotes"]) == ("words", ["14th and U"])
    assert "14th St NW" in first["place"]
    assert map_app.status(map_app.opened(caption="wow"))["candidates"] == []
    assert problems(map_app.activation) == []
    assert doubt_about(map_app.activation, map_town.at(400, 200)) == ""


def test_text_in_a_picture_is_not_stored_where_a_blur_would_miss_it(map_app, monkeypatch):
    locate = Gallery.locate

    def reading_a_sign(self, photo, *, caption, **options):
        result = locate(self, photo, caption="14th and U", **options)
        return replace(result, notes=["The words “14th and U”, “flooded” point to another place."])

    monkeypatch.setattr(Gallery, "locate", reading_a_sign)
    status = map_app.status(map_app.opened(caption="flooded"))
    assert status["candidates"][0]["quotes"] == ["[text in the picture]"]
    assert status["notes"] == [
        "The words “[text in the picture]”, “flooded” point to another place."
    ]


def test_exports_name_a_place_no_more_exactly_than_its_precision(map_app, map_town):
    for precision in "Street", "City":
        map_app.approved(position=map_town.at(300, 800), precision=precision)
    feed = map_app.client("vera").get(map_app.url("feed.geojson", api=True)).json()
    street, city = (feature["properties"]["place"] for feature in feed["features"])
    assert (street.startswith("Martin Luther King"), city) == (True, "Ashford")
    assert street in map_app.client("vera").get(map_app.url("records.csv", api=True)).text
