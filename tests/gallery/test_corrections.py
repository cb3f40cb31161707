"""A gallery notices damage, mends it, and forgets images that were changed or withdrawn."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

from crossfix import Gallery, GalleryError, report_progress
from crossfix.gallery import vectors
from crossfix.gallery.store import DATABASE, Store


@pytest.fixture
def source(town, tmp_path):
    """A folder with six of the town's photos, and a table that lists them."""
    table = pd.read_csv(town / "photos.csv").head(6)[["image", "lat", "lon"]]
    (folder := tmp_path / "source" / "photos").mkdir(parents=True)
    for name in table.image:
        shutil.copy(town / name, folder)
    table.to_csv(folder.parent / "street.csv", index=False)
    return folder.parent


@pytest.fixture
def build(source, tmp_path, tiny_backbone):
    def run(street=source / "street.csv", **options):
        return Gallery.build(tmp_path / "g", street=street, model=tiny_backbone(), **options)

    return run


def first(source):
    return source / "photos" / "0000.jpg"


def keys(gallery):
    return {image.source: image.key for image in gallery.store.references()}


def everything_stored(gallery):
    files = [path for path in gallery.store.folder.rglob("*") if path.is_file()]
    return b"".join(str(path).encode() + path.read_bytes() for path in files)


def zero_tail(data):
    return data[: len(data) // 2].ljust(len(data), b"\0")


def zero_middle(data):
    third = len(data) // 3
    return data[:third] + bytes(third) + data[2 * third :]


DAMAGE = {
    "zero tail": lambda path: path.write_bytes(zero_tail(path.read_bytes())),
    "zero middle": lambda path: path.write_bytes(zero_middle(path.read_bytes())),
    "garbage": lambda path: path.write_bytes(np.random.default_rng(0).bytes(path.stat().st_size)),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "missing": lambda path: path.unlink(),
}
each_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


@each_damage
@pytest.mark.parametrize("suffix", [".int8", ".faiss"])
def test_a_damaged_index_is_refused_and_mended(build, source, town, monkeypatch, damage, suffix):
    if suffix == ".faiss":
        monkeypatch.setattr(vectors, "MOST_EXACT", 10)
        pd.read_csv(town / "street.csv").head(3).assign(
            image=lambda table: [town / name for name in table.image]
        ).to_csv(source / "street.csv")
    folder = build().store.folder
    before = Gallery.open(folder).locate(first(source)).rows()
    damage(next(folder.glob(f"index/*{suffix}")))
    with pytest.raises(GalleryError, match="missing or damaged: run its build again"):
        Gallery.open(folder).locate(first(source))
    assert build().locate(first(source)).rows() == before


@pytest.mark.parametrize(
    ("table", "column", "which"),
    [
        ("views", "features", "id = 2"),
        ("arrays", "data", "bundle = 'vlad'"),
        ("arrays", "data", "bundle = 'codebook'"),
    ],
)
def test_damaged_features_are_refused_and_mended(build, source, table, column, which):
    folder = build().store.folder
    before = Gallery.open(folder).locate(first(source)).rows()
    with closing(sqlite3.connect(folder / DATABASE)) as database, database:
        database.create_function("zero_tail", 1, zero_tail)
        database.execute(f"UPDATE {table} SET {column} = zero_tail({column}) WHERE {which}")
    with pytest.raises(GalleryError, match="missing or damaged"):
        Gallery.open(folder).locate(first(source))
    assert build().locate(first(source)).rows() == before


@each_damage
def test_a_damaged_copy_is_made_again(build, damage):
    gallery = build()
    whole = (path := gallery.image_path(keys(gallery)["photos/0001.jpg"])).read_bytes()
    damage(path)
    build()
    assert path.read_bytes() == whole


def test_a_lost_copy_whose_source_is_not_given_is_named_until_it_is_withdrawn(build, source):
    gallery = build()
    gallery.image_path(keys(gallery)["photos/0001.jpg"]).unlink()
    pd.read_csv(source / "street.csv").drop(1).to_csv(source / "street.csv")
    with pytest.raises(GalleryError, match=r"lost its copies of 1 images, such as photos/0001"):
        build()
    gallery.remove("photos/0001.jpg")
    assert build().info().street_images == 5


def blur(path):
    Image.open(path).filter(ImageFilter.GaussianBlur(8)).save(path)


@pytest.mark.parametrize("change", ["blurred", "other picture", "blurred and moved", "corrected"])
def test_a_changed_image_replaces_its_old_copy(build, source, town, change):
    gallery = build()
    old = keys(gallery)["photos/0000.jpg"]
    [features] = gallery.store._rows("SELECT features FROM views WHERE key = ?", old)[0]
    assert features[-500:] in everything_stored(gallery)
    blur(first(source))
    if change == "other picture":
        shutil.copy(town / "photos" / "0009.jpg", first(source))
    elif change == "blurred and moved":
        source = source.rename(source.with_name("elsewhere"))
    elif change == "corrected":
        table = pd.read_csv(source / "street.csv")
        table.assign(lat=table.lat + 0.001).to_csv(source / "street.csv")
    gallery = build(source / "street.csv")
    assert gallery.info().views == 6
    assert gallery.locate(first(source)).best.reference.source == "photos/0000.jpg"
    assert old.encode() not in everything_stored(gallery)
    assert features[-500:] not in everything_stored(gallery)


@pytest.mark.parametrize("shared_with_old", ["name and position", "file"])
def test_another_picture_that_only_shares_a_name_replaces_nothing(
    build, source, town, shared_with_old
):
    before = set(keys(build()).values())
    table = pd.read_csv(source / "street.csv").head(1)
    if shared_with_old == "file":
        table["lat"] += 0.01
    else:
        source = shutil.copytree(source, source.with_name("after"))
    shutil.copy(town / "photos" / "0009.jpg", first(source))
    table.to_csv(source / "street.csv")
    assert before < {image.key for image in build(source / "street.csv").store.references()}


@pytest.mark.parametrize("by", ["reference", "file name", "path", "area"])
def test_a_removed_image_leaves_nothing_behind(build, source, run, by):
    gallery = build()
    image = next(image for image in gallery.store.references() if "0000" in image.source)
    (cached := gallery.store.cache_folder / "model" / image.key[:2]).mkdir(parents=True)
    (cached / f"{image.key}-45.npy").touch()
    named = {
        "reference": [image.source],
        "file name": ["0000.jpg"],
        "path": [first(source)],
        "area": ["--area", f"{image.lat},{image.lon},2m"],
    }
    code, printed, _ = run("gallery", "remove", gallery.store.folder, *named[by])
    assert code == 0 and printed.split()[-1] == image.source
    assert gallery.changed()
    gallery = Gallery.open(gallery.store.folder)
    assert gallery.info().street_images == 5 and not gallery.changed()
    assert image not in [found.reference for found in gallery.locate(first(source)).candidates]
    assert image.key.encode() not in everything_stored(gallery)


@pytest.mark.parametrize(
    ("names", "area", "cause"),
    [
        (["0000.jpg", "nothing.jpg"], None, "no image nothing.jpg"),
        (["other/0000.jpg"], None, "no image other/0000.jpg"),
        ([], None, "Nothing was named"),
        ([], "10,10,1km", "no imagery in that area"),
        ([f"000{at}.jpg" for at in range(6)], None, "every image"),
    ],
)
def test_a_removal_that_is_unclear_removes_nothing(build, names, area, cause):
    gallery = build()
    with pytest.raises(GalleryError, match=cause):
        gallery.remove(names, area=area)
    assert gallery.info().street_images == 6


def test_files_of_a_removal_that_was_killed_go_with_the_next_build(build, source, monkeypatch):
    gallery = build()
    copy = gallery.image_path(keys(gallery)["photos/0000.jpg"])
    with monkeypatch.context() as patch:
        patch.setattr(Store, "delete_withdrawn_files", lambda _: None)
        gallery.remove("0000.jpg")
    assert copy.exists()
    pd.read_csv(source / "street.csv").drop(0).to_csv(source / "street.csv")
    build()
    assert not copy.exists()


def test_a_build_reports_its_progress_to_a_callback(build):
    steps = []
    with report_progress(steps.append):
        build()
    counts = [(step.done, step.total) for step in steps if step.task == "Street images"]
    assert counts == [(done, 6) for done in range(1, 7)]
