import shutil

import pytest
from PIL import Image

from crossfix import Gallery, GalleryError, MapError


def test_a_gallery_of_a_map_alone(run, map_town, tmp_path):
    source = map_town.write(tmp_path / "towns.osm")
    code, output, _ = run("gallery", "build", tmp_path / "gallery", "--map", source)
    assert not code
    assert "12 street names" in output
    assert "OpenStreetMap contributors" in output
    assert not run("gallery", "info", tmp_path / "gallery")[0]
    assert not run("gallery", "info", tmp_path / "gallery", "-o", tmp_path / "map.png")[0]
    assert Image.open(tmp_path / "map.png").width > 500
    with pytest.raises(GalleryError, match="no imagery"):
        Gallery.open(tmp_path / "gallery").remove(area="Ashford")


def test_a_download_covers_the_imagery_and_is_not_kept(
    town_gallery, map_town, tmp_path, monkeypatch
):
    folder, centre = tmp_path / "gallery", town_gallery.info().centre

    def download(area, downloads):
        assert area.contains(centre.lat, centre.lon)
        assert not area.contains(centre.lat + 0.1, centre.lon)
        downloads.mkdir()
        return map_town.write(downloads / "towns.osm", centre)

    monkeypatch.setattr("crossfix.osm.download.download_map", download)
    before = Gallery.open(shutil.copytree(town_gallery.store.folder, folder))
    after = Gallery.build(folder, map="osm")
    assert before.changed()
    assert after.info().street_images == town_gallery.info().street_images
    assert after.gazetteer.entries("ashford")
    assert not after.gazetteer.entries("brookvale")  # which lies outside the area
    assert not list(folder.rglob("*.osm"))


def test_a_download_needs_an_area(tmp_path):
    with pytest.raises(MapError, match="give --area"):
        Gallery.build(tmp_path / "gallery", map="osm")


def test_imagery_is_chosen_by_a_name_on_the_map(map_town, flat_table, tmp_path):
    spots = [map_town.at(east, 0) for east in (0, 100, 200, 20_000)]
    table = flat_table(slice(4), lat=[p.lat for p in spots], lon=[p.lon for p in spots])
    Gallery.build(tmp_path / "gallery", map=map_town.write(tmp_path / "towns.osm"))
    plan = Gallery.plan(tmp_path / "gallery", street=table, area="Ashford")
    assert len(plan.street) == 3
