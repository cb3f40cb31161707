from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pyproj import Geod

from crossfix.demo.dataset import Scene, write_town
from crossfix.demo.render import UP, Face
from crossfix.demo.site import Plot
from crossfix.demo.town import Place, plan_town

PLACES = 6


@pytest.fixture(scope="module")
def town(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("town")
    write_town(folder, places=PLACES)
    return folder


def test_tables_name_pictures_of_the_right_size(town: Path) -> None:
    triplets = pd.read_csv(town / "triplets.csv")
    header = "id,photo,street,aerial,lat,lon,heading,year,hazard,lifeline"
    assert ",".join(triplets.columns) == header
    assert triplets["id"].nunique() == PLACES
    for name, column, header, size in [
        ("street", "street", "image,lat,lon,heading,credit", (1024, 512)),
        ("aerial", "aerial", "image,lat,lon,credit", (256, 256)),
        ("photos", "photo", "image,lat,lon,heading", (448, 336)),
    ]:
        table = pd.read_csv(town / f"{name}.csv")
        assert ",".join(table.columns) == header
        assert list(table["image"]) == list(triplets[column])
        with Image.open(town / table["image"][0]) as picture:
            assert picture.size == size


def test_photos_are_taken_a_few_metres_from_their_place(town: Path) -> None:
    street, photos = pd.read_csv(town / "street.csv"), pd.read_csv(town / "photos.csv")
    *_, metres = Geod(ellps="WGS84").inv(street["lon"], street["lat"], photos["lon"], photos["lat"])
    assert 1.9 < min(metres) < max(metres) < 8.1


def test_same_seed_same_bytes(town: Path, tmp_path: Path) -> None:
    write_town(tmp_path, places=PLACES)
    files = list(town.rglob("*.*"))
    assert len(files) == 3 * PLACES + 4
    for file in files:
        assert file.read_bytes() == (tmp_path / file.relative_to(town)).read_bytes()


@pytest.mark.parametrize(("count", "seed"), [(6, 0), (40, 1), (40, 2), (500, 3), (1500, 4)])
def test_places_are_about_thirty_metres_apart(count: int, seed: int) -> None:
    spots = np.array([complex(*place.position[:2]) for place in plan_town(count, seed).places])
    nearest = np.sort(abs(spots[:, None] - spots), axis=1)[:, 1]
    assert len(spots) == count
    assert nearest.min() >= 26
    assert np.median(nearest) < 34


def red_centre(picture: Image.Image) -> tuple[float, float]:
    red, green, _ = np.asarray(picture, int).transpose(2, 0, 1)
    rows, columns = np.nonzero(red - green > 75)
    return columns.mean() + 0.5, rows.mean() + 0.5


@pytest.mark.parametrize(("east", "north"), [(20, 10), (-12, 16), (5, -24)])
def test_all_three_views_agree_on_where_a_tower_stands(east: float, north: float) -> None:
    site = Plot(lambda _: None, np.zeros(3), np.array([1.0, 0, 0]), 10, seed=0).build()
    red = np.full((8, 8, 4), (255, 0, 0, 255), np.uint8)
    site.add_box((east - 1, north - 1, 0), (2, 2, 6), [red], red)
    grey = np.full((8, 8, 4), (90, 90, 90, 255), np.uint8)
    ground = Face(np.array([(140, 0, 0), (0, -140, 0), (-70, 70, 0)]), grey)
    scene, rng = Scene(Place(0 * UP, heading=70), [site], ground), np.random.default_rng(0)
    bearing = np.degrees(np.arctan2(east, north))

    assert red_centre(scene.aerial()) == pytest.approx((128 + 4 * east, 128 - 4 * north), abs=1.5)
    column, _ = red_centre(scene.panorama(rng))
    assert column == pytest.approx((bearing - 70 + 180) % 360 / 360 * 1024, abs=2)
    ahead, _ = red_centre(scene.photo(Place(0 * UP, bearing), rng))
    assert ahead == pytest.approx(224, abs=4)
    to_the_right, _ = red_centre(scene.photo(Place(0 * UP, bearing - 20), rng))
    assert 315 < to_the_right < 372  # 20° off the axis, at a field of view from 80° to 60°
