"""The galleries, model, archives and triage files of release f7db190 open whole."""

from pathlib import Path

import pandas as pd
import pytest

from crossfix import Gallery, Position

pytestmark = pytest.mark.usefixtures("stored")


def assert_same_places(gallery, places, contents):
    for photo, expected in places.items():
        found = contents.best_place(gallery, photo)
        assert Position(**found["position"]).distance_to(Position(**expected["position"])) < 10
        assert found | {"position": None} == expected | {"position": None}, photo


@pytest.mark.parametrize("name", ["default", "paper", "adapted"])
def test_a_gallery_opens_locates_and_grows(name, recorded, contents, run):
    expected = recorded["galleries"][name]
    gallery = Gallery.open(name)
    assert contents.gallery_contents(gallery, expected["tables"]) == expected["contents"]
    assert_same_places(gallery, expected["places"], contents)

    status, _, errors = run("gallery", "build", name, "--street", "pictures/more.csv")
    assert status == 0, errors
    gallery = Gallery.open(name)
    grown = contents.gallery_contents(gallery, expected["tables"])
    assert int(grown["street_images"]) == int(expected["contents"]["street_images"]) + 1
    for field in "images", "recipe", "training", "aerial_tiles":
        assert grown[field] == expected["contents"][field]
    assert_same_places(gallery, expected["places"], contents)
    assert contents.best_place(gallery, "pictures/repost-15.jpg")["street"] == "photo-15.jpg"


def test_a_trained_model_still_knows_its_training_pairs(recorded, contents):
    """The untrained backbone gets these pairs wrong, so the aerial head must be in use."""
    gallery = Gallery.build("new", aerial="pictures/aerial.csv", model="model")
    assert gallery.info().training == recorded["model"]["training"]
    assert_same_places(gallery, recorded["model"]["places"], contents)

    gallery = Gallery.build("new", street="pictures/flat.csv")
    assert contents.best_place(gallery, "pictures/repost-2.jpg")["street"] == "photo-2.jpg"


@pytest.mark.parametrize("suffix", ["parquet", "csv", "geojson", "gpkg"])
def test_an_archive_keeps_every_record_through_an_update(
    suffix, recorded, contents, known_parts, run
):
    archive = f"archives/archive.{suffix}"
    expected = recorded["archives"][archive]
    assert known_parts(contents.archive_records(archive), expected) == expected

    Path("new.csv").write_text("id,lat,lon\nsynthetic-new,35.6,-82.55\n")
    status, _, errors = run("archive", "import", archive, "new.csv", "-o", archive)
    assert status == 0, errors
    *kept, added = known_parts(contents.archive_records(archive), expected)
    assert kept == expected
    assert (added["id"], added["state"]) == ("synthetic-new", "NC")


def test_importing_the_same_export_again_adds_no_record(recorded, contents, run):
    archive = "archives/archive.parquet"
    status, _, errors = run("archive", "import", archive, "archives/export.csv", "-o", archive)
    assert status == 0, errors
    ids = sorted(record["id"] for record in contents.archive_records(archive))
    assert ids == sorted(record["id"] for record in recorded["archives"][archive])


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_a_triage_file_still_recognises_reposts(suffix, recorded, tiny_siglip, run):
    photos = [f"pictures/{name}.jpg" for name in ("repost-1", "repost-2", "photo-3", "photo-9")]
    options = "--earlier", f"triage.{suffix}", "--model", tiny_siglip, "-o", "new.csv"
    status, _, errors = run("triage", *photos, *options)
    assert status == 0, errors
    originals = pd.read_csv("new.csv")["duplicate_of"].fillna("").tolist()
    assert originals == [*recorded["triage"]["photos"], ""]
