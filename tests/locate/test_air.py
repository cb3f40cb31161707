"""Photos from the air, on synthetic ground with a tiny backbone, and on real drone photos."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image
from rasterio.transform import Affine
from threadpoolctl import threadpool_limits

from crossfix import Gallery, GalleryError, OutputError, Position
from crossfix.geo import offset
from crossfix.locate import air
from crossfix.locate.query import Media, Photo, Query
from crossfix.matching import poses
from crossfix.matching.alignment import Alignment

HERE = Position(lat=48.2, lon=16.4)
SIDE = 600  # metres, and pixels
SIZE = 400, 300


def at(east, north):
    lat, lon = offset(HERE.lat, HERE.lon, east, north)
    return Position(lat=lat, lon=lon)


def landscape(seed):
    """Patches of colour about 20 m wide."""
    coarse = np.random.default_rng(seed).uniform(30, 240, (SIDE // 18, SIDE // 18, 3))
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC).clip(20, 255)


def write_raster(path, seed):
    where = {
        "crs": f"+proj=aeqd +lat_0={HERE.lat} +lon_0={HERE.lon} +datum=WGS84",
        "transform": Affine(1, 0, -SIDE / 2, 0, -1, SIDE / 2),
    }
    with rasterio.open(path, "w", "GTiff", SIDE, SIDE, 3, dtype="uint8", **where) as file:
        file.write(np.moveaxis(landscape(seed), -1, 0).astype(np.uint8))
    return path


def photo(east=0, north=0, heading=70, tilt=20, width=180, seed=0):
    camera = poses.pose(heading, width * 0.75**0.5, tilt, SIDE / 2 + east, SIDE / 2 - north)
    to_photo = np.linalg.inv(poses.homography(camera) @ poses.from_pixels(SIZE))
    return Image.fromarray(poses.warp(landscape(seed).astype(np.uint8), to_photo, SIZE))


@pytest.fixture(scope="module")
def build(tiny_backbone):
    def run(folder, raster):
        options = {"ground_size": 200, "model": tiny_backbone(), "runtime": "float32"}
        return Gallery.build(folder, aerial=raster, **options)

    return run


@pytest.fixture(scope="module")
def raster(tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("imagery") / "flight_20200501.tif", 0)


@pytest.fixture(scope="module")
def gallery(build, raster, tmp_path_factory):
    with threadpool_limits(1):  # on tiny networks, further threads only spin
        return build(tmp_path_factory.mktemp("air") / "gallery", raster)


@pytest.fixture
def copy(gallery, tmp_path):
    shutil.copytree(gallery.store.folder, tmp_path / "copy")
    return Gallery.open(tmp_path / "copy", runtime="float32")


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    """A search that finds nothing ends after one pass, which saves seconds."""
    monkeypatch.setattr(air, "_PASSES", air._PASSES[:1])
    monkeypatch.setattr(air, "_FULL_LOOK", air.Effort(scored=150, refined=6, verified=2))


@pytest.fixture(autouse=True)
def any_look(monkeypatch, request):
    """A random backbone cannot tell the air from the ground."""
    if "shared" not in request.fixturenames:
        monkeypatch.setattr(air.AirSearch, "resemblance", lambda *_: 1)


def likeness(first, second):
    return np.corrcoef([np.ravel(image.resize((40, 30))) for image in (first, second)])[0, 1]


@pytest.mark.parametrize(("heading", "tilt", "width"), [(70, 25, 180), (200, 40, 160), (0, 0, 380)])
def test_the_pose_is_recovered(gallery, heading, tilt, width):
    result = gallery.locate(image := photo(40, -30, heading, tilt, width))
    best = result.best
    assert (best.verdict, best.basis) == ("likely", "aerial")
    assert best.position.distance_to(at(40, -30)) < best.radius_m < 20
    assert abs((best.heading - heading + 180) % 360 - 180) < 6
    assert best.footprint.tilt == pytest.approx(tilt, abs=10)
    assert best.footprint.width_m == pytest.approx(width, rel=0.1)
    assert sum(candidate.confidence for candidate in result.candidates) <= 1
    [view] = gallery.aerial_views(best)
    assert likeness(view.image, image) > 0.8


def test_other_ground_is_not_found(gallery):
    assert gallery.locate(photo(seed=5)).verdict != "likely"
    assert gallery.locate(Image.new("RGB", SIZE, "navy")).verdict == "no_match"


def test_repeated_ground_is_not_likely_however_well_it_fits():
    def evidence(*scores, km2=1):
        fits = [Alignment(poses.pose(), score, chance=0.2) for score in scores]
        return air.AirEvidence([air.Placement(None, fit) for fit in fits], km2)

    assert evidence(5, 1, 0.9).confidence > 0.99
    twins = evidence(5, 4.6, 0.9).confidences()
    assert 0.9 > twins[0] > twins[1] > 0.2
    assert sum(twins) <= 1
    assert evidence(1.5, km2=2000).confidence < evidence(1.5).confidence
    assert evidence(1.5, km2=0.01).confidence == evidence(1.5).confidence


def test_a_hint_limits_the_candidates_and_a_match_outside_it_is_named(gallery):
    image = photo(100, 100)
    assert gallery.locate(image, near=at(100, 100), within=80).verdict == "likely"
    missed = gallery.locate(image, near=at(-150, -150), within=80)
    assert missed.verdict == "no_match"
    assert all(one.position.distance_to(at(-150, -150)) < 160 for one in missed.candidates)
    assert any("from the air" in note and "outside" in note for note in missed.notes)


def test_hidden_rows_hide_their_ground(gallery):
    hidden = np.arange(len(gallery.locator.index)) > 0
    [answer] = gallery.locator.locate(Query([Media.read(photo())], hidden=hidden), top=1)
    assert answer.result.best.position.distance_to(HERE) > 100


def test_a_video_gives_a_result_for_each_place(gallery):
    shots = [[Photo.of(photo(east), seconds)] for seconds, east in enumerate([-110, 110, 115])]
    answers = gallery.locator.locate(Query([Media("flight.mp4", shots, None)]), top=1)
    easts = sorted(round((one.result.best.position.lon - HERE.lon) * 1000) for one in answers)
    assert np.sign(easts).tolist() == [-1, 1]
    assert all(one.result.verdict == "likely" for one in answers)


def test_another_photo_of_the_post_takes_the_place_for_review(gallery):
    blank = Image.new("RGB", SIZE, "grey")
    drone, other = gallery.locate_all([photo(), blank], together=True)
    assert (drone.verdict, other.verdict) == ("likely", "review")
    assert other.best.position == drone.best.position
    assert other.best.footprint is None


@pytest.fixture(scope="module")
def results(gallery):
    return gallery.locate_all([photo(heading=0, tilt=0), Image.new("RGB", SIZE, "grey")])


@pytest.mark.parametrize("name", ["found.geojson", "found.gpkg", "found.kml"])
def test_gis_files_carry_the_footprint(results, tmp_path, name):
    results.save(tmp_path / name, footprints=True)
    found, missing = gpd.read_file(tmp_path / name).to_crs(32633).geometry
    assert found.area == pytest.approx(180 * 135, rel=0.15)
    assert found.exterior.is_ccw
    assert missing is None


def test_points_carry_the_footprint_as_text(results, tmp_path):
    results.save(path := tmp_path / "found.geojson")
    feature = json.loads(path.read_text())["features"][0]
    assert feature["geometry"]["type"] == "Point"
    assert feature["properties"]["footprint"].startswith("POLYGON ((16.")
    assert feature["properties"]["imagery_date"] == "2020-05-01"
    with pytest.raises(OutputError, match=r"\.gpkg"):
        results.save(tmp_path / "found.csv", footprints=True)
    rows = replace(results[1], columns={"tilt": "theirs"}).rows()
    assert rows[0]["post_tilt"] == "theirs"


def test_evaluate_scores_it(gallery, tmp_path):
    photo(-60, 20).save(tmp_path / "drone.jpg")
    truth = at(-60, 20)
    table = pd.DataFrame([{"image": "drone.jpg", "lat": truth.lat, "lon": truth.lon}])
    table.to_csv(tmp_path / "photos.csv", index=False)
    outcomes = gallery.evaluate(tmp_path / "photos.csv").photos.set_index("system")
    assert outcomes.loc["fused", ["rank", "verdict"]].tolist() == [1, "likely"]


def test_both_dates_are_searched_shown_and_withdrawn(copy, build, tmp_path):
    both = build(copy.store.folder, write_raster(tmp_path / "storm_20240927.tif", 1))
    results = both.locate_all(images := [photo(seed=0), photo(seed=1)])
    assert [result.best.aerial.date for result in results] == ["2020-05-01", "2024-09-27"]
    views = both.aerial_views(results[1].best)
    assert [likeness(view.image, images[1]) > 0.8 for view in views] == [False, True]
    results.save(page := tmp_path / "result.html")
    assert "Earlier imagery, 2020-05-01" in page.read_text()
    assert "Later imagery, 2024-09-27" in page.read_text()

    both.remove("storm_20240927.tif")
    assert both.locate(images[1]).verdict != "likely"
    assert both.locate(images[0]).verdict == "likely"
    assert stored_blocks(both) == stored_blocks(build(tmp_path / "new", copy_of(tmp_path)))


def copy_of(folder):
    return write_raster(folder / "flight_20200501.tif", 0)


def stored_blocks(gallery):
    return gallery.store.view_ids(gallery.locator.index.ground.whitening.basis).keys()


def test_replaced_tiles_replace_their_ground(copy, build, tmp_path):
    changed = landscape(0)
    changed[200:400, 200:400] *= 0.9
    with rasterio.open(raster := copy_of(tmp_path), "r+") as file:
        file.write(np.moveaxis(changed, -1, 0).astype(np.uint8))
    before = set(stored_blocks(copy))
    after = set(stored_blocks(build(copy.store.folder, raster)))
    assert len(after) == len(before)
    assert after != before


def test_a_damaged_index_is_reported_and_mended(copy, build, raster):
    [codes] = copy.store.index_folder.glob("*.codes")
    codes.write_bytes(bytes(codes.stat().st_size))
    with pytest.raises(GalleryError, match="damaged"):
        copy.locate(photo())
    assert build(copy.store.folder, raster).locate(photo()).verdict == "likely"


def test_a_gallery_without_a_grid_opens_and_gains_one_when_built_again(copy, build, raster):
    with closing(sqlite3.connect(copy.store.folder / "gallery.sqlite")) as database:
        database.executescript(
            "DELETE FROM arrays WHERE bundle = 'ground'; DELETE FROM views WHERE basis LIKE "
            "'ground%'; DROP TABLE ground_sizes; PRAGMA user_version = 2;"
        )
    assert Gallery.open(copy.store.folder, runtime="float32").locate(photo()).best.footprint is None
    assert build(copy.store.folder, raster).locate(photo()).verdict == "likely"


def test_real_drone_photos_are_found_and_ground_photos_are_not_searched(shared, tmp_path):
    site = shared / "air" / "fengyuan"
    row = pd.read_csv(site / "photos.csv").iloc[1]
    truth = Position(lat=row.lat, lon=row.lon)
    area = f"{row.lon - 0.001},{row.lat - 0.001},{row.lon + 0.001},{row.lat + 0.001}"
    gallery = Gallery.build(
        tmp_path / "g", aerial=site / "reference.tif", area=area, ground_size=150
    )
    best = gallery.locate(site / row.image).best
    assert best.verdict == "likely"
    assert best.position.distance_to(truth) < 35
    street = gallery.locate_all(sorted((shared / "london" / "photos").iterdir())[:4])
    assert {result.verdict for result in street} == {"no_match"}
    assert sum("does not look like" in " ".join(result.notes) for result in street) >= 3
