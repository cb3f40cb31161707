"""OpenAerialMap and NOAA's emergency flights, against imitations on this computer."""

from datetime import date

import numpy as np
import pytest
from rasterio.transform import Affine

from crossfix.errors import ServiceError
from crossfix.geo import Position, east_north
from crossfix.sources.choose import street_service

from .scenery import HERE, ground, moved, scene, write
from .test_aerial_services import TILED, cut, error_of

NASHVILLE = Position(lat=36.1487, lon=-85.4487)  # in the file whose corner is 36°09'N 85°27'W
EVENT = "2020_Nashville_Tornado"


@pytest.fixture
def oam(services, tmp_path):
    """The properties of the catalogue's items, which it lists one to a page."""
    services.files["scene.tif"] = write(tmp_path / "scene.tif", *scene(), **TILED).read_bytes()
    low, high, items = moved(-140, -140), moved(140, 140), []

    def page(path):
        if path != "/stac/search":
            return None
        number = int(services.seen[-1][1].get("page", 0))
        item = {
            "id": f"item{number}",
            "bbox": [low.lon, low.lat, high.lon, high.lat],
            "properties": items[number],
            "assets": {"visual": {"href": f"{services.files_url}/files/scene.tif"}},
        }
        link = {"rel": "next", "href": f"{services.url}/stac/search?page={number + 1}"}
        return 200, {"features": [item, {"id": 3}], "links": [link][: len(items) - number - 1]}

    services.interfere = page
    return items


@pytest.fixture
def noaa(services, tmp_path):
    """A bucket with four flights over one event, which it lists two files to a page."""
    step = 0.0025 / 256
    lon, lat = np.meshgrid(-85.45 + step * np.arange(0.5, 256), 36.15 - step * np.arange(0.5, 256))
    bands = ground(*east_north(lat, lon, NASHVILLE)).round().astype(np.uint8)
    where = {"crs": "EPSG:4326", "transform": Affine(step, 0, -85.45, 0, -step, 36.15)}
    content = write(tmp_path / "flown.tif", bands, where, **TILED).read_bytes()
    flights = "20200307a_RGB", "20200311a_RGB", "20200312a_NIR", "20200313a_maxar_RGB"
    keys = [f"{EVENT}/{flight}/{flight[:9]}C0852700w360900n.tif" for flight in flights]

    def bucket(path):
        query = services.seen[-1][1]
        if path != "/":
            return services._part(content, {"Range": "bytes=0-262143"})
        if "delimiter" in query:
            events = EVENT, "2020_Hurricane_Laura", "2020_Hurricane_Delta"
            body = "".join(
                f"<CommonPrefixes><Prefix>{e}/</Prefix></CommonPrefixes>" for e in events
            )
        else:
            start = int(query.get("continuation-token", 0))
            rest = [key for key in keys if key.startswith(query["prefix"])][start:]
            body = "".join(f"<Contents><Key>{key}</Key></Contents>" for key in rest[:2])
            if rest[2:]:
                body += f"<NextContinuationToken>{start + 2}</NextContinuationToken>"
        return 200, f'<ListBucketResult xmlns="urn:s3"><Prefix/>{body}</ListBucketResult>'.encode()

    services.interfere = bucket


def test_oam_takes_the_newest_scene_that_is_sharp_and_free(oam, caplog):
    oam += [
        {"datetime": "2021-01-05T00:00:00Z", "license": "CC-BY-SA-4.0"},
        {
            "datetime": None,
            "start_datetime": "2023-03-02T10:00:00Z",
            "providers": [{"name": "Ana"}],
        },
        {"datetime": "2024-01-01T00:00:00Z", "license": "CC-BY-NC-4.0"},
        {"datetime": "2024-02-01T00:00:00Z", "gsd": 10},
    ]
    [tile], [older] = cut("oam"), cut("oam", before=date(2022, 1, 1))
    assert (tile.date, tile.licence) == ("2023-03-02", "CC-BY-4.0")
    assert tile.credit == "Ana, through OpenAerialMap"
    assert (older.date, older.licence) == ("2021-01-05", "CC-BY-SA-4.0")
    assert error_of(tile) < 1.5
    assert "CC-BY-NC-4.0" in caplog.text


@pytest.mark.parametrize(
    ("source", "day"),
    [
        (f"noaa:{EVENT}", "2020-03-11"),
        ("NOAA:nashville", "2020-03-11"),
        (f"noaa:{EVENT}/20200307a_RGB", "2020-03-07"),
    ],
)
def test_noaa_takes_the_newest_open_colour_flight(noaa, source, day):
    [tile] = cut(source, [NASHVILLE, HERE, moved(400, 0, NASHVILLE)])
    assert (tile.date, tile.licence, tile.ground_size) == (day, "Public domain", 100)
    assert error_of(tile) < 1.5


def test_noaa_without_an_area_cuts_all_that_was_flown(noaa):
    tiles = cut("noaa:nashville", [])
    assert len(tiles) >= 16
    assert max(tile.position.distance_to(NASHVILLE) for tile in tiles) < 200


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("noaa", f"noaa:{EVENT}"),
        ("noaa:hurricane", "noaa:2020_Hurricane_Laura, noaa:2020_Hurricane_Delta"),
        ("noaa:laura", "no open GeoTIFFs"),
    ],
)
def test_noaa_says_which_events_would_do(noaa, source, advice):
    with pytest.raises(ServiceError, match=advice):
        cut(source)


@pytest.mark.parametrize("source", ["oam", "noaa:nashville"])
@pytest.mark.parametrize("reply", [(403, b""), (200, b"<html/>"), (200, b"{}")])
def test_a_failure_is_no_gap(services, source, reply):
    services.interfere = lambda _: reply
    with pytest.raises(ServiceError):
        cut(source)
    with pytest.raises(ServiceError, match="give it as --aerial"):
        street_service(source)
