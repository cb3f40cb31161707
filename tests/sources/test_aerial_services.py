import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest
from PIL import Image, ImageDraw
from rasterio.transform import Affine

from crossfix.errors import CrossfixError, ImageError, ServiceError
from crossfix.geo import Position, east_north
from crossfix.geo.area import Area
from crossfix.sources import cogs, downloads
from crossfix.sources.choose import aerial_pictures
from crossfix.sources.names import source_name
from crossfix.sources.picture import Gap, ImageryFilter

from .fakes import Scene, encoded, noise, painted
from .scenery import HERE, RGBA, ground, moved, pixels, scene, write

TILED = {"tiled": True, "blockxsize": 64, "blockysize": 64}


def cut(source, places=(HERE,), **wanted):
    return aerial_pictures(source, places, ImageryFilter(**wanted))


def error_of(tile):
    """How far its colours are from the ground's."""
    steps = (np.arange(384) - 191.5) * 100 / 384
    return np.abs(pixels(tile) - np.moveaxis(ground(*np.meshgrid(steps, -steps)), 0, -1)).mean()


def tiles_round(centre):
    return painted(lambda lat, lon: ground(*east_north(lat, lon, centre)))


def notice(paper):
    picture = Image.new("RGB", (256, 256), paper)
    ImageDraw.Draw(picture).text((30, 120), "Map data not yet available", "black", font_size=18)
    return encoded(picture, "JPEG")


@pytest.fixture
def naip(services, tmp_path, monkeypatch):
    """Adds a scene of the ground, from `west` to `east` metres, with an infrared band."""
    monkeypatch.setattr(cogs, "CHUNK", 2**15)

    def add(day, west=-150, east=150, dim=1):
        bands, where = scene()
        bands = np.vstack([bands // dim, bands[2:] * 0])[..., west + 150 : east + 150]
        where["transform"] @= Affine.translation(west + 150, 0)
        path = write(tmp_path / "scene.tif", bands, where, kinds=RGBA, **TILED)
        low, high = moved(west, -140), moved(east, 140)
        services.scenes.append(
            Scene(path.read_bytes(), (low.lon, low.lat, high.lon, high.lat), day)
        )

    return add


@pytest.mark.parametrize(
    ("path", "centre"),
    [
        ("{z}/{x}/{y}", HERE),
        ("{zoom}/%7Bx%7D/{-y}", Position(lat=-17, lon=180)),
        ("{z}/{y}/{x}", Position(lat=18.4, lon=-66.1)),
    ],
)
def test_map_tiles_are_cut_north_up_in_true_metres(services, path, centre):
    tile = tiles_round(centre)
    services.tile = lambda z, a, b: (
        tile(z, b, a) if path.endswith("{x}") else tile(z, a, 2**z - 1 - b if "-y" in path else b)
    )
    [found] = cut(f"{services.url}/tiles/20220930a-rgb/{path}", [centre])
    assert (services.seen, found.date) == ([], "2022-09-30")
    assert error_of(found) < 1.5


def test_a_server_that_ends_at_a_coarser_zoom(services):
    tile = tiles_round(HERE)
    services.tile = lambda z, x, y: tile(z, x, y) if z <= 16 else 404
    assert error_of(cut(services.template)[0]) < 2.5


@pytest.mark.parametrize(
    "tile",
    [
        404,
        encoded(np.zeros((256, 256, 4))),
        encoded(np.full((256, 256, 3), 255), "JPEG"),
        notice("lightgrey"),
        notice("lightblue"),
    ],
    ids=["missing", "clear", "white", "grey notice", "blue notice"],
)
def test_a_placeholder_is_a_gap(services, tile):
    services.tile = lambda *_: tile
    with pytest.raises(Gap):
        cut(services.template)[0].read()


@pytest.mark.parametrize("tile", [403, 503, b"<html>Log in</html>"])
def test_a_failure_is_no_gap(services, tile):
    services.tile = lambda *_: tile
    tiles = cut(services.template, [HERE, moved(2000, 50)])
    with pytest.raises(ServiceError):
        tiles[0].read()
    services.tile = lambda z, x, y: tile if x < (HERE.lon + 180.01) / 360 * 2**z else noise(x, 256)
    with pytest.raises(ImageError) as alone:
        tiles[0].read()
    assert not isinstance(alone.value, Gap)


def test_an_area_gets_a_grid_whose_map_tiles_are_fetched_once(services):
    services.latency = 0.01
    tiles = cut(services.template, area=Area.around(HERE, 110), credit="NOAA", licence="Open")
    assert 12 <= len({tile.download for tile in tiles}) == len(tiles) <= 18
    assert {(tile.credit, tile.licence) for tile in tiles} == {("NOAA", "Open")}
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda tile: tile.read(), tiles))
    fetched = services.asked("/tiles")
    assert len(fetched) == len(set(fetched))
    assert sum(tile.size for tile in tiles) == pytest.approx(len(fetched) * 25_000, rel=0.6)


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(downloads, "CACHE_BYTES", 2500)
    fetched = []
    cache = downloads.Cache(lambda key: fetched.append(key) or bytes(1000))
    assert {cache(key) for key in "abacab"} == {bytes(1000)}
    assert fetched == list("abcb")


def test_too_large_an_area_is_cut_at_its_places_or_refused(services):
    state = Area.around(HERE, 200_000)
    assert [tile.position for tile in cut(services.template, area=state)] == [HERE]
    for area, message in (state, "limit of 2,000,000"), (None, "--area or --street"):
        with pytest.raises(CrossfixError, match=message):
            cut("naip", [], area=area)


@pytest.mark.parametrize(
    ("host", "barred"),
    [
        ("mt{s}.google.com", True),
        ("khms0.google.co.uk", True),
        ("tile.googleapis.com", True),
        ("Server.ArcGISonline.com.", True),
        ("ibasemaps-api.arcgis.com", True),
        ("wayback.maptiles.arcgis.com", True),
        ("storage.googleapis.com", False),
        ("tiles.arcgis.com", False),
    ],
)
def test_google_and_esri_imagery_is_refused(host, barred):
    template = f"https://{host}/{{z}}/{{y}}/{{x}}"
    if barred:
        with pytest.raises(ServiceError, match="terms forbid"):
            source_name(template)  # which makes no request
    else:
        assert source_name(template) == f"https://{host}/"


def test_keys_in_an_address_stay_secret(services, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    services.files["a.tif"] = write(tmp_path / "a.tif", *scene(), **TILED).read_bytes()
    home, shown = services.url.replace("//", "//me:s3cret@"), []
    for path in "tiles/s3cret/{z}/{x}/{y}", "files/s3cret/a.tif":
        [tile], [renewed] = (cut(f"{home}/{path}?api_key={key}") for key in ("s3cret", "other"))
        assert tile.read()
        assert ({"api_key": "s3cret"}, "Basic bWU6czNjcmV0") in [one[1:] for one in services.seen]
        assert tile.download == renewed.download
        services.interfere = lambda _: (403, b"")
        with pytest.raises(ServiceError, match="403") as caught:
            cut(f"{home}/{path}?api_key=s3cret")[0].read()
        services.interfere = lambda _: None
        shown += [tile.source, tile.download, tile.credit, caught.value]
    assert "s3cret" not in str([shown, [vars(record) for record in caplog.records]])


def test_a_cog_is_read_in_parts_like_the_file(services, tmp_path, monkeypatch):
    monkeypatch.setattr(cogs, "CHUNK", 2**14)
    path = write(tmp_path / "a.tif", *scene(), **TILED)
    services.files["a.tif"], url = path.read_bytes(), f"{services.url}/files/a.tif"
    [tile] = cut(url, [HERE, moved(900, 0)])
    assert len(services.seen) <= 2
    assert tile.read() == cut(path)[0].read()
    assert len(services.seen) < len(path.read_bytes()) / 2**14 * 0.7
    assert len(cut(url, [])) >= 25

    [tile] = cut(url)
    services.interfere = lambda _: (503, b"")
    with pytest.raises(ServiceError, match="503"):
        tile.read()
    services.interfere = lambda _: None
    assert error_of(tile) < 1.5


def test_what_is_no_cog_is_named(services):
    services.files = {"a.jpg": noise(0), "cut.tif": b"II*\0" + bytes(2 * cogs.CHUNK)}
    for name, message in ("a.jpg", "no GeoTIFF"), ("cut.tif", "damaged"), ("gone.tif", "404"):
        with pytest.raises(CrossfixError, match=message):
            cut(f"{services.url}/files/{name}")
    services.ranges = False
    with pytest.raises(ServiceError, match="cannot send parts"):
        cut(f"{services.url}/files/cut.tif")
    with pytest.raises(ServiceError, match="other braces"):
        cut(services.url + "/{quadkey}")


def test_naip_takes_the_newest_scenes_before_the_date(services, naip):
    naip("2023-01-05", dim=2)
    naip("2021-03-02", east=20)
    naip("2021-03-04", west=20)
    naip("2019-01-05", dim=3)
    services.page = 1
    [newest] = cut("naip", [HERE, moved(9000, 0)])
    [tile] = cut("naip", before=date(2022, 9, 28))
    assert set(services.asked("/")) == {"/api/stac/v1/search"}
    assert (newest.date, tile.date) == ("2023-01-05", "2021-03-02")
    assert (tile.credit, tile.licence) == ("USDA NAIP", "Public domain")
    assert tile.download == "naip scene1 60.000000, 11.900000 100m"
    assert error_of(tile) < 1.5
    assert set(services.asked("/naip")) == {"/naip/1", "/naip/2"}
    assert cut("naip", before=date(2019, 1, 5)) == []


def test_naips_token_is_shared_renewed_and_secret(services, naip, caplog):
    caplog.set_level(logging.DEBUG)
    naip("2021-03-02")
    first, *tiles = cut("naip", [], area=Area.around(HERE, 90))
    replies = [(429, {"statusCode": 429, "message": "Try again in 23 seconds."})]
    services.interfere = lambda _: replies and replies.pop()
    first.read()
    services.generation, services.latency = 1, 0.005
    with ThreadPoolExecutor(32) as pool:
        assert len(set(pool.map(lambda tile: tile.read(), tiles))) == len(tiles) > 6
    assert len(services.asked("/api/sas")) == 3
    assert "s3cret" not in str([first, [vars(record) for record in caplog.records]])


@pytest.mark.parametrize("failing", ["/api/stac", "/api/sas", "/naip"])
@pytest.mark.parametrize("reply", [(403, b""), (200, b"<html>")])
def test_a_failure_of_naip_is_no_gap(services, naip, failing, reply):
    naip("2021-03-02")
    services.interfere = lambda path: path.startswith(failing) and reply
    with pytest.raises(ServiceError):
        cut("naip")[0].read()
