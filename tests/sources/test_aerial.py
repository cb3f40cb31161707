import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from pyproj import CRS
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

from crossfix.errors import CrossfixError, ImageError
from crossfix.geo import Position
from crossfix.geo.area import Area
from crossfix.sources import choose
from crossfix.sources.picture import ImageryFilter

from .scenery import HERE, RGBA, ground, moved, pixels, scene, write

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def aerial_pictures(source, places, **wanted):
    return choose.aerial_pictures(source, places, ImageryFilter(**wanted))


def tile_at(source, place=HERE):
    return next(tile for tile in aerial_pictures(source, [place]) if tile.position == place)


def contents(source):
    return [(tile.position, tile.read()) for tile in aerial_pictures(source, [HERE])]


@pytest.mark.parametrize(
    ("crs", "pixel", "centre"),
    [
        ("EPSG:32632", 1, HERE),
        ("EPSG:3857", 1, HERE),
        ("EPSG:4326", 1e-5, HERE),
        ("EPSG:3413", 1, HERE),  # north is 57° from up
        ("EPSG:2229", 2, Position(lat=34, lon=-118.5)),  # in feet
        ("EPSG:32660", 1, Position(lat=52, lon=180)),
        ("EPSG:4326", 1e-5, Position(lat=52, lon=180)),
    ],
)
def test_tiles_are_north_up_and_in_true_metres(tmp_path, crs, pixel, centre):
    tile = pixels(tile_at(write(tmp_path / "a #1.tif", *scene(crs, pixel, centre=centre)), centre))
    steps = (np.arange(384) - 191.5) * 100 / 384
    assert np.abs(tile - np.moveaxis(ground(*np.meshgrid(steps, -steps)), 0, -1)).mean() < 1.5
    rows, columns = np.nonzero(tile[..., 2] > 140)
    assert (steps[columns].mean(), -steps[rows].mean()) == pytest.approx((20, 20), abs=0.4)


def test_places_are_thinned_and_the_grid_fills_the_rest(tmp_path):
    path = write(tmp_path / "a.tif", *scene())
    places = [moved(east, 0) for east in range(-60, 60, 4)] + [moved(9000, 0)]
    found = [tile.position for tile in aerial_pictures(path, places)]
    assert found == [tile.position for tile in aerial_pictures(path, places[::-1])]
    at_places = [position for position in found if position in places]
    assert min(a.distance_to(b) for a, b in itertools.combinations(found, 2)) >= 15
    assert max(min(map(place.distance_to, at_places)) for place in places[:-1]) <= 15
    assert min(a.distance_to(b) for a in at_places for b in set(found) - set(places)) > 25
    for east, north in itertools.product(range(-90, 91, 30), repeat=2):
        assert min(map(moved(east, north).distance_to, found)) < 50


def test_adjoining_rasters_give_the_tiles_of_the_whole(tmp_path):
    bands, where = scene()
    whole = aerial_pictures(write(tmp_path / "whole.tif", bands, where), [HERE])
    (halves := tmp_path / "halves").mkdir()
    write(halves / "west.tif", bands[..., :150], where)
    shifted = where | {"transform": where["transform"] @ Affine.translation(150, 0)}
    write(halves / "east.tif", bands[..., 150:], shifted)
    joined = aerial_pictures(halves, [HERE])
    assert [tile.position for tile in joined] == [tile.position for tile in whole]
    assert {tile.source for tile in joined} == {"west.tif", "east.tif"}
    assert np.abs(pixels(joined[0]) - pixels(whole[0])).max() < 8


def test_the_newest_raster_wins(tmp_path):
    bands, where = scene()
    write(tmp_path / "b_2016.tif", bands // 2, where)
    newer = write(tmp_path / "a_2020.tif", bands, where)
    assert contents(tmp_path) == contents(newer)
    tags = {"TIFFTAG_DATETIME": "2024:10:11 12:00:00", "TIFFTAG_COPYRIGHT": "County"}
    write(tmp_path / "0.tif", bands // 3, where, tags=tags)
    assert {(t.source, t.credit) for t in aerial_pictures(tmp_path, [])} == {("0.tif", "County")}


def test_area_and_date_choose_among_rasters(tmp_path):
    bands, where = scene()
    write(tmp_path / "20160503.tif", bands, where)
    write(tmp_path / "2020.tif", bands, where)
    area = Area.around(HERE, 60)
    tiles = aerial_pictures(tmp_path, [HERE, moved(90, 0)], area=area, before=date(2020, 6, 1))
    assert {(tile.source, tile.date) for tile in tiles} == {("20160503.tif", "2016-05-03")}
    assert 25 < max(HERE.distance_to(tile.position) for tile in tiles) <= 60
    with pytest.raises(ImageError, match="from before 2016-05-03"):
        aerial_pictures(tmp_path, [], before=date(2016, 5, 3))


def test_alpha_masks_and_nodata_agree(tmp_path):
    bands, where = scene()
    plain = contents(write(tmp_path / "plain.tif", bands, where))
    mask = np.full((300, 300), 255, np.uint8)
    mask[:, :120] = 0
    bands[:, :, :120] = 7
    alpha = contents(write(tmp_path / "a.tif", np.vstack([bands, mask[None]]), where, kinds=RGBA))
    assert alpha == contents(write(tmp_path / "m.tif", bands, where, mask=mask))
    assert alpha == contents(write(tmp_path / "n.tif", bands, where, nodata=7))
    assert 0 < len(alpha) < 0.7 * len(plain)


def test_infrared_is_no_alpha_and_bands_go_by_their_colour(tmp_path):
    bands, where = scene()
    plain = contents(write(tmp_path / "plain.tif", bands, where))
    infrared = np.random.default_rng(0).integers(0, 9, (1, 300, 300), np.uint8) * 20
    naip = write(tmp_path / "naip.tif", np.vstack([bands, infrared]), where, kinds=RGBA)
    assert contents(naip) == plain
    assert contents(write(tmp_path / "bgr.tif", bands[::-1], where, kinds=RGBA[2::-1])) == plain


@pytest.mark.parametrize(("dtype", "scale"), [("uint16", 16), ("float32", 0.001)])
def test_deep_greys_are_stretched(tmp_path, dtype, scale):
    bands, where = scene(side=110)
    bands = (bands[:1].astype(float) * scale).astype(dtype)
    bands[0, 0] = np.nan if dtype == "float32" else 0
    tile = pixels(tile_at(write(tmp_path / "a.tif", bands, where)))
    assert tile[:, [0, 192, -1]].mean(axis=(0, 2)) == pytest.approx([12, 128, 243], abs=12)


def test_a_palette_is_looked_up(tmp_path):
    bands, where = scene()
    palette = {0: (0, 90, 0), 1: (200, 30, 30)}
    path = write(tmp_path / "a.tif", (bands[2:] > 99).astype("uint8"), where, palette=palette)
    tile = pixels(tile_at(path))
    assert [*tile[300, 100], *tile[115, 269]] == pytest.approx([*palette[0], *palette[1]], abs=3)


def test_threads_read_the_same_bytes(tmp_path):
    tiles = aerial_pictures(write(tmp_path / "a.tif", *scene()), [])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda tile: tile.read(), tiles)) == [tile.read() for tile in tiles]


def test_bad_files_are_named_and_skipped(tmp_path, caplog):
    bands, where = scene()
    good = write(tmp_path / "good.tif", bands, where)
    (tmp_path / "cut.tif").write_bytes(good.read_bytes()[:9000])
    (tmp_path / "text.tif").write_text("<VRTDataset rasterXSize='9' rasterYSize='9'/>")
    Image.new("RGB", (99, 99)).save(tmp_path / "scan.tif")
    write(tmp_path / "local.tif", bands, where | {"crs": 'LOCAL_CS["site",UNIT["metre",1]]'})
    assert contents(tmp_path) == contents(good)
    for name in "cut.tif", "text.tif", "scan.tif", "local.tif":
        assert f"{name} skipped" in caplog.text
        with pytest.raises(ImageError, match=f"{name} (is missing, damaged|has .* coordinate)"):
            aerial_pictures(tmp_path / name, [])


def test_no_other_file_is_followed(tmp_path):
    bands, where = scene()
    path = write(tmp_path / "a.tif", bands, where)
    alone = contents(path)
    write(tmp_path / "a.tif.ovr", np.full((3, 75, 75), 9, np.uint8), where)
    assert contents(path) == alone
    with rasterio.open(path, "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(tmp_path / "a.tif.ovr"))
    with pytest.raises(ImageError, match="another file"):
        aerial_pictures(path, [])


def test_errors_name_the_ground_size(tmp_path):
    bands, where = scene()
    small = write(tmp_path / "small.tif", *scene(side=40))
    blank = write(tmp_path / "blank.tif", np.full_like(bands, 255), where)
    vast = write(tmp_path / "vast.tif", *scene(pixel=1000))
    cases = (small, 100), (small, 5000), (blank, 100), (vast, 100), (small, 0), (small, np.nan)
    for path, size in cases:
        with pytest.raises(CrossfixError, match="--ground-size"):
            aerial_pictures(path, [], ground_size=size)
    assert aerial_pictures(small, [], ground_size=30)


def test_ready_made_tiles_need_no_rasterio(tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "60.0, 11.9.tif")
    (tmp_path / "tiles.csv").write_text('image,lat,lon\n"60.0, 11.9.tif",60,11.9\n')
    for source in tmp_path, tmp_path / "tiles.csv":
        assert [tile.position for tile in aerial_pictures(source, [])] == [HERE]
    check = "import sys, crossfix.sources.choose; sys.exit('rasterio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_real_rasters(shared, caplog):
    sources = {tile.source for tile in aerial_pictures(shared / "aerial", [])}
    assert len({name for name in sources if "2020_" in name}) == 10
    assert not any("2016" in name for name in sources)
    assert "colorado_15cm.tif" in caplog.text


def assert_same_tile(source, reference):
    assert np.abs(pixels(tile_at(source)) - pixels(tile_at(reference))).mean() < 2


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("a.jp2", "JP2OpenJPEG"),
        ("a.img", "HFA"),
        ("a.gpkg", "GPKG"),
        ("a.png", "PNG"),  # placed by its .aux.xml
        ("a.bil", "EHdr"),
        ("a.dat", "ENVI"),
        ("a.vrt", "VRT"),
    ],
)
def test_other_formats_give_the_tiles_of_a_geotiff(tmp_path, caplog, name, driver):
    reference = write(tmp_path / "reference.tif", *scene())
    (folder := tmp_path / "rasters").mkdir()
    rasterio.shutil.copy(reference, folder / name, driver=driver)
    (folder / "notes.txt").write_text("Flown in May.")
    assert_same_tile(folder / name, reference)
    assert_same_tile(folder, reference)
    assert [line for line in caplog.messages if "skipped" in line] == [
        "notes.txt skipped: it is no georeferenced raster."
    ]


@pytest.mark.parametrize("names", ["a.tif a.tfw", "a.jpg a.jgw", "a.png a.wld"])
def test_a_world_file_needs_a_coordinate_system_beside_it(tmp_path, names):
    bands, where = scene()
    picture, world = (tmp_path / name for name in names.split())
    Image.fromarray(np.moveaxis(bands, 0, -1)).save(picture)
    x, y = where["transform"] @ (0.5, 0.5)
    world.write_text(f"1\n0\n0\n-1\n{x}\n{y}\n")
    with pytest.raises(ImageError, match=r"\.prj file"):
        aerial_pictures(tmp_path, [])
    (tmp_path / "a.prj").write_text(CRS(where["crs"]).to_wkt("WKT1_ESRI"))
    assert_same_tile(picture, write(tmp_path / "reference.tif", bands, where))


@pytest.mark.parametrize("steps", [(0, 300), (0, 150, 300)])
def test_control_points_place_a_turned_scan(tmp_path, steps):
    bands, where = scene()
    points = [
        GroundControlPoint(column, row, *where["transform"] @ (column, row))
        for column, row in itertools.product(steps, repeat=2)
    ]
    scan = write(tmp_path / "scan.tif", bands.swapaxes(1, 2), {"crs": where["crs"], "gcps": points})
    assert_same_tile(scan, write(tmp_path / "reference.tif", bands, where))
    few = write(tmp_path / "few.tif", bands, {"crs": where["crs"], "gcps": points[:2]})
    with pytest.raises(ImageError, match="no coordinate system or position"):
        aerial_pictures(few, [])


def test_no_raster_on_disk_leads_to_a_server(tmp_path):
    asked = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"/vsicurl/http://127.0.0.1:{server.server_port}/b.tif"
        path = write(tmp_path / "a.tif", *scene())
        alone = contents(path)
        rasterio.shutil.copy(path, tmp_path / "a.vrt", driver="VRT")
        local = (tmp_path / "a.vrt").read_text()
        remote = local.replace('"1">a.tif', f'"0">{url}')
        for name in "remote.vrt", "remote.tif", "a.tif.ovr", "a.tif.msk":
            (tmp_path / name).write_text(remote)
        (tmp_path / "nested.vrt").write_text(local.replace("a.tif", "remote.tif"))
        (tmp_path / "a.tif.aux.xml").write_text(
            f'<PAMDataset><Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{url}</MDI>'
            "</Metadata></PAMDataset>"
        )
        assert contents(path) == contents(tmp_path / "a.vrt") == alone
        for name in "remote.vrt", "remote.tif", "nested.vrt":
            with pytest.raises(ImageError, match=name):
                aerial_pictures(tmp_path / name, [])
        server.shutdown()
    assert not asked
