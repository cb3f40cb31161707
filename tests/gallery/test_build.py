import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock
from PIL import Image

from crossfix import Gallery
from crossfix.encoders.encoder import Encoder
from crossfix.errors import GalleryError
from crossfix.gallery import indexing
from crossfix.gallery.store import DATABASE, Store


@pytest.fixture
def build(tmp_path, tiny_backbone):
    return lambda street, **options: Gallery.build(
        tmp_path / "gallery", street=street, **{"model": tiny_backbone()} | options
    )


@pytest.fixture
def encoded(monkeypatch):
    """Grows by one for each view that is encoded."""
    calls, patches = [], Encoder.patches
    monkeypatch.setattr(Encoder, "patches", lambda *given: calls.append(1) or patches(*given))
    return calls


@pytest.mark.parametrize("family", ["dinov2", "dinov3_vit"])
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_three_images_are_enough(build, flat_table, tiny_backbone, family, recipe):
    table = flat_table([0, 5, 11])
    gallery = build(table, model=tiny_backbone(family), recipe=recipe)
    for row in pd.read_csv(table).itertuples():
        assert gallery.locate(row.image).best.reference.source == row.image


def test_two_images_are_refused(build, flat_table):
    with pytest.raises(GalleryError, match="needs 3"):
        build(flat_table([0, 1]))


def test_building_again_encodes_only_what_is_new(build, flat_table, encoded):
    build(flat_table(slice(8)))
    assert build(flat_table(slice(8))).info().views == len(encoded) == 8
    assert build(flat_table(slice(6, 12))).info().views == len(encoded) == 12


def test_a_gallery_that_has_doubled_forgets_its_first_compressor(
    build, flat_table, tmp_path, tiny_backbone
):
    build(flat_table(slice(3)))
    grown = build(flat_table())
    at_once = Gallery.build(tmp_path / "other", street=flat_table(), model=tiny_backbone())
    photo = pd.read_csv(flat_table()).image[4]
    assert grown.locate(photo).rows() == at_once.locate(photo).rows()
    assert len(grown.store._rows("SELECT id FROM views")) == 12


def test_a_corrected_position_replaces_the_old_one(build, flat_table):
    build(flat_table(slice(4)))
    references = build(flat_table([0], lat=27.5, credit="Ana")).store.references()
    assert len(references) == 4
    assert [one.credit for one in references if one.lat == 27.5] == ["Ana"]


def test_it_works_after_a_move_without_its_sources(
    build, flat_table, tiny_backbone, town, tmp_path, monkeypatch
):
    shutil.copytree(tiny_backbone(), tmp_path / "model")
    photo = town / "photos" / "0002.jpg"
    before = build(flat_table(), model=tmp_path / "model").locate(photo).rows()
    shutil.rmtree(tmp_path / "model")
    (tmp_path / "gallery").rename(moved := tmp_path / "moved #1?")
    monkeypatch.setenv("CROSSFIX_CACHE", str(tmp_path / "empty cache"))
    assert Gallery.open(moved).locate(photo).rows() == before


def test_a_killed_build_does_not_open_and_resumes(town, tmp_path, encoded, town_gallery):
    folder, street = tmp_path / "gallery", pd.read_csv(town / "street.csv").head(5)
    street["image"] = [town / name for name in street.image]
    street.to_csv(table := tmp_path / "street.csv", index=False)
    script = (
        "import sys, time; from crossfix import Gallery; from crossfix.gallery import indexing;"
        "indexing._SAVE_EVERY = 0; indexing.VIEWS_FOR_COMPRESSOR = 8;"
        "Gallery.build(sys.argv[1], street=sys.argv[2])"
    )
    with subprocess.Popen([sys.executable, "-c", script, folder, table]) as process:
        while process.poll() is None and _saved_views(folder) < 16:
            time.sleep(0.05)
        process.kill()
    saved = _saved_views(folder)
    with pytest.raises(GalleryError, match="unfinished"):
        Gallery.open(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(indexing, "VIEWS_FOR_COMPRESSOR", 8)
        assert Gallery.build(folder, street=table).info().views == 40
    assert 0 < len(encoded) == 40 - saved < 40


def _saved_views(folder):
    try:
        return len(Store(folder)._rows("SELECT id FROM views"))
    except GalleryError:
        return 0


def test_an_interrupted_addition_leaves_the_earlier_gallery(
    build, flat_table, town, monkeypatch, caplog
):
    gallery = build(flat_table(slice(4)))
    before = gallery.locate(photo := town / "photos" / "0002.jpg").rows()

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Store, "publish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        build(flat_table())
    assert Gallery.open(gallery.store.folder).locate(photo).rows() == before
    assert "unfinished" in caplog.text


def test_an_unreadable_image_is_named_and_the_rest_keep_their_places(
    build, flat_table, tmp_path, caplog
):
    table = pd.read_csv(flat_table())
    whole = Path(table.image[1]).read_bytes()
    (tmp_path / "cut.jpg").write_bytes(whole[:3000])
    gallery = build(flat_table(image=[table.image[0], "cut.jpg", *table.image[2:]]))
    assert "cut.jpg skipped" in caplog.text
    kept = table.drop(1)
    assert {one.source: one.lat for one in gallery.store.references()} == dict(
        zip(kept.image, kept.lat, strict=True)
    )


def test_cut_panoramas_become_views_and_a_column_can_overrule(build, flat_table, town, tmp_path):
    names = [tmp_path / f"{at}.jpg" for at in range(3)]
    for at, name in enumerate(names):
        Image.open(town / "street" / f"{at:04}.jpg").crop((0, 160, 1024, 346)).save(name)
    gallery = build(flat_table(slice(3), image=names, panorama=["", "", "No"]))
    assert gallery.info().views == 8 + 8 + 1


def test_another_model_or_recipe_is_refused(build, flat_table, tiny_backbone):
    build(flat_table())
    for other in {"model": tiny_backbone(seed=1)}, {"recipe": "paper"}:
        with pytest.raises(GalleryError, match="name a new folder"):
            build(flat_table(), **other)


def test_a_folder_of_other_files_is_left_alone(flat_table, tmp_path):
    table = flat_table()
    with pytest.raises(GalleryError, match="no gallery"):
        Gallery.build(tmp_path, street=table)
    assert list(tmp_path.iterdir()) == [table]


def test_two_builds_do_not_run_at_once(build, flat_table):
    folder = build(flat_table()).store.folder
    with FileLock(folder / ".lock"), pytest.raises(GalleryError, match="another process"):
        build(flat_table())


def test_a_later_format_is_refused(build, flat_table):
    folder = build(flat_table()).store.folder
    database = sqlite3.connect(folder / DATABASE)
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(GalleryError, match="format 99"):
        Gallery.open(folder)


def test_a_view_takes_under_8_kb(town_gallery):
    assert 4000 < town_gallery.info().bytes_per_view < 8000
